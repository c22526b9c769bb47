//! The shifts, masks and ORs that only select or place a byte or a half, and who could do that instead.

use wavemir_analysis::Loops;
use wavemir_isa::{Kind, OpName, Opcode, ValueType, op, reg};
use wavemir_mir::{Clause, Function, Inst, InstId, Operand, Ruling, Site, ensure};
use wavemir_target::classes::is_sgpr_operand;

use super::convert::{self, SOURCES};

/// Some bytes of a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Field {
    start: u8,
    bytes: u8,
}

const fn field(start: u8, bytes: u8) -> Field {
    Field { start, bytes }
}

/// By their numbers in an operand.
const FIELDS: [Field; 7] =
    [field(0, 1), field(1, 1), field(2, 1), field(3, 1), Field::LOW, Field::HIGH, Field::WHOLE];

/// What becomes of the bytes of a result that are not selected.
pub const ZEROED: i64 = 0;
pub const PRESERVED: i64 = 2;

impl Field {
    pub const LOW: Self = field(0, 2);
    pub const HIGH: Self = field(2, 2);
    pub const WHOLE: Self = field(0, 4);

    /// An instruction that is not SDWA selects everything.
    pub fn of(inst: &Inst, name: OpName) -> Self {
        let code = inst.named_imm(name).and_then(|code| usize::try_from(code).ok());
        code.and_then(|code| FIELDS.get(code).copied()).unwrap_or(Self::WHOLE)
    }

    pub fn code(self) -> i64 {
        FIELDS.iter().take_while(|&&other| other != self).count() as i64
    }

    /// Where `inner` lies, if that is taken from a value that comes from here.
    pub fn narrowed(self, inner: Self) -> Option<Self> {
        match inner {
            Self::WHOLE => Some(self),
            _ if inner.start + inner.bytes > self.bytes => None,
            // llc leaves a byte of a byte alone.
            _ if self.bytes == 1 && self.start > 0 => None,
            _ => Some(field(self.start + inner.start, inner.bytes)),
        }
    }

    fn overlaps(self, other: Self) -> bool {
        self.start < other.start + other.bytes && other.start < self.start + self.bytes
    }
}

#[derive(Clone, Copy)]
pub enum Role {
    /// The result is the field of the source. `valid` bytes of it are as an extension would have them.
    Selects { is_signed: bool, valid: u8 },
    /// The result has the source's low bytes in the field, and zeros elsewhere.
    Places,
    /// The source is zero but for the field, where this other value is zero. The result has both.
    Joins(Operand),
}

#[derive(Clone, Copy)]
pub struct Pattern {
    pub inst: InstId,
    pub role: Role,
    pub field: Field,
    pub source: Operand,
    pub result: Operand,
}

enum Operation {
    /// With the bytes that it works on.
    Shift(Role, u8),
    Extract(Role),
    And,
    Or,
}

fn operation(opcode: Opcode) -> Option<Operation> {
    let selects = |is_signed, valid| Role::Selects { is_signed, valid };
    Some(match opcode {
        op::V_LSHRREV_B32_e32 | op::V_LSHRREV_B32_e64 => Operation::Shift(selects(false, 4), 4),
        op::V_ASHRREV_I32_e32 | op::V_ASHRREV_I32_e64 => Operation::Shift(selects(true, 4), 4),
        op::V_LSHLREV_B32_e32 | op::V_LSHLREV_B32_e64 => Operation::Shift(Role::Places, 4),
        op::V_LSHRREV_B16_e32 | op::V_LSHRREV_B16_e64 | op::V_LSHRREV_B16_opsel_e64 => {
            Operation::Shift(selects(false, 4), 2)
        }
        op::V_ASHRREV_I16_e32 | op::V_ASHRREV_I16_e64 => Operation::Shift(selects(true, 2), 2),
        op::V_LSHLREV_B16_e32 | op::V_LSHLREV_B16_e64 | op::V_LSHLREV_B16_opsel_e64 => {
            Operation::Shift(Role::Places, 2)
        }
        op::V_BFE_U32_e64 => Operation::Extract(selects(false, 4)),
        op::V_BFE_I32_e64 => Operation::Extract(selects(true, 4)),
        op::V_AND_B32_e32 | op::V_AND_B32_e64 => Operation::And,
        op::V_OR_B32_e32 | op::V_OR_B32_e64 => Operation::Or,
        _ => return None,
    })
}

pub fn may_match(opcode: Opcode) -> bool {
    operation(opcode).is_some()
}

fn number(f: &Function, operand: &Operand) -> Option<i64> {
    let moved = || {
        let mov = &f[f.unique_def(operand.virt()?)?];
        mov.moved_number().filter(|_| mov.result().sub == operand.sub)
    };
    operand.imm().or_else(moved)
}

/// Whether it is a virtual register that keeps one value.
fn is_steady(f: &Function, operand: &Operand) -> bool {
    operand.virt().is_some_and(|reg| f.defs(reg).nth(1).is_none())
}

fn field_of_bits(start: i64, bits: i64) -> Option<Field> {
    FIELDS.into_iter().find(|it| [it.start, it.bytes].map(|it| 8 * i64::from(it)) == [start, bits])
}

/// What the instruction does, to which part, and of which operand.
fn shape(f: &Function, inst: &Inst) -> Option<(Role, Field, Operand)> {
    let operation = operation(inst.opcode)?;
    let [a, b] = [OpName::Src0, OpName::Src1].map(|name| inst[name]);
    Some(match operation {
        Operation::Shift(role, bytes) => {
            let (amount, bits) = (number(f, &a)?, 8 * i64::from(bytes));
            (role, field_of_bits(amount, bits.checked_sub(amount)?).filter(|_| amount > 0)?, b)
        }
        Operation::Extract(role) => {
            (role, field_of_bits(number(f, &b)?, number(f, &inst[OpName::Src2])?)?, a)
        }
        Operation::And => {
            let (mask, source) =
                number(f, &a).map(|it| (it, b)).or_else(|| Some((number(f, &b)?, a)))?;
            let bytes = [(0xff, 1), (0xffff, 2)].into_iter().find(|it| it.0 == mask)?.1;
            (Role::Selects { is_signed: false, valid: 4 }, field(0, bytes), source)
        }
        Operation::Or => {
            let [own, other] = [a, b].map(|operand| {
                let maker = &f[f.unique_def(operand.virt()?)?];
                let is_padded = maker.named_imm(OpName::DstUnused) == Some(ZEROED);
                (maker.is(Kind::SDWA) && is_padded).then(|| Field::of(maker, OpName::DstSel))
            });
            (Role::Joins(b), own.filter(|own| other.is_some_and(|it| !own.overlaps(it)))?, a)
        }
    })
}

impl Pattern {
    pub fn of(f: &Function, id: InstId) -> Ruling<Self> {
        let inst = &f[id];
        let (role, field, source) = shape(f, inst).ok_or_else(|| match operation(inst.opcode) {
            Some(Operation::Or) => {
                "its sources are not results of SDWA instructions that fill different parts"
            }
            Some(Operation::And) => "its mask is not known to be 255 or 65535",
            _ => "it is not known to take or place exactly one byte or one half",
        })?;
        let modifiers = [OpName::Src0Modifiers, OpName::Src1Modifiers, OpName::Clamp];
        let is_plain = !modifiers.into_iter().any(|name| inst.is_set(name)) && !inst.is_bundled;
        ensure(is_plain, "it has modifiers, or is in a bundle")?;
        let result = inst.result();
        ensure(
            [source, result].iter().all(|it| is_steady(f, it)),
            "its source or its result is not a virtual register with one value",
        )?;
        Ok(Self { inst: id, role, field, source, result })
    }

    /// The maker of its source, if nothing else reads that.
    fn producer(&self, f: &Function) -> Option<InstId> {
        let source = self.source.virt().filter(|_| self.source.sub.is_whole())?;
        f.def(source).filter(|_| f.uses(source).all(|site| site.inst == self.inst))
    }

    /// The one instruction that could take over its work, if there are no others.
    pub fn only_partner(&self, f: &Function) -> Option<InstId> {
        let partner = match self.role {
            Role::Selects { .. } => f.only_use(self.result.virt()?)?.inst,
            _ => self.producer(f)?,
        };
        Some(partner).filter(|_| !f[self.inst].is_erased)
    }

    /// Those that could take over its work. A selection needs all its readers to, each for every read.
    pub fn partners(&self, f: &Function, loops: &Loops) -> Ruling<Vec<InstId>> {
        if matches!(self.role, Role::Selects { .. }) {
            let reader = |site: Site| self.suits_reader(f, site, loops).map(|()| site.inst);
            return self
                .result
                .virt()
                .into_iter()
                .flat_map(|reg| f.uses(reg))
                .map(reader)
                .collect();
        }
        let producer =
            self.producer(f).ok_or("its source is not a whole result that it alone reads")?;
        convert::sdwa_opcode(f, producer)?;
        let inst = &f[producer];
        let own = Field::of(inst, OpName::DstSel);
        let fits = match self.role {
            // It moves down to the OR, where its inputs must be the same.
            Role::Joins(_) => {
                inst.explicit().iter().all(|it| !it.is_reg() || is_steady(f, it))
                    && !inst.operands.iter().any(|it| it.overlaps(reg::VCC))
            }
            _ => {
                let is_padded = inst.named_imm(OpName::DstUnused).is_none_or(|it| it == ZEROED);
                own == Field::WHOLE || is_padded && self.field.narrowed(own).is_some()
            }
        };
        ensure(fits, Clause::about("{related} cannot take over its work", producer))?;
        Ok(vec![producer])
    }

    fn suits_reader(&self, f: &Function, site: Site, loops: &Loops) -> Ruling {
        let inst = &f[site.inst];
        let about = |text| Clause::about(text, site.inst);
        let has_left_loop =
            loops.innermost(f[self.inst].block).is_some_and(|id| !loops.contains(id, inst.block));
        let selection = SOURCES.iter().find(|names| inst.index_of(names.value) == Some(site.index));
        convert::sdwa_opcode(f, site.inst)?;
        ensure(f[site].sub.is_whole(), about("{related} reads only a part of the selection"))?;
        ensure(
            !(has_left_loop && is_sgpr_operand(f, &self.source)),
            about(
                "{related} is after the loop, where lanes that left early would see a scalar of a later trip",
            ),
        )?;
        ensure(
            selection.is_none_or(|it| self.field.narrowed(Field::of(inst, it.field)).is_some()),
            about("{related} has a selection of its own that does not combine with this one"),
        )
    }

    /// Whether an operand of this type can make the extension that the instruction did.
    pub fn extends_as(&self, ty: Option<ValueType>) -> bool {
        let Role::Selects { is_signed: true, valid } = self.role else { return true };
        let needed = ty.map_or(4, |ty| ty.element_bits() / 8);
        let is_integer = matches!(ty, Some(ValueType::I16 | ValueType::I32));
        needed <= self.field.bytes.into() || is_integer && needed <= valid.into()
    }
}
