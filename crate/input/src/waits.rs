//! Reads waits that are written by name, as LLVM prints them after release 22.

use std::ops::Range;

use wavemir_isa::{Generation, Opcode, WaitField};
use wavemir_mir::line::{self, offset_in};

use super::rewrite::Rewrite;

fn fields(opcode: &str, generation: Generation) -> &'static [WaitField] {
    Opcode::from_name(opcode).map_or(&[], |opcode| WaitField::all_of(opcode, generation))
}

/// The immediate for `Vmcnt_1_Lgkmcnt_0`. A counter that is not named is not waited for.
fn encode(names: &str, fields: &[WaitField]) -> Result<u32, String> {
    let mut bits = WaitField::no_wait(fields);
    let mut words = names.split('_').filter(|word| *word != "AllOff");
    while let Some(name) = words.next() {
        let Some(field) = fields.iter().find(|field| field.mir_name.eq_ignore_ascii_case(name))
        else {
            let known: Vec<_> = fields.iter().map(|field| field.mir_name).collect();
            return Err(format!("this wait has no counter `{name}`, only {}", known.join(", ")));
        };
        let limit = field.limit();
        let count = words
            .next()
            .and_then(|count| count.parse::<u32>().ok())
            .filter(|&count| count <= limit)
            .ok_or_else(|| format!("`{name}` needs a count from 0 to {limit} on this GPU"))?;
        bits = field.set(bits, count);
    }
    Ok(bits)
}

/// Each wait that is written by name: its opcode, and its operand with the dot.
fn named_waits(text: &str) -> impl Iterator<Item = (&str, &str)> {
    super::search::places(text, "S_WAIT").filter_map(|at| {
        let (opcode, rest) = text[at..].split_at(line::name_length(&text[at..]));
        let rest = rest.trim_start_matches(' ');
        let length = line::name_length(rest.strip_prefix('.')?);
        if length == 0 || fields(opcode, Generation::Gfx9).is_empty() {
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
            generation_at.map_or(Ok(0), |at| encode(&operand[1..], fields(opcode, at(start))));
        out.keep(between);
        out.replace(operand, &bits.map_err(|message| (span.clone(), message))?.to_string());
        done = span.end;
    }
    out.keep(&text[done..]);
    Ok(out)
}
