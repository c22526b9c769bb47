//! Lowers the conversions to and from the small floats, with a scale or without.

use wavemir_isa::{Number, OpName, Operation};

use super::alu::{ABSOLUTE, HIGH_HALF, NEGATE, SDWA_WHOLE, SECOND_SELECTOR, sdwa_field};
use super::emit::{Emitter, Lowered, Resolved, moves, part};
use super::shuffle;
use crate::alu::{F32, Formula, Input, Ty};
use crate::program::{Action, Compute, Lanes, Operand, Source};

#[derive(Clone, Copy)]
pub(super) struct Conversion {
    from: Number,
    to: Number,
    /// How many elements it converts.
    count: u32,
    is_scaled: bool,
}

impl Conversion {
    pub fn new(alu: &wavemir_isa::Alu) -> Option<Self> {
        use Number::{Bfloat, Float};
        let (from, to) = (alu.source, alu.result);
        let (count, is_scaled) = match (alu.operation, from, to) {
            (Operation::Cvt | Operation::CvtOpSel, Float(8) | Bfloat(8), Float(32)) => (1, false),
            (Operation::CvtPk, Float(8) | Bfloat(8), Float(32))
            | (Operation::CvtPk, Float(32), Float(8) | Bfloat(8 | 16)) => (2, false),
            (Operation::CvtScalef32, Float(8) | Bfloat(8), _) => (1, true),
            (Operation::CvtScalef32Pk, ..) => (2, true),
            (Operation::CvtScalef32Pk32, ..) => (32, true),
            _ => return None,
        };
        Some(Self { from, to, count, is_scaled })
    }
}

const SOURCES: [(OpName, OpName); 3] = [
    (OpName::Src0, OpName::Src0Modifiers),
    (OpName::Src1, OpName::Src1Modifiers),
    (OpName::Src2, OpName::Src2Modifiers),
];

/// Where `bits` bits of elements start in the first source.
fn first_source_bit(inst: &Resolved, bits: u32) -> Lowered<u32> {
    let high = |modifiers| u32::from(inst.setting(modifiers) & HIGH_HALF != 0);
    let room = inst.required(OpName::Src0)?.place.map_or(32, |place| place.width());
    Ok(match inst.named(OpName::Src0Sel).map(|field| field.constant()).transpose()? {
        Some(SDWA_WHOLE) => 0,
        Some(field) if sdwa_field(field).1 == bits => sdwa_field(field).0,
        Some(_) => return Err("with this `src0_sel`"),
        None if bits >= room => 0,
        None if bits == 16 => 16 * high(OpName::Src0Modifiers),
        None => {
            let stated = inst.setting(OpName::ByteSel) as u32 & 3;
            8 * (stated | high(OpName::Src0Modifiers) | high(OpName::Src1Modifiers) << 1)
        }
    })
}

/// Where they start in a result of `room` bits.
fn first_result_bit(inst: &Resolved, bits: u32, room: u32) -> u32 {
    let half = if inst.setting(OpName::Src0Modifiers) & SECOND_SELECTOR == 0 { 0 } else { 16 };
    match bits {
        _ if bits >= room => 0,
        8 if inst.setting(OpName::Src2Modifiers) & HIGH_HALF != 0 => half + 8,
        _ => half,
    }
}

impl Emitter<'_> {
    pub fn convert(&mut self, inst: &Resolved, conversion: Conversion) -> Lowered {
        let Conversion { from, to, count, is_scaled } = conversion;
        let ty = |number| Ty::on(number, self.target).ok_or("on this type");
        let (from, to, destination) = (ty(from)?, ty(to)?, inst.result()?);
        if inst.setting(OpName::Clamp) | inst.setting(OpName::Omod) != 0 {
            return Err("with an output modifier");
        }
        // Two singles come in an operand each, and all else side by side in one.
        let is_apart = from == F32;
        let scale = match is_scaled {
            true => inst.required(SOURCES[1 + usize::from(is_apart)].0)?.value.part(23, 8),
            false => Operand::Constant(127),
        };
        let source_bit = if is_apart { 0 } else { first_source_bit(inst, count * from.width())? };
        let result_bit = first_result_bit(inst, count * to.width(), destination.width());
        let shuffle = shuffle::dpp(inst, self.target)?.map(Box::new);

        let tied = inst.opcode.operands().position(|operand| operand.tied_to() == Some(0));
        let mut parts = match tied.and_then(|index| inst.args.get(index)) {
            Some(old) if old.value == destination.into() => Vec::new(),
            Some(old) => moves(destination, old.value),
            None => {
                moves(destination.part(count * to.width(), 32), Operand::Undefined(inst.origin))
            }
        };
        for element in 0..count {
            let (number, from_bit) = match is_apart {
                true => (element as usize, 0),
                false => (0, source_bit + element * from.width()),
            };
            let &(name, modifiers) = SOURCES.get(number).ok_or("in this form")?;
            let set = |bit: u64| inst.setting(modifiers) & bit != 0;
            if !is_apart && set(NEGATE | ABSOLUTE) {
                return Err("with modifiers on packed sources");
            }
            let mut formula = Formula::rescaling(from, to);
            formula.inputs[0] =
                Input { negate: set(NEGATE), absolute: set(ABSOLUTE), ..Input::plain(from) };
            let value = inst.required(name)?.value.part(from_bit, from.width());
            let source = Source { shuffled: number == 0 && shuffle.is_some(), ..value.into() };
            let into = destination.part(result_bit + element * to.width(), to.width());
            parts.push(part(formula, &[source, scale.into()], into));
        }
        self.emit(Action::Compute(Compute::new(parts, shuffle, Lanes::Active)));
        Ok(())
    }
}
