//! Reads MIR and assembly as people paste and save it.
//!
//! Each stage leaves clean text alone, or rewrites it and notes what it assumed. The stages'
//! maps lead from the text that is parsed back to the text that the user sees.

mod assembly;
mod characters;
mod dump;
mod foreign;
mod layout;
mod live_ins;
mod log;
mod older;
mod positions;
mod prefix;
mod rewrite;
mod search;
mod waits;
mod wrappers;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;

pub use assembly::{Addressed, open, stated_gpus};
pub use characters::decode;
pub use dump::{dumps, has_dumps, is_log, split_slot_index};
pub use foreign::is_assembly;
pub use layout::bodies;
pub use log::{DumpReader, Log, LogReader, LoggedFunction, LoggedStep};
use positions::Positions;
pub use positions::{EditorSpan, byte_at, utf16_length};
use rewrite::{Rewrite, SourceMap};
use wavemir_mir::ir::IrModule;
use wavemir_mir::line::offset_in;
use wavemir_mir::parse::{MAX_INPUT_BYTES, Parsed, TargetChoice, parse, parse_with_module};
use wavemir_mir::{Code, Diagnostic, Function, Module, Place, Span};

/// The user's text, and what was made of it.
pub struct Source<'a> {
    original: Cow<'a, str>,
    rewritten: Option<String>,
    maps: Vec<SourceMap>,
    positions: OnceCell<Positions>,
    is_bare: bool,
    /// Whether it is assembly, a listing or hex, rather than MIR.
    pub is_assembly: bool,
    /// Of its machine code once that is read, in the order of the text.
    pub addresses: Vec<Addressed>,
    pub notes: Vec<String>,
}

impl<'a> Source<'a> {
    /// A text that is read as it is.
    pub fn plain(original: impl Into<Cow<'a, str>>) -> Self {
        let (maps, positions, notes) = (Vec::new(), OnceCell::new(), Vec::new());
        let (original, (is_bare, is_assembly, addresses)) = (original.into(), Default::default());
        Self { original, rewritten: None, maps, positions, is_bare, is_assembly, addresses, notes }
    }

    /// Unwraps a text, as far as a MIR file, a log of dumps or assembly.
    pub fn new(original: impl Into<Cow<'a, str>>) -> Self {
        let mut source = Self::plain(original);
        if source.is_too_large() {
            return source;
        }
        for stage in [characters::simplify, wrappers::unquote, wrappers::unfence] {
            source.apply(stage);
        }
        // The last stages would take a listing's addresses for the prefixes of a log.
        for stage in [wrappers::undiff, prefix::unprefix] {
            source.is_assembly = source.is_assembly || is_assembly(source.text());
            if !source.is_assembly {
                source.apply(stage);
            }
        }
        if source.is_assembly || has_dumps(source.text()) {
            // llc writes tabs in assembly, and after slot indexes.
            source.notes.retain(|note| note != characters::TABS);
        } else {
            source.is_bare = layout::is_bare(source.text());
            match source.is_bare {
                true => source.apply(|text, notes| Some(layout::wrap(text, notes))),
                false => source.apply(layout::reindent),
            }
        }
        source
    }

    pub fn is_too_large(&self) -> bool {
        self.original.len() > MAX_INPUT_BYTES
    }

    fn apply(
        &mut self,
        stage: impl for<'t> FnOnce(&'t str, &mut Vec<String>) -> Option<Rewrite<'t>>,
    ) {
        let text = self.rewritten.as_deref().unwrap_or(&self.original);
        if let Some(Rewrite { text, map, .. }) = stage(text, &mut self.notes) {
            self.rewritten = Some(text);
            self.maps.push(map);
        }
    }

    pub fn original(&self) -> &str {
        &self.original
    }

    /// The text that is parsed, to which spans refer.
    pub fn text(&self) -> &str {
        self.rewritten.as_deref().unwrap_or(&self.original)
    }

    /// The bytes of the original that some bytes of [`text`](Self::text) came from.
    pub fn original_range(&self, range: Range<usize>) -> Range<usize> {
        let back = |offset, is_end| {
            self.maps.iter().rfold(offset, |offset, map| map.source_of(offset, is_end))
        };
        let start = back(range.start, false);
        start..back(range.end, !range.is_empty()).max(start)
    }

    fn positions(&self) -> &Positions {
        self.positions.get_or_init(|| Positions::of(&self.original))
    }

    /// Some bytes of the original, as an editor counts.
    pub fn span(&self, original: Range<usize>) -> EditorSpan {
        self.positions().span(&self.original, original)
    }

    /// The byte of the original at a position of an editor.
    pub fn offset(&self, position: u32) -> usize {
        self.positions().offset(&self.original, position)
    }

    /// The line of the original, counted from 1, that a byte of [`text`](Self::text) came from.
    pub fn line_at(&self, offset: usize) -> u32 {
        self.positions().line(self.original_range(offset..offset).start)
    }

    pub fn line_of(&self, part: &str) -> u32 {
        self.line_at(offset_in(self.text(), part))
    }
}

/// A text that was read as MIR, or lifted to it.
pub struct Input<'a> {
    pub source: Source<'a>,
    /// Incomplete if there are errors.
    pub module: Module,
    /// Their places are in `source.text()`.
    pub diagnostics: Vec<Diagnostic>,
}

impl<'a> Input<'a> {
    pub fn read(text: impl Into<Cow<'a, str>>, choice: &TargetChoice) -> Self {
        let mut source = Source::new(text);
        if source.is_assembly {
            let text = source.rewritten.as_deref().unwrap_or(&source.original);
            let (Parsed { module, diagnostics }, addresses) =
                assembly::read(text, choice, &mut source.notes);
            return Self { source: Source { addresses, ..source }, module, diagnostics };
        }
        let has_dumps = !source.is_too_large() && has_dumps(source.text());
        let log = has_dumps.then(|| Log::of(source.text()));
        let ir = log.as_ref().map(|log| rewrite_dumps(&mut source, log, choice));
        let wrong_wait = number_waits(&mut source, choice).err();
        let Parsed { mut module, mut diagnostics } = match ir {
            Some(ir) => parse_with_module(source.text(), choice, ir),
            None => parse(source.text(), choice),
        };
        if let Some(error) = wrong_wait {
            diagnostics = vec![error];
        } else if !diagnostics.iter().any(Diagnostic::is_error) {
            if module.functions.is_empty() {
                let error = "the input has no machine function";
                let help = "make MIR from LLVM IR with `llc -stop-after=finalize-isel`";
                diagnostics
                    .push(Diagnostic::error(Code::NoFunction, Place::Whole, error).with_help(help));
            }
            for function in &mut module.functions {
                match log.as_ref().and_then(|log| Some((log, log.position(&function.name)?))) {
                    Some((log, index)) => log.complete(index, function, choice),
                    None if is_older(function) => older::upgrade(function),
                    None => {}
                }
            }
            for function in module.functions.iter_mut().filter(|_| source.is_bare) {
                source.notes.extend(live_ins::infer(function));
            }
        } else if !source.is_too_large()
            && let Some(found) = foreign::recognise(source.original())
        {
            // What was assumed in the attempt to read it no longer matters.
            (source.rewritten, source.maps, source.notes) = (None, Vec::new(), Vec::new());
            let place = Span::new(found.span.start, found.span.end);
            diagnostics =
                vec![Diagnostic::error(found.code, place, found.message).with_help(found.help)];
        }
        Self { source, module, diagnostics }
    }

    /// Whether a release before LLVM 21 printed it.
    pub fn is_older(&self) -> bool {
        self.module.functions.iter().any(is_older)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// It shows in a key that has since been renamed.
fn is_older(function: &Function) -> bool {
    function.other_entries.iter().any(|(key, _)| key == "hasEHCatchret")
}

/// Makes MIR of the last dumps of a log, and gives the module that it is to be read with.
fn rewrite_dumps(source: &mut Source, log: &Log, choice: &TargetChoice) -> Arc<IrModule> {
    source.apply(|text, notes| Some(dump::last_dumps_as_mir(text, log, choice, notes)));
    source.notes.extend(log.notes.iter().cloned());
    let ir = log.functions.len().checked_sub(1).map(|last| log.module_of(last)).unwrap_or_default();
    let has_all = log.functions.iter().all(|function| ir.function(&function.name).is_some());
    source.notes.push(match has_all && ir.is_present() {
        true => "Read a debug dump, with the attributes and variables of the log's IR.".to_owned(),
        false => "Read a debug dump. It has no IR or attributes, so defaults stand in.".to_owned(),
    });
    if has_all { ir } else { Arc::default() }
}

/// A wait's number depends on its function's GPU, which only parsing tells.
fn number_waits(source: &mut Source, choice: &TargetChoice) -> Result<(), Diagnostic> {
    if source.is_too_large() || !waits::has_named_waits(source.text()) {
        return Ok(());
    }
    let error = |(span, message): (Range<usize>, String)| {
        Diagnostic::error(Code::NamedWait, Span::new(span.start, span.end), message)
    };
    let zeroed = waits::number(source.text(), None).map_err(error)?;
    let functions = parse(&zeroed.text, choice).module.functions;
    let starts: Vec<_> = functions
        .iter()
        .map(|function| zeroed.map.source_of(function.span.start as usize, false))
        .collect();
    let generation_at = |offset| {
        let function =
            functions.get(starts.partition_point(|&start| start <= offset).saturating_sub(1));
        function.map_or(wavemir_isa::Generation::Gfx9, |function| function.target.generation())
    };
    let Rewrite { text, map, .. } =
        waits::number(source.text(), Some(&generation_at)).map_err(error)?;
    source.rewritten = Some(text);
    source.maps.push(map);
    source.notes.push("Read waits by name, as LLVM prints them after release 22.".to_owned());
    Ok(())
}
