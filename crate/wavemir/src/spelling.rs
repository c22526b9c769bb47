//! Says in assembly what the verifier and the audit say in MIR, for input that is assembly.

use wavemir_emit::{Emitted, listing};
use wavemir_input::Input;
use wavemir_isa::op;
use wavemir_mc::Encoder;
use wavemir_mir::parse::TargetChoice;
use wavemir_mir::{Fix, Function, TargetFlag};

/// The lines of assembly that a fix adds. Other fixes name operands of MIR, and have no spelling.
pub fn lines_of(function: &Function, fix: &Fix) -> Option<String> {
    let (target, inst) = (&function.target, &function[fix.place.inst()?]);
    // A new line would spoil the distances that count from the program counter.
    let is_relative = inst.operands.iter().any(|it| it.target_flag() != TargetFlag::None)
        || inst.prev.is_some_and(|prev| function[prev].opcode == op::S_GETPC_B64);
    if !fix.adds_lines || is_relative {
        return None;
    }
    let choice = TargetChoice {
        gpu: Some(target.gpu()),
        features: target.choices(),
        ..TargetChoice::default()
    };
    let added = Input::read(&*fix.replacement, &choice).module.functions.pop()?;
    let texts = listing(&Encoder::new(target)?, &added).into_iter().map(|row| match row.emitted {
        Emitted::Code(code) => Some(code.text),
        _ => None,
    });
    Some(texts.collect::<Option<Vec<_>>>()?.join("\n"))
}
