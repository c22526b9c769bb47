//! A program as an object file.

use crate::program::{Problem, Program};
use crate::{assembly, image};
use wavemir_mc::assemble::{self, assemble_as};
use wavemir_mc::elf::{self, Image};
use wavemir_mir::parse::MAX_ERRORS;
use wavemir_mir::{Code, Diagnostic, Place};
use wavemir_target::inline_asm;

pub(crate) fn write(program: &Program<'_>) -> Result<Vec<u8>, Vec<Problem>> {
    let needs_assembler = inline_asm::statements(&program.ir.assembly).next().is_some()
        || program.routines.iter().any(|routine| routine.layout.needs_assembler);
    let mut image = if needs_assembler { assembled(program)? } else { image::image_of(program) };
    image::add_unwind_table(&mut image, program);
    Ok(elf::write(image))
}

/// Inline assembly that shares symbols, macros or sections is assembled with all that is around it.
fn assembled(program: &Program<'_>) -> Result<Image, Vec<Problem>> {
    let source = assembly::for_assembler(program);
    let assembled = assemble_as(&source.text, &program.identity, &source.encoders);
    if !assembled.has_errors() {
        return Ok(assembled.image);
    }
    let problem = |error: &assemble::Problem| {
        let at = error.span.start;
        let start = source.text[..at].rfind('\n').map_or(0, |newline| newline + 1);
        let line = source.text[start..].lines().next().unwrap_or("").trim();
        let origin = source.origins.get(source.origins.partition_point(|it| it.span.end <= at));
        let origin = origin.filter(|it| it.span.contains(&at));
        let place = origin.map_or(Place::Whole, |it| it.inst.into());
        let message = format!("`{line}` does not assemble: {}", error.message);
        (origin.map_or(0, |it| it.function), Diagnostic::error(Code::InlineAsm, place, message))
    };
    Err(assembled
        .problems
        .iter()
        .filter(|it| !it.is_warning)
        .take(MAX_ERRORS)
        .map(problem)
        .collect())
}
