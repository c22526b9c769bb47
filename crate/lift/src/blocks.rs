//! Cuts a run of instructions into blocks, and joins them as its branches say.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{Trait, op};
use wavemir_mir::{At, BlockId, Cursor, InstId, Operand, Value};

use crate::instruction::{self, Item};

pub(crate) struct LaidOut {
    /// With their offsets.
    pub insts: Vec<(u64, InstId)>,
    /// The branches whose target is no instruction of the run. They lead to the exit.
    pub leaving: Vec<(u64, InstId)>,
}

/// Appends the items to `first`, and to new blocks after it. Control that gets past them goes to
/// `exit`, the block that follows, or else to an empty one.
pub(crate) fn lay_out(
    f: &mut Cursor<'_>,
    first: BlockId,
    items: Vec<Item>,
    exit: Option<BlockId>,
) -> LaidOut {
    let targets: FxHashSet<u64> = items.iter().filter_map(|item| Some(item.jump?.0)).collect();
    let (mut block, mut blocks, mut starts) = (first, vec![first], FxHashMap::default());
    let (mut insts, mut jumps) = (Vec::with_capacity(items.len()), Vec::new());
    for Item { offset, new, jump } in items {
        let last = f[block].last.map(|last| f[last].opcode);
        let is_ended = last.is_some_and(|last| {
            last.has(Trait::TERMINATOR) && (last.has(Trait::BARRIER) || new.opcode != op::S_BRANCH)
        });
        if is_ended || targets.contains(&offset) {
            block = f.new_block(Some(block));
            blocks.push(block);
            starts.insert(offset, block);
        }
        let id = instruction::insert(f, At::End(block), new);
        insts.push((offset, id));
        jumps.extend(jump.map(|jump| (id, jump)));
    }
    let may_go_on = f[block].last.is_some_and(|last| f[last].has(Trait::BRANCH))
        && !f[block].last.is_some_and(|last| f[last].has(Trait::BARRIER));
    let needs_exit = may_go_on || targets.iter().any(|target| !starts.contains_key(target));
    let exit = exit.unwrap_or_else(|| if needs_exit { f.new_block(Some(block)) } else { block });
    let mut leaving = Vec::new();
    for (id, (offset, operand)) in jumps {
        let to = starts.get(&offset).copied().unwrap_or_else(|| {
            leaving.push((offset, id));
            exit
        });
        match operand {
            Some(index) => f.set_operand(id.at(index), Operand::new(Value::Block(to))),
            None => f.add_successor(f[id].block, to),
        }
    }
    for block in blocks {
        f.implied_successors(block).into_iter().for_each(|next| f.add_successor(block, next));
        f.normalize_probabilities(block);
    }
    LaidOut { insts, leaving }
}
