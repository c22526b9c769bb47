//! Guesses which instruction of one text became which of the next.
//!
//! Passes reorder, rename and rewrite, so no single key serves. Instructions whose text is unique
//! on both sides pair first, wherever they moved. Those still in order then anchor an alignment of
//! the stretches between them by likeness, which is what carries across register allocation.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::frame::Links;
use crate::rows::longest_ordered;
use crate::side::Side;

/// Long stretches are aligned this many instructions at a time, which keeps the time linear.
const WINDOW: usize = 192;

/// Hashes of an instruction, from the most particular to the most general.
#[derive(Clone, Copy)]
pub struct Keys {
    /// Everything but flags and register classes. Between builds, its shape and those of what feeds it.
    pub exact: u64,
    /// The opcode and what is not a register or a block.
    pub shape: u64,
    pub opcode: u64,
    /// The opcode without suffixes such as `_e64`.
    pub stem: u64,
    /// The first virtual register that it defines.
    pub result: Option<u64>,
    /// Its slot index, in a dump that has them.
    pub slot: Option<u32>,
}

/// A side with the keys of its instructions.
#[derive(Clone, Default)]
pub struct Keyed {
    pub side: Side,
    pub keys: Vec<Keys>,
}

pub fn align(before: &Keyed, after: &Keyed) -> Links {
    let mut pairing = Pairing {
        before,
        after,
        links: Links::none(&after.side.frame),
        taken: vec![false; before.keys.len()],
    };
    if before.keys.iter().map(|keys| keys.exact).eq(after.keys.iter().map(|keys| keys.exact)) {
        pairing.links.insts = (0..after.keys.len() as u32).map(Some).collect();
        return pairing.links;
    }
    let everything = (0..before.keys.len(), 0..after.keys.len());
    pairing.pair_unique(everything.clone(), |keys| Some(keys.exact));
    pairing.pair_unique(everything.clone(), |keys| Some(keys.result? ^ keys.stem));
    for stretch in pairing.stretches() {
        pairing.pair_unique(stretch, |keys| Some(keys.exact));
    }
    for stretch in pairing.stretches() {
        pairing.pair_alike(stretch);
    }
    // What is left has moved and changed too, or has another opcode.
    pairing.pair_unique(everything.clone(), |keys| Some(keys.exact));
    pairing.pair_unique(everything, |keys| keys.result);
    pairing.links
}

type Stretch = (Range<usize>, Range<usize>);

struct Pairing<'a> {
    before: &'a Keyed,
    after: &'a Keyed,
    links: Links,
    taken: Vec<bool>,
}

impl Pairing<'_> {
    fn pair(&mut self, old: usize, new: usize) {
        self.taken[old] = true;
        self.links.insts[new] = Some(old as u32);
    }

    fn alone(&self, (old, new): Stretch) -> (Vec<usize>, Vec<usize>) {
        (
            old.filter(|&old| !self.taken[old]).collect(),
            new.filter(|&new| self.links.insts[new].is_none()).collect(),
        )
    }

    /// Pairs the instructions whose key one of each side has.
    fn pair_unique(&mut self, stretch: Stretch, key: fn(&Keys) -> Option<u64>) {
        let (old, new) = self.alone(stretch);
        // For each side, how many have the key and the last of them.
        let mut seen: FxHashMap<u64, [(u32, usize); 2]> = FxHashMap::default();
        for (side, (body, insts)) in [(self.before, old), (self.after, new)].into_iter().enumerate()
        {
            for inst in insts {
                let Some(key) = key(&body.keys[inst]) else { continue };
                let entry = &mut seen.entry(key).or_default()[side];
                *entry = (entry.0 + 1, inst);
            }
        }
        for found in seen.into_values() {
            if let [(1, old), (1, new)] = found {
                self.pair(old, new);
            }
        }
    }

    /// The stretches between the pairs that kept their order.
    fn stretches(&self) -> Vec<Stretch> {
        let pairs: Vec<_> = self
            .links
            .insts
            .iter()
            .zip(0..)
            .filter_map(|(old, new)| Some(((*old)?, new)))
            .collect();
        let anchors =
            longest_ordered(&pairs).into_iter().map(|(old, new)| (old as usize, new as usize));
        let (mut stretches, mut start) = (Vec::new(), (0, 0));
        for (old, new) in anchors.chain([(self.before.keys.len(), self.after.keys.len())]) {
            if start.0 < old && start.1 < new {
                stretches.push((start.0..old, start.1..new));
            }
            start = (old + 1, new + 1);
        }
        stretches
    }

    fn pair_alike(&mut self, stretch: Stretch) {
        let (old, new) = self.alone(stretch);
        let (mut old, mut new) = (&old[..], &new[..]);
        while !old.is_empty() && !new.is_empty() {
            let is_last = old.len() <= WINDOW && new.len() <= WINDOW;
            let window = (&old[..old.len().min(WINDOW)], &new[..new.len().min(WINDOW)]);
            let mut pairs = self.best_alignment(window.0, window.1);
            if !is_last {
                // The far half of a window was aligned without seeing what follows.
                pairs.truncate(pairs.len().div_ceil(2));
            }
            for &(i, j) in &pairs {
                self.pair(old[i], new[j]);
            }
            let (i, j) = match pairs.last() {
                Some(&(i, j)) if !is_last => (i + 1, j + 1),
                _ => (window.0.len(), window.1.len()),
            };
            (old, new) = (&old[i..], &new[j..]);
        }
    }

    /// The pairs in order, as positions in `old` and `new`, with the greatest total likeness.
    fn best_alignment(&self, old: &[usize], new: &[usize]) -> Vec<(usize, usize)> {
        let width = new.len() + 1;
        let mut best = vec![0u32; (old.len() + 1) * width];
        for i in (0..old.len()).rev() {
            for j in (0..new.len()).rev() {
                let at = i * width + j;
                let paired = self.likeness(old[i], new[j]) + best[at + width + 1];
                best[at] = paired.max(best[at + width]).max(best[at + 1]);
            }
        }
        let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
        while i < old.len() && j < new.len() {
            let (at, likeness) = (i * width + j, self.likeness(old[i], new[j]));
            if likeness > 0 && best[at] == likeness + best[at + width + 1] {
                pairs.push((i, j));
                (i, j) = (i + 1, j + 1);
            } else if best[at] == best[at + width] {
                i += 1;
            } else {
                j += 1;
            }
        }
        pairs
    }

    /// How sure it is that one instruction became the other. 0 rules it out.
    fn likeness(&self, old: usize, new: usize) -> u32 {
        let (a, b) = (&self.before.keys[old], &self.after.keys[new]);
        if a.stem != b.stem {
            return 0;
        }
        let (before, after) = (&self.before.side.frame, &self.after.side.frame);
        let operands = before.operands[before.operands_of(old)]
            .iter()
            .zip(&after.operands[after.operands_of(new)]);
        let (mut same, mut clashes) = (0, 0);
        for (old, new) in operands.take(8) {
            match (old.register, new.register) {
                (Some(old), Some(new)) if old == new => same += 1,
                (Some(old), Some(new)) if old.is_virtual && !new.is_virtual => {}
                (Some(_), Some(_)) => clashes += 1,
                _ => {}
            }
        }
        let evidence = [
            (a.exact == b.exact, 8),
            (a.slot.is_some() && a.slot == b.slot, 8),
            (a.shape == b.shape, 4),
            (a.opcode == b.opcode, 2),
            (before.insts[old].block == after.insts[new].block, 1),
        ];
        let weight: u32 =
            evidence.iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum();
        // Two copies with no register in common are just two copies.
        if same == 0 && clashes > 1 && a.opcode != b.opcode {
            0
        } else {
            (2 + weight + 2 * same).saturating_sub(2 * clashes).max(1)
        }
    }
}
