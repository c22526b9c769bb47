//! Stepping forward and back. A run is deterministic, so going back is going forward again from
//! the nearest snapshot, and a run that nobody steps through pays nothing.

use wavemir_isa::{RegFile, reg};
use wavemir_mir::{Diagnostic, InstId, Reg};
use wavemir_target::counters::Row;

use crate::contents::Contents;
use crate::exec::{Machine, Operation};
use crate::finding::Finding;
use crate::launch::Launch;
use crate::load::physical_place;
use crate::program::{Op, register_name};
use crate::registers::Place;
use crate::run::{RegisterState, Runnable, StoredWord};
use crate::value::Word;

const FIRST_INTERVAL: u64 = 1024;
const MAX_SNAPSHOTS: usize = 64;

pub struct Stepper {
    machine: Machine,
    /// The state every `interval` steps, from step 0.
    snapshots: Vec<Machine>,
    interval: u64,
    /// Where the last step started: the wave, the routine and the operation.
    last: Option<(usize, usize, u32)>,
}

/// Where a run has got to.
#[derive(Clone, Debug)]
pub struct Position {
    /// How many steps have been taken.
    pub step: u64,
    /// Whether the run has ended, well or badly.
    pub is_stopped: bool,
    pub workgroup: u64,
    pub wave: usize,
    pub lanes: u32,
    /// With its undefined bits clear.
    pub exec: u64,
    pub function: String,
    /// The instruction that runs next, or that stopped the run.
    pub next: Option<InstId>,
    /// The one that just ran, if it is in the same function.
    pub last: Option<InstId>,
}

/// A wait counter of the running wave.
#[derive(Clone, Debug)]
pub struct CounterState {
    /// As assembly spells it, such as `vmcnt`.
    pub name: &'static str,
    /// What it counts that no wait has retired, oldest first. Their number is its highest value.
    pub operations: Vec<PendingOperation>,
}

#[derive(Clone, Debug)]
pub struct PendingOperation {
    /// `None` if it is in another function than the running one.
    pub inst: Option<InstId>,
    /// The registers that it has yet to write.
    pub registers: Vec<String>,
}

impl Runnable {
    pub fn stepper(&self, launch: &Launch) -> Result<Stepper, Diagnostic> {
        self.start(launch).map(Stepper::new)
    }
}

impl Stepper {
    pub(crate) fn new(machine: Machine) -> Self {
        Self { snapshots: vec![machine.clone()], machine, interval: FIRST_INTERVAL, last: None }
    }

    /// Goes to the state after that many steps, or to the end if that comes first.
    pub fn seek(&mut self, step: u64) {
        self.last = None;
        let Some(before) = step.checked_sub(1) else { return self.replay_to(0) };
        self.replay_to(before);
        if self.machine.finished && self.machine.steps > 0 {
            self.replay_to(self.machine.steps - 1);
        }
        if !self.machine.is_stopped() {
            let running = &self.machine.waves[self.machine.wave].running;
            self.last = Some((self.machine.wave, running.routine, running.next));
            self.machine.step_recording();
            self.last = self.last.filter(|_| self.machine.fault.is_none());
        }
    }

    pub fn forward(&mut self) {
        self.seek(self.machine.steps + 1);
    }

    pub fn back(&mut self) {
        self.seek(
            self.machine.steps - u64::from(self.machine.steps > 0 && self.machine.fault.is_none()),
        );
    }

    fn replay_to(&mut self, step: u64) {
        let nearest = usize::try_from(step / self.interval)
            .unwrap_or(usize::MAX)
            .min(self.snapshots.len() - 1);
        let is_on_the_way = (self.snapshots[nearest].steps..=step).contains(&self.machine.steps);
        if !is_on_the_way || self.machine.fault.is_some() {
            self.machine = self.snapshots[nearest].clone();
        }
        self.machine.world.stores = None;
        while self.machine.steps < step && !self.machine.is_stopped() {
            let due = self.interval * self.snapshots.len() as u64;
            self.machine.run_until(step.min(due.max(self.machine.steps + 1)));
            if self.machine.steps >= due && !self.machine.is_stopped() {
                self.snapshot(due);
            }
        }
    }

    /// Keeps the state at step `due`, and every other snapshot once there are too many.
    fn snapshot(&mut self, due: u64) {
        let mut state = if self.machine.steps == due {
            &self.machine
        } else {
            &self.snapshots[self.snapshots.len() - 1]
        }
        .clone();
        state.run_until(due);
        self.snapshots.push(state);
        if self.snapshots.len() > MAX_SNAPSHOTS {
            self.interval *= 2;
            self.snapshots.retain(|state| state.steps.is_multiple_of(self.interval));
        }
    }

    /// The last step, if it was taken in the wave and function that are running now.
    fn last_step(&self) -> &[Op] {
        let here = (self.machine.wave, self.machine.waves[self.machine.wave].running.routine);
        let last = self.last.filter(|&(wave, routine, _)| (wave, routine) == here);
        last.map_or(&[], |(_, routine, first)| {
            self.machine.program.routines[routine].step_from(first)
        })
    }

    pub fn position(&self) -> Position {
        let machine = &self.machine;
        let wave = &machine.waves[machine.wave];
        let next = match &machine.fault {
            Some(fault) => fault.site.inst,
            None if machine.finished => None,
            None => machine.next_step().last().and_then(|op| op.inst),
        };
        Position {
            step: machine.steps,
            is_stopped: machine.is_stopped(),
            workgroup: machine.group,
            wave: machine.wave,
            lanes: machine.program.lanes,
            exec: wave.exec().bits & !wave.exec().undef,
            function: machine.program.routines[wave.running.routine].name.clone(),
            next,
            last: self.last_step().last().and_then(|op| op.inst),
        }
    }

    /// The running wave's registers that hold something, physical ones first. Those that the last
    /// step touched are always there; of the others, at most `limit`.
    pub fn registers(&self, limit: usize) -> Vec<RegisterState> {
        let (program, wave) = (&*self.machine.program, &self.machine.waves[self.machine.wave]);
        let routine = &program.routines[wave.running.routine];
        let written: Vec<Place> =
            self.last_step().iter().flat_map(|op| op.action.destinations()).collect();
        let spoilt: Vec<Place> =
            self.last_step().iter().flat_map(|op| &op.spoils).map(|spoil| spoil.0).collect();
        let mut physical: Vec<_> = program
            .named
            .iter()
            .filter(|&&named| named != reg::MODE)
            .flat_map(|&named| match named.file() {
                RegFile::Special => vec![named],
                _ => named.dword_regs().collect(),
            })
            .collect();
        physical.sort_by_cached_key(|named| {
            (named.file() != RegFile::Special, named.units().start, named.bits())
        });
        physical.dedup();
        let physical = physical
            .into_iter()
            .filter_map(|named| Some((Reg::from(named), physical_place(named)?)));
        let virtuals =
            routine.virtuals.iter().filter_map(|(vreg, place)| Some((Reg::from(vreg), (*place)?)));
        let mut states = Vec::new();
        for (register, place) in physical.chain(virtuals) {
            let [written, spoilt] =
                [&written, &spoilt].map(|places| places.iter().any(|other| other.overlaps(place)));
            if !written
                && !spoilt
                && (states.len() >= limit
                    || place.words().all(|word| wave.registers.is_unwritten(word)))
            {
                continue;
            }
            let lanes = if place.vector { program.lanes as usize } else { 1 };
            let word =
                |word| (0..lanes).map(|lane| Word::from(wave.registers.get(word, lane))).collect();
            let words: Vec<Vec<Word>> = place.words().map(word).collect();
            let state =
                RegisterState::new(routine.register_name(register), place.vector, &words, program);
            let mut results = wave.in_flight.operations.iter().flat_map(Operation::pending_results);
            let pending = results.any(|result| result.overlaps(place));
            states.push(RegisterState { written, spoilt, pending, ..state });
        }
        states
    }

    /// The running wave's counters. There are none unless the function has its waits.
    pub fn counters(&self) -> Vec<CounterState> {
        let (program, wave) = (&*self.machine.program, &self.machine.waves[self.machine.wave]);
        let Some(model) = &program.routines[wave.running.routine].counters else {
            return Vec::new();
        };
        let describe = |operation: &Operation| {
            let issue = &operation.issue;
            let results = issue.results.iter().take(operation.pending_results().count());
            let defined = results.filter_map(|(_, why)| program.causes[why.0 as usize].operand);
            let mut registers: Vec<_> = defined.map(|(_, reg)| register_name(reg, None)).collect();
            registers.dedup();
            let inst = (issue.routine == wave.running.routine).then_some(issue.inst);
            PendingOperation { inst, registers }
        };
        let state = |row: &&Row| {
            let all = wave.in_flight.operations.iter();
            let own = all.filter(|operation| operation.turn_on(row.counter).is_some());
            CounterState { name: row.name, operations: own.map(describe).collect() }
        };
        model.rows.iter().map(state).collect()
    }

    /// What the last step stored, lane by lane.
    pub fn stores(&self) -> Vec<StoredWord> {
        let world = &self.machine.world;
        let words = world.stores.iter().flatten().flat_map(|store| {
            (0..store.bytes).step_by(4).map(move |from| StoredWord {
                location: world
                    .memory
                    .describe(store.space, store.address.wrapping_add(from.into())),
                lane: store.lane as u32,
                value: Word::from(store.value.field(8 * from, 32)).into(),
            })
        });
        words.collect()
    }

    /// The launch's buffers, as they are now.
    pub fn buffers(&self) -> Vec<Contents> {
        self.machine.buffers()
    }

    /// What has gone wrong so far.
    pub fn findings(&self) -> Vec<Finding> {
        self.machine.findings()
    }
}
