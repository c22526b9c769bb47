//! Finds the blocks across which a value can stay in one register, at the least cost in copies.

use rustc_hash::FxHashSet;
use wavemir_analysis::Slot;
use wavemir_isa::{PhysReg, op};
use wavemir_mir::{BlockId, Function, VReg};

use super::last_cut;
use super::uses::{Stretch, Uses};
use super::vote::{Vote, Wish};
use crate::board::Board;
use crate::map::top_of;

/// How many blocks the search for one region looks at.
const MOST_BLOCKS: usize = 10_000;

pub struct Region {
    /// `None` for the region that only leaves out the blocks which do not name the value.
    pub home: Option<PhysReg>,
    pub junctions: FxHashSet<usize>,
    /// The crossed blocks that it reaches.
    pub crossed: Vec<BlockId>,
    /// How often its copies would run.
    pub cost: f64,
}

pub struct Survey<'a> {
    pub f: &'a Function,
    pub board: &'a Board,
    pub reg: VReg,
    pub uses: &'a Uses,
}

/// The first and the last slot of a block at which a register is taken. They may lie beyond it.
pub fn taken_in(board: &Board, home: Option<PhysReg>, block: BlockId) -> Option<(Slot, Slot)> {
    let (home, start, end) = (home?, board.slots().start_of(block), board.slots().end_of(block));
    let units = board.matrix.grain.sample(home.units());
    board.spend(1 + home.units().len() / 2);
    let mut all = None::<(Slot, Slot)>;
    let mut add = |extent: Option<(Slot, Slot)>| {
        if let Some((first, last)) = extent {
            all = Some(all.map_or((first, last), |all| (all.0.min(first), all.1.max(last))));
        }
    };
    for unit in units {
        add(board.matrix.extent(unit, start, end));
        add(board.fixed.extent(unit, start, end));
    }
    for calls in board.fixed.calls_that_overwrite(home, start, end) {
        add(calls.first().zip(calls.last()).map(|(&first, last)| (first, last.dead())));
    }
    all
}

impl Survey<'_> {
    fn frequency(&self, block: BlockId) -> f64 {
        self.board.map.frequencies.of(block)
    }

    /// What it would cost to keep the value on the stack between the blocks that name it.
    pub fn cost_of_spilling(&self) -> f64 {
        let accesses =
            |it: &Stretch| 1 + u8::from(it.is_live_in && it.is_live_out && it.is_written);
        self.uses
            .stretches
            .iter()
            .map(|it| f64::from(accesses(it)) * self.frequency(it.block))
            .sum()
    }

    /// The slot of the first instruction that a copy can come before, if some must come earlier.
    fn after_prologue(&self, block: BlockId) -> Option<Slot> {
        let (_, skipped, next) = self.f.neighbours(top_of(self.f, block, self.reg));
        let slots = self.board.slots();
        skipped.map(|_| next.map_or(slots.end_of(block), |next| slots.of(next)))
    }

    /// What a stretch wants at its two ends, and how many copies it needs even then.
    fn wishes(&self, stretch: &Stretch, home: Option<PhysReg>) -> ([Option<Wish>; 2], u8) {
        let (slots, block) = (self.board.slots(), stretch.block);
        let is_undefined =
            slots.inst_at(stretch.last).is_some_and(|it| self.f[it].opcode == op::IMPLICIT_DEF);
        let mut wishes = [stretch.is_live_in, stretch.is_live_out && !is_undefined]
            .map(|it| it.then_some(Wish::Register));
        let Some((first, last)) = taken_in(self.board, home, block) else { return (wishes, 0) };
        let mut copies = 0;
        if stretch.is_live_in {
            copies += u8::from(first < stretch.last);
            if first <= slots.start_of(block) {
                wishes[0] = Some(Wish::StackOnly);
            } else if first < stretch.first {
                wishes[0] = Some(Wish::Stack);
            }
        }
        if stretch.is_live_out {
            let is_late = last >= last_cut(self.f, slots, block);
            copies += u8::from(is_late || last > stretch.first);
            if is_late {
                wishes[1] = Some(Wish::StackOnly);
            } else if last > stretch.last {
                wishes[1] = Some(Wish::Stack);
            }
        }
        (wishes, copies)
    }

    /// `None` if there is none, or none that is cheaper than the bound.
    pub fn region(&self, home: Option<PhysReg>, bound: f64) -> Option<Region> {
        let junctions = self.board.map.junctions(self.f);
        let (mut cost, mut all_wishes) = (0.0, Vec::with_capacity(self.uses.stretches.len()));
        for stretch in &self.uses.stretches {
            let ((wishes, copies), weight) =
                (self.wishes(stretch, home), self.frequency(stretch.block));
            let comes_from_stack = wishes[0].is_some_and(|wish| wish != Wish::Register);
            cost += f64::from(copies) * weight;
            if cost >= bound
                || comes_from_stack && Some(stretch.first) < self.after_prologue(stretch.block)
            {
                return None;
            }
            all_wishes.push(wishes);
        }
        let mut vote = Vote::new(junctions, 2 * all_wishes.len());
        for (stretch, wishes) in self.uses.stretches.iter().zip(&all_wishes) {
            for (junction, wish) in junctions.around[stretch.block].into_iter().zip(wishes) {
                wish.iter()
                    .for_each(|&wish| vote.cast(junction, wish, self.frequency(stretch.block)));
            }
        }
        let crossed = self.grow(&mut vote, home).filter(|_| vote.has_any_in_register())?;
        let ends = |block| junctions.around[block].map(|junction| vote.is_in_register(junction));
        for (stretch, wishes) in self.uses.stretches.iter().zip(&all_wishes) {
            let (held, live) = (ends(stretch.block), [stretch.is_live_in, stretch.is_live_out]);
            let unmet = (0..2)
                .filter(|&end| live[end] && held[end] != (wishes[end] == Some(Wish::Register)));
            cost += unmet.count() as f64 * self.frequency(stretch.block);
        }
        for &block in &crossed {
            let copies = match ends(block) {
                [true, true] if taken_in(self.board, home, block).is_some() => 2,
                [enters, leaves] => u8::from(enters != leaves),
            };
            cost += f64::from(copies) * self.frequency(block);
        }
        if cost >= bound {
            return None;
        }
        let blocks = self.uses.stretches.iter().map(|it| it.block).chain(crossed.iter().copied());
        let held =
            blocks.flat_map(|block| junctions.around[block]).filter(|&it| vote.is_in_register(it));
        let junctions = held.collect();
        Some(Region { home, junctions, crossed, cost })
    }

    /// Lets the crossed blocks vote, as the region comes to them. `None` if it must give up.
    fn grow(&self, vote: &mut Vote<'_>, home: Option<PhysReg>) -> Option<Vec<BlockId>> {
        let (slots, junctions) = (self.board.slots(), self.board.map.junctions(self.f));
        let is_crossed = |block: BlockId| {
            let start = slots.start_of(block);
            self.uses.crossed.binary_search_by_key(&start, |&it| slots.start_of(it)).is_ok()
        };
        let (mut reached, mut seen, mut looked_at) = (Vec::new(), FxHashSet::default(), 0);
        loop {
            let known = reached.len();
            for junction in vote.count() {
                let blocks = &junctions.blocks[junction];
                looked_at += blocks.len();
                self.board.spend(blocks.len());
                if looked_at >= MOST_BLOCKS {
                    return None;
                }
                reached.extend(blocks.iter().filter(|&&it| is_crossed(it) && seen.insert(it)));
            }
            if reached.len() == known {
                return Some(reached);
            }
            for &block in &reached[known..] {
                let ([before, after], weight) = (junctions.around[block], self.frequency(block));
                let wish = |is_forced| if is_forced { Wish::StackOnly } else { Wish::Stack };
                match taken_in(self.board, home, block) {
                    None if home.is_some() => vote.link([before, after], weight),
                    None => [before, after]
                        .into_iter()
                        .for_each(|it| vote.cast(it, Wish::Stack, 2.0 * weight)),
                    Some(_) if self.after_prologue(block).is_some() => return None,
                    Some((first, last)) => {
                        vote.cast(before, wish(first <= slots.start_of(block)), weight);
                        vote.cast(after, wish(last >= last_cut(self.f, slots, block)), weight);
                    }
                }
            }
        }
    }
}
