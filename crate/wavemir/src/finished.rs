//! When code should have its waits and its hazards closed, and the audit of it.

use wavemir_mir::{Code, Diagnostic, Function, Severity};
use wavemir_passes::Pass;
use wavemir_verify::audit::{Audits, audit, looks_finished};

use crate::driver;
use crate::plan::Plan;

pub const INSERTS_WAITS: &str = "si-insert-waitcnts";
const CLOSES_HAZARDS: [&str; 2] = ["post-RA-hazard-rec", "amdgpu-wait-sgpr-hazards"];

/// Whether the pipeline runs a pass, and only from the last of these on.
fn comes_from(pass: &Pass, names: &[&str]) -> bool {
    let pipeline = wavemir_passes::pipeline();
    let start = pipeline.iter().rposition(|other| names.contains(&other.name));
    pipeline.iter().position(|other| other.name == pass.name) >= start
}

pub fn inserts_waits(pass: &Pass) -> bool {
    pass.name == INSERTS_WAITS
}

/// MIR does not say. Unless the user does, it takes a wait in the code, and no earlier pass to run.
pub fn input_has_waits(function: &Function, plan: &Plan) -> bool {
    let is_later = |pass: &&Pass| !inserts_waits(pass) && comes_from(pass, &[INSERTS_WAITS]);
    plan.input_has_waits || plan.passes.iter().all(is_later) && looks_finished(function)
}

/// Warnings on the result of a plan, for what it should have by then.
pub fn audit_result(function: &Function, plan: &Plan) -> Vec<Diagnostic> {
    if !plan.audits || !function.has_waits {
        return Vec::new();
    }
    let mut audits = Audits::WAITS;
    audits
        .set(Audits::HAZARDS, plan.passes.last().is_none_or(|it| comes_from(it, &CLOSES_HAZARDS)));
    audit(function, audits).unwrap_or_default()
}

/// Warnings on the end of a comparison. A log that stops after the waits has its hazards still open.
pub fn audit_last_text<'a>(
    function: &Function,
    plan: &Plan,
    labels: impl Iterator<Item = &'a str>,
) -> Vec<Diagnostic> {
    if !input_has_waits(function, plan) {
        return Vec::new();
    }
    let latest = labels.filter(|label| *label == INSERTS_WAITS || CLOSES_HAZARDS.contains(label));
    let mut audits = Audits::WAITS;
    audits.set(Audits::HAZARDS, latest.last() != Some(INSERTS_WAITS));
    audit(function, audits).unwrap_or_default()
}

/// Everything that the audit has to say of a function that is taken as finished. Faults are errors.
pub fn full_audit(function: &Function) -> Vec<Diagnostic> {
    let errors = driver::errors(function);
    if !errors.is_empty() {
        return errors;
    }
    let mut found = audit(function, Audits::all()).unwrap_or_else(|refusal| vec![refusal]);
    for finding in found.iter_mut().filter(|finding| {
        finding.severity == Severity::Warning && finding.code != Code::PossibleWait
    }) {
        finding.severity = Severity::Error;
    }
    found
}
