//! Where a loop starts and ends in the layout, which need not be at its header and its latch.

use wavemir_analysis::LoopId;
use wavemir_mir::BlockId;

use super::grow::{Choice, Placer};

impl Placer<'_, '_> {
    pub fn place_loop(&mut self, id: LoopId) {
        let mut blocks: Vec<_> = self.nest.members(&self.flow.f, id).collect();
        let Some(&header) = blocks.first() else { return };
        self.scope = Some(id);
        let mut top = header;
        let can_move = !self.flow.favours_size && self.flow.f[header].prev.is_some();
        for _ in blocks.iter().take_while(|_| can_move) {
            let Some(above) = self.block_to_put_above(top, header) else { break };
            self.planned[above] = Some(Choice::plain(top));
            top = above;
        }
        let exit = if top == header { self.best_exit(id, &blocks) } else { None };
        blocks.sort_by_cached_key(|&block| self.flow.f[block].number);
        self.grow(top, &blocks);
        if let Some((exiting, runs)) = exit.filter(|exit| !self.flow.f[exit.0].is_erased) {
            self.rotate_to_end(exiting, runs);
        }
    }

    /// A block that goes back to the top, and would take fewer branches by falling into it.
    fn block_to_put_above(&self, top: BlockId, header: BlockId) -> Option<BlockId> {
        let f = &self.flow.f;
        // Its only predecessor would then have to jump either way.
        let is_side_of_latch = |block: BlockId| matches!(f[block].predecessors[..], [from] if f[from].successors.len() == 2 && f[from].has_successor(top));
        let can_go_above = |&block: &BlockId| {
            self.chains.is_first(top)
                && self.is_in_scope(block)
                && block != header
                && f[block].successors.len() <= 2
                && !is_side_of_latch(block)
        };
        let (mut best, mut most) = (None, 0);
        for block in f[top].preds().filter(can_go_above) {
            let gain = self.gain_above(block, top);
            if gain > most || gain > 0 && gain == most && f[block].next == Some(top) {
                (best, most) = (Some(block), gain);
            }
        }
        let mut best = best?;
        while let [from] = f[best].predecessors[..]
            && f[from].successors.len() == 1
            && from != header
            && from != top
        {
            best = from;
        }
        Some(best).filter(|&best| best != top)
    }

    /// How much more often control would fall through.
    fn gain_above(&self, block: BlockId, top: BlockId) -> u64 {
        let f = &self.flow.f;
        let into_exit = f[block].succs().find(|&it| it != top).map_or(0, |it| self.runs(block, it));
        let feeders =
            f[block].preds().filter(|&it| self.is_in_scope(it) && self.chains.is_last(it));
        let feeder = feeders.rev().max_by_key(|&from| self.runs(from, block));
        // The block that would have fallen into it can fall into another instead.
        let from_feeder = feeder.map_or(0, |from| {
            let is_free = |&next: &BlockId| {
                next != block
                    && self.is_in_scope(next)
                    && self.planned[next].is_none()
                    && self.chains.is_first(next)
                    && !self.chains.are_joined(from, next)
            };
            let instead = f[from].succs().filter(is_free).map(|next| self.runs(from, next)).max();
            self.runs(from, block).saturating_sub(instead.unwrap_or(0))
        });
        self.runs(block, top).saturating_sub(self.runs_falling_into(top) + into_exit + from_feeder)
    }

    /// The blocks before the loop that could fall into its top, and have no likelier successor among `rivals`.
    fn ways_into(
        &self,
        top: BlockId,
        rivals: impl Fn(BlockId) -> bool,
    ) -> impl Iterator<Item = BlockId> {
        let f = &self.flow.f;
        f[top].preds().filter(move |&from| {
            let is_better = |next: BlockId| {
                f[from].probability_of(next) > f[from].probability_of(top)
                    && self.chains.is_first(next)
                    && rivals(next)
            };
            !self.is_in_scope(from) && self.chains.is_last(from) && !f[from].succs().any(is_better)
        })
    }

    fn runs_falling_into(&self, top: BlockId) -> u64 {
        let ways = self.ways_into(top, |next| !self.is_in_scope(next));
        ways.map(|from| self.runs(from, top)).max().unwrap_or(0)
    }

    /// The block that should come last, to fall out of the loop, and how often it would.
    fn best_exit(&self, id: LoopId, blocks: &[BlockId]) -> Option<(BlockId, u64)> {
        let (f, loops) = (&self.flow.f, &self.nest.loops);
        if blocks.len() == 1 || !self.is_in_scope(self.chains.first(blocks[0])) {
            return None;
        }
        let (mut best, mut into_outer) = (None, Vec::new());
        for &block in blocks.iter().filter(|&&block| self.chains.is_last(block)) {
            let onward = f[block].succs().filter(|&next| !self.chains.are_joined(block, next));
            let can_stay = onward.clone().any(|next| self.is_in_scope(next));
            for next in onward.filter(|&next| !self.is_in_scope(next)) {
                let (runs, outer) = (self.runs(block, next), loops.innermost(next));
                if outer
                    .is_some_and(|outer| loops.around(blocks[0]).any(|it| it == outer && it != id))
                {
                    into_outer.push(block);
                }
                let beats = |(_, most): (BlockId, u64)| {
                    outer.is_some() || runs > most || runs == most && f[block].next == Some(next)
                };
                if can_stay && best.is_none_or(beats) {
                    best = Some((block, runs));
                }
            }
        }
        best.filter(|(block, _)| into_outer.is_empty() || into_outer.contains(block))
    }

    /// Turns the loop's chain until it ends in `exiting`, unless that loses more than it gains.
    fn rotate_to_end(&mut self, exiting: BlockId, runs: u64) {
        let f = &self.flow.f;
        let blocks = &self.chains.all[self.chains.id(exiting)].blocks;
        let (top, bottom) = (blocks[0], blocks[blocks.len() - 1]);
        let rest = blocks.iter().position(|&block| block == exiting).map_or(0, |place| place + 1);
        if bottom == exiting || f[top].prev.is_none() {
            return;
        }
        let falls_out = |next: BlockId| !self.is_in_scope(next) && self.chains.is_first(next);
        let is_better_as_it_is = self.ways_into(top, |_| true).next().is_some()
            && (f[bottom].succs().any(falls_out)
                || self.runs_falling_into(top) >= runs
                || f[exiting].has_successor(blocks[rest]) && !f[bottom].has_successor(top));
        if !is_better_as_it_is {
            self.chains.of(exiting).blocks.rotate_left(rest);
        }
    }
}
