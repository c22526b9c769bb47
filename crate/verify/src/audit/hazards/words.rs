//! Puts the findings on hazards into words, each with its fix.

use wavemir_isa::{Kind, OpName, op};
use wavemir_mir::{At, Code, Diagnostic, Function, Inst, InstId, NewInst, Place, Reason, print};
use wavemir_target::hazards::dependency::{self, Dependency};
use wavemir_target::hazards::errata::{EXPORT_PRIORITY, SHIFT_BY_LAST_VGPR};
use wavemir_target::hazards::sgprs::{STALE_SGPR, Write, leaves_function};
use wavemir_target::hazards::{Mend, Subject, counts_from_pc, no_ops};

use super::pairs::Fault;

const SHOWN: Reason = Reason::new("This instruction is only printed.");

pub fn too_soon(f: &Function, fault: &Fault) -> Diagnostic {
    let Fault { row, first, then, needed, elapsed, .. } = *fault;
    let (place, subject) = access(f, then, fault.subject);
    let needs = |what: &str, tail: &str| {
        let text = format!("{subject} needs {what} after {}", noun(&f[first]));
        let finding = Diagnostic::warning(Code::Hazard, place, text);
        finding.citing(first, "the hazard starts here").continued(tail).with_help(rule(row.summary))
    };
    match row.mend {
        Mend::NoOps => {
            let finding = needs(&wait_states(needed), &format!(", and has {elapsed}"));
            pause_before(finding, f, then, fault.missing())
        }
        Mend::Wait(counter) | Mend::WaitAfter(counter) => {
            wait_before(needs(&spell(&[counter]), ""), f, then, &[counter])
        }
        Mend::Insert { build, .. } => {
            let new = build(&f[then]);
            let name = format!("`{}`", new.opcode);
            insert_before(needs(&name, ""), f, then, format!("Insert {name}"), [new])
        }
        Mend::Clear(name) | Mend::Count(name) => {
            let (site, most) = (f.site_of(then, name), row.reach().saturating_sub(fault.missing()));
            let name = format!("{name:?}").to_lowercase();
            let has = format!(", and has {}", print::operand(f, site));
            let bound = if most == 0 { "" } else { "at most " };
            needs(&format!("a `{name}` of {bound}{most}"), &has).with_fix(
                format!("Set `{name}` to {most}"),
                site,
                most.to_string(),
            )
        }
    }
}

pub fn stale_mask(f: &Function, fault: &Fault, reader: InstId, counter: Dependency) -> Diagnostic {
    unawaited_write(f, reader, fault.subject, fault.then, &[counter])
        .with_related(fault.first, "the old value is read as a lane mask here")
        .with_help(rule(fault.row.summary))
}

pub fn stale_sgpr(f: &Function, reader: InstId, writes: &[Write]) -> Diagnostic {
    let mut counters: Vec<_> = writes.iter().map(|write| write.counter).collect();
    counters.sort_by_cached_key(|&counter| counter as usize);
    counters.dedup();
    unawaited_write(f, reader, Subject::Reg(writes[0].reg), writes[0].by, &counters)
        .with_help(rule(STALE_SGPR.summary))
}

fn unawaited_write(
    f: &Function,
    reader: InstId,
    written: Subject,
    write: InstId,
    counters: &[Dependency],
) -> Diagnostic {
    let (place, subject) = match written {
        _ if leaves_function(&f[reader]) => (reader.into(), "leaving the function".to_owned()),
        _ => access(f, reader, written),
    };
    let text = format!("{subject} needs {} after the write", spell(counters));
    let finding = Diagnostic::warning(Code::Hazard, place, text);
    wait_before(finding.citing(write, "the SGPR is written here"), f, reader, counters)
}

pub fn replayed_clause(f: &Function, start: InstId, last: InstId) -> Diagnostic {
    let fault = match f[last].may_store() {
        true => "this store joins it",
        false => "with this load it overwrites a register that it reads",
    };
    let finding = Diagnostic::warning(
        Code::Hazard,
        last,
        "XNACK cannot replay the clause that starts",
    )
    .citing(start, "the clause starts here")
    .continued(&format!(", since {fault}"))
    .with_help(
        "after a page fault, an unbroken run of memory instructions runs again from its start",
    );
    pause_before(finding, f, last, 1)
}

pub fn shift_amount(f: &Function, shift: InstId) -> Diagnostic {
    let site = f.site_of(shift, OpName::Src0);
    let text = "gfx90a can misread this amount: give it in another register";
    Diagnostic::warning(Code::Hazard, site, text).with_help(rule(SHIFT_BY_LAST_VGPR.summary))
}

pub fn export_priority(export: InstId) -> Diagnostic {
    let text = "the wave must drop to priority 0 after this export";
    Diagnostic::warning(Code::Hazard, export, text)
        .with_help(format!("`post-RA-hazard-rec` inserts {}", EXPORT_PRIORITY.mend))
}

/// The operand that meets the hazard, and what it does.
fn access(f: &Function, id: InstId, subject: Subject) -> (Place, String) {
    let inst = &f[id];
    let index = match subject {
        Subject::Reg(reg) => inst.find_use(reg).or_else(|| inst.find_def(reg)),
        _ => None,
    };
    match index {
        Some(index) if inst[index].is_def() => (id.at(index).into(), "this write".to_owned()),
        Some(index) => (id.at(index).into(), "this read".to_owned()),
        None => (id.into(), "this instruction".to_owned()),
    }
}

fn noun(inst: &Inst) -> String {
    match inst.opcode {
        op::V_ACCVGPR_READ_B32_e64 | op::V_ACCVGPR_WRITE_B32_e64 => "the AGPR move".to_owned(),
        _ if inst.is(Kind::MAI) => "the MFMA".to_owned(),
        _ if inst.is_inline_asm() => "the inline assembly".to_owned(),
        opcode => format!("the `{opcode}`"),
    }
}

fn rule(summary: &str) -> String {
    format!("the rule is \"{summary}\"")
}

fn wait_states(count: u32) -> String {
    format!("{count} wait state{}", if count == 1 { "" } else { "s" })
}

fn spell(counters: &[Dependency]) -> String {
    let each: Vec<_> = counters.iter().map(|one| format!("{}(0)", one.field().name)).collect();
    format!("`{}`", each.join(" "))
}

fn pause_before(finding: Diagnostic, f: &Function, id: InstId, count: u32) -> Diagnostic {
    let label = format!("Add {}", wait_states(count));
    insert_before(finding, f, id, label, no_ops(f, id, count))
}

fn wait_before(finding: Diagnostic, f: &Function, id: InstId, all: &[Dependency]) -> Diagnostic {
    let bits = all.iter().map(|counter| counter.bits(&f.target)).reduce(dependency::both);
    insert_before(finding, f, id, format!("Wait for {}", spell(all)), bits.map(dependency::wait))
}

fn insert_before(
    finding: Diagnostic,
    f: &Function,
    id: InstId,
    label: String,
    new: impl IntoIterator<Item = NewInst>,
) -> Diagnostic {
    // A line alone would spoil the offsets that follow it.
    if counts_from_pc(f, id) {
        return finding;
    }
    let mut scratch = Function::new(String::new(), f.target, f.ir_module.clone());
    let mut cursor = scratch.edit(&SHOWN);
    let end = At::End(cursor.new_block(None));
    let ids: Vec<_> = new.into_iter().map(|new| cursor.insert(end, new)).collect();
    let lines: Vec<_> = ids.into_iter().map(|id| print::inst(&scratch, id)).collect();
    finding.with_lines_before(label, id, lines.join("\n"))
}
