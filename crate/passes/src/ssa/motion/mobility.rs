//! What ties an instruction to its place, in SSA form.

use wavemir_analysis::{Dominators, LoopId, Loops, UnitSet, depth_first};
use wavemir_isa::{Kind, PhysReg, Trait, op, reg};
use wavemir_mir::{BlockId, Function, Inst, InstId, Operand, Ruling, SideTable, VReg, ensure};
use wavemir_target::Reserved;
use wavemir_target::classes::is_sgpr;

pub struct Mobility {
    pub dominators: Dominators,
    /// The blocks that each one immediately dominates, in depth-first order.
    pub children: SideTable<BlockId, Vec<BlockId>>,
    pub loops: Loops,
    /// The reserved registers that the function never writes.
    unchanging: UnitSet,
    /// By loop: whether lanes can leave it on different trips.
    is_divergent: Vec<bool>,
}

impl Mobility {
    pub fn new(f: &Function) -> Self {
        let dominators = Dominators::new(f);
        let loops = Loops::new(f, &dominators);
        let mut children = SideTable::<BlockId, Vec<BlockId>>::default();
        let mut is_divergent = vec![false; loops.loops.len()];
        for block in depth_first(f) {
            dominators.parent(block).into_iter().for_each(|parent| children[parent].push(block));
            let diverges =
                |inst: InstId| matches!(f[inst].opcode, op::SI_IF | op::SI_ELSE | op::SI_LOOP);
            for id in loops.around(block).filter(|_| f.terminators(block).any(diverges)) {
                is_divergent[id] |= f[block].succs().any(|to| !loops.contains(id, to));
            }
        }
        let mut unchanging = Reserved::of(f).units().clone();
        let written = f.all_insts().flat_map(|inst| f[inst].defs()).filter_map(Operand::phys);
        written.for_each(|reg| unchanging.remove(reg));
        Self { dominators, children, loops, unchanging, is_divergent }
    }

    /// The physical registers whose values it must still find where it goes.
    pub fn pinning_reads(&self, f: &Function, id: InstId) -> impl Iterator<Item = PhysReg> {
        let is_pinning = move |read: &&Operand| {
            !(read.is(reg::EXEC)
                && read.is_implicit()
                && works_lane_by_lane(f, id)
                && !self.mask_leaves_loop(f, id))
        };
        let reads = f[id].uses().filter(is_pinning).filter_map(Operand::phys);
        reads.filter(|&reg| {
            reg != PhysReg::NONE && !reg.is_constant() && !self.unchanging.covers(reg)
        })
    }

    /// Whether none of its physical registers ties it to its place.
    pub fn check_physical(&self, f: &Function, id: InstId) -> Ruling {
        match self.pinning_reads(f, id).next() {
            Some(read) if read.overlaps(reg::EXEC) => {
                Err("its result depends on EXEC, which may differ elsewhere".into())
            }
            read => {
                ensure(read.is_none(), "it reads a physical register, which may differ elsewhere")
            }
        }?;
        let is_kept = |def: &Operand| def.phys().is_some() && !def.is_dead();
        ensure(
            !f[id].defs().any(is_kept),
            "it writes a physical register that is not marked `dead`",
        )
    }

    /// Whether it reads an SGPR of a loop that lanes leave one by one, and `to` is beyond that loop.
    /// There the SGPR has the value of the last trip, not of each lane's own.
    pub fn loses_trip(&self, f: &Function, id: InstId, to: BlockId) -> bool {
        let scalars = f[id].uses().filter_map(Operand::virt).filter(|&reg| is_sgpr(f, reg));
        scalars.filter_map(|reg| f.def(reg)).any(|def| self.leaves_divergent_loop(f[def].block, to))
    }

    pub fn leaves_divergent_loop(&self, from: BlockId, to: BlockId) -> bool {
        let mut left = self.loops.around(from).filter(|&it| !self.loops.contains(it, to));
        left.any(|it: LoopId| self.is_divergent[it])
    }

    /// After such a loop, a carry has bits only for the lanes of the last trip.
    fn mask_leaves_loop(&self, f: &Function, id: InstId) -> bool {
        let masks = masks_made(f, id).filter(|_| self.loops.depth(f[id].block) > 0);
        let mut readers = masks.flat_map(|reg| f.uses(reg));
        readers.any(|site| self.leaves_divergent_loop(f[id].block, f[site.inst].block))
    }
}

/// The scalar results of a vector instruction.
pub fn masks_made(f: &Function, id: InstId) -> impl Iterator<Item = VReg> {
    let results = f[id].defs().filter_map(Operand::virt);
    results.filter(move |&reg| f[id].is(Kind::VALU) && is_sgpr(f, reg))
}

pub const CROSSES_LANES: &str =
    "it is convergent, or lanes see each other in it, so it matters which run it together";

/// Whether lanes see each other in it, so that it matters which of them run it together.
pub fn crosses_lanes(inst: &Inst) -> bool {
    inst.has(Trait::CONVERGENT)
        || inst.is(Kind::DPP)
        || matches!(
            inst.opcode,
            op::V_PERMLANE16_SWAP_B32_e32
                | op::V_PERMLANE16_SWAP_B32_e64
                | op::V_PERMLANE32_SWAP_B32_e32
                | op::V_PERMLANE32_SWAP_B32_e64
        )
}

/// Whether what it gives an active lane is the same whatever other lanes are active.
fn works_lane_by_lane(f: &Function, id: InstId) -> bool {
    let inst = &f[id];
    if !inst.is(Kind::VALU) || inst.opcode == op::V_READFIRSTLANE_B32 {
        return false;
    }
    // A comparison gives 0 for inactive lanes, which only an AND with EXEC hides.
    let is_masked = |reader: &Inst| match reader.opcode {
        op::S_AND_SAVEEXEC_B32 | op::S_AND_SAVEEXEC_B64 => true,
        op::S_AND_B32 | op::S_AND_B64 => reader.uses().any(|it| it.is(reg::EXEC)),
        _ => false,
    };
    !inst.has(Trait::COMPARE)
        || inst[0].virt().is_some_and(|mask| f.uses(mask).all(|site| is_masked(&f[site.inst])))
}

pub fn is_cheap(inst: &Inst) -> bool {
    inst.has(Trait::CHEAP_AS_A_MOVE)
}

pub fn writes_live_in(f: &Function, inst: InstId, block: BlockId) -> bool {
    let mut written = f[inst].defs().filter_map(Operand::phys);
    written.any(|reg| f[block].live_ins.iter().any(|live_in| live_in.reg.overlaps(reg)))
}
