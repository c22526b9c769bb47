//! Loading a function, running it to its end, and what comes out.

use std::fmt;
use std::rc::Rc;

use serde::Serialize;
use wavemir_mir::{Code, Diagnostic, Function, Place};

use crate::contents::Contents;
use crate::exec::{Machine, Observation};
use crate::finding::Finding;
use crate::launch::Launch;
use crate::load::Agreement;
use crate::program::Program;
use crate::setup::{Dispatch, Entry};
use crate::space::Space;
use crate::value::{Word, has};

/// A function ready to run. It keeps nothing of the MIR but instruction ids.
pub struct Runnable {
    pub(crate) program: Rc<Program>,
    pub(crate) entry: Rc<Entry>,
}

/// Up to 32 bits, and which of them are undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Shown {
    pub bits: u32,
    pub undefined: u32,
}

/// A register's contents.
#[derive(Clone, Debug, Serialize)]
pub struct RegisterState {
    pub name: String,
    pub is_vector: bool,
    /// By 32-bit word, lowest first, and then by lane. A scalar has one lane.
    pub words: Vec<Vec<Shown>>,
    /// Why some of it is undefined.
    pub why_undefined: Option<String>,
    /// While stepping: whether the last step wrote it, and whether that step's flags spoilt it.
    pub written: bool,
    pub spoilt: bool,
    /// While stepping: whether a load has yet to write it.
    pub pending: bool,
}

#[derive(Clone, Debug, Serialize)]
pub struct StoredWord {
    /// Such as `argument 1 + 0x40`.
    pub location: String,
    /// The work item, within its group, that stored it.
    pub lane: u32,
    pub value: Shown,
}

/// How a run ended.
pub struct Outcome {
    pub(crate) machine: Machine,
}

/// The function that a launch names: by default the first kernel, or else the first function.
pub fn choose_function<'a>(
    functions: &'a [Function],
    launch: &Launch,
) -> Result<&'a Function, Diagnostic> {
    let Some(name) = &launch.function else {
        let kernel = functions
            .iter()
            .find(|function| function.info.is_entry || function.ir.calling_conv.is_entry());
        return kernel
            .or(functions.first())
            .ok_or_else(|| bad_launch("there is no function to run".into()));
    };
    functions.iter().find(|function| function.name == *name).ok_or_else(|| {
        let mut names = functions.iter().map(|function| function.name.as_str());
        bad_launch(format!("there is no function `{name}`")).with_suggestions(name, &mut names)
    })
}

fn bad_launch(message: String) -> Diagnostic {
    Diagnostic::error(Code::BadLaunch, Place::Whole, message)
}

impl Runnable {
    /// Its callees are looked for in `module`, where they may be at any other stage.
    pub fn new(function: &Function, module: &[Function]) -> Self {
        Self::agreeing(function, module, &Agreement::default())
    }

    pub(crate) fn agreeing(
        function: &Function,
        module: &[Function],
        agreement: &Agreement,
    ) -> Self {
        let program = crate::load::load(function, module, agreement);
        Self { entry: Rc::new(Entry::new(function, &program)), program: Rc::new(program) }
    }

    pub(crate) fn start(&self, launch: &Launch) -> Result<Machine, Diagnostic> {
        let (dispatch, memory) =
            Dispatch::new(&self.entry, &self.program, launch).map_err(bad_launch)?;
        Ok(Machine::new(Rc::clone(&self.program), dispatch, memory))
    }

    /// The error is for a launch that does not fit. What goes wrong in the run is in the outcome.
    pub fn run(&self, launch: &Launch) -> Result<Outcome, Diagnostic> {
        let mut machine = self.start(launch)?;
        machine.run_until(u64::MAX);
        Ok(Outcome { machine })
    }
}

impl Outcome {
    /// Whether every wave reached its end.
    pub fn finished(&self) -> bool {
        self.machine.finished
    }

    /// Instructions run, over all waves.
    pub fn steps(&self) -> u64 {
        self.machine.steps
    }

    /// Races, undefined values that were stored, and then what stopped the run, if anything did.
    pub fn findings(&self) -> Vec<Finding> {
        self.machine.findings()
    }

    /// The launch's buffers.
    pub fn buffers(&self) -> Vec<Contents> {
        self.machine.buffers()
    }

    /// The registers that returns, `S_ENDPGM` and `S_NOP` read. Inactive lanes count as undefined.
    pub fn returned(&self) -> Vec<RegisterState> {
        let state = |seen: &Observation| {
            let mut words = seen.words.clone();
            for (lane, word) in words.iter_mut().flat_map(|lanes| lanes.iter_mut().enumerate()) {
                if seen.lanes.is_some_and(|active| !has(active, lane)) {
                    *word =
                        crate::value::Value::undefined(crate::value::Origin::UNWRITTEN_REGISTER)
                            .into();
                }
            }
            RegisterState::new(
                seen.name.to_string(),
                seen.lanes.is_some(),
                &words,
                &self.machine.program,
            )
        };
        self.machine.world.observations.iter().map(state).collect()
    }

    /// The final value of each word that was stored outside the stack, by address.
    pub fn stored(&self) -> Vec<StoredWord> {
        let memory = &self.machine.world.memory;
        let stored = |(space, word): (Space, u64)| {
            let cell = memory.cell(space, word).ok()?;
            Some(StoredWord {
                location: memory.describe(space, word << 2),
                lane: cell.writer?.into(),
                value: cell.word.into(),
            })
        };
        memory.written().into_iter().filter_map(stored).collect()
    }
}

impl Machine {
    pub(crate) fn buffers(&self) -> Vec<Contents> {
        self.dispatch.buffers.iter().map(|it| Contents::read(it, &self.world.memory)).collect()
    }

    pub(crate) fn findings(&self) -> Vec<Finding> {
        let races = self.world.lds_races.iter().flat_map(|races| &races.found);
        races
            .chain(&self.world.reports)
            .chain(&self.fault)
            .map(|fault| fault.word(&self.program, &self.world.memory))
            .collect()
    }
}

impl RegisterState {
    pub(crate) fn new(
        name: String,
        is_vector: bool,
        words: &[Vec<Word>],
        program: &Program,
    ) -> Self {
        // A flag is a better reason than a lane that has not been reached.
        let origins = words.iter().flatten().filter(|word| word.undef != 0).map(|word| word.origin);
        Self {
            name,
            is_vector,
            words: words
                .iter()
                .map(|lanes| lanes.iter().copied().map(Shown::from).collect())
                .collect(),
            why_undefined: origins
                .max_by_key(|origin| origin.0)
                .map(|origin| program.explain(origin)),
            written: false,
            spoilt: false,
            pending: false,
        }
    }
}

impl Shown {
    pub fn known(self) -> Option<u32> {
        (self.undefined == 0).then_some(self.bits)
    }
}

impl From<Word> for Shown {
    fn from(word: Word) -> Self {
        Self { bits: word.bits & !word.undef, undefined: word.undef }
    }
}

/// In hexadecimal, with `?` for a digit that has an undefined bit.
impl fmt::Display for Shown {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.undefined == u32::MAX {
            return out.write_str("undefined");
        }
        out.write_str("0x")?;
        let digits = (32 - (self.bits | self.undefined | 1).leading_zeros()).div_ceil(4);
        (0..digits).rev().try_for_each(|digit| match self.undefined >> (4 * digit) & 15 {
            0 => write!(out, "{:x}", self.bits >> (4 * digit) & 15),
            _ => out.write_str("?"),
        })
    }
}
