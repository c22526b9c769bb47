//! What a person is shown of a function's machine code, at any stage of compilation.

use crate::layout::Layout;
use crate::lower::{Lowered, Lowering, Reference};
use crate::{Bytes, Encoder, Field, RealInst, inline_asm};
use wavemir_isa::{feature, op};
use wavemir_mir::{Diagnostic, Function, InstId, Operand};

/// One encoded instruction.
#[derive(Clone, Debug)]
pub struct Encoded {
    pub format: String,
    pub text: String,
    /// Their number is the instruction's size.
    pub bytes: Bytes,
    /// `false` while a virtual register or a stack slot leaves some bits open. Those are 0.
    pub is_final: bool,
    real: RealInst,
}

#[derive(Clone, Debug)]
pub enum Emitted {
    Code(Encoded),
    /// It takes no space, as `IMPLICIT_DEF`, or it is inline assembly. The text may be empty.
    Text(String),
    /// A pseudo that is not expanded yet, or an opcode that this GPU cannot encode.
    Missing(Diagnostic),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub inst: InstId,
    /// From the start of the function. Instructions that are missing count as empty.
    pub address: u64,
    pub emitted: Emitted,
}

/// The most that one statement of inline assembly can take.
const LONGEST_STATEMENT: u32 = 20;

impl Encoder {
    /// A row for each instruction, in layout order, with branches resolved.
    pub fn listing(&self, function: &Function) -> Vec<Row> {
        let layout = Layout::new(self, function, 0, 0);
        let rows = layout.insts.iter().map(|placed| {
            let emitted = match &placed.lowered {
                Some(lowered) => self.emitted(lowered, Some(layout.bytes_of(placed))),
                None => self.describe(function, placed.id),
            };
            Row { inst: placed.id, address: placed.address, emitted }
        });
        rows.collect()
    }

    /// One instruction alone, so a branch has the offset 0. The encoder's target need not be the
    /// function's: this is how an instruction is shown on another generation. Unlike llc, it refuses
    /// an opcode that the GPU lacks and an immediate that does not fit.
    pub fn describe(&self, function: &Function, id: InstId) -> Emitted {
        let (inst, gpu) = (&function[id], self.gpu.name);
        let lowered = match (Lowering { encoder: self, function, number: 0 }).lower(id) {
            Ok(lowered) => lowered,
            Err(problem) => return Emitted::Missing(problem),
        };
        let overflows = |(index, operand): (usize, &Operand)| {
            operand.imm().filter(|&value| {
                self.field_range(inst.opcode, index).is_some_and(|range| !range.contains(value))
            })
        };
        let message = match inst.explicit().iter().enumerate().find_map(overflows) {
            _ if !self.has_opcode(inst.opcode) => format!("{gpu} has no `{}`", inst.opcode),
            Some(value) => format!("{value} does not fit its field on {gpu}"),
            None => return self.emitted(&lowered, None),
        };
        Emitted::Missing(Diagnostic::error("no-encoding", id, message))
    }

    /// The named fields of an instruction that this encoder listed or described.
    pub fn fields_of(&self, encoded: &Encoded) -> Vec<Field> {
        self.fields_in(&encoded.real, &encoded.bytes)
    }

    /// The most bytes that an instruction can take, wherever it is placed.
    pub fn size_bound(&self, function: &Function, inst: InstId) -> u32 {
        match (Lowering { encoder: self, function, number: 0 }).lower(inst) {
            Ok(Lowered::Code(real, reference)) => {
                let may_be_padded = matches!(reference, Some(Reference::Branch(_)))
                    && self.target.has(feature::OFFSET_3F_BUG);
                self.size(&real) as u32 + if may_be_padded { 4 } else { 0 }
            }
            Ok(Lowered::InlineAsm(text)) => {
                let longest =
                    if self.target.has(feature::NSA_ENCODING) { LONGEST_STATEMENT } else { 8 };
                inline_asm::statements(&text)
                    .map(|line| inline_asm::space(line).unwrap_or(longest))
                    .fold(0, u32::saturating_add)
            }
            Ok(Lowered::Comment(_)) => 0,
            Err(_) if function[inst].opcode == op::COPY => 4,
            Err(_) => function[inst].opcode.size(),
        }
    }

    fn emitted(&self, lowered: &Lowered, placed: Option<&[u8]>) -> Emitted {
        match lowered {
            Lowered::Code(real, reference) => Emitted::Code(Encoded {
                format: self.format(real),
                text: self.text(real),
                bytes: placed.map_or_else(|| self.bytes(real), Bytes::from_slice),
                is_final: !matches!(reference, Some(Reference::Unresolved(_))),
                real: real.clone(),
            }),
            Lowered::Comment(text) if text.is_empty() => Emitted::Text(String::new()),
            Lowered::Comment(text) => Emitted::Text(format!("; {text}")),
            Lowered::InlineAsm(text) => Emitted::Text(text.clone()),
        }
    }
}
