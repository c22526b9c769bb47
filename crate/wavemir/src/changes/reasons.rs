//! Finds, in a pass's journal, the reason for each change that was derived.

use std::iter::successors;

use wavemir_mir::{Edit, InstId, JournalEntry, OperandId, RegFlags, SideTable, Why};

use super::{Change, Snapshot};
use crate::report::{FlagAction, FlagKind};

#[derive(Clone, Copy)]
enum Subject {
    Flag(OperandId, RegFlags),
    /// An operand that was added or removed.
    Operand(OperandId),
    /// An instruction that was inserted or erased.
    Existence(InstId),
    /// Any edit of an instruction.
    Inst(InstId),
}

/// The index of an entry.
type Latest<K> = SideTable<K, Option<u32>>;

/// The last reason that was given for each thing.
#[derive(Default)]
pub struct Journal<'a> {
    entries: &'a [JournalEntry],
    of_flags: Latest<OperandId>,
    /// For each entry about flags, the one before it about the same operand's.
    earlier: Vec<Option<u32>>,
    of_operand: Latest<OperandId>,
    of_existence: Latest<InstId>,
    of_inst: Latest<InstId>,
}

impl<'a> Journal<'a> {
    pub fn new(entries: &'a [JournalEntry]) -> Self {
        let mut journal = Self { entries, earlier: vec![None; entries.len()], ..Self::default() };
        for (&JournalEntry { inst, edit, .. }, index) in entries.iter().zip(0..) {
            journal.of_inst[inst] = Some(index);
            match edit {
                Edit::Flags(operand, _) => {
                    journal.earlier[index as usize] = journal.of_flags[operand].replace(index)
                }
                Edit::OperandAdded(operand) | Edit::OperandRemoved(operand) => {
                    journal.of_operand[operand] = Some(index)
                }
                Edit::Inserted | Edit::Erased => journal.of_existence[inst] = Some(index),
                Edit::Moved | Edit::Changed => {}
            }
        }
        journal
    }

    fn about(&self, subject: Subject) -> Option<Why> {
        let entry = |index: u32| &self.entries[index as usize];
        let index = match subject {
            Subject::Flag(operand, flag) => successors(self.of_flags[operand], |&index| {
                self.earlier[index as usize]
            })
            .find(
                |&index| matches!(entry(index).edit, Edit::Flags(_, flags) if flags.contains(flag)),
            ),
            Subject::Operand(operand) => self.of_operand[operand],
            Subject::Existence(inst) => self.of_existence[inst],
            Subject::Inst(inst) => self.of_inst[inst],
        };
        Some(entry(index?).why)
    }

    /// The most particular reason on record: for the flag, else the operand, else the instruction.
    pub fn why(&self, change: &Change, before: &Snapshot, after: &Snapshot) -> Option<Why> {
        let flag = match change.kind {
            FlagKind::Killed => RegFlags::KILL,
            FlagKind::Undef => RegFlags::UNDEF,
            FlagKind::Dead => RegFlags::DEAD,
            FlagKind::EarlyClobber => RegFlags::EARLY_CLOBBER,
            FlagKind::Renamable => RegFlags::RENAMABLE,
            FlagKind::Implicit => RegFlags::IMPLICIT,
        };
        let subjects = |snapshot: &Snapshot, index: Option<u32>| {
            let index = index? as usize;
            let (operand, inst) = (
                snapshot.operands[index]?,
                snapshot.insts[snapshot.frame.operands[index].inst as usize],
            );
            Some([
                Subject::Flag(operand, flag),
                Subject::Operand(operand),
                Subject::Existence(inst),
                Subject::Inst(inst),
            ])
        };
        // The instruction that an added flag's operand came from has no say in it.
        let old = subjects(before, change.before).filter(|_| change.action != FlagAction::Added);
        let ends = [subjects(after, change.after), old];
        (0..4)
            .find_map(|rank| ends.iter().flatten().find_map(|subjects| self.about(subjects[rank])))
    }
}
