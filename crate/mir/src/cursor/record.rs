//! Writes the journal, when one is kept.

use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;

use crate::{Cursor, Edit, InstId, JournalEntry, Operand, OperandId, Site};

/// Mixed once more, since differences of plain Fx hashes are often equal.
fn hash(part: impl Hash) -> u64 {
    let once = FxBuildHasher.hash_one(part);
    FxBuildHasher.hash_one(once ^ once >> 29)
}

/// What is printed of an operand at an index, without the flags that have rows of their own.
fn printed(index: usize, operand: &Operand) -> impl Hash {
    (index, operand.value(), operand.sub, operand.is_def(), operand.is_internal())
}

impl Cursor<'_> {
    #[inline]
    pub(super) fn record(&mut self, inst: InstId, edit: Edit) {
        if let Some(journal) = &mut self.function.unseen().journal {
            journal.push(JournalEntry { inst, edit, why: self.why });
        }
    }

    /// Adds this cursor's reason to those of an instruction that is edited anyway.
    pub fn note(&mut self, inst: InstId) {
        self.record(inst, Edit::Noted);
    }

    /// A part of the instruction other than an operand went from one value to another.
    #[inline]
    pub(super) fn record_change<T: Hash>(&mut self, inst: InstId, old: T, new: T) {
        if self.journal.is_some() {
            self.record_rewrite(inst, None, hash(old), hash(new));
        }
    }

    fn record_rewrite(&mut self, inst: InstId, operand: Option<OperandId>, old: u64, new: u64) {
        if old != new {
            self.record(inst, Edit::Rewritten { operand, delta: new.wrapping_sub(old) });
        }
    }

    /// `None` for the operand that an insertion or a removal lacks.
    #[inline]
    pub(super) fn record_operand(
        &mut self,
        site: Site,
        old: Option<&Operand>,
        new: Option<&Operand>,
    ) {
        if self.journal.is_some() {
            self.write_operand_entries(site, old, new);
        }
    }

    fn write_operand_entries(&mut self, site: Site, old: Option<&Operand>, new: Option<&Operand>) {
        let (old_id, new_id) = (old.and_then(Operand::id), new.and_then(Operand::id));
        let is_whole_implicit = old.xor(new).is_some_and(Operand::is_implicit);
        if !is_whole_implicit {
            let is_same_value = old.zip(new).is_some_and(|(old, new)| old.is_identical_to(new));
            // Two reads of one register that change places show it by their flags alone.
            let is_exchanged = is_same_value && old_id != new_id;
            let print =
                |it: &Operand| hash((printed(site.index, it), is_exchanged.then_some(it.flags)));
            let [old, new] = [old, new].map(|it| it.map_or(0, print));
            self.record_rewrite(site.inst, new_id.or(old_id).filter(|_| !is_same_value), old, new);
        }
        match (old.zip(new), old_id) {
            (Some((old, new)), Some(operand)) if new_id == old_id => {
                let (on, off) = (new.flags - old.flags, old.flags - new.flags);
                if old.flags != new.flags {
                    self.record(site.inst, Edit::Flags { operand, on, off });
                }
            }
            _ => {
                let edits = [old_id.map(Edit::OperandRemoved), new_id.map(Edit::OperandAdded)];
                edits.into_iter().flatten().for_each(|edit| self.record(site.inst, edit));
            }
        }
    }
}
