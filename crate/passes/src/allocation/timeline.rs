//! Who holds one dword at each slot: a sorted set of segments that do not overlap.

use wavemir_mir::analysis::Slot;

/// A chunk is halved at this length, so an insertion moves little however long the function is.
const CHUNK: usize = 128;

#[derive(Clone, Copy, Debug)]
pub struct Stay {
    pub start: Slot,
    pub end: Slot,
    pub holder: u32,
}

#[derive(Clone, Default)]
pub struct Timeline {
    /// None is empty.
    chunks: Vec<Vec<Stay>>,
}

impl Timeline {
    /// The position of the first stay that ends after the slot.
    fn seek(&self, slot: Slot) -> (usize, usize) {
        let chunk = self.chunks.partition_point(|chunk| chunk[chunk.len() - 1].end <= slot);
        (
            chunk,
            self.chunks
                .get(chunk)
                .map_or(0, |stays| stays.partition_point(|stay| stay.end <= slot)),
        )
    }

    pub fn stays(&self) -> impl Iterator<Item = &Stay> {
        self.chunks.iter().flatten()
    }

    pub fn overlapping(&self, start: Slot, end: Slot) -> impl Iterator<Item = &Stay> {
        let (chunk, index) = self.seek(start);
        let rest = self.chunks[chunk..]
            .iter()
            .enumerate()
            .flat_map(move |(nth, stays)| &stays[if nth == 0 { index } else { 0 }..]);
        rest.take_while(move |stay| stay.start < end)
    }

    pub fn is_free(&self, start: Slot, end: Slot) -> bool {
        let (chunk, index) = self.seek(start);
        self.chunks.get(chunk).is_none_or(|stays| stays[index].start >= end)
    }

    /// Fills the parts of the stay that are still free.
    pub fn insert(&mut self, mut stay: Stay) {
        while stay.start < stay.end {
            let taken = self.overlapping(stay.start, stay.end).next().copied();
            let end = taken.map_or(stay.end, |taken| taken.start);
            if stay.start < end {
                self.insert_free(Stay { end, ..stay });
            }
            stay.start = taken.map_or(stay.end, |taken| taken.end);
        }
    }

    fn insert_free(&mut self, stay: Stay) {
        let (chunk, index) = match (self.seek(stay.start), self.chunks.last()) {
            (_, None) => return self.chunks.push(vec![stay]),
            ((chunk, _), Some(last)) if chunk == self.chunks.len() => (chunk - 1, last.len()),
            (position, _) => position,
        };
        self.chunks[chunk].insert(index, stay);
        if self.chunks[chunk].len() == CHUNK {
            let upper = self.chunks[chunk].split_off(CHUNK / 2);
            self.chunks.insert(chunk + 1, upper);
        }
    }

    /// Removes the stay that starts at this slot.
    pub fn remove(&mut self, start: Slot) {
        let (chunk, index) = self.seek(start);
        self.chunks[chunk].remove(index);
        if self.chunks[chunk].is_empty() {
            self.chunks.remove(chunk);
        }
    }
}
