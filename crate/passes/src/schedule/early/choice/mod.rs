//! Picks one instruction after another, for the top of a region or for its bottom.

mod rank;

use wavemir_analysis::dependence::{Graph, Link, Node};
use wavemir_isa::Trait;
use wavemir_mir::{IdSet, InstId, Operand, Why};
use wavemir_target::timing::Timings;

use super::apply::{BESIDE_PHYSICAL, Cause, alone};
use super::exact::Exact;
use super::line::Line;
use super::pressure::{Count, Pressure};
use super::zone::Zone;
use crate::schedule::clusters::Clusters;
use crate::schedule::list::MOST_CANDIDATES;
use crate::schedule::pipes::UNITS;
use rank::Physical;

const TOP: usize = 0;
const BOTTOM: usize = 1;

/// The counts from which registers would spill, and from which they would cost a wave.
#[derive(Clone, Copy)]
pub struct Limits {
    pub budget: Count,
    pub for_waves: Count,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ends {
    Both,
    Top,
    Bottom,
}

/// What counts at one end, given what is left to do.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Policy {
    shortens_paths: bool,
    spared_unit: Option<usize>,
    wanted_unit: Option<usize>,
}

/// By [`Cause`], in its order. The less, the better.
type Rank = [u32; Cause::RANKED.len()];

type Candidate = (Rank, Node);

#[derive(Clone, Copy)]
struct Pick {
    node: Node,
    why: Why,
    is_deferred: bool,
}

pub struct Chooser<'a> {
    pub timings: Timings<'a>,
    pub graph: &'a Graph,
    pub clusters: &'a Clusters,
    pub pressure: Pressure<'a>,
    /// If there is one, it counts in place of `pressure`.
    pub exact: Option<Exact<'a>>,
    pub limits: Limits,
    /// What tells candidates apart, weightiest first.
    pub causes: &'static [Cause],
    /// Whether latency counts whatever the policy, as in a loop whose trips cannot overlap enough.
    pub is_latency_bound: bool,
}

struct Run<'a> {
    given: Chooser<'a>,
    zones: [Zone<'a>; 2],
    physical: Vec<Physical>,
    longest_path: u32,
    /// Of the whole region.
    slots: u32,
    work: [u32; UNITS],
    remembered: [Option<Pick>; 2],
    is_tight: bool,
}

pub struct Schedule {
    pub placed: Vec<(Node, Why)>,
    /// Whether some candidate would have reached a limit.
    pub is_tight: bool,
}

impl Chooser<'_> {
    /// Adds to `moved` what llc would have had to move. `None` if the graph runs out of effort.
    pub fn schedule(
        self,
        ends: Ends,
        line: &mut Line,
        moved: &mut IdSet<InstId>,
    ) -> Option<Schedule> {
        let (f, graph, timings) = (self.timings.f, self.graph, self.timings);
        let each: Vec<_> = graph.insts.iter().map(|&inst| timings.of(&f[inst])).collect();
        let zones = Zone::both(graph, &each, !timings.model.is_stated());
        let mut work = [0; UNITS];
        each.iter().flatten().flat_map(|it| it.units()).for_each(|(unit, n)| work[unit] += n);
        let mut run = Run {
            longest_path: zones[TOP].entries.iter().map(|it| it.height).max().unwrap_or(0),
            slots: graph.insts.iter().map(|&inst| timings.slots(&f[inst])).sum(),
            physical: graph.insts.iter().map(|&inst| Physical::of(&f[inst])).collect(),
            given: self,
            zones,
            work,
            remembered: [None; 2],
            is_tight: false,
        };
        let mut lists = [Placed::new(graph), Placed::new(graph)];
        for _ in graph.nodes() {
            let (end, Pick { node, why, .. }) = run.pick(ends)?;
            let (zone, list) = (&run.zones[end], &mut lists[end]);
            if line.place(node, end == TOP) {
                moved.insert(graph.insts[node]);
            }
            for copy in run.physical_moves(zone, node) {
                list.put(copy, BESIDE_PHYSICAL.about(graph.insts[node]));
                line.move_beside(copy, node, end == BOTTOM);
                moved.insert(graph.insts[copy]);
            }
            list.put(node, why);
            run.place(end, node);
        }
        let [top, bottom] = lists.map(|list| list.order.into_iter().flatten());
        Some(Schedule { placed: top.chain(bottom.rev()).collect(), is_tight: run.is_tight })
    }
}

/// What one end has, from the outside in. Putting a node again leaves a hole.
struct Placed {
    order: Vec<Option<(Node, Why)>>,
    places: Vec<Option<usize>>,
}

impl Placed {
    fn new(graph: &Graph) -> Self {
        Self { order: Vec::new(), places: vec![None; graph.insts.len()] }
    }

    fn put(&mut self, node: Node, why: Why) {
        self.places[node]
            .replace(self.order.len())
            .into_iter()
            .for_each(|old| self.order[old] = None);
        self.order.push(Some((node, why)));
    }
}

impl Run<'_> {
    fn pick(&mut self, ends: Ends) -> Option<(usize, Pick)> {
        let open: &[usize] = match ends {
            Ends::Both => &[BOTTOM, TOP],
            Ends::Top => &[TOP],
            Ends::Bottom => &[BOTTOM],
        };
        for &end in open {
            self.zones[end].refresh()?;
            if let [node] = self.zones[end].candidates[..]
                && self.open_deferred(end).is_empty()
            {
                return Some((end, Pick { node, why: alone(end == TOP), is_deferred: false }));
            }
        }
        if let [end] = *open {
            return Some((end, self.best(end, Policy::default())));
        }
        let [top, bottom] = [TOP, BOTTOM].map(|end| self.best_or_remembered(end));
        let appeal = |end: usize, pick: &Pick| {
            (self.physical_rank(&self.zones[end], pick.node), self.leaves_cluster(end, pick.node))
        };
        let takes_top =
            bottom.is_deferred || !top.is_deferred && appeal(TOP, &top) < appeal(BOTTOM, &bottom);
        Some(if takes_top { (TOP, top) } else { (BOTTOM, bottom) })
    }

    /// Those that must wait for a unit are considered too, unless there are very many.
    fn open_deferred(&self, end: usize) -> &[Node] {
        let Zone { candidates, deferred, .. } = &self.zones[end];
        let is_few = candidates.len() + deferred.len() <= MOST_CANDIDATES;
        if is_few && self.given.timings.model.is_stated() { deferred } else { &[] }
    }

    /// llc keeps an end's last choice while nothing comes free there and no policy is in force.
    fn best_or_remembered(&mut self, end: usize) -> Pick {
        let (policy, has_news) = (self.policy(end), std::mem::take(&mut self.zones[end].has_news));
        let holds = |pick: &Pick| {
            !has_news
                && policy == Policy::default()
                && !self.zones[end].entries[pick.node].is_placed
        };
        let pick = self.remembered[end].filter(holds).unwrap_or_else(|| self.best(end, policy));
        self.remembered[end] = Some(Pick { is_deferred: false, ..pick });
        pick
    }

    fn policy(&self, end: usize) -> Policy {
        let (pipes, latency) = (&self.zones[end].pipes, self.zones[end].latency_left());
        // The unit with the most work outside this end, unless issuing is more of a limit.
        let (mut unit, mut most) = (None, self.slots - pipes.slots);
        for (index, left) in
            self.work.iter().zip(pipes.used).map(|(all, done)| all - done).enumerate()
        {
            if left > most {
                (unit, most) = (Some(index), left);
            }
        }
        let is_work_bound =
            self.given.timings.model.is_stated() && most > latency.saturating_add(1);
        let is_late = pipes.cycle > 0 && pipes.cycle.saturating_add(latency) > self.longest_path;
        let differs = pipes.busiest != unit;
        Policy {
            shortens_paths: is_late && !is_work_bound,
            spared_unit: pipes.overloaded().filter(|_| differs),
            wanted_unit: unit.filter(|_| differs && is_work_bound),
        }
    }

    fn best(&mut self, end: usize, policy: Policy) -> Pick {
        let (mut best, mut second, mut is_tight) = (None::<Candidate>, None, false);
        let mut ranked = |node: Node| {
            let rank = self.rank(end, node, policy);
            is_tight |= rank[Cause::Budget as usize] > 0 || rank[Cause::Waves as usize] > 0;
            (rank, node)
        };
        let mut causes = self.given.causes;
        let is_by_rank = causes == Cause::RANKED;
        for &node in &self.zones[end].candidates {
            let new = ranked(node);
            let beats = |old: &Candidate| match is_by_rank {
                true => new.0 < old.0,
                false => self.wins_by(causes, end, &new, old).is_some(),
            };
            // Most lose to the second. Where ranks alone decide, they then lose to the best too.
            let beats_second = second.as_ref().is_none_or(beats);
            if (beats_second || !is_by_rank) && best.as_ref().is_none_or(beats) {
                second = best.replace(new);
            } else if beats_second {
                second = Some(new);
            }
        }
        let (mut best, mut is_deferred) = (best.expect("a refreshed end has a candidate"), false);
        for &node in self.open_deferred(end) {
            let new = ranked(node);
            if self.wins_by(&Cause::URGENT, end, &new, &best).is_some() {
                (second, best, is_deferred, causes) = (Some(best), new, true, &Cause::URGENT);
            }
        }
        self.is_tight |= is_tight;
        let why = second.and_then(|rival| {
            let cause = self.wins_by(causes, end, &best, &rival)?;
            Some(cause.reason().about(self.given.graph.insts[rival.1]))
        });
        Pick { node: best.1, why: why.unwrap_or(alone(end == TOP)), is_deferred }
    }

    /// Copies and moves that are placed already, and that only a physical register ties to the node.
    fn physical_moves(&self, zone: &Zone<'_>, node: Node) -> Vec<Node> {
        let (f, graph) = (self.given.timings.f, self.given.graph);
        let is_tied = |&other: &Node| {
            let (own, inst) = (&f[graph.insts[node]], &f[graph.insts[other]]);
            let (writer, reader) = if zone.is_top { (inst, own) } else { (own, inst) };
            (inst.is_copy() || inst.has(Trait::MOVE_IMM))
                && zone.far_edges(other).len() == 1
                && (!zone.is_top || graph.tails[other] == 0)
                && writer.defs().filter_map(Operand::phys).any(|reg| reader.reads(reg))
        };
        let reads = zone.near_edges(node).iter().filter(|edge| edge.link == Link::Data);
        let mut moves: Vec<Node> = reads.map(|edge| edge.node()).filter(is_tied).collect();
        if zone.is_top {
            moves.sort_by_cached_key(|&node| std::cmp::Reverse(node));
        }
        moves
    }

    fn place(&mut self, end: usize, node: Node) {
        let timings = self.given.timings;
        self.zones.iter_mut().for_each(|zone| zone.strike(node));
        self.zones[end].issue(node, timings.slots(&timings.f[self.given.graph.insts[node]]));
        if let Some(exact) = &mut self.given.exact {
            exact.place(node, end == TOP)
        } else if end == TOP {
            self.given.pressure.advance(node)
        } else {
            self.given.pressure.recede(node)
        }
    }
}
