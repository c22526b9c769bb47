//! A side's text line by line, and where each instruction and operand is in it.

use std::cell::OnceCell;

use wavemir_input::utf16_length;
use wavemir_mir::line::{self, Flags, InstText, OperandText};

use crate::report::{Listing, Place};
use crate::side::Side;

pub struct Lines<'a> {
    pub side: &'a Side,
    pub texts: Vec<&'a str>,
    /// Each instruction's line, read when it is first asked for.
    read: Vec<OnceCell<Option<InstText>>>,
    /// Then a column is a byte, and need not be counted for each of a line's operands.
    is_ascii: bool,
}

impl<'a> Lines<'a> {
    pub fn new(side: &'a Side) -> Self {
        let read = side.lines.iter().map(|_| OnceCell::new()).collect();
        Self { side, texts: side.text.lines().collect(), read, is_ascii: side.text.is_ascii() }
    }

    pub fn listing(&self) -> Listing {
        let side = self.side;
        let (mut insts, mut sources) = (vec![0; self.texts.len()], vec![0; self.texts.len()]);
        for ((inst, &line), &source) in side.frame.insts.iter().zip(&side.lines).zip(&side.sources)
        {
            insts[line as usize] = inst.lineage;
            sources[line as usize] = source;
        }
        Listing { text: side.text.clone(), insts, sources }
    }

    pub fn line_of(&self, inst: u32) -> u32 {
        self.side.lines[inst as usize]
    }

    fn inst(&self, inst: u32) -> Option<(&'a str, &InstText)> {
        let text = self.texts[self.line_of(inst) as usize];
        Some((text, self.read[inst as usize].get_or_init(|| line::instruction(text)).as_ref()?))
    }

    fn operand(&self, operand: u32) -> Option<(&'a str, &OperandText)> {
        let inst = self.side.frame.operands[operand as usize].inst;
        let (text, read) = self.inst(inst)?;
        let first = self.side.frame.insts[inst as usize].operands.start;
        Some((text, read.operands.get((operand - first) as usize)?))
    }

    pub fn opcode(&self, inst: u32) -> &'a str {
        if self.side.is_assembly {
            return self.texts[self.line_of(inst) as usize]
                .split_whitespace()
                .next()
                .unwrap_or_default();
        }
        self.inst(inst).map_or("", |(text, read)| &text[read.opcode.clone()])
    }

    /// The first register that the instruction defines.
    pub fn result(&self, inst: u32) -> Option<&'a str> {
        let (text, read) = self.inst(inst)?;
        let result = read.operands.iter().find(|operand| operand.flags.contains(Flags::DEF))?;
        Some(&text[result.value()])
    }

    /// With its sub-register.
    pub fn register(&self, operand: u32) -> Option<&'a str> {
        self.operand(operand).map(|(text, found)| &text[found.value()])
    }

    pub fn is_def(&self, operand: u32) -> bool {
        self.side.frame.operands[operand as usize].flags.contains(Flags::DEF)
    }

    pub fn place_of(&self, operand: u32) -> Option<Place> {
        let facts = &self.side.frame.operands[operand as usize];
        let (text, found) = self.operand(operand)?;
        let before = &text[..found.span.start];
        let start = if self.is_ascii { before.len() as u32 } else { utf16_length(before) };
        Some(Place {
            line: self.line_of(facts.inst),
            start,
            end: start + utf16_length(&text[found.span.clone()]),
            inst: self.side.frame.insts[facts.inst as usize].lineage,
            operand: facts.lineage,
        })
    }

    /// The words of an instruction but for its flags and implicit operands, which have rows of
    /// their own.
    pub fn skeleton(&self, inst: u32) -> Vec<&'a str> {
        let Some((text, read)) = self.inst(inst) else { return Vec::new() };
        let explicit = read.operands.iter().filter(|it| !it.flags.contains(Flags::IMPLICIT));
        let before_opcode = text[..read.opcode.end].rsplit('=').next().unwrap_or_default();
        // A read shows a class only for want of a definition, which is no change of its own.
        let parts = explicit.map(|operand| match operand.flags.contains(Flags::DEF) {
            true => &text[operand.span.clone()],
            false => &text[operand.span.start..operand.value().end],
        });
        let parts = parts.chain([before_opcode, &text[read.memory.clone()]]);
        let has_row = |word: &str| line::flag_of_word(word).is_some_and(|flag| !flag.is_empty());
        parts.flat_map(str::split_ascii_whitespace).filter(|word| !has_row(word)).collect()
    }
}
