//! Sets of physical registers: classes, and the masks of registers that a call preserves.

use crate::flags::ClassFlag;
use crate::names::{Names, names};
use crate::table::{Column, Rows, data, rows, shown_by_name};
use crate::{LaneMask, PhysReg, SubReg};

static NAMES: Names = names!("classes");
static TITLES: Names = names!("class-titles");
static BITS: Column<u16> = data!("class-bits");
static LANES: Column<u64> = data!("class-lanes");
static FLAGS: Column<u8> = data!("class-flags");
static PRIORITY: Column<u8> = data!("class-priority");
static COPY_COST: Column<u8> = data!("class-copy-cost");
static MEMBERS: Rows<u16> = rows!("class-members");
static SETS: Rows<u16> = rows!("class-sets");
static SUBCLASSES: Column<u64> = data!("class-subclasses");
static PARTS_ROW: Column<u16> = data!("class-parts");
static PARTS: Column<u16> = data!("part-classes");
static BASE_CLASS: Column<u16> = data!("register-class");
static MASK_NAMES: Names = names!("masks");
static MASK_MEMBERS: Rows<u16> = rows!("mask-members");

const FILES: ClassFlag = ClassFlag::VGPR.union(ClassFlag::AGPR).union(ClassFlag::SGPR);
const EVERY_MEMBER_HAS_PART: u16 = 1 << 15;

/// A class comes before its subclasses, so the first match of a search is the largest.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RegClass(pub(crate) u16);

shown_by_name!(RegClass);

impl RegClass {
    pub fn all() -> impl ExactSizeIterator<Item = Self> + DoubleEndedIterator {
        (0..NAMES.len() as u16).map(Self)
    }

    /// From the number in the flag word of an inline assembly operand.
    pub fn from_index(index: usize) -> Option<Self> {
        (index < NAMES.len()).then_some(Self(index as u16))
    }

    pub fn from_name(name: &str) -> Option<Self> {
        NAMES.position(name).map(|index| Self(index as u16))
    }

    #[inline]
    pub(crate) fn from_cell(cell: u16) -> Option<Self> {
        (cell != u16::MAX).then_some(Self(cell))
    }

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn name(self) -> &'static str {
        NAMES.get(self.0)
    }

    /// Its name with LLVM's capitals, as in `VReg_64`.
    pub fn title(self) -> &'static str {
        TITLES.get(self.0)
    }

    #[inline]
    pub fn bits(self) -> u32 {
        BITS.get(self.0).into()
    }

    #[inline]
    pub fn dwords(self) -> u32 {
        self.bits().div_ceil(32)
    }

    #[inline]
    pub fn lanes(self) -> LaneMask {
        LaneMask(LANES.get(self.0))
    }

    #[inline]
    fn flags(self) -> ClassFlag {
        ClassFlag::from_bits_retain(FLAGS.get(self.0))
    }

    pub fn is_allocatable(self) -> bool {
        self.flags().intersects(ClassFlag::ALLOCATABLE)
    }

    /// Registers with a higher one are allocated first. It is below 32.
    pub fn allocation_priority(self) -> u32 {
        PRIORITY.get(self.0).into()
    }

    /// Whether its registers are allocated longest first, even within one block.
    pub fn is_ordered_by_length(self) -> bool {
        self.flags().intersects(ClassFlag::BY_LENGTH)
    }

    /// About how many instructions a copy takes.
    pub fn copy_cost(self) -> u32 {
        COPY_COST.get(self.0).into()
    }

    /// Whether its vector tuples start at even registers.
    pub fn is_aligned(self) -> bool {
        self.flags().intersects(ClassFlag::ALIGNED)
    }

    pub fn has_vgprs(self) -> bool {
        self.flags().intersects(ClassFlag::VGPR)
    }

    pub fn has_agprs(self) -> bool {
        self.flags().intersects(ClassFlag::AGPR)
    }

    pub fn has_sgprs(self) -> bool {
        self.flags().intersects(ClassFlag::SGPR)
    }

    pub fn has_vector_regs(self) -> bool {
        self.flags().intersects(ClassFlag::VGPR | ClassFlag::AGPR)
    }

    /// Whether it holds scalar registers only.
    pub fn is_sgpr(self) -> bool {
        self.flags() & FILES == ClassFlag::SGPR
    }

    pub fn is_vgpr(self) -> bool {
        self.flags() & FILES == ClassFlag::VGPR
    }

    pub fn is_agpr(self) -> bool {
        self.flags() & FILES == ClassFlag::AGPR
    }

    /// Whether it holds VGPRs and AGPRs, and no SGPRs.
    pub fn is_vgpr_or_agpr(self) -> bool {
        self.flags() & FILES == ClassFlag::VGPR | ClassFlag::AGPR
    }

    /// In allocation order.
    pub fn members(self) -> impl Iterator<Item = PhysReg> + Clone {
        members(MEMBERS.get(self.0))
    }

    pub fn contains(self, reg: PhysReg) -> bool {
        contains(runs(SETS.get(self.0)), reg)
    }

    #[inline]
    fn subclass_words(self) -> Column<u64> {
        let width = NAMES.len().div_ceil(64);
        SUBCLASSES.slice(self.index() * width..(self.index() + 1) * width)
    }

    /// Whether `other` is this class or a subclass of it.
    #[inline]
    pub fn includes(self, other: Self) -> bool {
        self.subclass_words().get(other.index() / 64) >> (other.0 % 64) & 1 != 0
    }

    /// This class and its subclasses, largest first.
    pub fn subclasses(self) -> impl Iterator<Item = Self> {
        self.subclass_words().iter().enumerate().flat_map(|(position, word)| {
            let rests = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            let first = 64 * position as u16;
            rests
                .take_while(|&rest| rest != 0)
                .map(move |rest| Self(first + rest.trailing_zeros() as u16))
        })
    }

    /// The largest class that both include.
    pub fn common_subclass(self, other: Self) -> Option<Self> {
        let (own, theirs) = (self.subclass_words(), other.subclass_words());
        (0..own.len()).find_map(|position| {
            let shared = own.get(position) & theirs.get(position);
            (shared != 0).then(|| Self(64 * position as u16 + shared.trailing_zeros() as u16))
        })
    }

    fn part_cell(self, sub: SubReg) -> u16 {
        PARTS.get(usize::from(PARTS_ROW.get(self.0)) * (SubReg::all().len() + 1) + sub.index())
    }

    /// Whether every member has this part.
    pub fn supports(self, sub: SubReg) -> bool {
        sub.is_whole() || self.part_cell(sub) & EVERY_MEMBER_HAS_PART != 0
    }

    /// The class of this part of its members.
    pub fn sub_reg_class(self, sub: SubReg) -> Option<Self> {
        match sub.is_whole() {
            true => Some(self),
            false => (self.part_cell(sub) & !EVERY_MEMBER_HAS_PART).checked_sub(1).map(Self),
        }
    }

    /// The largest subclass whose parts `sub` all lie in `part_class`.
    pub fn with_sub_reg_in(self, sub: SubReg, part_class: Self) -> Option<Self> {
        // Members of a run differ by a stride, so its first two and its last stand for all.
        let fits = |class: Self| {
            let mut samples = runs(MEMBERS.get(class.0)).flat_map(|[first, count, stride]| {
                [0, 1.min(count - 1), count - 1].map(|nth| PhysReg(first + nth * stride))
            });
            samples.all(|reg| reg.sub_reg(sub).is_some_and(|part| part_class.contains(part)))
        };
        self.subclasses().filter(|class| class.supports(sub)).find(|&class| {
            class.sub_reg_class(sub).is_some_and(|parts| part_class.includes(parts)) || fits(class)
        })
    }
}

impl PhysReg {
    #[inline]
    pub fn base_class(self) -> Option<RegClass> {
        RegClass::from_cell(BASE_CLASS.get(self.0))
    }

    pub fn bits(self) -> u32 {
        self.base_class().map_or(16 * self.units().len() as u32, RegClass::bits)
    }
}

/// The registers that a call preserves.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct RegMask(pub(crate) u16);

shown_by_name!(RegMask);

impl RegMask {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..MASK_NAMES.len() as u16).map(Self)
    }

    pub fn from_name(name: &str) -> Option<Self> {
        MASK_NAMES.position(name).map(|index| Self(index as u16))
    }

    pub fn name(self) -> &'static str {
        MASK_NAMES.get(self.0)
    }

    pub fn preserved(self) -> impl Iterator<Item = PhysReg> {
        members(MASK_MEMBERS.get(self.0))
    }

    pub fn preserves(self, reg: PhysReg) -> bool {
        // A mask's runs are sorted, and single registers come first.
        contains(runs(MASK_MEMBERS.get(self.0)).take_while(|run| run[0] <= reg.0), reg)
    }
}

/// A set is stored as runs of (first, count, stride).
fn runs(set: Column<u16>) -> impl Iterator<Item = [u16; 3]> + Clone {
    let field = |run: &[u8; 6], at: usize| u16::from_le_bytes([run[at], run[at + 1]]);
    set.0.as_chunks().0.iter().map(move |run| [field(run, 0), field(run, 2), field(run, 4)])
}

fn members(set: Column<u16>) -> impl Iterator<Item = PhysReg> + Clone {
    runs(set)
        .flat_map(|[first, count, stride]| (0..count).map(move |nth| PhysReg(first + nth * stride)))
}

fn contains(mut runs: impl Iterator<Item = [u16; 3]>, reg: PhysReg) -> bool {
    runs.any(|[first, count, stride]| {
        let distance = reg.0.wrapping_sub(first);
        distance < count * stride && (stride == 1 || distance % stride == 0)
    })
}
