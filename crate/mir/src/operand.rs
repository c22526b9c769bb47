//! Operands: 24 bytes each, and `Copy`. A copy remembers which operand it came from.

use bitflags::bitflags;
use wavemir_isa::{PhysReg, RegMask, SubReg};

use crate::{BlockId, FrameIndex, OperandId, Symbol, VReg};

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
    const ALL: [Self; 14] = [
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

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Tag {
    Virt,
    Phys,
    Imm,
    Block,
    Frame,
    Global,
    External,
    Label,
    Mask,
    CustomMask,
    Other,
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    number: i64,
    index: u32,
    pub(crate) id: Option<OperandId>,
    pub sub: SubReg,
    pub flags: RegFlags,
    /// One more than the index of the operand it is tied to.
    pub(crate) tie: u16,
    tag: Tag,
    pub target_flag: TargetFlag,
}

macro_rules! flag_tests {
    ($($test:ident $flag:ident),*) => {$(
        #[inline]
        pub fn $test(&self) -> bool {
            self.flags.contains(RegFlags::$flag)
        }
    )*};
}

impl Operand {
    #[inline]
    pub fn new(value: Value) -> Self {
        let (tag, index, number) = match value {
            Value::Reg(Reg::Virt(reg)) => (Tag::Virt, reg.index(), 0),
            Value::Reg(Reg::Phys(reg)) => (Tag::Phys, reg.index(), 0),
            Value::Imm(number) => (Tag::Imm, 0, number),
            Value::Block(block) => (Tag::Block, block.index(), 0),
            Value::Frame(object) => (Tag::Frame, object.index(), 0),
            Value::Global { name, offset } => (Tag::Global, name.index(), offset),
            Value::External { name, offset } => (Tag::External, name.index(), offset),
            Value::Label(name) => (Tag::Label, name.index(), 0),
            Value::Mask(mask) => (Tag::Mask, RegMask::all().take_while(|&m| m != mask).count(), 0),
            Value::CustomMask(index) => (Tag::CustomMask, index as usize, 0),
            Value::Other(kind, text) => (Tag::Other, text.index(), kind as i64),
        };
        let (sub, flags, target_flag) = (SubReg::WHOLE, RegFlags::empty(), TargetFlag::None);
        Self { number, index: index as u32, id: None, sub, flags, tie: 0, tag, target_flag }
    }

    /// An explicit use.
    #[inline]
    pub fn read(reg: impl Into<Reg>) -> Self {
        Self::new(Value::Reg(reg.into()))
    }

    /// An explicit definition.
    #[inline]
    pub fn write(reg: impl Into<Reg>) -> Self {
        Self::read(reg).with(RegFlags::DEF)
    }

    pub fn implicit_read(reg: impl Into<Reg>) -> Self {
        Self::read(reg).with(RegFlags::IMPLICIT)
    }

    pub fn implicit_write(reg: impl Into<Reg>) -> Self {
        Self::write(reg).with(RegFlags::IMPLICIT)
    }

    #[inline]
    pub fn immediate(value: i64) -> Self {
        Self::new(Value::Imm(value))
    }

    #[inline]
    #[must_use]
    pub fn with(self, flags: RegFlags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    #[inline]
    #[must_use]
    pub fn without(self, flags: RegFlags) -> Self {
        Self { flags: self.flags - flags, ..self }
    }

    #[inline]
    #[must_use]
    pub fn with_if(self, flags: RegFlags, on: bool) -> Self {
        if on { self.with(flags) } else { self.without(flags) }
    }

    #[inline]
    #[must_use]
    pub fn with_sub(self, sub: SubReg) -> Self {
        Self { sub, ..self }
    }

    /// The same register operand on another register.
    #[inline]
    #[must_use]
    pub fn with_reg(self, reg: impl Into<Reg>) -> Self {
        let Self { tag, index, .. } = Self::read(reg);
        Self { tag, index, number: 0, ..self }
    }

    #[inline]
    pub fn value(&self) -> Value {
        let index = self.index as usize;
        match self.tag {
            Tag::Virt => Value::Reg(VReg::from_index(index).into()),
            Tag::Phys => Value::Reg(PhysReg::from_index(index as u16).into()),
            Tag::Imm => Value::Imm(self.number),
            Tag::Block => Value::Block(BlockId::from_index(index)),
            Tag::Frame => Value::Frame(FrameIndex::from_index(index)),
            Tag::Global => Value::Global { name: Symbol::from_index(index), offset: self.number },
            Tag::External => {
                Value::External { name: Symbol::from_index(index), offset: self.number }
            }
            Tag::Label => Value::Label(Symbol::from_index(index)),
            Tag::Mask => Value::Mask(RegMask::all().nth(index).expect("an index made from a mask")),
            Tag::CustomMask => Value::CustomMask(self.index),
            Tag::Other => {
                Value::Other(OtherKind::ALL[self.number as usize], Symbol::from_index(index))
            }
        }
    }

    /// `$noreg` counts as a register.
    #[inline]
    pub fn reg(&self) -> Option<Reg> {
        match self.tag {
            Tag::Virt => Some(VReg::from_index(self.index as usize).into()),
            Tag::Phys => Some(PhysReg::from_index(self.index as u16).into()),
            _ => None,
        }
    }

    #[inline]
    pub fn virt(&self) -> Option<VReg> {
        (self.tag == Tag::Virt).then(|| VReg::from_index(self.index as usize))
    }

    /// `None` for `$noreg` too.
    #[inline]
    pub fn phys(&self) -> Option<PhysReg> {
        (self.tag == Tag::Phys && self.index != 0).then(|| PhysReg::from_index(self.index as u16))
    }

    #[inline]
    pub fn imm(&self) -> Option<i64> {
        (self.tag == Tag::Imm).then_some(self.number)
    }

    #[inline]
    pub fn block(&self) -> Option<BlockId> {
        (self.tag == Tag::Block).then(|| BlockId::from_index(self.index as usize))
    }

    #[inline]
    pub fn frame(&self) -> Option<FrameIndex> {
        (self.tag == Tag::Frame).then(|| FrameIndex::from_index(self.index as usize))
    }

    #[inline]
    pub fn is_reg(&self) -> bool {
        matches!(self.tag, Tag::Virt | Tag::Phys)
    }

    #[inline]
    pub fn is_imm(&self) -> bool {
        self.tag == Tag::Imm
    }

    #[inline]
    pub fn is_frame(&self) -> bool {
        self.tag == Tag::Frame
    }

    #[inline]
    pub fn is_global(&self) -> bool {
        self.tag == Tag::Global
    }

    #[inline]
    pub fn is_mask(&self) -> bool {
        matches!(self.tag, Tag::Mask | Tag::CustomMask)
    }

    /// Whether it names exactly this register.
    #[inline]
    pub fn is(&self, reg: impl Into<Reg>) -> bool {
        self.reg() == Some(reg.into())
    }

    #[inline]
    pub fn overlaps(&self, reg: impl Into<Reg>) -> bool {
        self.reg().is_some_and(|own| own.overlaps(reg))
    }

    flag_tests!(
        is_def DEF, is_implicit IMPLICIT, is_kill KILL, is_dead DEAD, is_undef UNDEF,
        is_early_clobber EARLY_CLOBBER, is_renamable RENAMABLE, is_internal INTERNAL, is_debug DEBUG
    );

    #[inline]
    pub fn is_use(&self) -> bool {
        self.is_reg() && !self.is_def()
    }

    /// Whether it needs the register's old value. Writing a part does, unless marked `undef`.
    #[inline]
    pub fn reads_value(&self) -> bool {
        let ignores = self.flags.intersects(RegFlags::UNDEF | RegFlags::INTERNAL);
        self.is_reg() && !ignores && (!self.is_def() || self.sub.is_part())
    }

    #[inline]
    pub fn tied_to(&self) -> Option<usize> {
        usize::from(self.tie).checked_sub(1)
    }

    #[inline]
    pub fn is_tied(&self) -> bool {
        self.tie != 0
    }

    /// Every register operand in a function has one.
    #[inline]
    pub fn id(&self) -> Option<OperandId> {
        self.id
    }

    /// The same value, part and direction. Other flags do not count.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        let key = |o: &Self| (o.tag, o.index, o.number, o.sub, o.is_def(), o.target_flag);
        key(self) == key(other)
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::new(value)
    }
}
