//! Reads the records of the encoding tables.
//!
//! Numbers are little-endian, a string is its length in one byte and then its text, and a record
//! in a pool is known by its 16-bit offset.

use crate::table::{Column, data};

/// What layouts and templates share: formats, strings, number styles, tables and lists.
static WORDS: Column<u8> = data!("words");

#[derive(Clone, Copy)]
pub struct Reader(&'static [u8]);

impl Reader {
    pub fn at(pool: Column<u8>, offset: impl Into<usize>) -> Self {
        Self(&pool.0[offset.into()..])
    }

    pub fn take(&mut self, count: usize) -> &'static [u8] {
        let (head, rest) = self.0.split_at(count);
        self.0 = rest;
        head
    }

    pub fn byte(&mut self) -> usize {
        self.take(1)[0].into()
    }

    pub fn word(&mut self) -> usize {
        let bytes = self.take(2);
        u16::from_le_bytes([bytes[0], bytes[1]]).into()
    }

    /// A count in one byte, then that many items of `size` bytes.
    pub fn counted(&mut self, size: usize) -> &'static [u8] {
        let count = self.byte();
        self.take(count * size)
    }

    pub fn string(&mut self) -> &'static str {
        match self.counted(1) {
            [] => "",
            bytes => std::str::from_utf8(bytes).unwrap_or_default(),
        }
    }

    pub fn shared(&mut self) -> Self {
        Self::at(WORDS, self.word())
    }
}
