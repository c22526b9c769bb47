//! Integer arithmetic on scalar registers, in a form that runs with hardly a branch. Half of what
//! a loop executes is such, and nearly always on defined values.

use crate::alu::{Context, Finish, Function, Mode, Ty};
use crate::program::{Operand, Part, Source};
use crate::registers::{Place, Registers};
use crate::value::{ones, sign_extend};

/// The same as a [`Part`], for as long as its sources are defined.
pub(crate) struct ScalarPart {
    function: Function,
    context: Context,
    sources: [ScalarSource; 3],
    /// The range whose overflow is the result, if that is what is asked.
    range: Option<(i64, i64)>,
    result_bits: u64,
    pub destination: Place,
    pub compares: bool,
}

/// Some low bits of a register, or else a constant.
#[derive(Clone, Copy)]
struct ScalarSource {
    first_word: Place,
    register_bits: u64,
    constant: u64,
    signed_from: u32,
}

impl ScalarPart {
    /// `None` if it needs more: lanes, floats, modifiers, or a field within a word.
    pub fn of(part: &Part) -> Option<Self> {
        let formula = &part.formula;
        if part.per_lane || part.destination.vector || formula.result.is_float() {
            return None;
        }
        let mut sources = [ScalarSource::constant(0); 3];
        let used = part.sources.iter().zip(&formula.inputs).take(formula.arity.into());
        for (own, (source, input)) in sources.iter_mut().zip(used) {
            let is_plain = !input.ty.is_float() && !input.negate && !input.absolute;
            *own = ScalarSource::of(source, input.ty).filter(|_| is_plain)?;
        }
        let range = match formula.finish {
            Finish::Plain => None,
            Finish::Overflows(ty) => Some(ty.range()),
            Finish::Clamp => return None,
        };
        let (source, result, constant) = (formula.source, formula.result, formula.constant);
        Some(Self {
            function: formula.function,
            context: Context { source, result, mode: Mode(0), constant },
            sources,
            range,
            result_bits: ones(result.width()),
            destination: part.destination,
            compares: formula.compares,
        })
    }

    /// `None` if a source has an undefined bit.
    #[inline]
    pub fn evaluate(&self, registers: &Registers) -> Option<u64> {
        let (mut values, mut undefined) = ([0; 3], 0);
        for (value, source) in values.iter_mut().zip(&self.sources) {
            let (bits, undef) = registers.scalar_pair(source.first_word);
            undefined |= undef & source.register_bits;
            *value = sign_extend(bits & source.register_bits | source.constant, source.signed_from);
        }
        if undefined != 0 {
            return None;
        }
        let exact = (self.function)(&self.context, values[0], values[1], values[2]);
        Some(match self.range {
            Some((least, greatest)) => (!(least..=greatest).contains(&(exact as i64))).into(),
            None => exact & self.result_bits,
        })
    }
}

impl ScalarSource {
    fn constant(constant: u64) -> Self {
        Self { first_word: Place::scalar(0, 0), register_bits: 0, constant, signed_from: 64 }
    }

    fn of(source: &Source, ty: Ty) -> Option<Self> {
        let unsigned = match source.operand {
            _ if source.signed_from != 0 => return None,
            Operand::Constant(bits) => Self::constant(bits & ones(ty.width())),
            Operand::Register(place) if !place.vector && place.shift == 0 => Self {
                first_word: place,
                register_bits: ones(place.width().min(ty.width())),
                ..Self::constant(0)
            },
            _ => return None,
        };
        let signed_from = if let Ty::Signed(width) = ty { width.into() } else { 64 };
        Some(Self { signed_from, ..unsigned })
    }
}
