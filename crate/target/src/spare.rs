//! The search for a register that a pass can take for itself.

use wavemir_isa::{PhysReg, RegFile};
use wavemir_mir::Function;

use crate::Reserved;
use crate::convention::{belongs_to_caller, registers_of};

/// Whether the prologue will save the register that is taken.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Saved {
    Yes,
    No,
}

/// The registers of this width that the function may overwrite where they hold no value of its
/// own, lowest first.
pub fn spare_registers(
    f: &Function,
    file: RegFile,
    dwords: u32,
    saved: Saved,
) -> impl Iterator<Item = PhysReg> {
    let reserved = Reserved::of(f);
    registers_of(file, dwords).filter(move |&reg| {
        !reserved.contains(reg) && (saved == Saved::Yes || !belongs_to_caller(f, reg))
    })
}
