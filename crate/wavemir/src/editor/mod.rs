//! Completion, hover and references. They read single lines, so they work while the text is broken.

mod immediates;
mod parts;
mod words;

use std::ops::Range;

pub use parts::parts;
use wavemir_input::byte_at;
use wavemir_input::utf16_length;
use wavemir_isa::{Gpu, Opcode, OperandType, PhysReg, RegClass, SubReg, Target, Trait};
use wavemir_mir::line::{self, Flags, InstText, offset_in};
use wavemir_sim::MatrixLayouts;

use crate::report::{Choice, Completions, Hover};

/// More choices than these mean that more must be typed.
const CHOICE_LIMIT: usize = 300;

pub(crate) fn target_named(gpu: &str) -> Target {
    let os = wavemir_isa::Os::default();
    Target::new(Gpu::from_name(gpu).unwrap_or(Gpu::generic(os)), os, &[])
}

fn is_word_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'-'
}

fn word_start(text: &str) -> usize {
    text.len() - text.bytes().rev().take_while(|&byte| is_word_byte(byte)).count()
}

/// What may follow `typed`, the start of a line of MIR: opcodes that `gpu` has, registers, classes,
/// sub-registers and flags.
pub fn complete(typed: &str, gpu: &str) -> Option<Completions> {
    let mut from = word_start(typed);
    let (before, word) = typed.split_at(from);
    let choice = |name: &str, summary: String| Choice { name: name.to_owned(), summary };
    let follows_register =
        before.rsplit([' ', ',']).next().is_some_and(|last| last.starts_with('%'));
    let mut choices: Vec<Choice> =
        match before.bytes().last() {
            _ if before.contains([';', '#', '"']) || before.contains("::") => return None,
            Some(b'%') => {
                from -= 1;
                vec![
                    choice("%bb.", "a block".to_owned()),
                    choice("%subreg.", "a sub-register index".to_owned()),
                ]
            }
            Some(b'$') => {
                from -= 1;
                let is_offered =
                    |register: &PhysReg| register.bits() != 16 && register.name().starts_with(word);
                let mut registers: Vec<_> = PhysReg::all().skip(1).filter(is_offered).collect();
                registers.sort_by_cached_key(|register| register.name().len());
                let named = |register: PhysReg| {
                    choice(&format!("${}", register.name()), format!("{} bits", register.bits()))
                };
                registers.into_iter().take(CHOICE_LIMIT).map(named).collect()
            }
            Some(b':') if follows_register => RegClass::all()
                .filter(|class| {
                    class.is_allocatable()
                        && class.name().starts_with(word)
                        && !class.name().contains("_with_")
                        && !class.name().contains("_and_")
                })
                .map(|class| choice(class.name(), words::class(class)))
                .collect(),
            Some(b'.') if follows_register && !before.ends_with("%bb.") => SubReg::all()
                .filter(|sub| sub.name().starts_with(word))
                .map(|sub| choice(sub.name(), bits_of(sub)))
                .collect(),
            Some(b' ' | b'=' | b',') | None => {
                let keywords = words::KEYWORDS.iter().filter(|(name, _)| name.starts_with(word));
                let mut choices: Vec<_> =
                    keywords.map(|(name, _)| choice(name, String::new())).collect();
                if line::instruction(before).is_none() && !word.is_empty() {
                    choices.extend(opcodes(word, &target_named(gpu)).map(|opcode| {
                        choice(opcode.name(), words::format(opcode.kind()).to_owned())
                    }));
                }
                choices
            }
            _ => return None,
        };
    choices.truncate(CHOICE_LIMIT);
    (!choices.is_empty()).then(|| Completions { from: utf16_length(&typed[..from]), choices })
}

fn opcodes(word: &str, target: &Target) -> impl Iterator<Item = Opcode> {
    // Names are in capitals up to a suffix such as `_e32`, which the user may have begun.
    let as_typed: Vec<_> = Opcode::starting_with(word).collect();
    let found = if as_typed.is_empty() {
        Opcode::starting_with(&word.to_ascii_uppercase()).collect()
    } else {
        as_typed
    };
    found
        .into_iter()
        .filter(|&opcode| opcode.has(Trait::PSEUDO) && target.real_opcode(opcode).is_some())
        .take(CHOICE_LIMIT)
}

fn bits_of(sub: SubReg) -> String {
    format!("bits {} to {}", sub.offset(), (sub.offset() + sub.bits()).saturating_sub(1))
}

/// Explains the word at a column of a line of MIR: an opcode, a flag, or an operand and its role.
pub fn hover(text: &str, column: u32, gpu: &str) -> Option<Hover> {
    let at = byte_at(text, column);
    let found = |span: Range<usize>, title: String, text_parts: &[&str]| {
        let parts: Vec<_> = text_parts.iter().copied().filter(|part| !part.is_empty()).collect();
        Some(Hover {
            from: utf16_length(&text[..span.start]),
            to: utf16_length(&text[..span.end]),
            title,
            text: parts.join("\n"),
        })
    };
    if text[..at].contains(';') || text.trim_start().starts_with('#') {
        return None;
    }
    let span = word_start(&text[..at])..at + line::name_length(&text[at..]);
    let word = &text[span.clone()];
    if let Some((_, meaning)) =
        words::KEYWORDS.iter().find(|(name, _)| *name == word && !text[..span.start].ends_with('%'))
    {
        return found(span, word.to_owned(), &[meaning]);
    }
    let inst = line::instruction(text)?;
    let opcode = Opcode::from_name(&text[inst.opcode.clone()])?;
    let target = target_named(gpu);
    if inst.opcode.contains(&at) {
        let title = format!("{}: {}", opcode.name(), words::format(opcode.kind()));
        let lacking = if target.real_opcode(opcode).is_none() {
            format!("{} does not have it.", target.gpu().name())
        } else {
            String::new()
        };
        let layouts = MatrixLayouts::of(opcode, &target).map_or(String::new(), |of| {
            format!("A is {}.\nB is {}.\nC and D are {}.", of.a, of.b, of.d)
        });
        let parts = [words::opcode(opcode), &signature(opcode), &layouts, &lacking];
        return found(inst.opcode, title, &parts);
    }
    let index = inst.operands.iter().position(|operand| operand.span.contains(&at))?;
    let operand = &inst.operands[index];
    let info = opcode.operand(index).filter(|_| !operand.flags.contains(Flags::IMPLICIT));
    let name = info.and_then(|info| info.name()).map(|name| name.name());
    let role = match name {
        Some(name) => name.to_owned(),
        None if operand.flags.contains(Flags::IMPLICIT | Flags::DEF) => "implicit write".to_owned(),
        None if operand.flags.contains(Flags::IMPLICIT) => "implicit read".to_owned(),
        None if operand.flags.contains(Flags::DEF) => "result".to_owned(),
        None => "input".to_owned(),
    };
    let takes = info.and_then(|info| {
        let constants = match info.ty() {
            OperandType::Source(_) => ", or a constant",
            kind if kind.is_source() => ", or an inline constant",
            _ => "",
        };
        let class = target.class_of(info)?;
        let tie =
            info.tied_to().map_or(String::new(), |def| format!(" It is tied to operand {def}."));
        Some(format!("Takes a {} ({}){constants}.{tie}", words::class(class), class.name()))
    });
    let number = text[operand.value()].parse().ok();
    let decoded = number.and_then(|number| immediates::meaning(&target, opcode, index, number));
    let parts = [
        name.map_or("", words::operand),
        &takes.unwrap_or_default(),
        &decoded.unwrap_or_else(|| value_meaning(text, &inst, index)),
    ];
    found(operand.value(), format!("{role} (operand {index} of {})", opcode.name()), &parts)
}

fn signature(opcode: Opcode) -> String {
    let names: Vec<_> =
        opcode.operands().map(|info| info.name().map_or("_", |name| name.name())).collect();
    let (defs, uses) = names.split_at(opcode.def_count().min(names.len()));
    let implicit = opcode
        .implicit_defs()
        .map(|register| format!("implicit-def ${}", register.name()))
        .chain(opcode.implicit_uses().map(|register| format!("implicit ${}", register.name())));
    let uses: Vec<_> = uses.iter().map(|name| (*name).to_owned()).chain(implicit).collect();
    format!(
        "{}{}{} {}",
        defs.join(", "),
        if defs.is_empty() { "" } else { " = " },
        opcode.name(),
        uses.join(", ")
    )
}

/// What the register or number in an operand is.
fn value_meaning(text: &str, inst: &InstText, index: usize) -> String {
    let operand = &inst.operands[index];
    let (name, value) = (&text[operand.register.clone()], &text[operand.value()]);
    let class = text[operand.sub_register.end..]
        .strip_prefix(':')
        .and_then(|rest| RegClass::from_name(&rest[..line::name_length(rest)]));
    let sub = value.split_once('.').and_then(|(_, sub)| SubReg::from_name(sub));
    let mut facts = Vec::new();
    facts.extend(
        name.strip_prefix('$')
            .and_then(PhysReg::from_name)
            .map(|register| format!("{name}: {}.", words::register(register))),
    );
    facts.extend(class.map(|class| format!("{name}: {}.", words::class(class))));
    facts.extend(sub.map(|sub| format!("{}: {}.", sub.name(), bits_of(sub))));
    if let Ok(number) = value.parse::<i64>()
        && let Some(bits) =
            u32::try_from(number).ok().or(i32::try_from(number).ok().map(|bits| bits as u32))
        && number.unsigned_abs() > 9
    {
        let float = f32::from_bits(bits);
        let as_float = if (1e-6..1e9).contains(&float.abs()) {
            format!(", or {float} as a float")
        } else {
            String::new()
        };
        facts.push(format!("{number} is {bits:#x}{as_float}."));
    }
    facts.join("\n")
}

/// A register or block, and the byte ranges in which its function defines and uses it.
pub(crate) struct Mentions<'a> {
    pub name: &'a str,
    pub definitions: Vec<Range<usize>>,
    pub uses: Vec<Range<usize>>,
}

pub(crate) fn mentions(text: &str, at: usize) -> Option<Mentions<'_>> {
    let boundaries = ["\n---", "# Machine code for function"];
    let start = boundaries.iter().filter_map(|mark| text[..at].rfind(mark)).max().unwrap_or(0);
    let end = boundaries
        .iter()
        .filter_map(|mark| text[at..].find(mark))
        .min()
        .map_or(text.len(), |length| at + length);
    let line_start = text[..at].rfind('\n').map_or(0, |newline| newline + 1);
    let covers =
        |name: &&str| (offset_in(text, name)..=offset_in(text, name) + name.len()).contains(&at);
    let name = names_in(text[line_start..].lines().next()?)
        .into_iter()
        .map(|(name, _)| name)
        .find(covers)?;
    let register = name.strip_prefix('$').and_then(PhysReg::from_name);
    let is_same =
        |other: &str| match (register, other.strip_prefix('$').and_then(PhysReg::from_name)) {
            (Some(register), Some(other)) => register.overlaps(other),
            _ => other == name,
        };
    let mut found = Mentions { name, definitions: Vec::new(), uses: Vec::new() };
    for line in text[start..end].lines().filter(|line| register.is_some() || line.contains(name)) {
        for (other, is_definition) in names_in(line).into_iter().filter(|(other, _)| is_same(other))
        {
            let start = offset_in(text, other);
            (if is_definition { &mut found.definitions } else { &mut found.uses })
                .push(start..start + other.len());
        }
    }
    Some(found)
}

/// The registers and blocks that a line names, and whether it defines each.
fn names_in(text: &str) -> Vec<(&str, bool)> {
    let (_, text) = wavemir_input::split_slot_index(text.trim_start());
    let block = |text: &'_ str| 3 + line::digits(&text[3..]);
    if line::block_label(text).is_some() {
        return vec![(&text[..block(text)], true)];
    }
    if let Some(list) = text.strip_prefix("liveins:") {
        return list
            .split(',')
            .map(str::trim)
            .map(|entry| (&entry[..line::register_length(entry)], true))
            .collect();
    }
    let operands = line::instruction(text).map(|inst| inst.operands).unwrap_or_default();
    let name = |operand: line::OperandText| match text[operand.span].strip_prefix('%') {
        Some(target) if target.starts_with("bb.") => Some((&target[..block(target)], false)),
        _ => Some((&text[operand.register], operand.flags.contains(Flags::DEF)))
            .filter(|(name, _)| !name.is_empty()),
    };
    operands.into_iter().filter_map(name).collect()
}
