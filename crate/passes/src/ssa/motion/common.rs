//! `machine-cse`: erases an instruction that repeats one which dominates it.

use rustc_hash::{FxBuildHasher, FxHashMap};
use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, Trait, op, reg};
use wavemir_mir::{At, BlockId, Cursor, Function, Inst, InstId, Operand, Reason, RegFlags, VReg};
use wavemir_target::commute::{commute, interchangeable_sources, source_modifiers};
use wavemir_target::effects::{Liveness, liveness_at};

use super::expression::{Expression, LIVES_LONGER, clear_kills, is_pure, merge, paired_results};
use super::mobility::{Mobility, crosses_lanes, is_cheap, masks_made};
use super::two_paths;
use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass =
    Pass::new("machine-cse", "Erases instructions that compute what an earlier one has.", run)
        .needs(Needs::SSA.union(Needs::LISTED_EDGES))
        .optimization()
        .flags(&[&Flag::removal("disable-machine-cse")]);

const THROUGH_COPY: Reason =
    Reason::new("It reads {new} rather than a copy of that, so that repeats look alike.");
const COPY_UNUSED: Reason = Reason::new("Its only reader reads the source now.");
const SWAPPED: Reason =
    Reason::new("Its sources were swapped to match an earlier instruction, and stay so.");

/// How many instructions are searched for a write of a physical register.
const REACH: usize = 500;
/// How many readers of a value are looked at.
const MOST_READERS: usize = 1024;

struct Finder {
    mobility: Mobility,
    /// The latest instance of each expression in the blocks that dominate this point.
    known: FxHashMap<Expression, InstId>,
    /// What each of those hides, to be put back when the walk leaves its block.
    hidden: Vec<(Expression, Option<InstId>)>,
    extended: Vec<VReg>,
}

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let mobility = Mobility::new(f);
    two_paths::compute_above(f, &mobility);
    let known = FxHashMap::with_capacity_and_hasher(f.vregs().len(), FxBuildHasher);
    let mut finder = Finder { mobility, known, hidden: Vec::new(), extended: Vec::new() };
    let mut pending: Vec<(BlockId, usize)> =
        f.entry().map(|entry| (entry, 0)).into_iter().collect();
    while let Some((block, inherited)) = pending.pop() {
        for (expression, earlier) in finder.hidden.drain(inherited..).rev() {
            match earlier {
                Some(earlier) => finder.known.insert(expression, earlier),
                None => finder.known.remove(&expression),
            };
        }
        for inst in f.top_level(block).collect::<Vec<_>>() {
            if is_pure(f, &f[inst]) {
                finder.visit(f, inst);
            }
        }
        pending.extend(finder.mobility.children[block].iter().map(|&it| (it, finder.hidden.len())));
    }
    clear_kills(f, finder.extended, &LIVES_LONGER);
    Ok(())
}

impl Finder {
    fn visit(&mut self, f: &mut Cursor<'_>, inst: InstId) {
        let mut expression = Expression::of(&f[inst]);
        let first = self.earlier(f, inst, &mut expression);
        if !first.is_some_and(|first| self.erase_repeat(f, first, inst)) {
            self.hidden.push((expression.clone(), self.known.insert(expression, inst)));
        }
    }

    /// `expression` is the instruction's, and follows the edits that are made on the way.
    fn earlier(
        &mut self,
        f: &mut Cursor<'_>,
        inst: InstId,
        expression: &mut Expression,
    ) -> Option<InstId> {
        let mut found = self.known.get(expression).copied();
        if found.is_none() && self.read_through_copies(f, inst) {
            *expression = Expression::of(&f[inst]);
            found = self.known.get(expression).copied();
        }
        // The sources of a packed move go to different halves.
        let commutes = f[inst].has(Trait::COMMUTABLE) && f[inst].opcode != op::V_PK_MOV_B32;
        if found.is_some() || !commutes {
            return found;
        }
        if let Some((first, second)) = interchangeable_sources(f, &f[inst])
            && !self.knows_swapped(&f[inst], expression, (first, second))
        {
            // llc swaps them and swaps them back, which shows in the order of the uses.
            f.renew_use(inst.at(first));
            f.renew_use(inst.at(second));
        } else if commute(&mut f.because(&SWAPPED), inst) {
            found = self.known.get(&Expression::of(&f[inst])).copied();
            if found.is_none() {
                commute(&mut f.because(&SWAPPED), inst);
            }
            *expression = Expression::of(&f[inst]);
        }
        found
    }

    fn knows_swapped(
        &self,
        inst: &Inst,
        expression: &mut Expression,
        sources: (usize, usize),
    ) -> bool {
        let swap = |expression: &mut Expression| {
            source_modifiers(inst).chain([sources]).for_each(|pair| expression.swap(pair));
        };
        swap(expression);
        let is_known = self.known.contains_key(expression);
        swap(expression);
        is_known
    }

    fn read_through_copies(&mut self, f: &mut Cursor<'_>, inst: InstId) -> bool {
        let before = self.extended.len();
        for site in f.sites(inst) {
            let Some(reg) = f[site].virt().filter(|_| f[site].is_use()) else { continue };
            let is_plain = |&it: &InstId| {
                f[it].is_copy() && f[it].explicit().iter().all(|it| it.sub.is_whole())
            };
            let Some(copy) = f.def(reg).filter(is_plain) else { continue };
            let Some((source, class)) = f[copy].source().virt().zip(f[reg].class()) else {
                continue;
            };
            if f.because(&THROUGH_COPY).constrain_class(source, class).is_none() {
                continue;
            }
            let is_last = f.only_use(reg).is_some();
            f.because(&THROUGH_COPY).set_reg(site, source);
            self.extended.push(source);
            if is_last {
                f.because(&COPY_UNUSED).erase(copy);
                f.replace_reg(reg, source, &THROUGH_COPY);
            }
        }
        self.extended.len() > before
    }

    fn erase_repeat(&mut self, f: &mut Cursor<'_>, first: InstId, inst: InstId) -> bool {
        let (from, here) = (f[first].block, f[inst].block);
        let is_read = |reg| {
            liveness_at(f, reg, At::After(inst), REACH) != Liveness::Dead
                || !is_overwritten(f, inst, reg)
        };
        let defs = f[inst].defs().filter(|def| !def.is_dead()).filter_map(Operand::phys);
        let live_defs: Vec<PhysReg> = defs.filter(|&reg| is_read(reg)).collect();
        let mut needed: UnitSet = self.mobility.pinning_reads(f, inst).collect();
        let updates = f[inst].defs().filter_map(Operand::phys).any(|reg| needed.overlaps(reg));
        live_defs.iter().for_each(|&reg| needed.insert(reg));
        let is_in_reach = needed.units().next().is_none()
            || !updates
                && (from == here || live_defs.iter().all(|&it| it == reg::SCC))
                && stay_unchanged(f, first, inst, &needed);
        let loses_lanes = masks_made(f, inst).any(|mask| f.is_used(mask))
            && self.mobility.leaves_divergent_loop(from, here);
        let is_same = is_in_reach
            && !loses_lanes
            && (from == here || !crosses_lanes(&f[inst]))
            && (from == here
                || !self.mobility.loses_trip(f, inst, here)
                || self.mobility.loses_trip(f, inst, from));
        let pays = |pairs: &Vec<(VReg, VReg)>| {
            pairs.iter().all(|&(old, new)| pays(f, inst, old, from, Some(new)))
        };
        let Some(pairs) = paired_results(f, first, inst).filter(|pairs| is_same && pays(pairs))
        else {
            return false;
        };
        for site in f.sites(inst) {
            let Some(reg) = f[site].phys().filter(|_| f[site].is_def() && !f[site].is_dead())
            else {
                continue;
            };
            let mut f = f.because(&LIVES_LONGER);
            f.set_flag(first.at(site.index), RegFlags::DEAD, false);
            let between: Vec<_> = between(&f, first, inst).take(REACH).collect();
            between.into_iter().for_each(|other| f.clear_kills_in(other, reg));
        }
        for &reg in live_defs.iter().filter(|_| from != here) {
            if !f[here].is_live_in(reg) {
                f.add_live_in(here, reg);
            }
        }
        merge(f, first, inst, &pairs);
        self.extended.extend(pairs.iter().map(|&(_, new)| new));
        true
    }
}

/// Whether something later in the block, and nearby, writes the register.
fn is_overwritten(f: &Function, inst: InstId, reg: PhysReg) -> bool {
    f.forward_from(f[inst].next).take(REACH).any(|later| f.modifies(later, reg))
}

/// The rest of the first one's block, then the start of the other's if that is another.
fn between(f: &Function, first: InstId, last: InstId) -> impl Iterator<Item = InstId> {
    let start = f[f[last].block].first.filter(|_| f[first].block != f[last].block);
    let all = f.forward_from(f[first].next).chain(f.forward_from(start));
    all.take_while(move |&inst| inst != last).filter(|&inst| !f[inst].is_debug())
}

/// Whether `last` follows `first` closely on its only path, and nothing between writes the units.
pub fn stay_unchanged(f: &Function, first: InstId, last: InstId, units: &UnitSet) -> bool {
    let (from, to) = (f[first].block, f[last].block);
    let changes = |operand: &Operand| {
        operand.is_mask()
            || operand.is_def() && operand.phys().is_some_and(|reg| units.overlaps(reg))
    };
    (from == to || f[to].predecessors[..] == [from])
        && between(f, first, last)
            .enumerate()
            .all(|(count, inst)| count + 1 < REACH && !f[inst].operands.iter().any(changes))
}

/// Whether the result `old` of an instruction is better taken from a register that is set in `from`.
/// That is `new`, or one that has no reader yet.
pub fn pays(f: &Function, inst: InstId, old: VReg, from: BlockId, new: Option<VReg>) -> bool {
    let readers = || new.into_iter().flat_map(|new| f.uses(new)).map(|site| site.inst);
    let reads_both = |reader: InstId| new.is_some_and(|new| f[reader].reads(new));
    if f.uses(old).all(|site| reads_both(site.inst)) {
        return true;
    }
    let here = f[inst].block;
    let is_far_and_cheap = is_cheap(&f[inst]) && from != here && !f[from].has_successor(here);
    let is_copied_constant = f[inst].uses().all(|read| read.virt().is_none())
        && f.uses(old).all(|site| f[site.inst].is_copy_like());
    !is_far_and_cheap
        && !is_copied_constant
        && (readers().take(MOST_READERS).any(|reader| f[reader].block == here)
            || !readers().take(MOST_READERS).any(|reader| f[reader].is_phi()))
}
