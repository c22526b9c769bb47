//! Puts the findings on waits into words.

use super::flight::Blocker;
use super::rules::{Conflict, Conflicts};
use wavemir_isa::{Kind, PhysReg, RegFile};
use wavemir_mir::{Code, Diagnostic, Function, Inst, InstId, Place};
use wavemir_target::counters::{Counter, Counters, Counts};

pub fn missing_wait(
    f: &Function,
    model: &Counters,
    id: InstId,
    conflicts: &Conflicts,
    counts: Counts,
) -> Diagnostic {
    let deciding = conflicts.iter().find(|(_, blocker)| blocker.count == counts[blocker.counter]);
    let &(conflict, blocker) = deciding.expect("some conflict decided the wait");
    let place = match conflict {
        Conflict::Read(index, _) | Conflict::Write(index, _) => Place::Operand(id, index),
        _ => Place::Inst(id),
    };
    let wait = model.spell(counts);
    let first_half = format!("{} while {}", happening(conflict), operation(f, blocker));
    let finding = Diagnostic::warning(Code::MissingWait, place, first_half);
    let finding = match blocker.inst {
        Some(start) => finding.citing(start, "it starts here"),
        None => finding,
    };
    let state = match conflict {
        Conflict::Write(..) if holds_sources(f, blocker) => "may still read it",
        Conflict::Exec => "may still read it",
        _ => "may be pending",
    };
    let lines = model.spell_instructions(counts).join("\n");
    finding.continued(&format!(" {state}; `{wait}` is needed here")).with_lines_before(
        format!("Wait for `{wait}`"),
        id,
        lines,
    )
}

pub fn possible_wait(f: &Function, model: &Counters, id: InstId, load: Blocker) -> Diagnostic {
    let text = format!("LDS is accessed while {}", operation(f, load));
    let finding = Diagnostic::warning(Code::PossibleWait, id, text);
    let finding =
        load.inst.into_iter().fold(finding, |it, start| it.citing(start, "it starts here"));
    let wait = format!("{}({})", model.row(load.counter).name, load.count);
    finding
        .continued(&format!(" may be pending; `{wait}` is needed here if the two overlap"))
        .with_help("machine code does not say which part of LDS each reaches")
}

pub fn strict_wait(
    f: &Function,
    model: &Counters,
    (wait, count): (InstId, u32),
    next: InstId,
    blocker: Blocker,
) -> Diagnostic {
    let name = model.row(blocker.counter).name;
    let text = format!(
        "`{name}({count})` is stricter than the next instruction needs: `{name}({})` retires {}",
        blocker.count,
        operation(f, blocker)
    );
    let note = Diagnostic::note(Code::StrictWait, wait, text);
    let note = match blocker.inst {
        Some(start) => note.citing(start, "it starts here"),
        None => note,
    };
    note.with_related(next, "it is needed here").with_help(
        "later instructions may then need a wait of their own, and a wait may also order memory",
    )
}

fn happening(conflict: Conflict) -> String {
    match conflict {
        Conflict::Read(_, unit) => format!("`{}` is read", register(unit)),
        Conflict::Write(_, unit) => format!("`{}` is overwritten", register(unit)),
        Conflict::Exec => "`exec` is overwritten".into(),
        Conflict::Lds => "LDS is accessed".into(),
        Conflict::StoreOverScalarLoad => "the same address is stored to".into(),
        Conflict::StoreBeforeWriteBack => "this store can become visible".into(),
        Conflict::Invalidation => "the cache is invalidated".into(),
        Conflict::Barrier => "the wave stops at a barrier".into(),
        Conflict::Vccz => "the flag \"VCC is zero\" is read".into(),
        Conflict::AfterGds => "this instruction starts".into(),
        Conflict::Return => "the function returns".into(),
    }
}

/// The 32-bit register of a unit, as assembly spells it.
fn register(unit: usize) -> String {
    let Some(half) = PhysReg::from_units(unit, 1) else { return "a register".into() };
    match half.file() {
        RegFile::Vgpr => format!("v{}", half.number()),
        RegFile::Agpr => format!("a{}", half.number()),
        RegFile::Sgpr => format!("s{}", half.number()),
        _ => half.name().trim_end_matches("_lo16").trim_end_matches("_hi16").to_owned(),
    }
}

fn holds_sources(f: &Function, blocker: Blocker) -> bool {
    blocker.counter == Counter::Export && !blocker.inst.is_some_and(|id| f[id].is(Kind::LDSDIR))
}

fn operation(f: &Function, blocker: Blocker) -> String {
    match blocker.inst {
        Some(id) => format!("the {}", noun(&f[id])),
        None if blocker.counter == Counter::Export => "an export of the caller".into(),
        None => "a load of the caller".into(),
    }
}

fn noun(inst: &Inst) -> String {
    use wavemir_isa::op::{BUFFER_WBL2, GLOBAL_WB, GLOBAL_WBINV};
    match (inst.may_load(), inst.may_store()) {
        _ if matches!(inst.opcode, BUFFER_WBL2 | GLOBAL_WB | GLOBAL_WBINV) => "write-back",
        _ if inst.is(Kind::EXP) => "export",
        _ if inst.is(Kind::ATOMIC) => "atomic",
        _ if wavemir_target::access::writes_lds_by_dma(inst) => "load into LDS",
        (true, false) if inst.is(Kind::SMEM) => "scalar load",
        (true, false) => "load",
        (false, true) => "store",
        _ => return format!("`{}`", inst.opcode.name()),
    }
    .to_owned()
}
