//! Operands that are not numbers yet, and how assembly spells them.

use crate::symbol::{Specifier, quoted};
use crate::term::Term;
use std::fmt::{self, Display, Formatter};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Expr {
    Symbol(SymbolRef),
    /// The low or the high 32 bits of the distance between two labels.
    Distance {
        from: String,
        to: String,
        high: bool,
    },
    /// As it was written in assembly.
    Term(Term),
    /// What no linker could resolve, such as a stack slot. It is only ever shown.
    Opaque(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SymbolRef {
    pub name: String,
    pub specifier: Specifier,
    pub offset: i64,
}

impl Display for Expr {
    fn fmt(&self, out: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Symbol(SymbolRef { name, specifier, offset }) => {
                write!(out, "{}{}", quoted(name), specifier.suffix())?;
                if *offset == 0 { Ok(()) } else { write!(out, "{offset:+}") }
            }
            Self::Distance { from, to, high: true } => write!(out, "({to}-{from})>>32"),
            Self::Distance { from, to, high: false } => write!(out, "({to}-{from})&{}", u32::MAX),
            Self::Term(term) => term.fmt(out),
            Self::Opaque(text) => out.write_str(text),
        }
    }
}
