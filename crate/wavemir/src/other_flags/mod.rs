//! The flags of llc that no pass of ours reads: those that cannot change the result, and those that we lack.

use wavemir_mir::{Code, Diagnostic, Place};

/// The wasm has no room for the list.
const OF_LLC: &str = if cfg!(feature = "cli") { include_str!("llc.txt") } else { "" };

/// Switches for comments, for llc's checks of itself, and for work that is over once code is selected.
const WITHOUT_EFFECT: [&str; 19] = [
    "amdgpu-enable-image-intrinsic-optimizer",
    "amdgpu-enable-promote-kernel-arguments",
    "amdgpu-ir-lower-kernel-arguments",
    "amdgpu-load-store-vectorizer",
    "amdgpu-mode-register",
    "amdgpu-scalar-ir-passes",
    "amdgpu-scalarize-global-loads",
    "amdgpu-simplify-libcall",
    "asm-verbose",
    "disable-cfi-fixup",
    "disable-cgp",
    "disable-early-ifcvt",
    "disable-lsr",
    "disable-promote-alloca-to-lds",
    "disable-promote-alloca-to-vector",
    "disable-verify",
    "tail-dup-verify",
    "verify-dom-info",
    "verify-loop-info",
];

/// Switches that are accepted in the one position that says what we do anyway.
const FIXED: [(&str, bool); 6] = [
    ("amdgpu-early-ifcvt", false),
    ("amdgpu-set-wave-priority", false),
    ("enable-ipra", false),
    ("fast-isel", false),
    ("global-isel", false),
    ("schedmodel", true),
];

/// The switches that are accepted in at least one position.
pub fn switches() -> impl Iterator<Item = &'static str> {
    WITHOUT_EFFECT.into_iter().chain(FIXED.map(|row| row.0))
}

pub fn is_of_llc(name: &str) -> bool {
    OF_LLC.lines().skip(1).any(|line| line == name)
}

/// Refuses one of the [`switches`] in a position that would change the result.
pub fn check_switch(name: &str, is_on: bool) -> Result<(), Diagnostic> {
    match FIXED.contains(&(name, !is_on)) {
        true => Err(lacking(&format!("{name}={}", u8::from(is_on)))),
        false => Ok(()),
    }
}

pub fn lacking(flag: &str) -> Diagnostic {
    let message = format!("llc has the flag `-{flag}`, but wavemir lacks it");
    Diagnostic::error(Code::Usage, Place::Whole, message)
        .with_help("leave it out, or run the passes that it steers in llc")
}
