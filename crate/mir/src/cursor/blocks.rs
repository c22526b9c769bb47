//! Editing blocks, their order and their edges.

use wavemir_isa::{LaneMask, PhysReg};

use crate::{
    Block, BlockId, BlockLabel, Cursor, Edit, Function, InstId, LiveIn, Operand, Probability,
    Reason, SideTable, Successor, Value,
};

const RENUMBERED: Reason =
    Reason::new("The blocks are numbered in their order, so one that it names has a new number.");
const NEW_PREDECESSOR: Reason =
    Reason::new("The edge that an input comes along now starts in another block.");

impl Function {
    fn detach_block(&mut self, block: BlockId) {
        self.join_blocks(self[block].prev, self[block].next);
    }

    pub(crate) fn block_mut(&mut self, block: BlockId) -> &mut Block {
        self.edits.is_of_body = true;
        &mut self.blocks[block.index()]
    }

    fn join_blocks(&mut self, prev: Option<BlockId>, next: Option<BlockId>) {
        match prev {
            Some(prev) => self.block_mut(prev).next = next,
            None => self.first_block = next,
        }
        match next {
            Some(next) => self.block_mut(next).prev = prev,
            None => self.last_block = prev,
        }
    }

    fn attach_block(&mut self, block: BlockId, after: Option<BlockId>) {
        let next = after.map_or(self.first_block, |after| self[after].next);
        self.join_blocks(after, Some(block));
        self.join_blocks(Some(block), next);
    }
}

impl Cursor<'_> {
    /// An empty block with the next number, placed after `after`, or first.
    pub fn new_block(&mut self, after: Option<BlockId>) -> BlockId {
        let function = &mut *self.function;
        let block = BlockId::from_index(function.blocks.len());
        function.blocks.push(Block { number: function.next_block_number, ..Block::default() });
        function.next_block_number += 1;
        function.attach_block(block, after);
        block
    }

    pub fn move_block(&mut self, block: BlockId, after: Option<BlockId>) {
        if after != Some(block) {
            self.detach_block(block);
            self.attach_block(block, after);
            if self.journal.is_some() {
                let insts: Vec<_> = self.insts(block).collect();
                insts.into_iter().for_each(|inst| self.record(inst, Edit::Moved));
            }
        }
    }

    /// Erases its instructions and edges too. Branches and PHIs that name it are left.
    pub fn erase_block(&mut self, block: BlockId) {
        while let Some(inst) = self[block].last {
            self.erase(inst);
        }
        while let Some(edge) = self[block].successors.last() {
            self.remove_successor(block, edge.block);
        }
        while let Some(&predecessor) = self[block].predecessors.last() {
            self.remove_successor(predecessor, block);
        }
        self.detach_block(block);
        self.block_mut(block).is_erased = true;
    }

    /// Numbers the blocks from 0 in layout order.
    pub fn renumber_blocks(&mut self) {
        let order: Vec<BlockId> = self.blocks().collect();
        self.function.unseen().next_block_number = order.len() as u32;
        if order.iter().zip(0..).all(|(&block, number)| self[block].number == number) {
            return;
        }
        let mut old_numbers = SideTable::<BlockId, u32>::default();
        for (block, number) in order.into_iter().zip(0..) {
            old_numbers[block] = std::mem::replace(&mut self.block_mut(block).number, number);
        }
        if self.journal.is_some() {
            let sites = self.all_insts().flat_map(|inst| self.sites(inst));
            let named = sites.filter_map(|site| Some((site, self[site].block()?)));
            for (site, block) in named.collect::<Vec<_>>() {
                let [old, new] =
                    [old_numbers[block], self[block].number].map(|it| (site.index, it));
                self.because(&RENUMBERED).record_change(site.inst, old, new);
            }
        }
    }

    pub fn label_mut(&mut self, block: BlockId) -> &mut BlockLabel {
        &mut self.block_mut(block).label
    }

    /// Adds an edge of unknown probability.
    pub fn add_successor(&mut self, from: BlockId, to: BlockId) {
        self.add_successor_with(from, to, Probability::UNKNOWN);
    }

    pub fn add_successor_with(&mut self, from: BlockId, to: BlockId, probability: Probability) {
        self.block_mut(from).successors.push(Successor { block: to, probability });
        self.block_mut(to).predecessors.push(from);
    }

    /// The other probabilities stay as they are: see `normalize_probabilities`.
    pub fn remove_successor(&mut self, from: BlockId, to: BlockId) -> Option<Probability> {
        let position = self[from].succs().position(|block| block == to)?;
        self.remove_predecessor(to, from);
        Some(self.block_mut(from).successors.remove(position).probability)
    }

    fn remove_predecessor(&mut self, block: BlockId, predecessor: BlockId) {
        let predecessors = &mut self.block_mut(block).predecessors;
        if let Some(position) = predecessors.iter().position(|&other| other == predecessor) {
            predecessors.remove(position);
        }
    }

    /// Redirects an edge in place, or merges it into the edge to `new` if there is one.
    pub fn replace_successor(&mut self, from: BlockId, old: BlockId, new: BlockId) {
        let find = |wanted| self[from].succs().position(|block| block == wanted);
        match (find(old), find(new)) {
            (Some(edge), None) => {
                self.remove_predecessor(old, from);
                self.block_mut(new).predecessors.push(from);
                self.block_mut(from).successors[edge].block = new;
            }
            (Some(edge), Some(existing)) if edge != existing => {
                let edges = &mut self.block_mut(from).successors;
                let (added, kept) = (edges[edge].probability, &mut edges[existing].probability);
                if *kept != Probability::UNKNOWN {
                    *kept = Probability(kept.0.saturating_add(added.0)).min(Probability::ONE);
                }
                self.remove_successor(from, old);
            }
            _ => {}
        }
    }

    /// Redirects the edge and the terminators that name `old`.
    pub fn redirect_branches(&mut self, from: BlockId, old: BlockId, new: BlockId) {
        let sites = self.terminators(from).flat_map(|inst| self.sites(inst));
        for site in sites.filter(|&site| self[site].block() == Some(old)).collect::<Vec<_>>() {
            self.set_operand(site, Operand::new(Value::Block(new)));
        }
        self.replace_successor(from, old, new);
    }

    /// `edge` counts the successors from 0.
    pub fn set_probability(&mut self, block: BlockId, edge: usize, probability: Probability) {
        self.block_mut(block).successors[edge].probability = probability;
    }

    pub fn normalize_probabilities(&mut self, block: BlockId) {
        let scaled: smallvec::SmallVec<[Probability; 4]> =
            self[block].normalized_probabilities().collect();
        for (edge, probability) in self.block_mut(block).successors.iter_mut().zip(scaled) {
            edge.probability = probability;
        }
    }

    /// Gives all edges out of `from` to `to`, and tells the PHIs of the successors.
    pub fn transfer_successors(&mut self, from: BlockId, to: BlockId) {
        for edge in self[from].successors.clone() {
            self.add_successor_with(to, edge.block, edge.probability);
            self.remove_successor(from, edge.block);
            self.replace_phi_predecessor(edge.block, from, to);
        }
        self.normalize_probabilities(to);
    }

    /// Ends a block after `last`, at the cost of what comes up to there. That part gets a new id,
    /// and keeps the number, the label and the edges in. The rest keeps the id and the edges out.
    pub fn split_off_head(&mut self, last: InstId) -> BlockId {
        let rest = self[last].block;
        let head = self.new_block(self[rest].prev);
        let [new, old] = (self.function.blocks.get_disjoint_mut([head.index(), rest.index()]))
            .expect("one is new");
        std::mem::swap(&mut new.number, &mut old.number);
        std::mem::swap(&mut new.label, &mut old.label);
        std::mem::swap(&mut new.live_ins, &mut old.live_ins);
        for from in self[rest].predecessors.clone() {
            self.redirect_branches(from, rest, head);
        }
        self.hand_over_start(last, head);
        head
    }

    pub fn replace_phi_predecessor(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        self.replace_phi_predecessors(block, &|from| (from == old).then_some(new));
    }

    pub fn replace_phi_predecessors(
        &mut self,
        block: BlockId,
        new_for: &dyn Fn(BlockId) -> Option<BlockId>,
    ) {
        let sites = self.phis(block).flat_map(|phi| self.sites(phi));
        let changes = sites.filter_map(|site| Some((site, new_for(self[site].block()?)?)));
        for (site, new) in changes.collect::<Vec<_>>() {
            self.because(&NEW_PREDECESSOR).set_operand(site, Operand::new(Value::Block(new)));
        }
    }

    pub fn live_ins_mut(&mut self, block: BlockId) -> &mut Vec<LiveIn> {
        &mut self.block_mut(block).live_ins
    }

    /// Appends it, even if it is there already.
    pub fn add_live_in(&mut self, block: BlockId, reg: PhysReg) {
        self.live_ins_mut(block).push(LiveIn { reg, lanes: LaneMask::ALL });
    }

    /// Sorts the live-ins by register number, and merges duplicates.
    pub fn sort_live_ins(&mut self, block: BlockId) {
        if self[block].live_ins.is_sorted_by(|a, b| a.reg < b.reg) {
            return;
        }
        let live_ins = self.live_ins_mut(block);
        live_ins.sort_by_key(|live_in| live_in.reg);
        live_ins.dedup_by(|later, kept| {
            let same = later.reg == kept.reg;
            if same {
                kept.lanes |= later.lanes;
            }
            same
        });
    }
}
