//! The registers of one wave. Physical registers come first, then each active call's virtual ones.

use std::rc::Rc;

use crate::value::{Column, MAX_LANES, Origin, Value, Word, each_of, extent, has, lanes_of, ones};

/// Some bits of the register file. A vector place one bit wide is a boolean a lane (`vreg_1`).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub vector: bool,
    /// Whether `slot` counts from the running call's first virtual register.
    pub local: bool,
    /// The first 32-bit word.
    pub slot: u32,
    pub shift: u8,
    pub width: u16,
}

/// Scalar slots. The general registers come first, under their own numbers.
pub(crate) mod slot {
    pub const STACK_POINTER: u32 = 32;
    pub const VCC: u32 = 106;
    pub const TRAP_TEMPORARIES: u32 = 108;
    pub const M0: u32 = 124;
    pub const EXEC: u32 = 126;
    pub const SCC: u32 = 128;
    pub const MODE: u32 = 129;
    pub const DISCARD: u32 = 130;
    pub const SCRATCH_DESCRIPTOR: u32 = 132;
    pub const TEMPORARY: u32 = 136;
    /// EXEC as it was before one instruction got more lanes.
    pub const BEFORE_WIDENING: u32 = 148;
    /// EXEC as it was before the first half of `SI_ELSE`.
    pub const BEFORE_ELSE: u32 = 150;
    /// Registers with no effect on results, such as `$flat_scr`.
    pub const OTHER: u32 = 152;
    pub const SCALARS: u32 = 162;

    pub const FIRST_AGPR: u32 = 256;
    pub const VECTOR_TEMPORARY: u32 = 512;
    pub const VECTOR_SCC: u32 = 528;
    pub const VECTORS: u32 = 529;
}

impl Place {
    pub const SCC: Self = Self::scalar(slot::SCC, 1);
    pub const M0: Self = Self::scalar(slot::M0, 32);
    pub const MODE: Self = Self::scalar(slot::MODE, 32);
    pub const STACK_POINTER: Self = Self::scalar(slot::STACK_POINTER, 32);
    pub const FRAME_POINTER: Self = Self::scalar(slot::STACK_POINTER + 1, 32);

    pub const fn scalar(slot: u32, width: u32) -> Self {
        Self { vector: false, local: false, slot, shift: 0, width: width as u16 }
    }

    pub const fn vector(slot: u32, width: u32) -> Self {
        Self { vector: true, ..Self::scalar(slot, width) }
    }

    pub fn width(self) -> u32 {
        self.width.into()
    }

    pub fn is_boolean(self) -> bool {
        self.vector && self.width == 1
    }

    pub fn is_vector_word(self) -> bool {
        self.vector && self.shift == 0 && self.width == 32
    }

    /// Up to `width` bits, from bit `from` of this place. Past its end there are none.
    pub fn part(self, from: u32, width: u32) -> Self {
        let width = width.min(self.width().saturating_sub(from));
        let start = u32::from(self.shift) + if width == 0 { 0 } else { from };
        Self {
            slot: self.slot + start / 32,
            shift: (start % 32) as u8,
            width: width as u16,
            ..self
        }
    }

    /// The place in pieces of 32 bits.
    pub fn words(self) -> impl Iterator<Item = Self> {
        (0..self.width()).step_by(32).map(move |from| self.part(from, 32))
    }

    /// The bits that it covers, counted from the start of its file.
    pub fn bits(self) -> std::ops::Range<u64> {
        let start = u64::from(self.slot) * 32 + u64::from(self.shift);
        start..start + u64::from(self.width)
    }

    pub fn overlaps(self, other: Self) -> bool {
        let (ours, theirs) = (self.bits(), other.bits());
        (self.vector, self.local) == (other.vector, other.local)
            && ours.start < theirs.end
            && theirs.start < ours.end
    }

    /// The pieces that lie within one word each, with their offsets.
    fn pieces(self) -> impl Iterator<Item = (u32, Self)> {
        let mut from = 0;
        std::iter::from_fn(move || {
            let rest = self.part(from, u32::MAX);
            let piece = rest.part(0, 32 - u32::from(rest.shift));
            from += piece.width();
            (piece.width != 0).then_some((from - piece.width(), piece))
        })
    }
}

/// A 32-bit vector register, laid out as a [`Column`] is.
#[derive(Clone)]
struct Row {
    bits: [u32; MAX_LANES],
    undef: [u32; MAX_LANES],
    origin: [Origin; MAX_LANES],
    spoilt: u64,
    /// Spoilt lanes for which the arrays hold nothing: all their bits are undefined, for one reason.
    blank: u64,
    blank_origin: Origin,
}

static UNWRITTEN: Row = Row {
    bits: [0; MAX_LANES],
    undef: [0; MAX_LANES],
    origin: [Origin::UNWRITTEN_REGISTER; MAX_LANES],
    spoilt: u64::MAX,
    blank: u64::MAX,
    blank_origin: Origin::UNWRITTEN_REGISTER,
};

/// Rows that an earlier wave has finished with. A snapshot has no use for them.
#[derive(Default)]
struct Spares(Vec<Rc<Row>>);

impl Clone for Spares {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl Spares {
    fn unwritten_row(&mut self) -> Rc<Row> {
        let mut row = self.0.pop().unwrap_or_else(|| Rc::new(UNWRITTEN.clone()));
        let own = Rc::make_mut(&mut row);
        own.spoil(u64::MAX, Origin::UNWRITTEN_REGISTER);
        row
    }
}

impl Row {
    fn get(&self, lane: usize) -> Value {
        if has(self.blank, lane) {
            return Word { bits: 0, undef: u32::MAX, origin: self.blank_origin }.into();
        }
        let undef = if has(self.spoilt, lane) { self.undef[lane] } else { 0 };
        Word { bits: self.bits[lane], undef, origin: self.origin[lane] }.into()
    }

    fn set(&mut self, lane: usize, piece: Place, value: Value) {
        let word = Word::from(self.get(lane).with_field(piece.shift.into(), piece.width(), value));
        (self.bits[lane], self.undef[lane], self.origin[lane]) =
            (word.bits, word.undef, word.origin);
        self.spoilt = self.spoilt & !(1 << lane) | u64::from(word.undef != 0) << lane;
        self.blank &= !(1 << lane);
    }

    /// Writes a piece of the given lanes, from bit `from` of their values.
    fn scatter(&mut self, piece: Place, from: u32, lanes: u64, values: &Column) {
        let own = |lane: usize| (values.bits[lane] >> from) as u32;
        if piece.width != 32 && values.spoilt & lanes == 0 {
            let field = (ones(piece.width()) as u32) << piece.shift;
            for lane in lanes_of(self.blank & lanes) {
                (self.bits[lane], self.undef[lane]) = (0, u32::MAX);
                self.origin[lane] = self.blank_origin;
            }
            self.blank &= !lanes;
            for lane in lanes_of(self.spoilt & lanes) {
                self.undef[lane] &= !field;
                self.spoilt &= !(u64::from(self.undef[lane] == 0) << lane);
            }
            let merge = |old: u32, lane| old & !field | own(lane) << piece.shift & field;
            return each_of(lanes, |lane| self.bits[lane] = merge(self.bits[lane], lane));
        }
        let whole = if piece.width == 32 { lanes & !values.spoilt } else { 0 };
        each_of(whole, |lane| self.bits[lane] = own(lane));
        self.define(whole);
        for lane in lanes_of(lanes & !whole) {
            self.set(lane, piece, values.get(lane).field(from, 32));
        }
    }

    fn take_lanes(&mut self, source: &Self, lanes: u64) {
        each_of(lanes, |lane| {
            (self.bits[lane], self.undef[lane], self.origin[lane]) =
                (source.bits[lane], source.undef[lane], source.origin[lane]);
        });
        self.spoilt = self.spoilt & !lanes | source.spoilt & lanes;
        self.blank &= !lanes;
        if source.blank & lanes != 0 {
            self.spoil(source.blank & lanes, source.blank_origin);
        }
    }

    fn define(&mut self, lanes: u64) {
        self.spoilt &= !lanes;
        self.blank &= !lanes;
    }

    fn spoil(&mut self, lanes: u64, origin: Origin) {
        if self.blank & !lanes == 0 || self.blank_origin == origin {
            (self.blank, self.blank_origin) = (self.blank | lanes, origin);
        } else {
            for lane in lanes_of(lanes) {
                (self.bits[lane], self.undef[lane], self.origin[lane]) = (0, u32::MAX, origin);
            }
            self.blank &= !lanes;
        }
        self.spoilt |= lanes;
    }
}

/// Where a call's virtual registers start.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bases {
    pub scalar: u32,
    pub vector: u32,
}

/// Rows are made on first write and shared between copies, so a snapshot is cheap.
#[derive(Clone, Default)]
pub(crate) struct Registers {
    scalars: Vec<Word>,
    rows: Vec<Option<Rc<Row>>>,
    spares: Spares,
    pub bases: Bases,
}

impl Registers {
    /// Leaves just the physical registers, all unwritten.
    pub fn reset(&mut self) {
        self.scalars.clear();
        for row in &mut self.rows {
            if let Some(row) = row.take() {
                self.spares.0.push(row);
            }
        }
        self.rows.clear();
        self.push(slot::SCALARS, slot::VECTORS);
    }

    /// Adds unwritten registers for a call, and returns the caller's bases.
    pub fn push(&mut self, scalars: u32, vectors: u32) -> Bases {
        let own = Bases { scalar: self.scalars.len() as u32, vector: self.rows.len() as u32 };
        let unwritten = Value::undefined(Origin::UNWRITTEN_REGISTER).into();
        self.scalars.resize((own.scalar + scalars) as usize, unwritten);
        self.rows.resize((own.vector + vectors) as usize, None);
        std::mem::replace(&mut self.bases, own)
    }

    pub fn pop(&mut self, caller: Bases) {
        self.scalars.truncate(self.bases.scalar as usize);
        self.rows.truncate(self.bases.vector as usize);
        self.bases = caller;
    }

    /// How many 32-bit vector registers exist, physical and virtual.
    pub fn vector_count(&self) -> usize {
        self.rows.len()
    }

    /// A copy of the physical registers.
    pub fn physical(&self) -> Self {
        Self {
            scalars: self.scalars[..slot::SCALARS as usize].to_vec(),
            rows: self.rows[..slot::VECTORS as usize].to_vec(),
            ..Self::default()
        }
    }

    /// Takes all lanes of one physical word back from an earlier copy.
    pub fn restore(&mut self, word: Place, earlier: &Self) {
        let slot = word.slot as usize;
        match word.vector {
            true => self.rows[slot].clone_from(&earlier.rows[slot]),
            false => self.scalars[slot] = earlier.scalars[slot],
        }
    }

    fn index(&self, place: Place) -> usize {
        let base = if place.vector { self.bases.vector } else { self.bases.scalar };
        (place.slot + if place.local { base } else { 0 }) as usize
    }

    fn row(&self, place: Place) -> &Row {
        self.rows[self.index(place)].as_deref().unwrap_or(&UNWRITTEN)
    }

    fn row_mut(&mut self, place: Place) -> &mut Row {
        let index = self.index(place);
        Rc::make_mut(self.rows[index].get_or_insert_with(|| self.spares.unwritten_row()))
    }

    #[inline(always)]
    fn word(&self, place: Place, lane: usize) -> Value {
        if place.vector {
            self.row(place).get(lane)
        } else {
            self.scalars[self.index(place)].into()
        }
    }

    /// Reads up to 64 bits. A scalar is the same in every lane.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    pub fn get(&self, place: Place, lane: usize) -> Value {
        let mut value = self.word(place, lane);
        if u32::from(place.shift) + place.width() > 32 {
            value =
                value.with_field(32, 32, self.word(Place { slot: place.slot + 1, ..place }, lane));
        }
        value.field(place.shift.into(), place.width())
    }

    /// The bits of a scalar word and the next one, and which of them are undefined.
    #[inline]
    pub fn scalar_pair(&self, first: Place) -> (u64, u64) {
        let index = (first.slot + if first.local { self.bases.scalar } else { 0 }) as usize;
        let low = self.scalars[index];
        let high = self.scalars.get(index + 1).unwrap_or(&low);
        let join = |low: u32, high: u32| u64::from(high) << 32 | u64::from(low);
        (join(low.bits, high.bits), join(low.undef, high.undef))
    }

    /// Writes up to 64 defined bits of a scalar place.
    #[inline]
    pub fn set_scalar(&mut self, place: Place, bits: u64) {
        let index = self.index(place);
        let defined = |bits: u64| Value::new(bits).into();
        match (place.shift, place.width) {
            (0, 32) => self.scalars[index] = defined(bits),
            (0, 64) => {
                self.scalars[index] = defined(bits);
                self.scalars[index + 1] = defined(bits >> 32);
            }
            (0, 1) => {
                let word = &mut self.scalars[index];
                (word.bits, word.undef) = (word.bits & !1 | bits as u32 & 1, word.undef & !1);
            }
            _ => self.set(place, 0, Value::new(bits)),
        }
    }

    pub fn set(&mut self, place: Place, lane: usize, value: Value) {
        if !place.vector && place.shift == 0 && place.width.is_multiple_of(32) {
            let (index, words) = (self.index(place), usize::from(place.width / 32).min(2));
            for (word, from) in self.scalars[index..index + words].iter_mut().zip([0, 32]) {
                *word = value.field(from, 32).into();
            }
            return;
        }
        for (from, piece) in place.part(0, 64).pieces() {
            let part = value.field(from, 32);
            if piece.vector {
                self.row_mut(piece).set(lane, piece, part);
            } else {
                let index = self.index(piece);
                let old = Value::from(self.scalars[index]);
                self.scalars[index] =
                    old.with_field(piece.shift.into(), piece.width(), part).into();
            }
        }
    }

    /// Reads the given lanes of up to 64 bits of a vector place.
    pub fn gather(&self, place: Place, lanes: u64, out: &mut Column) {
        let (low, shift, mask) = (self.row(place), u32::from(place.shift), ones(place.width()));
        let bits = out.bits[..extent(lanes)].iter_mut().zip(&low.bits);
        let mut spoilt = low.spoilt;
        if shift + place.width() > 32 {
            let high = self.row(Place { slot: place.slot + 1, ..place });
            spoilt |= high.spoilt;
            for ((out, &low), &high) in bits.zip(&high.bits) {
                *out = (u64::from(high) << 32 | u64::from(low)) >> shift & mask;
            }
        } else {
            bits.for_each(|(out, &low)| *out = u64::from(low >> shift & mask as u32));
        }
        out.spoilt = 0;
        // Often only the other half of the word is undefined.
        let is_clear = |lane: usize| {
            shift + place.width() < 32
                && !has(low.blank, lane)
                && u64::from(low.undef[lane] >> shift) & mask == 0
        };
        for lane in lanes_of(spoilt & lanes).filter(|&lane| !is_clear(lane)) {
            out.set(lane, self.get(place, lane));
        }
    }

    /// Writes the given lanes of up to 64 bits of a vector place.
    pub fn scatter(&mut self, place: Place, lanes: u64, values: &Column) {
        if place.is_vector_word() {
            return self.row_mut(place).scatter(place, 0, lanes, values);
        }
        for (from, piece) in place.part(0, 64).pieces() {
            self.row_mut(piece).scatter(piece, from, lanes, values);
        }
    }

    /// Copies the given lanes of one whole vector word to another.
    pub fn copy_word(&mut self, from: Place, into: Place, lanes: u64) {
        let source = self.row(from);
        if source.spoilt & lanes != 0 {
            let source = source.clone();
            return self.row_mut(into).take_lanes(&source, lanes);
        }
        let bits = source.bits;
        let row = self.row_mut(into);
        each_of(lanes, |lane| row.bits[lane] = bits[lane]);
        row.define(lanes);
    }

    /// Makes a place undefined: all of a scalar, and the given lanes of a vector.
    pub fn spoil(&mut self, place: Place, lanes: u64, origin: Origin) {
        if place == Place::SCC {
            let word = &mut self.scalars[slot::SCC as usize];
            *word = Word { bits: word.bits & !1, undef: word.undef | 1, origin };
            return;
        }
        if place.shift != 0 || !place.width.is_multiple_of(32) {
            for (_, piece) in place.pieces() {
                let lanes = lanes_of(if piece.vector { lanes } else { 1 });
                lanes.for_each(|lane| self.set(piece, lane, Value::undefined(origin)));
            }
            return;
        }
        for slot in place.slot..place.slot + place.width() / 32 {
            let word = Place { slot, ..place };
            if place.vector {
                self.row_mut(word).spoil(lanes, origin);
            } else {
                let index = self.index(word);
                self.scalars[index] = Value::undefined(origin).into();
            }
        }
    }

    /// Whether the words that hold a vector place are defined in these lanes.
    pub fn is_defined(&self, place: Place, lanes: u64) -> bool {
        place.pieces().all(|(_, piece)| self.row(piece).spoilt & lanes == 0)
    }

    pub fn is_unwritten(&self, word: Place) -> bool {
        let index = self.index(word);
        if word.vector {
            return self.rows[index].is_none();
        }
        self.scalars[index].undef == u32::MAX
            && self.scalars[index].origin == Origin::UNWRITTEN_REGISTER
    }
}
