//! `branch-relaxation`: a branch reaches 32,767 words, so a longer one computes its address.

use super::hazards;
use super::long_jump::{self, Jumps};
use crate::{Context, Coverage, Flag, Outcome, Pass};
use wavemir_isa::{Opcode, PhysReg, Trait, op};
use wavemir_mir::{
    At, BlockId, Code, Cursor, Diagnostic, Function, InstId, NewInst, Place, Reason, SideTable,
    Value,
};
use wavemir_target::branch;
use wavemir_target::size::size_bound;

pub const PASS: Pass = Pass::new(
    "branch-relaxation",
    "Computes the address of each branch that is too long for its 16 bits.",
    run,
)
.flags(&[&BRANCH_BITS])
.covers(Coverage::BEFORE_GFX1250);

pub const BRANCH_BITS: Flag = Flag::number(
    "amdgpu-s-branch-bits",
    "How many bits a branch has for its distance, so that short code needs long jumps",
    16,
    4..=16,
);

static TOO_FAR: Reason = Reason::new(
    "A branch's target is farther away than its offset can say, so it goes through a block of its own, which adds the distance to the program counter and jumps there.",
);
static BY_JUMP: Reason = Reason::new(
    "A conditional branch's target is farther away than its offset can say, so a jump goes there in its place.",
);

/// One walk over the function.
struct Round<'a> {
    /// In words, each way.
    reach: i64,
    jumps: &'a mut Jumps,
    /// As they were when the round began. What it adds counts in the next.
    starts: SideTable<BlockId, i64>,
}

fn run(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    let reach = 1 << (context.flags.number(&BRANCH_BITS) - 1);
    c.renumber_blocks();
    if c.target.chip().is_none() || is_surely_short(c, reach) {
        return Ok(());
    }
    let mut jumps = Jumps::new(c);
    // Each round makes the code longer, which can put more branches out of reach.
    let most_blocks = BLOCKS_FOR_EACH * c.block_id_count();
    while Round::new(c, reach, &mut jumps).relax_all(c)? {
        if std::mem::take(&mut jumps.has_borrowed) {
            hazards::mend_again(c, context)?;
        }
        if c.block_id_count() > most_blocks {
            return Err(never_reaches());
        }
    }
    Ok(())
}

/// Far more than the branches of one block need. Beyond it, they are being relaxed for ever.
const BLOCKS_FOR_EACH: usize = 32;

fn never_reaches() -> Diagnostic {
    let message = "a branch is too long, and no branch reaches past a long jump on this GPU";
    Diagnostic::error(Code::BranchTooFar, Place::Whole, message)
        .with_help("raise `-amdgpu-s-branch-bits`")
}

/// Spares most functions the measuring of each instruction.
fn is_surely_short(f: &Function, reach: i64) -> bool {
    /// More bytes than any encoding has. The pseudos that stand for several say so by their size.
    const ALLOWANCE: usize = 32;
    let may_be_longer = |opcode: Opcode| {
        matches!(opcode, op::INLINEASM | op::INLINEASM_BR) || opcode.size() as usize > ALLOWANCE
    };
    f.inst_id_count() * ALLOWANCE < 4 * (reach as usize - 1)
        && f.blocks().all(|block| f[block].label.alignment <= 4)
        && !f.may_have(&may_be_longer)
}

/// How much there is depends on where the function is put, so the most is assumed.
fn padding(f: &Function, block: BlockId) -> i64 {
    f[block].label.alignment.saturating_sub(4).min(1 << 20) as i64
}

fn bytes(f: &Function, insts: impl Iterator<Item = InstId>) -> i64 {
    insts.map(|id| i64::from(size_bound(f, id))).sum()
}

fn target_of(f: &Function, id: InstId) -> Option<BlockId> {
    f[id].operands.first()?.block().filter(|_| f[id].has(Trait::BRANCH))
}

impl<'a> Round<'a> {
    fn new(f: &Function, reach: i64, jumps: &'a mut Jumps) -> Self {
        let mut round = Self { reach, jumps, starts: SideTable::filled_with(0) };
        f.blocks().for_each(|block| round.place(f, block));
        round
    }

    fn place(&mut self, f: &Function, block: BlockId) {
        let end_of = |before: BlockId| self.starts[before] + bytes(f, f.insts(before));
        self.starts[block] = f[block].prev.map_or(0, end_of) + padding(f, block);
    }

    /// Whether anything changed.
    fn relax_all(&mut self, c: &mut Cursor<'_>) -> Result<bool, Diagnostic> {
        let (mut next, mut has_changed) = (c.entry(), false);
        while let Some(block) = next {
            // A jump that this round makes is left to the next.
            let mut with_jump = true;
            while let Some((id, target)) = self.far_branch(c, block, std::mem::take(&mut with_jump))
            {
                let after = c[block].next;
                match c[id].opcode {
                    op::S_BRANCH => self.compute_address(&mut c.because(&TOO_FAR), id, target)?,
                    _ => self.leave_to_jump(&mut c.because(&BY_JUMP), id, target),
                }
                if let Some(new) = c[block].next.filter(|&new| Some(new) != after) {
                    self.place(c, new);
                }
                has_changed = true;
            }
            next = c[block].next;
        }
        Ok(has_changed)
    }

    fn reaches(&self, f: &Function, branch: InstId, target: BlockId) -> bool {
        let after = self.starts[f[branch].block] + bytes(f, f.backward_from(f[branch].prev)) + 4;
        (-self.reach..self.reach).contains(&((self.starts[target] - after) / 4))
    }

    /// A jump comes first: once that is mended, the branch before it may be left alone.
    fn far_branch(
        &self,
        f: &Function,
        block: BlockId,
        with_jump: bool,
    ) -> Option<(InstId, BlockId)> {
        let is_jump = |id: InstId| f[id].opcode == op::S_BRANCH;
        let jump = f.terminators(block).find(|&id| with_jump && is_jump(id));
        let mut branches = jump.into_iter().chain(f.terminators(block).filter(|&id| !is_jump(id)));
        branches.find_map(|id| Some((id, target_of(f, id).filter(|&to| !self.reaches(f, id, to))?)))
    }

    fn compute_address(&mut self, c: &mut Cursor<'_>, jump: InstId, target: BlockId) -> Outcome {
        let (block, free) = (c[jump].block, self.jumps.free_pair(c, jump, target)?);
        c.erase(jump);
        let far = match c[block].first {
            Some(_) => block_on_edge(c, block, target),
            None => block,
        };
        let pair = match free {
            Some(pair) => {
                // llc spends a number on a block that would restore the pair.
                let unused = c.new_block(Some(far));
                c.erase_block(unused);
                pair
            }
            None => self.borrow_pair(c, jump, far, target)?,
        };
        long_jump::insert(c, far, pair, jump);
        // Such a branch would be relaxed for ever.
        if far != block
            && c.first_terminator(block).is_some()
            && bytes(c, c.insts(far)) >= 4 * self.reach
        {
            return Err(never_reaches());
        }
        Ok(())
    }

    fn borrow_pair(
        &mut self,
        c: &mut Cursor<'_>,
        jump: InstId,
        far: BlockId,
        target: BlockId,
    ) -> Result<PhysReg, Diagnostic> {
        let (landing, parking) = self.jumps.landing(c, jump, target)?;
        c.replace_successor(far, target, landing);
        self.starts[landing] = self.starts[target];
        parking.park(c, far, jump)?;
        Ok(parking.pair)
    }

    fn leave_to_jump(&self, c: &mut Cursor<'_>, id: InstId, target: BlockId) {
        let (block, after) =
            (c[id].block, c.forward_from(c[id].next).find(|&it| !c[it].is_debug()));
        let jump = after.filter(|&after| c[after].opcode == op::S_BRANCH);
        let otherwise =
            if after.is_none() { c[block].next } else { jump.and_then(|it| target_of(c, it)) };
        let location = c[id].location;
        let jump_to = |target| NewInst::new(op::S_BRANCH).block(target).location(location);
        let Some((opposite, mut otherwise)) = branch::opposite(c[id].opcode).zip(otherwise) else {
            // The test stays, and leads to a jump in the next block.
            let (next, falls) =
                (c[block].next, c.last_real(block).is_some_and(|it| !c.has(it, Trait::BARRIER)));
            if let Some(next) = next.filter(|_| falls) {
                c.insert(At::End(block), jump_to(next));
            }
            let near = c.new_block(Some(block));
            *c.live_ins_mut(near) = c[target].live_ins.clone();
            c.redirect_branches(block, target, near);
            c.add_successor(near, target);
            c.insert(At::End(near), jump_to(target));
            return;
        };
        if jump.is_some() && !self.reaches(c, id, otherwise) {
            let near = c.new_block(Some(block));
            *c.live_ins_mut(near) = c[otherwise].live_ins.clone();
            c.insert(At::End(near), jump_to(otherwise));
            divert(c, block, otherwise, near, otherwise == target);
            otherwise = near;
        }
        c.set_opcode(id, opposite);
        c.set_operand(id.branch_target(), Value::Block(otherwise).into());
        match jump {
            Some(jump) => c.set_operand(jump.branch_target(), Value::Block(target).into()),
            None => _ = c.insert(At::End(block), jump_to(target)),
        }
    }
}

/// A new block that `block` falls into on its way to `target`.
fn block_on_edge(c: &mut Cursor<'_>, block: BlockId, target: BlockId) -> BlockId {
    let far = c.new_block(Some(block));
    let live_ins = c[block].succs().flat_map(|next| c[next].live_ins.clone()).collect();
    *c.live_ins_mut(far) = live_ins;
    c.sort_live_ins(far);
    let is_still_target = c.terminators(block).any(|id| target_of(c, id) == Some(target));
    divert(c, block, target, far, is_still_target);
    far
}

/// Leads the edge to `target` through `through`. `keeps_edge` says that another branch needs it.
fn divert(c: &mut Cursor<'_>, block: BlockId, target: BlockId, through: BlockId, keeps_edge: bool) {
    c.label_mut(through).ir_block = c[block].label.ir_block;
    c.add_successor(through, target);
    match keeps_edge {
        true => c.add_successor(block, through),
        false => c.replace_successor(block, target, through),
    }
}
