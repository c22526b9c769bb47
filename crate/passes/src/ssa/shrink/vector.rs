//! From VOP3 to the 32-bit vector forms.

use wavemir_isa::{Kind, OpName, OperandType, RegFile, Trait, feature, op, reg};
use wavemir_mir::{
    Cursor, Function, InstId, NewInst, Operand, Reason, Reg, RegFlags, Ruling, ensure,
};
use wavemir_target::classes::is_vgpr_operand;
use wavemir_target::commute::commute;
use wavemir_target::constants::{is_inline_at, number_read};
use wavemir_target::legal::is_operand_legal;
use wavemir_target::multiply_add::constant_forms;
use wavemir_target::shrink::{NO_SHORT_FORM, check_shrink, insert_short_form, short_opcode};

use super::hint;
use crate::{Context, Fixes};

const SHORT_FORM: Reason = Reason::new("Its operands fit the shorter, 32-bit form.");
const SWAPPED: Reason = Reason::new(
    "The sources change places, to try the 32-bit form, whose second source must be a plain VGPR.",
);
const EXTRA_IMPLICIT: Reason =
    Reason::new("An operand beyond those of the old opcode carries over.").adds(
        RegFlags::IMPLICIT,
        "{reg} was an implicit operand beyond those of the old opcode, so it carries over.",
    );
const EVERY_IMPLICIT: Reason = Reason::new("With the implicit-ops fix reverted, every implicit operand is copied.").adds(RegFlags::IMPLICIT, "With the implicit-ops fix reverted, every implicit operand is copied, although the new opcode has {reg} of its own.");
const UNREAD_VCC: Reason = Reason::FLAGS.adds(
    RegFlags::DEAD,
    "The explicit result was dead, so the implicit definition of {reg} that replaces it is too.",
);
const FOLDED_LITERAL: Reason = Reason::new(
    "The 32-bit form has room for the constant from {related}, so it holds that itself.",
);
const UNREAD_CARRY: Reason =
    Reason::new("Nothing reads the carry, so it goes to the null register.");
const SHORT_WITH_VCC: Reason = Reason::new(
    "Its lane masks are in VCC, which the shorter, 32-bit form uses without naming it.",
);
const SWAPPED_FOR_LITERAL: Reason =
    Reason::new("The sources change places, since only the first can be a constant.");
const CONSTANT_TAKEN: Reason =
    Reason::new("{related} now holds the constant itself, and nothing else reads it.");
const LITERAL_FORM: Reason =
    Reason::new("With a literal, this form of the multiply-add is a word shorter.");

pub fn shrink(f: &mut Cursor<'_>, inst: InstId, context: &Context) -> Ruling {
    if constant_forms(&f.target, f[inst].opcode).is_some() {
        return shrink_multiply_add(f, inst);
    }
    let has_short_form = short_opcode(&f.target, f[inst].opcode).is_some();
    let mut fits = ensure(has_short_form, NO_SHORT_FORM).and_then(|()| check_shrink(f, inst));
    let is_swapped = has_short_form && fits.is_err() && commute(&mut f.because(&SWAPPED), inst);
    if is_swapped {
        fits = check_shrink(f, inst);
    }
    let short =
        fits.and_then(|()| short_opcode(&f.target, f[inst].opcode).ok_or(NO_SHORT_FORM.into()));
    let short = short.inspect_err(|_| discard_unread_carry(f, inst))?;
    let result = f[inst].named(OpName::Sdst).copied();
    let condition = f[inst]
        .named(OpName::Src2)
        .copied()
        .filter(|_| result.is_some() || short == op::V_CNDMASK_B32_e32);
    let (vcc, mut uses_vcc) = (Reg::from(f.target.vcc()), true);
    for mask in result.into_iter().chain(condition) {
        uses_vcc &= mask.is(vcc);
        mask.reg().into_iter().for_each(|reg| hint(f, reg, vcc));
    }
    if !uses_vcc && !short.is(Kind::VOPC) {
        discard_unread_carry(f, inst);
    }
    ensure(uses_vcc, "the 32-bit form has its lane masks in VCC, and this has one elsewhere")?;
    let is_compare_of_registers = short.is(Kind::VOPC)
        && result.is_none()
        && f[inst].explicit().first().is_some_and(Operand::is_reg);
    // Where VOP3 takes literals too, the early run has nothing to gain.
    let is_early = f.target.has(feature::VOP3_LITERAL) && !f.properties.no_vregs;
    ensure(
        !is_compare_of_registers,
        "as in llc, a comparison with no explicit result stays if its first operand is a register",
    )?;
    ensure(!is_early, "on a GPU whose VOP3 takes literals, it is shortened only after allocation")?;
    check_half_registers(f, inst)?;
    let why = if result.or(condition).is_some() { &SHORT_WITH_VCC } else { &SHORT_FORM };
    let new = insert_short_form(&mut f.because(why), inst, short);
    if is_swapped {
        f.because(&SWAPPED).note(new);
    }
    let (carried, reason) = match context.reverted.contains(Fixes::IMPLICIT_OPS) {
        true => (f[inst].implicit(), &EVERY_IMPLICIT),
        false => (f[inst].extra_operands(), &EXTRA_IMPLICIT),
    };
    for operand in carried
        .iter()
        .copied()
        .filter(|operand| operand.is_implicit() || operand.is_mask())
        .collect::<Vec<_>>()
    {
        f.because(reason).add_operand(new, operand);
    }
    if let Some(index) =
        f[new].find_def(vcc).filter(|_| result.is_some_and(|result| result.is_dead()))
    {
        f.because(&UNREAD_VCC).set_flag(new.at(index), RegFlags::DEAD, true);
    }
    f.because(why).erase(inst);
    let f = &mut f.because(&SWAPPED_FOR_LITERAL);
    if !fold_constant(f, new) && commute(f, new) && !fold_constant(f, new) {
        commute(f, new);
    }
    Ok(())
}

fn check_half_registers(f: &Function, inst: InstId) -> Ruling {
    let is_high = |operand: &Operand| {
        operand.phys().is_some_and(|reg| reg.file() == RegFile::Vgpr && reg.number() >= 128)
    };
    let is_half = f.target.has(feature::TRUE16) && f[inst].has(Trait::TRUE16);
    ensure(
        !(is_half && f[inst].explicit().iter().any(is_high)),
        "the short form of a 16-bit opcode names only the first 128 VGPRs",
    )
}

fn fold_constant(f: &mut Cursor<'_>, inst: InstId) -> bool {
    let Some(index) = f[inst].index_of(OpName::Src0) else { return false };
    let Some(reg) = f[inst][index].virt() else { return false };
    let Some(def) = f.unique_def(reg).filter(|&def| f[def].has(Trait::MOVE_IMM)) else {
        return false;
    };
    let (mov, read) = (&f[def], &f[inst][index]);
    let is_address =
        |value: &Operand| (value.is_frame() || value.is_global()) && mov.result().sub == read.sub;
    let address = Some(mov.source()).filter(is_address);
    let Some(value) = number_read(mov, read).map(Operand::immediate).or(address) else {
        return false;
    };
    let is_legal = is_operand_legal(f, inst, index, &value);
    if is_legal {
        f.because(FOLDED_LITERAL.about(def)).set_operand(inst.at(index), value);
        if !f.is_used(reg) {
            f.because(CONSTANT_TAKEN.about(inst)).erase(def);
        }
    }
    is_legal
}

fn discard_unread_carry(f: &mut Cursor<'_>, inst: InstId) {
    let carry = f[inst]
        .index_of(OpName::Sdst)
        .filter(|&index| f[inst][index].virt().is_some_and(|reg| !f.is_used(reg)));
    if let Some(index) = carry.filter(|_| f.target.has(feature::GFX10_3_INSTS)) {
        let null = f.target.by_wave(reg::SGPR_NULL, reg::SGPR_NULL64);
        f.because(&UNREAD_CARRY).set_reg(inst.at(index), null);
    }
}

/// A multiply-add with a literal has a form that is a word shorter.
fn shrink_multiply_add(f: &mut Cursor<'_>, id: InstId) -> Ruling {
    const MISPLACED: &str = "its short forms need a literal, as the addend beside a factor in a VGPR or as a factor beside an addend in a VGPR";
    let inst = &f[id];
    let forms = constant_forms(&f.target, inst.opcode).ok_or(NO_SHORT_FORM)?;
    let is_modifier = |ty| matches!(ty, OperandType::Modifiers | OperandType::Immediate);
    let has_modifiers = inst
        .opcode
        .operands()
        .zip(&inst.operands)
        .any(|(info, operand)| is_modifier(info.ty()) && operand.imm() != Some(0));
    ensure(
        f.target.has(feature::VOP3_LITERAL),
        "its short forms need a literal, which it cannot have on this GPU",
    )?;
    ensure(!has_modifiers, "its short forms have no room for its modifiers")?;
    ensure(f.properties.no_vregs, "a multiply-add is shortened only after allocation")?;
    check_half_registers(f, id)?;
    let [Some(a), Some(b), Some(c)] =
        [OpName::Src0, OpName::Src1, OpName::Src2].map(|name| inst.index_of(name))
    else {
        return Err(MISPLACED.into());
    };
    let is_literal =
        |index: usize| inst[index].is_imm() && !is_inline_at(&f.target, inst, index, &inst[index]);
    let is_vgpr = |index: usize| is_vgpr_operand(f, &inst[index]);
    let (opcode, suits_second): (_, &dyn Fn(usize) -> bool) = match (is_literal(c), is_vgpr(c)) {
        (true, _) => (forms.added, &is_vgpr),
        (_, true) => (forms.multiplied, &is_literal),
        _ => return Err(MISPLACED.into()),
    };
    let Some((first, second)) =
        [(a, b), (b, a)].into_iter().find(|&(_, second)| suits_second(second))
    else {
        return Err(MISPLACED.into());
    };
    let result = inst.result();
    let result = result.with_if(RegFlags::RENAMABLE, first == a && result.is_renamable());
    let operands = [result, inst[first], inst[second], inst[c]];
    let new = NewInst::new(opcode).flags(inst.flags).operands(operands);
    let new =
        if first == a { new.operands(inst.implicit().iter().copied()).complete() } else { new };
    f.because(&LITERAL_FORM).replace(id, new);
    Ok(())
}
