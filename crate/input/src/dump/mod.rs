//! Reads the debug dumps of `-print-after-all`, `-print-before` and verifier failures.

mod header;
mod instruction;

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_mir::line::{self, offset_in};
use wavemir_mir::parse::TargetChoice;

use crate::log::{Log, Setting};
use crate::rewrite::Rewrite;

pub const USUAL_DESCRIPTOR: &str = "$sgpr0_sgpr1_sgpr2_sgpr3";
pub const START: &str = "# Machine code for function ";
pub const END: &str = "# End machine code for function ";

/// One function at one point of a log.
pub struct Dump<'a> {
    pub function: &'a str,
    /// The pass that the banner above it names.
    pub pass: Option<&'a str>,
    /// Whether it shows the function before that pass, rather than after.
    pub is_before: bool,
    /// Its bytes in the log.
    pub range: Range<usize>,
    properties: &'a str,
    header: Vec<&'a str>,
    /// Each line's slot index, and the rest of it without indentation.
    pub body: Vec<(Option<u32>, &'a str)>,
}

pub fn has_dumps(text: &str) -> bool {
    crate::search::has(text, START)
}

/// Whether some function is dumped more than once.
pub fn is_log(text: &str) -> bool {
    let mut seen = FxHashSet::default();
    has_dumps(text) && text.split(START).skip(1).any(|rest| !seen.insert(rest.split(':').next()))
}

pub fn dumps(text: &str) -> Vec<Dump<'_>> {
    let mut found: Vec<Dump> = Vec::new();
    let (mut banner, mut is_open) = (None, false);
    for line in text.lines().map(str::trim) {
        let range = offset_in(text, line)..offset_in(text, line) + line.len();
        if let Some(rest) = line.strip_prefix(START) {
            let (function, properties) = rest.rsplit_once(':').unwrap_or((rest, ""));
            let (pass, is_before) = banner.take().unzip();
            let is_before = is_before.unwrap_or(false);
            found.push(Dump {
                function,
                pass,
                is_before,
                range,
                properties,
                header: Vec::new(),
                body: Vec::new(),
            });
            is_open = true;
        } else if line.starts_with(END) || line.starts_with("*** Bad machine code") {
            is_open = false;
        } else if let Some(named) = pass_of_banner(line) {
            (banner, is_open) = (Some(named), false);
        } else if is_open && let Some(dump) = found.last_mut() {
            dump.range.end = range.end;
            let (slot, rest) = split_slot_index(line);
            if dump.body.is_empty() && line::block_label(rest).is_none() {
                dump.header.push(line);
            } else {
                dump.body.push((slot, rest));
            }
        }
    }
    found
}

/// The pass in `# *** IR Dump After Long Name (short-name) ***:`, or in the verifier's `# After Long Name`.
pub fn pass_of_banner(line: &str) -> Option<(&str, bool)> {
    let text = line.trim_start_matches(['#', ';', ' ']);
    let text = text.strip_prefix("*** IR Dump ").or(line.starts_with('#').then_some(text))?;
    let (when, name) =
        text.split_once(' ').filter(|(when, _)| matches!(*when, "After" | "Before"))?;
    let name = name.split(" ***").next()?;
    let name = name.split(" on ").next()?;
    let short = name.strip_suffix(')').and_then(|name| name.rsplit_once('('));
    Some((short.map_or(name, |(_, short)| short), when == "Before"))
}

pub fn split_slot_index(line: &str) -> (Option<u32>, &str) {
    let (digits, rest) = line.split_at(line::digits(line));
    match (digits.parse(), rest.strip_prefix('B')) {
        (Ok(slot), Some(rest)) => (Some(slot), rest.trim_start()),
        _ => (None, line),
    }
}

/// Makes a MIR file of the last dump of each function of the log.
pub fn last_dumps_as_mir<'a>(
    text: &'a str,
    log: &Log,
    choice: &TargetChoice,
    notes: &mut Vec<String>,
) -> Rewrite<'a> {
    let all = dumps(text);
    let last: FxHashMap<_, _> =
        all.iter().enumerate().map(|(index, dump)| (dump.function, index)).collect();
    if last.len() < all.len() {
        notes.push(
            "Read the last dump of each function in the log. `wavemir blame` checks them all."
                .to_owned(),
        );
    }
    let mut out = Rewrite::of(text);
    for (_, dump) in all.iter().enumerate().filter(|(index, dump)| last[dump.function] == *index) {
        match log.position(dump.function) {
            Some(function) => dump.write(&log.setting(function, choice), &mut out),
            // It is for the host.
            None if !log.functions.is_empty() => {}
            None => dump.write(&Setting::default(), &mut out),
        }
    }
    out
}

impl<'a> Dump<'a> {
    pub(crate) fn write(&self, setting: &Setting, out: &mut Rewrite<'a>) {
        out.replace(self.function, "");
        out.add(&format!("---\nname: '{}'\n", self.function.replace('\'', "''")));
        out.add(&self.yaml_header(setting));
        out.add("body: |\n");
        for &(_, text) in
            self.body.iter().filter(|(_, text)| !text.is_empty() && !text.starts_with(';'))
        {
            if line::block_label(text).is_some() {
                out.line(2, text);
            } else if text.starts_with("successors:") {
                out.line(4, text.split(';').next().unwrap_or(text));
            } else {
                out.add("    ");
                instruction::write(out, text, setting);
                out.add("\n");
            }
        }
        out.add("...\n");
    }

    /// The registers that the function gets on entry, each with the virtual one that copies it.
    pub(crate) fn live_ins(&self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let list = self.header.iter().find_map(|line| line.strip_prefix("Function Live Ins:"));
        let entries = list.into_iter().flat_map(|list| list.split(',')).map(str::trim);
        entries.map(|entry| entry.split_once(" in ").unwrap_or((entry, "")))
    }

    /// Those that its first block lists.
    pub(crate) fn entry_live_ins(&self) -> impl Iterator<Item = &'a str> {
        let lines = self.body.iter().skip(1).map(|&(_, text)| text);
        let mut first_block = lines.take_while(|text| line::block_label(text).is_none());
        let list = first_block.find_map(|text| text.strip_prefix("liveins:"));
        let entries = list.into_iter().flat_map(|list| list.split(','));
        entries.filter_map(|entry| entry.trim().split(':').next())
    }

    pub(crate) fn mentions(&self, word: &str) -> bool {
        self.body.iter().any(|(_, text)| text.contains(word))
    }
}
