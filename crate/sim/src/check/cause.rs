//! Follows a wrong result back to the first instruction on its way that goes wrong.
//!
//! Registers and order may differ between the versions, so the runs are matched by value. A step is
//! foreign if the earlier run never made the same computation in that lane. Blame flows along chains
//! of foreign steps. A harmless rewrite is foreign too, but what reads its result is not.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use serde::Serialize;
use wavemir_isa::{OpName, Operation, Trait, op, reg};
use wavemir_mir::{Function, Inst, InstId};

use super::results::Surface;
use super::watch::{Seen, Step, watch};
use crate::exec::Machine;
use crate::registers::Place;
use crate::run::Shown;
use crate::seed::mix;
use crate::space::Space;
use crate::value::{MAX_LANES, Word};

/// Watching a step costs some hundred times what running it does.
const MOST_STEPS: u64 = 60_000;
const MOVE: u64 = 0;

/// The instruction at fault, as it first went wrong.
#[derive(Clone, Debug)]
pub struct Culprit {
    pub inst: InstId,
    /// The operand that holds the wrong value, if it is in a register.
    pub operand: Option<usize>,
    /// `None` for a scalar instruction.
    pub lane: Option<u32>,
    /// `None` if a flag is at fault, and not one execution.
    pub exec: Option<u64>,
    /// What its register operands held in that lane: sources first, and then results.
    pub values: Vec<OperandValue>,
}

#[derive(Clone, Debug, Serialize)]
pub struct OperandValue {
    pub operand: usize,
    pub is_result: bool,
    /// Lowest first.
    pub words: Vec<Shown>,
}

/// What an instruction computes, whatever its encoding and its unit.
fn operation(inst: &Inst) -> u64 {
    let gathers = matches!(inst.opcode, op::REG_SEQUENCE | op::INSERT_SUBREG | op::IMPLICIT_DEF);
    if inst.is_copy_like()
        || inst.is_phi()
        || gathers
        || inst.has(Trait::MOVE_IMM | Trait::MOVE_REG)
    {
        return MOVE;
    }
    match inst.opcode.alu() {
        Some(alu) => FxBuildHasher.hash_one((
            alu.operation as u32,
            alu.outcomes.count_ones(),
            alu.outcomes & 2,
            1,
        )),
        None => FxBuildHasher.hash_one(inst.opcode),
    }
}

/// Whether it only compares, or works on masks.
fn decides(inst: &Inst, step: &Step) -> bool {
    use Operation::{And, Andn2, Cmp, Cselect, Or, Orn2, Xor};
    step.writes.iter().all(|seen| !seen.place.vector || seen.place.is_boolean())
        && !inst.may_load()
        && !inst.may_store()
        && inst.opcode.alu().is_none_or(|alu| {
            matches!(alu.operation, And | Andn2 | Cmp | Cselect | Or | Orn2 | Xor)
        })
}

fn value(word: Word) -> u64 {
    u64::from(word.undef) << 32 | u64::from(word.bits & !word.undef)
}

/// The operation with its sources and results in one lane. Neither their order nor zeros count.
fn computation(inst: &Inst, step: &Step, lane: usize) -> u64 {
    let own = operation(inst);
    let sum = |seen: &mut dyn Iterator<Item = u64>| {
        seen.fold(0, |sum: u64, one| sum.wrapping_add(mix(one)))
    };
    let in_lane = |seen: &Seen| value(seen.in_lane(lane));
    let registers = step.reads.iter().filter(|seen| !seen.is_exec()).map(in_lane);
    let constants = [OpName::Src0, OpName::Src1, OpName::Src2].into_iter();
    let constants = constants.filter_map(|name| Some(u64::from(inst.named_imm(name)? as u32)));
    let sources = if own == MOVE { 0 } else { sum(&mut registers.chain(constants)) };
    let results = sum(&mut step
        .writes
        .iter()
        .filter(|seen| seen.place != Place::SCC || step.writes.len() == 1)
        .map(in_lane));
    mix(own ^ sources).wrapping_add(results)
}

/// What a branch or a write of EXEC went by and gave. `None` for any other step.
fn steering(f: &Function, step: &Step) -> Option<u64> {
    let steers = f[step.inst].has(Trait::BRANCH) || f.modifies(step.inst, reg::EXEC);
    let scalars = step.reads.iter().chain(&step.writes).filter(|seen| !seen.place.vector);
    let values = scalars.map(|seen| value(seen.in_lane(0)));
    steers.then(|| values.fold(operation(&f[step.inst]) ^ step.exec, |all, one| mix(all) ^ one))
}

/// All that the earlier run computed. Lane `MAX_LANES` stands for scalars.
#[derive(Default)]
struct Known {
    computations: FxHashSet<(u8, u64)>,
    values: FxHashSet<(u8, u64)>,
}

fn has(set: &FxHashSet<(u8, u64)>, lane: Option<usize>, step: &Step, item: u64) -> bool {
    // A uniform value may have moved between the units.
    let lane = lane.unwrap_or(step.exec.trailing_zeros() as usize);
    set.contains(&(lane as u8, item)) || set.contains(&(MAX_LANES as u8, item))
}

impl Known {
    fn learn(&mut self, inst: &Inst, step: &Step) {
        let key = |is_vector, lane| if is_vector { lane } else { MAX_LANES } as u8;
        for lane in step.lanes() {
            self.computations.insert((key(step.is_vector(), lane), computation(inst, step, lane)));
            for seen in step.reads.iter().chain(&step.writes) {
                self.values.insert((key(seen.place.vector, lane), value(seen.in_lane(lane))));
            }
        }
    }

    /// The lanes in which the step is foreign, and those of them with a result that is new.
    fn foreign(&self, inst: &Inst, step: &Step) -> (u64, u64) {
        let (mut foreign, mut novel) = (0, 0);
        for lane in step.lanes() {
            let is_new = |seen: &Seen| {
                !has(
                    &self.values,
                    seen.place.vector.then_some(lane),
                    step,
                    value(seen.in_lane(lane)),
                )
            };
            let is_novel = step.writes.is_empty() || step.writes.iter().any(is_new);
            let made = computation(inst, step, lane);
            let is_foreign = match operation(inst) {
                MOVE => is_novel && !step.writes.is_empty(),
                _ => !has(&self.computations, step.is_vector().then_some(lane), step, made),
            };
            foreign |= u64::from(is_foreign) << lane;
            novel |= u64::from(is_foreign && is_novel) << lane;
        }
        (foreign, novel)
    }
}

/// A step at which a chain of foreign ones starts.
struct Root {
    culprit: Culprit,
    /// Whether the pass added an instruction of this operation, and whether its result is new.
    suspicion: (bool, bool),
}

struct Tracer<'a> {
    f: &'a Function,
    known: Known,
    added: FxHashSet<u64>,
    /// The lane that the wrong result is in.
    lane: Option<u32>,
    roots: Vec<Root>,
    /// By wave and word of a register: the root of its value, and the lanes that hold that.
    registers: FxHashMap<(usize, Place), (usize, u64)>,
    memory: FxHashMap<(Space, u64), usize>,
    last_store: Option<usize>,
    /// The earlier run's steering that is yet to come, for as long as this run has steered alike.
    route: Option<std::vec::IntoIter<u64>>,
    /// The root that reached EXEC or a branch.
    control: Option<usize>,
    /// The root of the latest step of each instruction.
    latest: FxHashMap<InstId, usize>,
}

fn word_of(wave: usize, place: Place) -> (usize, Place) {
    (wave, Place { shift: 0, width: 32, ..place })
}

impl Tracer<'_> {
    /// The most suspect of them, and then the earliest.
    fn best(&self, roots: impl IntoIterator<Item = usize>) -> Option<usize> {
        roots.into_iter().max_by_key(|&root| (self.roots[root].suspicion, usize::MAX - root))
    }

    fn root_of(&mut self, step: &Step) -> Option<usize> {
        let inst = &self.f[step.inst];
        let rooted = |seen: &Seen| {
            let &(root, lanes) = self.registers.get(&word_of(step.wave, seen.place))?;
            (!seen.place.vector || lanes & step.exec != 0).then_some(root)
        };
        let mut inherited = self.best(step.reads.iter().filter_map(rooted));
        let (foreign, novel) = self.known.foreign(inst, step);
        if foreign == 0 {
            // Masks and flags have few values, so a wrong one often looks familiar.
            let is_suspect = |&root: &usize| self.roots[root].suspicion.0 && decides(inst, step);
            let passes_on = operation(inst) == MOVE || inst.has(Trait::BRANCH);
            return inherited.filter(|root| passes_on || is_suspect(root));
        }
        let suspicion =
            (operation(inst) != MOVE && self.added.contains(&operation(inst)), novel != 0);
        if !suspicion.0 {
            let through_memory = self.last_store.filter(|_| inst.may_load());
            inherited = inherited.or(through_memory).or(self.control);
        }
        // Only an operation that the pass added can be more suspect than what feeds it.
        let explains = |&root: &usize| !suspicion.0 || self.roots[root].suspicion >= suspicion;
        inherited.filter(explains).or_else(|| {
            let lanes = if novel != 0 { novel } else { foreign };
            let lane = self.lane.filter(|&lane| lanes >> lane & 1 != 0);
            let culprit = describe(step, lane.unwrap_or(lanes.trailing_zeros()));
            self.roots.push(Root { culprit, suspicion });
            Some(self.roots.len() - 1)
        })
    }

    fn follow(&mut self, step: &Step, machine: &Machine) {
        let steering = steering(self.f, step);
        if steering.is_some() && self.route.as_mut().and_then(Iterator::next) != steering {
            self.route = None;
        }
        let root = self.root_of(step);
        for seen in &step.writes {
            let (word, lanes) = (
                word_of(step.wave, seen.place),
                if seen.place.vector { step.exec } else { u64::MAX },
            );
            let old = self.registers.remove(&word).map(|(old, held)| (old, held & !lanes));
            let old = old.filter(|&(_, held)| held != 0);
            let kept = self.best(root.into_iter().chain(old.map(|(old, _)| old)));
            let held = old.map_or(0, |(_, held)| held) | if root.is_some() { lanes } else { 0 };
            self.registers.extend(kept.map(|kept| (word, (kept, held))));
        }
        for store in machine.world.stores.iter().flatten() {
            for word in
                store.address >> 2..=store.address.saturating_add(u64::from(store.bytes) - 1) >> 2
            {
                match root {
                    Some(root) => self.memory.insert((store.space, word), root),
                    None => self.memory.remove(&(store.space, word)),
                };
            }
            self.last_store = self.best(root.into_iter().chain(self.last_store));
        }
        let Some(root) = root else {
            self.latest.remove(&step.inst);
            return;
        };
        self.latest.insert(step.inst, root);
        let steers = steering.is_some() && self.route.is_none();
        // A rewrite of the control flow that gives the same masks has steered nothing wrongly.
        if steers && self.roots[root].suspicion != (false, false) {
            self.control = self.best(self.control.into_iter().chain([root]));
        }
    }
}

fn describe(step: &Step, lane: u32) -> Culprit {
    let mut values: Vec<OperandValue> = Vec::new();
    let reads = step.reads.iter().filter(|seen| !seen.is_exec()).map(|seen| (seen, false));
    for (seen, is_result) in reads.chain(step.writes.iter().map(|seen| (seen, true))) {
        let word = seen.in_lane(lane as usize).into();
        match values.last_mut().filter(|last| last.operand == seen.operand) {
            Some(last) => last.words.push(word),
            None => {
                values.push(OperandValue { operand: seen.operand, is_result, words: vec![word] })
            }
        }
    }
    let operand = step.writes.first().map(|seen| seen.operand);
    Culprit {
        inst: step.inst,
        operand,
        lane: step.is_vector().then_some(lane),
        exec: Some(step.exec),
        values,
    }
}

/// The operations that the later version has more instructions of.
fn added_operations(before: &Function, after: &Function) -> FxHashSet<u64> {
    let mut excess = FxHashMap::<u64, i64>::default();
    for (f, change) in [(before, -1), (after, 1)] {
        f.all_insts().for_each(|id| *excess.entry(operation(&f[id])).or_default() += change);
    }
    excess.into_iter().filter(|&(_, count)| count > 0).map(|(operation, _)| operation).collect()
}

/// Each version comes with its run at the start.
pub fn find(
    (before, old_run): (&Function, Machine),
    (after, new_run): (&Function, Machine),
    surface: Surface,
    lane: Option<u32>,
) -> Option<Culprit> {
    // A stored word names the work item, within its group.
    let lane = lane.map(|item| item % new_run.program.lanes);
    let mut known = Known::default();
    let (mut steps, mut route) = (0, Vec::new());
    watch(before, old_run, MOST_STEPS, |step, machine| {
        known.learn(&before[step.inst], step);
        route.extend(steering(before, step));
        steps = machine.steps;
    });
    let (roots, registers, memory, last_store, control, latest) = Default::default();
    let added = added_operations(before, after);
    let mut tracer = Tracer {
        f: after,
        known,
        added,
        lane,
        roots,
        registers,
        memory,
        last_store,
        route: Some(route.into_iter()),
        control,
        latest,
    };
    // A run that no longer ends has gone wrong long before its limit.
    watch(after, new_run, MOST_STEPS.min(4 * steps + 1000), |step, machine| {
        tracer.follow(step, machine)
    });
    let direct = match surface {
        Surface::Memory(space, word) => tracer.memory.get(&(space, word)),
        Surface::Inst(inst) => tracer.latest.get(&inst),
        Surface::Nowhere => None,
    };
    let root = direct.copied().or(tracer.control).or(tracer.best(0..tracer.roots.len()))?;
    Some(tracer.roots.swap_remove(root).culprit)
}
