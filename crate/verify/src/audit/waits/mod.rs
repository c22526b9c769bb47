//! Finds the places that a memory operation can reach before a wait has retired it.

mod flight;
mod rules;
mod words;

use super::Findings;
use flight::{Blocker, Held, InFlight};
use rules::{Conflict, Conflicts, Rules, ends_program};
use wavemir_analysis::flow_forward;
use wavemir_isa::{Kind, Trait, op};
use wavemir_mir::{BlockId, Function, Inst, InstId};
use wavemir_target::counters::{Counters, Counts, Events, NO_WAIT};

pub fn check(findings: &mut Findings<'_>) {
    let (f, order) = (findings.f, findings.order);
    let (model, mut rules) = (Counters::of(&f.target), Rules::new(f));
    let incoming = follow(f, order, &model, &mut rules);
    for (&block, flight) in order.iter().zip(incoming) {
        let flight = flight.unwrap_or_else(|| InFlight::new(&model));
        report(findings, block, &mut rules, flight);
    }
}

/// What may be in flight on entry to each block.
fn follow<'a>(
    f: &Function,
    order: &[BlockId],
    model: &'a Counters,
    rules: &mut Rules,
) -> Vec<Option<InFlight<'a>>> {
    let visit = |block, incoming: Option<&InFlight<'a>>| {
        let mut flight = incoming.cloned().unwrap_or_else(|| InFlight::new(model));
        for id in executed(f, block) {
            flight.wait(model.waited_by(&f[id]).unwrap_or(Counts::NO_WAIT));
            rules.start(id, &mut flight);
        }
        flight.compact();
        (!flight.is_empty()).then_some(flight)
    };
    flow_forward(f, order, left_by_caller(f, model), visit, InFlight::merge)
}

fn executed(f: &Function, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
    f.insts(block).filter(|&id| f[id].opcode != op::BUNDLE && !f[id].has(Trait::META))
}

/// A caller does not wait before a call. Code that only ends the program has no caller.
fn left_by_caller<'a>(f: &Function, model: &'a Counters) -> Option<InFlight<'a>> {
    let returns = |inst: &Inst| {
        inst.has(Trait::RETURN) && !ends_program(inst) && inst.opcode != op::SI_RETURN_TO_EPILOG
    };
    if f.info.is_entry || !f.all_insts().any(|id| returns(&f[id])) {
        return None;
    }
    let mut flight = InFlight::new(model);
    for (counter, _) in model.draining(!Events::STORES).waited() {
        flight.issue(None, (counter, Events::empty()), [Held::Unknown]);
    }
    Some(flight)
}

fn needed(conflicts: &Conflicts) -> Counts {
    let mut counts = Counts::NO_WAIT;
    for (_, blocker) in conflicts {
        counts[blocker.counter] = blocker.count.min(counts[blocker.counter]);
    }
    counts
}

fn report(findings: &mut Findings<'_>, block: BlockId, rules: &mut Rules, mut flight: InFlight) {
    let (f, model) = (findings.f, flight.model);
    let (mut insts, mut doubted) = (executed(f, block).peekable(), None);
    while let Some(id) = insts.next() {
        if let Some(counts) = model.waited_by(&f[id]) {
            if let Some(&next) = insts.peek().filter(|_| findings.wants_notes) {
                note_strict_wait(findings, (id, counts), next, rules, &flight);
            }
            flight.wait(counts);
            if !f[id].is(Kind::VINTERP) {
                continue;
            }
        }
        let mut conflicts =
            if flight.is_empty() { <_>::default() } else { rules.conflicts(id, &flight) };
        // Machine code does not say which part of LDS an access reaches.
        let is_open =
            |it: &(Conflict, Blocker)| f.lifted.is_some() && matches!(it.0, Conflict::Lds);
        if let Some(&(_, load)) = conflicts.iter().find(|it| is_open(it)) {
            conflicts.retain(|it| !is_open(it));
            if doubted.replace(load.inst) != Some(load.inst) {
                findings.note(|| words::possible_wait(f, model, id, load));
            }
        }
        if !conflicts.is_empty() {
            let counts = needed(&conflicts);
            findings.fault(|| words::missing_wait(f, model, id, &conflicts, counts));
            // The rest of the block is judged as if the wait were there.
            flight.wait(counts);
        }
        rules.start(id, &mut flight);
    }
}

/// Only a wait for the operands of an ALU instruction can be judged: others may order memory.
fn note_strict_wait(
    findings: &mut Findings<'_>,
    (wait, counts): (InstId, Counts),
    next: InstId,
    rules: &Rules,
    flight: &InFlight,
) {
    let f = findings.f;
    if f[wait].is(Kind::VINTERP) || !f[next].is(Kind::VALU) || f[next].may_load() {
        return;
    }
    let conflicts = rules.conflicts(next, flight);
    let enough = needed(&conflicts);
    for (counter, count) in counts.waited().filter(|&(counter, _)| flight.is_in_order(counter)) {
        let mut blockers = conflicts.iter().map(|(_, blocker)| *blocker);
        let blocker = blockers.find(|it| it.counter == counter && it.count == enough[counter]);
        if let Some(blocker) = blocker.filter(|it| it.count != NO_WAIT && it.count > count) {
            findings.note(|| words::strict_wait(f, flight.model, (wait, count), next, blocker));
        }
    }
}
