//! A scalar comparison goes if the instruction that made its input has left the answer in SCC.

use wavemir_isa::{Opcode, op, reg};
use wavemir_mir::{Cursor, Function, Inst, InstId, NewInst, Operand, Reason, RegFlags};

use super::constants::constant;

const ANSWERED: Reason = Reason::new("{related} leaves the answer in SCC, or its opposite.");
const STILL_NEEDED: Reason = Reason::FLAGS
    .removes(RegFlags::KILL.union(RegFlags::DEAD), "{reg} now answers a later comparison too.");
const ONE_BIT: Reason =
    Reason::new("The AND only picked a bit to compare, which one instruction can test.");
const HALVES_UNUSED: Reason =
    Reason::new("It only asked whether a select gave zero, which the select's own condition says.");

/// How many instructions are searched for a write of SCC.
const REACH: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Test {
    Equal,
    Unequal,
    AtLeast,
    Above,
}

/// The test, the width, and whether it is signed.
fn meaning(opcode: Opcode) -> Option<(Test, u32, bool)> {
    Some(match opcode {
        op::S_CMP_EQ_U32 | op::S_CMP_EQ_I32 | op::S_CMPK_EQ_U32 | op::S_CMPK_EQ_I32 => {
            (Test::Equal, 32, false)
        }
        op::S_CMP_LG_U32 | op::S_CMP_LG_I32 | op::S_CMPK_LG_U32 | op::S_CMPK_LG_I32 => {
            (Test::Unequal, 32, false)
        }
        op::S_CMP_EQ_U64 => (Test::Equal, 64, false),
        op::S_CMP_LG_U64 => (Test::Unequal, 64, false),
        op::S_CMP_GE_U32 | op::S_CMPK_GE_U32 => (Test::AtLeast, 32, false),
        op::S_CMP_GE_I32 | op::S_CMPK_GE_I32 => (Test::AtLeast, 32, true),
        op::S_CMP_GT_U32 | op::S_CMPK_GT_U32 => (Test::Above, 32, false),
        op::S_CMP_GT_I32 | op::S_CMPK_GT_I32 => (Test::Above, 32, true),
        _ => return None,
    })
}

fn number(f: &Function, operand: &Operand) -> Option<i64> {
    operand
        .imm()
        .or_else(|| constant(&f[f.def(operand.virt().filter(|_| operand.sub.is_whole())?)?]))
}

pub fn reuse_scc(f: &mut Cursor<'_>, compare: InstId) -> Option<()> {
    let (test, bits, is_signed) = meaning(f[compare].opcode)?;
    let [input, other] = f[compare].inputs();
    let (value, other) = (input.virt().filter(|_| input.sub.is_whole())?, number(f, &other)?);
    let def = f.def(value).filter(|&def| f[def].block == f[compare].block)?;
    if !keeps_scc(f, def, compare) {
        return None;
    }
    if let Some((source, bit)) =
        picked_bit(f, &f[def], bits).filter(|it| !is_signed || it.1 != bits - 1)
    {
        let other = if bits == 32 { u64::from(other as u32) } else { other as u64 };
        let (set, clear) =
            if matches!(test, Test::Equal | Test::AtLeast) { (1 << bit, 0) } else { (0, 1 << bit) };
        let is_reversed = other == clear
            && matches!(test, Test::Equal | Test::Unequal)
            && f.only_use(value).is_some()
            && !reads_scc_between(f, def, compare);
        if other == set || is_reversed {
            take_over(f, def, compare);
            if !f.is_used(value) {
                let opcode = match (bits, is_reversed) {
                    (32, false) => op::S_BITCMP1_B32,
                    (32, true) => op::S_BITCMP0_B32,
                    (_, false) => op::S_BITCMP1_B64,
                    (_, true) => op::S_BITCMP0_B64,
                };
                f.because(&ONE_BIT)
                    .replace(def, NewInst::new(opcode).operand(source).imm(bit.into()));
            }
            return Some(());
        }
    }
    if test != Test::Unequal || other != 0 || !says_if_nonzero(&f[def]) && !selects_zero(&f[def]) {
        return None;
    }
    take_over(f, def, compare);
    if let Some(select) =
        joined_select(f, def).filter(|&it| !f.is_used(value) && keeps_scc(f, it, def))
    {
        keep_scc_alive(f, select, def);
        f.because(&HALVES_UNUSED).erase(def);
    }
    Some(())
}

/// The other input of an AND with a single bit, and the number of that bit.
fn picked_bit(f: &Function, inst: &Inst, bits: u32) -> Option<(Operand, u32)> {
    let [a, b] = matches!(inst.opcode, op::S_AND_B32 | op::S_AND_B64).then(|| inst.inputs())?;
    [(b, a), (a, b)].into_iter().find_map(|(source, mask)| {
        let mask = number(f, &mask)? as u64 & u64::MAX >> (64 - bits);
        mask.is_power_of_two().then(|| (source, mask.trailing_zeros()))
    })
}

#[rustfmt::skip]
fn says_if_nonzero(inst: &Inst) -> bool {
    use op::*;
    matches!(
        inst.opcode,
        S_ABSDIFF_I32 | S_ABS_I32 | S_AND_B32 | S_AND_B64 | S_ANDN2_B32 | S_ANDN2_B64
            | S_ASHR_I32 | S_ASHR_I64 | S_BCNT0_I32_B32 | S_BCNT0_I32_B64 | S_BCNT1_I32_B32
            | S_BCNT1_I32_B64 | S_BFE_I32 | S_BFE_I64 | S_BFE_U32 | S_BFE_U64 | S_LSHL_B32
            | S_LSHL_B64 | S_LSHR_B32 | S_LSHR_B64 | S_NAND_B32 | S_NAND_B64 | S_NOR_B32 | S_NOR_B64
            | S_NOT_B32 | S_NOT_B64 | S_OR_B32 | S_OR_B64 | S_ORN2_B32 | S_ORN2_B64 | S_QUADMASK_B32
            | S_QUADMASK_B64 | S_WQM_B32 | S_WQM_B64 | S_XNOR_B32 | S_XNOR_B64 | S_XOR_B32 | S_XOR_B64
    )
}

/// Whether it gives zero just when SCC is clear.
fn selects_zero(inst: &Inst) -> bool {
    matches!(inst.opcode, op::S_CSELECT_B32 | op::S_CSELECT_B64)
        && inst[1].imm().is_some_and(|it| it != 0)
        && inst[2].imm() == Some(0)
}

/// The select whose two halves an OR joins.
fn joined_select(f: &Function, or: InstId) -> Option<InstId> {
    let inputs: [Operand; 2] = (f[or].opcode == op::S_OR_B32).then(|| f[or].inputs())?;
    let [low, high] =
        inputs.map(|it| Some(&f[f.def(it.virt()?)?]).filter(|it| it.is_copy()).map(Inst::source));
    let (low, high) = (low?, high?);
    let are_halves = low.reg() == high.reg()
        && low.sub != high.sub
        && low.sub.bits() == 32
        && high.sub.bits() == 32;
    f.def(low.virt()?)
        .filter(|&it| are_halves && selects_zero(&f[it]) && f[it].block == f[or].block)
}

fn keeps_scc(f: &Function, first: InstId, last: InstId) -> bool {
    let mut later = f.forward_from(f[first].next).take(REACH);
    later.find(|&inst| inst == last || f.modifies(inst, reg::SCC)) == Some(last)
}

fn reads_scc_between(f: &Function, first: InstId, last: InstId) -> bool {
    let mut between = f.forward_from(f[first].next).take_while(|&inst| inst != last);
    between.any(|inst| f[inst].reads(reg::SCC))
}

fn keep_scc_alive(f: &mut Cursor<'_>, first: InstId, last: InstId) {
    let mut f = f.because(&STILL_NEEDED);
    if let Some(index) = f[first].find_def(reg::SCC) {
        f.set_flag(first.at(index), RegFlags::DEAD, false);
    }
    let start = if f[first].writes(reg::SCC) { f[first].next } else { Some(first) };
    for inst in f.forward_from(start).take_while(|&inst| inst != last).collect::<Vec<_>>() {
        f.clear_kills_in(inst, reg::SCC);
    }
}

fn take_over(f: &mut Cursor<'_>, def: InstId, compare: InstId) {
    keep_scc_alive(f, def, compare);
    f.because(ANSWERED.about(def)).erase(compare);
}
