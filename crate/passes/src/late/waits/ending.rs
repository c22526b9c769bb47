//! What must come right before the end of a program.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{Kind, RegFile, Trait, op};
use wavemir_mir::{At, BlockId, Cursor, Function, InstId, NewInst, Operand, Reason};
use wavemir_target::access::always_uses_gds;
use wavemir_target::budget::{most_waves, vector_file};

static NO_OP_BEFORE_END: Reason =
    Reason::new("The program must not end right after the wait for {related}.");
static WRITE_BACK: Reason =
    Reason::new("Scalar stores stay in the scalar cache, so it is written back before the end.");
static RELEASE_VGPRS: Reason = Reason::new(
    "The wave ends only when its stores have finished. This message gives its VGPRs to other waves before that.",
);
static NO_OP_BEFORE_RELEASE: Reason =
    Reason::new("The hardware needs an `S_NOP` before the message that releases the VGPRs.");
static FREE_DYNAMIC_VGPRS: Reason =
    Reason::new("A wave that allocates its VGPRs as it runs gives them back before it ends.");

const DEALLOCATE_VGPRS: i64 = 3;

/// Only the blocks of `order` can be reached, and get waits.
pub fn pad_after_last_gds(c: &mut Cursor<'_>, order: &[BlockId]) {
    let reached: FxHashSet<_> = order.iter().collect();
    for id in c.insts_where(&always_uses_gds) {
        if reached.contains(&c[id].block) && is_before_end(c, id) {
            let after = c.in_order(At::After(id));
            c.because(NO_OP_BEFORE_END.about(id)).insert(after, NewInst::new(op::S_NOP).imm(0));
        }
    }
}

fn is_before_end(f: &Function, id: InstId) -> bool {
    let later_blocks = std::iter::successors(f[f[id].block].next, |&block| f[block].next);
    let mut later = f.forward_from(f[id].next).chain(later_blocks.flat_map(|block| f.insts(block)));
    later.find(|&next| !f[next].has(Trait::META)).is_some_and(|next| f[next].opcode == op::S_ENDPGM)
}

pub fn write_back_scalar_stores(c: &mut Cursor<'_>) {
    if c.insts_where(&|opcode| opcode.is(Kind::SCALAR_STORE)).is_empty() {
        return;
    }
    for block in c.blocks().collect::<Vec<_>>() {
        let mut is_written_back = false;
        for id in c.top_level(block).collect::<Vec<_>>() {
            match c[id].opcode {
                op::S_DCACHE_WB => is_written_back = true,
                op::S_ENDPGM | op::SI_RETURN_TO_EPILOG if !is_written_back => {
                    c.because(&WRITE_BACK).insert_before(id, NewInst::new(op::S_DCACHE_WB));
                }
                _ => is_written_back &= !c[id].is(Kind::SCALAR_STORE),
            }
        }
    }
}

/// `ends` says of each end whether it would hold its VGPRs while it waits for stores.
pub fn release_vgprs(c: &mut Cursor<'_>, ends: &FxHashMap<InstId, bool>, optimizes: bool) {
    if !optimizes {
        return;
    }
    let mut ends: Vec<_> = ends.iter().map(|(&id, &waits)| (id, waits)).collect();
    ends.sort_unstable();
    if c.info.dynamic_vgpr_block_size != 0 {
        for (id, _) in ends {
            c.because(&FREE_DYNAMIC_VGPRS).insert_before(id, NewInst::new(op::S_ALLOC_VGPR).imm(0));
        }
        return;
    }
    ends.retain(|&(_, waits)| waits);
    let has_message = c.target.generation() >= wavemir_isa::Generation::Gfx11;
    if ends.is_empty() || !has_message || !vgprs_limit_waves(c) {
        return;
    }
    for (id, _) in ends {
        c.because(&NO_OP_BEFORE_RELEASE).insert_before(id, NewInst::new(op::S_NOP).imm(0));
        let message = NewInst::new(op::S_SENDMSG).imm(DEALLOCATE_VGPRS);
        c.because(&RELEASE_VGPRS).insert_before(id, message);
    }
}

/// Whether more waves could run if this one had fewer VGPRs. A callee may use any number.
fn vgprs_limit_waves(f: &Function) -> bool {
    let insts = || f.all_insts().map(|id| &f[id]).filter(|inst| !inst.is_debug());
    if f.frame.info.has_calls || insts().any(|inst| inst.has(Trait::CALL)) {
        return true;
    }
    let registers = insts().flat_map(|inst| inst.operands.iter().filter_map(Operand::phys));
    let vgprs = registers.filter(|reg| reg.file() == RegFile::Vgpr);
    let used = vgprs.map(|reg| reg.number() + reg.dwords()).max().unwrap_or(1);
    let (total, step) = vector_file(&f.target);
    total / used.next_multiple_of(step) < most_waves(&f.target)
}
