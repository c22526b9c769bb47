//! The DPP form of one reader of a move between lanes.

use wavemir_isa::{Kind, OpName, Opcode, OpcodeMap, Trait, feature, op, reg};
use wavemir_mir::{
    At, Clause, Function, Inst, InstId, NewInst, Operand, RegFlags, Ruling, Site, ensure,
};
use wavemir_target::classes::is_sgpr_operand;
use wavemir_target::constants::is_inline_operand;
use wavemir_target::effects::{Liveness, liveness_at};
use wavemir_target::legal::fits_class;
use wavemir_target::shrink::short_opcode;

use super::halves::is_wide_control;
use super::origin;

/// What the move gives a lane that it skips, or that has no other lane to read.
#[derive(Clone, Copy)]
pub enum Rest {
    /// It skips none.
    Zero,
    Number(i64),
}

pub struct Fetch {
    pub mov: InstId,
    pub rest: Rest,
    /// A register with no value that matters.
    pub old: Operand,
}

const NEGATE_AND_ABSOLUTE: i64 = 3;
const HIGH_HALF: i64 = 4;
/// In a packed instruction, the high half for the high result. Otherwise, that of the result.
const OTHER_HIGH_HALF: i64 = 8;
const MODIFIERS: [OpName; 3] =
    [OpName::Src0Modifiers, OpName::Src1Modifiers, OpName::Src2Modifiers];

/// The first source that makes the result equal the second.
fn identity(opcode: Opcode) -> Option<u32> {
    Some(match opcode.map(OpcodeMap::VOPe32).unwrap_or(opcode) {
        op::V_ADD_U32_e32
        | op::V_ADD_CO_U32_e32
        | op::V_SUBREV_U32_e32
        | op::V_SUBREV_CO_U32_e32
        | op::V_OR_B32_e32
        | op::V_XOR_B32_e32
        | op::V_MAX_U32_e32 => 0,
        op::V_AND_B32_e32 | op::V_MIN_U32_e32 => u32::MAX,
        op::V_MIN_I32_e32 => i32::MAX as u32,
        op::V_MAX_I32_e32 => i32::MIN as u32,
        _ => return None,
    })
}

/// Whether it needs nothing that only the long encoding has.
fn fits_short_form(f: &Function, inst: &Inst) -> bool {
    let is_plain = |name| inst.named_imm(name).is_none_or(|it| it & !NEGATE_AND_ABSOLUTE == 0);
    let is_unread = |mask: &Operand| mask.virt().is_some_and(|reg| !f.is_used(reg));
    inst.is(Kind::VOP3)
        && !inst.has(Trait::TRUE16)
        && inst.named(OpName::Sdst).is_none_or(is_unread)
        && MODIFIERS.into_iter().all(is_plain)
        && ![OpName::Clamp, OpName::Omod, OpName::ByteSel].into_iter().any(|it| inst.is_set(it))
}

/// `opcode` is the instruction's, or that with its sources exchanged.
fn dpp_opcode(f: &Function, inst: &Inst, opcode: Opcode) -> Option<Opcode> {
    let target = &f.target;
    let has_long_forms = target.has(feature::GFX11_INSTS);
    let short = match short_opcode(target, opcode).filter(|_| fits_short_form(f, inst)) {
        Some(short) => short,
        None if inst.is(Kind::VOP1 | Kind::VOP2) => opcode,
        None => Some(opcode)
            .filter(|_| has_long_forms && inst.is(Kind::VOP3 | Kind::VOP3P | Kind::VOPC))?,
    };
    let long = || target.mapped(opcode, OpcodeMap::DPPOp64).filter(|_| has_long_forms);
    target.mapped(short, OpcodeMap::DPPOp32).or_else(long)
}

/// DPP moves whole registers, so every source must use its halves in the usual way.
fn has_usual_halves(inst: &Inst) -> bool {
    let usual = if inst.opcode.has_operand(OpName::OpSelHi) { OTHER_HIGH_HALF } else { 0 };
    let is_usual =
        |name| inst.named_imm(name).unwrap_or(0) & (HIGH_HALF | OTHER_HIGH_HALF) == usual;
    !inst.opcode.has_operand(OpName::OpSel) || MODIFIERS.into_iter().all(is_usual)
}

/// Its DPP form, if it has one that does the same.
pub fn combined(f: &Function, fetch: &Fetch, read: Site) -> Ruling<NewInst> {
    use OpName::*;
    let (inst, mov) = (&f[read.inst], &f[fetch.mov]);
    let about = |text| Clause::about(text, read.inst);
    let no_form = about("{related} has no DPP form on this GPU that holds its operands");
    let is_exchanged = inst.index_of(Src0).ok_or(no_form)? != read.index;
    let can_exchange = inst.index_of(Src1) == Some(read.index) && inst.has(Trait::COMMUTABLE);
    let base = match is_exchanged {
        true => f.target.commuted_opcode(inst.opcode).filter(|_| can_exchange).ok_or(about(
            "only a first source can come from another lane, and {related} cannot have the moved value there",
        ))?,
        false => inst.opcode,
    };
    let opcode = dpp_opcode(f, inst, base).ok_or(no_form)?;
    let own = |name| {
        let pairs = [
            (Src0, Src1),
            (Src1, Src0),
            (Src0Modifiers, Src1Modifiers),
            (Src1Modifiers, Src0Modifiers),
        ];
        let other =
            pairs.into_iter().find(|pair| is_exchanged && pair.0 == name).map(|pair| pair.1);
        inst.named(other.unwrap_or(name)).copied()
    };
    let old = match fetch.rest {
        Rest::Zero => fetch.old,
        Rest::Number(number) => own(Src1).filter(|_| identity(base) == Some(number as u32)).ok_or(about("the lanes that the move skips keep a number with which {related} is not known to give just its other source"))?,
    };
    let has_no_value = old.virt().is_some() && origin(f, old).is_none();
    let old = Operand::read(old.reg().ok_or(about(
        "the other source of {related} is no register, so skipped lanes cannot keep it",
    ))?)
    .with_sub(old.sub)
    .with_if(RegFlags::UNDEF, has_no_value);
    let operand = |name| match name {
        Old => Some(old),
        Src0 => Some(mov[Src0].without(RegFlags::KILL)),
        DppCtrl | RowMask | BankMask => mov.named(name).copied(),
        BoundCtrl => Some(Operand::immediate(matches!(fetch.rest, Rest::Zero).into())),
        Src0Modifiers | Src1Modifiers => own(name).or(Some(Operand::immediate(0))),
        OpSel => Some(Operand::immediate(0)),
        OpSelHi => Some(Operand::immediate(7)),
        _ => own(name),
    };
    let new = NewInst::by_names(opcode, &operand).ok_or(no_form)?.like(inst);
    // Skipped lanes would get no carry, and the short form of an unread one overwrites VCC.
    let is_vcc_safe = opcode.implicit_defs().all(|def| def != reg::VCC)
        || inst.writes(reg::VCC) && matches!(fetch.rest, Rest::Zero)
        || liveness_at(f, reg::VCC, At::After(read.inst), 256) == Liveness::Dead;
    let is_whole =
        !(inst.has(Trait::TRUE16) && f.target.uses_real_true16()) && has_usual_halves(inst);
    let keeps_all = (opcode.has_operand(Old) || !opcode.has_operand(Vdst))
        && opcode.has_operand(Src2) == inst.opcode.has_operand(Src2)
        && [Src0Modifiers, Src1Modifiers]
            .into_iter()
            .all(|it| opcode.has_operand(it) || !inst.is_set(it));
    ensure(keeps_all, no_form)?;
    ensure(is_vcc_safe, about("the DPP form of {related} would change VCC, which may be needed"))?;
    ensure(is_whole, about("{related} selects halves of registers, and DPP moves whole ones"))?;
    ensure(
        !inst.writes(reg::EXEC) && !inst.is_bundled,
        about("{related} writes EXEC or is in a bundle"),
    )?;
    ensure(
        are_legal(f, mov, &new),
        about("an operand of {related} would not be legal in its DPP form"),
    )?;
    Ok(new)
}

fn are_legal(f: &Function, mov: &Inst, new: &NewInst) -> bool {
    let target = &f.target;
    // The unit for 64 bits works these out.
    let is_long_product = matches!(
        new.opcode,
        op::V_MUL_LO_U32_e64_dpp
            | op::V_MUL_HI_U32_e64_dpp
            | op::V_MUL_HI_I32_e64_dpp
            | op::V_MAD_U32_e64_dpp
    );
    new.opcode.operands().zip(&new.operands).all(|(info, operand)| {
        let Some(class) = target.class_of(info) else { return true };
        let is_scalar = !operand.is_reg() || is_sgpr_operand(f, operand);
        let is_wide = is_long_product || class.has_vgprs() && class.bits() > 32;
        (!is_wide || is_wide_control(target, mov))
            && (!is_scalar
                || info.name() != Some(OpName::Src1)
                || target.has(feature::DPP_SRC1_SGPR))
            && match operand.is_reg() {
                true => operand.is_def() || fits_class(f, info, operand),
                false => info.ty().is_source() && is_inline_operand(target, operand, info.ty()),
            }
    })
}
