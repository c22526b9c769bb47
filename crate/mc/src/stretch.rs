//! A stretch of decoded code, and the places that its instructions refer to.

use crate::decode::Decoder;
use crate::inst::{Inst, Operand};
use std::ops::Range;
use wavemir_isa::{OperandType, PhysReg, Target, op};

/// An instruction, or up to four bytes that are none.
pub struct Decoded {
    /// From the start of the section.
    pub offset: u64,
    pub size: u64,
    pub inst: Option<Inst>,
}

/// The program counter plus a 64-bit constant: `s_getpc_b64`, `s_add_u32`, `s_addc_u32`.
pub struct CounterSum {
    pub pair: PhysReg,
    /// The places of the two additions in the stretch.
    pub halves: [usize; 2],
    /// The offset that the counter stands for, and that of the sum unless the linker adds to it.
    pub origin: u64,
    pub target: u64,
}

/// Compilers put only waits and a sign extension between the parts of a sum.
const LONGEST_SUM: usize = 8;

impl Decoder {
    /// Decodes a range of a section, and goes on after what does not decode. No instruction
    /// reaches past the range.
    pub fn decode_range(&self, section: &[u8], range: Range<u64>, out: &mut Vec<Decoded>) {
        let (mut offset, end) = (range.start, range.end.min(section.len() as u64));
        while offset < end {
            let bytes = &section[offset as usize..end as usize];
            let (inst, size) = self.decode(bytes).unzip();
            let size = size.unwrap_or(bytes.len().min(4)) as u64;
            out.push(Decoded { offset, size, inst });
            offset += size;
        }
    }
}

impl Decoded {
    pub fn end(&self) -> u64 {
        self.offset + self.size
    }

    /// For a branch: the operand that says where it goes, and the offset of that place.
    pub fn branch(&self) -> Option<(usize, u64)> {
        let inst = self.inst.as_ref()?;
        let index = inst.opcode.operands().position(|it| it.ty() == OperandType::PcRelative)?;
        Some((index, self.end().wrapping_add_signed(4 * i64::from(inst.imm(index) as i16))))
    }
}

impl CounterSum {
    /// What a relocation of the low half adds, since it counts from its own word and not from the origin.
    pub fn bias(&self, code: &[Decoded]) -> i64 {
        (code[self.halves[0]].offset + 4 - self.origin) as i64
    }
}

pub fn counter_sums(target: &Target, code: &[Decoded]) -> Vec<CounterSum> {
    let [get, add, add_carry] =
        [op::S_GETPC_B64, op::S_ADD_U32, op::S_ADDC_U32].map(|it| target.real_opcode(it));
    let sum_at = |start: usize| {
        let first = code[start].inst.as_ref().filter(|inst| Some(inst.opcode) == get)?;
        let Operand::Reg(pair) = first.operands[0] else { return None };
        let addend = |from: usize, opcode, half| {
            (from + 1..code.len().min(start + LONGEST_SUM)).find_map(|at| {
                let inst = code[at].inst.as_ref().filter(|inst| Some(inst.opcode) == opcode)?;
                let is_in_place = inst.operands[..2].iter().all(|it| *it == Operand::Reg(half));
                let is_constant = !matches!(inst.operands[2], Operand::Reg(_));
                (is_in_place && is_constant).then(|| (at, u64::from(inst.literal(2))))
            })
        };
        let mut halves = pair.dword_regs();
        let (first, low) = addend(start, add, halves.next()?)?;
        let (second, high) = addend(first, add_carry, halves.next()?)?;
        let origin = code[start].end();
        let target = origin.wrapping_add(high << 32 | low);
        Some(CounterSum { pair, halves: [first, second], origin, target })
    };
    (0..code.len()).filter_map(sum_at).collect()
}
