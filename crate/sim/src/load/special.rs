//! Lowers the instructions that belong to no regular family: copies and their kin, cross-lane
//! operations, relative register indexing and hardware registers.

use wavemir_isa::{Generation, Indirect, OpName, Opcode, Operation, Shape, SubReg, op};

use super::emit::{Arg, Emitter, Lowered, Resolved, moves, part, temporary};
use super::forms::Alu;
use super::shuffle;
use crate::alu::{Formula, Mode, Ty, U32};
use crate::memory::{LOCAL_APERTURE, PRIVATE_APERTURE};
use crate::program::{
    Action, Compute, CrossLane, Element, Exchange, Indexed, Lanes, Operand, Pattern, Regroup,
    Shuffle, Source,
};
use crate::registers::{Place, slot};
use crate::value::ones;

/// What `S_GETPC_B64` gives, wherever it is. Relative symbols count from here.
pub(super) const PROGRAM_COUNTER: u64 = crate::memory::CODE_BASE - 0x1000;

const HARDWARE_MODE: u64 = 1;
const HARDWARE_MEMORY_BASES: u64 = 15;
const HARDWARE_FLAT_SCRATCH: [u64; 2] = [20, 21];

type Lowering = fn(&mut Emitter<'_>, &Resolved) -> Lowered;

pub(super) fn handles(opcode: Opcode) -> bool {
    lowering(opcode).is_some()
}

pub(super) fn lowering(opcode: Opcode) -> Option<Lowering> {
    Some(match opcode {
        op::COPY | op::SI_ILLEGAL_COPY | op::ARITH_FENCE | op::COPY_TO_REGCLASS => {
            |e, i| e.copy_in(Lanes::Active, i)
        }
        op::WWM_COPY => |e, i| e.copy_in(Lanes::All, i),
        op::KILL => |e, i| match i.args.as_slice() {
            [to, from, ..] if to.is_def && !from.is_def && to.physical.is_none() => {
                e.copy_in(Lanes::Active, i)
            }
            _ => Ok(()),
        },
        // The flags do all there is to do.
        op::IMPLICIT_DEF | op::INIT_UNDEF => |_, _| Ok(()),
        op::REG_SEQUENCE => {
            |e, i| e.assemble(i, None, i.args.get(i.opcode.def_count()..).unwrap_or_default())
        }
        op::INSERT_SUBREG | op::SUBREG_TO_REG => |e, i| {
            let [base, inserted @ ..] = i.inputs::<3>()?;
            e.assemble(i, (i.opcode == op::INSERT_SUBREG).then_some(base.value), inserted)
        },
        op::EXTRACT_SUBREG => |e, i| {
            let [whole, index] = i.inputs()?;
            let sub = sub_register(index)?;
            e.set(i.result()?, whole.value.part(sub.offset(), sub.bits()))
        },
        op::V_SWAP_B32 | op::V_SWAP_B16 => |e, i| {
            // Each result is tied to the source that the other one takes.
            let ([first, second], [to_first, to_second]) = (i.results()?, i.inputs()?);
            let mut parts = moves(first.place()?, to_first.value);
            parts.extend(moves(second.place()?, to_second.value));
            e.compute(parts);
            Ok(())
        },

        op::V_READLANE_B32 | op::SI_RESTORE_S32_FROM_VGPR => |e, i| {
            let [data, lane] = i.inputs()?;
            e.exchange(Exchange::ReadLane, i, data, lane.value)
        },
        op::V_WRITELANE_B32 | op::SI_SPILL_S32_TO_VGPR => |e, i| {
            let [data, lane, old] = i.inputs()?;
            e.keep(i.result()?, Some(old));
            e.exchange(Exchange::WriteLane, i, data, lane.value)
        },
        op::DS_BPERMUTE_B32 | op::DS_BPERMUTE_B32_agpr => {
            |e, i| e.permute(i, Exchange::Pull { zero_fill: true, reads_inactive: false })
        }
        op::DS_BPERMUTE_FI_B32 => {
            |e, i| e.permute(i, Exchange::Pull { zero_fill: true, reads_inactive: true })
        }
        op::DS_PERMUTE_B32 | op::DS_PERMUTE_B32_agpr => |e, i| e.permute(i, Exchange::Push),
        op::DS_SWIZZLE_B32 => |e, i| {
            e.shuffle(i, shuffle::swizzle(i.setting(OpName::Offset) as u32 & 0xffff, e.lanes()))
        },
        op::V_PERMLANE64_B32 => |e, i| match e.lanes() {
            64 => e.shuffle(
                i,
                Shuffle { reads_inactive: true, ..Shuffle::new(64, &|lane| Some(lane ^ 32)) },
            ),
            _ => Ok(()),
        },
        op::V_PERMLANE16_B32_e64 | op::V_PERMLANE16_VAR_B32_e64 => |e, i| e.permute_rows(i, 0),
        op::V_PERMLANEX16_B32_e64 | op::V_PERMLANEX16_VAR_B32_e64 => |e, i| e.permute_rows(i, 16),
        op::V_PERMLANE16_SWAP_B32_e32 | op::V_PERMLANE16_SWAP_B32_e64 => {
            |e, i| e.swap_rows(i, swapped::<16>)
        }
        op::V_PERMLANE32_SWAP_B32_e32 | op::V_PERMLANE32_SWAP_B32_e64 => |e, i| match e.lanes() {
            64 => e.swap_rows(i, swapped::<32>),
            _ => Err("in this wave size"),
        },
        op::DS_APPEND => |e, i| e.count_lanes(i, Operation::Add),
        op::DS_CONSUME => |e, i| e.count_lanes(i, Operation::Sub),

        op::V_MOVRELS_B32_e32 | op::V_MOVRELS_B32_e64 | op::S_MOVRELS_B32 | op::S_MOVRELS_B64 => {
            |e, i| e.relative(i.source()?, Place::M0, Element::Into(i.result()?), i)
        }
        op::V_MOV_B32_indirect_read => {
            |e, i| e.relative(i.source()?, Place::M0.part(0, 8), Element::Into(i.result()?), i)
        }
        op::V_MOVRELD_B32_e32 | op::V_MOVRELD_B32_e64 | op::S_MOVRELD_B32 | op::S_MOVRELD_B64 => {
            |e, i| {
                let [base, data] = i.inputs()?;
                e.relative(base, Place::M0, Element::From(data.value, base.place()?.width()), i)
            }
        }
        op::V_MOV_B32_indirect_write => |e, i| {
            let [base, data] = i.inputs()?;
            e.relative(base, Place::M0.part(0, 8), Element::From(data.value, 32), i)
        },
        op::V_MOVRELSD_B32_e32 | op::V_MOVRELSD_B32_e64 => {
            |e, i| e.move_relative(i, [Place::M0; 2])
        }
        op::V_MOVRELSD_2_B32_e32 | op::V_MOVRELSD_2_B32_e64 | op::S_MOVRELSD_2_B32 => {
            |e, i| e.move_relative(i, [Place::M0.part(0, 10), Place::M0.part(16, 10)])
        }
        op::S_SET_GPR_IDX_ON | op::S_SET_GPR_IDX_IDX => {
            |e, i| e.set(Place::M0.part(0, 8), i.source()?.value)
        }
        op::S_SET_GPR_IDX_MODE => |e, i| e.set(Place::M0.part(12, 4), i.source()?.value),
        op::SI_INIT_M0 => |e, i| e.set(Place::M0, i.source()?.value),

        op::S_GETPC_B64 | op::S_GETPC_B64_pseudo => {
            |e, i| e.set(i.result()?, Operand::Constant(PROGRAM_COUNTER))
        }
        op::SI_PC_ADD_REL_OFFSET => |e, i| {
            let [low, high] = i.inputs()?;
            let (low, high) = (low.constant()?, high.constant()?);
            e.set(
                i.result()?,
                Operand::Constant(PROGRAM_COUNTER.wrapping_add(high << 32 | low & ones(32))),
            )
        },
        op::S_GETREG_B32 | op::S_GETREG_B32_const => |e, i| {
            let (id, from, width) = hardware_field(i);
            let value = match id {
                HARDWARE_MODE => Place::MODE.into(),
                HARDWARE_MEMORY_BASES => Operand::Constant(LOCAL_APERTURE | PRIVATE_APERTURE >> 16),
                _ => return Err("on this hardware register"),
            };
            e.set(i.result()?, value.part(0, 32).part(from, width))
        },
        op::S_SETREG_B32
        | op::S_SETREG_B32_mode
        | op::S_SETREG_IMM32_B32
        | op::S_SETREG_IMM32_B32_mode => |e, i| match hardware_field(i) {
            (HARDWARE_MODE, from, width) => e.set_mode(Place::MODE.part(from, width), i),
            (id, ..) if HARDWARE_FLAT_SCRATCH.contains(&id) => Ok(()),
            _ => Err("on this hardware register"),
        },
        op::S_ROUND_MODE => |e, i| e.set_mode(Place::MODE.part(0, Mode::ROUNDING.count_ones()), i),
        op::S_DENORM_MODE => |e, i| e.set_mode(Place::MODE.part(4, 4), i),
        // Time does not pass here, and a clock's value must not depend on the passes that ran.
        op::S_MEMTIME | op::S_MEMREALTIME | op::GET_SHADERCYCLESHILO => {
            |e, i| e.set(i.result()?, Operand::Constant(0))
        }
        _ => return None,
    })
}

/// The odd rows of the first register change places with the even rows of the second.
fn swapped<const ROW: usize>(lane: usize, register: usize) -> (usize, usize) {
    if lane / ROW % 2 == register { (lane, register) } else { (lane ^ ROW, 1 - register) }
}

fn sub_register(arg: &Arg) -> Lowered<SubReg> {
    SubReg::from_index(arg.constant()? as i64)
        .filter(|sub| sub.is_part())
        .ok_or("with this sub-register index")
}

/// The register, first bit and width that `S_GETREG` or `S_SETREG` names.
fn hardware_field(inst: &Resolved) -> (u64, u32, u32) {
    let field = inst.setting(OpName::Simm16);
    (field & 63, (field >> 6 & 31) as u32, (field >> 11 & 31) as u32 + 1)
}

impl Emitter<'_> {
    fn set(&mut self, destination: Place, value: Operand) -> Lowered {
        self.assign(destination, value);
        Ok(())
    }

    fn set_mode(&mut self, field: Place, inst: &Resolved) -> Lowered {
        self.assign(field, inst.source()?.value);
        self.emit(Action::ModeChanged);
        Ok(())
    }

    fn copy_in(&mut self, lanes: Lanes, inst: &Resolved) -> Lowered {
        let &[to, mut from] = inst.operands()?;
        if to.place == Some(Place::SCC)
            && from.physical.is_none()
            && from.place()?.width() == self.lanes()
        {
            // A lane mask is true if it is so in an active lane.
            let active = temporary(false, 0, self.lanes());
            self.compute(vec![part(
                Formula::of(Operation::And, self.mask_type()),
                &[from.mask(), self.exec().into()],
                active,
            )]);
            from = Arg::of(active.into());
        }
        let parts = self.copy(&to, &from, inst.origin)?;
        self.compute_in(lanes, parts);
        Ok(())
    }

    /// Builds a register from pairs of a value and a sub-register index.
    fn assemble(&mut self, inst: &Resolved, background: Option<Operand>, pairs: &[Arg]) -> Lowered {
        let whole = inst.result()?;
        let explicit: Vec<&Arg> = pairs.iter().filter(|arg| !arg.implicit).collect();
        let (mut parts, mut covered) = (Vec::new(), 0);
        for &[value, index] in explicit.as_chunks().0 {
            let sub = sub_register(index)?;
            let field = whole.part(sub.offset(), sub.bits());
            covered |= ones(field.width() / 16).checked_shl(sub.offset() / 16).unwrap_or(0);
            parts.extend(self.copy(&Arg::of(field.into()), value, inst.origin)?);
        }
        if covered != ones(whole.width() / 16) {
            parts.splice(0..0, moves(whole, background.unwrap_or(Operand::Undefined(inst.origin))));
        }
        self.compute(parts);
        Ok(())
    }

    fn exchange(
        &mut self,
        exchange: Exchange,
        inst: &Resolved,
        data: &Arg,
        selector: Operand,
    ) -> Lowered {
        let (destination, data) = (inst.result()?, data.value);
        self.emit(Action::CrossLane(Box::new(CrossLane { exchange, destination, data, selector })));
        Ok(())
    }

    pub fn reduce(&mut self, inst: &Resolved, alu: &Alu) -> Lowered {
        let formula = Formula::uniform(&alu.rule, alu.source);
        // A sum starts from zero. The others are content to meet the first lane twice.
        let counts = alu.shape == Shape::Carries || alu.operation == Operation::Xor;
        let start = temporary(false, 0, alu.source.width());
        self.assign(start, if counts { Operand::Constant(0) } else { inst.source()?.value });
        self.exchange(Exchange::Reduce(formula), inst, inst.source()?, start.into())
    }

    fn shuffle(&mut self, inst: &Resolved, shuffle: Shuffle) -> Lowered {
        let source = Source { shuffled: true, ..inst.source()?.value.into() };
        let parts = vec![part(Formula::copy(U32), &[source], inst.result()?)];
        self.emit(Action::Compute(Compute::new(parts, Some(Box::new(shuffle)), Lanes::Active)));
        Ok(())
    }

    /// `DS_PERMUTE` and `DS_BPERMUTE`, which name lanes by byte address.
    fn permute(&mut self, inst: &Resolved, exchange: Exchange) -> Lowered {
        let address = temporary(true, 0, 32);
        let data = inst.required(OpName::Data0)?;
        let sources = [
            inst.required(OpName::Addr)?.value.into(),
            Operand::Constant(inst.setting(OpName::Offset)).into(),
        ];
        self.compute(vec![part(Formula::of(Operation::Add, U32), &sources, address)]);
        if !matches!(self.target.generation(), Generation::Gfx10 | Generation::Gfx11) {
            return self.exchange(exchange, inst, data, address.part(2, 6).into());
        }
        // Here each half of a wave of 64 keeps to itself.
        let upper = [Operand::Constant(128).into(), temporary(true, 1, 32).into(), address.into()];
        self.compute(vec![part(
            Formula::of(Operation::Lshl, U32),
            &[Operand::LaneNumber.into(), Operand::Constant(2).into()],
            temporary(true, 1, 32),
        )]);
        self.compute(vec![part(Formula::of(Operation::Bfi, U32), &upper, address)]);
        self.exchange(exchange, inst, data, address.part(2, 6).into())
    }

    /// `V_PERMLANE16`: four bits a lane choose a lane of its own row, or of the other one.
    fn permute_rows(&mut self, inst: &Resolved, other_row: u64) -> Lowered {
        let (lane, selectors) = (temporary(true, 0, 32), temporary(false, 0, 64));
        let mut choice = inst.required(OpName::Src1)?.value;
        if let Some(high) = inst.named(OpName::Src2) {
            self.assign(selectors.part(0, 32), choice);
            self.assign(selectors.part(32, 32), high.value);
            self.compute(vec![part(
                Formula::of(Operation::Lshl, U32),
                &[Operand::LaneNumber.into(), Operand::Constant(2).into()],
                lane,
            )]);
            self.compute(vec![part(
                Formula::of(Operation::Lshr, Ty::Unsigned(64)),
                &[selectors.into(), lane.part(0, 6).into()],
                lane,
            )]);
            choice = lane.into();
        }
        let row = [Operand::LaneNumber.into(), Operand::Constant(other_row).into()];
        let mut parts = vec![part(Formula::of(Operation::Xor, U32), &row, lane)];
        parts.extend(moves(lane.part(0, 4), choice.part(0, 4)));
        self.compute(parts);
        let flag = |modifiers| inst.setting(modifiers) & 4 != 0;
        let pull = Exchange::Pull {
            reads_inactive: flag(OpName::Src0Modifiers),
            zero_fill: flag(OpName::Src1Modifiers),
        };
        self.keep(inst.result()?, inst.named(OpName::VdstIn));
        self.exchange(pull, inst, inst.required(OpName::Src0)?, lane.into())
    }

    fn swap_rows(&mut self, inst: &Resolved, pattern: Pattern) -> Lowered {
        let ([first, second], sources) = (inst.results()?, inst.inputs::<2>()?);
        self.emit(Action::Regroup(Box::new(Regroup {
            sources: sources.map(|source| source.value).into(),
            destinations: [first.place()?, second.place()?].into(),
            pattern,
            inactive: (inst.setting(OpName::Fi) == 0).then_some(inst.origin),
        })));
        Ok(())
    }

    /// Indexes from a register: through its whole file if it is physical.
    fn relative(&mut self, base: &Arg, index: Place, element: Element, inst: &Resolved) -> Lowered {
        let place = base.place()?;
        let array = match (base.physical, place.vector) {
            (Some(_), true) => Place::vector(0, 32 * slot::FIRST_AGPR),
            (Some(_), false) => Place::scalar(0, 32 * slot::VCC),
            (None, _) => base.whole.unwrap_or(place),
        };
        self.indexed(
            array,
            i64::from(place.slot) - i64::from(array.slot),
            index.into(),
            element,
            inst,
        )
    }

    fn indexed(
        &mut self,
        array: Place,
        first: i64,
        index: Operand,
        element: Element,
        inst: &Resolved,
    ) -> Lowered {
        self.emit(Action::Indexed(Box::new(Indexed {
            array,
            first,
            index,
            element,
            origin: inst.origin,
        })));
        Ok(())
    }

    fn move_relative(&mut self, inst: &Resolved, [from, to]: [Place; 2]) -> Lowered {
        let [written, read] = inst.operands()?;
        let value = temporary(written.place()?.vector, 0, 32);
        self.relative(read, from, Element::Into(value), inst)?;
        self.relative(written, to, Element::From(value.into(), 32), inst)
    }

    /// The pseudos that take a whole vector and an index.
    pub fn indirect(
        &mut self,
        inst: &Resolved,
        Indirect { write, divergent }: Indirect,
    ) -> Lowered {
        let result = inst.result()?;
        let explicit = inst.args.get(..inst.opcode.operand_count()).ok_or("with these operands")?;
        let part = |index| sub_register(index).map(|sub| i64::from(sub.offset() / 32));
        let (vector, value, index, first) = match (explicit, write) {
            ([_, vector, index, _offset, value @ ..], _) if divergent => {
                (vector, value.first(), index.value, inst.setting(OpName::Offset) as i32 as i64)
            }
            ([_, vector, index, sub], false) => (vector, None, index.value, part(sub)?),
            ([_, vector, value, sub], true) => (vector, Some(value), Place::M0.into(), part(sub)?),
            ([_, vector, value, index, sub], true) => {
                (vector, Some(value), index.value, part(sub)?)
            }
            _ => return Err("with these operands"),
        };
        let Some(value) = value else {
            return self.indexed(vector.place()?, first, index, Element::Into(result), inst);
        };
        let width = self.target.operand_class(inst.opcode, 2).map_or(32, |class| class.bits());
        self.keep(result, Some(vector));
        self.indexed(result, first, index, Element::From(value.value, width), inst)
    }
}
