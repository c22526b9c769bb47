//! `postmisched`: reorders allocated code within each block, so that less of it waits.
//!
//! A region is a stretch between instructions that nothing may cross. Its graph says what must keep
//! its order, wishes add edges to it, and a list scheduler picks one instruction after another.

mod clusters;
mod directives;
pub mod early;
mod exports;
mod hidden;
mod kills;
mod latency;
mod list;
mod moves;
mod picks;
mod pipes;
mod stalls;
mod waits;

use wavemir_analysis::UnitSet;
use wavemir_analysis::dependence::{Dependences, Region};
use wavemir_isa::{Generation, Model, Trait, feature, op};
use wavemir_mir::{BlockId, Code, Cursor, Diagnostic, Function, InstId, Place};
use wavemir_target::timing::{Timings, is_boundary};

use crate::late::dual_issue;
use crate::late::hazards::MFMA_PADDING;
use crate::{Context, Coverage, Flag, Needs, Outcome, Pass};
use clusters::Clusters;
use kills::Kills;
use picks::{Direction, Pick};
use stalls::Stalls;

pub const PASS: Pass = Pass::new(
    "postmisched",
    "Reorders allocated code so that less of it waits, and sets kill flags afresh.",
    run,
)
.needs(Needs::NO_VREGS)
.optimization()
.covers(Coverage::BEFORE_GFX1250)
.flags(&[&Flag::removal("disable-post-ra"), &ENABLED, &DIRECTION, &CLUSTERS, &BARRIER_LATENCY]);

/// llc's earlier scheduler, which its tests still name.
pub const BY_LATENCY: Pass = Pass::new(
    "post-RA-sched",
    "Reorders allocated code by its longest chains of latencies alone, and sets kill flags afresh.",
    run_by_latency,
)
.needs(Needs::NO_VREGS)
.optimization()
.covers(Coverage::BEFORE_GFX1250);

const ENABLED: Flag = Flag::switch("enable-post-misched", "Whether this pass does anything", true);
const DIRECTION: Flag = Flag::word(
    "misched-postra-direction",
    "From which end a region is scheduled",
    &["topdown", "bottomup"],
);
const CLUSTERS: Flag =
    Flag::switch("misched-cluster", "Whether accesses to one object are kept together", true);
const BARRIER_LATENCY: Flag = Flag::number(
    "amdgpu-barrier-signal-wait-latency",
    "How many cycles are expected between signalling a barrier and the end of waiting for it",
    16,
    0..=60_000,
);

/// A region that takes more effort than it is allowed is scheduled in pieces of this length.
const PIECE: usize = 128;

/// Generous for any region of up to thousands of instructions, and in line with the size beyond.
fn allowed_effort(length: usize) -> usize {
    if length <= PIECE { usize::MAX } else { 4096 * length.min(4096) + length.saturating_mul(128) }
}

fn run(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    let model = match (c.target.model(), context.flags.given(&ENABLED)) {
        (_, Some(0)) | (None, None) => return Ok(()),
        (None, _) => {
            return Err(refusal(
                Place::Whole,
                &format!("{}, which has no scheduling model", c.target.gpu()),
            ));
        }
        (Some(model), _) => model,
    };
    directives::check(c, refusal)?;
    let direction = direction(c, context)?;
    reorder(c, model, Scheduler::new(c, context, direction, false));
    Ok(())
}

fn run_by_latency(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    if let Some(model) = c.target.model() {
        reorder(c, model, Scheduler::new(c, context, Direction::Down, true));
    }
    Ok(())
}

fn reorder(c: &mut Cursor<'_>, model: Model, mut scheduler: Scheduler<'_>) {
    let kills = Kills::new(c);
    for block in c.blocks().collect::<Vec<_>>() {
        let live_out = UnitSet::live_out_of(c, block);
        for (code, next) in regions(c, block, 2, is_boundary) {
            let insts: Vec<_> = code.iter().copied().filter(|&id| !is_passed_over(c, id)).collect();
            let leaves = next.is_some_and(|next| c.has(next, Trait::CALL | Trait::BARRIER));
            let live_out = if leaves { &UnitSet::default() } else { &live_out };
            let picks = scheduler
                .schedule(Timings { f: c, model }, &Region { insts: &insts, next, live_out });
            moves::carry_out(c, &code, &picks, scheduler.direction);
            kills::clear_on_undefined(c, &insts);
        }
        kills.set_afresh(c, block);
    }
}

fn refusal(place: Place, what: &str) -> Diagnostic {
    Diagnostic::error(Code::Unsupported, place, format!("postmisched does not cover {what}"))
        .with_help("`-enable-post-misched=0` leaves the code in its order")
}

fn direction(f: &Function, context: &Context) -> Result<Direction, Diagnostic> {
    const ATTRIBUTE: &str = "amdgpu-post-ra-direction";
    match (context.flags.given(&DIRECTION), f.ir.attribute(ATTRIBUTE)) {
        (Some(1), _) | (None, Some("bottomup")) => Ok(Direction::Up),
        (None, Some("bidirectional")) => {
            Err(refusal(Place::Whole, &format!("`\"{ATTRIBUTE}\"=\"bidirectional\"`")))
        }
        _ => Ok(Direction::Down),
    }
}

fn is_passed_over(f: &Function, id: InstId) -> bool {
    f[id].is_debug() || f[id].opcode == op::PSEUDO_PROBE
}

/// From the last to the first, each with the instruction that ends it.
fn regions(
    f: &Function,
    block: BlockId,
    shortest: usize,
    is_boundary: fn(&Function, InstId) -> bool,
) -> Vec<(Vec<InstId>, Option<InstId>)> {
    let (mut regions, mut code) = (Vec::new(), Vec::new());
    for next in f.top_level(block).map(Some).chain([None]) {
        match next {
            Some(id) if !is_boundary(f, id) => code.push(id),
            _ if code.len() >= shortest => regions.push((std::mem::take(&mut code), next)),
            _ => code.clear(),
        }
    }
    regions.reverse();
    regions
}

struct Scheduler<'a> {
    context: &'a Context,
    direction: Direction,
    dependences: Dependences,
    stalls: Stalls,
    /// From the first region that asks for groups to the end of the function, llc has no other wishes.
    is_steered: bool,
    is_by_latency: bool,
}

impl<'a> Scheduler<'a> {
    fn new(f: &Function, context: &'a Context, direction: Direction, is_by_latency: bool) -> Self {
        let stalls = Stalls::new(f, context.flags.number(&MFMA_PADDING));
        let dependences = Dependences::default();
        Self { context, direction, dependences, stalls, is_steered: false, is_by_latency }
    }

    /// In the order of picking.
    fn schedule(&mut self, timings: Timings<'_>, region: &Region<'_>) -> Vec<Pick> {
        self.is_steered |=
            region.insts.iter().any(|&id| directives::asks_for_groups(&timings.f[id]));
        self.try_whole(timings, region).unwrap_or_else(|| {
            let mut picks = Vec::new();
            for (piece, insts) in region.insts.chunks(PIECE).enumerate() {
                let next = region.insts.get((piece + 1) * PIECE).copied().or(region.next);
                let own = self.try_whole(timings, &Region { insts, next, ..*region });
                picks.push(own.expect("a piece may take any effort"));
            }
            if self.direction == Direction::Up {
                picks.reverse();
            }
            picks.concat()
        })
    }

    fn try_whole(&mut self, timings: Timings<'_>, region: &Region<'_>) -> Option<Vec<Pick>> {
        let (f, flags) = (timings.f, &self.context.flags);
        let effort = allowed_effort(region.insts.len());
        let mut graph = self.dependences.graph(f, &timings, region, effort)?;
        hidden::order(f, &mut graph)?;
        if self.is_by_latency {
            return latency::schedule(timings, &graph, &mut self.stalls);
        }
        let mut clusters = Clusters::new(&graph);
        if !self.is_steered && flags.is_on(&CLUSTERS) {
            clusters.join_accesses(f, &mut graph, clusters::Access::Load)?;
            if f.target.generation() >= Generation::Gfx11 {
                clusters.join_accesses(f, &mut graph, clusters::Access::Store)?;
            }
        }
        directives::obey(f, &mut graph)?;
        if !self.is_steered {
            let pairs = flags.given(&dual_issue::ENABLED).map_or(flags.optimizes(), |it| it != 0);
            if pairs && f.target.has(feature::VOPD) && f.target.is_wave32() {
                clusters.pair_for_dual_issue(f, &mut graph)?;
            }
            exports::chain(timings, &mut self.dependences, &mut graph)?;
            waits::lengthen(timings, &mut graph, flags.number(&BARRIER_LATENCY))?;
        }
        list::schedule(timings, &graph, &clusters, &mut self.stalls, self.direction)
    }
}
