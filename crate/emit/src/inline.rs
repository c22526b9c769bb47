//! Assembles one piece of inline assembly, apart from the code around it.

use object::elf::STB_LOCAL;
use wavemir_mc::assemble::assemble_as;
use wavemir_mc::elf::Location;
use wavemir_mc::{Encoder, Identity};
use wavemir_target::inline_asm;

#[derive(Default)]
pub(crate) struct Piece {
    /// Empty if the text does not assemble by itself, as when it uses a macro of another.
    pub bytes: Vec<u8>,
    /// Whether they are all that it means, wherever it stands.
    pub stands_alone: bool,
}

impl Piece {
    /// With no `room` left for code, it is not assembled.
    pub fn of(text: &str, encoder: &Encoder, room: u64) -> Self {
        if inline_asm::statements(text).next().is_none() {
            return Self { bytes: Vec::new(), stands_alone: true };
        } else if room == 0 {
            return Self::default();
        }
        let mut assembled = assemble_as(text, &Identity::new(encoder, None), &[]);
        let (image, code) = (&assembled.image, &assembled.image.sections[0]);
        if assembled.has_errors() || !code.size.is_multiple_of(4) {
            return Self::default();
        }
        let stands_alone = image.sections.len() == 1
            && code.relocations.is_empty()
            && code.alignment <= 4
            && image.symbols.iter().all(|symbol| {
                symbol.is_optional
                    && symbol.binding == STB_LOCAL
                    && matches!(symbol.location, Location::Section(_))
            });
        Self { bytes: std::mem::take(&mut assembled.image.sections[0].bytes), stands_alone }
    }
}
