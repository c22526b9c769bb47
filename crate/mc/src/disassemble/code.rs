//! The sections of code.

use super::writer::Writer;
use crate::bits::NOP;
use crate::code_header;
use crate::elf::{R_AMDGPU_ABS32, STT_AMDGPU_HSA_KERNEL, Symbol, specifier_of};
use crate::expr::{Expr, SymbolRef};
use crate::inst::{Inst, Operand};
use crate::stretch::{CounterSum, Decoded, counter_sums};
use crate::symbol::Specifier;
use object::elf::{STT_FUNC, STT_OBJECT};
use rustc_hash::FxHashSet;
use std::fmt::{self, Write};
use std::ops::Range;

const ADDRESS_MARK: &str = "; pc 0x";
const KERNEL_ALIGNMENT: u64 = 256;

/// The address in the comment that follows an instruction of a listing.
pub fn stated_address(after_instruction: &str) -> Option<u64> {
    let digits = after_instruction.trim_start_matches([' ', '\t']).strip_prefix(ADDRESS_MARK)?;
    u64::from_str_radix(digits.split(|it: char| !it.is_ascii_hexdigit()).next()?, 16).ok()
}

impl Writer<'_> {
    pub(super) fn code(&mut self, section: usize) -> fmt::Result {
        let filled = &self.image.sections[section];
        let symbols = self.places.symbols(section);
        let mut cuts: Vec<u64> =
            symbols.iter().map(|it| it.address).chain([0, filled.size]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        // Each stretch between symbols: data, then instructions, then padding.
        let (mut code, mut stretches, mut function_end) = (Vec::new(), Vec::new(), 0);
        for (&start, &end) in cuts.iter().zip(&cuts[1..]) {
            let mut data_end = start;
            for symbol in self.places.symbols_in(section, start, end) {
                let symbol_end = start.saturating_add(symbol.size);
                match symbol.kind {
                    STT_OBJECT => data_end = data_end.max(symbol_end),
                    STT_AMDGPU_HSA_KERNEL => {
                        data_end = data_end.max(start + code_header::SIZE as u64)
                    }
                    STT_FUNC if symbol.size == 0 => function_end = end,
                    _ => {}
                }
                function_end = function_end.max(symbol_end);
            }
            let data_end = data_end.min(end);
            let rest = filled.bytes.get(function_end as usize..end as usize).unwrap_or_default();
            let is_padded = function_end > start && is_one_word(rest);
            let code_end = if is_padded { function_end.max(data_end) } else { end };
            self.decoder.decode_range(&filled.bytes, data_end..code_end, &mut code);
            stretches.push((start..data_end, code_end..end));
        }
        let labels = self.name_operands(section, &mut code);
        let mut pieces = code.iter().peekable();
        for (data, padding) in stretches {
            for symbol in self.places.symbols_in(section, data.start, data.start + 1) {
                self.define(symbol)?;
            }
            self.data(section, data, false)?;
            while let Some(piece) = pieces.next_if(|piece| piece.offset < padding.start) {
                if labels.contains(&piece.offset) {
                    let label = self.places.label(section, piece.offset);
                    writeln!(self, "{label}:")?;
                }
                self.instruction(section, piece)?;
            }
            self.padding(section, padding)?;
        }
        let last = self.places.symbols_in(section, filled.size, u64::MAX);
        last.iter().try_for_each(|symbol| self.define(symbol))
    }

    /// An alignment keeps the next kernel in place when the text is edited.
    fn padding(&mut self, section: usize, range: Range<u64>) -> fmt::Result {
        let bytes = &self.image.sections[section].bytes[range.start as usize..range.end as usize];
        match bytes.first_chunk() {
            None => Ok(()),
            Some(&NOP) if range.start.next_multiple_of(KERNEL_ALIGNMENT) == range.end => {
                writeln!(self, "\t.p2align 8")
            }
            Some(&word) => {
                writeln!(self, "\t.fill {}, 4, {:#x}", bytes.len() / 4, u32::from_le_bytes(word))
            }
        }
    }

    /// Puts expressions in place of the numbers that are addresses. Gives the offsets that need a label.
    fn name_operands(&self, section: usize, code: &mut [Decoded]) -> FxHashSet<u64> {
        let filled = &self.image.sections[section];
        let sums = counter_sums(&self.encoder.target, code);
        let mut origins = vec![None; code.len()];
        sums.iter()
            .flat_map(|sum| sum.halves.map(|nth| (nth, sum.origin)))
            .for_each(|(nth, origin)| origins[nth] = Some(origin));
        let starts: FxHashSet<u64> = code.iter().map(|piece| piece.offset).collect();
        let mut labels = FxHashSet::default();
        let mut label = |offset: u64| {
            if offset == 0 {
                return self.places.near(section, 0).0;
            }
            labels.insert(offset);
            self.places.label(section, offset)
        };
        for (piece, origin) in code.iter_mut().zip(origins) {
            let bytes = &filled.bytes[piece.offset as usize..piece.end() as usize];
            piece.inst.take_if(|inst| !self.reads_back(inst, bytes));
            let word = piece.end().wrapping_sub(4);
            if let Some(one) = filled.relocations_in(piece.offset..piece.end()).first() {
                let bias = origin.map_or(0, |origin| word.wrapping_sub(origin) as i64);
                let (name, offset) = self.places.referent(&one.target, one.addend, bias);
                let specifier = match one.kind {
                    R_AMDGPU_ABS32 => Some(Specifier::Abs32Lo),
                    kind => specifier_of(kind),
                };
                let symbol = specifier.map(|specifier| SymbolRef { name, specifier, offset });
                if !symbol.is_some_and(|it| {
                    one.address == word && self.set_literal(piece, Expr::Symbol(it))
                }) {
                    piece.inst = None;
                }
            } else if let Some((index, to)) = piece.branch().filter(|it| starts.contains(&it.1))
                && let Some(inst) = &mut piece.inst
            {
                let symbol = SymbolRef { name: label(to), specifier: Specifier::None, offset: 0 };
                inst.operands[index] = Expr::Symbol(symbol).into();
            }
        }
        for sum in sums {
            let is_open = |&nth: &usize| {
                code[nth].size == 8 && code[nth].inst.as_ref().is_some_and(|it| it.expr().is_none())
            };
            if !sum.halves.iter().all(is_open) {
                continue;
            }
            let is_function = |it: &&Symbol| it.kind == STT_FUNC;
            let is_local = starts.contains(&sum.target)
                && !self
                    .places
                    .symbols_in(section, sum.target, sum.target + 1)
                    .iter()
                    .any(is_function);
            for (nth, high) in sum.halves.into_iter().zip([false, true]) {
                let expr = match is_local {
                    true => Some(Expr::Distance {
                        from: label(sum.origin),
                        to: label(sum.target),
                        high,
                    }),
                    false => self.unlinked(section, &sum, code[nth].offset + 4, high),
                };
                expr.into_iter().for_each(|expr| _ = self.set_literal(&mut code[nth], expr));
            }
        }
        labels
    }

    /// The relocation that a linker has applied at `word`.
    fn unlinked(&self, section: usize, sum: &CounterSum, word: u64, is_high: bool) -> Option<Expr> {
        let own = &self.image.sections[section];
        let (section, at) = match sum.target < own.size {
            true => (section, sum.target),
            false if own.address == 0 => return None,
            false => self.image.locate(own.address.wrapping_add(sum.target))?,
        };
        let (home, bias) = (&self.image.sections[section], (word - sum.origin) as i64);
        let entry = home.relocations_in(at..at + 1).first().filter(|_| home.section.name == ".got");
        let (name, offset, specifiers) =
            match entry.map(|it| self.places.referent(&it.target, it.addend, 0)) {
                Some((name, 0)) => (name, 0, [Specifier::GotPcRel32Lo, Specifier::GotPcRel32Hi]),
                _ => {
                    let (name, offset) = self.places.near(section, at as i64);
                    (name, offset, [Specifier::Rel32Lo, Specifier::Rel32Hi])
                }
            };
        Some(Expr::Symbol(SymbolRef {
            name,
            specifier: specifiers[usize::from(is_high)],
            offset: offset + bias,
        }))
    }

    fn set_literal(&self, piece: &mut Decoded, expr: Expr) -> bool {
        let Some(inst) = &mut piece.inst else { return false };
        let index = self.encoder.relocatable_operand(inst);
        index.map(|index| inst.operands[index] = Operand::from(expr)).is_some()
    }

    fn instruction(&mut self, section: usize, piece: &Decoded) -> fmt::Result {
        let filled = &self.image.sections[section];
        let address = filled.address.wrapping_add(piece.offset);
        if let Some(inst) = &piece.inst {
            let text = self.encoder.text(inst);
            return writeln!(self, "\t{text:33} {ADDRESS_MARK}{address:x}");
        }
        self.data(section, piece.offset..piece.end(), false)?;
        self.out.pop();
        let bytes = &filled.bytes[piece.offset as usize..piece.end() as usize];
        let what = self.decoder.decode(bytes).map(|(inst, _)| self.encoder.text(&inst));
        writeln!(
            self,
            " {ADDRESS_MARK}{address:x}: {}",
            what.as_deref().unwrap_or("not an instruction")
        )
    }

    /// Whether its text gives these bytes. Bits that mean nothing, for one, are lost in text.
    fn reads_back(&self, inst: &Inst, bytes: &[u8]) -> bool {
        let read = self.reader.instruction(&self.encoder.text(inst), &|_| None);
        read.is_ok_and(|inst| *self.encoder.bytes(&inst) == *bytes)
    }
}

fn is_one_word(bytes: &[u8]) -> bool {
    let (words, rest) = bytes.as_chunks::<4>();
    rest.is_empty() && words.windows(2).all(|pair| pair[0] == pair[1]) && !words.is_empty()
}
