//! The first step of `machine-cse`: what two blocks on one path compute is computed above both.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;
use wavemir_analysis::{Frequencies, UnitSet};
use wavemir_isa::Trait;
use wavemir_mir::{BlockId, Cursor, Function, InstId, NewInst, Operand, Reason, RegFlags};

use super::common::{pays, stay_unchanged};
use super::expression::{Expression, is_pure};
use super::mobility::{Mobility, crosses_lanes, is_cheap};

const ABOVE_BOTH: Reason = Reason::new(
    "Two blocks below compute this, and one path can pass both, so it is computed here for them to share.",
);

/// After so many blocks, a path is assumed.
const MOST_BLOCKS: usize = 32;

pub fn compute_above(f: &mut Cursor<'_>, mobility: &Mobility) {
    // Only what came from blocks of the IR is moved.
    if f.blocks().filter(|&block| f[block].label.ir_block.is_some()).count() < 2 {
        return;
    }
    let frequencies = Frequencies::new(f, &mobility.loops);
    let mut seen_in = FxHashMap::<Expression, BlockId>::default();
    let mut pending: Vec<BlockId> = f.entry().into_iter().collect();
    while let Some(block) = pending.pop() {
        pending.extend(&mobility.children[block]);
        for inst in f.top_level(block).filter(|&inst| is_candidate(f, inst)).collect::<Vec<_>>() {
            let mut entry = match seen_in.entry(Expression::of(&f[inst])) {
                Entry::Occupied(entry) => entry,
                vacant => {
                    vacant.or_insert(block);
                    continue;
                }
            };
            let other = *entry.get();
            let Some(above) = mobility.dominators.nearest_common(block, other) else { continue };
            let is_worth = above != other
                && (f.ir.has_attribute("minsize")
                    || frequencies.of(above)
                        <= (frequencies.of(block) + frequencies.of(other)) * (1.0 + 1e-9))
                && [block, other].iter().all(|&it| f[it].label.ir_block.is_some())
                && (may_reach(f, other, block) || may_reach(f, block, other));
            let Some(result) = f[inst].result_vreg().filter(|_| is_worth) else { continue };
            if can_go(f, mobility, inst, above) && pays(f, inst, result, above, None) {
                let (at, twin) = (f.before_terminators(above), f.new_vreg_like(result));
                let inputs = f[inst].operands[1..].iter().map(|it| it.without(RegFlags::KILL));
                let new = NewInst::new(f[inst].opcode).def(twin).operands(inputs).complete();
                let new = new.like(&f[inst]).location(None);
                f.because(&ABOVE_BOTH).insert(at, new);
                entry.insert(above);
            }
        }
    }
}

fn is_candidate(f: &Function, id: InstId) -> bool {
    let inst = &f[id];
    inst.defs().count() == 1
        && inst[0].is_def()
        && inst[0].virt().is_some()
        && !is_cheap(inst)
        && !inst.may_load()
        && !inst.has(Trait::NOT_DUPLICABLE)
        && !crosses_lanes(inst)
        && is_pure(f, inst)
}

/// Whether its inputs are there at the end of the block.
fn can_go(f: &Function, mobility: &Mobility, inst: InstId, above: BlockId) -> bool {
    let read: UnitSet = f[inst].uses().filter_map(Operand::phys).collect();
    let is_late = |def: InstId| f[def].block == above && f[def].has(Trait::TERMINATOR);
    let changes = |it: InstId| mobility.pinning_reads(f, inst).any(|reg| f[it].writes(reg));
    let is_kept = |first: InstId| !changes(first) && stay_unchanged(f, first, inst, &read);
    !f[inst].uses().filter_map(|it| f.def(it.virt()?)).any(is_late)
        && (read.units().next().is_none() || f.first_terminator(above).is_some_and(is_kept))
}

fn may_reach(f: &Function, from: BlockId, to: BlockId) -> bool {
    let (mut seen, mut next) = (vec![from], 0);
    while let Some(&block) = seen.get(next) {
        if block == to || seen.len() >= MOST_BLOCKS {
            return true;
        }
        next += 1;
        for successor in f[block].succs() {
            seen.extend((!seen.contains(&successor)).then_some(successor));
        }
    }
    false
}
