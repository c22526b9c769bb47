//! A walk over the instructions that lets each be edited as it is met.

use crate::{BlockId, Function, InstId};

/// Goes in layout order. The instruction last given may be erased or replaced.
pub struct Sweep {
    inst: Option<InstId>,
    block: Option<BlockId>,
}

impl Sweep {
    pub fn new(f: &Function) -> Self {
        Self { inst: None, block: f.entry() }
    }

    pub fn within(f: &Function, block: BlockId) -> Self {
        Self { inst: f[block].first, block: None }
    }

    #[inline]
    pub fn next(&mut self, f: &Function) -> Option<InstId> {
        while self.inst.is_none() {
            let block = &f[self.block?];
            (self.inst, self.block) = (block.first, block.next);
        }
        self.inst.inspect(|&inst| self.inst = f[inst].next)
    }
}
