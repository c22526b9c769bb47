//! Where a register, or a group of its lanes, holds which value.

use smallvec::SmallVec;

use crate::Slot;

/// From `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: Slot,
    pub end: Slot,
    /// The value's number: the slot of its definition, or of the block start where values merge.
    pub value: Slot,
}

/// Sorted, and without overlaps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveRange(pub SmallVec<[Segment; 1]>);

impl LiveRange {
    pub fn segment_at(&self, slot: Slot) -> Option<&Segment> {
        self.0
            .get(self.0.partition_point(|segment| segment.end <= slot))
            .filter(|segment| segment.start <= slot)
    }

    pub fn value_at(&self, slot: Slot) -> Option<Slot> {
        self.segment_at(slot).map(|segment| segment.value)
    }

    /// Whether it is live anywhere from `start` up to, but without, `end`.
    pub fn is_live_within(&self, start: Slot, end: Slot) -> bool {
        let first = self.0.get(self.0.partition_point(|segment| segment.end <= start));
        first.is_some_and(|segment| segment.start < end)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (short, long) =
            if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        short.0.iter().any(|segment| long.is_live_within(segment.start, segment.end))
    }

    /// Adds a segment, which may overlap only those of its own value.
    pub fn add(&mut self, mut new: Segment) {
        let is_before =
            |old: &Segment| old.end < new.start || old.end == new.start && old.value != new.value;
        let first = self.0.partition_point(is_before);
        let meets = |old: &&Segment| old.start <= new.end && old.value == new.value;
        let count = self.0[first..].iter().take_while(meets).count();
        for old in self.0.drain(first..first + count) {
            (new.start, new.end) = (new.start.min(old.start), new.end.max(old.end));
        }
        self.0.insert(first, new);
    }

    /// Its values, in order.
    pub fn values(&self) -> SmallVec<[Slot; 2]> {
        let mut values: SmallVec<[Slot; 2]> = self.0.iter().map(|segment| segment.value).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// Whether nothing reads the value defined at this slot.
    pub fn is_dead(&self, def: Slot) -> bool {
        self.segment_at(def).is_some_and(|segment| segment.end == def.dead())
    }
}
