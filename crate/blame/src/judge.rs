//! Rules on each step of somebody else's compiler: by the verifier, by the audit, and by running it.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_emit::{Emitted, Row, listing};
use wavemir_isa::reg;
use wavemir_mc::Encoder;
use wavemir_mir::{Code, Diagnostic, Function, Operand, Severity, Value};
use wavemir_sim::{Checker, Difference, Launch, Reach, Verdict};
use wavemir_verify::audit::{Audits, audit, looks_finished};
use wavemir_verify::{Checks, verify};

use crate::duties;

/// Earlier releases have other register classes, budgets and opcodes, and lack some precautions.
pub const NEW_IN_22: [Code; 4] =
    [Code::RegisterClass, Code::RenamableReserved, Code::MissingOpcode, Code::ReplayedLoad];

/// For one run on made-up inputs. A log has some fifty versions of each function to run.
const MAX_STEPS: u64 = 100_000;

pub enum Ruling {
    /// The first version, which nothing is compared with.
    First,
    Unchanged,
    Cleared {
        inputs: usize,
        reach: Reach,
    },
    Undecided {
        why: String,
        reach: Reach,
    },
    AtFault(Box<Fault>),
}

pub struct Fault {
    /// Its places are in the function as the step left it.
    pub diagnostic: Diagnostic,
    pub difference: Option<Box<Difference>>,
}

/// Follows one function from version to version.
#[derive(Default)]
pub struct Judge {
    launch: Option<Launch>,
    is_older: bool,
    max_steps: u64,
    /// If inputs are deferred, those that are tried on each version all the same.
    undeferred: Option<Vec<Launch>>,
    /// Those of the versions before a gap.
    suspects: Vec<Launch>,
    checker: Option<Checker>,
    /// Whether a version was skipped. Comparing across it would blame a later pass for its faults.
    has_gap: bool,
    /// What the passes so far should have seen to.
    due: Audits,
    /// What was found in the last version. A fault is put down to the step that brings it in.
    known: Vec<Diagnostic>,
}

impl Judge {
    /// `is_older` says that a release before LLVM 22 made the code.
    pub fn new(launch: Option<Launch>, is_older: bool) -> Self {
        Self { launch, is_older, max_steps: MAX_STEPS, ..Self::default() }
    }

    #[must_use]
    pub fn with_step_limit(self, max_steps: u64) -> Self {
        Self { max_steps, ..self }
    }

    /// For a long series: apart from `suspects`, most inputs are left to [`Self::into_suspects`].
    #[must_use]
    pub fn deferring(self, suspects: &[Launch]) -> Self {
        Self { undeferred: Some(suspects.to_vec()), ..self }
    }

    /// The deferred inputs that may show a fault. Another judge must try them on each version.
    pub fn into_suspects(mut self) -> Vec<Launch> {
        self.skip();
        self.suspects
    }

    /// Rules on the function as these passes left it. They are none if it is not known which ran.
    pub fn rule(
        &mut self,
        passes: &[&str],
        function: &mut Function,
        is_changed: bool,
        callees: &[Function],
    ) -> Ruling {
        let was_due = self.due;
        passes.iter().for_each(|pass| self.due |= duties::of_pass(pass, &function.target));
        let is_first = self.checker.is_none();
        let is_own_duty = self.due != was_due;
        if is_first && !is_own_duty && looks_finished(function) && passes.is_empty() {
            self.due |= Audits::WAITS;
            self.due.set(Audits::HAZARDS, function.lifted.is_some());
        }
        function.has_waits = self.due.contains(Audits::WAITS);
        if !is_changed && !is_own_duty {
            return Ruling::Unchanged;
        }
        let found = self.inspect(function);
        if let Some(other) = found.iter().find(|it| self.is_older && it.code == Code::OperandCount)
        {
            let why =
                format!("an instruction had other operands in that release: {}", other.message);
            self.skip();
            return Ruling::Undecided { why, reach: Reach::default() };
        }
        let known = std::mem::replace(&mut self.known, found);
        if let Some(diagnostic) =
            first_new(&self.known, &known).filter(|_| !is_first || is_own_duty && !self.has_gap)
        {
            return Ruling::AtFault(Box::new(Fault { diagnostic, difference: None }));
        }
        let Some(checker) = &mut self.checker else {
            let launch = self.launch.as_ref();
            let mut checker = Checker::with_step_limit(function, callees, launch, self.max_steps);
            self.undeferred.iter().for_each(|suspects| checker.defer(suspects));
            self.checker = Some(checker);
            let why = "the version before it could not be read".to_owned();
            return if self.has_gap {
                Ruling::Undecided { why, reach: Reach::default() }
            } else {
                Ruling::First
            };
        };
        if !is_changed {
            return Ruling::Unchanged;
        }
        match checker.next(function, callees) {
            Verdict::Same { inputs, .. } => Ruling::Cleared { inputs, reach: checker.reach() },
            Verdict::Undecided(why) => Ruling::Undecided { why, reach: checker.reach() },
            Verdict::Differs(difference) => {
                let diagnostic = crate::results::placed(&function.name, &difference);
                Ruling::AtFault(Box::new(Fault { diagnostic, difference: Some(difference) }))
            }
        }
    }

    /// Tells of a version that could not be read.
    pub fn skip(&mut self) {
        self.suspects.extend(self.checker.take().iter().flat_map(Checker::suspect_inputs));
        self.has_gap = true;
    }

    /// What the first version already had wrong.
    pub fn inherited(&self) -> impl Iterator<Item = &Diagnostic> {
        self.known.iter()
    }

    fn inspect(&self, function: &Function) -> Vec<Diagnostic> {
        let mut found = verify(function, Checks { warnings: true, ..Checks::default() });
        found.retain(|it| {
            it.severity != Severity::Note && !(self.is_older && NEW_IN_22.contains(&it.code))
        });
        if found.iter().any(Diagnostic::is_error) {
            return found;
        }
        if !self.is_older {
            found.extend(unencodable(function));
        }
        if !self.due.is_empty() {
            let audited = audit(function, self.due).unwrap_or_default();
            found.extend(
                audited
                    .into_iter()
                    .filter(|it| it.severity != Severity::Note && it.code != Code::PossibleWait),
            );
        }
        found
    }
}

/// The operands that no encoding of their instruction can hold.
fn unencodable(function: &Function) -> Vec<Diagnostic> {
    let Some(encoder) = Encoder::new(&function.target) else { return Vec::new() };
    // Frame lowering has yet to decide what these become.
    let stands_in = |operand: &Operand| match operand.phys() {
        Some(reg) => matches!(reg, reg::PRIVATE_RSRC_REG | reg::SP_REG | reg::FP_REG),
        None => matches!(operand.value(), Value::Frame(_)),
    };
    let refusal = |row: Row| match row.emitted {
        _ if function[row.inst].operands.iter().any(stands_in) => None,
        Emitted::Missing(why) if why.code == Code::UnencodableOperand => Some(why),
        _ => None,
    };
    listing(&encoder, function).into_iter().filter_map(refusal).collect()
}

/// Registers are renamed and instructions copied, so a fault is new if its kind is, or has grown.
fn first_new(found: &[Diagnostic], known: &[Diagnostic]) -> Option<Diagnostic> {
    let mut growth = FxHashMap::<Code, i32>::default();
    found.iter().for_each(|it| *growth.entry(it.code).or_default() += 1);
    known.iter().for_each(|it| *growth.entry(it.code).or_default() -= 1);
    let said: FxHashSet<&str> = known.iter().map(|it| it.message.as_str()).collect();
    let grown = found.iter().filter(|it| growth[&it.code] > 0);
    grown.min_by_key(|it| (said.contains(it.message.as_str()), !it.is_error())).cloned()
}
