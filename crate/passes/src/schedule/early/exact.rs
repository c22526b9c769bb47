//! The registers in use at the two ends of what is scheduled, with `-amdgpu-use-amdgpu-trackers`:
//! all virtual ones, named by the region or not, and only their dwords that hold a value.

use smallvec::SmallVec;
use wavemir_analysis::dependence::Node;
use wavemir_isa::LaneMask;
use wavemir_target::load::Load;

use super::pressure::Count;
use super::stretch::Stretch;

/// A read of one lane, which shares a counter with the other reads of that value.
#[derive(Clone, Copy)]
struct Read {
    lane: LaneMask,
    counter: usize,
}

struct End {
    load: Load,
    /// By local.
    live: Vec<LaneMask>,
}

pub struct Exact<'a> {
    stretch: &'a Stretch,
    top: End,
    bottom: End,
    /// By node and access.
    reads: Vec<Vec<SmallVec<[Read; 2]>>>,
    /// How many reads of a value are not at the top yet. Being live out counts as one.
    reads_left: Vec<u32>,
}

fn each_lane(lanes: LaneMask) -> impl Iterator<Item = LaneMask> {
    let bits = (0..u64::BITS - lanes.0.leading_zeros()).map(|bit| LaneMask(1 << bit));
    bits.filter(move |&lane| lanes.overlaps(lane))
}

fn count(load: &Load) -> Count {
    [load.sgprs(), load.plain_vgprs()].map(|count| count as i32)
}

impl<'a> Exact<'a> {
    pub fn new(stretch: &'a Stretch) -> Self {
        let (mut reads, mut reads_left) = (vec![Vec::new(); stretch.items.len()], Vec::new());
        let mut open: Vec<Vec<Read>> = vec![Vec::new(); stretch.locals.len()];
        let live_in = stretch.sweep_up(0..stretch.items.len(), &mut |node, access, after| {
            let open = &mut open[access.local];
            open.retain(|read| !read.lane.overlaps(access.writes));
            let is_counted = stretch.locals[access.local].class.is_some();
            let own = each_lane(access.reads).filter(|_| is_counted).map(|lane| {
                let known = open.iter().find(|read| read.lane == lane).copied();
                let read = known.unwrap_or_else(|| {
                    reads_left.push((after & !access.writes).overlaps(lane).into());
                    open.push(Read { lane, counter: reads_left.len() - 1 });
                    open[open.len() - 1]
                });
                reads_left[read.counter] += 1;
                read
            });
            reads[node].push(own.collect());
        });
        let live_out = stretch.locals.iter().map(|local| local.live_out).collect();
        let bottom = End { load: stretch.bottom, live: live_out };
        let mut top = End { load: stretch.bottom, live: live_in };
        for (local, &lanes) in stretch.locals.iter().zip(&top.live) {
            local.class.into_iter().for_each(|class| top.load.change(class, local.live_out, lanes));
        }
        Self { stretch, top, bottom, reads, reads_left }
    }

    fn end(&self, is_top: bool) -> &End {
        if is_top { &self.top } else { &self.bottom }
    }

    pub fn now(&self, is_top: bool) -> Count {
        count(&self.end(is_top).load)
    }

    /// The count if the node came next from that end.
    pub fn with(&self, node: Node, is_top: bool) -> Count {
        count(&self.past(node, is_top).0)
    }

    /// The load past the node, and the live lanes of each local that it names.
    fn past(&self, node: Node, is_top: bool) -> (Load, SmallVec<[(usize, LaneMask); 4]>) {
        let (end, mut changes) = (self.end(is_top), SmallVec::new());
        let mut load = end.load;
        for (access, reads) in self.stretch.items[node].accesses.iter().zip(&self.reads[node]) {
            let Some(class) = self.stretch.locals[access.local].class else { continue };
            let old = end.live[access.local];
            let last = reads.iter().filter(|read| self.reads_left[read.counter] == 1);
            let new = match is_top {
                true => last.fold(old, |live, read| live & !read.lane) | access.kept,
                false => access.live_before(old),
            };
            load.change(class, old, new);
            changes.push((access.local, new));
        }
        (load, changes)
    }

    pub fn place(&mut self, node: Node, is_top: bool) {
        let (load, changes) = self.past(node, is_top);
        let end = if is_top { &mut self.top } else { &mut self.bottom };
        end.load = load;
        changes.into_iter().for_each(|(local, lanes)| end.live[local] = lanes);
        for read in self.reads[node].iter().flatten().filter(|_| is_top) {
            self.reads_left[read.counter] -= 1;
        }
    }
}
