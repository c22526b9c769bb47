//! Finds changes by comparing two frames, so that none depends on a pass owning up to it.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_mir::line::Flags;

use crate::frame::{Frame, Links, OperandFacts};
use crate::report::{FlagAction, FlagKind};

/// A flag change, by the operands' indices in their frames.
#[derive(Clone, Copy, Debug)]
pub struct Change {
    pub kind: FlagKind,
    pub action: FlagAction,
    /// The operand that had the flag, or that the one that got it came from.
    pub before: Option<u32>,
    /// The operand that has the flag, or that the one that lost it became.
    pub after: Option<u32>,
}

const KINDS: [(FlagKind, Flags); 5] = [
    (FlagKind::Killed, Flags::KILLED),
    (FlagKind::Undef, Flags::UNDEF),
    (FlagKind::Dead, Flags::DEAD),
    (FlagKind::EarlyClobber, Flags::EARLY_CLOBBER),
    (FlagKind::Renamable, Flags::RENAMABLE),
];

/// What became of one operand of the earlier frame.
#[derive(Clone, Copy, Default)]
struct Fate {
    first_heir: Option<u32>,
    /// The flags that some heir has.
    kept: Flags,
}

pub fn flag_changes(before: &Frame, after: &Frame, links: &Links) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut fates = vec![Fate::default(); before.operands.len()];
    for (index, new) in after.operands.iter().enumerate().filter(|(_, new)| new.register.is_some())
    {
        let link = links.operands[index];
        let mut note = |kind, action| {
            changes.push(Change { kind, action, before: link, after: Some(index as u32) })
        };
        let old_inst = links.insts[new.inst as usize];
        let Some(old_index) = link else {
            if old_inst.is_some() && new.flags.contains(Flags::IMPLICIT) {
                note(FlagKind::Implicit, FlagAction::Added);
            }
            // Every new register after allocation is renamable, which says nothing.
            for kind in kinds(new.flags - Flags::RENAMABLE) {
                note(kind, FlagAction::Added);
            }
            continue;
        };
        let (old, fate) = (&before.operands[old_index as usize], &mut fates[old_index as usize]);
        // Most stay as and where they were.
        if new.flags == old.flags && fate.first_heir.is_none() && old_inst == Some(old.inst) {
            *fate = Fate { first_heir: Some(index as u32), kept: new.flags };
            continue;
        }
        kinds(new.flags - old.flags).for_each(|kind| note(kind, FlagAction::Added));
        // An operand that is copied more than once brings its flags to each further place.
        let repeated = (old.flags & new.flags & fate.kept) - Flags::KILLED - Flags::RENAMABLE;
        kinds(repeated).for_each(|kind| note(kind, FlagAction::Added));
        if (old.flags & new.flags).contains(Flags::KILLED) && fate.first_heir.is_some() {
            let is_copy = fate.kept.contains(Flags::KILLED);
            note(FlagKind::Killed, if is_copy { FlagAction::Added } else { FlagAction::Moved });
        }
        match (old.flags.contains(Flags::IMPLICIT), new.flags.contains(Flags::IMPLICIT)) {
            (false, true) => note(FlagKind::Implicit, FlagAction::Added),
            (true, true) if old_inst.is_some_and(|inst| inst != old.inst) => {
                note(FlagKind::Implicit, FlagAction::Moved);
            }
            (true, true) if old_inst.is_some() && fate.first_heir.is_some() => {
                note(FlagKind::Implicit, FlagAction::Added);
            }
            _ => {}
        }
        fate.first_heir.get_or_insert(index as u32);
        fate.kept |= new.flags;
    }
    note_losses(before, after, links, &fates, &mut changes);
    join_moved_kills(before, after, changes)
}

fn kinds(flags: Flags) -> impl Iterator<Item = FlagKind> {
    KINDS.into_iter().filter(move |&(_, flag)| flags.contains(flag)).map(|(kind, _)| kind)
}

fn note_losses(
    before: &Frame,
    after: &Frame,
    links: &Links,
    fates: &[Fate],
    changes: &mut Vec<Change>,
) {
    let mut survives = vec![false; before.insts.len()];
    for &inst in links.insts.iter().flatten() {
        survives[inst as usize] = true;
    }
    let mut still_named: Option<FxHashSet<_>> = None;
    for (index, (old, fate)) in before.operands.iter().zip(fates).enumerate() {
        let mut lost = old.flags - fate.kept;
        if lost.is_empty() {
            continue;
        }
        let lost_implicit = lost.contains(Flags::IMPLICIT) && survives[old.inst as usize];
        if fate.first_heir.is_none() {
            // Flags go with their operand. Only a kill is missed by what stays.
            lost &= Flags::KILLED;
            let named = || after.operands.iter().filter_map(whole_register).collect();
            if !lost.is_empty()
                && !whole_register(old)
                    .is_some_and(|it| still_named.get_or_insert_with(named).contains(&it))
            {
                lost = Flags::empty();
            }
        }
        for kind in kinds(lost).chain(lost_implicit.then_some(FlagKind::Implicit)) {
            let action = FlagAction::Removed;
            changes.push(Change {
                kind,
                action,
                before: Some(index as u32),
                after: fate.first_heir,
            });
        }
    }
}

fn whole_register(operand: &OperandFacts) -> Option<(u32, bool)> {
    operand.register.map(|register| (register.key, register.is_virtual))
}

/// A kill that one read of a register lost and another got has moved. A physical register holds
/// many values, so its two ends must be in one block.
fn join_moved_kills(before: &Frame, after: &Frame, changes: Vec<Change>) -> Vec<Change> {
    let key = |frame: &Frame, operand: u32| {
        let operand = &frame.operands[operand as usize];
        let register = whole_register(operand);
        let is_virtual = register.is_some_and(|(_, is_virtual)| is_virtual);
        (register, if is_virtual { 0 } else { frame.insts[operand.inst as usize].block })
    };
    let mut lost: FxHashMap<_, VecDeque<usize>> = FxHashMap::default();
    for (index, change) in changes.iter().enumerate() {
        if let (FlagKind::Killed, FlagAction::Removed, Some(old)) =
            (change.kind, change.action, change.before)
        {
            // Its heir knows the register's new name, if it has one.
            let key = change.after.map_or_else(|| key(before, old), |heir| key(after, heir));
            lost.entry(key).or_default().push_back(index);
        }
    }
    if lost.is_empty() {
        return changes;
    }
    let mut joined: Vec<_> = changes.iter().copied().map(Some).collect();
    for (index, change) in changes.iter().enumerate() {
        if let (FlagKind::Killed, FlagAction::Added, Some(new)) =
            (change.kind, change.action, change.after)
            && let Some(source) = lost.get_mut(&key(after, new)).and_then(VecDeque::pop_front)
        {
            joined[source] = None;
            joined[index] = Some(Change {
                action: FlagAction::Moved,
                before: changes[source].before,
                ..*change
            });
        }
    }
    joined.into_iter().flatten().collect()
}

/// An instruction that was added, removed, edited or moved, by its indices in the two frames.
#[derive(Clone, Copy)]
pub struct InstEdit {
    pub before: Option<u32>,
    pub after: Option<u32>,
    /// Whether it is out of order with those that stayed.
    pub is_moved: bool,
}

pub fn inst_edits(before: &Frame, after: &Frame, links: &Links) -> Vec<InstEdit> {
    let mut in_order = crate::rows::longest_ordered(&links.pairs()).into_iter().peekable();
    let (mut edits, mut survives) = (Vec::new(), vec![false; before.insts.len()]);
    for (&old, new) in links.insts.iter().zip(0..) {
        let stays = in_order.next_if(|pair| pair.1 == new).is_some();
        let is_same = old.is_some_and(|old| {
            survives[old as usize] = true;
            before.insts[old as usize].digest == after.insts[new as usize].digest
        });
        if !(stays && is_same) {
            edits.push(InstEdit {
                before: old,
                after: Some(new),
                is_moved: old.is_some() && !stays,
            });
        }
    }
    let gone = survives.into_iter().zip(0..).filter(|(survives, _)| !survives);
    edits.extend(gone.map(|(_, old)| InstEdit { before: Some(old), after: None, is_moved: false }));
    edits
}
