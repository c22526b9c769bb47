//! Whether one instruction can do the work of two accesses, and which.

use std::iter::successors;

use smallvec::{SmallVec, smallvec};
use wavemir_isa::{Generation, Kind, OpName, Opcode, OpcodeMap, feature};
use wavemir_mir::{Function, Inst, InstId, Ruling, ensure};

use super::access::{Access, TWO_ELEMENTS, dwords_of};
use super::formats::Format;

pub struct Pair {
    /// In the order of the block.
    pub first: Access,
    pub second: Access,
    /// Whether the first has the lower address, or the lower channels.
    pub is_ascending: bool,
    pub opcode: Opcode,
    /// The numbers in which the merged access differs from the first.
    pub fields: SmallVec<[(OpName, i64); 2]>,
    /// What must be added to the address of an access to LDS, for its offsets to fit.
    pub displacement: i64,
}

const OTHER_KINDS: &str = "their opcodes do not go together";
const MISALIGNED: &str = "an offset is not aligned as the merged access needs";

fn wider(opcode: Opcode) -> impl Iterator<Item = Opcode> {
    successors(Some(opcode), |opcode| opcode.map(OpcodeMap::Wider))
}

impl Pair {
    pub fn of(f: &Function, one: Access, other: Access) -> Ruling<Self> {
        let (first, second) = if one.order < other.order { (one, other) } else { (other, one) };
        let (a, b) = (&f[first.inst], &f[second.inst]);
        let mut pair = Self {
            first,
            second,
            is_ascending: first.offset < second.offset,
            opcode: a.opcode,
            fields: SmallVec::new(),
            displacement: 0,
        };
        if a.is(Kind::DS) {
            ensure(a.opcode == b.opcode, OTHER_KINDS)?;
            pair.choose_two_elements()?;
            return Ok(pair);
        }
        pair.choose_width(f)?;
        if a.is(Kind::IMAGE) {
            pair.join_channels(a, b)?
        } else {
            pair.join_offsets(f)?
        }
        let differs = |name: Option<OpName>| {
            let is_merged = pair.fields.iter().any(|field| Some(field.0) == name);
            !is_merged && name.is_some_and(|name| a.named_imm(name) != b.named_imm(name))
        };
        let has_sizes = [a, b].iter().all(|it| matches!(it.memory[..], [one] if one.ty.is_some()));
        ensure(has_sizes, "each must have just one memory operand, with a size")?;
        ensure(
            !a.opcode.operands().map(|info| info.name()).any(differs),
            "they differ in cache policy or another modifier",
        )?;
        Ok(pair)
    }

    /// The one with the lower address first.
    pub fn by_address(&self) -> [Access; 2] {
        if self.is_ascending { [self.first, self.second] } else { [self.second, self.first] }
    }

    pub fn dwords(&self) -> u32 {
        self.first.dwords + self.second.dwords
    }

    fn choose_width(&mut self, f: &Function) -> Ruling {
        let (a, b) = (&f[self.first.inst], &f[self.second.inst]);
        // A flat access reaches global memory too.
        let start = if a.is(Kind::FLAT_GLOBAL) { b.opcode } else { a.opcode };
        let is_one_family = a.is(Kind::FLAT) || wider(a.opcode).last() == wider(b.opcode).last();
        let has_triples = match a.is(Kind::SMEM) {
            true => f.target.has(feature::SCALAR_DWORDX3_LOADS),
            false => a.is(Kind::IMAGE) || f.target.generation() > Generation::Gfx6,
        };
        ensure(is_one_family, OTHER_KINDS)?;
        let opcode = wider(start).find(|&it| dwords_of(f, it) == Some(self.dwords()));
        self.opcode = opcode
            .filter(|_| self.dwords() != 3 || has_triples)
            .ok_or("the pass has no form on this GPU that is as wide as the two together")?;
        // A load that crosses a page may be replayed after part of its result has been written.
        let is_misaligned = |load: InstId| {
            f[load].memory.iter().any(|it| it.align() < u64::from(4 * self.dwords()))
        };
        if f.target.may_use_xnack()
            && [self.first, self.by_address()[0]].map(|it| it.inst).into_iter().any(is_misaligned)
        {
            self.opcode = self.opcode.map(OpcodeMap::ScalarLoadEarlyClobber).unwrap_or(self.opcode);
        }
        Ok(())
    }

    fn join_channels(&mut self, a: &Inst, b: &Inst) -> Ruling {
        let [own, other] = [a, b].map(|it| it.named_imm(OpName::Dmask).unwrap_or(0));
        let (low, high) = (own.min(other), own.max(other));
        self.is_ascending = own < other;
        self.fields = smallvec![(OpName::Dmask, own | other)];
        let has_a_register_each =
            own.count_ones() == self.first.dwords && other.count_ones() == self.second.dwords;
        let is_packed = a.is_set(OpName::D16);
        ensure(has_a_register_each && !is_packed, "their channels do not have a register each")?;
        ensure(
            low < high & high.wrapping_neg(),
            "the channels of one do not all come before those of the other",
        )
    }

    fn join_offsets(&mut self, f: &Function) -> Ruling {
        let [low, high] = self.by_address();
        let are_neighbours = low.offset + low.step * i64::from(low.dwords) == high.offset;
        ensure(are_neighbours, "one does not start just where the other ends")?;
        ensure(low.offset % low.step == 0, MISALIGNED)?;
        let is_aligned = !f[low.inst].is(Kind::SMEM) || low.dwords >= high.dwords;
        ensure(
            is_aligned,
            "the wider of two scalar loads must have the lower address, to keep its SGPRs aligned",
        )?;
        self.fields = smallvec![(OpName::Offset, low.offset)];
        let format = |it: Access| Format::of(&f.target, f[it.inst].named_imm(OpName::Format)?);
        let Some(shared) = format(low) else { return Ok(()) };
        // Small components have no format of three. A store would write the fourth as well.
        let is_padded = self.dwords() == 3 && shared.bytes < 4 && f[low.inst].may_load();
        let count = self.dwords() + u32::from(is_padded);
        self.fields.push((
            OpName::Format,
            shared.code(&f.target, count).ok_or("no format has that many such components")?,
        ));
        let alignment = (shared.bytes * i64::from(count)).min(4);
        ensure(format(high) == Some(shared), "their formats differ")?;
        ensure(low.offset % alignment == 0, MISALIGNED)
    }

    /// Each offset has 8 bits, and counts in elements or in 64 of them.
    fn choose_two_elements(&mut self) -> Ruling {
        let size = 4 * i64::from(self.first.dwords);
        let offsets = self.by_address().map(|it| it.offset);
        ensure(offsets.iter().all(|it| it % size == 0), MISALIGNED)?;
        ensure(
            offsets.iter().all(|it| (0..1 << 16).contains(it)),
            "an offset does not fit 16 bits",
        )?;
        let [low, high] = offsets.map(|offset| offset / size);
        let fits = |start: i64, stride: i64| {
            (low - start) % stride == 0
                && (high - start) % stride == 0
                && high - start <= 255 * stride
        };
        // The roundest start is the likeliest to serve another pair too.
        let start_for = |stride: i64| roundest(high - 255 * stride, low) | (low % stride);
        let choices = [(0, 64), (0, 1), (start_for(64), 64), (start_for(1), 1)];
        let (start, stride) = choices
            .into_iter()
            .find(|&(start, stride)| fits(start, stride))
            .ok_or("they are too far apart for two offsets of 8 bits")?;
        let [_, near, far] =
            *TWO_ELEMENTS.iter().find(|row| row[0] == self.opcode).ok_or(OTHER_KINDS)?;
        self.opcode = if stride == 1 { near } else { far };
        self.displacement = start * size;
        let [first, second] = [low, high].map(|offset| (offset - start) / stride);
        self.fields = smallvec![(OpName::Offset0, first), (OpName::Offset1, second)];
        ensure(low != high, "they have the same address")
    }
}

/// The number from `least` to `most` that ends in the most zero bits, or 0 if there is none.
fn roundest(least: i64, most: i64) -> i64 {
    (0..=16).rev().map(|zeros| most >> zeros << zeros).find(|&it| it >= least).unwrap_or(0)
}
