//! One decoded instruction as MIR writes it.

use std::fmt::Write;

use wavemir_isa::{Generation, Kind, OpName, Opcode, OperandType, Target, Trait, ValueType, op};
use wavemir_mc::{self as mc, Decoded};
use wavemir_mir::{
    At, Cursor, Function, InstId, MemFlags, MemOperand, NewInst, Operand, Pointer, Type, Value,
    address_space,
};

use crate::pseudos::Pseudos;

const PRESERVE_UNUSED: i64 = 2;
/// The modes of `s_set_gpr_idx_on` that make a move read, or write, through an index.
const INDEXED_SOURCE: i64 = 1;
const INDEXED_RESULT: i64 = 8;
const HAS_SIDE_EFFECTS: i64 = 1;

/// An instruction that is not in a block yet.
pub(crate) struct Item {
    pub offset: u64,
    pub new: NewInst,
    /// Where it may jump to: the offset, and the operand that is to name the block.
    pub jump: Option<(u64, Option<usize>)>,
}

/// One for each piece of `code`, whose offsets count in `section`.
pub(crate) fn items(
    f: &mut Function,
    pseudos: &Pseudos,
    section: &[u8],
    code: &[Decoded],
) -> Vec<Item> {
    let mut indexing = 0;
    let item = |piece: &Decoded| {
        let (offset, branch) = (piece.offset, piece.branch());
        let opcode = piece.inst.as_ref().map(|inst| match (pseudos.opcode(inst), indexing) {
            (op::V_MOV_B32_e32, INDEXED_SOURCE) => op::V_MOV_B32_indirect_read,
            (op::V_MOV_B32_e32, INDEXED_RESULT) => op::V_MOV_B32_indirect_write,
            (opcode, _) => opcode,
        });
        // MIR has no form for a relative call, nor for the jumps that keep a stack of masks.
        let opcode = opcode.filter(|opcode| branch.is_none() || opcode.has(Trait::BRANCH));
        let Some((opcode, inst)) = opcode.zip(piece.inst.as_ref()) else {
            return opaque(f, section, piece);
        };
        let new = translate(&f.target, opcode, inst);
        if matches!(opcode, op::S_SET_GPR_IDX_ON | op::S_SET_GPR_IDX_MODE | op::S_SET_GPR_IDX_OFF) {
            indexing = new.operands.last().and_then(Operand::imm).unwrap_or(0);
        }
        Item { offset, new, jump: branch.map(|(operand, to)| (to, Some(operand))) }
    };
    code.iter().map(item).collect()
}

/// The bytes alone, as inline assembly.
pub(crate) fn opaque(f: &mut Function, section: &[u8], piece: &Decoded) -> Item {
    let mut text = String::from(".byte ");
    for byte in &section[piece.offset as usize..piece.end() as usize] {
        let _ = write!(text, "{byte:#04x},");
    }
    let name = f.intern(text.trim_end_matches(','));
    let new = NewInst::new(op::INLINEASM).operand(Value::External { name, offset: 0 });
    Item { offset: piece.offset, new: new.imm(HAS_SIDE_EFFECTS), jump: None }
}

fn translate(target: &Target, opcode: Opcode, inst: &mc::Inst) -> NewInst {
    let mut new = NewInst::new(opcode).location(None);
    for (index, info) in opcode.operands().enumerate() {
        new = match inst.operands()[info.tied_to().unwrap_or(index)] {
            mc::Operand::Reg(reg) if index < opcode.def_count() => new.def(reg),
            mc::Operand::Reg(reg) => new.reg(reg),
            mc::Operand::Imm(value) => new.imm(signed(opcode, info.ty(), value)),
            mc::Operand::Literal(word) => new.imm(match info.ty().source_type() {
                Some(ValueType::F64) => i64::from(word) << 32,
                _ => signed(opcode, info.ty(), word.into()),
            }),
            _ => new.imm(0),
        };
    }
    new.memory(access(target, opcode).as_slice())
}

/// MIR writes a constant with its sign, where the hardware extends that or reads no more bits.
fn signed(opcode: Opcode, ty: OperandType, value: i64) -> i64 {
    use op::*;
    let is_unsigned = matches!(
        opcode,
        S_CMPK_EQ_U32
            | S_CMPK_LG_U32
            | S_CMPK_GT_U32
            | S_CMPK_GE_U32
            | S_CMPK_LT_U32
            | S_CMPK_LE_U32
            | S_GETREG_B32
    );
    match ty.source_type() {
        Some(ValueType::I64 | ValueType::F64 | ValueType::V2I32 | ValueType::V2F32) => value,
        Some(_) => (value as i32).into(),
        None if ty == OperandType::Literal(32) => value,
        None if opcode.is(Kind::SOPK) && !is_unsigned => match value {
            0x8000..=0xffff => (value as i16).into(),
            _ => value,
        },
        None => value,
    }
}

/// Machine code does not say where a pointer leads. An image is never in LDS. Before gfx9 FLAT is
/// the usual way to global memory, and is taken for that; later it may reach anything.
fn access(target: &Target, opcode: Opcode) -> Option<MemOperand> {
    let mut flags = MemFlags::empty();
    flags.set(MemFlags::LOAD, opcode.has(Trait::MAY_LOAD));
    flags.set(MemFlags::STORE, opcode.has(Trait::MAY_STORE));
    let is_global =
        opcode.is(Kind::IMAGE) || opcode.is(Kind::FLAT) && target.generation() < Generation::Gfx9;
    // Passes must not take it for a plain access, which they may move.
    let flags = Some(flags | MemFlags::VOLATILE).filter(|_| is_global && !flags.is_empty())?;
    let sized = MemOperand::new(flags, Type::scalar(8), Pointer::Unknown, 1, address_space::GLOBAL);
    Some(MemOperand { ty: None, ..sized })
}

/// Inserts it with the implicit operands that its opcode does not declare.
pub(crate) fn insert(f: &mut Cursor<'_>, at: At, new: NewInst) -> InstId {
    let id = f.insert(at, new);
    f.narrow_implicit_vcc(id);
    if f[id].named_imm(OpName::DstUnused) == Some(PRESERVE_UNUSED)
        && let Some(&result) = f[id].named(OpName::Vdst)
        && let Some(reg) = result.reg()
    {
        let old = f.add_operand(id, Operand::implicit_read(reg).with_sub(result.sub));
        f.tie_to_result(old);
    }
    id
}
