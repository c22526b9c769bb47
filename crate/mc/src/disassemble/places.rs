//! Names for the places in an image.

use crate::elf::{Image, Symbol, Target};

pub(super) struct Places<'a> {
    image: &'a Image,
    /// That of the object in its file, which keeps its labels apart.
    number: usize,
    symbols: &'a [Vec<&'a Symbol>],
}

impl<'a> Places<'a> {
    pub fn of(image: &'a Image, symbols: &'a [Vec<&'a Symbol>], number: usize) -> Self {
        Self { image, number, symbols }
    }

    pub fn symbols(&self, section: usize) -> &'a [&'a Symbol] {
        &self.symbols[section]
    }

    /// Those from one offset up to another.
    pub fn symbols_in(&self, section: usize, from: u64, to: u64) -> &'a [&'a Symbol] {
        let all = self.symbols(section);
        let before = |at| all.partition_point(|symbol| symbol.address < at);
        all.get(before(from)..before(to)).unwrap_or_default()
    }

    pub fn lacks_first_symbol(&self, section: usize) -> bool {
        self.symbols(section).first().is_none_or(|first| first.address > 0)
    }

    /// A label that the listing makes up.
    pub fn label(&self, section: usize, offset: u64) -> String {
        let address = self.image.sections[section].address.wrapping_add(offset);
        match self.number {
            0 => format!(".L{section}_{address:x}"),
            number => format!(".L{number}_{section}_{address:x}"),
        }
    }

    /// The last symbol at or before a place, and the distance from it.
    pub fn near(&self, section: usize, offset: i64) -> (String, i64) {
        let all = self.symbols(section);
        match all[..all.partition_point(|it| it.address <= offset.max(0) as u64)].last() {
            Some(symbol) => (symbol.name.clone(), offset.wrapping_sub_unsigned(symbol.address)),
            None => (self.label(section, 0), offset),
        }
    }

    /// What a relocation refers to. `bias` is the part of its addend that is no distance from that.
    pub fn referent(&self, target: &Target, addend: i64, bias: i64) -> (String, i64) {
        match target {
            Target::Symbol(name) => (name.clone(), addend),
            Target::Section(section) => {
                let (name, distance) = self.near(*section, addend.wrapping_sub(bias));
                (name, distance.wrapping_add(bias))
            }
        }
    }
}
