//! The edges that physical registers make, found from the bottom of a region up.

use wavemir_isa::UNIT_COUNT;
use wavemir_mir::{Function, Operand, Site};

use super::{Graph, Link, Machine, Node, Region};

/// What comes later in the region, for one unit of a register.
#[derive(Clone, Default)]
struct Later {
    /// Up to the next write. The instruction after the region is the node after the last.
    reads: Vec<(Node, Site)>,
    /// Dead writes need no order among themselves, so all count up to one that is not dead.
    dead_writes: Vec<Node>,
    live_write: Option<Node>,
    is_written: bool,
}

#[derive(Default)]
pub struct Registers {
    /// The units that the region has named so far.
    listed: Vec<usize>,
    /// By place in `listed`. Those beyond it are kept for their room.
    laters: Vec<Later>,
    /// By unit: its place in `listed`, if it is there.
    places: Vec<u16>,
}

/// Constant registers order nothing.
fn units(operand: &Operand) -> std::ops::Range<usize> {
    operand.phys().filter(|reg| !reg.is_constant()).map_or(0..0, |reg| reg.units())
}

impl Registers {
    pub fn start(&mut self, f: &Function, region: &Region<'_>) {
        self.places.resize(UNIT_COUNT, 0);
        for later in &mut self.laters[..self.listed.len()] {
            later.reads.clear();
            later.dead_writes.clear();
            (later.live_write, later.is_written) = (None, false);
        }
        self.listed.clear();
        for site in region.next.into_iter().flat_map(|next| f.sites(next)) {
            for unit in units(&f[site]).filter(|_| f[site].is_use()) {
                self.later(unit).reads.push((region.insts.len(), site));
            }
        }
    }

    fn later(&mut self, unit: usize) -> &mut Later {
        if self.listed.get(usize::from(self.places[unit])) != Some(&unit) {
            self.places[unit] = self.listed.len() as u16;
            self.listed.push(unit);
            if self.laters.len() < self.listed.len() {
                self.laters.push(Later::default());
            }
        }
        &mut self.laters[usize::from(self.places[unit])]
    }

    /// Gives whether an instruction is known to read what the node writes.
    pub fn visit(
        &mut self,
        f: &Function,
        machine: &impl Machine,
        region: &Region<'_>,
        graph: &mut Graph,
        node: Node,
    ) -> bool {
        let (inst, mut is_read) = (graph.insts[node], false);
        for write in f.sites(inst).filter(|&site| f[site].is_def()) {
            let (is_dead, mut timed) = (f[write].is_dead(), None);
            for unit in units(&f[write]) {
                let later = self.later(unit);
                let dead = if is_dead { &[] } else { &later.dead_writes[..] };
                for &writer in later.live_write.iter().chain(dead).filter(|&&it| it != node) {
                    graph.depend(node, writer, Link::Reuse, 1);
                }
                if !later.is_written
                    && region.live_out.has_unit(unit)
                    && later.reads.first().is_none_or(|it| it.0 < region.insts.len())
                {
                    graph.tails[node] = graph.tails[node].max(machine.read_latency(write, None));
                }
                for (reader, read) in later.reads.drain(..) {
                    // Both halves of a register mostly have the same one reader.
                    if timed.replace(read) == Some(read) {
                        continue;
                    }
                    if reader < region.insts.len() {
                        graph.depend(
                            node,
                            reader,
                            Link::Data,
                            machine.read_latency(write, Some(read)),
                        );
                        is_read = true;
                    } else {
                        let read = f[read.inst].is_declared(read.index).then_some(read);
                        graph.tails[node] =
                            graph.tails[node].max(machine.read_latency(write, read));
                        is_read |= read.is_some();
                    }
                }
                later.is_written = true;
                if is_dead {
                    later.dead_writes.push(node);
                } else {
                    later.dead_writes.clear();
                    later.live_write = Some(node);
                }
            }
        }
        for read in f.sites(inst).filter(|&site| f[site].is_use()) {
            for unit in units(&f[read]) {
                let later = self.later(unit);
                for &writer in
                    later.live_write.iter().chain(&later.dead_writes).filter(|&&it| it != node)
                {
                    graph.depend(node, writer, Link::Reuse, 0);
                }
                later.reads.push((node, read));
            }
        }
        is_read
    }
}
