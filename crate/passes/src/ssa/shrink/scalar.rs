//! Scalar forms that need no literal: 16-bit constants, single bits and inverted masks.

use wavemir_isa::{OpName, OpcodeMap, op::*, reg};
use wavemir_mir::{Cursor, InstFlags, InstId, Reason, RegFlags, Ruling, Site, ensure};
use wavemir_target::commute::commute;
use wavemir_target::constants::is_inline_32;
use wavemir_target::effects::is_read_after;

use super::{NO_LITERAL, hint, literal, use_inline_twin};

const SHORT_CONSTANT: Reason =
    Reason::new("The constant fits the 16 bits of a SOPK instruction, so it needs no literal.");
const SINGLE_BIT: Reason = Reason::new(
    "The mask changes one bit and nothing reads SCC, so a bit-set does the job. It does not write SCC.",
);
const INVERTED_MASK: Reason = Reason::new("The inverse of the mask is an inline constant.");
const REGISTER_FIRST: Reason =
    Reason::new("The sources change places, since a short form would take the register first.");

const NO_SECOND_LITERAL: &str =
    "its second source is no literal number, so there is none to save there";
const TOO_WIDE: &str = "its literal does not fit the 16 bits of the short form";
const REGISTER_NEEDED: &str = "it is shortened only if its first source is a register";

fn signed_short(f: &Cursor<'_>, site: Site) -> Option<i64> {
    literal(&f.target, &f[site]).filter(|&value| i16::try_from(value).is_ok()).map(i64::from)
}

pub fn shrink_move(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    literal(&f.target, &f[inst].source()).ok_or(NO_LITERAL)?;
    ensure(f[inst].result().phys().is_some(), "a move is shortened only after allocation")?;
    let Some(value) = signed_short(f, inst.source()) else { return use_inline_twin(f, inst) };
    f.because(&SHORT_CONSTANT).set_opcode(inst, S_MOVK_I32);
    f.because(&SHORT_CONSTANT).set_imm(inst.source(), value);
    Ok(())
}

/// Whether the result is the first source's register. If that is yet to be chosen, asks for it.
fn works_in_place(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    let (Some(result), Some(source)) = (f[inst].result().reg(), f[inst][OpName::Src0].reg()) else {
        return Err(REGISTER_NEEDED.into());
    };
    if result.is_virtual() {
        hint(f, result, source);
        hint(f, source, result);
        return Err("it is shortened only if its result and its first source are one physical register, which the allocator is asked for".into());
    }
    ensure(
        result == source,
        "it is shortened only if its result and its first source are one register",
    )
}

pub fn shrink_arithmetic(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    let [a, b] = f.input_sites(inst);
    if !f[a].is_reg() && f[b].is_reg() && commute(&mut f.because(&REGISTER_FIRST), inst) {
        return Err(
            "as in llc, after its sources are swapped the rest is left to the next run".into()
        );
    }
    let in_place = works_in_place(f, inst);
    literal(&f.target, &f[b]).ok_or(NO_SECOND_LITERAL)?;
    let value = signed_short(f, b).ok_or(TOO_WIDE)?;
    in_place?;
    let mut f = f.because(&SHORT_CONSTANT);
    f.set_opcode(inst, if f[inst].opcode == S_MUL_I32 { S_MULK_I32 } else { S_ADDK_I32 });
    f.set_imm(b, value);
    f.tie_to_result(a);
    Ok(())
}

pub fn shrink_logic(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    let as_mask = shrink_mask(f, inst);
    let is_sum = f[inst].opcode == S_OR_B32 && f[inst].flags.contains(InstFlags::DISJOINT);
    // An add sets SCC on overflow, and an OR if any bit is set.
    if is_sum && !is_read_after(f, inst, reg::SCC) { shrink_arithmetic(f, inst) } else { as_mask }
}

fn shrink_mask(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    let [a, b] = f.input_sites(inst);
    let mask = literal(&f.target, &f[b]).ok_or(NO_SECOND_LITERAL)?;
    let (changed, bit_set, inverted) = match f[inst].opcode {
        S_AND_B32 => (!mask as u32, S_BITSET0_B32, S_ANDN2_B32),
        S_OR_B32 => (mask as u32, S_BITSET1_B32, S_ORN2_B32),
        _ => (0, S_XOR_B32, S_XNOR_B32),
    };
    let dead_scc = f[inst].find_def(reg::SCC).filter(|&index| f[inst][index].is_dead());
    if let Some(scc) = dead_scc.filter(|_| changed.is_power_of_two()) {
        works_in_place(f, inst)?;
        let (source, mut f) = (f[a].without(RegFlags::RENAMABLE), f.because(&SINGLE_BIT));
        f.set_opcode(inst, bit_set);
        f.remove_operand(inst.at(scc));
        f.set_imm(a, changed.trailing_zeros().into());
        f.set_operand(b, source);
        f.tie_to_result(b);
        return Ok(());
    }
    let obstacle = match changed.is_power_of_two() {
        true => "a bit-set would not write SCC, which is not marked `dead`",
        false => "no bit-set does the same, and the inverse of its mask is no inline constant",
    };
    ensure(is_inline_32(&f.target, !mask), obstacle)?;
    works_in_place(f, inst)?;
    f.because(&INVERTED_MASK).set_opcode(inst, inverted);
    f.because(&INVERTED_MASK).set_imm(b, (!mask as u32).into());
    Ok(())
}

pub fn shrink_compare(f: &mut Cursor<'_>, inst: InstId) -> Ruling {
    let [a, b] = f.input_sites(inst);
    if !f[a].is_reg() {
        commute(&mut f.because(&REGISTER_FIRST), inst);
    }
    let short =
        f[inst].opcode.map(OpcodeMap::SOPKOp).ok_or("it has no form with a 16-bit constant")?;
    ensure(f[a].is_reg(), REGISTER_NEEDED)?;
    literal(&f.target, &f[b]).ok_or(NO_SECOND_LITERAL)?;
    let signed = signed_short(f, b);
    let unsigned = f[b].imm().filter(|&value| u16::try_from(value).is_ok());
    let (opcode, value) = match short {
        S_CMPK_EQ_U32 if signed.is_some() => (S_CMPK_EQ_I32, signed),
        S_CMPK_LG_U32 if signed.is_some() => (S_CMPK_LG_I32, signed),
        S_CMPK_EQ_U32 | S_CMPK_LG_U32 | S_CMPK_GT_U32 | S_CMPK_GE_U32 | S_CMPK_LT_U32
        | S_CMPK_LE_U32 => (short, unsigned),
        _ => (short, signed),
    };
    let value = value.ok_or(TOO_WIDE)?;
    f.because(&SHORT_CONSTANT).set_opcode(inst, opcode);
    f.because(&SHORT_CONSTANT).set_imm(b, value);
    Ok(())
}
