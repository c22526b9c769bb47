//! `si-i1-copies`: booleans become lane masks.
//!
//! A scalar instruction writes the bits of inactive lanes too. So wherever lanes can reach a use
//! from different writes, each write merges its active lanes into the mask so far. Needs SSA, and
//! leaves no `vreg_1`.

use wavemir_isa::{class, op, reg};
use wavemir_mir::{
    At, BlockId, Cursor, Function, InstId, NewInst, Operand, Reason, RegFlags, VReg,
};
use wavemir_target::MaskOps;

use super::regions::{Cycle, Graph};
use super::{is_boolean, is_lane_mask, new_mask, spread};
use crate::ssa::reaching::{Reaching, Reasons};
use crate::{Context, Needs, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "si-i1-copies",
    "Turns booleans into lane masks, merged under EXEC where lanes diverge.",
    run,
)
.needs(Needs::SSA);

static MERGED: Reason = Reason::new(
    "Lanes that are inactive here still need their bits, so the new value is merged into the old mask under EXEC.",
);
static SOURCE_LIVES_ON: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "A merge may read {reg} later than this copy does, so the copy no longer kills it.",
);
static SPREAD: Reason =
    Reason::new("The boolean becomes a lane mask, so a select gives each lane its 0 or -1.");
static GATHERED: Reason = Reason::new("A comparison turns a value in each lane into a lane mask.");
static LANE_MASK: Reason = Reason::new("The boolean {result} becomes a lane mask.");
static STANDS_FOR_PHI: Reason =
    Reason::new("The mask that reaches {related} takes over its result, {new}.");
static PHI_REPLACED: Reason =
    Reason::new("The mask that reaches this block stands for the PHI of booleans.");
static UNREAD: Reason = Reason::new("Nothing reads this boolean.");

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if f.properties.selected || f.vregs().all(|reg| f[reg].class() != Some(class::VREG_1)) {
        return Ok(());
    }
    let insts: Vec<InstId> = f.all_insts().collect();
    let selectors: Vec<VReg> =
        insts.iter().filter_map(|&inst| lower_copy_out(&mut f.because(&SPREAD), inst)).collect();
    let graph = Graph::new(f);
    let defines_boolean = |f: &Function, inst: InstId| {
        f[inst].result_if_any().is_some_and(|result| is_boolean(f, &result))
    };
    let phis: Vec<InstId> = insts
        .iter()
        .copied()
        .filter(|&inst| f[inst].is_phi() && defines_boolean(f, inst))
        .collect();
    for phi in phis {
        lower_phi(&mut f.because(&MERGED), &graph, phi);
    }
    for inst in insts {
        if !f[inst].is_erased
            && matches!(f[inst].opcode, op::COPY | op::IMPLICIT_DEF)
            && defines_boolean(f, inst)
        {
            lower_copy_in(f, &graph, inst);
        }
    }
    for selector in selectors {
        f.constrain_class(selector, f.target.wave_mask_class());
    }
    Ok(())
}

/// Lowers a copy of a boolean to a vector register, and returns the boolean.
fn lower_copy_out(f: &mut Cursor<'_>, id: InstId) -> Option<VReg> {
    let (result, source) = f[id].is_copy().then(|| (f[id].result(), f[id].source()))?;
    if !is_boolean(f, &source) || is_boolean(f, &result) || is_lane_mask(f, &result) {
        return None;
    }
    f.replace(id, spread(result.reg()?, source.without(RegFlags::all())));
    source.virt()
}

fn lower_phi(f: &mut Cursor<'_>, graph: &Graph, phi: InstId) {
    let (Some(result), block) = (f[phi].result_vreg(), f[phi].block) else { return };
    f.set_class(result, f.target.bool_class(), &LANE_MASK);
    let mut inputs: Vec<(BlockId, VReg)> = f
        .phi_inputs(phi)
        .filter_map(|input| Some((input.from, phi_input(f, input.value.virt()?)?)))
        .collect();
    // An input that dominates another goes first, so that constants fold as the merges are made.
    inputs.sort_by_cached_key(|&(from, _)| graph.rank(from));
    let blocks: Vec<BlockId> = inputs.iter().map(|input| input.0).collect();

    let cycle = Cycle::escaped_by(f, graph, block, result);
    let (entries, first_writes) = match &cycle {
        Some(cycle) => (cycle.entries(f, graph, &blocks), Vec::new()),
        None => graph.region_before(f, block, &blocks),
    };
    let mut reaching = undefined_after(f, &entries);
    let mut merges = Vec::new();
    for (from, value) in inputs {
        let merged = (!first_writes.contains(&from)).then(|| new_mask(f));
        reaching.define(from, merged.unwrap_or(value));
        merges.extend(merged.map(|merged| (from, merged, value)));
    }
    for (from, merged, value) in merges {
        let earlier = reaching.on_entry(f, from);
        merge(f, end_for_scalar_code(f, from), merged, earlier, value);
    }
    let value = reaching.on_entry(f, block);
    if value != result {
        f.replace_reg(value, result, STANDS_FOR_PHI.about(phi));
        f.because(&PHI_REPLACED).erase(phi);
    }
}

/// The mask that a PHI's input stands for, unless it is undefined.
fn phi_input(f: &Function, value: VReg) -> Option<VReg> {
    let def = &f[f.unique_def(value)?];
    match def.opcode {
        op::IMPLICIT_DEF => None,
        op::COPY
            if def.source().sub.is_whole()
                && (is_boolean(f, &def.source()) || is_lane_mask(f, &def.source())) =>
        {
            def.source().virt().or(Some(value))
        }
        _ => Some(value),
    }
}

fn lower_copy_in(f: &mut Cursor<'_>, graph: &Graph, id: InstId) {
    let (Some(result), block) = (f[id].result_vreg(), f[id].block) else { return };
    if f.all_uses(result).next().is_none() {
        return f.because(&UNREAD).erase(id);
    }
    f.set_class(result, f.target.bool_class(), &LANE_MASK);
    if !f[id].is_copy() {
        return;
    }
    let source = f[id].source();
    if source.virt().is_some() && (is_boolean(f, &source) || is_lane_mask(f, &source)) {
        f.because(&SOURCE_LIVES_ON).set_flag(id.source(), RegFlags::KILL, false);
    } else if !is_lane_mask(f, &source) {
        let f = &mut f.because(&GATHERED);
        let mask = new_mask(f);
        f.insert_before(
            id,
            NewInst::new(op::V_CMP_NE_U32_e64)
                .def(mask)
                .operand(source.without(RegFlags::all()))
                .imm(0),
        );
        f.set_operand(id.source(), source.with_reg(mask).with_sub(Default::default()));
    }
    let Some(cycle) = Cycle::escaped_by(f, graph, block, result) else { return };
    let f = &mut f.because(&MERGED);
    let mut reaching = undefined_after(f, &cycle.entries(f, graph, &[]));
    reaching.define(block, result);
    let (earlier, source) = (reaching.on_entry(f, block), f[id].source());
    let value = source.virt().filter(|_| source.sub.is_whole()).unwrap_or_else(|| {
        let whole = new_mask(f);
        f.insert_before(id, NewInst::new(op::COPY).def(whole).operand(source));
        whole
    });
    merge(f, At::Before(id), result, earlier, value);
    f.erase(id);
}

/// As late in the block as an instruction can overwrite SCC.
fn end_for_scalar_code(f: &Function, block: BlockId) -> At {
    let first_to_touch =
        f.terminators(block).find(|&inst| f[inst].reads(reg::SCC) || f[inst].writes(reg::SCC));
    let before = f.first_terminator(block).and_then(|first| f[first].prev);
    let compare = first_to_touch
        .filter(|&inst| f[inst].reads(reg::SCC))
        .and_then(|_| f.backward_from(before).find(|&inst| f[inst].writes(reg::SCC)));
    compare.map_or(f.before_terminators(block), At::Before)
}

/// The value of a mask that is the same in all lanes. An undefined one counts as false.
fn constant(f: &Function, mut mask: VReg) -> Option<bool> {
    // Unreachable code may copy in a circle.
    for _ in f.vregs() {
        let def = &f[f.unique_def(mask)?];
        match def.opcode {
            op::IMPLICIT_DEF => return Some(false),
            op::COPY => {
                mask = def
                    .source()
                    .virt()
                    .filter(|_| def.source().sub.is_whole() && is_lane_mask(f, &def.source()))?
            }
            opcode if opcode == MaskOps::of(&f.target).mov => {
                return def
                    .source()
                    .imm()
                    .filter(|value| matches!(value, 0 | -1))
                    .map(|value| value != 0);
            }
            _ => break,
        }
    }
    None
}

/// `result` takes the active lanes from `current`, and the others from `earlier`.
fn merge(f: &mut Cursor<'_>, at: At, result: VReg, earlier: VReg, current: VReg) {
    let (ops, exec) = (MaskOps::of(&f.target), Operand::read(f.target.exec()));
    let emit = |f: &mut Cursor<'_>, opcode, result: Option<VReg>, sources: &[Operand]| {
        let result = result.unwrap_or_else(|| new_mask(f));
        let inst = NewInst::new(opcode).def(result).operands(sources.iter().copied());
        f.insert(
            at,
            if matches!(at, At::Before(copy) if f[copy].is_copy()) {
                inst
            } else {
                inst.location(None)
            },
        );
        Operand::read(result)
    };
    let known = (constant(f, earlier), constant(f, current));
    let (earlier, current) = (Operand::read(earlier), Operand::read(current));
    let (opcode, sources) = match known {
        (Some(old), Some(new)) if old == new => (op::COPY, vec![current]),
        (Some(false), Some(_)) => (op::COPY, vec![exec]),
        (Some(true), Some(_)) => (ops.xor, vec![exec, Operand::immediate(-1)]),
        (Some(false), None) => (op::COPY, vec![emit(f, ops.and, None, &[current, exec])]),
        (Some(true), None) => (ops.or_not, vec![current, exec]),
        (None, Some(false)) => (op::COPY, vec![emit(f, ops.and_not, None, &[earlier, exec])]),
        (None, Some(true)) => (ops.or, vec![earlier, exec]),
        (None, None) => (
            ops.or,
            vec![
                emit(f, ops.and_not, None, &[earlier, exec]),
                emit(f, ops.and, None, &[current, exec]),
            ],
        ),
    };
    emit(f, opcode, Some(result), &sources);
}

/// The search for a mask that has no value yet at the end of these blocks.
fn undefined_after(f: &mut Cursor<'_>, blocks: &[BlockId]) -> Reaching {
    const REASONS: Reasons = Reasons {
        undefined: Reason::new(
            "The boolean has not been written on this path, so its mask starts undefined.",
        ),
        joined: Reason::new(
            "The boolean is a lane mask now, and different masks reach this block, so a PHI joins them.",
        ),
    };
    let mut reaching = Reaching::new(f.target.bool_class(), &REASONS);
    reaching.leave_undefined_after(f, blocks);
    reaching
}
