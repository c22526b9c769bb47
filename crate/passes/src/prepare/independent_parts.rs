//! `rename-independent-subregs`: parts the lanes and values of a register that no operand joins.

use rustc_hash::FxHashMap;
use wavemir_analysis::{Intervals, LiveRange, Segment, Slot, Slots};
use wavemir_isa::{LaneMask, op};
use wavemir_mir::{
    BlockId, Cursor, Function, NewInst, Operand, Reason, RegFlags, SideTable, Site, VReg,
};
use wavemir_target::classes::covering_parts;

use crate::lower::liveness::flags::NEVER_READ;
use crate::lower::liveness::intervals::{NOTHING_TO_KEEP, take_over_from_flags};
use crate::{Analyses, Context, Outcome, Pass};
use wavemir_analysis::DisjointSets;

pub const PASS: Pass = Pass::new(
    "rename-independent-subregs",
    "Gives a register of its own to each set of lanes and values that no operand joins to the rest.",
    run,
)
.makes(Analyses::LIVE_INTERVALS)
.preserves(Analyses::LOOPS)
.left_out_at_o0();

const INDEPENDENT: Reason = Reason::new(
    "No operand joins a value that it names to the rest of its register, so that value gets a register of its own, {new}.",
);
const ON_EVERY_PATH: Reason = Reason::new(
    "{result} is live into a successor, and with its other lanes gone nothing would define it on this path.",
);

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    // The room is a place for the voids at the end of a block.
    let mut intervals = Intervals::with_slots(f, Slots::with_room(f, &|_| 1));
    if !context.alive.contains(Analyses::LIVE_INTERVALS) {
        take_over_from_flags(f, &mut intervals);
    }
    let mut voids = voids_by_reg(f, &intervals.slots);
    let mut undefined: Vec<(Operand, BlockId)> = Vec::new();
    for reg in f.vregs() {
        let has_parts = || f.mentions(reg).any(|site| f[site].sub.is_part());
        intervals.voids = std::mem::take(&mut voids[reg]);
        if !intervals.voids.is_empty() || f.defs(reg).nth(1).is_some() && has_parts() {
            separate(f, &mut intervals, reg, &mut undefined);
        }
    }
    for (result, block) in undefined {
        let (at, def) =
            (f.before_terminators(block), NewInst::new(op::IMPLICIT_DEF).operand(result));
        f.because(&ON_EVERY_PATH).insert(at, def.location(None));
    }
    Ok(())
}

fn voids_by_reg(f: &Function, slots: &Slots) -> SideTable<VReg, Vec<(Slot, LaneMask)>> {
    let mut by_reg = SideTable::<VReg, Vec<_>>::default();
    for void in &f.allocation.voids {
        let at_end = || slots.end_of(void.block).previous();
        by_reg[void.reg].push((void.before.map_or_else(at_end, |it| slots.of(it)), void.lanes));
    }
    by_reg
}

/// The values of each group of lanes, numbered in one row and joined where they meet.
struct Values {
    groups: Vec<Group>,
    sets: DisjointSets,
}

struct Group {
    lanes: LaneMask,
    range: LiveRange,
    values: Vec<Slot>,
    first: usize,
}

impl Group {
    fn number(&self, value: Slot) -> usize {
        self.first + self.values.partition_point(|&other| other < value)
    }

    fn number_at(&self, slot: Slot) -> Option<usize> {
        self.range.value_at(slot).map(|value| self.number(value))
    }
}

impl Values {
    fn of(f: &Function, intervals: &mut Intervals, reg: VReg) -> Self {
        let mut by_lanes = intervals.by_lanes(f, reg);
        by_lanes.retain(|(_, range)| !range.0.is_empty());
        by_lanes.sort_by_key(|(_, range)| range.0[0].start);
        let (mut groups, mut count) = (Vec::new(), 0);
        for (lanes, range) in by_lanes {
            let (values, first) = (range.values().into_vec(), count);
            count += values.len();
            groups.push(Group { lanes, range, values, first });
        }
        let (mut sets, slots) = (DisjointSets::new(count), &intervals.slots);
        for group in &groups {
            for &value in &group.values {
                let sources: Vec<Slot> = match slots.block_starting_at(value) {
                    Some(block) => f[block].preds().map(|from| slots.end_of(from)).collect(),
                    None => vec![value],
                };
                let earlier = sources.into_iter().filter_map(|it| group.number_at(it.previous()));
                earlier.for_each(|earlier| sets.join(group.number(value), earlier));
            }
        }
        Self { groups, sets }
    }

    /// Joins the values that an operand writes or reads, and gives one of them.
    fn join_at(&mut self, f: &Function, site: Site, slot: Slot) -> Option<usize> {
        let slot = if f[site].is_def() { slot } else { slot.previous() };
        let named = self.groups.iter().filter(|it| it.lanes.overlaps(f[site].sub.lanes()));
        let mut numbers = named.filter_map(|group| group.number_at(slot));
        let first = numbers.next()?;
        numbers.for_each(|other| self.sets.join(first, other));
        Some(first)
    }
}

fn separate(
    f: &mut Cursor<'_>,
    intervals: &mut Intervals,
    reg: VReg,
    undefined: &mut Vec<(Operand, BlockId)>,
) {
    // A read of what the same bundle wrote has no slot of its own.
    if f.uses(reg).any(|site| f[site].is_internal()) {
        return;
    }
    let mut values = Values::of(f, intervals, reg);
    let real =
        intervals.mentions().iter().filter(|it| it.operand.is_def() || it.operand.reads_value());
    let named: Vec<(Site, Option<usize>)> =
        real.map(|it| (it.site, values.join_at(f, it.site, it.slot))).collect();
    note_void_reads(f, intervals, reg, &values);
    let mut by_set = FxHashMap::<usize, usize>::default();
    let mut parts: Vec<(LaneMask, Vec<Segment>)> = Vec::new();
    for group in &values.groups {
        for &segment in &group.range.0 {
            let set = values.sets.find(group.number(segment.value));
            let part = *by_set.entry(set).or_insert(parts.len());
            parts.resize(parts.len().max(part + 1), Default::default());
            parts[part].0 |= group.lanes;
            parts[part].1.push(segment);
        }
    }
    if parts.len() < 2 || values.groups.len() < 2 || f.defs(reg).nth(1).is_none() {
        return;
    }
    let mut regs = vec![reg];
    regs.extend((1..parts.len()).map(|_| f.new_vreg_like(reg)));
    for (site, number) in named {
        let Some(number) = number else {
            f.because(&crate::coalesce::NO_VALUE).set_flag(site, RegFlags::UNDEF, true);
            continue;
        };
        let own = regs[by_set[&values.sets.find(number)]];
        let tied = f[site].tied_to().map(|index| site.inst.at(index));
        for site in tied.into_iter().chain([site]) {
            if f[site].is(reg) && own != reg {
                f.because(&INDEPENDENT).set_reg(site, own);
            }
        }
    }
    for (reg, part) in regs.into_iter().zip(parts) {
        mend(f, &intervals.slots, reg, part, undefined);
    }
}

/// Tells later passes of the lanes that only seem to have a value where they are read.
fn note_void_reads(f: &mut Function, intervals: &mut Intervals, reg: VReg, values: &Values) {
    if std::mem::take(&mut intervals.voids).is_empty() {
        return;
    }
    let live_at = |slot: Slot| {
        let live = values.groups.iter().filter(|group| group.range.value_at(slot).is_some());
        live.fold(LaneMask::NONE, |all, group| all | group.lanes)
    };
    let all = f[reg].class().map_or(LaneMask::NONE, |class| class.lanes());
    let reads = intervals.mentions().iter().filter(|it| it.operand.is_use());
    let partly_void: Vec<(Site, Slot, LaneMask)> = reads
        .filter(|read| read.operand.reads_value() && !read.operand.is_tied())
        .map(|read| (read, read.lanes & all, live_at(read.slot.previous())))
        .filter(|&(_, named, live)| named.overlaps(live) && !live.contains(named))
        .map(|(read, named, live)| (read.site, read.slot.previous(), named & !live))
        .collect();
    if partly_void.is_empty() {
        return;
    }
    let seeming = intervals.by_lanes(f, reg);
    for (site, slot, void) in partly_void {
        if seeming.iter().any(|(lanes, it)| lanes.overlaps(void) && it.value_at(slot).is_some()) {
            let note = (f[site.inst].opcode, f[site].sub.lanes_from_whole(void));
            f.allocation.void_reads.insert(site, note);
        }
    }
}

/// Sets the flags that follow from the other lanes being gone, and notes the paths with no definition.
fn mend(
    f: &mut Cursor<'_>,
    slots: &Slots,
    reg: VReg,
    (lanes, mut segments): (LaneMask, Vec<Segment>),
    undefined: &mut Vec<(Operand, BlockId)>,
) {
    segments.sort_by_key(|segment| segment.start);
    let mut live = LiveRange::default();
    segments.iter().for_each(|&segment| live.add(Segment { value: Slot(0), ..segment }));
    let merges = segments.iter().filter(|segment| segment.start == segment.value);
    let joins = merges.filter_map(|segment| slots.block_starting_at(segment.value));
    let mut bare: Vec<BlockId> = joins.flat_map(|block| f[block].preds()).collect();
    bare.retain(|&from| live.value_at(slots.end_of(from).previous()).is_none());
    bare.sort_unstable();
    bare.dedup();
    undefined.extend(bare.into_iter().map(|block| {
        match f[reg].class().map(|class| covering_parts(class, lanes)).as_deref() {
            Some(&[part]) => (Operand::write(reg).with_sub(part).with(RegFlags::UNDEF), block),
            _ => (Operand::write(reg), block),
        }
    }));
    for site in f.defs(reg).filter(|&site| f[site].sub.is_part()).collect::<Vec<_>>() {
        let slot = slots.of(site.inst);
        if live.value_at(slot.base()).is_none() {
            f.because(&NOTHING_TO_KEEP).set_flag(site, RegFlags::UNDEF, true);
        }
        if live.value_at(slot.dead()).is_none() {
            f.because(&NEVER_READ).set_flag(site, RegFlags::DEAD, true);
        }
    }
}
