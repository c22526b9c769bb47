//! The operands of a statement as they are written, before any opcode is in view.

use super::settings::{self, Setting};
use super::{packed, registers};
use crate::encoder::Encoder;
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::modifiers::{ABS, NEG, SEXT};
use crate::term::{FUNCTIONS, Symbols, Term};
use smallvec::SmallVec;
use std::ops::Range;
use wavemir_isa::{Generation, PhysReg};

/// No instruction has more, even with an image's addresses one by one.
const MOST_OPERANDS: usize = 40;

pub(super) enum Value<'a> {
    Register(PhysReg),
    Integer(i64),
    Float(f64),
    Term(Box<Term>),
    /// A keyword, a symbol, or a mark that is part of the syntax.
    Word,
    /// A number that is spelt by its parts, and the name of that spelling.
    Packed(&'static str, i64),
    Setting(&'a str, Setting<'a>),
}

pub(super) struct Written<'a> {
    pub value: Value<'a>,
    pub text: &'a str,
    pub span: Range<usize>,
    pub modifiers: i64,
    /// Whether `lit(…)` asks for a literal.
    pub is_literal: bool,
}

pub(super) type Operands<'a> = SmallVec<[Written<'a>; 10]>;

/// The commas between operands are optional.
pub(super) fn read_all<'a>(
    encoder: &Encoder,
    tokens: &mut Tokens<'a>,
    symbols: Symbols,
    is_image: bool,
) -> Result<Operands<'a>, SyntaxError> {
    let mut scanner = Scanner { encoder, tokens, symbols, modifiers: 0, is_literal: false };
    let mut all = Operands::new();
    while !scanner.tokens.is_at_end() {
        if all.len() > MOST_OPERANDS {
            return Err(scanner.tokens.error("too many operands"));
        }
        if is_image
            && encoder.target.generation() >= Generation::Gfx10
            && all.len() == 1
            && scanner.tokens.is_at("[")
        {
            scanner.addresses(&mut all)?;
        } else {
            all.push(scanner.written(Scanner::operand)?);
        }
        scanner.tokens.eat(",");
    }
    move_format(encoder, &mut all);
    Ok(all)
}

struct Scanner<'t, 'a> {
    encoder: &'t Encoder,
    tokens: &'t mut Tokens<'a>,
    symbols: Symbols<'t>,
    modifiers: i64,
    is_literal: bool,
}

type Read<'a> = Result<Value<'a>, SyntaxError>;

impl<'a> Scanner<'_, 'a> {
    fn written(&mut self, read: fn(&mut Self) -> Read<'a>) -> Result<Written<'a>, SyntaxError> {
        let start = self.tokens.span().start;
        (self.modifiers, self.is_literal) = (0, false);
        let value = read(self)?;
        let span = self.tokens.span_from(start);
        let text = self.tokens.text_of(span.clone());
        Ok(Written { value, text, span, modifiers: self.modifiers, is_literal: self.is_literal })
    }

    /// An image's addresses between brackets, which need not be neighbours.
    fn addresses(&mut self, all: &mut Operands<'a>) -> Result<(), SyntaxError> {
        let opening = all.len();
        all.push(self.written(Self::word)?);
        loop {
            all.push(
                self.written(|this| {
                    registers::read(this.tokens, this.symbols).map(Value::Register)
                })?,
            );
            if all.len() > MOST_OPERANDS || !self.tokens.eat(",") {
                break;
            }
        }
        if !self.tokens.is_at("]") {
            return Err(self.tokens.error("expected `,` or `]`"));
        }
        let closing = self.written(Self::word)?;
        match all.len() - opening {
            2 => drop(all.remove(opening)),
            _ => all.push(closing),
        }
        Ok(())
    }

    fn word(&mut self) -> Read<'a> {
        self.tokens.advance();
        Ok(Value::Word)
    }

    fn operand(&mut self) -> Read<'a> {
        let Token::Name(name) = self.tokens.peek() else {
            return match self.tokens.peek() {
                Token::Mark("::") => self.word(),
                Token::Mark("{") => {
                    Ok(Value::Packed("hwreg", packed::register_fields(self.tokens, self.symbols)?))
                }
                _ => self.source(),
            };
        };
        if let Some(reg) = registers::single(name) {
            self.tokens.advance();
            return Ok(Value::Register(reg));
        }
        match self.tokens.peek_second() {
            Token::Mark(":") => {
                let (name, setting) = settings::read(self.encoder, self.tokens, self.symbols)?;
                Ok(Value::Setting(name, setting))
            }
            Token::Mark("(") if is_part_of_source(name) => self.source(),
            Token::Mark("(") => {
                let (packing, value) = packed::read(self.encoder, self.tokens, self.symbols)?;
                Ok(Value::Packed(packing, value))
            }
            _ if matches!(name, "abs" | "neg" | "sext" | "lit") => {
                Err(self.tokens.error(format!("expected `(` after `{name}`")))
            }
            // The second half of a dual instruction may start with any operand.
            _ if name.starts_with("v_dual_") => self.word(),
            Token::Mark(mark) if mark != "," && mark != "::" => self.source(),
            _ if registers::is_next(self.tokens) || name.contains('@') => self.source(),
            _ => {
                self.tokens.advance();
                Ok(match settings::bare(name) {
                    Some((name, setting)) => Value::Setting(name, setting),
                    None => (self.symbols)(name).map_or(Value::Word, Value::Integer),
                })
            }
        }
    }

    /// Moves past `name(` if that is next.
    fn opens(&mut self, name: &str) -> bool {
        let is_next = self.tokens.peek() == Token::Name(name)
            && self.tokens.peek_second() == Token::Mark("(");
        if is_next {
            self.tokens.advance();
            self.tokens.advance();
        }
        is_next
    }

    /// A register or a constant inside its modifiers.
    fn source(&mut self) -> Read<'a> {
        let mut brackets = 0;
        if self.opens("sext") {
            (self.modifiers, brackets) = (SEXT, 1);
        } else if self.opens("neg") {
            (self.modifiers, brackets) = (NEG, 1);
        } else if self.is_at_negation()? {
            self.tokens.advance();
            self.modifiers = NEG;
        }
        let may_be_absolute = self.modifiers != SEXT;
        let has_call = may_be_absolute && self.opens("abs");
        let has_bars = may_be_absolute && !has_call && self.tokens.eat("|");
        self.modifiers |= if has_call || has_bars { ABS } else { 0 };
        self.is_literal = self.opens("lit");

        let place = self.tokens.span();
        let value = self.plain(has_bars && !self.is_literal)?;
        let is_number = matches!(value, Value::Integer(_) | Value::Float(_));
        if self.is_literal && !is_number || self.modifiers != 0 && matches!(value, Value::Term(_)) {
            return Err(SyntaxError::new(place, "expected a number"));
        }
        if self.is_literal {
            self.tokens.expect(")")?;
        }
        if has_bars {
            self.tokens.expect("|")?;
        }
        for _ in 0..brackets + usize::from(has_call) {
            self.tokens.expect(")")?;
        }
        Ok(value)
    }

    /// A minus before a number is part of that number, and not the modifier.
    fn is_at_negation(&self) -> Result<bool, SyntaxError> {
        if !self.tokens.is_at("-") {
            return Ok(false);
        }
        let mut after = *self.tokens;
        after.advance();
        if after.is_at("-") {
            return Err(self.tokens.error("two signs are ambiguous: write `neg(-…)`"));
        }
        Ok(registers::is_next(&after) || after.is_at("|") || after.peek() == Token::Name("abs"))
    }

    fn plain(&mut self, is_between_bars: bool) -> Read<'a> {
        if registers::is_next(self.tokens) {
            return registers::read(self.tokens, self.symbols).map(Value::Register);
        }
        let mut ahead = *self.tokens;
        let sign = if ahead.eat("-") { -1.0 } else { 1.0 };
        if let Token::Float(value) = ahead.advance() {
            *self.tokens = ahead;
            return Ok(Value::Float(sign * value));
        }
        if matches!(self.tokens.peek(), Token::Mark("," | "|") | Token::End | Token::Invalid) {
            return Err(self.tokens.error("expected an operand"));
        }
        let parse = if is_between_bars { Term::parse_primary } else { Term::parse };
        Ok(match parse(self.tokens, self.symbols)? {
            Term::Number(value) => Value::Integer(value),
            term => Value::Term(Box::new(term)),
        })
    }
}

fn is_part_of_source(name: &str) -> bool {
    matches!(name, "abs" | "neg" | "sext" | "lit") || FUNCTIONS.contains(&name)
}

/// Older code gives a buffer's format in numbers before the offset register, and before gfx10 in two parts.
fn move_format(encoder: &Encoder, all: &mut Operands) {
    const PLACE: usize = 3;
    let part = |all: &Operands, name: &str| {
        all.iter().skip(PLACE).take(2).find_map(|operand| match operand.value {
            Value::Setting(written, Setting::Number(value)) if written == name => Some(value),
            _ => None,
        })
    };
    let Some(&Written { value: Value::Setting(first, Setting::Number(_)), .. }) = all.get(PLACE)
    else {
        return;
    };
    let is_unified = encoder.target.generation() >= Generation::Gfx10;
    if matches!(first, "dfmt" | "nfmt") && !is_unified {
        let (data, number) = (part(all, "dfmt"), part(all, "nfmt"));
        if data.is_some() && number.is_some() {
            all.remove(PLACE + 1);
        }
        let format = data.unwrap_or(1) | number.unwrap_or(0) << 4;
        all[PLACE].value = Value::Setting("format", Setting::Number(format));
    } else if first != "format" || !is_unified {
        return;
    }
    if all.len() > PLACE + 1 {
        all.swap(PLACE, PLACE + 1);
    }
}
