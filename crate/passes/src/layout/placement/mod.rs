//! `block-placement`: orders the blocks so that control mostly falls through, going by probabilities.
//!
//! Blocks are joined into chains, which are never parted again: first each loop, from the innermost
//! out, and then the function.

mod alignment;
mod chains;
mod grow;
mod rotation;
mod successor;

use wavemir_analysis::Dominators;
use wavemir_mir::{BlockId, Cursor, Reason, SideTable};
use wavemir_target::branch::Branches;

use super::flow::Flow;
use super::nest::Nest;
use super::{duplicate, fold};
use crate::{Context, Flag, FlagValues, Needs, Outcome, Pass};
use grow::Placer;

pub const PASS: Pass = Pass::new(
    "block-placement",
    "Orders the blocks so that control mostly falls through, and aligns small loops.",
    run,
)
.needs(Needs::NO_PHIS.union(Needs::LISTED_EDGES))
.optimization()
.flags(&[
    &Flag::removal("disable-block-placement"),
    &COPIES,
    &LONGEST_COPY,
    &SHARES_TAILS,
    &alignment::DISABLED,
]);

const COPIES: Flag = Flag::switch(
    "tail-dup-placement",
    "Whether a short block is copied where that saves taken branches",
    true,
);
const LONGEST_COPY: Flag = Flag::number(
    "tail-dup-placement-threshold",
    "The most instructions in such a block, which `-O3` makes 4",
    2,
    0..=64,
);
const SHARES_TAILS: Flag = Flag::switch(
    "branch-fold-placement",
    "Whether equal ends of blocks are shared once more, when the order is known",
    true,
);

const FALLS_IN: Reason = Reason::new(
    "The block is placed after one that leads to it, so control comes in without a jump.",
);
const FALLS_OUT: Reason = Reason::new(
    "The block is placed before one that it leads to, so control goes on without a jump.",
);
const SET_ASIDE: Reason = Reason::new(
    "The places next to the blocks that lead here, and to those that it leads to, went to others.",
);

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let flags = &context.flags;
    let Some(mut flow) = Flow::new(f).filter(|it| it.f.entry() != it.f.last_block()) else {
        return Ok(());
    };
    let mut nest = Nest::new(&flow.f);
    let longest = longest_copy(&flow, flags);
    let copied = flags.is_on(&COPIES).then(|| match longest {
        0 => flags.number(&duplicate::LONGEST),
        _ => longest,
    });
    place(&mut flow, &nest, copied, true);
    if flags.is_on(&SHARES_TAILS)
        && flow.f.blocks().nth(3).is_some()
        && fold::after_placement(&mut flow, &mut nest, flags, longest + 1)
    {
        place(&mut flow, &nest, copied, false);
    }
    if !flow.favours_size {
        test_likelier_first(&mut flow);
    }
    let favours_size = flow.favours_size;
    flow.finish();
    if !favours_size && !flags.is_on(&alignment::DISABLED) {
        alignment::align_loops(f, &nest);
    }
    Ok(())
}

fn longest_copy(flow: &Flow<'_>, flags: &FlagValues) -> u32 {
    match flags.given(&LONGEST_COPY) {
        _ if flow.favours_size && flags.is_on(&COPIES) => 1,
        None if flags.level == Some(3) => 4,
        _ => flags.number(&LONGEST_COPY),
    }
}

fn place(flow: &mut Flow<'_>, nest: &Nest, longest_copy: Option<u32>, is_first: bool) {
    let post_dominators = Dominators::post(&flow.f);
    let mut placer = Placer::new(flow, nest, &post_dominators, longest_copy);
    if is_first {
        placer.plan_triangles();
    }
    nest.order.iter().for_each(|&id| placer.place_loop(id));
    let order = placer.place_function();
    let mut fell_to = SideTable::<BlockId, Option<BlockId>>::default();
    order.iter().for_each(|&block| fell_to[block] = flow.f[block].next);
    if !flow.f.blocks().eq(order.iter().copied()) {
        for (index, pair) in order.windows(2).enumerate() {
            let (before, block, f) = (pair[0], pair[1], &mut flow.f);
            let reason = match order.get(index + 2) {
                _ if f[before].has_successor(block) => &FALLS_IN,
                Some(&after) if f[block].has_successor(after) => &FALLS_OUT,
                _ => &SET_ASIDE,
            };
            f.because(reason).move_block(block, Some(before));
        }
    }
    order.iter().for_each(|&block| flow.fit(block, fell_to[block]));
}

/// Where neither successor comes next, the likelier one should take one branch and not two.
fn test_likelier_first(flow: &mut Flow<'_>) {
    for block in flow.f.blocks() {
        if let Some(Branches { condition: Some(condition), jump: Some(jump) }) = flow.ends[block]
            && flow.f[block].probability_of(condition.target) < flow.f[block].probability_of(jump)
        {
            let (jump, condition) = (Some(condition.target), Some(condition.reversed(jump)));
            flow.ends[block] = Some(Branches { condition, jump });
        }
    }
}
