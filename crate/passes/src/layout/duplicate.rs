//! `tailduplication`: copies a short block into the predecessors that jump to it.

use wavemir_isa::{Trait, op};
use wavemir_mir::{At, BlockId, Cursor, Function, InstId, Reason};
use wavemir_target::branch::Branches;

use super::flow::{Flow, MOST_ROUNDS};
use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass =
    Pass::new("tailduplication", "Copies a short block into the blocks that jump to it.", run)
        .needs(Needs::NO_PHIS.union(Needs::LISTED_EDGES))
        .optimization()
        .flags(&[&Flag::removal("disable-tail-duplicate"), &LONGEST]);

pub const LONGEST: Flag =
    Flag::number("tail-dup-size", "The most instructions in a block that is copied", 2, 0..=64);

pub(super) const COPIED: Reason =
    Reason::new("The block ends in a copy of its short successor, in place of going there.");
const JOINED: Reason =
    Reason::new("A short block that only one other still leads to becomes the end of that one.");

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let Some(mut flow) = Flow::new(f) else { return Ok(()) };
    let longest = longest(&flow, context);
    flow.cut_detours();
    for _ in 0..MOST_ROUNDS {
        let mut is_changed = false;
        for block in flow.f.blocks().collect::<Vec<_>>() {
            if !flow.falls_through(block) && is_worth_copying(&flow, block, longest) {
                is_changed |= !spread(&mut flow, block, None).is_empty();
            }
        }
        if !is_changed {
            break;
        }
    }
    flow.finish();
    Ok(())
}

pub(super) fn longest(flow: &Flow<'_>, context: &Context) -> u32 {
    if flow.favours_size { 1 } else { context.flags.number(&LONGEST) }
}

pub(super) fn is_worth_copying(flow: &Flow<'_>, block: BlockId, longest: u32) -> bool {
    let (f, ends) = (&flow.f, flow.ends[block]);
    if f[block].has_successor(block) || ends.is_none() && flow.falls_through(block) {
        return false;
    }
    let mut length = ends.map_or(0, |it| it.condition.iter().count() + it.jump.iter().count());
    let fits = flow.body(block).all(|head| {
        length += match f[head].opcode {
            op::BUNDLE => f.bundle(head).count() - 1,
            op::PHI => 0,
            opcode => usize::from(!opcode.has(Trait::META)),
        };
        length <= longest as usize && f.bundle(head).all(|inst| can_be_copied(f, inst))
    });
    fits && length <= longest as usize
}

fn can_be_copied(f: &Function, id: InstId) -> bool {
    let inst = &f[id];
    (!inst.has(Trait::NOT_DUPLICABLE) || inst.opcode == op::CFI_INSTRUCTION)
        && !inst.is_convergent()
        && inst.opcode != op::INLINEASM_BR
}

/// Gives the predecessors that now do the block's work. It is erased if none is left.
///
/// `before` will come just before it in the layout, if that is to change.
pub(super) fn spread(flow: &mut Flow<'_>, block: BlockId, before: Option<BlockId>) -> Vec<BlockId> {
    let takers = match flow.passes_on_to(block) {
        Some(target) => bypass(flow, block, target),
        None => copy(flow, block, before),
    };
    if !takers.is_empty() {
        flow.erase_if_unreached(block);
    }
    takers
}

/// Sends the predecessors of a block that only passes control on straight to its target.
pub(super) fn bypass(flow: &mut Flow<'_>, block: BlockId, target: BlockId) -> Vec<BlockId> {
    // A PHI could not tell two edges from one block apart.
    let has_phis = flow.f.phis(target).next().is_some();
    let takes = |&from: &BlockId| {
        flow.ends[from].is_some() && !(has_phis && flow.f[from].has_successor(target))
    };
    let takers: Vec<_> = flow.f[block].preds().filter(takes).collect();
    for &from in &takers {
        let next = flow.f[from].next;
        flow.ends[from] = flow.ends[from].map(|ends| Branches { jump: ends.jump.or(next), ..ends });
        flow.redirect(from, block, target);
        flow.ends[from] = flow.ends[from].map(|ends| Branches {
            condition: ends.condition.filter(|it| Some(it.target) != ends.jump),
            jump: ends.jump.filter(|&it| Some(it) != next),
        });
    }
    takers
}

fn copy(flow: &mut Flow<'_>, block: BlockId, before: Option<BlockId>) -> Vec<BlockId> {
    let fell_to = flow.f[block].next.filter(|_| flow.falls_through(block));
    let before = before.or(flow.f[block].prev);
    let body: Vec<_> = flow.body(block).collect();
    let takes = |&from: &BlockId| Some(from) != before && flow.can_continue(from);
    let mut takers: Vec<_> = flow.f[block].preds().filter(takes).collect();
    for &taker in &takers {
        flow.open_end(taker, &COPIED);
        for &head in &body {
            flow.f.because(&COPIED).duplicate(head, At::End(taker));
            if flow.f[head].defs().any(|def| def.virt().is_some()) {
                flow.f.properties.is_ssa = false;
            }
        }
        let edges: Vec<_> = flow.f[block].succs().zip(flow.f[block].probabilities()).collect();
        edges.into_iter().for_each(|(next, odds)| flow.f.add_successor_with(taker, next, odds));
        flow.ends[taker] = flow.ends[block];
    }
    if let Some(before) = before
        && flow.f[block].predecessors[..] == [before]
        && flow.can_continue(before)
        && !flow.is_pinned(block)
    {
        flow.absorb(before, block, &JOINED);
        takers.push(before);
    }
    if fell_to.is_some() {
        takers.iter().for_each(|&taker| flow.fit(taker, fell_to));
    }
    takers
}
