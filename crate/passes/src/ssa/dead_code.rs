//! `dead-mi-elimination`: erases instructions that have no effect and whose results nothing reads.

use wavemir_analysis::{UnitSet, post_order};
use wavemir_isa::op;
use wavemir_mir::{Cursor, Function, IdSet, InstId, Reason, Reg};
use wavemir_target::Reserved;
use wavemir_target::effects::is_safe_to_move;

use crate::{Context, Flag, Outcome, Pass};

pub const PASS: Pass =
    Pass::new("dead-mi-elimination", "Erases instructions whose results nothing reads.", run)
        .optimization()
        .flags(&[&Flag::removal("disable-machine-dce"), &IN_ALLOCATION]);

/// The run after `detect-dead-lanes` has a switch of its own.
pub const BEFORE_ALLOCATION: Pass = PASS.switched_by(&[&IN_ALLOCATION]);

const IN_ALLOCATION: Flag = Flag::switch(
    "amdgpu-dce-in-ra",
    "Whether the pipeline has the last run, which `-disable-machine-dce` leaves",
    true,
);

const UNUSED: Reason = Reason::new("Nothing reads its results, and it has no other effect.");

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let (reserved, order) = (Reserved::of(f), post_order(f));
    let mut may_find_more = true;
    while std::mem::take(&mut may_find_more) {
        // As in llc, what is live at the top of one block carries over to the next one visited.
        let mut live = UnitSet::default();
        let mut kept = IdSet::default();
        for &block in &order {
            f[block].succs().for_each(|successor| live.add_live_ins(f, successor));
            let mut next = f[block].last;
            while let Some(id) = next {
                next = f[id].prev;
                if f[id].is_bundled {
                    continue;
                }
                if is_dead(f, id, &live, &reserved) {
                    // Only a definition that this sweep has already passed calls for another.
                    may_find_more |=
                        f[id].uses().filter_map(|input| input.virt()).any(|reg| kept.contains(reg));
                    while let Some(member) = f[id].next.filter(|&member| f[member].is_bundled) {
                        f.because(&UNUSED).erase(member);
                    }
                    f.because(&UNUSED).erase(id);
                } else {
                    live.step_backward(f, id);
                    for reg in f[id].defs().filter_map(|def| def.virt()) {
                        kept.insert(reg);
                    }
                }
            }
        }
    }
    Ok(())
}

fn is_dead(f: &Function, id: InstId, live: &UnitSet, reserved: &Reserved) -> bool {
    let inst = &f[id];
    let is_unread = inst.defs().all(|def| match def.reg() {
        Some(Reg::Virt(reg)) => def.is_dead() || f.uses(reg).all(|site| site.inst == id),
        Some(Reg::Phys(reg)) => !live.overlaps(reg) && !reserved.contains(reg),
        None => true,
    });
    is_unread
        && match inst.opcode {
            op::INLINEASM | op::INLINEASM_BR | op::FAKE_USE | op::LOCAL_ESCAPE => false,
            op::LIFETIME_START | op::LIFETIME_END | op::PHI | op::G_PHI => true,
            _ => f.bundle(id).all(|member| is_safe_to_move(f, &f[member], false)),
        }
}
