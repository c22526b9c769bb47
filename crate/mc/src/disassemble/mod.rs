//! A code object as assembly, which the assembler reads back to the same code.
//!
//! Symbols and branch targets become labels, relocations become expressions, and each instruction
//! has its address in a comment. What the linker has resolved gets its symbol back.

mod code;
mod data;
mod kernel;
mod places;
mod target;
mod writer;

use crate::decode::Decoder;
use crate::elf::{self, Location, Names, SHN_AMDGPU_LDS, Symbol};
use crate::read::Reader;
use crate::symbol::quoted;
use object::elf::*;
use places::Places;
use std::fmt::{self, Write};
use writer::{MAX_TEXT_BYTES, Writer};

pub use code::stated_address;
pub use target::Selection;

/// Takes an ELF file or an offload bundle. The objects that a bundle has for one GPU make one text.
pub fn disassemble(file: &[u8], selection: Selection) -> Result<String, String> {
    let (objects, others) = target::select(elf::code_objects(file)?, selection)?;
    let (mut out, mut names) = (String::new(), Names::default());
    if !others.is_empty() {
        out += &format!("; The file also has code for {}.\n", others.join(", "));
    }
    let too_large =
        |_| format!("its listing is larger than the limit of {} MiB", MAX_TEXT_BYTES >> 20);
    let mut tables = None;
    for (number, object) in objects.into_iter().enumerate() {
        let image = elf::load(object, &mut names)?;
        let (decoder, reader) = match &mut tables {
            Some(made) => made,
            unmade => {
                let encoder = target::write_heading(&mut out, &image, selection.features)?;
                unmade.insert((Decoder::new(encoder), Reader::new(encoder)))
            }
        };
        let symbols = image.symbols_by_section();
        let places = Places::of(&image, &symbols, number);
        let mut writer = Writer {
            out: &mut out,
            image: &image,
            encoder: decoder.encoder(),
            decoder,
            reader,
            places,
        };
        writer.object().map_err(too_large)?;
    }
    Ok(out)
}

impl Writer<'_> {
    fn object(&mut self) -> fmt::Result {
        let image = self.image;
        let mut order: Vec<usize> = (0..image.sections.len()).collect();
        order.retain(|&index| image.sections[index].section.kind != SHT_NOTE);
        order.sort_by_cached_key(|&index| !image.sections[index].is_code());
        order.into_iter().try_for_each(|index| self.section(index))?;
        for symbol in &image.symbols {
            let (name, Symbol { size, address, .. }) = (quoted(&symbol.name), symbol);
            match symbol.location {
                Location::Special(SHN_AMDGPU_LDS) => {
                    writeln!(self, "\t.amdgpu_lds {name}, {size}, {address}")?
                }
                Location::Special(SHN_COMMON) => {
                    writeln!(self, "\t.comm {name}, {size}, {address}")?
                }
                _ => {}
            }
        }
        self.metadata()
    }

    fn section(&mut self, index: usize) -> fmt::Result {
        let filled = &self.image.sections[index];
        if filled.size == 0 && self.places.symbols(index).is_empty() {
            return Ok(());
        }
        let flags = [(SHF_WRITE, "w"), (SHF_EXECINSTR, "x")];
        let flags: String =
            flags.iter().filter(|it| filled.section.flags & it.0 != 0).map(|it| it.1).collect();
        let kind = if filled.section.kind == SHT_NOBITS { "nobits" } else { "progbits" };
        match &*filled.section.name {
            ".text" if filled.is_code() => writeln!(self, "\t.text")?,
            name => writeln!(self, "\t.section {},\"a{flags}\",@{kind}", quoted(name))?,
        }
        writeln!(self, "\t.p2align {}", filled.alignment.trailing_zeros().min(12))?;
        if self.places.lacks_first_symbol(index) {
            let label = self.places.label(index, 0);
            writeln!(self, "{label}:")?;
        }
        if filled.is_code() { self.code(index) } else { self.data(index, 0..filled.size, true) }
    }
}
