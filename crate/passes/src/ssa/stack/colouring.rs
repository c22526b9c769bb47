//! `stack-coloring`: gives one place to stack objects that are never in use together.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use wavemir_isa::op;
use wavemir_mir::ir::Object;
use wavemir_mir::{
    Cursor, FrameIndex, Function, IdSet, MemOperand, Operand, Pointer, Reason, SideTable, Value,
    address_space,
};

use super::lifetimes::{Lifetime, lifetimes};
use crate::{Context, Flag, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "stack-coloring",
    "Merges stack objects whose lifetimes do not meet, and removes the lifetime markers.",
    run,
)
.flags(&[&NEVER_MERGES, &STARTS_AT_FIRST_USE])
.left_out_at_o0();

const NEVER_MERGES: Flag = Flag::switch("no-stack-coloring", "Merges no stack objects", false);
const STARTS_AT_FIRST_USE: Flag = Flag::switch(
    "stackcoloring-lifetime-start-on-first-use",
    "Starts an object's life at its first mention, rather than at its marker",
    true,
);

/// A frame of fewer bytes is left as it is.
const SMALLEST_FRAME: u64 = 16;
/// How many places an object is tried in, which keeps the time in line with the function.
const MOST_TRIES: usize = 500;

const MARKER_SERVED: Reason =
    Reason::new("A lifetime marker serves only this pass, and stands for no code.");
const SHARES_PLACE: Reason = Reason::new(
    "The stack object that it named is never in use at the same time as this one, so the two share a place.",
);
const MAY_ALIAS: Reason = Reason::new(
    "Stack objects now share a place, so its memory operand may no longer say that they are apart.",
);

/// For each object that was merged away, the one that took it in.
type Hosts = SideTable<FrameIndex, Option<FrameIndex>>;

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let markers = f.insts_where(&|opcode| matches!(opcode, op::LIFETIME_START | op::LIFETIME_END));
    let locals: Vec<_> = f.frame.objects().filter(|&it| !f.frame.is_fixed(it)).collect();
    let bytes = locals.iter().fold(0, |sum: u64, &it| sum.saturating_add(f.frame[it].size));
    let merges = markers.len() > 1
        && bytes >= SMALLEST_FRAME
        && !context.flags.is_on(&NEVER_MERGES)
        && !f.ir.has_attribute("optnone");
    let hosts = merges.then(|| choose_hosts(f, locals, context.flags.is_on(&STARTS_AT_FIRST_USE)));
    markers.into_iter().for_each(|marker| f.because(&MARKER_SERVED).erase(marker));
    if let Some(hosts) = hosts.filter(|hosts| hosts.iter().any(|(_, host)| host.is_some())) {
        merge(f, &hosts);
    }
    Ok(())
}

/// Each object, largest first, goes to the first place that is free for its whole life.
fn choose_hosts(f: &Function, mut locals: Vec<FrameIndex>, starts_at_first_use: bool) -> Hosts {
    let mut lives = lifetimes(f, starts_at_first_use);
    locals.retain(|&object| !lives[object].is_empty());
    locals.sort_by_cached_key(|&object| Reverse(f.frame[object].size));
    let (mut places, mut hosts) = (Vec::<(FrameIndex, Lifetime)>::new(), Hosts::default());
    for object in locals {
        let life = std::mem::take(&mut lives[object]);
        let free = places.iter_mut().take(MOST_TRIES).find(|(host, taken)| {
            f.frame[*host].stack == f.frame[object].stack && !taken.clashes(&life)
        });
        match free {
            Some((host, taken)) => {
                taken.absorb(life);
                hosts[object] = Some(*host);
            }
            None => places.push((object, life)),
        }
    }
    hosts
}

fn merge(f: &mut Cursor<'_>, hosts: &Hosts) {
    let named = f.frame.objects().filter(|&object| !f.frame[object].name.is_empty());
    let mut sharing = Sharing {
        by_name: named.map(|object| (f.frame[object].name.clone(), object)).collect(),
        shared: IdSet::default(),
        hosts,
    };
    for (guest, host) in hosts.iter().filter_map(|(guest, host)| Some((guest, (*host)?))) {
        f.frame[host].alignment = f.frame[host].alignment.max(f.frame[guest].alignment);
        f.frame.remove(guest);
        sharing.shared.insert(host);
    }
    for inst in f.all_insts().collect::<Vec<_>>() {
        for site in f.sites(inst) {
            if let Some(host) = f[site].frame().and_then(|object| hosts[object]) {
                f.because(&SHARES_PLACE).set_operand(site, Operand::new(Value::Frame(host)));
            }
        }
        let mut memory = f[inst].memory.to_vec();
        memory.iter_mut().for_each(|access| sharing.correct(f, access));
        if memory[..] != f[inst].memory[..] {
            f.because(&MAY_ALIAS).set_memory(inst, &memory);
        }
    }
}

struct Sharing<'a> {
    by_name: FxHashMap<String, FrameIndex>,
    /// The objects that took others in.
    shared: IdSet<FrameIndex>,
    hosts: &'a Hosts,
}

impl Sharing<'_> {
    /// llc rewrites the IR so that pointers lead to the shared object. Ours is left as it is, so an
    /// access forgets a pointer that may lead to an object that is gone.
    fn correct(&self, f: &mut Function, access: &mut MemOperand) {
        let object = match access.pointer {
            Pointer::Frame(object) => Some(object),
            _ if !matches!(access.address_space, address_space::FLAT | address_space::PRIVATE) => {
                return;
            }
            Pointer::Value(pointer) => match f.ir.object_behind(f.text(pointer)) {
                Some(Object::Local(name)) => self.by_name.get(&name).copied(),
                _ => None,
            },
            _ => None,
        };
        let host = object.and_then(|object| self.hosts[object]);
        if object.is_none_or(|object| host.is_some() || self.shared.contains(object)) {
            access.metadata = None;
        }
        access.pointer = match (access.pointer, object, host) {
            (Pointer::Frame(_), _, Some(host)) => Pointer::Frame(host),
            (Pointer::Value(pointer), Some(guest), Some(host))
                if f.text(pointer).strip_prefix("%ir.") == Some(&f.frame[guest].name)
                    && is_plain_name(&f.frame[host].name) =>
            {
                Pointer::Value(f.intern(&format!("%ir.{}", f.frame[host].name)))
            }
            (Pointer::Value(_), None, _) | (Pointer::Value(_), _, Some(_)) => {
                (access.base_align, access.offset) = (access.align(), 0);
                Pointer::Unknown
            }
            (pointer, ..) => pointer,
        };
    }
}

/// Whether it is spelled without quotes.
fn is_plain_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|letter| letter.is_ascii_alphanumeric() || "._-".contains(letter))
}
