//! Lowers a function, block by block: its operands, its PHIs and the order of things in a block.
//!
//! PHIs and the control-flow pseudos mean what their lowering will make of them. Each predecessor
//! copies a PHI's input aside before its terminators, under its own EXEC. `SI_END_CF` and `SI_ELSE`
//! bring lanes back at the very start of their block, before the vector PHIs take their values.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{Kind, PhysReg, Trait, op, reg};
use wavemir_mir::{BlockId, Function, InstId, Reg, SideTable, VReg, Value};
use wavemir_target::counters::{Counters, Events};

use super::borrowed::is_read_despite_undef;
use super::emit::{Arg, Emitter, Lowered, Resolved};
use super::family::Family;
use super::helper_lanes::HelperLanes;
use super::places::{Places, constant_register, physical_place};
use super::{Loader, literals, outlasting, special};
use crate::fault::{Cause, CauseKind, Site};
use crate::memory::SCRATCH_BASE;
use crate::program::{Action, Observed, Operand, Routine};
use crate::registers::{Place, slot};
use crate::value::Origin;

pub(super) struct Body<'a, 'b> {
    pub loader: &'a mut Loader<'b>,
    pub function: &'a Function,
    pub out: Emitter<'a>,
    pub places: Places,
    pub routine: usize,
    /// If the function has its waits.
    pub counters: Option<Counters>,
    /// For each PHI, where its input waits; and for each block, the PHI operands that it supplies.
    waiting: FxHashMap<InstId, Place>,
    supplies: SideTable<BlockId, Vec<wavemir_mir::Site>>,
    /// The `SI_END_CF` and `SI_ELSE` instructions whose lanes have come back already.
    pub restored: FxHashSet<InstId>,
    /// The operands whose `killed` or `dead` does not end their value.
    pub outlasting: FxHashSet<(InstId, usize)>,
    pub helper_lanes: HelperLanes,
    /// The instructions that have run at the start of their block.
    pub hoisted: FxHashSet<InstId>,
    /// By the instruction that follows them.
    pub voids: FxHashMap<(BlockId, Option<InstId>), Vec<wavemir_mir::Void>>,
    /// In whole-wave mode: where EXEC was saved.
    pub before_whole_wave: Option<Place>,
    /// The bytes of code since `S_GETPC_B64`, while a symbol may be relative to it.
    since_counter: Option<u64>,
    is_indexing: bool,
}

pub(super) fn lower(loader: &mut Loader<'_>, function: &Function, routine: usize) -> Routine {
    let mut places = Places::new(function);
    if let Some(placement) = loader.agreement.placement.as_ref().filter(|_| routine == 0) {
        places.follow(placement);
    }
    let signless_zeros = loader.agreement.signless_zeros;
    let mut body = Body {
        loader,
        function,
        out: Emitter { target: &function.target, ops: Vec::new(), inst: None, signless_zeros },
        places,
        routine,
        counters: function.has_waits.then(|| Counters::of(&function.target)),
        waiting: FxHashMap::default(),
        supplies: SideTable::default(),
        restored: FxHashSet::default(),
        outlasting: outlasting::outlasting(function),
        helper_lanes: HelperLanes::of(function),
        hoisted: FxHashSet::default(),
        voids: FxHashMap::default(),
        before_whole_wave: None,
        since_counter: None,
        is_indexing: false,
    };
    body.prepare_phis();
    for &void in &function.allocation.voids {
        body.voids.entry((void.block, void.before)).or_default().push(void);
    }
    if function.lifted.is_some_and(|lifted| lifted.rounding != 0) {
        body.out.emit(Action::ModeChanged);
    }
    let mut starts = SideTable::<BlockId, u32>::default();
    let mut blocks = Vec::new();
    for block in function.blocks() {
        let start = body.out.ops.len();
        starts[block] = start as u32;
        body.block(block);
        blocks.push((block, start..body.out.ops.len()));
    }
    body.end_here();
    for op in &mut body.out.ops {
        if let Action::Branch { target, .. } = &mut op.action {
            *target = starts[BlockId::from_index(*target as usize)];
        }
    }
    let named = |vreg: VReg| Some((vreg, function.text(function.vreg_notes(vreg).name?).into()));
    Routine {
        name: function.name.clone(),
        ops: body.out.ops,
        scalars: body.places.scalars,
        vectors: body.places.vectors,
        frame: body.places.frame,
        objects: body.places.objects,
        blocks,
        has_per_lane_scalars: body.places.has_per_lane_scalars,
        counters: body.counters,
        virtuals: body.places.virtuals,
        names: function.vregs().filter_map(named).collect(),
    }
}

impl Body<'_, '_> {
    pub fn origin(
        &mut self,
        kind: CauseKind,
        operand: Option<(usize, &wavemir_mir::Operand)>,
    ) -> Origin {
        let site = Site { routine: self.routine, inst: self.out.inst };
        let operand = operand.and_then(|(index, operand)| Some((index, operand.reg()?)));
        self.loader.origin(Cause { kind, site, operand })
    }

    fn prepare_phis(&mut self) {
        let function = self.function;
        for phi in function.blocks().flat_map(|block| function.phis(block)) {
            let Some(result) =
                function[phi].result_if_any().and_then(|def| self.places.virtuals[def.virt()?])
            else {
                continue;
            };
            self.waiting.insert(phi, self.places.allocate(result.vector, result.width()));
            for input in function.phi_inputs(phi) {
                self.supplies[input.from].push(input.site);
            }
        }
    }

    fn block(&mut self, block: BlockId) {
        let function = self.function;
        self.start_lanes(block);
        let is_vector =
            |body: &Self, phi: InstId| body.waiting.get(&phi).is_some_and(|place| place.vector);
        let (vector, scalar): (Vec<_>, Vec<_>) =
            function.phis(block).partition(|&phi| is_vector(self, phi));
        scalar.into_iter().for_each(|phi| self.step(phi, Self::take_phi));
        let mut written = FxHashSet::default();
        let others = || function.insts(block).filter(|&inst| !function[inst].is_phi());
        for id in others() {
            let inst = &function[id];
            let is_ready = || {
                inst.explicit().iter().all(|operand| {
                    !operand.is_use() || operand.virt().is_none_or(|vreg| !written.contains(&vreg))
                })
            };
            if matches!(inst.opcode, op::SI_END_CF | op::SI_ELSE) && is_ready() {
                self.step(id, Self::restore_lanes);
            }
            written.extend(inst.defs().filter_map(|def| def.virt()));
        }
        vector.iter().for_each(|&phi| self.step(phi, Self::take_phi));

        let (mut supplied, mut vector) = (false, vector);
        for id in others().filter(|&inst| !function[inst].is_debug()) {
            if function[id].has(Trait::TERMINATOR) && !std::mem::replace(&mut supplied, true) {
                self.supply_phis(block, None);
            }
            if function[id].opcode == op::SI_END_CF && !self.restored.contains(&id) {
                self.step(id, Self::restore_lanes);
                std::mem::take(&mut vector)
                    .into_iter()
                    .for_each(|phi| self.step(phi, Self::take_phi));
            }
            self.pass_voids(block, Some(id));
            if !self.hoisted.contains(&id) {
                self.step(id, Self::instruction);
            }
        }
        self.pass_voids(block, None);
        if !supplied {
            self.supply_phis(block, None);
        }
        let runs_on = function[block].next.is_some_and(|next| function[block].has_successor(next));
        if !runs_on && function[block].last.is_none_or(|last| !function[last].has(Trait::BARRIER)) {
            self.end_here();
        }
    }

    /// Running off the end of a snippet is a return.
    fn end_here(&mut self) {
        self.out.inst = None;
        if let Some(model) = &self.counters {
            self.out.emit(Action::Wait(model.draining(Events::all())));
        }
        let observed = |&reg: &PhysReg| {
            let place = physical_place(reg)?;
            Some(Observed {
                operand: place.into(),
                width: place.width(),
                name: format!("${reg}").into(),
            })
        };
        let handed: Box<[_]> =
            self.loader.agreement.epilog_reads.iter().filter_map(observed).collect();
        if !handed.is_empty() {
            self.out.emit(Action::Observe(handed));
        }
        self.out.emit(Action::Return { address: None });
        self.end_step();
    }

    pub fn end_step(&mut self) {
        if let Some(last) = self.out.ops.last_mut() {
            last.ends_step = true;
        }
    }

    /// Lowers something that is one step for the user. If that fails, the step says why.
    pub fn step(&mut self, id: InstId, lower: fn(&mut Self, InstId) -> Lowered) {
        let start = self.out.ops.len();
        self.out.inst = Some(id);
        if let Err(refusal) = lower(self, id) {
            self.out.ops.truncate(start);
            let what = format!("`{}` {refusal}", self.function[id].opcode.name());
            self.out.emit(Action::Unmodelled(what.trim_end().into()));
        }
        if self.out.ops.len() > start {
            self.end_step();
        }
    }

    fn take_phi(&mut self, phi: InstId) -> Lowered {
        let waiting = *self.waiting.get(&phi).ok_or("on generic registers")?;
        let result = self.arg(phi.result())?.place()?;
        self.out.assign(result, waiting);
        Ok(())
    }

    /// Copies aside what the block hands to PHIs: all of it, or only what one terminator defines.
    pub fn supply_phis(&mut self, block: BlockId, only: Option<VReg>) {
        let current = self.out.inst;
        for site in self.supplies[block].clone() {
            let phi = site.inst;
            if only.is_some_and(|vreg| !self.function[site].is(vreg)) {
                continue;
            }
            self.out.inst = Some(phi);
            let origin = self.origin(CauseKind::Instruction, None);
            let waiting = Arg::of(self.waiting[&phi].into());
            let parts = self.arg(site).and_then(|input| self.out.copy(&waiting, &input, origin));
            self.out.compute(parts.unwrap_or_default());
        }
        self.out.inst = current;
    }

    pub fn instruction(&mut self, id: InstId) -> Lowered {
        let inst = &self.function[id];
        if inst.opcode == op::BUNDLE {
            return Ok(());
        }
        let family = Family::of(inst.opcode).ok_or("")?;
        let mut resolved = self.resolve(id)?;
        if let Family::Alu(alu) = &family {
            literals::encode(&mut resolved, alu, self.out.target);
        }
        self.hide_void_lanes(id, &mut resolved);
        self.follow_modes(&resolved, &family)?;
        self.follow_whole_wave(&mut resolved);
        self.wait_before(id);
        let start = self.out.ops.len();
        self.enter_helper_lanes(id);
        match family {
            Family::Inert => {}
            Family::Alu(alu) => self.out.alu(&resolved, &alu)?,
            Family::Dual(x, y) => self.out.dual(&resolved, &x, &y)?,
            Family::Conversion(conversion) => self.out.convert(&resolved, conversion)?,
            Family::Matrix(matrix) => self.out.matrix(&resolved, &matrix)?,
            Family::Memory(access) => self.out.memory(&resolved, &access)?,
            Family::Spill(spill) => self.out.spill(&resolved, spill)?,
            Family::Indirect(indirect) => self.out.indirect(&resolved, indirect)?,
            Family::Reduce(alu) => self.out.reduce(&resolved, &alu)?,
            Family::Special => special::lowering(inst.opcode).ok_or("")?(&mut self.out, &resolved)?,
            Family::Control => self.control(id, &resolved)?,
            Family::WholeWave => self.whole_wave(id, &resolved)?,
        }
        self.supply_scratch_base(id);
        self.leave_helper_lanes(id);
        if self.out.ops.len() == start {
            self.out.emit(Action::Nothing);
        }
        if !inst.has(Trait::RETURN) {
            let spoils = self.spoils(id, &resolved);
            if let Some(last) = self.out.ops.last_mut() {
                last.spoils = spoils;
            }
        }
        self.issue_after(id, start);
        Ok(())
    }

    /// Under PAL and Mesa, a prologue loads the scratch descriptor from a table of the driver.
    fn supply_scratch_base(&mut self, id: InstId) {
        let (info, inst) = (&self.function.info, &self.function[id]);
        let loaded = inst.result_if_any().filter(|_| info.is_entry && inst.is(Kind::SMEM));
        let base = loaded.and_then(|result| result.phys()).filter(|reg| {
            reg.units().start == info.scratch_rsrc.units().start && reg.dwords() >= 2
        });
        if let Some(place) = base.and_then(physical_place) {
            self.out.assign(place.part(0, 64), Operand::Constant(SCRATCH_BASE));
        }
    }

    /// Keeps track of what changes the meaning of the instructions that follow.
    fn follow_modes(&mut self, inst: &Resolved, family: &Family) -> Lowered {
        let has_literal = self
            .out
            .inst
            .is_some_and(|id| self.function[id].operands.iter().any(|x| x.is_global()));
        self.since_counter = match inst.opcode {
            op::S_GETPC_B64 => Some(0),
            op::SI_PC_ADD_REL_OFFSET | op::S_ADDC_U32 => None,
            _ => self.since_counter.map(|bytes| bytes + if has_literal { 8 } else { 4 }),
        };
        self.loader.uses_scratch_descriptor |=
            inst.opcode.is(Kind::BUFFER) || inst.opcode.has(Trait::CALL);
        match inst.opcode {
            op::S_SET_GPR_IDX_ON => self.is_indexing = true,
            op::S_SET_GPR_IDX_OFF => self.is_indexing = false,
            _ if self.is_indexing && matches!(family, Family::Alu(alu) if alu.vector) => {
                return Err("while `S_SET_GPR_IDX_ON` is in force");
            }
            _ => {}
        }
        Ok(())
    }

    pub fn resolve(&mut self, id: InstId) -> Lowered<Resolved> {
        let inst = &self.function[id];
        let args =
            (0..inst.operands.len()).map(|index| self.arg(id.at(index))).collect::<Lowered<_>>()?;
        Ok(Resolved {
            opcode: inst.opcode,
            args,
            origin: self.origin(CauseKind::Instruction, None),
        })
    }

    fn arg(&mut self, wavemir_mir::Site { inst: id, index }: wavemir_mir::Site) -> Lowered<Arg> {
        let function = self.function;
        let operand = &function[id][index];
        let constant = |bits| Ok(Arg::of(Operand::Constant(bits)));
        let register = match operand.value() {
            Value::Reg(Reg::NONE) => {
                return constant(0).map(|arg| Arg { implicit: operand.is_implicit(), ..arg });
            }
            Value::Reg(register) => register,
            Value::Imm(value) => return constant(value as u64),
            Value::Block(block) => {
                return constant(0).map(|arg| Arg { block: Some(block.index() as u32), ..arg });
            }
            Value::Frame(object) => {
                return self
                    .places
                    .objects
                    .get(&object)
                    .copied()
                    .map(Arg::of)
                    .ok_or("on a dead stack object");
            }
            Value::Global { name, offset } | Value::External { name, offset }
                if !function[id].is_inline_asm() =>
            {
                let is_pseudo = function[id].opcode == op::SI_PC_ADD_REL_OFFSET;
                let distance =
                    self.since_counter.filter(|_| !is_pseudo).map_or(0, |bytes| bytes + 4);
                return constant(self.loader.symbols.value(
                    function.text(name),
                    offset,
                    operand.target_flag(),
                    distance,
                ));
            }
            _ => return constant(0),
        };
        let per_lane_scc = if operand.is_def() {
            &self.places.writes_vector_scc
        } else {
            &self.places.reads_vector_scc
        };
        let fixed = register.phys().filter(|_| !operand.is_def()).and_then(constant_register);
        let whole = match register {
            Reg::Virt(vreg) => Some(self.places.virtuals[vreg].ok_or("on generic registers")?),
            Reg::Phys(reg::SCC) if per_lane_scc.contains(id) => {
                Some(Place::vector(slot::VECTOR_SCC, 1))
            }
            Reg::Phys(physical) => {
                self.loader.named.insert(physical);
                physical_place(physical)
            }
        };
        let place = whole.map(|whole| {
            if operand.sub.is_whole() {
                whole
            } else {
                whole.part(operand.sub.offset(), operand.sub.bits())
            }
        });
        let value = match (fixed, place) {
            (Some(bits), _) => Operand::Constant(bits),
            _ if operand.is_use()
                && operand.is_undef()
                && !is_read_despite_undef(function, id.at(index)) =>
            {
                Operand::Undefined(self.origin(CauseKind::UndefRead, Some((index, operand))))
            }
            (_, Some(place)) => place.into(),
            _ if operand.is_implicit() => Operand::Constant(0),
            _ => return Err("on this register"),
        };
        Ok(Arg {
            value,
            place,
            whole,
            physical: register.phys(),
            scalar_class: function.class_of(register).is_some_and(|class| class.is_sgpr()),
            is_def: operand.is_def(),
            implicit: operand.is_implicit(),
            dead: operand.is_dead(),
            tied: operand.is_tied(),
            block: None,
        })
    }
}
