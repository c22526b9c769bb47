//! What a person is shown of a function's machine code, at any stage of compilation.

use crate::layout::Layout;
use crate::lower::{Lowered, Reference};
use wavemir_mc::{Bytes, Encoded, Encoder};
use wavemir_mir::{Diagnostic, Function, InstId};

#[derive(Clone, Debug)]
pub enum Emitted {
    Code(Encoded),
    /// Inline assembly, with its operands filled in. Fields that the linker fills are 0.
    Inline {
        text: String,
        bytes: Vec<u8>,
    },
    /// It takes no space, as `IMPLICIT_DEF`, or it is inline assembly that gives no bytes by itself. The text may be empty.
    Text(String),
    /// A pseudo that is not expanded yet, or an instruction that this GPU cannot encode.
    Missing(Diagnostic),
}

#[derive(Clone, Debug)]
pub struct Row {
    pub inst: InstId,
    /// From the start of the function. Instructions that are missing count as empty.
    pub address: u64,
    pub emitted: Emitted,
}

/// A row for each instruction, in layout order, with branches resolved.
pub fn listing(encoder: &Encoder, function: &Function) -> Vec<Row> {
    let layout = Layout::new(encoder, function, 0, 0);
    let rows = layout.insts.iter().filter_map(|placed| {
        let emitted = match &placed.lowered {
            Some(lowered) => emitted(encoder, lowered, layout.bytes_of(placed)),
            None => Emitted::Missing(layout.lowering.lower(placed.id).err()?),
        };
        Some(Row { inst: placed.id, address: placed.address, emitted })
    });
    rows.collect()
}

fn emitted(encoder: &Encoder, lowered: &Lowered, bytes: &[u8]) -> Emitted {
    match lowered {
        Lowered::Code(real, reference) => {
            let is_final = !matches!(reference, Some(Reference::Unresolved(_)));
            Emitted::Code(encoder.encoded(real.clone(), Bytes::from_slice(bytes), is_final))
        }
        Lowered::Comment(text) if text.is_empty() => Emitted::Text(String::new()),
        Lowered::Comment(text) => Emitted::Text(format!("; {text}")),
        Lowered::InlineAsm(text) if bytes.is_empty() => Emitted::Text(text.clone()),
        Lowered::InlineAsm(text) => Emitted::Inline { text: text.clone(), bytes: bytes.into() },
    }
}
