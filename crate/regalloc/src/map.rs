//! What the allocator knows of the blocks: how often each runs, and where in it a copy may go.

use std::cell::OnceCell;

use wavemir_analysis::{DisjointSets, Dominators, Frequencies, Loops, Slots};
use wavemir_isa::{Kind, Trait, op, reg};
use wavemir_mir::{At, BlockId, Function, InstId, SideTable, VReg};
use wavemir_target::classes::{is_sgpr, is_sgpr_operand};
use wavemir_target::effects::{after_prologue, is_block_prologue};

/// How far into a block to look for the instruction that switches lanes back on.
const SCALAR_LEAD: usize = 256;

pub struct Map {
    pub dominators: Dominators,
    pub loops: Loops,
    pub frequencies: Frequencies,
    junctions: OnceCell<Junctions>,
    depth_first_ranks: OnceCell<SideTable<BlockId, u32>>,
}

/// Edges that share a block at either end meet in a junction. A value is in one place on all of them.
pub struct Junctions {
    /// The one before each block, and the one after it.
    pub around: SideTable<BlockId, [usize; 2]>,
    pub blocks: Vec<Vec<BlockId>>,
}

impl Map {
    pub fn new(f: &Function) -> Self {
        let dominators = Dominators::new(f);
        let loops = Loops::new(f, &dominators);
        let (junctions, depth_first_ranks) = Default::default();
        Self {
            frequencies: Frequencies::new(f, &loops),
            dominators,
            loops,
            junctions,
            depth_first_ranks,
        }
    }

    pub fn junctions(&self, f: &Function) -> &Junctions {
        self.junctions.get_or_init(|| {
            let mut sets = DisjointSets::new(2 * f.block_id_count());
            for block in f.blocks() {
                f[block]
                    .succs()
                    .for_each(|next| sets.join(2 * block.index() + 1, 2 * next.index()));
            }
            let mut junctions = Junctions { around: SideTable::default(), blocks: Vec::new() };
            let mut numbers = vec![None; 2 * f.block_id_count()];
            for block in f.blocks() {
                for side in 0..2 {
                    let number =
                        *numbers[sets.find(2 * block.index() + side)].get_or_insert_with(|| {
                            junctions.blocks.push(Vec::new());
                            junctions.blocks.len() - 1
                        });
                    junctions.around[block][side] = number;
                    if junctions.blocks[number].last() != Some(&block) {
                        junctions.blocks[number].push(block);
                    }
                }
            }
            junctions
        })
    }

    /// A block comes after those that dominate it, and is followed by those that it dominates.
    pub fn depth_first_rank(&self, block: BlockId) -> u32 {
        let ranks = self.depth_first_ranks.get_or_init(|| {
            let mut ranks = SideTable::filled_with(u32::MAX);
            self.dominators
                .pre_order()
                .into_iter()
                .zip(0..)
                .for_each(|(it, rank)| ranks[it] = rank);
            ranks
        });
        ranks[block]
    }

    /// Parts instructions into those that another of them always comes before, and the rest.
    pub fn dominated(&self, f: &Function, slots: &Slots, insts: &[InstId]) -> [Vec<InstId>; 2] {
        let mut insts = insts.to_vec();
        insts.sort_by_cached_key(|&inst| (self.depth_first_rank(f[inst].block), slots.of(inst)));
        let (mut dominated, mut leading) = (Vec::new(), Vec::<InstId>::new());
        for inst in insts {
            match leading.last() {
                Some(&above) if self.dominators.dominates(f[above].block, f[inst].block) => {
                    dominated.push(inst)
                }
                _ => leading.push(inst),
            }
        }
        [dominated, leading]
    }
}

/// The first place in a block at which a value can be copied or stored. A vector must wait until
/// the lanes that a branch switched off are on again.
pub fn top_of(f: &Function, block: BlockId, value: VReg) -> At {
    let is_vector = !is_sgpr(f, value);
    let top = after_prologue(f, block, is_vector);
    // Scalar code that an earlier run has added may stand before the instruction that does it.
    let is_scalar = |&inst: &InstId| {
        let is_copy = f[inst].is_copy() && is_sgpr_operand(f, &f[inst].result());
        let is_meta = f[inst].is_debug() || f[inst].opcode == op::IMPLICIT_DEF;
        let is_plain =
            f[inst].is(Kind::SALU | Kind::SMEM) && !f.has(inst, Trait::TERMINATOR | Trait::CALL);
        !f[inst].operands.iter().any(|it| it.is(value))
            && (is_copy || is_meta || is_plain || is_block_prologue(f, inst))
    };
    let widens = |&inst: &InstId| {
        matches!(f[inst].opcode, op::S_OR_B32 | op::S_OR_B64) && f[inst].writes(reg::EXEC)
            || matches!(f[inst].opcode, op::S_OR_SAVEEXEC_B32 | op::S_OR_SAVEEXEC_B64)
    };
    let lead = f.forward_from(f.neighbours(top).2).take(if is_vector { SCALAR_LEAD } else { 0 });
    lead.take_while(is_scalar).filter(widens).last().map_or(top, |inst| f.in_order(At::After(inst)))
}
