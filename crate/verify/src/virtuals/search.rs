//! Follows reads backwards through the blocks until each path meets a definition.
//!
//! Walking every live range would take quadratic time. So the search stops at a block that a
//! definition dominates and that no kill can reach, which is nearly always the first one.

use wavemir_analysis::{Dominators, reverse_post_order};
use wavemir_isa::LaneMask;
use wavemir_mir::{BlockId, Code, Diagnostic, Function, Site, VReg};

use super::{Effect, Liveness, Need, lanes_read, read_after_end, undefined_lanes};
use crate::report::Report;

const UNREACHABLE: u32 = u32::MAX;

pub fn run(liveness: &Liveness, report: &mut Report<'_>) {
    let (mut search, mut needs) = (Search::new(report.f), Vec::new());
    for &last in liveness.last_need.iter().flatten() {
        liveness.gather_needs(last, &mut needs);
        let summary = search.load(liveness, needs[0].reg);
        let errors = report.error_count();
        search.round += 1;
        for need in needs.iter().filter(|need| need.must_be_live) {
            if let Some(fault) = search.find_fault(report, need, &summary) {
                report.add(fault);
                break;
            }
        }
        if errors == report.error_count() {
            for need in needs.iter().filter(|need| need.lacks_lanes) {
                search.check_lanes(report, need, &summary);
            }
        }
        for effect in liveness.effects_of(needs[0].reg) {
            search.effects[effect.block.index()] = None;
            search.arriving[effect.block.index()] = LaneMask::NONE;
        }
        if report.is_full() {
            return;
        }
    }
}

struct Search<'a> {
    f: &'a Function,
    dominators: Dominators,
    /// For each block, its place in reverse post-order.
    rank: Vec<u32>,
    /// For each block, the highest rank among the blocks that reach it, itself included.
    horizon: Vec<u32>,
    /// For each rank, that of the head of the innermost backward edge that spans it, or 0.
    loop_head: Vec<u32>,
    /// For each block, lanes of the register in hand that are known to have a value on entry.
    arriving: Vec<LaneMask>,
    /// For each block, its effect on the register in hand.
    effects: Vec<Option<&'a Effect>>,
    visited_in: Vec<u32>,
    round: u32,
    stack: Vec<BlockId>,
}

/// What all blocks together do to one register.
struct Summary {
    /// The earliest block that leaves it live.
    source: Option<BlockId>,
    /// The lowest rank of a block that kills it for good.
    first_kill: Option<u32>,
    /// The lanes that `source` defines and that no block discards.
    sure_lanes: LaneMask,
    /// The lanes that every block with a definition defines.
    common_lanes: LaneMask,
    dead: Option<Site>,
}

impl<'a> Search<'a> {
    fn new(f: &'a Function) -> Self {
        let (count, order) = (f.block_id_count(), reverse_post_order(f));
        let mut rank = vec![UNREACHABLE; count];
        order.iter().zip(0..).for_each(|(block, place)| rank[block.index()] = place);
        let unreachable = f.blocks().filter(|block| rank[block.index()] == UNREACHABLE);
        let (mut horizon, mut visited_in, mut stack) = (vec![0; count], vec![0; count], Vec::new());
        for root in unreachable.chain(order.iter().rev().copied()) {
            stack.push(root);
            while let Some(block) = stack.pop() {
                if std::mem::replace(&mut visited_in[block.index()], 1) == 0 {
                    horizon[block.index()] = rank[root.index()];
                    stack.extend(f[block].succs());
                }
            }
        }
        let (dominators, effects) = (Dominators::new(f), vec![None; count]);
        let (loop_head, arriving) = (loop_heads(f, &order, &rank), vec![LaneMask::NONE; count]);
        Self {
            f,
            dominators,
            rank,
            horizon,
            loop_head,
            arriving,
            effects,
            visited_in,
            round: 1,
            stack,
        }
    }

    fn load(&mut self, liveness: &'a Liveness, reg: VReg) -> Summary {
        let mut summary = Summary {
            source: None,
            first_kill: None,
            sure_lanes: LaneMask::ALL,
            common_lanes: LaneMask::ALL,
            dead: None,
        };
        for effect in liveness.effects_of(reg) {
            self.effects[effect.block.index()] = Some(effect);
            let rank = self.rank[effect.block.index()];
            if effect.is_live {
                if summary.source.is_none_or(|source| rank < self.rank[source.index()]) {
                    summary.source = Some(effect.block);
                }
            } else if effect.kill.is_some() {
                // An unreachable block may lead anywhere, so it counts as the first.
                let rank = if rank == UNREACHABLE { 0 } else { rank };
                summary.first_kill = Some(summary.first_kill.map_or(rank, |first| first.min(rank)));
            } else if let Some(dead) = effect.dead {
                summary.dead = Some(dead.site());
            }
            if effect.lanes.any() {
                summary.common_lanes &= effect.lanes;
            }
            if effect.starts_afresh {
                summary.sure_lanes &= effect.lanes;
            }
        }
        let source = summary.source.and_then(|block| self.effects[block.index()]);
        summary.sure_lanes &= source.map_or(LaneMask::NONE, |effect| effect.lanes);
        summary
    }

    /// Starts from the blocks at whose end the read needs its value.
    fn start(&mut self, site: Site) {
        let inst = &self.f[site.inst];
        self.stack.clear();
        match inst.is_phi() {
            true => self.stack.extend(self.f.incoming_block(site)),
            false => self.stack.extend(self.f[inst.block].preds()),
        }
    }

    fn next_block(&mut self) -> Option<BlockId> {
        loop {
            let block = self.stack.pop()?;
            if std::mem::replace(&mut self.visited_in[block.index()], self.round) != self.round {
                return Some(block);
            }
        }
    }

    fn is_below_source(&self, block: BlockId, summary: &Summary) -> bool {
        summary.source.is_some_and(|source| self.dominators.dominates(source, block))
    }

    /// Whether the source dominates the block, and no kill reaches it but through the source.
    fn is_surely_live(&self, block: BlockId, summary: &Summary) -> bool {
        let rank = self.rank[block.index()];
        if rank == UNREACHABLE || !self.is_below_source(block, summary) {
            return false;
        }
        let Some((kill, source)) = summary.first_kill.zip(summary.source) else { return true };
        // From a later block, the way back is by an edge that spans this one.
        self.horizon[block.index()] < kill
            || rank < kill && self.loop_head[rank as usize] <= self.rank[source.index()]
    }

    /// Every path to the read must pass a definition, and no kill after that.
    fn find_fault(
        &mut self,
        report: &Report<'_>,
        need: &Need,
        summary: &Summary,
    ) -> Option<Diagnostic> {
        let (f, site) = (self.f, need.site.site());
        self.start(site);
        while let Some(block) = self.next_block() {
            match self.effects[block.index()] {
                Some(effect) if effect.is_live => continue,
                Some(Effect { kill: Some(kill), .. }) => {
                    return Some(read_after_end(report, site, kill.site()));
                }
                _ if f.entry() == Some(block) => return Some(undominated(report, need, summary)),
                _ => {}
            }
            if !self.is_surely_live(block, summary) {
                self.stack.extend(f[block].preds());
            }
        }
        None
    }

    /// Some path to the read must define one of its lanes.
    fn check_lanes(&mut self, report: &mut Report<'_>, need: &Need, summary: &Summary) {
        let (f, site) = (self.f, need.site.site());
        let (lanes, own) = (lanes_read(&f[site]), f[site.inst].block);
        let is_wanted = report.checks.live_intervals || report.wants_warnings();
        if !is_wanted || self.rank[own.index()] == UNREACHABLE {
            return;
        }
        // `find_fault` has then shown that every path to it passes a definition.
        if need.must_be_live && f.entry() != Some(own) && summary.common_lanes.overlaps(lanes) {
            return;
        }
        self.round += 1;
        self.start(site);
        while let Some(block) = self.next_block() {
            let effect = self.effects[block.index()];
            let lets_through = !effect.is_some_and(|effect| effect.starts_afresh);
            let mut found = effect.map_or(LaneMask::NONE, |effect| effect.lanes);
            if lets_through {
                found |= self.arriving[block.index()];
            }
            if self.is_below_source(block, summary) {
                found |= summary.sure_lanes;
            }
            if found.overlaps(lanes) {
                self.arriving[own.index()] |= found;
                return;
            }
            if lets_through {
                self.stack.extend(f[block].preds());
            }
        }
        undefined_lanes(report, site);
    }
}

fn loop_heads(f: &Function, order: &[BlockId], rank: &[u32]) -> Vec<u32> {
    let mut open: Vec<(u32, u32)> = Vec::new();
    let innermost = |(&block, place): (&BlockId, u32)| {
        let tails = f[block].preds().map(|from| rank[from.index()]);
        open.push((place, tails.filter(|&tail| tail != UNREACHABLE).max().unwrap_or(0)));
        while open.pop_if(|&mut (_, tail)| tail <= place).is_some() {}
        open.last().map_or(0, |&(head, _)| head)
    };
    order.iter().zip(0..).map(innermost).collect()
}

#[cold]
fn undominated(report: &Report<'_>, need: &Need, summary: &Summary) -> Diagnostic {
    let site = need.site.site();
    if let Some(dead) = summary.dead {
        return read_after_end(report, site, dead);
    }
    let text = format!("a path reaches this read of {} without defining it", report.reg(need.reg));
    let mut diagnostic = Diagnostic::error(Code::NotDominated, site, text);
    let def = report.f.defs(need.reg).next();
    diagnostic.related.extend(def.map(|def| (def.into(), "it is defined here".into())));
    diagnostic
}
