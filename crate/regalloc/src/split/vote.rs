//! Decides at which junctions a value is in a register. Each block votes at its two ends, with
//! its frequency. One that the value only passes through asks that both ends agree.

use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::map::Junctions;

/// A majority below this, of one run of the function, decides nothing.
const MARGIN: f64 = 1.0 / 8192.0;
/// A junction of more blocks than this starts out against a register.
const LARGE: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wish {
    Register,
    Stack,
    /// The register is taken at that very end of the block.
    StackOnly,
}

#[derive(Default)]
struct Tally {
    for_register: f64,
    for_stack: f64,
    links: SmallVec<[(usize, f64); 2]>,
    /// `Some(true)` for a register.
    outcome: Option<bool>,
    is_waiting: bool,
}

pub struct Vote<'a> {
    junctions: &'a Junctions,
    tallies: FxHashMap<usize, Tally>,
    waiting: Vec<usize>,
}

impl<'a> Vote<'a> {
    /// `expected` is a guess at how many junctions will be voted on.
    pub fn new(junctions: &'a Junctions, expected: usize) -> Self {
        let tallies = FxHashMap::with_capacity_and_hasher(expected, FxBuildHasher);
        Self { junctions, tallies, waiting: Vec::with_capacity(expected) }
    }

    fn tally(&mut self, junction: usize) -> &mut Tally {
        let for_stack =
            if self.junctions.blocks[junction].len() > LARGE { 1.0 / 16.0 } else { 0.0 };
        let tally =
            self.tallies.entry(junction).or_insert_with(|| Tally { for_stack, ..Tally::default() });
        if !std::mem::replace(&mut tally.is_waiting, true) {
            self.waiting.push(junction);
        }
        tally
    }

    pub fn cast(&mut self, junction: usize, wish: Wish, weight: f64) {
        let tally = self.tally(junction);
        match wish {
            Wish::Register => tally.for_register += weight,
            Wish::Stack => tally.for_stack += weight,
            Wish::StackOnly => tally.for_stack = f64::INFINITY,
        }
    }

    pub fn link(&mut self, [a, b]: [usize; 2], weight: f64) {
        if a != b {
            self.tally(a).links.push((b, weight));
            self.tally(b).links.push((a, weight));
        }
    }

    /// Counts until no outcome changes, and gives the junctions that have turned to a register.
    pub fn count(&mut self) -> Vec<usize> {
        let mut turned = Vec::new();
        for _ in 0..10 * self.junctions.blocks.len() {
            let Some(junction) = self.waiting.pop() else { break };
            let tally = &self.tallies[&junction];
            let support = |side: bool| -> f64 {
                let agreeing = tally
                    .links
                    .iter()
                    .filter(|(other, _)| self.tallies[other].outcome == Some(side));
                agreeing.map(|(_, weight)| weight).sum()
            };
            let lead = tally.for_register + support(true) - tally.for_stack - support(false);
            let outcome = (lead.abs() >= MARGIN).then_some(lead > 0.0);
            let (was, links) = (tally.outcome, tally.links.clone());
            self.tallies
                .entry(junction)
                .and_modify(|it| (it.outcome, it.is_waiting) = (outcome, false));
            if (was == Some(true)) == (outcome == Some(true)) {
                continue;
            }
            turned.extend((outcome == Some(true)).then_some(junction));
            for (other, _) in links {
                if self.tallies[&other].outcome != outcome {
                    self.tally(other);
                }
            }
        }
        turned
    }

    pub fn is_in_register(&self, junction: usize) -> bool {
        self.tallies
            .get(&junction)
            .is_some_and(|it| it.outcome == Some(true) && it.for_stack.is_finite())
    }

    pub fn has_any_in_register(&self) -> bool {
        self.tallies.keys().any(|&junction| self.is_in_register(junction))
    }
}
