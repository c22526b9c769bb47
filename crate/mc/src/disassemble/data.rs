//! Variables, kernel descriptors and metadata.

use super::kernel;
use super::writer::Writer;
use crate::descriptor;
use crate::elf::{
    R_AMDGPU_ABS32, R_AMDGPU_ABS64, Relocation, Symbol, relocation_size, specifier_of,
};
use crate::expr::{Expr, SymbolRef};
use crate::symbol::{Specifier, quoted};
use std::fmt::{self, Write};
use std::ops::Range;
use wavemir_isa::Os;

const WORDS_IN_LINE: usize = 4;

impl Writer<'_> {
    /// With `defines`, also the symbols in the range and at its end.
    pub(super) fn data(&mut self, section: usize, range: Range<u64>, defines: bool) -> fmt::Result {
        let filled = &self.image.sections[section];
        let end = if defines { range.end + 1 } else { 0 };
        let mut symbols = self.places.symbols_in(section, range.start, end).iter().peekable();
        let mut relocations = filled.relocations_in(range.clone()).iter().peekable();
        let mut at = range.start;
        loop {
            while let Some(symbol) = symbols.next_if(|symbol| symbol.address <= at) {
                match self.descriptor(section, symbol) {
                    Some(text) => {
                        self.write_str(&text)?;
                        at += descriptor::SIZE as u64;
                    }
                    None => self.define(symbol)?,
                }
            }
            while relocations.next_if(|one| one.address < at).is_some() {}
            if at >= range.end {
                return Ok(());
            }
            let stop = symbols.peek().map_or(range.end, |symbol| symbol.address);
            match relocations.next_if(|one| one.address == at) {
                Some(one) if at + relocation_size(one.kind) <= stop => {
                    self.pointer(one)?;
                    at += relocation_size(one.kind);
                }
                _ => {
                    let stop =
                        relocations.peek().map_or(stop, |one| stop.min(one.address.max(at + 1)));
                    self.bytes(
                        filled.bytes.get(at as usize..stop as usize).unwrap_or_default(),
                        stop - at,
                    )?;
                    at = stop;
                }
            }
        }
    }

    fn descriptor(&self, section: usize, symbol: &Symbol) -> Option<String> {
        let (name, at) = (quoted(symbol.name.strip_suffix(".kd")?), symbol.address);
        let size = descriptor::SIZE as u64;
        let is_alone = self.places.symbols_in(section, at, at + size).len() == 1;
        let bytes = self.image.sections[section].bytes.get(at as usize..)?.first_chunk()?;
        let fields = kernel::directives(&self.encoder.target, bytes)?;
        (is_alone && at.is_multiple_of(size) && self.encoder.target.os() == Os::AmdHsa)
            .then(|| format!("\t.amdhsa_kernel {name}\n{fields}\t.end_amdhsa_kernel\n"))
    }

    fn pointer(&mut self, one: &Relocation) -> fmt::Result {
        let (name, offset) = self.places.referent(&one.target, one.addend, 0);
        let specifier = match one.kind {
            R_AMDGPU_ABS32 | R_AMDGPU_ABS64 => None,
            kind => specifier_of(kind),
        };
        let expr = Expr::Symbol(SymbolRef {
            name,
            specifier: specifier.unwrap_or(Specifier::None),
            offset,
        });
        let directive = if relocation_size(one.kind) == 8 { ".quad" } else { ".long" };
        let tail = if specifier == Some(Specifier::None) { "-." } else { "" };
        writeln!(self, "\t{directive} {expr}{tail}")
    }

    /// A section of zeros has a size and no bytes.
    fn bytes(&mut self, bytes: &[u8], size: u64) -> fmt::Result {
        let last = bytes.iter().rposition(|&byte| byte != 0);
        let used = last.map_or(0, |last| (last + 1).next_multiple_of(4).min(bytes.len()));
        let (words, rest) = bytes[..used].as_chunks();
        for line in words.chunks(WORDS_IN_LINE) {
            let words: Vec<_> =
                line.iter().map(|&it| format!("{:#010x}", u32::from_le_bytes(it))).collect();
            writeln!(self, "\t.long {}", words.join(", "))?;
        }
        rest.iter().try_for_each(|byte| writeln!(self, "\t.byte {byte:#04x}"))?;
        match size - used as u64 {
            0 => Ok(()),
            zeros => writeln!(self, "\t.zero {zeros}"),
        }
    }

    pub(super) fn metadata(&mut self) -> fmt::Result {
        for note in self.image.metadata().iter().filter(|note| note.get("amdhsa.version").is_some())
        {
            let mut yaml = String::from("\t.amdgpu_metadata\n---\n");
            note.write_yaml(&mut yaml, 0)?;
            writeln!(self, "{yaml}...\n\t.end_amdgpu_metadata")?;
        }
        Ok(())
    }
}
