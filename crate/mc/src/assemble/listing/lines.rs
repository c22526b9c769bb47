//! What each line of a disassembler's or a debugger's listing is.

use super::hex::{self, Habits, Hex};
use std::ops::Range;

pub(super) enum Line<'a> {
    /// A comment, a prompt, or source code.
    Idle,
    /// A line that only such a listing has, and that says nothing.
    Heading,
    Section(&'a str),
    Label {
        address: Option<u64>,
        name: &'a str,
    },
    /// Zeros were left out.
    Ellipsis,
    Relocation {
        address: u64,
        kind: &'a str,
        symbol: &'a str,
    },
    /// At least one of `hex` and `text` is not empty.
    Code {
        address: Option<u64>,
        hex: Hex,
        text: Range<usize>,
    },
    Unknown,
}

#[derive(Default)]
pub(super) struct Lines {
    habits: Habits,
    has_dump_begun: bool,
    /// gdb may show source code between the instructions.
    is_in_gdb: bool,
}

fn first_word(text: &str) -> &str {
    text.split([' ', '\t']).next().unwrap_or("")
}

fn is_instruction(text: &str) -> bool {
    let word = first_word(text);
    let is_mnemonic = word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        && word.starts_with(|first: char| first.is_ascii_lowercase());
    is_mnemonic && word.contains('_')
        || ["exp", "export", ".long", ".byte"].contains(&word)
        || is_undecoded(text)
}

/// gdb's words for bytes that are no instruction.
pub(super) fn is_undecoded(text: &str) -> bool {
    text.starts_with("<illegal") || text.starts_with("(bad)")
}

/// An address with a colon, or with gdb's `<function+offset>:`, and what follows.
fn after_address(line: &str) -> Option<(&str, &str)> {
    let (address, rest) = line.split_at(line.find([' ', '\t', ':'])?);
    hex::digits(address)?;
    match rest.strip_prefix(':') {
        Some(rest) => Some((address, rest)),
        None => Some((address, rest.trim_start().strip_prefix('<')?.split_once(">:")?.1)),
    }
}

impl Lines {
    /// The line has no blanks around it.
    pub fn read<'a>(&mut self, line: &'a str) -> Line<'a> {
        let between = |start: &str| line.strip_prefix(start)?.strip_suffix(':');
        self.is_in_gdb |= line.starts_with("Dump of assembler code");
        if let Some(name) = between("Disassembly of section ") {
            return Line::Section(name);
        } else if let Some(name) =
            between("Contents of section ").or(between("Hex dump of section "))
        {
            self.habits = Habits { has_words: false, is_in_order: true, has_bare_addresses: true };
            self.has_dump_begun = true;
            return Line::Section(name.trim_matches('\''));
        } else if let Some(name) = between("Dump of assembler code for function ") {
            return Line::Label { address: None, name };
        }
        let begins = |starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
        match line {
            "..." => Line::Ellipsis,
            "SYMBOL TABLE:" | "Sections:" | "Program Header:" => Line::Section(""),
            _ if line.is_empty() || begins(&[";", "#", "//", "(gdb)", "(rocgdb)", "$ "]) => {
                Line::Idle
            }
            _ if begins(&[
                "Dump of assembler",
                "End of assembler",
                "Address range",
                "architecture:",
                "start address:",
            ]) || line.ends_with("elf64-amdgpu") =>
            {
                Line::Heading
            }
            _ => match self.code(line).or_else(|| label(line)) {
                Some(found) => found,
                None if self.is_in_gdb
                    && (line.ends_with(':') || first_word(line).parse::<u32>().is_ok()) =>
                {
                    Line::Idle
                }
                None => Line::Unknown,
            },
        }
    }

    fn code<'a>(&mut self, line: &'a str) -> Option<Line<'a>> {
        let offset = |rest: &str| line.len() - rest.len();
        if is_instruction(line) {
            // llvm-objdump puts the address and the words in a comment.
            let stated =
                line.split_once("//").and_then(|(_, comment)| after_address(comment.trim_start()));
            let hex = stated
                .map(|(_, words)| hex::read(line, offset(words), false, &mut Habits::default()));
            let address = stated.and_then(|(address, _)| hex::number(address));
            return Some(Line::Code {
                address,
                hex: hex.unwrap_or_default(),
                text: statement(line, 0),
            });
        }
        let Some((written, rest)) = after_address(line.trim_start_matches("=>").trim_start())
        else {
            return self.plain_hex(line);
        };
        let address = hex::number(written)?;
        if let Some(relocation) = rest.trim_start().strip_prefix("R_AMDGPU_") {
            let kind = first_word(relocation);
            return Some(Line::Relocation {
                address,
                kind,
                symbol: relocation[kind.len()..].trim(),
            });
        }
        // Only `xxd` shows 4 digits in a group after a colon.
        self.habits.is_in_order |= first_word(rest.trim_start()).len() == 4;
        let has_letters = !rest.trim_start().starts_with("0x");
        let hex = hex::read(line, offset(rest), has_letters, &mut self.habits);
        let text = statement(line, hex.end);
        // A short number before an instruction is a label of assembly.
        let is_address = written.len() >= 4 && written.starts_with(|it: char| it.is_ascii_digit());
        let is_code = match text.is_empty() {
            true => !hex.bytes.is_empty(),
            false => is_instruction(&line[text.clone()]) && (is_address || !hex.bytes.is_empty()),
        };
        is_code.then_some(Line::Code { address: Some(address), hex, text })
    }

    fn plain_hex<'a>(&mut self, whole: &'a str) -> Option<Line<'a>> {
        if self.is_in_gdb {
            return None;
        }
        let (first, is_section) =
            (first_word(whole), self.habits.is_in_order && self.habits.has_bare_addresses);
        let line = if is_section {
            whole
        } else {
            whole.split(['|', '>', ';', '#', '/']).next()?.trim_end()
        };
        let second = first_word(line.get(first.len()..).unwrap_or("").trim_start());
        let is_first = !std::mem::replace(&mut self.has_dump_begun, true);
        let is_bare = |word| hex::digits(word).is_some_and(|it| !it.1);
        if is_first {
            self.habits.has_bare_addresses = is_bare(first)
                && is_bare(second)
                && (6..=8).contains(&first.len())
                && second.len() != first.len();
        }
        let start = if self.habits.has_bare_addresses {
            hex::digits(first).map(|_| first.len())?
        } else {
            0
        };
        let hex = hex::read(line, start, is_section, &mut self.habits);
        // `od` counts in octal and `hexdump` does not, so only the first address is taken.
        let is_octal = first.len() == 7 && second.len() != 4;
        let address =
            if is_octal { u64::from_str_radix(first, 8).ok() } else { hex::number(first) };
        let address = address.filter(|_| start > 0 && (is_first || is_section));
        match (hex.end == line.len(), hex.bytes.is_empty()) {
            (false, _) => None,
            (true, true) => Some(Line::Idle),
            (true, false) => Some(Line::Code { address, hex, text: 0..0 }),
        }
    }
}

/// From `start` to a comment, or to the name of a branch's target.
fn statement(line: &str, start: usize) -> Range<usize> {
    let ends = ["//", ";", "#", " <"].iter().filter_map(|mark| line[start..].find(mark));
    start..start + line[start..][..ends.min().unwrap_or(line.len() - start)].trim_end().len()
}

/// `0000000000001600 <name>:`, with or without its address and its brackets.
fn label(line: &str) -> Option<Line<'_>> {
    let line = line.strip_suffix(':')?;
    let stated =
        line.split_once(' ').and_then(|(address, name)| Some((hex::number(address)?, name)));
    let written = stated.map_or(line, |it| it.1);
    let bracketed = written.strip_prefix('<').and_then(|name| name.strip_suffix('>'));
    let name = bracketed.or(Some(written).filter(|name| !name.contains([' ', '\t', '/'])))?;
    Some(Line::Label { address: stated.map(|it| it.0), name })
}
