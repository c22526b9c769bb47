//! `amdgpu-wait-sgpr-hazards`: on gfx12, waits for writes of SGPRs that the vector ALU has read.

use wavemir_isa::{Kind, OpName, op};
use wavemir_mir::{BlockId, Cursor, Function, InstId, NewInst, Reason};
use wavemir_target::hazards::dependency;
use wavemir_target::hazards::sgprs::{
    BOUNDARY_CULL, STALE_SGPR, Sgprs, Writes, forgets_copies, leaves_function, no_ops_to_forget,
};

use super::mends::insert_before;
use crate::{Context, Coverage, Flag, Needs, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "amdgpu-wait-sgpr-hazards",
    "On gfx12, waits for writes of SGPRs that the vector ALU has read before.",
    run,
)
.needs(Needs::NO_VREGS)
.covers(Coverage::BEFORE_GFX1250)
.flags(&[&WAIT, &CULL_AT_CALLS, &CULL_AT_WAITS, &CULL_THRESHOLD]);

const WAIT: Flag =
    Flag::switch("amdgpu-sgpr-hazard-wait", "Inserts the waits that gfx12 needs for SGPRs", true);
const CULL_AT_CALLS: Flag = Flag::switch(
    BOUNDARY_CULL,
    "Makes gfx12 drop its copies of SGPRs before each call and return",
    false,
);
const CULL_AT_WAITS: Flag = Flag::switch(
    "amdgpu-sgpr-hazard-mem-wait-cull",
    "Makes gfx12 drop its copies of SGPRs while it waits for loads",
    false,
);
const CULL_THRESHOLD: Flag = Flag::number(
    "amdgpu-sgpr-hazard-mem-wait-cull-threshold",
    "How many pairs of SGPRs must have copies before they are dropped at a wait",
    8,
    0..=u32::MAX,
);

/// After so many visits a block's state only grows, so that the search ends.
const MOST_FREE_VISITS: u32 = 64;

const BEFORE_READ: Reason = Reason::new(
    "{related} writes an SGPR of which the vector ALU may hold a copy, so gfx12 must finish that write before the register is read.",
);
const BEFORE_LEAVING: Reason = Reason::new(
    "{related} writes an SGPR of which the vector ALU may hold a copy, and the code that runs next cannot know of that write.",
);
const TAKEN_FOR_SGPR0: Reason = Reason::new(
    "llc takes every trap register for `$sgpr0`, so it waits here as if what {related} writes were read.",
);
const CULLED: Reason = Reason::new(
    "As was asked, a run of `DS_NOP` before {related} makes gfx12 drop its copies of SGPRs, so that later writes need no wait.",
);

struct Settings {
    culls_at_calls: bool,
    /// The fewest copies that are dropped at a wait for loads.
    cull_threshold: Option<u32>,
}

#[derive(Clone, Default)]
struct State {
    sgprs: Sgprs,
    /// A flat or scratch access may be quick, so its wait hides no cull.
    may_await_flat: bool,
}

impl State {
    fn covers(&self, other: &Self) -> bool {
        self.sgprs.covers(&other.sgprs) && self.may_await_flat >= other.may_await_flat
    }

    fn equals(&self, other: &Self) -> bool {
        self.covers(other) && other.covers(self)
    }
}

/// What must come before one instruction.
struct Step {
    culls: bool,
    awaited: Writes,
}

pub(super) fn run(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    // A flag beats the function's attribute of the same name.
    let given = |flag: &Flag| context.flags.given(flag);
    let is_on = |flag: &Flag| given(flag).map_or(c.ir.has_attribute(flag.name), |on| on != 0);
    let number = |flag: &Flag| {
        given(flag).or_else(|| c.ir.numbers(flag.name).next()).unwrap_or_else(|| flag.default())
    };
    if !STALE_SGPR.gpus.include(&c.target) || number(&WAIT) == 0 {
        return Ok(());
    }
    let settings = Settings {
        culls_at_calls: is_on(&CULL_AT_CALLS),
        cull_threshold: is_on(&CULL_AT_WAITS).then(|| number(&CULL_THRESHOLD)),
    };
    let mut on_entry = settings.states_on_entry(c);
    for block in c.blocks().collect::<Vec<_>>() {
        let state = &mut on_entry[block.index()];
        let steps = c.insts(block).map(|id| (id, settings.step(c, id, state)));
        let needed = steps.filter(|(_, step)| step.culls || !step.awaited.is_empty());
        for (id, step) in needed.collect::<Vec<_>>() {
            for _ in 0..if step.culls { no_ops_to_forget(&c.target) } else { 0 } {
                c.because(CULLED.about(id)).insert_before(id, NewInst::new(op::DS_NOP));
            }
            wait_before(c, id, &step.awaited);
        }
    }
    Ok(())
}

impl Settings {
    /// A wait clears more than it was needed for, so the result depends on the order. This is llc's.
    fn states_on_entry(&self, f: &Function) -> Vec<State> {
        let count = f.block_id_count();
        let (mut on_entry, mut on_exit) =
            (vec![State::default(); count], vec![State::default(); count]);
        if let Some(entry) = f.entry() {
            on_entry[entry.index()].sgprs = Sgprs::on_entry(f, self.culls_at_calls);
        }
        let mut waiting: Vec<BlockId> = f.blocks().collect();
        waiting.reverse();
        let (mut is_waiting, mut visits) = (vec![true; count], vec![0; count]);
        while let Some(block) = waiting.pop() {
            is_waiting[block.index()] = false;
            visits[block.index()] += 1;
            let mut state = on_entry[block.index()].clone();
            f.insts(block).for_each(|id| drop(self.step(f, id, &mut state)));
            if state.equals(&on_exit[block.index()]) {
                continue;
            }
            for next in f[block].succs() {
                let known = &mut on_entry[next.index()];
                let has_one_way_in = f[next].preds().count() == 1 && f.entry() != Some(next);
                let is_replaced = has_one_way_in && visits[next.index()] < MOST_FREE_VISITS;
                if known.covers(&state) && (!is_replaced || state.covers(known)) {
                    continue;
                } else if is_replaced {
                    *known = state.clone();
                } else {
                    known.sgprs.join(&state.sgprs);
                    known.may_await_flat |= state.may_await_flat;
                }
                if !std::mem::replace(&mut is_waiting[next.index()], true) {
                    waiting.push(next);
                }
            }
            on_exit[block.index()] = state;
        }
        on_entry
    }

    fn step(&self, f: &Function, id: InstId, state: &mut State) -> Step {
        let inst = &f[id];
        state.may_await_flat |= inst.is(Kind::FLAT) && !inst.is(Kind::FLAT_GLOBAL);
        let awaited = state.sgprs.read(inst);
        awaited.iter().for_each(|write| state.sgprs.settle(write.counter));
        let culls = self.culls_at_calls && leaves_function(inst) && state.sgprs.copied != 0
            || self.culls_at_wait(f, id, state);
        if culls || forgets_copies(f, id) {
            state.sgprs.copied = 0;
        }
        state.sgprs.write(id, inst, self.culls_at_calls);
        Step { culls, awaited }
    }

    fn culls_at_wait(&self, f: &Function, id: InstId, state: &mut State) -> bool {
        let opcode = f[id].opcode;
        self.cull_threshold.is_some_and(|least| state.sgprs.copied.count_ones() >= least)
            && matches!(opcode, op::S_WAIT_LOADCNT | op::S_WAIT_SAMPLECNT | op::S_WAIT_BVHCNT)
            && !f[id].is_set(OpName::Simm16)
            && !(opcode == op::S_WAIT_LOADCNT && std::mem::take(&mut state.may_await_flat))
    }
}

/// A wait that is just before the instruction takes on the counters.
fn wait_before(c: &mut Cursor<'_>, id: InstId, awaited: &Writes) {
    let each = awaited.iter().map(|write| write.counter.bits(&c.target));
    let Some(bits) = each.reduce(dependency::both) else { return };
    let why = match awaited.iter().rfind(|write| write.is_read_by(c, &c[id])) {
        Some(write) if leaves_function(&c[id]) => BEFORE_LEAVING.about(write.by),
        Some(write) => BEFORE_READ.about(write.by),
        None => TAKEN_FOR_SGPR0.about(awaited[0].by),
    };
    let c = &mut c.because(why);
    let before = c.backward_from(c[id].prev).find(|&earlier| !c[earlier].is_debug());
    match before.and_then(|wait| Some((wait, dependency::immediate(&c[wait])?))) {
        Some((wait, old)) => {
            let site = c.site_of(wait, OpName::Simm16);
            c.set_imm(site, dependency::both(old, bits).into());
        }
        None => _ = insert_before(c, id, dependency::wait(bits)),
    }
}
