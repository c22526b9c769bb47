//! Reads waits that are written by name, as LLVM prints them after release 22.

use std::ops::Range;

use wavemir_isa::Generation;
use wavemir_mir::line::{self, offset_in};

use super::rewrite::Rewrite;

/// A counter's name, and the runs of bits that hold it, as their lowest bit and their width.
type Counter = (&'static str, &'static [(u32, u32)]);

fn counters(opcode: &str, generation: Generation) -> &'static [Counter] {
    const EXPCNT: Counter = ("Expcnt", &[(4, 3)]);
    const WIDE_VMCNT: Counter = ("Vmcnt", &[(0, 4), (14, 2)]);
    const DSCNT: Counter = ("Dscnt", &[(0, 6)]);
    match opcode.trim_end_matches("_soft") {
        "S_WAITCNT" if generation >= Generation::Gfx11 => {
            &[("Vmcnt", &[(10, 6)]), ("Expcnt", &[(0, 3)]), ("Lgkmcnt", &[(4, 6)])]
        }
        "S_WAITCNT" if generation == Generation::Gfx10 => {
            &[WIDE_VMCNT, EXPCNT, ("Lgkmcnt", &[(8, 6)])]
        }
        // LLVM sets the high bits of vmcnt only from gfx9 on.
        "S_WAITCNT" if generation == Generation::Gfx9 => {
            &[WIDE_VMCNT, EXPCNT, ("Lgkmcnt", &[(8, 4)])]
        }
        "S_WAITCNT" => &[("Vmcnt", &[(0, 4)]), EXPCNT, ("Lgkmcnt", &[(8, 4)])],
        "S_WAIT_LOADCNT_DSCNT" => &[("Loadcnt", &[(8, 6)]), DSCNT],
        "S_WAIT_STORECNT_DSCNT" => &[("Storecnt", &[(8, 6)]), DSCNT],
        "S_WAITCNT_DEPCTR" => &[
            ("VaVdst", &[(12, 4)]),
            ("VaSdst", &[(9, 3)]),
            ("VaSsrc", &[(8, 1)]),
            ("HoldCnt", &[(7, 1)]),
            ("VmVsrc", &[(2, 3)]),
            ("VaVcc", &[(1, 1)]),
            ("SaSdst", &[(0, 1)]),
        ],
        _ => &[],
    }
}

/// The immediate for `Vmcnt_1_Lgkmcnt_0`. A counter that is not named is not waited for.
fn encode(names: &str, counters: &[Counter]) -> Result<u32, String> {
    let ones = |width: u32| (1 << width) - 1;
    let runs = counters.iter().flat_map(|(_, runs)| *runs);
    let mut bits = runs.fold(0, |bits, &(low, width)| bits | ones(width) << low);
    let mut words = names.split('_').filter(|word| *word != "AllOff");
    while let Some(name) = words.next() {
        let Some((_, runs)) = counters.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))
        else {
            let known: Vec<_> = counters.iter().map(|(name, _)| *name).collect();
            return Err(format!("this wait has no counter `{name}`, only {}", known.join(", ")));
        };
        let limit = ones(runs.iter().map(|(_, width)| width).sum());
        let count = words
            .next()
            .and_then(|count| count.parse::<u32>().ok())
            .filter(|&count| count <= limit);
        let mut count =
            count.ok_or_else(|| format!("`{name}` needs a count from 0 to {limit} on this GPU"))?;
        for &(low, width) in *runs {
            bits = bits & !(ones(width) << low) | (count & ones(width)) << low;
            count >>= width;
        }
    }
    Ok(bits)
}

/// Each wait that is written by name: its opcode, and its operand with the dot.
fn named_waits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.match_indices("S_WAIT").filter_map(|(at, _)| {
        let (opcode, rest) = text[at..].split_at(line::name_length(&text[at..]));
        let rest = rest.trim_start_matches(' ');
        let length = line::name_length(rest.strip_prefix('.')?);
        if length == 0 || counters(opcode, Generation::Gfx9).is_empty() {
            return None;
        }
        let before = &text[..at];
        let line = &before[before.rfind('\n').map_or(0, |newline| newline + 1)..];
        (!line.contains([';', '#'])).then(|| (opcode, &rest[..=length]))
    })
}

pub fn has_named_waits(text: &str) -> bool {
    named_waits(text).next().is_some()
}

/// Replaces each by a number. `generation_at` gives the GPU of the function at an offset; without
/// it all become 0, which is enough to read the file and learn its GPUs.
pub fn number<'a>(
    text: &'a str,
    generation_at: Option<&dyn Fn(usize) -> Generation>,
) -> Result<Rewrite<'a>, (Range<usize>, String)> {
    let mut out = Rewrite::of(text);
    let mut done = 0;
    for (opcode, operand) in named_waits(text) {
        let start = offset_in(text, operand);
        let Some(between) = text.get(done..start) else { continue };
        let span = start..start + operand.len();
        let bits =
            generation_at.map_or(Ok(0), |at| encode(&operand[1..], counters(opcode, at(start))));
        out.keep(between);
        out.replace(operand, &bits.map_err(|message| (span.clone(), message))?.to_string());
        done = span.end;
    }
    out.keep(&text[done..]);
    Ok(out)
}
