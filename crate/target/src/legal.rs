//! Which operands an instruction may have: classes, literals and the constant bus.

use smallvec::SmallVec;
use wavemir_isa::{
    Generation, Kind, OpName, Opcode, OperandInfo, OperandType, RegFile, Target, ValueType, class,
    feature, op, reg,
};
use wavemir_mir::{Function, Inst, InstId, Operand, Reg, Ruling, ensure};

use crate::classes::{is_agpr, is_sgpr, widest_legal};
use crate::constants::{fits_32_bit_literal, is_inline_64, is_inline_operand};

pub fn register_uses_constant_bus(f: &Function, operand: &Operand) -> bool {
    match operand.reg().filter(|_| operand.is_use()) {
        None | Some(Reg::Phys(reg::SGPR_NULL | reg::SGPR_NULL64)) => false,
        Some(Reg::Virt(reg)) => is_sgpr(f, reg),
        Some(Reg::Phys(reg)) if operand.is_implicit() => {
            matches!(reg, reg::VCC | reg::VCC_LO | reg::M0)
        }
        Some(Reg::Phys(reg)) if reg.file() == RegFile::Vgpr => false,
        Some(Reg::Phys(reg)) => class::SREG_32.contains(reg) || class::SREG_64.contains(reg),
    }
}

pub fn uses_constant_bus(f: &Function, operand: &Operand, info: OperandInfo) -> bool {
    if operand.is_reg() {
        register_uses_constant_bus(f, operand)
    } else {
        !is_inline_operand(&f.target, operand, info.ty())
    }
}

/// Whether the operand takes a value to compute with, rather than a modifier or an offset.
pub fn takes_value(info: OperandInfo) -> bool {
    info.ty().is_source() || matches!(info.ty(), OperandType::Literal(_))
}

/// Whether the register's class can be made to fit what the operand asks for.
pub fn fits_class(f: &Function, info: OperandInfo, operand: &Operand) -> bool {
    let Some(wanted) = f.target.class_of(info) else { return false };
    match operand.reg() {
        None => false,
        Some(Reg::Phys(reg)) => wanted.contains(reg),
        Some(Reg::Virt(reg)) => f[reg].class().is_some_and(|own| match operand.sub.is_part() {
            true => widest_legal(&f.target, own).with_sub_reg_in(operand.sub, wanted).is_some(),
            false => own.common_subclass(wanted).is_some(),
        }),
    }
}

/// `fits_class`, and the rules for AGPRs.
pub fn is_legal_register(f: &Function, inst: &Inst, index: usize, operand: &Operand) -> bool {
    if !inst.opcode.operand(index).is_some_and(|info| fits_class(f, info, operand)) {
        return false;
    }
    let in_agpr = |operand: &Operand| operand.reg().is_some_and(|reg| is_agpr(f, reg));
    let is_unified = f.target.has(feature::GFX90A_INSTS);
    let touches_memory = inst.may_load() || inst.may_store() || inst.is(Kind::DS | Kind::MIMG);
    if in_agpr(operand) && (!f.target.has(feature::MAI_INSTS) || !is_unified && touches_memory) {
        return false;
    }
    // The data and the result of an atomic are in one file.
    let data = if inst.is(Kind::DS) { OpName::Data0 } else { OpName::Vdata };
    let agrees = |name| {
        inst.named(name).is_none_or(|other| !other.is_reg() || in_agpr(other) == in_agpr(operand))
    };
    match inst.opcode.operand(index).and_then(OperandInfo::name) {
        Some(OpName::Vdst) => agrees(data),
        Some(name) if name == data => agrees(OpName::Vdst) && agrees(OpName::Data1),
        Some(OpName::Src0) if inst.opcode == op::V_ACCVGPR_WRITE_B32_e64 => {
            is_unified || !operand.reg().is_some_and(|reg| is_sgpr(f, reg))
        }
        _ => true,
    }
}

/// Whether this place can hold the constant, symbol or frame index, whatever the other operands are.
pub fn is_legal_immediate(
    target: &Target,
    opcode: Opcode,
    index: usize,
    operand: &Operand,
) -> bool {
    let Some(info) = opcode.operand(index) else { return false };
    let ty = info.ty();
    if ty == OperandType::Immediate || target.class_of(info).is_none() {
        return ty == OperandType::Immediate;
    }
    if is_inline_operand(target, operand, ty) {
        let is_accumulator = matches!(ty, OperandType::AccumulatorSource(_))
            || opcode.is(Kind::MAI) && info.name() == Some(OpName::Src2);
        return ty.is_source() && !(is_accumulator && target.has(feature::MFMA_INLINE_LITERAL_BUG));
    }
    ty.takes_literal() && (!opcode.is(Kind::VOP3) || target.has(feature::VOP3_LITERAL))
}

/// Whether the instruction would be legal with `operand` at `index`.
pub fn is_operand_legal(f: &Function, id: InstId, index: usize, operand: &Operand) -> bool {
    check_operand(f, id, index, operand).is_ok()
}

/// [`is_operand_legal`], with the rule that forbids it.
pub fn check_operand(f: &Function, id: InstId, index: usize, operand: &Operand) -> Ruling {
    let (inst, target) = (&f[id], &f.target);
    let info = inst.opcode.operand(index).ok_or("the opcode does not declare the operand")?;
    let is_inline = is_inline_operand(target, operand, info.ty());
    let has_class = target.class_of(info).is_some();
    if operand.is_reg() {
        let is_legal = match has_class {
            true => is_legal_register(f, inst, index, operand),
            false => info.ty() == OperandType::Unknown,
        };
        ensure(is_legal, "the operand does not take a register of that class")?;
    } else if has_class && !is_legal_immediate(target, inst.opcode, index, operand) {
        return Err(match takes_value(info) && !is_inline {
            true => "the value would be a literal, for which the operand has no room on this GPU",
            false => "the operand takes no such constant",
        }
        .into());
    }
    let fits = |value| fits_wide_operand(target, inst.opcode, info.ty(), value);
    ensure(
        operand.imm().is_none_or(fits),
        "a 32-bit literal cannot be relied on to give these 64 bits",
    )?;
    if inst.is(Kind::VALU) && uses_constant_bus(f, operand, info) {
        check_bus_room(f, inst, index, operand)
    } else if inst.is(Kind::SALU) && !is_inline && !operand.is_reg() {
        ensure(has_scalar_literal_room(target, inst, index, operand), SECOND_LITERAL)
    } else {
        let is_faulty = is_inline
            && is_half_scalar_transcendental(inst.opcode)
            && target.generation() == Generation::Gfx12;
        ensure(!is_faulty, "on gfx12 the instruction takes no inline constant")
    }
}

const SECOND_LITERAL: &str = "the instruction would have more literals than it has room for";

fn is_half_scalar_transcendental(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::V_S_EXP_F16_e64
            | op::V_S_LOG_F16_e64
            | op::V_S_RCP_F16_e64
            | op::V_S_RSQ_F16_e64
            | op::V_S_SQRT_F16_e64
    )
}

/// A negative integer literal is refused, since opcodes differ in how they extend it.
fn fits_wide_operand(target: &Target, opcode: Opcode, ty: OperandType, value: i64) -> bool {
    use ValueType::{F64, I64, V2F32, V2I32};
    let OperandType::Source(ty @ (F64 | I64 | V2I32 | V2F32)) = ty else { return true };
    if is_inline_64(target, value) {
        return true;
    }
    match fits_32_bit_literal(value, ty == F64) {
        true => ty == F64 || value as i32 >= 0,
        false => target.has(feature::HAS_64_BIT_LITERALS) && opcode.size() == 4,
    }
}

fn check_bus_room(f: &Function, inst: &Inst, index: usize, operand: &Operand) -> Ruling {
    let mut reads: SmallVec<[&Operand; 4]> = SmallVec::from_slice(&[operand]);
    for (position, other) in
        inst.operands.iter().enumerate().filter(|&(position, _)| position != index)
    {
        let is_read = match inst.opcode.operand(position) {
            _ if other.is_reg() => register_uses_constant_bus(f, other),
            info => info.is_some_and(|info| takes_value(info) && uses_constant_bus(f, other, info)),
        };
        if is_read && !reads.iter().any(|read| read.is_identical_to(other)) {
            reads.push(other);
        }
    }
    let literal_limit = usize::from(!inst.is(Kind::VOP3) || f.target.has(feature::VOP3_LITERAL));
    ensure(reads.iter().filter(|read| !read.is_reg()).count() <= literal_limit, SECOND_LITERAL)?;
    ensure(
        reads.len() <= f.target.constant_bus_limit(inst.opcode),
        "the instruction would read more SGPRs and literals than the constant bus carries",
    )
}

/// A scalar instruction has one literal, which both sources may use.
fn has_scalar_literal_room(target: &Target, inst: &Inst, index: usize, operand: &Operand) -> bool {
    inst.opcode.operands().zip(&inst.operands).enumerate().all(|(position, (info, other))| {
        let is_free =
            other.is_reg() || other.is_mask() || is_inline_operand(target, other, info.ty());
        position == index || is_free || !other.is_frame() && other.is_identical_to(operand)
    })
}
