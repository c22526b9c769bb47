//! Inline assembly runs as its instructions, each of which is shown as the whole.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use wavemir_mir::Function;

use super::{Loader, body};
use crate::program::{Action, Routine};

pub(super) fn lower(loader: &mut Loader<'_>, function: &Function, number: usize) -> Routine {
    let Some(expansion) = wavemir_lift::expand(function) else {
        return body::lower(loader, function, number);
    };
    let known_causes = loader.causes.len();
    let mut routine = body::lower(loader, &expansion.function, number);
    for cause in &mut loader.causes[known_causes..] {
        let origin = cause.site.inst.map(|id| expansion.origin(id));
        if origin != cause.site.inst {
            let operand = |reg| {
                Some((function[origin?].operands.iter().position(|it| it.overlaps(reg))?, reg))
            };
            (cause.site.inst, cause.operand) = (origin, cause.operand.and_then(|it| operand(it.1)));
        }
    }
    let refusals: FxHashMap<_, _> = expansion.refusals.iter().map(|(id, why)| (*id, why)).collect();
    for op in &mut routine.ops {
        match (&mut op.action, op.inst.and_then(|id| refusals.get(&id))) {
            (Action::Unmodelled(what), Some(why)) => *what = format!("code that {why}").into(),
            (Action::Issue(issue), _) => {
                Rc::get_mut(issue).into_iter().for_each(|it| it.inst = expansion.origin(it.inst));
            }
            _ => {}
        }
        op.inst = op.inst.map(|id| expansion.origin(id));
    }
    // The blocks that its branches make are parts of the block that it is in.
    routine.blocks.dedup_by(|(block, ops), (_, earlier)| {
        let is_new = block.index() >= function.block_id_count();
        earlier.end = if is_new { ops.end } else { earlier.end };
        is_new
    });
    routine
}
