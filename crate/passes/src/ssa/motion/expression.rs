//! What an instruction computes, as a key, and the merging of two that compute the same.

use wavemir_isa::{Opcode, Trait, op};
use wavemir_mir::{Cursor, Function, Inst, InstId, Operand, Reason, Reg, RegFlags, VReg};
use wavemir_target::effects::{is_invariant_load, is_safe_to_move};

pub const REPEATED: Reason = Reason::new("{related} has computed the same already.");
const REUSED: Reason =
    Reason::new("The value that it read was computed twice, and {new} has it too.").removes(
        RegFlags::KILL.union(RegFlags::DEAD),
        "{reg} serves for a repeat of its value now, so it lives longer.",
    );

/// The identity of each operand. Virtual results have none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Expression(Opcode, Vec<[u64; 2]>);

impl Expression {
    pub fn of(inst: &Inst) -> Self {
        let is_result = |it: &Operand| it.is_def() && it.virt().is_some();
        let identity = |it: &Operand| if is_result(it) { [u64::MAX; 2] } else { it.identity() };
        Self(inst.opcode, inst.operands.iter().map(identity).collect())
    }

    /// Makes it that of an instruction in which two operands have changed places.
    pub fn swap(&mut self, (left, right): (usize, usize)) {
        self.1.swap(left, right);
    }
}

/// Whether its results depend on nothing but its operands, and it does nothing else.
pub fn is_pure(f: &Function, inst: &Inst) -> bool {
    !inst.is_copy_like()
        && !inst.is_inline_asm()
        && !inst.has(Trait::CALL)
        && !matches!(inst.opcode, op::IMPLICIT_DEF | op::KILL | op::FAKE_USE | op::BUNDLE)
        && is_safe_to_move(f, inst, false)
        && (!inst.may_load() || is_invariant_load(f, inst))
}

/// Each virtual result of `repeat` with that of `first`, if one register could serve for both.
pub fn paired_results(f: &Function, first: InstId, repeat: InstId) -> Option<Vec<(VReg, VReg)>> {
    let results = |inst: InstId| f[inst].defs().filter_map(|def| def.reg().and_then(Reg::virt));
    let pairs: Vec<_> = results(repeat).zip(results(first)).collect();
    let fits = |&(old, new): &(VReg, VReg)| match (f[old].class(), f[new].class()) {
        (Some(old), Some(new)) => old.common_subclass(new).is_some(),
        _ => f[old].kind == f[new].kind && f.vreg_notes(old).ty == f.vreg_notes(new).ty,
    };
    (pairs.len() == results(repeat).count() && pairs.iter().all(fits)).then_some(pairs)
}

/// Erases `repeat`, whose readers get the results of `first`.
pub fn merge(f: &mut Cursor<'_>, first: InstId, repeat: InstId, pairs: &[(VReg, VReg)]) {
    f.because(REPEATED.about(first)).erase(repeat);
    let mut f = f.because(&REUSED);
    for &(old, new) in pairs {
        if let Some(class) = f[old].class() {
            f.constrain_class(new, class);
        }
        f.replace_reg(old, new, &REUSED);
        if let Some(def) = { f.defs(new).next() }.filter(|_| f.is_used(new)) {
            f.set_flag(def, RegFlags::DEAD, false);
        }
    }
}

/// Clears the kills of registers that have gained readers. Doing so once keeps the time linear.
pub fn clear_kills(f: &mut Cursor<'_>, mut regs: Vec<VReg>, why: &'static Reason) {
    regs.sort_unstable();
    regs.dedup();
    regs.into_iter().for_each(|reg| f.because(why).clear_kills(reg));
}

pub const LIVES_LONGER: Reason = Reason::FLAGS.removes(
    RegFlags::KILL.union(RegFlags::DEAD),
    "{reg} has other readers now, so its value may live longer.",
);
