//! Finds, in a pass's journal, the reason for each change that was derived.

use rustc_hash::FxHashMap;
use wavemir_mir::{Edit, InstId, JournalEntry, OperandId, RegFlags, Why};

use super::{Change, Snapshot};
use crate::report::{FlagAction, FlagKind};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Subject {
    Flag(OperandId, RegFlags),
    /// An operand that was added or removed.
    Operand(OperandId),
    /// An instruction that was inserted or erased.
    Existence(InstId),
    /// Any edit of an instruction.
    Inst(InstId),
}

/// The last reason that was given for each thing.
pub struct Journal(FxHashMap<Subject, Why>);

impl Journal {
    pub fn new(entries: &[JournalEntry]) -> Self {
        let mut reasons = FxHashMap::default();
        for &JournalEntry { inst, edit, why } in entries {
            let mut note = |subject| _ = reasons.insert(subject, why);
            note(Subject::Inst(inst));
            match edit {
                Edit::Flags(operand, flags) => {
                    flags.iter().for_each(|flag| note(Subject::Flag(operand, flag)))
                }
                Edit::OperandAdded(operand) | Edit::OperandRemoved(operand) => {
                    note(Subject::Operand(operand))
                }
                Edit::Inserted | Edit::Erased => note(Subject::Existence(inst)),
                Edit::Moved | Edit::Changed => {}
            }
        }
        Self(reasons)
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
        (0..4).find_map(|rank| {
            ends.iter().flatten().find_map(|subjects| self.0.get(&subjects[rank]).copied())
        })
    }
}
