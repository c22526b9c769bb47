//! Puts blocks in a fixed order, by marking their ranks in a set of bits rather than comparing them.

use wavemir_mir::{BlockId, SideTable};

pub(super) struct Ranking {
    blocks: Vec<BlockId>,
    ranks: SideTable<BlockId, u32>,
    /// All clear between calls.
    marks: Vec<u64>,
}

impl Ranking {
    pub fn new(blocks: Vec<BlockId>) -> Self {
        let mut ranks = SideTable::default();
        blocks.iter().zip(0..).for_each(|(&block, rank)| ranks[block] = rank);
        Self { marks: vec![0; blocks.len().div_ceil(64)], blocks, ranks }
    }

    #[inline]
    pub fn of(&self, block: BlockId) -> u32 {
        self.ranks[block]
    }

    /// Drops repeats too.
    pub fn sort(&mut self, list: &mut Vec<BlockId>) {
        let (mut first, mut end) = (usize::MAX, 0);
        for block in list.drain(..) {
            let rank = self.ranks[block] as usize;
            self.marks[rank / 64] |= 1 << (rank % 64);
            (first, end) = (first.min(rank / 64), end.max(rank / 64 + 1));
        }
        for word in first..end {
            let mut left = std::mem::take(&mut self.marks[word]);
            while left != 0 {
                list.push(self.blocks[64 * word + left.trailing_zeros() as usize]);
                left &= left - 1;
            }
        }
    }
}
