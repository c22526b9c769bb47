//! Finds blocks that end alike and go to the same place, and decides which of them share one end.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use wavemir_isa::{Opcode, Trait};
use wavemir_mir::{BlockId, IdSet, InstFlags, InstId};
use wavemir_target::Reserved;
use wavemir_target::branch::Branches;

use super::merge::{self, Tail};
use super::{MOST_COMPARED, SHARES_TAILS};
use crate::FlagValues;
use crate::layout::flow::{Flow, is_counted};
use crate::layout::nest::Nest;

pub struct Tails<'a> {
    reserved: &'a Reserved,
    /// The fewest instructions that are worth a new jump.
    shortest: usize,
    most_compared: usize,
    /// Once the blocks are placed, sharing must not undo that.
    is_placed: bool,
    /// The blocks of crowds that have had their one try.
    tried: IdSet<BlockId>,
    /// The successor of the blocks at hand, if they have one.
    join: Option<BlockId>,
}

impl<'a> Tails<'a> {
    pub fn new(flags: &FlagValues, reserved: &'a Reserved, shortest: u32, is_placed: bool) -> Self {
        let most = if flags.is_on(&SHARES_TAILS) { flags.number(&MOST_COMPARED) } else { 0 };
        let (shortest, most_compared) = (shortest as usize, most as usize);
        Self { reserved, shortest, most_compared, is_placed, tried: IdSet::default(), join: None }
    }

    /// Gives whether any blocks came to share an end.
    pub fn share(&mut self, flow: &mut Flow<'_>, nest: &mut Nest) -> bool {
        let exits = flow.f.blocks().filter(|&block| flow.f[block].successors.is_empty());
        let mut exits = self.untried(&mut exits.into_iter());
        self.join = None;
        let mut is_changed = self.share_among(flow, nest, &mut exits);
        self.join = flow.f.entry();
        while let Some(join) = self.join.and_then(|block| flow.f[block].next) {
            self.join = Some(join);
            let own_loop = nest.loops.innermost(join);
            let is_header = own_loop.is_some_and(|id| nest.header(&flow.f, id) == Some(join));
            if flow.f[join].predecessors.len() < 2 || self.is_placed && is_header {
                continue;
            }
            let is_placed = self.is_placed;
            let is_eligible = |&from: &BlockId| {
                from != join
                    && flow.ends[from].is_some()
                    && (!is_placed || nest.loops.innermost(from) == own_loop)
            };
            let mut blocks = self.untried(&mut flow.f[join].preds().filter(is_eligible));
            blocks.iter().for_each(|&block| imply_way_to(flow, block, join));
            is_changed |= self.share_among(flow, nest, &mut blocks);
            blocks.iter().for_each(|&block| restore_way_to(flow, block, join));
        }
        is_changed
    }

    fn untried(&mut self, blocks: &mut dyn Iterator<Item = BlockId>) -> Vec<BlockId> {
        let untried = blocks.filter(|&block| !self.tried.contains(block));
        let blocks: Vec<_> = untried.take(self.most_compared).collect();
        if blocks.len() == self.most_compared {
            blocks.iter().for_each(|&block| _ = self.tried.insert(block));
        }
        blocks
    }

    /// Leaves in `blocks` those that still go to the join.
    fn share_among(&self, flow: &mut Flow<'_>, nest: &mut Nest, blocks: &mut Vec<BlockId>) -> bool {
        let mut keyed: Vec<_> =
            blocks.drain(..).map(|it| (ending(flow, it), flow.f[it].number, it)).collect();
        keyed.sort_by_cached_key(|&(ending, number, _)| (ending, number));
        let mut is_changed = false;
        for group in keyed.chunk_by(|a, b| a.0 == b.0).rev() {
            let mut group: Vec<_> = group.iter().rev().map(|it| it.2).collect();
            loop {
                let mut tails = self.longest_shared(flow, &group);
                if tails.is_empty() {
                    break;
                }
                let kept = tails.remove(self.choose_kept(flow, &tails));
                let shared = merge::merge(flow, nest, self.reserved, self.join, kept, &tails);
                group.retain(|&block| tails.iter().all(|tail| tail.block != block));
                group.iter_mut().filter(|block| **block == kept.block).for_each(|it| *it = shared);
                is_changed = true;
            }
            blocks.append(&mut group);
        }
        is_changed
    }

    /// The longest end that is worth sharing: in the first block that has it, and in all that match that.
    fn longest_shared(&self, flow: &Flow<'_>, group: &[BlockId]) -> Vec<Tail> {
        let (mut best, mut longest) = (Vec::new(), 0);
        for (index, &one) in group.iter().enumerate() {
            for &other in &group[index + 1..] {
                let (length, tails) = common_tail(flow, [one, other]);
                if length == 0 || length < longest || !self.is_worth_it(flow, length, tails) {
                    continue;
                }
                if length > longest {
                    (best, longest) = (tails.to_vec(), length);
                } else if best[0].block == one {
                    best.push(tails[1]);
                }
            }
        }
        best
    }

    fn falls_into_join(&self, flow: &Flow<'_>, tail: &Tail) -> bool {
        self.join.is_some() && flow.f[tail.block].next == self.join
    }

    fn is_worth_it(&self, flow: &Flow<'_>, length: usize, tails: [Tail; 2]) -> bool {
        let (f, [one, other]) = (&flow.f, tails);
        // A second successor would cost a conditional branch in place of a jump.
        let spares_jump = !self.is_placed || f[one.block].successors.len() == 1;
        let jumping: Vec<_> = tails.iter().filter(|it| !self.falls_into_join(flow, it)).collect();
        if let [Tail { block, .. }] = jumping[..] {
            let own = flow.code_reversed(*block).take_while(|&it| f.has(it, Trait::TERMINATOR));
            let condition = flow.ends[*block].and_then(|ends| ends.condition);
            if spares_jump && length > own.count() + condition.iter().count() {
                return true;
            }
        }
        let is_dead_end = |tail: &Tail| {
            let leaves = |last| f.has(last, Trait::RETURN | Trait::INDIRECT_BRANCH);
            self.join.is_none() && !f.last_real(tail.block).is_some_and(leaves)
        };
        let needs_no_jump = |tail: &Tail| {
            (f[tail.block].successors.is_empty() || flow.falls_through(tail.block))
                && f[tail.block].prev.is_some_and(|before| flow.falls_through(before))
        };
        let are_whole = one.is_whole && other.is_whole;
        let length = length + usize::from(self.join.is_some() && jumping.len() == 2 && spares_jump);
        are_whole && tails.iter().all(is_dead_end)
            || other.follows(flow, &one)
            || one.follows(flow, &other)
            || are_whole && self.is_placed && !tails.iter().all(needs_no_jump)
            || length >= self.shortest
            || length >= 2 && flow.favours_size && (one.is_whole || other.is_whole)
    }

    /// Best is one that needs no new jump, then a whole block, then the one with least code before it.
    fn choose_kept(&self, flow: &Flow<'_>, tails: &[Tail]) -> usize {
        let f = &flow.f;
        let follower = match tails {
            [one, other] if other.follows(flow, one) => Some(1),
            [one, other] if one.follows(flow, other) => Some(0),
            _ => None,
        };
        let time_before = |tail: &Tail| -> usize {
            let before = flow.body(tail.block).take_while(|&inst| Some(inst) != tail.start);
            let time = |inst: InstId| match f.has(inst, Trait::MAY_LOAD | Trait::MAY_STORE) {
                _ if f.has(inst, Trait::CALL) => 10,
                is_access => 1 + usize::from(is_access),
            };
            before.filter(|&inst| is_counted(f, inst)).map(time).sum()
        };
        // Nothing may jump to the entry.
        let is_usable = |tail: &Tail| tail.is_whole && f[tail.block].prev.is_some();
        let falling = tails.iter().position(|tail| self.falls_into_join(flow, tail));
        follower
            .or(falling.filter(|&index| !tails[index].is_whole || is_usable(&tails[index])))
            .or_else(|| tails.iter().rposition(is_usable))
            .or(falling)
            .or_else(|| (0..tails.len()).rev().min_by_key(|&index| time_before(&tails[index])))
            .expect("there are two at least")
    }
}

/// Leaves the block only a branch to elsewhere, if it has one, so that ends can be compared.
fn imply_way_to(flow: &mut Flow<'_>, block: BlockId, join: BlockId) {
    let next = flow.f[block].next;
    if let Some(ends) = &mut flow.ends[block] {
        let elsewhere = ends.jump.take().or(next);
        if let Some((condition, elsewhere)) = ends.condition.as_mut().zip(elsewhere)
            && condition.target == join
        {
            *condition = condition.reversed(elsewhere);
        }
    }
}

fn restore_way_to(flow: &mut Flow<'_>, block: BlockId, join: BlockId) {
    let next = flow.f[block].next;
    if next != Some(join) {
        flow.ends[block] =
            flow.ends[block].map(|ends| Branches { jump: Some(join), ..ends }.fitted(None, next));
    }
}

/// Equal for blocks whose last instructions are alike.
fn ending(flow: &Flow<'_>, block: BlockId) -> Option<(Opcode, u64)> {
    if let Some(condition) = flow.ends[block].and_then(|ends| ends.condition) {
        return Some((condition.opcode, flow.f[condition.target].number.into()));
    }
    let last = &flow.f[flow.code_reversed(block).next()?];
    let values: Vec<_> = last.operands.iter().map(|operand| operand.value()).collect();
    Some((last.opcode, FxBuildHasher.hash_one(values)))
}

/// With the count of its instructions. The blocks have the same [`ending`].
fn common_tail(flow: &Flow<'_>, blocks: [BlockId; 2]) -> (usize, [Tail; 2]) {
    let f = &flow.f;
    let [ones, others] =
        blocks.map(|block| flow.code_reversed(block).filter(|&inst| is_counted(f, inst)));
    let is_free = |it: InstId| !f[it].is_inline_asm() && !f[it].flags.contains(InstFlags::NO_MERGE);
    let pairs =
        ones.zip(others).take_while(|&(a, b)| f.are_alike(a, b) && is_free(a) && is_free(b));
    let (count, starts) =
        pairs.fold((0, [None; 2]), |(count, _), (a, b)| (count + 1, [Some(a), Some(b)]));
    let condition = flow.ends[blocks[0]].and_then(|ends| ends.condition);
    let tails = [0, 1].map(|side| Tail::new(flow, blocks[side], starts[side]));
    (count + condition.iter().count(), tails)
}
