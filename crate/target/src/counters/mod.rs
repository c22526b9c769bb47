//! What the wait counters of each generation count, as in the section on data dependencies of
//! AMD's ISA manuals.

mod events;
mod forms;

pub use events::{
    Events, LoadQueues, barrier_needs_wait, has_vccz_bug, held_registers, held_units, reads_vccz,
    started_queues,
};
pub use forms::WaitForm;

use crate::Gpus;
use std::ops::{Index, IndexMut};
use wavemir_isa::Generation::*;
use wavemir_isa::Target;
use wavemir_mir::Reason;

/// A counter, by gfx12's names. Before gfx12, `Load` is `vmcnt` and `Ds` is `lgkmcnt`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counter {
    Load,
    Ds,
    Export,
    Store,
    Sample,
    Bvh,
    Scalar,
}

impl Counter {
    pub const ALL: [Self; 7] =
        [Self::Load, Self::Ds, Self::Export, Self::Store, Self::Sample, Self::Bvh, Self::Scalar];
    /// Those that count loads from vector memory.
    pub const VECTOR_LOADS: [Self; 3] = [Self::Load, Self::Sample, Self::Bvh];
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByCounter<T>(pub [T; Counter::ALL.len()]);

impl<T> Index<Counter> for ByCounter<T> {
    type Output = T;

    fn index(&self, counter: Counter) -> &T {
        &self.0[counter as usize]
    }
}

impl<T> IndexMut<Counter> for ByCounter<T> {
    fn index_mut(&mut self, counter: Counter) -> &mut T {
        &mut self.0[counter as usize]
    }
}

/// How many operations may still be pending on each counter.
pub type Counts = ByCounter<u32>;
pub const NO_WAIT: u32 = u32::MAX;

impl Counts {
    pub const NO_WAIT: Self = Self([NO_WAIT; Counter::ALL.len()]);

    /// The counters that are waited for.
    pub fn waited(self) -> impl Iterator<Item = (Counter, u32)> {
        Counter::ALL.into_iter().zip(self.0).filter(|&(_, count)| count != NO_WAIT)
    }
}

pub struct Row {
    pub counter: Counter,
    /// As assembly spells it.
    pub name: &'static str,
    pub gpus: Gpus,
    pub counts: Events,
    /// `{related}` is the operation that is waited for.
    pub reason: Reason,
}

const fn row(
    counter: Counter,
    name: &'static str,
    gpus: Gpus,
    counts: Events,
    reason: &'static str,
) -> Row {
    Row { counter, name, gpus, counts, reason: Reason::new(reason) }
}

const BEFORE_GFX12: Gpus = Gpus::between(Gfx6, Gfx11);
const GFX12: Gpus = Gpus::only(Gfx12);

pub static ROWS: &[Row] = &[
    row(
        Counter::Load,
        "vmcnt",
        BEFORE_GFX12,
        Events::VECTOR_MEMORY.union(Events::WRITE_BACK),
        "`vmcnt` waits for the vector memory access {related}.",
    ),
    row(
        Counter::Load,
        "loadcnt",
        GFX12,
        Events::VECTOR_MEMORY.union(Events::INVALIDATE),
        "`loadcnt` waits for {related}.",
    ),
    row(
        Counter::Ds,
        "lgkmcnt",
        BEFORE_GFX12,
        Events::DATA_SHARE.union(Events::SCALAR_MEMORY).union(Events::MESSAGE),
        "`lgkmcnt` waits for {related}.",
    ),
    row(Counter::Ds, "dscnt", GFX12, Events::DATA_SHARE, "`dscnt` waits for {related}."),
    row(
        Counter::Export,
        "expcnt",
        Gpus::between(Gfx6, Gfx12),
        Events::HOLDING_SOURCES.union(Events::LDS_DIRECT),
        "`expcnt` waits until {related} is done with its registers.",
    ),
    row(
        Counter::Store,
        "vscnt",
        Gpus::between(Gfx10, Gfx11),
        Events::STORES,
        "`vscnt` waits for {related}.",
    ),
    row(Counter::Store, "storecnt", GFX12, Events::STORES, "`storecnt` waits for {related}."),
    row(Counter::Sample, "samplecnt", GFX12, Events::SAMPLE, "`samplecnt` waits for {related}."),
    row(Counter::Bvh, "bvhcnt", GFX12, Events::BVH, "`bvhcnt` waits for {related}."),
    row(
        Counter::Scalar,
        "kmcnt",
        GFX12,
        Events::SCALAR_MEMORY.union(Events::MESSAGE).union(Events::BARRIER_SCC),
        "`kmcnt` waits for {related}.",
    ),
];

/// The counters of one GPU, and the instructions that wait for them.
#[derive(Clone)]
pub struct Counters {
    pub rows: Vec<&'static Row>,
    /// In the order in which a place's new waits are written.
    pub forms: Vec<WaitForm>,
    events: ByCounter<Events>,
    limits: Counts,
}

impl Counters {
    pub fn of(target: &Target) -> Self {
        let rows: Vec<_> = ROWS.iter().filter(|row| row.gpus.include(target)).collect();
        let forms = WaitForm::all_of(target.generation());
        let (mut events, mut limits) = (ByCounter::default(), Counts::default());
        rows.iter().for_each(|row| events[row.counter] = row.counts);
        forms.iter().flat_map(WaitForm::limits).for_each(|(counter, most)| limits[counter] = most);
        Self { rows, forms, events, limits }
    }

    pub fn has(&self, counter: Counter) -> bool {
        !self.events[counter].is_empty()
    }

    /// The row of a counter that the GPU has.
    pub fn row(&self, counter: Counter) -> &'static Row {
        self.rows.iter().find(|row| row.counter == counter).expect("the GPU has the counter")
    }

    pub fn events(&self, counter: Counter) -> Events {
        self.events[counter]
    }

    /// The counter of a kind of operation that [`Events::started_by`] gave for this GPU.
    #[inline]
    pub fn counting(&self, event: Events) -> Counter {
        let found = Counter::ALL.into_iter().find(|&counter| self.events[counter].contains(event));
        found.expect("each event that a GPU can start has a counter")
    }

    /// The largest count that a wait can hold.
    pub fn limit(&self, counter: Counter) -> u32 {
        self.limits[counter]
    }

    /// The counts that wait until all operations of these kinds have finished.
    pub fn draining(&self, events: Events) -> Counts {
        ByCounter(self.events.0.map(|own| if own.intersects(events) { 0 } else { NO_WAIT }))
    }

    /// The fewest instructions that wait for these counts, each with those still left to wait for.
    pub fn fewest_waits(&self, mut counts: Counts) -> Vec<(&WaitForm, Counts)> {
        let mut waits = Vec::new();
        for form in &self.forms {
            if form.serves(counts) {
                waits.push((form, counts));
                form.counters().for_each(|counter| counts[counter] = NO_WAIT);
            }
        }
        waits
    }

    /// The same, as MIR.
    pub fn spell_instructions(&self, counts: Counts) -> Vec<String> {
        let spell = |(form, counts): (&WaitForm, Counts)| {
            let register = if form.has_register() { "undef $sgpr_null, " } else { "" };
            format!("{} {register}{}", form.opcode.name(), form.encode(counts))
        };
        self.fewest_waits(counts).into_iter().map(spell).collect()
    }

    /// As in `vmcnt(0) lgkmcnt(1)`.
    pub fn spell(&self, counts: Counts) -> String {
        let spell = |(counter, count)| format!("{}({count})", self.row(counter).name);
        counts.waited().map(spell).collect::<Vec<_>>().join(" ")
    }
}
