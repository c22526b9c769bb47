//! Gives an instruction its SDWA form, with the selections of the patterns around it.

use wavemir_isa::{Kind, OpName, Opcode, OpcodeMap, class, feature, op, reg};
use wavemir_mir::{
    Clause, Cursor, Function, Inst, InstId, NewInst, Operand, Reason, Reg, RegFlags, Ruling, ensure,
};
use wavemir_target::classes::{is_sgpr_operand, is_vgpr_operand};

use super::patterns::{Field, PRESERVED, Pattern, Role, ZEROED};

const SELECTS: Reason = Reason::new(
    "In its SDWA form it selects part of a register itself, as a shift, a mask or an OR did for it.",
)
.adds(RegFlags::IMPLICIT, "The bytes that it does not write are those of {reg}.")
.removes(RegFlags::KILL, "An instruction that becomes SDWA keeps no kill flag.");
const TAKEN_OVER: Reason =
    Reason::new("The instruction that made its source now puts that into place itself.")
        .overriding();
const NEEDS_VGPR: Reason = Reason::new(
    "As in llc, an SDWA instruction is given no constant, and at most one scalar, so this puts its operand into a VGPR.",
);

pub struct SourceNames {
    pub value: OpName,
    modifiers: OpName,
    pub field: OpName,
}

pub const SOURCES: [SourceNames; 2] = [
    SourceNames { value: OpName::Src0, modifiers: OpName::Src0Modifiers, field: OpName::Src0Sel },
    SourceNames { value: OpName::Src1, modifiers: OpName::Src1Modifiers, field: OpName::Src1Sel },
];

const NEGATE_AND_ABSOLUTE: i64 = 3;
const SIGN_EXTEND: i64 = 16;
const NO_FORM: &str = "{related} has no SDWA form on this GPU";

/// If the GPU has such a form that can hold the instruction's operands.
pub fn sdwa_opcode(f: &Function, id: InstId) -> Ruling<Opcode> {
    let (inst, target) = (&f[id], &f.target);
    let about = |text| Clause::about(text, id);
    ensure(!inst.is_bundled, about("{related} is in a bundle"))?;
    if inst.is(Kind::SDWA) {
        return Ok(inst.opcode);
    }
    let short = inst.opcode.map(OpcodeMap::VOPe32).unwrap_or(inst.opcode);
    let opcode = target
        .mapped(short, OpcodeMap::SDWAOp)
        .filter(|_| target.real_opcode(short).is_some())
        .ok_or(about(NO_FORM))?;
    let holds_results = match inst.named(OpName::Sdst) {
        _ if opcode.has_operand(OpName::Vdst) => !inst.opcode.has_operand(OpName::Sdst),
        Some(mask) if !target.has(feature::SDWA_SDST) && !mask.is(target.vcc()) => false,
        _ => target.has(feature::SDWA_OUT_MODS_VOPC) || !inst.is_set(OpName::Clamp),
    };
    let holds_source = |names: &SourceNames| {
        inst.named(names.value).is_none_or(|it| it.is_reg() || it.is_imm())
            && inst.named_imm(names.modifiers).is_none_or(|it| it & !NEGATE_AND_ABSOLUTE == 0)
    };
    let holds_third = !inst.opcode.has_operand(OpName::Src2)
        || opcode.has_operand(OpName::Src2)
            && target.has(feature::SDWA_MAV)
            && !inst.is_set(OpName::Src2Modifiers);
    let holds_scale = target.has(feature::SDWA_OMOD) && opcode.has_operand(OpName::Omod);
    ensure(
        holds_results,
        about("the SDWA form of {related} cannot write its lane mask as it does"),
    )?;
    ensure(
        holds_third,
        about("the SDWA form of {related} cannot hold its third source on this GPU"),
    )?;
    ensure(
        SOURCES.iter().all(holds_source),
        about("the SDWA form of {related} cannot hold one of its sources, or a modifier of that"),
    )?;
    ensure(
        holds_scale || !inst.is_set(OpName::Omod),
        about("the SDWA form of {related} has no output modifier on this GPU"),
    )?;
    Ok(opcode)
}

/// Whether [`convert`] would take the pattern in.
pub fn check(f: &Function, id: InstId, pattern: &Pattern) -> Ruling {
    let draft = Draft::of(f, &f[id], sdwa_opcode(f, id)?);
    let taken = draft.ok_or(Clause::about(NO_FORM, id))?.take(&f[id], pattern);
    let obstacle = match pattern.role {
        Role::Selects { .. } => {
            "the operand in which {related} reads it cannot select and extend that part"
        }
        _ => "{related} cannot write its result into that part alone",
    };
    taken.ok_or(Clause::about(obstacle, id))
}

/// The operands of the SDWA form, before it is written.
struct Draft {
    opcode: Opcode,
    operands: Vec<Operand>,
    /// Where the bytes that it does not write come from.
    preserved: Option<Operand>,
}

impl Draft {
    fn of(f: &Function, inst: &Inst, opcode: Opcode) -> Option<Self> {
        let unstated = |name| match name {
            OpName::Sdst => Operand::write(f.target.vcc()),
            OpName::DstSel | OpName::Src0Sel | OpName::Src1Sel => {
                Operand::immediate(Field::WHOLE.code())
            }
            _ => Operand::immediate(0),
        };
        let operand = |name| Some(inst.named(name).copied().unwrap_or_else(|| unstated(name)));
        let is_preserving = inst.named_imm(OpName::DstUnused) == Some(PRESERVED);
        let tied = inst.result_if_any().and_then(|it| it.tied_to()).filter(|_| is_preserving);
        let operands = NewInst::by_names(opcode, &operand)?.operands;
        Some(Self { opcode, operands, preserved: tied.map(|index| inst[index]) })
    }

    fn named(&mut self, name: OpName) -> Option<&mut Operand> {
        self.operands.get_mut(self.opcode.index_of(name)?)
    }

    fn set(&mut self, name: OpName, number: i64) -> Option<()> {
        self.named(name).map(|operand| *operand = Operand::immediate(number))
    }

    /// `None` if the pattern cannot be taken in.
    fn take(&mut self, inst: &Inst, pattern: &Pattern) -> Option<()> {
        match pattern.role {
            Role::Selects { is_signed, .. } => self.select(inst, pattern, is_signed),
            _ => self.place(inst, pattern),
        }
    }

    fn select(&mut self, inst: &Inst, pattern: &Pattern, is_signed: bool) -> Option<()> {
        let source = pattern.source.without(RegFlags::KILL);
        let is_it = |operand: &Operand| operand.reg() == pattern.result.reg();
        let Some(names) =
            SOURCES.iter().find(|names| self.named(names.value).is_some_and(|it| is_it(it)))
        else {
            // The high half is overwritten, so it need not be masked off.
            let is_needless =
                pattern.field == Field::LOW && Field::of(inst, OpName::DstSel) == Field::HIGH;
            return self
                .preserved
                .as_mut()
                .filter(|it| is_needless && is_it(it))
                .map(|it| *it = source);
        };
        let (own, index) = (Field::of(inst, names.field), self.opcode.index_of(names.value)?);
        let mut modifiers = self.named(names.modifiers)?.imm()?;
        // The conversions of 8-bit floats give the selection another meaning.
        let is_usual =
            self.opcode.has_operand(OpName::DstSel) || self.opcode.has_operand(OpName::Sdst);
        if own == Field::WHOLE {
            pattern.extends_as(self.opcode.operand(index)?.ty().source_type()).then_some(())?;
            modifiers = modifiers & !SIGN_EXTEND | if is_signed { SIGN_EXTEND } else { 0 };
        }
        self.set(names.field, pattern.field.narrowed(own).filter(|_| is_usual)?.code())?;
        self.operands[index] = source;
        self.set(names.modifiers, modifiers)
    }

    fn place(&mut self, inst: &Inst, pattern: &Pattern) -> Option<()> {
        // A multiply-add reads its result too.
        (!self.opcode.has_operand(OpName::Src2)).then_some(())?;
        let (field, rest) = match pattern.role {
            Role::Joins(_) => (pattern.field, PRESERVED),
            _ => (pattern.field.narrowed(Field::of(inst, OpName::DstSel))?, ZEROED),
        };
        self.set(OpName::DstSel, field.code())?;
        self.set(OpName::DstUnused, rest)?;
        *self.named(OpName::Vdst)? = pattern.result;
        self.preserved = if let Role::Joins(other) = pattern.role { Some(other) } else { None };
        Some(())
    }
}

/// Gives the registers that the new instruction names after its result. `None` if no pattern suits.
pub fn convert(f: &mut Cursor<'_>, id: InstId, patterns: &[Pattern]) -> Option<Vec<Reg>> {
    let inst = f[id].clone();
    let mut draft = Draft::of(f, &inst, sdwa_opcode(f, id).ok()?)?;
    let taken = patterns.iter().filter(|pattern| draft.take(&inst, pattern).is_some());
    let taken: Vec<_> = taken.collect();
    taken.first()?;
    let before = taken.iter().find(|it| matches!(it.role, Role::Joins(_))).map_or(id, |it| it.inst);
    let kept =
        draft.preserved.and_then(|it| Some(Operand::implicit_read(it.reg()?).with_sub(it.sub)));
    let after_result = draft.operands[1..].iter().chain(&kept).filter_map(Operand::reg);
    let implicit = inst.implicit().iter().filter_map(Operand::reg);
    let named = after_result.chain(implicit).collect();
    draft.operands.iter_mut().for_each(|operand| *operand = operand.without(RegFlags::KILL));
    move_scalars_to_vgprs(&mut f.because(&NEEDS_VGPR), &mut draft, before);
    let new = NewInst::new(draft.opcode).operands(draft.operands).operands(kept).like(&inst);
    let mut f = f.because(&SELECTS);
    let new = f.insert_before(before, new.replacing(id));
    f.narrow_implicit_vcc(new);
    if kept.is_some() {
        f.tie_to_result(f.sites(new).next_back()?);
    }
    f.erase(id);
    for pattern in taken.iter().filter(|it| !matches!(it.role, Role::Selects { .. })) {
        f.because(&TAKEN_OVER).erase(pattern.inst);
    }
    Some(named)
}

fn move_scalars_to_vgprs(f: &mut Cursor<'_>, draft: &mut Draft, before: InstId) {
    let opcode = draft.opcode;
    let is_bus_taken =
        opcode.implicit_uses().any(|it| it == reg::VCC) && f.target.constant_bus_limit(opcode) == 1;
    let mut takes_sgpr = f.target.has(feature::SDWA_SCALAR) && !is_bus_taken;
    for names in &SOURCES {
        let Some(operand) = draft.named(names.value).filter(|it| !is_vgpr_operand(f, it)) else {
            continue;
        };
        if !(is_sgpr_operand(f, operand) && std::mem::take(&mut takes_sgpr)) {
            let copy = f.new_vreg(class::VGPR_32);
            f.insert_before(before, NewInst::new(op::V_MOV_B32_e32).def(copy).operand(*operand));
            *operand = Operand::read(copy);
        }
    }
}
