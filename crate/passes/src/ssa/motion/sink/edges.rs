//! The edges that are to get a block of their own, for instructions to sink into.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_mir::{BlockId, Cursor, Function, InstId, Operand, Probability, Reason, Reg};
use wavemir_target::branch;

use super::super::mobility::{Mobility, is_cheap};

const FOR_SINKING: Reason =
    Reason::new("This edge gets a block of its own, for instructions whose results only it needs.");

/// A cheap instruction is worth a block on an edge that is taken at most this often, in percent.
const RARELY: u64 = 40;

type Edge = (BlockId, BlockId);

#[derive(Default)]
pub struct Edges {
    considered: FxHashSet<Edge>,
    /// For a value and a block, the first block from which it would have sunk there.
    first_offers: FxHashMap<(Reg, BlockId), BlockId>,
    /// With repeats.
    wanted: Vec<Edge>,
}

impl Edges {
    /// Gives what keeps the instruction in its block, should no later round move it.
    pub fn consider(
        &mut self,
        f: &Function,
        mobility: &Mobility,
        inst: InstId,
        to: BlockId,
        is_for_phis: bool,
    ) -> &'static str {
        let from = f[inst].block;
        let Mobility { dominators, loops, .. } = mobility;
        // The new block must come before every read.
        let can_split = |from: BlockId| {
            f[from].has_successor(to)
                && !(loops.is_header(to) && loops.innermost(from) == loops.innermost(to))
                && (is_for_phis
                    || f[to].preds().all(|it| it == from || dominators.dominates(to, it)))
        };
        let mut other = None;
        let is_worth = !self.considered.insert((from, to))
            || !f[inst].is_copy() && !is_cheap(&f[inst])
            || {
                other = self.earlier_offer(f, inst, to);
                other.is_some()
            }
            || is_rare(f, from, to)
            || frees_input(f, inst);
        if !is_worth {
            return "it would need a new block on an edge, and is too cheap to be worth one";
        }
        if can_split(from) && other.is_none_or(can_split) {
            self.wanted.extend([from].into_iter().chain(other).map(|from| (from, to)));
            return "it would need a new block on an edge, and this block's branches cannot be rewritten for one";
        }
        "it cannot go into the block where paths join before its readers, and no new block on an edge would serve"
    }

    /// Another block from which a copy of the same value would have sunk there.
    fn earlier_offer(&mut self, f: &Function, inst: InstId, to: BlockId) -> Option<BlockId> {
        f[inst].defs().filter_map(Operand::reg).find_map(|reg| {
            let copied =
                |reg: &Reg| Some(&f[f.def(reg.virt()?)?]).filter(|it| it.is_copy())?.source().reg();
            let origin =
                std::iter::successors(Some(reg), copied).take(f.vregs().len() + 1).last()?;
            let earlier = self.first_offers.get(&(origin, to)).copied();
            self.first_offers.entry((origin, to)).or_insert(f[inst].block);
            earlier
        })
    }

    /// Gives whether it split any.
    pub fn split(self, f: &mut Cursor<'_>) -> bool {
        let blocks = f.block_id_count();
        for (from, to) in self.wanted {
            if f[from].has_successor(to)
                && let Some(middle) = branch::split_edge(&mut f.because(&FOR_SINKING), from, to)
            {
                f.replace_phi_predecessor(to, from, middle);
            }
        }
        f.block_id_count() != blocks
    }
}

fn is_rare(f: &Function, from: BlockId, to: BlockId) -> bool {
    let mut edges = f[from].succs().zip(f[from].probabilities());
    edges.any(|(block, chance)| block == to && chance.0 <= Probability::ratio(RARELY, 100).0)
}

/// Whether the instruction that makes one of its inputs could then sink too.
fn frees_input(f: &Function, inst: InstId) -> bool {
    let mut inputs =
        f[inst].uses().filter_map(Operand::virt).filter(|&reg| f.only_use(reg).is_some());
    inputs.any(|reg| f.def(reg).is_some_and(|def| f[def].block == f[inst].block))
}
