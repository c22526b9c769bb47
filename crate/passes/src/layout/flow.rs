//! Edits of the flow of control, with each block's branches kept aside until the pass is done.
//!
//! These passes reverse, drop and restore a branch many times over. Only what is left of that is
//! written to the function, so only that needs a reason.

use wavemir_isa::{Trait, op};
use wavemir_mir::{At, BlockId, Cursor, Function, InstId, Reason, SideTable};
use wavemir_target::branch::{self, Branches};

const FITTED: Reason = Reason::new(
    "The branches fit the order of the blocks: control falls into the next one, and jumps to any other.",
);
const REDIRECTED: Reason = Reason::new(
    "The branches follow the block's new edges: a block that only passed control on is skipped.",
);
const EMPTIED: Reason = Reason::new("Control no longer comes to this block, so it is gone.");

/// A pass repeats its rules until none applies, or this often. Stopping early leaves correct code.
pub const MOST_ROUNDS: usize = 100;

pub struct Flow<'a> {
    pub f: Cursor<'a>,
    /// `None` for a block that ends in anything but plain branches, whose instructions then count.
    pub ends: SideTable<BlockId, Option<Branches>>,
    /// Why a block's edges changed, if they did.
    causes: SideTable<BlockId, Option<&'static Reason>>,
    pub favours_size: bool,
}

impl<'a> Flow<'a> {
    /// `None` for a function with edges that no branch shows, which is left as it is.
    pub fn new(f: &'a mut Cursor<'_>) -> Option<Self> {
        let mut ends = SideTable::default();
        for block in f.blocks() {
            if f[block].label.is_landing_pad || f[block].label.is_inline_asm_target {
                return None;
            }
            ends[block] = branch::analyze(f, block);
        }
        let favours_size = f.ir.has_attribute("optsize") || f.ir.has_attribute("minsize");
        Some(Self { f: f.because(&FITTED), ends, causes: SideTable::default(), favours_size })
    }

    pub fn write_branches(&mut self, block: BlockId) {
        if let Some(ends) = self.ends[block]
            && branch::analyze(&self.f, block) != Some(ends)
        {
            branch::rewrite(
                &mut self.f.because(self.causes[block].unwrap_or(&FITTED)),
                block,
                ends,
            );
        }
    }

    pub fn finish(mut self) {
        for block in self.f.blocks().collect::<Vec<_>>() {
            self.write_branches(block);
        }
    }

    pub fn explain_edges(&mut self, block: BlockId, cause: &'static Reason) {
        self.causes[block] = Some(cause);
    }

    fn is_kept_aside(&self, inst: InstId) -> bool {
        let inst = &self.f[inst];
        inst.has(Trait::BRANCH) && self.ends[inst.block].is_some()
    }

    /// The block's instructions and bundles, without the branches that are kept aside.
    pub fn body(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        self.f.top_level(block).filter(|&inst| !self.is_kept_aside(inst))
    }

    /// From the last up, without debug instructions.
    pub fn code_reversed(&self, block: BlockId) -> impl Iterator<Item = InstId> {
        let counts = |&inst: &InstId| {
            !self.f[inst].is_bundled && !self.f[inst].is_debug() && !self.is_kept_aside(inst)
        };
        self.f.insts_reversed(block).filter(counts)
    }

    pub fn has_code(&self, block: BlockId) -> bool {
        self.code_reversed(block).next().is_some()
    }

    /// The position before the branches that are kept aside.
    pub fn end_of_body(&self, block: BlockId) -> At {
        let first = self.f.terminators(block).find(|&inst| self.is_kept_aside(inst));
        At::before_or_end(first, block)
    }

    /// Whether it must stay a block of its own.
    pub fn is_pinned(&self, block: BlockId) -> bool {
        let label = &self.f[block].label;
        let other = label.other.map_or("", |text| self.f.text(text));
        self.f[block].prev.is_none() || label.is_address_taken || other.contains("address-taken")
    }

    /// Whether control can come to the next block without a jump, or with one that is needless.
    pub fn falls_through(&self, block: BlockId) -> bool {
        let f = &self.f;
        f[block].next.is_some_and(|next| f[block].has_successor(next))
            && (self.ends[block].is_some()
                || f.last_real(block).is_none_or(|last| !f.has(last, Trait::BARRIER)))
    }

    /// Whether the code of its one successor could follow its own.
    pub fn can_continue(&self, block: BlockId) -> bool {
        self.f[block].successors.len() == 1
            && self.ends[block].is_some_and(|ends| ends.condition.is_none())
            && self.code_reversed(block).next().is_none_or(|it| !self.f.has(it, Trait::TERMINATOR))
    }

    /// Fits the branches to the layout. `fell_to` is where control used to fall through.
    pub fn fit(&mut self, block: BlockId, fell_to: Option<BlockId>) {
        let own = &self.f[block];
        let fell_to = fell_to.filter(|&next| own.has_successor(next));
        self.ends[block] = self.ends[block].map(|ends| ends.fitted(fell_to, own.next));
    }

    /// Moves an edge, and the branches that take it, past a block that only passes control on.
    pub fn redirect(&mut self, from: BlockId, old: BlockId, new: BlockId) {
        let Some(ends) = &mut self.ends[from] else {
            return self.f.because(&REDIRECTED).redirect_branches(from, old, new);
        };
        let targets = ends.condition.iter_mut().map(|it| &mut it.target).chain(&mut ends.jump);
        targets.filter(|target| **target == old).for_each(|target| *target = new);
        self.f.replace_successor(from, old, new);
        self.causes[from].get_or_insert(&REDIRECTED);
    }

    /// Where it leads, if it does nothing but pass control on.
    pub fn passes_on_to(&self, block: BlockId) -> Option<BlockId> {
        let target = self.f[block].succs().next().filter(|_| self.can_continue(block));
        target.filter(|_| !self.has_code(block))
    }

    /// Cuts long rows of such blocks short, since each would hand all its edges in to the next.
    pub fn cut_detours(&mut self) {
        const LONGEST: usize = 32;
        let mut detours = SideTable::<BlockId, Option<(BlockId, usize)>>::default();
        for block in self.f.blocks().collect::<Vec<_>>().into_iter().rev() {
            let Some(target) = self.passes_on_to(block) else { continue };
            if self.f.phis(target).next().is_some() {
                continue;
            }
            let (end, length) = detours[target].unwrap_or((target, 0));
            detours[block] = Some((end, length + 1));
            if length >= LONGEST {
                self.ends[block] = Some(Branches::jump_to(target));
                self.redirect(block, target, end);
            }
        }
    }

    /// Takes the edges out of the block.
    pub fn cut_edges(&mut self, block: BlockId, cause: &'static Reason) {
        while let Some(edge) = self.f[block].successors.last() {
            let to = edge.block;
            self.f.remove_successor(block, to);
        }
        (self.ends[block], self.causes[block]) = (Some(Branches::default()), Some(cause));
    }

    /// Takes its branches out too, so that code can be added at its end.
    pub fn open_end(&mut self, block: BlockId, cause: &'static Reason) {
        self.cut_edges(block, cause);
        self.write_branches(block);
    }

    /// Moves all of a block's only successor to its end, which leaves that without edges.
    pub fn absorb(&mut self, block: BlockId, successor: BlockId, cause: &'static Reason) {
        self.open_end(block, cause);
        if let Some(first) = self.f[successor].first {
            self.f.because(cause).move_tail(first, At::End(block));
        }
        self.f.transfer_successors(successor, block);
        self.ends[block] = self.ends[successor].replace(Branches::default());
        self.causes[block] = self.causes[successor];
    }

    /// Gives whether nothing leads to it, in which case it is erased.
    pub fn erase_if_unreached(&mut self, block: BlockId) -> bool {
        let is_unreached = self.f[block].predecessors.is_empty() && !self.is_pinned(block);
        if is_unreached {
            self.f.because(&EMPTIED).erase_block(block);
        }
        is_unreached
    }
}

/// Whether it emits code or has an effect, as debug information and frame directives do not.
pub fn is_counted(f: &Function, inst: InstId) -> bool {
    !f[inst].is_debug() && f[inst].opcode != op::CFI_INSTRUCTION
}
