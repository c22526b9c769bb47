//! What an object is built for, by its header and its kernel descriptors.

use crate::elf::{Image, Location};
use crate::encoder::Encoder;
use crate::identity::Identity;
use wavemir_isa::{Feature, Generation, Gpu, Os, Target, feature};

/// Which code of a file is wanted.
#[derive(Clone, Copy, Default)]
pub struct Selection<'a> {
    /// It picks among the GPUs of a bundle.
    pub gpu: Option<Gpu>,
    /// Whether a bundle gives the code for its first GPU if `gpu` picks none.
    pub takes_any: bool,
    /// For what the file does not say, as the wave size of code without a kernel.
    pub features: &'a [(Feature, bool)],
}

/// Where an ELF header has its flags, whose first byte is the GPU.
const FLAGS_OFFSET: usize = 48;
/// The byte of a descriptor that has the wave size, and its bit.
const WAVE32: (u64, u8) = (57, 1 << 2);

fn machine(gpu: Gpu) -> Option<(u32, &'static str)> {
    Target::new(gpu, Os::Unknown, &[]).chip().map(|chip| (chip.elf_machine, chip.name))
}

fn gpu_of(number: u8) -> Option<Gpu> {
    Gpu::all().find(|&gpu| machine(gpu) == Some((number.into(), gpu.name())))
}

fn name_of(number: u8) -> String {
    gpu_of(number).map_or_else(|| format!("the GPU numbered {number:#x}"), |gpu| gpu.name().into())
}

/// The objects for one GPU, and the names of the other GPUs.
pub(super) fn select<'a>(
    mut objects: Vec<&'a [u8]>,
    selection: Selection,
) -> Result<(Vec<&'a [u8]>, Vec<String>), String> {
    let flags = |object: &[u8]| {
        object.get(FLAGS_OFFSET..).and_then(|it| it.first_chunk::<4>().copied()).unwrap_or_default()
    };
    let mut present = [false; 256];
    objects.iter().for_each(|object| present[usize::from(flags(object)[0])] = true);
    let numbers: Vec<u8> = (0..=u8::MAX).filter(|&it| present[usize::from(it)]).collect();
    let names = |but| {
        numbers.iter().filter(|&&it| Some(it) != but).map(|&it| name_of(it)).collect::<Vec<_>>()
    };
    let wanted = selection.gpu.and_then(machine).map(|it| it.0);
    let named = objects.iter().find(|object| Some(flags(object)[0].into()) == wanted);
    let first = objects.first().filter(|_| numbers.len() == 1 || selection.takes_any);
    let Some(chosen) = named.or(first).map(|object| flags(object)) else {
        return Err(format!(
            "this file has code for {}: name one with `-mcpu`",
            names(None).join(", ")
        ));
    };
    // Builds with and without XNACK are two of the same code.
    objects.retain(|object| flags(object) == chosen);
    Ok((objects, names(Some(chosen[0]))))
}

pub(super) fn write_heading(
    out: &mut String,
    image: &Image,
    features: &[(Feature, bool)],
) -> Result<Encoder, String> {
    let number = image.flags as u8;
    let unknown = || format!("wavemir cannot decode the code of {}", name_of(number));
    let gpu = gpu_of(number).ok_or_else(unknown)?;
    let os = match image.os_abi {
        64 => Os::AmdHsa,
        65 => Os::AmdPal,
        66 => Os::Mesa3d,
        _ => Os::Unknown,
    };
    let mut switches = features.to_vec();
    // From code object 4 on, each has two bits: unsupported, any, off, on.
    for (feature, shift) in [(feature::SRAMECC, 10), (feature::XNACK, 8)] {
        let setting = image.flags >> shift & 3;
        if os == Os::AmdHsa && image.abi_version >= 2 && setting >= 2 {
            switches.push((feature, setting == 3));
        }
    }
    let is_wave32 = image.symbols.iter().filter(|it| it.name.ends_with(".kd")).find_map(|it| {
        let Location::Section(section) = it.location else { return None };
        Some(image.sections[section].bytes.get((it.address + WAVE32.0) as usize)? & WAVE32.1 != 0)
    });
    if let Some(is_wave32) = is_wave32
        && Target::new(gpu, os, &[]).generation() >= Generation::Gfx10
    {
        switches.push((
            if is_wave32 { feature::WAVEFRONTSIZE32 } else { feature::WAVEFRONTSIZE64 },
            true,
        ));
    }
    let encoder = Encoder::new(&Target::new(gpu, os, &switches)).ok_or_else(unknown)?;
    *out += &format!("\t.amdgcn_target \"{}\"\n", Identity::new(&encoder, None).target_id());
    if os == Os::AmdHsa {
        *out += &format!("\t.amdhsa_code_object_version {}\n", image.abi_version.clamp(2, 4) + 2);
    }
    Ok(encoder)
}
