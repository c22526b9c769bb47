//! The stages: which regions each schedules, for how many waves, and whether it keeps the result.

use wavemir_analysis::dependence::{Dependences, Graph, Region};
use wavemir_analysis::{LiveLanes, UnitSet};
use wavemir_isa::{Generation, Model, RegFile, Trait};
use wavemir_mir::{Function, IdSet, InstId, Operand};
use wavemir_target::Reserved;
use wavemir_target::budget::{
    addressable_vgprs, sgprs_for_waves, vector_file, vgprs_for_waves, waves_per_simd,
};
use wavemir_target::load::{Ceiling, Load, Loads, expected_waves, needed_waves, possible_waves};
use wavemir_target::spare::{Saved, spare_registers};
use wavemir_target::timing::{Timings, is_boundary};

use super::apply::Cause;
use super::choice::{Chooser, Ends, Limits, Schedule};
use super::cycle::{idle_share, is_latency_bound};
use super::exact::Exact;
use super::line::Line;
use super::pressure::{Count, Pressure};
use super::sinking::Sunk;
use super::stretch::{Stretch, Survey};
use super::{
    BARRIER_LATENCY, BIAS, CLUSTERS, DIRECTION, EXACT_PRESSURE, NO_LOW_OCCUPANCY, NO_UNCLUSTERED,
    RELAXED,
};
use crate::schedule::clusters::{Access, Clusters};
use crate::schedule::{PIECE, allowed_effort, directives, exports, hidden, regions, waits};
use crate::{Context, FlagValues};

/// The scheduler's count is rough, so it stays this far below each limit, and further without clusters.
const MARGIN: u32 = 3;
const UNCLUSTERED_MARGIN: u32 = 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    First,
    /// The only one of the strategy `max-ilp`.
    ForLatency,
    /// The only one of the strategy `max-memory-clause`.
    ForClauses,
    /// Gives up clusters where that may save a spill or win a wave.
    Unclustered,
    /// Once waves are lost, regions that held back may use their registers.
    LowOccupancy,
    /// With the waves that sinking aimed at, unless it was to save spills.
    AfterSinking(Option<u32>),
}

pub struct Stages<'a> {
    flags: &'a FlagValues,
    /// Block by block, and from the last to the first in each.
    pub stretches: Vec<Stretch>,
    pub moved: IdSet<InstId>,
    /// What the function is expected to reach, and the fewest that a region may leave.
    pub waves: u32,
    pub floor: u32,
    ceiling: Ceiling,
    budget: Count,
    dependences: Dependences,
}

fn survey<'a>(f: &Function, live: &'a LiveLanes) -> Survey<'a> {
    Survey { live, loads: Loads::new(f, live), reserved: Reserved::of(f) }
}

/// A bundle stays in place unless its head stands for all that its members do to virtual registers.
fn ends_region(f: &Function, head: InstId) -> bool {
    let is_listed = |inner: &Operand| {
        let stands_for = |own: &Operand| {
            own.reg() == inner.reg()
                && own.is_def() == inner.is_def()
                && own.sub.lanes().contains(inner.sub.lanes())
        };
        !(inner.is_def() && inner.sub.is_part()) && f[head].operands.iter().any(stands_for)
    };
    let mut inner = f.bundle(head).skip(1).flat_map(|member| f[member].operands.iter());
    is_boundary(f, head)
        || inner.any(|it| it.virt().is_some() && !it.is_internal() && !is_listed(it))
}

fn stretches(f: &Function, live: &LiveLanes) -> Vec<Stretch> {
    let (survey, all) =
        (survey(f, live), f.blocks().flat_map(|block| regions(f, block, 1, ends_region)));
    all.filter_map(|(code, next)| survey.stretch(f, code, next)).collect()
}

impl<'a> Stages<'a> {
    pub fn new(f: &Function, context: &'a Context, live: &LiveLanes) -> Self {
        let free = |file| spare_registers(f, file, 1, Saved::Yes).count() as i32;
        let mut stages = Self {
            flags: &context.flags,
            stretches: stretches(f, live),
            moved: IdSet::default(),
            waves: expected_waves(f),
            floor: 0,
            ceiling: Ceiling::of(f),
            budget: [RegFile::Sgpr, RegFile::Vgpr].map(free),
            dependences: Dependences::default(),
        };
        stages.floor = stages.target(f);
        stages
    }

    pub fn run_for_latency(&mut self, f: &Function, live: &LiveLanes) {
        self.run_first(f, live, Stage::ForLatency);
    }

    pub fn run_for_clauses(&mut self, f: &Function, live: &LiveLanes) {
        self.run_first(f, live, Stage::ForClauses);
    }

    pub fn run_all(&mut self, f: &Function, live: &LiveLanes) {
        let starting = self.waves;
        self.run_first(f, live, Stage::First);
        let indexes = 0..self.stretches.len();
        if !self.flags.is_on(&NO_UNCLUSTERED) && self.stretches.iter().any(|it| it.is_tight) {
            let (before, mut has_begun) = (self.floor, false);
            let wanted = before + u32::from(before < waves_per_simd(f).1);
            for index in indexes.clone() {
                let (stretch, aim) =
                    (&self.stretches[index], if has_begun { self.floor } else { wanted });
                let is_limit = aim > before && stretch.peak.waves(&f.target) == before;
                if (stretch.is_over_budget || is_limit) && stretch.code.len() > 1 {
                    if !std::mem::replace(&mut has_begun, true) && wanted > before {
                        self.aim_at(f, wanted);
                    }
                    self.try_region(f, live, index, Stage::Unclustered);
                }
            }
        }
        if !self.flags.is_on(&NO_LOW_OCCUPANCY) && self.floor < starting {
            for index in indexes {
                if self.stretches[index].is_tight {
                    self.try_region(f, live, index, Stage::LowOccupancy);
                }
            }
        }
    }

    /// A region that takes too much effort is cut into pieces, which go to the end of the list.
    fn run_first(&mut self, f: &Function, live: &LiveLanes, stage: Stage) {
        let (mut index, mut known) = (0, None);
        while index < self.stretches.len() {
            if self.try_region(f, live, index, stage).is_some() {
                index += 1;
                continue;
            }
            let whole = self.stretches.remove(index);
            let survey = known.get_or_insert_with(|| survey(f, live));
            for (nth, code) in whole.code.chunks(PIECE).enumerate() {
                let next = whole.code.get((nth + 1) * PIECE).copied().or(whole.next);
                let next = next.filter(|&next| !f[next].is_debug());
                self.stretches.extend(survey.stretch(f, code.to_vec(), next));
            }
        }
    }

    /// Takes the regions afresh from the function, in which instructions have sunk.
    pub fn survey_again(&mut self, f: &Function, live: &LiveLanes) {
        let over = self.stretches.iter().filter(|stretch| stretch.is_over_budget);
        let over: IdSet<InstId> =
            over.flat_map(|it| it.items.iter().map(|item| item.inst)).collect();
        self.stretches = stretches(f, live);
        for stretch in &mut self.stretches {
            stretch.is_over_budget = stretch.items.last().is_some_and(|it| over.contains(it.inst));
        }
    }

    pub fn after_sinking(&mut self, f: &Function, live: &LiveLanes, sunk: &Sunk) {
        if sunk.reached > self.floor {
            self.aim_at(f, sunk.reached);
        }
        for index in 0..self.stretches.len() {
            if sunk.concerns(&self.stretches[index]) {
                self.try_region(f, live, index, Stage::AfterSinking(sunk.aim));
            }
        }
    }

    fn aim_at(&mut self, f: &Function, waves: u32) {
        (self.floor, self.waves) = (waves, self.waves.max(waves).min(possible_waves(f)));
    }

    fn target(&self, f: &Function) -> u32 {
        if self.flags.is_on(&RELAXED) { needed_waves(f, self.waves) } else { self.waves }
    }

    fn limits(&self, f: &Function, stretch: &Stretch, stage: Stage) -> Limits {
        let (target, waves) = (&f.target, self.target(f).max(1));
        let vgprs = if stretch.is_over_budget {
            let step = vector_file(target).1;
            (addressable_vgprs(target) / waves / step * step).max(step)
        } else {
            vgprs_for_waves(target, waves)
        };
        let for_waves = [sgprs_for_waves(target, waves), vgprs];
        let margin = if stage == Stage::Unclustered { UNCLUSTERED_MARGIN } else { MARGIN };
        let below = |count: i32| (count - margin as i32).max(0);
        Limits {
            budget: self.budget.map(below),
            for_waves: [0, 1].map(|file| below(self.budget[file].min(for_waves[file] as i32))),
        }
    }

    /// `None` if it takes more effort than its length allows.
    fn try_region(
        &mut self,
        f: &Function,
        live: &LiveLanes,
        index: usize,
        stage: Stage,
    ) -> Option<()> {
        if self.stretches[index].items.len() < 2 {
            return Some(());
        }
        let timings = Timings { f, model: f.target.model().unwrap_or(Model::NONE) };
        let (graph, clusters) = self.graph(timings, index, stage)?;
        let stretch = &self.stretches[index];
        let limits = self.limits(f, stretch, stage);
        let chooser = Chooser {
            timings,
            graph: &graph,
            clusters: &clusters,
            pressure: Pressure::new(f, stretch),
            exact: self.flags.is_on(&EXACT_PRESSURE).then(|| Exact::new(stretch)),
            limits,
            causes: match stage {
                Stage::ForLatency => &Cause::FOR_LATENCY,
                Stage::ForClauses => &Cause::FOR_CLAUSES,
                _ => &Cause::RANKED,
            },
            is_latency_bound: stage == Stage::ForLatency
                || is_latency_bound(timings, live, stretch, &graph),
        };
        let ends = [Ends::Both, Ends::Top, Ends::Bottom][self.flags.number(&DIRECTION) as usize];
        let mut line = Line::new(&stretch.vacancies);
        let Schedule { placed, is_tight } = chooser.schedule(ends, &mut line, &mut self.moved)?;
        let order: Vec<_> = placed.iter().map(|&(node, _)| node).collect();
        let peak = stretch.peak_in(&order);
        self.stretches[index].is_tight |= is_tight;
        let [sgprs, vgprs] = limits.for_waves.map(|limit| limit as u32);
        let idle = || {
            [
                idle_share(timings, &graph, graph.nodes()),
                idle_share(timings, &graph, order.iter().copied()),
            ]
        };
        if peak.sgprs() <= sgprs && peak.vgprs(&f.target) <= vgprs
            || self.settle(f, index, stage, peak, &idle)
        {
            self.stretches[index].reorder(&placed, peak);
        } else {
            line.revert();
        }
        self.stretches[index].vacancies = line.vacancies();
        Some(())
    }

    fn graph(
        &mut self,
        timings: Timings<'_>,
        index: usize,
        stage: Stage,
    ) -> Option<(Graph, Clusters)> {
        let (f, stretch) = (timings.f, &self.stretches[index]);
        let insts: Vec<InstId> = stretch.items.iter().map(|item| item.inst).collect();
        let live_out = match stretch.next.is_some_and(|it| f.has(it, Trait::CALL | Trait::BARRIER))
        {
            true => UnitSet::default(),
            false => UnitSet::live_out_of(f, f[insts[0]].block),
        };
        let region = Region { insts: &insts, next: stretch.next, live_out: &live_out };
        let mut graph =
            self.dependences.graph(f, &timings, &region, allowed_effort(insts.len()))?;
        hidden::order(f, &mut graph)?;
        let mut clusters = Clusters::new(&graph);
        // In llc, the strategy for clauses heeds no directive and pairs no masks.
        let is_for_clauses = stage == Stage::ForClauses;
        let has_wishes = is_for_clauses
            || !matches!(stage, Stage::Unclustered | Stage::ForLatency)
                && !insts.iter().any(|&it| directives::asks_for_groups(&f[it]));
        if has_wishes && self.flags.is_on(&CLUSTERS) {
            clusters.join_accesses(f, &mut graph, Access::Load)?;
            if f.target.generation() >= Generation::Gfx11 {
                clusters.join_accesses(f, &mut graph, Access::Store)?;
            }
        }
        if !is_for_clauses {
            directives::obey(f, &mut graph)?;
        }
        if has_wishes && !is_for_clauses {
            clusters.pair_masks_with_readers(f, &mut graph)?;
        }
        if has_wishes {
            exports::chain(timings, &mut self.dependences, &mut graph)?;
            waits::lengthen(timings, &mut graph, self.flags.number(&BARRIER_LATENCY))?;
        }
        Some((graph, clusters))
    }

    /// For an order that is not within the limits: gives up the waves that neither order can keep,
    /// and says whether the new one stays. `idle` gives the old order's share of waiting and the new.
    fn settle(
        &mut self,
        f: &Function,
        index: usize,
        stage: Stage,
        new: Load,
        idle: &dyn Fn() -> [u64; 2],
    ) -> bool {
        let (target, old) = (self.target(f), self.stretches[index].peak);
        let [before, after] =
            [old, new].map(|it| it.waves(&f.target).min(target).min(possible_waves(f)));
        let may_drop = after < before && after < self.floor && after >= needed_waves(f, self.waves);
        let kept = if may_drop { after } else { before.max(after) };
        if kept < self.floor {
            (self.floor, self.waves) = (kept, self.waves.min(kept));
        }
        let stretch = &mut self.stretches[index];
        if !self.ceiling.holds(&f.target, &new) {
            (stretch.is_tight, stretch.is_over_budget) = (true, true);
        }
        let spills_more = stretch.is_over_budget
            && after <= waves_per_simd(f).0
            && !self.ceiling.prefers(&f.target, &new, &old);
        let loses_waves = after < self.floor;
        match stage {
            Stage::First | Stage::LowOccupancy => new == old || !(loses_waves || spills_more),
            Stage::ForLatency | Stage::ForClauses => !spills_more,
            Stage::AfterSinking(aim) => !(loses_waves || spills_more || Some(after) < aim),
            Stage::Unclustered if loses_waves || spills_more && after <= old.waves(&f.target) => {
                false
            }
            Stage::Unclustered if stretch.is_over_budget => true,
            Stage::Unclustered => {
                let ([was, is], bias) = (idle(), u64::from(self.flags.number(&BIAS)));
                let gain = u64::from(after * 100 / old.waves(&f.target).min(target).max(1));
                gain * (was + bias) * 100 / is >= 100 * 100
            }
        }
    }
}
