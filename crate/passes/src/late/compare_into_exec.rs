//! From gfx10.3, a comparison whose result only masks EXEC writes EXEC itself, as `V_CMPX`.

use rustc_hash::FxHashSet;
use wavemir_isa::{OpName, OpcodeMap, PhysReg, feature, reg};
use wavemir_mir::{At, Cursor, Function, InstId, NewInst, Operand, Reason, RegFlags};
use wavemir_target::effects::{Liveness, is_read_after, liveness_at};
use wavemir_target::{MaskOps, Reserved};

static INTO_EXEC: Reason = Reason::new(
    "The comparison served only to mask EXEC. A move saves EXEC and `V_CMPX` writes it, so the scalar unit need not wait for the vector unit.",
);
static READ_LATER: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "A comparison that reads {reg} has moved down to become `V_CMPX`, so that register's kill flags are dropped.",
);

/// How far back the comparison may be, in instructions.
const REACH: usize = 20;

/// `saves` are `S_AND_SAVEEXEC` instructions.
pub(super) fn join_all(c: &mut Cursor<'_>, saves: &[InstId]) {
    if saves.is_empty() || !c.target.has(feature::GFX10_3_INSTS) {
        return;
    }
    let (reserved, mut moved_reads) = (Reserved::of(c), FxHashSet::default());
    for &save in saves {
        if let Some((compare, between)) = movable_compare(c, save, &reserved) {
            for source in sources(c, compare).collect::<Vec<_>>() {
                moved_reads.insert(source);
                between.iter().for_each(|&id| c.because(&READ_LATER).clear_kills_in(id, source));
            }
            join(&mut c.because(&INTO_EXEC), compare, save);
        }
    }
    let is_stale = |read: &Operand| read.phys().is_some_and(|reg| moved_reads.contains(&reg));
    let sites = c.all_insts().flat_map(|id| c.sites(id));
    for site in sites.filter(|&site| c[site].is_kill() && is_stale(&c[site])).collect::<Vec<_>>() {
        c.because(&READ_LATER).set_flag(site, RegFlags::KILL, false);
    }
}

fn sources(f: &Function, compare: InstId) -> impl Iterator<Item = PhysReg> {
    f[compare].explicit_inputs().iter().filter_map(Operand::phys)
}

/// The comparison that gives `save` its mask, and the instructions that it must pass.
fn movable_compare(
    f: &Function,
    save: InstId,
    reserved: &Reserved,
) -> Option<(InstId, Vec<InstId>)> {
    let mask = f[save].source().phys()?;
    let earlier =
        f.backward_from(f[save].prev).filter(|&id| !f[id].is_bundled && !f[id].is_debug());
    let mut between: Vec<InstId> = earlier.take(REACH).collect();
    let distance = between.iter().position(|&id| f.modifies(id, mask))?;
    let compare = between[distance];
    between.truncate(distance);
    f[compare].opcode.map(OpcodeMap::VCMPXOpFromVCMP)?;
    f[compare].named(OpName::Sdst).filter(|result| result.is(mask))?;

    let inputs = || f[compare].uses().filter_map(Operand::phys);
    let is_in_the_way = |&id: &InstId| {
        f[id].uses().any(|read| read.overlaps(mask) && !read.is_undef())
            || inputs().any(|input| f.modifies(id, input))
    };
    // llc leaves a register that is live out of the block, even with another value.
    let mut live_out = f[f[save].block].succs().flat_map(|next| &f[next].live_ins);
    let is_movable = !reserved.contains(mask)
        && !live_out.any(|live_in| live_in.reg == mask)
        && !between.iter().any(is_in_the_way)
        && !sources(f, compare).any(|source| f.modifies(save, source))
        && liveness_at(f, mask, At::After(save), usize::MAX) == Liveness::Dead
        && !is_read_after(f, save, reg::SCC);
    is_movable.then_some((compare, between))
}

fn join(c: &mut Cursor<'_>, compare: InstId, save: InstId) {
    let Some(opcode) = c[compare].opcode.map(OpcodeMap::VCMPXOpFromVCMP) else { return };
    let saved = c[save].result().without(!RegFlags::DEF);
    let copy = NewInst::new(MaskOps::of(&c.target).mov).operand(saved).reg(c.target.exec());
    let inst = &c[compare];
    let operands = opcode.operands().map(|info| {
        info.name().and_then(|name| inst.named(name).copied()).unwrap_or(Operand::immediate(0))
    });
    let into_exec = NewInst::new(opcode).operands(operands).location(inst.location);
    c.insert_before(save, copy);
    c.insert_before(save, into_exec.replacing(compare));
    c.erase(save);
    c.erase(compare);
}
