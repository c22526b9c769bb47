//! Makes an image of a listing's lines.
//!
//! People cut and edit listings, so instructions are placed one after another whatever their
//! addresses say, and each branch is then led to the line that its target was on.

use super::hex::Hex;
use super::lines::{Line, is_undecoded};
use crate::assemble::assembled::{Placed, Problem};
use crate::assemble::tables::{decoder_for, reader_for, refuse_early};
use crate::bits::{Bytes, NOP};
use crate::decode::Decoder;
use crate::elf::*;
use crate::encoder::Encoder;
use crate::expr::Expr;
use crate::inst::{Inst, Operand};
use crate::lexer::SyntaxError;
use crate::read::Reader;
use crate::term::Term;
use object::elf::{SHN_UNDEF, STB_GLOBAL, STB_LOCAL};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;
use std::rc::Rc;
use wavemir_isa::OperandType;

/// Addresses that lie further apart are of separate sections.
const LONGEST_GAP: u64 = 4096;
const MAX_PADDING: u64 = 16 << 20;
/// It is no instruction on any GPU.
const UNKNOWN_WORD: [u8; 4] = [0xff; 4];

/// A branch, by its place among the statements.
enum Branch {
    ToAddress(u64),
    /// With the number of the labels that come before it.
    ToLabel(String, usize),
}

pub(super) struct Builder {
    encoder: Encoder,
    reader: Rc<Reader>,
    decoder: Rc<Decoder>,
    pub image: Image,
    pub placed: Vec<Placed>,
    pub problems: Vec<Problem>,
    /// The address that follows the last line, as the listing counts. `None` before a section has any.
    next_address: Option<u64>,
    /// Whether the lines are of a section that holds no code.
    is_skipping: bool,
    /// What fills the gap before the next address, if one is expected there.
    filler: Option<[u8; 4]>,
    padding: u64,
    /// Labels that wait for their address.
    labels: Vec<String>,
    /// Hex that is not decoded yet: the offset in the section at which each group ends, and its span.
    groups: Vec<(u64, Range<usize>)>,
    decoded_to: u64,
    branches: Vec<(usize, Branch)>,
}

impl Builder {
    pub fn new(encoder: Encoder, image: Image) -> Self {
        Self {
            encoder,
            reader: reader_for(encoder),
            decoder: decoder_for(encoder),
            image,
            placed: Vec::new(),
            problems: Vec::new(),
            next_address: None,
            is_skipping: false,
            filler: None,
            padding: 0,
            labels: Vec::new(),
            groups: Vec::new(),
            decoded_to: 0,
            branches: Vec::new(),
        }
    }

    fn report(&mut self, span: Range<usize>, message: String, is_warning: bool) {
        self.problems.push(Problem { span, message, is_warning });
    }

    /// `text` is the line, which starts at `start`.
    pub fn add(&mut self, line: Line, text: &str, start: usize) {
        let whole = start..start + text.len();
        match line {
            Line::Section(name) => {
                self.decode_groups();
                (self.is_skipping, self.next_address) = (!name.starts_with(".text"), None);
            }
            _ if self.is_skipping => {}
            Line::Idle | Line::Heading => {}
            Line::Ellipsis => self.filler = Some([0; 4]),
            Line::Label { name, .. } if name.starts_with(".text") || name.is_empty() => {}
            Line::Label { name, address } => {
                self.labels.push(name.replace('\0', ""));
                // A function keeps its address where it can, since calls count on that.
                if address.is_some() && !is_inner_label(name) {
                    self.filler.get_or_insert(NOP);
                    self.seek(address, &whole);
                }
            }
            Line::Relocation { address, kind, symbol } => {
                self.relocate(address, kind, symbol, whole)
            }
            Line::Code { address, hex, text: statement } if statement.is_empty() => {
                self.seek(address, &whole);
                self.add_groups(hex, start);
            }
            Line::Code { address, hex, text: statement } => {
                self.decode_groups();
                self.seek(address, &whole);
                self.add_statement(
                    address,
                    &hex.bytes,
                    &text[statement.clone()],
                    start + statement.start,
                );
            }
            Line::Unknown if text == "*" => {
                self.report(
                    whole,
                    "this dump leaves out lines that repeat: make it with `-v`".into(),
                    false,
                );
            }
            Line::Unknown => self.report(
                whole,
                "this is no instruction, and no hex as bytes or words".into(),
                false,
            ),
        }
    }

    fn section(&mut self) -> &mut Filled {
        self.image.sections.last_mut().expect("a section is begun before it is filled")
    }

    fn push(&mut self, bytes: &[u8]) {
        let filled = self.section();
        filled.bytes.extend(bytes);
        filled.size = filled.bytes.len() as u64;
    }

    /// Makes ready for what is at an address, or else for what comes next.
    fn seek(&mut self, address: Option<u64>, span: &Range<usize>) {
        let gap =
            address.zip(self.next_address).map_or(0, |(address, next)| address.wrapping_sub(next));
        if gap != 0 || !self.labels.is_empty() {
            self.decode_groups();
        }
        let filler = self.filler.take();
        if self.next_address.is_none() || gap > LONGEST_GAP || self.padding > MAX_PADDING && gap > 0
        {
            let section = Filled::new(Section::usual(Content::Code), 0);
            self.image.sections.push(Filled {
                address: address.unwrap_or(0),
                alignment: 4,
                ..section
            });
            self.decoded_to = 0;
        } else if let Some((filler, address)) = filler.zip(address) {
            let filled = self.section();
            let room = address
                .wrapping_sub(filled.address)
                .saturating_sub(filled.size)
                .min(gap + LONGEST_GAP);
            self.push(&filler.repeat(room as usize / 4));
            (self.padding, self.decoded_to) = (self.padding + room, self.section().size);
        } else if gap > 0 {
            self.report(
                span.clone(),
                format!("{gap} bytes are missing before this, and are left out"),
                true,
            );
        }
        self.next_address = address.or(self.next_address).or(Some(0));
        let (location, address) =
            (Location::Section(self.image.sections.len() - 1), self.section().size);
        for name in self.labels.drain(..) {
            let is_optional = is_inner_label(&name);
            self.image.symbols.push(Symbol {
                is_optional,
                address,
                ..Symbol::new(name, STB_LOCAL, location)
            });
        }
    }

    fn pass(&mut self, size: usize) {
        self.next_address = self.next_address.map(|address| address.wrapping_add(size as u64));
    }

    fn add_groups(&mut self, hex: Hex, start: usize) {
        let mut end = self.section().size;
        for group in hex.groups {
            // A long run of digits is cut into words, so that each instruction has its own part.
            let step = if group.is_in_order { 4 } else { group.size };
            for done in (0..group.size).step_by(step) {
                let size = step.min(group.size - done);
                let from = group.span.start + 2 * done;
                let to = if group.is_in_order { from + 2 * size } else { group.span.end };
                end += size as u64;
                self.groups.push((end, start + from..start + to));
            }
        }
        self.push(&hex.bytes);
        self.pass(hex.bytes.len());
    }

    fn decode_groups(&mut self) {
        let groups = std::mem::take(&mut self.groups);
        let Some((end, _)) = groups.last() else { return };
        let span_at = |offset: u64| &groups[groups.partition_point(|group| group.0 <= offset)].1;
        while self.decoded_to < *end {
            let offset = self.decoded_to;
            let bytes =
                &self.image.sections[self.image.sections.len() - 1].bytes[offset as usize..];
            let (inst, size) = self.decoder.decode(bytes).unzip();
            let size = size.unwrap_or(bytes.len().min(4)) as u64;
            let address = self.next_address.map(|next| next.wrapping_sub(end - offset));
            self.note(
                inst.as_ref(),
                address,
                size,
                span_at(offset).start..span_at(offset + size - 1).end,
            );
        }
    }

    /// Records the bytes that follow those which are recorded.
    fn note(&mut self, inst: Option<&Inst>, address: Option<u64>, size: u64, span: Range<usize>) {
        let branch = inst.and_then(|inst| {
            let index = inst.opcode.operands().position(|it| it.ty() == OperandType::PcRelative)?;
            Some(match inst.expr() {
                Some(Expr::Term(Term::Symbol(name, _))) => {
                    Branch::ToLabel(name.clone(), self.image.symbols.len())
                }
                _ => Branch::ToAddress(
                    address?.wrapping_add_signed(4 + 4 * i64::from(inst.imm(index) as i16)),
                ),
            })
        });
        self.branches.extend(branch.map(|branch| (self.placed.len(), branch)));
        let (section, offset) = (self.image.sections.len() - 1, self.decoded_to);
        self.placed.push(Placed {
            section,
            offset,
            size,
            span,
            is_instruction: inst.is_some(),
            address,
        });
        self.decoded_to += size;
    }

    fn add_statement(&mut self, address: Option<u64>, shown: &[u8], text: &str, start: usize) {
        let span = start..start + text.len();
        let decoded = self.decoder.decode(shown).filter(|it| it.1 == shown.len()).map(|it| it.0);
        let (inst, bytes) = match self.meaning(text, shown, decoded.as_ref()) {
            Ok(None) => (decoded, Bytes::from_slice(shown)),
            Ok(Some((inst, bytes))) => {
                if !shown.is_empty() {
                    let gpu = self.encoder.gpu.name;
                    self.report(
                        span.clone(),
                        format!(
                            "on {gpu} this has other bytes than are shown, and the text counts"
                        ),
                        true,
                    );
                }
                (inst, bytes)
            }
            Err(error) => {
                let place = start + error.span.start..start + error.span.end;
                // Another release may spell it differently.
                let outcome = if decoded.is_some() { ", so the bytes beside it count" } else { "" };
                self.report(place, error.message + outcome, decoded.is_some());
                (decoded, Bytes::from_slice(shown))
            }
        };
        if !bytes.is_empty() {
            self.push(&bytes);
            self.note(inst.as_ref(), address, bytes.len() as u64, span);
        }
        // A line that was added has no address, and moves none.
        if address.is_some() {
            self.pass(if shown.is_empty() { bytes.len() } else { shown.len() });
        }
    }

    /// What a statement is. `None` if that is just what the bytes beside it are.
    fn meaning(
        &self,
        text: &str,
        shown: &[u8],
        decoded: Option<&Inst>,
    ) -> Result<Option<(Option<Inst>, Bytes)>, SyntaxError> {
        if text.starts_with('.') || is_undecoded(text) {
            let word = text
                .strip_prefix(".long")
                .and_then(|it| u32::try_from(super::hex::number(it.trim())?).ok());
            let bytes = Bytes::from_slice(&word.map_or(UNKNOWN_WORD, u32::to_le_bytes));
            return Ok(shown.is_empty().then_some((None, bytes)));
        }
        if decoded.is_some_and(|inst| self.encoder.text(inst) == text) {
            return Ok(None);
        }
        refuse_early(&self.reader, text, self.problems.len())?;
        let inst = self.reader.instruction(text, &|_| None)?;
        let bytes = self.encoder.bytes(&inst);
        if let Some(mut decoded) = decoded.filter(|decoded| decoded.opcode == inst.opcode).cloned()
        {
            // Earlier releases show a literal as the inline constant of its value.
            for operand in &mut decoded.operands {
                if let Operand::Literal(word) = *operand {
                    *operand = Operand::Imm((word as i32).into());
                }
            }
            if inst.expr().is_some() || self.encoder.bytes(&decoded) == bytes {
                return Ok(None);
            }
        }
        let is_label = matches!(inst.expr(), Some(Expr::Term(Term::Symbol(..))));
        match self.encoder.gap(&inst) {
            Some(gap) if gap.size != 2 || !is_label => Err(SyntaxError::new(
                0..text.len(),
                "a listing has no symbols but the labels of branches",
            )),
            _ => Ok((*bytes != *shown).then_some((Some(inst), bytes))),
        }
    }

    fn relocate(&mut self, address: u64, kind: &str, symbol: &str, span: Range<usize>) {
        let kind = RELOCATION_NAMES.split(' ').position(|name| name == kind);
        let within = |it: &Placed| {
            Some(it.offset + address.checked_sub(it.address?).filter(|&at| at < it.size)?)
        };
        let Some((kind, address)) = kind.zip(self.placed.last().and_then(within)) else {
            return self.report(
                span,
                "this relocation is not of the instruction before it, and is left out".into(),
                true,
            );
        };
        let (name, addend) = symbol.split_at(symbol.rfind(['+', '-']).unwrap_or(symbol.len()));
        let size = addend.get(1..).and_then(super::hex::number).unwrap_or(0) as i64;
        let addend = if addend.starts_with('-') { size.wrapping_neg() } else { size };
        let section = self.placed[self.placed.len() - 1].section;
        let is_own = name == ".text" && self.image.sections[section].address == 0;
        let target =
            if is_own { Target::Section(section) } else { Target::Symbol(name.replace('\0', "")) };
        self.image.sections[section].relocations.push(Relocation {
            address,
            target,
            kind: kind as u32,
            addend,
        });
    }

    pub fn finish(&mut self) {
        self.decode_groups();
        let mut labels: FxHashMap<&str, Vec<usize>> = FxHashMap::default();
        for (nth, symbol) in self.image.symbols.iter().enumerate() {
            labels.entry(&symbol.name).or_default().push(nth);
        }
        let addressed =
            self.placed.iter().filter_map(|it| Some((it.section, it.address?, it.offset)));
        let mut addressed: Vec<(usize, u64, u64)> = addressed.collect();
        addressed.sort_unstable();
        for (nth, branch) in &self.branches {
            let from = &self.placed[*nth];
            let to = match branch {
                // The line that it led to may have been taken out.
                &Branch::ToAddress(address) => {
                    let later = addressed.partition_point(|it| (it.0, it.1) < (from.section, address));
                    let is_inside = address >= self.image.sections[from.section].address;
                    let Some(line) = addressed.get(later).filter(|it| it.0 == from.section && is_inside) else { continue };
                    Some(line.2)
                }
                // Each function numbers its labels anew, so the nearest counts.
                Branch::ToLabel(name, before) => labels.get(&**name).and_then(|all| {
                    let next = all.partition_point(|it| it < before);
                    let near = all[next.saturating_sub(1)..].iter().take(2).map(|&it| &self.image.symbols[it]);
                    let near = near.filter(|it| matches!(it.location, Location::Section(section) if section == from.section));
                    near.map(|it| it.address).min_by_key(|it| it.abs_diff(from.offset))
                }),
            };
            match to.and_then(|to| i16::try_from((to as i64 - from.offset as i64) / 4 - 1).ok()) {
                Some(words) => {
                    self.image.sections[from.section].put(from.offset, &words.to_le_bytes(), 1)
                }
                None => {
                    let message =
                        "this branch's label is not in the listing, or out of reach".into();
                    self.problems.push(Problem {
                        span: from.span.clone(),
                        message,
                        is_warning: false,
                    });
                }
            }
        }
        self.declare_externals();
    }

    fn declare_externals(&mut self) {
        let mut known: FxHashSet<String> =
            self.image.symbols.iter().map(|it| it.name.clone()).collect();
        for relocation in self.image.sections.iter().flat_map(|it| &it.relocations) {
            if let Target::Symbol(name) = &relocation.target
                && known.insert(name.clone())
            {
                self.image.symbols.push(Symbol::new(
                    name.clone(),
                    STB_GLOBAL,
                    Location::Special(SHN_UNDEF),
                ));
            }
        }
    }
}

/// One that a tool made up for a block, as `L0`, `BB0_1` or `label_0024`.
fn is_inner_label(name: &str) -> bool {
    let is_numbered = |start| {
        name.strip_prefix(start).is_some_and(|it| it.starts_with(|it: char| it.is_ascii_digit()))
    };
    name.starts_with(".L") || ["L", "BB", "label_"].into_iter().any(is_numbered)
}
