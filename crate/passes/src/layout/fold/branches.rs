//! The rules that drop needless branches and blocks, and move a block to where no jump is needed.

use wavemir_isa::Trait;
use wavemir_mir::{At, BlockId, Reason};
use wavemir_target::branch::Branches;

use crate::layout::flow::{Flow, MOST_ROUNDS};

const JOINED: Reason = Reason::new(
    "Control only ever went from one block straight into the next, so the two are one now.",
);
const DEBUG_KEPT: Reason =
    Reason::new("An empty block is gone, and its debug information is kept in a neighbour.");
const AFTER_JUMP: Reason =
    Reason::new("Nothing fell into the block, so it moved to follow one that jumped to it.");
const BEFORE_TARGET: Reason = Reason::new(
    "The block moved to come before one that it jumped to, and that nothing fell into.",
);
const OUT_OF_THE_WAY: Reason = Reason::new(
    "The block moved to the end, since control went around it from the one before to the one after.",
);

/// What a rule did.
enum Applied {
    /// The block may now suit another rule.
    TryAgain,
    Done,
}

/// Tries the rules on each block but the entry. Gives whether any applied.
pub fn simplify(flow: &mut Flow<'_>) -> bool {
    flow.f.renumber_blocks();
    flow.cut_detours();
    let (mut is_changed, mut next) = (false, flow.f.entry().and_then(|entry| flow.f[entry].next));
    // A block that moves down is met again.
    for _ in 0..MOST_ROUNDS * flow.f.block_id_count() {
        let Some(block) = next else { break };
        next = flow.f[block].next;
        for _ in 0..MOST_ROUNDS {
            let applied = apply_a_rule(flow, block);
            is_changed |= applied.is_some();
            if !matches!(applied, Some(Applied::TryAgain)) {
                break;
            }
        }
        is_changed |= flow.erase_if_unreached(block);
    }
    is_changed
}

fn apply_a_rule(flow: &mut Flow<'_>, block: BlockId) -> Option<Applied> {
    let before = flow.f[block].prev?;
    if flow.ends[block] == Some(Branches::default())
        && !flow.has_code(block)
        && !flow.is_pinned(block)
    {
        return skip_empty(flow, block);
    }
    shorten_way_in(flow, before, block)
        .or_else(|| put_exit_last(flow, before, block))
        .or_else(|| loop_on_condition(flow, block))
        .or_else(|| skip_jump(flow, before, block))
        .or_else(|| find_better_place(flow, before, block))
}

fn skip_empty(flow: &mut Flow<'_>, block: BlockId) -> Option<Applied> {
    let f = &flow.f;
    let next = f[block].next.filter(|&next| f[block].has_successor(next))?;
    f[block].predecessors.first()?;
    let only_from_here = (f[next].predecessors.len() == 1).then(|| f.in_order(At::Start(next)));
    let only_to_here = f[block].preds().filter(|&from| f[from].successors.len() == 1);
    let places = only_from_here.into_iter().chain(only_to_here.map(|it| f.before_terminators(it)));
    let debug: Vec<_> = flow.body(block).collect();
    for at in places.collect::<Vec<_>>() {
        debug.iter().for_each(|&inst| _ = flow.f.because(&DEBUG_KEPT).duplicate(inst, at));
    }
    while let Some(&from) = flow.f[block].predecessors.last() {
        flow.redirect(from, block, next);
    }
    Some(Applied::Done)
}

/// Simplifies the branches of the block before, or joins the two.
fn shorten_way_in(flow: &mut Flow<'_>, before: BlockId, block: BlockId) -> Option<Applied> {
    let Branches { condition, jump } = flow.ends[before]?;
    let elsewhere = jump.filter(|&target| target != block);
    flow.ends[before] = Some(match condition {
        Some(it) if it.target == jump.unwrap_or(block) => {
            Branches { condition: None, jump: elsewhere }
        }
        _ if jump == Some(block) => Branches { condition, jump: None },
        Some(it) if it.target == block => {
            Branches { condition: Some(it.reversed(jump?)), jump: None }
        }
        None if jump.is_none()
            && flow.f[block].predecessors[..] == [before]
            && flow.can_continue(before)
            && !flow.is_pinned(block) =>
        {
            flow.absorb(before, block, &JOINED);
            return Some(Applied::Done);
        }
        _ => return None,
    });
    Some(Applied::TryAgain)
}

/// Staying in the function is taken to be likelier than leaving it.
fn put_exit_last(flow: &mut Flow<'_>, before: BlockId, block: BlockId) -> Option<Applied> {
    let f = &flow.f;
    let Branches { condition: Some(condition), jump: None } = flow.ends[before]? else {
        return None;
    };
    let (after, last) = (condition.target, f.last_block()?);
    if !f[block].successors.is_empty() || f[block].next != Some(after) {
        return None;
    }
    // The last two blocks must not change places for ever.
    let ends_in_call = |block: BlockId| match flow.ends[block] {
        Some(ends) if ends != Branches::default() => Some(false),
        _ => flow.code_reversed(block).next().map(|inst| f.has(inst, Trait::CALL)),
    };
    if after == last {
        let (own, other) = (ends_in_call(block)?, ends_in_call(after)?);
        (f[after].has_successor(block) || own && !other).then_some(())?;
    }
    flow.ends[before] = Some(Branches { condition: Some(condition.reversed(block)), jump: None });
    flow.f.because(&OUT_OF_THE_WAY).move_block(block, Some(last));
    Some(Applied::Done)
}

/// A loop of one block then takes one branch for each trip, not two.
fn loop_on_condition(flow: &mut Flow<'_>, block: BlockId) -> Option<Applied> {
    let ends = flow.ends[block].filter(|ends| ends.jump == Some(block))?;
    let exit = ends.condition.filter(|condition| condition.target != block)?;
    flow.ends[block] =
        Some(Branches { condition: Some(exit.reversed(block)), jump: Some(exit.target) });
    Some(Applied::TryAgain)
}

/// Sends the predecessors of a block that only jumps straight to its target.
fn skip_jump(flow: &mut Flow<'_>, before: BlockId, block: BlockId) -> Option<Applied> {
    let Branches { condition: None, jump: Some(target) } = flow.ends[block]? else { return None };
    if target == block || flow.has_code(block) || flow.is_pinned(block) {
        return None;
    }
    flow.f[block].predecessors.first()?;
    if flow.falls_through(before) {
        flow.ends[before].as_mut()?.jump.get_or_insert(block);
    }
    for from in flow.f[block].predecessors.clone() {
        flow.redirect(from, block, target);
        if let Some(ends) = &mut flow.ends[from] {
            ends.condition.take_if(|condition| Some(condition.target) == ends.jump);
        }
    }
    Some(Applied::Done)
}

fn find_better_place(flow: &mut Flow<'_>, before: BlockId, block: BlockId) -> Option<Applied> {
    if flow.falls_through(before) {
        return None;
    }
    let (f, ends, falls) = (&flow.f, flow.ends[block], flow.falls_through(block));
    let next = f[block].next;
    // A block that must then jump onward only moves up, so that the moves come to an end.
    let can_follow = |from: BlockId| {
        let can_jump = ends.is_some_and(|ends| ends.condition.is_none() || ends.jump.is_none());
        from != block
            && flow.ends[from].is_some()
            && !flow.falls_through(from)
            && (!falls || can_jump && f[block].number >= f[from].number)
    };
    let leader = f[block].preds().find(|&from| can_follow(from));
    if let Some(from) = leader {
        if falls && let Some(ends) = &mut flow.ends[block] {
            ends.jump = next;
        }
        flow.f.because(&AFTER_JUMP).move_block(block, Some(from));
        return Some(Applied::TryAgain);
    }
    if falls {
        return None;
    }
    let targets =
        ends.into_iter().flat_map(|it| it.jump.into_iter().chain(it.condition.map(|it| it.target)));
    let mut places = targets.filter(|&target| target != block).filter_map(|target| f[target].prev);
    if let Some(place) = places.find(|&place| place != block && !flow.falls_through(place)) {
        flow.f.because(&BEFORE_TARGET).move_block(block, Some(place));
        return Some(Applied::TryAgain);
    }
    let last = f.last_block();
    next.filter(|&next| flow.ends[before].is_some() && f[before].has_successor(next))?;
    flow.f.because(&OUT_OF_THE_WAY).move_block(block, last);
    Some(Applied::Done)
}
