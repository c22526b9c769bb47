//! Chooses the block that an instruction should sink to.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_analysis::{Dominators, Frequencies};
use wavemir_isa::op;
use wavemir_mir::{BlockId, Clause, Function, InstId, Operand, Ruling, Site, VReg, ensure};

use super::super::mobility::Mobility;
use super::super::pressure::{self, Dwords};
use super::may_write_memory;

/// How many blocks ahead it looks for a gain.
const MOST_STEPS: usize = 64;

pub struct Targets {
    pub mobility: Mobility,
    post_dominators: Dominators,
    frequencies: Frequencies,
    limit: Dwords,
    peaks: FxHashMap<BlockId, Dwords>,
    stores: FxHashMap<(BlockId, BlockId), bool>,
}

impl Targets {
    pub fn new(f: &Function) -> Self {
        let mobility = Mobility::new(f);
        Self {
            post_dominators: Dominators::post(f),
            frequencies: Frequencies::new(f, &mobility.loops),
            mobility,
            limit: Dwords::limit(f),
            peaks: FxHashMap::default(),
            stores: FxHashMap::default(),
        }
    }

    pub fn forget_pressure(&mut self) {
        self.peaks = FxHashMap::default();
    }

    /// The block, and whether only its PHIs read a result, so that it belongs on the edge.
    pub fn find(&mut self, f: &Function, inst: InstId, from: BlockId) -> Ruling<(BlockId, bool)> {
        let results: Vec<VReg> = f[inst].defs().filter_map(Operand::virt).collect();
        let mut readers = results.iter().flat_map(|&reg| f.uses(reg)).map(|site| site.inst);
        if let Some(reader) = readers.find(|&it| f[it].block == from && !f[it].is_phi()) {
            return Err(Clause::about("{related} reads its result in this block", reader));
        }
        self.mobility.check_physical(f, inst)?;
        let to = self.step(f, inst, &results, from)?;
        let is_for_phis = results.iter().any(|&reg| feeds_only_phis(f, reg, from, to));
        self.gains(f, inst, &results, (from, to), MOST_STEPS).map(|()| (to, is_for_phis))
    }

    /// The coldest block after `from` through which every path to a reader goes.
    fn step(&self, f: &Function, inst: InstId, results: &[VReg], from: BlockId) -> Ruling<BlockId> {
        const SCATTERED: &str = "no one block just below this is on every path to its readers";
        let (&first, others) = results.split_first().ok_or("it sets no virtual register")?;
        let children = self.mobility.children[from].iter().filter(|_| from == f[inst].block);
        let all = f[from].succs().chain(children.copied().filter(|&it| !f[from].has_successor(it)));
        let covering = all.filter(|&to| self.covers_readers(f, first, from, to));
        let to =
            covering.min_by(|&a, &b| self.frequencies.of(a).total_cmp(&self.frequencies.of(b)));
        let to = to.ok_or(SCATTERED)?;
        ensure(
            to != from,
            "the coldest block before all its readers is this one, on its next trip",
        )?;
        ensure(
            f[inst].opcode == op::SI_IF_BREAK || !self.mobility.loses_trip(f, inst, to),
            "it reads an SGPR of a loop that lanes leave on different trips, and would see only the last value",
        )?;
        ensure(
            !f[to].label.is_landing_pad && !f[to].label.is_inline_asm_target,
            "it would go to a landing pad or a target of inline assembly",
        )?;
        ensure(
            others.iter().all(|&reg| self.covers_readers(f, reg, from, to)),
            "the block that suits its first result is not on every path to the readers of another",
        )?;
        Ok(to)
    }

    fn covers_readers(&self, f: &Function, reg: VReg, from: BlockId, to: BlockId) -> bool {
        let is_covered = |site: Site| match f.incoming_block(site) {
            None if f[site.inst].block == from => false,
            edge => self.mobility.dominators.dominates(to, edge.unwrap_or(f[site.inst].block)),
        };
        feeds_only_phis(f, reg, from, to) || f.uses(reg).all(is_covered)
    }

    fn gains(
        &mut self,
        f: &Function,
        inst: InstId,
        results: &[VReg],
        (from, to): (BlockId, BlockId),
        steps: usize,
    ) -> Ruling {
        let loops = &self.mobility.loops;
        let is_read_there =
            f.uses(results[0]).any(|it| f[it.inst].block == to && !f[it.inst].is_phi());
        if !self.post_dominators.dominates(to, from)
            || loops.depth(from) > loops.depth(to)
            || !is_read_there
        {
            return Ok(());
        }
        if let Some(next) = self.step(f, inst, results, to).ok().filter(|_| steps > 0) {
            return self.gains(f, inst, results, (to, next), steps - 1);
        }
        // Within a loop the result lives less long, which pays unless its inputs then overfill the block.
        let own = loops.innermost(from).ok_or(
            "every path goes on to a block that reads its result, so none would be spared it",
        )?;
        let is_of_this_trip = |&reg: &VReg| {
            f.def(reg).is_some_and(|def| {
                loops.innermost(f[def].block) == Some(own)
                    && !(f[def].is_phi() && loops.is_header(f[def].block))
            })
        };
        let mut extended = f[inst].uses().filter_map(Operand::virt).filter(is_of_this_trip);
        let has_room = extended.all(|reg| {
            let peak = self.peaks.entry(to).or_insert_with(|| pressure::peak(f, to));
            !peak.overflows(Dwords::of(f, reg), self.limit)
        });
        ensure(
            has_room,
            "no path would be spared it, and its inputs would live into a block that is short of registers",
        )
    }

    /// Whether memory may change on the way, given that `from` dominates `to`.
    pub fn may_store_between(&mut self, f: &Function, from: BlockId, to: BlockId) -> bool {
        let always_arrives = self.post_dominators.dominates(to, from);
        *self.stores.entry((from, to)).or_insert_with(|| {
            let (mut seen, mut pending) = (FxHashSet::from_iter([from, to]), vec![from]);
            while let Some(block) = pending.pop().filter(|_| always_arrives) {
                if block != from && f.insts(block).any(|inst| may_write_memory(&f[inst])) {
                    return true;
                }
                pending.extend(f[block].succs().filter(|&next| seen.insert(next)));
            }
            !always_arrives
        })
    }
}

fn feeds_only_phis(f: &Function, reg: VReg, from: BlockId, to: BlockId) -> bool {
    f.is_used(reg)
        && f.uses(reg).all(|site| f[site.inst].block == to && f.incoming_block(site) == Some(from))
}
