//! Packs register classes and the masks of calls.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::flags::ClassFlag;
use crate::names::{self, Numbers};
use crate::output::{Pool, column, rows};
use crate::registers::SubRegs;
use crate::text::{self, Row, Run, number, split};

const EVERY_MEMBER_HAS_PART: u16 = 1 << 15;

pub fn pack_names(classes: &[Row]) -> Numbers {
    let titles: Vec<_> = classes.iter().map(Row::name).collect();
    names::pack("class-titles", &titles);
    let lower: Vec<_> = titles.iter().map(|title| title.to_lowercase()).collect();
    let names: Vec<_> = lower.iter().map(String::as_str).collect();
    names::constants("classes", "RegClass", &names, |_, name| {
        (!name.contains("_with_") && !name.contains("_and_")).then(|| name.to_uppercase())
    });
    names::pack("classes", &names)
}

pub fn pack(classes: &[Row], numbers: &Numbers, registers: &Numbers, subregs: &SubRegs) {
    column("class-bits", classes.iter().map(|row| row.number::<u16>("bits")));
    column("class-lanes", classes.iter().map(|row| row.number::<u64>("lanes")));
    column("class-flags", classes.iter().map(|row| flags(row).bits()));
    for (name, key) in [("class-priority", "priority"), ("class-copy-cost", "copy")] {
        column(name, classes.iter().map(|row| row.optional(key).map_or(0, number::<u8>)));
    }
    rows("class-members", classes.iter().map(|row| members(&row.children[0], registers)));
    rows("class-sets", classes.iter().map(|row| set(&row.children[0], registers)));
    column("class-subclasses", subclasses(classes, numbers).into_iter().flatten());
    pack_parts(numbers, subregs);

    let masks = text::read("masks");
    let names: Vec<_> = masks.iter().map(Row::name).collect();
    names::pack("masks", &names);
    names::constants("masks", "RegMask", &names, |_, name| Some(name.to_uppercase()));
    rows("mask-members", masks.iter().map(|row| members(row, registers)));
}

fn flags(class: &Row) -> ClassFlag {
    let file = |file: &str| ClassFlag::from_name(&file.to_uppercase()).expect("a register file");
    let mut flags: ClassFlag = class.list("files").map(file).collect();
    flags.set(ClassFlag::ALIGNED, class.field("alignment") == "2");
    flags.set(ClassFlag::ALLOCATABLE, class.has("allocatable"));
    flags.set(ClassFlag::BY_LENGTH, class.has("by-length"));
    flags
}

/// The same runs for a quick search: merged whatever the order of allocation, and the longest first.
fn set(row: &Row, registers: &Numbers) -> Vec<u16> {
    let runs = row.words().skip(1).map(|run| Run::parse(run, |name| registers.of(name)));
    let sorted: BTreeSet<u16> = runs.flat_map(|run| run.members()).collect();
    let mut merged: Vec<Run> = Vec::new();
    for member in sorted {
        match merged.last_mut() {
            Some(run) if run.first == run.last || member - run.last == run.step => {
                (run.step, run.last) = (member - run.last, member);
            }
            _ => merged.push(Run { first: member, last: member, step: 1 }),
        }
    }
    merged.sort_by_key(|run| Reverse(run.count()));
    merged.iter().flat_map(|run| [run.first, run.count(), run.step]).collect()
}

/// Runs of (first, count, stride).
fn members(row: &Row, registers: &Numbers) -> Vec<u16> {
    let runs = row.words().skip(1).map(|run| Run::parse(run, |name| registers.of(name)));
    runs.flat_map(|run| [run.first, run.count(), run.step]).collect()
}

/// For each class, a bit for itself and for each class that it includes at any depth.
fn subclasses(classes: &[Row], numbers: &Numbers) -> Vec<Vec<u64>> {
    let mut sets = vec![Vec::new(); classes.len()];
    for (own, class) in classes.iter().enumerate().rev() {
        let mut set = vec![0; classes.len().div_ceil(64)];
        set[own / 64] |= 1 << (own % 64);
        for included in &class.children[1..] {
            let other = usize::from(numbers.of(included.word(1)));
            if included.has("alone") {
                set[other / 64] |= 1 << (other % 64);
                continue;
            }
            let below: &Vec<u64> = &sets[other];
            assert!(!below.is_empty(), "{} comes after a subclass", class.name());
            set.iter_mut().zip(below).for_each(|(word, more)| *word |= more);
        }
        sets[own] = set;
    }
    sets
}

/// A cell for each class and index: one more than the part's class, and a bit if every member has it.
fn pack_parts(classes: &Numbers, subregs: &SubRegs) {
    let (mut distinct, mut row_of_class) = (Pool::<Vec<u16>>::default(), Vec::<u16>::new());
    for class in text::read("class-parts") {
        assert_eq!(usize::from(classes.of(class.name())), row_of_class.len(), "classes in order");
        let model = class.optional("like").map(|like| row_of_class[usize::from(classes.of(like))]);
        let mut cells = match model {
            Some(row) => distinct.values[usize::from(row)].clone(),
            None => vec![0; subregs.count],
        };
        for part in &class.children {
            let (bits, offsets) = split(part.name(), "@");
            let every = if part.has("some") { 0 } else { EVERY_MEMBER_HAS_PART };
            let (bits, cell) = (number(bits), classes.cell(part.word(1)).wrapping_add(1) | every);
            for offset in offsets.split(',').flat_map(|run| Run::of_numbers(run).members()) {
                cells[usize::from(subregs.at(bits, offset))] = cell;
            }
        }
        row_of_class.push(distinct.add(cells));
    }
    column("class-parts", row_of_class);
    column("part-classes", distinct.values.into_iter().flatten());
}
