//! Turns MIR into a [`Program`]. Nothing is refused here: an instruction that cannot run becomes
//! an operation that says so if it is reached.

mod alu;
mod body;
mod borrowed;
mod control;
mod conversion;
mod emit;
mod family;
mod flags;
mod forms;
mod halves;
mod helper_lanes;
mod inline;
mod literals;
mod matrix;
mod memory;
mod outlasting;
mod places;
mod shuffle;
mod special;
mod symbols;
mod voids;
mod waits;
mod whole_wave;

use std::ops::Range;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{Opcode, PhysReg, RegMask};
use wavemir_mir::{FrameIndex, Function};

pub(crate) use places::physical_place;

use crate::fault::{Cause, CauseKind, Site};
use crate::program::{Clobbers, Program, Routine};
use crate::value::Origin;
use family::Family;
use symbols::Symbols;

/// Whether the simulator can run instructions with this opcode.
pub fn is_modelled(opcode: Opcode) -> bool {
    Family::of(opcode).is_some()
}

/// What two versions of a function must have in common for their results to be comparable.
#[derive(Clone, Default)]
pub(crate) struct Agreement {
    /// The first functions to get addresses, in order.
    pub functions: Vec<String>,
    /// Whether the code lets a zero have either sign, so that an output modifier may keep it.
    pub signless_zeros: bool,
    pub placement: Option<Placement>,
    /// Whether a function that the module lacks is taken for a fixed function of its arguments.
    pub invents_callees: bool,
    /// What a shader hands to its epilog. In final code it just runs off the end, and names nothing.
    pub epilog_reads: Vec<PhysReg>,
}

/// Where a function's stack objects are, in bytes from the stack pointer at its entry.
#[derive(Clone)]
pub(crate) struct Placement {
    pub objects: Vec<(FrameIndex, Range<u32>)>,
    /// How far the stack pointer moves.
    pub size: u32,
}

/// What the functions of one program share while they are loaded.
struct Loader<'a> {
    agreement: &'a Agreement,
    clobbers: FxHashMap<(Option<RegMask>, PhysReg), Rc<Clobbers>>,
    causes: Vec<Cause>,
    symbols: Symbols<'a>,
    named: FxHashSet<PhysReg>,
    uses_scratch_descriptor: bool,
}

impl Loader<'_> {
    fn origin(&mut self, cause: Cause) -> Origin {
        self.causes.push(cause);
        Origin(self.causes.len() as u32 - 1)
    }
}

/// Loads `entry`, and whichever of `others` it can reach.
pub(crate) fn load(entry: &Function, others: &[Function], agreement: &Agreement) -> Program {
    let general =
        [CauseKind::UnwrittenRegister, CauseKind::UnwrittenMemory, CauseKind::InactiveBoolean];
    let mut loader = Loader {
        agreement,
        clobbers: FxHashMap::default(),
        causes: general.map(|kind| Cause { kind, site: Site::default(), operand: None }).into(),
        symbols: Symbols::new(entry, &agreement.functions),
        named: FxHashSet::default(),
        uses_scratch_descriptor: false,
    };
    let lanes = entry.target.wave_size();
    let mut by_name = None;
    let mut routines = vec![inline::lower(&mut loader, entry, 0)];
    while let Some(name) = loader.symbols.functions.get(routines.len()).cloned() {
        let by_name = by_name.get_or_insert_with(|| {
            others.iter().map(|f| (f.name.as_str(), f)).collect::<FxHashMap<_, _>>()
        });
        routines.push(
            match by_name.get(name.as_str()).filter(|callee| callee.target.wave_size() == lanes) {
                Some(callee) => inline::lower(&mut loader, callee, routines.len()),
                None => Routine { name, ..Routine::default() },
            },
        );
    }
    Program {
        routines,
        causes: loader.causes,
        regions: loader.symbols.regions,
        named: loader.named.into_iter().collect(),
        uses_scratch_descriptor: loader.uses_scratch_descriptor,
        // Machine code does not say what a call takes and gives.
        invents_callees: agreement.invents_callees && entry.lifted.is_none(),
        lanes,
        stack_scale: if entry.target.uses_flat_scratch() { 1 } else { lanes },
    }
}
