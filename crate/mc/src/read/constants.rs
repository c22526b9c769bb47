//! A number as it is written, to the bits of a source of some type.

use super::written::{Value, Written};
use crate::bits::low_bits;
use crate::encoder::Encoder;
use crate::fit::fits_bits;
use crate::inst::{Inst, Operand};
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::modifiers::{ABS, NEG};
use wavemir_isa::ValueType::{self, *};
use wavemir_isa::constant::LITERAL;

/// `folded` are the modifiers that have no bits in the encoding, and so must change the number.
pub(super) fn source(
    encoder: &Encoder,
    ty: ValueType,
    written: &Written,
    folded: i64,
) -> Result<Operand, &'static str> {
    let is_inline =
        |value| !written.is_literal && encoder.target.constant_code(ty, value) != LITERAL;
    let value = match written.value {
        Value::Float(value) => {
            let bits = with_modifiers(value.to_bits() as i64, 64, folded);
            match ty {
                I64 | F64 if is_inline(bits) => bits,
                F64 => bits >> 32 << 32,
                I64 => {
                    return Err(
                        "a 64-bit integer takes a float only if that is an inline constant",
                    );
                }
                _ => float(ty, f64::from_bits(bits as u64))?,
            }
        }
        Value::Integer(value) => {
            let bits = width(ty);
            if ty == F64 && folded != 0 {
                return Err("an integer that stands for half a double cannot have modifiers");
            }
            match ty {
                I64 | F64 if is_inline(value) => value,
                _ if !fits_bits(value, bits.min(32)) => {
                    return Err("this number does not fit the operand");
                }
                _ if folded != 0 => with_modifiers(value & low_bits(bits) as i64, bits, folded),
                F64 => value << 32,
                I64 => (value as u32).into(),
                _ => value,
            }
        }
        _ => return Err("expected a number"),
    };
    if written.is_literal {
        return Ok(Operand::Literal(if ty == F64 { value >> 32 } else { value } as u32));
    }
    Ok(Operand::Imm(value))
}

fn width(ty: ValueType) -> u32 {
    match ty {
        I16 | F16 | Bf16 => 16,
        I64 | F64 => 64,
        _ => 32,
    }
}

fn with_modifiers(mut value: i64, bits: u32, modifiers: i64) -> i64 {
    let sign = 1 << (bits - 1);
    if modifiers & ABS != 0 {
        value &= !sign;
    }
    if modifiers & NEG != 0 { value ^ sign } else { value }
}

/// An integer operand takes the bits of a 32-bit float, and a packed one takes its low half.
fn float(ty: ValueType, value: f64) -> Result<i64, &'static str> {
    const INVERSE_TWO_PI: f64 = 0.15915494;
    let bits = match ty {
        // Its inline constant is cut off, not rounded.
        Bf16 | V2Bf16 if value == INVERSE_TWO_PI => Some(0x3e22),
        Bf16 | V2Bf16 => narrowed(value, 8, 7),
        F16 | V2F16 | V2F16Splat | V2F16NoInline => narrowed(value, 5, 10),
        I16 => narrowed(value, 5, 10).and(narrowed(value, 8, 23)),
        _ => narrowed(value, 8, 23),
    };
    bits.ok_or("this number is too large or too small for the operand")
}

/// The nearest float of a narrower format. `None` if it overflows, or loses bits for being tiny.
fn narrowed(value: f64, exponent_bits: i32, fraction_bits: i32) -> Option<i64> {
    let bias = (1 << (exponent_bits - 1)) - 1;
    let own_exponent = (value.to_bits() >> 52 & 0x7ff) as i32 - 1023;
    let exponent = own_exponent.clamp(1 - bias, bias + 1);
    let steps = value.abs() * 2f64.powi(fraction_bits - exponent);
    let rounded = steps.round_ties_even();
    // A carry out of the fraction lands in the exponent, as it should.
    let magnitude =
        (i64::from(exponent + bias - 1) << fraction_bits).saturating_add(rounded as i64);
    let is_finite = magnitude < i64::from(2 * bias + 1) << fraction_bits;
    let underflows = magnitude < 1 << fraction_bits && rounded != steps;
    let sign = i64::from(value.is_sign_negative()) << (exponent_bits + fraction_bits);
    (is_finite && !underflows).then_some(sign | magnitude)
}

/// A warning, if the statement has a double that lost bits in becoming the instruction's literal.
pub(crate) fn cut_double(statement: &str, inst: &Inst) -> Option<SyntaxError> {
    let is_double = |index: &usize| inst.operand_type(*index).source_type() == Some(F64);
    let mut doubles =
        (0..inst.operands.len()).filter(is_double).filter_map(|index| inst.constant(index));
    doubles.find_map(|kept| {
        let mut tokens = Tokens::new(statement);
        while !tokens.is_at_end() {
            let span = tokens.span();
            let Token::Float(written) = tokens.advance() else { continue };
            let kept = f64::from_bits(kept as u64).abs();
            if written != kept && written.to_bits() >> 32 == kept.to_bits() >> 32 {
                let message = format!(
                    "a literal holds only the high 32 bits of a double, so this is {kept:?}"
                );
                return Some(SyntaxError::new(span, message));
            }
        }
        None
    })
}
