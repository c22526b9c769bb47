//! A function at one moment, reduced to what finding changes needs.

use std::hash::{Hash, Hasher};
use std::ops::Range;

use rustc_hash::FxHasher;
use wavemir_mir::line::Flags;

/// Instructions in layout order, and all their operands in one list.
#[derive(Clone, Default)]
pub struct Frame {
    pub insts: Vec<InstFacts>,
    pub operands: Vec<OperandFacts>,
}

#[derive(Clone)]
pub struct InstFacts {
    /// The same in every frame that has this instruction, or what became of it. Never 0.
    pub lineage: u32,
    pub block: u32,
    /// A hash of all that is printed of it.
    pub digest: u64,
    pub operands: Range<u32>,
}

#[derive(Clone, Copy)]
pub struct OperandFacts {
    /// Shared with the operand that this one came from.
    pub lineage: u32,
    /// The index of its instruction in the frame.
    pub inst: u32,
    pub register: Option<Register>,
    pub flags: Flags,
}

/// A register's identity, which frames of one timeline agree on.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register {
    pub key: u32,
    pub sub_register: u16,
    pub is_virtual: bool,
}

impl Frame {
    pub fn operands_of(&self, inst: usize) -> Range<usize> {
        let Range { start, end } = self.insts[inst].operands;
        start as usize..end as usize
    }
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}

/// For each instruction and operand of a later frame, its index in an earlier one.
///
/// Several operands may come from one, as when a load is split. Instructions pair one to one.
#[derive(Clone, Default)]
pub struct Links {
    pub insts: Vec<Option<u32>>,
    pub operands: Vec<Option<u32>>,
}

impl Links {
    pub fn none(after: &Frame) -> Self {
        Self { insts: vec![None; after.insts.len()], operands: vec![None; after.operands.len()] }
    }

    /// Both indices of each instruction that is in both frames, in the later order.
    pub fn pairs(&self) -> Vec<(u32, u32)> {
        self.insts.iter().zip(0..).filter_map(|(old, new)| Some(((*old)?, new))).collect()
    }

    /// Pairs the register operands that are still alone in paired instructions: first those that
    /// name one register, then those whose register was replaced.
    pub fn pair_operands(&mut self, before: &Frame, after: &Frame) {
        let mut links = self.operands.iter().zip(&after.operands);
        if links.all(|(link, operand)| link.is_some() || operand.register.is_none()) {
            return;
        }
        let mut taken = vec![false; before.operands.len()];
        for &old in self.operands.iter().flatten() {
            taken[old as usize] = true;
        }
        for (inst, &old_inst) in self.insts.iter().enumerate() {
            let Some(old_inst) = old_inst else { continue };
            let (old_range, new_range) =
                (before.operands_of(old_inst as usize), after.operands_of(inst));
            for likeness in LIKENESSES {
                let links = self.operands[new_range.clone()].iter();
                let mut pairs = links.zip(&after.operands[new_range.clone()]);
                if pairs.all(|(link, operand)| link.is_some() || operand.register.is_none()) {
                    break;
                }
                // Skipping the paired ones at the front keeps instructions with many operands linear.
                let mut first = old_range.start;
                for new in new_range.clone() {
                    let operand = &after.operands[new];
                    if self.operands[new].is_some() || operand.register.is_none() {
                        continue;
                    }
                    let is_free =
                        |old: usize| !taken[old] && before.operands[old].register.is_some();
                    while first < old_range.end && !is_free(first) {
                        first += 1;
                    }
                    let found = (first..old_range.end).take(SEARCH_LIMIT).find(|&old| {
                        let same_place = old - old_range.start == new - new_range.start;
                        let other = &before.operands[old];
                        is_free(old)
                            && !(other.flags ^ operand.flags).contains(Flags::DEF)
                            && likeness(other, operand, same_place)
                    });
                    if let Some(old) = found {
                        taken[old] = true;
                        self.operands[new] = Some(old as u32);
                    }
                }
            }
        }
    }
}

const SEARCH_LIMIT: usize = 256;

/// Tests of whether two operands are one, from the surest down.
const LIKENESSES: [fn(&OperandFacts, &OperandFacts, bool) -> bool; 4] = [
    |old, new, _| {
        old.register == new.register && !(old.flags ^ new.flags).contains(Flags::IMPLICIT)
    },
    |old, new, _| old.register == new.register,
    |old, new, same_place| same_place && may_be_renamed(old, new),
    |old, new, _| may_be_renamed(old, new),
];

/// An implicit physical register stands for itself, so another one is another operand.
fn may_be_renamed(old: &OperandFacts, new: &OperandFacts) -> bool {
    match (old.flags.contains(Flags::IMPLICIT), new.flags.contains(Flags::IMPLICIT)) {
        (false, false) => true,
        (true, true) => old.register.is_some_and(|register| register.is_virtual),
        _ => false,
    }
}

/// Hands out the numbers that follow instructions and operands along a timeline.
#[derive(Default)]
pub struct Lineages {
    last: u32,
}

impl Lineages {
    pub fn inherit(&mut self, before: &Frame, after: &mut Frame, links: &Links) {
        let mut fresh = || {
            self.last += 1;
            self.last
        };
        for (inst, link) in after.insts.iter_mut().zip(&links.insts) {
            inst.lineage = link.map_or_else(&mut fresh, |old| before.insts[old as usize].lineage);
        }
        for (operand, link) in after.operands.iter_mut().zip(&links.operands) {
            operand.lineage =
                link.map_or_else(&mut fresh, |old| before.operands[old as usize].lineage);
        }
    }
}
