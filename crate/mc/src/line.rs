//! An instruction as a line of a listing, with its bytes in a comment.

use crate::encoder::Encoder;
use crate::expr::Expr;
use crate::inst::{Inst, Operand};
use crate::symbol::Specifier;
use crate::term::Term;
use std::fmt::Write;
use wavemir_isa::OperandType;

const COMMENT_COLUMN: usize = 40;

/// The bytes of an instruction that layout or the linker fills.
#[derive(Clone, Copy)]
pub(crate) struct Gap {
    pub offset: usize,
    /// 2 for the distance of a branch, and 4 for a literal.
    pub size: usize,
    /// Whether it counts from its own address.
    pub is_relative: bool,
}

impl Encoder {
    pub(crate) fn gap(&self, inst: &Inst) -> Option<Gap> {
        let index = inst.operands.iter().position(|value| matches!(value, Operand::Expr(_)))?;
        let is_relative = match inst.expr()? {
            Expr::Symbol(symbol) => !is_absolute(symbol.specifier),
            Expr::Term(term) => is_relative(term),
            Expr::Distance { .. } => false,
            Expr::Opaque(_) => return None,
        };
        match self.symbol_offset(inst) {
            Some(offset) => Some(Gap { offset, size: 4, is_relative }),
            None => (inst.operand_type(index) == OperandType::PcRelative).then_some(Gap {
                offset: 0,
                size: 2,
                is_relative: true,
            }),
        }
    }

    /// As LLVM prints it. `bytes` are shown with `A` for each that a fixup fills.
    pub fn write_line(&self, out: &mut String, inst: &Inst, bytes: Option<&[u8]>) {
        const DIGITS: &[u8; 16] = b"0123456789abcdef";
        const BLANKS: &str = "                                        ";
        out.push('\t');
        let start = out.len();
        self.write_text(out, inst);
        let Some(bytes) = bytes else { return out.push('\n') };
        // LLVM does not count the tab.
        let column = out.len() - start;
        *out += &BLANKS[..COMMENT_COLUMN.saturating_sub(column).max(1)];
        *out += "; encoding: [";
        let gap = self.gap(inst);
        let open = gap.map_or(0..0, |gap| gap.offset..gap.offset + gap.size);
        for (at, &byte) in bytes.iter().enumerate() {
            if open.contains(&at) {
                *out += "A,";
            } else {
                let [high, low] =
                    [byte >> 4, byte & 15].map(|it| char::from(DIGITS[usize::from(it)]));
                out.extend(['0', 'x', high, low, ',']);
            }
        }
        out.pop();
        *out += "]\n";
        if let Some((gap, value)) = gap.zip(inst.expr()) {
            let kind = match gap.size {
                2 => "fixup_si_sopp_br",
                _ if gap.is_relative => "FK_PCRel_4",
                _ => "FK_Data_4",
            };
            let offset = gap.offset;
            // Writing to a string cannot fail.
            let _ = writeln!(
                out,
                "{BLANKS};   fixup A - offset: {offset}, value: {value}, kind: {kind}"
            );
        }
    }
}

fn is_absolute(specifier: Specifier) -> bool {
    matches!(specifier, Specifier::Abs32Lo | Specifier::Abs32Hi | Specifier::Abs64)
}

/// A symbol in a literal stands for its distance from there, unless something is subtracted.
fn is_relative(term: &Term) -> bool {
    match term {
        Term::Symbol(_, specifier) => !is_absolute(*specifier),
        Term::Unary(_, term) => is_relative(term),
        Term::Binary(operator, terms) => operator.mark != "-" && terms.iter().any(is_relative),
        Term::Number(_) | Term::Call(..) => false,
    }
}
