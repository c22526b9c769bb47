//! Where each stack object lies, in bytes of one lane from the frame's base, and what that base is.

use wavemir_isa::PhysReg;
use wavemir_mir::header::{FrameObject, StackId};
use wavemir_mir::{Code, Diagnostic, FrameIndex, Function, IdSet, Place};
use wavemir_target::convention::{BASE_POINTER, STACK_ALIGNMENT};
use wavemir_target::stack::{
    self, has_frame_pointer, is_bottom, is_dynamic, is_in_reach, realigns,
};

use super::slots::new_slot;
use crate::Outcome;

/// The registers that offsets count from. `None` stands for the address 0.
#[derive(Clone, Copy)]
pub struct Bases {
    pub frame: Option<PhysReg>,
    /// For fixed objects, which the caller placed.
    arguments: Option<PhysReg>,
}

impl Bases {
    pub fn of(f: &Function) -> Self {
        let frame = match has_frame_pointer(f) {
            true => Some(f.info.frame_pointer),
            false => Some(f.info.stack_pointer).filter(|_| !is_bottom(f)),
        };
        Self { frame, arguments: if realigns(f) { Some(BASE_POINTER) } else { frame } }
    }

    pub fn of_object(self, f: &Function, object: FrameIndex) -> Option<PhysReg> {
        if f.frame.is_fixed(object) { self.arguments } else { self.frame }
    }
}

/// Refuses numbers that a 32-bit address cannot hold, so that no later sum overflows.
pub fn check_sizes(f: &Function) -> Outcome {
    let extent = |object: &FrameObject| object.size.max(object.offset.unsigned_abs());
    let largest = f.frame.objects().map(|object| extent(&f.frame[object])).max();
    check_size(f, largest.unwrap_or(0))
}

fn check_size(f: &Function, bytes: u64) -> Outcome {
    let most = u64::from(u32::MAX) / stack::scale(&f.target) as u64;
    if bytes <= most {
        return Ok(());
    }
    let message = format!("the frame of {bytes} bytes a lane is larger than the limit of {most}");
    Err(Diagnostic::error(Code::Limit, Place::Whole, message))
}

/// Gives SGPR spills that found no lanes a place in memory, and adds the slots in which a VGPR can
/// wait. `kept` are the slots that stand for lanes.
pub fn add_emergency_slots(f: &mut Function, kept: &[FrameIndex]) -> Vec<FrameIndex> {
    let is_homeless =
        |&it: &FrameIndex| f.frame[it].stack == StackId::SgprSpill && !kept.contains(&it);
    let homeless: Vec<_> = f.frame.objects().filter(is_homeless).collect();
    homeless.iter().for_each(|&slot| f.frame[slot].stack = StackId::Default);
    if f.frame.objects().next().is_none() {
        return Vec::new();
    }
    let mut slots = vec![named_emergency_slot(f).unwrap_or_else(|| {
        let slot = f.frame.add(FrameObject { size: 4, alignment: 4, ..Default::default() }, false);
        f.info.scavenge_slot = Some(format!("%stack.{}", f.frame.number(slot)));
        slot
    })];
    // An SGPR goes through one VGPR, and a far slot's address may need another.
    if !homeless.is_empty() && seems_large(f) {
        slots.push(new_slot(f, 1));
    }
    slots
}

pub fn named_emergency_slot(f: &Function) -> Option<FrameIndex> {
    let mut parts = f.info.scavenge_slot.as_deref()?.split('.');
    let wanted = (parts.next()? == "%fixed-stack", parts.next()?.parse().ok()?);
    f.frame.objects().find(|&it| (f.frame.is_fixed(it), f.frame.number(it)) == wanted)
}

fn objects_in_memory(f: &Function, is_fixed: bool) -> impl DoubleEndedIterator<Item = FrameIndex> {
    let is_wanted = move |&object: &FrameIndex| {
        f.frame.is_fixed(object) == is_fixed && f.frame[object].stack == StackId::Default
    };
    f.frame.objects().filter(is_wanted)
}

/// llc's estimate, which decides where the emergency slots go: it pads after each object, and
/// counts only those fixed objects that lie below the base.
fn seems_large(f: &Function) -> bool {
    let below = objects_in_memory(f, true).map(|object| -f.frame[object].offset).fold(0, i64::max);
    let objects = objects_in_memory(f, false).map(|object| &f.frame[object]);
    let end = objects.fold(below as u64, |end, object| {
        (end + object.size).next_multiple_of(object.alignment.into())
    });
    !is_in_reach(&f.target, frame_size(f, end) as i64 - 1)
}

/// The size of a frame whose last object ends here.
fn frame_size(f: &Function, end: u64) -> u64 {
    let info = &f.frame.info;
    let for_calls =
        if info.adjusts_stack && !has_frame_pointer(f) { info.max_call_frame_size } else { 0 };
    let is_extended = info.adjusts_stack || realigns(f) || is_dynamic(f);
    let alignment = info.max_alignment.max(if is_extended { STACK_ALIGNMENT } else { 4 });
    (end + u64::from(for_calls)).next_multiple_of(alignment.into())
}

/// Above the arguments come the callee-saved registers, last first, and then the other objects.
/// The emergency slots go before those if they might be out of reach after them.
pub fn place_objects(f: &mut Function, saves: &[FrameIndex], emergency: &[FrameIndex]) -> Outcome {
    let mut special = IdSet::default();
    saves.iter().chain(emergency).for_each(|&slot| _ = special.insert(slot));
    let others = objects_in_memory(f, false).filter(|&object| !special.contains(object));
    let saves = objects_in_memory(f, false).rev().filter(|object| special.contains(*object));
    let (early, late) = if seems_large(f) { (emergency, &[][..]) } else { (&[][..], emergency) };
    let order: Vec<_> = (saves.filter(|slot| !emergency.contains(slot)))
        .chain(early.iter().copied())
        .chain(others)
        .chain(late.iter().copied())
        .collect();
    let arguments = objects_in_memory(f, true).map(|object| &f.frame[object]);
    let mut end = arguments.map(|it| it.offset + it.size as i64).fold(0, i64::max) as u64;
    let has_block = f.frame.has_local_block;
    let locals = order.iter().map(|&it| &f.frame[it]).filter(|it| it.local_offset.is_some());
    let (block_alignment, mut block) = (locals.map(|it| it.alignment).fold(1, u32::max), None);
    for object in order {
        let object = &mut f.frame[object];
        end = match object.local_offset.filter(|_| has_block) {
            Some(place) => {
                *block.get_or_insert(end.next_multiple_of(block_alignment.into())) + place as u64
            }
            None => end.next_multiple_of(object.alignment.into()),
        };
        object.offset = end as i64;
        end += object.size;
    }
    f.frame.info.stack_size = frame_size(f, end);
    check_size(f, growth(f))
}

/// How far the stack pointer moves, if it does: realignment may skip some bytes.
pub fn growth(f: &Function) -> u64 {
    let info = &f.frame.info;
    info.stack_size + if realigns(f) { info.max_alignment.into() } else { 0 }
}
