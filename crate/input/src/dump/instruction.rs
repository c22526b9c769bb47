//! An instruction of a dump, as MIR spells it.

use wavemir_isa::RegClass;
use wavemir_mir::line::{self, offset_in};

use crate::log::Setting;
use crate::rewrite::Rewrite;

/// Copies an instruction, turning the few things that dumps spell their own way into MIR.
pub fn write<'a>(out: &mut Rewrite<'a>, text: &'a str, setting: &Setting) {
    let Some(inst) = line::instruction(text) else { return out.keep(text) };
    let is_assembly = text[inst.opcode.clone()].starts_with("INLINEASM");
    let operands: Vec<_> =
        inst.operands.iter().map(|operand| &text[operand.span.clone()]).collect();
    let mut edits: Vec<(&str, String)> = Vec::new();
    for (index, &operand) in operands.iter().enumerate() {
        if operand.starts_with("<regmask") {
            let callee = operands.iter().find_map(|other| other.strip_prefix('@'));
            edits.push((operand, setting.mask(operand, callee)));
        } else if is_assembly && index == 0 {
            // A text that is one word has no quotes.
            let end = operand.rfind('"').map(|quote| quote + 1).or(operand.find(' '));
            let extras = &operand[end.unwrap_or(operand.len())..];
            edits.push((extras, format!(", {}", assembly_extras(extras))));
        } else if is_assembly && operand.starts_with('$') && operand.contains(":[") {
            let group = operands[index + 1..]
                .iter()
                .take_while(|next| !next.contains(":[") && !next.starts_with('!'));
            let count = group
                .enumerate()
                .take_while(|(nth, next)| *nth == 0 || !next.starts_with("implicit"))
                .count();
            edits.push((operand, assembly_flags(operand, count as u32).to_string()));
        }
    }
    // A stack object's name must be that of an `alloca`, and there is no IR.
    for (at, prefix) in text.match_indices("%stack.") {
        let rest = &text[at + prefix.len()..];
        let name = &rest[line::digits(rest)..];
        if name.starts_with('.') {
            edits.push((&name[..name.find([',', ' ', ')']).unwrap_or(name.len())], String::new()));
        }
    }
    let mut done = 0;
    edits.sort_by_cached_key(|(old, _)| offset_in(text, old));
    for (old, new) in edits {
        let Some(between) = text.get(done..offset_in(text, old)) else { continue };
        out.keep(between);
        out.replace(old, &new);
        done = offset_in(text, old) + old.len();
    }
    out.keep(&text[done..]);
}

fn assembly_extras(words: &str) -> u32 {
    const BITS: [&str; 6] = [
        "[sideeffect]",
        "[alignstack]",
        "[inteldialect]",
        "[mayload]",
        "[maystore]",
        "[isconvergent]",
    ];
    BITS.iter().zip(0..).filter(|(word, _)| words.contains(**word)).map(|(_, bit)| 1 << bit).sum()
}

/// The flag word that `$1:[reguse:SReg_32]` or `$2:[reguse tiedto:$0]` stands for.
fn assembly_flags(text: &str, operands: u32) -> u32 {
    const KINDS: [&str; 7] = ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "func"];
    let inside = text.split_once('[').map_or("", |(_, inside)| inside.trim_end_matches(']'));
    let (kind, rest) = inside.split_at(line::name_length(inside));
    let kind = KINDS.iter().position(|known| *known == kind).map_or(0, |index| index as u32 + 1);
    let detail = match rest.split_once("tiedto:$") {
        Some((_, group)) => 0x8000 | group.parse::<u32>().unwrap_or(0) & 0x7fff,
        None => RegClass::from_name(&rest.trim_start_matches(':').to_ascii_lowercase())
            .map_or(0, |class| class.index() as u32 + 1),
    };
    kind | operands << 3 | detail << 16
}
