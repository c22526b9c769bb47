//! `si-late-branch-lowering`: the early exits of shaders, and returns into an epilog.

use crate::{Context, Outcome};
use wavemir_isa::{PhysReg, Trait, op, reg};
use wavemir_mir::analysis::UnitSet;
use wavemir_mir::ir::CallingConv;
use wavemir_mir::{At, Cursor, InstId, NewInst, Operand, Reason, RegFlags};
use wavemir_target::Reserved;

static JUMP_TO_NEXT: Reason =
    Reason::new("jump-to-next", "The block that it jumps to comes next anyway.");
static EARLY_EXIT: Reason = Reason::new(
    "early-exit",
    "When SCC is 0 no lane is left, and the wave ends in a block of its own.",
);
static TO_EPILOG: Reason = Reason::new(
    "to-epilog",
    "The epilog is appended to the code, so a return must be at the very end.",
);

const NULL_TARGET: i64 = 9;

pub fn run(c: &mut Cursor<'_>, _: &Context) -> Outcome {
    let with_opcode = |c: &Cursor<'_>, opcode| {
        c.all_insts().filter(|&id| c[id].opcode == opcode).collect::<Vec<_>>()
    };
    for jump in with_opcode(c, op::S_BRANCH) {
        if c[jump][0].block() == c[c[jump].block].next {
            c.because(&JUMP_TO_NEXT).erase(jump);
        }
    }
    let exits = with_opcode(c, op::SI_EARLY_TERMINATE_SCC0);
    if !exits.is_empty() {
        lower_early_exits(&mut c.because(&EARLY_EXIT), &exits);
    }
    let (returns, last) = (with_opcode(c, op::SI_RETURN_TO_EPILOG), c.last_block());
    if returns.iter().any(|&id| last.and_then(|last| c[last].last) != Some(id)) {
        let mut c = c.because(&TO_EPILOG);
        let end = c.new_block(last);
        for id in returns {
            let block = c[id].block;
            c.add_successor(block, end);
            c.replace(id, NewInst::new(op::S_BRANCH).block(end));
        }
    }
    Ok(())
}

fn lower_early_exits(c: &mut Cursor<'_>, exits: &[InstId]) {
    let last = c.last_block();
    let end = c.new_block(last);
    c.insert(At::End(end), NewInst::new(op::S_MOV_B64).def(reg::EXEC).imm(0));
    // A pixel shader must export before it ends, if only to nowhere.
    if c.ir.calling_conv == CallingConv::Pixel {
        let sources = [Operand::read(PhysReg::vgpr(0)).with(RegFlags::UNDEF); 4];
        c.insert(
            At::End(end),
            NewInst::new(op::EXP_DONE).imm(NULL_TARGET).operands(sources).imm(1).imm(0).imm(0),
        );
    }
    c.insert(At::End(end), NewInst::new(op::S_ENDPGM).imm(0));

    let reserved = Reserved::of(c);
    for &exit in exits {
        // A geometry shader must go on to send its messages.
        if c.ir.calling_conv == CallingConv::Geometry {
            c.erase(exit);
            continue;
        }
        let (block, next) = (c[exit].block, c[exit].next);
        c.replace(exit, NewInst::new(op::S_CBRANCH_SCC0).block(end));
        if let Some(next) = next.filter(|&next| !c.has(next, Trait::TERMINATOR)) {
            split_before(c, next, &reserved);
        }
        c.add_successor(block, end);
    }
}

fn split_before(c: &mut Cursor<'_>, first: InstId, reserved: &Reserved) {
    let block = c[first].block;
    let rest = c.new_block(Some(block));
    c.move_tail(first, At::End(rest));
    c.transfer_successors(block, rest);
    c.add_successor(block, rest);

    let mut live = UnitSet::live_out_of(c, rest);
    c.insts_reversed(rest).filter(|&id| !c[id].is_bundled).for_each(|id| live.step_backward(c, id));
    // Name each live register as widely as the code does.
    let read = c.insts(rest).flat_map(|id| c[id].uses().filter_map(Operand::phys));
    let passed =
        c[rest].succs().flat_map(|next| c[next].live_ins.iter().map(|live_in| live_in.reg));
    let named =
        read.chain(passed).flat_map(|whole| std::iter::once(whole).chain(whole.dword_regs()));
    let widest_first = |reg: PhysReg| (u32::from(u16::MAX) - reg.dwords()) << 16 | reg.index() as u32;
    let mut keys: Vec<u32> = named.filter(|&reg| !reserved.contains(reg)).map(widest_first).collect();
    keys.sort_unstable();
    for reg in keys.into_iter().map(|key| PhysReg::from_index(key as u16)) {
        if live.covers(reg) {
            live.remove(reg);
            c.add_live_in(rest, reg);
        }
    }
    c.sort_live_ins(rest);
}
