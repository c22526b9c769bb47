//! `prologepilog`: lays out the stack, adds the prologue and the epilogues, and replaces each
//! spill pseudo and each mention of a stack object.
//!
//! It needs physical registers and true lists of live-ins, from which it finds spare registers.

mod address;
mod adds;
mod buffer;
mod callable;
mod debug;
mod flat;
mod homes;
mod kernel;
pub mod lanes;
mod layout;
pub mod parking;
pub mod refusals;
mod saves;
mod scavenger;
pub mod sgpr_spills;
pub mod slots;
mod spills;
mod transfer;
pub mod usage;
mod writer;

use wavemir_isa::{PhysReg, class, feature, op, reg};
use wavemir_mir::{At, Cursor, FrameIndex, Function, IdSet, InstId, Place, Reason};
use wavemir_target::budget::Budget;
use wavemir_target::convention::STACK_ALIGNMENT;
use wavemir_target::stack::{self, has_frame_pointer};

use crate::{Context, Coverage, Flag, Needs, Outcome, Pass};
use address::Address;
use homes::Homes;
use layout::Bases;
pub use layout::check_sizes;
use refusals::unsupported;
use saves::{Saves, Shelter};
use scavenger::Scavenger;
use slots::{is_scalar_spill, is_vector_spill, slot_of};
use spills::Spills;
use usage::{Usage, keep_live_throughout};
use writer::with_constant;

pub const PASS: Pass = Pass::new(
    "prologepilog",
    "Lays out the stack, expands spills, and adds the prologue and epilogues.",
    run,
)
.alias("prolog-epilog")
.needs(Needs::NO_VREGS)
.flags(&[&TO_AGPRS, &lanes::TO_LANES])
.covers(Coverage::BEFORE_GFX1250);

const TO_AGPRS: Flag = Flag::switch(
    "amdgpu-spill-vgpr-to-agpr",
    "Keeps spilt VGPRs in unused AGPRs, and the other way round",
    true,
);

static NO_ADJUSTMENT: Reason = Reason::new(
    "A call's stack arguments lie above the frame, so the stack pointer stays where it is.",
);
static ADJUSTED: Reason =
    Reason::new("The frame keeps no room for this call, so the stack pointer moves around it.");
static STAYS_FIRST: Reason =
    Reason::new("It says where a parameter arrives, so it stays ahead of the prologue.");

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let Some(entry) = f.entry() else { return Ok(()) };
    check_header(f)?;
    remove_call_frames(f);
    let parameters = debug::of_parameters(f, entry);
    let mut usage = Usage::of(f);
    let saves = Saves::plan(f, &mut usage, context.flags.is_on(&lanes::TO_LANES));
    saves.insert_spills(f, entry, &usage.reserved);
    let is_naked = f.ir.has_attribute("naked");
    f.frame.info.is_callee_saved_info_valid |= !is_naked;
    let (saved, save_slots): (Vec<_>, Vec<_>) =
        saves.spilt.iter().map(|it| (it.reg, it.slot)).unzip();

    let mut homes = Homes::default();
    let has_homes = f.target.has(feature::MAI_INSTS) && context.flags.is_on(&TO_AGPRS);
    if has_homes && f.info.has_spilled_vgprs {
        homes = Homes::choose(f, &mut usage);
        spill_to_homes(f, &homes, Scavenger::new(f, &usage.reserved, &saved, &[]))?;
    }
    let in_lanes = saves.sheltered.iter().filter_map(|(_, shelter)| match *shelter {
        Shelter::Lanes(slot, _) => Some(slot),
        _ => None,
    });
    let emergency = layout::add_emergency_slots(f, &in_lanes.collect::<Vec<_>>());
    layout::place_objects(f, &save_slots, &emergency)?;

    let mut reserved = usage.reserved;
    if !is_naked && f.info.is_entry {
        kernel::lower(f, entry, &mut reserved)?;
    } else if !is_naked {
        let spare = &mut Scavenger::new(f, &reserved, &saved, &[]);
        callable::lower(f, entry, &saves, &reserved, spare)?;
    }
    for value in parameters.into_iter().rev() {
        if f[entry].first != Some(value) {
            f.because(&STAYS_FIRST).move_to(value, At::Start(entry));
        }
    }
    move_reserved_down(f, &mut reserved);

    if emergency.is_empty() {
        return Ok(());
    }
    let spills = Spills { bases: Bases::of(f), homes: &homes };
    Scavenger::new(f, &reserved, &saved, &emergency).rewrite_all(
        f,
        &|f, inst| slot_of(&f[inst]).is_some(),
        &|f, spare, inst| replace_objects(f, spare, inst, spills),
    )
}

fn check_header(f: &mut Function) -> Outcome {
    let info = &f.frame.info;
    if [&info.save_point, &info.restore_point].into_iter().flatten().any(|it| !it.is_empty()) {
        return Err(unsupported(Place::Whole, "`savePoint` and `restorePoint`"));
    }
    if !info.stack_protector.is_empty() {
        return Err(unsupported(Place::Whole, "`stackProtector`"));
    }
    if f.callee_saved.iter().flatten().any(|reg| reg.units().len() != 2) {
        return Err(unsupported(Place::Whole, "`calleeSavedRegisters` that are not 32 bits wide"));
    }
    if let Some(asked) = f.ir.numbers("alignstack").next().filter(|it| it.is_power_of_two()) {
        f.frame.info.max_alignment = f.frame.info.max_alignment.max(asked);
    }
    layout::check_sizes(f)
}

fn remove_call_frames(f: &mut Cursor<'_>) {
    let markers =
        f.insts_where(&|opcode| matches!(opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN));
    let bytes = |f: &Function, marker: InstId| f[marker][0].imm().unwrap_or(0) as u32;
    f.frame.info.max_call_frame_size = markers.iter().map(|&it| bytes(f, it)).max().unwrap_or(0);
    let (moves, pointer) = (!markers.is_empty() && has_frame_pointer(f), f.info.stack_pointer);
    for marker in markers {
        let size = u64::from(bytes(f, marker)).next_multiple_of(STACK_ALIGNMENT.into()) as i64;
        if size == 0 || !moves {
            f.because(&NO_ADJUSTMENT).erase(marker);
            continue;
        }
        let sign = if f[marker].opcode == op::ADJCALLSTACKUP { 1 } else { -1 };
        let add =
            with_constant(op::S_ADD_I32, pointer, pointer, sign * size * stack::scale(&f.target));
        f.because(&ADJUSTED).replace(marker, add.dead(reg::SCC));
    }
}

/// Expands the spills that need no memory, and drops the slots that nothing else names.
fn spill_to_homes(f: &mut Cursor<'_>, homes: &Homes, mut spare: Scavenger) -> Outcome {
    let spills = Spills { bases: Bases::of(f), homes };
    let is_housed = |f: &Function, inst: InstId| {
        is_vector_spill(f[inst].opcode) && slot_of(&f[inst]).is_some_and(|it| homes.is_whole(f, it))
    };
    spare.rewrite_all(f, &is_housed, &|f, spare, inst| replace_objects(f, spare, inst, spills))?;
    let mut named = IdSet::default();
    let operands = f.all_insts().filter(|&inst| !f[inst].is_debug()).flat_map(|it| &f[it].operands);
    operands.filter_map(|operand| operand.frame()).for_each(|slot| _ = named.insert(slot));
    let mut gone = IdSet::<FrameIndex>::default();
    for slot in f.frame.objects().collect::<Vec<_>>() {
        if homes.is_whole(f, slot) && !named.contains(slot) {
            f.frame.remove(slot);
            gone.insert(slot);
        }
    }
    debug::forget(f, &|slot| gone.contains(slot));
    let regs = f.spills.homes.clone();
    keep_live_throughout(f, &regs);
    Ok(())
}

/// Registers that were reserved at the top of their file move to the lowest unused ones.
fn move_reserved_down(f: &mut Function, reserved: &mut wavemir_analysis::UnitSet) {
    let copies_through_vgpr =
        f.target.has(feature::MAI_INSTS) && !f.target.has(feature::GFX90A_INSTS);
    let may_jump_far = f.info.long_branch_reg != PhysReg::NONE;
    if !copies_through_vgpr && !may_jump_far {
        return;
    }
    let mut usage = Usage::of(f);
    usage.reserved.union(reserved);
    if copies_through_vgpr {
        let old = Budget::of(f).vgpr_for_agpr_copy(f);
        f.info.vgpr_for_agpr_copy =
            usage.unused(class::VGPR_32).next().map_or(old, |it| it.min(old));
        reserved.insert(f.info.vgpr_for_agpr_copy);
    }
    if let Some(pair) = usage.unused(class::SGPR_64).next().filter(|_| may_jump_far) {
        f.info.long_branch_reg = pair;
        reserved.insert(pair);
    }
}

/// Replaces at least one of the stack objects that the instruction names.
fn replace_objects(
    f: &mut Cursor<'_>,
    spare: &mut Scavenger,
    inst: InstId,
    spills: Spills<'_>,
) -> Outcome {
    for site in f.sites(inst) {
        let operand = f[inst].operands.get(site.index).filter(|_| !f[inst].is_erased);
        let Some(object) = operand.and_then(|operand| operand.frame()) else { continue };
        let (base, offset) = (spills.bases.of_object(f, object), f.frame[object].offset);
        let (address, opcode) = (Address { site, base, offset }, f[inst].opcode);
        if is_scalar_spill(opcode) || is_vector_spill(opcode) {
            spills.expand(f, spare, inst, object)?;
        } else if f[inst].is_debug() {
            debug::follow(f, address, object);
        } else if adds::fold(f, spare, address)? {
            break;
        } else if f.target.uses_flat_scratch() {
            flat::replace(f, spare, address)?;
        } else {
            buffer::replace(f, spare, address, object, spills.homes)?;
        }
    }
    Ok(())
}
