//! Operands: 16 bytes each, and `Copy`. A copy remembers which operand it came from.

use wavemir_isa::{PhysReg, RegMask, SubReg};

use crate::{
    BlockId, FrameIndex, OperandId, OtherKind, Reg, RegFlags, Symbol, TargetFlag, VReg, Value,
};

/// The name beside an offset has 24 bits. No input holds more names, at over two bytes each.
const SYMBOL_LIMIT: usize = 1 << 24;
const _: () = assert!(crate::parse::MAX_INPUT_BYTES / 2 <= SYMBOL_LIMIT);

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

impl Tag {
    const ALL: [Self; 11] = [
        Self::Virt,
        Self::Phys,
        Self::Imm,
        Self::Block,
        Self::Frame,
        Self::Global,
        Self::External,
        Self::Label,
        Self::Mask,
        Self::CustomMask,
        Self::Other,
    ];
    const BITS: u8 = 4;
    const MASK: u8 = (1 << Self::BITS) - 1;
}

#[derive(Clone, Copy, Debug)]
pub struct Operand {
    /// An index, or the low half of a number or offset.
    low: u32,
    /// The high half. For a register, one more than its id, or 0.
    high: u32,
    pub sub: SubReg,
    pub flags: RegFlags,
    /// For a register, one more than the index of the operand it is tied to, or 0. For a symbol
    /// with an offset, the low bits of the name.
    extra: u16,
    name_high: u8,
    /// The tag, and the target flag above it.
    kind: u8,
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
        let indexed = |tag, index: usize| (tag, index as i64, 0);
        let (tag, number, name) = match value {
            Value::Reg(Reg::Virt(reg)) => indexed(Tag::Virt, reg.index()),
            Value::Reg(Reg::Phys(reg)) => indexed(Tag::Phys, reg.index()),
            Value::Imm(number) => (Tag::Imm, number, 0),
            Value::Block(block) => indexed(Tag::Block, block.index()),
            Value::Frame(object) => indexed(Tag::Frame, object.index()),
            Value::Global { name, offset } => (Tag::Global, offset, name.index()),
            Value::External { name, offset } => (Tag::External, offset, name.index()),
            Value::Label(name) => indexed(Tag::Label, name.index()),
            Value::Mask(mask) => {
                indexed(Tag::Mask, RegMask::all().take_while(|&other| other != mask).count())
            }
            Value::CustomMask(index) => (Tag::CustomMask, index.into(), 0),
            Value::Other(kind, text) => (Tag::Other, (kind as i64) << 32 | text.index() as i64, 0),
        };
        Self {
            low: number as u32,
            high: (number >> 32) as u32,
            sub: SubReg::WHOLE,
            flags: RegFlags::empty(),
            extra: name as u16,
            name_high: (name >> 16) as u8,
            kind: tag as u8,
        }
    }

    #[inline]
    fn has(&self, tag: Tag) -> bool {
        self.kind & Tag::MASK == tag as u8
    }

    #[inline]
    fn number(&self) -> i64 {
        i64::from(self.high) << 32 | i64::from(self.low)
    }

    #[inline]
    fn name(&self) -> Symbol {
        Symbol::from_index(usize::from(self.name_high) << 16 | usize::from(self.extra))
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
        let new = Self { sub: self.sub, flags: self.flags, ..Self::read(reg) };
        if self.is_reg() { Self { high: self.high, extra: self.extra, ..new } } else { new }
    }

    #[must_use]
    pub fn with_target_flag(self, flag: TargetFlag) -> Self {
        Self { kind: self.kind & Tag::MASK | (flag as u8) << Tag::BITS, ..self }
    }

    #[inline]
    pub fn target_flag(&self) -> TargetFlag {
        TargetFlag::from_index((self.kind >> Tag::BITS).into())
    }

    #[inline]
    pub fn value(&self) -> Value {
        let index = self.low as usize;
        match Tag::ALL[usize::from(self.kind & Tag::MASK)] {
            Tag::Virt => Value::Reg(VReg::from_index(index).into()),
            Tag::Phys => Value::Reg(PhysReg::from_index(index as u16).into()),
            Tag::Imm => Value::Imm(self.number()),
            Tag::Block => Value::Block(BlockId::from_index(index)),
            Tag::Frame => Value::Frame(FrameIndex::from_index(index)),
            Tag::Global => Value::Global { name: self.name(), offset: self.number() },
            Tag::External => Value::External { name: self.name(), offset: self.number() },
            Tag::Label => Value::Label(Symbol::from_index(index)),
            Tag::Mask => Value::Mask(RegMask::all().nth(index).expect("an index made from a mask")),
            Tag::CustomMask => Value::CustomMask(self.low),
            Tag::Other => {
                Value::Other(OtherKind::ALL[self.high as usize], Symbol::from_index(index))
            }
        }
    }

    /// `$noreg` counts as a register.
    #[inline]
    pub fn reg(&self) -> Option<Reg> {
        let phys = || self.has(Tag::Phys).then(|| PhysReg::from_index(self.low as u16).into());
        self.virt().map(Reg::Virt).or_else(phys)
    }

    #[inline]
    pub fn virt(&self) -> Option<VReg> {
        self.has(Tag::Virt).then(|| VReg::from_index(self.low as usize))
    }

    /// `None` for `$noreg` too.
    #[inline]
    pub fn phys(&self) -> Option<PhysReg> {
        (self.has(Tag::Phys) && self.low != 0).then(|| PhysReg::from_index(self.low as u16))
    }

    #[inline]
    pub fn imm(&self) -> Option<i64> {
        self.has(Tag::Imm).then_some(self.number())
    }

    #[inline]
    pub fn block(&self) -> Option<BlockId> {
        self.has(Tag::Block).then(|| BlockId::from_index(self.low as usize))
    }

    #[inline]
    pub fn frame(&self) -> Option<FrameIndex> {
        self.has(Tag::Frame).then(|| FrameIndex::from_index(self.low as usize))
    }

    #[inline]
    pub fn is_reg(&self) -> bool {
        self.has(Tag::Virt) || self.has(Tag::Phys)
    }

    #[inline]
    pub fn is_imm(&self) -> bool {
        self.has(Tag::Imm)
    }

    #[inline]
    pub fn is_frame(&self) -> bool {
        self.has(Tag::Frame)
    }

    #[inline]
    pub fn is_global(&self) -> bool {
        self.has(Tag::Global)
    }

    #[inline]
    pub fn is_mask(&self) -> bool {
        self.has(Tag::Mask) || self.has(Tag::CustomMask)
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
        usize::from(self.extra).checked_sub(1).filter(|_| self.is_reg())
    }

    #[inline]
    pub fn is_tied(&self) -> bool {
        self.tied_to().is_some()
    }

    /// Only a register takes it.
    #[inline]
    pub(crate) fn set_tie(&mut self, partner: Option<usize>) {
        if self.is_reg() {
            self.extra = partner.map_or(0, |index| index as u16 + 1);
        }
    }

    /// Every register operand in a function has one.
    #[inline]
    pub fn id(&self) -> Option<OperandId> {
        (self.is_reg() && self.high != 0).then(|| OperandId::from_index(self.high as usize - 1))
    }

    /// It must be a register.
    #[inline]
    pub(crate) fn set_id(&mut self, id: OperandId) {
        self.high = id.index() as u32 + 1;
    }

    /// The same value, part and direction. Other flags do not count.
    pub fn is_identical_to(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }

    /// Equal for operands that are identical, and for no others.
    #[inline]
    pub fn identity(&self) -> [u64; 2] {
        let (number, name) = match self.is_reg() {
            true => (self.low.into(), 0),
            false => (self.number() as u64, self.name().index() as u64),
        };
        let part = (self.sub.index() as u64) << 1 | u64::from(self.is_def());
        [number, name << 32 | part << 8 | u64::from(self.kind)]
    }
}

impl From<Value> for Operand {
    fn from(value: Value) -> Self {
        Self::new(value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn extreme_values_survive_packing() {
        let name = Symbol::from_index(SYMBOL_LIMIT - 1);
        for value in [
            Value::Imm(i64::MIN),
            Value::Imm(-1),
            Value::Global { name, offset: i64::MIN },
            Value::External { name, offset: i64::MAX },
            Value::CustomMask(u32::MAX),
            Value::Other(OtherKind::LaneMask, name),
        ] {
            for (flag, _) in TargetFlag::NAMED {
                let mut operand = Operand::new(value).with_target_flag(flag);
                operand.set_tie(None);
                assert_eq!((operand.value(), operand.target_flag()), (value, flag));
                assert_eq!((operand.id(), operand.tied_to()), (None, None));
            }
        }
        assert_eq!(size_of::<Operand>(), 16);
    }

    #[test]
    fn identity_counts_names_and_offsets_but_not_ids_and_ties() {
        let global =
            |name, offset| Operand::new(Value::Global { name: Symbol::from_index(name), offset });
        assert!(global(1, 1 << 40).is_identical_to(&global(1, 1 << 40)));
        assert!(!global(1, 0).is_identical_to(&global(1, 1 << 40)));
        assert!(!global(1, 0).is_identical_to(&global(1 + (1 << 16), 0)));
        let plain = Operand::read(VReg::from_index(3));
        let mut placed = plain;
        placed.set_id(OperandId::from_index(7));
        placed.set_tie(Some(0));
        assert!(placed.is_identical_to(&plain));
    }
}
