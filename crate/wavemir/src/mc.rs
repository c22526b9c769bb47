//! The assembler and the disassembler, as `llvm-mc` offers them.

use wavemir_input::Source;
use wavemir_mc::assemble;
use wavemir_mc::elf;
use wavemir_mir::{Code, Diagnostic, Place, Severity, Span};

use crate::Options;
use crate::problems::Placer;
use crate::report::Translation;

const MAX_PROBLEMS: usize = 1000;

/// What [`mc`] is to do. The default prints assembly as it was understood.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[cfg_attr(feature = "typescript", derive(tsify::Tsify))]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct McOptions {
    /// Whether each instruction is printed with its bytes.
    pub show_encoding: bool,
    /// Whether the text is a list of bytes, such as `[0x00,0x00,0x81,0xbf]`.
    pub disassemble: bool,
    /// Whether those bytes are bare pairs of hexadecimal digits.
    pub hex: bool,
    /// Whether assembly is made into a relocatable ELF file instead of text.
    pub object: bool,
}

pub(crate) struct Translated {
    pub text: String,
    /// `None` after an error.
    pub object: Option<Vec<u8>>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Assembles or disassembles for the target of `options`, or else for the one that the text names.
/// A line with an error is left out of the text, and then there is no object.
pub fn mc(text: &str, options: &Options, what: &McOptions) -> Translation {
    let source = Source::plain(text);
    let Translated { text, object, diagnostics } =
        translate(text, options, what).unwrap_or_else(|error| Translated {
            text: String::new(),
            object: None,
            diagnostics: vec![error],
        });
    let placer = Placer { source: &source, function: None, step: 0 };
    let shown = diagnostics.iter().take(MAX_PROBLEMS);
    Translation { text, object, problems: shown.map(|it| placer.problem(it)).collect() }
}

/// The error is of the request, not of the text.
pub(crate) fn translate(
    text: &str,
    options: &Options,
    what: &McOptions,
) -> Result<Translated, Diagnostic> {
    let refusal = |code, message: String| Diagnostic::error(code, Place::Whole, message);
    let setup = options.target_only().setup()?;
    if what.disassemble && what.object {
        return Err(refusal(Code::Usage, "disassembling gives text, not an object".into()));
    } else if text.len() > wavemir_mir::parse::MAX_INPUT_BYTES {
        let limit = wavemir_mir::parse::MAX_INPUT_BYTES >> 20;
        return Err(refusal(
            Code::Limit,
            format!("the text is larger than the limit of {limit} MiB"),
        ));
    }
    let target = assemble::Options {
        os: setup.target.os,
        triple: Some(options.mtriple.clone()).filter(|triple| !triple.is_empty()),
        gpu: setup.target.gpu,
        features: setup.target.features,
    };
    let (text, object, problems) = if text.starts_with("\x7fELF") {
        let message = "this is an object file, and `mc` reads text".into();
        (String::new(), None, vec![assemble::Problem { span: 0..0, message, is_warning: false }])
    } else if what.disassemble {
        let (text, problems) =
            assemble::disassemble_list(text, &target, what.hex, what.show_encoding);
        (text, None, problems)
    } else if what.object {
        let assembled = assemble::assemble(text, &target);
        (
            String::new(),
            (!assembled.has_errors()).then(|| elf::write(assembled.image)),
            assembled.problems,
        )
    } else {
        let (assembled, text) = assemble::reprint(text, &target, what.show_encoding);
        (text, None, assembled.problems)
    };
    let mut diagnostics = setup.warnings;
    diagnostics.extend(problems.into_iter().map(|problem| {
        let severity = if problem.is_warning { Severity::Warning } else { Severity::Error };
        let span = Span::new(problem.span.start, problem.span.end.max(problem.span.start));
        Diagnostic::new(severity, Code::Assembly, span.into(), problem.message)
    }));
    Ok(Translated { text, object, diagnostics })
}
