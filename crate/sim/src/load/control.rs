//! Lowers branches, the control-flow pseudos, calls and returns, and the instructions through
//! which a snippet takes values from outside or hands them over.

use std::rc::Rc;

use wavemir_isa::{Opcode, PhysReg, Trait, op, reg};
use wavemir_mir::{InstId, Value};

use super::body::Body;
use super::emit::{Lowered, Resolved, part};
use crate::alu::Formula;
use crate::program::{Action, Call, Clobbers, Observed, Operand, Source, register_name};
use crate::registers::{Place, slot};

/// Truth tables over three sources, for `Formula::bitwise`.
const A: u8 = 0xf0;
const B: u8 = 0xcc;
const C: u8 = 0xaa;

const HANDLED: [Opcode; 37] = [
    op::S_BRANCH,
    op::S_CBRANCH_SCC0,
    op::S_CBRANCH_SCC1,
    op::S_CBRANCH_VCCZ,
    op::S_CBRANCH_VCCNZ,
    op::S_CBRANCH_EXECZ,
    op::S_CBRANCH_EXECNZ,
    op::SI_BR_UNDEF,
    op::SI_WATERFALL_LOOP,
    op::SI_IF,
    op::SI_ELSE,
    op::SI_IF_BREAK,
    op::SI_LOOP,
    op::SI_END_CF,
    op::SI_CALL,
    op::SI_CALL_ISEL,
    op::S_SWAPPC_B64,
    op::SI_TCRETURN,
    op::SI_TCRETURN_GFX,
    op::SI_RETURN,
    op::SI_RETURN_TO_EPILOG,
    op::S_SETPC_B64,
    op::S_SETPC_B64_return,
    op::S_ENDPGM,
    op::S_ENDPGM_SAVED,
    op::S_ENDPGM_ORDERED_PS_DONE,
    op::S_BARRIER,
    op::S_BARRIER_WAIT,
    op::S_SLEEP,
    op::S_SLEEP_VAR,
    op::S_TRAP,
    op::ENDPGM_TRAP,
    op::SIMULATED_TRAP,
    op::S_NOP,
    op::FAKE_USE,
    op::INLINEASM,
    op::GET_GROUPSTATICSIZE,
];

pub(super) fn handles(opcode: Opcode) -> bool {
    HANDLED.contains(&opcode)
}

const WORK_ITEM_VGPR: u32 = 31;

impl Body<'_, '_> {
    pub fn control(&mut self, id: InstId, inst: &Resolved) -> Lowered {
        let exec = self.out.exec();
        match inst.opcode {
            op::S_BRANCH => self.branch(inst, Operand::Constant(1), true)?,
            op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 | op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ => {
                let when = matches!(inst.opcode, op::S_CBRANCH_SCC1 | op::S_CBRANCH_VCCNZ);
                let mut test = inst.condition()?.value.part(0, self.out.lanes());
                if test.is_per_lane() {
                    let active = super::emit::temporary(false, 0, self.out.lanes());
                    self.combine(active, A & B, &[test.into(), exec.into()]);
                    test = active.into();
                }
                self.branch(inst, test, when)?;
            }
            op::S_CBRANCH_EXECZ => self.branch(inst, exec.into(), false)?,
            op::S_CBRANCH_EXECNZ | op::SI_WATERFALL_LOOP => self.branch(inst, exec.into(), true)?,
            op::SI_BR_UNDEF => self.branch(inst, Operand::Undefined(inst.origin), true)?,
            op::SI_IF => self.divide(id, inst, A & B, inst.source()?.mask())?,
            op::SI_ELSE => {
                if !self.restored.contains(&id) {
                    self.restore_lanes(id)?;
                }
                self.divide(
                    id,
                    inst,
                    A & !B,
                    Place::scalar(slot::BEFORE_ELSE, exec.width()).into(),
                )?;
            }
            op::SI_IF_BREAK => {
                let [condition, left] = inst.inputs()?;
                self.combine(
                    inst.result()?,
                    A & B | C,
                    &[exec.into(), condition.mask(), left.mask()],
                )
            }
            op::SI_LOOP => {
                self.combine(exec, A & !B, &[exec.into(), inst.source()?.mask()]);
                self.branch(inst, exec.into(), true)?;
            }
            op::SI_END_CF => {}
            op::GET_GROUPSTATICSIZE => self
                .out
                .assign(inst.result()?, Operand::Constant(self.function.info.lds_size.into())),
            op::S_BARRIER | op::S_BARRIER_WAIT => self.out.emit(Action::Barrier),
            op::S_SLEEP | op::S_SLEEP_VAR => self.out.emit(Action::Yield),
            op::S_TRAP | op::ENDPGM_TRAP | op::SIMULATED_TRAP => self.out.emit(Action::Trap),
            op::S_NOP | op::FAKE_USE | op::INLINEASM => self.opaque(id, inst)?,
            op::S_SETPC_B64 | op::S_SETPC_B64_return => self.jump(id, inst)?,
            _ if inst.opcode.has(Trait::CALL) => self.call(id, inst)?,
            op::SI_RETURN | op::SI_RETURN_TO_EPILOG => {
                self.discard_dead_halves(id);
                self.observe(id, inst, 0);
                self.out.emit(Action::Return { address: None });
            }
            _ => {
                self.observe(id, inst, 0);
                self.out.emit(Action::EndWave);
            }
        }
        Ok(())
    }

    fn combine(&mut self, destination: Place, table: u8, masks: &[Source]) {
        let mut part = part(Formula::bitwise(table, self.out.mask_type()), masks, destination);
        part.per_lane = false;
        self.out.compute(vec![part]);
    }

    fn branch(&mut self, inst: &Resolved, test: Operand, when: bool) -> Lowered {
        let target = inst.args.iter().find_map(|arg| arg.block).ok_or("without a target block")?;
        self.out.emit(Action::Branch { test: test.into(), when, target });
        Ok(())
    }

    /// Keeps the active lanes that `table` picks, saves the others, and skips ahead if none is left.
    fn divide(&mut self, id: InstId, inst: &Resolved, table: u8, condition: Source) -> Lowered {
        let (exec, ty) = (self.out.exec(), self.out.mask_type());
        let share =
            |table, place| part(Formula::bitwise(table, ty), &[exec.into(), condition], place);
        self.out.compute(vec![share(A & !table, inst.result()?), share(table, exec)]);
        if let Some(saved) = self.function[id].result_vreg() {
            self.supply_phis(self.function[id].block, Some(saved));
        }
        self.branch(inst, exec.into(), false)
    }

    /// The first half of `SI_ELSE`, and all of `SI_END_CF`.
    pub fn restore_lanes(&mut self, id: InstId) -> Lowered {
        let (inst, exec) = (self.resolve(id)?, self.out.exec());
        if inst.opcode == op::SI_ELSE {
            self.out.assign(Place::scalar(slot::BEFORE_ELSE, exec.width()), exec);
        }
        self.combine(exec, A | B, &[exec.into(), inst.source()?.mask()]);
        self.restored.insert(id);
        Ok(())
    }

    /// A long branch if the block has a successor, and otherwise a return.
    fn jump(&mut self, id: InstId, inst: &Resolved) -> Lowered {
        let successors: Vec<_> = self.function[self.function[id].block].succs().collect();
        match successors[..] {
            [] => {
                // The address of a return is marked `undef`, and read all the same.
                let address = inst.source()?;
                let address = address.place.map_or(address.value, Operand::from);
                self.discard_dead_halves(id);
                self.observe(id, inst, 1);
                self.out.emit(Action::Return { address: Some(address) });
            }
            [block] => {
                let (test, target) = (Operand::Constant(1).into(), block.index() as u32);
                self.out.emit(Action::Branch { test, when: true, target });
            }
            _ => return Err("with several successors"),
        }
        Ok(())
    }

    fn call(&mut self, id: InstId, inst: &Resolved) -> Lowered {
        let link = inst.args.first().filter(|arg| arg.is_def).and_then(|arg| arg.place);
        let target = inst.source()?.value;
        let clobbered = self.clobbers(id);
        self.discard_dead_halves(id);
        let tail = inst.opcode.has(Trait::RETURN);
        // The last VGPR of the convention holds the work item's number, and is no argument.
        let is_passed = |place: Place| place.vector && place.slot != WORK_ITEM_VGPR;
        let mut arguments = self.observed(id, inst, self.function[id].explicit_count());
        arguments.retain(|argument| argument.operand.place().is_some_and(is_passed));
        let results = inst.args.iter().filter(|arg| arg.is_def).filter_map(|arg| arg.place);
        self.out.emit(Action::Call(Box::new(Call {
            arguments: arguments.into(),
            results: results.filter(|place| place.vector).collect(),
            target,
            link,
            tail,
            clobbered: Rc::clone(&clobbered),
        })));
        self.end_step();
        let results =
            inst.args.iter().filter(|arg| arg.is_def).filter_map(|arg| arg.place).collect();
        self.out.emit(Action::AfterCall { clobbered, results, origin: inst.origin });
        Ok(())
    }

    fn clobbers(&mut self, call: InstId) -> Rc<Clobbers> {
        let function = self.function;
        let mask = function[call].operands.iter().find(|operand| operand.is_mask());
        let key = match mask.map(|mask| mask.value()) {
            Some(Value::Mask(mask)) => Some(Some(mask)),
            Some(_) => None,
            None => Some(None),
        };
        let key = key.map(|mask| (mask, function.info.scratch_rsrc));
        if let Some(known) = key.and_then(|key| self.loader.clobbers.get(&key)) {
            return Rc::clone(known);
        }
        let scalars = (0..slot::VCC).map(PhysReg::sgpr).chain([reg::VCC_LO, reg::VCC_HI, reg::SCC]);
        let vectors =
            (0..slot::FIRST_AGPR).flat_map(|number| [PhysReg::vgpr(number), PhysReg::agpr(number)]);
        let mut clobbers = Clobbers::default();
        for register in scalars.chain(vectors) {
            let Some(word) =
                super::physical_place(register).filter(|&word| word != Place::STACK_POINTER)
            else {
                continue;
            };
            let changes = mask.is_some_and(|mask| function.mask_clobbers(mask, register))
                && !self.is_reserved(word);
            match changes {
                true => clobbers.changed.push(word),
                false => clobbers.kept.extend(mask.map(|_| word)),
            }
        }
        let clobbers = Rc::new(clobbers);
        self.loader.clobbers.extend(key.map(|key| (key, Rc::clone(&clobbers))));
        clobbers
    }

    /// `S_NOP`, and inline assembly that is only a comment: tests use them to read and write registers.
    fn opaque(&mut self, id: InstId, inst: &Resolved) -> Lowered {
        if wavemir_lift::has_instructions(self.function, id) {
            return Err("with instructions in it");
        }
        self.observe(id, inst, 0);
        for (operand, arg) in self.function[id].operands.iter().zip(&inst.args) {
            let tied = operand.tied_to().and_then(|index| inst.args.get(index));
            match arg
                .place
                .filter(|&place| arg.is_def && (place == Place::M0 || !self.is_reserved(place)))
            {
                Some(place) if tied.is_some() => self.out.keep(place, tied),
                Some(place) => self.out.emit(Action::Invent(place)),
                None => {}
            }
        }
        Ok(())
    }

    /// Records the registers that an instruction reads, from operand `first` on.
    fn observe(&mut self, id: InstId, inst: &Resolved, first: usize) {
        let list = self.observed(id, inst, first);
        if !list.is_empty() {
            self.out.emit(Action::Observe(list.into()));
        }
    }

    fn observed(&self, id: InstId, inst: &Resolved, first: usize) -> Vec<Observed> {
        let function = self.function;
        let observed = |(operand, arg): (&wavemir_mir::Operand, &super::emit::Arg)| {
            let (place, register) = (arg.place.filter(|_| !arg.is_def)?, operand.reg()?);
            let given = register
                .virt()
                .and_then(|vreg| function.vreg_notes(vreg).name)
                .map(|name| function.text(name));
            let part = if operand.sub.is_whole() { "" } else { "." };
            let name = format!("{}{part}{}", register_name(register, given), operand.sub.name());
            Some(Observed { operand: arg.value, width: place.width(), name: name.into() })
        };
        function[id].operands.iter().zip(&inst.args).skip(first).filter_map(observed).collect()
    }
}
