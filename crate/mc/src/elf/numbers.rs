//! The numbers that ELF has for AMDGPU alone.

use crate::symbol::Specifier;

pub const R_AMDGPU_NONE: u32 = 0;
pub const R_AMDGPU_ABS32_LO: u32 = 1;
pub const R_AMDGPU_ABS32_HI: u32 = 2;
pub const R_AMDGPU_ABS64: u32 = 3;
pub const R_AMDGPU_REL32: u32 = 4;
pub const R_AMDGPU_REL64: u32 = 5;
pub const R_AMDGPU_ABS32: u32 = 6;
pub const R_AMDGPU_GOTPCREL: u32 = 7;
pub const R_AMDGPU_GOTPCREL32_LO: u32 = 8;
pub const R_AMDGPU_GOTPCREL32_HI: u32 = 9;
pub const R_AMDGPU_REL32_LO: u32 = 10;
pub const R_AMDGPU_REL32_HI: u32 = 11;
pub const R_AMDGPU_REL16: u32 = 14;
pub const R_AMDGPU_RELATIVE64: u32 = 13;
/// By number, without `R_AMDGPU_`.
pub const RELOCATION_NAMES: &str = "NONE ABS32_LO ABS32_HI ABS64 REL32 REL64 ABS32 GOTPCREL \
    GOTPCREL32_LO GOTPCREL32_HI REL32_LO REL32_HI - RELATIVE64 REL16";

pub const NT_AMD_HSA_ISA_NAME: u32 = 11;
pub const NT_AMD_PAL_METADATA: u32 = 12;
pub const NT_AMDGPU_METADATA: u32 = 32;
pub const SHN_AMDGPU_LDS: u16 = 0xff00;
pub const STT_AMDGPU_HSA_KERNEL: u8 = 10;

/// The loader supplies two symbols as numbers, whatever their operand says.
pub fn loader_kind(symbol: &str) -> Option<u32> {
    matches!(symbol, "SCRATCH_RSRC_DWORD0" | "SCRATCH_RSRC_DWORD1").then_some(R_AMDGPU_ABS32_LO)
}

/// The kind of relocation for a 32-bit literal.
pub fn relocation_kind(specifier: Specifier) -> u32 {
    match specifier {
        Specifier::Abs32Lo => R_AMDGPU_ABS32_LO,
        Specifier::Abs32Hi => R_AMDGPU_ABS32_HI,
        Specifier::Abs64 => R_AMDGPU_ABS64,
        Specifier::None => R_AMDGPU_REL32,
        Specifier::Rel64 => R_AMDGPU_REL64,
        Specifier::GotPcRel => R_AMDGPU_GOTPCREL,
        Specifier::GotPcRel32Lo => R_AMDGPU_GOTPCREL32_LO,
        Specifier::GotPcRel32Hi => R_AMDGPU_GOTPCREL32_HI,
        Specifier::Rel32Lo => R_AMDGPU_REL32_LO,
        Specifier::Rel32Hi => R_AMDGPU_REL32_HI,
    }
}

/// The inverse of [`relocation_kind`].
pub fn specifier_of(kind: u32) -> Option<Specifier> {
    Specifier::ALL.into_iter().find(|&specifier| relocation_kind(specifier) == kind)
}

/// The bytes that a relocation changes.
pub fn relocation_size(kind: u32) -> u64 {
    if matches!(kind, R_AMDGPU_ABS64 | R_AMDGPU_REL64 | R_AMDGPU_RELATIVE64) { 8 } else { 4 }
}
