//! Sub-register indices and lane masks.

use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not};

use crate::names::{Names, names};
use crate::table::{Column, data, shown_by_name};

static NAMES: Names = names!("subregs");
static OFFSET: Column<u16> = data!("subreg-offset");
static SIZE: Column<u16> = data!("subreg-size");
static LANES: Column<u64> = data!("subreg-lanes");
static BY_PLACE: Column<u16> = data!("subreg-by-place");

/// The 16-bit parts of a register, two bits a dword. These are not the lanes of a wavefront.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneMask(pub u64);

impl LaneMask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u64::MAX);

    #[inline]
    pub fn any(self) -> bool {
        self.0 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        (self & other).any()
    }

    #[inline]
    pub fn contains(self, other: Self) -> bool {
        self & other == other
    }

    /// The numbers of the dwords that it touches.
    pub fn dwords(self) -> impl Iterator<Item = u32> {
        (0..(64 - self.0.leading_zeros()).div_ceil(2)).filter(move |n| self.0 >> (2 * n) & 3 != 0)
    }
}

macro_rules! lane_operator {
    ($operator:ident $method:ident, $assign:ident $assign_method:ident) => {
        impl $operator for LaneMask {
            type Output = Self;

            #[inline]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }

        impl $assign for LaneMask {
            #[inline]
            fn $assign_method(&mut self, other: Self) {
                self.0.$assign_method(other.0);
            }
        }
    };
}
lane_operator!(BitAnd bitand, BitAndAssign bitand_assign);
lane_operator!(BitOr bitor, BitOrAssign bitor_assign);

impl Not for LaneMask {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

/// A part of a register, or [`SubReg::WHOLE`].
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SubReg(pub(crate) u16);

shown_by_name!(SubReg);

impl SubReg {
    pub const WHOLE: Self = Self(0);

    /// Every index but `WHOLE`.
    pub fn all() -> impl ExactSizeIterator<Item = Self> {
        (1..NAMES.len() as u16).map(Self)
    }

    /// From the number that `REG_SEQUENCE` and its like hold as an immediate.
    pub fn from_index(index: i64) -> Option<Self> {
        u16::try_from(index).ok().filter(|&index| usize::from(index) < NAMES.len()).map(Self)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        NAMES.position(name).filter(|&index| index != 0).map(|index| Self(index as u16))
    }

    pub fn from_bits(offset: u32, size: u32) -> Option<Self> {
        let fits = offset < 1024 && (16..=1024).contains(&size);
        fits.then(|| Self(BY_PLACE.get((size / 16 * 64 + offset / 16) as usize)))
            .filter(|sub| sub.is_part())
    }

    pub fn from_dwords(first: u32, count: u32) -> Option<Self> {
        Self::from_bits(first * 32, count * 32)
    }

    /// `sub0`, `sub1` and so on, for `number` below 32.
    pub fn dword(number: u32) -> Self {
        Self::from_dwords(number, 1).expect("a register has at most 32 dwords")
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn name(self) -> &'static str {
        NAMES.get(self.0)
    }

    #[inline]
    pub fn is_whole(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn is_part(self) -> bool {
        self.0 != 0
    }

    /// In bits.
    #[inline]
    pub fn offset(self) -> u32 {
        OFFSET.get(self.0).into()
    }

    /// 0 for `WHOLE`.
    #[inline]
    pub fn bits(self) -> u32 {
        SIZE.get(self.0).into()
    }

    /// Every lane for `WHOLE`.
    #[inline]
    pub fn lanes(self) -> LaneMask {
        LaneMask(LANES.get(self.0))
    }

    /// Part `inner` of this part. `WHOLE` if there is no such index.
    pub fn compose(self, inner: Self) -> Self {
        match (self.is_whole(), inner.is_whole()) {
            (true, _) => inner,
            (_, true) => self,
            _ => Self::from_bits(self.offset() + inner.offset(), inner.bits()).unwrap_or_default(),
        }
    }

    /// Lanes of this part, as lanes of the whole register.
    pub fn lanes_to_whole(self, lanes: LaneMask) -> LaneMask {
        match self.bits() {
            16 if lanes.any() => self.lanes(),
            _ => LaneMask(lanes.0 << (self.offset() / 32 * 2)) & self.lanes(),
        }
    }

    /// Lanes of the whole register, as lanes of this part.
    pub fn lanes_from_whole(self, lanes: LaneMask) -> LaneMask {
        let inside = lanes & self.lanes();
        match self.bits() {
            16 => LaneMask(inside.any().into()),
            _ => LaneMask(inside.0 >> (self.offset() / 32 * 2)),
        }
    }
}
