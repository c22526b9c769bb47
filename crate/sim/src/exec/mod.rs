//! Runs a [`Program`]: workgroups one after another, and a group's waves each up to a barrier.

mod access;
mod bend;
mod buffer;
mod by_wave;
mod call;
mod compute;
mod cross_lane;
mod in_flight;
mod lds_races;
mod matrix;
mod unknown_callee;

use std::rc::Rc;

use crate::fault::{Fault, Problem, Sink, Site};
use crate::memory::Memory;
use crate::program::{Action, Lanes, Observed, Op, Operand, Program};
use crate::registers::{Place, Registers, slot};
use crate::seed::Stream;
use crate::setup::Dispatch;
use crate::space::Space;
use crate::value::{Column, Value, Word, lanes_of, ones};
pub(crate) use bend::Bend;
use call::Activation;
use in_flight::InFlight;
pub(crate) use in_flight::Operation;
use lds_races::LdsRaces;
pub(crate) use lds_races::{Use, User};

/// The most observations, and the most reports of undefined stores, that a run keeps.
const MAX_RECORDS: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    AtBarrier,
    Finished,
}

#[derive(Clone)]
pub(crate) struct Wave {
    pub registers: Registers,
    pub running: Activation,
    callers: Vec<Activation>,
    pub in_flight: InFlight,
    state: State,
    /// The number, within its group, of the work item in lane 0.
    pub first_item: u16,
    lanes: u32,
}

/// A register's value where the code handed it to the outside.
#[derive(Clone)]
pub(crate) struct Observation {
    /// Which observing instruction of the run it was, and which of that one's registers.
    pub key: (usize, usize),
    pub site: Site,
    pub name: Rc<str>,
    /// The lanes that it holds for, if it is a vector.
    pub lanes: Option<u64>,
    /// By word, then by lane.
    pub words: Vec<Vec<Word>>,
}

/// A store or a load, kept for whoever is stepping.
#[derive(Clone, Copy)]
pub(crate) struct Stored {
    pub lane: usize,
    pub space: Space,
    pub address: u64,
    pub bytes: u32,
    pub value: Value,
}

/// The most that a run has made of an operation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reached {
    Never,
    WithoutLanes,
    WithLanes,
}

/// Where lanes differed that instruction selection may have counted on to agree.
#[derive(Clone, Default)]
pub(crate) struct Divergence {
    pub in_scalar_address: bool,
    /// A descriptor added each lane's number to its index.
    pub by_descriptor: bool,
    /// How often the first lane was read of a vector whose lanes differ.
    pub first_lane_reads: u64,
}

/// Everything outside the waves.
#[derive(Clone)]
pub(crate) struct World {
    pub memory: Memory,
    pub observations: Vec<Observation>,
    /// Stores of undefined values, one for each instruction. They do not stop the run.
    pub reports: Vec<Fault>,
    /// Only where the launch gives the memory, and a group has several waves.
    pub lds_races: Option<LdsRaces>,
    /// If it is there, stores are recorded in it, and plain loads in `loads`.
    pub stores: Option<Vec<Stored>>,
    pub loads: Vec<Stored>,
    /// For each operation of the function that was launched.
    pub reached: Vec<Reached>,
    pub divergence: Divergence,
    /// Whether an indexed write missed its vector. Once expanded, it would hit another register.
    pub wrote_past_vector: bool,
    bend: Bend,
    invented: u64,
    sources: Box<[Column; 3]>,
    results: Vec<(Column, u64)>,
    excerpt: by_wave::Excerpt,
}

#[derive(Clone)]
pub(crate) struct Machine {
    pub program: Rc<Program>,
    pub dispatch: Rc<Dispatch>,
    pub world: World,
    pub waves: Vec<Wave>,
    pub wave: usize,
    pub group: u64,
    pub steps: u64,
    pub finished: bool,
    pub fault: Option<Fault>,
}

/// What an operation leaves for the scheduler to do.
enum Next {
    Continue,
    Switch(State),
}

impl Machine {
    pub fn new(program: Rc<Program>, dispatch: Dispatch, memory: Memory) -> Self {
        let may_race = !memory.is_made_up && dispatch.items() > program.lanes;
        let world = World {
            lds_races: may_race.then(LdsRaces::default),
            memory,
            observations: Vec::new(),
            reports: Vec::new(),
            stores: None,
            loads: Vec::new(),
            reached: vec![Reached::Never; program.routines[0].ops.len()],
            divergence: Divergence::default(),
            wrote_past_vector: false,
            bend: dispatch.bend,
            invented: 0,
            sources: Box::new([Column::EMPTY; 3]),
            results: Vec::new(),
            excerpt: by_wave::Excerpt::default(),
        };
        let mut machine = Self {
            program,
            dispatch: Rc::new(dispatch),
            world,
            waves: Vec::new(),
            wave: 0,
            group: 0,
            steps: 0,
            finished: false,
            fault: None,
        };
        machine.start_group();
        machine
    }

    fn start_group(&mut self) {
        let (program, dispatch) = (&self.program, &self.dispatch);
        let mut finished = std::mem::take(&mut self.waves).into_iter();
        let wave = |first_item: u32| {
            let mut registers = finished.next().map(|wave| wave.registers).unwrap_or_default();
            dispatch.start(&mut registers, program, self.group, first_item);
            let running = Activation::enter(program, 0, &mut registers, dispatch.stack);
            let (first_item, lanes) = (first_item as u16, program.lanes);
            let (callers, in_flight) = Default::default();
            Wave { registers, running, callers, in_flight, state: State::Ready, first_item, lanes }
        };
        self.waves = (0..dispatch.items()).step_by(program.lanes as usize).map(wave).collect();
        self.wave = 0;
    }

    pub fn is_stopped(&self) -> bool {
        self.finished || self.fault.is_some()
    }

    /// Runs until `steps` instructions have run in all, or the run ends.
    pub fn run_until(&mut self, steps: u64) {
        let program = Rc::clone(&self.program);
        while self.steps < steps && !self.is_stopped() {
            let wave = &mut self.waves[self.wave];
            let routine = wave.running.routine;
            let op = &program.routines[routine].ops[wave.running.next as usize];
            let site = Site { routine, inst: op.inst };
            let outcome = match self.steps < self.dispatch.max_steps {
                true => wave.execute(op, site, &program, &mut self.world),
                false => Err(Problem::TooManySteps(self.steps).into()),
            };
            match outcome {
                Ok(next) => {
                    self.steps += u64::from(op.ends_step);
                    if let Next::Switch(state) = next {
                        self.switch_wave(state);
                    }
                }
                Err(fault) => self.fault = Some(Fault { site, ..fault }),
            }
        }
    }

    /// The operations of the step that is about to run.
    pub fn next_step(&self) -> &[Op] {
        let running = &self.waves[self.wave].running;
        self.program.routines[running.routine].step_from(running.next)
    }

    /// Takes one step, and leaves its accesses in the world.
    pub fn step_recording(&mut self) {
        self.world.stores = Some(Vec::new());
        self.world.loads.clear();
        self.run_until(self.steps + 1);
    }

    fn switch_wave(&mut self, state: State) {
        self.waves[self.wave].state = state;
        let mut start = self.wave + 1;
        if self.waves.iter().all(|wave| wave.state != State::Ready) {
            start = 0;
            self.world.lds_races.iter_mut().for_each(LdsRaces::synchronise);
            for wave in self.waves.iter_mut().filter(|wave| wave.state == State::AtBarrier) {
                wave.state = State::Ready;
            }
        }
        let mut turns = (start..self.waves.len()).chain(0..start);
        if let Some(ready) = turns.find(|&wave| self.waves[wave].state == State::Ready) {
            self.wave = ready;
        } else if self.group + 1 < self.dispatch.groups() {
            self.group += 1;
            self.world.memory.end_group();
            self.start_group();
        } else {
            self.finished = true;
        }
    }
}

impl Wave {
    fn execute(
        &mut self,
        op: &Op,
        site: Site,
        program: &Program,
        world: &mut World,
    ) -> Result<Next, Fault> {
        let exec = self.exec();
        let mut next = Next::Continue;
        if site.routine == 0 {
            let now = if exec.bits == 0 { Reached::WithoutLanes } else { Reached::WithLanes };
            let reached = &mut world.reached[self.running.next as usize];
            *reached = now.max(*reached);
        }
        self.running.next += 1;
        match &op.action {
            Action::Nothing => {}
            Action::Compute(compute) if self.compute_scalars(&compute.scalar, world.bend) => {}
            Action::Compute(compute) => self.compute(compute, exec, world)?,
            Action::Access(access) => self.access(access, site, world)?,
            Action::CrossLane(cross) => self.exchange(cross)?,
            Action::Regroup(regroup) => self.regroup(regroup)?,
            Action::Product(product) => self.multiply(product, world)?,
            Action::Indexed(indexed) => self.index(indexed, world)?,
            Action::Branch { test, when, target } => {
                let nonzero = match test.operand {
                    Operand::Constant(bits) => Value::new(bits),
                    Operand::Register(place) if !place.vector => self.registers.get(place, 0),
                    _ => self.read_scalar(test, exec.bits),
                };
                let nonzero = nonzero.is_nonzero();
                if (Sink::Branch.demand(nonzero, None)? != 0) == *when {
                    self.running.next = *target;
                }
            }
            Action::Call(call) => next = self.call(call, site, program, world)?,
            Action::AfterCall { clobbered, results, origin } => {
                for &word in &clobbered.changed {
                    let is_result = results.iter().any(|result| result.overlaps(word));
                    if !is_result && !self.registers.is_unwritten(word) {
                        self.registers.spoil(word, exec.bits, *origin);
                    }
                }
            }
            Action::Return { .. } if self.callers.is_empty() => {
                next = Next::Switch(State::Finished)
            }
            Action::Return { address } => self.leave(*address, program)?,
            Action::EndWave => next = Next::Switch(State::Finished),
            Action::Barrier => next = Next::Switch(State::AtBarrier),
            Action::Yield => next = Next::Switch(State::Ready),
            Action::Observe(list) if self.callers.is_empty() => self.observe(list, site, world)?,
            Action::Observe(_) => {}
            Action::Invent(place) => self.invent(*place, exec.bits, world),
            Action::ModeChanged => {
                let mode = Sink::Mode.demand(self.registers.get(Place::MODE, 0), None)?;
                if mode as u32 & crate::alu::Mode::ROUNDING != 0 {
                    let what = "rounding other than to nearest";
                    return Err(Problem::Unmodelled(what.into()).into());
                }
            }
            Action::NeedWholeQuads => {
                let exec = Sink::Exec.demand(exec, None)?;
                if exec != (exec & 0x1111_1111_1111_1111) * 15 {
                    let what = "the helper lanes that `WQM` adds to this EXEC";
                    return Err(Problem::Unmodelled(what.into()).into());
                }
            }
            Action::Issue(issue) => self.issue(issue, exec.bits),
            Action::Wait(counts) => self.wait(*counts),
            Action::Trap => return Err(Problem::Trap.into()),
            Action::Unmodelled(what) => return Err(Problem::Unmodelled(what.clone()).into()),
        }
        for &(place, origin) in &op.spoils {
            self.registers.spoil(place, exec.bits, origin);
        }
        Ok(next)
    }

    /// Whether it runs the function that was launched, and not a callee.
    pub fn is_outermost(&self) -> bool {
        self.callers.is_empty() && self.running.routine == 0
    }

    #[inline]
    pub fn exec(&self) -> Value {
        self.registers.get(Place::scalar(slot::EXEC, 64), 0).field(0, self.lanes)
    }

    fn lanes(&self, which: Lanes) -> Result<u64, Fault> {
        match which {
            Lanes::Active => Sink::Exec.demand(self.exec(), None),
            Lanes::All => Ok(ones(self.lanes)),
            Lanes::Once => Ok(1),
        }
    }

    /// Up to 64 bits of an operand, as one lane sees it.
    fn read(&self, operand: Operand, lane: usize) -> Value {
        match operand {
            Operand::Register(place) => self.registers.get(place, lane),
            Operand::Constant(bits) => Value::new(bits),
            Operand::Local(offset) => Value::new(self.running.locals.wrapping_add(offset).into()),
            Operand::Argument(offset) => Value::new(self.running.base.wrapping_add(offset).into()),
            Operand::Undefined(origin) => Value::undefined(origin),
            Operand::LaneNumber => Value::new(lane as u64),
        }
    }

    fn observe(&self, list: &[Observed], site: Site, world: &mut World) -> Result<(), Fault> {
        let event = world.observations.last().map_or(0, |last| last.key.0 + 1);
        for (position, Observed { operand, width, name }) in list.iter().enumerate() {
            if world.observations.len() == MAX_RECORDS {
                break;
            }
            let lanes = operand.is_per_lane().then(|| self.lanes(Lanes::Active)).transpose()?;
            let count = if lanes.is_some() { self.lanes as usize } else { 1 };
            let word = |from| {
                let part = operand.part(from, 32);
                (0..count).map(|lane| self.read(part, lane).into()).collect()
            };
            let words = (0..*width).step_by(32).map(word).collect();
            world.observations.push(Observation {
                key: (event, position),
                site,
                name: Rc::clone(name),
                lanes,
                words,
            });
        }
        Ok(())
    }

    fn invent(&mut self, place: Place, exec: u64, world: &mut World) {
        for word in place.words() {
            world.invented += 1;
            for lane in lanes_of(if place.vector { exec } else { 1 }) {
                let location = world.invented << 6 | lane as u64;
                let bits = world.memory.made_up.word(Stream::Opaque, location);
                self.registers.set(word, lane, Value::new(bits.into()));
            }
        }
    }
}

/// The lane that speaks for a vector where a scalar is wanted.
fn first_lane(exec: u64) -> usize {
    lanes_of(exec).next().unwrap_or(0)
}
