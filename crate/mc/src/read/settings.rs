//! Operands that are written as `name:value`.

use super::packed;
use crate::encoder::Encoder;
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::term::{Symbols, Term};
use std::ops::RangeInclusive;
use wavemir_isa::{Generation, feature};

#[derive(Clone, Copy)]
pub(super) enum Setting<'a> {
    /// A list of bits or of lanes is a number too, with its first element lowest.
    Number(i64),
    /// A word to look up in the opcode's table.
    Name(&'a str),
    /// A buffer's format by one name, or by the names of its data and its numbers.
    Formats(&'a str, Option<&'a str>),
}

/// The settings that are one word.
pub(super) fn bare(word: &str) -> Option<(&'static str, Setting<'static>)> {
    match word {
        "row_mirror" => Some(("dpp_ctrl", Setting::Number(0x140))),
        "row_half_mirror" => Some(("dpp_ctrl", Setting::Number(0x141))),
        _ => None,
    }
}

/// Returns the name of the slot that takes it.
pub(super) fn read<'a>(
    encoder: &Encoder,
    tokens: &mut Tokens<'a>,
    symbols: Symbols,
) -> Result<(&'a str, Setting<'a>), SyntaxError> {
    let name = tokens.name("a name")?;
    tokens.advance();
    if name == "format" && tokens.eat("[") {
        return Ok((name, format_names(tokens)?));
    }
    if name == "offset" && tokens.peek() == Token::Name("swizzle") {
        return Ok(("swizzle", Setting::Number(packed::swizzle(encoder, tokens, symbols)?)));
    }
    let mut number = |range| packed::number_in(tokens, symbols, range);
    let (name, value) = match name {
        "dst_sel" | "src0_sel" | "src1_sel" | "dst_unused" | "th" | "scope" => {
            if let (Token::Integer(value), false) = (tokens.peek(), name == "th") {
                tokens.advance();
                return Ok((name, Setting::Number(value)));
            }
            return Ok((name, Setting::Name(tokens.name("a name")?)));
        }
        "dim" => return Ok((name, Setting::Name(dimension(tokens)?))),
        "format" => (name, number(0..=127)?),
        "dfmt" => (name, number(0..=15)?),
        "nfmt" => (name, number(0..=7)?),
        "op_sel" | "op_sel_hi" | "neg_lo" | "neg_hi" | "neg" => {
            (name, list(tokens, symbols, 1..=4, 1)?)
        }
        "dpp8" => (name, list(tokens, symbols, 8..=8, 3)?),
        "quad_perm" => ("dpp_ctrl", list(tokens, symbols, 4..=4, 2)?),
        "mul" => ("omod", one_of(tokens, symbols, &[1, 2, 4])?),
        "div" => ("omod", 3 * one_of(tokens, symbols, &[1, 2])?),
        // Both values turn it on: the first assemblers wrote `bound_ctrl:0` for that.
        "bound_ctrl" if encoder.target.generation() < Generation::Gfx11 => {
            (name, number(0..=1)?.max(1))
        }
        "bound_ctrl" | "fi" => (name, number(0..=1)?),
        _ => match lane_pattern(encoder, name, tokens, symbols)? {
            Some(control) => ("dpp_ctrl", control),
            None => (name, Term::parse_number(tokens, symbols)?),
        },
    };
    Ok((name, Setting::Number(value)))
}

/// The place of the next number among `values`.
fn one_of(tokens: &mut Tokens, symbols: Symbols, values: &[i64]) -> Result<i64, SyntaxError> {
    let start = tokens.span().start;
    let value = Term::parse_number(tokens, symbols)?;
    values.iter().position(|&it| it == value).map(|at| at as i64).ok_or_else(|| {
        let values: Vec<String> = values.iter().map(i64::to_string).collect();
        SyntaxError::new(tokens.span_from(start), format!("expected {}", values.join(" or ")))
    })
}

/// Such as `[0,1,1]`, whose elements are `width` bits each.
fn list(
    tokens: &mut Tokens,
    symbols: Symbols,
    lengths: RangeInclusive<u32>,
    width: u32,
) -> Result<i64, SyntaxError> {
    tokens.expect("[")?;
    let mut bits = 0;
    for length in 1..=*lengths.end() {
        bits |= packed::number_in(tokens, symbols, 0..=(1 << width) - 1)? << ((length - 1) * width);
        if length == *lengths.end() || lengths.contains(&length) && tokens.is_at("]") {
            break;
        }
        tokens.expect(",")?;
    }
    tokens.expect("]")?;
    Ok(bits)
}

/// A word that may start with a digit, as `2D_ARRAY` does.
fn dimension<'a>(tokens: &mut Tokens<'a>) -> Result<&'a str, SyntaxError> {
    let first = tokens.span();
    if let Token::Integer(_) = tokens.peek() {
        tokens.advance();
    }
    tokens.name("a dimension such as `SQ_RSRC_IMG_2D`")?;
    Ok(tokens.text_of(tokens.span_from(first.start)))
}

fn format_names<'a>(tokens: &mut Tokens<'a>) -> Result<Setting<'a>, SyntaxError> {
    let first = tokens.name("the name of a format")?;
    let second = if tokens.eat(",") { Some(tokens.name("the name of a format")?) } else { None };
    tokens.expect("]")?;
    Ok(Setting::Formats(first, second))
}

/// The control of a DPP pattern. `None` if the name is not that of one.
fn lane_pattern(
    encoder: &Encoder,
    name: &str,
    tokens: &mut Tokens,
    symbols: Symbols,
) -> Result<Option<i64>, SyntaxError> {
    let is_rdna = encoder.target.generation() >= Generation::Gfx10;
    let (base, amounts, exists) = match name {
        "row_shl" => (0x100, 1..=15, true),
        "row_shr" => (0x110, 1..=15, true),
        "row_ror" => (0x120, 1..=15, true),
        "wave_shl" => (0x12f, 1..=1, !is_rdna),
        "wave_rol" => (0x133, 1..=1, !is_rdna),
        "wave_shr" => (0x137, 1..=1, !is_rdna),
        "wave_ror" => (0x13b, 1..=1, !is_rdna),
        "row_bcast" => (0x142, 0..=0, !is_rdna),
        "row_newbcast" => (0x150, 0..=15, encoder.target.has(feature::GFX90A_INSTS)),
        "row_share" => (0x150, 0..=15, is_rdna),
        "row_xmask" => (0x160, 0..=15, is_rdna),
        _ => return Ok(None),
    };
    if !exists {
        return Err(tokens.error(format!("{} has no `{name}`", encoder.gpu.name)));
    }
    let amount = match name {
        "row_bcast" => one_of(tokens, symbols, &[15, 31])?,
        _ => packed::number_in(tokens, symbols, amounts)?,
    };
    Ok(Some(base + amount))
}
