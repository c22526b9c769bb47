//! The 32-bit forms of VOP3 instructions.

use wavemir_isa::{OpName, Opcode, OpcodeMap, OperandType, Target, op, reg};
use wavemir_mir::{Cursor, Function, InstId, NewInst, Operand, Reason, RegFlags, Ruling, ensure};

use crate::classes::is_vgpr_operand;

const VCC_BECAME_IMPLICIT: Reason = Reason::FLAGS.adds(
    RegFlags::KILL.union(RegFlags::UNDEF),
    "The 32-bit form reads VCC implicitly, so the flag moved there from the explicit operand.",
);

/// The `_e32` opcode, if this GPU has one.
pub fn short_opcode(target: &Target, opcode: Opcode) -> Option<Opcode> {
    target.mapped(opcode, OpcodeMap::VOPe32)
}

/// Whether its sources and modifiers fit the 32-bit form. Where its carries go is not checked.
pub fn can_shrink(f: &Function, id: InstId) -> bool {
    check_shrink(f, id).is_ok()
}

pub const NO_SHORT_FORM: &str = "this GPU has no 32-bit form of it";

/// [`can_shrink`], with the rule that forbids it.
pub fn check_shrink(f: &Function, id: InstId) -> Ruling {
    const SECOND: &str = "the second source of the 32-bit form must be a VGPR";
    const MODIFIED: &str = "the 32-bit form has no room for its modifiers";
    use OpName::*;
    let inst = &f[id];
    let is_vgpr = |name| inst.named(name).is_none_or(|operand| is_vgpr_operand(f, operand));
    if inst.opcode.has_operand(Src2) {
        match inst.opcode {
            op::V_ADDC_U32_e64 | op::V_SUBB_U32_e64 | op::V_SUBBREV_U32_e64 => {
                ensure(is_vgpr(Src1), SECOND)?;
 return ensure(!inst.is_set(Clamp), MODIFIED);
            }
            op::V_MAC_F16_e64
            | op::V_MAC_F32_e64
            | op::V_MAC_LEGACY_F32_e64
            | op::V_FMAC_F16_e64
            | op::V_FMAC_F16_t16_e64
            | op::V_FMAC_F16_fake16_e64
            | op::V_FMAC_F32_e64
            | op::V_FMAC_F64_e64
            | op::V_FMAC_LEGACY_F32_e64 => {
                ensure(is_vgpr(Src2), "the addend of the 32-bit form must be a VGPR")?;
                ensure(!inst.is_set(Src2Modifiers), MODIFIED)?;
            }
            op::V_CNDMASK_B32_e64 => {}
            _ => return Err("as in llc, an instruction with a third source is shortened only if that is a lane mask or the addend of a MAC or FMAC".into()),
        }
    }
    let modifiers = [Src0Modifiers, Src1Modifiers, Omod, Clamp, ByteSel, BoundCtrl, Fi];
    ensure(!modifiers.into_iter().any(|name| inst.is_set(name)), MODIFIED)?;
    ensure(is_vgpr(Src1), SECOND)?;
    ensure(short_opcode(&f.target, inst.opcode).is_some(), NO_SHORT_FORM)
}

/// Puts the 32-bit form before the instruction, which is left for the caller to erase.
pub fn insert_short_form(f: &mut Cursor<'_>, id: InstId, short: Opcode) -> InstId {
    let inst = &f[id];
    let mut new = NewInst::new(short)
        .flags(inst.flags)
        .replacing(id)
        .operands(inst.operands[..short.def_count()].iter().copied());
    let mut condition = None;
    for (info, &operand) in inst.opcode.operands().zip(&inst.operands).skip(inst.opcode.def_count())
    {
        if info.name() == Some(OpName::Src2) && !short.has_operand(OpName::Src2) {
            condition = Some(operand);
        } else if !matches!(info.ty(), OperandType::Modifiers | OperandType::Immediate) {
            new = new.operand(operand);
        }
    }
    let new = f.insert_before(id, new);
    f.narrow_implicit_vcc(new);
    let is_vcc_read =
        |operand: &Operand| operand.is_use() && operand.is_implicit() && operand.overlaps(reg::VCC);
    if let (Some(condition), Some(index)) =
        (condition, f[new].operands.iter().position(is_vcc_read))
    {
        let flags = condition.flags & (RegFlags::KILL | RegFlags::UNDEF);
        f.because(&VCC_BECAME_IMPLICIT).set_flag(new.at(index), flags, true);
    }
    new
}
