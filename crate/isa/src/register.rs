//! Physical registers. Each is a contiguous range of 16-bit units, so overlap is a range test.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::LazyLock;

use crate::names::{Names, names};
use crate::table::{Column, Rows, data, partition_point, rows, shown_by_name};
use crate::{LaneMask, SubReg, reg};

/// Names of all but the tuples, which are named after their parts.
static NAMES: Names = names!("registers");
static NAME_ORDER: Column<u16> = data!("register-order");
static ENCODING: Column<u16> = data!("register-encoding");
static CONSTANT: Column<u16> = data!("register-constant");
static FIRST_UNIT: Column<u16> = data!("register-unit");
static SIZE: Column<u8> = data!("register-size");
static PARTS: Column<u8> = data!("register-parts");
static PART_ORDERS: Rows<u16> = rows!("part-orders");
static UNIT_RUNS: Column<u16> = data!("unit-runs");

pub const UNIT_COUNT: usize = 2945;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegFile {
    Sgpr,
    Vgpr,
    Agpr,
    Ttmp,
    /// EXEC, VCC, M0, SCC and the rest.
    Special,
}

impl RegFile {
    /// How many 32-bit registers the largest GPU has.
    pub fn size(self) -> u32 {
        self.units().len() as u32 / 2
    }

    #[inline]
    pub fn units(self) -> Range<usize> {
        match self {
            Self::Sgpr => SGPR_UNITS,
            Self::Vgpr => VGPR_UNITS,
            Self::Agpr => AGPR_UNITS,
            Self::Ttmp => TTMP_UNITS,
            Self::Special => 0..0,
        }
    }
}

const fn file_units(first: PhysReg, dwords: usize) -> Range<usize> {
    let cells = FIRST_UNIT.0;
    let start = u16::from_le_bytes([cells[2 * first.index()], cells[2 * first.index() + 1]]);
    start as usize..start as usize + 2 * dwords
}

const SGPR_UNITS: Range<usize> = file_units(reg::SGPR0, 106);
const VGPR_UNITS: Range<usize> = file_units(reg::VGPR0, 1024);
const AGPR_UNITS: Range<usize> = file_units(reg::AGPR0, 256);
const TTMP_UNITS: Range<usize> = file_units(reg::TTMP0, 16);

/// Numbered as in LLVM, since that order shows in sorted live-in lists.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PhysReg(pub(crate) u16);

shown_by_name!(PhysReg);

impl PhysReg {
    /// `$noreg`, which has no units.
    pub const NONE: Self = Self(0);

    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (1..SIZE.len() as u16).map(Self)
    }

    /// The inverse of [`PhysReg::index`].
    #[inline]
    pub const fn from_index(index: u16) -> Self {
        Self(index)
    }

    /// From its name in MIR, without the `$`.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::single_from_name(name).or_else(|| {
            let first = Self::single_from_name(name.split('_').next()?)?;
            let tuple = Self::from_units(first.units().start, 2 * name.split('_').count())?;
            (tuple.name() == name).then_some(tuple)
        })
    }

    fn single_from_name(name: &str) -> Option<Self> {
        let at = partition_point(NAMES.len(), |index| NAMES.get(NAME_ORDER.get(index)) < name);
        (at < NAMES.len()).then(|| NAME_ORDER.get(at)).filter(|&id| NAMES.get(id) == name).map(Self)
    }

    #[inline]
    pub fn from_units(first: usize, count: usize) -> Option<Self> {
        // The commonest need no search.
        let dword_in = |units: Range<usize>| {
            let offset = first.checked_sub(units.start).filter(|_| first < units.end)?;
            (count == 2 && offset % 2 == 0).then_some(offset as u32 / 2)
        };
        (dword_in(VGPR_UNITS).map(Self::vgpr))
            .or_else(|| dword_in(SGPR_UNITS).map(Self::sgpr))
            .or_else(|| Self::search_units(first, count))
    }

    fn search_units(first: usize, count: usize) -> Option<Self> {
        let field = |run: usize, field: usize| usize::from(UNIT_RUNS.get(5 * run + field));
        let is_before = |run| (field(run, 0), field(run, 1)) <= (count, first);
        let run = partition_point(UNIT_RUNS.len() / 5, is_before).checked_sub(1)?;
        let (distance, stride) = (first.checked_sub(field(run, 1))?, field(run, 2));
        let found =
            field(run, 0) == count && distance % stride == 0 && distance / stride < field(run, 3);
        found.then(|| Self((field(run, 4) + distance / stride) as u16))
    }

    /// The register of `dwords` dwords from number `first`, if such a tuple exists.
    pub fn tuple(file: RegFile, first: u32, dwords: u32) -> Option<Self> {
        let fits = first.checked_add(dwords)? <= file.size();
        fits.then(|| {
            Self::from_units(file.units().start + 2 * first as usize, 2 * dwords as usize)
        })?
    }

    pub const fn sgpr(number: u32) -> Self {
        Self(reg::SGPR0.0 + number as u16)
    }

    pub const fn vgpr(number: u32) -> Self {
        Self(reg::VGPR0.0 + number as u16)
    }

    pub const fn agpr(number: u32) -> Self {
        Self(reg::AGPR0.0 + number as u16)
    }

    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    /// As MIR spells it, without the `$`.
    pub fn name(self) -> Cow<'static, str> {
        if self.index() < NAMES.len() {
            return NAMES.get(self.0).into();
        }
        let first = Self::from_units(self.units().start, 2).unwrap_or_default().0;
        let parts: Vec<&str> =
            (first..first + self.dwords() as u16).map(|id| NAMES.get(id)).collect();
        parts.join("_").into()
    }

    #[inline]
    pub fn units(self) -> Range<usize> {
        let first = usize::from(FIRST_UNIT.get(self.0));
        first..first + usize::from(SIZE.get(self.0))
    }

    /// The units that belong to these lanes of the register.
    pub fn units_in(self, lanes: LaneMask) -> impl Iterator<Item = usize> {
        let units = self.units();
        // The low half of a dword comes first as a unit, but has the higher lane bit.
        let has = move |unit: usize| lanes.0 >> (unit ^ 1) & 1 != 0;
        units.clone().filter(move |unit| units.len() == 1 || has(unit - units.start))
    }

    pub fn dwords(self) -> u32 {
        self.units().len().div_ceil(2) as u32
    }

    #[inline]
    pub fn file(self) -> RegFile {
        let unit = usize::from(FIRST_UNIT.get(self.0));
        let is_in = |units: Range<usize>| units.start <= unit && unit < units.end;
        match unit {
            _ if is_in(VGPR_UNITS) => RegFile::Vgpr,
            _ if is_in(SGPR_UNITS) => RegFile::Sgpr,
            _ if is_in(AGPR_UNITS) => RegFile::Agpr,
            _ if is_in(TTMP_UNITS) => RegFile::Ttmp,
            _ => RegFile::Special,
        }
    }

    /// The number of its first dword in its file: 4 for `$sgpr4_sgpr5`. 0 for special registers.
    #[inline]
    pub fn number(self) -> u32 {
        match self.file() {
            RegFile::Special => 0,
            file => (self.units().start - file.units().start) as u32 / 2,
        }
    }

    /// Index in bits 0-9, then VGPR, AGPR and high half. Those that vary by GPU say 0.
    pub fn encoding(self) -> u16 {
        match self.index() < NAMES.len() {
            true => ENCODING.get(self.0),
            false => Self::from_units(self.units().start, 2).map_or(0, Self::encoding),
        }
    }

    /// Whether reading it always gives the same value.
    #[inline]
    pub fn is_constant(self) -> bool {
        static SET: LazyLock<Vec<bool>> = LazyLock::new(|| {
            let last = CONSTANT.iter().max().unwrap_or(0);
            (0..=last).map(|own| CONSTANT.iter().any(|id| id == own)).collect()
        });
        SET.get(self.index()) == Some(&true)
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        let (a, b) = (self.units(), other.units());
        a.start < b.end && b.start < a.end
    }

    /// Whether `other` is this register or a part of it.
    #[inline]
    pub fn contains(self, other: Self) -> bool {
        let (a, b) = (self.units(), other.units());
        a.start <= b.start && b.end <= a.end && !b.is_empty() && (a != b || self <= other)
    }

    pub fn sub_reg(self, sub: SubReg) -> Option<Self> {
        if sub.is_whole() {
            return Some(self);
        }
        let part = Self::from_units(
            self.units().start + sub.offset() as usize / 16,
            sub.bits() as usize / 16,
        )?;
        (part != self && self.contains(part)).then_some(part)
    }

    /// The index that selects `part`: `WHOLE` for the register itself.
    pub fn sub_index(self, part: Self) -> Option<SubReg> {
        if self == part {
            return Some(SubReg::WHOLE);
        }
        let offset = self.contains(part).then(|| part.units().start - self.units().start)?;
        SubReg::from_bits(16 * offset as u32, 16 * part.units().len() as u32)
    }

    /// Every proper part, in the order in which LLVM visits them.
    pub fn sub_regs(self) -> impl Iterator<Item = Self> + Clone {
        PART_ORDERS.get(PARTS.get(self.0)).iter().filter_map(move |sub| self.sub_reg(SubReg(sub)))
    }

    /// Its 32-bit parts, or the register itself if it is no wider.
    pub fn dword_regs(self) -> impl DoubleEndedIterator<Item = Self> + Clone {
        let narrow = self.units().len() <= 2;
        self.units()
            .step_by(2)
            .filter_map(move |unit| if narrow { Some(self) } else { Self::from_units(unit, 2) })
    }
}
