//! Removes the blocks that the entry cannot reach, and PHIs that are left with one input.

use wavemir_analysis::depth_first;
use wavemir_isa::op;
use wavemir_mir::{BlockId, Cursor, IdSet, InstId, NewInst, Reason};

use crate::{Context, Outcome, Pass};

pub const PASS: Pass =
    Pass::new("unreachable-mbb-elimination", "Removes blocks that the entry cannot reach.", run)
        .left_out_at_o0();

pub const UNREACHABLE: Reason = Reason::new("No path from the entry reaches this block.");
const SINGLE_INPUT: Reason =
    Reason::new("The PHI has only one input, which now stands for its result.").overriding();
const UNREACHABLE_INPUT: Reason =
    Reason::new("An input came from a block that no path from the entry reaches.");
const READS_INPUT: Reason =
    Reason::new("{related} had only one input, so it names that instead: {new}.");

pub fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let reached: IdSet<BlockId> = depth_first(f).into_iter().collect();
    let (kept, lost): (Vec<_>, Vec<_>) = f.blocks().partition(|&block| reached.contains(block));
    lost.iter().for_each(|&block| f.because(&UNREACHABLE).erase_block(block));
    for block in kept {
        for phi in f.phis(block).collect::<Vec<_>>() {
            let stale = f.phi_inputs(phi).filter(|input| f[input.from].is_erased);
            for input in stale.collect::<Vec<_>>().into_iter().rev() {
                f.because(&UNREACHABLE_INPUT).remove_operand(input.block_site());
                f.because(&UNREACHABLE_INPUT).remove_operand(input.site);
            }
            if f[phi].operands.len() == 3 {
                fold(&mut f.because(&SINGLE_INPUT), phi);
            }
        }
    }
    f.renumber_blocks();
    Ok(())
}

fn fold(f: &mut Cursor<'_>, phi: InstId) {
    let (result, input) = (f[phi].result(), f[phi].source());
    let (Some(to), Some(from)) = (result.virt(), input.virt()) else { return };
    if to == from {
        return;
    }
    if input.sub.is_whole()
        && f[to].class().is_some_and(|class| f.constrain_class(from, class).is_some())
        && !input.is_undef()
    {
        f.replace_reg(to, from, READS_INPUT.about(phi));
    } else {
        let at = f.after_phis(f[phi].block);
        f.insert(
            at,
            NewInst::new(op::COPY).def(to).operand(input).location(f[phi].location).replacing(phi),
        );
    }
    f.erase(phi);
}
