//! Opcodes of every generation, pseudo and real, numbered in the order of their names.

use bitflags::bitflags;

use crate::names::{Names, names};
use crate::table::{Column, Rows, data, partition_point, rows, shown_by_name};
use crate::{OpName, OperandInfo, PhysReg};

include!(concat!(env!("OUT_DIR"), "/maps.rs"));

static NAMES: Names = names!("opcodes");
static FLAGS: Column<u16> = data!("opcode-flags");
static TRAITS: Column<u64> = data!("traits");
static KINDS: Column<u64> = data!("kinds");
static SIGNATURE: Column<u16> = data!("opcode-signature");
static DEF_COUNT: Column<u8> = data!("signature-defs");
static OPERAND_NAMES: Rows<u8> = rows!("signature-names");
static OPERAND_INFOS: Column<u16> = data!("signature-infos");
static IMPLICIT: Column<u8> = data!("opcode-implicit");
static IMPLICIT_DEFS: Rows<u16> = rows!("implicit-defs");
static IMPLICIT_USES: Rows<u16> = rows!("implicit-uses");
static SIZE: Column<u8> = data!("opcode-size");
static IMAGE: Column<u16> = data!("opcode-image");
static MAP_KEYS: Rows<u16> = rows!("map-keys");
static MAP_STEPS: Column<u16> = data!("map-steps");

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
    }
}

impl Image {
    /// Address words for an offset, a bias and a depth to compare with.
    pub fn extra_arguments(self) -> u32 {
        u32::from(self.bits() >> 12)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Opcode(pub(crate) u16);

shown_by_name!(Opcode);

impl Opcode {
    pub fn all() -> impl ExactSizeIterator<Item = Self> + Clone {
        (0..NAMES.len() as u16).map(Self)
    }

    pub fn from_index(index: usize) -> Option<Self> {
        (index < NAMES.len()).then_some(Self(index as u16))
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::starting_with(name).next().filter(|opcode| opcode.name() == name)
    }

    pub fn starting_with(prefix: &str) -> impl Iterator<Item = Self> {
        let first = partition_point(NAMES.len(), |index| NAMES.get(index) < prefix);
        (first as u16..NAMES.len() as u16)
            .map(Self)
            .take_while(move |op| op.name().starts_with(prefix))
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub fn name(self) -> &'static str {
        NAMES.get(self.0)
    }

    #[inline]
    pub fn traits(self) -> Trait {
        Trait::from_bits_retain(TRAITS.get(FLAGS.get(self.0)))
    }

    #[inline]
    pub fn kind(self) -> Kind {
        Kind::from_bits_retain(KINDS.get(FLAGS.get(self.0)))
    }

    /// Whether it has any of these traits.
    #[inline]
    pub fn has(self, traits: Trait) -> bool {
        self.traits().intersects(traits)
    }

    /// Whether it is of any of these kinds.
    #[inline]
    pub fn is(self, kinds: Kind) -> bool {
        self.kind().intersects(kinds)
    }

    pub fn image(self) -> Image {
        Image::from_bits_retain(IMAGE.get(self.0))
    }

    /// Bytes without a literal. Many pseudos say 0: ask their real opcode.
    pub fn size(self) -> u32 {
        SIZE.get(self.0).into()
    }

    #[inline]
    pub fn def_count(self) -> usize {
        DEF_COUNT.get(SIGNATURE.get(self.0)).into()
    }

    /// Explicit operands, definitions included.
    #[inline]
    pub fn operand_count(self) -> usize {
        OPERAND_NAMES.range(SIGNATURE.get(self.0)).len()
    }

    #[inline]
    pub fn operands(self) -> impl ExactSizeIterator<Item = OperandInfo> + Clone {
        OPERAND_NAMES.range(SIGNATURE.get(self.0)).map(operand_info)
    }

    #[inline]
    pub fn operand(self, index: usize) -> Option<OperandInfo> {
        OPERAND_NAMES.range(SIGNATURE.get(self.0)).nth(index).map(operand_info)
    }

    #[inline]
    pub fn index_of(self, name: OpName) -> Option<usize> {
        OPERAND_NAMES.get(SIGNATURE.get(self.0)).0.iter().position(|&id| id == name as u8)
    }

    #[inline]
    pub fn has_operand(self, name: OpName) -> bool {
        self.index_of(name).is_some()
    }

    #[inline]
    pub fn implicit_defs(self) -> impl ExactSizeIterator<Item = PhysReg> + Clone {
        IMPLICIT_DEFS.get(IMPLICIT.get(self.0)).iter().map(PhysReg)
    }

    #[inline]
    pub fn implicit_uses(self) -> impl ExactSizeIterator<Item = PhysReg> + Clone {
        IMPLICIT_USES.get(IMPLICIT.get(self.0)).iter().map(PhysReg)
    }

    /// Explicit and implicit operands that every instruction with this opcode has.
    pub fn declared_operand_count(self) -> usize {
        self.operand_count() + self.implicit_defs().len() + self.implicit_uses().len()
    }

    /// The related opcode, such as the 32-bit form of a 64-bit one. The GPU may lack it.
    pub fn map(self, map: OpcodeMap) -> Option<Self> {
        self.look_up(MAP_KEYS, MAP_STEPS, map as usize)
    }

    pub(crate) fn look_up(self, keys: Rows<u16>, steps: Column<u16>, row: usize) -> Option<Self> {
        let (start, keys) = (keys.range(row).start, keys.get(row));
        let at = partition_point(keys.len(), |index| keys.get(index) < self.0);
        (at < keys.len() && keys.get(at) == self.0)
            .then(|| Self(self.0.wrapping_add(steps.get(start + at))))
    }
}

#[inline]
fn operand_info(position: usize) -> OperandInfo {
    OperandInfo { row: OPERAND_INFOS.get(position), name: OPERAND_NAMES.items.get(position) }
}
