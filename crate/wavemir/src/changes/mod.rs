//! What changed between two states of a function.
//!
//! A [`Frame`] holds the facts of one state, and [`Links`] say what came from what: from operand
//! origins when our passes ran, from aligning two texts when llc's did. Changes are derived from
//! these alone, for every step. Text is needed only to show them, for one step.

mod derive;
mod frame;
mod origins;
mod reasons;
mod rows;

pub use derive::Change;
pub use frame::{Frame, InstFacts, Lineages, Links, OperandFacts, Register, digest};
pub use origins::Snapshot;
pub use reasons::Journal;
pub use rows::longest_ordered;

use wavemir_mir::Sort;
use wavemir_mir::line::{self, InstText};

use crate::report::{Changes, FlagAction, FlagChange, FlagKind, Listing, Place};

/// The step from one frame to the next.
#[derive(Clone, Default)]
pub struct Transition {
    pub links: Links,
    pub flags: Vec<Change>,
    pub edited_instructions: usize,
}

impl Transition {
    /// Completes `links`, gives `after` its lineages, and derives the changes.
    pub fn new(
        before: &Frame,
        after: &mut Frame,
        mut links: Links,
        lineages: &mut Lineages,
    ) -> Self {
        links.pair_operands(before, after);
        lineages.inherit(before, after, &links);
        Self {
            flags: derive::flag_changes(before, after, &links),
            edited_instructions: derive::edited_instructions(before, after, &links),
            links,
        }
    }

    /// Numbers the first frame of a timeline, and gives the step from it to itself.
    pub fn first(frame: &mut Frame, lineages: &mut Lineages) -> Self {
        lineages.inherit(&Frame::default(), frame, &Links::none(frame));
        Self::none(frame)
    }

    /// The step that changes nothing.
    pub fn none(frame: &Frame) -> Self {
        let insts = (0..frame.insts.len() as u32).map(Some).collect();
        Self { links: Links { insts, operands: Vec::new() }, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.flags.is_empty() && self.edited_instructions == 0
    }

    /// Whether a flag changed on the operand with this lineage.
    pub fn touches(&self, before: &Frame, after: &Frame, lineage: u32) -> bool {
        let is_it = |frame: &Frame, operand: Option<u32>| {
            operand.is_some_and(|operand| frame.operands[operand as usize].lineage == lineage)
        };
        self.flags.iter().any(|change| is_it(before, change.before) || is_it(after, change.after))
    }
}

/// A frame with its text.
#[derive(Clone, Default)]
pub struct Side {
    pub frame: Frame,
    /// The function's body.
    pub text: String,
    /// The line of `text` that each instruction is on.
    pub lines: Vec<u32>,
    /// The line of the user's input that each instruction came from, counted from 1, or 0.
    pub sources: Vec<u32>,
}

impl Side {
    /// The index of the instruction with this lineage.
    pub fn find(&self, lineage: u32) -> Option<usize> {
        self.frame.insts.iter().position(|inst| inst.lineage == lineage)
    }

    /// The lineage of the register operand at a column of an instruction's line.
    pub fn operand_at(&self, inst: usize, column: usize) -> Option<u32> {
        let text = self.text.lines().nth(self.lines[inst] as usize)?;
        let reaches =
            |operand: &line::OperandText| utf16_length(&text[..operand.span.end]) as usize > column;
        let index = line::instruction(text)?.operands.iter().position(reaches)?;
        let operand = self.frame.operands[self.frame.operands_of(inst)].get(index)?;
        operand.register.map(|_| operand.lineage)
    }
}

pub fn utf16_length(text: &str) -> u32 {
    (if text.is_ascii() { text.len() } else { text.encode_utf16().count() }) as u32
}

/// Words the reason for a change to a register, if one is on record.
pub type Reasons<'a> = &'a dyn Fn(&Change, &str) -> Option<String>;

/// The changes as they are shown.
pub fn describe(before: &Side, after: &Side, transition: &Transition, reasons: Reasons) -> Changes {
    let (mut before, mut after) = (Lines::new(before), Lines::new(after));
    let rows = rows::rows(&before, &after, &transition.links);
    let (mut old_rows, mut new_rows) = (Vec::new(), Vec::new());
    for (row, (old, new)) in rows.iter().enumerate() {
        old_rows.extend(old.map(|_| row));
        new_rows.extend(new.map(|_| row));
    }
    let mut flags = Vec::with_capacity(transition.flags.len());
    for change in &transition.flags {
        let from = change.before.and_then(|operand| before.place_of(operand));
        let to = change.after.and_then(|operand| after.place_of(operand));
        let (row, register) = match (&from, &to) {
            (Some((place, register)), _) if change.action == FlagAction::Removed => {
                (old_rows[place.line as usize], *register)
            }
            (_, Some((place, register))) => (new_rows[place.line as usize], *register),
            _ => continue,
        };
        let change = FlagChange {
            kind: change.kind,
            action: change.action,
            register: register.to_owned(),
            reason: reasons(change, register).unwrap_or_else(|| meaning(change).to_owned()),
            before: from.map(|(place, _)| place),
            after: to.map(|(place, _)| place),
        };
        flags.push((row, change));
    }
    flags.order_by(|(row, change)| (*row, change.place().map(|place| place.start)));
    let number = |line: Option<u32>| line.map_or(-1, |line| line as i32);
    Changes {
        before: before.listing(),
        after: after.listing(),
        rows: rows.into_iter().flat_map(|(old, new)| [number(old), number(new)]).collect(),
        flags: flags.into_iter().map(|(_, change)| change).collect(),
        instructions: Vec::new(),
    }
}

/// A side's text, line by line.
struct Lines<'a> {
    side: &'a Side,
    texts: Vec<&'a str>,
    /// Changes come in order, so the line that was read last is often wanted again.
    last: Option<(u32, InstText)>,
}

impl<'a> Lines<'a> {
    fn new(side: &'a Side) -> Self {
        Self { side, texts: side.text.lines().collect(), last: None }
    }

    fn listing(&self) -> Listing {
        let side = self.side;
        let (mut insts, mut sources) = (vec![0; self.texts.len()], vec![0; self.texts.len()]);
        for ((inst, &line), &source) in side.frame.insts.iter().zip(&side.lines).zip(&side.sources)
        {
            insts[line as usize] = inst.lineage;
            sources[line as usize] = source;
        }
        Listing { text: side.text.clone(), insts, sources }
    }

    fn place_of(&mut self, operand: u32) -> Option<(Place, &'a str)> {
        let facts = &self.side.frame.operands[operand as usize];
        let inst = &self.side.frame.insts[facts.inst as usize];
        let line = self.side.lines[facts.inst as usize];
        let text = self.texts[line as usize];
        if self.last.as_ref().is_none_or(|last| last.0 != line) {
            self.last = Some((line, line::instruction(text)?));
        }
        let found = self.last.as_ref()?.1.operands.get((operand - inst.operands.start) as usize)?;
        let start = utf16_length(&text[..found.span.start]);
        let end = start + utf16_length(&text[found.span.clone()]);
        let place = Place { line, start, end, inst: inst.lineage, operand: facts.lineage };
        Some((place, &text[found.value()]))
    }
}

/// What a change means, for when nothing says why it was made: llc's logs give no reasons.
fn meaning(change: &Change) -> &'static str {
    use FlagAction::{Added, Moved, Removed};
    use FlagKind::{Dead, EarlyClobber, Implicit, Killed, Renamable, Undef};
    match (change.kind, change.action) {
        (Killed, Added) => "This read is now marked as the value's last.",
        (Killed, Moved) => "Another read is now marked as the value's last.",
        (Killed, Removed) if change.after.is_none() => {
            "The read that was marked as the value's last is gone."
        }
        (Killed, Removed) => "This read is no longer marked as the value's last.",
        (Undef, Removed) => "The value that the register held now matters here.",
        (Undef, _) => "The value that the register held no longer matters here.",
        (Dead, Removed) => "This result is no longer marked as unread.",
        (Dead, _) => "This result is now marked as unread.",
        (EarlyClobber, Removed) => "This result may now share a register with an input.",
        (EarlyClobber, _) => "This result may no longer share a register with an input.",
        (Renamable, Removed) => "Later passes must now keep this very register.",
        (Renamable, _) => "Later passes may put another register here.",
        (Implicit, Added) => {
            "The instruction now names this register outside its encoded operands."
        }
        (Implicit, Removed) => {
            "The instruction no longer names this register outside its encoded operands."
        }
        (Implicit, Moved) => "Another instruction now carries this implicit operand.",
    }
}
