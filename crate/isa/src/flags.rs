//! The flags of opcodes and classes. The build script reads their names in `data/` by these types.

use bitflags::bitflags;

bitflags! {
    /// What an opcode does, in terms that hold for any target.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Trait: u64 {
        const GENERIC = 1;
        const VARIADIC = 1 << 1;
        const PSEUDO = 1 << 3;
        /// Emits no code.
        const META = 1 << 4;
        const RETURN = 1 << 5;
        const CALL = 1 << 7;
        /// Control does not fall through it.
        const BARRIER = 1 << 8;
        const TERMINATOR = 1 << 9;
        const BRANCH = 1 << 10;
        const INDIRECT_BRANCH = 1 << 11;
        const COMPARE = 1 << 12;
        const MOVE_IMM = 1 << 13;
        const MOVE_REG = 1 << 14;
        const SELECT = 1 << 16;
        const MAY_LOAD = 1 << 19;
        const MAY_STORE = 1 << 20;
        const MAY_RAISE_FP_EXCEPTION = 1 << 21;
        const NOT_DUPLICABLE = 1 << 23;
        const SIDE_EFFECTS = 1 << 24;
        const COMMUTABLE = 1 << 25;
        const CONVERTIBLE_TO_THREE_ADDRESS = 1 << 26;
        const CUSTOM_INSERTER = 1 << 27;
        const POST_ISEL_HOOK = 1 << 28;
        const REMATERIALIZABLE = 1 << 29;
        const CHEAP_AS_A_MOVE = 1 << 30;
        const EXTRA_SOURCE_CONSTRAINT = 1 << 31;
        const EXTRA_DEF_CONSTRAINT = 1 << 32;
        const CONVERGENT = 1 << 36;
        const ADD = 1 << 37;
        const TRAP = 1 << 38;
        const VARIADIC_OPERANDS_ARE_DEFS = 1 << 39;
        /// A `_t16` or `_fake16` form.
        const TRUE16 = 1 << 41;
        /// A generic opcode that only the GPU has.
        const TARGET_GENERIC = 1 << 42;
        /// `S_LOAD` or `S_BUFFER_LOAD`, as instruction selection gives them.
        const SCALAR_LOAD = 1 << 43;
        /// A scalar load with gfx7's 32-bit offset.
        const LITERAL_OFFSET = 1 << 44;
        /// Of two opcodes that have the same bits, the one whose operands suit 32 lanes.
        const WAVE32_ONLY = 1 << 45;
        const WAVE64_ONLY = 1 << 46;
        /// llc's other way to encode a scalar access's offset register. Assemblers never pick it.
        const SECOND_ENCODING = 1 << 47;
        /// An MFMA whose `cbsz` and `blgp` choose between 8-, 6- and 4-bit elements.
        const MATRIX_FORMATS = 1 << 48;
        /// An MFMA of 64-bit floats.
        const F64_MATRIX = 1 << 56;
        /// An MFMA that gfx942 and later run on the matrix core, apart from the vector ALU.
        const XDL = 1 << 57;
        /// A conversion that puts its result into a chosen part of a register.
        const WRITES_FP4 = 1 << 58;
        const WRITES_FP8 = 1 << 59;
    }

    /// An opcode's format and its properties on the GPU.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Kind: u64 {
        const SALU = 1;
        const VALU = 1 << 1;
        const SOP1 = 1 << 2;
        const SOP2 = 1 << 3;
        const SOPC = 1 << 4;
        const SOPK = 1 << 5;
        const SOPP = 1 << 6;
        const VOP1 = 1 << 7;
        const VOP2 = 1 << 8;
        const VOPC = 1 << 9;
        const VOP3 = 1 << 10;
        const VOP3P = 1 << 12;
        const VINTRP = 1 << 13;
        const SDWA = 1 << 14;
        const DPP = 1 << 15;
        const TRANS = 1 << 16;
        const MUBUF = 1 << 17;
        const MTBUF = 1 << 18;
        const SMEM = 1 << 19;
        const MIMG = 1 << 20;
        const VIMAGE = 1 << 21;
        const VSAMPLE = 1 << 22;
        const EXP = 1 << 23;
        const FLAT = 1 << 24;
        const DS = 1 << 25;
        const SPILL = 1 << 26;
        const LDSDIR = 1 << 28;
        const VINTERP = 1 << 29;
        const VOPD3 = 1 << 30;
        const VM_CNT = 1 << 32;
        const EXP_CNT = 1 << 33;
        const LGKM_CNT = 1 << 34;
        const WQM = 1 << 35;
        const DISABLE_WQM = 1 << 36;
        const GATHER4 = 1 << 37;
        const TENSOR_CNT = 1 << 38;
        const SCALAR_STORE = 1 << 39;
        const FIXED_SIZE = 1 << 40;
        const ASYNC_CNT = 1 << 41;
        const VOP3_OPSEL = 1 << 42;
        const MAYBE_ATOMIC = 1 << 43;
        const FP_CLAMP = 1 << 45;
        const INT_CLAMP = 1 << 46;
        const CLAMP_LO = 1 << 47;
        const CLAMP_HI = 1 << 48;
        const PACKED = 1 << 49;
        const D16_BUFFER = 1 << 50;
        const FLAT_GLOBAL = 1 << 51;
        const FP_DP_ROUNDING = 1 << 52;
        const FP_ATOMIC = 1 << 53;
        const MAI = 1 << 54;
        const DOT = 1 << 55;
        const FLAT_SCRATCH = 1 << 56;
        const ATOMIC_NO_RETURN = 1 << 57;
        const ATOMIC_RETURN = 1 << 58;
        const WMMA = 1 << 59;
        const TIED_SOURCE_NOT_READ = 1 << 60;
        const NEVER_UNIFORM = 1 << 61;
        const GWS = 1 << 62;
        const SWMMAC = 1 << 63;

        const IMAGE = Self::MIMG.bits() | Self::VIMAGE.bits() | Self::VSAMPLE.bits();
        const BUFFER = Self::MUBUF.bits() | Self::MTBUF.bits();
        const ATOMIC = Self::ATOMIC_NO_RETURN.bits() | Self::ATOMIC_RETURN.bits();
    }

    /// What the address and data of an image opcode hold. Empty for other opcodes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Image: u16 {
        const STORE = 1;
        const ATOMIC = 1 << 1;
        const ATOMIC_X2 = 1 << 2;
        const SAMPLER = 1 << 3;
        const GRADIENTS = 1 << 4;
        const G16 = 1 << 5;
        const COORDINATES = 1 << 6;
        const LOD_CLAMP_OR_MIP = 1 << 7;
        const HAS_D16 = 1 << 8;
        const MSAA = 1 << 9;
        const BVH = 1 << 10;
        const A16 = 1 << 11;
        /// The hardware may serve it as a plain load, past the sampler.
        const POINT_SAMPLE = 1 << 12;
    }

    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct ClassFlag: u8 {
        /// Its vector tuples start at even registers.
        const ALIGNED = 1;
        const VGPR = 1 << 1;
        const AGPR = 1 << 2;
        const SGPR = 1 << 3;
        const ALLOCATABLE = 1 << 4;
        const BY_LENGTH = 1 << 5;
    }
}
