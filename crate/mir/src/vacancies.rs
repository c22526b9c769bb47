//! The places that erased and moved instructions have left.
//!
//! llc numbers the instructions when it first computes live intervals, and never drops a number. The
//! allocator measures lives in those numbers, so the empty places sway its choices.

use crate::{BlockId, InstId, SideTable};

#[derive(Clone, Debug, Default)]
pub struct Vacancies {
    at_start: SideTable<BlockId, u32>,
    after_inst: SideTable<InstId, u32>,
    is_paused: bool,
}

impl Vacancies {
    /// None, and edits leave none either.
    pub fn paused() -> Self {
        Self { is_paused: true, ..Self::default() }
    }

    /// How many follow the instruction, or the start of the block.
    pub fn after(&self, block: BlockId, inst: Option<InstId>) -> u32 {
        inst.map_or(self.at_start[block], |inst| self.after_inst[inst])
    }

    pub fn set_after(&mut self, block: BlockId, inst: Option<InstId>, count: u32) {
        match inst {
            _ if count == self.after(block, inst) => {}
            Some(inst) => self.after_inst[inst] = count,
            None => self.at_start[block] = count,
        }
    }

    /// What followed `from` now follows `to`, along with `more`.
    #[inline]
    pub(crate) fn hand_on(&mut self, block: BlockId, [from, to]: [Option<InstId>; 2], more: u32) {
        if self.is_paused {
            return;
        }
        let count = self.after(block, to) + self.after(block, from) + more;
        self.set_after(block, from, 0);
        self.set_after(block, to, count);
    }
}
