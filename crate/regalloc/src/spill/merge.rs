//! After all spilling: pieces of one value may each have stored it, where one store would do.

use rustc_hash::FxHashMap;
use wavemir_analysis::Slot;
use wavemir_isa::PhysReg;
use wavemir_mir::{BlockId, Cursor, Function, InstId, Operand, Reason, VReg};

use super::siblings::STORED_ALREADY;
use crate::Outcome;
use crate::board::Board;
use crate::numbering::Side;

/// One store stands in for several unless it would run this much more often.
const ALLOWANCE: f64 = 0.9;

const MOVED_UP: Reason = Reason::new(
    "The value is stored once in an earlier block, which runs less often than its later stores did.",
);

/// The stores that are kept below a block of the dominator tree, and how often they run.
#[derive(Default)]
struct Subtree {
    old: Vec<InstId>,
    new: Vec<(BlockId, VReg)>,
    cost: f64,
}

pub fn merge_stores(f: &mut Cursor<'_>, board: &mut Board) -> Outcome {
    for founder in board.families.spilt.clone() {
        let family = board.families.of(founder).expect("it has a slot");
        if family.stores.is_empty() || family.members.len() == 1 {
            continue;
        }
        let stores = family.stores.iter().copied().filter(|&store| !f[store].is_erased);
        // A store may have taken the place of the copy that set the value.
        let after = |store| board.slots().of(store).register();
        let value_of = |store| Some((family.life.whole.value_at(after(store))?, store));
        let mut stores: Vec<(Slot, InstId)> = stores.filter_map(value_of).collect();
        stores.sort_unstable();
        for group in stores.chunk_by(|a, b| a.0 == b.0) {
            let insts: Vec<InstId> = group.iter().map(|it| it.1).collect();
            merge_value(f, board, founder, group[0].0, &insts)?;
        }
    }
    Ok(())
}

fn merge_value(
    f: &mut Cursor<'_>,
    board: &mut Board,
    founder: VReg,
    value: Slot,
    stores: &[InstId],
) -> Outcome {
    let [dominated, leading] = board.map.dominated(f, board.slots(), stores);
    let best = cheapest_places(f, board, founder, value, &leading);
    if dominated.is_empty() && best.new.is_empty() {
        return Ok(());
    }
    board.keep_slot_for_value_at(founder, value);
    let slot = board.families.of(founder).and_then(|family| family.slot).expect("it was stored");
    for &(block, holder) in &best.new {
        let (at, store) = (f.before_terminators(block), slot.access(f, Operand::read(holder)));
        board.insert(&mut f.because(&MOVED_UP), at, store, Side::Early)?;
    }
    let moved = leading.into_iter().filter(|store| !best.old.contains(store));
    let mut shortened = Vec::new();
    for (why, store) in
        dominated.into_iter().map(|it| (&STORED_ALREADY, it)).chain(moved.map(|it| (&MOVED_UP, it)))
    {
        shortened.extend(board.erase(&mut f.because(why), store));
    }
    board.trim_in_place(f, &shortened);
    Ok(())
}

/// Walks up the dominator tree, from the stores to the block that sets the value.
fn cheapest_places(
    f: &Function,
    board: &Board,
    founder: VReg,
    value: Slot,
    stores: &[InstId],
) -> Subtree {
    let (map, root) = (&board.map, board.slots().block_at(value));
    let mut subtrees = FxHashMap::<BlockId, Subtree>::default();
    let mut work = std::collections::BTreeSet::new();
    for &store in stores {
        let block = f[store].block;
        subtrees.insert(
            block,
            Subtree { old: vec![store], new: Vec::new(), cost: map.frequencies.of(block) },
        );
        work.insert((map.depth_first_rank(block), block));
    }
    let unchanged = || Subtree { old: stores.to_vec(), ..Subtree::default() };
    while let Some((_, block)) = work.pop_last() {
        let mut own = subtrees.remove(&block).expect("it was put with its block");
        let (frequency, count) = (map.frequencies.of(block), own.old.len() + own.new.len());
        if own.cost > frequency * if count > 1 { ALLOWANCE } else { 1.0 }
            && let Some(holder) = holder_at_end(f, board, founder, value, block)
        {
            own = Subtree { old: Vec::new(), new: vec![(block, holder)], cost: frequency };
        }
        if block == root {
            return if work.is_empty() { own } else { unchanged() };
        }
        board.spend(1 + count);
        let Some(parent) = map.dominators.parent(block).filter(|_| board.effort.get() > 0) else {
            break;
        };
        let above = subtrees.entry(parent).or_default();
        above.old.append(&mut own.old);
        above.new.append(&mut own.new);
        above.cost += own.cost;
        work.insert((map.depth_first_rank(parent), parent));
    }
    unchanged()
}

/// A register that has all of the value, where the block's terminators begin.
fn holder_at_end(
    f: &Function,
    board: &Board,
    founder: VReg,
    value: Slot,
    block: BlockId,
) -> Option<VReg> {
    let (family, slots) = (board.families.of(founder)?, board.slots());
    let at =
        f.first_terminator(block).map_or(slots.end_of(block).previous(), |first| slots.of(first));
    board.spend(family.members.len());
    let has_it = |&reg: &VReg| {
        board.homes[reg] != PhysReg::NONE
            && board.lives[reg].lanes_at(at).contains(family.class.lanes())
    };
    family
        .members
        .iter()
        .copied()
        .find(has_it)
        .filter(|_| family.life.whole.value_at(at) == Some(value))
}
