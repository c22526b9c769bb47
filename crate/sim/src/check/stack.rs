//! A stack address stands for the object that it points to, and passes are free to move objects.
//! So where two runs differ, the earlier version runs again with its objects where the later one
//! has them. That also serves values that are only computed from an address.

use wavemir_mir::header::ObjectKind;
use wavemir_mir::{FrameIndex, Function};

use crate::exec::Machine;
use crate::launch::Launch;
use crate::load::{Agreement, Placement};
use crate::program::Operand;
use crate::registers::Place;
use crate::run::Runnable;

const STACK_ALIGNMENT: u32 = 16;
const LONGEST_PROLOGUE: u64 = 4096;

/// Where `later` has the objects of `earlier`, unless that is no place for them.
pub(super) fn placement(
    earlier: &Function,
    later: &Function,
    runnable: &Runnable,
) -> Option<Placement> {
    let mut start = runnable.start(&Launch::default()).ok()?;
    let (routine, base) = (&runnable.program.routines[0], start.dispatch.stack);
    let (origin, top) = if routine.frame.implicit {
        (start.waves[0].running.locals, pointer(&start, Place::STACK_POINTER))
    } else if base != 0 && later.frame.info.max_alignment > STACK_ALIGNMENT {
        // Only its prologue knows where a realigned frame starts.
        while pointer(&start, Place::STACK_POINTER) == base
            && !start.is_stopped()
            && start.steps < LONGEST_PROLOGUE
        {
            start.run_until(start.steps + 1);
        }
        (pointer(&start, Place::FRAME_POINTER), pointer(&start, Place::STACK_POINTER))
    } else {
        (base, base.checked_add(stack_size(later)?)?)
    };
    let (origin, size) = (origin.checked_sub(base)?, top.checked_sub(base)?);

    let is_addressable = |&index: &FrameIndex| {
        !earlier.frame.is_fixed(index) && earlier.frame[index].kind == ObjectKind::Default
    };
    let mut objects = Vec::new();
    for index in earlier.frame.objects().filter(is_addressable) {
        let offset = match routine.objects.get(&index) {
            Some(&Operand::Local(offset)) if routine.frame.implicit => offset,
            Some(Operand::Local(_)) => later.frame[index].offset.try_into().ok()?,
            _ => continue,
        };
        let first = origin.checked_add(offset)?;
        let end = first.checked_add(earlier.frame[index].size.try_into().ok()?)?;
        objects.push((index, first..end));
    }
    objects.sort_by_cached_key(|(_, bytes)| (bytes.start, bytes.end));
    // Objects that overlap or are misaligned are a fault of the pass, which moving would hide.
    let mut free = routine.frame.argument_bytes;
    for (index, bytes) in objects.iter().filter(|(_, bytes)| !bytes.is_empty()) {
        if bytes.start < free || !bytes.start.is_multiple_of(earlier.frame[*index].alignment) {
            return None;
        }
        free = bytes.end;
    }
    (free <= size.max(routine.frame.argument_bytes)).then_some(Placement { objects, size })
}

/// A dump does not state it, but its objects reach that far.
fn stack_size(f: &Function) -> Option<u32> {
    let end = |index| f.frame[index].offset.saturating_add_unsigned(f.frame[index].size);
    match f.frame.info.stack_size {
        0 => f.frame.objects().map(end).max().unwrap_or(0).try_into().ok(),
        stated => stated.try_into().ok(),
    }
}

fn pointer(machine: &Machine, register: Place) -> u32 {
    machine.waves[0].registers.get(register, 0).bits as u32 / machine.program.stack_scale
}

/// Runs a function in the agreed placement. Inputs that make it write between its objects, where
/// the later version keeps its spills, are not ones that a pass has to serve.
pub(super) fn run_moved(
    moved: &Runnable,
    agreement: &Agreement,
    launch: &Launch,
) -> Result<Machine, String> {
    let run = super::run(moved, launch, launch.max_steps)?;
    let first = run.program.routines[0].frame.argument_bytes;
    let is_stray = |placement: &Placement, offset: u32| {
        let touches = |bytes: &std::ops::Range<u32>| bytes.start < offset + 4 && offset < bytes.end;
        (first..placement.size).contains(&offset)
            && !placement.objects.iter().any(|(_, bytes)| touches(bytes))
    };
    let strays = agreement.placement.as_ref().is_some_and(|placement| {
        let mut written = run.world.memory.private_addresses();
        written.any(|address| is_stray(placement, address.wrapping_sub(run.dispatch.stack)))
    });
    if strays {
        Err("before the pass, it writes outside its stack objects".into())
    } else {
        Ok(run)
    }
}
