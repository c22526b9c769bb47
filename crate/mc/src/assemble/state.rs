//! All that the assembler knows part of the way through a text.

use super::assembled::{Placed, Problem};
use super::symbols::{Formula, Id, Meaning, Place, Step, Table};
use crate::code_header;
use crate::descriptor::Field;
use crate::elf::{Content, Filled, Section};
use crate::encoder::Encoder;
use crate::identity::Identity;
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::symbol::{quoted, unescaped};
use crate::term::Term;
use object::elf::{SHF_EXECINSTR, SHT_NOBITS};
use rustc_hash::{FxHashMap, FxHashSet};
use std::borrow::Cow;
use std::fmt::{self, Write};
use std::ops::Range;
use wavemir_isa::Os;

/// Of all the sections together, those of zeros aside.
pub(super) const MAX_BYTES: u64 = 128 << 20;
const MAX_ZEROS: u64 = 1 << 40;

pub(super) type Outcome<T = ()> = Result<T, SyntaxError>;

/// Bytes whose value is known only at the end.
pub(super) struct Fixup {
    pub place: Place,
    pub kind: FixupKind,
    pub formula: Formula,
    pub span: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum FixupKind {
    Data {
        size: usize,
    },
    /// A literal that counts from its own address.
    Relative,
    /// `can_be_padded` if a no-op may follow it, to avoid an offset that the GPU gets wrong.
    Branch {
        can_be_padded: bool,
    },
    /// Of an `amd_kernel_code_t`, whose start is the place.
    HeaderField(code_header::Field),
}

/// A kernel descriptor. Its values may use symbols that come later.
pub(super) struct Kernel {
    pub place: Place,
    pub given: Vec<(&'static Field, Formula, Range<usize>)>,
    pub span: Range<usize>,
}

/// A section, with what tells it from others of its name.
pub(super) type SectionKey = (String, Option<String>, Option<i64>);

/// A section that was current, and the directive that enters it.
type Visit = (Option<usize>, String);

pub(super) struct State {
    pub encoder: Encoder,
    pub identity: Identity,
    pub symbols: Table,
    pub sections: Vec<Filled>,
    pub section_places: FxHashMap<SectionKey, usize>,
    /// `None` in a section of debug information, which is dropped.
    pub current: Option<usize>,
    /// The directive that enters the current section.
    pub switch: String,
    pub has_switched: bool,
    pub previous: Option<Visit>,
    /// The current and the previous section, at each `.pushsection`.
    pub pushed: Vec<[Option<Visit>; 2]>,
    stored_bytes: u64,
    pub fixups: Vec<Fixup>,
    pub kernels: Vec<Kernel>,
    /// The branches that are followed by a no-op, by their places among the fixups.
    pub padded_branches: FxHashSet<usize>,
    /// The symbols that count the SGPRs and the VGPRs in use.
    pub register_counters: [Id; 2],
    pub instructions: Vec<Placed>,
    pub problems: Vec<Problem>,
    /// Where the statement starts in the text.
    pub start: usize,
    /// While a macro is expanded, its use in the text.
    pub invocation: Option<Range<usize>>,
    /// What has been read, as llvm-mc prints it, if that is asked for.
    pub echo: Option<String>,
    pub shows_encoding: bool,
}

impl State {
    pub fn new(encoder: Encoder, identity: Identity) -> Self {
        let mut symbols = Table::new(encoder.target);
        let names = match identity.os() {
            Os::AmdHsa => [
                ".amdgcn.next_free_sgpr",
                ".amdgcn.next_free_vgpr",
                ".amdgcn.gfx_generation_number",
                ".amdgcn.gfx_generation_minor",
                ".amdgcn.gfx_generation_stepping",
            ],
            _ => [
                ".kernel.sgpr_count",
                ".kernel.vgpr_count",
                ".option.machine_version_major",
                ".option.machine_version_minor",
                ".option.machine_version_stepping",
            ],
        };
        for (name, value) in names.into_iter().zip([0, 0].into_iter().chain(identity.gpu_version()))
        {
            let id = symbols.id(name, 0..0);
            symbols.entries[id].meaning = Meaning::Number(value.into());
            symbols.entries[id].is_unlisted = true;
        }
        let text = Filled { alignment: 4, ..Filled::new(Section::usual(Content::Code), 0) };
        Self {
            encoder,
            identity,
            symbols,
            section_places: FxHashMap::from_iter([((text.section.name.clone(), None, None), 0)]),
            sections: vec![text],
            current: Some(0),
            switch: ".text".into(),
            has_switched: false,
            previous: None,
            pushed: Vec::new(),
            stored_bytes: 0,
            fixups: Vec::new(),
            kernels: Vec::new(),
            padded_branches: FxHashSet::default(),
            register_counters: [0, 1],
            instructions: Vec::new(),
            problems: Vec::new(),
            start: 0,
            invocation: None,
            echo: None,
            shows_encoding: false,
        }
    }

    /// A part of the statement, as a part of the text.
    pub fn in_text(&self, span: Range<usize>) -> Range<usize> {
        self.invocation.clone().unwrap_or(self.start + span.start..self.start + span.end)
    }

    /// `span` is in the text.
    pub fn fail(&mut self, span: Range<usize>, message: impl Into<String>) {
        self.problems.push(Problem { span, message: message.into(), is_warning: false });
    }

    /// Records the error of a statement, if it has one.
    pub fn report(&mut self, statement: &str, outcome: Outcome) {
        let Err(SyntaxError { span, mut message }) = outcome else { return };
        let culprit = statement.get(span.start..).unwrap_or("");
        if let Some(letter) = culprit.chars().next().filter(|it| !it.is_ascii() || it.is_control())
        {
            message = format!("assembly does not use the character U+{:04X}", u32::from(letter));
        } else if culprit == "/*" {
            message = "this comment is never closed".into();
        }
        if self.invocation.is_some() {
            message += &format!(
                ", in the expansion `{}`",
                statement.chars().take(200).collect::<String>()
            );
        }
        self.fail(self.in_text(span), message);
    }

    /// Adds a line to the echo.
    pub fn say(&mut self, line: fmt::Arguments<'_>) {
        if let Some(echo) = &mut self.echo {
            // Writing to a string cannot fail.
            let _ = writeln!(echo, "{line}");
        }
    }

    pub fn here(&self) -> Option<Place> {
        self.current.map(|section| Place { section, offset: self.sections[section].size })
    }

    /// Adds `count` copies of `bytes` to the section. `span` is what an error points at.
    pub fn repeat(&mut self, bytes: &[u8], count: u64, span: Range<usize>) -> Outcome {
        let Some(filled) = self.current.map(|section| &mut self.sections[section]) else {
            return Ok(());
        };
        let size = count.saturating_mul(bytes.len() as u64);
        let refuse = |message: String| Err(SyntaxError::new(span, message));
        if filled.section.kind == SHT_NOBITS {
            if bytes.iter().any(|&byte| byte != 0) {
                return refuse(format!("`{}` can hold only zeros", filled.section.name));
            } else if size > MAX_ZEROS.saturating_sub(filled.size) {
                return refuse("a section of zeros may hold 1 TiB".into());
            }
        } else if size > MAX_BYTES - self.stored_bytes {
            return refuse(format!("the sections would pass the limit of {} MiB", MAX_BYTES >> 20));
        } else {
            self.stored_bytes += size;
            match count {
                1 => filled.bytes.extend_from_slice(bytes),
                _ if size == 0 => {}
                _ => filled.bytes.extend(bytes.repeat(count as usize)),
            }
        }
        filled.size += size;
        Ok(())
    }

    /// Notes that the statement at `span` put the bytes since `from`, if they are code.
    pub fn note_placed(&mut self, from: Option<Place>, span: Range<usize>, is_instruction: bool) {
        let Some(Place { section, offset }) = from else { return };
        let filled = &self.sections[section];
        if filled.section.flags & SHF_EXECINSTR != 0 && filled.size > offset {
            let (size, span) = (filled.size - offset, self.in_text(span));
            self.instructions.push(Placed {
                section,
                offset,
                size,
                span,
                is_instruction,
                address: None,
            });
        }
    }

    pub fn add_fixup(
        &mut self,
        place: Option<Place>,
        kind: FixupKind,
        formula: Formula,
        span: Range<usize>,
    ) {
        let span = self.in_text(span);
        self.fixups.extend(place.map(|place| Fixup { place, kind, formula, span }));
    }

    pub fn define_label(&mut self, id: Id, span: Range<usize>) -> Outcome {
        self.check_undefined(id, span.clone())?;
        if let Some(place) = self.here() {
            self.symbols.assign(id, Meaning::Label(place), self.in_text(span));
        }
        if let Some(echo) = &mut self.echo {
            *echo += &quoted(&self.symbols.entries[id].name);
            *echo += ":\n";
        }
        Ok(())
    }

    pub fn check_undefined(&self, id: Id, span: Range<usize>) -> Outcome {
        match &self.symbols.entries[id] {
            entry if matches!(entry.meaning, Meaning::Undefined) => Ok(()),
            entry => Err(SyntaxError::new(span, format!("`{}` is defined already", entry.name))),
        }
    }

    /// Reads the name of a symbol.
    pub fn symbol(&mut self, tokens: &mut Tokens) -> Outcome<Id> {
        let name = match tokens.peek() {
            Token::Name(name) => Cow::Borrowed(name),
            Token::Quoted(name) => Cow::Owned(unescaped(name)),
            _ => return Err(tokens.error("expected the name of a symbol")),
        };
        if name.is_empty() || name == "." || name.contains('\0') {
            return Err(tokens.error("this is no valid name"));
        }
        let id = self.symbols.id(&name, self.in_text(tokens.span()));
        tokens.advance();
        Ok(id)
    }

    pub fn name_of(&self, id: Id) -> String {
        quoted(&self.symbols.entries[id].name)
    }

    /// Reads an expression: as it is printed, as it is evaluated, and its span.
    pub fn expression(&mut self, tokens: &mut Tokens) -> Outcome<(Term, Formula, Range<usize>)> {
        let start = tokens.span().start;
        let mut term = Term::parse(tokens, &|name| self.symbols.constant(name))?;
        let (span, mut formula) = (tokens.span_from(start), Vec::new());
        self.bind(&mut term, &mut formula, &span)?;
        Ok((term, formula, span))
    }

    /// Reads an expression whose value is known by now, and lies in a range.
    pub fn number(&mut self, tokens: &mut Tokens, least: i64, most: i64) -> Outcome<i64> {
        let (_, formula, span) = self.expression(tokens)?;
        match self.symbols.number(&formula) {
            Ok(number) if (least..=most).contains(&number) => Ok(number),
            Ok(number) if number < least => {
                Err(SyntaxError::new(span, format!("this must be at least {least}")))
            }
            Ok(_) => Err(SyntaxError::new(span, format!("this may be at most {most}"))),
            Err(fault) => Err(SyntaxError::new(span, self.symbols.explain(fault))),
        }
    }

    /// Adds a term to a formula. In the term, `.` and numeric labels get the names that are printed.
    pub fn bind(&mut self, term: &mut Term, formula: &mut Formula, span: &Range<usize>) -> Outcome {
        let step = match term {
            Term::Number(number) => Step::Number(*number),
            Term::Symbol(name, specifier) => {
                let id = self.meant_by(name, span)?;
                let entry = &mut self.symbols.entries[id];
                entry.is_used |= self.current.is_some();
                name.clone_from(&entry.name);
                Step::Symbol(id, *specifier)
            }
            Term::Unary(sign, term) => {
                self.bind(term, formula, span)?;
                Step::Unary(*sign)
            }
            Term::Binary(operator, terms) => {
                terms.iter_mut().try_for_each(|term| self.bind(term, formula, span))?;
                Step::Binary(*operator)
            }
            Term::Call(function, terms) => {
                terms.iter_mut().try_for_each(|term| self.bind(term, formula, span))?;
                Step::Call(function, terms.len())
            }
        };
        formula.push(step);
        Ok(())
    }

    fn meant_by(&mut self, name: &str, span: &Range<usize>) -> Outcome<Id> {
        let numbered = |direction| name.strip_suffix(direction)?.parse::<i64>().ok();
        let in_text = self.in_text(span.clone());
        if name == "." {
            let id = self.symbols.temporary(in_text);
            self.define_label(id, span.clone()).map(|()| id)
        } else if let Some(number) = numbered('f') {
            Ok(self.symbols.next_numeric(number, false, in_text))
        } else if let Some(number) = numbered('b') {
            let missing =
                || SyntaxError::new(span.clone(), format!("no label `{number}` comes before this"));
            self.symbols.last_numeric(number).ok_or_else(missing)
        } else if name.is_empty() || name.contains('\0') {
            Err(SyntaxError::new(span.clone(), "this is no valid name"))
        } else {
            Ok(self.symbols.id(name, in_text))
        }
    }
}

pub(super) fn expect_end(tokens: &Tokens) -> Outcome {
    if tokens.is_at_end() { Ok(()) } else { Err(tokens.error("expected the end of the line")) }
}

/// Reads a string, with C's escapes.
pub(super) fn string(tokens: &mut Tokens) -> Outcome<Vec<u8>> {
    let Token::Quoted(written) = tokens.peek() else {
        return Err(tokens.error("expected a string"));
    };
    let (mut rest, mut bytes) = (written.as_bytes(), Vec::new());
    let number = |digits: &[u8], radix: u32, most: usize| {
        let digits = digits.iter().take(most).map_while(|&it| char::from(it).to_digit(radix));
        digits.fold((0u8, 0), |(all, count), it| {
            (all.wrapping_mul(radix as u8).wrapping_add(it as u8), count + 1)
        })
    };
    loop {
        let (byte, length) = match rest {
            [] => break,
            [b'\\', b'x' | b'X', digit, ..] if digit.is_ascii_hexdigit() => {
                let (byte, count) = number(&rest[2..], 16, usize::MAX);
                (byte, count + 2)
            }
            [b'\\', b'0'..=b'7', ..] => {
                let (byte, count) = number(&rest[1..], 8, 3);
                (byte, count + 1)
            }
            [b'\\', letter, ..] => match ESCAPES.iter().find(|escape| escape.0 == *letter) {
                Some(escape) => (escape.1, 2),
                None => return Err(tokens.error("this string has an unknown escape")),
            },
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    tokens.advance();
    Ok(bytes)
}

/// The letter after a backslash, and the byte that it means.
pub(super) const ESCAPES: [(u8, u8); 7] =
    [(b'b', 8), (b'f', 12), (b'n', 10), (b'r', 13), (b't', 9), (b'"', b'"'), (b'\\', b'\\')];
