//! The numbers that stand for operands in an instruction's fields.

use crate::encoder::Encoder;
use crate::inst::{Inst, Operand};
use wavemir_isa::constant::LITERAL;
use wavemir_isa::{Generation, OperandType, PhysReg, RegFile, reg};

/// The bit of a register's code that marks a VGPR or an AGPR.
pub(crate) const VECTOR: u64 = 1 << 8;
pub(crate) const ACCUMULATOR: u64 = 1 << 9;
pub(crate) const HIGH_HALF: u64 = 1 << 10;

/// What stands in the place of the first source in DPP8.
pub(crate) const DPP8: i64 = 0xe9;
pub(crate) const DPP8_FETCH_INACTIVE: i64 = 0xea;

/// Special registers that are 64 bits wide, each with its halves.
pub(crate) const PAIRS: [[PhysReg; 3]; 6] = [
    [reg::VCC, reg::VCC_LO, reg::VCC_HI],
    [reg::EXEC, reg::EXEC_LO, reg::EXEC_HI],
    [reg::FLAT_SCR, reg::FLAT_SCR_LO, reg::FLAT_SCR_HI],
    [reg::XNACK_MASK, reg::XNACK_MASK_LO, reg::XNACK_MASK_HI],
    [reg::TBA, reg::TBA_LO, reg::TBA_HI],
    [reg::TMA, reg::TMA_LO, reg::TMA_HI],
];

/// The other special registers that assembly can name, as 32-bit operands.
pub(crate) const SINGLES: [PhysReg; 11] = [
    reg::M0,
    reg::SGPR_NULL,
    reg::SRC_SCC,
    reg::SRC_VCCZ,
    reg::SRC_EXECZ,
    reg::SRC_SHARED_BASE_LO,
    reg::SRC_SHARED_LIMIT_LO,
    reg::SRC_PRIVATE_BASE_LO,
    reg::SRC_PRIVATE_LIMIT_LO,
    reg::SRC_POPS_EXITING_WAVE_ID,
    reg::LDS_DIRECT,
];

/// One of [`SINGLES`] as an operand of this many dwords, if it can be one.
pub(crate) fn widened(single: PhysReg, dwords: u32) -> Option<PhysReg> {
    Some(match (single, dwords) {
        (_, 1) => single,
        (reg::SGPR_NULL, 2) => reg::SGPR_NULL64,
        (reg::SGPR_NULL, 4) => reg::SGPR_NULL128,
        (reg::SGPR_NULL, 8) => reg::SGPR_NULL256,
        (reg::SRC_SHARED_BASE_LO, 2) => reg::SRC_SHARED_BASE,
        (reg::SRC_SHARED_LIMIT_LO, 2) => reg::SRC_SHARED_LIMIT,
        (reg::SRC_PRIVATE_BASE_LO, 2) => reg::SRC_PRIVATE_BASE,
        (reg::SRC_PRIVATE_LIMIT_LO, 2) => reg::SRC_PRIVATE_LIMIT,
        (reg::SRC_SCC | reg::SRC_VCCZ | reg::SRC_EXECZ | reg::SRC_POPS_EXITING_WAVE_ID, 2) => {
            single
        }
        _ => return None,
    })
}

/// `None` for a register that is not half a VGPR.
pub(crate) fn is_high_half(reg: PhysReg) -> Option<bool> {
    let is_half = reg.file() == RegFile::Vgpr && reg.units().len() == 1;
    is_half.then(|| reg.units().start != PhysReg::vgpr(reg.number()).units().start)
}

/// The low or the high 16 bits of a register.
pub(crate) fn half(file: RegFile, number: u32, is_high: bool) -> Option<PhysReg> {
    PhysReg::from_units(PhysReg::tuple(file, number, 1)?.units().start + usize::from(is_high), 1)
}

impl Encoder {
    /// The number whose bits go into the operand's field.
    pub(crate) fn code_of(&self, inst: &Inst, index: usize) -> u64 {
        let ty = inst.operand_type(index);
        match inst.operands[index] {
            Operand::Reg(reg::VCC | reg::VCC_LO) if ty == OperandType::SdwaCompareResult => 0,
            Operand::Reg(reg) if ty == OperandType::SdwaCompareResult => {
                self.register_code(reg) | 128
            }
            Operand::Reg(reg) => self.register_code(reg),
            Operand::Imm(value) => {
                ty.source_type().map_or(value as u64, |ty| self.target.constant_code(ty, value))
            }
            Operand::Virtual { is_vector: true, .. } => VECTOR,
            Operand::Expr(_) | Operand::Literal(_) if ty.is_source() => LITERAL,
            _ => 0,
        }
    }

    /// The scalar register of this many dwords that has this code on this GPU.
    pub(crate) fn scalar_of_code(&self, code: u64, dwords: u32) -> Option<PhysReg> {
        let exists = |reg: &PhysReg| self.has_register(*reg);
        let numbered = |file, first: PhysReg| {
            let number = code.checked_sub(self.register_code(first))?;
            PhysReg::tuple(file, number as u32, dwords).filter(exists)
        };
        let special = || {
            let is_it = |reg: &PhysReg| self.register_code(*reg) == code && exists(reg);
            let paired =
                PAIRS.into_iter().flatten().filter(|reg| reg.dwords() == dwords).find(is_it);
            paired.or_else(|| widened(SINGLES.into_iter().find(is_it)?, dwords))
        };
        numbered(RegFile::Sgpr, reg::SGPR0)
            .or_else(|| numbered(RegFile::Ttmp, reg::TTMP0))
            .or_else(special)
    }

    /// The index in bits 0-7, then a bit each for a vector register, an AGPR and a high half.
    fn register_code(&self, reg: PhysReg) -> u64 {
        let generation = self.target.generation();
        let swapped = u64::from(generation >= Generation::Gfx11);
        let flat_scratch = if generation == Generation::Gfx7 { 104 } else { 102 };
        match reg {
            reg::M0 => 124 + swapped,
            reg::SGPR_NULL | reg::SGPR_NULL64 | reg::SGPR_NULL128 | reg::SGPR_NULL256 => {
                125 - swapped
            }
            reg::FLAT_SCR | reg::FLAT_SCR_LO => flat_scratch,
            reg::FLAT_SCR_HI => flat_scratch + 1,
            _ if reg.file() == RegFile::Ttmp => {
                u64::from(reg.number()) + if generation >= Generation::Gfx9 { 108 } else { 112 }
            }
            _ => {
                let code = u64::from(reg.encoding());
                let [vgpr, agpr, high] = [10, 11, 12].map(|bit| code >> bit & 1);
                code & 255 | (vgpr | agpr) << 8 | agpr << 9 | high << 10
            }
        }
    }
}
