//! The ways to write a register: `v1`, `v1.h`, `s[4:7]`, `[s0, s1]` and `vcc`.

use crate::codes::{PAIRS, half};
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::term::{Symbols, Term};
use wavemir_isa::{PhysReg, RegFile, reg};

fn special(name: &str) -> Option<PhysReg> {
    let (whole, part) = match name.split_at_checked(name.len().saturating_sub(3))? {
        (whole, "_lo") => (whole, 1),
        (whole, "_hi") => (whole, 2),
        _ => (name, 0),
    };
    let pairs = ["vcc", "exec", "flat_scratch", "xnack_mask", "tba", "tma"];
    if let Some(pair) = pairs.iter().position(|&pair| pair == whole) {
        return Some(PAIRS[pair][part]);
    }
    Some(match name.strip_prefix("src_").unwrap_or(name) {
        "m0" if name == "m0" => reg::M0,
        "null" if name == "null" => reg::SGPR_NULL,
        "scc" => reg::SRC_SCC,
        "vccz" => reg::SRC_VCCZ,
        "execz" => reg::SRC_EXECZ,
        "shared_base" => reg::SRC_SHARED_BASE_LO,
        "shared_limit" => reg::SRC_SHARED_LIMIT_LO,
        "private_base" => reg::SRC_PRIVATE_BASE_LO,
        "private_limit" => reg::SRC_PRIVATE_LIMIT_LO,
        "pops_exiting_wave_id" => reg::SRC_POPS_EXITING_WAVE_ID,
        "lds_direct" => reg::LDS_DIRECT,
        _ => return None,
    })
}

/// The file that a name starts with, and the rest of the name.
fn file_of(name: &str) -> Option<(RegFile, &str)> {
    Some(match name.as_bytes() {
        [b'v', ..] => (RegFile::Vgpr, &name[1..]),
        [b's', ..] => (RegFile::Sgpr, &name[1..]),
        [b'a', b'c', b'c', ..] => (RegFile::Agpr, &name[3..]),
        [b'a', ..] => (RegFile::Agpr, &name[1..]),
        _ => (RegFile::Ttmp, name.strip_prefix("ttmp")?),
    })
}

/// The file, the number and the half of a name such as `v1.h`, whether or not it exists.
fn numbered(name: &str) -> Option<(RegFile, u32, Option<bool>)> {
    let (file, rest) = file_of(name)?;
    let (digits, is_high) = match rest.as_bytes() {
        [digits @ .., b'.', half @ (b'l' | b'h')] => (&rest[..digits.len()], Some(*half == b'h')),
        _ => (rest, None),
    };
    Some((file, digits.parse().ok()?, is_high))
}

fn whole_or_half(file: RegFile, number: u32, is_high: Option<bool>) -> Option<PhysReg> {
    is_high.map_or_else(|| PhysReg::tuple(file, number, 1), |is_high| half(file, number, is_high))
}

/// The register that one name stands for.
pub(super) fn single(name: &str) -> Option<PhysReg> {
    match numbered(name) {
        Some((file, number, is_high)) => whole_or_half(file, number, is_high),
        None => special(name),
    }
}

pub(super) fn is_next(tokens: &Tokens) -> bool {
    match tokens.peek() {
        Token::Name(name) => match file_of(name) {
            Some((_, "")) => tokens.peek_second() == Token::Mark("["),
            _ => numbered(name).is_some() || special(name).is_some(),
        },
        token => token == Token::Mark("["),
    }
}

pub(super) fn read(tokens: &mut Tokens, symbols: Symbols) -> Result<PhysReg, SyntaxError> {
    if tokens.is_at("[") { list(tokens, symbols) } else { named(tokens, symbols) }
}

fn named(tokens: &mut Tokens, symbols: Symbols) -> Result<PhysReg, SyntaxError> {
    let start = tokens.span().start;
    let name = tokens.name("a register")?;
    let Some((file, "")) = file_of(name) else {
        let error =
            || SyntaxError::new(tokens.span_from(start), format!("`{name}` is no register"));
        return single(name).ok_or_else(error);
    };
    tokens.expect("[")?;
    let first = Term::parse_number(tokens, symbols)?;
    let last = if tokens.eat(":") { Term::parse_number(tokens, symbols)? } else { first };
    tokens.expect("]")?;
    let is_high = match tokens.peek() {
        Token::Name(".l" | ".h") if first == last => Some(tokens.advance() == Token::Name(".h")),
        _ => None,
    };
    let found = range(file, first, last).and_then(|reg| match is_high {
        Some(is_high) => half(file, reg.number(), is_high).ok_or("this register has no halves"),
        None => Ok(reg),
    });
    found.map_err(|message| SyntaxError::new(tokens.span_from(start), message))
}

fn range(file: RegFile, first: i64, last: i64) -> Result<PhysReg, &'static str> {
    if first > last {
        return Err("the first register comes after the last");
    }
    if first < 0 || last >= file.size().into() {
        return Err("there is no register of this number");
    }
    let dwords = (last - first + 1) as u32;
    PhysReg::tuple(file, first as u32, dwords).ok_or_else(|| {
        match PhysReg::tuple(file, 0, dwords) {
            Some(_) if dwords == 2 => "a pair of scalar registers must start at an even one",
            Some(_) => "these scalar registers must start at a multiple of 4",
            None => "no operand has this many registers",
        }
    })
}

/// Neighbours one by one, as in `[s0, s1]` and `[exec_lo, exec_hi]`.
fn list(tokens: &mut Tokens, symbols: Symbols) -> Result<PhysReg, SyntaxError> {
    let start = tokens.span().start;
    tokens.expect("[")?;
    let first = element(tokens, symbols)?;
    let mut last = first;
    while tokens.eat(",") {
        let place = tokens.span();
        let next = element(tokens, symbols)?;
        let follows = match first.file() {
            RegFile::Special => PAIRS.iter().any(|pair| pair[1..] == [last, next]),
            file => next.file() == file && next.number() == last.number() + 1,
        };
        if !follows {
            return Err(SyntaxError::new(place, "this register does not follow the one before"));
        }
        last = next;
    }
    tokens.expect("]")?;
    match first.file() {
        RegFile::Special if first == last => Ok(first),
        RegFile::Special => {
            Ok(PAIRS.iter().find(|pair| pair[1] == first).map_or(first, |pair| pair[0]))
        }
        file => range(file, first.number().into(), last.number().into())
            .map_err(|message| SyntaxError::new(tokens.span_from(start), message)),
    }
}

/// One register of a list, perhaps in brackets of its own.
fn element(tokens: &mut Tokens, symbols: Symbols) -> Result<PhysReg, SyntaxError> {
    let (start, is_bracketed) = (tokens.span().start, tokens.eat("["));
    let reg = named(tokens, symbols)?;
    if is_bracketed {
        tokens.expect("]")?;
    }
    if reg.file() != RegFile::Special && reg.bits() != 32 {
        return Err(SyntaxError::new(tokens.span_from(start), "expected one 32-bit register"));
    }
    Ok(reg)
}
