//! Runs a plan on one function: verify, pass, verify, and so on.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;
use wavemir_mir::{Diagnostic, Function};
use wavemir_passes::{Analyses, Context, Pass};
use wavemir_verify::{Checks, Verifier, verify};

use crate::plan::Plan;

/// The function after one pass, or as it was read.
pub struct Step<'a> {
    /// `None` for the input.
    pub pass: Option<&'static Pass>,
    pub function: &'a mut Function,
    /// If not, the function is just as the step before left it.
    pub is_edited: bool,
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
    let mut report = |mut step: Step<'_>| {
        // A warning is given once, after the first pass that has it.
        step.diagnostics
            .retain(|found| found.is_error() || shown.insert((found.code, found.place)));
        let is_sound = !step.diagnostics.iter().any(Diagnostic::is_error);
        observe(step).is_continue() && is_sound
    };
    let (mut verifier, edits) = (Verifier::default(), function.take_edits());
    let diagnostics = verifier.verify(function, checks(plan, &context), &edits);
    function.written_numbers = Vec::new();
    report(Step { pass: None, function, is_edited: true, diagnostics })
        && plan.passes.iter().all(|&pass| {
            let outcome = pass.run(function, &mut context);
            let (edits, checks) = (function.take_edits(), checks(plan, &context));
            let diagnostics = match outcome {
                Err(refusal) => vec![refusal],
                Ok(()) if plan.verifies => verifier.verify(function, checks, &edits),
                Ok(()) => Vec::new(),
            };
            report(Step { pass: Some(pass), function, is_edited: !edits.is_empty(), diagnostics })
        })
}

pub fn verify_input(function: &Function, plan: &Plan) -> Vec<Diagnostic> {
    verify(function, checks(plan, &Context::default()))
}

fn checks(plan: &Plan, context: &Context) -> Checks {
    Checks {
        warnings: plan.warns,
        live_intervals: context.alive.contains(Analyses::LIVE_INTERVALS),
        passes_through: plan.only_prints,
    }
}
