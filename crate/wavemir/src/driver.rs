//! Runs a plan on one function: verify, pass, verify, and so on.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;
use wavemir_mir::{Diagnostic, Function};
use wavemir_passes::{Analyses, Context, Pass};
use wavemir_verify::Checks;

use crate::plan::Plan;

/// The function after one pass, or as it was read.
pub struct Step<'a> {
    /// `None` for the input.
    pub pass: Option<&'static Pass>,
    pub function: &'a mut Function,
    /// Their places are in `function`.
    pub diagnostics: Vec<Diagnostic>,
}

/// Calls back for the input and after each pass. Stops, and gives `false`, at the first error.
#[cfg(feature = "cli")]
pub fn run(function: &mut Function, plan: &Plan, observe: &mut dyn FnMut(Step<'_>)) -> bool {
    run_while(function, plan, &mut |step| {
        observe(step);
        ControlFlow::Continue(())
    })
}

/// As `run`, but the observer may stop it too.
pub fn run_while(
    function: &mut Function,
    plan: &Plan,
    observe: &mut dyn FnMut(Step<'_>) -> ControlFlow<()>,
) -> bool {
    let mut context = Context { reverted: plan.reverted, ..Context::default() };
    let mut shown = FxHashSet::default();
    let mut report = |pass, function: &mut Function, mut diagnostics: Vec<Diagnostic>| {
        // A warning is given once, after the first pass that has it.
        diagnostics.retain(|found| found.is_error() || shown.insert((found.code, found.place)));
        let is_sound = !diagnostics.iter().any(Diagnostic::is_error);
        observe(Step { pass, function, diagnostics }).is_continue() && is_sound
    };
    let faults = verify(function, plan, &context);
    function.written_numbers = Vec::new();
    report(None, function, faults)
        && plan.passes.iter().all(|&pass| {
            let faults = match pass.run(function, &mut context) {
                Err(refusal) => vec![refusal],
                Ok(()) if plan.verifies => verify(function, plan, &context),
                Ok(()) => Vec::new(),
            };
            report(Some(pass), function, faults)
        })
}

pub fn verify_input(function: &Function, plan: &Plan) -> Vec<Diagnostic> {
    verify(function, plan, &Context::default())
}

fn verify(function: &Function, plan: &Plan, context: &Context) -> Vec<Diagnostic> {
    let checks = Checks {
        warnings: plan.warns,
        live_intervals: context.alive.contains(Analyses::LIVE_INTERVALS),
        passes_through: plan.only_prints,
    };
    wavemir_verify::verify(function, checks)
}
