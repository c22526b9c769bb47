//! `machine-cp`: makes copies between physical registers needless, within each block.
//!
//! A copy of a vector register moves only the active lanes. So unlike llc, we take nothing known of
//! one past a write of EXEC.

mod backward;
mod copies;
mod forward;

use wavemir_isa::{PhysReg, op};
use wavemir_mir::{Cursor, Function, Site};
use wavemir_target::Reserved;

use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "machine-cp",
    "Reads a copy's source in place of its result, and erases copies that nothing needs.",
    run,
)
.needs(Needs::NO_VREGS)
.optimization()
.flags(&[&Flag::removal("disable-copyprop")]);

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    let mut blocks: Vec<_> =
        f.insts_where(&|opcode| opcode == op::COPY).into_iter().map(|copy| f[copy].block).collect();
    blocks.dedup();
    let reserved = Reserved::of(f);
    for block in blocks {
        backward::propagate(f, block, &reserved);
        forward::propagate(f, block, &reserved);
    }
    Ok(())
}

/// Whether the operand may name another register, as far as its flags and its instruction go.
fn is_exchangeable(f: &Function, site: Site) -> bool {
    let (inst, operand) = (&f[site.inst], &f[site]);
    let is_named_implicitly = |reg: PhysReg| {
        inst.operands
            .iter()
            .any(|other| other.is_implicit() && other.is_use() && other.overlaps(reg))
    };
    !(operand.is_tied() || operand.is_undef() || operand.is_implicit())
        && inst.shows_renamable(operand)
        && !operand.phys().is_some_and(is_named_implicitly)
}

/// `None` if the opcode asks for no class there.
fn accepts(f: &Function, site: Site, reg: PhysReg) -> Option<bool> {
    let inst = &f[site.inst];
    let of_asm = || inst.asm_groups().find(|group| group.operands().contains(&site.index))?.class();
    let class = if inst.is_inline_asm() {
        of_asm()
    } else {
        f.target.operand_class(inst.opcode, site.index)
    };
    class.map(|class| class.contains(reg))
}
