//! Whether two registers can be one, and what then becomes of each of their values.
//!
//! Two values overlap only if one is live where the other is written, so each is held against the
//! one value, its rival, that the other register has there. All lanes are those of the merged register.

use std::rc::Rc;

use wavemir_analysis::Slot;
use wavemir_isa::{LaneMask, SubReg, op};
use wavemir_mir::{Function, InstId, VReg};

use super::lives::{Life, Lives};
use super::pair::{Member, Pair, is_alone, whole_copy};

/// How many copies are followed back to find that two values are the same.
const LONGEST_CHAIN: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fate {
    /// It has no rival, or one that ends where it starts.
    Stays,
    /// It is written along with its rival, into other lanes.
    Joins,
    /// It takes lanes in which its rival has nothing of worth.
    Intrudes,
    /// It is a copy of its rival, and the copy goes.
    Copied,
    /// It and its rival are copies of one value, and its copy goes.
    Twin,
    /// It is an `IMPLICIT_DEF`, for which its rival will do.
    Arbitrary,
}

#[derive(Clone, Copy)]
pub struct Value {
    pub slot: Slot,
    pub writer: Option<InstId>,
    pub fate: Fate,
    pub written: LaneMask,
    /// The lanes that hold something of worth after the write.
    worthy: LaneMask,
    /// The lanes that are written now, but will have no value once the writer has gone.
    pub void: LaneMask,
    /// The value of the same register whose other lanes it keeps.
    kept: Option<usize>,
    pub rival: Option<usize>,
    /// An `IMPLICIT_DEF` that may go if another value intrudes on it.
    is_placeholder: bool,
    is_intruded_on: bool,
    is_seen: bool,
    is_settled: bool,
}

impl Value {
    /// Whether it is a placeholder that goes without a value to take its place.
    pub fn is_displaced(&self) -> bool {
        self.fate == Fate::Stays && self.is_placeholder && self.is_intruded_on
    }

    pub fn loses_writer(&self) -> bool {
        matches!(self.fate, Fate::Copied | Fate::Twin | Fate::Arbitrary) || self.is_displaced()
    }
}

pub struct Side {
    pub reg: VReg,
    pub place: SubReg,
    pub life: Rc<Life>,
    /// As those of `life`.
    pub values: Vec<Value>,
}

impl Side {
    fn new(f: &Function, lives: &mut Lives, Member { reg, place }: Member) -> Self {
        let mut side = Self { reg, place, life: lives.of(f, reg), values: Vec::new() };
        let all_lanes = place.lanes();
        let describe = |&slot: &Slot| {
            let writer = lives.writer(slot);
            let (mut written, mut keeps) = (None, false);
            writer.into_iter().flat_map(|head| f.bundle(head)).for_each(|inst| {
                for def in f[inst].defs().filter(|def| def.is(reg)) {
                    *written.get_or_insert(LaneMask::NONE) |= place.compose(def.sub).lanes();
                    keeps |= def.reads_value();
                }
            });
            let written = written.unwrap_or(all_lanes);
            Value {
                slot,
                writer,
                fate: Fate::Stays,
                written,
                worthy: written,
                void: LaneMask::NONE,
                kept: if keeps { side.index_at(slot.base()) } else { None },
                rival: None,
                is_placeholder: writer.is_some_and(|inst| is_implicit_def(f, inst)),
                is_intruded_on: false,
                is_seen: false,
                is_settled: false,
            }
        };
        side.values = side.life.values.iter().map(describe).collect();
        side
    }

    fn index_at(&self, slot: Slot) -> Option<usize> {
        self.life.values.binary_search(&self.life.whole.value_at(slot)?).ok()
    }

    pub fn value_at(&self, slot: Slot) -> Option<&Value> {
        self.index_at(slot).map(|index| &self.values[index])
    }

    /// The value that it writes along with `slot`, or else the one that is live there.
    fn rival_of(&self, slot: Slot) -> Option<usize> {
        let is_along = |&index: &usize| self.values[index].slot.base() == slot.base();
        let along = self.index_at(slot.register()).filter(is_along);
        along.or_else(|| self.index_at(slot.base()))
    }

    /// The lanes that will still have one of its values at the slot, of those that pass the test.
    pub fn lanes_where(&self, slot: Slot, test: impl Fn(Slot) -> bool) -> LaneMask {
        self.life.groups().fold(LaneMask::NONE, |all, (lanes, range)| {
            let Some(value) = range.value_at(slot).filter(|&value| test(value)) else { return all };
            let index = self.life.values.binary_search(&value);
            let void = index.map_or(LaneMask::NONE, |index| self.values[index].void);
            all | self.place.lanes_to_whole(lanes) & !void
        })
    }

    pub fn lanes_at(&self, slot: Slot) -> LaneMask {
        self.lanes_where(slot, |_| true)
    }
}

fn is_implicit_def(f: &Function, inst: InstId) -> bool {
    f[inst].opcode == op::IMPLICIT_DEF && f[inst].operands.len() == 1 && is_alone(f, inst)
}

/// A side, and one of its values.
type Place = (usize, usize);

/// Gives the host and the guest, or `None` if some lane would have to hold two values.
/// An error is the value that cannot share a register with its rival.
pub fn resolve(
    f: &Function,
    lives: &mut Lives,
    pair: &Pair,
    members: [Member; 2],
) -> Result<[Side; 2], (VReg, Slot)> {
    let mut sides = members.map(|member| Side::new(f, lives, member));
    let (mut stack, mut settled) = (Vec::<Place>::new(), Vec::<Place>::new());
    let counts = [0, 1].map(|side| sides[side].values.len());
    for first in (0..2).flat_map(|side| (0..counts[side]).map(move |index| (side, index))) {
        stack.extend(Some(first).filter(|&(side, index)| !sides[side].values[index].is_seen));
        while let Some(&(side, index)) = stack.last() {
            let [own, other] = facing(&mut sides, side);
            let value = &mut own.values[index];
            if !std::mem::replace(&mut value.is_seen, true) {
                value.rival = other.rival_of(value.slot);
            }
            // What a value rests on is settled first. A rival that is written with it need not be.
            let slot = value.slot;
            let is_earlier = |&rival: &usize| {
                other.values[rival].slot < slot || other.values[rival].slot.base() != slot.base()
            };
            let needs = [
                value.kept.map(|kept| (side, kept)),
                value.rival.filter(is_earlier).map(|rival| (1 - side, rival)),
            ];
            let mut needs = needs.into_iter().flatten();
            if let Some(need) = needs.find(|&(side, index)| !sides[side].values[index].is_seen) {
                stack.push(need);
                continue;
            }
            let [own, other] = facing(&mut sides, side);
            own.values[index].fate =
                settle(f, lives, pair, own, index, other).ok_or((own.reg, slot))?;
            own.values[index].is_settled = true;
            settled.extend(stack.pop());
        }
    }
    for (side, index) in settled {
        let [own, other] = facing(&mut sides, side);
        let value = own.values[index];
        own.values[index].void = match value.fate {
            Fate::Copied | Fate::Arbitrary => value.written & !other.lanes_at(value.slot.base()),
            // Lanes that the rival no longer needs would have to survive the intruder. llc overlooks that.
            Fate::Twin if is_spoilt(&value, own, other) => return Err((own.reg, value.slot)),
            _ if value.is_displaced() => value.written,
            _ => LaneMask::NONE,
        };
    }
    Ok(sides)
}

fn facing(sides: &mut [Side; 2], own: usize) -> [&mut Side; 2] {
    let [host, guest] = sides;
    if own == 0 { [host, guest] } else { [guest, host] }
}

/// Whether a twin needs lanes that its rival has given up, and that another value may have taken.
fn is_spoilt(twin: &Value, own: &Side, other: &Side) -> bool {
    let given_up = own.lanes_at(twin.slot.dead()) & !other.lanes_at(twin.slot.base());
    let takes = |value: &Value| {
        value.fate == Fate::Intrudes && value.writer.is_some() && value.rival == twin.rival
    };
    given_up.any() && own.values.iter().any(takes)
}

fn settle(
    f: &Function,
    lives: &mut Lives,
    pair: &Pair,
    own: &mut Side,
    index: usize,
    other: &mut Side,
) -> Option<Fate> {
    if let Some(kept) = own.values[index].kept {
        let inherited = own.values[kept].worthy;
        own.values[index].worthy |= inherited;
    }
    let value = own.values[index];
    let Some(rival) = value.rival.map(|rival| &mut other.values[rival]) else {
        return Some(Fate::Stays);
    };
    let (slot, entering) = (value.slot, other.life.whole.segment_at(value.slot.base()));
    if rival.slot.base() == slot.base() {
        let clobbers_input = slot < rival.slot && entering.is_some();
        let clashes =
            rival.is_settled && value.writer.is_some() && value.worthy.overlaps(rival.worthy);
        let fate = if rival.is_settled { Fate::Joins } else { Fate::Stays };
        return (!clobbers_input && !clashes).then_some(fate);
    }
    if let Some(placeholder) = rival.writer.filter(|_| rival.is_placeholder) {
        let block = f[placeholder].block;
        let is_live_in = own.life.whole.value_at(lives.intervals.slots.start_of(block)).is_some();
        if value.writer.is_some_and(|writer| f[writer].block != block || is_live_in) {
            (rival.is_placeholder, rival.worthy) = (false, rival.worthy | rival.written);
        } else {
            rival.worthy &= !rival.written;
        }
    }
    // Values that clash where paths meet also do so in a predecessor.
    if let Some(writer) = value.writer {
        if is_implicit_def(f, writer) {
            return Some(Fate::Arbitrary);
        }
        if pair.makes_idle(f, writer) {
            own.values[index].worthy &= !value.written | rival.worthy;
            return Some(Fate::Copied);
        }
        let end = entering?.end;
        if end <= slot {
            return Some(Fate::Stays);
        }
        if !pair.is_partial && whole_copy(f, writer).is_some() {
            let [mine, theirs] = [(own.reg, slot), (other.reg, rival.slot)];
            if origin(f, lives, mine) == origin(f, lives, theirs) {
                return Some(Fate::Twin);
            }
        }
        let is_needed = |(lanes, range): (LaneMask, &wavemir_analysis::LiveRange)| {
            other.place.lanes_to_whole(lanes).overlaps(value.written)
                && range.segment_at(slot.base()).is_some_and(|segment| segment.end > slot)
        };
        let is_hopeless = end.base() == slot.base() || value.written.contains(other.place.lanes());
        if value.written.overlaps(rival.worthy)
            && (is_hopeless || other.life.groups().any(is_needed))
        {
            return None;
        }
    }
    rival.is_intruded_on = true;
    Some(Fate::Intrudes)
}

/// The register and value that a value is a copy of, through whole copies.
fn origin(
    f: &Function,
    lives: &mut Lives,
    (mut reg, mut value): (VReg, Slot),
) -> (VReg, Option<Slot>) {
    for _ in 0..LONGEST_CHAIN {
        let Some([_, source]) = lives.writer(value).and_then(|inst| whole_copy(f, inst)) else {
            break;
        };
        let Some(read) = lives.of(f, source).whole.value_at(value.base()) else {
            return (source, None);
        };
        (reg, value) = (source, read);
    }
    (reg, Some(value))
}
