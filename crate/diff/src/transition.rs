//! The step from one frame to the next.

use crate::derive::{self, Change};
use crate::frame::{Frame, Lineages, Links};
use crate::side::Side;

/// One state of a function in a comparison, and how it differs from the one before.
pub struct Stage {
    pub side: Side,
    pub transition: Transition,
}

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
            edited_instructions: derive::inst_edits(before, after, &links).len(),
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
