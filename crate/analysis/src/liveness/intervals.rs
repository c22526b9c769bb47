//! Live intervals: where each virtual register, and each group of its lanes, holds which value.

use smallvec::SmallVec;
use wavemir_isa::{LaneMask, Opcode, op};

use super::Walk;
use super::shortcuts::Shortcuts;
use crate::{Slot, Slots, reverse_post_order};
use wavemir_mir::{BlockId, Function, Operand, SideTable, Site, VReg};

/// From `start` up to, but without, `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Segment {
    pub start: Slot,
    pub end: Slot,
    /// The value's number: the slot of its definition, or of the block start where values merge.
    pub value: Slot,
}

/// Sorted, and without overlaps.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LiveRange(pub SmallVec<[Segment; 1]>);

impl LiveRange {
    pub fn segment_at(&self, slot: Slot) -> Option<&Segment> {
        self.0
            .get(self.0.partition_point(|segment| segment.end <= slot))
            .filter(|segment| segment.start <= slot)
    }

    pub fn value_at(&self, slot: Slot) -> Option<Slot> {
        self.segment_at(slot).map(|segment| segment.value)
    }

    /// Whether it is live anywhere from `start` up to, but without, `end`.
    pub fn is_live_within(&self, start: Slot, end: Slot) -> bool {
        let first = self.0.get(self.0.partition_point(|segment| segment.end <= start));
        first.is_some_and(|segment| segment.start < end)
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        let (short, long) =
            if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        short.0.iter().any(|segment| long.is_live_within(segment.start, segment.end))
    }

    /// Adds a segment, which may overlap only those of its own value.
    pub fn add(&mut self, mut new: Segment) {
        let is_before =
            |old: &Segment| old.end < new.start || old.end == new.start && old.value != new.value;
        let first = self.0.partition_point(is_before);
        let meets = |old: &&Segment| old.start <= new.end && old.value == new.value;
        let count = self.0[first..].iter().take_while(meets).count();
        for old in self.0.drain(first..first + count) {
            (new.start, new.end) = (new.start.min(old.start), new.end.max(old.end));
        }
        self.0.insert(first, new);
    }

    /// Its values, in order.
    pub fn values(&self) -> SmallVec<[Slot; 2]> {
        let mut values: SmallVec<[Slot; 2]> = self.0.iter().map(|segment| segment.value).collect();
        values.sort_unstable();
        values.dedup();
        values
    }

    /// Whether nothing reads the value defined at this slot.
    pub fn is_dead(&self, def: Slot) -> bool {
        self.segment_at(def).is_some_and(|segment| segment.end == def.dead())
    }
}

/// An operand that names a register, and where it is written or read.
#[derive(Clone, Copy)]
pub struct Mention {
    pub site: Site,
    pub operand: Operand,
    pub opcode: Opcode,
    pub slot: Slot,
    /// Those that it writes, or needs.
    pub lanes: LaneMask,
    block: BlockId,
}

/// A definition or read of the lanes in question.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    slot: Slot,
    kind: EventKind,
    block: BlockId,
}

/// In the order in which they happen at one slot.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EventKind {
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

/// Computes ranges on demand. The cost of one follows its size, not that of the function.
///
/// Lanes are live only where a definition reaches them and a read lies ahead.
pub struct Intervals {
    pub slots: Slots,
    /// Whether, in ranges by lane, `IMPLICIT_DEF` leaves lanes with no value instead of an arbitrary one.
    pub ignores_implicit_defs: bool,
    /// Where, in ranges by lane, lanes of the register that is asked about lose their value.
    pub voids: Vec<(Slot, LaneMask)>,
    order: SideTable<BlockId, u32>,
    shortcuts: Shortcuts,
    states: SideTable<BlockId, BlockState>,
    round: u32,
    mentions: Vec<Mention>,
    events: Vec<Event>,
    touched: Vec<BlockId>,
}

impl Intervals {
    pub fn new(f: &Function) -> Self {
        Self::with_slots(f, Slots::new(f))
    }

    pub fn with_slots(f: &Function, slots: Slots) -> Self {
        let mut order = SideTable::filled_with(u32::MAX);
        reverse_post_order(f)
            .into_iter()
            .zip(0..)
            .for_each(|(block, position)| order[block] = position);
        let (states, mentions, events, touched) = Default::default();
        Self {
            slots,
            ignores_implicit_defs: false,
            voids: Vec::new(),
            order,
            shortcuts: Shortcuts::new(f),
            states,
            round: 0,
            mentions,
            events,
            touched,
        }
    }

    /// The slot at which the operand is written, or read. A PHI reads at the end of a predecessor.
    pub fn slot_of(&self, f: &Function, site: Site) -> (Slot, BlockId) {
        let (inst, operand) = (&f[site.inst], &f[site]);
        let is_early = operand.is_early_clobber()
            || operand.tied_to().is_some_and(|def| inst[def].is_early_clobber());
        match f.incoming_block(site) {
            Some(block) => (self.slots.end_of(block), block),
            None if is_early => (self.slots.of(site.inst).early(), inst.block),
            None => (self.slots.of(site.inst).register(), inst.block),
        }
    }

    /// The range of the register as a whole. Writing a part of it reads the rest.
    pub fn whole(&mut self, f: &Function, reg: VReg) -> LiveRange {
        self.whole_merging_at(f, reg, &[])
    }

    /// The same, with a new value at the start of each of these blocks that it is live into.
    pub fn whole_merging_at(&mut self, f: &Function, reg: VReg, merges: &[BlockId]) -> LiveRange {
        self.events.clear();
        for &block in merges {
            self.events.push(Event {
                slot: self.slots.start_of(block),
                kind: EventKind::Merge,
                block,
            });
        }
        for site in f.defs(reg).chain(f.uses(reg)) {
            let (slot, block) = self.slot_of(f, site);
            let kinds =
                [(f[site].reads_value(), EventKind::Read), (f[site].is_def(), EventKind::Write)];
            self.events.extend(kinds.into_iter().filter(|kind| kind.0).map(|(_, kind)| Event {
                slot,
                kind,
                block,
            }));
        }
        self.solve(f)
    }

    /// A range for each group of lanes that the operands tell apart.
    pub fn by_lanes(&mut self, f: &Function, reg: VReg) -> SmallVec<[(LaneMask, LiveRange); 1]> {
        let mut groups: SmallVec<[LaneMask; 8]> =
            SmallVec::from_slice(&[f[reg].class().map_or(LaneMask::ALL, |class| class.lanes())]);
        self.mentions.clear();
        for site in f.defs(reg).chain(f.uses(reg)) {
            let (operand, (slot, block)) = (f[site], self.slot_of(f, site));
            let (opcode, lanes) = (f[site.inst].opcode, f.needed_lanes(site));
            self.mentions.push(Mention { site, operand, opcode, slot, lanes, block });
            if lanes != LaneMask::ALL {
                let parts = groups.iter().flat_map(|&group| [group & lanes, group & !lanes]);
                groups = parts.filter(|group| group.any()).collect();
            }
        }
        for &(_, lanes) in &self.voids {
            let parts = groups.iter().flat_map(|&group| [group & lanes, group & !lanes]);
            groups = parts.filter(|group| group.any()).collect();
        }
        groups.sort_unstable();
        groups.into_iter().map(|lanes| (lanes, self.of_lanes(f, lanes))).collect()
    }

    /// The definitions, then the uses, of the register last given to `by_lanes`. They are quicker
    /// to read here than in the function, over which they are scattered.
    pub fn mentions(&self) -> &[Mention] {
        &self.mentions
    }

    /// The range of lanes that are always written together.
    fn of_lanes(&mut self, f: &Function, lanes: LaneMask) -> LiveRange {
        self.events.clear();
        for &Mention { operand, opcode, slot, block, lanes: own, .. } in &self.mentions {
            let kind = match (operand.is_def(), own.overlaps(lanes)) {
                (true, true) if self.ignores_implicit_defs && opcode == op::IMPLICIT_DEF => {
                    EventKind::Forget
                }
                (true, true) => EventKind::Write,
                (true, false) if operand.is_undef() => EventKind::Forget,
                (false, true) if operand.reads_value() => EventKind::Read,
                _ => continue,
            };
            self.events.push(Event { slot, kind, block });
        }
        for &(slot, _) in self.voids.iter().filter(|(_, void)| void.contains(lanes)) {
            let block = self.slots.block_at(slot);
            self.events.push(Event { slot, kind: EventKind::Forget, block });
        }
        self.solve(f)
    }

    fn state(&mut self, block: BlockId) -> &mut BlockState {
        let state = &mut self.states[block];
        if state.round != self.round {
            *state = BlockState { round: self.round, ..BlockState::default() };
            self.touched.push(block);
        }
        state
    }

    fn solve(&mut self, f: &Function) -> LiveRange {
        self.round += 1;
        self.touched.clear();
        self.events.sort_unstable();
        let mut entered = Vec::new();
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
                    entered.push(block);
                }
            }
        }
        if !entered.is_empty() {
            self.spread_backward(f, &mut entered);
            self.number_values(f, entered);
        }
        self.segments()
    }

    fn number_values(&mut self, f: &Function, mut entered: Vec<BlockId>) {
        entered.sort_by_key(|&block| self.order[block]);
        // The first sweeps find where any value arrives. Only then does "none" mean undefined.
        for counts_undefined in [false, true] {
            let mut has_changed = true;
            while std::mem::take(&mut has_changed) {
                for &block in &entered {
                    let merged = Some(self.slots.start_of(block));
                    let gate = self.states[block].gate;
                    let sources =
                        if gate.is_some() { gate.as_slice() } else { &f[block].predecessors };
                    let leaving = sources
                        .iter()
                        .copied()
                        .map(|from| self.states[from].leaves.unwrap_or(self.states[from].enters));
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

    fn segments(&mut self) -> LiveRange {
        self.touched.sort_by_key(|&block| self.slots.start_of(block));
        let (mut range, mut events) = (LiveRange::default(), self.events.iter().peekable());
        let mut push = |segment: Segment| match range.0.last_mut() {
            Some(last) if last.end == segment.start && last.value == segment.value => {
                last.end = segment.end
            }
            _ if segment.start < segment.end => range.0.push(segment),
            _ => {}
        };
        for &block in &self.touched {
            let (state, start) = (self.states[block], self.slots.start_of(block));
            let since = state.gate.map_or(start, |gate| self.slots.end_of(gate));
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
                if state.is_live_out { self.slots.end_of(block) } else { segment.end }
            };
            open.into_iter().for_each(|segment| push(Segment { end: end(segment), ..segment }));
        }
        range
    }
}

impl Walk for Intervals {
    fn leave(&mut self, block: BlockId) -> bool {
        let state = self.state(block);
        state.is_live_out = true;
        state.leaves.is_none() && !std::mem::replace(&mut state.is_live_in, true)
    }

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
