//! What an operand can hold, and the flags that it can carry.

use bitflags::bitflags;
use wavemir_isa::{PhysReg, RegMask};

use crate::{BlockId, FrameIndex, Symbol, VReg};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reg {
    /// `PhysReg::NONE` is `$noreg`.
    Phys(PhysReg),
    Virt(VReg),
}

impl Reg {
    pub const NONE: Self = Self::Phys(PhysReg::NONE);

    #[inline]
    pub fn virt(self) -> Option<VReg> {
        match self {
            Self::Virt(reg) => Some(reg),
            Self::Phys(_) => None,
        }
    }

    /// `None` for `$noreg` too.
    #[inline]
    pub fn phys(self) -> Option<PhysReg> {
        match self {
            Self::Phys(reg) if reg != PhysReg::NONE => Some(reg),
            _ => None,
        }
    }

    #[inline]
    pub fn is_virtual(self) -> bool {
        self.virt().is_some()
    }

    #[inline]
    pub fn is_physical(self) -> bool {
        self.phys().is_some()
    }

    #[inline]
    pub fn overlaps(self, other: impl Into<Self>) -> bool {
        match (self, other.into()) {
            (Self::Phys(a), Self::Phys(b)) => a.overlaps(b),
            (a, b) => a == b,
        }
    }
}

impl From<PhysReg> for Reg {
    #[inline]
    fn from(reg: PhysReg) -> Self {
        Self::Phys(reg)
    }
}

impl From<VReg> for Reg {
    #[inline]
    fn from(reg: VReg) -> Self {
        Self::Virt(reg)
    }
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        const DEF = 1;
        const IMPLICIT = 1 << 1;
        const KILL = 1 << 2;
        const DEAD = 1 << 3;
        const UNDEF = 1 << 4;
        const EARLY_CLOBBER = 1 << 5;
        const RENAMABLE = 1 << 6;
        /// Reads a value defined in the same bundle.
        const INTERNAL = 1 << 7;
        /// An operand of a debug instruction. It is set on insertion.
        const DEBUG = 1 << 8;
    }
}

/// How a symbol operand is relocated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TargetFlag {
    #[default]
    None,
    GotPcRel,
    GotPcRel32Lo,
    GotPcRel32Hi,
    GotPcRel64,
    Rel32Lo,
    Rel32Hi,
    Rel64,
    /// The offset of a long branch. LLVM has no name for it, and prints it as unknown.
    FarBranch,
    Abs32Lo,
    Abs32Hi,
    Abs64,
}

impl TargetFlag {
    /// From its position in the list above.
    pub(crate) fn from_index(index: usize) -> Self {
        index.checked_sub(1).map_or(Self::None, |nth| Self::NAMED[nth].0)
    }

    pub(crate) const NAMED: [(Self, &str); 11] = [
        (Self::GotPcRel, "amdgpu-gotprel"),
        (Self::GotPcRel32Lo, "amdgpu-gotprel32-lo"),
        (Self::GotPcRel32Hi, "amdgpu-gotprel32-hi"),
        (Self::GotPcRel64, "amdgpu-gotprel64"),
        (Self::Rel32Lo, "amdgpu-rel32-lo"),
        (Self::Rel32Hi, "amdgpu-rel32-hi"),
        (Self::Rel64, "amdgpu-rel64"),
        (Self::FarBranch, "<unknown target flag>"),
        (Self::Abs32Lo, "amdgpu-abs32-lo"),
        (Self::Abs32Hi, "amdgpu-abs32-hi"),
        (Self::Abs64, "amdgpu-abs64"),
    ];
}

/// Operands that no pass looks into, kept as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OtherKind {
    /// `i32 7`
    TypedInteger,
    /// `float 1.0`
    TypedFloat,
    Metadata,
    Intrinsic,
    Predicate,
    ShuffleMask,
    CallFrameInfo,
    TargetIndex,
    ConstantPool,
    JumpTable,
    BlockAddress,
    InstructionRef,
    LiveOut,
    LaneMask,
}

impl OtherKind {
    pub(crate) const ALL: [Self; 14] = [
        Self::TypedInteger,
        Self::TypedFloat,
        Self::Metadata,
        Self::Intrinsic,
        Self::Predicate,
        Self::ShuffleMask,
        Self::CallFrameInfo,
        Self::TargetIndex,
        Self::ConstantPool,
        Self::JumpTable,
        Self::BlockAddress,
        Self::InstructionRef,
        Self::LiveOut,
        Self::LaneMask,
    ];
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Reg(Reg),
    Imm(i64),
    Block(BlockId),
    Frame(FrameIndex),
    /// `@name + offset`
    Global {
        name: Symbol,
        offset: i64,
    },
    /// `&name + offset`, which is also the text of inline assembly.
    External {
        name: Symbol,
        offset: i64,
    },
    /// `<mcsymbol name>`
    Label(Symbol),
    Mask(RegMask),
    /// An index into `Function::custom_masks`.
    CustomMask(u32),
    Other(OtherKind, Symbol),
}
