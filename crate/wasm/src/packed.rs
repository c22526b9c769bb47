//! A step's changes as numbers and a list of words. The page asks for them at each key press, and
//! thousands of objects would take longer to leave the wasm and the worker than the passes take.
//! www/src/engine/packed.ts reads this form.

use js_sys::{Array, Int32Array};
use rustc_hash::FxHashMap;
use wavemir::report::{Changes, Place};

#[derive(Default)]
struct Packer<'a> {
    numbers: Vec<i32>,
    /// Each is followed by a zero, which no name or reason holds.
    words: String,
    known: FxHashMap<&'a str, u32>,
}

impl<'a> Packer<'a> {
    fn numbers(&mut self, numbers: &[u32]) {
        self.numbers.extend(numbers.iter().map(|&number| number as i32));
    }

    fn count(&mut self, count: usize) {
        self.numbers.push(count as i32);
    }

    fn words(&mut self, words: &[&'a str]) {
        for &word in words {
            let fresh = self.known.len() as u32;
            let index = *self.known.entry(word).or_insert(fresh);
            if index == fresh {
                self.words.extend([word, "\0"]);
            }
            self.numbers.push(index as i32);
        }
    }

    fn place(&mut self, place: Option<Place>) {
        self.count(place.iter().len());
        if let Some(Place { line, start, end, inst, operand, .. }) = place {
            self.numbers(&[line, start, end, inst, operand]);
        }
    }
}

/// The numbers, the words, and the texts before and after.
pub fn pack(changes: &Changes) -> Array {
    let mut out = Packer::default();
    let Changes { before, after, rows, flags, instructions, .. } = changes;
    for list in [&before.insts, &before.sources, &after.insts, &after.sources] {
        out.count(list.len());
        out.numbers(list);
    }
    out.count(rows.len());
    out.numbers.extend(rows);
    out.count(flags.len());
    for flag in flags {
        out.words(&[flag.kind.name(), flag.action.name(), &flag.register, &flag.reason]);
        out.place(flag.before);
        out.place(flag.after);
    }
    out.count(instructions.len());
    for edit in instructions {
        out.words(&[edit.action.name(), &edit.opcode, &edit.reason]);
        out.numbers(&[edit.inst, edit.line]);
    }
    let [words, before, after] = [&out.words, &before.text, &after.text].map(Into::into);
    Array::of4(&Int32Array::from(&out.numbers[..]), &words, &before, &after)
}
