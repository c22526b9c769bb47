//! Frees a pair of SGPRs in finished code: its value waits in two lanes of a VGPR.
//!
//! Those lanes may be inactive and hold somebody's value, so the VGPR itself waits on the stack,
//! unless a kernel never names it. Waits have been inserted already, so this code brings its own.

use wavemir_analysis::UnitSet;
use wavemir_isa::{OpName, PhysReg, RegFile, class, op};
use wavemir_mir::header::FrameObject;
use wavemir_mir::{
    At, BlockId, Cursor, FrameIndex, Function, InstId, NewInst, Operand, Reason, RegFlags,
};
use wavemir_target::counters::{Counters, Events};
use wavemir_target::spare::{Saved, spare_registers};
use wavemir_target::stack::has_frame_pointer;

use super::homes::Homes;
use super::layout::{Bases, named_emergency_slot};
use super::scavenger::Scavenger;
use super::spills::{TEMPORARY_KEPT, invert_exec};
use super::transfer::Transfer;
use super::usage::Usage;
use super::writer::Writer;
use crate::Outcome;

static IN_LANE: Reason = Reason::new(
    "No pair of SGPRs is free for a long jump, so one waits in lanes of a VGPR until the jump has landed.",
);
static NOTHING_PENDING: Reason = Reason::new(
    "Waits have been inserted already, so the code that frees SGPRs for a long jump waits until no access holds a register.",
);

/// The bytes that one access to the stack can reach.
const WIDEST_ACCESS: i64 = 16;

/// What makes room in a VGPR.
#[derive(Clone, Copy)]
pub enum Room {
    Unnamed(PhysReg),
    Slot(FrameIndex),
}

impl Room {
    pub fn find(f: &mut Function) -> Option<Self> {
        let usage = Usage::of(f);
        let mut vgprs = spare_registers(f, RegFile::Vgpr, 1, Saved::No);
        let unnamed = vgprs.find(|&vgpr| f.info.is_entry && !usage.is_named(vgpr));
        drop(vgprs);
        let slot = || named_emergency_slot(f).or_else(|| slot_above_frame(f)).map(Self::Slot);
        unnamed.map(Self::Unnamed).or_else(slot)
    }
}

/// A function that leaves the stack pointer alone can have a larger frame with no other change.
fn slot_above_frame(f: &mut Function) -> Option<FrameIndex> {
    if f.info.is_entry || f.frame.info.has_calls || has_frame_pointer(f) {
        return None;
    }
    let accesses = f.all_insts().map(|id| &f[id]).filter(|inst| inst.reads(f.info.stack_pointer));
    let reached = accesses.filter_map(|inst| inst.named_imm(OpName::Offset)).max();
    let end = reached.map_or(0, |offset| offset.clamp(0, u32::MAX.into()) + WIDEST_ACCESS) as u64;
    let offset = end.max(f.frame.info.stack_size).min(u32::MAX.into()).next_multiple_of(4);
    f.frame.info.stack_size = offset + 4;
    let object = FrameObject { size: 4, alignment: 4, offset: offset as i64, ..Default::default() };
    Some(f.frame.add(object, false))
}

/// How the pair is kept on the way to one block.
#[derive(Clone)]
pub struct Parking {
    pub pair: PhysReg,
    pub vgpr: PhysReg,
    slot: Option<FrameIndex>,
    target: BlockId,
    live: UnitSet,
}

impl Parking {
    pub fn new(f: &Function, room: Room, pair: PhysReg, target: BlockId) -> Option<Self> {
        let mut live = UnitSet::default();
        live.add_live_ins(f, target);
        let (vgpr, slot) = match room {
            Room::Unnamed(vgpr) => (vgpr, None),
            Room::Slot(slot) => {
                let vgprs = spare_registers(f, RegFile::Vgpr, 1, Saved::No);
                (vgprs.min_by_key(|&vgpr| live.overlaps(vgpr))?, Some(slot))
            }
        };
        Some(Self { pair, vgpr, slot, target, live })
    }

    /// With a slot, EXEC stays inverted until `fetch`.
    pub fn park(&self, f: &mut Cursor<'_>, block: BlockId, branch: InstId) -> Outcome {
        let location = f[branch].location;
        let out = &mut Writer::new(f.because(&IN_LANE), At::End(block), location);
        wait_for(out, !Events::STORES);
        let is_live = self.live.overlaps(self.vgpr);
        if let Some(slot) = self.slot {
            if is_live {
                self.transfer(out, slot, RegFlags::empty())?;
            }
            invert_exec(out, (!is_live).then(|| Operand::implicit_write(self.vgpr)));
            self.transfer(out, slot, RegFlags::empty())?;
        }
        for (half, lane) in self.live_halves() {
            let is_first = lane == 0 && self.slot.is_none();
            let others = Operand::read(self.vgpr).with_if(RegFlags::UNDEF, is_first);
            out.put(
                NewInst::new(op::V_WRITELANE_B32)
                    .def(self.vgpr)
                    .reg(half)
                    .imm(lane)
                    .operand(others),
            );
        }
        Ok(())
    }

    pub fn fetch(&self, f: &mut Cursor<'_>, block: BlockId, branch: InstId) -> Outcome {
        let location = f[branch].location;
        let out = &mut Writer::new(f.because(&IN_LANE), At::End(block), location);
        for (half, lane) in self.live_halves() {
            out.put(NewInst::new(op::V_READLANE_B32).def(half).reg(self.vgpr).imm(lane));
        }
        let Some(slot) = self.slot else { return Ok(()) };
        self.transfer(out, slot, RegFlags::DEF)?;
        // The read keeps the load from seeming dead.
        invert_exec(out, Some(Operand::implicit_read(self.vgpr)));
        if self.live.overlaps(self.vgpr) { self.transfer(out, slot, RegFlags::DEF) } else { Ok(()) }
    }

    fn live_halves(&self) -> impl Iterator<Item = (PhysReg, i64)> {
        self.pair.dword_regs().filter(|&half| self.live.overlaps(half)).zip(0..)
    }

    fn transfer(&self, out: &mut Writer<'_>, slot: FrameIndex, flags: RegFlags) -> Outcome {
        // No other VGPR may hold the address, as its inactive lanes would be lost.
        let mut busy: UnitSet = class::VGPR_32.members().chain([self.pair]).collect();
        busy.union(wavemir_target::Reserved::of(out).units());
        let mut spare = Scavenger::new(out, &busy, &[], &[]);
        spare.stand_at_entry(out, self.target);
        let value = Operand::read(self.vgpr).with(flags);
        let transfer = Transfer::new(out, value, slot, Bases::of(out).of_object(out, slot));
        transfer.write(&mut out.because(&TEMPORARY_KEPT), &mut spare, &Homes::default())?;
        let started =
            out.previous().map_or(Events::empty(), |id| Events::started_by(out, &out[id]));
        wait_for(out, if value.is_def() { started } else { started & Events::HOLDING_SOURCES });
        Ok(())
    }
}

fn wait_for(out: &mut Writer<'_>, events: Events) {
    let model = Counters::of(&out.target);
    for (form, counts) in model.fewest_waits(model.draining(events)) {
        out.because(&NOTHING_PENDING).put(form.build(counts));
    }
}
