//! How operands can fail to fit a form.

use super::form::{Form, Slot, Variant};
use super::written::Written;

/// Words are made only for the one that came closest.
pub(super) struct Mismatch<'f> {
    pub form: &'f Form,
    /// The place among the written operands. It is past the last if one is missing.
    pub at: usize,
    pub why: Why,
}

pub(super) enum Why {
    Expected(Slot),
    LeftOver,
    /// The operand is of the slot's kind, but cannot be taken.
    Refused(String),
    /// Every operand found its slot, and the whole breaks a rule.
    Broken(String),
}

impl Mismatch<'_> {
    /// Of two that got as far, the closer is the one whose own words, such as `off`, are written. Then
    /// it is the long encoding, which takes all that the short one does.
    pub fn is_closer_than(&self, other: &Self, operands: &[Written]) -> bool {
        let progress = |it: &Self| match it.why {
            Why::Broken(_) => (usize::MAX, true),
            Why::Refused(_) => (it.at, true),
            _ => (it.at, false),
        };
        let likeness = |it: &Self| {
            let weight = |slot: &Slot| match *slot {
                Slot::Word(word) if operands.iter().any(|written| written.text == word) => 1,
                Slot::Word(_) => -1,
                _ => 0,
            };
            let is_long = it.form.variant == Variant::Long && !progress(it).1;
            (it.form.slots.iter().map(weight).sum::<i32>(), is_long)
        };
        progress(self)
            .cmp(&progress(other))
            .then_with(|| likeness(self).cmp(&likeness(other)))
            .is_gt()
    }
}
