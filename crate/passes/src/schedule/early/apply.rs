//! Puts the function into the order that the stages chose, with the flags and reasons that follow.

use rustc_hash::FxHashMap;
use wavemir_analysis::UnitSet;
use wavemir_mir::{Cursor, IdSet, Inst, InstId, Operand, Reason, RegFlags, Site, Why};
use wavemir_target::Reserved;

use super::stretch::Stretch;
use crate::lower::liveness::intervals::{INTERVALS_REPLACE_KILLS, NOTHING_TO_KEEP};
use crate::schedule::is_passed_over;
use crate::schedule::moves::{PASSED_OVER, arrange, runs_of};

/// What can tell two candidates apart, weightiest first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    Physical,
    Budget,
    Waves,
    LoopDepth,
    LoopHeight,
    Stall,
    Cluster,
    Mates,
    BusyUnit,
    WantedUnit,
    Depth,
    Height,
    Tie,
    /// It has no rank, since it compares two candidates with each other.
    SlowLoad,
}

macro_rules! rather {
    ($ending:literal) => {{
        static REASON: Reason = Reason::new(concat!(
            "The scheduler gave this place to it rather than to {related}, ",
            $ending
        ));
        &REASON
    }};
}

impl Cause {
    pub const RANKED: [Self; 13] = [
        Self::Physical,
        Self::Budget,
        Self::Waves,
        Self::LoopDepth,
        Self::LoopHeight,
        Self::Stall,
        Self::Cluster,
        Self::Mates,
        Self::BusyUnit,
        Self::WantedUnit,
        Self::Depth,
        Self::Height,
        Self::Tie,
    ];
    /// The order of the strategy `max-ilp`, to which latency always matters.
    pub const FOR_LATENCY: [Self; 11] = [
        Self::Budget,
        Self::Physical,
        Self::Stall,
        Self::BusyUnit,
        Self::WantedUnit,
        Self::LoopDepth,
        Self::LoopHeight,
        Self::Mates,
        Self::Cluster,
        Self::Waves,
        Self::Tie,
    ];
    /// The order of the strategy `max-memory-clause`.
    pub const FOR_CLAUSES: [Self; 14] = [
        Self::Physical,
        Self::Budget,
        Self::Waves,
        Self::Cluster,
        Self::LoopDepth,
        Self::LoopHeight,
        Self::SlowLoad,
        Self::Stall,
        Self::Mates,
        Self::BusyUnit,
        Self::WantedUnit,
        Self::Depth,
        Self::Height,
        Self::Tie,
    ];
    /// These make it worth waiting for a unit.
    pub const URGENT: [Self; 5] =
        [Self::Physical, Self::Budget, Self::Waves, Self::BusyUnit, Self::WantedUnit];

    pub fn reason(self) -> &'static Reason {
        match self {
            Self::Physical => rather!("to keep the life of a physical register short."),
            Self::Budget => {
                rather!("which was worse for pressure where registers were running out.")
            }
            Self::Waves => rather!("which was worse for pressure where that could cost a wave."),
            Self::Stall => rather!("which would have left a longer wait for a result."),
            Self::Cluster => rather!("to keep it beside a neighbour from its cluster."),
            Self::Mates => rather!("which was still to be joined by more of its cluster."),
            Self::BusyUnit => rather!("which would have given more work to the busiest unit."),
            Self::WantedUnit => {
                rather!("since it gives more work to the unit that has the most left to do.")
            }
            Self::LoopDepth | Self::Depth => {
                rather!(
                    "which a longer chain of latencies ties to the code that was placed already."
                )
            }
            Self::LoopHeight | Self::Height => {
                rather!(
                    "since a longer chain of latencies ties it to the code that had no place yet."
                )
            }
            Self::SlowLoad => {
                rather!("so that a load comes before what takes under a tenth of its time.")
            }
            Self::Tie => {
                rather!("since they tied, and a tie keeps the order that a stage started with.")
            }
        }
    }
}

static ALONE: [Reason; 2] = [
    Reason::new("Working up from the bottom, the scheduler had no other candidate for this place."),
    Reason::new("Working down from the top, the scheduler had no other candidate for this place."),
];
pub static BESIDE_PHYSICAL: Reason = Reason::new(
    "A physical register ties it to {related}, and it stays close so that the register's life is short.",
);
const KEEPS_OTHERS: Reason = Reason::FLAGS.removes(
    RegFlags::UNDEF.union(RegFlags::DEAD),
    "In this order, other lanes of the register are live across this write of {reg}.",
);
const WRITES_ALL: Reason =
    Reason::FLAGS.removes(RegFlags::UNDEF, "It writes all of {reg}, so the flag says nothing.");

pub fn alone(is_top: bool) -> Why {
    (&ALONE[usize::from(is_top)]).into()
}

pub fn carry_out(c: &mut Cursor<'_>, stretches: &[Stretch], moved: &IdSet<InstId>) {
    for stretch in stretches {
        let Inst { block, prev, .. } = c[stretch.code[0]];
        if stretch.items[0].why.is_some() {
            reorder(c, stretch);
            set_lane_flags(c, stretch);
        }
        let insts = stretch.items.iter().map(|item| Some(item.inst)).chain([prev]);
        for (inst, &count) in insts.zip(&stretch.vacancies) {
            c.allocation.vacancies.set_after(block, inst, count);
        }
    }
    clear_physical_kills(c, moved);
}

fn reorder(c: &mut Cursor<'_>, stretch: &Stretch) {
    let runs = runs_of(c, &stretch.code);
    let turns: FxHashMap<_, _> =
        runs.iter().enumerate().map(|(turn, run)| (run[0], turn)).collect();
    // What the scheduler passes over keeps its rank among the runs.
    let mut items = stretch.items.iter();
    let fill = |(turn, run): (usize, &&[InstId])| match is_passed_over(c, run[0]) {
        true => Some((turn, Some((&PASSED_OVER).into()))),
        false => items.next().map(|item| (turns[&item.inst], item.why)),
    };
    let placed: Vec<(usize, Option<Why>)> = runs.iter().enumerate().filter_map(fill).collect();
    let mut highest = 0;
    let order = placed.into_iter().enumerate().map(|(place, (turn, why))| {
        highest = turn.max(highest);
        (runs[turn], why.filter(|_| turn != place || highest != place))
    });
    arrange(c, stretch.code[0], order.collect());
}

/// `undef` belongs to whichever write of a part now comes first.
fn set_lane_flags(c: &mut Cursor<'_>, stretch: &Stretch) {
    stretch.sweep_up(0..stretch.items.len(), &mut |node, access, after| {
        let reg = stretch.locals[access.local].reg;
        if access.writes.is_empty() || !reg.is_virtual() {
            return;
        }
        for site in c.sites(stretch.items[node].inst) {
            match (c[site].is_def() && c[site].is(reg), c[site].sub.is_part()) {
                (false, _) => {}
                (true, false) => c.because(&WRITES_ALL).set_flag(site, RegFlags::UNDEF, false),
                (true, true) if access.writes.contains(after) => {
                    c.because(&NOTHING_TO_KEEP).set_flag(site, RegFlags::UNDEF, true);
                }
                (true, true) => {
                    let stale = if access.was_dead { RegFlags::DEAD } else { RegFlags::empty() };
                    c.because(&KEEPS_OTHERS).set_flag(site, RegFlags::UNDEF | stale, false);
                }
            }
        }
    });
}

/// llc computes the range of each physical register that a moved instruction names.
fn clear_physical_kills(c: &mut Cursor<'_>, moved: &IdSet<InstId>) {
    let operands = moved.iter().flat_map(|inst| c[inst].operands.iter());
    let mut named: UnitSet = operands.filter_map(Operand::phys).collect();
    named.subtract(Reserved::of(c).units());
    let is_stale = |&site: &Site| {
        c[site].is_kill()
            && (moved.contains(site.inst) || c[site].phys().is_some_and(|reg| named.overlaps(reg)))
    };
    let stale: Vec<Site> = c.all_insts().flat_map(|inst| c.sites(inst)).filter(is_stale).collect();
    let mut c = c.because(&INTERVALS_REPLACE_KILLS);
    stale.into_iter().for_each(|site| c.set_flag(site, RegFlags::KILL, false));
}
