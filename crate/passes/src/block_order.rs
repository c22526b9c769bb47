//! `order-blocks`: orders the blocks so that most jumps become fall-throughs. It is of our own design.
//!
//! Branches skip blocks that only jump on. Then each block is followed by a successor all of whose
//! forward predecessors are placed, which keeps every skipped region in one piece.

use wavemir_isa::op;
use wavemir_mir::analysis::reverse_post_order;
use wavemir_mir::{BlockId, Cursor, Function, SideTable};
use wavemir_target::branch::{self, Branches};

use crate::{Context, Outcome};

pub fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let blocks: Vec<BlockId> = f.blocks().collect();
    let can_move = |&block: &BlockId| {
        f[block].successors.is_empty()
            || branch::analyze(f, block).is_some() && !f[block].label.is_address_taken
    };
    if !blocks.iter().all(can_move) {
        return Ok(());
    }
    blocks.iter().for_each(|&block| make_jump_explicit(f, block));
    blocks.iter().skip(1).for_each(|&block| bypass_if_empty(f, block));
    let order = order(f);
    order.windows(2).for_each(|pair| f.move_block(pair[1], Some(pair[0])));
    while let Some(unreachable) = order.last().and_then(|&last| f[last].next) {
        f.erase_block(unreachable);
    }
    order.into_iter().for_each(|block| branch::update_for_layout(f, block, None));
    f.renumber_blocks();
    Ok(())
}

fn make_jump_explicit(f: &mut Cursor<'_>, block: BlockId) {
    let next = f[block].next.filter(|&next| f[block].has_successor(next));
    if let Some(branches) =
        branch::analyze(f, block).filter(|branches| branches.jump.is_none() && next.is_some())
    {
        branch::rewrite(f, block, Branches { jump: next, ..branches });
    }
}

fn bypass_if_empty(f: &mut Cursor<'_>, block: BlockId) {
    let is_empty =
        f.insts(block).all(|inst| matches!(f[inst].opcode, op::S_BRANCH | op::IMPLICIT_DEF));
    let Some(target) = f[block].succs().next().filter(|&target| is_empty && target != block) else {
        return;
    };
    for from in f[block].predecessors.clone() {
        f.redirect_branches(from, block, target);
        if f[from].successors.len() == 1 {
            branch::rewrite(f, from, Branches { condition: None, jump: Some(target) });
        }
    }
    f.erase_block(block);
}

fn order(f: &Function) -> Vec<BlockId> {
    let reachable = reverse_post_order(f);
    let mut position = SideTable::filled_with(usize::MAX);
    reachable.iter().enumerate().for_each(|(index, &block)| position[block] = index);
    let mut waiting = SideTable::<BlockId, usize>::default();
    reachable.iter().for_each(|&block| {
        waiting[block] = f[block].preds().filter(|&from| position[from] < position[block]).count()
    });
    let (mut placed, mut ready) = (Vec::with_capacity(reachable.len()), Vec::from_iter(f.entry()));
    while let Some(block) = ready.pop() {
        placed.push(block);
        // The last one pushed comes next: the target of the jump, rather than of the condition.
        let jump = branch::analyze(f, block).and_then(|branches| branches.jump);
        for next in f[block]
            .succs()
            .filter(|&next| Some(next) != jump)
            .chain(jump)
            .filter(|&next| position[next] > position[block])
        {
            waiting[next] -= 1;
            ready.extend((waiting[next] == 0).then_some(next));
        }
    }
    placed
}
