//! Finds the place of a diagnostic in the text that a function was read from or printed to.

use wavemir_mir::parse::text::inst_spans;
use wavemir_mir::print::Spans;
use wavemir_mir::{Function, Place, Span};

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
            self.printed.map(|spans| spans.insts[inst]).or(self.function.map(|f| f[inst].span))
        };
        let span = match place {
            Place::Text(span) => return self.printed.is_none().then_some(span),
            Place::Whole => self.function.filter(|_| self.printed.is_none())?.span,
            Place::Block(block) => {
                self.printed.map_or(self.function?[block].span, |spans| spans.blocks[block])
            }
            Place::Inst(inst) => inst_span(inst)?,
            Place::Operand(inst, index) => {
                let line = inst_span(inst)?;
                let within = |part: &Span| Span {
                    start: line.start + part.start,
                    end: line.start + part.end,
                };
                inst_spans(&self.text[line.range()]).operands.get(index).map_or(line, within)
            }
        };
        (!span.is_empty()).then_some(span)
    }
}
