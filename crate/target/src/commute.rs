//! Swapping the first two sources of an instruction.

use wavemir_isa::{Kind, OpName, Trait};
use wavemir_mir::{Cursor, Function, Inst, InstId, Operand, Reason, RegFlags};

use crate::constants::is_inline_at;
use crate::legal::{is_legal_immediate, is_legal_register};

const SWAPPED_WITH_CONSTANT: Reason = Reason::FLAGS.removes(RegFlags::RENAMABLE, "A register loses this flag when it changes places with a constant, even if only on trial, as in llc.");

/// The indices of the two sources, if the opcode commutes.
pub fn commutable_sources(inst: &Inst) -> Option<(usize, usize)> {
    inst.has(Trait::COMMUTABLE)
        .then(|| inst.index_of(OpName::Src0).zip(inst.index_of(OpName::Src1)))?
}

fn may_swap(f: &Function, inst: &Inst, first: usize, second: usize) -> bool {
    let (a, b) = (&inst[first], &inst[second]);
    if a.is_reg() {
        return is_legal_register(f, inst, second, a)
            && (!b.is_reg() || is_legal_register(f, inst, first, b));
    }
    // A vector instruction's literal stays in the first source.
    (!inst.is(Kind::VALU) || is_inline_at(&f.target, inst, second, a))
        && is_legal_immediate(&f.target, inst.opcode, second, a)
}

/// The two sources, if they are virtual registers that can change places and back under one opcode.
pub fn interchangeable_sources(f: &Function, inst: &Inst) -> Option<(usize, usize)> {
    let (first, second) = commutable_sources(inst)?;
    let fits_both = |index: usize| {
        inst[index].virt().is_some()
            && !inst[index].is_tied()
            && [first, second].iter().all(|&place| is_legal_register(f, inst, place, &inst[index]))
    };
    let keeps_opcode = || f.target.commuted_opcode(inst.opcode) == Some(inst.opcode);
    (fits_both(first) && fits_both(second) && keeps_opcode()).then_some((first, second))
}

/// The other operands that change places along with the sources.
pub fn source_modifiers(inst: &Inst) -> impl Iterator<Item = (usize, usize)> + use<> {
    let pairs =
        [(OpName::Src0Modifiers, OpName::Src1Modifiers), (OpName::Src0Sel, OpName::Src1Sel)];
    pairs.map(|(left, right)| inst.index_of(left).zip(inst.index_of(right))).into_iter().flatten()
}

/// Swaps the sources with their modifiers, and reverses the opcode. Gives whether it could.
pub fn commute(f: &mut Cursor<'_>, id: InstId) -> bool {
    let inst = &f[id];
    let (Some((first, second)), Some(opcode)) =
        (commutable_sources(inst), f.target.commuted_opcode(inst.opcode))
    else {
        return false;
    };
    let (mut a, mut b) = (inst[first], inst[second]);
    let is_plain =
        |operand: &Operand| operand.is_imm() || operand.is_frame() || operand.is_global();
    let is_swappable = match (a.is_reg(), b.is_reg()) {
        (true, true) => true,
        (false, false) => a.is_imm() && b.is_imm(),
        _ => is_plain(&a) || is_plain(&b),
    };
    if !is_swappable || !may_swap(f, inst, first, second) {
        return false;
    }
    if a.is_reg() != b.is_reg() {
        let register = id.at(if a.is_reg() { first } else { second });
        f.because(&SWAPPED_WITH_CONSTANT).set_flag(register, RegFlags::RENAMABLE, false);
        (a, b) = (f[id][first], f[id][second]);
    } else if a.is_reg() {
        follow_tie(f, id, (first, &mut b));
        follow_tie(f, id, (second, &mut a));
    }
    f.set_operand(id.at(first), b);
    f.set_operand(id.at(second), a);
    for (left, right) in source_modifiers(&f[id]) {
        let (was_left, was_right) = (f[id][left], f[id][right]);
        f.set_operand(id.at(left), was_right);
        f.set_operand(id.at(right), was_left);
    }
    f.set_opcode(id, opcode);
    true
}

/// A result that already shares its register with a tied source goes on sharing the incoming one.
fn follow_tie(f: &mut Cursor<'_>, id: InstId, (source, incoming): (usize, &mut Operand)) {
    let inst = &f[id];
    if let Some(reg) = incoming
        .reg()
        .filter(|_| inst[source].tied_to() == Some(0) && inst.result().reg() == inst[source].reg())
    {
        *incoming = incoming.without(RegFlags::KILL);
        f.set_reg(id.result(), reg);
        f.set_sub(id.result(), incoming.sub);
    }
}
