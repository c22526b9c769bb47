//! Takes the registers in order of priority. One that finds no free home evicts cheaper ones, or
//! else waits until the others are placed, and is then split or spilt.

mod evict;
mod give_way;
mod recolour;
mod remarks;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use wavemir_analysis::{Slot, UnitSet};
use wavemir_isa::{PhysReg, RegClass, RegFile, reg};
use wavemir_mir::{
    Code, Cursor, Diagnostic, Function, IdSet, Place, Reason, Reg, RegFlags, SideTable, SpillLife,
    VReg, print,
};

use crate::board::Board;
use crate::numbering::INSTRUCTION;
use crate::order::Orders;
use crate::worth::{Hints, appraise};
use crate::{Outcome, Stage, class_of, is_mentioned, spill};

const RANGE_REPLACES_KILL: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "The allocator considered {reg} for another value, and the live range that it computed for that takes over from kill flags.",
);

/// The most VGPRs that whole-wave values get. The others are left for the last run.
const WHOLE_WAVE_VGPRS: usize = 10;

/// The registers that one run allocates. SGPRs go first, since they spill into whole-wave VGPRs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Bank {
    All,
    Scalar,
    WholeWave,
    Vector,
}

impl Bank {
    pub(crate) fn has(self, f: &Function, reg: VReg) -> bool {
        let is_scalar = f[reg].class().is_some_and(RegClass::is_sgpr);
        match self {
            Self::All => true,
            Self::Scalar => is_scalar,
            Self::WholeWave => !is_scalar && f.vreg_notes(reg).is_wwm,
            Self::Vector => !is_scalar && !f.vreg_notes(reg).is_wwm,
        }
    }

    fn units(self) -> UnitSet {
        let mut units = UnitSet::default();
        if matches!(self, Self::All | Self::Scalar) {
            units.insert_units(RegFile::Sgpr.units());
            units.insert(reg::VCC);
        }
        if self != Self::Scalar {
            units.insert_units(RegFile::Vgpr.units());
            units.insert_units(RegFile::Agpr.units());
        }
        units
    }
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub bank: Bank,
    /// How many registers of each class are offered, if that is to be fewer than all.
    pub limit: Option<usize>,
    /// Whether wide registers go before those that cross blocks.
    pub width_comes_first: bool,
}

#[derive(Clone, Default)]
struct Value {
    /// Infinite if it cannot be spilt.
    weight: f32,
    hints: Hints,
    stage: Stage,
    /// A register evicts only those with a lower number, and gives them its own, so evictions end.
    cascade: u32,
    is_queued: bool,
}

struct Allocator {
    settings: Settings,
    board: Board,
    orders: Orders,
    values: SideTable<VReg, Value>,
    queue: BinaryHeap<(u32, Reverse<VReg>)>,
    last_cascade: u32,
    /// Those that did not get their first hint, in order.
    disappointed: Vec<VReg>,
    /// The homes that have been considered.
    considered: UnitSet,
    remarked: IdSet<VReg>,
}

/// A register that is looking for a home.
struct Seeker {
    reg: VReg,
    /// The homes that would save a copy, best first.
    hinted: SmallVec<[PhysReg; 2]>,
    order: std::rc::Rc<[PhysReg]>,
    lost_to_calls: Option<Box<UnitSet>>,
}

impl Seeker {
    fn survives_calls_in(&self, home: PhysReg) -> bool {
        self.lost_to_calls.as_ref().is_none_or(|lost| !lost.overlaps(home))
    }

    fn homes(&self) -> impl Iterator<Item = PhysReg> {
        let others = self.order.iter().filter(|home| !self.hinted.contains(home));
        self.hinted.iter().chain(others).copied()
    }
}

pub fn allocate(f: &mut Cursor<'_>, settings: Settings) -> Outcome {
    let is_first_run = matches!(settings.bank, Bank::All | Bank::Scalar);
    if is_first_run {
        let wavemir_mir::Allocation { vacancies, void_reads, .. } =
            std::mem::take(&mut f.allocation);
        f.allocation = wavemir_mir::Allocation { vacancies, void_reads, ..Default::default() };
    }
    (f.allocation.homes, f.allocation.spill_slots) = Default::default();
    let regs: Vec<VReg> =
        f.vregs().filter(|&reg| is_mentioned(f, reg) && settings.bank.has(f, reg)).collect();
    if regs.is_empty() {
        return Ok(());
    }
    let mut allocator = Allocator::new(f, settings, &regs);
    while let Some((_, Reverse(reg))) = allocator.queue.pop() {
        allocator.values[reg].is_queued = false;
        if is_mentioned(f, reg) {
            allocator.place(f, reg)?;
        }
    }
    allocator.mend_hints(f);
    let board = &mut allocator.board;
    spill::merge_stores(f, board)?;
    board.numbering.record(f, board.slots());
    f.allocation.homes = std::mem::take(&mut board.homes);
    for founder in std::mem::take(&mut board.families.spilt) {
        let family = board.families.of_mut(founder);
        let (slot, spans) =
            (family.slot.expect("it was spilt").index, std::mem::take(&mut family.slot_spans));
        f.allocation.spill_slots.push(SpillLife { slot, spans });
    }
    clear_kills(&mut f.because(&RANGE_REPLACES_KILL), &allocator.considered);
    Ok(())
}

fn clear_kills(f: &mut Cursor<'_>, units: &UnitSet) {
    let sites = f.all_insts().flat_map(|inst| f.sites(inst));
    let kills =
        sites.filter(|&it| f[it].is_kill() && f[it].phys().is_some_and(|reg| units.overlaps(reg)));
    kills.collect::<Vec<_>>().into_iter().for_each(|site| f.set_flag(site, RegFlags::KILL, false));
}

/// The highest VGPRs that the code does not name are for whole-wave values.
pub(crate) fn keep_for_whole_wave(f: &Function, orders: &mut Orders, wanted: usize) {
    let operands = f.all_insts().flat_map(|inst| &f[inst].operands);
    let named: UnitSet = operands.filter_map(|operand| operand.phys()).collect();
    let vgprs: Vec<_> = (0..RegFile::Vgpr.size()).rev().map(PhysReg::vgpr).collect();
    let unused = vgprs.iter().filter(|&&reg| orders.is_available(reg) && !named.overlaps(reg));
    let kept: Vec<_> = unused.copied().take(wanted.min(WHOLE_WAVE_VGPRS)).collect();
    vgprs.into_iter().filter(|reg| !kept.contains(reg)).for_each(|reg| orders.withhold(reg));
}

impl Allocator {
    fn new(f: &Function, settings: Settings, regs: &[VReg]) -> Self {
        let mut orders = Orders::new(f, settings.limit);
        if settings.bank == Bank::WholeWave {
            keep_for_whole_wave(f, &mut orders, regs.len());
        }
        let mut wanted = settings.bank.units();
        wanted.subtract(orders.unavailable());
        let mut allocator = Self {
            settings,
            board: Board::new(f, &wanted),
            orders,
            values: SideTable::default(),
            queue: BinaryHeap::new(),
            last_cascade: 0,
            disappointed: Vec::new(),
            considered: UnitSet::default(),
            remarked: IdSet::default(),
        };
        regs.iter().for_each(|&reg| allocator.board.measure(f, reg));
        regs.iter().for_each(|&reg| allocator.admit(f, reg, Stage::Fresh));
        allocator
    }

    /// Its life must have been measured.
    fn admit(&mut self, f: &Function, reg: VReg, stage: Stage) {
        let (weight, hints) = appraise(f, &mut self.board, &self.orders, reg);
        let life = &self.board.lives[reg];
        let is_tiny = life.is_tiny(f, self.board.slots())
            && self.board.fixed.lost_to_calls(&life.whole).is_none();
        let is_pinned = stage == Stage::Settled || is_tiny || !spill::is_possible(f, reg);
        let weight = if is_pinned { f32::INFINITY } else { weight };
        self.values[reg] = Value { weight, hints, stage, ..Value::default() };
        self.enqueue(f, reg);
    }

    /// Hinted registers go first, then those that cross blocks, then wide ones. Among equals it is
    /// the longest that crosses blocks, and the earliest that does not.
    fn enqueue(&mut self, f: &Function, reg: VReg) {
        const MEASURE_BITS: u32 = 24;
        if std::mem::replace(&mut self.values[reg].is_queued, true) {
            return;
        }
        let (value, class, board) = (&self.values[reg], class_of(f, reg), &self.board);
        let length = board.length(reg);
        if value.stage == Stage::Deferred {
            return self.queue.push((length, Reverse(reg)));
        }
        let is_long = (length / INSTRUCTION) as usize > 2 * self.orders.of(class).len();
        let is_local = value.stage == Stage::Fresh
            && !(is_long || class.is_ordered_by_length())
            && board.is_local(f, reg);
        let measure = match board.lives[reg].whole.0.first() {
            Some(first) if is_local => {
                (board.position(board.slots().end()) - board.position(first.start.base()))
                    / INSTRUCTION
            }
            _ => length,
        };
        let (width, crosses) = (class.allocation_priority(), u32::from(!is_local));
        let rank = if self.settings.width_comes_first {
            width << 1 | crosses
        } else {
            crosses << 5 | width
        };
        let is_hinted = u32::from(self.first_hint(reg).is_some());
        let priority = (2 | is_hinted) << 6 | rank;
        let measure = measure.min((1 << MEASURE_BITS) - 1);
        self.queue.push((priority << MEASURE_BITS | measure, Reverse(reg)));
    }

    fn home_of(&self, reg: Reg) -> Option<PhysReg> {
        let home = match reg {
            Reg::Phys(reg) => reg,
            Reg::Virt(reg) => self.board.homes[reg],
        };
        (home != PhysReg::NONE).then_some(home)
    }

    fn first_hint(&self, reg: VReg) -> Option<PhysReg> {
        self.home_of(*self.values[reg].hints.first()?)
    }

    fn seeker(&mut self, f: &Function, reg: VReg) -> Seeker {
        let (order, value) = (self.orders.of(class_of(f, reg)), &self.values[reg]);
        let mut hinted = SmallVec::new();
        for home in value.hints.iter().filter_map(|&hint| self.home_of(hint)) {
            if !hinted.contains(&home) && order.contains(&home) {
                hinted.push(home);
            }
        }
        Seeker {
            reg,
            hinted,
            order,
            lost_to_calls: self.board.fixed.lost_to_calls(&self.board.lives[reg].whole),
        }
    }

    /// Whether nothing but other virtual registers could be in the way.
    fn is_open(&self, f: &Function, seeker: &Seeker, home: PhysReg) -> bool {
        if !seeker.survives_calls_in(home) {
            return false;
        }
        // After a copy between the two, both have the same value.
        let is_copy_at = |slot: Slot| {
            let copy =
                self.board.slots().inst_at(slot).map(|inst| &f[inst]).filter(|it| it.is_copy());
            copy.is_some_and(|copy| {
                [(copy[0], copy[1]), (copy[1], copy[0])].iter().any(|(own, other)| {
                    own.is(seeker.reg)
                        && other.phys().is_some_and(|it| home.sub_reg(own.sub) == Some(it))
                })
            })
        };
        self.board.lives[seeker.reg].by_unit(home, self.board.matrix.grain).all(|(unit, range)| {
            range.0.iter().all(|segment| {
                let mut held = self.board.fixed.overlapping(unit, segment.start, segment.end);
                held.all(|span| is_copy_at(span.start.max(segment.start)))
            })
        })
    }

    fn is_free(&self, f: &Function, seeker: &Seeker, home: PhysReg) -> bool {
        self.board.matrix.is_free(&self.board.lives[seeker.reg], home)
            && self.is_open(f, seeker, home)
    }

    fn place(&mut self, f: &mut Cursor<'_>, reg: VReg) -> Outcome {
        let seeker = self.seeker(f, reg);
        if let Some(free) = self.first_free_home(f, &seeker) {
            return self.settle_for(f, &seeker, free);
        }
        let stage = self.values[reg].stage;
        if stage != Stage::Deferred
            && let Some(home) = self.cheapest_eviction(f, &seeker)
        {
            self.evict_for(f, reg, home);
            if self.values[reg].hints.first().is_some_and(|&hint| hint != home.into()) {
                self.disappointed.push(reg);
            }
        } else if stage == Stage::Fresh {
            self.values[reg].stage = Stage::Deferred;
            self.enqueue(f, reg);
        } else if stage < Stage::Unsplittable && self.split(f, &seeker)? {
            // Its pieces are in the queue.
        } else if self.values[reg].weight.is_finite() {
            self.spill(f, &seeker)?;
        } else if !self.force_in(f, reg) {
            return Err(out_of_registers(f, reg));
        }
        Ok(())
    }

    fn first_free_home(&mut self, f: &Function, seeker: &Seeker) -> Option<PhysReg> {
        let mut considered = std::mem::take(&mut self.considered);
        let homes = seeker.homes().filter(|&home| seeker.survives_calls_in(home));
        let free =
            homes.inspect(|&home| considered.insert(home)).find(|&it| self.is_free(f, seeker, it));
        self.considered = considered;
        free
    }

    /// A physical hint is worth an eviction or a split, even where another home is free.
    fn settle_for(&mut self, f: &mut Cursor<'_>, seeker: &Seeker, free: PhysReg) -> Outcome {
        let wanted = self.values[seeker.reg].hints.first().and_then(|hint| hint.phys());
        match wanted.filter(|it| seeker.hinted.contains(it) && !seeker.hinted.contains(&free)) {
            Some(hint) if self.may_evict_for_hint(f, seeker, hint) => {
                self.evict_for(f, seeker.reg, hint)
            }
            Some(hint) if self.split_around_hint(f, seeker.reg, hint)? => {}
            missed => {
                self.disappointed.extend(missed.map(|_| seeker.reg));
                self.board.set_home(seeker.reg, free);
            }
        }
        Ok(())
    }
}

fn out_of_registers(f: &Function, reg: VReg) -> Diagnostic {
    let place = f.mentions(reg).next().map_or(Place::Whole, Place::from);
    Diagnostic::error(
        Code::OutOfRegisters,
        place,
        format!("no register is free for `{}`, even after spilling", print::reg(f, reg)),
    )
    .with_help(
        "raise the function's budget: see \"amdgpu-num-vgpr\" and \"amdgpu-flat-work-group-size\"",
    )
}
