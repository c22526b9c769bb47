//! The operands of an instruction whose opcode is known.

use crate::bits::{extract, low_bits};
use crate::codes::{ACCUMULATOR, DPP8, DPP8_FETCH_INACTIVE, HIGH_HALF, VECTOR, half, is_high_half};
use crate::encoder::Encoder;
use crate::inst::{Inst, MOST_OPERANDS, Operand};
use wavemir_isa::constant::LITERAL;
use wavemir_isa::encoding::Encoding;
use wavemir_isa::syntax::Item;
use wavemir_isa::{
    Generation, Image, Kind, OpName, OperandInfo, OperandType, PhysReg, RegClass, RegFile, Trait,
    ValueType, feature,
};

/// What the bytes hold of one operand.
#[derive(Clone, Copy, Default)]
struct Code {
    value: u64,
    held: u64,
    /// In the short encodings one bit is a VGPR's half, but part of any other source's code.
    shares_half_bit: bool,
}

struct Fields<'a> {
    encoder: &'a Encoder,
    encoding: Encoding,
    /// What follows the instruction, if it may have a literal there.
    after: &'a [u8],
    has_literal: bool,
    /// The operands of a memory instruction share the bit that makes them AGPRs.
    has_agpr_data: bool,
}

pub(super) fn decode(encoder: &Encoder, encoding: Encoding, bytes: &[u8]) -> Option<(Inst, usize)> {
    let (opcode, size) = (encoding.opcode, encoding.fixed.len());
    let codes = &mut [Code::default(); MOST_OPERANDS][..opcode.operand_count()];
    read_codes(&encoding, bytes, codes);
    // Of a dual instruction's results one is even and one is odd, so the second leaves out its lowest bit.
    if let Some((x, y)) = opcode.index_of(OpName::VdstX).zip(opcode.index_of(OpName::VdstY)) {
        codes[y].value |= !codes[x].value & 1;
    }
    // Its halves each name the literal that they share.
    if let Some((x, y)) = opcode.index_of(OpName::ImmX).zip(opcode.index_of(OpName::Imm)) {
        codes[x] = codes[y];
    }
    let mut fields = Fields {
        encoder,
        encoding,
        after: if encoder.target.appends_literal(&encoding) { &bytes[size..] } else { &[] },
        has_literal: false,
        has_agpr_data: !opcode.is(Kind::VALU) && codes.iter().any(|it| it.value & ACCUMULATOR != 0),
    };
    // A source may name the literal that the opcode always has.
    let own_literal =
        encoding.runs().find(|run| run.length == 32 && opcode.has_operand(OpName::Imm));
    if let Some(run) = own_literal {
        fields.after = &bytes[run.at as usize / 8..];
    }
    let mut operands = Vec::with_capacity(opcode.operand_count());
    for (info, &code) in opcode.operands().zip(&*codes) {
        operands.push(fields.operand(info, code)?);
    }
    let mut inst = Inst { opcode, encoding, operands: operands.into() };
    inst.fill_unwritten(&encoder.target, |index| codes[index].held != 0);
    if opcode.has(Trait::TRUE16) {
        agree_on_halves(&mut inst);
    }
    Some((inst, if fields.has_literal && own_literal.is_none() { size + 4 } else { size }))
}

/// Some opcodes hold the choice of a half with the register, and some with its modifiers. Text shows both.
fn agree_on_halves(inst: &mut Inst) {
    let lists = inst
        .encoding
        .template()
        .filter_map(|item| if let Item::List(list) = item { Some(list) } else { None });
    for element in lists.flat_map(|list| list.elements.chunks_exact(2)) {
        let (modifiers, mask) = (usize::from(element[0]), i64::from(element[1]));
        let Some((index, reg)) = inst.half_picked_by(modifiers, mask) else { continue };
        if is_high_half(reg) == Some(true) {
            inst.operands[modifiers] = Operand::Imm(inst.imm(modifiers) | mask);
        } else if inst.imm(modifiers) & mask != 0
            && let Some(high) = half(reg.file(), reg.number(), true)
        {
            inst.operands[index] = Operand::Reg(high);
        }
    }
}

fn read_codes(encoding: &Encoding, bytes: &[u8], codes: &mut [Code]) {
    for run in encoding.runs() {
        let (code, ones) = (&mut codes[run.operand], low_bits(run.length));
        let bits = extract(bytes, run.at, run.length) ^ if run.inverted { ones } else { 0 };
        code.value |= bits << run.from;
        code.held |= ones << run.from;
        code.shares_half_bit |= 1 << run.from == HIGH_HALF && run.at == 7;
    }
}

impl Fields<'_> {
    fn operand(&mut self, info: OperandInfo, code: Code) -> Option<Operand> {
        let class = self.encoder.target.class_of(info);
        if class.is_none() && !info.ty().is_source() {
            return self.immediate(info, code).map(Operand::Imm);
        }
        if code.held == 0 {
            return Some(Operand::Imm(0));
        }
        if info.ty() == OperandType::SdwaCompareResult {
            return match code.value & 128 {
                0 => Some(self.encoder.target.vcc()),
                _ => self.scalar(class?, code.value & 127),
            }
            .map(Operand::Reg);
        }
        let is_vector = match code.held & VECTOR {
            0 => class.is_some_and(RegClass::has_vector_regs),
            _ => code.value & VECTOR != 0,
        };
        if is_vector {
            return self.vector(class?, code).map(Operand::Reg);
        }
        // Where only constants may stand, the opcode has the bit that marks one.
        let marked = if class.is_none() { 128 } else { 0 };
        match (code.value & 255 | marked, info.ty().source_type()) {
            (LITERAL, Some(ty)) => self.literal(ty),
            (number, ty) => match ty.and_then(|ty| self.encoder.target.inline_value(ty, number)) {
                Some(value) => Some(Operand::Imm(value)),
                None => self.scalar(class?, number).map(Operand::Reg),
            },
        }
    }

    fn immediate(&self, info: OperandInfo, code: Code) -> Option<i64> {
        let (opcode, value) = (self.encoding.opcode, code.value as i64);
        let generation = self.encoder.target.generation();
        let is_signed = opcode.is(Kind::FLAT_GLOBAL | Kind::FLAT_SCRATCH)
            || opcode.is(Kind::SMEM) && generation >= Generation::Gfx9
            || opcode.is(Kind::FLAT) && generation >= Generation::Gfx12;
        Some(match info.name() {
            Some(OpName::Offset) if is_signed && code.held != 0 => {
                let unused = code.held.leading_zeros();
                value << unused >> unused
            }
            // The opcode of an atomic that has a result sets this bit itself.
            Some(OpName::Cpol) if code.held & 1 == 0 => {
                value | i64::from(opcode.is(Kind::ATOMIC) && opcode.def_count() > 0)
            }
            // From gfx12, this bit alone tells the two opcodes of an atomic apart.
            Some(OpName::Cpol) if opcode.is(Kind::ATOMIC) && !opcode.is(Kind::IMAGE) => {
                ((value & 1 != 0) == (opcode.def_count() > 0)).then_some(value)?
            }
            Some(OpName::Gds) if !self.encoder.target.has(feature::GDS) => 0,
            Some(OpName::A16) if code.held == 0 => opcode.image().contains(Image::A16).into(),
            Some(OpName::Fi) if opcode.has_operand(OpName::Dpp8) => {
                matches!(value, DPP8 | DPP8_FETCH_INACTIVE).then_some(value)?
            }
            Some(OpName::DstSel | OpName::Src0Sel | OpName::Src1Sel) if value == 7 => return None,
            Some(OpName::DstUnused) if value == 3 => return None,
            _ => value,
        })
    }

    fn literal(&mut self, ty: ValueType) -> Option<Operand> {
        let word = u32::from_le_bytes(*self.after.first_chunk()?);
        self.has_literal = true;
        let value = if ty == ValueType::F64 { i64::from(word) << 32 } else { word.into() };
        let is_inline = self.encoder.target.constant_code(ty, value) != LITERAL;
        Some(if is_inline { Operand::Literal(word) } else { Operand::Imm(value) })
    }

    fn vector(&self, class: RegClass, code: Code) -> Option<PhysReg> {
        let is_agpr = match code.held & ACCUMULATOR {
            0 => class.has_agprs() && (self.has_agpr_data || !class.has_vgprs()),
            _ => code.value & ACCUMULATOR != 0,
        };
        let file = if is_agpr { RegFile::Agpr } else { RegFile::Vgpr };
        let number = (code.value & if code.shares_half_bit { 127 } else { 255 }) as u32;
        let reg = match class.bits() {
            16 => half(file, number, code.value & HIGH_HALF != 0),
            // MIR widens this operand to a pair, to align it.
            _ if self.encoding.opcode.is(Kind::GWS) => PhysReg::tuple(file, number, 1),
            _ => PhysReg::tuple(file, number, class.dwords()),
        };
        let is_misaligned =
            |reg: PhysReg| class.has_vector_regs() && class.dwords() > 1 && reg.number() % 2 == 1;
        let is_widened = self.encoding.opcode.is(Kind::GWS);
        reg.filter(|&reg| {
            (class.contains(reg) || is_misaligned(reg) || is_widened)
                && self.encoder.has_register(reg)
        })
    }

    fn scalar(&self, class: RegClass, code: u64) -> Option<PhysReg> {
        let reg = self.encoder.scalar_of_code(code, class.dwords().max(1))?;
        (class.has_sgprs() || class.contains(reg)).then_some(reg)
    }
}
