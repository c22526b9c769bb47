//! An instruction with its operands resolved, and the list of operations that it is lowered into.

use wavemir_isa::{OpName, Opcode, PhysReg, Target, reg};
use wavemir_mir::InstId;

use crate::alu::{Formula, Input, Ty};
use crate::program::{Action, Compute, Lanes, Op, Operand, Part, Source};
use crate::registers::{Place, slot};
use crate::value::Origin;

/// Why an instruction cannot run. It matters only if the run gets there.
pub(super) type Refusal = &'static str;
pub(super) type Lowered<T = ()> = Result<T, Refusal>;

const MALFORMED: Refusal = "with these operands";

#[derive(Clone, Copy)]
pub(super) struct Arg {
    /// What reading it gives.
    pub value: Operand,
    /// The bits that a register operand names, even if it is `undef`.
    pub place: Option<Place>,
    /// All of the register that `place` is a part of.
    pub whole: Option<Place>,
    pub physical: Option<PhysReg>,
    /// Whether its class is scalar, though each lane may hold its own copy.
    pub scalar_class: bool,
    pub is_def: bool,
    pub implicit: bool,
    pub dead: bool,
    pub tied: bool,
    /// A branch target, by its position in the function.
    pub block: Option<u32>,
}

impl Arg {
    pub fn of(value: Operand) -> Self {
        let place = value.place();
        Self {
            value,
            place,
            whole: place,
            physical: None,
            scalar_class: place.is_some_and(|place| !place.vector),
            is_def: false,
            implicit: false,
            dead: false,
            tied: false,
            block: None,
        }
    }

    pub fn place(&self) -> Lowered<Place> {
        self.place.ok_or(MALFORMED)
    }

    pub fn constant(&self) -> Lowered<u64> {
        if let Operand::Constant(bits) = self.value { Ok(bits) } else { Err(MALFORMED) }
    }

    /// As a lane mask for a scalar operation.
    pub fn mask(&self) -> Source {
        Source { mask: true, ..self.value.into() }
    }
}

pub(super) struct Resolved {
    pub opcode: Opcode,
    pub args: Vec<Arg>,
    /// The origin of whatever the instruction itself leaves undefined.
    pub origin: Origin,
}

impl Resolved {
    /// Where its only result goes, or its first.
    pub fn result(&self) -> Lowered<Place> {
        let [result] = self.results()?;
        result.place()
    }

    /// What an instruction of one input reads.
    pub fn source(&self) -> Lowered<&Arg> {
        let [source] = self.inputs()?;
        Ok(source)
    }

    pub fn results<const N: usize>(&self) -> Lowered<&[Arg; N]> {
        self.args[..self.opcode.def_count().min(self.args.len())].first_chunk().ok_or(MALFORMED)
    }

    /// The first operands after the results, to take apart.
    pub fn inputs<const N: usize>(&self) -> Lowered<&[Arg; N]> {
        self.args.get(self.opcode.def_count()..).and_then(<[_]>::first_chunk).ok_or(MALFORMED)
    }

    /// As [`Self::inputs`], but with any results first.
    pub fn operands<const N: usize>(&self) -> Lowered<&[Arg; N]> {
        self.args.first_chunk().ok_or(MALFORMED)
    }

    pub fn named(&self, name: OpName) -> Option<&Arg> {
        self.args.get(self.opcode.index_of(name)?)
    }

    pub fn required(&self, name: OpName) -> Lowered<&Arg> {
        self.named(name).ok_or(MALFORMED)
    }

    /// An immediate operand, or 0 if the opcode has none of that name.
    pub fn setting(&self, name: OpName) -> u64 {
        self.named(name).and_then(|arg| arg.constant().ok()).unwrap_or(0)
    }

    /// The implicit operand for a register that the opcode itself reads or writes.
    pub fn implicit(&self, register: PhysReg, is_def: bool) -> Option<&Arg> {
        let declared = &self.args[..self.opcode.declared_operand_count().min(self.args.len())];
        let matches = |arg: &&Arg| arg.physical.is_some_and(|own| own.overlaps(register));
        declared.iter().filter(|arg| arg.implicit && arg.is_def == is_def).find(matches)
    }

    /// The carry or condition that it reads without naming: VCC, or else SCC.
    pub fn condition(&self) -> Lowered<&Arg> {
        self.implicit(reg::VCC, false).or_else(|| self.implicit(reg::SCC, false)).ok_or(MALFORMED)
    }
}

pub(super) struct Emitter<'a> {
    pub target: &'a Target,
    pub ops: Vec<Op>,
    pub inst: Option<InstId>,
    /// As in [`super::Agreement`].
    pub signless_zeros: bool,
}

impl Emitter<'_> {
    pub fn lanes(&self) -> u32 {
        self.target.wave_size()
    }

    pub fn mask_type(&self) -> Ty {
        Ty::Unsigned(self.lanes() as u8)
    }

    pub fn exec(&self) -> Place {
        Place::scalar(slot::EXEC, self.lanes())
    }

    pub fn emit(&mut self, action: Action) {
        self.ops.push(Op { action, spoils: Box::new([]), inst: self.inst, ends_step: false });
    }

    pub fn compute(&mut self, parts: Vec<Part>) {
        self.compute_in(Lanes::Active, parts);
    }

    pub fn compute_in(&mut self, lanes: Lanes, parts: Vec<Part>) {
        if !parts.is_empty() {
            self.emit(Action::Compute(Compute::new(parts, None, lanes)));
        }
    }

    pub fn assign(&mut self, destination: Place, value: impl Into<Operand>) {
        self.compute(moves(destination, value.into()));
    }

    /// Copies the input that an instruction partly overwrites, unless it is there already.
    pub fn keep(&mut self, destination: Place, old: Option<&Arg>) {
        if let Some(old) = old.filter(|old| old.place != Some(destination)) {
            self.assign(destination, old.value);
        }
    }

    /// The parts of a `COPY`, which also converts between booleans, lane masks and SCC.
    pub fn copy(&self, to: &Arg, from: &Arg, origin: Origin) -> Lowered<Vec<Part>> {
        let destination = to.place()?;
        let from_width = from.place.map_or(destination.width(), Place::width);
        let bit = Ty::Unsigned(1);
        Ok(match (destination.width(), from_width) {
            (1, 1) => vec![part(Formula::copy(bit), &[from.value.into()], destination)],
            (1, _) if destination.vector && from.scalar_class && from_width == self.lanes() => {
                let formula = Formula { inputs: [Input::plain(Ty::Mask); 3], ..Formula::copy(bit) };
                vec![part(formula, &[from.value.into()], destination)]
            }
            (1, _) => {
                let formula = Formula::differs(Ty::Unsigned(from_width.min(64) as u8));
                vec![part(formula, &[from.value.into(), Operand::Constant(0).into()], destination)]
            }
            (width, 1) => {
                let as_mask = !destination.vector && from.place.is_some_and(Place::is_boolean);
                // Once registers are allocated, a copy of SCC gives 1. Before, it is a lane mask.
                let as_number = from.physical.is_some() && to.physical.is_some();
                let source =
                    Source { signed_from: (!as_mask && !as_number).into(), ..from.value.into() };
                vec![part(
                    Formula::copy(Ty::Unsigned(width.min(64) as u8)),
                    &[source],
                    destination.part(0, 64),
                )]
            }
            _ => {
                let mut parts = moves(destination.part(0, from_width), from.value);
                parts.extend(moves(
                    destination.part(from_width, u32::MAX),
                    Operand::Undefined(origin),
                ));
                parts
            }
        })
    }
}

pub(super) fn part(formula: Formula, sources: &[Source], destination: Place) -> Part {
    let source = |index: usize| sources.get(index).copied().unwrap_or(Operand::Constant(0).into());
    let per_lane = destination.vector || formula.result == Ty::Mask;
    Part { formula, sources: std::array::from_fn(source), destination, per_lane }
}

/// A plain copy of any width.
pub(super) fn moves(destination: Place, value: Operand) -> Vec<Part> {
    let piece = |from| {
        let place = destination.part(from, 64);
        part(Formula::copy(Ty::Unsigned(place.width as u8)), &[value.part(from, 64).into()], place)
    };
    (0..destination.width()).step_by(64).map(piece).collect()
}

/// One of the registers that hold values between the operations of one instruction.
pub(super) fn temporary(vector: bool, number: u32, width: u32) -> Place {
    match vector {
        true => Place::vector(slot::VECTOR_TEMPORARY + 4 * number, width),
        false => Place::scalar(slot::TEMPORARY + 4 * number, width),
    }
}
