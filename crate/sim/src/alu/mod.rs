//! What the ALU computes, for scalar and vector instructions and atomics alike.
//!
//! A [`Rule`] is one operation at any width. A [`Formula`] is a rule with the types and modifiers
//! of one instruction, and evaluates it for many lanes at once.

/// A rule that most kernels use. It gets a loop of its own, which the compiler can vectorise.
macro_rules! common {
    ($sources:literal, $flow:expr, $function:expr) => {
        Rule {
            across_lanes: Some(|context, inputs, out| {
                super::each_lane($function, context, inputs, out)
            }),
            ..rule($sources, $flow, $function)
        }
    };
}

mod float;
mod float_rules;
pub(crate) mod half;
mod integer_rules;
mod small;
mod types;

pub(crate) use small::{Small, block_scale};
pub(crate) use types::{F16, F32, Mode, Ty, U32, U64};

use wavemir_isa::Operation;

use crate::value::{Column, Value, extent, lanes_of, ones};
use types::each;

/// What a rule may consult besides its operands.
pub(crate) struct Context {
    /// The type of the opcode's sources.
    pub source: Ty,
    pub result: Ty,
    pub mode: Mode,
    /// A comparison's condition, a truth table, or another constant of the instruction.
    pub constant: u8,
}

pub(crate) type Function = fn(&Context, u64, u64, u64) -> u64;
type AcrossLanes = fn(&Context, [&[u64]; 3], &mut [u64]);

#[inline(always)]
fn each_lane(
    function: impl Fn(&Context, u64, u64, u64) -> u64,
    context: &Context,
    [a, b, c]: [&[u64]; 3],
    out: &mut [u64],
) {
    for lane in 0..out.len().min(a.len()).min(b.len()).min(c.len()) {
        out[lane] = function(context, a[lane], b[lane], c[lane]);
    }
}

/// How undefined bits of the sources reach the result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// The result is the first source.
    Copy,
    /// Each result bit depends on at most one bit of each source that is not a control.
    Bits,
    /// As in a sum or product: upwards only.
    Carry,
    /// An equality test, which one defined difference decides.
    Equal,
    /// One undefined bit spoils the whole result.
    All,
}

#[derive(Clone, Copy)]
pub(crate) struct Rule {
    /// A letter a source: `s` the source type, `d` the result type, `r` the source's raw bits,
    /// `u` a 32-bit integer, `w` and `W` 32 and 64 bits of packed elements,
    /// `e` an exponent, `L` and `H` halves, `0` to `3` bytes, `m` a lane mask or SCC, `l` the lane's
    /// number, and the controls `n` (a shift count) and `c` (any other).
    pub sources: &'static str,
    pub flow: Flow,
    pub function: Function,
    pub across_lanes: Option<AcrossLanes>,
}

const fn rule(sources: &'static str, flow: Flow, function: Function) -> Rule {
    Rule { sources, flow, function, across_lanes: None }
}

impl Rule {
    /// The rule for sources of that type, if the unit and the result's type make no difference.
    fn find(operation: Operation, source: Ty) -> Option<Self> {
        if source.is_float() {
            float_rules::find(operation)
        } else {
            integer_rules::find(operation)
        }
    }

    pub fn of_alu(operation: Operation, source: Ty, result: Ty, vector: bool) -> Option<Self> {
        let packing = || float_rules::packing(operation, result).filter(|_| source.is_float());
        match operation {
            Operation::Bfe if !vector => Some(integer_rules::SCALAR_EXTRACT),
            _ => Self::find(operation, source).or_else(packing),
        }
    }

    pub fn second(operation: Operation, source: Ty) -> Option<Self> {
        if source.is_float() {
            float_rules::second(operation)
        } else {
            integer_rules::second(operation)
        }
    }

    pub fn of_atomic(operation: Operation, ty: Ty) -> Option<Self> {
        let own = if ty.is_float() { float_rules::atomic } else { integer_rules::atomic };
        own(operation).or_else(|| Self::find(operation, ty))
    }
}

/// The constant of a sine or cosine that takes at most 256 turns.
pub(crate) const LIMITED_RANGE: u8 = 1;
/// The constants of two comparisons: see [`wavemir_isa::Alu::outcomes`].
pub(crate) const EQUAL: u8 = 2;
pub(crate) const NOT_EQUAL: u8 = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Input {
    pub ty: Ty,
    pub negate: bool,
    pub absolute: bool,
    /// Whether the input chooses among the bits of the others.
    pub control: bool,
}

impl Input {
    pub fn plain(ty: Ty) -> Self {
        Self { ty, negate: false, absolute: false, control: false }
    }
}

/// What happens between the rule's exact result and the register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finish {
    Plain,
    Clamp,
    /// The result is whether the exact one misses this type: a carry, a borrow or an overflow.
    Overflows(Ty),
}

/// Some units pay no heed to what MODE says of denormals.
#[derive(Clone, Copy)]
pub(crate) enum Denormals {
    ByMode,
    SinglesFlushed,
    Flushed,
    Kept,
}

#[derive(Clone, Copy)]
pub(crate) struct Formula {
    pub function: Function,
    pub across_lanes: Option<AcrossLanes>,
    pub flow: Flow,
    pub inputs: [Input; 3],
    pub arity: u8,
    pub source: Ty,
    pub result: Ty,
    pub constant: u8,
    pub finish: Finish,
    /// The output modifier: 1 doubles, 2 quadruples, 3 halves.
    pub scale: u8,
    /// Whether the output modifier leaves -0 alone, which the hardware's does not.
    pub keeps_zero_sign: bool,
    pub denormals: Denormals,
    /// Whether it compares its first two sources, or tests a bit of the first.
    pub compares: bool,
}

impl Formula {
    /// A rule whose sources and result all have one type.
    pub fn uniform(rule: &Rule, ty: Ty) -> Self {
        Self {
            function: rule.function,
            across_lanes: rule.across_lanes,
            compares: false,
            flow: rule.flow,
            inputs: [Input::plain(ty); 3],
            arity: rule.sources.len() as u8,
            source: ty,
            result: ty,
            constant: 0,
            finish: Finish::Plain,
            scale: 0,
            keeps_zero_sign: false,
            denormals: Denormals::ByMode,
        }
    }

    /// For building an instruction out of simpler operations.
    pub fn of(operation: Operation, ty: Ty) -> Self {
        Self::uniform(&Rule::find(operation, ty).expect("an operation that has a rule"), ty)
    }

    pub fn copy(ty: Ty) -> Self {
        Self::uniform(&integer_rules::MOVE, ty)
    }

    /// Whether the result is the first source, bit for bit, in at least this many bits.
    pub fn copies(&self, width: u32) -> bool {
        let is_raw = |ty| matches!(ty, Ty::Unsigned(bits) if u32::from(bits) >= width);
        let Input { ty, negate, absolute, .. } = self.inputs[0];
        (self.flow, self.finish, negate, absolute) == (Flow::Copy, Finish::Plain, false, false)
            && is_raw(ty)
            && is_raw(self.result)
    }

    /// Whether the first source differs from the second.
    pub fn differs(ty: Ty) -> Self {
        Self {
            flow: Flow::Equal,
            constant: NOT_EQUAL,
            result: Ty::Unsigned(1),
            ..Self::uniform(&integer_rules::COMPARE, ty)
        }
    }

    /// A conversion whose second source is the biased exponent of a scale. That multiplies what
    /// gets wider, and divides what gets narrower.
    pub fn rescaling(from: Ty, to: Ty) -> Self {
        let mut formula = Self { result: to, ..Self::uniform(&float_rules::RESCALE, from) };
        formula.inputs[1] = Input::plain(Ty::Unsigned(8));
        formula
    }

    /// Any function of three bits, by its truth table with the first source as the top index bit.
    pub fn bitwise(table: u8, ty: Ty) -> Self {
        Self { constant: table, ..Self::uniform(&integer_rules::TRUTH_TABLE, ty) }
    }

    /// Computes the given lanes. The inputs are used up.
    pub fn apply(&self, mode: Mode, inputs: &mut [Column; 3], lanes: u64, out: &mut Column) {
        let used = &inputs[..self.arity.into()];
        out.spoilt = 0;
        for lane in lanes_of(used.iter().fold(0, |all, input| all | input.spoilt) & lanes) {
            out.set(lane, self.undefined_bits(mode, inputs.each_ref().map(|x| x.get(lane))));
        }
        let count = extent(lanes);
        let inputs = inputs.each_mut().map(|input| &mut input.bits[..count]);
        self.evaluate(mode, inputs, &mut out.bits[..count]);
    }

    /// Computes one value.
    pub fn apply_once(&self, mode: Mode, inputs: [Value; 3]) -> Value {
        let spoilt = inputs[..self.arity.into()].iter().any(|input| input.undef != 0);
        let result = if spoilt { self.undefined_bits(mode, inputs) } else { Value::default() };
        let ([mut a, mut b, mut c], mut out) = (inputs.map(|input| [input.bits]), [0]);
        self.evaluate(mode, [&mut a, &mut b, &mut c], &mut out);
        Value { bits: out[0], ..result }
    }

    fn evaluate(&self, stated: Mode, mut inputs: [&mut [u64]; 3], out: &mut [u64]) {
        let mut mode = Mode(match self.denormals {
            Denormals::ByMode => stated.0,
            Denormals::SinglesFlushed => stated.0 & !Mode::F32_DENORMALS,
            Denormals::Flushed => stated.0 & !Mode::DENORMALS,
            Denormals::Kept => stated.0 | Mode::DENORMALS,
        });
        for (values, input) in inputs.iter_mut().zip(&self.inputs).take(self.arity.into()) {
            if input.negate || input.absolute {
                let sign = |wanted: bool| u64::from(wanted) << (input.ty.width() - 1);
                let (clear, flip) = (sign(input.absolute), sign(input.negate));
                each(values, |x| x & !clear ^ flip);
            }
            input.ty.widen(values, mode);
        }
        let context =
            Context { source: self.source, result: self.result, mode, constant: self.constant };
        let [a, b, c] = inputs;
        match self.across_lanes {
            _ if self.flow == Flow::Copy => out.copy_from_slice(a),
            Some(across_lanes) => across_lanes(&context, [a, b, c], out),
            None => each_lane(self.function, &context, [a, b, c], out),
        }
        if self.scale != 0 && self.result.is_float() && stated.allows_scaling(self.result) {
            mode.0 &= !Mode::DENORMALS;
            let factor = [1.0, 2.0, 4.0, 0.5][usize::from(self.scale & 3)];
            let round = |x| float::round(x, self.result, mode);
            each(out, |x| {
                let scaled = round(round(f64::from_bits(x)) * factor);
                if scaled == 0.0 && !self.keeps_zero_sign { 0 } else { scaled.to_bits() }
            });
        }
        match self.finish {
            Finish::Plain => {}
            Finish::Clamp if self.result.is_float() => each(out, |x| match f64::from_bits(x) {
                x if x.is_nan() && mode.0 & Mode::DX10_CLAMP == 0 => x.to_bits(),
                x if x > 0.0 => x.min(1.0).to_bits(),
                _ => 0,
            }),
            Finish::Clamp => each(out, |x| self.result.saturate(x)),
            Finish::Overflows(ty) => {
                let (least, greatest) = ty.range();
                each(out, |x| (!(least..=greatest).contains(&(x as i64))).into());
            }
        }
        self.result.narrow(out, mode);
    }

    /// Which result bits the undefined bits of the inputs can change.
    fn undefined_bits(&self, mode: Mode, mut inputs: [Value; 3]) -> Value {
        if self.copies(self.result.width()) {
            return Value { bits: 0, ..inputs[0].field(0, self.result.width()) };
        }
        inputs[self.arity.into()..].fill(Value::default());
        let origin = inputs.iter().find(|x| x.undef != 0).map(|x| x.origin).unwrap_or_default();
        let lost_control = inputs.iter().zip(&self.inputs).any(|(x, i)| i.control && x.undef != 0);
        let [a, b, _] = inputs;
        let undef = match self.flow {
            Flow::Equal if (a.bits ^ b.bits) & !(a.undef | b.undef) != 0 => 0,
            Flow::Equal | Flow::All => u64::MAX,
            _ if lost_control || self.finish != Finish::Plain => u64::MAX,
            Flow::Copy | Flow::Bits => self.spread(mode, inputs),
            Flow::Carry => {
                let changed = self.spread(mode, inputs);
                changed | changed.wrapping_neg()
            }
        };
        Value { bits: 0, undef: undef & ones(self.result.width()), origin }
    }

    /// The result bits that vary as each input's undefined bits are all cleared or all set.
    fn spread(&self, mode: Mode, inputs: [Value; 3]) -> u64 {
        let mut corners = [[0; 8]; 3];
        for (index, (values, input)) in corners.iter_mut().zip(inputs).enumerate() {
            for (corner, value) in values.iter_mut().enumerate() {
                let set = corner >> index & 1 != 0;
                *value = if set { input.bits | input.undef } else { input.bits & !input.undef };
            }
        }
        let mut results = [0; 8];
        self.evaluate(mode, corners.each_mut().map(|values| &mut values[..]), &mut results);
        results.iter().fold(0, |changed, result| changed | result ^ results[0])
    }
}
