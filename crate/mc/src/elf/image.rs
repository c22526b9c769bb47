//! What an object file holds: the bytes of each section, symbols and relocations.

use super::numbers::*;
use super::sections::Section;
use crate::bits::NOP;
use object::elf::*;
use rustc_hash::FxHashMap;

pub struct Filled {
    pub section: Section,
    /// Of its first byte, in a linked object or a listing. Symbols and relocations count from that byte.
    pub address: u64,
    pub alignment: u64,
    /// Empty in a section of zeros.
    pub bytes: Vec<u8>,
    pub size: u64,
    pub relocations: Vec<Relocation>,
}

pub struct Relocation {
    pub address: u64,
    pub target: Target,
    pub kind: u32,
    pub addend: i64,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Target {
    Symbol(String),
    Section(usize),
}

#[derive(Clone, Copy)]
pub enum Location {
    Section(usize),
    /// One of the `SHN_` numbers.
    Special(u16),
}

/// Its kind, binding and visibility are ELF's `STT_`, `STB_` and `STV_` numbers.
pub struct Symbol {
    pub name: String,
    pub kind: u8,
    pub binding: u8,
    pub visibility: u8,
    /// Whether it is left out of the file unless something refers to it by name.
    pub is_optional: bool,
    pub location: Location,
    /// For one that the linker places, its alignment.
    pub address: u64,
    pub size: u64,
}

#[derive(Default)]
pub struct Image {
    pub os_abi: u8,
    pub abi_version: u8,
    pub flags: u32,
    pub sections: Vec<Filled>,
    /// They include each that a relocation names.
    pub symbols: Vec<Symbol>,
    /// Under HSA a relocation holds its addend. Elsewhere the bytes that it changes do.
    pub has_addends: bool,
}

impl Symbol {
    /// Of no kind and no size, at address 0.
    pub fn new(name: String, binding: u8, location: Location) -> Self {
        let (kind, visibility) = (STT_NOTYPE, STV_DEFAULT);
        Self { name, kind, binding, visibility, is_optional: false, location, address: 0, size: 0 }
    }
}

impl Filled {
    pub fn new(section: Section, size: u64) -> Self {
        let bytes = match section.kind {
            SHT_NOBITS => Vec::new(),
            _ if section.flags & SHF_EXECINSTR != 0 => {
                NOP.into_iter().cycle().take(size as usize).collect()
            }
            _ => vec![0; size as usize],
        };
        Self { section, address: 0, alignment: 1, bytes, size, relocations: Vec::new() }
    }

    pub fn put(&mut self, address: u64, bytes: &[u8], alignment: u64) {
        self.alignment = self.alignment.max(alignment);
        if self.section.kind != SHT_NOBITS {
            self.bytes[address as usize..][..bytes.len()].copy_from_slice(bytes);
        }
    }

    /// Adds bytes at the end, and pads them to whole words.
    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        (self.size, self.alignment) = (self.bytes.len() as u64, self.alignment.max(4));
    }

    pub fn push_words(&mut self, words: &[u32]) {
        words.iter().for_each(|word| self.push(&word.to_le_bytes()));
    }

    /// `owner` ends in a zero.
    pub fn push_note(&mut self, owner: &[u8], kind: u32, body: &[u8]) {
        self.push_words(&[owner.len() as u32, body.len() as u32, kind]);
        self.push(owner);
        self.push(body);
    }

    pub fn relocate(&mut self, address: u64, symbol: &str, kind: u32, addend: i64) {
        let target = Target::Symbol(symbol.into());
        self.relocations.push(Relocation { address, target, kind, addend });
    }
}

impl Image {
    /// The place of each symbol, by its name.
    pub fn places(&self) -> FxHashMap<String, usize> {
        self.symbols.iter().map(|symbol| symbol.name.clone()).zip(0..).collect()
    }

    /// A local symbol is reached through its section, unless the linker may move it within that.
    pub(super) fn settle_relocations(&mut self) {
        let places = self.places();
        let is_mergeable: Vec<bool> =
            self.sections.iter().map(|filled| filled.section.flags & SHF_MERGE != 0).collect();
        for filled in &mut self.sections {
            for relocation in &mut filled.relocations {
                if let Target::Symbol(name) = &relocation.target
                    && let symbol = &self.symbols[places[name]]
                    && let Location::Section(section) = symbol.location
                    && symbol.binding == STB_LOCAL
                    && !is_through_table(relocation.kind)
                    && (!is_mergeable[section] || relocation.addend == 0)
                {
                    relocation.target = Target::Section(section);
                    relocation.addend = relocation.addend.wrapping_add_unsigned(symbol.address);
                }
                let held = if self.has_addends { 0 } else { relocation.addend };
                let (held, size) = match relocation.kind {
                    // A branch counts words, from the one after it.
                    R_AMDGPU_REL16 => (held / 4 - 1, 2),
                    R_AMDGPU_ABS64 | R_AMDGPU_REL64 => (held, 8),
                    _ => (held, 4),
                };
                let place = filled.bytes.iter_mut().skip(relocation.address as usize).take(size);
                place.zip(held.to_le_bytes()).for_each(|(byte, new)| *byte = new);
            }
        }
    }
}

fn is_through_table(kind: u32) -> bool {
    (R_AMDGPU_GOTPCREL..=R_AMDGPU_GOTPCREL32_HI).contains(&kind)
}
