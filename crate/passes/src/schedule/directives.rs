//! The order that `SCHED_BARRIER`, `SCHED_GROUP_BARRIER` and `IGLP_OPT` ask for.

use std::cmp::Reverse;

use bitflags::bitflags;
use wavemir_analysis::dependence::{Graph, Link, Node, Wish};
use wavemir_isa::{Kind, Trait, op};
use wavemir_mir::{Diagnostic, Function, Inst, InstId, Place};
use wavemir_target::hazards::is_mfma;

use crate::Outcome;

const ASKED: Link = Link::Wish(Wish::Directive);

bitflags! {
    /// The mask that the directives take.
    #[derive(Clone, Copy)]
    struct Classes: i64 {
        const ALU = 1;
        const VALU = 1 << 1;
        const SALU = 1 << 2;
        const MATRIX = 1 << 3;
        const VMEM = 1 << 4;
        const VMEM_READ = 1 << 5;
        const VMEM_WRITE = 1 << 6;
        const DS = 1 << 7;
        const DS_READ = 1 << 8;
        const DS_WRITE = 1 << 9;
        const TRANS = 1 << 10;
    }
}

impl Classes {
    fn of(inst: &Inst) -> Self {
        let (loads, stores) = (inst.may_load(), inst.may_store());
        let is_matrix = is_mfma(inst) || inst.is(Kind::WMMA | Kind::SWMMAC);
        let (is_vmem, is_ds) =
            (inst.is(Kind::BUFFER | Kind::IMAGE | Kind::FLAT), inst.is(Kind::DS));
        let computes = !loads && !stores;
        let tests = [
            (Self::ALU, computes && inst.is(Kind::VALU | Kind::SALU)),
            (Self::VALU, computes && inst.is(Kind::VALU) && !is_matrix && !inst.is(Kind::TRANS)),
            (Self::SALU, computes && inst.is(Kind::SALU)),
            (Self::MATRIX, is_matrix),
            (Self::TRANS, inst.is(Kind::TRANS)),
            (Self::VMEM, is_vmem),
            (Self::VMEM_READ, is_vmem && loads),
            (Self::VMEM_WRITE, is_vmem && stores),
            (Self::DS, is_ds),
            (Self::DS_READ, is_ds && loads),
            (Self::DS_WRITE, is_ds && stores),
        ];
        tests
            .into_iter()
            .filter(|test| test.1 && !inst.has(Trait::META))
            .map(|test| test.0)
            .collect()
    }

    /// A bundle counts if all its members do.
    fn include(self, f: &Function, id: InstId) -> bool {
        let mut insts = f.bundle(id).skip((f[id].opcode == op::BUNDLE).into());
        insts.all(|inst| self.intersects(Self::of(&f[inst])))
    }

    /// What may not cross a `SCHED_BARRIER` with this mask.
    fn barred(self) -> Self {
        let families = [
            (Self::ALU, Self::VALU | Self::SALU | Self::MATRIX | Self::TRANS),
            (Self::VMEM, Self::VMEM_READ | Self::VMEM_WRITE),
            (Self::DS, Self::DS_READ | Self::DS_WRITE),
        ];
        families.into_iter().fold(!self, |barred, (whole, parts)| match self {
            _ if self.contains(whole) => barred - parts,
            _ if self.intersects(parts) => barred - whole,
            _ => barred,
        })
    }
}

/// One stage of a pipeline, in which each group comes before the next.
struct Group {
    classes: Classes,
    room: usize,
    /// The `SCHED_GROUP_BARRIER` that asks for it. The members come from before it.
    end: Option<Node>,
    members: Vec<Node>,
}

fn number(inst: &Inst, index: usize) -> i64 {
    inst.explicit().get(index).and_then(|operand| operand.imm()).unwrap_or(0)
}

/// What each strategy of `IGLP_OPT` repeats, three times for each matrix instruction.
fn strategy(inst: &Inst) -> Option<[(Classes, usize); 2]> {
    match number(inst, 0) {
        0 => Some([(Classes::DS, 2), (Classes::MATRIX, 1)]),
        3 => Some([(Classes::TRANS, 1), (Classes::MATRIX, 1)]),
        _ => None,
    }
}

pub fn check(f: &Function, refusal: fn(Place, &str) -> Diagnostic) -> Outcome {
    let requests = f.insts_where(&|opcode| opcode == op::IGLP_OPT);
    match requests.into_iter().find(|&id| strategy(&f[id]).is_none()) {
        Some(id) => Err(refusal(
            id.into(),
            &format!("strategy {} of `IGLP_OPT`, only 0 and 3", number(&f[id], 0)),
        )),
        None => Ok(()),
    }
}

pub fn asks_for_groups(inst: &Inst) -> bool {
    matches!(inst.opcode, op::SCHED_GROUP_BARRIER | op::IGLP_OPT)
}

pub fn obey(f: &Function, graph: &mut Graph) -> Option<()> {
    // Each has its number, and its groups from the last to the first.
    let mut pipelines: Vec<(i64, Vec<Group>)> = Vec::new();
    let mut has_directive = false;
    for node in graph.nodes().rev() {
        let inst = &f[graph.insts[node]];
        let mask = || Classes::from_bits_truncate(number(inst, 0));
        let (pipeline, groups) = match inst.opcode {
            op::SCHED_BARRIER => {
                bar(f, graph, node, mask().barred())?;
                (0, Vec::new())
            }
            op::SCHED_GROUP_BARRIER => {
                let room = number(inst, 1) as u32 as usize;
                (
                    number(inst, 2),
                    vec![Group { classes: mask(), room, end: Some(node), members: Vec::new() }],
                )
            }
            op::IGLP_OPT if !has_directive => {
                let matrices =
                    graph.insts.iter().filter(|&&id| Classes::of(&f[id]).contains(Classes::MATRIX));
                let stages =
                    strategy(inst).into_iter().cycle().take(3 * matrices.count()).flatten();
                (
                    0,
                    stages
                        .map(|(classes, room)| Group {
                            classes,
                            room,
                            end: None,
                            members: Vec::new(),
                        })
                        .collect(),
                )
            }
            _ => continue,
        };
        has_directive = true;
        graph.spend(pipelines.len())?;
        match pipelines.iter_mut().find(|known| known.0 == pipeline) {
            Some((_, known)) => known.extend(groups),
            None => pipelines.push((pipeline, groups)),
        }
    }
    // Where pipelines conflict the first wins, and llc takes them from a hash table.
    pipelines.sort_by_cached_key(|(number, _)| Reverse(number.wrapping_mul(37) & 63));
    for (_, groups) in &mut pipelines {
        groups.reverse();
        fill(f, graph, groups)?;
    }
    for group in pipelines.iter().flat_map(|(_, groups)| groups) {
        for (&member, end) in group.members.iter().zip(group.end.into_iter().cycle()) {
            graph.link(member, end, ASKED);
            graph.spend(1)?;
        }
    }
    pipelines.iter().try_for_each(|(_, groups)| put_in_order(graph, groups))
}

fn bar(f: &Function, graph: &mut Graph, barrier: Node, barred: Classes) -> Option<()> {
    for node in graph.nodes() {
        if barred.include(f, graph.insts[node]) {
            graph.link(node.min(barrier), node.max(barrier), ASKED);
        }
        graph.spend(1)?;
    }
    Some(())
}

/// Gives each instruction in turn to the first of the groups where it breaks the fewest wishes.
fn fill(f: &Function, graph: &mut Graph, groups: &mut [Group]) -> Option<()> {
    for node in graph.nodes() {
        graph.spend(groups.len())?;
        let mut best: Option<(usize, usize)> = None;
        for (index, group) in groups.iter().enumerate() {
            let fits = group.members.len() < group.room
                && group.end.is_none_or(|end| node < end)
                && group.classes.include(f, graph.insts[node]);
            if fits && best.is_none_or(|(least, _)| least > 0) {
                let (missed, added) = place(graph, groups, index, node)?;
                added.into_iter().for_each(|(from, to)| graph.unlink(from, to, ASKED));
                best = best.into_iter().chain([(missed, index)]).min();
            }
        }
        if let Some((_, index)) = best {
            place(graph, groups, index, node)?;
            groups[index].members.push(node);
        }
    }
    Some(())
}

/// Orders a node as a member of one group. Gives how many edges could not be, and those that are new.
fn place(
    graph: &mut Graph,
    groups: &[Group],
    own: usize,
    node: Node,
) -> Option<(usize, Vec<(Node, Node)>)> {
    let (mut missed, mut added) = (0, Vec::new());
    for (index, group) in groups.iter().enumerate().filter(|&(index, _)| index != own) {
        for &member in &group.members {
            let (from, to) = if index < own { (member, node) } else { (node, member) };
            if !graph.reaches(from, to) {
                match graph.link(from, to, ASKED) {
                    true => added.push((from, to)),
                    false => missed += 1,
                }
            }
        }
        graph.spend(1 + group.members.len())?;
    }
    Some((missed, added))
}

fn put_in_order(graph: &mut Graph, groups: &[Group]) -> Option<()> {
    for (index, group) in groups.iter().enumerate().filter(|(_, group)| !group.members.is_empty()) {
        for &to in
            groups[index + 1..].iter().flat_map(|later| later.end.iter().chain(&later.members))
        {
            group.members.iter().for_each(|&from| _ = graph.link(from, to, ASKED));
            graph.spend(group.members.len())?;
        }
        graph.spend(groups.len())?;
    }
    Some(())
}
