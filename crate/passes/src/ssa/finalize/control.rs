//! Pseudos that end a block, stop the program, or talk to hardware registers.

use rustc_hash::FxHashMap;
use wavemir_analysis::UnitSet;
use wavemir_isa::{Generation, Opcode, PhysReg, RegFile, Trait, class, op, reg};
use wavemir_mir::{At, Function, InstId, NewInst, Operand, Reason};
use wavemir_target::Reserved;
use wavemir_target::constants::number_read;

use super::emit::{Emitter, imm};

const ENDS_BLOCK: Reason = Reason::new("It may turn every lane off, so it becomes a terminator.");
const ONLY_MODE: Reason =
    Reason::new("It writes only the floating-point mode, so it takes a form without side effects.");

/// The operand of `S_GETREG` and `S_SETREG`: bits of a hardware register.
pub const fn hardware_bits(register: i64, offset: i64, width: i64) -> i64 {
    register | offset << 6 | (width - 1) << 11
}

/// For each pseudo that kills lanes, the physical registers that are live after it.
pub type LiveAfterKills = FxHashMap<InstId, Vec<PhysReg>>;

/// Makes the pseudo a terminator, with a new block for what follows it.
pub fn end_block(e: &mut Emitter<'_>, terminator: Opcode, live: &LiveAfterKills) {
    if let Some(rest) = e.split() {
        live[&e.pseudo].iter().for_each(|&reg| e.f.add_live_in(rest, reg));
        e.f.sort_live_ins(rest);
    }
    e.f.because(&ENDS_BLOCK).set_opcode(e.pseudo, terminator);
}

pub fn live_after_kills(f: &Function) -> LiveAfterKills {
    let is_kill =
        |opcode| matches!(opcode, op::SI_KILL_I1_PSEUDO | op::SI_KILL_F32_COND_IMM_PSEUDO);
    let mut blocks: Vec<_> = f.insts_where(&is_kill).into_iter().map(|id| f[id].block).collect();
    blocks.dedup();
    let mut found = LiveAfterKills::default();
    for block in blocks {
        let (mut live, reserved) = (UnitSet::live_out_of(f, block), Reserved::of(f));
        // The registers as later code names them, the nearest last.
        let arriving = f[block].succs().flat_map(|to| f[to].live_ins.iter().map(|entry| entry.reg));
        let mut named: Vec<PhysReg> = arriving.rev().collect();
        for id in f.insts_reversed(block) {
            if is_kill(f[id].opcode) {
                live.subtract(reserved.units());
                found.insert(id, widest_names(live.clone(), &named));
            }
            live.step_backward(f, id);
            let reads = f[id].operands.iter().rev().filter(|operand| operand.is_use());
            for reg in reads.filter_map(Operand::phys) {
                named.retain(|&other| other != reg);
                named.push(reg);
            }
        }
    }
    found
}

fn widest_names(mut live: UnitSet, named: &[PhysReg]) -> Vec<PhysReg> {
    let mut regs: Vec<_> = named.iter().rev().copied().filter(|&reg| live.covers(reg)).collect();
    regs.sort_by_cached_key(|reg| std::cmp::Reverse(reg.units().len()));
    regs.retain(|&reg| {
        let is_needed = live.overlaps(reg);
        live.remove(reg);
        is_needed
    });
    regs
}

fn is_last_of_program(e: &Emitter<'_>) -> bool {
    e.f[e.pseudo].next.is_none() && e.f[e.block()].successors.is_empty()
}

/// Sends any active lanes to a new block at the end of the function, and goes on writing there.
fn divert(e: &mut Emitter<'_>) {
    e.split();
    let (block, last) = (e.block(), e.f.last_block());
    let aside = e.f.new_block(last);
    e.emit(NewInst::new(op::S_CBRANCH_EXECNZ).block(aside));
    e.f.add_successor(block, aside);
    e.at = At::End(aside);
}

pub fn end_program(e: &mut Emitter<'_>) {
    if !is_last_of_program(e) {
        divert(e);
    }
    e.replace_with(|e| {
        e.emit(NewInst::new(op::S_ENDPGM).imm(0));
    });
}

/// Where `S_TRAP` may be ignored, the wave also raises the interrupt itself and halts.
pub fn simulate_trap(e: &mut Emitter<'_>) {
    const HSA_TRAP: i64 = 2;
    const GET_DOORBELL: i64 = 128;
    const DOORBELL_ID: i64 = 0x3ff;
    const QUEUE_WAVE_ABORT: i64 = 0x400;
    const INTERRUPT: i64 = 1;
    const HALT_FATALLY: i64 = 5;
    if !is_last_of_program(e) {
        divert(e);
    }
    let (block, last) = (e.f.neighbours(e.at).0, e.f.last_block());
    let halt = e.f.new_block(last);
    let spare = PhysReg::tuple(RegFile::Ttmp, 2, 1).expect("one of sixteen");
    e.emit(NewInst::new(op::S_TRAP).imm(HSA_TRAP));
    let doorbell = e.value(class::SREG_32, op::S_SENDMSG_RTN_B32, &[imm(GET_DOORBELL)]);
    e.emit(NewInst::new(op::S_MOV_B32).def(spare).reg(reg::M0));
    let id = e.value(class::SREG_32, op::S_AND_B32, &[doorbell, imm(DOORBELL_ID)]);
    let message = e.value(class::SREG_32, op::S_OR_B32, &[id, imm(QUEUE_WAVE_ABORT)]);
    e.emit(NewInst::new(op::S_MOV_B32).def(reg::M0).operand(message));
    e.emit(NewInst::new(op::S_SENDMSG).imm(INTERRUPT));
    e.emit(NewInst::new(op::S_MOV_B32).def(reg::M0).reg(spare));
    e.emit(NewInst::new(op::S_BRANCH).block(halt));
    e.f.add_successor(block, halt);
    e.at = At::End(halt);
    e.emit(NewInst::new(op::S_SETHALT).imm(HALT_FATALLY));
    e.emit(NewInst::new(op::S_BRANCH).block(halt));
    e.f.add_successor(halt, halt);
}

/// Reads the high half twice: if it changed, the low half wrapped, and 0 is a time in between.
pub fn read_cycles(e: &mut Emitter<'_>) {
    const LOW: i64 = hardware_bits(29, 0, 32);
    const HIGH: i64 = hardware_bits(30, 0, 32);
    let [before, low, high] =
        [HIGH, LOW, HIGH].map(|bits| e.value(class::SREG_32, op::S_GETREG_B32, &[imm(bits)]));
    e.emit(NewInst::new(op::S_CMP_EQ_U32).operands([before, high]));
    let low = e.value(class::SREG_32, op::S_CSELECT_B32, &[low, imm(0)]);
    e.join(e.f[e.pseudo].result(), [low, high]);
}

/// A write of only the floating-point mode has forms without side effects.
pub fn set_register(e: &mut Emitter<'_>) {
    const MODE: i64 = 1;
    const ROUNDING: i64 = 0x0f;
    const DENORMALS: i64 = 0xf0;
    let [value, field] = e.inputs();
    let Some(bits) = field.imm().filter(|bits| bits & 63 == MODE) else { return };
    let written = (((1 << ((bits >> 11 & 31) + 1)) - 1) << (bits >> 6 & 31)) & 0xffff_ffff;
    let source = value.virt().and_then(|reg| e.f.def(reg)).map(|def| &e.f[def]);
    let constant =
        source.filter(|def| def.has(Trait::MOVE_IMM)).and_then(|def| number_read(def, &value));
    match constant.filter(|_| e.f.target.generation() >= Generation::Gfx10) {
        Some(mut value) if [ROUNDING, DENORMALS, ROUNDING | DENORMALS].contains(&written) => {
            for (field, opcode) in [(ROUNDING, op::S_ROUND_MODE), (DENORMALS, op::S_DENORM_MODE)] {
                if written & field != 0 {
                    e.emit(NewInst::new(opcode).imm(value & 15));
                    value >>= 4;
                }
            }
            e.erase_pseudo();
        }
        _ if written & !(ROUNDING | DENORMALS) == 0 => {
            e.f.because(&ONLY_MODE).set_opcode(e.pseudo, op::S_SETREG_B32_mode)
        }
        _ => {}
    }
}
