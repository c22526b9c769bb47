//! Decides what a function saves for its caller, and where.

use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, RegClass, RegFile, class, feature, op};
use wavemir_mir::header::StackId;
use wavemir_mir::{
    At, BlockId, Cursor, FrameIndex, Function, NewInst, Operand, Reason, RegFlags, Value,
};
use wavemir_target::convention::{BASE_POINTER, callee_saved_list};
use wavemir_target::stack::{has_frame_pointer, realigns};

use super::lanes::{self, Lane};
use super::slots::{is_whole_wave_spill, new_slot, new_slot_on, slot_access, slot_memory};
use super::spills::CALLERS;
use super::usage::{Usage, rename};
use super::writer::Writer;

static MOVED_DOWN: Reason = Reason::new(
    "A VGPR for whole-wave values was chosen before the others were allocated. {new} is lower and unused, so it takes over.",
);
static EXEC_COPY_MOVED: Reason = Reason::new(
    "{new} is unused and is not the caller's, so it can hold the copy of EXEC without being saved.",
);

/// A chain function's caller expects nothing of the VGPRs below this one.
const CHAIN_SCRATCH_VGPRS: u32 = 8;
const BLOCK_DWORDS: u32 = 32;

/// A callee-saved register that spill pseudos save and restore.
pub struct Spilt {
    pub reg: PhysReg,
    pub slot: FrameIndex,
    /// If `reg` is a block of VGPRs, those that are saved.
    mask: Option<u32>,
}

/// Where an SGPR that the frame itself needs is kept.
pub enum Shelter {
    Sgpr(PhysReg),
    /// The slot only stands for the lanes.
    Lanes(FrameIndex, Vec<Lane>),
    Memory(FrameIndex),
}

#[derive(Default)]
pub struct Saves {
    pub spilt: Vec<Spilt>,
    /// VGPRs whose inactive lanes the function writes too.
    pub whole_wave: Vec<(PhysReg, FrameIndex)>,
    /// The frame pointer, the base pointer and the copy of EXEC, in the order of their numbers.
    pub sheltered: Vec<(PhysReg, Shelter)>,
}

pub fn exits(f: &Function) -> Vec<BlockId> {
    f.blocks().filter(|&block| f.is_return_block(block)).collect()
}

/// The callee-saved registers that the function overwrites, in the order of saving.
pub fn overwritten(f: &Function, usage: &Usage) -> Vec<PhysReg> {
    if f.ir.has_attribute("naked") {
        return Vec::new();
    }
    let mut saved = callee_saved_list(f);
    saved.retain(|&reg| f.properties.calls_unwind_init || usage.is_modified(reg));
    saved
}

impl Saves {
    pub fn plan(f: &mut Cursor<'_>, usage: &mut Usage, may_use_lanes: bool) -> Self {
        let mut saves = Self::default();
        // Such a function hands nothing on to anybody.
        if f.ir.calling_conv.is_chain() && !f.frame.info.has_tail_call {
            return saves;
        }
        let mut regs = overwritten(f, usage);
        let vacated = move_whole_wave_vgprs_down(f, usage);
        regs.retain(|reg| !vacated.contains(reg));
        if !f.info.is_entry {
            if f.info.is_whole_wave {
                treat_all_vgprs_as_whole_wave(f, usage);
            }
            let results = returned(f);
            let has_agprs = f.target.has(feature::GFX90A_INSTS);
            let is_vector = |file| file == RegFile::Vgpr || has_agprs && file == RegFile::Agpr;
            regs.retain(|reg| is_vector(reg.file()) && !results.contains(reg));
            f.info.wwm_reserved.clone().into_iter().for_each(|vgpr| saves.add_whole_wave(f, vgpr));
            saves.shelter_sgprs(f, usage, !regs.is_empty(), may_use_lanes);
            regs.retain(|&reg| saves.whole_wave.iter().all(|saved| saved.0 != reg));
        }
        for object in f.frame.objects().collect::<Vec<_>>() {
            f.frame[object].saved_register = PhysReg::NONE;
        }
        saves.give_slots(f, &regs, may_use_lanes);
        saves
    }

    fn add_whole_wave(&mut self, f: &mut Function, vgpr: PhysReg) {
        let is_nobodys = f.ir.calling_conv.is_chain()
            && (f.info.has_init_whole_wave
                || vgpr.dwords() == 1 && vgpr.number() < CHAIN_SCRATCH_VGPRS);
        if !is_nobodys && self.whole_wave.iter().all(|saved| saved.0 != vgpr) {
            self.whole_wave.push((vgpr, new_slot(f, vgpr.dwords())));
        }
    }

    fn shelter_sgprs(
        &mut self,
        f: &mut Cursor<'_>,
        usage: &mut Usage,
        saves_vgprs: bool,
        may_use_lanes: bool,
    ) {
        let callers: UnitSet = callee_saved_list(f).into_iter().collect();
        let unused = |usage: &mut Usage, class: RegClass| {
            let found = usage.unused(class).find(|&reg| !callers.overlaps(reg));
            found.inspect(|&reg| usage.claim(reg))
        };
        let copy = f.info.sgpr_for_exec_copy;
        if !usage.is_named(copy) && f.insts_where(&is_whole_wave_spill).is_empty() {
            f.info.sgpr_for_exec_copy = PhysReg::NONE;
        } else if let Some(free) = unused(usage, f.target.wave_mask_class()) {
            f.info.sgpr_for_exec_copy = free;
            if copy != PhysReg::NONE {
                rename(&mut f.because(&EXEC_COPY_MOVED), &[(copy, free)]);
            }
        } else if copy != PhysReg::NONE {
            self.shelter(f, usage, copy, may_use_lanes);
        }
        let will_have_frame = saves_vgprs || f.frame.objects().next().is_some();
        let frame_pointer = (f.frame.info.has_calls && will_have_frame || has_frame_pointer(f))
            .then_some(f.info.frame_pointer);
        for pointer in frame_pointer.into_iter().chain(realigns(f).then_some(BASE_POINTER)) {
            match unused(usage, class::SREG_32_XM0_XEXEC) {
                Some(free) => self.sheltered.push((pointer, Shelter::Sgpr(free))),
                None => self.shelter(f, usage, pointer, may_use_lanes),
            }
        }
        self.sheltered.sort_by_cached_key(|&(reg, _)| reg);
    }

    /// Finds lanes for the register, or else memory.
    fn shelter(
        &mut self,
        f: &mut Cursor<'_>,
        usage: &mut Usage,
        reg: PhysReg,
        may_use_lanes: bool,
    ) {
        let stand_in = new_slot_on(f, reg.dwords(), StackId::SgprSpill);
        let spare = usage.unused(class::VGPR_32).next();
        let shelter = match may_use_lanes.then(|| lanes::take(f, reg.dwords(), spare)).flatten() {
            Some(lanes) => {
                for vgpr in lanes.iter().filter_map(|lane| lane.0.phys()) {
                    usage.claim(vgpr);
                    self.add_whole_wave(f, vgpr);
                }
                Shelter::Lanes(stand_in, lanes)
            }
            None => {
                f.frame.remove(stand_in);
                Shelter::Memory(new_slot(f, reg.dwords()))
            }
        };
        self.sheltered.push((reg, shelter));
    }

    fn give_slots(&mut self, f: &mut Function, mut regs: &[PhysReg], may_use_lanes: bool) {
        let has_blocks =
            f.target.has(feature::BLOCK_VGPR_CSR) && f.target.has(feature::GFX12_INSTS);
        while let [first, ..] = *regs {
            let block = (has_blocks && first.file() == RegFile::Vgpr).then(|| block_from(first));
            let (reg, mask, count) = match block.flatten() {
                Some(block) => {
                    let members = regs.iter().take_while(|&&reg| block.contains(reg));
                    let bits = members.map(|reg| 1 << (reg.number() - block.number()));
                    (
                        block,
                        Some(bits.clone().fold(0, |all: u32, bit: u32| all | bit)),
                        bits.count(),
                    )
                }
                None => (first, None, 1),
            };
            let slot = new_slot(f, mask.map_or(reg.dwords(), |mask| mask.ilog2() + 1));
            f.frame[slot].saved_register = reg;
            if may_use_lanes && reg.file() == RegFile::Sgpr {
                f.frame[slot].stack = StackId::SgprSpill;
            }
            self.spilt.push(Spilt { reg, slot, mask });
            regs = &regs[count..];
        }
    }

    pub fn shelter_of(&self, reg: PhysReg) -> Option<&Shelter> {
        self.sheltered.iter().find(|sheltered| sheltered.0 == reg).map(|sheltered| &sheltered.1)
    }

    /// Inserts the pseudos that save and restore `spilt`.
    pub fn insert_spills(&self, f: &mut Cursor<'_>, entry: BlockId, reserved: &UnitSet) {
        let exits = exits(f).into_iter().map(|exit| (exit, true));
        for (block, is_exit) in [(entry, false)].into_iter().chain(exits) {
            let at = if is_exit { f.before_terminators(block) } else { At::Start(block) };
            let mut out = writer_at(f.because(&CALLERS), at);
            let mut order: Vec<_> = self.spilt.iter().collect();
            if is_exit {
                order.reverse();
            }
            for spilt in order {
                let new = spilt.pseudo(&mut out, is_exit);
                out.put(new);
                let is_listed =
                    is_exit || reserved.overlaps(spilt.reg) || out[block].is_live_in(spilt.reg);
                if spilt.mask.is_some() || !is_listed {
                    out.add_live_in(block, spilt.reg);
                }
            }
            if self.spilt.iter().any(|spilt| spilt.mask.is_some()) {
                out.sort_live_ins(block);
            }
        }
    }
}

/// It takes the debug location of the next real instruction.
pub fn writer_at(f: Cursor<'_>, at: At) -> Writer<'_> {
    let next = f.forward_from(f.neighbours(at).2).find(|&inst| !f[inst].is_debug());
    let location = next.and_then(|next| f[next].location);
    Writer::new(f, at, location)
}

impl Spilt {
    fn pseudo(&self, f: &mut Function, is_load: bool) -> NewInst {
        let value = Operand::read(self.reg).with_if(RegFlags::DEF, is_load);
        let Some(mask) = self.mask else {
            return slot_access(f, value.with_if(RegFlags::KILL, !is_load), self.slot);
        };
        f.info.has_spilled_vgprs = true;
        let opcode =
            if is_load { op::SI_BLOCK_SPILL_V1024_RESTORE } else { op::SI_BLOCK_SPILL_V1024_SAVE };
        let new = NewInst::new(opcode).operand(value).operand(Value::Frame(self.slot));
        let new = new.reg(f.info.stack_pointer).imm(0).imm(mask.into());
        new.memory(&[slot_memory(f, &value, self.slot)])
    }
}

/// The block that starts at the VGPR, or else the last one.
fn block_from(vgpr: PhysReg) -> Option<PhysReg> {
    let last = RegFile::Vgpr.size() - BLOCK_DWORDS;
    PhysReg::tuple(RegFile::Vgpr, vgpr.number().min(last), BLOCK_DWORDS)
}

/// The registers that carry results, which a restore would overwrite.
fn returned(f: &Function) -> Vec<PhysReg> {
    let is_chain = f.ir.calling_conv.is_chain();
    let returns = f.insts_where(&|opcode| match opcode {
        op::SI_RETURN | op::SI_RETURN_TO_EPILOG | op::SI_WHOLE_WAVE_FUNC_RETURN => true,
        op::SI_CS_CHAIN_TC_W32 | op::SI_CS_CHAIN_TC_W64 => is_chain,
        _ => false,
    });
    returns
        .last()
        .into_iter()
        .flat_map(|&last| &f[last].operands)
        .filter_map(Operand::phys)
        .collect()
}

/// Gives those that are no longer used.
fn move_whole_wave_vgprs_down(f: &mut Cursor<'_>, usage: &mut Usage) -> Vec<PhysReg> {
    let mut highest_first = f.info.wwm_reserved.clone();
    highest_first.retain(|vgpr| vgpr.dwords() == 1);
    highest_first.sort_by(|a, b| b.cmp(a));
    highest_first.dedup();
    let pairs = highest_first.into_iter().zip(usage.unused(class::VGPR_32));
    let moves: Vec<_> = pairs.take_while(|(old, new)| new < old).collect();
    rename(&mut f.because(&MOVED_DOWN), &moves);
    for &(old, new) in &moves {
        usage.reserved.insert(new);
        f.info.wwm_reserved.retain(|&vgpr| vgpr != old);
        f.info.wwm_reserved.push(new);
        f.info.spill_vgprs.iter_mut().filter(|vgpr| **vgpr == old).for_each(|vgpr| *vgpr = new);
    }
    let vacated: Vec<_> = moves.iter().map(|&(old, _)| old).collect();
    for block in f.blocks().filter(|_| !vacated.is_empty()).collect::<Vec<_>>() {
        f.live_ins_mut(block).retain(|live_in| !vacated.contains(&live_in.reg));
        f.sort_live_ins(block);
    }
    vacated
}

fn treat_all_vgprs_as_whole_wave(f: &mut Cursor<'_>, usage: &Usage) {
    let Some(entry) = f.entry() else { return };
    for vgpr in (0..256).map(PhysReg::vgpr).filter(|&vgpr| usage.is_modified(vgpr)) {
        if !f.info.wwm_reserved.contains(&vgpr) {
            f.info.wwm_reserved.push(vgpr);
            f.spills.only_saved.push(vgpr);
        }
        f.add_live_in(entry, vgpr);
    }
    f.sort_live_ins(entry);
}
