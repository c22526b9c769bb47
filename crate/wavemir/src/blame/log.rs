//! Checks each dump of a log against the one before.

use wavemir_blame::Judge;
use wavemir_input::{self as input, Input, LogReader, LoggedStep};
use wavemir_mir::Diagnostic;
use wavemir_sim::Launch;

use super::words::{Version, record, undecided};
use super::{Case, nothing_to_compare};
use crate::report::{Blamed, BlamedFunction};
use crate::{Options, Progress};

/// A log that is read piece by piece. Its memory follows the dumps that differ, not the file.
#[derive(Default)]
pub struct Log {
    reader: LogReader,
}

impl Log {
    /// Takes the next bytes of the file.
    pub fn push(&mut self, bytes: &[u8]) {
        self.reader.push(bytes);
    }

    /// As [`blame`](super::blame) does for a whole text.
    pub fn blame(self, options: &Options, launch: Option<&str>, progress: Progress) -> Blamed {
        let log = self.reader.finish();
        Case::judge(options, launch, |case| check(case, &log, progress))
    }

    /// A log that gives the same answers, without the IR of each pass and the dumps that repeat.
    pub fn condensed(self) -> String {
        self.reader.finish().condensed()
    }
}

fn check(case: &mut Case, log: &input::Log, progress: Progress) -> Result<(), Diagnostic> {
    log.notes.iter().for_each(|note| case.note(note));
    if log.functions.iter().all(|function| function.steps.len() < 2 && function.cut_short.is_none())
    {
        return Err(nothing_to_compare());
    }
    let names: Vec<_> = log.functions.iter().map(|function| function.name.as_str()).collect();
    let chosen = case.chosen(&names)?;
    let total = chosen.iter().map(|&index| log.functions[index].steps.len()).sum();
    let mut done = 0;
    for index in chosen {
        let mut tell = |step: &LoggedStep, done| {
            progress(&format!("{}: {}", names[index], step.pass), done, total);
        };
        let judge = check_function(case, log, index, &[], &mut |step| {
            tell(step, done);
            done += 1;
        });
        let judge = judge.filter(|_| case.report.culprit.is_none());
        let suspects = judge.map(Judge::into_suspects).unwrap_or_default();
        if !suspects.is_empty() {
            case.report.functions.pop();
            check_function(case, log, index, &suspects, &mut |step| tell(step, done - 1));
        }
        if case.report.culprit.is_some() {
            break;
        }
    }
    Ok(())
}

fn check_function(
    case: &mut Case,
    log: &input::Log,
    index: usize,
    suspects: &[Launch],
    tell: &mut dyn FnMut(&LoggedStep),
) -> Option<Judge> {
    let (logged, choice) = (&log.functions[index], case.choice.clone());
    let (gpu, steps) = Default::default();
    let mut blamed = BlamedFunction { function: logged.name.clone(), gpu, steps, unchanged: 0 };
    let module = log.module_of(index);
    let own = module.function(&logged.name);
    if own.is_none() {
        case.note("The log has no IR module for some function, so defaults stand in for its attributes and variables. `-print-after-all` writes one.");
    }
    let has_gpu = choice.gpu.is_some() || own.is_some_and(|own| own.has_attribute("target-cpu"));
    let reader = log.dump_reader(index, &choice);
    let (mut current, mut judge) = (None::<Input>, None);
    let mut earlier = String::new();
    for step in &logged.steps {
        tell(step);
        if let Some(input) = current.as_ref().filter(|_| case.options.minimise) {
            input.source.text().clone_into(&mut earlier);
        }
        if step.is_changed {
            current = Some(reader.read(&step.text)).filter(|_| has_gpu);
        }
        let Some(input) = current.as_mut().filter(|input| !input.has_errors()) else {
            let why = unreadable(current.as_ref(), step);
            blamed.steps.extend(step.is_changed.then(|| undecided(&step.pass, step.line, why)));
            judge.iter_mut().for_each(|(judge, _): &mut (Judge, _)| judge.skip());
            continue;
        };
        let Some(function) = input.module.functions.first_mut() else { continue };
        blamed.gpu = function.target.gpu().name().to_owned();
        let (judge, callees) = judge.get_or_insert_with(|| {
            let judge = Judge::new(case.launch_for(function), log.is_older(index));
            (judge.deferring(suspects), log.callees(index, function, &choice))
        });
        let passes = [step.pass.as_str()];
        let ruling = judge.rule(
            &passes[..usize::from(!step.pass.is_empty())],
            function,
            step.is_changed,
            callees,
        );
        let version = Version {
            source: &input.source,
            function,
            pass: &step.pass,
            earlier: &earlier,
            first_line: step.line,
            line: step.line,
        };
        record(case, &mut blamed, ruling, judge, &version);
        if case.report.culprit.is_some() {
            break;
        }
    }
    if let Some(pass) = logged.cut_short.as_ref().filter(|_| case.report.culprit.is_none()) {
        let line = logged.steps.last().map_or(1, |step| step.line);
        blamed.steps.push(undecided(pass, line, "the log stops in the middle of its dump".into()));
    }
    case.report.functions.push(blamed);
    judge.map(|(judge, _)| judge)
}

fn unreadable(input: Option<&Input>, step: &LoggedStep) -> String {
    let Some(input) = input else { return "the log does not name its GPU: give `-mcpu`".into() };
    let errors = input.diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
    let describe = |error: &Diagnostic| {
        let offset = if let wavemir_mir::Place::Text(span) = error.place { span.start } else { 0 };
        let line = step.line + input.source.line_at(offset as usize) - 1;
        format!("line {line} cannot be read: {}", error.message)
    };
    errors.map(describe).next().unwrap_or_default()
}
