//! The last stage: moves cheap instructions down to their only reader, in another region, where
//! that saves spills or wins a wave.

use std::collections::BTreeMap;

use wavemir_analysis::{Intervals, LiveLanes, Slot};
use wavemir_isa::{Kind, LaneMask, RegClass, Trait, op};
use wavemir_mir::{At, Cursor, Function, IdSet, InstId, Operand, Reason, SideTable, VReg};
use wavemir_target::budget::waves_per_simd;
use wavemir_target::classes::is_sgpr_operand;
use wavemir_target::effects::is_repeatable;
use wavemir_target::load::{Ceiling, Load};

use super::stages::Stages;
use super::stretch::Stretch;
use crate::prepare::divergent_loops::DivergentLoops;

const SAVES_SPILLS: Reason = Reason::new(
    "Its only reader is {related}. Next to that, its result takes no register on the way, where there were too few.",
);
const WINS_WAVE: Reason = Reason::new(
    "Its only reader is {related}. Next to that, its result takes no register on the way, which makes room for another wave.",
);

/// How many times a register may be held against a region, for each instruction of the function.
const EFFORT: usize = 64;

pub struct Sunk {
    /// The waves that it was for, if not for spills, and those that the regions now allow.
    pub aim: Option<u32>,
    pub reached: u32,
    /// The instructions of the regions whose load has changed.
    relieved: IdSet<InstId>,
}

impl Sunk {
    pub fn concerns(&self, stretch: &Stretch) -> bool {
        stretch.items.iter().any(|item| self.relieved.contains(item.inst))
    }
}

#[derive(Clone, Copy)]
struct Move {
    inst: InstId,
    reader: InstId,
    reg: VReg,
    class: RegClass,
}

pub fn sink(c: &mut Cursor<'_>, stages: &mut Stages<'_>, live: &mut LiveLanes) -> Option<Sunk> {
    let is_over =
        |ceiling: &Ceiling| stages.stretches.iter().any(|it| !ceiling.holds(&c.target, &it.peak));
    let (most, budget) = (waves_per_simd(c).1, Ceiling::cautious(c));
    let aim = (stages.floor < most && !is_over(&budget)).then_some(stages.floor + 1);
    let ceiling = aim.map_or(budget, |waves| Ceiling::for_waves(&c.target, waves));
    if stages.stretches.len() < 2 || !is_over(&ceiling) {
        return None;
    }
    *live = LiveLanes::new(c, Intervals::new(c));
    stages.survey_again(c, live);
    let (moves, is_enough) = plan(c, &stages.stretches, live, ceiling);
    if moves.is_empty() || aim.is_some() && !is_enough {
        return None;
    }
    let relieved = relieved_by(&moves, &stages.stretches, live);
    let reason = if aim.is_some() { &WINS_WAVE } else { &SAVES_SPILLS };
    // It is tried on a copy, since a gain that was only estimated may not come.
    let mut trial = Function::clone(c);
    carry_out(&mut trial.edit(reason), &moves, reason);
    let trial_live = LiveLanes::new(&trial, Intervals::new(&trial));
    stages.survey_again(&trial, &trial_live);
    let mut sunk = Sunk { aim, reached: most, relieved };
    let changed = stages.stretches.iter().filter(|stretch| sunk.concerns(stretch));
    sunk.reached = changed.map(|it| it.peak.waves(&c.target)).fold(most, u32::min);
    if Some(sunk.reached) < aim {
        return None;
    }
    carry_out(c, &moves, reason);
    *live = trial_live;
    Some(sunk)
}

fn carry_out(c: &mut Cursor<'_>, moves: &[Move], reason: &'static Reason) {
    for step in moves {
        c.because(reason.about(step.reader)).move_to(step.inst, At::Before(step.reader));
    }
}

/// Takes instructions in order for as long as a region is above the ceiling. Says whether none is left.
fn plan(
    f: &Function,
    stretches: &[Stretch],
    live: &LiveLanes,
    ceiling: Ceiling,
) -> (Vec<Move>, bool) {
    let loops = DivergentLoops::default();
    let mut homes = SideTable::<InstId, Option<usize>>::default();
    for (index, stretch) in stretches.iter().enumerate() {
        stretch.items.iter().for_each(|item| homes[item.inst] = Some(index));
    }
    let over = stretches.iter().filter(|stretch| !ceiling.holds(&f.target, &stretch.peak));
    let mut over: BTreeMap<Slot, Load> = over.map(|it| (it.span.0, it.peak)).collect();
    let (mut moves, mut sunk, mut effort) =
        (Vec::new(), IdSet::default(), EFFORT * f.inst_id_count());
    let insts = stretches.iter().flat_map(|it| it.items.iter().map(move |item| (it, item.inst)));
    for (home, inst) in insts {
        let Some(step) =
            movable(f, &loops, live, inst).filter(|it| homes[it.reader] != homes[inst])
        else {
            continue;
        };
        let inputs = f[inst].uses().filter_map(Operand::virt).filter_map(|reg| f.def(reg));
        if inputs.chain([step.reader]).any(|other| sunk.contains(other)) {
            continue;
        }
        let entered = ranges(live, step.reg).flat_map(|range| over.range(range).map(|it| *it.0));
        let mut starts: Vec<(Slot, LaneMask)> =
            entered.map(|it| (it, live.at(step.reg, it))).collect();
        starts.push((home.span.0, live.at(step.reg, home.span.1)));
        starts.sort_by_cached_key(|it| it.0);
        starts.dedup_by_key(|it| it.0);
        effort = effort.saturating_sub(starts.len());
        let mut helps = false;
        for (start, lanes) in starts {
            let is_short = |load: &&mut Load| ceiling.lacks(&f.target, load, step.class);
            let Some(load) = over.get_mut(&start).filter(is_short) else { continue };
            load.change(step.class, lanes, LaneMask::NONE);
            helps = true;
            if ceiling.holds(&f.target, load) {
                over.remove(&start);
            }
        }
        if helps {
            sunk.insert(inst);
            moves.push(step);
        }
        if over.is_empty() || effort == 0 {
            break;
        }
    }
    (moves, over.is_empty())
}

fn ranges(live: &LiveLanes, reg: VReg) -> impl Iterator<Item = std::ops::Range<Slot>> {
    live.groups(reg).iter().flat_map(|(_, range)| range.0.iter().map(|it| it.start..it.end))
}

/// It must compute the same before its reader, from registers that are live there anyway.
fn movable(f: &Function, loops: &DivergentLoops, live: &LiveLanes, inst: InstId) -> Option<Move> {
    let result = f[inst].result_if_any().filter(|_| is_repeatable(f, &f[inst]))?;
    let reg =
        result.virt().filter(|&reg| f.defs(reg).nth(1).is_none() && f[inst].defs().count() == 1)?;
    let reader = f.uses(reg).next()?.inst;
    let (here, there) = (live.slots.of(inst).base(), live.slots.of(reader).base());
    let is_same_there = |read: &Operand| match read.virt() {
        Some(reg) => live.groups(reg).iter().all(|(lanes, range)| {
            !lanes.overlaps(read.sub.lanes())
                || range.value_at(here).is_some() && range.value_at(here) == range.value_at(there)
        }),
        None => read.phys().is_none_or(|reg| {
            reg.is_constant()
                || read.is_implicit() && reg.overlaps(f.target.exec())
                || reg == wavemir_isa::reg::MODE
                    && !f.may_have(&|it| it.implicit_defs().any(|it| it == reg))
        }),
    };
    let is_movable = f.uses(reg).all(|site| site.inst == reader)
        && f.bundle(f.bundle_head(reader)).nth(1).is_none()
        && f[inst].uses().filter(|read| read.reads_value()).all(is_same_there)
        && (!f[inst].is(Kind::VALU) || suits_lanes_of(f, loops, inst, reader));
    is_movable.then_some(Move { inst, reader, reg, class: f[reg].class()? })
}

/// Whether a vector instruction gives the reader the same when it runs for the reader's lanes only.
fn suits_lanes_of(f: &Function, loops: &DivergentLoops, inst: InstId, reader: InstId) -> bool {
    let crosses_lanes = |inst: InstId| {
        f[inst].has(Trait::CONVERGENT)
            || f[inst].is(Kind::DPP | Kind::WQM)
            || matches!(f[inst].opcode, op::WQM | op::SOFT_WQM | op::STRICT_WQM | op::STRICT_WWM)
    };
    // Lanes that leave a loop early would get the scalar of the last trip.
    let reads_scalar = f[inst].uses().any(|read| read.virt().is_some() && is_sgpr_operand(f, read));
    let may_be_late = reads_scalar && loops.part(f, f[inst].block, f[reader].block);
    !is_sgpr_operand(f, &f[inst].result())
        && !crosses_lanes(inst)
        && !crosses_lanes(reader)
        && !may_be_late
}

/// The instructions of each region that a moved result entered, or was made in.
fn relieved_by(moves: &[Move], stretches: &[Stretch], live: &LiveLanes) -> IdSet<InstId> {
    let mut untouched: BTreeMap<Slot, &Stretch> =
        stretches.iter().map(|it| (it.span.0, it)).collect();
    let mut relieved = IdSet::default();
    for step in moves {
        let made = live.slots.of(step.inst);
        let home = untouched.range(..=made).next_back().filter(|(_, it)| made < it.span.1);
        let entered = ranges(live, step.reg).flat_map(|range| untouched.range(range));
        for start in entered.chain(home).map(|(&start, _)| start).collect::<Vec<_>>() {
            let items = untouched.remove(&start).into_iter().flat_map(|it| &it.items);
            items.filter(|it| it.inst != step.inst).for_each(|it| _ = relieved.insert(it.inst));
        }
    }
    relieved
}
