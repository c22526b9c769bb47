//! `si-peephole-sdwa`: lets an instruction select a byte or a half itself, in place of a shift or a mask.

mod carries;
mod convert;
mod patterns;

use rustc_hash::FxHashMap;
use wavemir_analysis::{Dominators, Loops};
use wavemir_isa::feature;
use wavemir_mir::{BlockId, Clause, Cursor, IdSet, InstId, Reason, Reg, RegFlags, VReg};

use crate::{Context, Flag, Needs, Outcome, Pass};
use patterns::Pattern;

pub const PASS: Pass = Pass::new(
    "si-peephole-sdwa",
    "Lets an instruction select a byte or a half itself, in place of a shift or a mask.",
    run,
)
.optimization()
.works_on("vector shifts, ANDs, ORs and bit-field extracts whose results are read, and the instructions that could do their work")
.switched_by(&[&ENABLED]);

const ENABLED: Flag =
    Flag::switch("amdgpu-sdwa-peephole", "Whether the pipeline has this pass", true);

const MAY_LIVE_LONGER: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "This operand now has a register that a new SDWA instruction names, and all kills of those are dropped.",
);

/// Each round takes one more link of a chain of selections.
const MOST_ROUNDS: usize = 32;

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    // In one block that runs once, it is enough to leave alone what is written twice.
    if f.blocks().any(|block| !f[block].successors.is_empty()) {
        PASS.needs(Needs::SSA).check_stage(f)?;
    }
    if !f.target.has(feature::SDWA) {
        f.omit_all("this GPU has no SDWA");
        return Ok(());
    }
    let mut blocks: Vec<_> =
        f.insts_where(&patterns::may_match).iter().map(|&it| f[it].block).collect();
    blocks.dedup();
    if blocks.is_empty() {
        return Ok(());
    }
    let (loops, mut converted) = (Loops::new(f, &Dominators::new(f)), Vec::new());
    for block in blocks {
        for _ in 0..MOST_ROUNDS {
            let count = converted.len();
            converted.extend(convert_round(f, block, &loops));
            if converted.len() == count {
                break;
            }
        }
    }
    clear_kills(&mut f.because(&MAY_LIVE_LONGER), &converted);
    if f.takes_omissions() {
        f.insts_where(&patterns::may_match).into_iter().for_each(|inst| explain(f, inst, &loops));
    }
    Ok(())
}

/// Puts the questions of the last round once more, for an instruction that is left.
fn explain(f: &mut Cursor<'_>, inst: InstId, loops: &Loops) {
    if f.has_unread_result(inst) {
        return;
    }
    let ruling = Pattern::of(f, inst).and_then(|pattern| {
        let partners = pattern.partners(f, loops)?;
        partners.into_iter().try_for_each(|partner| convert::check(f, partner, &pattern))
    });
    let Err(obstacle) = ruling else { return };
    f.omit(inst, "No SDWA instruction takes its place", obstacle);
    if let Some(partner) = obstacle.related {
        f.omit(
            partner,
            Clause::about("It does not do the work of {related} by SDWA", inst),
            obstacle,
        );
    }
}

/// Gives the registers that the converted instructions name after their results.
fn convert_round(f: &mut Cursor<'_>, block: BlockId, loops: &Loops) -> Vec<Reg> {
    let find =
        |f: &Cursor<'_>| Vec::from_iter(f.insts(block).filter_map(|it| Pattern::of(f, it).ok()));
    for pattern in find(f) {
        pattern.only_partner(f).and_then(|partner| carries::move_to_vcc(f, partner));
    }
    let (mut partners, mut wanted) = (Vec::new(), FxHashMap::<InstId, Vec<Pattern>>::default());
    for pattern in find(f) {
        for partner in pattern.partners(f, loops).unwrap_or_default() {
            let patterns = wanted.entry(partner).or_default();
            partners.extend(patterns.is_empty().then_some(partner));
            patterns.push(pattern);
        }
    }
    let mut named = Vec::new();
    for partner in partners {
        // One that is itself about to change waits for the next round.
        let patterns = wanted[&partner].iter().copied().filter(|it| !wanted.contains_key(&it.inst));
        named.extend(
            convert::convert(f, partner, &patterns.collect::<Vec<_>>()).unwrap_or_default(),
        );
    }
    named
}

fn clear_kills(f: &mut Cursor<'_>, regs: &[Reg]) {
    let virtuals: IdSet<VReg> = regs.iter().filter_map(|reg| reg.virt()).collect();
    virtuals.iter().for_each(|reg| f.clear_kills(reg));
    let mut physical: Vec<_> = regs.iter().filter_map(|reg| reg.phys()).collect();
    physical.sort_unstable();
    physical.dedup();
    let sites = f.all_insts().take_while(|_| !regs.is_empty()).flat_map(|inst| f.sites(inst));
    let kills = sites
        .filter(|&it| f[it].is_kill() && f[it].phys().is_some_and(|it| physical.contains(&it)));
    kills.collect::<Vec<_>>().into_iter().for_each(|site| f.set_flag(site, RegFlags::KILL, false));
}
