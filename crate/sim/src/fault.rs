//! What goes wrong in a run.

use wavemir_mir::{InstId, Place, Reg};

use crate::exec::User;
use crate::space::Space;
use crate::value::{Origin, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Site {
    pub routine: usize,
    pub inst: Option<InstId>,
}

/// Why some bits are undefined.
#[derive(Clone, Copy)]
pub(crate) struct Cause {
    pub kind: CauseKind,
    pub site: Site,
    pub operand: Option<(usize, Reg)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum CauseKind {
    UnwrittenRegister,
    UnwrittenMemory,
    InactiveBoolean,
    UndefRead,
    Killed,
    Dead,
    ImplicitDef,
    PartialDef,
    DeadHalf,
    Void,
    Instruction,
    Pending,
}

/// Where an undefined value must not arrive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sink {
    Memory,
    Address,
    Branch,
    Exec,
    Mode,
}

#[derive(Clone, Debug)]
pub(crate) enum Problem {
    Undefined(Sink, Origin),
    Unmodelled(Box<str>),
    OutOfBounds { space: Space, address: u64 },
    Race { address: u32, users: Box<[User; 2]> },
    TooManySteps(u64),
    TooMuchMemory,
    TooDeep(usize),
    ExternalCall(Box<str>),
    NoFunctionAt(u64),
    WrongReturn,
    Trap,
}

#[derive(Clone, Debug)]
pub(crate) struct Fault {
    pub problem: Problem,
    pub site: Site,
    pub lane: Option<usize>,
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self { problem, site: Site::default(), lane: None }
    }
}

impl Sink {
    pub fn fault(self, origin: Origin, lane: Option<usize>) -> Fault {
        Fault { lane, ..Problem::Undefined(self, origin).into() }
    }

    pub fn demand(self, value: Value, lane: Option<usize>) -> Result<u64, Fault> {
        value.known().map_err(|origin| self.fault(origin, lane))
    }
}

impl Problem {
    pub fn is_exhaustion(&self) -> bool {
        matches!(self, Self::TooManySteps(_) | Self::TooMuchMemory)
    }

    /// Whether it is a limit of the simulator, and says nothing about the code.
    pub fn is_ours(&self) -> bool {
        use Problem::*;
        matches!(
            self,
            Unmodelled(_) | TooManySteps(_) | TooMuchMemory | TooDeep(_) | ExternalCall(_)
        )
    }
}

impl Site {
    pub fn place(self) -> Place {
        self.inst.map_or(Place::Whole, Place::Inst)
    }
}
