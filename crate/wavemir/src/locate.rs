//! Finds the place of a diagnostic in the text that a function was read from or printed to.

use wavemir_isa::PhysReg;
use wavemir_mir::print::Spans;
use wavemir_mir::{Function, Place, Span, line};

#[derive(Clone, Copy)]
pub struct Locator<'a> {
    pub text: &'a str,
    pub function: Option<&'a Function>,
    /// Where the function was printed in `text`. `None` if it was read from it.
    pub printed: Option<&'a Spans>,
}

impl Locator<'_> {
    /// `None` for a place that the text does not show.
    pub fn find(&self, place: Place) -> Option<Span> {
        let inst_span = |inst| {
            self.printed
                .map(|spans| spans.insts[inst])
                .or(self.function.map(|f| f.inst_notes(inst).span))
        };
        let span = match place {
            Place::Text(span) => return self.printed.is_none().then_some(span),
            Place::Whole => self.function.filter(|_| self.printed.is_none())?.span,
            Place::Block(block) => {
                self.printed.map_or(self.function?[block].span, |spans| spans.blocks[block])
            }
            Place::Inst(inst) => inst_span(inst)?,
            Place::Operand(inst, index)
                if self.printed.is_none() && self.function?.lifted.is_some() =>
            {
                let (whole, operand) = (inst_span(inst)?, self.function?[inst].operands.get(index));
                operand
                    .and_then(|it| self.register_in(whole, it.phys()?, it.is_def()))
                    .unwrap_or(whole)
            }
            Place::Operand(inst, index) => {
                let whole = inst_span(inst)?;
                let (start, parts) =
                    (whole.start as usize, line::instruction(&self.text[whole.range()]));
                let operand = parts.as_ref().and_then(|parts| parts.operands.get(index));
                operand.map_or(whole, |it| Span::new(start + it.span.start, start + it.span.end))
            }
        };
        (!span.is_empty()).then_some(span)
    }

    /// Where a statement of assembly names a register. Results come first there.
    fn register_in(&self, statement: Span, register: PhysReg, is_result: bool) -> Option<Span> {
        let (text, mut name) = (&self.text[statement.range()], String::new());
        wavemir_mc::write_register(&mut name, register).ok()?;
        let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
        let mut starts = text.match_indices(&name).map(|it| it.0).filter(|&at| {
            !text[..at].ends_with(is_word) && !text[at + name.len()..].starts_with(is_word)
        });
        let start =
            statement.start as usize + if is_result { starts.next()? } else { starts.last()? };
        Some(Span::new(start, start + name.len()))
    }
}
