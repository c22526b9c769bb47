//! What the passes of register allocation hand on to each other. MIR does not print it.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wavemir_isa::{LaneMask, Opcode, PhysReg};

use crate::{BlockId, FrameIndex, Function, InstId, SideTable, Site, VReg, Vacancies};

#[derive(Clone, Debug, Default)]
pub struct Allocation {
    /// The register that each virtual one was given, until the code is rewritten.
    pub homes: SideTable<VReg, PhysReg>,
    /// How many virtual registers there were before that run split or spilt any.
    pub original_vregs: usize,
    /// Whether that run left no bank for a later one.
    pub is_complete: bool,
    /// Whether an earlier run has cleared the kill flags, which later ones then leave alone.
    pub has_intervals: bool,
    /// The slots that the last run of the allocator made, oldest first.
    pub spill_slots: Vec<SpillLife>,
    pub vacancies: Vacancies,
    /// From the coalescer, for the pass that follows it at once.
    pub voids: Vec<Void>,
    /// The lanes of a read that lie after a void, counted within the operand. The opcode tells
    /// whether the site still means that operand.
    pub void_reads: FxHashMap<Site, (Opcode, LaneMask)>,
}

impl Function {
    /// The lanes of its register that an operand names, less those whose value it does not need.
    #[inline]
    pub fn needed_lanes(&self, site: Site) -> LaneMask {
        let (sub, inst) = (self[site].sub, &self[site.inst]);
        match self.allocation.void_reads.get(&site) {
            Some(&(opcode, void)) if opcode == inst.opcode => {
                sub.lanes() & !sub.lanes_to_whole(void)
            }
            _ => sub.lanes(),
        }
    }
}

/// A point after which nothing needs what these lanes held, although no instruction says so.
#[derive(Clone, Copy, Debug)]
pub struct Void {
    pub reg: VReg,
    pub lanes: LaneMask,
    pub block: BlockId,
    /// `None` at the end of the block.
    pub before: Option<InstId>,
}

/// When a stack slot holds its value. The spans compare only with those of the same run.
#[derive(Clone, Debug)]
pub struct SpillLife {
    pub slot: FrameIndex,
    pub spans: Vec<Range<u32>>,
}
