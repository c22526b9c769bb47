//! Finds the code objects in clang's offload bundles, alone or inside a file for the host.

use super::load::{damaged, open};
use object::LittleEndian as LE;
use object::U64Bytes;
use object::elf::{ELFMAG, EM_AMDGPU};
use object::read::elf::{FileHeader, SectionHeader};
use object::read::{Bytes, ReadRef};

const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const DAMAGED: &str = "this offload bundle is damaged: an entry lies outside it";

/// Whether the bytes start as an ELF file or an offload bundle does.
pub fn is_container(file: &[u8]) -> bool {
    let is_compressed = file.starts_with(COMPRESSED) && file.get(5) == Some(&0);
    file.starts_with(&ELFMAG) || file.starts_with(BUNDLE) || is_compressed
}

/// The ELF files for AMD GPUs that a file is or holds. There is at least one.
pub fn code_objects(file: &[u8]) -> Result<Vec<&[u8]>, String> {
    let mut entries = Vec::new();
    if file.starts_with(&ELFMAG) {
        let (header, sections) = open(file)?;
        if header.e_machine(LE) == EM_AMDGPU {
            return Ok(vec![file]);
        }
        if let Some((_, section)) = sections.section_by_name(LE, b".hip_fatbin") {
            unbundle(section.data(LE, file).map_err(damaged)?, &mut entries)?;
        }
        // Bundling objects makes a section of each.
        for section in sections.iter() {
            if sections.section_name(LE, section).map_err(damaged)?.starts_with(BUNDLE) {
                entries.push(section.data(LE, file).map_err(damaged)?);
            }
        }
    } else {
        unbundle(file, &mut entries)?;
    }
    let has_bitcode = entries.iter().any(|entry| entry.starts_with(b"BC\xc0\xde"));
    let machine = EM_AMDGPU.to_le_bytes();
    entries.retain(|entry| entry.starts_with(&ELFMAG) && entry.get(18..20) == Some(&machine));
    if entries.iter().map(|entry| entry.len() as u64).sum::<u64>() > file.len() as u64 {
        return Err("this offload bundle is damaged: its entries overlap".into());
    }
    match entries.is_empty() {
        true if has_bitcode => Err("this file has LLVM bitcode for the GPU, and no machine code: \
                                    link it, or compile without `-fgpu-rdc`"
            .into()),
        true => Err("this file has no code for an AMD GPU".into()),
        false => Ok(entries),
    }
}

/// A linker joins the bundles of its inputs, with zeros between them.
fn unbundle<'a>(mut rest: &'a [u8], entries: &mut Vec<&'a [u8]>) -> Result<(), String> {
    while let Some(table) = rest.strip_prefix(BUNDLE) {
        let end = read_entries(rest, Bytes(table), entries).map_err(|()| DAMAGED)?;
        let padding = rest[end..].iter().take_while(|&&byte| byte == 0).count();
        rest = &rest[end + padding..];
    }
    if rest.starts_with(COMPRESSED) {
        return Err("this offload bundle is compressed: unpack it with `clang-offload-bundler \
                    --unbundle --type=o --input=FILE --targets=hipv4-amdgcn-amd-amdhsa--GPU \
                    --output=GPU.co`, or compile with `--no-offload-compress`"
            .into());
    }
    Ok(())
}

/// Gives the size of the bundle.
fn read_entries<'a>(
    bundle: &'a [u8],
    mut table: Bytes<'a>,
    entries: &mut Vec<&'a [u8]>,
) -> Result<usize, ()> {
    let mut end = 0;
    for _ in 0..table.read::<U64Bytes<LE>>()?.get(LE) {
        let [offset, size, name] = table.read::<[U64Bytes<LE>; 3]>()?.map(|word| word.get(LE));
        table.skip(name.try_into().map_err(drop)?)?;
        if size > 0 {
            entries.push(bundle.read_bytes_at(offset, size)?);
            end = end.max((offset + size) as usize);
        }
    }
    Ok(end.max(bundle.len() - table.len()))
}
