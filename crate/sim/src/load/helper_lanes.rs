//! What the whole-wave and whole-quad pseudos ask of other instructions, until `si-wqm` has run.

use rustc_hash::FxHashMap;
use wavemir_isa::{Kind, OpName, Trait, op, reg};
use wavemir_mir::{Function, Inst, InstId, Reg, SideTable, VReg};

/// The lanes that an instruction runs for, beyond the active ones.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Widening {
    Quads,
    Wave,
}

#[derive(Default)]
pub(super) struct HelperLanes {
    /// What a `STRICT_WWM` or `STRICT_WQM` reads is computed in more lanes, and so on backwards.
    pub widened: FxHashMap<InstId, Widening>,
    /// Whether one of those would have paths merge, or have effects, in lanes that are not active.
    pub is_unknown: bool,
    /// Whether a `WQM` lets helper lanes run wherever the pass sees fit, and they would show.
    pub needs_whole_quads: bool,
}

impl HelperLanes {
    pub fn of(f: &Function) -> Self {
        let mut lanes = Self::default();
        let has_quads = !f.insts_where(&|opcode| opcode == op::WQM).is_empty();
        lanes.needs_whole_quads = has_quads && f.all_insts().any(|id| shows_helpers(f, &f[id]));
        let seeds = f.insts_where(&|opcode| matches!(opcode, op::STRICT_WWM | op::STRICT_WQM));
        if !seeds.is_empty() {
            lanes.widen_sources(f, &seeds);
        }
        lanes
    }

    fn widen_sources(&mut self, f: &Function, seeds: &[InstId]) {
        let mut order = SideTable::<InstId, usize>::default();
        f.all_insts().enumerate().for_each(|(position, id)| order[id] = position);
        let asked = |id: InstId| match f[id].opcode {
            op::STRICT_WWM => Widening::Wave,
            _ => Widening::Quads,
        };
        let mut pending: Vec<_> = seeds.iter().map(|&id| (id, asked(id))).collect();
        while let Some((reader, widening)) = pending.pop() {
            let Some(writers) = writers(f, &order, reader) else {
                self.is_unknown = true;
                return;
            };
            for writer in writers {
                let inst = &f[writer];
                self.is_unknown |= inst.may_store()
                    || inst.writes(reg::EXEC)
                    || inst.has(Trait::CALL)
                    || inst.opcode == op::V_SET_INACTIVE_B32 && widening == Widening::Quads;
                if self.widened.get(&writer) < Some(&widening) {
                    self.widened.insert(writer, widening);
                    pending.push((writer, widening));
                }
            }
        }
    }
}

/// The instructions whose results one reads. `None` if a vector comes by several paths.
fn writers(f: &Function, order: &SideTable<InstId, usize>, reader: InstId) -> Option<Vec<InstId>> {
    let inst = &f[reader];
    let sources = match inst.opcode {
        // Its other source counts only in the active lanes.
        op::V_SET_INACTIVE_B32 => std::slice::from_ref(inst.named(OpName::Src1)?),
        _ => &inst.operands[..],
    };
    let mut found = Vec::new();
    for source in sources.iter().filter(|source| source.is_use() && !source.is_undef()) {
        match source.reg() {
            Some(Reg::Virt(vreg)) => found.extend(virtual_writers(f, order, reader, vreg)?),
            Some(Reg::Phys(flag)) if flag == reg::SCC || flag.overlaps(reg::VCC) => {
                found.extend(f.backward_from(inst.prev).find(|&id| f[id].writes(flag)));
            }
            _ => {}
        }
    }
    Some(found)
}

fn virtual_writers(
    f: &Function,
    order: &SideTable<InstId, usize>,
    reader: InstId,
    vreg: VReg,
) -> Option<Vec<InstId>> {
    let mut defs: Vec<_> = f.defs(vreg).collect();
    let Some(block) = defs.first().map(|def| f[def.inst].block) else { return Some(Vec::new()) };
    defs.sort_by_cached_key(|def| order[def.inst]);
    let all: Vec<_> = defs.iter().map(|def| def.inst).collect();
    let is_straight = all.iter().all(|&id| f[id].block == block && !f[id].is_phi());
    if block == f[reader].block {
        defs.retain(|def| order[def.inst] < order[reader]);
    }
    let is_fresh = |def: &wavemir_mir::Site| f[*def].sub.is_whole() || f[*def].is_undef();
    match defs.iter().rposition(is_fresh).filter(|_| is_straight) {
        Some(first) => Some(defs[first..].iter().map(|def| def.inst).collect()),
        None => f.class_of(vreg)?.is_sgpr().then_some(all),
    }
}

/// Whether the active lanes, or memory, could tell if it also ran for helper lanes.
fn shows_helpers(f: &Function, inst: &Inst) -> bool {
    let is_scalar = |operand: &wavemir_mir::Operand| {
        operand.reg().and_then(|reg| f.class_of(reg)).is_some_and(|class| class.is_sgpr())
    };
    let is_exempt = inst.is(Kind::DISABLE_WQM)
        || inst.has(Trait::RETURN)
        || matches!(inst.opcode, op::WQM | op::SOFT_WQM | op::SI_INIT_EXEC_FROM_INPUT);
    let reads_lanes = inst.is(Kind::VALU)
        || inst.uses().any(|it| it.is_reg() && !it.is_implicit() && !is_scalar(it));
    let gathers_lanes = reads_lanes && inst.defs().any(|def| is_scalar(def) && !def.is_dead());
    let crosses_lanes = inst.has(Trait::CONVERGENT | Trait::CALL) || inst.is(Kind::DPP);
    let accesses = (inst.may_load() || inst.may_store()) && !inst.is(Kind::SMEM);
    let names_exec = inst.explicit().iter().any(|operand| operand.overlaps(reg::EXEC));
    let is_query = matches!(inst.opcode, op::SI_PS_LIVE | op::SI_LIVE_MASK);
    !is_exempt
        && inst.opcode != op::SI_INIT_EXEC
        && (gathers_lanes || crosses_lanes || accesses || names_exec || is_query)
}
