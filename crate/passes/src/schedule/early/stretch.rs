//! A region with what its instructions do to each register, which holds in any legal order.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavemir_analysis::{LiveLanes, Slot};
use wavemir_isa::{LaneMask, RegClass, RegFile, reg};
use wavemir_mir::{Function, InstId, Operand, Reg, Why};
use wavemir_target::Reserved;
use wavemir_target::load::{Load, Loads};

use crate::schedule::is_passed_over;

/// A virtual register, or a dword of a physical one, that the region names.
pub struct Local {
    pub reg: Reg,
    /// Only of a virtual register.
    pub class: Option<RegClass>,
    /// What it counts for while any lane is live: SGPRs, then VGPRs.
    pub weight: [i32; 2],
    /// The lanes that are live at the end of the region.
    pub live_out: LaneMask,
    /// Whether the instruction that ends the region reads it.
    pub is_read_next: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Access {
    pub local: usize,
    /// Only lanes that hold a value.
    pub reads: LaneMask,
    pub writes: LaneMask,
    /// The written lanes that something reads.
    pub kept: LaneMask,
    /// Whether it is a write after which, in the first order, no lane was live.
    pub was_dead: bool,
}

impl Access {
    pub fn live_before(&self, after: LaneMask) -> LaneMask {
        after & !self.writes | self.reads
    }
}

pub struct Item {
    pub inst: InstId,
    pub accesses: SmallVec<[Access; 3]>,
    /// Why it has its place, once it has been scheduled.
    pub why: Option<Why>,
}

pub struct Stretch {
    /// As the function has it, with its debug instructions.
    pub code: Vec<InstId>,
    pub next: Option<InstId>,
    /// In the best order so far.
    pub items: Vec<Item>,
    /// The empty places after each item, and then those before the first.
    pub vacancies: Vec<u32>,
    pub locals: Vec<Local>,
    /// Of all registers, at its end, and at its worst.
    pub bottom: Load,
    pub peak: Load,
    /// Where its first instruction reads, and where the results of its last are live.
    pub span: (Slot, Slot),
    /// Whether the scheduler came near the registers that the waves allow, and whether it passed the budget.
    pub is_tight: bool,
    pub is_over_budget: bool,
}

/// What describes regions of one function.
pub struct Survey<'a> {
    pub live: &'a LiveLanes,
    pub loads: Loads,
    pub reserved: Reserved,
}

impl Survey<'_> {
    /// `None` if it has only debug instructions.
    pub fn stretch(
        &self,
        f: &Function,
        code: Vec<InstId>,
        next: Option<InstId>,
    ) -> Option<Stretch> {
        let insts = || code.iter().copied().filter(|&inst| !is_passed_over(f, inst));
        let slots = &self.live.slots;
        let span = (slots.of(insts().next()?).base(), slots.of(insts().next_back()?).dead());
        let mut locals =
            Locals { survey: self, end: span.1, all: vec![], index: Default::default() };
        let items: Vec<Item> = insts().map(|inst| locals.item(f, inst)).collect();
        for access in
            next.into_iter().flat_map(|next| locals.item(f, next).accesses).collect::<Vec<_>>()
        {
            let local = &mut locals.all[access.local];
            local.is_read_next = access.reads.any();
            local.live_out |= access.reads;
        }
        let (bottom, peak) = (self.loads.before(span.0), Load::default());
        let (locals, is_tight, is_over_budget) = (locals.all, false, false);
        let after = |inst| f.allocation.vacancies.after(f[code[0]].block, inst);
        let vacancies = insts().map(Some).chain([f[code[0]].prev]).map(after).collect();
        let mut stretch = Stretch {
            code,
            next,
            items,
            vacancies,
            locals,
            bottom,
            peak,
            span,
            is_tight,
            is_over_budget,
        };
        let live_in = stretch.sweep_up(0..stretch.items.len(), &mut |_, _, _| {});
        for (local, lanes) in stretch.locals.iter().zip(live_in) {
            local.class.into_iter().for_each(|it| stretch.bottom.change(it, lanes, local.live_out));
        }
        stretch.peak = stretch.peak_in(&Vec::from_iter(0..stretch.items.len()));
        Some(stretch)
    }
}

struct Locals<'a> {
    survey: &'a Survey<'a>,
    end: Slot,
    all: Vec<Local>,
    index: FxHashMap<Reg, usize>,
}

impl Locals<'_> {
    fn item(&mut self, f: &Function, inst: InstId) -> Item {
        let (live, mut accesses) = (self.survey.live, SmallVec::<[Access; 3]>::new());
        let slot = live.slots.of(inst);
        let counts = |operand: &&Operand| operand.is_def() || !operand.is_undef();
        for operand in f[inst].operands.iter().filter(counts) {
            for reg in self.named_by(operand) {
                let local = self.local(f, reg);
                let known = accesses.iter().position(|access| access.local == local);
                let index = known.unwrap_or_else(|| {
                    accesses.push(Access { local, ..Access::default() });
                    accesses.len() - 1
                });
                let (access, lanes) = (&mut accesses[index], operand.sub.lanes());
                let live_at = |slot| reg.virt().map_or(LaneMask::ALL, |reg| live.at(reg, slot));
                if operand.is_use() {
                    access.reads |= lanes & live_at(slot.base());
                } else {
                    access.writes |= lanes & self.all[local].class.map_or(lanes, RegClass::lanes);
                    access.was_dead = live_at(slot.dead()).is_empty();
                    if reg.is_virtual() || !operand.is_dead() {
                        access.kept |= lanes & live_at(slot.dead());
                    }
                }
            }
        }
        Item { inst, accesses, why: None }
    }

    /// Of the physical registers, only those count that could be allocated.
    fn named_by(&self, operand: &Operand) -> SmallVec<[Reg; 2]> {
        let is_counted = |reg: &wavemir_isa::PhysReg| {
            (matches!(reg.file(), RegFile::Sgpr | RegFile::Vgpr) || reg.overlaps(reg::VCC))
                && !self.survey.reserved.contains(*reg)
        };
        match operand.phys() {
            Some(reg) => reg.dword_regs().filter(is_counted).map(Reg::Phys).collect(),
            None => operand.virt().map(Reg::Virt).into_iter().collect(),
        }
    }

    fn local(&mut self, f: &Function, reg: Reg) -> usize {
        *self.index.entry(reg).or_insert_with(|| {
            let class = f.class_of(reg);
            // llc counts neither AGPRs here, nor registers that may become either.
            let weight = class.map_or([0; 2], |class| {
                [class.is_sgpr(), class.is_vgpr()]
                    .map(|is| (u32::from(is) * class.bits().div_ceil(32)) as i32)
            });
            let live_out =
                reg.virt().map_or(LaneMask::NONE, |it| self.survey.live.at(it, self.end));
            let class = class.filter(|_| reg.is_virtual());
            self.all.push(Local { reg, class, weight, live_out, is_read_next: false });
            self.all.len() - 1
        })
    }
}

impl Stretch {
    /// Visits each access of the items in this order, last first, with the lanes that are live after
    /// it. Gives those at the top.
    pub fn sweep_up(
        &self,
        order: impl DoubleEndedIterator<Item = usize>,
        visit: &mut dyn FnMut(usize, &Access, LaneMask),
    ) -> Vec<LaneMask> {
        let mut live: Vec<LaneMask> = self.locals.iter().map(|local| local.live_out).collect();
        for node in order.rev() {
            for access in &self.items[node].accesses {
                visit(node, access, live[access.local]);
                live[access.local] = access.live_before(live[access.local]);
            }
        }
        live
    }

    /// At each instruction, what it reads and what it writes count together.
    pub fn peak_in(&self, order: &[usize]) -> Load {
        let (mut above, mut within, mut peak) = (self.bottom, self.bottom, self.bottom);
        let mut current = None;
        self.sweep_up(order.iter().copied(), &mut |node, access, after| {
            if current.replace(node) != Some(node) {
                (peak, within) = (peak.max(within), above);
            }
            if let Some(class) = self.locals[access.local].class {
                within.change(class, after, after | access.reads | access.writes);
                above.change(class, after, access.live_before(after));
            }
        });
        peak.max(within)
    }

    pub fn reorder(&mut self, placed: &[(usize, Why)], peak: Load) {
        let mut old: Vec<Option<Item>> = self.items.drain(..).map(Some).collect();
        let take = |&(node, why): &(usize, Why)| Some(Item { why: Some(why), ..old[node].take()? });
        self.items.extend(placed.iter().filter_map(take));
        self.peak = peak;
    }
}
