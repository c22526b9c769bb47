//! Memory operands: what an instruction says about the memory that it touches.

use bitflags::bitflags;

use crate::{FrameIndex, Symbol, Type};

pub mod address_space {
    pub const FLAT: u32 = 0;
    pub const GLOBAL: u32 = 1;
    pub const REGION: u32 = 2;
    pub const LOCAL: u32 = 3;
    pub const CONSTANT: u32 = 4;
    pub const PRIVATE: u32 = 5;
    pub const CONSTANT_32BIT: u32 = 6;
    pub const BUFFER_FAT_POINTER: u32 = 7;
    pub const BUFFER_RESOURCE: u32 = 8;
    pub const BUFFER_STRIDED_POINTER: u32 = 9;
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u16 {
        const VOLATILE = 1;
        const NON_TEMPORAL = 1 << 1;
        const DEREFERENCEABLE = 1 << 2;
        const INVARIANT = 1 << 3;
        const NO_CLOBBER = 1 << 4;
        const LAST_USE = 1 << 5;
        const COOPERATIVE = 1 << 6;
        const LOAD = 1 << 7;
        const STORE = 1 << 8;
    }
}

impl MemFlags {
    /// In the order of the bits, which is the order of printing.
    pub(crate) const KEYWORDS: [&str; 9] = [
        "volatile",
        "non-temporal",
        "dereferenceable",
        "invariant",
        "\"amdgpu-noclobber\"",
        "\"amdgpu-last-use\"",
        "\"amdgpu-cooperative\"",
        "load",
        "store",
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AtomicOrdering {
    #[default]
    NotAtomic,
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcquireRelease,
    SequentiallyConsistent,
}

impl AtomicOrdering {
    pub(crate) const NAMED: [(Self, &str); 6] = [
        (Self::Unordered, "unordered"),
        (Self::Monotonic, "monotonic"),
        (Self::Acquire, "acquire"),
        (Self::Release, "release"),
        (Self::AcquireRelease, "acq_rel"),
        (Self::SequentiallyConsistent, "seq_cst"),
    ];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Pointer {
    #[default]
    Unknown,
    /// An IR value as it is written: `%ir.p`, `@table` or `` `ptr poison` ``.
    Value(Symbol),
    Frame(FrameIndex),
    /// Memory that the IR does not name: `stack`, `got`, `constant-pool`, `custom "GWSResource"`.
    Special(Symbol),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MemOperand {
    pub flags: MemFlags,
    /// `None` for an unknown size.
    pub ty: Option<Type>,
    pub pointer: Pointer,
    pub offset: i64,
    /// In bytes, before the offset is added.
    pub base_align: u64,
    pub address_space: u32,
    /// `None` for the system scope.
    pub scope: Option<Symbol>,
    pub ordering: AtomicOrdering,
    pub failure_ordering: AtomicOrdering,
    /// The text of its metadata, such as `, !tbaa !4, !noalias !7`.
    pub metadata: Option<Symbol>,
}

impl MemOperand {
    /// A plain access.
    pub fn new(
        flags: MemFlags,
        ty: Type,
        pointer: Pointer,
        base_align: u64,
        address_space: u32,
    ) -> Self {
        let ordering = AtomicOrdering::NotAtomic;
        Self {
            flags,
            ty: Some(ty),
            pointer,
            offset: 0,
            base_align,
            address_space,
            scope: None,
            ordering,
            failure_ordering: ordering,
            metadata: None,
        }
    }

    pub fn is_load(&self) -> bool {
        self.flags.contains(MemFlags::LOAD)
    }

    pub fn is_store(&self) -> bool {
        self.flags.contains(MemFlags::STORE)
    }

    /// The word before its pointer in MIR.
    pub(crate) fn preposition(&self) -> &'static str {
        match (self.is_load(), self.is_store()) {
            (true, true) => "on",
            (true, false) => "from",
            (false, _) => "into",
        }
    }

    pub fn is_atomic(&self) -> bool {
        self.ordering != AtomicOrdering::NotAtomic
    }

    pub fn is_unordered(&self) -> bool {
        self.ordering <= AtomicOrdering::Unordered && !self.flags.contains(MemFlags::VOLATILE)
    }

    pub fn bytes(&self) -> Option<u64> {
        self.ty.map(Type::bytes)
    }

    pub fn align(&self) -> u64 {
        1 << (self.base_align | self.offset as u64).trailing_zeros().min(63)
    }

    /// The piece of this access that starts `offset` bytes in.
    #[must_use]
    pub fn piece(&self, offset: i64, bytes: u32) -> Self {
        let mut piece = Self { ty: Some(Type::scalar(8 * bytes)), ..*self };
        piece.offset = piece.offset.wrapping_add(offset);
        if self.pointer == Pointer::Unknown {
            piece.base_align = Self { offset, ..*self }.align();
        }
        piece
    }
}
