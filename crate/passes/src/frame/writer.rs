//! Inserts a run of instructions at one place.

use std::ops::{Deref, DerefMut};

use wavemir_isa::{Opcode, PhysReg};
use wavemir_mir::{At, Cursor, InstId, NewInst, Symbol, Why};

pub struct Writer<'a> {
    cursor: Cursor<'a>,
    at: At,
    location: Option<Symbol>,
}

impl<'a> Writer<'a> {
    pub fn new(cursor: Cursor<'a>, at: At, location: Option<Symbol>) -> Self {
        Self { at: cursor.in_order(at), cursor, location }
    }

    pub fn before(cursor: Cursor<'a>, inst: InstId) -> Self {
        let location = cursor[inst].location;
        Self::new(cursor, At::Before(inst), location)
    }

    /// Goes on at the same place, for another reason.
    pub fn because(&mut self, why: impl Into<Why>) -> Writer<'_> {
        Writer { cursor: self.cursor.because(why), at: self.at, location: self.location }
    }

    pub fn put(&mut self, new: NewInst) -> InstId {
        self.cursor.insert(self.at, new.location(self.location))
    }

    /// The last instruction that was written, if any was.
    pub fn previous(&self) -> Option<InstId> {
        self.cursor.neighbours(self.at).1
    }

    /// The instruction that follows what is written.
    pub fn next(&self) -> Option<InstId> {
        self.cursor.neighbours(self.at).2
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Cursor<'a>;

    fn deref(&self) -> &Cursor<'a> {
        &self.cursor
    }
}

impl DerefMut for Writer<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.cursor
    }
}

/// `result = opcode source, value`
pub fn with_constant(opcode: Opcode, result: PhysReg, source: PhysReg, value: i64) -> NewInst {
    NewInst::new(opcode).def(result).reg(source).imm(value)
}
