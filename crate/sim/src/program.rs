//! A module as the simulator runs it. Loading resolves every opcode, operand and flag into a few
//! simple operations, so that a step looks nothing up.

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavemir_isa::{Generation, PhysReg};
use wavemir_mir::{BlockId, FrameIndex, InstId, Reg, SideTable, VReg};
use wavemir_target::counters::{Counter, Counters, Counts, Events};

use crate::alu::{Formula, Ty};
use crate::fault::Cause;
use crate::memory::Region;
use crate::product::Product;
use crate::registers::Place;
use crate::scalar::ScalarPart;
use crate::value::{MAX_LANES, Origin, ones};

pub(crate) struct Program {
    /// The function to run, then those that it refers to.
    pub routines: Vec<Routine>,
    /// By [`Origin`].
    pub causes: Vec<Cause>,
    /// What the runtime provides, then the global variables.
    pub regions: Vec<Region>,
    /// The physical registers that the code names.
    pub named: Vec<PhysReg>,
    pub uses_scratch_descriptor: bool,
    /// Whether a call to a function that the module lacks goes on, with made-up results.
    pub invents_callees: bool,
    pub lanes: u32,
    /// What a byte of each lane's stack adds to the stack pointer.
    pub stack_scale: u32,
}

#[derive(Default)]
pub(crate) struct Routine {
    pub name: String,
    /// Empty if the module does not define it.
    pub ops: Vec<Op>,
    /// How many words its virtual registers take.
    pub scalars: u32,
    pub vectors: u32,
    pub frame: Frame,
    pub objects: FxHashMap<FrameIndex, Operand>,
    /// Each block's operations.
    pub blocks: Vec<(BlockId, Range<usize>)>,
    /// Whether some scalar register holds a copy of a vector one.
    pub has_per_lane_scalars: bool,
    /// If its results are pending until a wait retires them.
    pub counters: Option<Counters>,
    pub virtuals: SideTable<VReg, Option<Place>>,
    pub names: FxHashMap<VReg, Box<str>>,
}

impl Routine {
    /// The operations of the step that starts at one of them.
    pub fn step_from(&self, first: u32) -> &[Op] {
        let ops = self.ops.get(first as usize..).unwrap_or_default();
        &ops[..ops.iter().position(|op| op.ends_step).map_or(0, |last| last + 1)]
    }

    pub fn register_name(&self, register: Reg) -> String {
        register_name(
            register,
            register.virt().and_then(|vreg| self.names.get(&vreg)).map(|name| &**name),
        )
    }
}

pub(crate) fn register_name(register: Reg, given: Option<&str>) -> String {
    match (register, given) {
        (Reg::Phys(physical), _) => format!("${}", physical.name()),
        (Reg::Virt(_), Some(name)) => format!("%{name}"),
        (Reg::Virt(vreg), None) => format!("%{}", vreg.index()),
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Frame {
    /// Whether the code still leaves the stack pointer to frame lowering, and so to us.
    pub implicit: bool,
    /// Whether its objects and `local_bytes` count from its base, with nothing left to align.
    pub is_placed: bool,
    pub argument_bytes: u32,
    pub local_bytes: u32,
    pub alignment: u32,
    /// Whether it reaches past its own frame, as for a call's arguments.
    pub unbounded: bool,
    /// Whether it is that of machine code, which names no objects.
    pub is_lifted: bool,
}

pub(crate) struct Op {
    pub action: Action,
    /// What the instruction's flags leave undefined afterwards.
    pub spoils: Box<[(Place, Origin)]>,
    pub inst: Option<InstId>,
    /// Whether this is the last operation of its instruction.
    pub ends_step: bool,
}

pub(crate) enum Action {
    Nothing,
    Compute(Compute),
    Access(Box<Access>),
    CrossLane(Box<CrossLane>),
    Regroup(Box<Regroup>),
    Product(Box<Product>),
    Indexed(Box<Indexed>),
    /// Jumps if the value's being non-zero equals `when`.
    Branch {
        test: Source,
        when: bool,
        target: u32,
    },
    Call(Box<Call>),
    /// Spoils the registers that a callee may change, apart from its results.
    AfterCall {
        clobbered: Rc<Clobbers>,
        results: Box<[Place]>,
        origin: Origin,
    },
    /// Without an address, the callee-saved registers are taken on trust and put back.
    Return {
        address: Option<Operand>,
    },
    EndWave,
    Barrier,
    /// Lets the group's other waves run.
    Yield,
    /// Records values that the code keeps alive for a reader outside it.
    Observe(Box<[Observed]>),
    /// Fills a register that the code declares written without saying how.
    Invent(Place),
    /// Checks a new MODE for what we model.
    ModeChanged,
    /// Stops if EXEC has part of a quad.
    NeedWholeQuads,
    /// Puts the results of the instruction in flight.
    Issue(Rc<Issue>),
    Wait(Counts),
    Trap,
    Unmodelled(Box<str>),
}

impl Action {
    pub fn destinations(&self) -> Vec<Place> {
        let loaded = |(_, transfer): &(i64, Transfer)| match transfer {
            Transfer::Load { into, .. } => vec![*into],
            Transfer::Atomic { old, .. } => old.iter().copied().collect(),
            Transfer::Formatted { registers, store: false, .. } => {
                registers.iter().filter_map(|operand| operand.place()).collect()
            }
            _ => Vec::new(),
        };
        match self {
            Self::Compute(compute) => compute.parts.iter().map(|part| part.destination).collect(),
            Self::Access(access) => access.transfers.iter().flat_map(loaded).collect(),
            Self::CrossLane(cross) => vec![cross.destination],
            Self::Regroup(regroup) => regroup.destinations.to_vec(),
            Self::Product(product) => vec![product.destination],
            Self::Indexed(indexed) => {
                vec![if let Element::Into(place) = indexed.element { place } else { indexed.array }]
            }
            Self::AfterCall { results, .. } => results.to_vec(),
            Self::Invent(place) => vec![*place],
            _ => Vec::new(),
        }
    }
}

/// An instruction whose work goes on after it has issued.
pub(crate) struct Issue {
    pub routine: usize,
    pub inst: InstId,
    pub turns: [Option<Turn>; 2],
    /// At most a word each, with why it is undefined for now.
    pub results: Box<[(Place, Origin)]>,
}

/// What an operation adds to one counter.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub counter: Counter,
    pub limit: u32,
    /// The kind that it finishes in order with, if any.
    pub queue: Events,
    pub holds_results: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operand {
    Register(Place),
    Constant(u64),
    /// The private address of a stack object, from the start of the frame's own objects.
    Local(u32),
    /// The same for an argument on the stack.
    Argument(u32),
    Undefined(Origin),
    LaneNumber,
}

impl Operand {
    pub fn part(self, from: u32, width: u32) -> Self {
        match self {
            Self::Register(place) => Self::Register(place.part(from, width)),
            Self::Constant(bits) => {
                Self::Constant(bits.checked_shr(from).unwrap_or(0) & ones(width))
            }
            Self::Local(_) | Self::Argument(_) if from != 0 => Self::Constant(0),
            _ => self,
        }
    }

    pub fn place(self) -> Option<Place> {
        if let Self::Register(place) = self { Some(place) } else { None }
    }

    pub fn is_per_lane(self) -> bool {
        matches!(self, Self::Register(Place { vector: true, .. }) | Self::LaneNumber)
    }
}

impl From<Place> for Operand {
    fn from(place: Place) -> Self {
        Self::Register(place)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Source {
    pub operand: Operand,
    /// The width to extend the sign from, or 0.
    pub signed_from: u8,
    /// Whether a scalar operation reads it as a lane mask, taking each lane's own bit.
    pub mask: bool,
    /// Whether it comes from the lane that the instruction's shuffle names.
    pub shuffled: bool,
}

impl<T: Into<Operand>> From<T> for Source {
    fn from(operand: T) -> Self {
        Self { operand: operand.into(), signed_from: 0, mask: false, shuffled: false }
    }
}

/// Which lanes an operation acts for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lanes {
    Active,
    All,
    /// Lane 0, for the whole wave.
    Once,
}

/// All parts read their sources before any writes its result.
pub(crate) struct Compute {
    pub parts: Box<[Part]>,
    pub shuffle: Option<Box<Shuffle>>,
    pub lanes: Lanes,
    /// The parts again, if they are one or two and all have this quicker form.
    pub scalar: Box<[ScalarPart]>,
}

impl Compute {
    pub fn new(parts: Vec<Part>, shuffle: Option<Box<Shuffle>>, lanes: Lanes) -> Self {
        let scalar: Option<_> = parts.iter().map(ScalarPart::of).collect();
        let scalar = scalar.filter(|_| parts.len() <= 2).unwrap_or_default();
        Self { parts: parts.into(), shuffle, lanes, scalar }
    }

    /// The source and the destination, if all that it does is copy a vector word.
    pub fn word_copy(&self) -> Option<(Place, Place)> {
        let [part] = &*self.parts else { return None };
        let (source, into) = (&part.sources[0], part.destination);
        let from = source.operand.place().filter(|from| from.is_vector_word())?;
        let is_plain = self.shuffle.is_none() && part.per_lane && source.signed_from == 0;
        (is_plain && into.is_vector_word() && part.formula.copies(32)).then_some((from, into))
    }
}

pub(crate) struct Part {
    pub formula: Formula,
    pub sources: [Source; 3],
    pub destination: Place,
    pub per_lane: bool,
}

/// A fixed exchange between lanes: DPP, or a swizzle.
pub(crate) struct Shuffle {
    pub from: [Option<u8>; MAX_LANES],
    /// The lanes that the row and bank masks let write.
    pub enabled: u64,
    /// Whether a lane with nothing to read takes zero. Otherwise it does not write.
    pub zero_fill: bool,
    pub reads_inactive: bool,
}

pub(crate) struct CrossLane {
    pub exchange: Exchange,
    pub destination: Place,
    pub data: Operand,
    /// A lane number, in each lane.
    pub selector: Operand,
}

pub(crate) enum Exchange {
    ReadLane,
    WriteLane,
    /// Each active lane reads the lane that it selects.
    Pull {
        zero_fill: bool,
        reads_inactive: bool,
    },
    /// Each active lane writes the lane that it selects.
    Push,
    /// Folds the active lanes into a scalar, starting from the selector.
    Reduce(Formula),
}

/// From a lane and the number of an element, to the lane and the element that it takes.
pub(crate) type Pattern = fn(usize, usize) -> (usize, usize);

/// A fixed exchange of elements between lanes: a swap of rows, or a transposition.
pub(crate) struct Regroup {
    pub sources: Box<[Operand]>,
    pub destinations: Box<[Place]>,
    pub pattern: Pattern,
    /// Why what comes from an inactive lane is undefined, if it is.
    pub inactive: Option<Origin>,
}

/// Reads or writes one element of a run of registers.
pub(crate) struct Indexed {
    pub array: Place,
    /// The index's offset, in words.
    pub first: i64,
    pub index: Operand,
    pub element: Element,
    /// Why a read past the array's end is undefined.
    pub origin: Origin,
}

pub(crate) enum Element {
    Into(Place),
    From(Operand, u32),
}

pub(crate) struct Access {
    pub address: Address,
    /// Each with its offset from the address.
    pub transfers: Vec<(i64, Transfer)>,
    pub lanes: Lanes,
}

pub(crate) struct Address {
    pub window: Window,
    /// Summed, each of up to 64 bits.
    pub terms: Vec<Operand>,
}

#[derive(Clone, Copy)]
pub(crate) enum Window {
    Flat,
    Global,
    /// Global memory as the scalar unit sees it, in whole words.
    Aligned,
    Local,
    /// Local memory below this limit. Past it, loads give zero and stores are dropped.
    LocalBelow(Operand),
    Private,
    Buffer(Buffer),
}

#[derive(Clone, Copy)]
pub(crate) struct Buffer {
    pub descriptor: Operand,
    pub index: Option<Operand>,
    pub scalar_offset: Operand,
    pub range: RangeCheck,
}

/// How a buffer's size limits an access. Past it, loads give zero and stores are dropped.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RangeCheck {
    None,
    /// The size counts records if there is a stride, and bytes if not.
    Scalar,
    /// Each generation has its own rule.
    Vector(Generation),
}

pub(crate) enum Transfer {
    Load {
        into: Place,
        ty: Ty,
    },
    Store {
        from: Operand,
        bytes: u32,
    },
    Atomic {
        formula: Formula,
        data: [Operand; 2],
        old: Option<Place>,
    },
    /// Converts between registers and the components of a formatted buffer element.
    Formatted {
        registers: Vec<Operand>,
        half: bool,
        store: bool,
        format: crate::format::Choice,
    },
}

pub(crate) struct Call {
    pub target: Operand,
    /// Where the return address goes.
    pub link: Option<Place>,
    pub tail: bool,
    pub clobbered: Rc<Clobbers>,
    /// The VGPRs that it passes, and those that it gets back.
    pub arguments: Box<[Observed]>,
    pub results: Box<[Place]>,
}

/// The physical words that a call may change, and those that it must keep.
#[derive(Default)]
pub(crate) struct Clobbers {
    pub changed: Vec<Place>,
    pub kept: Vec<Place>,
}

pub(crate) struct Observed {
    pub operand: Operand,
    pub width: u32,
    pub name: Rc<str>,
}
