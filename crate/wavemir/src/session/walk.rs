//! Runs passes on one function while following its instructions and operands.

use wavemir_diff::{Journal, Lineages, Side, Snapshot, Transition};
use wavemir_input::Source;
use wavemir_mir::{Diagnostic, Function, JournalEntry, print};

use crate::driver::{Driver, Step};
use crate::options::Setup;
use crate::problems::source_span;
use crate::report::Changes;

/// The function just after a step. At step 0 it is the input, and `before` is `after`.
pub struct Moment<'a> {
    pub step: usize,
    pub function: &'a Function,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub transition: &'a Transition,
    pub journal: &'a [JournalEntry],
    pub diagnostics: &'a [Diagnostic],
    pub is_refused: bool,
}

/// Only the last two snapshots are alive at a time.
pub struct Walk {
    pub function: Function,
    /// Whether the next step records the reasons that `Moment::changes` gives.
    pub keeps_reasons: bool,
    driver: Driver,
    lineages: Lineages,
    last: Snapshot,
    outcome: Outcome,
}

/// What the latest step did.
#[derive(Default)]
struct Outcome {
    /// `None` if it left every instruction as it was.
    before: Option<Snapshot>,
    transition: Transition,
    journal: Vec<JournalEntry>,
    diagnostics: Vec<Diagnostic>,
}

impl Walk {
    pub fn new(function: Function) -> Self {
        let (driver, lineages, last, outcome) = Default::default();
        Self { function, keeps_reasons: true, driver, lineages, last, outcome }
    }

    pub fn next_step(&self) -> usize {
        self.driver.steps_taken()
    }

    pub fn advance(&mut self, setup: &Setup) -> Option<Moment<'_>> {
        self.outcome = Outcome::default();
        self.function.journal = self.keeps_reasons.then(Vec::new);
        let done = self.driver.step(&mut self.function, &setup.plan);
        let journal = self.function.journal.take().unwrap_or_default();
        let (Step { index: step, edits, is_refused, diagnostics, .. }, last) =
            (done?, &mut self.last);
        let is_body_edited = edits.is_none_or(|edits| edits.touch_body());
        debug_assert!(is_body_edited || Snapshot::of(&self.function, last).is_same_as(last));
        let (transition, before) = match is_body_edited.then(|| Snapshot::of(&self.function, last))
        {
            Some(now) if step == 0 => {
                *last = now;
                (Transition::first(&mut last.frame, &mut self.lineages), None)
            }
            Some(mut now) if !now.is_same_as(last) => {
                let links = now.links_to(last, &self.function);
                let transition =
                    Transition::new(&last.frame, &mut now.frame, links, &mut self.lineages);
                (transition, Some(std::mem::replace(last, now)))
            }
            _ => (Transition::none(&last.frame), None),
        };
        self.outcome = Outcome { before, transition, journal, diagnostics };
        let Outcome { before, transition, journal, diagnostics } = &self.outcome;
        Some(Moment {
            step,
            function: &self.function,
            before: before.as_ref().unwrap_or(&self.last),
            after: &self.last,
            transition,
            journal,
            diagnostics,
            is_refused,
        })
    }
}

impl Moment<'_> {
    /// The function's body as text, and where each instruction is in it and in the input.
    pub fn side(&self, source: &Source) -> Side {
        let (mut printed, mut spans) = (String::new(), print::Spans::default());
        print::write_body(self.function, print::Options::default(), &mut printed, Some(&mut spans));
        let mut starts =
            self.after.insts.iter().map(|&inst| spans.insts[inst].start as usize).peekable();
        let (mut text, mut lines, mut end) = (String::with_capacity(printed.len()), Vec::new(), 0);
        for (line, number) in printed.split_inclusive('\n').zip(0..) {
            end += line.len();
            lines.extend(starts.next_if(|&start| start < end).map(|_| number));
            text.push_str(line.strip_prefix("  ").unwrap_or(line));
        }
        let line_of = |&inst| {
            source_span(self.function, inst).map_or(0, |span| source.line_at(span.start as usize))
        };
        Side {
            frame: self.after.frame.clone(),
            text,
            lines,
            sources: self.after.insts.iter().map(line_of).collect(),
            is_assembly: false,
        }
    }

    /// What the step did, between the side that the step before it left and its own.
    pub fn changes(&self, before: &Side, after: &Side) -> Changes {
        let (snapshots, links) = ([self.before, self.after], &self.transition.links);
        let journal = Journal::new(self.journal, self.function, snapshots, links);
        wavemir_diff::describe(before, after, self.transition, Some(&journal))
    }
}
