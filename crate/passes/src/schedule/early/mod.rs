//! `machine-scheduler`: reorders code before allocation, to hide latency without losing waves.
//!
//! Each region is scheduled from both ends. Stages then try again where registers were short, and
//! each keeps a new order only if it is no worse. The function is edited once the stages are done.

mod apply;
mod choice;
mod cycle;
mod exact;
mod line;
mod pressure;
mod sinking;
mod stages;
mod stretch;
mod zone;

use wavemir_analysis::LiveLanes;
use wavemir_mir::{Code, Cursor, Diagnostic, Place};

use super::{BARRIER_LATENCY, CLUSTERS, directives};
use crate::lower::liveness::intervals::{require, required};
use crate::{Analyses, Context, Coverage, Flag, Needs, Outcome, Pass};
use stages::Stages;

pub const PASS: Pass = Pass::new(
    "machine-scheduler",
    "Reorders code before allocation, to hide latency with the registers that keep the most waves.",
    run,
)
.needs(Needs::NO_PHIS)
.makes(Analyses::LIVE_INTERVALS)
.preserves(Analyses::LOOPS)
.optimization()
.covers(Coverage::BEFORE_GFX1250)
.verified_by(&VERIFIES)
.flags(&[
    &ENABLED,
    &STRATEGY,
    &DIRECTION,
    &NO_UNCLUSTERED,
    &NO_LOW_OCCUPANCY,
    &BIAS,
    &RELAXED,
    &EXACT_PRESSURE,
    &VERIFIES,
]);

const ENABLED: Flag = Flag::switch("enable-misched", "Whether this pass does anything", true);
const DIRECTION: Flag = Flag::word(
    "misched-prera-direction",
    "From which end a region is scheduled",
    &["bidirectional", "topdown", "bottomup"],
);
const NO_UNCLUSTERED: Flag = Flag::switch(
    "amdgpu-disable-unclustered-high-rp-reschedule",
    "Leaves out the stage that gives up clusters to save registers",
    false,
);
const NO_LOW_OCCUPANCY: Flag = Flag::switch(
    "amdgpu-disable-clustered-low-occupancy-reschedule",
    "Leaves out the stage that uses the registers of waves that were lost anyway",
    false,
);
const BIAS: Flag = Flag::number(
    "amdgpu-schedule-metric-bias",
    "How much a wave counts against latency, where 100 ignores latency",
    10,
    0..=10_000,
);
const RELAXED: Flag = Flag::switch(
    "amdgpu-schedule-relaxed-occupancy",
    "Aims at only four waves in a function that waits on memory",
    false,
);
const EXACT_PRESSURE: Flag = Flag::switch(
    "amdgpu-use-amdgpu-trackers",
    "Counts every live dword while it chooses, not just the registers that the region names",
    false,
);
const VERIFIES: Flag =
    Flag::switch("verify-misched", "Verifies the code before and after the pass", false);
const STRATEGY: Flag = Flag::word(
    "amdgpu-sched-strategy",
    "What the scheduler aims at, in a function whose attribute does not say",
    &STRATEGIES,
);

const STRATEGIES: [&str; 3] = ["max-occupancy", "max-ilp", "max-memory-clause"];
/// Those of llc's other strategies that a function can ask for.
const OTHER_STRATEGIES: [&str; 3] = ["iterative-ilp", "iterative-minreg", "iterative-maxocc"];

fn run(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    if !context.flags.is_on(&ENABLED) {
        require(c, context);
        return Ok(());
    }
    let given = STRATEGIES[context.flags.number(&STRATEGY) as usize];
    let strategy = c.ir.attribute(STRATEGY.name).unwrap_or(given).to_owned();
    if OTHER_STRATEGIES.contains(&strategy.as_str()) {
        let what = format!("the strategy `{strategy}`, only `{}`", STRATEGIES.join("`, `"));
        return Err(refusal(Place::Whole, &what));
    }
    directives::check(c, refusal)?;
    let intervals = required(c, context);
    let mut live = LiveLanes::new(c, intervals);
    let mut stages = Stages::new(c, context, &live);
    match strategy.as_str() {
        "max-ilp" => stages.run_for_latency(c, &live),
        "max-memory-clause" => stages.run_for_clauses(c, &live),
        _ => stages.run_all(c, &live),
    }
    apply::carry_out(c, &stages.stretches, &stages.moved);
    let has_one_stage = STRATEGIES[1..].contains(&strategy.as_str());
    if !has_one_stage && let Some(sunk) = sinking::sink(c, &mut stages, &mut live) {
        stages.after_sinking(c, &live, &sunk);
        apply::carry_out(c, &stages.stretches, &stages.moved);
    }
    c.info.occupancy = Some(stages.waves);
    Ok(())
}

fn refusal(place: Place, what: &str) -> Diagnostic {
    Diagnostic::error(Code::Unsupported, place, format!("machine-scheduler does not cover {what}"))
        .with_help("`-enable-misched=0` leaves the code in its order")
}
