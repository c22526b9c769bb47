//! The input in a form that llc reads as wavemir did.

use wavemir_input::Input;
use wavemir_isa::{Opcode, reg};
use wavemir_mir::{line, print};

use crate::Options;

/// The user's own text where it can stay. One that had to be mended or lifted is printed afresh.
pub fn input(options: &Options, input: &Input) -> String {
    match input.source.notes.is_empty() && !input.source.is_assembly {
        true => for_llc(options, input.source.text()),
        false => for_llc(options, &print::module(&input.module, print::Options { simplify: true })),
    }
}

pub fn for_llc(options: &Options, text: &str) -> String {
    let text: String = text.split_inclusive('\n').map(with_whole_vcc).collect();
    if options.gpu.is_empty() {
        return text;
    }
    // In llc a function's attributes beat `-mcpu`, so a GPU that overrides them must be written there.
    with_attribute(&with_attribute(&text, "target-cpu", &options.gpu), "target-features", "")
}

/// In wave32, llc prints an opcode's own `$vcc` as `$vcc_lo`, and then cannot read it back.
fn with_whole_vcc(text: &str) -> String {
    let mut mended = text.to_owned();
    let inst = text.contains("$vcc_lo").then(|| line::instruction(text.trim_end())).flatten();
    let Some(inst) = inst else { return mended };
    let Some(opcode) = Opcode::from_name(&text[inst.opcode.clone()]) else { return mended };
    let declared = [
        ("implicit-def ", opcode.implicit_defs().any(|it| it == reg::VCC)),
        ("implicit ", opcode.implicit_uses().any(|it| it == reg::VCC)),
    ];
    let mut suffixes: Vec<_> = (declared.into_iter().filter(|&(_, is_declared)| is_declared))
        .filter_map(|(flag, _)| {
            let flagged = inst.operands.iter().filter(|it| text[it.span.clone()].starts_with(flag));
            let names = flagged.map(|it| (&text[it.register.clone()], it.register.end));
            let (name, end) = { names }.find(|(name, _)| matches!(*name, "$vcc" | "$vcc_lo"))?;
            (name == "$vcc_lo").then(|| end - "_lo".len()..end)
        })
        .collect();
    suffixes.sort_by_cached_key(|suffix| suffix.start);
    suffixes.into_iter().rev().for_each(|suffix| mended.replace_range(suffix, ""));
    mended
}

fn with_attribute(text: &str, name: &str, value: &str) -> String {
    let opening = format!("\"{name}\"=\"");
    let mut pieces = text.split(&opening);
    let mut changed = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        match piece.find(['"', '\n']).filter(|&end| piece[end..].starts_with('"')) {
            Some(end) => changed.extend([&opening, value, &piece[end..]]),
            None => changed.extend([&opening, piece]),
        }
    }
    changed
}
