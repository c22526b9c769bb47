//! `early-machinelicm`: moves what is the same on every trip out of a loop, while registers last.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;
use wavemir_analysis::{LoopId, reverse_post_order};
use wavemir_isa::{Trait, op};
use wavemir_mir::{
    BlockId, Clause, Cursor, Function, IdSet, InstId, Operand, Reason, RegFlags, Ruling, VReg,
    ensure,
};
use wavemir_target::branch;
use wavemir_target::effects::{check_move, is_invariant_load, is_repeatable};

use super::expression::{Expression, LIVES_LONGER, clear_kills, merge, paired_results};
use super::mobility::{CROSSES_LANES, Mobility, crosses_lanes, is_cheap, writes_live_in};
use super::pressure::{self, Dwords, Tally};
use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass =
    Pass::new("early-machinelicm", "Moves what is the same on every trip out of its loop.", run)
        .needs(Needs::SSA.union(Needs::LISTED_EDGES))
        .optimization()
        .works_on("instructions in loops that have one entry")
        .flags(&[&Flag::removal("disable-machine-licm")]);

const HOISTED: Reason =
    Reason::new("It gives the same on every trip of the loop, so it runs once before that.");
const EVERY_TRIP: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "The value is now set before the loop, so {reg} keeps it for every trip.",
);
const PREHEADER: Reason = Reason::new(
    "The way into the loop gets a block of its own, for anything that moves out of the loop.",
);

const STAYS: &str = "It stays in its loop";
const NO_PREHEADER: &str = "no single block leads into the loop and nowhere else";

/// What is known of one loop.
#[derive(Clone, Default)]
struct Facts {
    /// The block that leads only into it, and is the only one to.
    preheader: Option<BlockId>,
    writes_memory: bool,
    /// The lowest block that each trip which leaves it has passed. `None` if nothing leaves.
    above_exits: Option<BlockId>,
}

struct Hoister {
    mobility: Mobility,
    facts: Vec<Facts>,
    limit: Dwords,
    /// The highest count at the top of a block on the way here.
    peak: Dwords,
    /// The sum of what the hoisted instructions have added to the count.
    hoisted: Dwords,
    /// What the preheaders of the current nest compute.
    available: FxHashMap<Expression, Vec<InstId>>,
    moved: Vec<VReg>,
    merged: Vec<VReg>,
    /// Both of those. Their kills are cleared at the end, once for each.
    lengthened: IdSet<VReg>,
    /// llc asks once for each block whether it runs on every trip, and keeps that for all its loops.
    first_answer: OnceCell<bool>,
}

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if f.entry() == f.last_block() {
        return Ok(());
    }
    let mut mobility = Mobility::new(f);
    let headers = reverse_post_order(f).into_iter().filter(|&it| mobility.loops.is_header(it));
    let headers: Vec<_> = headers.filter(|&it| mobility.loops.depth(it) == 1).collect();
    let blocks = f.block_id_count();
    for &header in &headers {
        let from =
            mobility.loops.innermost(header).and_then(|id| mobility.loops.only_way_in(f, id));
        if let Some(from) = from.filter(|&from| f[from].successors.len() > 1)
            && let Some(middle) = branch::split_edge(&mut f.because(&PREHEADER), from, header)
        {
            f.replace_phi_predecessor(header, from, middle);
        }
    }
    if f.block_id_count() != blocks {
        mobility = Mobility::new(f);
    }
    let (facts, limit) = (facts(f, &mobility), Dwords::limit(f));
    let (peak, hoisted, available, moved, merged, lengthened, first_answer) = Default::default();
    let mut hoister = Hoister {
        mobility,
        facts,
        limit,
        peak,
        hoisted,
        available,
        moved,
        merged,
        lengthened,
        first_answer,
    };
    headers.into_iter().for_each(|header| hoister.nest(f, header));
    clear_kills(f, hoister.moved, &EVERY_TRIP);
    clear_kills(f, hoister.merged, &LIVES_LONGER);
    Ok(())
}

fn facts(f: &Function, Mobility { loops, dominators, .. }: &Mobility) -> Vec<Facts> {
    let mut facts = vec![Facts::default(); loops.loops.len()];
    for (id, own) in facts.iter_mut().enumerate() {
        own.preheader = loops.only_way_in(f, id).filter(|&from| f[from].successors.len() == 1);
    }
    for block in f.blocks().filter(|&block| loops.depth(block) > 0) {
        let writes_memory = f.insts(block).map(|inst| &f[inst]).any(|inst| {
            inst.may_store()
                || inst.has(Trait::CALL)
                || inst.has_side_effects()
                || inst.may_load() && inst.has_ordered_access()
        });
        for id in loops.around(block) {
            facts[id].writes_memory |= writes_memory;
            if f[block].succs().any(|to| !loops.contains(id, to)) {
                let above = facts[id].above_exits.unwrap_or(block);
                facts[id].above_exits = dominators.nearest_common(above, block);
            }
        }
    }
    facts
}

impl Hoister {
    fn nest(&mut self, f: &mut Cursor<'_>, header: BlockId) {
        let Some(outer) = self.mobility.loops.innermost(header) else { return };
        let Some(preheader) = self.facts[outer].preheader else {
            return self.omit_nest(f, header, outer);
        };
        let mut lead_in = vec![preheader];
        while let (Some(&block), true) = (lead_in.last(), lead_in.len() < f.block_id_count())
            && let [from] = f[block].predecessors[..]
            && branch::analyze(f, block).is_some_and(|it| it.condition.is_none())
        {
            lead_in.push(from);
        }
        let mut tally = Tally::default();
        lead_in
            .iter()
            .rev()
            .flat_map(|&it| f.top_level(it))
            .for_each(|it| tally.pass(f, it, &self.lengthened, true));
        (self.available, self.hoisted) = Default::default();
        for inst in f.top_level(preheader) {
            self.available.entry(Expression::of(&f[inst])).or_default().push(inst);
        }
        // Peaks are kept less what had been hoisted, since whatever is hoisted later adds to them all.
        let mut pending = vec![(header, tally.now)];
        while let Some((block, above)) = pending.pop() {
            self.peak = above.with(tally.now.minus(self.hoisted), i32::max);
            let mut around: Vec<LoopId> = self.mobility.loops.around(block).collect();
            around.reverse();
            self.first_answer.take();
            for inst in f.top_level(block).collect::<Vec<_>>() {
                match self.target(f, inst, &around) {
                    Ok(preheader) => self.hoist(f, inst, preheader),
                    Err(obstacle) => f.omit(inst, STAYS, obstacle),
                }
                if !f[inst].is_erased {
                    tally.pass(f, inst, &self.lengthened, false);
                }
            }
            let children = self.mobility.children[block].iter().rev();
            let inside = children.filter(|&&child| self.mobility.loops.contains(outer, child));
            pending.extend(inside.map(|&child| (child, self.peak)));
        }
    }

    fn omit_nest(&self, f: &mut Cursor<'_>, header: BlockId, outer: LoopId) {
        let mut pending = Vec::from_iter(f.takes_omissions().then_some(header));
        while let Some(block) = pending.pop() {
            for inst in f.top_level(block).collect::<Vec<_>>() {
                f.omit(
                    inst,
                    STAYS,
                    "no single block leads into the outermost loop around it and nowhere else",
                );
            }
            let children = self.mobility.children[block].iter();
            pending.extend(children.filter(|&&child| self.mobility.loops.contains(outer, child)));
        }
    }

    /// The preheader of the first of these loops that it should leave, or what keeps it in the last.
    fn target(&self, f: &Function, inst: InstId, loops: &[LoopId]) -> Ruling<BlockId> {
        let before = |id: LoopId| {
            let preheader = self.facts[id].preheader.ok_or(NO_PREHEADER)?;
            self.can_leave(f, inst, id)?;
            self.pays(f, inst, id).map(|()| preheader)
        };
        let mut found = Err(NO_PREHEADER.into());
        for &id in loops {
            found = found.or_else(|_| before(id));
        }
        found
    }

    fn runs_on_every_trip(&self, block: BlockId, id: LoopId) -> bool {
        self.facts[id].above_exits.is_none_or(|it| self.mobility.dominators.dominates(block, it))
    }

    fn is_taken_to_run(&self, block: BlockId, id: LoopId) -> bool {
        *self.first_answer.get_or_init(|| self.runs_on_every_trip(block, id))
    }

    /// `ignored` is taken to be defined outside the loop.
    fn is_invariant(
        &self,
        f: &Function,
        inst: InstId,
        id: LoopId,
        ignored: Option<VReg>,
    ) -> Ruling {
        let (loops, header) = (&self.mobility.loops, self.mobility.loops.loops[id].header);
        let inputs = f[inst].uses().filter_map(Operand::virt).filter(|&it| Some(it) != ignored);
        if let Some(def) =
            inputs.filter_map(|reg| f.def(reg)).find(|&def| loops.contains(id, f[def].block))
        {
            return Err(Clause::about(
                "it reads the result of {related}, which is in the loop",
                def,
            ));
        }
        self.mobility.check_physical(f, inst)?;
        ensure(
            !writes_live_in(f, inst, header),
            "it overwrites a register that is live into the loop",
        )
    }

    fn can_leave(&self, f: &Function, id: InstId, from: LoopId) -> Ruling {
        let inst = &f[id];
        check_move(f, inst, self.facts[from].writes_memory)?;
        if inst.may_load() {
            let is_expected = self.is_taken_to_run(inst.block, from);
            ensure(
                self.runs_on_every_trip(inst.block, from),
                "it loads, and the loop can be left without running it",
            )?;
            ensure(
                is_expected,
                "it loads, and another loop around it can be left without running it, which llc takes to hold for all",
            )?;
        }
        ensure(!crosses_lanes(inst), CROSSES_LANES)?;
        ensure(inst.opcode != op::BUNDLE, "it is a bundle")?;
        self.is_invariant(f, id, from, None)
    }

    /// What moving it out adds to the count.
    fn cost(&self, f: &Function, inst: InstId) -> Dwords {
        pressure::change(f, inst, &self.lengthened, &mut |_| false, false)
    }

    fn pays(&self, f: &Function, id: InstId, from: LoopId) -> Ruling {
        let inst = &f[id];
        let (is_cheap, feeds_phi) =
            (is_cheap(inst) || inst.is_copy_like(), self.feeds_phi(f, id, from));
        if inst.opcode == op::IMPLICIT_DEF {
            return Ok(());
        }
        ensure(
            !(is_cheap && feeds_phi),
            "it is as cheap as the copy that a PHI of its result would need in its place",
        )?;
        if is_repeatable(f, inst) && inst.uses().all(|read| read.virt().is_none()) {
            return Ok(());
        }
        let cost = self.cost(f, id);
        let overflows = self.peak.plus(self.hoisted).overflows(cost, self.limit);
        if !(overflows || is_cheap && cost.0.iter().any(|&more| more > 0)) {
            return Ok(());
        }
        let too_costly = match overflows {
            true => {
                "its result would be live all through the loop, where a rough count of registers has reached the limit"
            }
            false => "it is too cheap to be worth a register all through the loop",
        };
        ensure(!feeds_phi, too_costly)?;
        ensure(
            self.is_taken_to_run(inst.block, from) || self.twins(f, id).next().is_some(),
            too_costly,
        )?;
        // Moving a copy out lets its readers follow.
        let copied = inst.result_if_any().and_then(|it| it.virt());
        let copied = copied.filter(|_| inst.is_copy() || inst.opcode == op::REG_SEQUENCE);
        let frees = |reg: VReg| {
            let mut inside =
                f.uses(reg).filter(|it| self.mobility.loops.contains(from, f[it.inst].block));
            inside
                .any(|site| !overflows || self.is_invariant(f, site.inst, from, Some(reg)).is_ok())
        };
        ensure(copied.is_some_and(frees) || is_invariant_load(f, inst), too_costly)
    }

    /// Whether a PHI of the loop, or just after it, takes its result, which would then need a copy.
    fn feeds_phi(&self, f: &Function, inst: InstId, id: LoopId) -> bool {
        let is_inside = |block| self.mobility.loops.contains(id, block);
        let mut pending = vec![inst];
        while let Some(inst) = pending.pop() {
            for reader in f[inst].defs().filter_map(Operand::virt).flat_map(|reg| f.uses(reg)) {
                let (reader, block) = (reader.inst, f[reader.inst].block);
                if f[reader].is_phi() && (is_inside(block) || f[block].preds().any(is_inside)) {
                    return true;
                }
                pending.extend((f[reader].is_copy() && is_inside(block)).then_some(reader));
            }
        }
        false
    }

    /// What computes the same in a preheader above it.
    fn twins(&self, f: &Function, id: InstId) -> impl Iterator<Item = InstId> {
        let inst = &f[id];
        let may_differ =
            inst.opcode == op::IMPLICIT_DEF || inst.may_load() && !is_invariant_load(f, inst);
        let all = self.available.get(&Expression::of(inst)).filter(|_| !may_differ);
        let is_above =
            move |&twin: &InstId| self.mobility.dominators.dominates(f[twin].block, inst.block);
        all.into_iter().flatten().copied().filter(is_above)
    }

    fn hoist(&mut self, f: &mut Cursor<'_>, inst: InstId, preheader: BlockId) {
        let twin = self.twins(f, inst).next();
        if let Some((twin, pairs)) = twin.and_then(|it| Some((it, paired_results(f, it, inst)?))) {
            for &(_, new) in &pairs {
                self.merged.push(new);
                self.lengthened.insert(new);
            }
            return merge(f, twin, inst, &pairs);
        }
        self.hoisted = self.hoisted.plus(self.cost(f, inst));
        let at = f.before_terminators(preheader);
        f.because(&HOISTED).move_to(inst, at);
        f.set_location(inst, None);
        for reg in f[inst].defs().filter_map(Operand::virt) {
            self.moved.push(reg);
            self.lengthened.insert(reg);
        }
        self.available.entry(Expression::of(&f[inst])).or_default().push(inst);
    }
}
