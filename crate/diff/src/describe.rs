//! Makes the rows that are shown for one step.

use crate::derive::{self, Change, InstEdit};
use crate::lines::Lines;
use crate::reasons::Journal;
use crate::report::{Changes, FlagAction, FlagChange, InstAction, InstChange};
use crate::rows;
use crate::side::Side;
use crate::transition::Transition;
use crate::wording::Wording;

/// The changes as they are shown. Each edited instruction has a row, or its flags have.
pub fn describe(
    before: &Side,
    after: &Side,
    transition: &Transition,
    journal: Option<&Journal>,
) -> Changes {
    let (before, after) = (&Lines::new(before), &Lines::new(after));
    let rows = rows::rows(before, after, &transition.links);
    let (mut old_rows, mut new_rows) = (Vec::new(), Vec::new());
    for (row, (old, new)) in rows.iter().enumerate() {
        old_rows.extend(old.map(|_| row));
        new_rows.extend(new.map(|_| row));
    }
    let row_of = |is_removed: bool, line: u32| match is_removed {
        true => old_rows[line as usize],
        false => new_rows[line as usize],
    };
    let wording = Wording { before, after, journal };
    let mut flags: Vec<_> =
        transition.flags.iter().filter_map(|change| flag_row(&wording, change)).collect();
    flags.sort_by_cached_key(|flag| {
        flag.place().map(|at| (row_of(flag.action == FlagAction::Removed, at.line), at.start))
    });
    let mut instructions = inst_rows(&wording, transition);
    instructions.sort_by_cached_key(|row| row_of(row.action == InstAction::Removed, row.line));
    let number = |line: Option<u32>| line.map_or(-1, |line| line as i32);
    Changes {
        before: before.listing(),
        after: after.listing(),
        rows: rows.into_iter().flat_map(|(old, new)| [number(old), number(new)]).collect(),
        flags,
        instructions,
    }
}

fn flag_row(wording: &Wording, change: &Change) -> Option<FlagChange> {
    let register = match change.action {
        FlagAction::Removed => wording.before.register(change.before?)?,
        _ => wording.after.register(change.after?)?,
    };
    Some(FlagChange {
        kind: change.kind,
        action: change.action,
        register: register.to_owned(),
        reason: wording.of_flag(change, register),
        before: change.before.and_then(|operand| wording.before.place_of(operand)),
        after: change.after.and_then(|operand| wording.after.place_of(operand)),
    })
}

fn inst_rows(wording: &Wording, transition: &Transition) -> Vec<InstChange> {
    let (Wording { before, after, .. }, links) = (wording, &transition.links);
    let (old_frame, new_frame) = (&before.side.frame, &after.side.frame);
    let mut old_has_flags = vec![false; old_frame.insts.len()];
    let mut new_has_flags = vec![false; new_frame.insts.len()];
    for change in &transition.flags {
        if let Some(operand) = change.before.filter(|_| change.action != FlagAction::Added) {
            old_has_flags[old_frame.operands[operand as usize].inst as usize] = true;
        }
        if let Some(operand) = change.after {
            new_has_flags[new_frame.operands[operand as usize].inst as usize] = true;
        }
    }
    let is_renamed = |operand: usize| {
        links.operands[operand].is_some_and(|old| {
            old_frame.operands[old as usize].register != new_frame.operands[operand].register
        })
    };
    let differs_in_flags_only = |edit: &InstEdit| {
        edit.before.zip(edit.after).is_some_and(|(old, new)| {
            !edit.is_moved
                && (old_has_flags[old as usize] || new_has_flags[new as usize])
                && !new_frame.operands_of(new as usize).any(is_renamed)
                && before.skeleton(old) == after.skeleton(new)
        })
    };
    let row = |edit: InstEdit| {
        let (action, side, inst) = match (edit.before, edit.after) {
            (Some(_), Some(new)) => (InstAction::Changed, after, new),
            (None, new) => (InstAction::Added, after, new?),
            (old, None) => (InstAction::Removed, before, old?),
        };
        Some(InstChange {
            action,
            inst: side.side.frame.insts[inst as usize].lineage,
            line: side.line_of(inst),
            opcode: side.opcode(inst).to_owned(),
            reason: wording.of_inst(edit),
        })
    };
    let edits = derive::inst_edits(old_frame, new_frame, links).into_iter();
    edits.filter(|edit| !differs_in_flags_only(edit)).filter_map(row).collect()
}
