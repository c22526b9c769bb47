//! A program as the sections, symbols and relocations of an object file.

use crate::program::{Program, TEXT};
use crate::routine::Routine;
use crate::variables::{Home, Name, Variable};
use object::elf::*;
use std::cell::OnceCell;
use wavemir_isa::Os;
use wavemir_mc::descriptor::ENTRY_OFFSET;
use wavemir_mc::elf::*;
use wavemir_mir::ir::{Linkage, Visibility};

/// The entry that all frames of an unwind table share: version 1, "zR", and relative addresses.
const COMMON_UNWIND_ENTRY: &[u8] = b"\x10\0\0\0\0\0\0\0\x01zR\0\x04\x04\x10\x01\x1b\0\0\0";

pub(crate) fn image_of(program: &Program<'_>) -> Image {
    let mut image = program.identity.empty_image();
    let sections = program.sections.list.iter().zip(&program.sections.sizes);
    image.sections.extend(sections.map(|(section, &size)| Filled::new(section.clone(), size)));
    program.routines.iter().for_each(|routine| add_routine(&mut image, routine));
    program.variables.iter().for_each(|variable| add_variable(&mut image, variable));
    if let Some((alignment, count, word)) = program.code_end() {
        let text = &mut image.sections[TEXT];
        let padding = (text.size.next_multiple_of(alignment) - text.size) as usize / 4;
        text.push_words(&vec![word; padding + count]);
        text.alignment = text.alignment.max(alignment);
    }
    add_aliases(&mut image, program);
    for name in program.undefined_symbols() {
        let location = Location::Special(SHN_UNDEF);
        image.symbols.push(symbol(&name, STT_NOTYPE, location));
    }
    add_notes(&mut image, program);
    image
}

fn add_routine(image: &mut Image, routine: &Routine<'_>) {
    let (layout, text) = (&routine.layout, &mut image.sections[routine.section]);
    text.put(routine.address, &routine.header, routine.alignment);
    text.put(layout.start, &layout.bytes, layout.largest_block_alignment());
    for one in &layout.relocations {
        let kind = loader_kind(&one.symbol).unwrap_or(one.kind);
        text.relocate(one.address, &one.symbol, kind, one.addend);
    }
    let kind = if routine.header.is_empty() { STT_FUNC } else { STT_AMDGPU_HSA_KERNEL };
    let mut own = symbol(&routine.name, kind, Location::Section(routine.section));
    (own.address, own.size) = (routine.address, routine.size());
    if let Some(kernel) = &routine.kernel {
        let (section, entry) = (&mut image.sections[kernel.section], kernel.address + ENTRY_OFFSET);
        section.put(kernel.address, &kernel.descriptor.bytes, 64);
        section.relocate(entry, &routine.name.text, R_AMDGPU_REL64, ENTRY_OFFSET as i64);
        image.symbols.push(Symbol {
            name: format!("{}.kd", routine.name.text),
            address: kernel.address,
            size: 64,
            ..symbol(&routine.name, STT_OBJECT, Location::Section(kernel.section))
        });
        // A descriptor reaches its kernel by a distance that the linker must be able to fix.
        if own.visibility == STV_DEFAULT {
            own.visibility = STV_PROTECTED;
        }
    }
    image.symbols.push(own);
}

fn add_variable(image: &mut Image, variable: &Variable) {
    let (location, address) = match variable.home {
        Home::Common => (Location::Special(SHN_COMMON), variable.alignment),
        Home::Lds => (Location::Special(SHN_AMDGPU_LDS), variable.alignment),
        Home::Section { section, address } => {
            let filled = &mut image.sections[section];
            filled.put(address, &variable.value.bytes, variable.alignment);
            for pointer in &variable.value.pointers {
                let kind = if pointer.size == 8 { R_AMDGPU_ABS64 } else { R_AMDGPU_ABS32 };
                filled.relocate(address + pointer.at as u64, &pointer.symbol, kind, pointer.offset);
            }
            (Location::Section(section), address)
        }
    };
    if let Some(name) = &variable.name {
        let size = variable.size;
        image.symbols.push(Symbol { address, size, ..symbol(name, STT_OBJECT, location) });
    }
}

fn add_aliases(image: &mut Image, program: &Program<'_>) {
    let places = image.places();
    for alias in &program.aliases {
        let base = &image.symbols[places[&alias.base]];
        let kind = if alias.is_function { STT_FUNC } else { base.kind };
        image.symbols.push(Symbol {
            address: base.address.wrapping_add_signed(alias.offset),
            size: alias.size.unwrap_or(base.size),
            ..symbol(&alias.name, kind, base.location)
        });
    }
}

fn add_notes(image: &mut Image, program: &Program<'_>) {
    let is_hsa = program.identity.os() == Os::AmdHsa;
    let mut config = Filled::new(Section::new(".AMDGPU.config", SHT_PROGBITS, 0), 0);
    for words in program.routines.iter().filter_map(|routine| program.config(routine)) {
        config.push_words(&words);
    }
    let mut notes =
        Filled::new(Section::new(".note", SHT_NOTE, if is_hsa { SHF_ALLOC } else { 0 }), 0);
    if !is_hsa {
        notes.push_note(b"AMD\0", NT_AMD_HSA_ISA_NAME, program.identity.target_id().as_bytes());
    }
    if let Some(metadata) = &program.metadata {
        notes.push_note(b"AMDGPU\0", NT_AMDGPU_METADATA, &metadata.message_pack());
    }
    image.sections.extend([config, notes].into_iter().filter(|filled| filled.size > 0));
}

/// As llc's, it gives each function's extent and no rule for finding its caller.
pub(crate) fn add_unwind_table(image: &mut Image, program: &Program<'_>) {
    let mut table = Filled::new(Section::new(".eh_frame", SHT_PROGBITS, SHF_ALLOC), 0);
    table.push(COMMON_UNWIND_ENTRY);
    let places = OnceCell::new();
    for routine in program.routines.iter().filter(|routine| routine.has_unwind_table()) {
        let place = places.get_or_init(|| image.places()).get(&routine.name.text);
        let Some(&Symbol { location: Location::Section(section), address, size, .. }) =
            place.map(|&place| &image.symbols[place])
        else {
            continue;
        };
        let (start, target) = (table.size, Target::Section(section));
        let (kind, addend) = (R_AMDGPU_REL32, address as i64);
        table.relocations.push(Relocation { address: start + 8, target, kind, addend });
        table.push_words(&[16, start as u32 + 4, 0, size as u32, 0]);
    }
    // The last entry is padded to the size of a pointer.
    if !table.size.is_multiple_of(8) {
        table.put(table.size - 20, &20u32.to_le_bytes(), 1);
        table.push_words(&[0]);
    }
    table.alignment = 8;
    image.sections.extend(Some(table).filter(|table| !table.relocations.is_empty()));
}

/// At address 0, and of no size.
fn symbol(name: &Name, kind: u8, location: Location) -> Symbol {
    Symbol {
        name: name.text.clone(),
        kind,
        binding: match (name.linkage, location) {
            (Linkage::Weak | Linkage::ExternWeak, _) => STB_WEAK,
            (Linkage::Internal | Linkage::Private, Location::Section(_)) => STB_LOCAL,
            _ => STB_GLOBAL,
        },
        visibility: match name.visibility {
            Visibility::Default => STV_DEFAULT,
            Visibility::Hidden => STV_HIDDEN,
            Visibility::Protected => STV_PROTECTED,
        },
        is_optional: match location {
            Location::Special(SHN_AMDGPU_LDS) => name.linkage.is_local(),
            _ => name.linkage == Linkage::Private,
        },
        location,
        address: 0,
        size: 0,
    }
}
