//! Visits the readers of a move. Some are rewritten on the spot, and the rest go into the plan.

use wavemir_isa::{Kind, OpName, Opcode, OperandType, RegClass, SubReg, Trait, ValueType, op, sub};
use wavemir_mir::{Function, InstFlags, Operand, Reason, RegFlags, Ruling, Site, VReg, ensure};
use wavemir_target::classes::{is_sgpr_operand, is_vgpr_operand};
use wavemir_target::constants::is_inline;
use wavemir_target::legal::is_operand_legal;

use super::source::{
    ONLY_A_PART, OTHER_LANES, Source, exec_may_differ, is_constant, repeated_number,
};
use super::{Folder, agpr, constants, frame};

const COPY_BECAME_MOVE: Reason =
    Reason::new("It copied the constant from {related}, so it is now a move.").overriding();
const COPIES_SOURCE: Reason = Reason::new("It now copies straight from the source of {related}.")
    .removes(
        RegFlags::KILL,
        "The copy now reads the source of {related} instead, which may be read again.",
    );
const LANES_AGREE: Reason =
    Reason::new("Every lane has the value from {related}, so no lane needs to be read, nor EXEC.")
        .overriding();

/// How many `REG_SEQUENCE`s a value is followed through.
const DEEPEST_NESTING: usize = 8;

impl Folder<'_, '_> {
    /// Returns whether it found anything to fold.
    pub(super) fn fold_into_uses(&mut self, reg: VReg, source: Source) -> bool {
        let mut is_changed = false;
        if source.value.is_imm() {
            for site in self.f.uses(reg).collect::<Vec<Site>>() {
                is_changed |= constants::evaluate(self.f, site.inst);
            }
        }
        for site in self.f.uses(reg).collect::<Vec<Site>>() {
            if let Some(&reader) = self.f[site.inst].operands.get(site.index) {
                self.visit_use(Source { part: reader.sub, ..source }, site, 0);
            }
        }
        self.apply_plan() || is_changed
    }

    fn visit_use(&mut self, source: Source, site: Site, depth: usize) {
        let inst = &self.f[site.inst];
        let Some(&reader) = inst.operands.get(site.index).filter(|reader| reader.is_use()) else {
            return;
        };
        let ruling = self.fold_use(source, site, depth);
        self.note(source.origin, site, reader.virt(), ruling);
    }

    fn fold_use(&mut self, source: Source, site: Site, depth: usize) -> Ruling {
        let (inst, reader) = (&self.f[site.inst], self.f[site]);
        let takes_whole = reader.sub.is_whole()
            || reader.sub == sub::LO16 && is_sgpr_operand(self.f, &source.value);
        ensure(!inst.is(Kind::SDWA), "as in llc, nothing is folded into an SDWA instruction")?;
        ensure(!reader.is_implicit(), "it is read by an implicit operand")?;
        ensure(
            takes_whole || !source.value.is_reg(),
            "a register is folded only into a reader that takes all of it",
        )?;
        ensure(
            !self.loops.separate(self.f, &source, site.inst),
            "the reader is after a loop that lanes leave on different trips, and the scalar has only its last value",
        )?;
        let info = inst.opcode.operand(site.index).filter(|_| !inst.has(Trait::VARIADIC));
        let takes_number = info.is_some_and(|info| info.ty().is_source());
        let has_class = info.is_some_and(|info| self.f.target.class_of(info).is_some());
        let opcode = inst.opcode;
        match opcode {
            op::REG_SEQUENCE if depth < DEEPEST_NESTING => self.visit_sequence(source, site, depth),
            _ if takes_number && source.value.is_imm() && source.fits(self.f, site) => {
                self.plan.add(site, source)
            }
            _ if source.value.is_frame() && frame::fold_address(self.f, site, source) => {}
            op::COPY if is_constant(&source.value) => {
                let site = self.make_move(site, source)?;
                self.try_fold(site, source)?;
            }
            op::COPY => self.forward_copy(site, source)?,
            op::V_READFIRSTLANE_B32 | op::V_READLANE_B32
                if site == self.f.site_of(site.inst, OpName::Src0)
                    && (is_constant(&source.value) || is_sgpr_operand(self.f, &source.value)) =>
            {
                self.read_uniform(site, source)?;
            }
            _ if has_class => self.try_fold(site, source)?,
            _ => {
                return Err(
                    "the operand, like those of a PHI, has no class to check the value against"
                        .into(),
                );
            }
        }
        Ok(())
    }

    fn try_fold(&mut self, site: Site, source: Source) -> Ruling {
        // Looking for a place may leave the sources swapped.
        let as_it_stands = self.f.takes_omissions().then(|| source.check(self.f, site));
        if self.plan_fold(site, source) { Ok(()) } else { as_it_stands.unwrap_or(Ok(())) }
    }

    /// A tuple holds no constants, so the value goes to those who read its part of the tuple.
    fn visit_sequence(&mut self, source: Source, input: Site, depth: usize) {
        let inst = &self.f[input.inst];
        let part = self.f.piece(input).part;
        let repeated = repeated_number(self.f, input.inst);
        let mut readers: Vec<Site> =
            inst.result_vreg().into_iter().flat_map(|reg| self.f.uses(reg)).collect();
        let mut done = 0;
        while let Some(&site) = readers.get(done) {
            done += 1;
            let (f, inst) = (&*self.f, &self.f[site.inst]);
            match repeated {
                Some(_) if inst.is_copy() && site == site.inst.source() => {
                    readers.extend(inst.result_vreg().into_iter().flat_map(|reg| f.uses(reg)));
                }
                Some((number, class)) if takes_repeated(f, site, number, class) => {
                    self.plan.add(site, Source::new(Operand::immediate(number), source.origin));
                }
                _ if inst.operands.get(site.index).is_some_and(|reader| reader.sub == part) => {
                    self.visit_use(source, site, depth + 1);
                }
                _ => {}
            }
        }
    }

    /// Turns a copy into the move that can hold the constant. Gives the place of its source.
    fn make_move(&mut self, site: Site, source: Source) -> Ruling<Site> {
        const NO_MOVE: &str = "no move writes that constant to a register of the copy's class";
        const MOVES: [Opcode; 8] = [
            op::S_MOV_B32,
            op::V_MOV_B32_e32,
            op::S_MOV_B64,
            op::V_MOV_B64_PSEUDO,
            op::V_MOV_B16_t16_e64,
            op::V_ACCVGPR_WRITE_B32_e64,
            op::AV_MOV_B32_IMM_PSEUDO,
            op::AV_MOV_B64_IMM_PSEUDO,
        ];
        let (id, target, copied) = (site.inst, self.f.target, self.f[site]);
        let (carrier, to) = copied.virt().zip(self.f[id].result().reg()).ok_or(NO_MOVE)?;
        let from = self.f.class_of(carrier).ok_or(NO_MOVE)?;
        ensure(
            !to.phys().is_some_and(|reg| from.contains(reg)),
            "a copy to a physical register of the same class is left to the coalescer",
        )?;
        let to = self.f.class_of(to).ok_or(NO_MOVE)?;
        let writes =
            |&opcode: &_| target.result_class(opcode).is_some_and(|class| class.includes(to));
        let opcode = MOVES.into_iter().find(writes).ok_or(NO_MOVE)?;
        let index = opcode.index_of(OpName::Src0).ok_or(NO_MOVE)?;
        if matches!(opcode, op::AV_MOV_B32_IMM_PSEUDO | op::AV_MOV_B64_IMM_PSEUDO) {
            source
                .number()
                .filter(|&n| {
                    opcode.operand(index).is_some_and(|info| is_inline(&target, n, info.ty()))
                })
                .ok_or(NO_MOVE)?;
        }
        let mut f = self.f.because(COPY_BECAME_MOVE.about(source.origin));
        if let Some(mut wanted) = target.operand_class(opcode, index) {
            if copied.sub.is_part() {
                wanted = from.with_sub_reg_in(copied.sub, wanted).ok_or(NO_MOVE)?;
            }
            f.constrain_class(carrier, wanted).ok_or(NO_MOVE)?;
        }
        f.truncate_operands(id, 2);
        f.set_opcode(id, opcode);
        if let Some(modifiers) = opcode.index_of(OpName::Src0Modifiers) {
            f.insert_operand(id.at(modifiers), Operand::immediate(0));
            f.add_operand(id, Operand::immediate(0));
        }
        f.add_declared_implicits(id);
        self.plan.has_edits = true;
        Ok(id.at(index))
    }

    fn forward_copy(&mut self, site: Site, source: Source) -> Ruling {
        let (inst, old) = (&self.f[site.inst], self.f[site]);
        let reg = source.value.reg().filter(|_| old.sub.is_whole()).ok_or(ONLY_A_PART)?;
        ensure(inst.result_vreg().is_some(), "a copy to a physical register keeps its source")?;
        ensure(
            self.f[source.origin].implicit().is_empty(),
            "a copy does not read past a move that has implicit operands",
        )?;
        let mut part = source.value.sub;
        // A 16-bit VGPR is copied from a whole dword of an SGPR.
        if part.bits() == 16
            && is_vgpr_operand(self.f, &inst.result())
            && is_sgpr_operand(self.f, &source.value)
        {
            let is_tuple = self.f.class_of(reg).is_some_and(|class| class.bits() > 32);
            part = if is_tuple { SubReg::dword(part.offset() / 32) } else { SubReg::WHOLE };
        }
        let new = old.with_reg(reg).with_sub(part).without(RegFlags::KILL);
        self.f.because(COPIES_SOURCE.about(source.origin)).set_operand(site, new);
        self.extend_life(site, source.origin);
        self.plan.has_edits = true;
        agpr::fold_copy_of_sequence(self.f, site.inst);
        Ok(())
    }

    /// Reading a lane of what is the same in all lanes is a scalar move.
    fn read_uniform(&mut self, site: Site, source: Source) -> Ruling {
        let id = site.inst;
        let value = source.operand().ok_or(ONLY_A_PART)?;
        ensure(!exec_may_differ(self.f, source.origin, id), OTHER_LANES)?;
        // In `V_READFIRSTLANE_B32`, its read of EXEC stands where the other has its lane.
        let [_, lane] = self.f.input_sites(id);
        let mut f = self.f.because(LANES_AGREE.about(source.origin));
        f.set_opcode(id, if value.is_reg() { op::COPY } else { op::S_MOV_B32 });
        f.set_inst_flags(id, f[id].flags - InstFlags::NO_CONVERGENT);
        let new = value.reg().map_or(value, |reg| f[site].with_reg(reg).with_sub(value.sub));
        f.set_operand(site, new);
        f.remove_operand(lane);
        if value.is_reg() {
            self.extend_life(site, source.origin);
        }
        Ok(())
    }
}

/// Whether the operand, given one element, reads it into all its elements.
fn takes_repeated(f: &Function, site: Site, number: i64, element: RegClass) -> bool {
    let Some(info) = f[site.inst].opcode.operand(site.index).filter(|info| info.ty().is_source())
    else {
        return false;
    };
    let part = match info.ty() {
        OperandType::InlineSource(ty) | OperandType::AccumulatorSource(ty) => match ty {
            ValueType::I32 | ValueType::F32 => Some(sub::SUB0),
            ValueType::I64 | ValueType::F64 => Some(sub::SUB0_SUB1),
            _ => None,
        },
        _ => None,
    };
    let has_such_elements = |class: RegClass| class.sub_reg_class(part?)?.common_subclass(element);
    // All zeros and all ones are the same at any width.
    f.target
        .class_of(info)
        .is_some_and(|class| matches!(number, 0 | -1) || has_such_elements(class).is_some())
        && is_operand_legal(f, site.inst, site.index, &Operand::immediate(number))
}
