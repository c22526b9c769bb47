//! Registers that only ever hold one constant, which is cheaper to set again than to copy or spill.

use wavemir_isa::op;
use wavemir_mir::{Function, InstId, NewInst, Operand, VReg};
use wavemir_target::classes::class_of_part;
use wavemir_target::constants::{is_inline_32, is_inline_64};

/// The move that sets the register, and its value.
pub fn definition(f: &Function, reg: VReg) -> Option<(InstId, i64)> {
    let def = f.unique_def(reg)?;
    let inst = &f[def];
    let is_move = matches!(
        inst.opcode,
        op::V_MOV_B32_e32
            | op::S_MOV_B32
            | op::S_MOV_B64
            | op::S_MOV_B64_IMM_PSEUDO
            | op::V_MOV_B64_PSEUDO
    );
    let is_plain =
        is_move && inst[0].sub.is_whole() && inst.extra_operands().is_empty() && !inst.is_bundled;
    Some((def, inst.operands.get(1).filter(|_| is_plain)?.imm()?))
}

/// A move to stand for a copy of a constant, if it makes the code no longer.
pub fn instead_of_copy(f: &Function, copy: InstId) -> Option<NewInst> {
    let (result, source): (Operand, Operand) = (f[copy][0], f[copy][1]);
    let reg = source.virt().filter(|_| f[copy].operands.len() == 2)?;
    let (_, whole) = definition(f, reg)?;
    let class = class_of_part(f, &result)?;
    let value =
        if class.bits() == 32 { i64::from((whole >> source.sub.offset()) as i32) } else { whole };
    let (opcode, is_inline) = match (class.bits(), class.is_sgpr()) {
        (32, true) if !result.is(wavemir_isa::reg::SCC) => {
            (op::S_MOV_B32, is_inline_32(&f.target, value as i32))
        }
        (32, false) => (op::V_MOV_B32_e32, is_inline_32(&f.target, value as i32)),
        (64, true) if is_inline_64(&f.target, value) => (op::S_MOV_B64, true),
        (64, false) => (op::V_MOV_B64_PSEUDO, is_inline_64(&f.target, value)),
        _ => return None,
    };
    (is_inline || f.only_use(reg).is_some())
        .then(|| NewInst::new(opcode).operand(result).imm(value))
}
