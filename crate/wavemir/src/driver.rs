//! Runs a plan on one function: verify, pass, verify, and so on.

use rustc_hash::FxHashSet;
use wavemir_mir::{Diagnostic, Function, Place};
use wavemir_passes::{Analyses, Context, Pass};
use wavemir_verify::{Checks, Verifier, verify};

use crate::plan::Plan;

/// The function after one pass, or as it was read.
#[cfg_attr(not(feature = "cli"), expect(dead_code))]
pub struct Step<'a> {
    /// `None` for the input.
    pub pass: Option<&'static Pass>,
    pub function: &'a mut Function,
    /// If not, the function is just as the step before left it.
    pub is_edited: bool,
    /// Their places are in `function`.
    pub diagnostics: Vec<Diagnostic>,
}

/// Takes one function through one plan, a step at a time.
#[derive(Default)]
pub struct Driver {
    context: Context,
    verifier: Verifier,
    /// A warning is given once, after the first pass that has it.
    warned: FxHashSet<(&'static str, Place)>,
    steps_taken: usize,
    has_failed: bool,
}

impl Driver {
    /// Verifies the input, or runs the next pass. No step follows one with an error.
    pub fn step<'a>(&mut self, function: &'a mut Function, plan: &Plan) -> Option<Step<'a>> {
        if self.has_failed || self.steps_taken > plan.passes.len() {
            return None;
        }
        let pass = self.steps_taken.checked_sub(1).map(|index| plan.passes[index]);
        self.context.reverted = plan.reverted;
        let outcome = pass.map_or(Ok(()), |pass| pass.run(function, &mut self.context));
        let edits = function.take_edits();
        let mut diagnostics = match outcome {
            Err(refusal) => vec![refusal],
            Ok(()) if plan.verifies || pass.is_none() => {
                self.verifier.verify(function, checks(plan, &self.context), &edits)
            }
            Ok(()) => Vec::new(),
        };
        function.written_numbers = Vec::new();
        diagnostics
            .retain(|found| found.is_error() || self.warned.insert((found.code, found.place)));
        self.has_failed = diagnostics.iter().any(Diagnostic::is_error);
        self.steps_taken += 1;
        Some(Step { pass, function, is_edited: pass.is_none() || !edits.is_empty(), diagnostics })
    }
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
