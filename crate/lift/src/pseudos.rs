//! Real opcodes back to the pseudos that they are encoded for: the lowering table, inverted.

use wavemir_isa::encoding::Encoding;
use wavemir_isa::{Kind, Opcode, Target};
use wavemir_mc::{Inst, Operand};

pub(crate) struct Pseudos {
    target: Target,
    /// Each real opcode with a pseudo that leads to it, in order.
    pairs: Vec<(Opcode, Opcode)>,
}

impl Pseudos {
    pub fn of(target: &Target) -> Self {
        let pair = |pseudo| Some((target.real_opcode(pseudo).filter(|&it| it != pseudo)?, pseudo));
        let mut pairs: Vec<_> = Opcode::all().filter_map(pair).collect();
        pairs.sort_unstable();
        Self { target: *target, pairs }
    }

    /// The pseudo that takes these operands, or else the real opcode, as MIR has for an image.
    pub fn opcode(&self, inst: &Inst) -> Opcode {
        let real = inst.opcode();
        let mut candidates = self.leading_to(real);
        if candidates.is_empty() && !real.is(Kind::IMAGE) {
            candidates = self.twin(inst).map_or(candidates, |twin| self.leading_to(twin));
        }
        let ranked = candidates.iter().filter_map(|it| Some((self.distance(it.1, inst)?, it.1)));
        ranked.min().map_or(real, |best| best.1)
    }

    fn leading_to(&self, real: Opcode) -> &[(Opcode, Opcode)] {
        let from = &self.pairs[self.pairs.partition_point(|pair| pair.0 < real)..];
        &from[..from.partition_point(|pair| pair.0 == real)]
    }

    /// Some opcodes only spell another's bits in a second way, as for each width of VCC.
    fn twin(&self, inst: &Inst) -> Option<Opcode> {
        let (real, own) = (inst.opcode(), inst.encoding());
        let is_twin = |other: &Opcode| {
            other.kind() == real.kind()
                && other.operands().map(|it| it.name()).eq(real.operands().map(|it| it.name()))
                && Encoding::of(*other)
                    .is_some_and(|it| it.number() == own.number() && it.fixed == own.fixed)
        };
        self.pairs.iter().map(|pair| pair.0).find(is_twin)
    }

    /// How many operands the two describe differently. `None` if the pseudo cannot take these.
    fn distance(&self, pseudo: Opcode, inst: &Inst) -> Option<usize> {
        let values = inst.operands();
        if values.get(pseudo.operand_count()..)?.iter().any(|left| *left != Operand::Imm(0)) {
            return None;
        }
        let mut distance = values.len() - pseudo.operand_count();
        for (index, (own, real)) in pseudo.operands().zip(inst.opcode().operands()).enumerate() {
            if own.tied_to().is_some_and(|result| values[result] != values[index]) {
                return None;
            }
            let overlaps = |other: &Operand| match (&values[index], other) {
                (Operand::Reg(result), Operand::Reg(source)) => result.overlaps(*source),
                _ => false,
            };
            let is_clobbered = own.is_early_clobber() && values[index + 1..].iter().any(overlaps);
            distance += usize::from(is_clobbered)
                + usize::from(self.target.class_of(own) != self.target.class_of(real));
        }
        Some(distance)
    }
}
