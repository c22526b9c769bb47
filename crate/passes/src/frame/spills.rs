//! Expands the spill pseudos that go to memory, or to registers that stand in for it.

use wavemir_isa::{OpName, PhysReg, class, feature, op, reg};
use wavemir_mir::{
    Cursor, Diagnostic, FrameIndex, Function, InstId, NewInst, Operand, Reason, RegFlags,
};
use wavemir_target::MaskOps;

use super::homes::Homes;
use super::lanes::lane_access_with;
use super::layout::Bases;
use super::refusals::{no_register, unsupported};
use super::scavenger::{BORROWED, Scavenger};
use super::slots::is_whole_wave_spill;
use super::transfer::{Transfer, in_pieces};
use super::writer::Writer;
use crate::Outcome;

static EXPANDED: Reason =
    Reason::new("The slot has its place now, so the pseudo gives way to real instructions.");
pub static NOTHING_TO_STORE: Reason = Reason::new("An undefined value needs no store.");
static TO_MEMORY: Reason =
    in_pieces("This moves a spilt value between its register and its slot in scratch memory.");
pub static CALLERS: Reason = in_pieces(
    "The function overwrites a register that its caller expects unchanged, so that is saved on entry and restored on exit.",
);
static BLOCK_MASK: Reason = Reason::new("M0 tells a block access which of its 32 VGPRs take part.");
static ALL_LANES: Reason =
    Reason::new("A whole-wave value lives in inactive lanes too, so all are on while it moves.");
static THROUGH_LANES: Reason = in_pieces(
    "No lanes are set aside for this SGPR, so it goes to memory and back through lanes of a temporary VGPR.",
);
pub static TEMPORARY_KEPT: Reason = Reason::new(
    "The VGPR that carries an SGPR for a moment may hold a value in any lane, so it waits in the emergency slot.",
);
static CARRYING_LANES: Reason = Reason::new(
    "While an SGPR moves to or from memory, EXEC selects just the lanes that carry it.",
);
static OTHER_LANES: Reason = Reason::new(
    "No SGPRs are free to save EXEC in, so it is inverted to reach the inactive lanes, and inverted back.",
);

/// What the expansion of each pseudo needs to know.
#[derive(Clone, Copy)]
pub struct Spills<'a> {
    pub bases: Bases,
    pub homes: &'a Homes,
}

impl Spills<'_> {
    pub fn expand(
        self,
        f: &mut Cursor<'_>,
        spare: &mut Scavenger,
        inst: InstId,
        slot: FrameIndex,
    ) -> Outcome {
        let value = f[inst][0];
        if value.is_use() && value.is_undef() {
            f.because(&NOTHING_TO_STORE).erase(inst);
            return Ok(());
        }
        let reg = value.phys().filter(|&reg| reg != PhysReg::NONE);
        let reg = reg.ok_or_else(|| unsupported(inst, "a spill of no physical register"))?;
        if f[inst].opcode.has_operand(OpName::Addr) {
            self.scalar(
                &mut Writer::before(f.because(&THROUGH_LANES), inst),
                spare,
                inst,
                reg,
                slot,
            )?;
        } else {
            let why = match f.frame[slot].saved_register {
                _ if spare.is_slot(slot) => &BORROWED,
                PhysReg::NONE => &TO_MEMORY,
                _ => &CALLERS,
            };
            self.vector(&mut Writer::before(f.because(why), inst), spare, inst, slot)?;
        }
        f.because(&EXPANDED).erase(inst);
        Ok(())
    }

    fn transfer(self, f: &Function, value: Operand, slot: FrameIndex) -> Transfer {
        Transfer::new(f, value, slot, self.bases.of_object(f, slot))
    }

    fn vector(
        self,
        out: &mut Writer<'_>,
        spare: &mut Scavenger,
        inst: InstId,
        slot: FrameIndex,
    ) -> Outcome {
        let (pseudo, target) = (&out[inst], &out.target);
        let mut transfer = self.transfer(out, pseudo[0], slot);
        transfer.offset = i64::from(pseudo.named_imm(OpName::Offset).unwrap_or(0) as i32);
        transfer.memory = pseudo.memory.first().copied().unwrap_or(transfer.memory);
        transfer.origin = Some(inst);
        let mask = pseudo.named(OpName::Mask).copied();
        let is_half = matches!(pseudo.opcode, op::SI_SPILL_V16_SAVE | op::SI_SPILL_V16_RESTORE);
        if is_half && !target.has(feature::GFX11_INSTS)
            || mask.is_some() && !target.has(feature::GFX12_INSTS)
        {
            return Err(unsupported(inst, &format!("{} on {}", pseudo.opcode, target.gpu())));
        }
        if is_whole_wave_spill(pseudo.opcode) {
            return self.whole_wave(out, spare, inst, &transfer);
        }
        if let Some(mask) = mask {
            transfer.mask = Some(mask.imm().unwrap_or(0) as u32);
            out.because(&BLOCK_MASK).put(NewInst::new(op::S_MOV_B32).def(reg::M0).operand(mask));
        }
        transfer.write(out, spare, self.homes)
    }

    fn whole_wave(
        self,
        out: &mut Writer<'_>,
        spare: &mut Scavenger,
        inst: InstId,
        transfer: &Transfer,
    ) -> Outcome {
        let (ops, exec) = (MaskOps::of(&out.target), out.target.exec());
        let copy = Some(out.info.sgpr_for_exec_copy).filter(|&reg| reg != PhysReg::NONE);
        let copy = copy.or_else(|| spare.free(out, out.target.wave_mask_class()));
        let copy =
            copy.ok_or_else(|| no_register(inst, "to hold EXEC during a whole-wave spill"))?;
        spare.hold(copy);
        let mut switch = out.because(&ALL_LANES);
        if spare.is_live_after(reg::SCC) {
            switch.put(NewInst::new(ops.mov).def(copy).killed(exec));
            switch.put(NewInst::new(ops.mov).def(exec).imm(-1));
        } else {
            switch.put(NewInst::new(ops.or_save_exec).def(copy).imm(-1).dead(reg::SCC));
        }
        transfer.write(out, spare, self.homes)?;
        spare.give_back(out);
        out.because(&ALL_LANES).put(NewInst::new(ops.mov).def(exec).killed(copy));
        Ok(())
    }

    fn scalar(
        self,
        out: &mut Writer<'_>,
        spare: &mut Scavenger,
        inst: InstId,
        whole: PhysReg,
        slot: FrameIndex,
    ) -> Outcome {
        let carrier = Carrier::open(self, out, spare, inst, whole)?;
        let (value, last) = (out[inst][0], whole.dwords() - 1);
        let vgpr = Operand::read(carrier.vgpr);
        if value.is_def() {
            carrier.transfer(out, spare, slot, true)?;
        }
        for (part, lane) in whole.dword_regs().zip(0..) {
            let ends = value.is_kill() && lane == last;
            let new = if value.is_def() {
                let vgpr = vgpr.with_if(RegFlags::KILL, lane == last);
                let whole = (last > 0 && lane == 0).then(|| Operand::implicit_write(whole));
                lane_access_with(Operand::write(part), vgpr, lane).operands(whole)
            } else {
                let part = Operand::read(part).with_if(RegFlags::KILL, ends && last == 0);
                let whole = Operand::implicit_read(whole).with_if(RegFlags::KILL, ends);
                lane_access_with(part, vgpr.with_if(RegFlags::UNDEF, lane == 0), lane)
                    .operands((last > 0).then_some(whole))
            };
            out.put(new.replacing(inst));
        }
        if value.is_use() {
            carrier.transfer(out, spare, slot, false)?;
        }
        carrier.close(out, spare)
    }
}

/// A VGPR whose first lanes carry SGPRs to or from memory.
struct Carrier<'a> {
    spills: Spills<'a>,
    vgpr: PhysReg,
    /// Whether its active lanes hold a value. Liveness says nothing of the others.
    is_live: bool,
    emergency: FrameIndex,
    /// With no such copy, EXEC is inverted from `open` to `close`.
    exec_copy: Option<PhysReg>,
}

impl<'a> Carrier<'a> {
    fn open(
        spills: Spills<'a>,
        out: &mut Writer<'_>,
        spare: &mut Scavenger,
        inst: InstId,
        sgprs: PhysReg,
    ) -> Result<Self, Diagnostic> {
        let (mov, exec) = (MaskOps::of(&out.target).mov, out.target.exec());
        let free = spare.free(out, class::VGPR_32);
        let (vgpr, is_live) = (free.unwrap_or(reg::VGPR0), free.is_none());
        spare.hold(vgpr);
        let exec_copy = spare.take(out, out.target.by_wave(class::SGPR_32, class::SGPR_64));
        let is_possible = exec_copy.is_some() || !spare.is_live_after(reg::SCC);
        let emergency = spare.take_slot().filter(|_| is_possible && !sgprs.overlaps(reg::EXEC));
        let emergency = emergency
            .ok_or_else(|| no_register(inst, "to hold EXEC while an SGPR is spilt to memory"))?;
        let carrier = Self { spills, vgpr, is_live, emergency, exec_copy };
        let begins = (!is_live).then(|| Operand::implicit_write(vgpr));
        if let Some(copy) = exec_copy {
            let mut switch = out.because(&CARRYING_LANES);
            switch.put(NewInst::new(mov).def(copy).reg(exec));
            switch.put(NewInst::new(mov).def(exec).imm((1 << sgprs.dwords()) - 1).operands(begins));
        } else {
            if is_live {
                carrier.keep(out, spare, RegFlags::empty())?;
            }
            invert_exec(out, begins);
        }
        carrier.keep(out, spare, RegFlags::KILL)?;
        Ok(carrier)
    }

    fn close(&self, out: &mut Writer<'_>, spare: &mut Scavenger) -> Outcome {
        self.keep(out, spare, RegFlags::DEF)?;
        // The read keeps the load from seeming dead.
        let ends = (!self.is_live).then(|| Operand::implicit_read(self.vgpr).with(RegFlags::KILL));
        if let Some(copy) = self.exec_copy {
            let restore = NewInst::new(MaskOps::of(&out.target).mov).def(out.target.exec());
            out.because(&CARRYING_LANES).put(restore.killed(copy).operands(ends));
            return Ok(());
        }
        invert_exec(out, ends);
        if self.is_live { self.keep(out, spare, RegFlags::DEF) } else { Ok(()) }
    }

    /// Moves the carrying lanes to or from the SGPRs' slot.
    fn transfer(
        &self,
        out: &mut Writer<'_>,
        spare: &mut Scavenger,
        slot: FrameIndex,
        is_load: bool,
    ) -> Outcome {
        let flags = if is_load { RegFlags::DEF } else { RegFlags::KILL };
        if self.exec_copy.is_some() {
            return self.access(out, spare, slot, flags);
        }
        for flags in [flags - RegFlags::KILL, flags] {
            self.access(out, spare, slot, flags)?;
            invert_exec(out, None);
        }
        Ok(())
    }

    /// Moves the VGPR's own value to or from the emergency slot.
    fn keep(&self, out: &mut Writer<'_>, spare: &mut Scavenger, flags: RegFlags) -> Outcome {
        self.access(&mut out.because(&TEMPORARY_KEPT), spare, self.emergency, flags)
    }

    fn access(
        &self,
        out: &mut Writer<'_>,
        spare: &mut Scavenger,
        slot: FrameIndex,
        flags: RegFlags,
    ) -> Outcome {
        let transfer = self.spills.transfer(out, Operand::read(self.vgpr).with(flags), slot);
        transfer.write(out, spare, self.spills.homes)?;
        spare.give_back(out);
        Ok(())
    }
}

pub fn invert_exec(out: &mut Writer<'_>, mention: Option<Operand>) {
    let (not, exec) = (MaskOps::of(&out.target).not, out.target.exec());
    let new = NewInst::new(not).def(exec).reg(exec).operands(mention);
    out.because(&OTHER_LANES).put(new.dead(reg::SCC));
}
