//! Which real opcodes a target has.

use crate::bits::NOP;
use crate::encoder::Encoder;
use wavemir_isa::encoding::Encoding;
use wavemir_isa::syntax::Item;
use wavemir_isa::{Generation, Kind, Opcode, Trait, feature};

impl Encoder {
    /// Whether the GPU has the instruction, in this wave size.
    pub fn has_instruction(&self, encoding: &Encoding) -> bool {
        let opcode = encoding.opcode;
        let other_wave = self.target.by_wave(Trait::WAVE64_ONLY, Trait::WAVE32_ONLY);
        let is_for_other_wave = self.target.generation() >= Generation::Gfx10
            && opcode.has(other_wave)
            && !self.has_both_wave_sizes();
        // LLVM has opcodes for them, but a store has no result in which to report a fault.
        let is_store_with_tfe = opcode.is(Kind::BUFFER)
            && opcode.def_count() == 0
            && encoding.template().any(|it| matches!(it, Item::Text(it) if it.contains("tfe")));
        self.gpu.accepts(opcode) && !is_for_other_wave && !is_store_with_tfe
    }

    /// An assembler can be asked to take the lane masks of both.
    pub(crate) fn has_both_wave_sizes(&self) -> bool {
        self.target.has(feature::WAVEFRONTSIZE32) && self.target.has(feature::WAVEFRONTSIZE64)
    }

    /// The opcodes that text and bytes are read as. Of twins, which have the same text or the same bits,
    /// the first is the one that names 16-bit operands as the target does, and that llc emits.
    pub fn repertoire(&self) -> Vec<Encoding> {
        let mut is_emitted = vec![false; Opcode::all().len()];
        for pseudo in Opcode::all().filter(|opcode| opcode.has(Trait::PSEUDO)) {
            is_emitted[self.target.real_opcode(pseudo).unwrap_or(pseudo).index()] = true;
        }
        let accepted = Opcode::all().filter(|&opcode| self.gpu.accepts(opcode));
        // A branch with a no-op after it is one opcode to llc, but two instructions.
        let is_padded = |it: &Encoding| it.opcode.is(Kind::SOPP) && it.fixed.len() > NOP.len();
        let own = accepted
            .filter_map(Encoding::of)
            .filter(|it| !is_padded(it) && self.has_instruction(it) && it.suits(&self.target));
        let mut all: Vec<_> = own.collect();
        all.sort_by_cached_key(|it| {
            (
                self.names_halves(it.opcode) != self.target.uses_real_true16(),
                !is_emitted[it.opcode.index()],
            )
        });
        all
    }

    /// Whether it has an operand that is half a register.
    pub(crate) fn names_halves(&self, opcode: Opcode) -> bool {
        opcode
            .operands()
            .filter_map(|info| self.target.class_of(info))
            .any(|class| class.bits() == 16)
    }
}
