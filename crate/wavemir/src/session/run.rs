//! The timeline of our own passes on one text.

use std::borrow::Cow;
use std::ops::ControlFlow;

use wavemir_mir::{Diagnostic, Function, Module, Place, Severity, VReg, print};

use super::walk::{Moment, walk};
use super::{Focus, Observer, Progress, empty_report, step_of};
use crate::changes::Side;
use crate::input::Input;
use crate::options::Setup;
use crate::problems::{self, Placer};
use crate::report::{Problem, Renumbering, Report, Step, StepState, Timeline};
use crate::{Error, Options, driver};

pub struct Run<'a> {
    pub input: Input<'a>,
    pub setup: Setup,
}

/// Runs passes on every function of a text, or on the one that `options` name. The report has
/// each flag change with its reason, and the resulting MIR.
pub fn run(text: &str, options: &Options) -> Report {
    run_observed(text, options, &mut |_, _, _| {})
}

pub fn run_observed(text: &str, options: &Options, observe: Observer) -> Report {
    let (run, mut report) = Run::open(text.into(), options);
    let Some(run) = run else { return report };
    if !options.function.is_empty() && !report.functions.contains(&options.function) {
        report.problems.push(unknown_function(&options.function, &report.functions));
    }
    let mut module = Module { ir: run.input.module.ir.clone(), functions: Vec::new() };
    let functions = run.input.module.functions.iter();
    for function in functions
        .filter(|function| options.function.is_empty() || function.name == options.function)
    {
        let (mut function, mut flags, mut last) = (function.clone(), Vec::new(), Side::default());
        let mut timeline = run.timeline(&mut function, &mut report.problems, &mut |moment| {
            let side = moment.side(&run.input.source);
            let changes = (!moment.transition.is_empty()).then(|| moment.changes(&last, &side));
            changes.iter().for_each(|changes| {
                observe(&moment.function.name, run.setup.step_name(moment.step), changes)
            });
            flags.push(
                changes.map(|changes| (changes.flags, changes.instructions)).unwrap_or_default(),
            );
            last = side;
        });
        for (step, (flags, instructions)) in timeline.steps.iter_mut().zip(flags) {
            (step.flags, step.instruction_changes) = (Some(flags), Some(instructions));
        }
        report.timelines.push(timeline);
        module.functions.push(function);
    }
    report.output =
        (!report.has_errors()).then(|| print::module(&module, print::Options::default()));
    report
}

impl<'a> Run<'a> {
    /// Reads the options and the text. There is nothing to run if either has an error.
    pub fn open(text: Cow<'a, str>, options: &Options) -> (Option<Self>, Report) {
        let mut report = empty_report();
        let setup = match options.setup() {
            Ok(setup) => setup,
            Err(error) => {
                report.problems.push(problems::unplaced(&error));
                return (None, report);
            }
        };
        let input = Input::read(text, &setup.target);
        let placer = Placer { source: &input.source, function: None, step: 0 };
        report.notes.clone_from(&input.source.notes);
        for diagnostic in setup.warnings.iter().chain(&input.diagnostics) {
            match diagnostic.severity {
                Severity::Note => report.notes.push(diagnostic.message.clone()),
                _ => report.problems.push(placer.problem(diagnostic)),
            }
        }
        report.functions =
            input.module.functions.iter().map(|function| function.name.clone()).collect();
        ((!input.has_errors()).then_some(Self { input, setup }), report)
    }

    /// Runs the passes on a function, and adds its problems to `problems`.
    pub fn timeline(
        &self,
        function: &mut Function,
        problems: &mut Vec<Problem>,
        visit: &mut dyn FnMut(&Moment),
    ) -> Timeline {
        let (mut steps, renumbered) = (Vec::new(), Self::renumbered(function));
        walk(function, &self.setup, &mut |moment| {
            problems.extend(self.problems(moment));
            let state = match moment.diagnostics.iter().map(|diagnostic| diagnostic.severity).max()
            {
                Some(Severity::Error) => StepState::Error,
                Some(Severity::Warning) => StepState::Warning,
                _ => StepState::Ok,
            };
            steps.push(step_of(
                self.setup.step_name(moment.step),
                state,
                &moment.after.frame,
                moment.transition,
            ));
            visit(moment);
            ControlFlow::Continue(())
        });
        let skipped = (steps.len()..self.setup.step_count()).map(|step| Step {
            pass: self.setup.step_name(step).to_owned(),
            state: StepState::Skipped,
            instructions: 0,
            edits: 0,
            flag_changes: 0,
            flags: None,
            instruction_changes: None,
        });
        steps.extend(skipped);
        let (gpu, wave_size) =
            (function.target.gpu().name().to_owned(), function.target.wave_size());
        Timeline { function: function.name.clone(), gpu, wave_size, steps, renumbered }
    }

    fn renumbered(function: &Function) -> Vec<Renumbering> {
        let renumbering = |reg: VReg| {
            let (written, shown) = (print::reg(function, reg), format!("%{}", reg.index()));
            (function[reg].name.is_none() && written != shown)
                .then_some(Renumbering { written, shown })
        };
        function.vregs().filter_map(renumbering).collect()
    }

    fn problems(&self, moment: &Moment) -> Vec<Problem> {
        if moment.diagnostics.is_empty() {
            return Vec::new();
        }
        let indices = moment.after.indices();
        let placer = Placer {
            source: &self.input.source,
            function: Some(moment.function),
            step: moment.step,
        };
        let problem = |diagnostic: &Diagnostic| {
            let inst = problems::inst_of(diagnostic.place).and_then(|inst| indices[inst]);
            let inst = inst.map(|nth| moment.after.frame.insts[nth as usize].lineage);
            Problem { inst, ..placer.problem(diagnostic) }
        };
        moment
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity != Severity::Note)
            .map(problem)
            .collect()
    }

    /// The problems that the other functions have as they were read.
    pub fn problems_elsewhere(&self, shown: usize, progress: Progress) -> Vec<Problem> {
        let mut found = Vec::new();
        let functions = &self.input.module.functions;
        for (index, function) in functions.iter().enumerate().filter(|&(index, _)| index != shown) {
            progress(&function.name, index, functions.len());
            let placer = Placer { source: &self.input.source, function: Some(function), step: 0 };
            found.extend(
                driver::verify_input(function, &self.setup.plan)
                    .iter()
                    .map(|diagnostic| placer.problem(diagnostic)),
            );
        }
        found
    }

    /// Runs the passes again, as far as a step.
    pub fn focus(&self, index: usize, step: usize) -> Option<Focus> {
        let mut collector = FocusCollector::new(step);
        walk(&mut self.input.module.functions[index].clone(), &self.setup, &mut |moment| {
            collector.see(moment, self);
            if moment.step < step { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        collector.focus
    }

    /// All functions after a step. They need not pass verification, but must get that far.
    /// `known` is one that is at that step already, with its index.
    pub fn module_after(
        &self,
        step: usize,
        known: Option<(usize, &Function)>,
    ) -> Result<Module, Error> {
        let mut module = Module { ir: self.input.module.ir.clone(), functions: Vec::new() };
        for (index, input) in self.input.module.functions.iter().enumerate() {
            if let Some((_, function)) = known.filter(|known| known.0 == index) {
                module.functions.push(function.clone());
                continue;
            }
            let mut function = input.clone();
            let (mut count, mut last_error) = (0, None);
            driver::run_while(&mut function, &self.setup.plan, &mut |done| {
                count += 1;
                last_error = done.diagnostics.into_iter().find(Diagnostic::is_error);
                if count <= step { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            if count <= step {
                let why = last_error.map_or(String::new(), |error| format!(": {}", error.message));
                return Err(Error::new(format!(
                    "`{}` stops at {}{why}",
                    function.name,
                    self.setup.step_name(count - 1)
                )));
            }
            module.functions.push(function);
        }
        Ok(module)
    }
}

pub fn unknown_function(name: &str, known: &[String]) -> Problem {
    let error = Diagnostic::error(
        "unknown-function",
        Place::Whole,
        format!("there is no function `{name}`"),
    );
    problems::unplaced(&error.with_suggestions(name, &mut known.iter().map(String::as_str)))
}

/// Keeps the function and its text on either side of one step, as a walk goes by.
pub struct FocusCollector {
    step: usize,
    before: Option<(Function, Side)>,
    pub focus: Option<Focus>,
}

impl FocusCollector {
    pub fn new(step: usize) -> Self {
        Self { step, before: None, focus: None }
    }

    pub fn see(&mut self, moment: &Moment, run: &Run) {
        if moment.step.checked_add(1) == Some(self.step) {
            self.before = Some((moment.function.clone(), moment.side(&run.input.source)));
        } else if moment.step == self.step {
            let side = moment.side(&run.input.source);
            let (before, old_side) = self.before.take().unzip();
            let changes = moment.changes(old_side.as_ref().unwrap_or(&side), &side);
            self.focus = Some(Focus {
                step: self.step,
                changes,
                side,
                before,
                after: Some(moment.function.clone()),
            });
        }
    }
}
