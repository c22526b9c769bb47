//! Which registers a GPU has, and where each may stand.

use crate::codes::VECTOR;
use crate::encoder::Encoder;
use crate::inst::Inst;
use crate::text::write_register;
use wavemir_isa::{Generation, Kind, Meaning, OpName, OperandInfo, PhysReg, RegFile, feature, reg};

impl Encoder {
    pub(super) fn register_misfit(
        &self,
        inst: &Inst,
        index: usize,
        info: OperandInfo,
        reg: PhysReg,
    ) -> Option<String> {
        let (gpu, opcode) = (self.gpu.name, inst.opcode);
        let name = || {
            let mut name = String::new();
            let _ = write_register(&mut name, reg);
            name
        };
        if !self.has_register(reg) {
            return Some(format!("{gpu} has no register {}", name()));
        }
        let is_vector = inst.operands[index].is_vector();
        let is_paired = is_vector && reg.bits() > 32 && self.target.has(feature::VGPR_ALIGN2);
        if is_paired && reg.number() % 2 == 1 {
            return Some(format!("on {gpu}, {} must start at an even register", name()));
        }
        let fits = match reg {
            reg::LDS_DIRECT => takes_lds_direct(inst, info) && inst.held_bits(index) & VECTOR != 0,
            _ if is_read_only(reg) => info.ty().is_source() && inst.held_bits(index) >> 7 != 0,
            // A GPU's real opcode may hold less than the pseudo that stands for all of them.
            _ if opcode.is(Kind::BUFFER) => {
                self.target.class_of(info).is_none_or(|class| class.contains(reg))
            }
            _ if is_vector => {
                reg.bits() <= 32 || self.target.has(feature::DPP_64BIT) || !inst.is_dpp()
            }
            _ if opcode.is(Kind::SDWA) && info.name() == Some(OpName::Sdst) => {
                inst.held_bits(index) != 0 || reg == self.target.vcc()
            }
            // On gfx11 the register of such a wait is not read.
            _ if opcode.is(Kind::SOPK) && self.target.generation() == Generation::Gfx11 => {
                reg == reg::SGPR_NULL || opcode.meaning() != Some(&Meaning::Inert)
            }
            _ => true,
        };
        if !fits {
            return Some(format!(
                "on {gpu}, `{}` cannot be {}",
                self.operand_name(inst, index),
                name()
            ));
        }
        (!is_vector).then(|| self.dpp_misfit(inst, info)).flatten()
    }

    pub(crate) fn has_register(&self, reg: PhysReg) -> bool {
        use Generation::*;
        let generation = self.target.generation();
        let end = || reg.number() + reg.dwords().max(1);
        let is_any = |regs: &[PhysReg]| regs.iter().any(|other| other.overlaps(reg));
        match reg.file() {
            RegFile::Vgpr => end() <= 256,
            RegFile::Agpr => self.target.has(feature::MAI_INSTS),
            RegFile::Sgpr => match generation {
                Gfx6 | Gfx7 => end() <= 104,
                Gfx8 | Gfx9 => end() <= 102,
                _ => true,
            },
            RegFile::Ttmp => generation >= Gfx9 || end() <= 12,
            // LLVM defines it only to complete a pair.
            _ if reg == reg::SGPR_NULL_HI => false,
            _ if is_any(&[reg::VCC, reg::EXEC, reg::M0, reg::SRC_SCC]) => true,
            _ if is_any(&[reg::SGPR_NULL64, reg::SGPR_NULL128, reg::SGPR_NULL256]) => {
                generation >= Gfx10
            }
            _ if is_any(&[reg::FLAT_SCR]) => (Gfx7..=Gfx9).contains(&generation),
            _ if is_any(&[reg::TBA, reg::TMA]) => generation < Gfx9,
            _ if is_any(&[reg::SRC_VCCZ, reg::SRC_EXECZ]) => generation < Gfx11,
            _ if is_any(&[reg::XNACK_MASK]) => {
                generation < Gfx10 && self.target.has(feature::XNACK_SUPPORT)
            }
            _ if is_any(&[reg::SRC_SHARED_BASE, reg::SRC_SHARED_LIMIT]) => generation >= Gfx9,
            _ if is_any(&[reg::SRC_PRIVATE_BASE, reg::SRC_PRIVATE_LIMIT]) => generation >= Gfx9,
            _ if reg == reg::SRC_POPS_EXITING_WAVE_ID => matches!(generation, Gfx9 | Gfx10),
            _ if reg == reg::LDS_DIRECT => {
                generation < Gfx11 && !self.target.has(feature::GFX90A_INSTS)
            }
            _ => false,
        }
    }

    /// For a source that is not a vector register.
    pub(super) fn dpp_misfit(&self, inst: &Inst, info: OperandInfo) -> Option<String> {
        let name = info.name()?;
        let must_be_vector = name == OpName::Src0
            || name == OpName::Src1 && !self.target.has(feature::DPP_SRC1_SGPR);
        (must_be_vector && inst.is_dpp())
            .then(|| format!("with DPP, `{}` must be a VGPR on {}", name.name(), self.gpu.name))
    }
}

/// Such as `src_scc`. Their codes need the eight bits that only a source's field has.
fn is_read_only(reg: PhysReg) -> bool {
    reg.file() == RegFile::Special && reg.encoding() & 0x80 != 0
}

/// In an opcode with reversed sources, the first that is written is the hardware's second.
fn takes_lds_direct(inst: &Inst, info: OperandInfo) -> bool {
    info.name() == Some(OpName::Src0)
        && !inst.opcode.is(Kind::SDWA)
        && !inst.opcode.alu().is_some_and(|alu| alu.reversed)
}
