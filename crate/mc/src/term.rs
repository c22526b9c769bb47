//! Integer expressions of assembly, with the operators of GNU `as` and AMDGPU's functions.

use crate::lexer::{SyntaxError, Token, Tokens};
use crate::symbol::{Specifier, quoted, unescaped};
use std::fmt::{self, Display, Formatter};

/// The value of a symbol, if it is known to be a plain number.
pub type Symbols<'a> = &'a dyn Fn(&str) -> Option<i64>;

/// How deep an expression may be, so that walking it cannot overflow the stack.
const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    Number(i64),
    /// `.` is the current address.
    Symbol(String, Specifier),
    /// One of `-`, `+`, `~` and `!`.
    Unary(char, Box<Term>),
    Binary(Operator, Box<[Term; 2]>),
    /// One of [`FUNCTIONS`].
    Call(&'static str, Vec<Term>),
}

pub const FUNCTIONS: [&str; 6] =
    ["max", "or", "alignto", "extrasgprs", "totalnumvgprs", "occupancy"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Operator {
    pub mark: &'static str,
    precedence: u8,
}

/// From the loosest to the tightest. `!` between two operands is "or not".
const OPERATORS: [&[&str]; 6] = [
    &["||"],
    &["&&"],
    &["==", "!=", "<>", "<", "<=", ">", ">="],
    &["+", "-"],
    &["|", "^", "&", "!"],
    &["*", "/", "%", "<<", ">>"],
];

impl Operator {
    pub const MINUS: Self = Self { mark: "-", precedence: 4 };

    fn of(token: Token) -> Option<Self> {
        let Token::Mark(written) = token else { return None };
        if matches!(written, "," | ")" | "]" | ":") {
            return None;
        }
        OPERATORS.iter().zip(1..).find_map(|(marks, precedence)| {
            Some(Self { mark: marks.iter().find(|&&mark| mark == written)?, precedence })
        })
    }

    /// `None` for a division by zero. A comparison that holds gives -1.
    pub fn apply(self, left: i64, right: i64) -> Option<i64> {
        let truth = |holds: bool| -i64::from(holds);
        Some(match self.mark {
            "+" => left.wrapping_add(right),
            "-" => left.wrapping_sub(right),
            "*" => left.wrapping_mul(right),
            "/" | "%" if right == 0 => return None,
            "/" => left.wrapping_div(right),
            "%" => left.wrapping_rem(right),
            "<<" => left.wrapping_shl(right as u32),
            ">>" => (left as u64).wrapping_shr(right as u32) as i64,
            "&" => left & right,
            "|" => left | right,
            "^" => left ^ right,
            "!" => left | !right,
            "&&" => i64::from(left != 0 && right != 0),
            "||" => i64::from(left != 0 || right != 0),
            "==" => truth(left == right),
            "<" => truth(left < right),
            "<=" => truth(left <= right),
            ">" => truth(left > right),
            ">=" => truth(left >= right),
            _ => truth(left != right),
        })
    }
}

impl Term {
    /// Reads a whole expression. What is already a number, by `symbols` too, is folded into one.
    pub fn parse(tokens: &mut Tokens, symbols: Symbols) -> Result<Self, SyntaxError> {
        Parser { tokens, symbols, depth: 0 }.binary(0)
    }

    /// Reads an expression with no operator between operands, as must stand between `|` and `|`.
    pub fn parse_primary(tokens: &mut Tokens, symbols: Symbols) -> Result<Self, SyntaxError> {
        Parser { tokens, symbols, depth: 0 }.primary()
    }

    /// Reads an expression whose value must be known by now.
    pub fn parse_number(tokens: &mut Tokens, symbols: Symbols) -> Result<i64, SyntaxError> {
        let start = tokens.span().start;
        match Self::parse(tokens, symbols)? {
            Self::Number(value) => Ok(value),
            term => {
                let message = format!("expected a number, and `{term}` has no value here");
                Err(SyntaxError::new(tokens.span_from(start), message))
            }
        }
    }

    pub fn number(&self) -> Option<i64> {
        if let Self::Number(value) = *self { Some(value) } else { None }
    }

    pub fn apply_unary(sign: char, value: i64) -> i64 {
        match sign {
            '-' => value.wrapping_neg(),
            '~' => !value,
            '!' => i64::from(value == 0),
            _ => value,
        }
    }

    /// `None` for a function whose value depends on the GPU, and for arguments that do not suit.
    pub fn apply_call(function: &str, arguments: &[i64]) -> Option<i64> {
        match (function, arguments) {
            ("max", _) => arguments.iter().copied().max(),
            ("or", _) => arguments.iter().copied().reduce(|all, next| all | next),
            ("alignto", &[value, step]) => {
                (value as u64).checked_next_multiple_of(step as u64).map(|value| value as i64)
            }
            _ => None,
        }
    }
}

struct Parser<'t, 'a> {
    tokens: &'t mut Tokens<'a>,
    symbols: Symbols<'t>,
    depth: usize,
}

impl Parser<'_, '_> {
    fn deepen(&mut self) -> Result<(), SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.tokens.error(format!("an expression may be {MAX_DEPTH} levels deep")));
        }
        Ok(())
    }

    /// Operands that are joined by operators tighter than `looser`.
    fn binary(&mut self, looser: u8) -> Result<Term, SyntaxError> {
        let depth = self.depth;
        let mut left = self.primary()?;
        while let Some(operator) = Operator::of(self.tokens.peek())
            && operator.precedence > looser
        {
            let place = self.tokens.span();
            self.tokens.advance();
            let right = self.binary(operator.precedence)?;
            left = match (&left, &right) {
                (&Term::Number(left), &Term::Number(right)) => Term::Number(
                    (operator.apply(left, right))
                        .ok_or_else(|| SyntaxError::new(place, "division by zero"))?,
                ),
                _ => {
                    self.deepen()?;
                    Term::Binary(operator, Box::new([left, right]))
                }
            };
        }
        self.depth = depth;
        Ok(left)
    }

    fn primary(&mut self) -> Result<Term, SyntaxError> {
        self.deepen()?;
        let place = self.tokens.span();
        let term = match self.tokens.advance() {
            Token::Integer(value) => Term::Number(value),
            Token::Float(value) => Term::Number(value.to_bits() as i64),
            Token::Name(name) => match FUNCTIONS.iter().find(|&&function| function == name) {
                Some(function) if self.tokens.eat("(") => self.call(function)?,
                _ => self.symbol(name).map_err(|message| SyntaxError::new(place, message))?,
            },
            Token::Quoted(name) => self.quoted_symbol(name)?,
            Token::Mark(open @ ("(" | "[")) => {
                let inner = self.binary(0)?;
                self.tokens.expect(if open == "(" { ")" } else { "]" })?;
                inner
            }
            Token::Mark(sign @ ("-" | "+" | "~" | "!")) => {
                let sign = char::from(sign.as_bytes()[0]);
                match self.primary()? {
                    Term::Number(value) => Term::Number(Term::apply_unary(sign, value)),
                    term => Term::Unary(sign, Box::new(term)),
                }
            }
            _ => return Err(SyntaxError::new(place, "expected a number or a symbol")),
        };
        self.depth -= 1;
        Ok(term)
    }

    fn symbol(&self, written: &str) -> Result<Term, String> {
        let (name, suffix) = written.split_at(written.find('@').unwrap_or(written.len()));
        let specifier = Specifier::of_suffix(suffix)?;
        Ok(match (self.symbols)(name) {
            Some(value) if specifier == Specifier::None => Term::Number(value),
            _ => Term::Symbol(name.into(), specifier),
        })
    }

    fn quoted_symbol(&mut self, written: &str) -> Result<Term, SyntaxError> {
        let name = unescaped(written);
        let start = self.tokens.span().start;
        if !self.tokens.eat("@") {
            return Ok(
                (self.symbols)(&name).map_or(Term::Symbol(name, Specifier::None), Term::Number)
            );
        }
        let suffix = format!("@{}", self.tokens.name("a suffix such as `rel32@lo`")?);
        let specifier = Specifier::of_suffix(&suffix)
            .map_err(|message| SyntaxError::new(self.tokens.span_from(start), message))?;
        Ok(Term::Symbol(name, specifier))
    }

    fn call(&mut self, function: &'static str) -> Result<Term, SyntaxError> {
        let mut arguments = vec![self.binary(0)?];
        while self.tokens.eat(",") {
            arguments.push(self.binary(0)?);
        }
        self.tokens.expect(")")?;
        let numbers: Option<Vec<i64>> = arguments.iter().map(Term::number).collect();
        let value = numbers.and_then(|numbers| Term::apply_call(function, &numbers));
        Ok(value.map_or(Term::Call(function, arguments), Term::Number))
    }
}

impl Display for Term {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        let part = |out: &mut Formatter<'_>, term: &Self| match term {
            Self::Number(_) | Self::Symbol(..) | Self::Call(..) => write!(out, "{term}"),
            _ => write!(out, "({term})"),
        };
        match self {
            Self::Number(value) => write!(out, "{value}"),
            Self::Symbol(name, specifier) => write!(out, "{}{}", quoted(name), specifier.suffix()),
            Self::Unary(sign, term) if matches!(**term, Self::Binary(..)) => {
                write!(out, "{sign}({term})")
            }
            Self::Unary(sign, term) => write!(out, "{sign}{term}"),
            Self::Binary(operator, operands) => {
                let [left, right] = &**operands;
                // A sum on the left of a sum needs no brackets.
                let is_sum = |operator: &Operator| matches!(operator.mark, "+" | "-");
                match left {
                    Self::Binary(inner, _) if is_sum(inner) && is_sum(operator) => {
                        write!(out, "{left}")
                    }
                    _ => part(out, left),
                }?;
                match (operator.mark, right) {
                    ("+", Self::Number(..0)) => {}
                    (mark, _) => out.write_str(mark)?,
                }
                part(out, right)
            }
            Self::Call(function, arguments) => {
                for (index, argument) in arguments.iter().enumerate() {
                    match index {
                        0 => write!(out, "{function}({argument}"),
                        _ => write!(out, ", {argument}"),
                    }?;
                }
                out.write_str(")")
            }
        }
    }
}
