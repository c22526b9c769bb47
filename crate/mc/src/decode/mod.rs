//! Bytes to an instruction: the encoder's tables, read backwards.

mod operands;

use crate::bits::{deposit, head, low_bits};
use crate::encoder::Encoder;
use crate::inst::Inst;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use wavemir_isa::encoding::Encoding;
use wavemir_isa::{Kind, OpName, RegClass, Trait, op};

/// The longest instruction without its literal: an image with 13 addresses.
const LONGEST: usize = 20;

/// The bits of an opcode that no operand moves.
struct Pattern {
    encoding: Encoding,
    bits: [u8; LONGEST],
    fixed: [u8; LONGEST],
    /// The fixed bits that the hardware looks at.
    decisive: [u8; LONGEST],
}

/// Where a format has its mark and its opcode number, in an instruction's first 64 bits.
#[derive(PartialEq)]
struct Format {
    mark_mask: u64,
    mark: u64,
    key_mask: u64,
}

/// Decodes for one target. Making one takes a millisecond or two, so keep it.
pub struct Decoder {
    encoder: Encoder,
    /// Longer marks come first, since they lie inside the opcode numbers of shorter ones.
    formats: Vec<Format>,
    /// By mark and opcode number. The pattern that fixes the most bits comes first.
    patterns: FxHashMap<u64, Vec<Pattern>>,
}

impl Decoder {
    pub fn new(encoder: Encoder) -> Self {
        let (mut formats, mut patterns) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
        for encoding in encoder.repertoire() {
            let pattern = Pattern::of(encoding);
            let format = Format::of(&pattern);
            patterns.entry(head(&pattern.bits) & format.key_mask).or_default().push(pattern);
            if !formats.contains(&format) {
                formats.push(format);
            }
        }
        formats.sort_by_cached_key(|format| Reverse(format.mark_mask.count_ones()));
        for alike in patterns.values_mut() {
            alike.sort_by_cached_key(|pattern| pattern.rank(&encoder));
        }
        Self { encoder, formats, patterns }
    }

    pub fn encoder(&self) -> Encoder {
        self.encoder
    }

    /// The instruction that the bytes start with, and its size.
    pub fn decode(&self, bytes: &[u8]) -> Option<(Inst, usize)> {
        let head = head(bytes);
        let formats = self.formats.iter().filter(|format| head & format.mark_mask == format.mark);
        let alike = formats.filter_map(|format| self.patterns.get(&(head & format.key_mask)));
        let candidates = alike.flatten();
        let exact = candidates.clone().filter(|pattern| pattern.matches(bytes, &pattern.fixed));
        // Other compilers put other values into fields that an opcode does not use.
        let loose = candidates.filter(|pattern| pattern.matches(bytes, &pattern.decisive));
        let mut ill_sized = None;
        for pattern in exact.chain(loose) {
            let Some(decoded) = operands::decode(&self.encoder, pattern.encoding, bytes) else {
                continue;
            };
            if self.encoder.size_misfit(&decoded.0).is_none() {
                return Some(decoded);
            }
            ill_sized.get_or_insert(decoded);
        }
        ill_sized
    }
}

impl Pattern {
    fn of(encoding: Encoding) -> Self {
        let (mut bits, mut free) = ([0; LONGEST], [0; LONGEST]);
        let opcode_bits = crate::bits::opcode_bits(&encoding);
        bits[..opcode_bits.len()].copy_from_slice(&opcode_bits);
        encoding.runs().for_each(|run| deposit(&mut free, run.at, run.length, u64::MAX));
        free[opcode_bits.len()..].fill(u8::MAX);
        let fixed = free.map(|byte| !byte);
        free.iter_mut().zip(encoding.ignored).for_each(|(byte, ignored)| *byte |= ignored);
        Self { encoding, bits, fixed, decisive: free.map(|byte| !byte) }
    }

    /// Before gfx10 the bits do not give the size of an image's address, and the shortest is shown.
    fn rank(&self, encoder: &Encoder) -> (bool, Reverse<u32>, u32) {
        let opcode = self.encoding.opcode;
        let fixed = match opcode.is(Kind::IMAGE) {
            true => opcode.has_operand(OpName::Vdata).into(),
            false => self.decisive.iter().map(|byte| byte.count_ones()).sum(),
        };
        let classes = opcode.operands().filter_map(|it| encoder.target.class_of(it));
        let is_other_mode = opcode.has(Trait::TRUE16)
            && encoder.names_halves(opcode) != encoder.target.uses_real_true16();
        // On gfx8 and gfx9 it is only another name for `v_mul_lo_u32`.
        let is_synonym = encoder.target.emitted_opcode(op::V_MUL_LO_I32_e64) == Some(opcode);
        (is_other_mode || is_synonym, Reverse(fixed), classes.map(RegClass::dwords).sum())
    }

    fn matches(&self, bytes: &[u8], mask: &[u8]) -> bool {
        let size = self.encoding.fixed.len();
        let agrees =
            |at: usize| (head(&bytes[at..]) ^ head(&self.bits[at..])) & head(&mask[at..]) == 0;
        bytes.len() >= size && (0..size).step_by(8).all(agrees)
    }
}

impl Format {
    fn of(pattern: &Pattern) -> Self {
        let (mut mark_mask, mut key_mask) = (0, 0);
        for (index, field) in pattern.encoding.format_fields().enumerate() {
            let mask = low_bits(field.length) << field.at;
            mark_mask |= if index == 0 { mask } else { 0 };
            key_mask |= if index == 0 || field.is_number { mask } else { 0 };
        }
        Self { mark_mask, mark: head(&pattern.bits) & mark_mask, key_mask }
    }
}
