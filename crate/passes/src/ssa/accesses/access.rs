//! An access that could be part of a wider one.

use smallvec::SmallVec;
use wavemir_isa::{Generation, Kind, OpName, Opcode, OpcodeMap, SubReg, op, reg};
use wavemir_mir::{Function, InstId, Operand, Ruling, Value, ensure};

use super::formats::Format;

/// For LDS: an access to one element, and those to two that count in elements and in 64 of them.
#[rustfmt::skip]
pub const TWO_ELEMENTS: [[Opcode; 3]; 8] = [
    [op::DS_READ_B32, op::DS_READ2_B32, op::DS_READ2ST64_B32],
    [op::DS_READ_B64, op::DS_READ2_B64, op::DS_READ2ST64_B64],
    [op::DS_WRITE_B32, op::DS_WRITE2_B32, op::DS_WRITE2ST64_B32],
    [op::DS_WRITE_B64, op::DS_WRITE2_B64, op::DS_WRITE2ST64_B64],
    [op::DS_READ_B32_gfx9, op::DS_READ2_B32_gfx9, op::DS_READ2ST64_B32_gfx9],
    [op::DS_READ_B64_gfx9, op::DS_READ2_B64_gfx9, op::DS_READ2ST64_B64_gfx9],
    [op::DS_WRITE_B32_gfx9, op::DS_WRITE2_B32_gfx9, op::DS_WRITE2ST64_B32_gfx9],
    [op::DS_WRITE_B64_gfx9, op::DS_WRITE2_B64_gfx9, op::DS_WRITE2ST64_B64_gfx9],
];

/// In the cache policy of gfx1250: the offset register counts in elements of the access's size.
const SCALES_OFFSET: i64 = 1 << 11;

#[derive(Clone, Copy)]
pub struct Access {
    pub inst: InstId,
    /// Its place in the block.
    pub order: usize,
    pub offset: i64,
    pub dwords: u32,
    /// What one register's worth of data adds to the offset.
    pub step: i64,
}

/// Equal for accesses that differ only in their offsets and widths.
#[derive(PartialEq, Eq, Hash)]
pub struct Base {
    format: u64,
    is_store: bool,
    operands: SmallVec<[(Value, SubReg); 4]>,
}

/// The name of the operand that it loads or stores.
pub fn data_name(opcode: Opcode) -> Option<OpName> {
    use OpName::*;
    [Vdst, Vdata, Data0, Sdst].into_iter().find(|&name| opcode.has_operand(name))
}

pub fn dwords_of(f: &Function, opcode: Opcode) -> Option<u32> {
    Some(f.target.operand_class(opcode, opcode.index_of(data_name(opcode)?)?)?.dwords())
}

impl Access {
    pub fn of(f: &Function, id: InstId, order: usize) -> Ruling<Self> {
        const NO_WIDER: &str = "its opcode has no wider form to merge into";
        let inst = &f[id];
        let can_widen = match inst.is(Kind::DS) {
            true => TWO_ELEMENTS.iter().any(|row| row[0] == inst.opcode),
            false => {
                (inst.may_load() || inst.may_store()) && inst.opcode.map(OpcodeMap::Wider).is_some()
            }
        };
        ensure(can_widen, NO_WIDER)?;
        let is_special =
            [OpName::Swz, OpName::Gds, OpName::Tfe, OpName::Lwe].map(|it| inst.is_set(it));
        let is_scaled = inst.named_imm(OpName::Cpol).is_some_and(|it| it & SCALES_OFFSET != 0);
        ensure(!is_special.contains(&true), "it sets `swz`, `gds`, `tfe` or `lwe`")?;
        ensure(!is_scaled, "its offset is scaled by its size")?;
        let step = match inst.named_imm(OpName::Format) {
            Some(format) => {
                Format::of(&f.target, format).ok_or("its format has no wider relatives")?.bytes
            }
            None if inst.is(Kind::SMEM) && f.target.generation() <= Generation::Gfx7 => 1,
            None => 4,
        };
        let offset = if inst.is(Kind::IMAGE) { Some(0) } else { inst.named_imm(OpName::Offset) };
        let offset = offset
            .filter(|&it| i32::try_from(it).is_ok())
            .ok_or("it has no constant offset of 32 bits")?;
        Ok(Self {
            inst: id,
            order,
            offset,
            dwords: dwords_of(f, inst.opcode).ok_or(NO_WIDER)?,
            step,
        })
    }

    pub fn data(&self, f: &Function) -> Operand {
        f[self.inst][data_name(f[self.inst].opcode).expect("it has a width")]
    }

    pub fn base(&self, f: &Function) -> Ruling<Base> {
        let inst = &f[self.inst];
        let data = data_name(inst.opcode);
        let is_address = |name, operand: &Operand| {
            name != data && (!operand.is_imm() || name == Some(OpName::Soffset))
        };
        let named = inst.opcode.operands().map(|info| info.name()).zip(inst.explicit());
        let parts = named.filter(|&(name, operand)| is_address(name, operand)).map(|(_, it)| {
            let is_steady = it.is_imm() || it.virt().is_some() || it.is(reg::SGPR_NULL);
            is_steady.then_some((it.value(), it.sub))
        });
        let formats = Kind::DS | Kind::SMEM | Kind::MUBUF | Kind::MTBUF | Kind::FLAT | Kind::IMAGE;
        let format = (inst.opcode.kind() & formats).bits();
        let operands = parts
            .collect::<Option<_>>()
            .ok_or("part of its address is a stack slot, a symbol or a physical register")?;
        Ok(Base { format, is_store: inst.may_store(), operands })
    }
}
