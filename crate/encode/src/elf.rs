//! A module as a relocatable ELF file.

use crate::descriptor::ENTRY_OFFSET;
use crate::layout::{NOP, Relocation};
use crate::metadata::Node;
use crate::program::{Binding, Home, Program, visibility};
use rustc_hash::FxHashMap;
use wavemir_isa::{Feature, Os, Target, feature};

const HEADER_SIZE: usize = 64;
const ENTRY_SIZE: u64 = 24;
const MACHINE_AMDGPU: u64 = 224;
const METADATA_NOTE: u64 = 32;

// Kinds of section, and their flags.
const PROGRAM_BITS: u32 = 1;
const SYMBOLS: u32 = 2;
const STRINGS: u32 = 3;
const RELOCATIONS: u32 = 4;
const NOTE: u32 = 7;
const NO_BITS: u32 = 8;
const WRITE: u64 = 1;
const ALLOCATE: u64 = 2;
const EXECUTE: u64 = 4;
const INFO_IS_SECTION: u64 = 0x40;

// The sections that every file has, by index.
const STRTAB: usize = 1;
const SYMTAB: usize = 2;
const TEXT: usize = 3;
const RODATA: usize = 4;
const DATA: usize = 5;
const BSS: usize = 6;
const IN_LDS: usize = 0xff00;

// Kinds of symbol, and of relocation.
const OBJECT: u8 = 1;
const FUNCTION: u8 = 2;
const ABSOLUTE_64: u32 = 3;
const RELATIVE_64: u32 = 5;
const ABSOLUTE_32: u32 = 6;

#[derive(Default)]
struct Section {
    name: String,
    kind: u32,
    flags: u64,
    alignment: u64,
    /// The `link` and `info` of its header.
    links: [usize; 2],
    bytes: Vec<u8>,
    /// Of a section without bytes.
    zeros: u64,
    relocations: Vec<Relocation>,
}

impl Section {
    fn new(name: &str, kind: u32, flags: u64, alignment: u64) -> Self {
        Self { name: name.into(), kind, flags, alignment, ..Self::default() }
    }

    /// Returns the address. What `bytes` lacks of `size` is zeros.
    fn append(&mut self, bytes: &[u8], size: u64, alignment: u64) -> u64 {
        self.alignment = self.alignment.max(alignment);
        let address = (self.bytes.len() as u64 + self.zeros).next_multiple_of(alignment);
        if self.kind == NO_BITS {
            self.zeros = address + size;
        } else {
            self.bytes.resize(address as usize, 0);
            self.bytes.extend(bytes);
            self.bytes.resize((address + size) as usize, 0);
        }
        address
    }

    fn pad_with(&mut self, word: [u8; 4], end: u64) {
        self.bytes.extend(word.repeat((end as usize - self.bytes.len()) / 4));
    }
}

struct Symbol {
    name: String,
    binding: Binding,
    kind: u8,
    visibility: Option<(&'static str, u8)>,
    section: usize,
    address: u64,
    size: u64,
}

/// Appends each value in so many bytes.
fn put(out: &mut Vec<u8>, fields: &[(u64, usize)]) {
    for &(value, size) in fields {
        out.extend(&value.to_le_bytes()[..size]);
    }
}

pub(crate) fn write(program: &Program<'_>) -> Vec<u8> {
    let mut file = File {
        sections: vec![
            Section::default(),
            Section::new(".strtab", STRINGS, 0, 1),
            Section::new(".symtab", SYMBOLS, 0, 8),
            Section::new(".text", PROGRAM_BITS, ALLOCATE | EXECUTE, 4),
            Section::new(".rodata", PROGRAM_BITS, ALLOCATE, 1),
            Section::new(".data", PROGRAM_BITS, ALLOCATE | WRITE, 1),
            Section::new(".bss", NO_BITS, ALLOCATE | WRITE, 1),
        ],
        symbols: Vec::new(),
    };
    file.sections[STRTAB].bytes.push(0);
    file.add_code(program);
    file.add_variables(program);
    for name in program.undefined_symbols() {
        let keywords = program.keywords(name);
        let (binding, visibility) =
            (keywords.map_or(Binding::Global, Binding::of), keywords.and_then(visibility));
        let binding = if binding == Binding::Weak { binding } else { Binding::Global };
        file.symbols.push(Symbol {
            name: name.into(),
            binding,
            kind: 0,
            visibility,
            section: 0,
            address: 0,
            size: 0,
        });
    }
    file.sections.extend(Node::of(program).map(|metadata| note(&metadata)));
    file.add_tables();
    file.finish(program)
}

fn note(metadata: &Node) -> Section {
    const OWNER: &[u8] = b"AMDGPU\0";
    let (mut section, mut body) = (Section::new(".note", NOTE, ALLOCATE, 4), Vec::new());
    metadata.write_message_pack(&mut body);
    put(&mut section.bytes, &[(OWNER.len() as u64, 4), (body.len() as u64, 4), (METADATA_NOTE, 4)]);
    for part in [OWNER, &body] {
        section.append(part, part.len().next_multiple_of(4) as u64, 4);
    }
    section
}

struct File {
    sections: Vec<Section>,
    symbols: Vec<Symbol>,
}

impl File {
    fn add_code(&mut self, program: &Program<'_>) {
        for routine in &program.routines {
            let (layout, binding) = (&routine.layout, Binding::of(routine.keywords()));
            let (text, size) = (&mut self.sections[TEXT], layout.bytes.len() as u64);
            text.pad_with(NOP, layout.start);
            let address = text.append(&layout.bytes, size, layout.alignment);
            text.alignment = text.alignment.max(layout.largest_block_alignment());
            text.relocations.extend(layout.relocations.iter().cloned());
            let name = routine.symbol.clone();
            self.symbols.push(Symbol {
                name,
                binding,
                kind: FUNCTION,
                visibility: routine.visibility(),
                section: TEXT,
                address,
                size,
            });

            let Some(descriptor) = &routine.descriptor else { continue };
            let (rodata, name) = (&mut self.sections[RODATA], format!("{}.kd", routine.symbol));
            let address = rodata.append(&descriptor.bytes, 64, 64);
            let (symbol, addend) = (routine.symbol.clone(), ENTRY_OFFSET as i64);
            rodata.relocations.push(Relocation {
                address: address + ENTRY_OFFSET,
                symbol,
                kind: RELATIVE_64,
                addend,
            });
            let visibility = visibility(routine.keywords());
            self.symbols.push(Symbol {
                name,
                binding,
                kind: OBJECT,
                visibility,
                section: RODATA,
                address,
                size: 64,
            });
        }
        if let Some((alignment, count, word)) = program.code_end() {
            let text = &mut self.sections[TEXT];
            text.alignment = text.alignment.max(alignment);
            text.pad_with(
                word.to_le_bytes(),
                (text.bytes.len() as u64).next_multiple_of(alignment) + 4 * count as u64,
            );
        }
    }

    fn add_variables(&mut self, program: &Program<'_>) {
        for variable in &program.variables {
            let section = match variable.home {
                Home::ReadOnly => RODATA,
                Home::Writable => DATA,
                Home::Zeroed => BSS,
                Home::Lds => IN_LDS,
            };
            let (keywords, size) = (&variable.global.keywords, variable.global.size);
            // A symbol in LDS has its alignment in place of an address.
            let mut address = variable.alignment();
            if let Some(section) = self.sections.get_mut(section) {
                address = section.append(&variable.value.bytes, size, variable.alignment());
                section.relocations.extend(variable.value.pointers.iter().map(|pointer| {
                    Relocation {
                        address: address + pointer.at as u64,
                        symbol: pointer.symbol.clone(),
                        kind: if pointer.size == 8 { ABSOLUTE_64 } else { ABSOLUTE_32 },
                        addend: 0,
                    }
                }));
            }
            let (name, binding) = (variable.symbol.clone(), Binding::of(keywords));
            self.symbols.push(Symbol {
                name,
                binding,
                kind: OBJECT,
                visibility: visibility(keywords),
                section,
                address,
                size,
            });
        }
    }

    fn string(&mut self, text: &str) -> u64 {
        let strings = &mut self.sections[STRTAB].bytes;
        let offset = strings.len();
        strings.extend(text.bytes().chain([0]));
        offset as u64
    }

    /// The symbol table, whose local symbols must come first, and the relocation sections.
    fn add_tables(&mut self) {
        let symbols = std::mem::take(&mut self.symbols);
        let (local, others): (Vec<_>, Vec<_>) =
            symbols.iter().partition(|symbol| symbol.binding == Binding::Local);
        let (mut table, mut numbers) = (vec![0; ENTRY_SIZE as usize], FxHashMap::default());
        for (symbol, number) in local.iter().chain(&others).zip(1..) {
            numbers.insert(&*symbol.name, number);
            let info = (symbol.binding as u8) << 4 | symbol.kind;
            let visibility = symbol.visibility.map_or(0, |(_, number)| number);
            put(
                &mut table,
                &[(self.string(&symbol.name), 4), (info.into(), 1), (visibility.into(), 1)],
            );
            put(&mut table, &[(symbol.section as u64, 2), (symbol.address, 8), (symbol.size, 8)]);
        }
        (self.sections[SYMTAB].bytes, self.sections[SYMTAB].links) =
            (table, [STRTAB, local.len() + 1]);

        for index in [TEXT, RODATA, DATA] {
            let name = format!(".rela{}", self.sections[index].name);
            let mut section = Section {
                links: [SYMTAB, index],
                ..Section::new(&name, RELOCATIONS, INFO_IS_SECTION, 8)
            };
            for Relocation { address, symbol, kind, addend } in &self.sections[index].relocations {
                put(
                    &mut section.bytes,
                    &[
                        (*address, 8),
                        ((*kind).into(), 4),
                        (numbers[&**symbol], 4),
                        (*addend as u64, 8),
                    ],
                );
            }
            if !section.bytes.is_empty() {
                self.sections.push(section);
            }
        }
    }

    fn finish(mut self, program: &Program<'_>) -> Vec<u8> {
        let names: Vec<String> = self.sections.iter().map(|section| section.name.clone()).collect();
        let names: Vec<u64> = names.iter().map(|name| self.string(name)).collect();
        let (mut out, mut headers) = (vec![0; HEADER_SIZE], vec![0; HEADER_SIZE]);
        for (section, name) in self.sections.iter().zip(names).skip(1) {
            out.resize(out.len().next_multiple_of(section.alignment as usize), 0);
            let entry_size =
                if matches!(section.kind, SYMBOLS | RELOCATIONS) { ENTRY_SIZE } else { 0 };
            let (size, [link, info]) =
                (section.bytes.len() as u64 + section.zeros, section.links.map(|link| link as u64));
            put(
                &mut headers,
                &[
                    (name, 4),
                    (section.kind.into(), 4),
                    (section.flags, 8),
                    (0, 8),
                    (out.len() as u64, 8),
                ],
            );
            put(
                &mut headers,
                &[(size, 8), (link, 4), (info, 4), (section.alignment, 8), (entry_size, 8)],
            );
            out.extend(&section.bytes);
        }
        out.resize(out.len().next_multiple_of(8), 0);

        let target = &program.encoder.target;
        let (abi, abi_version) = match target.os() {
            Os::AmdHsa => (64, 4),
            Os::AmdPal => (65, 0),
            Os::Mesa3d => (66, 0),
            Os::Unknown => (0, 0),
        };
        let flags =
            program.encoder.gpu.elf_machine | feature_flags(target, program.encoder.gpu.name);
        // 64 bits, little-endian, version 1, relocatable.
        let mut header =
            vec![0x7f, b'E', b'L', b'F', 2, 1, 1, abi, abi_version, 0, 0, 0, 0, 0, 0, 0];
        put(
            &mut header,
            &[
                (1, 2),
                (MACHINE_AMDGPU, 2),
                (1, 4),
                (0, 8),
                (0, 8),
                (out.len() as u64, 8),
                (flags.into(), 4),
            ],
        );
        put(&mut header, &[(HEADER_SIZE as u64, 2), (0, 4), (HEADER_SIZE as u64, 2)]);
        put(&mut header, &[(self.sections.len() as u64, 2), (STRTAB as u64, 2)]);
        out[..HEADER_SIZE].copy_from_slice(&header);
        out.extend(headers);
        out
    }
}

/// XNACK and SRAM ECC, and the version of a generic GPU.
fn feature_flags(target: &Target, gpu: &str) -> u32 {
    // Unsupported, either, off or on.
    let setting = |support: Feature, feature| match target.choice(feature) {
        _ if !target.has(support) => 0,
        choice => choice.map_or(1, |on| 2 + u32::from(on)),
    };
    let xnack = setting(feature::XNACK_SUPPORT, feature::XNACK);
    let ecc = setting(feature::SRAMECC_SUPPORT, feature::SRAMECC);
    match target.os() {
        Os::AmdHsa => xnack << 8 | ecc << 10 | u32::from(gpu.ends_with("generic")) << 24,
        _ => (xnack & 1) << 8 | (ecc & 1) << 9,
    }
}
