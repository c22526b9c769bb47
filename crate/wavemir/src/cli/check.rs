//! `-check-passes`: runs each function before and after each pass, and compares the results.

use wavemir_mir::{Diagnostic, Function, Place};
use wavemir_passes::Pass;
use wavemir_sim::{Checker, Launch, Verdict, choose_function};

use super::Failure;
use super::render::Reporter;

pub struct PassCheck {
    /// The module as it was read, for callees.
    functions: Vec<Function>,
    /// A launch, and the function that it is for.
    launch: Option<(Launch, String)>,
    /// For the current function, until a pass is found at fault.
    checker: Option<Checker>,
    checked: usize,
    fewest_inputs: usize,
    /// Each reason for not deciding, with its passes.
    undecided: Vec<(String, Vec<&'static str>)>,
}

impl PassCheck {
    pub fn new(functions: &[Function], launch: Option<Launch>) -> Result<Self, Failure> {
        let with_name = |launch| {
            choose_function(functions, &launch).map(|function| (launch, function.name.clone()))
        };
        Ok(Self {
            launch: launch.map(with_name).transpose().map_err(Failure::Refused)?,
            functions: functions.to_vec(),
            checker: None,
            checked: 0,
            fewest_inputs: usize::MAX,
            undecided: Vec::new(),
        })
    }

    /// Gives an error if the pass, which has just run, changed a result.
    pub fn observe(&mut self, pass: Option<&Pass>, function: &Function) -> Option<Diagnostic> {
        let Some(pass) = pass else {
            let launch = self.launch.as_ref().filter(|(_, name)| *name == function.name);
            self.checker =
                Some(Checker::new(function, &self.functions, launch.map(|(launch, _)| launch)));
            return None;
        };
        match self.checker.as_mut()?.next(function, &self.functions) {
            Verdict::Same { inputs } => {
                self.checked += 1;
                self.fewest_inputs = self.fewest_inputs.min(inputs);
            }
            Verdict::Undecided(why) => {
                match self.undecided.iter_mut().find(|(known, _)| *known == why) {
                    Some((_, passes)) => passes.push(pass.name),
                    None => self.undecided.push((why, vec![pass.name])),
                }
            }
            Verdict::Differs(difference) => {
                let (mut error, name) = (difference.finding.diagnostic, &function.name);
                error.message =
                    format!("{} changes a result of `{name}`: {}", pass.name, error.message);
                if difference.finding.function != *name {
                    error.help =
                        Some(format!("the run stops in `{}`", difference.finding.function));
                    (error.place, error.related) = (Place::Whole, Vec::new());
                }
                self.checker = None;
                return Some(error);
            }
        }
        None
    }

    /// Says what was and was not decided about a function.
    pub fn conclude(&mut self, name: &str, reporter: &mut Reporter) {
        for (why, passes) in self.undecided.drain(..) {
            let message =
                format!("could not decide whether `{name}` survives {}: {why}", passes.join(", "));
            reporter.show_alone(&Diagnostic::warning("undecided", Place::Whole, message));
        }
        let (passes, inputs) = (
            std::mem::take(&mut self.checked),
            std::mem::replace(&mut self.fewest_inputs, usize::MAX),
        );
        if self.checker.take().is_some() && passes > 0 {
            let counted = |count: usize, one: &str, many: &str| {
                format!("{count} {}", if count == 1 { one } else { many })
            };
            reporter.show_note(&format!(
                "no defined result of `{name}` changed in {}, on {}. This is a test, not a proof.",
                counted(passes, "pass", "passes"),
                counted(inputs, "set of inputs", "sets of inputs"),
            ));
        }
    }
}
