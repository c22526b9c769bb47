//! Makes a session in small steps, so that the page can give up on a run that an edit outdated.

use wavemir_blame::TimelineCheck;
use wavemir_input::Source;
use wavemir_mir::{Code, Function};

use super::run::{FocusCollector, Run};
use super::{Progress, Session, Subject, Walk};
use crate::Options;
use crate::report::{Changes, Report};

pub struct Opening {
    session: Session,
    /// `None` once the passes have run.
    walk: Option<Walk>,
    collector: FocusCollector,
    checks: Option<TimelineCheck>,
    keeps_result: bool,
    /// The functions before this one have been verified.
    next_function: usize,
}

impl Opening {
    /// Reads the text. The arguments are those of `Session::with_progress`.
    pub fn new(text: String, options: &Options, focus: Option<usize>) -> Self {
        let (run, mut report) = Run::open(text.clone().into(), options);
        if text.trim().is_empty() {
            // An empty editor is where everybody starts.
            report.problems.retain(|problem| problem.code != Code::NoFunction.name());
        }
        let (subject, walk, focus) = match run.filter(|_| !report.functions.is_empty()) {
            None => (Subject::Nothing(Source::new(text)), None, None),
            Some(run) => {
                let named = report.functions.iter().position(|name| *name == options.function);
                // Compilers put a kernel's callees before it.
                let is_kernel = |it: &Function| it.lifted.is_some() && it.info.is_entry;
                let kernel = run.input.module.functions.iter().position(is_kernel);
                let index = named.or(kernel).unwrap_or(0);
                let function = run.input.module.functions[index].clone();
                report.timelines.push(run.blank_timeline(&function));
                let focus = focus.map(|step| step.min(run.setup.step_count() - 1));
                (Subject::Run(Box::new(run), index), Some(Walk::new(function)), focus)
            }
        };
        let checked = walk.as_ref().filter(|_| options.check_passes);
        Self {
            checks: checked.map(|walk| TimelineCheck::new(&walk.function)),
            session: Session::of(options, report, subject),
            walk,
            collector: FocusCollector::new(focus),
            keeps_result: focus.is_none(),
            next_function: 0,
        }
    }

    /// Runs one pass, or verifies one of the other functions: with `check_passes`, after each pass
    /// too. Gives whether there was any left.
    pub fn advance(&mut self, progress: Progress) -> bool {
        let Session { subject: Subject::Run(run, shown), report, result, .. } = &mut self.session
        else {
            return false;
        };
        if let Some(walk) = &mut self.walk {
            let count = run.setup.step_count();
            if let Some(moment) = self.collector.advance(walk, run) {
                run.record(&moment, &mut report.timelines[0], &mut report.problems);
                if let Some(checks) = &mut self.checks {
                    run.check(checks, &moment, &mut report.timelines[0], &mut report.problems);
                }
                progress(run.setup.step_name((moment.step + 1).min(count - 1)), moment.step, count);
                return true;
            }
            let is_result = self.keeps_result && walk.next_step() == count;
            *result = self.walk.take().filter(|_| is_result).map(|walk| walk.function);
        }
        let functions = &run.input.module.functions;
        let index = self.next_function + usize::from(self.next_function == *shown);
        let Some(function) = functions.get(index) else { return false };
        progress(&function.name, index, functions.len());
        report.problems.extend(match self.checks {
            Some(_) => run.all_problems(function),
            None => run.input_problems(function),
        });
        self.next_function = index + 1;
        true
    }

    /// The report so far, in which the steps to come count as skipped.
    pub fn report(&self) -> &Report {
        &self.session.report
    }

    /// Those of the focus, once `advance` has reached it.
    pub fn changes(&self) -> Option<&Changes> {
        self.collector.focus.as_ref().map(|focus| &focus.changes)
    }

    /// The steps that `advance` did not reach count as skipped.
    pub fn finish(self) -> Session {
        Session { focus: self.collector.focus, ..self.session }
    }
}
