//! Building, inserting, moving and erasing instructions.

use thin_vec::ThinVec;
use wavemir_isa::{OpName, Opcode, PhysReg, SubReg};

use crate::{
    BlockId, Cursor, Edit, Function, Inst, InstFlags, InstId, MemOperand, Operand, Reg, RegFlags,
    Span, Symbol, Value,
};

/// A position between instructions. Inserting twice `Before` or at the `End` keeps the order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    Before(InstId),
    After(InstId),
    Start(BlockId),
    End(BlockId),
}

impl At {
    pub fn before_or_end(inst: Option<InstId>, block: BlockId) -> Self {
        inst.map_or(Self::End(block), Self::Before)
    }
}

/// An instruction that is not in a function yet.
///
/// On insertion it gains its opcode's implicit operands (after the explicit ones, before any
/// others), ties and early clobbers, and the debug location of the instruction it is put beside.
#[derive(Clone, Debug)]
#[must_use]
pub struct NewInst {
    pub opcode: Opcode,
    pub operands: Vec<Operand>,
    pub flags: InstFlags,
    pub memory: ThinVec<MemOperand>,
    location: Option<Option<Symbol>>,
    attributes: Option<Symbol>,
    replaces: Option<InstId>,
    dead: Option<PhysReg>,
    is_complete: bool,
}

impl NewInst {
    pub fn new(opcode: Opcode) -> Self {
        let operands = Vec::with_capacity(opcode.declared_operand_count().max(2));
        let (flags, memory) = (InstFlags::empty(), ThinVec::new());
        Self {
            opcode,
            operands,
            flags,
            memory,
            location: None,
            attributes: None,
            replaces: None,
            dead: None,
            is_complete: false,
        }
    }

    /// With the explicit operand that is given for each name. `None` if one is missing.
    pub fn by_names(opcode: Opcode, operand: &dyn Fn(OpName) -> Option<Operand>) -> Option<Self> {
        let operands =
            opcode.operands().map(|info| operand(info.name()?)).collect::<Option<_>>()?;
        Some(Self { operands, ..Self::new(opcode) })
    }

    pub fn operand(mut self, operand: impl Into<Operand>) -> Self {
        self.operands.push(operand.into());
        self
    }

    pub fn operands(mut self, operands: impl IntoIterator<Item = Operand>) -> Self {
        self.operands.extend(operands);
        self
    }

    pub fn def(self, reg: impl Into<Reg>) -> Self {
        self.operand(Operand::write(reg))
    }

    pub fn reg(self, reg: impl Into<Reg>) -> Self {
        self.operand(Operand::read(reg))
    }

    pub fn reg_with(self, reg: impl Into<Reg>, flags: RegFlags) -> Self {
        self.operand(Operand::read(reg).with(flags))
    }

    pub fn killed(self, reg: impl Into<Reg>) -> Self {
        self.reg_with(reg, RegFlags::KILL)
    }

    pub fn sub_reg(self, reg: impl Into<Reg>, sub: SubReg) -> Self {
        self.operand(Operand::read(reg).with_sub(sub))
    }

    pub fn imm(self, value: i64) -> Self {
        self.operand(Operand::immediate(value))
    }

    /// A sub-register index, as `REG_SEQUENCE` takes it.
    pub fn index(self, sub: SubReg) -> Self {
        self.imm(sub.index() as i64)
    }

    pub fn block(self, block: BlockId) -> Self {
        self.operand(Value::Block(block))
    }

    pub fn implicit(self, reg: impl Into<Reg>) -> Self {
        self.operand(Operand::implicit_read(reg))
    }

    pub fn implicit_def(self, reg: impl Into<Reg>) -> Self {
        self.operand(Operand::implicit_write(reg))
    }

    /// Marks the opcode's own implicit definition of this register dead.
    pub fn dead(self, reg: PhysReg) -> Self {
        Self { dead: Some(reg), ..self }
    }

    pub fn flags(self, flags: InstFlags) -> Self {
        Self { flags: self.flags | flags, ..self }
    }

    pub fn memory(mut self, memory: &[MemOperand]) -> Self {
        self.memory.extend_from_slice(memory);
        self
    }

    pub fn location(self, location: Option<Symbol>) -> Self {
        Self { location: Some(location), ..self }
    }

    /// Text that follows the operands, such as `pcsections !3`.
    pub fn attributes(self, text: Symbol) -> Self {
        Self { attributes: Some(text), ..self }
    }

    /// Takes the flags, memory operands and debug location of an instruction.
    pub fn like(self, inst: &Inst) -> Self {
        self.flags(inst.flags).memory(&inst.memory).location(inst.location)
    }

    /// Says that it stands for an instruction, so that their operands are compared.
    pub fn replacing(self, inst: InstId) -> Self {
        Self { replaces: Some(inst), ..self }
    }

    /// Says that the operands given include the opcode's implicit ones.
    pub fn complete(self) -> Self {
        Self { is_complete: true, ..self }
    }

    fn into_operands(mut self) -> Vec<Operand> {
        if !self.is_complete {
            let dead =
                |reg| Operand::implicit_write(reg).with_if(RegFlags::DEAD, self.dead == Some(reg));
            let own = self
                .opcode
                .implicit_defs()
                .map(dead)
                .chain(self.opcode.implicit_uses().map(Operand::implicit_read));
            let first_implicit =
                self.operands.iter().position(Operand::is_implicit).unwrap_or(self.operands.len());
            self.operands.splice(first_implicit..first_implicit, own);
        }
        self.operands.iter_mut().for_each(|operand| operand.set_tie(None));
        self.operands
    }
}

impl Function {
    /// The block of a position, and the instructions on either side of it.
    pub fn neighbours(&self, at: At) -> (BlockId, Option<InstId>, Option<InstId>) {
        match at {
            At::Before(next) => (self[next].block, self[next].prev, Some(next)),
            At::After(prev) => (self[prev].block, Some(prev), self[prev].next),
            At::Start(block) => (block, None, self[block].first),
            At::End(block) => (block, self[block].last, None),
        }
    }

    /// The same position, in the form in which several insertions keep their order.
    pub fn in_order(&self, at: At) -> At {
        let (block, _, next) = self.neighbours(at);
        At::before_or_end(next, block)
    }

    /// Adds an instruction whose implicit operands are all there.
    pub(crate) fn add_inst(
        &mut self,
        at: At,
        opcode: Opcode,
        mut operands: Vec<Operand>,
    ) -> InstId {
        let id = InstId::from_index(self.insts.len());
        let (block, ..) = self.neighbours(at);
        let mut inst = Inst {
            opcode,
            flags: InstFlags::empty(),
            operands: Box::default(),
            memory: ThinVec::new(),
            location: None,
            is_bundled: false,
            is_erased: false,
            block,
            prev: None,
            next: None,
        };
        if !inst.is_inline_asm() && !operands.is_sorted_by_key(Operand::is_implicit) {
            let (explicit, implicit): (Vec<_>, Vec<_>) =
                operands.iter().partition(|o| !o.is_implicit());
            operands = [explicit, implicit].concat();
        }
        for (index, operand) in operands.iter_mut().enumerate() {
            self.enrol(id.at(index), operand);
        }
        inst.operands = operands.into();
        for index in 0..inst.operands.len() {
            inst.apply_constraints(index);
        }
        self.insts.push(inst);
        self.note_opcode(opcode);
        self.attach(id, at);
        id
    }

    /// Gives the instructions up to `last` to an empty block that comes just before theirs.
    pub(super) fn hand_over_start(&mut self, last: InstId, to: BlockId) {
        let (from, next) = (self[last].block, self[last].next);
        let handed: Vec<_> = self.backward_from(Some(last)).collect();
        handed.iter().for_each(|&inst| self.edit_inst(inst).block = to);
        self.join(to, None, self[from].first);
        self.join(to, Some(last), None);
        self.join(from, None, next);
    }

    fn attach(&mut self, id: InstId, at: At) {
        let (block, prev, next) = self.neighbours(at);
        let is_bundled = next.is_some_and(|next| self[next].is_bundled);
        let inst = &mut self.insts[id.index()];
        (inst.block, inst.prev, inst.next, inst.is_bundled) = (block, prev, next, is_bundled);
        self.join(block, prev, Some(id));
        self.join(block, Some(id), next);
        self.allocation.vacancies.hand_on(block, [prev, Some(id)], 0);
    }

    fn detach(&mut self, id: InstId) {
        let Inst { block, prev, next, is_bundled, .. } = self[id];
        if let Some(next) = next {
            self.insts[next.index()].is_bundled &= is_bundled;
        }
        self.join(block, prev, next);
        let had_place = !is_bundled && !self[id].is_debug();
        self.allocation.vacancies.hand_on(block, [Some(id), prev], had_place.into());
    }

    fn join(&mut self, block: BlockId, prev: Option<InstId>, next: Option<InstId>) {
        self.edits.is_of_body = true;
        match prev {
            Some(prev) => self.insts[prev.index()].next = next,
            None => self.blocks[block.index()].first = next,
        }
        match next {
            Some(next) => self.insts[next.index()].prev = prev,
            None => self.blocks[block.index()].last = prev,
        }
    }
}

impl Inst {
    /// Gives an explicit register operand the tie and early clobber that the opcode declares.
    pub(crate) fn apply_constraints(&mut self, index: usize) {
        let operand = self[index];
        if !operand.is_reg() {
            return;
        }
        let is_debug = operand.is_use() && self.is_debug();
        self.operands[index].flags.set(RegFlags::DEBUG, is_debug);
        let Some(info) = self.opcode.operand(index).filter(|_| !operand.is_implicit()) else {
            return;
        };
        if info.is_early_clobber() && operand.is_def() {
            self.operands[index].flags |= RegFlags::EARLY_CLOBBER;
        }
        if let Some(def) = info.tied_to().filter(|&def| operand.is_use() && self[def].is_def()) {
            self.tie(def, index);
        }
    }

    pub(crate) fn tie(&mut self, def: usize, source: usize) {
        self.operands[def].set_tie(Some(source));
        self.operands[source].set_tie(Some(def));
    }
}

impl Cursor<'_> {
    /// Between two members of a bundle, it joins the bundle.
    pub fn insert(&mut self, at: At, mut new: NewInst) -> InstId {
        let beside = match at {
            At::Before(inst) | At::After(inst) => self[inst].location,
            _ => None,
        };
        let (opcode, flags, replaces) = (new.opcode, new.flags, new.replaces);
        let (location, memory) = (new.location.unwrap_or(beside), std::mem::take(&mut new.memory));
        let attributes = new.attributes;
        let id = self.add_inst(at, opcode, new.into_operands());
        let inst = self.function.edit_inst(id);
        (inst.flags, inst.location, inst.memory) = (flags, location, memory);
        let notes = &mut self.function.inst_notes[id];
        (notes.attributes, notes.replaces) = (attributes, replaces);
        self.record(id, Edit::Inserted);
        id
    }

    pub fn insert_before(&mut self, inst: InstId, new: NewInst) -> InstId {
        self.insert(At::Before(inst), new)
    }

    /// Puts a new instruction in the place of an old one.
    pub fn replace(&mut self, old: InstId, new: NewInst) -> InstId {
        let id = self.insert_before(old, new.replacing(old));
        let Inst { block, prev, .. } = self[id];
        self.function.allocation.vacancies.hand_on(block, [Some(id), prev], 0);
        self.function.edit_inst(id).is_bundled = self[old].is_bundled;
        self.function.edit_inst(old).is_bundled = true;
        self.erase(old);
        id
    }

    /// It stays readable by its id, with the `prev` and `next` that it had. Erasing twice is fine.
    pub fn erase(&mut self, inst: InstId) {
        if self[inst].is_erased {
            return;
        }
        self.detach(inst);
        for site in self.sites(inst) {
            let operand = self[site];
            self.unlink(&operand);
        }
        self.function.edit_inst(inst).is_erased = true;
        self.record(inst, Edit::Erased);
    }

    /// Its operands keep their places in the use lists.
    pub fn move_to(&mut self, inst: InstId, at: At) {
        if at != At::Before(inst) && at != At::After(inst) {
            self.detach(inst);
            self.attach(inst, at);
            self.record(inst, Edit::Moved);
        }
    }

    /// Moves the instructions from `first` to the end of its block, bundles intact.
    pub fn move_tail(&mut self, first: InstId, to: At) {
        let to = self.in_order(to);
        let tail: Vec<_> =
            self.forward_from(Some(first)).map(|inst| (inst, self[inst].is_bundled)).collect();
        for (inst, is_bundled) in tail {
            self.move_to(inst, to);
            self.set_bundled(inst, is_bundled);
        }
    }

    /// Moves an instruction and those bundled after it.
    pub fn move_bundle(&mut self, head: InstId, mut to: At) {
        let members: Vec<_> = self.bundle(head).collect();
        members.iter().for_each(|&member| self.set_bundled(member, false));
        for &member in &members {
            self.move_to(member, to);
            to = At::After(member);
        }
        members[1..].iter().for_each(|&member| self.set_bundled(member, true));
    }

    /// Erases an instruction and those bundled after it.
    pub fn erase_bundle(&mut self, head: InstId) {
        self.bundle(head).collect::<Vec<_>>().into_iter().for_each(|member| self.erase(member));
    }

    /// Inserts a copy of an instruction and of those bundled after it. Gives the copy of the head.
    pub fn duplicate(&mut self, head: InstId, mut at: At) -> InstId {
        let mut first = None;
        for member in self.bundle(head).collect::<Vec<_>>() {
            let original = self[member].clone();
            let mut new = NewInst::new(original.opcode).like(&original).complete();
            new.operands.extend_from_slice(&original.operands);
            new.attributes = self.inst_notes(member).attributes;
            let copy = self.insert(at, new);
            for (index, operand) in original.operands.iter().enumerate() {
                self.function.edit_inst(copy).operands[index].set_tie(operand.tied_to());
            }
            self.set_bundled(copy, member != head);
            first.get_or_insert(copy);
            at = At::After(copy);
        }
        first.expect("a bundle has its head")
    }

    pub fn drop_location(&mut self, inst: InstId) {
        self.record_change(inst, self[inst].location, None);
        self.function.edit_inst(inst).location = None;
    }

    /// Changes the opcode alone: the operands stay as they are.
    pub fn set_opcode(&mut self, inst: InstId, opcode: Opcode) {
        self.record_change(inst, self[inst].opcode, opcode);
        self.function.edit_inst(inst).opcode = opcode;
        self.function.note_opcode(opcode);
    }

    pub fn set_inst_flags(&mut self, inst: InstId, flags: InstFlags) {
        self.record_change(inst, self[inst].flags.bits(), flags.bits());
        self.function.edit_inst(inst).flags = flags;
    }

    /// Says where in a text it was read.
    pub fn set_span(&mut self, inst: InstId, span: Span) {
        self.function.inst_notes[inst].span = span;
    }

    /// For an instruction that has moved, whose row says so already.
    pub fn set_location(&mut self, inst: InstId, location: Option<Symbol>) {
        self.function.edit_inst(inst).location = location;
    }

    pub fn set_memory(&mut self, inst: InstId, memory: &[MemOperand]) {
        self.record_change(inst, self[inst].memory.to_vec(), memory.to_vec());
        self.function.edit_inst(inst).memory = memory.into();
    }

    /// Joins it to the instruction before it, or parts them.
    pub fn set_bundled(&mut self, inst: InstId, is_bundled: bool) {
        self.function.edit_inst(inst).is_bundled = is_bundled;
    }
}
