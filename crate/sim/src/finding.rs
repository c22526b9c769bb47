//! Puts what went wrong in a run into words.

use wavemir_mir::{Code, Diagnostic, Place, Severity};

use crate::exec::{Use, User};
use crate::fault::{Cause, CauseKind, Fault, Problem, Sink};
use crate::memory::{MAX_SCATTERED_WORDS, Memory};
use crate::program::Program;
use crate::space::Space;
use crate::value::Origin;

/// A diagnostic, and the function that its places are in.
#[derive(Clone, Debug)]
pub struct Finding {
    pub function: String,
    pub diagnostic: Diagnostic,
}

impl Program {
    /// Completes "it is undefined because".
    pub fn explain(&self, origin: Origin) -> String {
        let cause = self.causes[origin.0 as usize];
        let routine = &self.routines[cause.site.routine];
        let name = cause.operand.map(|(_, reg)| routine.register_name(reg)).unwrap_or_default();
        match cause.kind {
            CauseKind::UnwrittenRegister => {
                "it comes from a register that was never written in that lane".into()
            }
            CauseKind::UnwrittenMemory => "it comes from memory that was never written".into(),
            CauseKind::InactiveBoolean => {
                "it comes from an inactive lane of a `vreg_1` value".into()
            }
            CauseKind::UndefRead => format!("`{name}` is read as `undef`"),
            CauseKind::Killed => format!("`{name}` is read after it was killed"),
            CauseKind::Dead => format!("`{name}` is read though its definition is marked `dead`"),
            CauseKind::ImplicitDef => format!("`{name}` comes from an `IMPLICIT_DEF`"),
            CauseKind::PartialDef => {
                format!("an `undef` definition of part of `{name}` discards the rest")
            }
            CauseKind::DeadHalf => format!("only one half of `{name}` is live"),
            CauseKind::Void => {
                "it comes from a part of a register that a merged copy left with no value".into()
            }
            CauseKind::Pending => {
                format!("`{name}` is used while its load is pending: no wait has retired it")
            }
            CauseKind::Instruction => {
                "it comes from bits that an instruction leaves undefined".into()
            }
        }
    }

    /// Points a diagnostic of one routine at the origin of an undefined value.
    pub fn with_origin(
        &self,
        diagnostic: Diagnostic,
        routine: usize,
        origin: Origin,
    ) -> Diagnostic {
        let Cause { site, operand, .. } = self.causes[origin.0 as usize];
        match site.inst {
            None => diagnostic,
            Some(_) if site.routine != routine => diagnostic
                .with_help(format!("that happens in `{}`", self.routines[site.routine].name)),
            Some(inst) => {
                let place =
                    operand.map_or(Place::Inst(inst), |(index, _)| Place::Operand(inst, index));
                diagnostic.with_related(place, "the undefined value starts here")
            }
        }
    }
}

impl Fault {
    pub fn word(&self, program: &Program, memory: &Memory) -> Finding {
        let lane = self.lane.map(|lane| format!(" in lane {lane}")).unwrap_or_default();
        let (code, message) = match &self.problem {
            Problem::Undefined(sink, origin) => {
                let sink = match sink {
                    Sink::Memory => "memory",
                    Sink::Address => "an address",
                    Sink::Branch => "a branch",
                    Sink::Exec => "EXEC",
                    Sink::Mode => "MODE",
                };
                (
                    Code::UndefinedValue,
                    format!(
                        "an undefined value reaches {sink}{lane}: {}",
                        program.explain(*origin)
                    ),
                )
            }
            Problem::Unmodelled(what) => {
                (Code::NotModelled, format!("the simulator does not model {what}"))
            }
            Problem::OutOfBounds { space, address } => {
                let region = memory.region_near(*address).filter(|_| *space == Space::Global);
                let size = match region.map(|(index, _)| memory.regions[index].cells.len() * 4) {
                    Some(0) => ", whose contents are not given".into(),
                    Some(bytes) => format!(", which has {bytes:#x} bytes"),
                    None if *space == Space::Local => {
                        format!(", which has {:#x} bytes", memory.local_bytes)
                    }
                    None => String::new(),
                };
                (
                    Code::OutOfBounds,
                    format!(
                        "access out of bounds{lane}: {}{size}",
                        memory.describe(*space, *address)
                    ),
                )
            }
            Problem::Race { address, users } => {
                let [earlier, later] = users.map(|User { wave, kind, .. }| match kind {
                    Use::Read => format!("wave {wave} reads"),
                    Use::Write => format!("wave {wave} writes"),
                    Use::Atomic => format!("wave {wave} updates"),
                });
                let place = memory.describe(Space::Local, (*address).into());
                let message =
                    format!("{later} {place}{lane}, which {earlier} with no barrier between");
                (Code::LdsRace, message)
            }
            Problem::TooManySteps(steps) => (
                Code::StepLimit,
                format!("still running at the limit of {steps} steps: this may be an endless loop"),
            ),
            Problem::TooMuchMemory => (
                Code::RunLimit,
                format!(
                    "the run wrote more than the limit of {MAX_SCATTERED_WORDS} words outside its buffers"
                ),
            ),
            Problem::TooDeep(depth) => {
                (Code::RunLimit, format!("calls nest {depth} deep, which is the limit"))
            }
            Problem::ExternalCall(name) => (
                Code::NotModelled,
                format!("cannot call `{name}`, which this file does not define"),
            ),
            Problem::NoFunctionAt(address) => {
                (Code::BadJump, format!("there is no function at {address:#x}"))
            }
            Problem::WrongReturn => {
                (Code::BadJump, "this return does not go back to its call".into())
            }
            Problem::Trap => (Code::Trap, "the program traps".into()),
        };
        let mut diagnostic = Diagnostic::error(code, self.site.place(), message);
        match self.problem {
            Problem::Undefined(_, origin) => {
                diagnostic = program.with_origin(diagnostic, self.site.routine, origin)
            }
            // Code may order its waves by other means, such as a flag that it polls.
            Problem::Race { ref users, .. } => {
                diagnostic.severity = Severity::Warning;
                let other = users[0].site;
                diagnostic = match other.routine == self.site.routine {
                    true => diagnostic.with_related(other.place(), "the other wave's access"),
                    false => diagnostic.with_help(format!(
                        "the other access is in `{}`",
                        program.routines[other.routine].name
                    )),
                };
            }
            Problem::TooManySteps(_) => {
                diagnostic = diagnostic
                    .with_help("raise the limit with `--max-steps`, or `max_steps` in the launch")
            }
            _ => {}
        }
        Finding { function: program.routines[self.site.routine].name.clone(), diagnostic }
    }
}
