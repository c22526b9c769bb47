//! Minimises two versions of a file at once, without the pass that made one from the other.
//!
//! They become one list of lines, in which those of only one side are marked. First the edits that
//! do not matter are undone. The usual cuts then take the lines that both sides share.

use std::ops::Range;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use wavemir_isa::RegClass;

use super::edits::{self, Cut, Lines};
use super::{STAND_IN, apply_while_it_holds, minimise, size};

const ONLY_BEFORE: &str = " ;-";
const ONLY_AFTER: &str = " ;+";

pub fn minimise_pair(
    [before, after]: [Lines; 2],
    holds: &mut dyn FnMut(&[Lines; 2], &str) -> bool,
) -> Option<[Lines; 2]> {
    let mut merged = merge(&edits::without_any_ir(&before), &edits::without_any_ir(&after));
    let mut test = |lines: &[String], what: &str| holds(&split(lines), what);
    if !test(&merged, "the IR module") {
        return None;
    }
    let edits = Cut { name: "edits", find: hunks, apply: undone };
    // An undefined input would hide a wrong result, so what feeds the edit gives way to constants.
    let inputs = Cut { name: "inputs", find: feeders, apply: as_constants };
    loop {
        let before = size(&merged);
        apply_while_it_holds(&edits, &mut merged, &mut test);
        apply_while_it_holds(&inputs, &mut merged, &mut test);
        merged = minimise(merged, &mut test);
        if size(&merged) == before {
            return Some(split(&merged));
        }
    }
}

fn merge(before: &[String], after: &[String]) -> Lines {
    let mut merged = Lines::new();
    for change in capture_diff_slices(Algorithm::Patience, before, after) {
        let (tag, old, new) = change.as_tag_tuple();
        let marked = |mark: &str, text: &String| format!("{mark}{text}");
        match tag {
            DiffTag::Equal => merged.extend_from_slice(&before[old]),
            // Edits of neighbouring lines may be undone one by one.
            _ if old.len() == new.len() => {
                let pairs = before[old].iter().zip(&after[new]);
                merged
                    .extend(pairs.flat_map(|(old, new)| {
                        [marked(ONLY_BEFORE, old), marked(ONLY_AFTER, new)]
                    }));
            }
            _ => {
                merged.extend(before[old].iter().map(|text| marked(ONLY_BEFORE, text)));
                merged.extend(after[new].iter().map(|text| marked(ONLY_AFTER, text)));
            }
        }
    }
    merged
}

fn side(merged: &[String], own: &str, other: &str) -> Lines {
    let kept = merged.iter().filter(|text| !text.starts_with(other));
    kept.map(|text| text.strip_prefix(own).unwrap_or(text).to_owned()).collect()
}

fn split(merged: &[String]) -> [Lines; 2] {
    [side(merged, ONLY_BEFORE, ONLY_AFTER), side(merged, ONLY_AFTER, ONLY_BEFORE)]
}

/// Each run of lines that go, with the lines that come in their place.
fn hunks(merged: &[String]) -> Vec<Range<usize>> {
    let is_marked = |text: &String| text.starts_with(ONLY_BEFORE) || text.starts_with(ONLY_AFTER);
    let belong_together = |one: &String, next: &String| {
        is_marked(one)
            && (next.starts_with(ONLY_AFTER) || one.starts_with(ONLY_BEFORE) && is_marked(next))
    };
    let (mut found, mut start) = (Vec::new(), 0);
    for run in merged.chunk_by(belong_together) {
        found.extend(is_marked(&run[0]).then_some(start..start + run.len()));
        start += run.len();
    }
    found
}

fn undone(merged: &[String], hunks: &[Range<usize>]) -> Lines {
    let (mut lines, mut done) = (Lines::new(), 0);
    for hunk in hunks {
        lines.extend_from_slice(&merged[done..hunk.start]);
        lines.extend(side(&merged[hunk.clone()], ONLY_BEFORE, ONLY_AFTER));
        done = hunk.end;
    }
    lines.extend_from_slice(&merged[done..]);
    lines
}

/// The instruction as a move of a constant, if its one result is a virtual register that has a move.
/// A constant stays as it is, since the pass may have relied on its value.
fn as_constant(text: &str) -> Option<String> {
    let (result, computation) = text.split_once(" = ")?;
    if computation.contains("MOV_B") && !computation.contains('%') {
        return None;
    }
    let (_, class) = result.trim_start().strip_prefix('%')?.split_once(':')?;
    let class = RegClass::from_name(class)?;
    let (opcode, implicit) = match class.bits() {
        32 if class.is_sgpr() => ("S_MOV_B32", ""),
        64 if class.is_sgpr() => ("S_MOV_B64", ""),
        32 if class.is_vgpr() => ("V_MOV_B32_e32", ", implicit $exec"),
        64 if class.is_vgpr() => ("V_MOV_B64_PSEUDO", ", implicit $exec"),
        _ => return None,
    };
    Some(format!("{result} = {opcode}{STAND_IN}{implicit}"))
}

fn feeders(merged: &[String]) -> Vec<Range<usize>> {
    let feeds = |&index: &usize| as_constant(&merged[index]).is_some();
    (0..merged.len()).filter(feeds).map(|index| index..index + 1).collect()
}

fn as_constants(merged: &[String], feeders: &[Range<usize>]) -> Lines {
    let mut lines = merged.to_vec();
    for index in feeders.iter().map(|line| line.start) {
        lines[index] = as_constant(&merged[index]).unwrap_or_else(|| merged[index].clone());
    }
    lines
}
