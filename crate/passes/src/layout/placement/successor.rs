//! Which successor should follow a block, by the taken branches that each choice would save.

use std::cmp::Reverse;

use smallvec::SmallVec;
use wavemir_mir::{BlockId, Probability, SideTable};

use super::grow::{Choice, Placer};

/// An edge goes ahead of others into its block only if it has this much of their traffic.
const DOMINANT: Probability = Probability(1_717_986_918);
/// Copies must save this part of one run of the function, in taken branches: 2%.
const LEAST_SAVING: Probability = Probability(42_949_673);
const HALF: Probability = Probability(Probability::ONE.0 / 2);
/// The rivals for a block with more predecessors than this are not weighed.
const MOST_RIVALS: usize = 1000;

type Blocks = SmallVec<[BlockId; 2]>;

impl Placer<'_, '_> {
    fn odds(&self, from: BlockId, to: BlockId) -> Probability {
        self.flow.f[from].probability_of(to)
    }

    /// The successors that could come next, and the probability of all that are still open.
    fn candidates(&self, block: BlockId) -> (Blocks, Probability) {
        let (open, closed): (Blocks, Blocks) =
            self.flow.f[block].succs().partition(|&next| self.is_open(next));
        let total =
            closed.iter().fold(Probability::ONE, |left, &it| left.less(self.odds(block, it)));
        (open.into_iter().filter(|&next| self.chains.is_first(next)).collect(), total)
    }

    pub fn best_successor(&mut self, block: BlockId) -> Option<Choice> {
        let (candidates, total) = self.candidates(block);
        if let Some(plan) = self.planned[block].take().filter(|it| candidates.contains(&it.block)) {
            return Some(plan);
        }
        if let [left, right] = candidates[..]
            && self.is_lattice(block, [left, right])
        {
            return self.best_in_lattice(block, [left, right]);
        }
        let share = |next: BlockId| match self.odds(block, next) {
            odds if odds >= total => Probability::ONE,
            odds => Probability::ratio(odds.0.into(), total.0.into()),
        };
        let (mut contested, free): (Blocks, Blocks) =
            candidates.into_iter().partition(|&next| self.has_rival(block, next));
        let best = free.into_iter().min_by_key(|&next| Reverse(share(next)));
        let to_beat = best.map_or(Probability(0), share);
        contested.sort_by_cached_key(|&next| Reverse(share(next)));
        let pays = |&next: &BlockId| {
            share(next) >= to_beat
                && self.can_copy_to_others(block, next)
                && self.do_copies_pay(block, next, to_beat)
        };
        let copied = contested.into_iter().find(pays);
        copied.map(|block| Choice { block, needs_copies: true }).or(best.map(Choice::plain))
    }

    /// The other open blocks that lead to `next`.
    fn others_into(&self, block: BlockId, next: BlockId) -> impl Iterator<Item = BlockId> {
        self.flow.f[next].preds().filter(move |&from| from != block && self.is_open(from))
    }

    /// Whether another block has too good a claim to fall into `next`.
    fn has_rival(&self, block: BlockId, next: BlockId) -> bool {
        let own = Probability::ONE.less(DOMINANT).of(self.runs(block, next));
        let is_rival = |from: BlockId| {
            !self.chains.are_joined(from, next)
                && self.chains.is_last(from)
                && DOMINANT.of(self.runs(from, next)) >= own
        };
        self.chains.all[self.chains.id(next)].waiting > 0
            && self.flow.f[next].predecessors.len() <= MOST_RIVALS
            && self.others_into(block, next).any(is_rival)
    }

    /// Whether `other` branches to just the blocks that `block` does, and is not one of them.
    fn branches_alike(&self, block: BlockId, other: BlockId) -> bool {
        let (own, theirs) = (&self.flow.f[block], &self.flow.f[other]);
        own.successors.len() == theirs.successors.len()
            && !own.has_successor(other)
            && theirs.succs().all(|next| own.has_successor(next))
    }

    /// Whether both successors are also reached from other blocks that branch between the same two.
    fn is_lattice(&self, block: BlockId, pair: [BlockId; 2]) -> bool {
        let f = &self.flow.f;
        let is_shared = |next: BlockId| {
            let mut inside = f[next].preds().filter(|from| pair.contains(from));
            let mut others = (self.others_into(block, next))
                .filter(|&from| !pair.contains(&from) && !self.chains.are_joined(from, next))
                .peekable();
            f[next].predecessors.len() <= MOST_RIVALS
                && inside.all(|from| f[from].succs().all(|it| pair.contains(&it)))
                && others.peek().is_some()
                && others.all(|from| self.branches_alike(block, from))
        };
        f[block].successors.len() == 2 && pair.into_iter().all(is_shared)
    }

    /// Each of the two gets its own block to fall in from, such that most traffic falls through.
    fn best_in_lattice(&mut self, block: BlockId, pair: [BlockId; 2]) -> Option<Choice> {
        let [lefts, rights] = pair.map(|next| {
            let counts = |&from: &BlockId| {
                from == block || self.is_open(from) && !self.chains.are_joined(from, next)
            };
            let sources = self.flow.f[next].preds().filter(counts);
            let mut edges: Vec<_> =
                sources.map(|from| (self.runs(from, next), from, next)).collect();
            edges.sort_by_cached_key(|edge| Reverse(edge.0));
            edges
        });
        let (left, right) = match lefts[0].1 == rights[0].1 {
            false => (lefts[0], rights[0]),
            true if lefts[0].0 + rights[1].0 < rights[0].0 + lefts[1].0 => (lefts[1], rights[0]),
            true => (lefts[0], rights[1]),
        };
        let ((_, from, next), (_, other_from, other_next)) =
            if right.1 == block { (right, left) } else { (left, right) };
        if from != block {
            return None;
        }
        if next == other_from
            && self.can_copy_to_others(block, other_next)
            && self.do_copies_pay(block, other_next, self.odds(block, next))
        {
            return Some(Choice { block: other_next, needs_copies: true });
        }
        self.planned[other_from] = Some(Choice::plain(other_next));
        Some(Choice::plain(next))
    }

    /// Whether the other blocks that lead to `next` can each have a copy of it, to some gain.
    pub fn can_copy_to_others(&self, block: BlockId, next: BlockId) -> bool {
        if !self.is_worth_copying(next) {
            return false;
        }
        let f = &self.flow.f;
        let ways_on = f[next].successors.len();
        let counts = |&from: &BlockId| {
            from != block && self.is_in_scope(from) && (ways_on == 0 || !self.is_placed(from))
        };
        let (takers, others): (Vec<_>, Vec<_>) =
            f[next].preds().filter(counts).partition(|&from| self.flow.can_continue(from));
        // One that branches as this block does can fall into the other successor.
        let has_own_way =
            |&from: &BlockId| f[block].successors.len() > 1 && self.branches_alike(block, from);
        !takers.is_empty()
            && (ways_on == 0 || takers.len() < ways_on && others.iter().all(has_own_way))
    }

    /// Compares the taken branches with `next` following `block` and copied elsewhere, and with the
    /// successor of `other_odds` following instead.
    fn do_copies_pay(&self, block: BlockId, next: BlockId, other_odds: Probability) -> bool {
        let frequencies = &self.nest.frequencies;
        let (onward, total) = self.candidates(next);
        let rivals = self.others_into(block, next).filter(|&from| from != next);
        let by_copy = rivals.map(|from| self.runs(from, next)).max().unwrap_or(0);
        let runs = frequencies.count(next);
        let by_original = runs.saturating_sub(by_copy);
        let (fewer, more) = (by_copy.min(by_original), by_copy.max(by_original));
        // The original and its copy each fall into one successor.
        let apart = |likelier: Probability| {
            let rest = total.less(likelier);
            (rest.of(runs), likelier.of(fewer) + rest.of(more))
        };
        let join = onward.iter().copied().find(|&it| self.post_dominators.dominates(it, next));
        let (without, with) = match join.map(|join| (join, self.odds(next, join))) {
            None => onward.iter().map(|&it| self.odds(next, it)).max().map_or((0, 0), apart),
            Some((join, odds)) if odds.0 > total.0 / 2 && !self.has_rival(next, join) => {
                apart(odds)
            }
            Some((_, odds)) => (odds.of(runs), total.of(fewer) + odds.of(more)),
        };
        let saving = (self.runs(block, next) + without)
            .saturating_sub(other_odds.of(frequencies.count(block)) + with);
        (u128::from(saving) << 31) / u128::from(LEAST_SAVING.0)
            >= frequencies.count_of_entry().into()
    }

    /// Conditions in a row tend to agree. So where two or more each skip a side block, and the joins
    /// are short, the joins follow one another and the side blocks get copies of them.
    pub fn plan_triangles(&mut self) {
        let f = &self.flow.f;
        // By the join that ends it, each run of such conditions.
        let mut rows = SideTable::<BlockId, Vec<BlockId>>::default();
        for block in f.blocks().filter(|&block| f[block].successors.len() == 2) {
            let join = f[block].succs().find(|&next| self.post_dominators.dominates(next, block));
            let suits = |&join: &BlockId| {
                self.odds(block, join) >= HALF
                    && self.is_worth_copying(join)
                    && f[join].preds().all(|from| from == block || self.flow.can_continue(from))
            };
            if let Some(join) = join.filter(suits) {
                let mut row = std::mem::take(&mut rows[block]);
                row.extend(row.is_empty().then_some(block));
                row.push(join);
                rows[join] = row;
            }
        }
        for pair in rows.iter().filter(|(_, row)| row.len() > 2).flat_map(|(_, row)| row.windows(2))
        {
            self.planned[pair[0]] = Some(Choice { block: pair[1], needs_copies: true });
        }
    }
}
