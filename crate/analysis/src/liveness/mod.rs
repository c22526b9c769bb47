//! Where registers hold values that will be read.
//!
//! | Of | By | Needs |
//! | --- | --- | --- |
//! | [`LiveBlocks`]: one virtual register | Block | SSA form |
//! | [`Intervals`]: one virtual register | Slot, lane and value | Valid code |
//! | [`LiveLanes`]: all virtual registers | Slot and lane | Valid code |
//! | [`LiveParts`]: all registers | Instruction and dword | Nothing |
//!
//! All that cross blocks by themselves do so with one walk, from the reads back to the writes.

mod blocks;
mod intervals;
mod lanes;
mod parts;
mod range;
mod ranking;
mod shortcuts;
mod solver;
mod unconnected;

pub use blocks::{LiveBlocks, LiveIns};
pub use intervals::{Intervals, Mention};
pub use lanes::LiveLanes;
pub use parts::{LiveParts, Part, Span};
pub use range::{LiveRange, Segment};
pub use unconnected::split_unconnected;

use wavemir_mir::{BlockId, Function};

/// What a walk keeps about one value.
trait Walk {
    /// Notes that it is live out of the block. Says whether it is newly known to be live into it.
    fn leave(&mut self, block: BlockId) -> bool;

    /// A block to go on from in place of the predecessors, if it is live all the way from there.
    fn skip_from(&mut self, block: BlockId) -> Option<BlockId>;

    /// Grows the list of blocks that it is live into.
    fn spread_backward(&mut self, f: &Function, entered: &mut Vec<BlockId>) {
        let mut done = 0;
        while let Some(&block) = entered.get(done) {
            done += 1;
            match self.skip_from(block) {
                Some(gate) => entered.extend(self.leave(gate).then_some(gate)),
                None => entered.extend(f[block].preds().filter(|&from| self.leave(from))),
            }
        }
    }
}
