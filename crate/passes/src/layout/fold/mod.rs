//! `branch-folder`: shares what blocks have in common, and drops the branches and blocks that do nothing.

mod branches;
mod heads;
mod merge;
mod tails;

use wavemir_mir::Cursor;
use wavemir_target::Reserved;

use super::flow::{Flow, MOST_ROUNDS};
use super::nest::Nest;
use crate::{Context, Flag, FlagValues, Needs, Outcome, Pass};
use tails::Tails;

pub const PASS: Pass = Pass::new(
    "branch-folder",
    "Shares equal ends and starts of blocks, and drops needless branches and blocks.",
    run,
)
.needs(Needs::NO_PHIS.union(Needs::LISTED_EDGES))
.optimization()
.flags(&[&Flag::removal("disable-branch-fold"), &SHARES_TAILS, &SHORTEST_TAIL, &MOST_COMPARED]);

const SHARES_TAILS: Flag =
    Flag::switch("enable-tail-merge", "Whether blocks with equal ends share one", true);
const SHORTEST_TAIL: Flag = Flag::number(
    "tail-merge-size",
    "The fewest equal instructions that are worth a jump to share them",
    3,
    0..=u32::MAX,
);
const MOST_COMPARED: Flag = Flag::number(
    "tail-merge-threshold",
    "The most predecessors of a block whose ends are compared",
    150,
    0..=1000,
);

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let Some(mut flow) = Flow::new(f) else { return Ok(()) };
    if flow.f.entry() == flow.f.last_block() {
        return Ok(());
    }
    let (mut nest, reserved) = (Nest::new(&flow.f), Reserved::of(&flow.f));
    let shortest = context.flags.number(&SHORTEST_TAIL);
    let mut tails = Tails::new(&context.flags, &reserved, shortest, false);
    for _ in 0..MOST_ROUNDS {
        let is_changed = tails.share(&mut flow, &mut nest)
            | branches::simplify(&mut flow)
            | heads::hoist(&mut flow, &reserved);
        if !is_changed {
            break;
        }
    }
    flow.finish();
    Ok(())
}

/// Shares the ends that the layout has made worth it. Gives whether there were any.
pub(super) fn after_placement(
    flow: &mut Flow<'_>,
    nest: &mut Nest,
    flags: &FlagValues,
    shortest: u32,
) -> bool {
    let reserved = Reserved::of(&flow.f);
    let mut tails = Tails::new(flags, &reserved, shortest, true);
    let mut rounds = 0;
    while rounds < MOST_ROUNDS && tails.share(flow, nest) {
        branches::simplify(flow);
        rounds += 1;
    }
    rounds > 0
}
