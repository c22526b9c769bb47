//! One function's timeline, with the views of any step on demand.
//!
//! A session keeps counts for every step, and the function itself for just one, the focus. Asking
//! about another step runs the passes again, which costs less than keeping them all would.

mod audit;
mod builds;
mod cfg;
mod checks;
mod comparison;
mod encoding;
mod exports;
mod following;
mod inputs;
mod liveness;
mod matrices;
mod occupancy;
mod opening;
mod refusals;
mod run;
mod scheduling;
#[cfg(feature = "cli")]
pub(crate) mod summaries;
mod summary;
mod walk;
mod wave;
pub(crate) mod why_not;

pub use audit::audit;
use comparison::Comparison;
pub use comparison::compare;
pub use inputs::{read_launch, write_launch};
pub use opening::Opening;
use run::Run;
pub use run::run;
pub(crate) use walk::{Moment, Walk};
use wavemir_mir::{Diagnostic, Function, Module, Omissions};

#[cfg(feature = "cli")]
pub(crate) use {comparison::compare_observed, run::run_observed};

use crate::problems::{self, Placer};
use crate::report::{
    self, Changes, FlagCount, FlagKind, FoundAddress, References, Report, Step, StepState,
};
use crate::{Error, Options, editor};
use wavemir_diff::{Frame, Side, Transition};
use wavemir_input::Source;

/// Told what is being worked on, how much is done, and of how much (0 if that is not known).
pub type Progress<'a> = &'a mut dyn FnMut(&str, usize, usize);

/// Shown each step that changed something: the function's name, the step and its changes.
type Observer<'a> = &'a mut dyn FnMut(&str, &str, &Changes);

/// One function's timeline. Step 0 is the input, and step n is the result of the nth pass.
pub struct Session {
    options: Options,
    report: Report,
    subject: Subject,
    focus: Option<Focus>,
    /// The function after the last pass, kept if no focus was named.
    result: Option<Function>,
    /// The run that the wave view is stepping through.
    stepper: Option<wave::Stepper>,
}

enum Subject {
    /// The input has errors, or no function.
    Nothing(Source<'static>),
    Run(Box<Run<'static>>, usize),
    Comparison(Vec<Source<'static>>, Comparison),
}

/// One step in full. A comparison reads its functions only when a view needs them.
struct Focus {
    step: usize,
    changes: Changes,
    side: Side,
    before: Option<Function>,
    after: Option<Function>,
    /// What the step left undone, once somebody has asked.
    omissions: Option<Box<Omissions>>,
}

impl Session {
    /// Runs the passes on the function that `options` name, or else on the first.
    pub fn new(text: impl Into<String>, options: &Options) -> Self {
        Self::with_progress(text.into(), options, None, &mut |_, _, _| {})
    }

    /// `focus` is the step that will be asked about first.
    pub fn with_progress(
        text: String,
        options: &Options,
        focus: Option<usize>,
        progress: Progress,
    ) -> Self {
        let mut opening = Opening::new(text, options, focus);
        while opening.advance(progress) {}
        opening.finish()
    }

    /// A timeline of two texts, or of the dumps in one log.
    pub fn compare(texts: Vec<String>, options: &Options, progress: Progress) -> Self {
        let sources: Vec<_> = texts.into_iter().map(Source::new).collect();
        let (report, mut comparisons) = comparison::open(&sources, options, true, progress);
        let is_pair = sources.len() == 2;
        let subject = match comparisons.pop() {
            Some(comparison) => Subject::Comparison(sources, comparison),
            None => Subject::Nothing(sources.into_iter().next().unwrap_or_else(|| Source::new(""))),
        };
        let mut session = Self::of(&options.target_only(), report, subject);
        if options.check_passes && is_pair {
            session.check_pair();
        }
        session
    }

    /// Two texts that pass verification are also compared by running them.
    fn check_pair(&mut self) {
        let steps = self.report.timelines.first().map(|timeline| &timeline.steps[..]);
        let is_sound = |step: &Step| matches!(step.state, StepState::Ok | StepState::Warning);
        if matches!(steps, Some([old, new]) if is_sound(old) && is_sound(new) && new.edits > 0)
            && let Ok(Shown { function, before: Some(before), .. }) = self.functions(1)
        {
            let found = wavemir_blame::TimelineCheck::new(before).next(function, &[]);
            self.record_check(1, &found);
        }
    }

    /// Enters what a check of the focus found in the report.
    fn record_check(&mut self, step: usize, found: &wavemir_sim::Verdict) {
        let Report { timelines, problems, .. } = &mut self.report;
        let (Some(timeline), Some(focus)) = (timelines.first_mut(), &self.focus) else { return };
        let place = |error: &Diagnostic| {
            let function = focus.after.as_ref();
            let nth = error
                .place
                .inst()
                .and_then(|inst| function?.all_insts().position(|other| other == inst));
            let placed = match &self.subject {
                Subject::Run(run, _) => {
                    Placer { source: &run.input.source, function, step }.problem(error)
                }
                _ => problems::unplaced(error),
            };
            report::Problem {
                function: Some(timeline.function.clone()),
                step: step as u32,
                inst: nth.and_then(|nth| Some(focus.side.frame.insts.get(nth)?.lineage)),
                ..placed
            }
        };
        checks::record(found, &timeline.function, &mut timeline.steps[step], problems, &place);
    }

    fn of(options: &Options, report: Report, subject: Subject) -> Self {
        Self { options: options.clone(), report, subject, focus: None, result: None, stepper: None }
    }

    /// It has at most one timeline, whose steps have counts but not the flag changes themselves.
    pub fn report(&self) -> &Report {
        &self.report
    }

    fn check_step(&self, step: usize) -> Result<(), Error> {
        let found = self.report.timelines.first().and_then(|timeline| timeline.steps.get(step));
        match found.filter(|found| found.state != StepState::Skipped) {
            Some(_) => Ok(()),
            None => Err(Error::new(format!("step {step} did not run"))),
        }
    }

    fn focus(&mut self, step: usize) -> Result<&mut Focus, Error> {
        self.check_step(step)?;
        if self.focus.as_ref().is_none_or(|focus| focus.step != step) {
            self.focus = None;
            self.focus = match &self.subject {
                Subject::Nothing(_) => None,
                Subject::Run(run, index) => run.focus(*index, step),
                Subject::Comparison(_, comparison) => comparison.focus(step),
            };
        }
        self.focus.as_mut().ok_or_else(|| Error::new(format!("step {step} did not run")))
    }

    /// The function after a step, with the one before it if there is one.
    fn functions(&mut self, step: usize) -> Result<Shown<'_>, Error> {
        self.focus(step)?;
        let missing = || Error::new("there is no function to show");
        let focus = self.focus.as_mut().ok_or_else(missing)?;
        if let (Subject::Comparison(sources, comparison), None) = (&self.subject, &focus.after) {
            let setup = self.options.setup().map_err(Error::of)?;
            focus.after = Some(comparison.function(step, sources, &setup)?);
            focus.before = step
                .checked_sub(1)
                .and_then(|step| comparison.function(step, sources, &setup).ok());
        }
        let module = match &self.subject {
            Subject::Run(run, _) => Some(&run.input.module),
            Subject::Comparison(_, comparison) => comparison.callees(),
            Subject::Nothing(_) => None,
        };
        Ok(Shown {
            function: focus.after.as_ref().ok_or_else(missing)?,
            before: focus.before.as_ref(),
            side: &focus.side,
            module,
        })
    }

    /// The function after a step of our passes, if that takes no run.
    fn known_after(&self, step: usize) -> Option<&Function> {
        let Subject::Run(run, _) = &self.subject else { return None };
        let focus = self.focus.as_ref().filter(|focus| focus.step == step);
        let result = self.result.as_ref().filter(|_| step + 1 == run.setup.step_count());
        focus.and_then(|focus| focus.after.as_ref()).or(result)
    }

    fn module(&self, step: usize) -> Result<Module, Error> {
        self.check_step(step)?;
        match &self.subject {
            Subject::Nothing(_) => Err(Error::new("there is no function to show")),
            Subject::Run(run, index) => {
                run.module_after(step, self.known_after(step).map(|function| (*index, function)))
            }
            Subject::Comparison(sources, comparison) => {
                comparison.module(step, sources, &self.options.setup().map_err(Error::of)?)
            }
        }
    }

    pub fn changes(&mut self, step: usize) -> Result<&Changes, Error> {
        Ok(&self.focus(step)?.changes)
    }

    /// The statement of assembly whose bytes have this address, and its function if it is in one.
    pub fn find_address(&self, address: u64) -> Option<FoundAddress> {
        let Subject::Run(run, _) = &self.subject else { return None };
        let (source, functions) = (&run.input.source, &run.input.module.functions);
        let span = source.addresses.iter().find(|it| it.addresses.contains(&address))?.span;
        let has_it = |f: &&Function| f.all_insts().any(|id| f.inst_notes(id).span == span);
        Some(FoundAddress {
            span: source.span(source.original_range(span.range())).into(),
            function: functions.iter().find(has_it).map(|function| function.name.clone()),
        })
    }

    /// The definitions and uses of the register or block at a position of the input.
    pub fn references(&self, position: u32) -> Option<References> {
        let source = match &self.subject {
            Subject::Nothing(source) => source,
            Subject::Run(run, _) => &run.input.source,
            Subject::Comparison(sources, _) => sources.first()?,
        };
        let found = editor::mentions(source.original(), source.offset(position))?;
        let spans =
            |ranges: Vec<_>| ranges.into_iter().map(|range| source.span(range).into()).collect();
        Some(References {
            name: found.name.to_owned(),
            definitions: spans(found.definitions),
            uses: spans(found.uses),
        })
    }
}

/// The function that a view is of.
struct Shown<'a> {
    function: &'a Function,
    before: Option<&'a Function>,
    /// Its text, whose instructions are the function's, in order.
    side: &'a Side,
    /// The input, for the functions that it calls.
    module: Option<&'a Module>,
}

fn empty_report() -> Report {
    let (notes, problems, functions, timelines) = Default::default();
    Report { version: report::VERSION, notes, problems, functions, timelines, output: None }
}

fn step_of(pass: &str, state: StepState, frame: &Frame, transition: &Transition) -> Step {
    let count = |&kind: &FlagKind| {
        let count = transition.flags.iter().filter(|change| change.kind == kind).count() as u32;
        (count > 0).then_some(FlagCount { kind, count })
    };
    Step {
        pass: pass.to_owned(),
        state,
        instructions: frame.insts.len() as u32,
        edits: transition.edited_instructions as u32,
        flag_changes: transition.flags.len() as u32,
        flag_counts: FlagKind::ALL.iter().filter_map(count).collect(),
        spills: 0,
        refused: false,
        has_waits: false,
        line: None,
        flags: None,
        instruction_changes: None,
        check: None,
        cost: None,
    }
}
