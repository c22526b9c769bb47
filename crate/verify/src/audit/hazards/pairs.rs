//! Follows each first instruction of a row along every path, until its hazard is over.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{Kind, PhysReg, op};
use wavemir_mir::{BlockId, Function, InstId};
use wavemir_target::hazards::dependency::Dependency;
use wavemir_target::hazards::sgprs::leaves_function;
use wavemir_target::hazards::{
    Between, Hazard, Link, Mend, Need, Pair, Subject, Subjects, alu_sgprs, hazards_in,
};

use super::{Findings, words};

/// Two instructions that are too close.
#[derive(Clone, Copy)]
pub struct Fault {
    pub row: &'static Hazard,
    pub first: InstId,
    pub then: InstId,
    pub subject: Subject,
    pub needed: u32,
    pub elapsed: u32,
}

impl Fault {
    pub fn missing(&self) -> u32 {
        self.needed.saturating_sub(self.elapsed)
    }
}

pub fn check(findings: &mut Findings<'_>, code: &[InstId]) {
    let f = findings.f;
    let mut faults = Vec::new();
    for row in hazards_in(f).into_iter().filter(|row| code.iter().any(|&id| (row.then)(&f[id]))) {
        let mut walk = Walk { f, row, entered: FxHashMap::default(), faults: &mut faults };
        for &first in code.iter().filter(|&&id| (row.first)(&f[id])) {
            row.held(&f[first]).into_iter().for_each(|held| walk.follow(first, held));
        }
    }
    // One run of no-ops mends all the rows that take wait states, so the longest speaks for them.
    faults.sort_by_cached_key(|fault| (fault.then, std::cmp::Reverse(fault.missing())));
    let (mut told, mut followed) = (FxHashSet::default(), FxHashSet::default());
    for fault in faults {
        let kind = if matches!(fault.row.mend, Mend::NoOps) { "" } else { fault.row.name };
        match (fault.row.mend, fault.subject) {
            (Mend::WaitAfter(counter), Subject::Reg(mask)) => {
                for reader in early_readers(f, fault.then, mask, counter, &mut followed) {
                    if told.insert((reader, kind)) {
                        findings.fault(|| words::stale_mask(f, &fault, reader, counter));
                    }
                }
            }
            _ if told.insert((fault.then, kind)) => findings.fault(|| words::too_soon(f, &fault)),
            _ => {}
        }
    }
}

struct Walk<'a> {
    f: &'a Function,
    row: &'static Hazard,
    /// How blocks have been entered, each time with what later first instructions had taken over.
    entered: FxHashMap<(BlockId, Subject, Between), Vec<Subjects>>,
    faults: &'a mut Vec<Fault>,
}

impl Walk<'_> {
    fn follow(&mut self, first: InstId, held: Subject) {
        let (f, row) = (self.f, self.row);
        // With a fixed need, any first instruction is like another, and a nearer one only needs more.
        let depends_on_first = !matches!(row.need, Need::Fixed(_));
        if depends_on_first && !self.entered.is_empty() {
            self.entered = FxHashMap::default();
        }
        let mut paths = vec![(f[first].block, f[first].next, Between::default(), Subjects::new())];
        'paths: while let Some((block, next, mut between, mut taken_over)) = paths.pop() {
            for id in f.forward_from(next).filter(|&id| f[id].opcode != op::BUNDLE) {
                if let Some(fault) = self.fault(first, id, held, between, &taken_over) {
                    self.faults.push(fault);
                    continue 'paths;
                }
                let later = if (row.first)(&f[id]) { row.held(&f[id]) } else { Subjects::new() };
                match row.past(&f.target, &f[id], held, between) {
                    Some(more) if !later.contains(&held) => between = more,
                    _ => continue 'paths,
                }
                if depends_on_first {
                    taken_over.extend(later);
                }
            }
            for after in f[block].succs() {
                let known = self.entered.entry((after, held, between)).or_default();
                if !known.iter().any(|less| less.iter().all(|one| taken_over.contains(one))) {
                    known.push(taken_over.clone());
                    paths.push((after, f[after].first, between, taken_over.clone()));
                }
            }
        }
    }

    fn fault(
        &self,
        first: InstId,
        then: InstId,
        held: Subject,
        between: Between,
        taken_over: &[Subject],
    ) -> Option<Fault> {
        let (f, row) = (self.f, self.row);
        if !(row.then)(&f[then]) {
            return None;
        }
        let touched = row.touched(&f[then]);
        let has_nearer = |one: Subject| taken_over.iter().any(|&later| row.links(later, one));
        if matches!(row.link, Link::LatestOf(_)) && touched.iter().any(|&one| has_nearer(one)) {
            return None;
        }
        let linked = touched.into_iter().filter(|&one| row.links(held, one) && !has_nearer(one));
        let faults = linked.map(|subject| {
            let needed = row.needed(&Pair { f, first, then, subject, between });
            Fault { row, first, then, subject, needed, elapsed: between.elapsed }
        });
        // An operand that counts makes the instruction wait by itself.
        let allowed = match row.mend {
            Mend::Count(name) => f[then].named_imm(name).unwrap_or(0).clamp(0, row.reach().into()),
            _ => row.reach().into(),
        };
        let made_up = row.reach() - allowed as u32;
        faults.filter(|fault| fault.missing() > made_up).max_by_key(Fault::missing)
    }
}

/// The first read of the register on each path from its write, unless the counter is awaited before.
fn early_readers(
    f: &Function,
    write: InstId,
    reg: PhysReg,
    counter: Dependency,
    followed: &mut FxHashSet<(InstId, PhysReg, Dependency)>,
) -> Vec<InstId> {
    // The scalar ALU waits for the vector ALU's writes by itself.
    let units = if f[write].is(Kind::VALU) { Kind::VALU } else { Kind::VALU | Kind::SALU };
    let mut readers = Vec::new();
    let mut paths = vec![(f[write].block, f[write].next)];
    let mut entered = FxHashSet::default();
    'paths: while let Some((block, next)) = paths.pop() {
        for id in f.forward_from(next) {
            let inst = &f[id];
            if counter.is_awaited_by(inst) || !followed.insert((id, reg, counter)) {
                continue 'paths;
            }
            let reads =
                alu_sgprs(inst).any(|(operand, read)| operand.is_use() && read.overlaps(reg));
            if inst.is(units) && reads || leaves_function(inst) {
                readers.push(id);
                continue 'paths;
            }
        }
        let new = f[block].succs().filter(|&after| entered.insert(after));
        paths.extend(new.map(|after| (after, f[after].first)));
    }
    readers
}
