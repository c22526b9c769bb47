//! `postra-machine-sink`: moves a copy into the only successor that needs its result.

use wavemir_analysis::UnitSet;
use wavemir_isa::{LaneMask, PhysReg, Trait, op, reg};
use wavemir_mir::{BlockId, Cursor, Function, InstId, Operand, Reason, RegFlags};
use wavemir_target::effects::{after_prologue, may_read_exec};

use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "postra-machine-sink",
    "Moves a copy into the only successor that needs its result.",
    run,
)
.needs(Needs::NO_VREGS)
.optimization()
.flags(&[&Flag::removal("disable-postra-machine-sink")]);

const SUNK: Reason =
    Reason::new("Only this successor needs {result}, so the other paths are spared the copy.")
        .adds(RegFlags::KILL, "The copy has moved past the last other read of {reg}.")
        .removes(RegFlags::KILL, "A copy of {reg} has moved to a successor, and reads it there.");

/// What the instructions after a point of the block touch.
#[derive(Default)]
struct Later {
    read: UnitSet,
    written: UnitSet,
}

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if !f.may_have(&|opcode| opcode == op::COPY) || !f.blocks().any(|block| is_open(f, block)) {
        return Ok(());
    }
    // Only now do the lists of live-ins decide anything.
    PASS.needs(Needs::TRACKED_LIVENESS).check_stage(f)?;
    for block in f.blocks().collect::<Vec<_>>() {
        if f[block].succs().any(|next| is_open(f, next)) {
            sink_from(&mut f.because(&SUNK), block);
        }
    }
    Ok(())
}

fn is_open(f: &Function, block: BlockId) -> bool {
    f[block].predecessors.len() == 1 && !f[block].live_ins.is_empty()
}

fn sink_from(f: &mut Cursor<'_>, block: BlockId) {
    let (mut later, mut previous) = (Later::default(), f[block].last);
    while let Some(inst) = previous.filter(|&inst| !f[inst].has(Trait::CALL)) {
        previous = f[inst].prev;
        if let Some(target) = destination(f, inst, &later) {
            sink(f, inst, target, &later);
            continue;
        }
        for operand in &f[inst].operands {
            let units = if operand.is_def() { &mut later.written } else { &mut later.read };
            let reg = operand.phys().filter(|_| !operand.is_debug());
            reg.into_iter().for_each(|reg| units.insert(reg));
        }
    }
}

fn destination(f: &Function, id: InstId, later: &Later) -> Option<BlockId> {
    let copy =
        Some(&f[id]).filter(|it| it.is_copy() && !it.is_bundled && it.result().is_renamable())?;
    let is_held = |operand: &Operand| {
        let is_touched =
            |reg| later.written.overlaps(reg) || operand.is_def() && later.read.overlaps(reg);
        operand.phys().is_some_and(is_touched)
    };
    // A vector copy depends on EXEC, whether it says so or not.
    let is_by_lane = may_read_exec(f, id);
    if copy.operands.iter().any(is_held) || is_by_lane && later.written.overlaps(reg::EXEC) {
        return None;
    }
    let needs = |block: BlockId, def: &Operand| {
        let units = def.phys().map_or(0..0, PhysReg::units);
        f[block]
            .live_ins
            .iter()
            .any(|it| it.reg.units_in(it.lanes).any(|unit| units.contains(&unit)))
    };
    let mut needing = f[copy.block].succs().filter(|&next| copy.defs().any(|def| needs(next, def)));
    let target = needing.next().filter(|&target| needing.next().is_none() && is_open(f, target))?;
    let (_, _, first) = f.neighbours(after_prologue(f, target, true));
    let clashes = |inst: InstId| {
        copy.operands
            .iter()
            .filter_map(|it| Some((it, it.phys()?)))
            .any(|(operand, reg)| f.modifies(inst, reg) || operand.is_def() && f[inst].reads(reg))
    };
    let mut prologue = f.insts(target).take_while(|&inst| Some(inst) != first);
    let is_blocked = prologue.any(|it| clashes(it) || is_by_lane && f.modifies(it, reg::EXEC));
    (!is_blocked && copy.defs().all(|def| needs(target, def))).then_some(target)
}

fn sink(f: &mut Cursor<'_>, copy: InstId, target: BlockId, later: &Later) {
    for site in f.sites(copy) {
        let Some(reg) = f[site].phys().filter(|&reg| f[site].is_use() && later.read.overlaps(reg))
        else {
            continue;
        };
        let ends = |it: &Operand| it.is_kill() && it.overlaps(reg);
        let killers: Vec<_> =
            f.forward_from(f[copy].next).filter(|&it| f[it].operands.iter().any(ends)).collect();
        if killers.iter().any(|&it| f[it].kills(reg)) {
            f.set_flag(site, RegFlags::KILL, true);
        }
        killers.into_iter().for_each(|killer| f.clear_kills_in(killer, reg));
    }
    let at = after_prologue(f, target, true);
    f.move_to(copy, at);
    for operand in f[copy].operands.clone() {
        let Some(reg) = operand.phys() else { continue };
        if operand.is_def() {
            remove_live_in(f, target, reg);
        } else {
            f.add_live_in(target, reg);
        }
    }
    f.sort_live_ins(target);
}

/// A wider live-in keeps its other lanes.
fn remove_live_in(f: &mut Cursor<'_>, block: BlockId, reg: PhysReg) {
    f.live_ins_mut(block).retain_mut(|live_in| {
        let units = live_in.reg.units();
        let shared = units.clone().filter(|unit| reg.units().contains(unit));
        let lanes = shared.fold(LaneMask(0), |all, unit| all | LaneMask(1 << (unit - units.start)));
        if lanes.any() {
            live_in.lanes &= !lanes;
        }
        live_in.reg.units_in(live_in.lanes).next().is_some()
    });
}
