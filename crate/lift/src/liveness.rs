//! Says what machine code leaves unsaid: live-ins, reads of nothing, and what calls hand over.

use rustc_hash::FxHashMap;
use wavemir_analysis::{UnitSet, flow_forward, reverse_post_order};
use wavemir_isa::{PhysReg, RegFile, Trait, UNIT_COUNT, op, reg};
use wavemir_mir::{BlockId, Cursor, Function, Inst, InstId, Operand, RegFlags, SideTable};

use crate::LIFTED;

/// The calling convention passes values in the first so many registers of each file.
const PASSING_VGPRS: u32 = 32;
const PASSING_SGPRS: u32 = 30;

/// On some path to a point.
#[derive(Clone, PartialEq)]
struct Written {
    ever: UnitSet,
    /// And not read since, so that it can only be meant for a callee or for the caller.
    unread: UnitSet,
}

fn everything() -> UnitSet {
    let mut all = UnitSet::default();
    all.insert_units(0..UNIT_COUNT);
    all
}

/// The other registers are reserved, and always have a value.
fn is_tracked(reg: PhysReg) -> bool {
    matches!(reg.file(), RegFile::Sgpr | RegFile::Vgpr | RegFile::Agpr)
        || reg.overlaps(reg::VCC)
        || reg == reg::SCC
}

fn registers(units: &UnitSet) -> Vec<PhysReg> {
    let vcc = [reg::VCC_LO, reg::VCC_HI, reg::SCC].into_iter().filter(|&reg| units.overlaps(reg));
    let numbered = |unit: usize| {
        let files = [RegFile::Sgpr, RegFile::Vgpr, RegFile::Agpr];
        let file = files.into_iter().find(|file| file.units().contains(&unit))?;
        PhysReg::tuple(file, (unit - file.units().start) as u32 / 2, 1)
    };
    let mut all: Vec<_> = vcc.chain(units.units().filter_map(numbered)).collect();
    all.dedup();
    all
}

/// Whether it may write registers that it does not name.
fn writes_unnamed(inst: &Inst) -> bool {
    inst.has(Trait::CALL)
        || matches!(
            inst.opcode,
            op::INLINEASM
                | op::S_MOVRELD_B32
                | op::S_MOVRELD_B64
                | op::S_MOVRELSD_2_B32
                | op::S_SET_GPR_IDX_ON
                | op::V_MOVRELD_B32_e32
                | op::V_MOVRELD_B32_e64
                | op::V_MOVRELSD_B32_e32
                | op::V_MOVRELSD_B32_e64
                | op::V_MOVRELSD_2_B32_e32
                | op::V_MOVRELSD_2_B32_e64
                | op::V_SWAPREL_B32
        )
}

impl Written {
    fn step(&mut self, inst: &Inst) {
        inst.uses().filter_map(Operand::phys).for_each(|reg| self.unread.remove(reg));
        if inst.has(Trait::CALL) {
            self.unread = UnitSet::default();
        }
        if writes_unnamed(inst) {
            self.ever = everything();
        }
        for reg in inst.defs().filter_map(Operand::phys) {
            self.ever.insert(reg);
            self.unread.insert(reg);
        }
    }

    fn merge(&mut self, other: &Self) -> bool {
        let before = self.clone();
        self.ever.union(&other.ever);
        self.unread.union(&other.unread);
        *self != before
    }

    /// Results fill the VGPRs from the first. Arguments need not.
    fn handed_over(&self, inst: &Inst) -> Vec<PhysReg> {
        let vgprs = (0..PASSING_VGPRS).map(PhysReg::vgpr);
        let is_unread = |reg: &PhysReg| self.unread.overlaps(*reg);
        if inst.has(Trait::CALL) {
            (0..PASSING_SGPRS).map(PhysReg::sgpr).chain(vgprs).filter(is_unread).collect()
        } else if inst.opcode == op::S_SETPC_B64_return {
            vgprs.take_while(is_unread).collect()
        } else {
            Vec::new()
        }
    }
}

/// `arriving` are the registers that have a value at the start. `None` if any may.
pub(crate) fn complete(f: &mut Cursor<'_>, arriving: Option<UnitSet>) {
    let mut ever = arriving.unwrap_or_else(everything);
    ever.insert(reg::SCC);
    let order = reverse_post_order(f);
    let visit = |block, state: Option<&Written>| {
        let mut state = state?.clone();
        f.insts(block).for_each(|id| state.step(&f[id]));
        Some(state)
    };
    let start = Written { ever, unread: UnitSet::default() };
    let incoming = flow_forward(f, &order, Some(start), visit, Written::merge);
    let (mut unwritten, mut unwritten_before) = (SideTable::default(), FxHashMap::default());
    for (&block, mut state) in order.iter().zip(incoming).filter_map(|it| Some((it.0, it.1?))) {
        let lacking = |state: &Written| {
            let mut lacking = everything();
            lacking.subtract(&state.ever);
            lacking
        };
        unwritten[block] = lacking(&state);
        for id in f.insts(block).collect::<Vec<_>>() {
            for reg in state.handed_over(&f[id]) {
                if !f[id].reads(reg) {
                    f.add_operand(id, Operand::implicit_read(reg));
                }
            }
            for site in f.sites(id) {
                let read = f[site].phys().filter(|&reg| f[site].is_use() && is_tracked(reg));
                if read.is_some_and(|reg| !state.ever.overlaps(reg)) {
                    f.set_flag(site, RegFlags::UNDEF, true);
                }
            }
            if writes_unnamed(&f[id]) && lacking(&state) != UnitSet::default() {
                unwritten_before.insert(id, lacking(&state));
            }
            state.step(&f[id]);
        }
    }
    let live_in = live_ins(f, &unwritten);
    for block in f.blocks().collect::<Vec<_>>() {
        name_results(f, block, &live_in, &unwritten_before);
        registers(&live_in[block]).into_iter().for_each(|reg| f.add_live_in(block, reg));
    }
}

fn live_out(f: &Function, block: BlockId, live_in: &SideTable<BlockId, UnitSet>) -> UnitSet {
    let mut live = UnitSet::default();
    f[block].succs().for_each(|next| live.union(&live_in[next]));
    live
}

fn live_ins(f: &Function, unwritten: &SideTable<BlockId, UnitSet>) -> SideTable<BlockId, UnitSet> {
    let mut live_in = SideTable::<BlockId, UnitSet>::default();
    let (mut open, mut is_done): (Vec<_>, SideTable<BlockId, bool>) =
        (f.blocks().collect(), <_>::default());
    while let Some(block) = open.pop() {
        is_done[block] = true;
        let mut live = live_out(f, block, &live_in);
        f.insts_reversed(block).for_each(|id| live.step_backward(f, id));
        live.subtract(&unwritten[block]);
        if live != live_in[block] {
            live_in[block] = live;
            open.extend(f[block].preds().filter(|&from| std::mem::take(&mut is_done[from])));
        }
    }
    live_in
}

/// What is read later and had no value before must come from the call or the indexed move.
fn name_results(
    f: &mut Cursor<'_>,
    block: BlockId,
    live_in: &SideTable<BlockId, UnitSet>,
    unwritten_before: &FxHashMap<InstId, UnitSet>,
) {
    let mut live = live_out(f, block, live_in);
    for id in f.insts_reversed(block).collect::<Vec<_>>() {
        if let Some(unwritten) = unwritten_before.get(&id) {
            for reg in registers(&live).into_iter().filter(|&reg| unwritten.covers(reg)) {
                if !f[id].writes(reg) {
                    f.add_operand(id, Operand::implicit_write(reg));
                }
            }
        }
        live.step_backward(f, id);
    }
}

/// Makes two builds of a function return the registers that both seem to. Gives how many those are.
pub fn agree_on_results(builds: [&mut Function; 2]) -> usize {
    let returns = |f: &Function| f.insts_where(&|opcode| opcode == op::S_SETPC_B64_return);
    let most = |f: &Function| returns(f).iter().map(|&id| f[id].extra_operands().len()).max();
    let count = most(builds[0]).min(most(builds[1])).unwrap_or(0);
    for f in builds {
        for id in returns(f) {
            let (mut f, declared) =
                (f.edit(&LIFTED), op::S_SETPC_B64_return.declared_operand_count());
            f.truncate_operands(id, declared);
            (0..count as u32)
                .for_each(|it| _ = f.add_operand(id, Operand::implicit_read(PhysReg::vgpr(it))));
        }
    }
    count
}
