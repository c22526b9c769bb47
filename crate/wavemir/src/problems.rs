//! Finds the places of diagnostics in the text that the user gave.

use std::iter::successors;
use std::ops::Range;

use wavemir_input::Source;
use wavemir_mir::{self as mir, Diagnostic, Function, InstId, Place};

use crate::report::{Edit, Fix, Problem, Related, Severity, Span};
use crate::{locate, spelling};

/// Where an instruction was read. For one that a pass made, where what it stands for was.
pub fn source_span(function: &Function, inst: InstId) -> Option<mir::Span> {
    let ancestor = |&inst: &InstId| {
        let copied =
            || function[inst].operands.iter().find_map(|operand| function.origin(operand.id()?));
        // Ids only grow, so going to older ones ends.
        function
            .inst_notes(inst)
            .replaces
            .or_else(|| Some(function.site(copied()?).inst))
            .filter(|&older| older < inst)
    };
    successors(Some(inst), ancestor)
        .map(|inst| function.inst_notes(inst).span)
        .find(|span| !span.is_empty())
}

/// Knows the text that a function was read from.
#[derive(Clone, Copy)]
pub struct Placer<'a> {
    pub source: &'a Source<'a>,
    pub function: Option<&'a Function>,
    /// 0 while the function is as it was read.
    pub step: usize,
}

impl Placer<'_> {
    /// The bytes of the parsed text that a place is at, or else those of the function's name.
    fn parsed_range(&self, place: Place) -> Option<Range<usize>> {
        let as_read =
            locate::Locator { text: self.source.text(), function: self.function, printed: None };
        // After a pass, operands may no longer be where the text has them.
        let span = match (place.inst(), self.function) {
            (Some(inst), Some(function)) if self.step > 0 => source_span(function, inst),
            _ => as_read.find(place),
        };
        span.or_else(|| as_read.find(Place::Whole)).map(mir::Span::range)
    }

    /// The bytes of the original text that a place is at.
    pub fn range(&self, place: Place) -> Option<Range<usize>> {
        Some(self.source.original_range(self.parsed_range(place)?))
    }

    /// What a fix replaces in the original text. Only the input can be mended, not a pass's output.
    pub fn fix_range(&self, fix: &mir::Fix) -> Option<Range<usize>> {
        let mut range = self.parsed_range(fix.place).filter(|_| self.step == 0)?;
        let text = self.source.text();
        if fix.adds_lines {
            range.end = range.start;
        }
        if fix.replacement.is_empty() && matches!(fix.place, Place::Operand(..)) {
            let before = text[..range.start].trim_end_matches(' ');
            match (before.strip_suffix(','), text[range.end..].strip_prefix(',')) {
                (Some(before), _) => range.start = before.len(),
                (None, Some(after)) => range.end = text.len() - after.trim_start_matches(' ').len(),
                (None, None) => range.start = before.len(),
            }
        }
        // Text that was supplied for the user is not theirs to edit.
        let original = self.source.original_range(range.clone());
        (original.is_empty() == range.is_empty()).then_some(original)
    }

    /// The diagnostic with its places in the original text, for the terminal.
    #[cfg(feature = "cli")]
    pub fn in_original(&self, diagnostic: &Diagnostic) -> Diagnostic {
        let mut moved = diagnostic.clone();
        let place = |place| {
            self.range(place).map_or(Place::Whole, |at| mir::Span::new(at.start, at.end).into())
        };
        moved.place = place(moved.place);
        moved.related.iter_mut().for_each(|(related, _)| *related = place(*related));
        moved
    }

    fn span(&self, place: Place) -> Option<Span> {
        Some(self.source.span(self.range(place)?).into())
    }

    fn replacement(&self, fix: &mir::Fix) -> Option<String> {
        match self.source.is_assembly {
            true => spelling::lines_of(self.function?, fix),
            false => Some(fix.replacement.clone()),
        }
    }

    pub fn problem(&self, diagnostic: &Diagnostic) -> Problem {
        let related = |(place, message): &(Place, String)| {
            Some(Related { message: message.clone(), span: self.span(*place)? })
        };
        let fix = |fix: &mir::Fix| {
            let range = self.fix_range(fix)?;
            let replacement = self.replacement(fix)?;
            let insert = match fix.adds_lines {
                true => lines_before(&self.source.original()[..range.start], &replacement),
                false => replacement,
            };
            let Span { from, to, .. } = self.source.span(range).into();
            Some(Fix { title: fix.label.clone(), edits: vec![Edit { from, to, insert }] })
        };
        // After a pass, the line in the input would be of another instruction.
        let line_of = |place| Some(self.span(place).filter(|_| self.step == 0)?.line as usize);
        Problem {
            message: diagnostic.message_with_line(line_of),
            span: self.span(diagnostic.place),
            related: diagnostic.related.iter().filter_map(related).collect(),
            fixes: diagnostic.fix.iter().filter_map(fix).collect(),
            function: self.function.map(|function| function.name.clone()),
            step: self.step as u32,
            ..unplaced(diagnostic)
        }
    }
}

/// What to add to a text that ends where an instruction starts, so that it follows these lines.
fn lines_before(text: &str, lines: &str) -> String {
    let line = text.rsplit('\n').next().unwrap_or(text);
    let indent = &line[..line.len() - line.trim_start().len()];
    lines.lines().map(|added| format!("{added}\n{indent}")).collect()
}

pub fn unplaced(diagnostic: &Diagnostic) -> Problem {
    Problem {
        severity: match diagnostic.severity {
            mir::Severity::Error => Severity::Error,
            mir::Severity::Note if diagnostic.code == mir::Code::StrictWait => Severity::Note,
            _ => Severity::Warning,
        },
        code: diagnostic.code.to_string(),
        message: diagnostic.message.clone(),
        help: diagnostic.help.clone(),
        span: None,
        related: Vec::new(),
        fixes: Vec::new(),
        function: None,
        step: 0,
        inst: None,
    }
}
