//! Facts about AMD GPUs: processors, opcodes, registers and encodings.
//!
//! `tools/isa` and `tools/encodings` write the text in `data/` from LLVM 22, and `build/` packs it
//! into tables. Those are read in place, so there is no set-up.

mod allocation;
pub mod constant;
pub mod encoding;
mod flags;
mod image;
mod limits;
mod meaning;
mod names;
mod opcode;
mod operand;
mod record;
mod regclass;
mod register;
mod subreg;
pub mod syntax;
mod table;
mod target;
mod timing;
mod wait;

pub use flags::{Image, Kind, Trait};
pub use limits::FieldRange;
pub use meaning::{Alu, Half, Indirect, Matrix, Meaning, Memory, Number, Operation, Shape, Spill};
pub use opcode::{Opcode, OpcodeMap};
pub use operand::{OpName, OperandInfo, OperandType, ValueType};
pub use regclass::{RegClass, RegMask};
pub use register::{PhysReg, RegFile, UNIT_COUNT};
pub use subreg::{LaneMask, SubReg};
pub use target::{Feature, Generation, Gpu, Os, Target};
pub use timing::{Model, Timing, Variant};
pub use wait::WaitField;

macro_rules! constants {
    ($(#[$attribute:meta])* $module:ident, $list:literal) => {
        $(#[$attribute])*
        pub mod $module {
            include!(concat!(env!("OUT_DIR"), "/", $list, ".rs"));
        }
    };
}

constants!(
    /// Pseudo opcodes, spelt as in MIR: `op::V_MOV_B32_e32`.
    #[allow(non_upper_case_globals)]
    op,
    "opcodes"
);
constants!(
    /// Special registers: `reg::EXEC`. For the others, see [`PhysReg::sgpr`] and its siblings.
    reg,
    "registers"
);
constants!(
    /// Register classes: `class::VGPR_32`.
    class,
    "classes"
);
constants!(
    /// Sub-register indices: `sub::SUB0_SUB1`.
    sub,
    "subregs"
);
constants!(
    /// Subtarget features: `feature::VOP3_LITERAL`, `feature::HAS_16_BIT_INSTS`.
    feature,
    "features"
);
constants!(
    /// Register masks of calls: `mask::CSR_AMDGPU`.
    mask,
    "masks"
);
