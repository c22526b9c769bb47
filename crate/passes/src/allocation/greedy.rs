//! `greedy`, `virtregrewriter` and `stack-slot-coloring`. The pipeline allocates in three runs.

use wavemir_mir::{Code, Cursor, Diagnostic, Place};
use wavemir_regalloc::{Bank, Settings};

use super::stage;
use crate::lower::liveness::intervals;
use crate::{Analyses, Context, Coverage, Flag, Needs, Outcome, Pass};

pub const STRESS: Flag = Flag::number(
    "stress-regalloc",
    "Offers only this many registers of each class, unless it is 0",
    0,
    0..=u32::MAX,
);
const WIDTH_FIRST: Flag = Flag::switch(
    "greedy-regclass-priority-trumps-globalness",
    "Whether wide registers are placed before those that cross blocks",
    false,
);
const VERIFY: Flag =
    Flag::switch("verify-regalloc", "Verifies the code before and after the pass", false);
const NO_SHARING: Flag =
    Flag::switch("no-stack-slot-sharing", "Gives each spilt value a stack slot of its own", false);

const fn allocator(
    name: &'static str,
    summary: &'static str,
    body: fn(&mut Cursor<'_>, &Context) -> Outcome,
) -> Pass {
    Pass::new(name, summary, body)
        .needs(Needs::LISTED_EDGES)
        .verified_by(&VERIFY)
        .makes(Analyses::ASSIGNMENT.union(Analyses::SPILL_SLOTS))
        .covers(Coverage::BEFORE_GFX1250)
}

pub const ALL: Pass = allocator(
    "greedy",
    "Chooses a physical register for each virtual one, spilling what does not fit.",
    |f, context| allocate(f, context, Bank::All),
)
.alias("greedy<all>")
.flags(&[&STRESS, &WIDTH_FIRST, &VERIFY]);
pub const SCALAR: Pass =
    allocator("greedy<sgpr>", "Chooses SGPRs, spilling what does not fit.", |f, context| {
        allocate(f, context, Bank::Scalar)
    });
pub const WHOLE_WAVE: Pass =
    allocator("greedy<wwm>", "Chooses the VGPRs whose lanes hold spilt SGPRs.", |f, context| {
        allocate(f, context, Bank::WholeWave)
    });
pub const VECTOR: Pass = allocator(
    "greedy<vgpr>",
    "Chooses VGPRs and AGPRs, spilling what does not fit.",
    |f, context| allocate(f, context, Bank::Vector),
);

pub const REWRITER: Pass = Pass::new(
    "virtregrewriter",
    "Puts the chosen registers into the code, with kill flags and live-ins.",
    rewrite,
)
.alias("virt-reg-rewriter")
.preserves(Analyses::SPILL_SLOTS)
.left_out_at_o0()
.covers(Coverage::BEFORE_GFX1250);

pub const SLOT_COLOURING: Pass = Pass::new(
    "stack-slot-coloring",
    "Lets spilt values that are never live together share a stack slot.",
    share_slots,
)
.flags(&[&Flag::removal("disable-ssc"), &NO_SHARING])
.left_out_at_o0()
.covers(Coverage::BEFORE_GFX1250);

fn allocate(f: &mut Cursor<'_>, context: &Context, bank: Bank) -> Outcome {
    stage::check(f, ALL.name)?;
    if bank == Bank::All || bank == Bank::Scalar || !f.allocation.has_intervals {
        intervals::compute(f);
    }
    let limit = Some(context.flags.number(&STRESS) as usize).filter(|&limit| limit != 0);
    let first = f.all_insts().next();
    if let Some((limit, first)) = limit.zip(first).filter(|_| f.takes_remarks()) {
        f.remark(
            first,
            format!("`-stress-regalloc` cuts the budget to {limit} registers of each class."),
        );
    }
    let width_comes_first = context.flags.is_on(&WIDTH_FIRST);
    let original_vregs = f.vregs().len();
    wavemir_regalloc::allocate(f, Settings { bank, limit, width_comes_first })?;
    f.allocation.original_vregs = original_vregs;
    f.properties.is_ssa = false;
    f.allocation.has_intervals = true;
    f.allocation.is_complete = bank == Bank::All || bank == Bank::Vector;
    Ok(())
}

fn rewrite(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let is_left = |f: &Cursor<'_>| f.vregs().any(|reg| f.mentions(reg).next().is_some());
    if !context.alive.contains(Analyses::ASSIGNMENT) && is_left(f) {
        let message = format!("{} cannot run: no registers have been chosen", REWRITER.name);
        return Err(Diagnostic::error(Code::WrongStage, Place::Whole, message)
            .with_help("greedy must come right before it, since MIR does not hold its choices"));
    }
    wavemir_regalloc::rewrite(f)?;
    if f.allocation.is_complete && !is_left(f) {
        f.clear_vregs();
    }
    Ok(())
}

fn share_slots(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    if context.alive.contains(Analyses::SPILL_SLOTS) {
        wavemir_regalloc::share_stack_slots(f, !context.flags.is_on(&NO_SHARING));
    }
    Ok(())
}
