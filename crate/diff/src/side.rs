//! A frame with its text.

use wavemir_input::{byte_at, utf16_length};
use wavemir_mir::line;

use crate::frame::Frame;
use crate::report::Place;

#[derive(Clone, Default)]
pub struct Side {
    pub frame: Frame,
    /// The function's body.
    pub text: String,
    /// The line of `text` that each instruction is on.
    pub lines: Vec<u32>,
    /// The line of the user's input that each instruction came from, counted from 1, or 0.
    pub sources: Vec<u32>,
    /// Whether the text is assembly. Its frame then has no operands.
    pub is_assembly: bool,
}

impl Side {
    /// The index of the instruction with this lineage.
    pub fn find(&self, lineage: u32) -> Option<usize> {
        self.frame.insts.iter().position(|inst| inst.lineage == lineage)
    }

    /// The lineage of the register operand at a column of an instruction's line.
    pub fn operand_at(&self, inst: usize, column: usize) -> Option<u32> {
        let text = self.text.lines().nth(self.lines[inst] as usize)?;
        let column = byte_at(text, u32::try_from(column).ok()?);
        let index = line::instruction(text)?.operands.iter().position(|it| it.span.end > column)?;
        let operand = self.frame.operands[self.frame.operands_of(inst)].get(index)?;
        operand.register.map(|_| operand.lineage)
    }

    /// Where the register of the operand with this lineage is.
    pub fn place_of(&self, lineage: u32) -> Option<Place> {
        let index = self.frame.operands.iter().position(|operand| operand.lineage == lineage)?;
        let inst = self.frame.operands[index].inst as usize;
        let text = self.text.lines().nth(self.lines[inst] as usize)?;
        let nth = index - self.frame.operands_of(inst).start;
        let register = line::instruction(text)?.operands.get(nth)?.register.clone();
        (!register.is_empty()).then(|| Place {
            line: self.lines[inst],
            start: utf16_length(&text[..register.start]),
            end: utf16_length(&text[..register.end]),
            inst: self.frame.insts[inst].lineage,
            operand: lineage,
        })
    }
}
