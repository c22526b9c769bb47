//! Follows what is pending through the blocks until nothing changes.

use super::effects::Effects;
use super::gap::{Gap, Origin, Slots, Visit, slots_for};
use super::pending::{Pending, Wait};
use super::preheader::Preheaders;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavemir_analysis::flow_forward;
use wavemir_isa::{Generation, Kind, OpName, Trait, feature, op, reg};
use wavemir_mir::{BlockId, Function, Inst, InstId};
use wavemir_target::access::always_uses_gds;
use wavemir_target::counters::{Counter, Counters, Events, NO_WAIT, has_vccz_bug, reads_vccz};

/// The place before an instruction, or at the end of a block. It may hold waits already.
pub type Place = (BlockId, Option<InstId>);

#[derive(Clone, Copy)]
pub struct Settings {
    pub optimizes: bool,
    pub forces_zero: bool,
    pub forces_zero_loads: bool,
}

#[derive(Default)]
pub struct Plan {
    pub gaps: FxHashMap<Place, Gap>,
    /// For each end of the program, whether it waits for stores, none of them to scratch.
    pub ends: FxHashMap<InstId, bool>,
}

pub fn is_wait(model: &Counters, inst: &Inst) -> bool {
    model.form_of(inst).is_some() || inst.opcode == op::S_WAITCNT_lds_direct
}

struct Planner<'a> {
    f: &'a Function,
    settings: Settings,
    effects: Effects<'a>,
    preheaders: Preheaders<'a>,
    plan: Plan,
}

impl Plan {
    pub fn new<'a>(
        f: &Function,
        model: &'a Counters,
        settings: Settings,
        order: &[BlockId],
    ) -> Self {
        let (effects, preheaders) = (Effects::new(f), Preheaders::new(f, order));
        let mut planner = Planner { f, settings, effects, preheaders, plan: Self::default() };
        let mut on_entry = (!f.info.is_entry).then(|| Pending::new(model));
        on_entry.iter_mut().for_each(Pending::assume_stores);
        let visit = |block, incoming: Option<&Pending<'a>>| {
            let mut pending = incoming.cloned().unwrap_or_else(|| Pending::new(model));
            planner.walk(block, &mut pending);
            (!pending.events.is_empty()).then_some(pending)
        };
        flow_forward(f, order, on_entry, visit, Pending::merge);
        planner.plan
    }
}

impl Planner<'_> {
    fn walk(&mut self, block: BlockId, pending: &mut Pending) {
        let (f, first_terminator) = (self.f, self.f.first_terminator(block));
        let mut written: SmallVec<[InstId; 4]> = SmallVec::new();
        let mut after = Slots::new();
        let mut is_vccz_right = false;
        for id in f.insts(block) {
            let inst = &f[id];
            if is_wait(pending.model, inst) {
                written.push(id);
                continue;
            } else if inst.has(Trait::META) {
                continue;
            }
            let needed = self.needed_before(id, first_terminator == Some(id), pending);
            self.settle((block, Some(id)), &written, std::mem::take(&mut after), needed, pending);
            written.clear();
            if f.target.generation() <= Generation::Gfx9 {
                self.follow_vccz(id, &mut is_vccz_right, pending);
            }
            self.effects.start(id, pending);
            after = self.waits_after(id, pending);
        }
        let mut needed = Wait::NONE;
        if first_terminator.is_none() {
            pending.wait_for_all(self.preheaders.drained(block, pending), &mut needed);
        }
        self.settle((block, None), &written, after, needed, pending);
    }

    fn needed_before(&mut self, id: InstId, ends_block: bool, pending: &mut Pending) -> Wait {
        let inst = &self.f[id];
        if matches!(inst.opcode, op::S_ENDPGM | op::S_ENDPGM_SAVED) {
            // With precise memory, the wait for a last store is yet to be applied here.
            let is_awaited = self.f.target.has(feature::PRECISE_MEMORY);
            let has_stores = pending.events_on(Counter::Store) == Events::STORE;
            self.plan.ends.insert(id, has_stores && !is_awaited);
        }
        let drained =
            if ends_block { self.preheaders.drained(inst.block, pending) } else { Events::empty() };
        let mut needed = self.effects.needed_before(id, pending);
        if self.settings.forces_zero && !self.f.has(id, Trait::TERMINATOR) {
            needed.add(&Wait::new(pending.model.draining(!Events::STORES)));
        }
        if !drained.is_empty() {
            pending.wait_for_all(drained, &mut needed);
        }
        if self.settings.forces_zero_loads && needed.counts[Counter::Load] != NO_WAIT {
            needed.counts[Counter::Load] = 0;
        }
        needed
    }

    fn settle(
        &mut self,
        place: Place,
        written: &[InstId],
        after: Slots,
        needed: Wait,
        pending: &mut Pending,
    ) {
        let f = self.f;
        let own_count = place.1.filter(|&id| f[id].is(Kind::VINTERP));
        let own_count = own_count.and_then(|id| f[id].named_imm(OpName::Waitexp));
        let is_empty = written.is_empty() && after.is_empty() && needed.is_none();
        let gap = match is_empty {
            true => self.plan.gaps.get_mut(&place),
            false => Some(self.plan.gaps.entry(place).or_insert_with(Gap::new)),
        };
        let mut folded = Wait::NONE;
        if let Some(gap) = gap {
            let (drops_soft_waits, folds_exports) = (self.settings.optimizes, own_count.is_some());
            gap.revise(
                f,
                Visit { written, after, needed, drops_soft_waits, folds_exports },
                pending,
            );
            folded = gap.folded;
        }
        if let Some(count) = own_count {
            folded.at_most(Counter::Export, count as u32, None);
            pending.apply(folded.counts);
        }
    }

    /// The waits for an instruction that must finish before the next one starts.
    fn waits_after(&self, id: InstId, pending: &Pending) -> Slots {
        let (inst, mut events) = (&self.f[id], Events::empty());
        if self.f.target.has(feature::PRECISE_MEMORY) && (inst.may_load() || inst.may_store()) {
            let stores = inst.may_store() && !inst.is(Kind::ATOMIC_RETURN);
            events = if stores { Events::all() } else { !Events::STORES };
        }
        events.set(Events::GDS, events.contains(Events::GDS) || always_uses_gds(inst.opcode));
        if events.is_empty() {
            return Slots::new();
        }
        let mut wait = Wait::NONE;
        pending.wait_for_all(events, &mut wait);
        pending.simplify(&mut wait);
        slots_for(pending.model, wait, Origin::After(id))
    }

    fn follow_vccz(&mut self, id: InstId, is_right: &mut bool, pending: &Pending) {
        let inst = &self.f[id];
        if reads_vccz(inst) && !*is_right {
            let gap = self.plan.gaps.entry((inst.block, Some(id))).or_insert_with(Gap::new);
            gap.refreshes_vccz = true;
            *is_right = true;
        }
        let has_bug = has_vccz_bug(&self.f.target);
        if inst.defs().any(|def| def.is(reg::VCC_LO) || def.is(reg::VCC_HI))
            || has_bug && inst.is(Kind::SMEM)
        {
            *is_right = false;
        } else if inst.defs().any(|def| def.is(reg::VCC)) {
            *is_right = !has_bug || !pending.events.contains(Events::SCALAR_MEMORY);
        }
    }
}
