//! `machine-sink`: moves an instruction down to the path that reads its result.

mod edges;
mod into_loops;
mod targets;

use wavemir_isa::{Trait, op};
use wavemir_mir::{
    Cursor, Function, Inst, InstId, Operand, Reason, RegFlags, Ruling, VReg, ensure,
};
use wavemir_target::effects::{after_prologue, check_move, is_safe_to_move};

use super::expression::{LIVES_LONGER, clear_kills};
use super::mobility::{CROSSES_LANES, Mobility, crosses_lanes, writes_live_in};
use crate::{Context, Flag, Needs, Outcome, Pass};
use edges::Edges;
use targets::Targets;

pub const PASS: Pass =
    Pass::new("machine-sink", "Moves instructions down to the paths that read their results.", run)
        .needs(Needs::SSA.union(Needs::LISTED_EDGES))
        .optimization()
        .works_on("instructions in reachable blocks that have several successors")
        .flags(&[
            &Flag::removal("disable-machine-sink"),
            &into_loops::ENABLED,
            &into_loops::MOST_COPIES,
        ]);

const SUNK: Reason =
    Reason::new("Its result is read only on paths through this block, so it moves here.");
const FOLLOWS: Reason = Reason::new("It describes the result of {related}, and moves with that.");
const MAY_OUTLIVE: Reason = Reason::FLAGS
    .removes(RegFlags::KILL, "A reader of {reg} has moved down, so this may not be the last.");
const NEEDLESS_COPY: Reason =
    Reason::new("Nothing else reads its source, which has the same class, so that serves instead.");
const COPY_GONE: Reason = Reason::new("It reads {new}, since the copy of that is gone.");

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let (mut inputs, mut sources) = (Vec::new(), Vec::new());
    let mut shape = None;
    let mut has_changed = f.entry() != f.last_block();
    while std::mem::take(&mut has_changed) {
        let (targets, mut edges) = (shape.get_or_insert_with(|| Targets::new(f)), Edges::default());
        let forks = f.blocks().filter(|&it| f[it].successors.len() > 1);
        for block in
            forks.filter(|&it| targets.mobility.dominators.is_reachable(it)).collect::<Vec<_>>()
        {
            let mut has_store_below = false;
            targets.forget_pressure();
            for inst in f.top_level(block).collect::<Vec<_>>().into_iter().rev() {
                if let Some(source) = drop_copy(f, inst) {
                    sources.push(source);
                    has_changed = true;
                } else if let Err(obstacle) = check_candidate(f, inst, has_store_below)
                    .and_then(|()| sink(f, inst, targets, &mut edges))
                {
                    f.omit(inst, "It does not sink below this block", obstacle);
                } else {
                    f.forget_omissions(inst);
                    inputs.extend(f[inst].uses().filter_map(Operand::virt));
                    has_changed = true;
                }
                has_store_below |= f.bundle(inst).any(|it| may_write_memory(&f[it]));
            }
        }
        if edges.split(f) {
            (shape, has_changed) = (None, true);
        }
    }
    if context.flags.is_on(&into_loops::ENABLED) {
        inputs.extend(into_loops::sink(f, &context.flags));
    }
    clear_kills(f, inputs, &MAY_OUTLIVE);
    clear_kills(f, sources, &LIVES_LONGER);
    Ok(())
}

fn may_write_memory(inst: &Inst) -> bool {
    inst.may_store() || inst.has(Trait::CALL) || inst.may_load() && inst.has_ordered_access()
}

/// Gives the source, which takes the place of the result.
fn drop_copy(f: &mut Cursor<'_>, copy: InstId) -> Option<VReg> {
    let inst = Some(&f[copy])
        .filter(|it| it.is_copy() && it.explicit().iter().all(|it| it.sub.is_whole()))?;
    let (result, source) = (inst.result_vreg()?, inst.source().virt()?);
    if f[result].class()? != f[source].class()? || f[f.def(source)?].is_copy_like() {
        return None;
    }
    f.only_use(source)?;
    f.because(&NEEDLESS_COPY).erase(copy);
    f.replace_reg(result, source, &COPY_GONE);
    Some(source)
}

fn check_candidate(f: &Function, id: InstId, has_store_below: bool) -> Ruling {
    let inst = &f[id];
    check_move(f, inst, has_store_below)?;
    ensure(
        !matches!(inst.opcode, op::FAKE_USE | op::BUNDLE),
        "a bundle or a `FAKE_USE` keeps its place",
    )?;
    ensure(!crosses_lanes(inst), CROSSES_LANES)
}

/// It may ask for an edge to be split instead of moving, and move in the next round.
fn sink(f: &mut Cursor<'_>, inst: InstId, targets: &mut Targets, edges: &mut Edges) -> Ruling {
    let from = f[inst].block;
    let (to, is_for_phis) = targets.find(f, inst, from)?;
    ensure(
        !writes_live_in(f, inst, to),
        "it overwrites a register that is live into the block that it would go to",
    )?;
    let Mobility { dominators, loops, .. } = &targets.mobility;
    let cannot_join = f[to].predecessors.len() > 1
        && (!dominators.dominates(from, to)
            || loops.is_header(to)
            || !is_safe_to_move(f, &f[inst], true) && targets.may_store_between(f, from, to));
    if cannot_join || is_for_phis {
        return Err(edges.consider(f, &targets.mobility, inst, to, is_for_phis).into());
    }
    let at = after_prologue(f, to, true);
    let next = f.neighbours(at).2;
    let clashes = |early: &Operand| {
        let Some(reg) = early.reg().filter(|_| early.is_use() || !early.is_dead()) else {
            return false;
        };
        match early.is_use() {
            true => f[inst].writes(reg),
            false => {
                f[inst].writes(reg) || f[inst].reads(reg) && !reg.overlaps(wavemir_isa::reg::EXEC)
            }
        }
    };
    let prologue = f.insts(to).take_while(|&it| Some(it) != next).filter(|&it| !f[it].is_phi());
    ensure(
        !prologue.flat_map(|it| &f[it].operands).any(clashes),
        "the block that it would go to starts with code that must come first, and that shares a register with it",
    )?;
    let location =
        f[inst].location.filter(|&own| next.is_some_and(|it| f[it].location == Some(own)));
    let results: Vec<_> = f[inst].defs().filter_map(Operand::virt).collect();
    let watchers = results.iter().flat_map(|&reg| f.all_uses(reg)).map(|site| site.inst);
    let watchers: Vec<_> = watchers.filter(|&it| f[it].is_debug() && f[it].block == from).collect();
    let mut f = f.because(&SUNK);
    f.move_to(inst, at);
    f.set_location(inst, location);
    watchers.into_iter().for_each(|watcher| f.because(FOLLOWS.about(inst)).move_to(watcher, at));
    Ok(())
}
