//! Runs passes on one function while following its instructions and operands.

use wavemir_mir::{Diagnostic, Edit, Function, JournalEntry, Operand, SideTable, Sort, Why, print};

use crate::changes::{self, Change, Journal, Lineages, Side, Snapshot, Transition};
use crate::driver::{Driver, Step};
use crate::input::Source;
use crate::options::Setup;
use crate::problems::source_span;
use crate::report::{Changes, InstAction, InstChange};

/// The function just after a step. At step 0 it is the input, and `before` is `after`.
pub struct Moment<'a> {
    pub step: usize,
    pub function: &'a Function,
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub transition: &'a Transition,
    pub journal: &'a [JournalEntry],
    pub diagnostics: &'a [Diagnostic],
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
        let (Step { index: step, is_edited, diagnostics }, last) = (done?, &mut self.last);
        let (transition, before) = match is_edited.then(|| Snapshot::of(&self.function, last)) {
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
        }
    }

    /// What the step did, between the side that the step before it left and its own.
    pub fn changes(&self, before: &Side, after: &Side) -> Changes {
        let journal =
            Journal::new(if self.transition.flags.is_empty() { &[] } else { self.journal });
        let (old, new) = (self.before.indices(), self.after.indices());
        let word = |why: Why, register: &str| {
            let related = || match why.related.map(|inst| (self.function[inst].opcode, new[inst])) {
                Some((opcode, Some(nth))) => {
                    format!("{opcode} (line {})", after.lines[nth as usize] + 1)
                }
                Some((opcode, None)) => opcode.name().to_owned(),
                None => "another instruction".to_owned(),
            };
            why.reason.filled(register, related)
        };
        let reason = |change: &Change, register: &str| {
            Some(word(journal.why(change, self.before, self.after)?, register))
        };
        let mut changes = changes::describe(before, after, self.transition, &reason);

        let mut has_heir = vec![false; self.before.insts.len()];
        self.transition.links.insts.iter().flatten().for_each(|&nth| has_heir[nth as usize] = true);
        let (mut seen, mut found) = (SideTable::<_, Vec<Why>>::default(), Vec::new());
        for &JournalEntry { inst, edit, why } in self.journal {
            let (action, side, nth) = match (new[inst], old[inst]) {
                _ if !matches!(
                    edit,
                    Edit::Inserted | Edit::Erased | Edit::Moved | Edit::Changed
                ) =>
                {
                    continue;
                }
                (Some(nth), _) if self.transition.links.insts[nth as usize].is_none() => {
                    (InstAction::Added, after, nth)
                }
                (Some(nth), _) => (InstAction::Changed, after, nth),
                (None, Some(nth)) if edit == Edit::Erased && !has_heir[nth as usize] => {
                    (InstAction::Removed, before, nth)
                }
                _ => continue,
            };
            if seen[inst].contains(&why) {
                continue;
            }
            seen[inst].push(why);
            let subject = self.function[inst].operands.iter().find_map(Operand::reg);
            let register = subject.filter(|reg| {
                reg.virt().is_none_or(|reg| reg.index() < self.function.vregs().len())
            });
            let register = register
                .map_or_else(|| "the register".to_owned(), |reg| print::reg(self.function, reg));
            found.push(InstChange {
                action,
                inst: side.frame.insts[nth as usize].lineage,
                line: side.lines[nth as usize],
                opcode: self.function[inst].opcode.name().to_owned(),
                reason: word(why, &register),
            });
        }
        found.order_by(|change| change.line);
        changes.instructions = found;
        changes
    }
}
