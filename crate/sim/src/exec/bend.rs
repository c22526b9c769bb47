//! Forces some comparisons, so that a check can run code that no input of its own reaches.
//!
//! Which ones follows from the two values alone. So two versions of a function are forced alike,
//! even where a pass has swapped the sources, inverted the test or moved it to the other unit.

use crate::alu::{EQUAL, Formula, NOT_EQUAL};
use crate::seed::mix;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Bend {
    pub seed: u64,
    /// One pair of values in this many is affected. None is, if it is 0.
    pub rarity: u64,
    /// Whether pairs of 0 and 1 are left alone. Passes make and remove comparisons of booleans.
    pub spares_booleans: bool,
}

impl Bend {
    pub fn applies_to(self, formula: &Formula) -> bool {
        self.rarity != 0 && formula.compares
    }

    /// Makes the sources of a comparison equal, or unequal, or reverses their order.
    pub fn apply(self, formula: &Formula, a: &mut u64, b: &mut u64) {
        // A test of one bit takes its number, and is what passes make of an AND and a comparison.
        if formula.inputs[1].control {
            let bit = 1 << (*b % 64);
            *a ^= self.draw(*a & bit, 0).map_or(0, |_| bit);
            return;
        }
        let Some(draw) = self.draw(*a, *b) else { return };
        let tests_equality = matches!(formula.constant, EQUAL | NOT_EQUAL);
        if a == b {
            *b ^= u64::from(tests_equality);
        } else if tests_equality || draw >> 62 == 0 {
            *b = *a;
        } else {
            std::mem::swap(a, b);
        }
    }

    /// A random number for a pair that is affected.
    fn draw(self, a: u64, b: u64) -> Option<u64> {
        let draw = mix(mix(a).wrapping_add(mix(b)) ^ mix(self.seed));
        let is_spared = self.spares_booleans && a | b <= 1;
        (draw.is_multiple_of(self.rarity) && !is_spared).then_some(draw)
    }
}
