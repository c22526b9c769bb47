//! The timeline of our own passes on one text.

use std::borrow::Cow;

use wavemir_blame::TimelineCheck;
use wavemir_diff::Side;
use wavemir_input::Input;
use wavemir_mir::{Code, Diagnostic, Function, InstId, Module, Place, Severity, VReg, print};

use super::checks;
use super::summary::{is_allocator, is_spill};
use super::walk::{Moment, Walk};
use super::{Focus, Observer, empty_report, step_of};
use crate::driver::{self, Driver};
use crate::options::Setup;
use crate::problems::{self, Placer};
use crate::report::{Problem, Renumbering, Report, Step, StepState, Timeline};
use crate::{Error, Options};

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
        let (mut walk, mut timeline) = (Walk::new(function.clone()), run.blank_timeline(function));
        let mut last = Side::default();
        let mut checks = options.check_passes.then(|| TimelineCheck::new(function));
        while let Some(moment) = walk.advance(&run.setup) {
            run.record(&moment, &mut timeline, &mut report.problems);
            if let Some(checks) = &mut checks {
                run.check(checks, &moment, &mut timeline, &mut report.problems);
            }
            let side = moment.side(&run.input.source);
            let changes = (!moment.transition.is_empty()).then(|| moment.changes(&last, &side));
            if let Some(changes) = &changes {
                observe(&function.name, run.setup.step_name(moment.step), changes);
            }
            let (flags, instructions) =
                changes.map(|changes| (changes.flags, changes.instructions)).unwrap_or_default();
            let step = &mut timeline.steps[moment.step];
            (step.flags, step.instruction_changes) = (Some(flags), Some(instructions));
            last = side;
        }
        report.timelines.push(timeline);
        module.functions.push(walk.function);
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

    /// A timeline in which no step has run yet.
    pub fn blank_timeline(&self, function: &Function) -> Timeline {
        let skipped = |step| Step {
            pass: self.setup.step_name(step).to_owned(),
            state: StepState::Skipped,
            instructions: 0,
            edits: 0,
            flag_changes: 0,
            flag_counts: Vec::new(),
            spills: 0,
            refused: false,
            has_waits: false,
            line: None,
            flags: None,
            instruction_changes: None,
            check: None,
            cost: None,
        };
        Timeline {
            function: function.name.clone(),
            gpu: function.target.gpu().name().to_owned(),
            wave_size: function.target.wave_size(),
            steps: (0..self.setup.step_count()).map(skipped).collect(),
            renumbered: Self::renumbered(function),
            is_allocated: function.vregs().all(|reg| function.defs(reg).next().is_none()),
        }
    }

    /// Enters a step in its timeline, and its problems in `problems`.
    pub fn record(&self, moment: &Moment, timeline: &mut Timeline, problems: &mut Vec<Problem>) {
        problems.extend(self.problems(moment));
        let state = match moment.diagnostics.iter().map(|diagnostic| diagnostic.severity).max() {
            Some(Severity::Error) => StepState::Error,
            Some(Severity::Warning) => StepState::Warning,
            _ => StepState::Ok,
        };
        let name = self.setup.step_name(moment.step);
        let step = step_of(name, state, &moment.after.frame, moment.transition);
        let count =
            |insts: &[InstId]| insts.iter().filter(|&&it| is_spill(&moment.function[it])).count();
        let spills = match is_allocator(name) {
            true => count(&moment.after.insts).saturating_sub(count(&moment.before.insts)) as u32,
            false => 0,
        };
        timeline.steps[moment.step] = Step {
            spills,
            refused: moment.is_refused,
            has_waits: moment.function.has_waits,
            ..step
        };
    }

    /// Simulates a step that was recorded, if it edited the function and has no error.
    pub fn check(
        &self,
        checks: &mut TimelineCheck,
        moment: &Moment,
        timeline: &mut Timeline,
        problems: &mut Vec<Problem>,
    ) {
        let step = &mut timeline.steps[moment.step];
        if moment.transition.is_empty() || step.state == StepState::Error {
            return;
        }
        let found = checks.next(moment.function, &self.input.module.functions);
        let place = |error: &Diagnostic| {
            self.problems(&Moment { diagnostics: std::slice::from_ref(error), ..*moment }).remove(0)
        };
        checks::record(&found, &timeline.function, step, problems, &place);
    }

    fn renumbered(function: &Function) -> Vec<Renumbering> {
        let is_renumbered = |&(reg, &written): &(VReg, &u32)| {
            written as usize != reg.index() && function.vreg_notes(reg).name.is_none()
        };
        let renumbering = |(reg, _)| Renumbering {
            written: print::reg(function, reg),
            shown: print::shown_reg(function, reg),
        };
        let numbers = function.vregs().zip(&function.written_numbers);
        numbers.filter(is_renumbered).map(renumbering).collect()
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
            let inst = diagnostic.place.inst().and_then(|inst| indices[inst]);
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

    /// The problems that a function has as it was read.
    pub fn input_problems(&self, function: &Function) -> Vec<Problem> {
        let placer = Placer { source: &self.input.source, function: Some(function), step: 0 };
        let found = driver::verify_input(function, &self.setup.plan);
        found.iter().map(|diagnostic| placer.problem(diagnostic)).collect()
    }

    /// The problems that a function has as it was read, and after each pass.
    pub fn all_problems(&self, function: &Function) -> Vec<Problem> {
        let (mut walk, mut found) = (Walk::new(function.clone()), Vec::new());
        walk.keeps_reasons = false;
        while let Some(moment) = walk.advance(&self.setup) {
            found.extend(self.problems(&moment));
        }
        found
    }

    /// Runs the passes again, as far as a step.
    pub fn focus(&self, index: usize, step: usize) -> Option<Focus> {
        let mut walk = Walk::new(self.input.module.functions[index].clone());
        let mut collector = FocusCollector::new(Some(step));
        while collector.focus.is_none() {
            collector.advance(&mut walk, self)?;
        }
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
            let (mut function, mut driver) = (input.clone(), Driver::default());
            let mut last_error: Option<Diagnostic> = None;
            for count in 0..=step {
                let Some(done) = driver.step(&mut function, &self.setup.plan) else {
                    let why =
                        last_error.map_or(String::new(), |error| format!(": {}", error.message));
                    let pass = self.setup.step_name(count - 1);
                    return Err(Error::new(format!("`{}` stops at {pass}{why}", function.name)));
                };
                last_error = done.diagnostics.into_iter().find(Diagnostic::is_error);
            }
            module.functions.push(function);
        }
        Ok(module)
    }
}

pub fn unknown_function(name: &str, known: &[String]) -> Problem {
    let error = Diagnostic::error(
        Code::UnknownFunction,
        Place::Whole,
        format!("there is no function `{name}`"),
    );
    problems::unplaced(&error.with_suggestions(name, &mut known.iter().map(String::as_str)))
}

/// Keeps the function and its text on either side of one step, as a walk goes by.
pub struct FocusCollector {
    step: Option<usize>,
    before: Option<(Function, Side)>,
    pub focus: Option<Focus>,
}

impl FocusCollector {
    pub fn new(step: Option<usize>) -> Self {
        Self { step, before: None, focus: None }
    }

    pub fn advance<'a>(&mut self, walk: &'a mut Walk, run: &Run) -> Option<Moment<'a>> {
        let is_focus = self.step == Some(walk.next_step());
        walk.keeps_reasons = is_focus;
        let moment = walk.advance(&run.setup)?;
        if self.step == Some(moment.step + 1) {
            self.before = Some((moment.function.clone(), moment.side(&run.input.source)));
        } else if is_focus {
            let side = moment.side(&run.input.source);
            let (before, old_side) = self.before.take().unzip();
            let changes = moment.changes(old_side.as_ref().unwrap_or(&side), &side);
            let after = Some(moment.function.clone());
            self.focus =
                Some(Focus { step: moment.step, changes, side, before, after, omissions: None });
        }
        Some(moment)
    }
}
