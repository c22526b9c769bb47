//! Reads assembly, listings and code objects.

use std::borrow::Cow;
use std::ops::Range;

use wavemir_isa::{Gpu, Os};
use wavemir_mc::assemble::{
    Assembled, Options, Placed, Problem, assemble, is_listing, read_listing,
};
use wavemir_mc::{Selection, disassemble, elf, stated_address};
use wavemir_mir::parse::{MAX_ERRORS, Parsed, TargetChoice};
use wavemir_mir::{Code, Diagnostic, Module, Place, Severity, Span};

use crate::characters;

/// A statement that makes code, and the addresses of its bytes.
#[derive(Clone)]
pub struct Addressed {
    pub addresses: Range<u64>,
    pub span: Span,
}

/// A file as text, with a note on how it was read. That of a code object or a bundle is its listing.
///
/// Of a bundle's GPUs, `choice` picks one. If it does not, `takes_any` allows the first.
pub fn open<'a>(
    bytes: &'a [u8],
    choice: &TargetChoice,
    takes_any: bool,
) -> Result<(Cow<'a, str>, Option<String>), Diagnostic> {
    if !elf::is_container(bytes) {
        return Ok(characters::decode(bytes));
    }
    let selection = Selection { gpu: choice.gpu, takes_any, features: &choice.features };
    let text = disassemble(bytes, selection)
        .map_err(|message| Diagnostic::error(Code::Object, Place::Whole, message))?;
    Ok((text.into(), None))
}

/// The GPUs that assembly says it is for. The text of an offload bundle may have several.
pub fn stated_gpus(text: &str) -> Vec<Gpu> {
    let ids = text.lines().map(str::trim_start).filter_map(|line| {
        line.strip_prefix(".amdgcn_target").or_else(|| line.strip_prefix(".amd_amdgpu_isa"))
    });
    let gpu = |id: &str| Gpu::from_name(id[id.find("gfx")?..].split([':', '+', '"']).next()?);
    let mut gpus = Vec::new();
    ids.filter_map(gpu).for_each(|gpu| gpus.extend((!gpus.contains(&gpu)).then_some(gpu)));
    gpus
}

/// The spans are in `text`.
pub fn read(
    text: &str,
    choice: &TargetChoice,
    notes: &mut Vec<String>,
) -> (Parsed, Vec<Addressed>) {
    let mut options =
        Options { os: choice.os, triple: None, gpu: choice.gpu, features: choice.features.clone() };
    match stated_gpus(text)[..] {
        [] => options.os = options.os.or(Some(Os::AmdHsa)),
        [own] if choice.gpu == Some(own) || !choice.overrides_functions => {
            let other = options.gpu.take().filter(|&given| given != own);
            notes.extend(
                other.map(|it| format!("The file is for {own}, which counts rather than {it}.")),
            );
            options.os = None;
        }
        _ => {}
    }
    let assembled =
        if is_listing(text) { read_listing(text, &options) } else { assemble(text, &options) };
    let module = Module { ir: Default::default(), functions: Vec::new() };
    let mut parsed = Parsed { module, diagnostics: problems(&assembled) };
    if !parsed.has_errors() {
        match wavemir_lift::lift(&assembled, text) {
            Ok(lifted) if lifted.module.functions.is_empty() => {
                let message = "the input has no machine code";
                parsed.diagnostics.push(Diagnostic::error(Code::NoFunction, Place::Whole, message));
            }
            Ok(lifted) => {
                parsed.module = lifted.module;
                notes.extend(lifted.notes);
            }
            Err(refusal) => parsed.diagnostics.push(refusal),
        }
    }
    (parsed, addresses(text, &assembled))
}

fn problems(assembled: &Assembled) -> Vec<Diagnostic> {
    if !assembled.is_gpu_named {
        let error =
            Diagnostic::error(Code::NoGpu, Place::Whole, "nothing says which GPU this code is for");
        return vec![error.with_help("name it, as with `-mcpu=gfx942`")];
    }
    let (warnings, errors): (Vec<_>, Vec<_>) =
        assembled.problems.iter().partition(|it| it.is_warning);
    let shown = errors.iter().take(MAX_ERRORS).chain(warnings.iter().take(MAX_ERRORS));
    let diagnostic = |problem: &&Problem| {
        let severity = if problem.is_warning { Severity::Warning } else { Severity::Error };
        let span = Span::new(problem.span.start, problem.span.end);
        Diagnostic::new(severity, Code::Assembly, span.into(), problem.message.clone())
    };
    shown.map(diagnostic).collect()
}

/// An address that the text states stays that of its instruction when lines are added or removed.
fn addresses(text: &str, assembled: &Assembled) -> Vec<Addressed> {
    let stated =
        |placed: &Placed| placed.address.or_else(|| stated_address(&text[placed.span.end..]));
    let states_any = assembled.instructions.iter().any(|placed| stated(placed).is_some());
    let addressed = |placed: &Placed| {
        let start = if states_any { stated(placed)? } else { placed.offset };
        let span = Span::new(placed.span.start, placed.span.end);
        Some(Addressed { addresses: start..start.saturating_add(placed.size), span })
    };
    assembled.instructions.iter().filter_map(addressed).collect()
}
