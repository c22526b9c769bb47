//! LLVM's calling convention: the registers with a fixed role, and those that a callee preserves.

use std::sync::LazyLock;

use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, RegFile, RegMask, feature, mask};
use wavemir_mir::Function;
use wavemir_mir::ir::CallingConv;

pub const STACK_POINTER: PhysReg = PhysReg::sgpr(32);
pub const FRAME_POINTER: PhysReg = PhysReg::sgpr(33);
pub const BASE_POINTER: PhysReg = PhysReg::sgpr(34);

/// In bytes of one lane.
pub const STACK_ALIGNMENT: u32 = 16;

/// It is live throughout a callable function, although no list of live-ins says so.
pub fn return_address() -> PhysReg {
    PhysReg::tuple(RegFile::Sgpr, 30, 2).expect("an aligned pair")
}

/// Where a callable function finds the descriptor of scratch memory.
pub fn scratch_descriptor() -> PhysReg {
    PhysReg::tuple(RegFile::Sgpr, 0, 4).expect("an aligned quadruple")
}

/// The registers that a convention preserves, as a set and in the order of saving.
struct Preserved {
    units: UnitSet,
    list: Vec<PhysReg>,
}

impl Preserved {
    fn by(mask: RegMask) -> Self {
        let units: UnitSet = mask.preserved().collect();
        let files = [RegFile::Vgpr, RegFile::Sgpr, RegFile::Agpr].into_iter();
        let all = files.flat_map(|file| registers_of(file, 1));
        Self { list: all.filter(|&reg| units.covers(reg)).collect(), units }
    }

    fn of(f: &Function) -> &'static Self {
        macro_rules! by {
            ($mask:ident) => {{
                static PRESERVED: LazyLock<Preserved> =
                    LazyLock::new(|| Preserved::by(mask::$mask));
                &PRESERVED
            }};
        }
        let has_agprs = f.target.has(feature::GFX90A_INSTS);
        match f.ir.calling_conv {
            CallingConv::C if has_agprs => by!(CSR_AMDGPU_GFX90AINSTS),
            CallingConv::C => by!(CSR_AMDGPU),
            CallingConv::Gfx | CallingConv::GfxWholeWave if has_agprs => {
                by!(CSR_AMDGPU_SI_GFX_GFX90AINSTS)
            }
            CallingConv::Gfx | CallingConv::GfxWholeWave => by!(CSR_AMDGPU_SI_GFX),
            CallingConv::ChainPreserve => by!(CSR_AMDGPU_CS_CHAINPRESERVE),
            _ => by!(CSR_AMDGPU_NOREGS),
        }
    }
}

/// What a function of this convention leaves as it found it.
pub fn callee_saved(f: &Function) -> &'static UnitSet {
    &Preserved::of(f).units
}

/// Those of this width, lowest first. Single ones need no search of the table of tuples.
pub fn registers_of(file: RegFile, dwords: u32) -> impl Iterator<Item = PhysReg> {
    (0..file.size()).filter_map(move |first| match (file, dwords) {
        (RegFile::Sgpr, 1) => Some(PhysReg::sgpr(first)),
        (RegFile::Vgpr, 1) => Some(PhysReg::vgpr(first)),
        (RegFile::Agpr, 1) => Some(PhysReg::agpr(first)),
        _ => PhysReg::tuple(file, first, dwords),
    })
}

/// The registers of [`callee_saved`], or those that the header lists, in the order of saving.
pub fn callee_saved_list(f: &Function) -> Vec<PhysReg> {
    f.callee_saved.as_ref().unwrap_or(&Preserved::of(f).list).clone()
}

/// Whether a caller relies on some part of the register. An entry function has no caller.
pub fn belongs_to_caller(f: &Function, reg: PhysReg) -> bool {
    !f.info.is_entry && (reg.overlaps(return_address()) || callee_saved(f).overlaps(reg))
}

/// Once the frame is laid out, the registers that hold the caller's values throughout, unsaved.
pub fn pristine(f: &Function) -> UnitSet {
    let saved = f.frame.objects().map(|object| f.frame[object].saved_register);
    let saved: UnitSet = saved.collect();
    if !f.frame.info.is_callee_saved_info_valid && saved == UnitSet::default() {
        return saved;
    }
    let mut unsaved: UnitSet = match &f.callee_saved {
        Some(listed) => listed.iter().copied().collect(),
        None => callee_saved(f).clone(),
    };
    unsaved.subtract(&saved);
    unsaved
}

#[cfg(test)]
mod tests {
    use super::{PhysReg, RegFile, registers_of};

    #[test]
    fn single_registers_are_those_of_the_table() {
        for file in [RegFile::Sgpr, RegFile::Vgpr, RegFile::Agpr] {
            let listed = (0..file.size()).filter_map(|number| PhysReg::tuple(file, number, 1));
            assert!(registers_of(file, 1).eq(listed));
        }
    }
}
