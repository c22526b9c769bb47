//! Supplies the YAML that a bare body lacks, and mends indentation that was lost or added.

use wavemir_mir::line::{self, indentation};

use super::rewrite::Rewrite;
use super::search;

/// The name of a function that the input gives no name.
pub const UNNAMED: &str = "main";

const FUNCTION_KEYS: &str = "name alignment exposesReturnsTwice legalized regBankSelected selected \
    failedISel tracksRegLiveness hasWinCFI noPhis isSSA noVRegs hasFakeUses callsEHReturn \
    callsUnwindInit hasEHContTarget hasEHScopes hasEHFunclets isOutlined debugInstrRef \
    failsVerification tracksDebugUserValues registers liveins calleeSavedRegisters frameInfo \
    fixedStack stack entry_values callSites debugValueSubstitutions constants machineFunctionInfo \
    jumpTable machineMetadataNodes calledGlobals body";
const MODE_KEYS: &str = "ieee dx10-clamp fp32-input-denormals fp32-output-denormals \
    fp64-fp16-input-denormals fp64-fp16-output-denormals";

fn key_of(line: &str) -> Option<&str> {
    let text = line.trim_start();
    let (key, rest) = text.split_at(line::name_length(text));
    (!key.is_empty() && rest.starts_with(':')).then_some(key)
}

fn is_among(keys: &str, key: Option<&str>) -> bool {
    key.is_some_and(|key| keys.contains(key) && keys.split(' ').any(|known| known == key))
}

fn is_separator(text: &str) -> bool {
    text.trim_end() == "..." || text.trim_end() == "---" || text.starts_with("--- ")
}

/// Whether the text has no YAML around its instructions.
pub fn is_bare(text: &str) -> bool {
    let is_yaml = |line: &str| {
        matches!(key_of(line), Some("name" | "body")) || line.trim_start().starts_with("--- |")
    };
    !text.lines().any(is_yaml) && text.lines().any(is_code)
}

fn is_code(line: &str) -> bool {
    let text = line.trim_start();
    !text.is_empty() && !text.starts_with(['#', ';']) && !is_separator(text)
}

/// Makes a function of a bare body.
pub fn wrap<'a>(text: &'a str, notes: &mut Vec<String>) -> Rewrite<'a> {
    let mut out = Rewrite::of(text);
    out.add(&format!("---\nname: {UNNAMED}\ntracksRegLiveness: true\nbody: |\n"));
    let has_label = text.lines().find(|line| is_code(line)).and_then(line::block_label).is_some();
    if has_label {
        notes.push(format!("Read the text as the body of a function, `{UNNAMED}`."));
    } else {
        // Labels further down may have any number, 0 included.
        let labels: Vec<_> = text.lines().filter_map(line::block_label).collect();
        let number = if labels.contains(&0) {
            labels.iter().max().map_or(0, |last| last.saturating_add(1))
        } else {
            0
        };
        out.add(&format!("  bb.{number}:\n"));
        notes.push(format!("Read the text as the first block of a function, `{UNNAMED}`."));
    }
    for line in text.lines().filter(|line| is_code(line)) {
        body_line(&mut out, line.trim_start());
    }
    out.add("...\n");
    out
}

fn body_line<'a>(out: &mut Rewrite<'a>, text: &'a str) {
    out.line(if line::block_label(text).is_some() { 2 } else { 4 }, text);
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Header,
    Ir,
    Body,
}

/// Says which part of the file each line is in, whatever its indentation. The lines that open a
/// part count as header.
fn parts(text: &str) -> impl Iterator<Item = (Part, &str)> {
    let mut part = Part::Header;
    search::lines(text).map(move |line| {
        let text = line.trim_ascii_start();
        // Most lines are instructions, and this rules them out at once.
        if !text
            .starts_with(|first: char| first.is_ascii_lowercase() || first == '-' || first == '.')
        {
            return (part, line);
        }
        let key = key_of(text);
        if is_separator(text) {
            part = if text.contains('|') { Part::Ir } else { Part::Header };
            return (Part::Header, line);
        }
        let is_of_block =
            |key: &str| matches!(key, "liveins" | "successors") || key.starts_with("bb.");
        if part == Part::Body && !key.is_some_and(is_of_block) && is_among(FUNCTION_KEYS, key) {
            part = Part::Header;
        }
        let here = part;
        if part == Part::Header && key == Some("body") {
            part = Part::Body;
        }
        (here, line)
    })
}

/// Whether YAML would read the file's parts as they are meant.
fn is_well_indented(text: &str) -> bool {
    let mut least = None;
    let mut opened_mapping = false;
    for (part, line) in parts(text) {
        let (indent, text) = (indentation(line), line.trim_ascii_start());
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        if part == Part::Header {
            let key = key_of(text);
            let is_top = is_separator(text) || key == Some("body");
            let lost =
                opened_mapping && indent == 0 && key.is_some() && !is_among(FUNCTION_KEYS, key);
            if lost || (is_top && indent > 0) {
                return false;
            }
            opened_mapping = matches!(text.trim_end(), "frameInfo:" | "machineFunctionInfo:");
            least = None;
        } else if indent < *least.get_or_insert(indent.max(1)) {
            return false;
        }
    }
    true
}

pub fn reindent<'a>(text: &'a str, notes: &mut Vec<String>) -> Option<Rewrite<'a>> {
    if is_well_indented(text) {
        return None;
    }
    notes.push("Mended the indentation.".to_owned());
    let header = || {
        parts(text)
            .filter(|&(part, line)| part == Part::Header && is_code(line))
            .map(|(_, line)| line)
    };
    let margin = header().find(|line| key_of(line) == Some("body")).map_or(0, indentation);
    let keeps_nesting =
        header().any(|line| indentation(line) > margin && !is_among(FUNCTION_KEYS, key_of(line)));
    let mut nesting = Nesting::default();
    let mut out = Rewrite::of(text);
    for (part, line) in parts(text) {
        let text = line.trim_start();
        match part {
            _ if text.is_empty() => out.line(0, text),
            _ if text.starts_with('#') && part != Part::Body => out.line(0, text),
            Part::Body if text.starts_with('#') => {}
            Part::Body => body_line(&mut out, text),
            Part::Ir => out.line(2 + indentation(line).saturating_sub(margin + 2), text),
            Part::Header if is_separator(text) || key_of(text) == Some("body") => out.line(0, text),
            Part::Header if keeps_nesting => {
                out.line(indentation(line).saturating_sub(margin), text)
            }
            Part::Header => out.line(nesting.indent(text), text),
        }
    }
    Some(out)
}

/// Recovers the depth of header lines that lost all indentation, from what their keys are.
#[derive(Default)]
struct Nesting<'a> {
    open_brackets: usize,
    /// The nested mapping that the last lines were in.
    inner: Option<&'a str>,
    in_list_item: bool,
}

impl<'a> Nesting<'a> {
    fn indent(&mut self, text: &'a str) -> usize {
        let key = key_of(text);
        let is_argument = text.contains("{ reg:") || text.contains("{ offset:");
        let indent = match self.inner {
            _ if self.open_brackets > 0 => 6,
            _ if text.starts_with('-') => {
                self.in_list_item = key_of(&text[1..]).is_some();
                if self.inner.is_some() { 4 } else { 2 }
            }
            _ if self.in_list_item && is_among("value alignment isTargetSpecific", key) => 4,
            Some("mode") if is_among(MODE_KEYS, key) => 4,
            Some("argumentInfo") if is_argument => 4,
            _ if is_among(FUNCTION_KEYS, key) => {
                *self = Self::default();
                0
            }
            _ => {
                self.inner = key.filter(|_| text.trim_end().ends_with(':'));
                2
            }
        };
        self.open_brackets = (self.open_brackets + text.matches(['{', '[']).count())
            .saturating_sub(text.matches(['}', ']']).count());
        indent
    }
}

/// A function's name, and the lines of its body without their indentation.
pub fn bodies(text: &str) -> Vec<(&str, Vec<&str>)> {
    let mut found: Vec<(&str, Vec<&str>)> = Vec::new();
    let mut name = UNNAMED;
    for (part, line) in parts(text) {
        match (part, key_of(line)) {
            (Part::Header, Some("name")) if indentation(line) == 0 => {
                name = line["name:".len()..].trim().trim_matches(['\'', '"']);
            }
            (Part::Header, Some("body")) => found.push((name, Vec::new())),
            (Part::Body, _) => {
                found.last_mut().into_iter().for_each(|(_, lines)| lines.push(line.trim()))
            }
            _ => {}
        }
    }
    found
}
