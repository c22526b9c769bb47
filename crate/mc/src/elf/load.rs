//! A relocatable or linked code object as an [`Image`]. Nothing in the file is trusted.

use super::image::{Filled, Image, Location, Relocation, Symbol, Target};
use super::numbers::*;
use super::sections::Section;
use object::LittleEndian as LE;
use object::elf::*;
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::read::{SectionIndex, SymbolIndex};
use rustc_hash::FxHashSet;

type Header = FileHeader64<LE>;
pub(super) type Table<'a> = SectionTable<'a, Header>;
type Result<T = ()> = std::result::Result<T, String>;

/// Names and sections can share their bytes, so a small file could ask for any amount of memory.
const MOST_GROWTH: usize = 64;
/// Of a section of zeros, which takes no room in the file, and of an alignment.
const MAX_SIZE: u64 = 1 << 32;

pub(super) fn damaged(error: object::Error) -> String {
    format!("this ELF file is damaged: {error}")
}

pub(super) fn open(file: &[u8]) -> Result<(&Header, Table<'_>)> {
    if file.get(4..6).is_some_and(|kind| kind != [ELFCLASS64, ELFDATA2LSB]) {
        return Err("this ELF file is not a 64-bit little-endian one, as a code object is".into());
    }
    let header = Header::parse(file).map_err(damaged)?;
    Ok((header, header.sections(LE, file).map_err(damaged)?))
}

/// The sections that a program sees, with their symbols and relocations, and the notes.
pub fn load(file: &[u8], names: &mut Names) -> Result<Image> {
    names.objects += 1;
    let (header, table) = open(file)?;
    if header.e_machine(LE) != EM_AMDGPU {
        return Err("this ELF file is not for an AMD GPU".into());
    } else if table.is_empty() {
        return Err("this code object has no section headers, so its code cannot be found".into());
    }
    let image = Image {
        os_abi: header.e_ident.os_abi,
        abi_version: header.e_ident.abi_version,
        flags: header.e_flags(LE),
        sections: Vec::new(),
        symbols: Vec::new(),
        has_addends: true,
    };
    let mut loader = Loader {
        file,
        table,
        image,
        is_linked: header.e_type(LE) != ET_REL,
        places: Vec::new(),
        room: file.len().saturating_mul(MOST_GROWTH),
    };
    loader.add_sections()?;
    let targets = loader.add_symbols(names)?;
    for section in table.iter() {
        loader.add_relocations(section, &targets)?;
    }
    let sections = &mut loader.image.sections;
    sections.iter_mut().for_each(|filled| filled.relocations.sort_by_cached_key(|one| one.address));
    Ok(loader.image)
}

struct Loader<'a> {
    file: &'a [u8],
    table: Table<'a>,
    image: Image,
    is_linked: bool,
    /// By the number of a section in the file: its place in the image.
    places: Vec<Option<usize>>,
    /// The bytes that may still be copied.
    room: usize,
}

impl Loader<'_> {
    fn spend(&mut self, bytes: usize) -> Result {
        let left = self.room.checked_sub(bytes);
        self.room = left.ok_or("this ELF file is damaged: it uses its bytes many times over")?;
        Ok(())
    }

    fn name(&mut self, bytes: object::Result<&[u8]>) -> Result<String> {
        let bytes = bytes.map_err(damaged)?;
        self.spend(bytes.len())?;
        Ok(String::from_utf8_lossy(bytes).replace(char::is_control, "_"))
    }

    fn add_sections(&mut self) -> Result {
        for header in self.table.iter() {
            let (kind, flags) = (header.sh_type(LE), header.sh_flags(LE) as u32);
            let name = self.name(self.table.section_name(LE, header))?;
            let is_data = matches!(kind, SHT_PROGBITS | SHT_NOBITS) && flags & SHF_ALLOC != 0;
            let is_wanted =
                kind == SHT_NOTE || is_data && !matches!(&*name, ".eh_frame" | ".relro_padding");
            self.places.push(is_wanted.then_some(self.image.sections.len()));
            if !is_wanted {
                continue;
            }
            let bytes = header.data(LE, self.file).map_err(damaged)?;
            self.spend(bytes.len())?;
            let (size, alignment) = (header.sh_size(LE), header.sh_addralign(LE).max(1));
            let address = if self.is_linked { header.sh_addr(LE) } else { 0 };
            if size.max(alignment) > MAX_SIZE || address.checked_add(MAX_SIZE * 2).is_none() {
                return Err(format!("the section `{name}` has an impossible size or address"));
            }
            let flags = flags & (SHF_ALLOC | SHF_WRITE | SHF_EXECINSTR);
            let empty = Filled::new(Section::new(&name, kind, flags), 0);
            let filled = Filled { address, alignment, bytes: bytes.into(), size, ..empty };
            self.image.sections.push(filled);
        }
        Ok(())
    }

    fn place(&self, section: usize) -> Option<usize> {
        *self.places.get(section)?
    }

    /// Gives what each symbol of the file's fullest table stands for.
    fn add_symbols(&mut self, names: &mut Names) -> Result<Vec<Option<Target>>> {
        let table = |kind| self.table.symbols(LE, self.file, kind).map_err(damaged);
        let full = table(SHT_SYMTAB)?;
        let symbols = if full.is_empty() { table(SHT_DYNSYM)? } else { full };
        let mut targets = Vec::new();
        for (index, entry) in symbols.enumerate() {
            let section = symbols.symbol_section(LE, entry, index).map_err(damaged)?;
            let section = section.and_then(|section| self.place(section.0));
            let name = self.name(symbols.symbol_name(LE, entry))?;
            let (mut address, size) = (entry.st_value(LE), entry.st_size(LE));
            let location = match (section, entry.st_shndx(LE)) {
                _ if name.is_empty() || entry.st_type() == STT_SECTION => None,
                (Some(section), _) => {
                    let filled = &self.image.sections[section];
                    address = address.wrapping_sub(filled.address);
                    (address <= filled.size).then_some(Location::Section(section))
                }
                (_, number @ (SHN_UNDEF | SHN_COMMON | SHN_AMDGPU_LDS | SHN_ABS)) => {
                    (entry.st_type() != STT_FILE).then_some(Location::Special(number))
                }
                _ => None,
            };
            let Some(location) = location else {
                targets
                    .push(section.filter(|_| entry.st_type() == STT_SECTION).map(Target::Section));
                continue;
            };
            let name = if entry.is_undefined(LE) { name } else { names.unique(name) };
            targets.push(Some(Target::Symbol(name.clone())));
            self.image.symbols.push(Symbol {
                name,
                kind: entry.st_type(),
                binding: entry.st_bind(),
                visibility: entry.st_visibility(),
                is_optional: false,
                location,
                address,
                size,
            });
        }
        Ok(targets)
    }

    /// The place in the image that has this address, in a linked object.
    fn locate(&mut self, address: u64) -> Result<Option<(usize, u64)>> {
        self.spend(self.image.sections.len() / 16)?;
        Ok(self.image.locate(address))
    }

    fn add_relocations(
        &mut self,
        header: &SectionHeader64<LE>,
        known: &[Option<Target>],
    ) -> Result {
        let with_addends = header.rela(LE, self.file).map_err(damaged)?.map_or(&[][..], |it| it.0);
        let without = header.rel(LE, self.file).map_err(damaged)?.map_or(&[][..], |it| it.0);
        // The linker has applied all of a linked object's but those for the runtime.
        if self.is_linked && header.sh_flags(LE) as u32 & SHF_ALLOC == 0 {
            return Ok(());
        }
        let plain = without.iter().map(|&entry| Rela64::from(entry));
        for entry in with_addends.iter().copied().chain(plain) {
            self.spend(size_of::<Relocation>())?;
            let (offset, kind) = (entry.r_offset.get(LE), entry.r_type(LE, false));
            let place = match self.is_linked {
                true => self.locate(offset)?,
                false => self.place(header.sh_info(LE) as usize).zip(Some(offset)),
            };
            let Some((section, address)) = place.filter(|_| kind != R_AMDGPU_NONE) else {
                continue;
            };
            let width = relocation_size(kind) as usize;
            let rest = usize::try_from(address).ok();
            let field =
                rest.and_then(|at| self.image.sections[section].bytes.get(at..)?.get(..width));
            let field = field.ok_or("this ELF file has a relocation outside its section")?;
            let mut addend = entry.r_addend.get(LE);
            if !without.is_empty() {
                let stored = field.iter().rfold(0, |value, &byte| value << 8 | i64::from(byte));
                addend = stored << (64 - 8 * width) >> (64 - 8 * width);
            }
            let symbol = entry.r_sym(LE, false) as usize;
            let (target, kind, addend) = match kind {
                R_AMDGPU_RELATIVE64 => match self.locate(addend as u64)? {
                    Some((to, at)) => (Some(Target::Section(to)), R_AMDGPU_ABS64, at as i64),
                    None => (None, kind, addend),
                },
                _ if self.is_linked => {
                    let (target, offset) = self.dynamic(header.link(LE), symbol)?;
                    (Some(target), kind, addend.wrapping_add_unsigned(offset))
                }
                _ => (known.get(symbol).and_then(Option::clone), kind, addend),
            };
            let target = target.ok_or("this ELF file has a relocation against nothing in it")?;
            if let Target::Symbol(name) = &target {
                self.spend(name.len())?;
            }
            let relocation = Relocation { address, target, kind, addend };
            self.image.sections[section].relocations.push(relocation);
        }
        Ok(())
    }

    /// A symbol of the runtime's table: by its place if it has one, since it may have been renamed.
    fn dynamic(&mut self, table: SectionIndex, index: usize) -> Result<(Target, u64)> {
        self.spend(self.table.len() / 16)?;
        let symbols = self.table.symbol_table_by_index(LE, self.file, table).map_err(damaged)?;
        let entry = symbols.symbol(SymbolIndex(index)).map_err(damaged)?;
        Ok(match self.place(entry.st_shndx(LE).into()) {
            Some(section) => {
                let start = self.image.sections[section].address;
                (Target::Section(section), entry.st_value(LE).wrapping_sub(start))
            }
            None => (Target::Symbol(self.name(symbols.symbol_name(LE, entry))?), 0),
        })
    }
}

/// Keeps apart the symbols that share a name, in one object or in several.
#[derive(Default)]
pub struct Names {
    taken: FxHashSet<String>,
    objects: usize,
}

impl Names {
    /// A kernel and its descriptor get the same number, that of their object.
    pub(crate) fn unique(&mut self, mut name: String) -> String {
        let stem = name.strip_suffix(".kd").unwrap_or(&name).len();
        if self.taken.contains(&name) {
            let renamed = |number| format!("{}.{number}{}", &name[..stem], &name[stem..]);
            let numbers = [self.objects].into_iter().chain(self.taken.len()..);
            name = numbers.map(renamed).find(|it| !self.taken.contains(it)).unwrap_or_default();
        }
        self.taken.insert(name.clone());
        name
    }
}
