//! Real opcodes back to the pseudos that they are encoded for: the lowering table, inverted.

use wavemir_isa::encoding::Encoding;
use wavemir_isa::{Generation, Kind, OpName, Opcode, Target, reg};
use wavemir_mc::{Inst, Operand};

/// An opcode's number and its fixed bits. Several real opcodes may share them, as for each width of VCC.
type Bits = (u64, &'static [u8]);

pub(crate) struct Pseudos {
    target: Target,
    /// Each pseudo with the bits that it is encoded as, in their order.
    pairs: Vec<(Bits, Opcode)>,
}

fn bits(encoding: &Encoding) -> Bits {
    (encoding.number(), encoding.fixed)
}

impl Pseudos {
    pub fn of(target: &Target) -> Self {
        let pair = |pseudo| {
            let real = target.real_opcode(pseudo).filter(|&real| real != pseudo)?;
            Some((bits(&Encoding::of(real)?), pseudo))
        };
        let mut pairs: Vec<_> = Opcode::all().filter_map(pair).collect();
        pairs.sort_unstable();
        Self { target: *target, pairs }
    }

    /// The pseudo that suits these operands best, or else the real opcode, as MIR has for an image.
    pub fn opcode(&self, inst: &Inst) -> Opcode {
        let own = bits(inst.encoding());
        let later = &self.pairs[self.pairs.partition_point(|pair| pair.0 < own)..];
        let candidates = later.iter().take_while(|pair| pair.0 == own);
        let ranked = candidates.filter_map(|it| Some((self.distance(it.1, inst)?, it.1)));
        ranked.min().map_or(inst.opcode(), |best| best.1)
    }

    /// How much the two differ, the weightiest first. `None` if the pseudo cannot take these operands.
    fn distance(&self, pseudo: Opcode, inst: &Inst) -> Option<(bool, bool, usize)> {
        let (real, values) = (inst.opcode(), inst.operands());
        let names = |opcode: Opcode| opcode.operands().map(|info| info.name());
        let emitted = self.target.real_opcode(pseudo)?;
        let dropped = values.get(pseudo.operand_count()..)?;
        if !names(emitted).eq(names(real)) || dropped.iter().any(|left| *left != Operand::Imm(0)) {
            return None;
        }
        let is_encoded = |index| inst.encoding().runs().any(|run| run.operand == index);
        let mut differences = dropped.len();
        for (index, (own, given)) in pseudo.operands().zip(real.operands()).enumerate() {
            if own
                .tied_to()
                .is_some_and(|result| values[result] != values[index] && is_encoded(index))
            {
                return None;
            }
            let overlaps = |other: &Operand| match (&values[index], other) {
                (Operand::Reg(result), Operand::Reg(source)) => result.overlaps(*source),
                _ => false,
            };
            let is_clobbered = own.is_early_clobber() && values[index + 1..].iter().any(overlaps);
            differences += usize::from(is_clobbered)
                + usize::from(self.target.class_of(own) != self.target.class_of(given));
        }
        Some((
            pseudo.is(Kind::DS) && !self.reads_m0_as_due(pseudo, inst),
            emitted != real,
            differences,
        ))
    }

    /// M0 limits LDS before gfx9, and always GDS. An access has a pseudo with it, and one without.
    fn reads_m0_as_due(&self, pseudo: Opcode, inst: &Inst) -> bool {
        let gds = inst.opcode().index_of(OpName::Gds).map(|index| &inst.operands()[index]);
        let is_due = self.target.generation() < Generation::Gfx9
            || gds.is_some_and(|flag| *flag != Operand::Imm(0));
        pseudo.implicit_uses().any(|used| used == reg::M0) == is_due
    }
}
