//! Tables that the wasm holds in a form that compresses better, and unpacks on first use.
//!
//! That saves about 90 KB of the download. Other targets read the same tables in place.

#[cfg(any(target_arch = "wasm32", test))]
use crate::table::{Column, Names};

#[cfg(target_arch = "wasm32")]
pub type Packed<T> = std::sync::LazyLock<T>;

#[cfg(not(target_arch = "wasm32"))]
pub struct Packed<T>(pub T);

#[cfg(not(target_arch = "wasm32"))]
impl<T> std::ops::Deref for Packed<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.0
    }
}

/// `packed!(unpack, "file", table)`: `table`, or in the wasm `unpack` of what build.rs made of it.
#[cfg(target_arch = "wasm32")]
macro_rules! packed {
    ($unpack:expr, $name:literal, $table:expr) => {
        std::sync::LazyLock::new(|| {
            $unpack(include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".packed")))
        })
    };
}

#[cfg(not(target_arch = "wasm32"))]
macro_rules! packed {
    ($unpack:expr, $name:literal, $table:expr) => {
        $crate::packed::Packed($table)
    };
}

pub(crate) use packed;

#[cfg(any(target_arch = "wasm32", test))]
fn column<T>(bytes: Vec<u8>) -> Column<T> {
    Column(bytes.leak(), std::marker::PhantomData)
}

/// Each name is 128 plus how many bytes to drop from the end of the name before, then what to add.
#[cfg(any(target_arch = "wasm32", test))]
pub fn names(packed: &[u8]) -> Names {
    let (mut text, mut lengths, mut blocks) = (Vec::new(), Vec::new(), Vec::new());
    let mut last = 0..0;
    for (number, entry) in packed.chunk_by(|_, &next| next < 128).enumerate() {
        let start = text.len();
        text.extend_from_within(last.start..last.end - usize::from(entry[0] - 128));
        text.extend_from_slice(&entry[1..]);
        last = start..text.len();
        text.push(b'\n');
        lengths.extend((last.len() as u16).to_le_bytes());
        if number % 16 == 0 {
            blocks.extend((start as u32).to_le_bytes());
        }
    }
    let text = String::from_utf8(text).expect("names are ASCII").leak();
    Names { text, lengths: column(lengths), blocks: column(blocks) }
}

/// A count of cells in a row, then each cell's difference from the one a row before.
#[cfg(any(target_arch = "wasm32", test))]
pub fn differences(packed: &[u8]) -> Column<u16> {
    let (row, mut bytes) = (usize::from(packed[0]), packed[1..].to_vec());
    let cells = bytes.as_chunks_mut().0;
    for index in row..cells.len() {
        cells[index] = u16::from_le_bytes(cells[index])
            .wrapping_add(u16::from_le_bytes(cells[index - row]))
            .to_le_bytes();
    }
    column(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{data, names};

    #[test]
    fn unpacking_gives_the_tables() {
        let (unpacked, table): (_, Names) = (
            super::names(include_bytes!(concat!(env!("OUT_DIR"), "/opcodes.packed"))),
            names!("opcodes"),
        );
        assert!(
            (unpacked.text, unpacked.lengths.0, unpacked.blocks.0)
                == (table.text, table.lengths.0, table.blocks.0)
        );
        let table: Column<u16> = data!("unit-runs");
        assert!(
            differences(include_bytes!(concat!(env!("OUT_DIR"), "/unit-runs.packed"))).0 == table.0
        );
    }
}
