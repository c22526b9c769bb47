//! Whether an instruction's bytes and text would say what its operands say. llc cuts what does not
//! fit and goes on; here that is an error.

mod registers;

use crate::bits::low_bits;
use crate::codes::{DPP8, DPP8_FETCH_INACTIVE, is_high_half};
use crate::encoder::Encoder;
use crate::inst::{Inst, Operand};
use crate::modifiers::{ABS, NEG, OP_SEL, OP_SEL_HI, SEXT};
use wavemir_isa::constant::LITERAL;
use wavemir_isa::syntax::{Item, Rule};
use wavemir_isa::{
    Alu, Generation, Image, Kind, Number, OpName, OperandInfo, OperandType, ValueType, feature,
};

/// Why an operand cannot be encoded.
pub struct Misfit {
    pub operand: usize,
    pub message: String,
}

const SECOND_LITERAL: &str = "an instruction has room for one literal, and this is a second";

const GLC: u64 = 1;
const SCC: u64 = 1 << 4;
/// From gfx12: the hint for the caches, and the bit that only gfx1250 has.
const TEMPORAL_HINT: u64 = 7;
const CASCADE: u64 = 1 << 2;
const NON_VOLATILE: u64 = 1 << 5;

const WHOLE_DWORD: i64 = 6;
const LAST_ATTRIBUTE: i64 = 32;

impl Encoder {
    /// For an instruction from MIR, whose constants are the values that the GPU must read.
    pub fn misfit(&self, inst: &Inst) -> Option<Misfit> {
        self.value_misfit(inst).or_else(|| self.operand_misfit(inst))
    }

    /// For an instruction from assembly, which has not been through the verifier.
    pub fn written_misfit(&self, inst: &Inst) -> Option<Misfit> {
        self.operand_misfit(inst)
            .or_else(|| self.broken_rule(inst))
            .or_else(|| self.size_misfit(inst))
    }

    fn value_misfit(&self, inst: &Inst) -> Option<Misfit> {
        use ValueType::*;
        inst.operands.iter().enumerate().find_map(|(operand, value)| {
            let (ty, &Operand::Imm(value)) = (inst.operand_type(operand).source_type()?, value)
            else {
                return None;
            };
            let is_literal = self.target.constant_code(ty, value) == LITERAL;
            let too_wide = |bits| {
                (!fits_bits(value, bits))
                    .then(|| format!("{value} does not fit a {bits}-bit operand"))
            };
            let message = match ty {
                I64 | F64 => {
                    let read = widened_literal(inst, ty, value);
                    (is_literal && read != value).then(|| {
                        format!(
                            "a literal has 32 bits, so the GPU would read {value:#x} as {read:#x}"
                        )
                    })
                }
                // A 16-bit integer operand has the inline constants of a 32-bit one.
                I16 if is_literal => too_wide(16),
                F16 | Bf16 => too_wide(16),
                _ => too_wide(32),
            };
            Some(Misfit { operand, message: message? })
        })
    }

    fn operand_misfit(&self, inst: &Inst) -> Option<Misfit> {
        let operands = inst.opcode.operands().zip(&inst.operands).enumerate();
        { operands }.find_map(|(operand, (info, value))| {
            let message = match *value {
                Operand::Reg(reg) => self.register_misfit(inst, operand, info, reg),
                Operand::Imm(value) => match info.ty().source_type() {
                    Some(ty) => self.constant_misfit(inst, operand, ty, value),
                    None => self.immediate_misfit(inst, operand, info, value),
                },
                Operand::Expr(_) | Operand::Literal(_) if info.ty().is_source() => {
                    self.literal_misfit(inst, operand)
                }
                _ => None,
            };
            Some(Misfit { operand, message: message? })
        })
    }

    fn constant_misfit(
        &self,
        inst: &Inst,
        index: usize,
        ty: ValueType,
        value: i64,
    ) -> Option<String> {
        let is_literal = self.target.constant_code(ty, value) == LITERAL;
        let dpp = self.dpp_misfit(inst, inst.opcode.operand(index)?);
        dpp.or_else(|| is_literal.then(|| self.literal_misfit(inst, index)).flatten())
    }

    /// For a source that is no inline constant.
    fn literal_misfit(&self, inst: &Inst, index: usize) -> Option<String> {
        let fixed = [OpName::Imm, OpName::ImmX].into_iter().find_map(|it| inst.opcode.index_of(it));
        // MIR gives some mixed-precision sources a type without literals, but their field has one.
        let has_room = (inst.operand_type(index).takes_literal()
            || matches!(inst.item_of(index), Some(Item::Float(..))))
            && !inst.is_dpp()
            && !inst.opcode.is(Kind::SDWA | Kind::BUFFER);
        let Some(holder) = fixed.or_else(|| self.literal_operand(inst)).filter(|_| has_room) else {
            let (text, gpu) = (self.operand_text(inst, index), self.gpu.name);
            return Some(format!("{text} is a literal, for which {gpu} has no room here"));
        };
        let is_shared = holder == index
            || matches!(inst.operands[index], Operand::Imm(_) | Operand::Literal(_))
                && !matches!(inst.operands[holder], Operand::Expr(_))
                && inst.literal(holder) == inst.literal(index)
            || inst.operands[holder] == inst.operands[index];
        (!is_shared).then(|| SECOND_LITERAL.into())
    }

    fn immediate_misfit(
        &self,
        inst: &Inst,
        index: usize,
        info: OperandInfo,
        value: i64,
    ) -> Option<String> {
        if info.name() == Some(OpName::Cpol) {
            return self.cache_policy_misfit(inst, index, value as u64);
        }
        if self.target.class_of(info).is_some() && inst.held_bits(index) != 0 {
            let name = self.operand_name(inst, index);
            return Some(format!("on {}, `{name}` must be a register", self.gpu.name));
        }
        // The two halves of a dual instruction each name the literal that they share.
        if info.name() == Some(OpName::ImmX) && inst.opcode.has_operand(OpName::Imm) {
            let other = inst.opcode.index_of(OpName::Imm)?;
            let is_shared = fits_bits(value, 32) && inst.literal(other) == inst.literal(index);
            return (!is_shared).then(|| SECOND_LITERAL.into());
        }
        let accumulates = || inst.opcode.has_operand(OpName::Src2);
        if info.name() == Some(OpName::DstSel) && value != WHOLE_DWORD && accumulates() {
            return Some("an instruction that accumulates must write the whole dword".into());
        }
        if value == 0 && info.name() != Some(OpName::Fi) || is_bookkeeping(info) {
            return None;
        }
        let (gpu, name) = (self.gpu.name, self.operand_name(inst, index));
        // llc writes the 16-bit offset of an LDS instruction as a signed pattern of its bits.
        let held = inst.held_bits(index);
        let is_pattern = inst.opcode.is(Kind::DS) && held == 0xffff && fits_bits(value, 16);
        let value = if is_pattern { value & held as i64 } else { value };
        if let Some(range) =
            self.target.field_range(inst.opcode, index).filter(|it| !it.contains(value))
        {
            let (min, max) = (range.min, range.max);
            return Some(format!("{value} does not fit `{name}` on {gpu}: {min} to {max}"));
        }
        let fits = match info.name() {
            _ if info.ty() == OperandType::Modifiers => has_modifiers(inst, index, value),
            _ if info.ty() == OperandType::Literal(16) => fits_bits(value, 16),
            Some(OpName::D16) if self.target.generation() < Generation::Gfx8 => false,
            Some(OpName::Clamp)
                if !self.target.has(feature::INT_CLAMP_INSTS)
                    && inst.opcode.is(Kind::INT_CLAMP) =>
            {
                false
            }
            Some(OpName::Fi) if inst.opcode.has_operand(OpName::Dpp8) => {
                matches!(value, DPP8 | DPP8_FETCH_INACTIVE)
            }
            // From gfx11 an export always has the valid mask that this asked for.
            Some(OpName::Vm) => (-1..=1).contains(&value),
            // The opcode has this bit.
            Some(OpName::A16) if inst.opcode.image().contains(Image::BVH) => true,
            Some(OpName::Gds) if !self.target.has(feature::GDS) => false,
            // MIR writes "true" as 1 or as -1.
            _ if held == 1 => (-1..=1).contains(&value),
            _ => value == 0 || held != 0,
        };
        (!fits || !self.has_spelling(inst, index, value))
            .then(|| format!("{gpu} cannot encode {value} as `{name}` of this instruction"))
    }

    /// Whether assembly has a way to write the value. For one that has none, LLVM prints a comment.
    fn has_spelling(&self, inst: &Inst, index: usize, value: i64) -> bool {
        match inst.item_of(index) {
            Some(Item::Table(_, table)) if table.entries().len() > 2 => {
                let entry = table.entries().nth(value as usize);
                entry.is_some_and(|text| {
                    !["/*", "invalid", " 0x"].iter().any(|mark| text.contains(mark))
                })
            }
            Some(Item::Rule(_, Rule::DppControl | Rule::DelayAlu)) => {
                !self.operand_text(inst, index).contains("/*")
            }
            _ if inst.opcode.is(Kind::VINTRP | Kind::LDSDIR)
                || inst.opcode.has_operand(OpName::Attr) =>
            {
                value <= LAST_ATTRIBUTE
            }
            Some(Item::Rule(_, Rule::Message)) => value >= 0,
            _ => true,
        }
    }

    fn cache_policy_misfit(&self, inst: &Inst, index: usize, value: u64) -> Option<String> {
        let (gpu, generation) = (self.gpu.name, self.target.generation());
        let mut held = inst.held_bits(index);
        if generation >= Generation::Gfx12 {
            held &= !NON_VOLATILE;
            let cascades_and_returns = inst.is_atomic() && value & CASCADE != 0 && value & GLC != 0;
            let is_unnamed =
                value & TEMPORAL_HINT != 0 && self.operand_text(inst, index).contains("0x");
            if cascades_and_returns || is_unnamed {
                return Some(format!("{gpu} has no such temporal hint for this instruction"));
            }
        } else if !self.target.has(feature::GFX90A_INSTS) {
            held &= !SCC;
        }
        // The bit makes an atomic write its result, and often the opcode sets it.
        if inst.is_atomic() && !inst.opcode.is(Kind::IMAGE) {
            let name = match generation {
                Generation::Gfx12 => "th:TH_ATOMIC_RETURN",
                _ => self.cache_bits(inst.opcode).next()?.1,
            };
            match (inst.opcode.def_count() > 0, value & GLC != 0) {
                (true, false) => {
                    return Some(format!(
                        "an atomic with a result needs `{name}`, bit 0 of `cpol`"
                    ));
                }
                (false, true) => {
                    return Some(format!(
                        "`{name}`, bit 0 of `cpol`, asks for a result, and this has none"
                    ));
                }
                _ => held |= GLC,
            }
        }
        let lost = value & !held;
        (lost != 0).then(|| {
            format!("{gpu} has no bit {} in `cpol` of this instruction", lost.trailing_zeros())
        })
    }
}

impl Inst {
    /// The value that the GPU reads from a constant source. It widens a literal in its own way.
    pub fn constant(&self, index: usize) -> Option<i64> {
        let ty = self.operand_type(index).source_type()?;
        let value = match self.operands[index] {
            Operand::Imm(value) => value,
            Operand::Literal(word) if ty == ValueType::F64 => i64::from(word) << 32,
            Operand::Literal(word) => word.into(),
            _ => return None,
        };
        let is_word = ty == ValueType::I64 && u32::try_from(value).is_ok();
        Some(if is_word { widened_literal(self, ty, value) } else { value })
    }

    /// The bits of an operand's value that the encoding holds.
    pub(crate) fn held_bits(&self, index: usize) -> u64 {
        let runs = self.encoding.runs().filter(|run| run.operand == index);
        runs.fold(0, |bits, run| bits | low_bits(run.length) << run.from)
    }

    fn is_dpp(&self) -> bool {
        self.opcode.has_operand(OpName::DppCtrl) || self.opcode.has_operand(OpName::Dpp8)
    }
}

/// Operands for the compiler alone, and copies of bits that the source modifiers hold.
pub(crate) fn is_bookkeeping(info: OperandInfo) -> bool {
    use OpName::*;
    info.tied_to().is_some()
        || matches!(info.name(), Some(VdstIn | Swz | OpSel | OpSelHi | NegLo | NegHi))
}

/// Whether both the bytes and the text have each of a source's modifiers.
fn has_modifiers(inst: &Inst, index: usize, value: i64) -> bool {
    // A 16-bit register spells its half in its name.
    let is_half =
        matches!(inst.operands.get(index + 1), Some(Operand::Reg(it)) if it.units().len() == 1);
    let by_register = if is_half { OP_SEL } else { 0 };
    let spelled = inst.encoding.template().fold(by_register | OP_SEL_HI, |bits, item| match item {
        Item::Float(_, modifiers) if modifiers == index => bits | NEG | ABS,
        Item::Integer(_, modifiers) if modifiers == index => bits | SEXT,
        Item::List(list) => {
            let own = list.elements.chunks_exact(2).filter(|it| usize::from(it[0]) == index);
            own.fold(bits, |bits, it| bits | i64::from(it[1]))
        }
        _ => bits,
    });
    // MIR sets this bit in every packed source, whether or not the opcode reads it.
    let idle = if inst.opcode.is(Kind::VOP3P) { OP_SEL_HI } else { 0 };
    // A source that is the result has the result's half.
    let is_tied = inst.opcode.operand(index + 1).is_some_and(|source| source.tied_to().is_some());
    let implied = if is_tied { by_register } else { 0 };
    let is_low_half = |index| matches!(inst.operands.get(index), Some(&Operand::Reg(reg)) if is_high_half(reg) == Some(false));
    // Outside packed instructions, the first source's `op_sel_hi` picks the half of the result.
    let is_first = inst.opcode.index_of(OpName::Src0Modifiers) == Some(index);
    let contradicts = value & OP_SEL != 0 && is_low_half(index + 1)
        || value & OP_SEL_HI & !idle != 0 && is_first && is_low_half(0);
    value & !(inst.held_bits(index) as i64 & spelled | idle | implied) == 0 && !contradicts
}

/// MIR writes a pattern of bits with or without its sign.
pub(crate) fn fits_bits(value: i64, bits: u32) -> bool {
    (-(1 << (bits - 1))..1 << bits).contains(&value)
}

/// The value that the GPU makes of the literal of a 64-bit operand.
fn widened_literal(inst: &Inst, ty: ValueType, value: i64) -> i64 {
    let is_signed = |alu: &Alu| [alu.source, alu.result].contains(&Number::Signed(64));
    match ty {
        ValueType::F64 => value >> 32 << 32,
        // LLVM 22 gives signed and unsigned operands one type, so only the operation tells.
        _ if inst.opcode.alu().is_some_and(is_signed) => (value as i32).into(),
        _ => (value as u32).into(),
    }
}
