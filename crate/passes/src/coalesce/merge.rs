//! Makes two registers one, once their conflicts are resolved, and sets the flags as llc does.

use smallvec::SmallVec;
use wavemir_analysis::{LiveRange, Segment, Slot};
use wavemir_isa::{LaneMask, PhysReg, RegClass, SubReg};
use wavemir_mir::{Cursor, Function, InstId, Operand, Reason, RegFlags, Site, VReg};

use super::conflicts::{Fate, Side, Value};
use super::lives::Lives;
use super::pair::{Member, Pair};

/// From so many mentions on, a register's range is extended instead of computed again.
const WORTH_EXTENDING: usize = 64;

const MERGED: Reason =
    Reason::new("Both sides of a copy became one register, so it now names {new}.");
pub const PARTIAL_WRITE: Reason = Reason::FLAGS
    .adds(
        RegFlags::UNDEF,
        "No other lane of the register is live here, so this write of {reg} reads nothing.",
    )
    .removes(RegFlags::UNDEF, "The write is now of a merged register, which is live before it.")
    .removes(RegFlags::DEAD, "The write is now of a merged register, which is live after it.");
const COMMON_CLASS: Reason = Reason::new(
    "Its result is merged with other registers, so it has a class that suits them all.",
);
pub const SAME_REGISTER: Reason =
    Reason::new("Both sides of the copy became one register, so it has nothing to do.")
        .overriding();
const SAME_VALUE: Reason = Reason::new(
    "Its result is merged with a register that already holds a copy of the same value.",
)
.overriding();
const HAS_A_VALUE: Reason =
    Reason::new("Its result is merged with a register that is live here, and any value will do.")
        .overriding();
const GETS_A_VALUE: Reason = Reason::new(
    "It stood for any value, and its result is merged with a register that gets a real one later.",
)
.overriding();
const OTHER_VALUE: Reason = Reason::new(
    "The register that it named is merged with one that holds another value here, so the variable has no place.",
);

/// Gives the merged register, or `None` if some part of it would have no name.
pub fn apply(
    f: &mut Cursor<'_>,
    lives: &mut Lives,
    copy: InstId,
    pair: &Pair,
    sides: [Side; 2],
) -> Option<VReg> {
    if !sides.iter().all(|side| has_names(f, side.reg, side.place)) {
        return None;
    }
    if only_lengthens_source(lives.slot(copy), pair, &sides) {
        lives.voids.merge(f, &sides, pair.from.reg);
        drop(sides);
        lengthen_source(f, lives, copy, pair);
        return Some(pair.from.reg);
    }
    let [host, guest] = &sides;
    lives.voids.merge(f, &sides, host.reg);
    let has_lanes = sides.iter().any(|side| side.place.is_part() || !side.life.by_lanes.is_empty());
    let mut is_shorter = false;
    let mut sources = SmallVec::<[VReg; 2]>::new();
    for value in host.values.iter().chain(&guest.values).filter(|value| value.loses_writer()) {
        let Some(writer) = value.writer else { continue };
        is_shorter |= has_lanes && may_shorten(&sides, value);
        let reads = f[writer].uses().filter_map(Operand::virt);
        sources.extend(reads.filter(|&reg| reg != host.reg && reg != guest.reg));
        let why = match value.fate {
            Fate::Copied => &SAME_REGISTER,
            Fate::Twin => &SAME_VALUE,
            Fate::Arbitrary => &HAS_A_VALUE,
            _ => &GETS_A_VALUE,
        };
        sides.iter().for_each(|side| lives.forget(side.reg));
        lives.erase(&mut f.because(why), writer);
    }
    for (own, other) in [(host, guest), (guest, host)] {
        mark_writes(f, lives, own, other, own.reg == host.reg);
        drop_debug_reads(f, lives, own, other);
    }
    rename(f, Member { reg: host.reg, place: host.place }, host.reg, pair.class);
    rename(f, Member { reg: guest.reg, place: guest.place }, host.reg, pair.class);
    is_shorter |= lives.hand_over(guest.reg, host.reg);
    lives.forget(host.reg);
    is_shorter |= mark_reads(f, lives, &sides, has_lanes);
    lives.revive(f, host.reg);
    sources.extend(is_shorter.then_some(host.reg));
    sources.into_iter().for_each(|reg| drop(lives.trim(f, reg)));
    Some(host.reg)
}

/// Whether each part that is named of the register is a part of the merged one too.
pub fn has_names(f: &Function, reg: VReg, place: SubReg) -> bool {
    place.is_whole() || f.mentions(reg).all(|site| place.compose(f[site].sub).is_part())
}

pub fn rename(f: &mut Cursor<'_>, member: Member, merged: VReg, class: RegClass) {
    if member.reg != merged || member.place.is_part() {
        let mut f = f.because(&MERGED);
        for site in f.mentions(member.reg).collect::<SmallVec<[Site; 8]>>() {
            f.substitute(site, merged, member.place);
        }
    }
    if f[merged].class() != Some(class) {
        f.set_class(merged, class, &COMMON_CLASS);
    }
}

/// Whether some lanes may have been live only for the sake of a writer that goes.
fn may_shorten(sides: &[Side; 2], value: &Value) -> bool {
    let lanes_at = |slot| sides[0].lanes_at(slot) | sides[1].lanes_at(slot);
    let (before, after) = (value.slot.base(), value.slot.dead());
    let is_merged_value =
        sides.iter().any(|side| side.lanes_where(before, Slot::is_boundary).any());
    (lanes_at(before) & !lanes_at(after)).any() || is_merged_value && !value.is_displaced()
}

/// Decides, for each write that will be of a part, whether it keeps the other lanes.
fn mark_writes(f: &mut Cursor<'_>, lives: &Lives, own: &Side, other: &Side, is_host: bool) {
    let lanes_at = |slot| own.lanes_at(slot) | other.lanes_at(slot);
    for site in f.defs(own.reg).collect::<SmallVec<[Site; 8]>>() {
        let (def, slot) = (f[site], lives.intervals.slot_of(f, site).0);
        let part = own.place.compose(def.sub);
        if part.is_whole() {
            continue;
        }
        let written = own.value_at(slot).map_or(part.lanes(), |value| value.written);
        let meets_other = other.value_at(slot.base()).is_some_and(|value| !value.is_displaced());
        let intrudes = own.value_at(slot).is_some_and(|value| value.fate == Fate::Intrudes);
        let mut keeps = def.sub.is_part() && !def.is_undef() || intrudes && meets_other;
        if own.place.is_part() {
            let reads = f[site.inst].uses().any(|read| read.is(own.reg) && !read.is_undef());
            keeps |= reads || meets_other || own.value_at(slot.base()).is_some();
        }
        if is_host && !f[site.inst].is_bundled {
            keeps &= (lanes_at(slot.previous()) & !part.lanes()).any();
        }
        let written = written | other.lanes_where(slot.dead(), |value| value.base() == slot.base());
        keeps |= (lanes_at(slot.dead()) & !written).any();
        f.because(&PARTIAL_WRITE).set_flag(site, RegFlags::UNDEF, !keeps);
    }
}

/// Marks the reads of lanes that only copies and placeholders wrote. Gives whether there were any.
fn mark_reads(f: &mut Cursor<'_>, lives: &mut Lives, sides: &[Side; 2], has_lanes: bool) -> bool {
    let [host, guest] = sides;
    let values = host.values.iter().chain(&guest.values);
    let void = values.clone().fold(LaneMask::NONE, |all, value| all | value.void);
    let fills_void = |value: &Value| {
        value.fate == Fate::Intrudes && value.writer.is_some() && value.written.overlaps(void)
    };
    // Only the merged range tells how far such a value reaches.
    if values.clone().any(|value| value.is_displaced() || fills_void(value)) {
        let life = lives.of(f, host.reg);
        return lives.mark_empty_reads(f, host.reg, &|slot| life.lanes_at(slot));
    }
    has_lanes
        && lives.mark_empty_reads(f, host.reg, &|slot| host.lanes_at(slot) | guest.lanes_at(slot))
}

fn drop_debug_reads(f: &mut Cursor<'_>, lives: &Lives, own: &Side, other: &Side) {
    let is_lost = |&site: &Site| {
        let slot = lives.slot(site.inst).dead();
        f[site].is_debug()
            && other.value_at(slot).is_some()
            && own
                .value_at(slot)
                .is_none_or(|value| matches!(value.fate, Fate::Intrudes | Fate::Joins))
    };
    for site in f.all_uses(own.reg).filter(is_lost).collect::<Vec<_>>() {
        f.because(&OTHER_VALUE).set_operand(site, Operand::read(PhysReg::NONE));
    }
}

/// Whether the result of the copy is nothing but another name for lanes of a much-named source.
fn only_lengthens_source(copy: Slot, pair: &Pair, sides: &[Side; 2]) -> bool {
    let [host, guest] = sides;
    let (source, result) = if host.reg == pair.from.reg { (host, guest) } else { (guest, host) };
    let lanes = result.place.lanes_to_whole(result.life.lanes);
    source.life.mentions >= WORTH_EXTENDING
        && source.place.is_whole()
        && matches!(result.values[..], [only] if only.fate == Fate::Copied && only.written.contains(lanes))
        && source.values.iter().all(|value| value.rival.is_none())
        && source.lanes_at(copy).contains(lanes)
}

/// Takes time by the size of the result alone.
fn lengthen_source(f: &mut Cursor<'_>, lives: &mut Lives, copy: InstId, pair: &Pair) {
    let (slot, result) = (lives.slot(copy), lives.of(f, pair.to.reg));
    let lengthen = |range: &mut LiveRange, by: &LiveRange| {
        let Some(value) = range.value_at(slot) else { return };
        let read = by.0.iter().filter(|segment| segment.end != slot.dead());
        read.for_each(|&segment| range.add(Segment { value, ..segment }));
    };
    if let Some(source) = lives.edit(pair.from.reg) {
        if source.by_lanes.is_empty() && (pair.to.place.is_part() || !result.by_lanes.is_empty()) {
            source.by_lanes.push((source.lanes, source.whole.clone()));
        }
        for (lanes, by) in result.groups() {
            let lanes: LaneMask = pair.to.place.lanes_to_whole(lanes);
            for index in 0..source.by_lanes.len() {
                let (own, range) = &mut source.by_lanes[index];
                if own.overlaps(lanes) {
                    let rest = (*own & !lanes).any().then(|| (*own & !lanes, range.clone()));
                    *own &= lanes;
                    lengthen(range, by);
                    source.by_lanes.extend(rest);
                }
            }
        }
        lengthen(&mut source.whole, &result.whole);
        source.mentions = (source.mentions + result.mentions).saturating_sub(2);
        source.copies = (source.copies + result.copies).saturating_sub(2);
    }
    f.because(&SAME_REGISTER).erase(copy);
    rename(f, pair.to, pair.from.reg, pair.class);
    lives.hand_over(pair.to.reg, pair.from.reg);
}
