//! Carries out the planned folds.

use wavemir_isa::{Opcode, OpcodeMap, SubReg, op, reg, sub};
use wavemir_mir::{At, Cursor, NewInst, Operand, Reason, RegFlags, Ruling, Site, ensure};
use wavemir_target::classes::is_sgpr_operand;
use wavemir_target::commute::commute;
use wavemir_target::effects::{Liveness, liveness_at};
use wavemir_target::legal::check_operand;
use wavemir_target::shrink::insert_short_form;

use super::plan::{COMMUTED, Fold};
use super::source::{ONLY_A_PART, OTHER_LANES, exec_may_differ};
use super::{Folder, constants, packed};

pub const FOLDED: Reason = Reason::new("The value that {related} moved is now read directly.");
const SHORT_FOR_LITERAL: Reason = Reason::new(
    "Only the 32-bit form has room for the literal from {related}. Its carry goes to VCC.",
);
const NO_LONGER_TIED: Reason = Reason::FLAGS.adds(RegFlags::EARLY_CLOBBER, "With a constant accumulator the result has a register of its own, written before the inputs are done with.");
const CARRY_FROM_VCC: Reason =
    Reason::new("{related} now leaves its carry in VCC, and {result} still has readers.");
const HUSK: Reason = Reason::new(
    "This is what llc leaves of the 64-bit form of {related}, for `dead-mi-elimination` to erase.",
);

/// How many instructions each way are searched to learn whether VCC is free.
pub const VCC_REACH: usize = 16;

impl Folder<'_, '_> {
    /// Returns whether there was anything in the plan.
    pub(super) fn apply_plan(&mut self) -> bool {
        let plan = std::mem::take(&mut self.plan);
        let mut with_new_number = Vec::new();
        for fold in &plan.folds {
            let Fold { site, source, .. } = *fold;
            let is_masked = source.value.virt().is_some() && self.f[source.origin].reads(reg::EXEC);
            let is_there = self.f[site.inst].operands.get(site.index).is_some_and(Operand::is_use);
            if !is_there || self.f[site.inst].is_erased {
                continue;
            }
            let carrier = self.f[site].virt();
            if is_masked && exec_may_differ(self.f, source.origin, site.inst) {
                self.note(source.origin, site, carrier, Err(OTHER_LANES.into()));
                continue;
            }
            let ruling = apply(&mut self.f.because(FOLDED.about(source.origin)), fold);
            self.note(source.origin, site, carrier, ruling);
            if ruling.is_err() {
                if fold.is_commuted {
                    commute(&mut self.f.because(COMMUTED.about(source.origin)), site.inst);
                }
            } else if source.value.is_reg() {
                self.extend_life(site, source.origin);
            } else if source.value.is_imm() {
                with_new_number.push(site.inst);
            }
        }
        for id in with_new_number {
            constants::evaluate(self.f, id);
        }
        plan.has_edits || !plan.folds.is_empty()
    }
}

fn apply(f: &mut Cursor<'_>, fold: &Fold) -> Ruling {
    let Fold { site, source, .. } = *fold;
    match (source.number(), fold.short_form) {
        (Some(number), _) if packed::can_select_halves(f, site, number) => {
            if packed::fold_inline(f, site, number) { Ok(()) } else { put_number(f, site, number) }
        }
        (_, Some(short)) => shorten(f, fold, short),
        (Some(number), None) => {
            ensure(
                !f[site].is_tied() || untie_accumulator(f, site),
                "the operand is tied to the result",
            )?;
            put_number(f, site, number)
        }
        _ if source.value.is_reg() => put_register(f, site, source.value),
        _ => source.operand().map(|address| f.set_operand(site, address)).ok_or(ONLY_A_PART.into()),
    }
}

/// An earlier fold may have taken the room for it.
fn put_number(f: &mut Cursor<'_>, site: Site, number: i64) -> Ruling {
    check_operand(f, site.inst, site.index, &Operand::immediate(number))?;
    f.set_imm(site, number);
    Ok(())
}

fn untie_accumulator(f: &mut Cursor<'_>, site: Site) -> bool {
    let Some(opcode) = f[site.inst].opcode.map(OpcodeMap::MFMAEarlyClobberOp) else { return false };
    f.set_opcode(site.inst, opcode);
    f.untie(site);
    let is_early = opcode.operand(0).is_some_and(|info| info.is_early_clobber());
    f.because(&NO_LONGER_TIED).set_flag(site.inst.result(), RegFlags::EARLY_CLOBBER, is_early);
    true
}

fn put_register(f: &mut Cursor<'_>, site: Site, value: Operand) -> Ruling {
    const OTHER_CLASS: &str = "the class of the source cannot be narrowed to fit the operand";
    let reg = value.reg().ok_or(OTHER_CLASS)?;
    if let (Some(reg), Some(wanted)) =
        (reg.virt(), f.target.operand_class(f[site.inst].opcode, site.index))
    {
        let wanted = match value.sub.is_part() {
            true => f[reg].class().and_then(|class| class.with_sub_reg_in(value.sub, wanted)),
            false => Some(wanted),
        };
        wanted.and_then(|wanted| f.constrain_class(reg, wanted)).ok_or(OTHER_CLASS)?;
    }
    if f[site].sub == sub::LO16 && is_sgpr_operand(f, &value) {
        f.set_sub(site, SubReg::WHOLE);
    }
    f.substitute(site, reg, value.sub);
    f.set_flag(site, RegFlags::UNDEF, value.is_undef());
    Ok(())
}

/// Goes over to the 32-bit form, into which `si-shrink-instructions` then puts the literal.
fn shorten(f: &mut Cursor<'_>, fold: &Fold, short: Opcode) -> Ruling {
    let id = fold.site.inst;
    let [Some(result), Some(carry)] = f[id].results().map(|result| result.virt()) else {
        return Err(
            "the reader would need its 32-bit form, and has a result in a physical register".into(),
        );
    };
    ensure(
        liveness_at(f, reg::VCC, At::Before(id), VCC_REACH) == Liveness::Dead,
        "the reader would need its 32-bit form, which writes VCC, and that is not known to be free",
    )?;
    let mut f = f.because(SHORT_FOR_LITERAL.about(fold.source.origin));
    let leftover = f.new_vreg_like(result);
    let husk = Operand::write(leftover).with(f[id].result().flags);
    let new = insert_short_form(&mut f, id, short);
    if f.is_used(carry) {
        let vcc = f.target.vcc();
        f.because(CARRY_FROM_VCC.about(new))
            .insert_before(id, NewInst::new(op::COPY).def(carry).killed(vcc));
    }
    let husk = NewInst::new(op::IMPLICIT_DEF).operand(husk).flags(f[id].flags);
    f.because(HUSK.about(new)).insert_before(id, husk);
    f.erase(id);
    commute(&mut f, new);
    Ok(())
}
