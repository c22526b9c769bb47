//! The opcodes' names, which the wasm holds in a form that compresses better and unpacks on first use.
//!
//! That saves about 70 KB of the download. Other targets read the list in place.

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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::names;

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
    }
}
