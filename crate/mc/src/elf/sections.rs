//! The sections of a file.

use crate::symbol::quoted;
use object::elf::*;
use rustc_hash::FxHashMap;

/// What a symbol holds, as far as that decides its section.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Code,
    ReadOnly,
    /// Read-only, in pieces of this size that the linker may share.
    Mergeable(u64),
    String {
        width: u64,
        alignment: u64,
    },
    /// Read-only once the loader has filled in its addresses.
    Relocated,
    Writable,
    Zeroed,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: String,
    pub kind: u32,
    pub flags: u32,
    pub entry_size: u64,
    /// The linker keeps one copy of each group.
    pub group: Option<String>,
}

impl Section {
    /// As assembly writes flags, in its order.
    pub(crate) const FLAG_LETTERS: [(u32, char); 8] = [
        (SHF_ALLOC, 'a'),
        (SHF_EXCLUDE, 'e'),
        (SHF_EXECINSTR, 'x'),
        (SHF_WRITE, 'w'),
        (SHF_MERGE, 'M'),
        (SHF_STRINGS, 'S'),
        (SHF_GROUP, 'G'),
        (SHF_GNU_RETAIN, 'R'),
    ];
    pub(crate) const KIND_NAMES: [(u32, &str); 8] = [
        (SHT_PROGBITS, "progbits"),
        (SHT_NOBITS, "nobits"),
        (SHT_NOTE, "note"),
        (SHT_INIT_ARRAY, "init_array"),
        (SHT_FINI_ARRAY, "fini_array"),
        (SHT_PREINIT_ARRAY, "preinit_array"),
        (0x6fff_4c01, "llvm_linker_options"),
        (SHT_LLVM_DEPENDENT_LIBRARIES, "llvm_dependent_libraries"),
    ];

    pub fn new(name: &str, kind: u32, flags: u32) -> Self {
        Self { name: name.into(), kind, flags, entry_size: 0, group: None }
    }

    pub fn usual(content: Content) -> Self {
        let (name, flags, entry_size) = match content {
            Content::Code => (".text".into(), SHF_EXECINSTR, 0),
            Content::ReadOnly => (".rodata".into(), 0, 0),
            Content::Mergeable(size) => (format!(".rodata.cst{size}"), SHF_MERGE, size),
            Content::String { width, alignment } => {
                (format!(".rodata.str{width}.{alignment}"), SHF_MERGE | SHF_STRINGS, width)
            }
            Content::Relocated => (".data.rel.ro".into(), SHF_WRITE, 0),
            Content::Writable => (".data".into(), SHF_WRITE, 0),
            Content::Zeroed => (".bss".into(), SHF_WRITE, 0),
        };
        let kind = if content == Content::Zeroed { SHT_NOBITS } else { SHT_PROGBITS };
        Self { name, kind, flags: flags | SHF_ALLOC, entry_size, group: None }
    }

    pub fn in_group(self, group: Option<String>) -> Self {
        Self { flags: self.flags | if group.is_some() { SHF_GROUP } else { 0 }, group, ..self }
    }

    /// Some names bring their own kind. The error completes a sentence about what is in it.
    pub fn renamed(self, name: &str) -> Result<Self, String> {
        let is = |family| is_of(name, family);
        let (kind, flags) = match name {
            _ if is(".tdata") || is(".tbss") || is(".llvm") || is(".symtab") || is(".strtab") => {
                return Err(format!("is in the section `{name}`, which is not supported"));
            }
            _ if is(".bss") || is(".sbss") => {
                return Ok(Self { name: name.into(), ..Self::usual(Content::Zeroed) });
            }
            _ if is(".AMDGPU.comment") => return Ok(Self::new(name, SHT_PROGBITS, 0)),
            _ => (Self::by_name(name).kind, self.flags),
        };
        Ok(Self { name: name.into(), kind, flags, ..self })
    }

    /// What assembly makes of a name alone.
    pub fn by_name(name: &str) -> Self {
        const DATA: u32 = SHF_ALLOC | SHF_WRITE;
        let is = |family| is_of(name, family);
        let (kind, flags) = match name {
            _ if is(".text") || name == ".init" || name == ".fini" => {
                (SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR)
            }
            _ if is(".rodata") => (SHT_PROGBITS, SHF_ALLOC),
            _ if is(".data") => (SHT_PROGBITS, DATA),
            _ if is(".bss") => (SHT_NOBITS, DATA),
            _ if is(".init_array") => (SHT_INIT_ARRAY, DATA),
            _ if is(".fini_array") => (SHT_FINI_ARRAY, DATA),
            _ if is(".preinit_array") => (SHT_PREINIT_ARRAY, DATA),
            _ if name.starts_with(".note") => (SHT_NOTE, 0),
            _ => (SHT_PROGBITS, 0),
        };
        Self::new(name, kind, flags)
    }

    /// The directive that enters it. `unique` tells it from others of its name.
    pub fn directive(&self, unique: Option<i64>) -> String {
        if matches!(&*self.name, ".text" | ".data")
            && unique.is_none()
            && *self == Self::by_name(&self.name)
        {
            return self.name.clone();
        }
        let set = Self::FLAG_LETTERS.into_iter().filter(|(flag, _)| self.flags & flag != 0);
        let flags: String = set.map(|(_, letter)| letter).collect();
        let kind =
            Self::KIND_NAMES.iter().find(|it| it.0 == self.kind).map_or("progbits", |it| it.1);
        let mut text = format!(".section\t{},\"{flags}\",@{kind}", quoted(&self.name));
        if self.entry_size > 0 {
            text += &format!(",{}", self.entry_size);
        }
        text.extend(self.group.as_ref().map(|group| format!(",{},comdat", quoted(group))));
        text.extend(unique.map(|number| format!(",unique,{number}")));
        text
    }
}

fn is_of(name: &str, family: &str) -> bool {
    name.strip_prefix(family).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// In order of first use, each with the bytes that it holds so far.
#[derive(Default)]
pub struct Sections {
    pub list: Vec<Section>,
    pub sizes: Vec<u64>,
    places: FxHashMap<Section, usize>,
}

impl Sections {
    pub fn add(&mut self, section: Section) -> usize {
        *self.places.entry(section).or_insert_with_key(|section| {
            self.list.push(section.clone());
            self.sizes.push(0);
            self.list.len() - 1
        })
    }

    /// Makes room at the end of a section, and returns the address.
    pub fn reserve(&mut self, section: usize, size: u64, alignment: u64) -> u64 {
        let address = self.sizes[section].next_multiple_of(alignment);
        self.sizes[section] = address + size;
        address
    }

    /// The bytes that take space in the file.
    pub fn stored_size(&self) -> u64 {
        let all = self.list.iter().zip(&self.sizes);
        all.filter(|(section, _)| section.kind != SHT_NOBITS).map(|(_, size)| size).sum()
    }
}
