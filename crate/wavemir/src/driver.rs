//! Runs a plan on one function: verify, pass, verify, and so on.

use rustc_hash::FxHashSet;
use wavemir_isa::Trait;
use wavemir_mir::{Code, Diagnostic, Edits, Function, InstId, Place};
use wavemir_passes::{Analyses, Context};
use wavemir_verify::{Checks, Verifier, verify};

use crate::finished;
use crate::plan::Plan;

/// What reading the function, or one pass, came to.
pub struct Step {
    /// 0 for the input, and n for the nth pass.
    pub index: usize,
    /// What the pass wrote. `None` for the input, which is all new.
    pub edits: Option<Edits>,
    /// Whether the pass could not handle the function. The diagnostic says why.
    pub is_refused: bool,
    /// Their places are in the function as it is now.
    pub diagnostics: Vec<Diagnostic>,
}

/// Takes one function through one plan, a step at a time.
#[derive(Default)]
pub struct Driver {
    context: Context,
    verifier: Verifier,
    /// A warning is given once, after the first pass that has it.
    warned: FxHashSet<(Code, Place)>,
    steps_taken: usize,
    has_failed: bool,
}

impl Driver {
    pub fn steps_taken(&self) -> usize {
        self.steps_taken
    }

    /// Verifies the input, or runs the next pass. No step follows one with an error.
    pub fn step(&mut self, function: &mut Function, plan: &Plan) -> Option<Step> {
        if self.has_failed || self.steps_taken > plan.passes.len() {
            return None;
        }
        let (index, pass) = (self.steps_taken, plan.pass_of(self.steps_taken));
        self.context.reverted = plan.reverted;
        self.context.flags.clone_from(&plan.flags);
        let outcome = pass.map_or(Ok(()), |pass| pass.run(function, &mut self.context));
        let edits = function.take_edits();
        let is_asked_for = [pass, plan.pass_of(index + 1)]
            .into_iter()
            .flatten()
            .any(|pass| pass.asks_for_verification(&plan.flags));
        let is_refused = outcome.is_err();
        let mut diagnostics = match outcome {
            Err(refusal) => vec![refusal],
            Ok(()) if plan.verifies || pass.is_none() => {
                self.verifier.verify(function, checks(plan, &self.context), &edits)
            }
            Ok(()) if is_asked_for => verify(function, checks(plan, &self.context)),
            Ok(()) => Vec::new(),
        };
        excuse_selected_code(&mut diagnostics, function, plan, index);
        function.has_waits |= match pass {
            None => finished::input_has_waits(function, plan),
            Some(pass) => finished::inserts_waits(pass) && !is_refused,
        };
        if index == plan.passes.len() && !diagnostics.iter().any(Diagnostic::is_error) {
            diagnostics.extend(finished::audit_result(function, plan));
        }
        function.written_numbers = Vec::new();
        diagnostics
            .retain(|found| found.is_error() || self.warned.insert((found.code, found.place)));
        self.has_failed = diagnostics.iter().any(Diagnostic::is_error);
        self.steps_taken += 1;
        Some(Step { index, edits: pass.map(|_| edits), is_refused, diagnostics })
    }
}

pub fn verify_input(function: &Function, plan: &Plan) -> Vec<Diagnostic> {
    let mut found = verify(function, checks(plan, &Context::default()));
    excuse_selected_code(&mut found, function, plan, 0);
    found
}

/// Selection leaves a scalar source beside the carry of some adds, for `finalize-isel` to move.
/// That is no fault where the pipeline starts from selected code, and has yet to reach that pass.
fn excuse_selected_code(
    found: &mut Vec<Diagnostic>,
    function: &Function,
    plan: &Plan,
    step: usize,
) {
    let is_pending = |inst: InstId| {
        function[inst].has(Trait::CUSTOM_INSERTER)
            && plan.passes.first().is_some_and(|pass| pass.name == "si-fix-sgpr-copies")
            && plan.passes[step..].iter().any(|pass| pass.name == "finalize-isel")
    };
    found.retain(|it| it.code != Code::ConstantBus || !it.place.inst().is_some_and(is_pending));
}

/// What forbids making machine code of a function.
pub fn errors(function: &Function) -> Vec<Diagnostic> {
    let mut found = verify(function, Checks::default());
    found.retain(Diagnostic::is_error);
    found
}

fn checks(plan: &Plan, context: &Context) -> Checks {
    Checks {
        warnings: plan.warns,
        live_intervals: context.alive.contains(Analyses::LIVE_INTERVALS),
        passes_through: plan.only_prints,
    }
}
