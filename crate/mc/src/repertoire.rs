//! Which real opcodes a target has.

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

    /// The opcodes that text and bytes are read as. Of the two ways to name 16-bit operands, it has one.
    /// Those that llc emits come before their twins, which have the same text or the same bits.
    pub fn repertoire(&self) -> Vec<Encoding> {
        let mut is_emitted = vec![false; Opcode::all().len()];
        for pseudo in Opcode::all().filter(|opcode| opcode.has(Trait::PSEUDO)) {
            is_emitted[self.target.real_opcode(pseudo).unwrap_or(pseudo).index()] = true;
        }
        let accepted = Opcode::all().filter(|&opcode| self.gpu.accepts(opcode));
        let own = accepted.filter_map(Encoding::of).filter(|encoding| {
            self.has_instruction(encoding) && self.suits_16_bit_registers(encoding.opcode)
        });
        let (mut all, twins): (Vec<_>, Vec<_>) = own.partition(|it| is_emitted[it.opcode.index()]);
        all.extend(twins);
        all
    }

    fn suits_16_bit_registers(&self, opcode: Opcode) -> bool {
        let is_half = |info| self.target.class_of(info).is_some_and(|class| class.bits() == 16);
        // An interpolation takes whole registers in either mode.
        let is_either = opcode.is(Kind::VINTERP) && !opcode.operands().any(is_half);
        is_either
            || !opcode.has(Trait::TRUE16)
            || opcode.operands().any(is_half) == self.target.uses_real_true16()
    }
}
