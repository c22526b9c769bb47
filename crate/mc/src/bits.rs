//! The bytes of one instruction.

use crate::encoder::Encoder;
use crate::inst::{Inst, Operand};
use smallvec::SmallVec;
use wavemir_isa::OperandType;
use wavemir_isa::constant::LITERAL;
use wavemir_isa::encoding::Encoding;

pub type Bytes = SmallVec<[u8; 24]>;

/// `s_nop 0`, on every generation.
pub const NOP: [u8; 4] = 0xbf80_0000u32.to_le_bytes();

pub(crate) fn low_bits(length: u32) -> u64 {
    u64::MAX.checked_shr(64 - length).unwrap_or(0)
}

/// ORs the low `length` bits of `value` in at bit `at`.
pub fn deposit(bytes: &mut [u8], at: u32, length: u32, value: u64) {
    let shifted = (value & low_bits(length)) << (at % 8);
    for (byte, new) in bytes[at as usize / 8..].iter_mut().zip(shifted.to_le_bytes()) {
        *byte |= new;
    }
}

/// The `length` bits from bit `at`, which are 32 at most.
pub(crate) fn extract(bytes: &[u8], at: u32, length: u32) -> u64 {
    head(&bytes[at as usize / 8..]) >> (at % 8) & low_bits(length)
}

/// The first 64 bits, or as many as there are.
pub(crate) fn head(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

/// The instruction with 0 in the field of each operand.
pub(crate) fn opcode_bits(encoding: &Encoding) -> Bytes {
    let mut bytes = Bytes::from_slice(encoding.fixed);
    let mut number = encoding.number();
    for field in encoding.format_fields().filter(|field| field.is_number) {
        deposit(&mut bytes, field.at, field.length, number);
        number >>= field.length;
    }
    bytes
}

impl Encoder {
    pub fn bytes(&self, inst: &Inst) -> Bytes {
        let mut bytes = opcode_bits(&inst.encoding);
        for run in inst.encoding.runs() {
            let code = self.code_of(inst, run.operand) >> run.from;
            deposit(&mut bytes, run.at, run.length, if run.inverted { !code } else { code });
        }
        if let Some(index) = self.literal_operand(inst) {
            bytes.extend(inst.literal(index).to_le_bytes());
        }
        bytes
    }

    pub fn size(&self, inst: &Inst) -> usize {
        inst.encoding.fixed.len() + if self.literal_operand(inst).is_some() { 4 } else { 0 }
    }

    /// The offset of the 32 bits that hold a symbolic operand, if it has that many.
    pub fn symbol_offset(&self, inst: &Inst) -> Option<usize> {
        let index = inst.operands.iter().position(|value| matches!(value, Operand::Expr(_)))?;
        let own_word = inst.encoding.runs().find(|run| run.operand == index && run.length == 32);
        let shared_word =
            || self.literal_operand(inst).filter(|_| inst.operand_type(index).is_source());
        own_word
            .map(|run| run.at as usize / 8)
            .or_else(|| shared_word().map(|_| inst.encoding.fixed.len()))
    }

    /// The operand that the instruction's last 32 bits hold.
    pub fn relocatable_operand(&self, inst: &Inst) -> Option<usize> {
        let own_word = || inst.encoding.runs().find(|run| run.length == 32).map(|run| run.operand);
        self.literal_operand(inst).or_else(own_word)
    }

    /// The source that is stored in a word after the instruction. All such sources share it.
    pub(crate) fn literal_operand(&self, inst: &Inst) -> Option<usize> {
        if !self.target.appends_literal(&inst.encoding) {
            return None;
        }
        let is_literal =
            |ty: OperandType, index| ty.is_source() && self.code_of(inst, index) == LITERAL;
        inst.opcode.operands().enumerate().position(|(index, info)| is_literal(info.ty(), index))
    }
}
