//! The timeline of texts that something else printed.

use std::cell::OnceCell;
use std::sync::Arc;

use wavemir_diff::texts::{self, Origin};
use wavemir_diff::{Stage, describe};
use wavemir_input::{Input, Log, Source, has_dumps};
use wavemir_mir::{Code, Diagnostic, Function, Module, Place};

use super::builds::{Builds, LABELS};
use super::run::unknown_function;
use super::summary::is_allocator;
use super::{Focus, Observer, Progress, empty_report, step_of};
use crate::finished::{INSERTS_WAITS, input_has_waits};
use crate::options::Setup;
use crate::problems::{self, Placer};
use crate::report::{Changes, HistoryEntry, Problem, Report, StepState, Timeline};
use crate::{Error, Options, driver};

/// One function's stages, and where to read each as MIR.
pub struct Comparison {
    pub function: String,
    pub stages: Vec<Stage>,
    labels: Vec<String>,
    origins: Vec<Origin>,
    /// If its stages are the dumps of one log: the log, and the function's place in it.
    log: Option<(Arc<Log>, usize)>,
    /// The step from which it has its waits, if the log shows the pass that inserts them.
    waits_from: Option<usize>,
    callees: OnceCell<Module>,
}

/// Compares two texts, or the dumps of one log, function by function. MIR is not parsed, so it may have
/// opcodes that wavemir lacks. If `options.gpu` is set, it is verified too. Two builds of machine code are
/// compared past renamed registers, and each step has its cost.
pub fn compare(texts: &[&str], options: &Options) -> Report {
    compare_observed(texts, options, &mut |_, _, _| {})
}

pub fn compare_observed(texts: &[&str], options: &Options, observe: Observer) -> Report {
    let sources: Vec<_> = texts.iter().map(|&text| Source::new(text)).collect();
    let (mut report, comparisons) = open(&sources, options, false, &mut |_, _, _| {});
    if !options.function.is_empty() && !report.functions.contains(&options.function) {
        report.problems.push(unknown_function(&options.function, &report.functions));
    }
    for (timeline, comparison) in report.timelines.iter_mut().zip(comparisons) {
        for (index, step) in timeline.steps.iter_mut().enumerate() {
            let changes = (step.edits + step.flag_changes > 0).then(|| comparison.changes(index));
            changes.iter().for_each(|changes| observe(&timeline.function, &step.pass, changes));
            step.flags = Some(changes.map(|changes| changes.flags).unwrap_or_default());
        }
    }
    report
}

/// With `only_one`, the first function stands in for one that is not named or not there.
pub fn open(
    sources: &[Source],
    options: &Options,
    only_one: bool,
    progress: Progress,
) -> (Report, Vec<Comparison>) {
    let mut report = empty_report();
    let refusal = |code, message: &str| Diagnostic::error(code, Place::Whole, message);
    let too_large = Err(refusal(Code::Limit, "the input is larger than the limit of 32 MiB"));
    let setup = match if sources.iter().any(Source::is_too_large) {
        too_large
    } else {
        options.target_only().setup()
    } {
        Ok(setup) => setup,
        Err(error) => {
            return (Report { problems: vec![problems::unplaced(&error)], ..report }, Vec::new());
        }
    };
    for note in sources.iter().flat_map(|source| &source.notes) {
        if !report.notes.contains(note) {
            report.notes.push(note.clone());
        }
    }
    if let [before, after] = sources
        && (before.is_assembly || after.is_assembly)
    {
        let comparisons =
            open_builds([before, after], sources, options, only_one, &setup, &mut report);
        return (report, comparisons);
    }
    let groups = texts::by_function(sources, &mut report.notes);
    report.functions = groups.iter().map(|group| group[0].function.to_owned()).collect();
    if groups.is_empty() {
        report.problems.push(nothing_to_compare("give two texts, or a log of -print-after-all"));
    }
    let is_wanted = wanted(&report.functions, options, only_one);
    let log = match sources {
        [source] if has_dumps(source.text()) => Some(Arc::new(Log::of(source.text()))),
        _ => None,
    };
    let mut comparisons = Vec::new();
    for (_, printouts) in groups.iter().enumerate().filter(|&(index, _)| is_wanted(index)) {
        let origins = printouts.iter().map(|printout| printout.origin.clone()).collect();
        let comparison = Comparison {
            function: printouts[0].function.to_owned(),
            stages: texts::stages(printouts, progress),
            labels: printouts.iter().map(|printout| printout.label.clone()).collect(),
            origins,
            log: log.clone().zip(log.as_ref().and_then(|log| log.position(printouts[0].function))),
            waits_from: printouts.iter().position(|printout| printout.label == INSERTS_WAITS),
            callees: OnceCell::new(),
        };
        let verifies = !options.gpu.is_empty();
        report.timelines.push(comparison.timeline(
            sources,
            verifies.then_some(&setup),
            &mut report.problems,
        ));
        comparisons.push(comparison);
    }
    (report, comparisons)
}

fn nothing_to_compare(message: &str) -> Problem {
    problems::unplaced(&Diagnostic::error(Code::NothingToCompare, Place::Whole, message))
}

/// Whether the function at a place is to be compared.
fn wanted(
    functions: &[String],
    options: &Options,
    only_one: bool,
) -> impl Fn(usize) -> bool + use<> {
    let named = functions.iter().position(|name| *name == options.function);
    let is_all = options.function.is_empty() && !only_one;
    let one = if only_one { named.or(Some(0)) } else { named };
    move |index| is_all || one == Some(index)
}

/// With `only_one`, the function is verified and its later build audited.
fn open_builds(
    pair: [&Source; 2],
    sources: &[Source],
    options: &Options,
    only_one: bool,
    setup: &Setup,
    report: &mut Report,
) -> Vec<Comparison> {
    if !pair.iter().all(|source| source.is_assembly) {
        report.problems.push(nothing_to_compare(
            "machine code is compared with machine code: give two builds",
        ));
        return Vec::new();
    }
    let Some(builds) = Builds::read(pair, setup, report) else { return Vec::new() };
    let side = |side: usize, places: [usize; 2]| {
        (&builds.inputs[side], &builds.inputs[side].module.functions[places[side]])
    };
    report.functions = builds.pairs.iter().map(|&places| side(0, places).1.name.clone()).collect();
    if builds.pairs.is_empty() {
        report.problems.push(nothing_to_compare("the two builds have no function in common"));
    }
    let is_wanted = wanted(&report.functions, options, only_one);
    let mut comparisons = Vec::new();
    for (_, &places) in builds.pairs.iter().enumerate().filter(|&(index, _)| is_wanted(index)) {
        let (before, after) = (side(0, places), side(1, places));
        let comparison = Comparison {
            function: before.1.name.clone(),
            stages: wavemir_diff::builds::stages(before, after),
            labels: LABELS.map(str::to_owned).into(),
            origins: (0..2)
                .map(|source| Origin { source, range: 0..sources[source].text().len() })
                .collect(),
            log: None,
            waits_from: None,
            callees: OnceCell::new(),
        };
        let mut timeline =
            comparison.timeline(sources, only_one.then_some(setup), &mut report.problems);
        (timeline.gpu, timeline.wave_size) =
            (after.1.target.gpu().name().to_owned(), after.1.target.wave_size());
        for (index, step) in timeline.steps.iter_mut().enumerate() {
            step.cost = Some(builds.cost(index, places[index]));
        }
        report.timelines.push(timeline);
        comparisons.push(comparison);
    }
    comparisons
}

impl Comparison {
    fn timeline(
        &self,
        sources: &[Source],
        setup: Option<&Setup>,
        problems: &mut Vec<Problem>,
    ) -> Timeline {
        let mut timeline = Timeline {
            function: self.function.clone(),
            gpu: String::new(),
            wave_size: 0,
            steps: Vec::new(),
            renumbered: Vec::new(),
            is_allocated: false,
        };
        let (mut state, mut last) = (StepState::Unchecked, Vec::new());
        for (index, (label, stage)) in self.labels.iter().zip(&self.stages).enumerate() {
            let is_new = index == 0 || stage.side.text != self.stages[index - 1].side.text;
            if let Some(setup) = setup.filter(|_| is_new) {
                let found = self.verify(index, sources, setup, &mut timeline);
                let has = |severity| found.iter().any(|problem| problem.severity == severity);
                state = match () {
                    () if has(crate::report::Severity::Error) => StepState::Error,
                    () if found.is_empty() => StepState::Ok,
                    () => StepState::Warning,
                };
                // A fault is put down to the first dump that has it.
                let key = |problem: &Problem| (problem.code.clone(), problem.inst);
                let keys: Vec<_> = found.iter().map(key).collect();
                problems.extend(found.into_iter().filter(|problem| !last.contains(&key(problem))));
                last = keys;
            }
            let step = step_of(label, state, &stage.side.frame, &stage.transition);
            let Origin { source, range } = &self.origins[index];
            let line = Some(sources[*source].line_at(range.start));
            let count = |stage: &Stage| {
                let is_spill = |line: &&str| line.contains("SI_SPILL_") && line.contains("%stack.");
                stage.side.text.lines().filter(is_spill).count() as u32
            };
            let earlier = index.checked_sub(1).filter(|_| is_allocator(label));
            let spills =
                earlier.map_or(0, |it| count(stage).saturating_sub(count(&self.stages[it])));
            timeline.steps.push(crate::report::Step { line, spills, ..step });
        }
        timeline
    }

    fn read<'a>(&self, step: usize, sources: &'a [Source], setup: &Setup) -> Input<'a> {
        let Origin { source, range } = &self.origins[step];
        let source = &sources[*source];
        if let Some((log, index)) = &self.log {
            return log.dump_reader(*index, &setup.target).read(&source.text()[range.clone()]);
        }
        Input::read(
            if range.len() == source.text().len() {
                source.original()
            } else {
                &source.text()[range.clone()]
            },
            &setup.target,
        )
    }

    /// Two bare bodies have one function each, whatever their names.
    fn pick<'a>(&self, module: &'a Module) -> Option<&'a Function> {
        module
            .functions
            .iter()
            .find(|function| function.name == self.function)
            .or(module.functions.first())
    }

    fn verify(
        &self,
        step: usize,
        sources: &[Source],
        setup: &Setup,
        timeline: &mut Timeline,
    ) -> Vec<Problem> {
        let input = self.read(step, sources, setup);
        let function = self.pick(&input.module).filter(|_| !input.has_errors());
        let mut diagnostics = input.diagnostics.clone();
        if let Some(function) = function {
            (timeline.gpu, timeline.wave_size) =
                (function.target.gpu().name().to_owned(), function.target.wave_size());
            diagnostics.extend(driver::verify_input(function, &setup.plan));
            let is_last =
                self.stages[step..].iter().all(|it| it.side.text == self.stages[step].side.text);
            if is_last && !diagnostics.iter().any(Diagnostic::is_error) {
                let labels = self.labels.iter().map(String::as_str);
                diagnostics.extend(crate::finished::audit_last_text(function, &setup.plan, labels));
            }
        }
        if input.is_older() || self.log.as_ref().is_some_and(|(log, index)| log.is_older(*index)) {
            diagnostics.retain(|diagnostic| !wavemir_blame::NEW_IN_22.contains(&diagnostic.code));
        }
        let Origin { source, range } = &self.origins[step];
        let (source, placer) =
            (&sources[*source], Placer { source: &input.source, function, step: 0 });
        let problem = |diagnostic: &Diagnostic| {
            let span = placer.range(diagnostic.place).map(|part| {
                match range.len() == source.text().len() {
                    true => source.span(part),
                    false => source.span(
                        source.original_range(range.start + part.start..range.start + part.end),
                    ),
                }
            });
            let nth = diagnostic
                .place
                .inst()
                .and_then(|inst| function?.all_insts().position(|other| other == inst));
            let inst = nth
                .and_then(|nth| self.stages[step].side.frame.insts.get(nth))
                .map(|facts| facts.lineage);
            Problem {
                span: span.map(Into::into),
                inst,
                step: step as u32,
                function: Some(self.function.clone()),
                ..problems::unplaced(diagnostic)
            }
        };
        const ENOUGH: usize = 50;
        diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.severity != wavemir_mir::Severity::Note)
            .take(ENOUGH)
            .map(problem)
            .collect()
    }

    pub fn changes(&self, step: usize) -> Changes {
        let (before, after) = (&self.stages[step.saturating_sub(1)], &self.stages[step]);
        describe(&before.side, &after.side, &after.transition, None)
    }

    pub fn focus(&self, step: usize) -> Option<Focus> {
        let side = self.stages.get(step)?.side.clone();
        Some(Focus {
            step,
            changes: self.changes(step),
            side,
            before: None,
            after: None,
            omissions: None,
        })
    }

    pub fn module(&self, step: usize, sources: &[Source], setup: &Setup) -> Result<Module, Error> {
        let input = self.read(step, sources, setup);
        match input.diagnostics.iter().find(|diagnostic| diagnostic.is_error()) {
            Some(error) => {
                Err(Error::new(format!("this text cannot be read as MIR: {}", error.message)))
            }
            None => Ok(input.module),
        }
    }

    pub fn function(
        &self,
        step: usize,
        sources: &[Source],
        setup: &Setup,
    ) -> Result<Function, Error> {
        let picked = self.pick(&self.module(step, sources, setup)?).cloned();
        let mut function = picked.ok_or_else(|| Error::new("this text has no function"))?;
        function.has_waits = match self.waits_from {
            Some(first) => step >= first,
            None => input_has_waits(&function, &setup.plan),
        };
        if let Some((log, index)) = &self.log {
            let functions = || log.callees(*index, &function, &setup.target);
            self.callees
                .get_or_init(|| Module { ir: log.module_of(*index), functions: functions() });
        }
        Ok(function)
    }

    /// The functions of the log that it calls, once one of its steps has been read.
    pub fn callees(&self) -> Option<&Module> {
        self.callees.get()
    }

    pub fn history(&self, operand: u32, timeline: &Timeline) -> Vec<HistoryEntry> {
        let touched = (1..self.stages.len()).filter(|&step| {
            let (before, after) = (&self.stages[step - 1], &self.stages[step]);
            after.transition.touches(&before.side.frame, &after.side.frame, operand)
        });
        touched
            .flat_map(|step| {
                super::following::entries(
                    self.changes(step),
                    operand,
                    step,
                    &timeline.steps[step].pass,
                )
            })
            .collect()
    }
}
