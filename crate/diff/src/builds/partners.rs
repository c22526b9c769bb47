//! Which value, or which block, of the earlier build is which of the later.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

/// Each has one partner at most.
#[derive(Default)]
pub struct Partners {
    later: FxHashMap<usize, usize>,
    earlier: FxHashMap<usize, usize>,
}

impl Partners {
    /// Pairs those that come together most often first.
    pub fn by_majority(votes: &[(usize, usize)]) -> Self {
        let mut counts = FxHashMap::<_, usize>::default();
        votes.iter().for_each(|&vote| *counts.entry(vote).or_default() += 1);
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_unstable_by_key(|&(vote, count)| (Reverse(count), vote));
        let mut partners = Self::default();
        for ((old, new), _) in counts {
            partners.pair(old, new);
        }
        partners
    }

    /// Not so for the part of a block that was split off, which has no partner at all.
    pub fn both_have_others(&self, old: usize, new: usize) -> bool {
        self.later.get(&old).is_some_and(|&other| other != new) && self.earlier.contains_key(&new)
    }

    /// Pairs them if both are still alone. Gives whether they are partners now.
    pub fn pair(&mut self, old: usize, new: usize) -> bool {
        if !self.later.contains_key(&old) && !self.earlier.contains_key(&new) {
            self.later.insert(old, new);
            self.earlier.insert(new, old);
        }
        self.later.get(&old) == Some(&new)
    }

    /// The same for two rows, place by place.
    pub fn pair_all(&mut self, old: &[usize], new: &[usize]) -> bool {
        let paired = old.iter().zip(new).filter(|&(&old, &new)| self.pair(old, new)).count();
        paired == old.len() && paired == new.len()
    }
}
