//! What a CI system puts before each line of a log: a time, a job's name, a step's number.

use crate::dump::START;
use crate::rewrite::Rewrite;

pub const MODULE: &str = "; ModuleID = ";

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Prefix {
    #[default]
    Nothing,
    /// Their lengths vary, as a count of seconds does.
    Words(usize),
    Bytes(usize),
}

impl Prefix {
    /// Of a line that starts a dump.
    pub fn of_line(line: &str) -> Option<Self> {
        let prefix = &line[..line.find(START).or_else(|| line.find(MODULE))?];
        Some(match prefix.split_ascii_whitespace().count() {
            // A banner has no line of its own before some modules.
            _ if prefix.is_empty() || prefix.contains("***") => Self::Nothing,
            count if count > 0 && prefix.ends_with([' ', '\t']) => Self::Words(count),
            _ => Self::Bytes(prefix.len()),
        })
    }

    pub fn strip(self, line: &str) -> &str {
        match self {
            Self::Nothing => line,
            Self::Bytes(count) => line.get(count..).unwrap_or(&line[line.len()..]),
            Self::Words(count) => (0..count).fold(line, |rest, _| {
                let rest = rest.trim_start_matches([' ', '\t']);
                rest.split_once([' ', '\t']).map_or(&rest[rest.len()..], |(_, rest)| rest)
            }),
        }
    }
}

pub fn unprefix<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    let start = super::search::places(text, START).next()?;
    let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
    let first = &text[line_start..start + START.len()];
    let prefix = Prefix::of_line(first).filter(|_| !first.trim_start().starts_with(START))?;
    notes.push("Skipped the prefix of each line.".to_owned());
    let mut out = Rewrite::of(text);
    text.lines().for_each(|line| out.line(0, prefix.strip(line)));
    Some(out)
}
