//! Makes a live range of the places where lanes are read and written.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavemir_mir::{BlockId, Function, IdSet, SideTable};

use super::ranking::Ranking;
use super::shortcuts::Shortcuts;
use super::{LiveRange, Segment, Walk};
use crate::{Slot, Slots, reverse_post_order};

/// How many events and segments are remembered at most.
const MEMORY: usize = 1 << 16;

/// A definition or read of the lanes in question.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Event {
    pub slot: Slot,
    pub kind: EventKind,
    pub block: BlockId,
}

impl Event {
    /// One number sorts several times as fast as three.
    fn rank(&self) -> u64 {
        u64::from(self.slot.0) << 32 | (self.kind as u64) << 30 | self.block.index() as u64
    }
}

/// In the order in which they happen at one slot.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum EventKind {
    /// What enters the block is a value of its own, even if all predecessors agree.
    Merge,
    Read,
    /// `undef %0.sub0 = …` leaves the other lanes with no value.
    Forget,
    Write,
}

#[derive(Clone, Copy, Default)]
struct BlockState {
    /// The other fields are stale unless this is the current round.
    round: u32,
    is_live_in: bool,
    is_live_out: bool,
    always_merges: bool,
    /// `Some` if the block writes or forgets the lanes, with the value that it leaves.
    leaves: Option<Option<Slot>>,
    enters: Option<Slot>,
    /// The walk went on from this block, past all those between, which do not mention the lanes.
    gate: Option<BlockId>,
}

/// Ranges that crossed blocks, by their events.
#[derive(Default)]
pub(super) struct Memory {
    ranges: FxHashMap<Vec<Event>, LiveRange>,
    size: usize,
}

pub(super) struct Solver {
    /// Those of the next range, with the definitions first.
    pub events: Vec<Event>,
    pub memory: Option<Memory>,
    /// Each block after its predecessors, but for loops.
    flow: Ranking,
    layout: Ranking,
    shortcuts: Shortcuts,
    states: SideTable<BlockId, BlockState>,
    round: u32,
    touched: Vec<BlockId>,
    entered: Vec<BlockId>,
}

impl Solver {
    pub fn new(f: &Function) -> Self {
        let mut flow = reverse_post_order(f);
        let reachable: IdSet<BlockId> = flow.iter().copied().collect();
        flow.extend(f.blocks().filter(|&block| !reachable.contains(block)));
        let (states, events, touched, entered) = Default::default();
        Self {
            events,
            memory: None,
            flow: Ranking::new(flow),
            layout: Ranking::new(f.blocks().collect()),
            shortcuts: Shortcuts::new(f),
            states,
            round: 0,
            touched,
            entered,
        }
    }

    pub fn solve(&mut self, f: &Function, slots: &Slots) -> LiveRange {
        if let Some(range) = self.plain_local_range() {
            return range;
        }
        self.events.sort_unstable_by_key(Event::rank);
        self.note_events();
        if self.entered.is_empty() {
            return self.segments(slots);
        }
        if let Some(known) = self.memory.as_ref().and_then(|it| it.ranges.get(&self.events)) {
            return known.clone();
        }
        let mut entered = std::mem::take(&mut self.entered);
        self.spread_backward(f, &mut entered);
        self.flow.sort(&mut entered);
        if self.number_values_without_loops(f, slots, &entered).is_none() {
            entered.iter().for_each(|&block| self.states[block].enters = None);
            self.number_values(f, slots, &entered);
        }
        self.entered = entered;
        let range = self.segments(slots);
        self.remember(&range);
        range
    }

    /// A range that is cheap to make again is not worth the room.
    fn remember(&mut self, range: &LiveRange) {
        let is_dear = self.touched.len() > 2 * self.events.len() + 8;
        if let Some(memory) = self.memory.as_mut().filter(|_| is_dear) {
            if memory.size > MEMORY {
                *memory = Memory::default();
            }
            memory.size += self.events.len() + range.0.len();
            memory.ranges.insert(self.events.clone(), range.clone());
        }
    }

    /// Most registers are written once, and read later in the same block.
    fn plain_local_range(&self) -> Option<LiveRange> {
        let Some((write, reads)) = self.events.split_first() else {
            return Some(LiveRange::default());
        };
        let is_later_read = |event: &Event| {
            event.kind == EventKind::Read && event.block == write.block && event.slot > write.slot
        };
        if write.kind != EventKind::Write || !reads.iter().all(is_later_read) {
            return None;
        }
        let end = reads.iter().fold(write.slot.dead(), |end, read| end.max(read.slot));
        Some(LiveRange(SmallVec::from_buf([Segment { start: write.slot, end, value: write.slot }])))
    }

    #[inline]
    fn state(&mut self, block: BlockId) -> &mut BlockState {
        let state = &mut self.states[block];
        if state.round != self.round {
            *state = BlockState { round: self.round, ..BlockState::default() };
            self.touched.push(block);
        }
        state
    }

    /// Starts a round, with the blocks that read what they have not written.
    fn note_events(&mut self) {
        self.round += 1;
        self.touched.clear();
        self.entered.clear();
        for index in 0..self.events.len() {
            let Event { slot, kind, block } = self.events[index];
            let state = self.state(block);
            match kind {
                EventKind::Merge => state.always_merges = true,
                EventKind::Write => state.leaves = Some(Some(slot)),
                EventKind::Forget => {
                    state.leaves =
                        Some(state.leaves.flatten().filter(|def| def.base() == slot.base()))
                }
                EventKind::Read if state.leaves.is_some() || state.is_live_in => {}
                EventKind::Read => {
                    state.is_live_in = true;
                    self.entered.push(block);
                }
            }
        }
    }

    /// The blocks from which a value enters this one.
    #[inline]
    fn sources<'a>(&'a self, f: &'a Function, block: BlockId) -> &'a [BlockId] {
        match &self.states[block].gate {
            Some(gate) => std::slice::from_ref(gate),
            None => &f[block].predecessors,
        }
    }

    /// One sweep does it, unless what enters a block depends on a later one.
    fn number_values_without_loops(
        &mut self,
        f: &Function,
        slots: &Slots,
        entered: &[BlockId],
    ) -> Option<()> {
        for &block in entered {
            let (mut first, mut differ) = (None, false);
            for &from in self.sources(f, block) {
                let BlockState { leaves, enters, .. } = self.states[from];
                let is_known = || self.flow.of(from) < self.flow.of(block);
                let value = leaves.or_else(|| is_known().then_some(enters))?;
                differ |= *first.get_or_insert(value) != value;
            }
            let (state, value) = (&mut self.states[block], first.flatten());
            let merges = differ || state.always_merges && value.is_some();
            state.enters = if merges { Some(slots.start_of(block)) } else { value };
        }
        Some(())
    }

    fn number_values(&mut self, f: &Function, slots: &Slots, entered: &[BlockId]) {
        // The first sweeps find where any value arrives. Only then does "none" mean undefined.
        for counts_undefined in [false, true] {
            let mut has_changed = true;
            while std::mem::take(&mut has_changed) {
                for &block in entered {
                    let merged = Some(slots.start_of(block));
                    let leaving =
                        self.sources(f, block).iter().copied().map(|from| {
                            self.states[from].leaves.unwrap_or(self.states[from].enters)
                        });
                    let mut arriving = leaving.filter(|value| counts_undefined || value.is_some());
                    let first = arriving.next().flatten();
                    let stays_merged = self.states[block].enters == merged
                        || self.states[block].always_merges && first.is_some();
                    let value = if stays_merged || arriving.any(|other| other != first) {
                        merged
                    } else {
                        first
                    };
                    has_changed |=
                        std::mem::replace(&mut self.states[block].enters, value) != value;
                }
            }
        }
    }

    fn segments(&mut self, slots: &Slots) -> LiveRange {
        self.layout.sort(&mut self.touched);
        let (mut range, mut events) = (LiveRange::default(), self.events.iter().peekable());
        let mut push = |segment: Segment| match range.0.last_mut() {
            Some(last) if last.end == segment.start && last.value == segment.value => {
                last.end = segment.end
            }
            _ if segment.start < segment.end => range.0.push(segment),
            _ => {}
        };
        for &block in &self.touched {
            let (state, start) = (self.states[block], slots.start_of(block));
            let since = state.gate.map_or(start, |gate| slots.end_of(gate));
            let mut open = state.enters.map(|value| Segment { start: since, end: start, value });
            while let Some(&Event { slot, kind, .. }) = events.next_if(|event| event.block == block)
            {
                match (kind, &mut open) {
                    (EventKind::Read, Some(segment)) => segment.end = slot.max(segment.end),
                    (EventKind::Read, None) | (EventKind::Merge, _) => {}
                    (_, Some(segment)) if segment.start.base() == slot.base() => {}
                    _ => {
                        let written = Segment { start: slot, end: slot.dead(), value: slot };
                        std::mem::replace(&mut open, (kind == EventKind::Write).then_some(written))
                            .into_iter()
                            .for_each(&mut push);
                    }
                }
            }
            let end = |segment: Segment| {
                if state.is_live_out { slots.end_of(block) } else { segment.end }
            };
            open.into_iter().for_each(|segment| push(Segment { end: end(segment), ..segment }));
        }
        range
    }
}

impl Walk for Solver {
    #[inline]
    fn leave(&mut self, block: BlockId) -> bool {
        let state = self.state(block);
        state.is_live_out = true;
        state.leaves.is_none() && !std::mem::replace(&mut state.is_live_in, true)
    }

    #[inline]
    fn skip_from(&mut self, block: BlockId) -> Option<BlockId> {
        if self.states[block].always_merges {
            return None;
        }
        let position = |event: &Event| self.shortcuts.position(event.block);
        let gate = self.shortcuts.gate_above(block, |here| {
            let earlier = self.events.partition_point(|event| position(event) < Some(here));
            self.events[..earlier].last().and_then(position)
        })?;
        self.states[block].gate = Some(gate);
        Some(gate)
    }
}
