//! What stands in the way of moving an instruction, or of overwriting a register near it.

use wavemir_isa::{Kind, PhysReg, Trait, op, reg};
use wavemir_mir::{
    At, BlockId, Function, Inst, InstId, MemFlags, MemOperand, Pointer, Ruling, ensure,
};

use crate::classes::is_sgpr_operand;

/// Whether it loads memory that is always there and never changes.
pub fn is_invariant_load(f: &Function, inst: &Inst) -> bool {
    inst.may_load() && is_invariant_memory(f, &inst.memory)
}

pub fn is_invariant_memory(f: &Function, memory: &[MemOperand]) -> bool {
    let is_constant = |access: &MemOperand| match access.pointer {
        _ if !access.is_unordered() || access.is_store() => false,
        _ if access.flags.contains(MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE) => true,
        // A tail call writes its arguments over those of its caller.
        Pointer::Frame(object) => f.frame[object].is_immutable && !f.frame.info.has_tail_call,
        Pointer::Special(name) => ["got", "constant-pool", "jump-table"].contains(&f.text(name)),
        _ => false,
    };
    !memory.is_empty() && memory.iter().all(is_constant)
}

/// Whether it can move, or go if unused. A load cannot move `across_stores`, unless invariant.
pub fn is_safe_to_move(f: &Function, inst: &Inst, across_stores: bool) -> bool {
    check_move(f, inst, across_stores).is_ok()
}

/// [`is_safe_to_move`], with the rule that forbids it.
#[inline]
pub fn check_move(f: &Function, inst: &Inst, across_stores: bool) -> Ruling {
    ensure(!inst.has(Trait::CALL), "it is a call")?;
    ensure(!inst.has(Trait::TERMINATOR), "it belongs to the end of its block")?;
    ensure(!inst.is_phi(), "a PHI belongs to the start of its block")?;
    ensure(!inst.is_position() && !inst.is_debug(), "it marks a place in the code")?;
    ensure(!inst.has_side_effects(), "it has side effects")?;
    ensure(!inst.may_store(), "it may write memory")?;
    ensure(
        !inst.may_raise_fp_exception(),
        "without `nofpexcept`, it may raise a floating-point exception",
    )?;
    ensure(!(inst.may_load() && inst.has_ordered_access()), ORDERED)?;
    ensure(
        !(across_stores && inst.may_load()) || is_invariant_load(f, inst),
        "it would pass something that may write memory, and its own is not known to be invariant",
    )
}

pub const ORDERED: &str =
    "it is volatile or atomic, or has no memory operand to say that it is not";

/// Whether it could be repeated elsewhere, given that the registers it reads hold the same there.
pub fn is_repeatable(f: &Function, inst: &Inst) -> bool {
    if inst.opcode == op::IMPLICIT_DEF {
        return inst.operands.len() == 1;
    }
    let is_plain_alu = inst.is(Kind::VOP1 | Kind::VOP2 | Kind::VOP3 | Kind::SDWA | Kind::SALU)
        && inst.extra_operands().is_empty();
    let is_constant_load = inst.is(Kind::SMEM)
        && inst.extra_operands().is_empty()
        && !inst.memory.is_empty()
        && inst.memory.iter().all(|it| it.is_unordered() && it.flags.contains(MemFlags::INVARIANT));
    let is_movable = || {
        is_safe_to_move(f, inst, true)
            && (is_plain_alu || inst.uses().all(|read| read.virt().is_none()))
    };
    inst.has(Trait::REMATERIALIZABLE)
        && !inst.has(Trait::NOT_DUPLICABLE)
        && inst.defs().count() == 1
        && (is_constant_load || is_movable())
}

/// Whether what it does can depend on which lanes are active.
pub fn may_read_exec(f: &Function, id: InstId) -> bool {
    let inst = &f[id];
    if inst.is_copy_like() {
        return !is_sgpr_operand(f, &inst.result()) || inst.reads(reg::EXEC);
    }
    !inst.has(Trait::META)
        && (inst.has(Trait::CALL) || !inst.is(Kind::SALU) || inst.reads(reg::EXEC))
}

/// Whether it does something even when no lane is active.
pub fn acts_without_lanes(f: &Function, id: InstId) -> bool {
    use op::*;
    let inst = &f[id];
    let is_listed = matches!(
        inst.opcode,
        S_SENDMSG
            | S_SENDMSGHALT
            | S_TRAP
            | S_SETHALT
            | S_WAIT_EVENT
            | S_BARRIER
            | S_BARRIER_SIGNAL_M0
            | S_BARRIER_SIGNAL_IMM
            | S_BARRIER_SIGNAL_ISFIRST_M0
            | S_BARRIER_SIGNAL_ISFIRST_IMM
            | S_BARRIER_WAIT
            | S_BARRIER_INIT_M0
            | S_BARRIER_INIT_IMM
            | S_BARRIER_JOIN_M0
            | S_BARRIER_JOIN_IMM
            | S_BARRIER_LEAVE
            | DS_GWS_INIT
            | DS_GWS_BARRIER
            | DS_ORDERED_COUNT
            | V_READFIRSTLANE_B32
            | V_READLANE_B32
            | V_WRITELANE_B32
            | SI_RESTORE_S32_FROM_VGPR
            | SI_SPILL_S32_TO_VGPR
    );
    let stores_scalars = inst.is(Kind::SMEM) && inst.may_store();
    let sets_mode = inst.opcode.implicit_defs().any(|def| def == reg::MODE);
    is_listed
        || stores_scalars
        || sets_mode
        || inst.is(Kind::EXP)
        || inst.is_inline_asm()
        || inst.has(Trait::RETURN | Trait::CALL)
}

/// Whether it belongs to the code at the top of a block that restores EXEC.
pub fn is_block_prologue(f: &Function, id: InstId) -> bool {
    let inst = &f[id];
    let is_scalar_spill = inst.is(Kind::SPILL) && inst.is(Kind::SALU)
        || matches!(inst.opcode, op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR);
    let is_wave_spill =
        matches!(inst.opcode, op::SI_SPILL_WWM_V32_SAVE | op::SI_SPILL_WWM_V32_RESTORE);
    let is_split = inst.flags.contains(wavemir_mir::InstFlags::LIVE_RANGE_SPLIT)
        && inst.is_copy()
        && is_sgpr_operand(f, &inst.result());
    is_scalar_spill
        || is_wave_spill
        || is_split
        || !inst.has(Trait::TERMINATOR) && !inst.is_copy() && f.modifies(id, reg::EXEC)
}

/// The position after a block's PHIs, labels and, if `skips_prologue`, the code that restores EXEC.
pub fn after_prologue(f: &Function, block: BlockId, skips_prologue: bool) -> At {
    let is_skipped = |inst: InstId| {
        f[inst].is_phi() || f[inst].is_position() || skips_prologue && is_block_prologue(f, inst)
    };
    At::before_or_end(f.top_level(block).find(|&inst| !is_skipped(inst)), block)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    Live,
    Dead,
    /// The search gave up.
    Unknown,
}

/// What an instruction or bundle does to a physical register.
#[derive(Default)]
struct Touch {
    is_read: bool,
    is_killed: bool,
    is_written: bool,
    is_overwritten: bool,
    is_clobbered: bool,
    has_live_def: bool,
}

fn touch(f: &Function, head: InstId, reg: PhysReg) -> Touch {
    let mut found = Touch::default();
    for operand in f.bundle(head).flat_map(|inst| &f[inst].operands) {
        found.is_clobbered |= f.mask_clobbers(operand, reg);
        let Some(own) = operand.phys().filter(|own| own.overlaps(reg)) else { continue };
        if operand.reads_value() {
            found.is_read = true;
            found.is_killed |= own.contains(reg) && operand.is_kill();
        } else if operand.is_def() {
            found.is_written = true;
            found.is_overwritten |= own.contains(reg);
            found.has_live_def |= !operand.is_dead();
        }
    }
    found
}

/// Whether the instruction writes the register, and something may read that value.
pub fn is_read_after(f: &Function, writer: InstId, reg: PhysReg) -> bool {
    f[writer].defs().any(|def| def.overlaps(reg) && !def.is_dead())
        && liveness_at(f, reg, At::After(writer), usize::MAX) != Liveness::Dead
}

/// Whether the register is live at a position, judged from at most `reach` instructions each way.
pub fn liveness_at(f: &Function, reg: PhysReg, at: At, reach: usize) -> Liveness {
    let (block, before, after) = f.neighbours(at);
    let counts = |&inst: &InstId| !f[inst].is_bundled && !f[inst].is_debug();
    let enters = |block: BlockId| {
        let listed = f[block].live_ins.iter().filter(|live_in| live_in.reg.overlaps(reg));
        listed.flat_map(|it| it.reg.units_in(it.lanes)).any(|unit| reg.units().contains(&unit))
    };
    let verdict = |is_live| if is_live { Liveness::Live } else { Liveness::Dead };
    let mut later = f.forward_from(after).filter(counts);
    for touch in later.by_ref().take(reach).map(|inst| touch(f, inst, reg)) {
        if touch.is_read || touch.is_overwritten || touch.is_clobbered {
            return verdict(touch.is_read);
        }
    }
    if later.next().is_none() {
        return verdict(f[block].succs().any(enters));
    }
    let mut earlier = f.backward_from(before).filter(counts);
    for touch in earlier.by_ref().take(reach).map(|inst| touch(f, inst, reg)) {
        if touch.has_live_def || touch.is_overwritten || touch.is_clobbered {
            return verdict(touch.has_live_def);
        }
        if touch.is_written {
            break;
        }
        if touch.is_read {
            return verdict(!touch.is_killed);
        }
    }
    if earlier.next().is_none() { verdict(enters(block)) } else { Liveness::Unknown }
}
