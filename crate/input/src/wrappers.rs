//! Takes MIR out of the Markdown, quotation or diff that it was copied with.

use wavemir_mir::line;

use super::rewrite::Rewrite;
use super::search::has;

/// Keeps the first fenced block that holds an instruction.
pub fn unfence<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    let is_fence =
        |line: &str| line.trim_start().starts_with("```") || line.trim_start().starts_with("~~~");
    if !(has(text, "```") || has(text, "~~~")) || !text.lines().any(is_fence) {
        return None;
    }
    let lines: Vec<_> = text.lines().collect();
    let parts: Vec<_> = lines.split(|line| is_fence(line)).collect();
    let holds_mir = |part: &&&[&str]| {
        let is_mir = |text: &str| {
            line::instruction(text).is_some_and(|inst| looks_like_opcode(&text[inst.opcode]))
        };
        part.iter().any(|line| is_mir(line.trim_start_matches(['+', '-'])))
    };
    let mut blocks = parts.iter().skip(1).step_by(2).filter(holds_mir);
    // A selection may have started inside the block, so that only the closing fence came along.
    let block = blocks.next().or_else(|| parts.iter().find(holds_mir)).unwrap_or(&parts[1]);
    notes.push(match blocks.count() {
        0 => "Read the text inside the Markdown fence.".to_owned(),
        others => format!("Read the first of {} Markdown fences that hold MIR.", others + 1),
    });
    let mut out = Rewrite::of(text);
    block.iter().for_each(|line| out.line(0, line));
    Some(out)
}

/// Tells `S_ENDPGM` and `COPY` from the first word of a sentence.
pub fn looks_like_opcode(word: &str) -> bool {
    word.len() > 2 && !word.bytes().take(2).any(|byte| byte.is_ascii_lowercase())
}

/// Removes the `>` of a quoted reply.
pub fn unquote<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    let mut filled = text.lines().filter(|line| !line.trim().is_empty()).peekable();
    filled.peek()?;
    if !filled.all(|line| line.starts_with('>')) {
        return None;
    }
    notes.push("Removed the `>` that starts each line.".to_owned());
    let mut out = Rewrite::of(text);
    for line in text.lines().map(|line| line.trim_start_matches('>')) {
        out.line(0, line.strip_prefix(' ').unwrap_or(line));
    }
    Some(out)
}

/// Keeps the new side of a diff. No line of MIR starts with `+`.
pub fn undiff<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    if !text.starts_with('+') && !has(text, "\n+") {
        return None;
    }
    let lines: Vec<_> = text.lines().collect();
    let is_mir_file = |line: &&str| line.starts_with("+++ ") && line.contains(".mir");
    let first_hunk = || lines.iter().position(|line| line.starts_with("@@ "));
    let start =
        lines.iter().position(is_mir_file).or_else(first_hunk).map_or(0, |header| header + 1);
    // The next file of the patch, or the signature of a mail.
    let is_last = |line: &str| line.starts_with("diff ") || line == "-- ";
    let mut out = Rewrite::of(text);
    for &line in lines[start..].iter().take_while(|line| !is_last(line)) {
        match line.as_bytes().first() {
            Some(b'+') if line.starts_with("+++ ") => {}
            Some(b'+' | b' ') => out.line(0, &line[1..]),
            Some(b'-' | b'@' | b'\\') => {}
            _ => out.line(0, line),
        }
    }
    notes.push("Read the new side of a diff.".to_owned());
    Some(out)
}
