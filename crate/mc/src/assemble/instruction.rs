//! A statement that is an instruction.

use super::assembled::Problem;
use super::state::{FixupKind, Outcome, State};
use super::symbols::{Meaning, Place};
use super::tables::refuse_early;
use crate::bits::NOP;
use crate::expr::Expr;
use crate::inst::{Inst, Operand};
use crate::lexer::SyntaxError;
use crate::read::{Reader, cut_double};
use std::ops::Range;
use wavemir_isa::{OpcodeMap, RegFile, feature};

/// `span` is the part of the statement that follows its labels.
pub(super) fn assemble(
    state: &mut State,
    reader: &Reader,
    statement: &str,
    span: Range<usize>,
) -> Outcome {
    let shifted = |error: SyntaxError| {
        SyntaxError::new(span.start + error.span.start..span.start + error.span.end, error.message)
    };
    refuse_early(reader, &statement[span.clone()], state.problems.len()).map_err(shifted)?;
    let symbols = |name: &str| state.symbols.constant(name);
    let mut inst = reader.instruction(&statement[span.clone()], &symbols).map_err(shifted)?;
    if let Some(SyntaxError { span, message }) =
        cut_double(&statement[span.clone()], &inst).map(shifted)
    {
        state.problems.push(Problem { span: state.in_text(span), message, is_warning: true });
    }
    count_registers(state, &inst);

    let mut formula = Vec::new();
    for operand in &mut inst.operands {
        if let Operand::Expr(expr) = operand
            && let Expr::Term(term) = &mut **expr
        {
            // All symbolic operands share one literal.
            formula.clear();
            state.bind(term, &mut formula, &span)?;
        }
    }
    let (place, mut bytes) = (state.here(), state.encoder.bytes(&inst));
    let gap = state.encoder.gap(&inst);
    if gap.is_none() && !formula.is_empty() {
        return Err(SyntaxError::new(
            span,
            "this instruction has no room for a value that is not known yet",
        ));
    }
    if let Some(echo) = &mut state.echo {
        state.encoder.write_line(echo, &inst, state.shows_encoding.then_some(&bytes));
    }
    if gap.is_some() && state.padded_branches.contains(&state.fixups.len()) {
        bytes.extend(NOP);
    }
    state.repeat(&bytes, 1, span.clone())?;
    if let Some(gap) = gap {
        let kind = match gap.size {
            2 => FixupKind::Branch {
                can_be_padded: state.encoder.target.has(feature::OFFSET_3F_BUG)
                    && inst.opcode.map(OpcodeMap::SOPPWithRelaxation).is_some(),
            },
            _ if gap.is_relative => FixupKind::Relative,
            size => FixupKind::Data { size },
        };
        let place = place.map(|place| Place { offset: place.offset + gap.offset as u64, ..place });
        state.add_fixup(place, kind, formula, span.clone());
    }
    state.note_placed(place, span, true);
    Ok(())
}

fn count_registers(state: &mut State, inst: &Inst) {
    for operand in &inst.operands {
        let Operand::Reg(reg) = *operand else { continue };
        let counter = match reg.file() {
            RegFile::Sgpr => state.register_counters[0],
            RegFile::Vgpr => state.register_counters[1],
            _ => continue,
        };
        if let Meaning::Number(count) = &mut state.symbols.entries[counter].meaning {
            *count = (*count).max((reg.number() + reg.dwords().max(1)).into());
        }
    }
}
