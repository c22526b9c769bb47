//! `si-load-store-opt`: makes one wider access of two that have one base and neighbouring offsets.

mod access;
mod bases;
mod formats;
mod pair;
mod write;

use rustc_hash::FxHashMap;
use wavemir_analysis::dependence::Dependences;
use wavemir_isa::feature;
use wavemir_mir::{Clause, Cursor, Function, InstId, Operand, Ruling, ensure};
use wavemir_target::address::Reach;
use wavemir_target::effects::ORDERED;

use crate::{Context, Needs, Outcome, Pass};
use access::Access;
use pair::Pair;

pub const PASS: Pass = Pass::new(
    "si-load-store-opt",
    "Merges neighbouring accesses to memory, and lets nearby addresses share one base.",
    run,
)
.needs(Needs::SSA)
.optimization()
.works_on("loads and stores");

/// How many instructions may be crossed on average, beyond a start that suits any usual function.
const CROSSINGS_FOR_EACH: usize = 64;
const CROSSINGS_AT_LEAST: usize = 1 << 20;

const ALONE: &str = "It is merged with no other access";

struct Merger {
    dependences: Dependences,
    crossings_left: usize,
}

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if !f.target.has(feature::LOAD_STORE_OPT) {
        f.omit_all("the feature `load-store-opt` is off");
        return Ok(());
    }
    bases::share(f);
    let crossings_left = CROSSINGS_AT_LEAST + CROSSINGS_FOR_EACH * f.inst_id_count();
    let mut merger = Merger { dependences: Dependences::default(), crossings_left };
    let is_barrier =
        |f: &Function, inst: InstId| f[inst].has_ordered_access() || f[inst].has_side_effects();
    for block in f.blocks().collect::<Vec<_>>() {
        let insts: Vec<_> = f.top_level(block).collect();
        if f.takes_omissions() {
            for &inst in insts
                .iter()
                .filter(|&&it| is_access(f, it) && is_barrier(f, it))
                .collect::<Vec<_>>()
            {
                f.omit(
                    inst,
                    ALONE,
                    if f[inst].has_side_effects() { "it has side effects" } else { ORDERED },
                );
            }
        }
        let shortest = if f.takes_omissions() { 1 } else { 2 };
        let stretches: Vec<_> =
            insts.split(|&head| f.bundle(head).any(|inst| is_barrier(f, inst))).collect();
        for stretch in stretches.into_iter().filter(|stretch| stretch.len() >= shortest) {
            by_base(f, stretch).into_iter().for_each(|group| merger.merge_all(f, group));
        }
    }
    Ok(())
}

fn is_access(f: &Function, inst: InstId) -> bool {
    f[inst].may_load() || f[inst].may_store()
}

/// The accesses of each kind and base, by offset.
fn by_base(f: &mut Cursor<'_>, stretch: &[InstId]) -> Vec<Vec<Access>> {
    let (mut groups, mut places) = (Vec::<Vec<Access>>::new(), FxHashMap::default());
    for (order, &inst) in stretch.iter().enumerate() {
        if !is_access(f, inst) {
            continue;
        }
        let found = Access::of(f, inst, order).and_then(|access| Ok((access, access.base(f)?)));
        let Ok((access, base)) = found.inspect_err(|&obstacle| f.omit(inst, ALONE, obstacle))
        else {
            continue;
        };
        let place = *places.entry(base).or_insert(groups.len());
        groups.resize_with(groups.len().max(place + 1), Vec::new);
        groups[place].push(access);
    }
    groups.iter_mut().for_each(|group| group.sort_by_cached_key(|access| access.offset));
    groups
}

impl Merger {
    fn merge_all(&mut self, f: &mut Cursor<'_>, mut group: Vec<Access>) {
        if let [only] = group[..] {
            return f.omit(only.inst, ALONE, "no other of its kind that could be merged has the same base in this block, with no ordered access or side effect between");
        }
        loop {
            let (count, mut kept) = (group.len(), Vec::<Access>::new());
            group.iter().for_each(|access| f.forget_omissions(access.inst));
            for access in group {
                match kept.last().and_then(|&last| self.merge(f, last, access)) {
                    Some(merged) => *kept.last_mut().expect("it was one of the pair") = merged,
                    None => kept.push(access),
                }
            }
            if kept.len() == count {
                return;
            }
            group = kept;
        }
    }

    fn merge(&mut self, f: &mut Cursor<'_>, one: Access, other: Access) -> Option<Access> {
        let merged = Pair::of(f, one, other).and_then(|pair| {
            self.can_meet(f, &pair)?;
            write::merge(f, &pair)
                .ok_or("their data cannot be in the registers that the merged access needs".into())
        });
        let omit = |&obstacle: &Clause| {
            for [own, next] in [[one.inst, other.inst], [other.inst, one.inst]] {
                f.omit(own, Clause::about("It is not merged with {related}", next), obstacle);
            }
        };
        merged.inspect_err(omit).ok()
    }

    /// Whether the later of two loads can move up to the other, or the earlier of two stores down.
    fn can_meet(&mut self, f: &Function, pair: &Pair) -> Ruling {
        let (first, second) = (pair.first.inst, pair.second.inst);
        let moved = if f[first].may_load() { second } else { first };
        let (own, reach) = (&f[moved], Reach::of(f, &f[moved]));
        let clashes = |operand: &Operand| {
            operand.reg().is_some_and(|reg| match operand.is_def() {
                true => own.reads(reg) || own.writes(reg),
                false => operand.reads_value() && own.writes(reg),
            })
        };
        f.forward_from(f[first].next).take_while(|&inst| inst != second).try_for_each(|id| {
            let other = &f[id];
            let may_conflict = other.may_store() || other.may_load() && own.may_store();
            self.crossings_left = self.crossings_left.saturating_sub(1);
            ensure(self.crossings_left > 0, "the search has used up its budget for this function")?;
            ensure(
                other.is_debug() || !other.operands.iter().any(clashes),
                Clause::about(
                    "one would have to move past {related}, and a register ties those two",
                    id,
                ),
            )?;
            let is_apart = !may_conflict
                || reach.is_disjoint(&Reach::of(f, other))
                || !self.dependences.may_share_memory(f, moved, id);
            ensure(
                is_apart,
                Clause::about(
                    "one would have to move past {related}, which may touch the same memory",
                    id,
                ),
            )
        })
    }
}
