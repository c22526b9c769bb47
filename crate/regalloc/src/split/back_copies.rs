//! Once the rest of a split register has a value it keeps it, so one copy to it can serve for many.

use wavemir_analysis::Slot;
use wavemir_mir::{BlockId, InstId};

use super::cutter::{Cutter, REST};
use crate::Outcome;

impl Cutter<'_> {
    pub(super) fn thin_back_copies(&mut self) -> Outcome {
        let mut all = std::mem::take(&mut self.back_copies);
        self.repeated.sort_unstable();
        all.retain(|copy| self.repeated.binary_search(&copy.value).is_err());
        all.sort_by_cached_key(|copy| copy.value);
        for group in all.chunk_by(|a, b| a.value == b.value) {
            let (value, copies): (_, Vec<_>) =
                (group[0].value, group.iter().map(|it| it.inst).collect());
            let [dominated, leading] =
                self.board.map.dominated(&self.f, self.board.slots(), &copies);
            let needless = if self.owner(value) == REST {
                copies
            } else if let Some(block) =
                self.common_place(value, &copies).filter(|_| leading.len() > 1)
            {
                self.at_bottom(REST, block)?;
                copies
            } else {
                dominated
            };
            needless.into_iter().for_each(|copy| _ = self.board.erase(&mut self.f, copy));
        }
        Ok(())
    }

    /// A block at whose end one copy would serve for all, and run no more often.
    fn common_place(&self, value: Slot, copies: &[InstId]) -> Option<BlockId> {
        let (map, home) = (&self.board.map, self.board.slots().block_at(value));
        let mut blocks = copies.iter().map(|&copy| self.f[copy].block);
        let first = blocks.next()?;
        let cost: f64 = blocks.clone().map(|block| map.frequencies.of(block)).sum();
        let mut block = blocks.try_fold(first, |a, b| map.dominators.nearest_common(a, b))?;
        let own_loop = map.loops.innermost(home);
        while let Some(id) = map.loops.innermost(block).filter(|&id| Some(id) != own_loop) {
            match map.dominators.parent(map.loops.loops[id].header) {
                Some(above) if map.dominators.dominates(home, above) => block = above,
                _ => break,
            }
        }
        let last = self.last_cut(block).min(self.board.slots().end_of(block).previous());
        let has_value = self.value_at(last) == Some(value) && self.owner(last) != REST;
        (has_value && map.frequencies.of(block) <= cost).then_some(block)
    }
}
