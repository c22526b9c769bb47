//! Values that know which of their bits are undefined, and why.

/// The most lanes that a wave has.
pub(crate) const MAX_LANES: usize = 64;

/// Where undefined bits came from: an index into the program's list of causes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Origin(pub u32);

impl Origin {
    pub const UNWRITTEN_REGISTER: Self = Self(0);
    pub const UNWRITTEN_MEMORY: Self = Self(1);
    pub const INACTIVE_BOOLEAN: Self = Self(2);
}

/// Up to 64 bits. `origin` means something only while `undef` is not zero.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Value {
    pub bits: u64,
    pub undef: u64,
    pub origin: Origin,
}

impl Value {
    pub fn new(bits: u64) -> Self {
        Self { bits, ..Self::default() }
    }

    pub fn undefined(origin: Origin) -> Self {
        Self { bits: 0, undef: u64::MAX, origin }
    }

    /// Applies a function that only moves, copies and clears bits.
    pub fn map(self, rearrange: impl Fn(u64) -> u64) -> Self {
        Self { bits: rearrange(self.bits), undef: rearrange(self.undef), origin: self.origin }
    }

    pub fn field(self, shift: u32, width: u32) -> Self {
        self.map(|x| x >> shift & ones(width))
    }

    /// This value with `width` bits from `shift` up replaced by the low bits of `part`.
    pub fn with_field(self, shift: u32, width: u32, part: Self) -> Self {
        let mask = ones(width) << shift;
        let part = part.map(|x| x << shift & mask);
        Self {
            bits: self.bits & !mask | part.bits,
            undef: self.undef & !mask | part.undef,
            origin: if part.undef == 0 { self.origin } else { part.origin },
        }
    }

    /// One defined set bit decides this, whatever the others are.
    pub fn is_nonzero(self) -> Self {
        let set = self.bits & !self.undef != 0;
        Self { bits: set.into(), undef: (!set && self.undef != 0).into(), origin: self.origin }
    }

    pub fn known(self) -> Result<u64, Origin> {
        if self.undef == 0 { Ok(self.bits) } else { Err(self.origin) }
    }
}

/// The 32 bits of a register or a word of memory.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word {
    pub bits: u32,
    pub undef: u32,
    pub origin: Origin,
}

impl From<Word> for Value {
    fn from(word: Word) -> Self {
        Self { bits: word.bits.into(), undef: word.undef.into(), origin: word.origin }
    }
}

impl From<Value> for Word {
    fn from(value: Value) -> Self {
        Self { bits: value.bits as u32, undef: value.undef as u32, origin: value.origin }
    }
}

/// One value a lane. `undef` and `origin` hold only for the lanes in `spoilt`, so that the
/// common case, with everything defined, touches nothing but `bits`.
#[derive(Clone)]
pub(crate) struct Column {
    pub bits: [u64; MAX_LANES],
    pub undef: [u64; MAX_LANES],
    pub origin: [Origin; MAX_LANES],
    pub spoilt: u64,
}

impl Column {
    pub const EMPTY: Self = Self {
        bits: [0; MAX_LANES],
        undef: [0; MAX_LANES],
        origin: [Origin::UNWRITTEN_REGISTER; MAX_LANES],
        spoilt: 0,
    };

    pub fn get(&self, lane: usize) -> Value {
        let undef = if has(self.spoilt, lane) { self.undef[lane] } else { 0 };
        Value { bits: self.bits[lane], undef, origin: self.origin[lane] }
    }

    pub fn set(&mut self, lane: usize, value: Value) {
        self.bits[lane] = value.bits;
        self.undef[lane] = value.undef;
        self.origin[lane] = value.origin;
        self.spoilt = self.spoilt & !(1 << lane) | u64::from(value.undef != 0) << lane;
    }
}

/// The lowest `width` bits set.
pub(crate) fn ones(width: u32) -> u64 {
    if width >= 64 { u64::MAX } else { (1 << width) - 1 }
}

pub(crate) fn sign_extend(bits: u64, width: u32) -> u64 {
    let unused = 64 - width.clamp(1, 64);
    ((bits << unused) as i64 >> unused) as u64
}

pub(crate) fn has(mask: u64, lane: usize) -> bool {
    mask >> lane & 1 != 0
}

/// How many lanes it takes to cover a mask.
pub(crate) fn extent(mask: u64) -> usize {
    MAX_LANES - mask.leading_zeros() as usize
}

/// The lanes of a mask, lowest first.
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize % MAX_LANES)?;
        mask &= mask - 1;
        Some(lane)
    })
}

/// Visits the lanes of a mask. A full wave, of either size, gets a plain loop, which the compiler can vectorise.
#[inline(always)]
pub(crate) fn each_of(mask: u64, mut visit: impl FnMut(usize)) {
    if mask & mask.wrapping_add(1) == 0 {
        for lane in 0..extent(mask) {
            visit(lane);
        }
    } else {
        lanes_of(mask).for_each(visit);
    }
}
