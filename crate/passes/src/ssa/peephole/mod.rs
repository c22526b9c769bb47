//! `peephole-opt`: small gains within a block, on copies, constants and scalar comparisons.

mod comparisons;
mod constants;
mod origins;

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{PhysReg, SubReg, Trait, reg};
use wavemir_mir::{Cursor, Function, InstId, Reason, Reg, RegFlags, VReg};
use wavemir_target::Reserved;
use wavemir_target::classes::is_sgpr;

use super::motion::expression::{LIVES_LONGER, clear_kills};
use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "peephole-opt",
    "Reads values from where they were first made, and drops needless copies and comparisons.",
    run,
)
.needs(Needs::SSA)
.optimization()
.flags(&[&DISABLED]);

const DISABLED: Flag = Flag::switch("disable-peephole", "Makes this pass do nothing", false);

const SECOND_COPY: Reason = Reason::new("{related} has made the same copy already.");
const FIRST_COPY: Reason = Reason::new("It reads {new}, an earlier copy of the same value.");
const UNCHANGED: Reason =
    Reason::new("{result} still has the value that {related} copied out of it.");

/// What the walk has seen of the current block.
#[derive(Default)]
struct Seen {
    /// The first copy of each value.
    copies: FxHashMap<(Reg, SubReg), InstId>,
    /// The copies of special registers that have not been written since.
    special: Vec<(PhysReg, InstId)>,
    constants: FxHashSet<VReg>,
}

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    if context.flags.is_on(&DISABLED) {
        return Ok(());
    }
    let (reserved, mut extended) = (Reserved::of(f), Vec::new());
    for block in f.blocks().collect::<Vec<_>>() {
        let mut seen = Seen::default();
        for inst in f.top_level(block).collect::<Vec<_>>() {
            if f[inst].is_erased || f[inst].is_debug() {
                continue;
            }
            let is_done = f[inst].has(Trait::COMPARE) && comparisons::reuse_scc(f, inst).is_some()
                || origins::read_from_origins(f, inst, &mut extended)
                || f[inst].is_copy() && seen.drop_copy(f, inst, &reserved, &mut extended).is_some();
            if !f[inst].is_erased {
                seen.note_writes(f, inst);
            }
            if !is_done {
                constants::visit(f, inst, &mut seen.constants, &mut extended);
            }
        }
    }
    clear_kills(f, extended, &LIVES_LONGER);
    Ok(())
}

impl Seen {
    fn note_writes(&mut self, f: &Function, inst: InstId) {
        let is_opaque = f[inst].is_inline_asm() || f[inst].has_side_effects();
        self.special.retain(|&(reg, _)| !is_opaque && !f.modifies(inst, reg));
        // An earlier copy to a VGPR has not filled the lanes that this may turn on.
        if f[inst].writes(reg::EXEC) && !self.copies.is_empty() {
            let is_scalar =
                |copy: &InstId| f[*copy].result().reg().is_some_and(|it| is_sgpr(f, it));
            self.copies.retain(|_, copy| is_scalar(copy));
        }
    }

    fn drop_copy(
        &mut self,
        f: &mut Cursor<'_>,
        copy: InstId,
        reserved: &Reserved,
        extended: &mut Vec<VReg>,
    ) -> Option<()> {
        let (result, source) = (f[copy].result(), f[copy].source());
        let is_special = |&reg: &PhysReg| reserved.contains(reg) || reg == reg::SCC;
        if let Some(special) = result.phys().filter(is_special) {
            let &(_, saving) = self.special.iter().find(|known| known.0 == special)?;
            let is_same = f[saving].result().reg() == source.reg() && source.sub.is_whole();
            return is_same.then(|| f.because(UNCHANGED.about(saving)).erase(copy));
        }
        let result = result.virt()?;
        if let Some(physical) = source.phys().filter(|reg| !reg.is_constant()) {
            let is_new =
                is_special(&physical) && self.special.iter().all(|known| known.0 != physical);
            self.special.extend(is_new.then_some((physical, copy)));
            return None;
        }
        let known = self.copies.entry((source.reg()?, source.sub)).or_insert(copy);
        if f[*known].is_erased || !f[*known].is_copy() {
            *known = copy;
        }
        let first = *known;
        let is_alike = |&it: &VReg| {
            it != result && f[it].class().is_some() && f[it].class() == f[result].class()
        };
        let earlier = f[first].result_vreg().filter(is_alike)?;
        f.because(SECOND_COPY.about(first)).erase(copy);
        f.replace_reg(result, earlier, &FIRST_COPY);
        f.because(&LIVES_LONGER).set_flag(first.result(), RegFlags::DEAD, false);
        extended.push(earlier);
        Some(())
    }
}
