//! How good a candidate is for the next place at one end.

use std::cmp::Ordering;

use wavemir_analysis::dependence::{Machine, Node};
use wavemir_isa::Trait;
use wavemir_mir::{Inst, Operand};

use super::{Candidate, Cause, Limits, Policy, Rank, Run, TOP, Zone};
use crate::schedule::pipes::cycles_on;

/// So many VGPRs below the budget, they take over from SGPRs as the worry.
const VGPR_WARNING: i32 = 16;
/// A load is slow beside an instruction if it takes more than so many times as long.
const SLOW_FACTOR: u32 = 10;

/// What a copy or a move does with physical registers.
#[derive(Clone, Copy)]
pub enum Physical {
    No,
    CopiedFrom,
    CopiedTo,
    CopiedBetween,
    Constant,
}

impl Physical {
    pub fn of(inst: &Inst) -> Self {
        let is_physical = |operand: Operand| operand.phys().is_some();
        if !inst.is_copy() {
            let sets = inst.has(Trait::MOVE_IMM) && inst.result_if_any().is_some_and(is_physical);
            return if sets { Self::Constant } else { Self::No };
        }
        match [inst.source(), inst.result()].map(is_physical) {
            [false, false] => Self::No,
            [true, false] => Self::CopiedFrom,
            [false, true] => Self::CopiedTo,
            [true, true] => Self::CopiedBetween,
        }
    }
}

impl Run<'_> {
    #[inline(always)]
    pub(super) fn rank(&self, end: usize, node: Node, policy: Policy) -> Rank {
        let zone = &self.zones[end];
        let (entry, [budget, waves]) = (&zone.entries[node], self.pressure_ranks(end, node));
        let paths = |count: bool| match count {
            true => (entry.depth.max(zone.pipes.latency_so_far()), !entry.height),
            false => (0, 0),
        };
        let (urgent, usual) = (paths(self.given.is_latency_bound), paths(policy.shortens_paths));
        let stall = entry.ready.saturating_sub(zone.pipes.cycle);
        let work = |unit: Option<usize>| unit.map_or(0, |unit| cycles_on(entry.timing, unit));
        [
            self.physical_rank(zone, node),
            budget,
            waves,
            urgent.0,
            urgent.1,
            if entry.feels_stalls { stall } else { 0 },
            self.leaves_cluster(end, node).into(),
            entry.mates_left,
            work(policy.spared_unit),
            !work(policy.wanted_unit),
            usual.0,
            usual.1,
            zone.turn(node) as u32,
        ]
    }

    /// The first cause that tells them apart, if it speaks for the one.
    pub(super) fn wins_by(
        &self,
        causes: &[Cause],
        end: usize,
        one: &Candidate,
        other: &Candidate,
    ) -> Option<Cause> {
        let compare = |cause: Cause| match cause {
            Cause::SlowLoad => {
                let (early, late) = if end == TOP { (one.1, other.1) } else { (other.1, one.1) };
                self.is_slow_load(late, early).cmp(&self.is_slow_load(early, late))
            }
            _ => one.0[cause as usize].cmp(&other.0[cause as usize]),
        };
        let first = causes.iter().copied().find(|&cause| compare(cause) != Ordering::Equal);
        first.filter(|&cause| compare(cause) == Ordering::Less)
    }

    fn is_slow_load(&self, node: Node, beside: Node) -> bool {
        let (timings, insts) = (self.given.timings, &self.given.graph.insts);
        timings.f.bundle(insts[node]).any(|it| timings.f[it].may_load())
            && timings.latency(insts[node]) > SLOW_FACTOR * timings.latency(insts[beside])
    }

    pub(super) fn leaves_cluster(&self, end: usize, node: Node) -> bool {
        self.zones[end].latest.is_none_or(|it| self.given.clusters.shared(it, node).is_none())
    }

    /// 0 if the life of a physical register is shorter with it placed now, and 2 if later.
    pub(super) fn physical_rank(&self, zone: &Zone<'_>, node: Node) -> u32 {
        match (self.physical[node], zone.is_top) {
            (Physical::No, _) => 1,
            (Physical::Constant, true) => 2,
            (Physical::CopiedTo, true) | (Physical::CopiedFrom, false) => {
                let other = &self.zones[usize::from(zone.is_top)];
                if other.entries[node].edges_left == 0 { 2 } else { 0 }
            }
            _ => 0,
        }
    }

    /// For each limit: 0 below it, and else how far beyond, with SGPRs worse than VGPRs.
    fn pressure_ranks(&self, end: usize, node: Node) -> [u32; 2] {
        let (pressure, Limits { budget, for_waves }) = (&self.given.pressure, self.given.limits);
        let is_top = end == TOP;
        let ([sgprs_now, vgprs_now], [sgprs, vgprs]) = match &self.given.exact {
            Some(exact) => (exact.now(is_top), exact.with(node, is_top)),
            None => {
                let (now, most) =
                    (if is_top { pressure.top } else { pressure.bottom }, pressure.widths[node]);
                // Most candidates are far from a limit, which their widths alone show.
                if now[0] + most[0] < for_waves[0] && now[1] + most[1] < for_waves[1] {
                    return [0; 2];
                }
                (now, pressure.with(node, is_top))
            }
        };
        let beyond = |excess: i32, is_scalar: bool| {
            u32::try_from(excess).map_or(0, |excess| excess + 1 + (u32::from(is_scalar) << 30))
        };
        let over_budget = match () {
            () if vgprs_now + VGPR_WARNING >= budget[1] => beyond(vgprs - budget[1], false),
            () if sgprs_now >= budget[0] => beyond(sgprs - budget[0], true),
            () => 0,
        };
        let (scalar, vector) = (sgprs - for_waves[0], vgprs - for_waves[1]);
        [over_budget, beyond(scalar.max(vector), scalar > vector)]
    }
}
