//! The audit of finished code: along every path, is each result waited for and each hazard closed?
//!
//! It reads the rows of the machine model that the passes insert from, and shares no walk with them.

mod hazards;
mod waits;

use bitflags::bitflags;
use wavemir_analysis::reverse_post_order;
use wavemir_isa::{Trait, feature, op};
use wavemir_mir::{BlockId, Code, Diagnostic, Function, IdSet, Inst, InstId, Place, Severity};
use wavemir_target::counters::Counters;

use crate::MAX_REPORTS;

bitflags! {
    /// What the code should have by now, and what else to report.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Audits: u8 {
        const WAITS = 1;
        const HAZARDS = 1 << 1;
        /// Notes on waits that are stricter than they need be, and what could not be checked.
        const NOTES = 1 << 2;
    }
}

/// What an audit has found so far.
struct Findings<'a> {
    f: &'a Function,
    /// The blocks that can be reached, in reverse post-order.
    order: &'a [BlockId],
    wants_notes: bool,
    found: Vec<Diagnostic>,
    faults: usize,
    notes: usize,
}

impl Findings<'_> {
    /// Words a fault only if there is room for it.
    fn fault(&mut self, word: impl FnOnce() -> Diagnostic) {
        self.faults += 1;
        self.found.extend((self.faults <= MAX_REPORTS).then(word));
    }

    fn note(&mut self, word: impl FnOnce() -> Diagnostic) {
        self.notes += 1;
        self.found.extend((self.notes <= MAX_REPORTS).then(word));
    }
}

/// The faults of a verified function as warnings, in the order of its instructions.
pub fn audit(f: &Function, audits: Audits) -> Result<Vec<Diagnostic>, Diagnostic> {
    refuse_unfinished(f)?;
    let expansion = wavemir_lift::expand(f);
    let f = expansion.as_ref().map_or(f, |expansion| &expansion.function);
    let order = &reverse_post_order(f);
    let wants_notes = audits.contains(Audits::NOTES);
    let mut findings = Findings { f, order, wants_notes, found: Vec::new(), faults: 0, notes: 0 };
    if audits.contains(Audits::WAITS) {
        waits::check(&mut findings);
    }
    if audits.contains(Audits::HAZARDS) {
        hazards::check(&mut findings);
    }
    if let Some(expansion) = expansion.as_ref().filter(|_| wants_notes || f.lifted.is_some()) {
        report_unread(&mut findings, &expansion.refusals);
    }
    let mut found = in_code_order(f, findings.found);
    if let Some(expansion) = &expansion {
        found.iter_mut().for_each(|finding| expansion.relocate(finding));
    }
    if findings.faults.max(findings.notes) > MAX_REPORTS {
        let text = format!("only the first {MAX_REPORTS} findings of a kind are shown");
        found.push(Diagnostic::new(Severity::Note, Code::TooManyProblems, Place::Whole, text));
    }
    Ok(found)
}

/// What the audit could not look into must not pass for clean.
fn report_unread(findings: &mut Findings<'_>, refusals: &[(InstId, String)]) {
    let (f, reached) = (findings.f, findings.order.iter().copied().collect::<IdSet<_>>());
    for (id, why) in refusals.iter().filter(|it| reached.contains(f[it.0].block)) {
        let message = || format!("the audit cannot check code that {why}");
        findings.fault(|| Diagnostic::warning(Code::Undecided, *id, message()));
    }
}

fn in_code_order(f: &Function, mut found: Vec<Diagnostic>) -> Vec<Diagnostic> {
    if found.len() > 1 {
        let mut position = vec![0; f.inst_id_count()];
        f.all_insts().enumerate().for_each(|(nth, inst)| position[inst.index()] = nth);
        found.sort_by_cached_key(|one| one.place.inst().map(|inst| position[inst.index()]));
    }
    found
}

/// Whether it stands for a wait that `si-insert-waitcnts` has yet to decide on.
fn requests_wait(model: &Counters, inst: &Inst) -> bool {
    inst.opcode == op::S_WAITCNT_lds_direct
        || model.form_of(inst).is_some_and(|form| model.forms[form].opcode != inst.opcode)
}

fn has_virtual_register(inst: &Inst) -> bool {
    !inst.is_debug() && inst.operands.iter().any(|operand| operand.virt().is_some())
}

fn refuse_unfinished(f: &Function) -> Result<(), Diagnostic> {
    if f.target.has(feature::GFX1250_INSTS) {
        let message = format!("the audit does not know the rules of {}", f.target.gpu());
        return Err(Diagnostic::error(Code::Unsupported, Place::Whole, message));
    }
    let model = Counters::of(&f.target);
    for id in f.all_insts() {
        let what = match &f[id] {
            inst if has_virtual_register(inst) => "has a virtual register",
            inst if requests_wait(&model, inst) => "only asks for a wait",
            _ => continue,
        };
        let message = format!("the audit is for finished code, and this instruction {what}");
        let help = "run the passes up to `post-RA-hazard-rec` first";
        return Err(Diagnostic::error(Code::Unfinished, id, message).with_help(help));
    }
    Ok(())
}

/// Whether the code shows that its waits were inserted: it has one, and nothing that comes earlier.
/// Machine code is as finished as it will be.
pub fn looks_finished(f: &Function) -> bool {
    let model = Counters::of(&f.target);
    let is_wait = |opcode| model.forms.iter().any(|form| form.opcode == opcode);
    let comes_earlier = |inst: &Inst| {
        has_virtual_register(inst)
            || requests_wait(&model, inst)
            || inst.is_copy()
            || inst.has(Trait::GENERIC)
            || inst.opcode == op::ATOMIC_FENCE
    };
    f.lifted.is_some() || f.may_have(&is_wait) && !f.all_insts().any(|id| comes_earlier(&f[id]))
}
