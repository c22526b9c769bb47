//! Text to an instruction: the printer's templates, read backwards.
//!
//! A statement is first split into operands, whatever its mnemonic. Each form of the mnemonic is then
//! tried on them, the shortest encoding first.

mod constants;
mod form;
mod keywords;
mod matching;
mod mismatch;
mod mnemonics;
mod packed;
mod registers;
mod settings;
mod values;
mod wording;
mod written;

use crate::encoder::Encoder;
use crate::inst::Inst;
use crate::lexer::{SyntaxError, Tokens};
use crate::term::Symbols;
pub(crate) use constants::cut_double;
use mismatch::Mismatch;
use mnemonics::Mnemonics;
use wavemir_isa::Kind;

/// Reads instructions for one target. Making one takes a millisecond or two, so keep it.
pub struct Reader {
    encoder: Encoder,
    mnemonics: Mnemonics,
}

impl Reader {
    pub fn new(encoder: Encoder) -> Self {
        Self { encoder, mnemonics: Mnemonics::new(encoder) }
    }

    pub(crate) fn knows(&self, mnemonic: &str) -> bool {
        self.mnemonics.forms(mnemonic).next().is_some()
    }

    /// Reads one statement without its labels. An error's span is within the statement.
    pub fn instruction(&self, statement: &str, symbols: Symbols) -> Result<Inst, SyntaxError> {
        let mut tokens = Tokens::new(statement);
        let place = tokens.span();
        let mnemonic = tokens.name("an instruction")?;
        let mut forms = self.mnemonics.forms(mnemonic).peekable();
        let Some(is_image) = forms.peek().map(|form| form.encoding.opcode.is(Kind::IMAGE)) else {
            return Err(SyntaxError::new(place, self.mnemonics.why_not(mnemonic)));
        };
        let symbols = |name: &str| symbols(name).or_else(|| keywords::version_part(name));
        let operands = written::read_all(&self.encoder, &mut tokens, &symbols, is_image)?;
        let mut closest: Option<Mismatch> = None;
        for form in forms {
            match matching::fit(&self.encoder, form, &operands) {
                Ok(inst) => return Ok(inst),
                Err(next)
                    if closest.as_ref().is_none_or(|it| next.is_closer_than(it, &operands)) =>
                {
                    closest = Some(next);
                }
                Err(_) => {}
            }
        }
        let closest = closest.expect("a mnemonic has a form");
        let span = operands.get(closest.at).map_or(place, |operand| operand.span.clone());
        Err(SyntaxError::new(span, wording::explain(&self.encoder, closest, &operands)))
    }
}
