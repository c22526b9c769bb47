//! Moving registers that already have a home: to make room, or to save copies.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavemir_isa::PhysReg;
use wavemir_mir::{Function, Operand, Reg, Site, VReg};

use super::Allocator;
use crate::worth::enclosing;
use crate::{Stage, class_of};

/// How many displaced registers may displace others in turn.
const DEEPEST: usize = 5;
/// How many homes one search tries before it gives up.
const MOST_TRIES: u32 = 20_000;

/// A search for room, which can take its moves back.
struct Search {
    /// Each register that was moved, with its earlier home.
    moves: Vec<(VReg, PhysReg)>,
    /// Those that the search has placed, and does not move again.
    placed: Vec<VReg>,
    tries_left: u32,
}

impl Allocator {
    /// Finds a home for a register that cannot be spilt. Holders that can go back to the queue.
    pub(super) fn force_in(&mut self, f: &Function, reg: VReg) -> bool {
        let mut search = Search { moves: Vec::new(), placed: Vec::new(), tries_left: MOST_TRIES };
        if !self.displace(f, reg, &mut search, 0) {
            return false;
        }
        self.values[reg].stage = Stage::Settled;
        let moved = search.moves.iter().map(|&(moved, _)| moved);
        let homeless: Vec<_> = moved.filter(|&it| self.board.homes[it] == PhysReg::NONE).collect();
        self.requeue(f, reg, &homeless);
        true
    }

    fn displace(&mut self, f: &Function, reg: VReg, search: &mut Search, depth: usize) -> bool {
        let seeker = self.seeker(f, reg);
        let open = seeker.homes().filter(|&home| self.is_open(f, &seeker, home));
        let mut options: Vec<_> = open.map(|home| (home, self.clashing(reg, home))).collect();
        options.retain(|(_, holders)| !holders.iter().any(|it| search.placed.contains(it)));
        let is_pinned = |reg: &VReg| self.values[*reg].weight.is_infinite();
        options.sort_by_cached_key(|(_, all)| {
            (all.iter().filter(|it| is_pinned(it)).count(), all.len())
        });
        for (home, holders) in options {
            let is_pinned = |reg: &VReg| self.values[*reg].weight.is_infinite();
            let pinned: Vec<VReg> = holders.iter().copied().filter(is_pinned).collect();
            if search.tries_left == 0 || depth == DEEPEST && !pinned.is_empty() {
                return false;
            }
            search.tries_left -= 1;
            let (moves, placed) = (search.moves.len(), search.placed.len());
            for (moved, to) in
                holders.into_iter().map(|it| (it, PhysReg::NONE)).chain([(reg, home)])
            {
                search.moves.push((moved, self.board.homes[moved]));
                self.board.set_home(moved, to);
            }
            search.placed.push(reg);
            if pinned.into_iter().all(|holder| self.displace(f, holder, search, depth + 1)) {
                return true;
            }
            search.placed.truncate(placed);
            for (moved, back) in search.moves.split_off(moves).into_iter().rev() {
                self.board.set_home(moved, back);
            }
        }
        false
    }

    pub(super) fn clashing(&self, reg: VReg, home: PhysReg) -> Vec<VReg> {
        let units = self.board.lives[reg].by_unit(home, self.board.matrix.grain);
        let mut holders: Vec<_> =
            units.flat_map(|(unit, range)| self.board.matrix.holders(unit, range)).collect();
        holders.sort_unstable();
        holders.dedup();
        holders
    }

    /// Offers the home of each register that missed its hint to those that copies join it to.
    pub(super) fn mend_hints(&mut self, f: &Function) {
        let mut offered = FxHashSet::default();
        for start in std::mem::take(&mut self.disappointed) {
            let home = self.board.homes[start];
            if home == PhysReg::NONE || !offered.insert(start) {
                continue;
            }
            let (mut seen, mut work) = (FxHashSet::from_iter([start]), vec![start]);
            while let Some(reg) = work.pop() {
                let copies = self.copies(f, reg);
                if self.board.homes[reg] == home || self.move_if_no_dearer(f, reg, home, &copies) {
                    let partners = copies.iter().filter_map(|copy| copy.other.virt());
                    work.extend(partners.filter(|&partner| seen.insert(partner)));
                }
            }
        }
    }

    fn move_if_no_dearer(
        &mut self,
        f: &Function,
        reg: VReg,
        home: PhysReg,
        copies: &[Link],
    ) -> bool {
        let cost = |home| -> f64 {
            copies.iter().filter(|copy| copy.wants != home).map(|copy| copy.frequency).sum()
        };
        let is_worth_it =
            class_of(f, reg).contains(home) && cost(home) <= cost(self.board.homes[reg]);
        let seeker = self.seeker(f, reg);
        let moves = is_worth_it && self.is_free(f, &seeker, home);
        if moves {
            self.board.set_home(reg, home);
        }
        moves
    }

    fn copies(&self, f: &Function, reg: VReg) -> SmallVec<[Link; 4]> {
        let sites = f.defs(reg).chain(f.uses(reg));
        let sites = sites.filter(|site| f[site.inst].is_copy() && site.index < 2);
        let describe = |site: Site| {
            let (inst, own) = (&f[site.inst], f[site]);
            let other = inst[1 - site.index];
            let wants = match other.reg()? {
                Reg::Phys(part) if own.sub.is_part() => enclosing(part, own.sub, class_of(f, reg))?,
                Reg::Virt(_) if other.is(reg) => return None,
                _ if own.sub.is_part() && other.sub.is_part() && own.sub != other.sub => {
                    return None;
                }
                other => self.home_of(other)?,
            };
            Some(Link { other, wants, frequency: self.board.map.frequencies.of(inst.block) })
        };
        sites.filter_map(describe).collect()
    }
}

/// A copy between a register and another.
struct Link {
    other: Operand,
    /// The home at which it would vanish.
    wants: PhysReg,
    frequency: f64,
}
