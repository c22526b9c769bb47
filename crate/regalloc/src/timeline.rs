//! Who holds one unit, or one stack slot, at each slot: a sorted set of segments that do not overlap.

use std::cell::Cell;

use smallvec::SmallVec;
use wavemir_analysis::Slot;

/// A chunk is halved at this length, so an insertion moves little however long the function is.
const CHUNK: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Stay<T> {
    pub start: Slot,
    pub end: Slot,
    pub holder: T,
}

/// Never empty.
struct Chunk<T> {
    /// That of its last stay, kept here so that a search need not visit the others' stays.
    end: Slot,
    stays: Vec<Stay<T>>,
}

pub struct Timeline<T> {
    chunks: SmallVec<[Chunk<T>; 1]>,
    /// The slots of the stay that was last in the way, which is likely to be so again.
    last_met: Cell<Option<(Slot, Slot)>>,
}

impl<T> Default for Timeline<T> {
    fn default() -> Self {
        Self { chunks: SmallVec::new(), last_met: Cell::new(None) }
    }
}

impl<T: Copy> Timeline<T> {
    /// The position of the first stay that ends after the slot.
    fn seek(&self, slot: Slot) -> (usize, usize) {
        if self.chunks.last().is_none_or(|last| last.end <= slot) {
            return (self.chunks.len(), 0);
        }
        let chunk = self.chunks.partition_point(|chunk| chunk.end <= slot);
        (chunk, self.chunks[chunk].stays.partition_point(|stay| stay.end <= slot))
    }

    pub fn overlapping(&self, start: Slot, end: Slot) -> impl Iterator<Item = &Stay<T>> {
        let (chunk, index) = self.seek(start);
        let mut chunks = self.chunks[chunk..].iter();
        let mut stays = chunks.next().map_or(&[][..], |first| &first.stays[index..]).iter();
        std::iter::from_fn(move || {
            if stays.len() == 0 {
                stays = chunks.next()?.stays.iter();
            }
            stays.next().filter(|stay| stay.start < end)
        })
    }

    /// From the start of the first stay that overlaps these slots to the end of the last.
    pub fn extent(&self, start: Slot, end: Slot) -> Option<(Slot, Slot)> {
        let first = self.first_after(start).filter(|stay| stay.start < end)?;
        if first.end >= end {
            return Some((first.start, first.end));
        }
        let (chunk, index) = self.seek(end);
        let last_end = match self.chunks.get(chunk) {
            Some(chunk) if chunk.stays[index].start < end => chunk.stays[index].end,
            Some(chunk) if index > 0 => chunk.stays[index - 1].end,
            _ => self.chunks[chunk - 1].end,
        };
        Some((first.start, last_end))
    }

    fn first_after(&self, slot: Slot) -> Option<&Stay<T>> {
        let (chunk, index) = self.seek(slot);
        self.chunks.get(chunk).map(|chunk| &chunk.stays[index])
    }

    #[inline]
    pub fn is_free(&self, start: Slot, end: Slot) -> bool {
        if self.last_met.get().is_some_and(|met| met.0 < end && start < met.1) {
            return false;
        }
        let met = self.first_after(start).filter(|stay| stay.start < end);
        met.inspect(|stay| self.last_met.set(Some((stay.start, stay.end)))).is_none()
    }

    /// Its slots must be free.
    pub fn insert(&mut self, stay: Stay<T>) {
        let (chunk, index) = self.seek(stay.start);
        let (nth, index) = match self.chunks.last() {
            None => return self.chunks.push(Chunk { end: stay.end, stays: vec![stay] }),
            Some(last) if chunk == self.chunks.len() => (chunk - 1, last.stays.len()),
            Some(_) => (chunk, index),
        };
        let chunk = &mut self.chunks[nth];
        chunk.stays.insert(index, stay);
        chunk.end = chunk.end.max(stay.end);
        if chunk.stays.len() == CHUNK {
            let upper = Chunk { end: chunk.end, stays: chunk.stays.split_off(CHUNK / 2) };
            chunk.end = chunk.stays[CHUNK / 2 - 1].end;
            self.chunks.insert(nth + 1, upper);
        }
    }

    /// Removes the stay that starts at this slot.
    pub fn remove(&mut self, start: Slot) {
        self.last_met.set(None);
        let (nth, index) = self.seek(start);
        let chunk = &mut self.chunks[nth];
        chunk.stays.remove(index);
        match chunk.stays.last() {
            Some(last) => chunk.end = last.end,
            None => _ = self.chunks.remove(nth),
        }
    }
}
