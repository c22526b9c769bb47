//! The value that a written register, number or symbol gives to one operand of an opcode.

use super::constants;
use super::mismatch::Why;
use super::written::{Value, Written};
use crate::codes::{SINGLES, widened};
use crate::encoder::Encoder;
use crate::expr::Expr;
use crate::inst::Operand;
use crate::modifiers::{ABS, NEG};
use crate::symbol::Specifier;
use crate::term::Term;
use std::ops::RangeInclusive;
use wavemir_isa::{
    Kind, Number, Opcode, OperandInfo, OperandType, PhysReg, RegFile, Trait, ValueType, reg,
};

pub(super) struct Taker<'a> {
    pub encoder: &'a Encoder,
    pub opcode: Opcode,
    pub info: OperandInfo,
}

impl Taker<'_> {
    /// `None` if the operand is not of a kind that the slot takes.
    pub fn source(&self, written: &Written, allowed: i64) -> Result<Option<Operand>, Why> {
        let (operand_type, folded) = (self.info.ty(), written.modifiers & !allowed);
        let ty = operand_type.source_type();
        Ok(match (&written.value, ty) {
            (&Value::Register(reg), _) if folded == 0 => self.in_class(reg).map(Operand::Reg),
            (Value::Integer(_) | Value::Float(_), Some(ty)) => {
                let is_float = matches!(
                    ty,
                    ValueType::F16 | ValueType::Bf16 | ValueType::F32 | ValueType::F64
                );
                let may_fold = is_float
                    && operand_type.takes_literal()
                    && !self.opcode.is(Kind::VOP3 | Kind::SALU);
                if folded & !if may_fold { NEG | ABS } else { 0 } != 0 {
                    return Ok(None);
                }
                let value = constants::source(self.encoder, ty, written, folded);
                Some(value.map_err(|message| Why::Refused(message.into()))?)
            }
            // There a bare word is more likely `clamp` with an operand missing.
            (Value::Word, _) if allowed != 0 => None,
            _ if ty.is_some_and(|ty| ty.element_bits() == 32) => symbolic(written).map(expression),
            _ => None,
        })
    }

    /// The register as the operand holds it: `null` has one name for every width.
    pub fn in_class(&self, reg: PhysReg) -> Option<PhysReg> {
        let (target, opcode) = (&self.encoder.target, self.opcode);
        let mut class = target.class_of(self.info)?;
        if self.encoder.is_lane_mask(opcode, self.info) {
            let is_pair = reg.dwords() == 2 && self.encoder.has_both_wave_sizes();
            class = if is_pair { wavemir_isa::class::SREG_64 } else { target.bool_class() };
        }
        if reg.file() == RegFile::Special && SINGLES.contains(&reg) {
            let is_constant = !matches!(reg, reg::M0 | reg::LDS_DIRECT)
                && (self.info.ty().is_source() || self.encoder.is_lane_mask(opcode, self.info));
            let sized = widened(reg, class.dwords().max(1));
            return sized
                .filter(|&reg| class.contains(reg))
                .or(is_constant.then(|| sized.unwrap_or(reg)));
        }
        // MIR widens this operand to a pair, to align it.
        let is_aligned_single = opcode.is(Kind::GWS) && class.dwords() == 2;
        let member = match is_aligned_single {
            true => PhysReg::tuple(reg.file(), reg.number(), 2).filter(|_| reg.bits() == 32)?,
            false => reg,
        };
        class.contains(member).then_some(reg)
    }

    pub fn number(&self, written: &Written, packing: &str) -> Result<Option<Operand>, Why> {
        if written.modifiers != 0 {
            return Ok(None);
        }
        let literal_type = match self.info.ty() {
            OperandType::Literal(16) => Some(ValueType::F16),
            OperandType::Literal(_) => Some(ValueType::F32),
            _ => None,
        };
        let is_branch = self.info.ty() == OperandType::PcRelative;
        Ok(match (&written.value, literal_type) {
            (Value::Integer(_) | Value::Float(_), Some(ty)) => {
                match constants::source(self.encoder, ty, written, 0)
                    .map_err(|it| Why::Refused(it.into()))?
                {
                    Operand::Literal(word) => Some(Operand::Imm(word.into())),
                    value => Some(value),
                }
            }
            (&Value::Integer(value), _) if !written.is_literal => {
                let range = self.range_of(packing);
                if !range.contains(&value) {
                    return Err(Why::Refused(format!(
                        "expected a number from {} to {}",
                        range.start(),
                        range.end()
                    )));
                }
                Some(Operand::Imm(value))
            }
            (&Value::Packed(name, value), _) if name == packing => Some(Operand::Imm(value)),
            (_, Some(ValueType::F32)) => symbolic(written).map(expression),
            _ if is_branch => {
                symbolic(written).filter(|term| matches!(term, Term::Symbol(..))).map(expression)
            }
            _ => None,
        })
    }

    /// Where that is narrower than what the field holds, with or without a sign.
    fn range_of(&self, packing: &str) -> RangeInclusive<i64> {
        let opcode = self.opcode;
        let is_unsigned_compare = opcode.has(Trait::COMPARE)
            && opcode.alu().is_some_and(|alu| matches!(alu.source, Number::Unsigned(_)));
        match packing {
            "gpr_idx" => 0..=15,
            "hwreg" => 0..=0xffff,
            _ if is_unsigned_compare || opcode.has(Trait::RETURN) => 0..=0xffff,
            _ if self.info.ty() == OperandType::PcRelative => -0x8000..=0xffff,
            _ => i64::MIN..=i64::MAX,
        }
    }
}

fn symbolic(written: &Written) -> Option<Term> {
    match &written.value {
        Value::Term(term) => Some((**term).clone()),
        Value::Word if !matches!(written.text, "[" | "]" | "::") => {
            Some(Term::Symbol(written.text.into(), Specifier::None))
        }
        _ => None,
    }
}

fn expression(term: Term) -> Operand {
    Expr::Term(term).into()
}
