//! Questions about the contents of an image.

use super::image::{Filled, Image, Location, Relocation, Symbol};
use super::numbers::NT_AMDGPU_METADATA;
use crate::document::Node;
use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHF_EXECINSTR, SHT_NOBITS, SHT_NOTE};
use object::read::elf::NoteIterator;
use std::ops::Range;

impl Filled {
    pub fn is_code(&self) -> bool {
        self.section.flags & SHF_EXECINSTR != 0 && self.section.kind != SHT_NOBITS
    }

    /// They must be in order of address.
    pub fn relocations_in(&self, range: Range<u64>) -> &[Relocation] {
        let before = |at| self.relocations.partition_point(|one| one.address < at);
        self.relocations.get(before(range.start)..before(range.end)).unwrap_or_default()
    }
}

impl Image {
    /// The section of a linked object that has this address, and the offset in it.
    pub fn locate(&self, address: u64) -> Option<(usize, u64)> {
        let offsets =
            self.sections.iter().map(|filled| (filled, address.wrapping_sub(filled.address)));
        let found = offsets
            .enumerate()
            .find(|(_, (filled, offset))| *offset < filled.size && filled.section.kind != SHT_NOTE);
        found.map(|(section, (_, offset))| (section, offset))
    }

    /// The symbols of each section, in order of address.
    pub fn symbols_by_section(&self) -> Vec<Vec<&Symbol>> {
        let mut lists = vec![Vec::<&Symbol>::new(); self.sections.len()];
        for symbol in &self.symbols {
            if let Location::Section(section) = symbol.location {
                lists[section].push(symbol);
            }
        }
        lists.iter_mut().for_each(|list| list.sort_by_cached_key(|symbol| symbol.address));
        lists
    }

    /// The metadata notes that can be read.
    pub fn metadata(&self) -> Vec<Node> {
        let mut found = Vec::new();
        for filled in self.sections.iter().filter(|filled| filled.section.kind == SHT_NOTE) {
            let notes = NoteIterator::<FileHeader64<LE>>::new(LE, 4, &filled.bytes);
            for note in notes.into_iter().flatten().map_while(Result::ok) {
                if note.name() == b"AMDGPU" && note.n_type(LE) == NT_AMDGPU_METADATA {
                    found.extend(Node::from_message_pack(note.desc()));
                }
            }
        }
        found
    }
}
