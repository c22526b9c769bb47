//! `early-tailduplication`: copies a short block into all its predecessors, in SSA form.

mod values;

use wavemir_isa::Trait;
use wavemir_mir::{BlockId, Cursor, Function, InstId, Operand, PhiInput, Reason, VReg, Value};

use super::duplicate::{self, COPIED, LONGEST};
use super::flow::{Flow, MOST_ROUNDS};
use crate::{Context, Flag, Needs, Outcome, Pass};
use values::Copies;

pub const PASS: Pass = Pass::new(
    "early-tailduplication",
    "Copies a short block into all the blocks that lead to it, and keeps SSA form.",
    run,
)
.needs(Needs::SSA.union(Needs::LISTED_EDGES))
.optimization()
.flags(&[&Flag::removal("disable-early-taildup"), &LONGEST]);

const NEW_EDGES: Reason = Reason::new(
    "The predecessors of a short block now lead here themselves, so the PHI has an input for each.",
);

/// Along a row of short blocks, each hands all its predecessors on. This bounds the growth.
const COPIES_PER_BLOCK: usize = 16;

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let Some(mut flow) = Flow::new(f) else { return Ok(()) };
    let longest = duplicate::longest(&flow, context);
    let mut copies_left = flow.f.blocks().count() * COPIES_PER_BLOCK;
    flow.cut_detours();
    for _ in 0..MOST_ROUNDS {
        let mut is_changed = false;
        for block in flow.f.blocks().skip(1).collect::<Vec<_>>() {
            if !is_candidate(&flow, block, longest) {
                continue;
            }
            let count = flow.f[block].predecessors.len();
            if let Some(target) = flow.passes_on_to(block) {
                is_changed |= bypass(&mut flow, block, target);
            } else if count <= copies_left && can_dissolve(&flow, block) {
                dissolve(&mut flow, block);
                copies_left -= count;
                is_changed = true;
            }
        }
        if !is_changed {
            break;
        }
    }
    flow.finish();
    Ok(())
}

fn is_candidate(flow: &Flow<'_>, block: BlockId, longest: u32) -> bool {
    let f = &flow.f;
    // A call or a return grows into much more code once the frame is laid out.
    let is_costly = |inst| f.has(inst, Trait::CALL) || f.has(inst, Trait::RETURN);
    !f[block].predecessors.is_empty()
        && !flow.falls_through(block)
        && duplicate::is_worth_copying(flow, block, longest)
        && !flow.body(block).any(is_costly)
        && inputs_from(f, block).all(|input| input.value.sub.is_whole())
}

/// What the PHIs of its successors take from a block.
fn inputs_from(f: &Function, block: BlockId) -> impl Iterator<Item = PhiInput> {
    let phis = f[block].succs().flat_map(|next| f.phis(next));
    phis.filter_map(move |phi| f.phi_inputs(phi).find(|input| input.from == block))
}

fn bypass(flow: &mut Flow<'_>, block: BlockId, target: BlockId) -> bool {
    let takers = duplicate::bypass(flow, block, target);
    if takers.is_empty() {
        return false;
    }
    let is_gone = flow.f[block].predecessors.is_empty() && !flow.is_pinned(block);
    hand_on_inputs(&mut flow.f, block, &takers, is_gone, &|_, value| value);
    flow.erase_if_unreached(block);
    true
}

/// Whether every predecessor can take a copy, so that the block itself goes.
fn can_dissolve(flow: &Flow<'_>, block: BlockId) -> bool {
    let f = &flow.f;
    let has_classes =
        |inst: InstId| f[inst].defs().filter_map(Operand::virt).all(|reg| f[reg].class().is_some());
    !flow.is_pinned(block)
        && f[block].preds().all(|from| flow.can_continue(from))
        && f.insts(block).all(has_classes)
}

fn dissolve(flow: &mut Flow<'_>, block: BlockId) {
    let mut takers: Vec<_> = flow.f[block].preds().collect();
    // The block above comes last, which shows in the order of the inputs of PHIs.
    takers.sort_by_cached_key(|&taker| flow.f[taker].next == Some(block));
    let body: Vec<_> = flow.body(block).filter(|&inst| !flow.f[inst].is_phi()).collect();
    let edges: Vec<_> = flow.f[block].succs().zip(flow.f[block].probabilities()).collect();
    let mut copies = Copies::of(&flow.f, block);
    for &taker in &takers {
        flow.open_end(taker, &COPIED);
        copies.add(&mut flow.f, taker, &body);
        edges.iter().for_each(|&(next, odds)| flow.f.add_successor_with(taker, next, odds));
        flow.ends[taker] = flow.ends[block];
    }
    hand_on_inputs(&mut flow.f, block, &takers, true, &|taker, reg| copies.name_in(taker, reg));
    flow.erase_if_unreached(block);
    copies.rebuild_ssa(&mut flow.f);
}

/// Gives the PHIs after `block` an input from each taker. `name_in` says what it calls a value.
fn hand_on_inputs(
    f: &mut Cursor<'_>,
    block: BlockId,
    takers: &[BlockId],
    is_gone: bool,
    name_in: &dyn Fn(BlockId, VReg) -> VReg,
) {
    let f = &mut f.because(&NEW_EDGES);
    for input in inputs_from(f, block).collect::<Vec<_>>() {
        let (phi, Some(reg)) = (input.site.inst, input.value.virt()) else { continue };
        if is_gone {
            let repeated = f.phi_inputs(phi).filter(|it| it.from == block).skip(1);
            for other in repeated.collect::<Vec<_>>().into_iter().rev() {
                f.remove_operand(other.block_site());
                f.remove_operand(other.site);
            }
            f.set_reg(input.site, name_in(takers[0], reg));
            f.set_operand(input.block_site(), Value::Block(takers[0]).into());
        }
        for &taker in &takers[usize::from(is_gone)..] {
            f.add_operand(phi, values::reading(name_in(taker, reg), &input.value));
            f.add_operand(phi, Value::Block(taker).into());
        }
    }
}
