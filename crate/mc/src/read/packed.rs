//! Immediates that are spelt by their parts: waits, messages, hardware registers and swizzles.

use crate::encoder::Encoder;
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::symbolic::{DELAYS, SKIPS};
use crate::term::{Symbols, Term};
use std::ops::RangeInclusive;
use wavemir_isa::{Generation, WaitField, op};

type Number = Result<i64, SyntaxError>;

pub(super) fn number_in(
    tokens: &mut Tokens,
    symbols: Symbols,
    range: RangeInclusive<i64>,
) -> Number {
    let start = tokens.span().start;
    let value = Term::parse_number(tokens, symbols)?;
    let error = || format!("expected a number from {} to {}", range.start(), range.end());
    range
        .contains(&value)
        .then_some(value)
        .ok_or_else(|| SyntaxError::new(tokens.span_from(start), error()))
}

/// Reads `name(…)`, with the others that it joins. Returns the name of the spelling too.
pub(super) fn read(
    encoder: &Encoder,
    tokens: &mut Tokens,
    symbols: Symbols,
) -> Result<(&'static str, i64), SyntaxError> {
    let mut parts = Parts { encoder, tokens, symbols };
    let Token::Name(name) = parts.tokens.peek() else {
        return Err(parts.tokens.error("expected a name"));
    };
    Ok(match name {
        "hwreg" => ("hwreg", parts.call(Parts::hardware_register)?),
        "sendmsg" => ("sendmsg", parts.call(Parts::message)?),
        "gpr_idx" => ("gpr_idx", parts.call(Parts::indexed_operands)?),
        "instid0" | "instid1" | "instskip" => ("instid", parts.delay()?),
        _ if name.starts_with("depctr_") => {
            ("depctr", parts.counters(encoder.dependency_fields(), false)?)
        }
        _ if name.ends_with("cnt") || name.ends_with("cnt_sat") => {
            let fields = WaitField::all_of(op::S_WAITCNT, encoder.target.generation());
            ("vmcnt", parts.counters(fields, true)?)
        }
        _ => return Err(parts.tokens.error(format!("`{name}(…)` is no operand"))),
    })
}

pub(super) fn swizzle(encoder: &Encoder, tokens: &mut Tokens, symbols: Symbols) -> Number {
    Parts { encoder, tokens, symbols }.call(Parts::swizzle)
}

/// A part of a hardware register as `{id: 1, offset: 0, size: 32}`.
pub(super) fn register_fields(tokens: &mut Tokens, symbols: Symbols) -> Number {
    let mut fields = [("id", 0..=63, None), ("offset", 0..=31, None), ("size", 1..=32, None)];
    tokens.expect("{")?;
    let mut has_more = !tokens.is_at("}");
    while has_more {
        let field =
            fields.iter_mut().find(|it| tokens.peek() == Token::Name(it.0) && it.2.is_none());
        let (_, range, value) =
            field.ok_or_else(|| tokens.error("expected `id`, `offset` or `size`, each once"))?;
        tokens.advance();
        tokens.expect(":")?;
        *value = Some(number_in(tokens, symbols, range.clone())?);
        has_more = tokens.eat(",");
    }
    tokens.expect("}")?;
    let [id, offset, size] = fields.map(|field| field.2);
    Ok(id.unwrap_or(0) | offset.unwrap_or(0) << 6 | (size.unwrap_or(32) - 1) << 11)
}

struct Parts<'t, 'a> {
    encoder: &'t Encoder,
    tokens: &'t mut Tokens<'a>,
    symbols: Symbols<'t>,
}

impl Parts<'_, '_> {
    /// A name, and what `inside` reads between the brackets after it.
    fn call(&mut self, inside: fn(&mut Self) -> Number) -> Number {
        self.tokens.advance();
        self.tokens.expect("(")?;
        let value = inside(self)?;
        self.tokens.expect(")")?;
        Ok(value)
    }

    fn number(&mut self, range: RangeInclusive<i64>) -> Number {
        number_in(self.tokens, self.symbols, range)
    }

    fn next_number(&mut self, range: RangeInclusive<i64>) -> Number {
        self.tokens.expect(",")?;
        self.number(range)
    }

    fn counters(&mut self, fields: &[WaitField], may_repeat: bool) -> Number {
        let (mut bits, mut seen) = (WaitField::no_wait(fields), 0);
        loop {
            let place = self.tokens.span();
            let written = self.tokens.name("a counter")?;
            let name = written.strip_suffix("_sat").filter(|_| may_repeat);
            let at = fields.iter().position(|field| field.name == name.unwrap_or(written));
            let Some(at) = at.filter(|at| may_repeat || seen >> at & 1 == 0) else {
                let why =
                    if at.is_some() { "is given twice" } else { "is no counter of this wait" };
                return Err(SyntaxError::new(place, format!("`{written}` {why}")));
            };
            let limit = i64::from(fields[at].limit());
            self.tokens.expect("(")?;
            let count =
                self.number(if name.is_some() { i64::MIN..=i64::MAX } else { 0..=limit })?;
            self.tokens.expect(")")?;
            bits = fields[at].set(bits, u32::try_from(count).unwrap_or(u32::MAX));
            seen |= 1 << at;
            if !(self.tokens.eat("&") || self.tokens.eat(",")) && self.tokens.is_at_end() {
                return Ok(bits.into());
            }
        }
    }

    fn delay(&mut self) -> Number {
        let mut bits = 0;
        loop {
            let (names, shift): (&[&str], _) = match self.tokens.peek() {
                Token::Name("instid0") => (&DELAYS, 0),
                Token::Name("instskip") => (&SKIPS, 4),
                Token::Name("instid1") => (&DELAYS, 7),
                _ => return Err(self.tokens.error("expected `instid0`, `instskip` or `instid1`")),
            };
            self.tokens.advance();
            self.tokens.expect("(")?;
            bits |= self.choice(names)? << shift;
            self.tokens.expect(")")?;
            if !self.tokens.eat("|") {
                return Ok(bits);
            }
        }
    }

    /// The place of the next name among `names`.
    fn choice(&mut self, names: &[&str]) -> Number {
        let at = names.iter().position(|name| self.tokens.peek() == Token::Name(name));
        let at =
            at.ok_or_else(|| self.tokens.error(format!("expected one of {}", names.join(", "))))?;
        self.tokens.advance();
        Ok(at as i64)
    }

    fn indexed_operands(&mut self) -> Number {
        let mut bits = 0;
        while bits == 0 && !self.tokens.is_at(")") || bits != 0 && self.tokens.eat(",") {
            let place = self.tokens.span();
            let bit = 1 << self.choice(&["SRC0", "SRC1", "SRC2", "DST"])?;
            if bits & bit != 0 {
                return Err(SyntaxError::new(place, "this is given twice"));
            }
            bits |= bit;
        }
        Ok(bits)
    }

    /// The next word, if it is meant as a name of this kind and not as a symbol.
    fn name_with(&self, prefixes: &[&str]) -> Option<&str> {
        let Token::Name(name) = self.tokens.peek() else { return None };
        prefixes.iter().any(|prefix| name.starts_with(prefix)).then_some(name)
    }

    fn lacks(&self, name: &str) -> SyntaxError {
        self.tokens.error(format!("{} has no `{name}`", self.encoder.gpu.name))
    }

    fn hardware_register(&mut self) -> Number {
        let id = match self.name_with(&["HW_REG_"]) {
            Some(name) => {
                let value = |name: &str| self.encoder.gpu.value_of("hwreg", name);
                // gfx12 put `WAVE_` into most names, and still takes them without.
                let id = value(name).or_else(|| value(&name.replacen("REG_", "REG_WAVE_", 1)));
                let id = id.ok_or_else(|| self.lacks(name))?;
                self.tokens.advance();
                id as i64
            }
            None => self.number(0..=63)?,
        };
        if self.tokens.is_at(")") {
            return Ok(id | 31 << 11);
        }
        Ok(id | self.next_number(0..=31)? << 6 | (self.next_number(1..=32)? - 1) << 11)
    }

    /// By its name a message must be whole and valid. By its number it need only fit.
    fn message(&mut self) -> Number {
        let (gpu, start) = (self.encoder.gpu, self.tokens.span().start);
        let has_operations = self.encoder.target.generation() < Generation::Gfx11;
        let id_mask = if has_operations { 15 } else { 255 };
        // Each valid message is a name of the table: "MSG_GS, GS_OP_CUT, 0".
        let find = |place: usize, name: &str| {
            let mut messages = gpu.named_values("sendmsg");
            messages
                .find(|(text, _)| text.split(", ").nth(place) == Some(name))
                .map(|it| it.1 as i64)
        };
        let name = self.name_with(&["MSG_"]);
        let is_named = name.is_some();
        let id = match name {
            Some(name) => find(0, name).ok_or_else(|| self.lacks(name))? & id_mask,
            None => self.number(0..=id_mask)?,
        };
        if is_named {
            self.tokens.advance();
        }
        let (mut value, mut given) = (id, 1);
        if self.tokens.eat(",") {
            given += 1;
            value |= match self.name_with(&["GS_OP_", "SYSMSG_OP_"]) {
                Some(name) => {
                    let is_for_it = name.starts_with("SYSMSG") == (id == 15);
                    let found =
                        find(1, name).filter(|_| is_for_it).ok_or_else(|| self.lacks(name))?;
                    self.tokens.advance();
                    found & 0x70
                }
                None => self.number(0..=7)? << 4,
            };
            if self.tokens.eat(",") {
                given += 1;
                value |= self.number(0..=3)? << 8;
            }
        }
        let parts = gpu.name_of("sendmsg", value as u64).map_or(0, |text| text.split(", ").count());
        if is_named && !(given == parts || (given, parts) == (2, 3)) {
            let message = "this message does not take these operation and stream";
            return Err(SyntaxError::new(self.tokens.span_from(start), message));
        }
        Ok(value)
    }

    /// The size of a group of lanes: a power of two.
    fn group(&mut self, sizes: RangeInclusive<i64>) -> Number {
        self.tokens.expect(",")?;
        let place = self.tokens.span();
        let size = self.number(sizes)?;
        (size.count_ones() == 1)
            .then_some(size)
            .ok_or(SyntaxError::new(place, "expected a power of two"))
    }

    fn swizzle(&mut self) -> Number {
        const MODES: [&str; 7] =
            ["QUAD_PERM", "BITMASK_PERM", "SWAP", "REVERSE", "BROADCAST", "FFT", "ROTATE"];
        let modes = if self.encoder.target.generation() >= Generation::Gfx9 { 7 } else { 5 };
        let masks = |and: i64, or: i64, xor: i64| and | or << 5 | xor << 10;
        Ok(match MODES[self.choice(&MODES[..modes])? as usize] {
            "QUAD_PERM" => (0..4)
                .try_fold(0x8000, |bits, lane| Ok(bits | self.next_number(0..=3)? << (2 * lane)))?,
            "SWAP" => masks(31, 0, self.group(1..=16)?),
            "REVERSE" => masks(31, 0, self.group(2..=32)? - 1),
            "BROADCAST" => {
                let size = self.group(2..=32)?;
                masks(32 - size, self.next_number(0..=size - 1)?, 0)
            }
            "FFT" => 0xe000 | self.next_number(0..=31)?,
            "ROTATE" => 0xc000 | self.next_number(0..=1)? << 10 | self.next_number(0..=31)? << 5,
            _ => {
                self.tokens.expect(",")?;
                let error =
                    self.tokens.error("expected five of the letters 0, 1, p and i, in quotes");
                let Token::Quoted(letters) = self.tokens.advance() else { return Err(error) };
                let add = |bits: i64, letter| {
                    let effects = [masks(0, 0, 0), masks(0, 1, 0), masks(1, 0, 0), masks(1, 0, 1)];
                    Some(bits << 1 | effects["01pi".find(letter)?])
                };
                (letters.len() == 5)
                    .then(|| letters.chars().try_fold(0, add))
                    .flatten()
                    .ok_or(error)?
            }
        })
    }
}
