//! Register tuples whose size is not in the bits, and must follow from other operands.

use crate::encoder::Encoder;
use crate::fit::Misfit;
use crate::inst::{Inst, Operand};
use wavemir_isa::{Image, Kind, OpName, Trait, feature};

impl Encoder {
    /// Several opcodes have the same bits and differ only in such sizes. This tells the wrong ones.
    pub(crate) fn size_misfit(&self, inst: &Inst) -> Option<Misfit> {
        if inst.opcode.is(Kind::IMAGE) {
            return self.data_misfit(inst).or_else(|| self.address_misfit(inst));
        }
        inst.opcode.has(Trait::MATRIX_FORMATS).then(|| format_misfit(inst)).flatten()
    }

    fn data_misfit(&self, inst: &Inst) -> Option<Misfit> {
        let operand = inst.opcode.index_of(OpName::Vdata)?;
        let mask = inst.named(OpName::Dmask)? & 15;
        let is_set = |name| inst.named(name).is_some_and(|value| value != 0);
        let mut needed = if inst.opcode.is(Kind::GATHER4) { 4 } else { mask.count_ones().max(1) };
        if is_set(OpName::D16) && !self.target.has(feature::UNPACKED_D16_VMEM) {
            needed = needed.div_ceil(2);
        }
        needed += u32::from(is_set(OpName::Tfe));
        wrong_size(operand, dwords(inst, operand), needed, "`dmask`, `d16` and `tfe` ask")
    }

    fn address_misfit(&self, inst: &Inst) -> Option<Misfit> {
        let (opcode, image) = (inst.opcode, inst.opcode.image());
        let first = opcode.index_of(OpName::Vaddr0)?;
        let end = opcode.index_of(OpName::Srsrc).or(opcode.index_of(OpName::Rsrc))?;
        let is_a16 = inst.named(OpName::A16).is_some_and(|value| value != 0);
        if image.contains(Image::BVH) {
            let message = "the size of this address does not go with `a16`".into();
            let misfit = Misfit { operand: first, message };
            return (is_a16 != image.contains(Image::A16)).then_some(misfit);
        }
        let mut needed = image.address_dwords(&self.target, inst.named(OpName::Dim)?, is_a16)?;
        let given = (first..end).map(|index| dwords(inst, index)).sum();
        match (end - first, given, needed) {
            (1, _, 13..) => needed = 16,
            // Older code has no tuples of 5 to 7 registers.
            (1, 8, 5..=7) => return None,
            _ => {}
        }
        wrong_size(first, given, needed as u32, "`dim` and `a16` ask")
    }
}

fn format_misfit(inst: &Inst) -> Option<Misfit> {
    let sources =
        [(OpName::Src0, OpName::Cbsz, "`cbsz` asks"), (OpName::Src1, OpName::Blgp, "`blgp` asks")];
    sources.into_iter().find_map(|(source, format, asker)| {
        let operand = inst.opcode.index_of(source)?;
        let needed = match inst.named(format)? {
            2 | 3 => 6,
            4 => 4,
            _ => 8,
        };
        wrong_size(operand, dwords(inst, operand), needed, asker)
    })
}

fn dwords(inst: &Inst, index: usize) -> u32 {
    if let Operand::Reg(reg) = inst.operands[index] { reg.dwords() } else { 0 }
}

fn wrong_size(operand: usize, given: u32, needed: u32, asker: &str) -> Option<Misfit> {
    let plural = if needed == 1 { "" } else { "s" };
    (given != needed).then(|| Misfit {
        operand,
        message: format!("{asker} for {needed} register{plural} here, not {given}"),
    })
}
