//! Reads a function's body as text, into a frame and the keys by which its instructions are matched.

use rustc_hash::FxHashMap;
use wavemir_mir::line::{self, Flags, InstText};

use crate::align::{Keyed, Keys};
use crate::frame::{InstFacts, OperandFacts, Register, digest};

/// Numbers the names of registers and sub-registers, the same way in every body of a timeline.
#[derive(Default)]
pub struct Names(FxHashMap<Box<str>, u32>);

impl Names {
    fn number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.0.get(name) {
            return number;
        }
        let number = self.0.len() as u32;
        self.0.insert(name.into(), number);
        number
    }
}

/// A line of a body, without its indentation and slot index.
pub struct SourceLine<'a> {
    pub text: &'a str,
    pub slot: Option<u32>,
    /// Its line in the user's text, from 1.
    pub number: u32,
}

impl Keyed {
    pub fn read(lines: &[SourceLine], registers: &mut Names, sub_registers: &mut Names) -> Self {
        let mut body = Self::default();
        let (mut block, mut count) = (0, 0);
        for source in
            lines.iter().filter(|line| !line.text.is_empty() && !line.text.starts_with([';', '#']))
        {
            let text = &mut body.side.text;
            if let Some(number) = line::block_label(source.text) {
                block = number;
                if count > 0 {
                    text.push('\n');
                    count += 1;
                }
                text.push_str(source.text);
            } else if let Some(inst) = line::instruction(source.text) {
                text.push_str("  ");
                let start = text.len();
                push_without_classes_of_uses(text, source.text, &inst);
                let printed = digest(&text[start..]);
                body.add(source, &inst, block, printed, registers, sub_registers);
                body.side.lines.push(count);
                body.side.sources.push(source.number);
            } else {
                text.push_str("  ");
                text.push_str(source.text.split(';').next().unwrap_or_default().trim_end());
            }
            body.side.text.push('\n');
            count += 1;
        }
        body
    }

    fn add(
        &mut self,
        source: &SourceLine,
        inst: &InstText,
        block: u32,
        printed: u64,
        registers: &mut Names,
        sub_registers: &mut Names,
    ) {
        let (text, frame) = (source.text, &mut self.side.frame);
        let name = &text[inst.opcode.clone()];
        let opcode = digest(name);
        let memory = text[inst.memory.clone()].trim();
        let (mut exact, mut shape, mut result) = (opcode, digest((opcode, memory)), None);
        let first = frame.operands.len() as u32;
        for operand in &inst.operands {
            let value = &text[operand.value()];
            let register = operand.is_register().then(|| Register {
                key: registers.number(&text[operand.register.clone()]),
                sub_register: sub_registers.number(&text[operand.sub_register.clone()]) as u16,
                is_virtual: value.starts_with('%'),
            });
            if !operand.flags.contains(Flags::IMPLICIT) || value.starts_with('%') {
                exact = digest((exact, value));
            }
            if register.is_none() && !value.starts_with("%bb.") {
                shape = digest((shape, value));
            }
            if operand.flags.contains(Flags::DEF) && value.starts_with('%') {
                result.get_or_insert(digest(value));
            }
            let inst = frame.insts.len() as u32;
            frame.operands.push(OperandFacts { lineage: 0, inst, register, flags: operand.flags });
        }
        let operands = first..frame.operands.len() as u32;
        frame.insts.push(InstFacts { lineage: 0, block, digest: printed, operands });
        self.keys.push(Keys {
            exact,
            shape,
            opcode,
            stem: digest(stem(name)),
            result,
            slot: source.slot,
        });
    }
}

/// Debug dumps give the class at each use, where MIR files give it only at definitions. One
/// changed class would mark every reader as edited.
fn push_without_classes_of_uses(out: &mut String, text: &str, inst: &InstText) {
    let mut done = 0;
    for operand in &inst.operands {
        let end = operand.sub_register.end;
        if operand.is_register()
            && !operand.flags.contains(Flags::DEF)
            && let Some(class) = text[end..].strip_prefix(':')
        {
            out.push_str(&text[done..end]);
            done = end + 1 + line::name_length(class);
        }
    }
    out.push_str(text[done..].trim_end());
}

/// What stays of an opcode's name when an instruction is shrunk, commuted or made a terminator.
fn stem(name: &str) -> &str {
    if matches!(
        name,
        "COPY" | "V_MOV_B32_e32" | "S_MOV_B32" | "S_MOV_B64" | "S_MOV_B32_term" | "S_MOV_B64_term"
    ) {
        return "COPY";
    }
    let unit_and_verb = name.match_indices('_').nth(1).map_or(name, |(at, _)| &name[..at]);
    unit_and_verb
        .strip_suffix("REV")
        .or_else(|| unit_and_verb.strip_suffix('K'))
        .unwrap_or(unit_and_verb)
}
