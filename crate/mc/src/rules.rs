//! Rules of the hardware that span several operands of one instruction.

use crate::encoder::Encoder;
use crate::fit::Misfit;
use crate::inst::{Inst, Operand};
use crate::modifiers::{OP_SEL, OP_SEL_HI};
use smallvec::SmallVec;
use std::ops::RangeInclusive;
use wavemir_isa::constant::LITERAL;
use wavemir_isa::{
    Generation, Image, Kind, Meaning, OpName, Opcode, OperandInfo, Operation, PhysReg, RegFile,
    Trait, feature, op, reg,
};

const ROW_NEWBCAST: RangeInclusive<i64> = 0x150..=0x15f;
const MULTISAMPLED: RangeInclusive<i64> = 6..=7;

fn broken(operand: usize, message: impl Into<String>) -> Option<Misfit> {
    Some(Misfit { operand, message: message.into() })
}

impl Inst {
    fn register(&self, name: OpName) -> Option<(usize, PhysReg)> {
        let index = self.opcode.index_of(name)?;
        if let Operand::Reg(reg) = self.operands[index] { Some((index, reg)) } else { None }
    }
}

impl Encoder {
    /// Whether the operand has a bit for each lane, and so is as wide as the wave.
    pub(crate) fn is_lane_mask(&self, opcode: Opcode, info: OperandInfo) -> bool {
        let class = self.target.class_of(info).filter(|_| opcode.is(Kind::VALU));
        class == Some(self.target.wave_mask_class())
            || class == Some(self.target.bool_class()) && info.name() == Some(OpName::Sdst)
    }

    pub(crate) fn broken_rule(&self, inst: &Inst) -> Option<Misfit> {
        let opcode = inst.opcode;
        if opcode.is(Kind::VALU) && !opcode.is(Kind::LDSDIR | Kind::VINTRP) {
            return (self.sdwa_rule(inst))
                .or_else(|| self.bus_rule(inst))
                .or_else(|| self.bank_rule(inst))
                .or_else(|| self.matrix_rule(inst))
                .or_else(|| self.dot_rule(inst))
                .or_else(|| self.wide_dpp_rule(inst));
        }
        image_rule(inst).or_else(|| lds_offset_rule(inst)).or_else(|| data_file_rule(self, inst))
    }

    fn sdwa_rule(&self, inst: &Inst) -> Option<Misfit> {
        let is_relative = || {
            inst.opcode.alu().is_some_and(|alu| {
                matches!(alu.operation, Operation::Movrels | Operation::Movrelsd)
            })
        };
        if !inst.opcode.is(Kind::SDWA) || self.target.has(feature::SDWA_SCALAR) && !is_relative() {
            return None;
        }
        let mut sources =
            [OpName::Src0, OpName::Src1].into_iter().filter_map(|it| inst.opcode.index_of(it));
        let index = sources.find(|&index| !inst.operands[index].is_vector())?;
        broken(index, format!("with SDWA, this source must be a VGPR on {}", self.gpu.name))
    }

    /// A vector instruction reads its SGPRs and its literal through one narrow bus.
    fn bus_rule(&self, inst: &Inst) -> Option<Misfit> {
        use OpName::*;
        let opcode = inst.opcode;
        let implicit =
            opcode.implicit_uses().find(|reg| [reg::VCC, reg::VCC_LO, reg::M0].contains(reg));
        let mut registers: SmallVec<[PhysReg; 4]> = implicit.into_iter().collect();
        // A literal counts once for each width at which it is read.
        let mut literal_widths = u32::from(opcode.has_operand(Imm));
        let mut limit = None;
        for (index, info) in opcode.operands().enumerate() {
            if !matches!(info.name(), Some(Src0 | Src1 | Src2 | Src0X | Src0Y)) {
                continue;
            }
            match (&inst.operands[index], info.ty().source_type()) {
                (value, _) if value.is_vector() => continue,
                (&Operand::Reg(reg::SGPR_NULL | reg::SGPR_NULL64 | reg::LDS_DIRECT), _) => continue,
                (&Operand::Reg(reg), _) if !registers.contains(&reg) => registers.push(reg),
                (_, Some(ty)) if self.code_of(inst, index) == LITERAL => {
                    literal_widths |= if ty.element_bits() == 64 { 2 } else { 1 };
                }
                _ => continue,
            }
            let limit = *limit.get_or_insert_with(|| self.bus_limit(inst));
            if registers.len() + literal_widths.count_ones() as usize > limit {
                let (gpu, values) = (self.gpu.name, ["one scalar value", "two scalar values"]);
                return broken(
                    index,
                    format!(
                        "on {gpu} this instruction may read {}, counting SGPRs and literals",
                        values[limit - 1]
                    ),
                );
            }
        }
        None
    }

    fn bus_limit(&self, inst: &Inst) -> usize {
        let operation = inst.opcode.alu().map(|alu| alu.operation);
        if self.target.generation() < Generation::Gfx10 {
            // A lane is selected apart from the bus.
            let is_lane_write = operation == Some(Operation::Writelane);
            return 1 + usize::from(
                is_lane_write && matches!(inst.register(OpName::Src1), Some((_, reg::M0))),
            );
        }
        let is_shift =
            matches!(operation, Some(Operation::Lshl | Operation::Lshr | Operation::Ashr));
        let is_wide = inst.register(OpName::Vdst).is_some_and(|(_, reg)| reg.dwords() == 2);
        if is_shift && is_wide { 1 } else { 2 }
    }

    /// The halves of a dual instruction must not meet in a bank of VGPRs.
    fn bank_rule(&self, inst: &Inst) -> Option<Misfit> {
        use OpName::*;
        let &Meaning::Dual { x, y } = inst.opcode.meaning()? else { return None };
        let is_gfx12 = self.target.generation() >= Generation::Gfx12;
        // From gfx12, the second of two moves reads through the port of a third source.
        let are_moves = is_gfx12 && [x, y] == [op::V_MOV_B32_e32; 2];
        // `v_fmamk_f32` reads its register as a third source, as one that accumulates reads its result.
        let ports = |half: Opcode, [result, first, second, third]: [OpName; 4]| {
            let vgpr = |name| inst.register(name).filter(|(_, reg)| reg.file() == RegFile::Vgpr);
            match half {
                op::V_FMAMK_F32 => [vgpr(result), vgpr(first), None, vgpr(second)],
                _ => [vgpr(result), vgpr(first), vgpr(second), vgpr(third)],
            }
        };
        let pairs = ports(x, [VdstX, Src0X, Vsrc1X, Src2X])
            .into_iter()
            .zip(ports(y, [VdstY, Src0Y, Vsrc1Y, Src2Y]));
        let mut checked = pairs.zip([2, 4, 4, 2]).enumerate().take(if are_moves { 1 } else { 4 });
        checked.find_map(|(port, ((first, second), banks))| {
            let ((_, first), (index, second)) = first.zip(second)?;
            if first.number() % banks != second.number() % banks {
                return None;
            }
            broken(
                index,
                match port {
                    0 => "one result must be an even VGPR, and the other an odd one".into(),
                    _ => format!(
                        "this source is in the same one of {banks} VGPR banks as the other half's"
                    ),
                },
            )
        })
    }

    fn matrix_rule(&self, inst: &Inst) -> Option<Misfit> {
        let (opcode, gpu) = (inst.opcode, self.gpu.name);
        if !opcode.is(Kind::MAI) {
            return None;
        }
        let Some(addend) = opcode.index_of(OpName::Src2) else {
            let (index, source) = inst.register(OpName::Src0)?;
            let is_scalar = !matches!(source.file(), RegFile::Vgpr | RegFile::Agpr);
            let is_refused = is_scalar && !self.target.has(feature::GFX90A_INSTS);
            return is_refused.then(|| {
                broken(index, format!("on {gpu}, an AGPR is written from a VGPR or a constant"))
            })?;
        };
        match (&inst.operands[0], &inst.operands[addend]) {
            (_, Operand::Imm(_)) if self.target.has(feature::MFMA_INLINE_LITERAL_BUG) => {
                broken(addend, format!("on {gpu}, the addend cannot be a constant"))
            }
            (&Operand::Reg(result), &Operand::Reg(source))
                if result != source
                    && result.overlaps(source)
                    && result.dwords() > 4
                    && !opcode.has(Trait::MATRIX_FORMATS) =>
            {
                broken(addend, "the addend must be the result, or apart from it")
            }
            _ => None,
        }
    }

    fn dot_rule(&self, inst: &Inst) -> Option<Misfit> {
        let opcode = inst.opcode;
        if !(opcode.is(Kind::DOT)
            && opcode.has_operand(OpName::OpSelHi)
            && self.target.has(feature::GFX940_INSTS))
        {
            return None;
        }
        let names = [OpName::Src0Modifiers, OpName::Src1Modifiers, OpName::Src2Modifiers];
        let mut modifiers = names.into_iter().filter_map(|name| opcode.index_of(name));
        let index = modifiers.find(|&index| inst.imm(index) & (OP_SEL | OP_SEL_HI) != OP_SEL_HI)?;
        broken(index, format!("on {}, a dot product has no `op_sel` or `op_sel_hi`", self.gpu.name))
    }

    fn wide_dpp_rule(&self, inst: &Inst) -> Option<Misfit> {
        let index = inst.opcode.index_of(OpName::DppCtrl)?;
        let is_wide = |value: &Operand| {
            value.is_vector() && matches!(value, Operand::Reg(reg) if reg.bits() == 64)
        };
        let is_refused = self.target.has(feature::DPP_64BIT)
            && !ROW_NEWBCAST.contains(&inst.imm(index))
            && inst.operands.iter().any(is_wide);
        is_refused.then(|| {
            broken(
                index,
                format!("on {}, 64-bit operands have no DPP but `row_newbcast`", self.gpu.name),
            )
        })?
    }
}

fn image_rule(inst: &Inst) -> Option<Misfit> {
    let (opcode, index) = (inst.opcode, inst.opcode.index_of(OpName::Dmask)?);
    let mask = inst.imm(index);
    if opcode.image().contains(Image::ATOMIC) && !matches!(mask, 1 | 3 | 15) {
        return broken(index, "an atomic's `dmask` is 0x1, 0x3 or 0xf");
    }
    if opcode.is(Kind::GATHER4) && mask.count_ones() != 1 {
        return broken(index, "a gather's `dmask` has one bit");
    }
    let dim = opcode.index_of(OpName::Dim).filter(|_| opcode.image().contains(Image::MSAA))?;
    (!MULTISAMPLED.contains(&inst.imm(dim)))
        .then(|| broken(dim, "this needs a multisampled `dim`"))?
}

fn lds_offset_rule(inst: &Inst) -> Option<Misfit> {
    let index = inst.opcode.index_of(OpName::Offset).filter(|_| inst.opcode.is(Kind::DS))?;
    (inst.imm(index) < 0).then(|| broken(index, "an offset into LDS cannot be negative"))?
}

/// One bit makes all of a memory instruction's data AGPRs.
fn data_file_rule(encoder: &Encoder, inst: &Inst) -> Option<Misfit> {
    let names = [OpName::Vdst, OpName::Vdata, OpName::Data0, OpName::Data1];
    let mut data = names.into_iter().filter_map(|name| inst.register(name));
    let (index, first) = data.next()?;
    if first.file() == RegFile::Agpr && !encoder.target.has(feature::GFX90A_INSTS) {
        return broken(index, "memory instructions take AGPRs only from gfx90a");
    }
    let (index, _) = data.find(|(_, reg)| reg.file() != first.file())?;
    broken(index, "the data and the result must all be VGPRs, or all AGPRs")
}
