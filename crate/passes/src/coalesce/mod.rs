//! `register-coalescer`, and the passes around it that reshape virtual registers.
//!
//! The coalescer takes the copies in llc's order and, for each, tries in turn to drop it, to make
//! its two sides one register, to repeat the instruction that set its source, and to show it
//! redundant. No live range is edited along with the code: it is computed again when next needed.

mod conflicts;
mod fixed;
mod lives;
mod merge;
mod pair;
mod queue;
mod redundant;
mod remarks;
mod repeat;
mod voids;

use wavemir_isa::SubReg;
use wavemir_mir::{Code, Cursor, Diagnostic, Function, IdSet, InstId, Reason, SideTable, VReg};
use wavemir_target::classes::{allowed_class, narrowed, widest_legal};

use crate::{Analyses, Context, Flag, FlagValues, Needs, Outcome, Pass};
use fixed::Fixed;
use lives::Lives;
pub use lives::NO_VALUE;
use pair::{Classes, Move, Pair};

pub const PASS: Pass = Pass::new(
    "register-coalescer",
    "Merges registers that copies join, where their values never clash.",
    run,
)
.needs(Needs::LISTED_EDGES)
.makes(Analyses::LIVE_INTERVALS.union(Analyses::LOOPS).union(Analyses::VOIDS))
.flags(&[&JOINS, &TERMINAL_RULE, &MANY_VALUES, &MOST_TRIES, &VERIFIES])
.verified_by(&VERIFIES)
.left_out_at_o0();

const JOINS: Flag = Flag::switch("join-liveintervals", "Merges the sides of copies", true);
const TERMINAL_RULE: Flag = Flag::switch(
    "terminal-rule",
    "Puts off a copy whose result is in no other copy, if it could be in the way of one",
    true,
);
const MANY_VALUES: Flag = Flag::number(
    "large-interval-size-threshold",
    "The number of values from which the tries to merge a register are counted",
    100,
    0..=1000,
);
const MOST_TRIES: Flag = Flag::number(
    "large-interval-freq-threshold",
    "How often a register with that many values is tried",
    256,
    0..=1000,
);
const VERIFIES: Flag =
    Flag::switch("verify-coalescing", "Verifies the code before and after the pass", false);

const WIDER_CLASS: Reason = Reason::new(
    "With the copies gone, each place that names {result} takes a VGPR or an AGPR, so its class has both.",
);

/// What came of trying a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Try {
    Removed,
    /// It may go once others have.
    Later,
    Never,
}

struct Coalescer<'a> {
    flags: &'a FlagValues,
    lives: Lives,
    classes: Classes,
    fixed: Fixed,
    tries: SideTable<VReg, u32>,
    /// Merged registers whose class may be narrower than what is left of their uses needs.
    narrow: IdSet<VReg>,
}

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    check_parts(f)?;
    f.allocation.voids.clear();
    f.allocation.void_reads.clear();
    let lives = Lives::new(f, context, &|f, block| redundant::room_in(f, block));
    if context.flags.is_on(&JOINS) && !f.properties.exposes_returns_twice {
        let (classes, tries, narrow) = Default::default();
        let fixed = Fixed::new(f);
        let mut coalescer =
            Coalescer { flags: &context.flags, lives, classes, fixed, tries, narrow };
        coalescer.try_all(f);
        coalescer.narrow.iter().for_each(|reg| widen_class(f, reg));
        coalescer.remark_on_copies(f);
        f.allocation.voids = coalescer.lives.voids.in_code(f, &coalescer.lives.intervals.slots);
    }
    f.properties.is_ssa = false;
    Ok(())
}

/// The verifier, like llc's, lets `REG_SEQUENCE` and `INSERT_SUBREG` name a part beyond their result.
fn check_parts(f: &Function) -> Outcome {
    let is_beyond = |&site: &wavemir_mir::Site| {
        let (sub, class) = (f[site].sub, f[site].virt().and_then(|reg| f[reg].class()));
        sub.is_part() && class.is_some_and(|class| sub.offset() + sub.bits() > class.bits())
    };
    let Some(site) = f.all_insts().flat_map(|inst| f.sites(inst)).find(is_beyond) else {
        return Ok(());
    };
    let message = format!("this register has no part `{}`", f[site].sub);
    Err(Diagnostic::error(Code::BadSubRegister, site, message))
}

impl Coalescer<'_> {
    fn try_copy(&mut self, f: &mut Cursor<'_>, copy: InstId) -> Try {
        let Some(sides) = Move::of(f, copy) else { return Try::Never };
        if sides.virtuals().is_none() {
            return self.try_physical(f, copy, sides);
        }
        let pair = self.classes.pair(f, sides);
        let Some(pair) = pair.filter(|pair| self.fixed.free_count(pair.class) > 0) else {
            return Try::Never;
        };
        if f[copy].defs().all(|def| def.is_dead()) {
            self.lives.eliminate(f, vec![copy]);
            return Try::Removed;
        }
        if redundant::drop_undefined(f, &mut self.lives, copy, sides) {
            return Try::Never;
        }
        if pair.to.reg == pair.from.reg {
            redundant::drop_identity(f, &mut self.lives, copy, pair.to.reg);
            return Try::Removed;
        }
        if self.try_merge(f, copy, &pair) || self.repeat_into_virtual(f, copy, &pair) {
            return Try::Removed;
        }
        let is_redundant = !pair.is_partial
            && (redundant::drop_copy_back(f, &mut self.lives, copy, &pair)
                || redundant::hoist(f, &mut self.lives, copy, &pair));
        if !is_redundant {
            return Try::Later;
        }
        [pair.to.reg, pair.from.reg].into_iter().for_each(|reg| self.lives.voids.forget(reg));
        Try::Removed
    }

    fn try_merge(&mut self, f: &mut Cursor<'_>, copy: InstId, pair: &Pair) -> bool {
        let [host, guest] = pair.host_and_guest(f, &mut self.lives);
        if self.is_tried_out(f, host.reg) || self.is_tried_out(f, guest.reg) {
            return false;
        }
        let Ok(plan) = conflicts::resolve(f, &mut self.lives, pair, [host, guest]) else {
            return false;
        };
        let Some(merged) = merge::apply(f, &mut self.lives, copy, pair, plan) else { return false };
        let widest = widest_legal(&f.target, pair.class);
        if self.fixed.free_count(widest) > self.fixed.free_count(pair.class) {
            self.narrow.insert(merged);
        }
        true
    }

    /// A try costs as much as the register has values, so one with many gets only so many tries.
    fn is_tried_out(&mut self, f: &Function, reg: VReg) -> bool {
        if self.lives.of(f, reg).values.len() < self.flags.number(&MANY_VALUES) as usize {
            return false;
        }
        self.tries[reg] += 1;
        self.tries[reg] > self.flags.number(&MOST_TRIES)
    }
}

fn widen_class(f: &mut Cursor<'_>, reg: VReg) {
    let Some(old) = f[reg].class().filter(|_| f.def(reg).is_some()) else { return };
    let widest =
        f.defs(reg).chain(f.uses(reg)).try_fold(widest_legal(&f.target, old), |class, site| {
            let part: SubReg = f[site].sub;
            match allowed_class(f, site) {
                Some(allowed) => narrowed(class, part, allowed),
                None => class.subclasses().find(|class| class.supports(part)),
            }
            .filter(|&class| class != old)
        });
    if let Some(class) = widest {
        f.set_class(reg, class, &WIDER_CLASS);
    }
}
