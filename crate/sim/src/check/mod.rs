//! Compares two versions of a function by running both on the same inputs. It is a test, not a
//! proof: it finds only what those inputs show, and says so when they miss code that changed.

mod cause;
mod confirm;
mod coverage;
mod deferred;
mod inputs;
mod races;
mod results;
mod stack;
mod watch;

use serde::Serialize;
use wavemir_isa::{Kind, PhysReg, Trait, op};
use wavemir_mir::{Function, InstFlags, InstId, Operand};

use crate::exec::Machine;
use crate::finding::Finding;
use crate::launch::Launch;
use crate::load::Agreement;
use crate::run::{Runnable, Shown};
pub use cause::{Culprit, OperandValue};
use confirm::Pair;
use coverage::Coverage;
pub use coverage::Reach;
use inputs::{Inputs, USUAL};
use results::{Compared, SLOWDOWN, compare};

const MAX_STEPS: u64 = 1_000_000;
/// How many further inputs one search tries, for blocks that the known ones miss.
const SEARCHED_INPUTS: u64 = 200;
/// They are many, so those that loop for long are dropped early.
const EXTRA_STEPS: u64 = 20_000;
/// The steps of one search add up to this many times the limit of one of its runs.
const SEARCH_EFFORT: u64 = 5;
/// How many times its limit a run may take, where that can show that it hangs.
const OVERTIME: u64 = 10;
/// Short runs cost little, so inputs are kept until their steps add up to this, whatever they reach.
const FREE_STEPS: u64 = 2_000;
/// What starting a run costs, in steps.
const START_STEPS: u64 = 20;

/// Which comparisons a search may force.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Forcing {
    None,
    NotBooleans,
    Any,
}

const SEARCHES: [Forcing; 4] =
    [Forcing::None, Forcing::NotBooleans, Forcing::Any, Forcing::NotBooleans];

#[derive(Clone, Debug)]
pub enum Verdict {
    /// No defined result changed on this many inputs, which reached every block that changed.
    Same {
        inputs: usize,
        /// For each of the other inputs, why it could not be compared.
        left_out: Vec<String>,
    },
    Differs(Box<Difference>),
    /// Why the runs do not settle it.
    Undecided(String),
}

#[derive(Clone, Debug)]
pub struct Difference {
    /// Names the result, the lane and both values. Its places are in the later version.
    pub finding: Finding,
    /// The inputs that show it.
    pub launch: Launch,
    /// The first lane that differs.
    pub lane: Option<u32>,
    /// The result in each lane that has one.
    pub lanes: Vec<LaneResults>,
    /// The first instruction on the way to it that goes wrong.
    pub culprit: Option<Culprit>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LaneResults {
    pub lane: u32,
    /// A register, or a place in memory.
    pub what: String,
    pub before: Shown,
    pub after: Shown,
    pub differs: bool,
}

/// Follows a function through a series of versions, comparing each with the one before.
pub struct Checker {
    inputs: Inputs,
    max_steps: u64,
    trials: Vec<Trial>,
    /// Inputs that are not tried on each version. Their runs are those of the first.
    deferred: Vec<Trial>,
    /// How many blocks the last search for inputs left untested.
    out_of_reach: usize,
    /// The number of the last made-up input that was tried.
    tried: u64,
    agreement: Agreement,
    last: Version,
    reach: Reach,
}

/// One set of inputs, and the last version's run on it.
struct Trial {
    launch: Launch,
    is_given: bool,
    run: Result<Machine, String>,
}

struct Version {
    function: Function,
    runnable: Runnable,
    coverage: Coverage,
}

impl Version {
    fn new(function: &Function, module: &[Function], agreement: &Agreement) -> Self {
        let runnable = Runnable::agreeing(function, module, agreement);
        let coverage = Coverage::new(function, &runnable.program.routines[0]);
        Self { function: function.clone(), runnable, coverage }
    }
}

/// What the trials of one step came to.
#[derive(Default)]
struct Tally {
    inputs: usize,
    has_results: bool,
    difference: Option<Box<Difference>>,
    left_out: Vec<String>,
    given_failed: Option<String>,
}

impl Checker {
    /// Runs the first version on made-up inputs under several EXEC masks, and on `launch` if given.
    pub fn new(function: &Function, module: &[Function], launch: Option<&Launch>) -> Self {
        Self::with_step_limit(function, module, launch, MAX_STEPS)
    }

    /// `max_steps` holds for each run on made-up inputs.
    pub fn with_step_limit(
        function: &Function,
        module: &[Function],
        launch: Option<&Launch>,
        max_steps: u64,
    ) -> Self {
        let waives_sign = |inst: InstId| function[inst].flags.contains(InstFlags::NO_SIGNED_ZEROS);
        let mut agreement = Agreement {
            signless_zeros: function.info.no_signed_zeros || function.all_insts().any(waives_sign),
            invents_callees: true,
            epilog_reads: epilog_reads(function),
            ..Agreement::default()
        };
        let mut last = Version::new(function, module, &agreement);
        let callees = last.runnable.program.routines.iter().skip(1);
        agreement.functions = callees.map(|routine| routine.name.clone()).collect();

        let (inputs, mut trials, mut steps, mut tried) =
            (Inputs::new(function, &last.runnable), Vec::new(), 0, 0);
        let made_up = (1..).map(|nth| (inputs.launch(nth, max_steps), false));
        for (launch, is_given) in launch.map(|it| (it.clone(), true)).into_iter().chain(made_up) {
            let is_extra = !is_given && launch.seed > USUAL;
            if is_extra && steps >= FREE_STEPS {
                break;
            }
            tried += u64::from(!is_given);
            let limit = if is_extra { FREE_STEPS.min(max_steps) } else { launch.max_steps };
            let run = run(&last.runnable, &launch, limit);
            steps += START_STEPS + run.as_ref().map_or(0, |run| run.steps);
            let finished = run.as_ref().ok().filter(|run| run.finished);
            finished.into_iter().for_each(|run| _ = last.coverage.add(run));
            if finished.is_some() || !is_extra {
                trials.push(Trial { launch, is_given, run });
            }
        }
        Self {
            inputs,
            max_steps,
            trials,
            deferred: Vec::new(),
            out_of_reach: 0,
            tried,
            agreement,
            last,
            reach: Reach::default(),
        }
    }

    /// How much of what the latest version changed was executed.
    pub fn reach(&self) -> Reach {
        self.reach
    }

    /// Compares the next version with the last one, and remembers it for the next call.
    pub fn next(&mut self, function: &Function, module: &[Function]) -> Verdict {
        let mut next = Version::new(function, module, &self.agreement);
        self.last.coverage.clear();
        let mut tally = Tally::default();
        self.run_trials(0, &mut next, module, &mut tally);
        let untested = |last: &Version, next: &Version| {
            let has_missed = next.coverage.missed_changes(&last.coverage).is_some();
            if has_missed { next.coverage.untested().max(last.coverage.untested()) } else { 0 }
        };
        if untested(&self.last, &next) > self.out_of_reach {
            let known = self.trials.len();
            self.recall(&next);
            self.run_trials(known, &mut next, module, &mut tally);
            for forcing in SEARCHES {
                if tally.difference.is_none() && untested(&self.last, &next) > 0 {
                    let known = self.trials.len();
                    self.search(&next, forcing);
                    self.run_trials(known, &mut next, module, &mut tally);
                }
            }
            self.out_of_reach = untested(&self.last, &next);
        }
        tally.has_results |= has_no_effects(function) && has_no_effects(&self.last.function);
        let missed = next.coverage.missed_changes(&self.last.coverage);
        self.reach = next.coverage.changes(&self.last.coverage);
        self.last = next;
        tally.verdict(missed)
    }

    /// Adds trials that reach blocks of either version that none has tested.
    fn search(&mut self, next: &Version, forcing: Forcing) {
        let is_for_next = !next.coverage.is_complete();
        let version = if is_for_next { next } else { &self.last };
        let (mut coverage, mut steps) = (version.coverage.clone(), 0);
        let limit = EXTRA_STEPS.min(self.max_steps / 4);
        for _ in 0..SEARCHED_INPUTS {
            if coverage.is_complete() || steps > SEARCH_EFFORT * limit {
                break;
            }
            self.tried += 1;
            let launch = match forcing {
                Forcing::None => self.inputs.launch(self.tried, self.max_steps),
                _ => self.inputs.bent(self.tried, limit, forcing == Forcing::NotBooleans),
            };
            let Ok(probe) = run(&version.runnable, &launch, limit) else { continue };
            steps += START_STEPS + probe.steps.min(limit / 4);
            if probe.finished && coverage.add(&probe) {
                let run = match is_for_next {
                    true => run(&self.last.runnable, &launch, launch.max_steps),
                    false => Ok(probe),
                };
                self.trials.push(Trial { launch, is_given: false, run });
            }
        }
    }

    fn run_trials(
        &mut self,
        first: usize,
        next: &mut Version,
        module: &[Function],
        tally: &mut Tally,
    ) {
        for trial in &mut self.trials[first..] {
            trial.give_up_if_exhausted();
            let is_bent = trial.launch.bend.rarity != 0;
            let after = trial.run.as_ref().map_err(String::clone).and_then(|before| {
                // A run that takes many times as long has hung.
                let enough = before.steps.saturating_mul(SLOWDOWN).max(EXTRA_STEPS);
                let limit = trial.launch.max_steps;
                let is_worth_waiting = !trial.is_given
                    && !is_bent
                    && tally.difference.is_none()
                    && before.finished
                    && enough <= limit.saturating_mul(OVERTIME);
                run(
                    &next.runnable,
                    &trial.launch,
                    if is_worth_waiting { enough } else { enough.min(limit) },
                )
            });
            let before = std::mem::replace(&mut trial.run, after);
            let compared = before.and_then(|before| {
                let after = trial.run.as_ref().map_err(String::clone)?;
                let pair = Pair { last: &self.last, next, module, agreement: &self.agreement };
                let compared = match compare(&before, after, &trial.launch)? {
                    // A pass may rely on what its comparisons say.
                    Compared::Differs(..) if is_bent => return Err(String::new()),
                    Compared::Differs(..) if tally.difference.is_none() => {
                        pair.confirm(&before, after, &trial.launch)?
                    }
                    compared => compared,
                };
                self.last.coverage.add(&before);
                next.coverage.add(after);
                Ok(compared)
            });
            match compared {
                Ok(Compared::Differs(found, ..)) => _ = tally.difference.get_or_insert(found),
                Err(_) if is_bent => {}
                Ok(same) => {
                    tally.inputs += usize::from(!is_bent);
                    tally.has_results |= matches!(same, Compared::Same);
                }
                Err(why) if trial.is_given => tally.given_failed = Some(why),
                Err(why) => tally.left_out.push(why),
            }
        }
    }
}

fn epilog_reads(f: &Function) -> Vec<PhysReg> {
    let returns = f.insts_where(&|opcode| opcode == op::SI_RETURN_TO_EPILOG);
    returns.first().into_iter().flat_map(|&id| f[id].uses()).filter_map(Operand::phys).collect()
}

/// A whole function that neither stores nor returns anything has only to end.
fn has_no_effects(f: &Function) -> bool {
    let acts = |id: InstId| {
        let inst = &f[id];
        inst.may_store() && !inst.is(Kind::SALU)
            || inst.has(Trait::CALL)
            || inst.has(Trait::RETURN) && !inst.extra_operands().is_empty()
    };
    f.ir.is_definition && !f.all_insts().any(acts)
}

impl Tally {
    /// `missed` names the changed blocks that no run tested.
    fn verdict(self, missed: Option<String>) -> Verdict {
        let Self { inputs, has_results, difference, left_out, given_failed } = self;
        if let Some(difference) = difference {
            return Verdict::Differs(difference);
        }
        let doubt = match (given_failed, missed, left_out.first()) {
            (Some(why), ..) => format!("the given launch could not be compared: {why}"),
            (None, _, Some(why)) if inputs == 0 => why.clone(),
            (None, Some(blocks), Some(why)) => {
                format!("no finished run reached the changes in {blocks} (one run stopped: {why})")
            }
            (None, Some(blocks), None) => format!("no run reached the changes in {blocks}"),
            _ if !has_results => {
                "it has no defined result: it stores nothing and returns nothing".into()
            }
            _ => return Verdict::Same { inputs, left_out },
        };
        Verdict::Undecided(doubt)
    }
}

impl Trial {
    /// Inputs that ran into a limit would only run into it again, slowly.
    fn give_up_if_exhausted(&mut self) {
        if let Ok(run) = &self.run
            && let Some(fault) = run.fault.as_ref().filter(|fault| fault.problem.is_exhaustion())
        {
            self.run = Err(fault.word(&run.program, &run.world.memory).diagnostic.message.clone());
        }
    }
}

fn run(runnable: &Runnable, launch: &Launch, max_steps: u64) -> Result<Machine, String> {
    let outcome = runnable.run(&Launch { max_steps, ..launch.clone() });
    outcome.map(|outcome| outcome.machine).map_err(|error| error.message.clone())
}
