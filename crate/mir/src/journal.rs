//! The record of edits and their reasons. It is kept only when somebody asks for it.

use crate::{InstId, OperandId, RegFlags};

/// Why a pass makes an edit. Declare one as a constant beside the code that it explains.
#[derive(Debug, PartialEq, Eq)]
pub struct Reason {
    pub code: &'static str,
    /// One or two sentences. `{reg}` stands for the operand's register, and `{related}` for the
    /// instruction given to [`Reason::about`].
    pub text: &'static str,
}

impl Reason {
    pub const fn new(code: &'static str, text: &'static str) -> Self {
        Self { code, text }
    }

    /// The text with its blanks filled in.
    pub fn filled(&self, register: &str, related: impl Fn() -> String) -> String {
        let (mut out, mut rest) = (String::with_capacity(self.text.len() + 16), self.text);
        while let Some(at) = memchr::memchr(b'{', rest.as_bytes()) {
            out.push_str(&rest[..at]);
            rest = &rest[at..];
            let (blank, filling) = match rest {
                _ if rest.starts_with("{reg}") => ("{reg}", register),
                _ if rest.starts_with("{related}") => ("{related}", &*related()),
                _ => ("{", "{"),
            };
            out.push_str(filling);
            rest = &rest[blank.len()..];
        }
        out + rest
    }

    pub fn about(&'static self, related: InstId) -> Why {
        Why { reason: self, related: Some(related) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Why {
    pub reason: &'static Reason,
    pub related: Option<InstId>,
}

impl From<&'static Reason> for Why {
    fn from(reason: &'static Reason) -> Self {
        Self { reason, related: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edit {
    Inserted,
    Erased,
    Moved,
    /// Its opcode, or the value of an operand.
    Changed,
    /// These flags were turned on or off.
    Flags(OperandId, RegFlags),
    OperandAdded(OperandId),
    OperandRemoved(OperandId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct JournalEntry {
    pub inst: InstId,
    pub edit: Edit,
    pub why: Why,
}
