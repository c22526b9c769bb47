//! Taking a home from the registers that hold it.

use smallvec::SmallVec;
use wavemir_isa::PhysReg;
use wavemir_mir::{Function, VReg};

use super::{Allocator, Seeker};
use crate::{Stage, class_of};

/// With this many holders of one unit, some are sure to be dearer.
const TOO_MANY_HOLDERS: usize = 10;
/// How many copies it counts for to evict against the order of cascades.
const OUT_OF_TURN: u32 = 10;

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Cost {
    /// The copies that come back, as holders lose their hints.
    copies: u32,
    /// That of the dearest holder.
    weight: f32,
}

impl Allocator {
    pub(super) fn cheapest_eviction(&mut self, f: &Function, seeker: &Seeker) -> Option<PhysReg> {
        let mut best = None;
        for home in seeker.homes() {
            let bound = best.map(|(_, cost)| cost);
            if let Some(cost) = self.eviction_cost(f, seeker, home, bound, false) {
                best = Some((home, cost));
                if seeker.hinted.contains(&home) {
                    break;
                }
            }
        }
        best.map(|(home, _)| home)
    }

    /// It may, if that saves more copies than it brings back.
    pub(super) fn may_evict_for_hint(
        &mut self,
        f: &Function,
        seeker: &Seeker,
        hint: PhysReg,
    ) -> bool {
        let bound = Cost { copies: class_of(f, seeker.reg).copy_cost(), weight: 0.0 };
        self.eviction_cost(f, seeker, hint, Some(bound), true).is_some()
    }

    /// As in llc, a holder counts if it meets the register anywhere, in whichever lanes.
    fn holders(&self, reg: VReg, home: PhysReg) -> Option<SmallVec<[VReg; 16]>> {
        let mut all = SmallVec::<[VReg; 16]>::new();
        for unit in self.board.matrix.grain.sample(home.units()) {
            let (first, Some(timeline)) = (all.len(), self.board.matrix.timeline(unit)) else {
                continue;
            };
            for segment in &self.board.lives[reg].whole.0 {
                for stay in timeline.overlapping(segment.start, segment.end) {
                    if !all[first..].contains(&stay.holder) {
                        all.push(stay.holder);
                    }
                    if all.len() - first == TOO_MANY_HOLDERS {
                        return None;
                    }
                }
            }
        }
        Some(all)
    }

    /// `None` if it is not allowed, or not below the bound.
    fn eviction_cost(
        &mut self,
        f: &Function,
        seeker: &Seeker,
        home: PhysReg,
        bound: Option<Cost>,
        is_for_hint: bool,
    ) -> Option<Cost> {
        let own = &self.values[seeker.reg];
        let own_weight = own.weight;
        let cascade = if own.cascade == 0 { self.last_cascade + 1 } else { own.cascade };
        let (mut cost, mut outranked) = (Cost::default(), SmallVec::<[VReg; 16]>::new());
        for holder in self.holders(seeker.reg, home)? {
            let (other, class) = (&self.values[holder], class_of(f, holder));
            let is_urgent = own_weight.is_infinite()
                && (other.weight.is_finite() || seeker.order.len() < self.orders.of(class).len());
            let is_out_of_turn = cascade < other.cascade;
            if other.stage == Stage::Settled
                || cascade == other.cascade
                || is_out_of_turn && !is_urgent
            {
                return None;
            }
            let has_its_hint = self.first_hint(holder) == Some(self.board.homes[holder]);
            let copies = u32::from(has_its_hint) + OUT_OF_TURN * u32::from(is_out_of_turn);
            // As in llc, a holder counts once for each of its units.
            cost.copies += copies * class.copy_cost() * self.board.matrix.grain.units();
            cost.weight = cost.weight.max(other.weight);
            if bound.is_some_and(|bound| cost >= bound) {
                return None;
            }
            if is_urgent {
                continue;
            }
            let makes_way = is_for_hint && !has_its_hint && other.stage < Stage::Unsplittable;
            if !(makes_way || own_weight > other.weight) {
                return None;
            }
            outranked.push(holder);
        }
        // Where there is another choice, values of one block are not shuffled round for nothing.
        let is_choosy = bound.is_some()
            && (self.board.lives[seeker.reg].whole.0.is_empty()
                || self.board.is_local(f, seeker.reg));
        for holder in outranked.into_iter().filter(|_| is_choosy) {
            if self.board.is_local(f, holder) && !self.could_move(f, holder) {
                return None;
            }
        }
        self.is_open(f, seeker, home).then_some(cost)
    }

    /// One that could not before can only move to where another has moved out since.
    fn could_move(&mut self, f: &Function, reg: VReg) -> bool {
        let (order, range) = (self.orders.of(class_of(f, reg)), &self.board.lives[reg].whole);
        let matrix = &self.board.matrix;
        let is_free = |home: PhysReg| {
            matrix.grain.sample(home.units()).all(|unit| matrix.is_unit_free(unit, range))
        };
        let left = self.board.stuck_since[reg].map(|since| &matrix.vacated[since..]);
        let has_chance = left.filter(|left| left.len() < order.len()).is_none_or(|left| {
            let mut units = left.iter().flat_map(|home| matrix.grain.sample(home.units()));
            units.any(|unit| matrix.is_unit_free(unit, range))
        });
        let could = has_chance && order.iter().copied().any(is_free);
        self.board.stuck_since[reg] = (!could).then_some(self.board.matrix.vacated.len());
        could
    }

    /// Moves in, and sends the holders back to the queue.
    pub(super) fn evict_for(&mut self, f: &Function, reg: VReg, home: PhysReg) {
        let mut victims = self.holders(reg, home).expect("few enough to have been costed");
        victims.sort_unstable();
        victims.dedup();
        victims.iter().for_each(|&victim| self.board.set_home(victim, PhysReg::NONE));
        self.board.set_home(reg, home);
        self.requeue(f, reg, &victims);
    }

    pub(super) fn requeue(&mut self, f: &Function, evictor: VReg, victims: &[VReg]) {
        if self.values[evictor].cascade == 0 {
            self.last_cascade += 1;
            self.values[evictor].cascade = self.last_cascade;
        }
        for &victim in victims {
            self.values[victim].cascade = self.values[evictor].cascade;
            self.enqueue(f, victim);
        }
    }
}
