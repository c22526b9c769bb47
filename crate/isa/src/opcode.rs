//! Opcodes of every generation, pseudo and real, numbered in the order of their names.

use crate::flags::{Image, Kind, Trait};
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
