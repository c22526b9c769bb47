//! `machinelicm`: moves reloads and constants out of the outermost loops of allocated code.
//!
//! A register that a block of the loop lists as live-in counts as changing, so only instructions
//! that read reserved registers, or none, can move.

use wavemir_analysis::{Dominators, Loops, UnitSet, reverse_post_order};
use wavemir_isa::{Kind, PhysReg, Trait, reg};
use wavemir_mir::header::ObjectKind;
use wavemir_mir::{
    BlockId, Cursor, FrameIndex, Function, IdSet, Inst, InstId, Operand, Reason, RegFlags,
};
use wavemir_target::effects::{is_safe_to_move, may_read_exec};
use wavemir_target::{Reserved, branch};

use crate::{Context, Flag, Needs, Outcome, Pass};

pub const PASS: Pass =
    Pass::new("machinelicm", "Moves reloads and constants out of loops, after allocation.", run)
        .needs(Needs::NO_VREGS.union(Needs::LISTED_EDGES))
        .optimization()
        .flags(&[&Flag::removal("disable-postra-machine-licm")]);

const HOISTED: Reason = Reason::new(
    "It gives {result} the same value on every trip, and nothing else in the loop writes that, so it runs once before the loop.",
);
const LIVES_THROUGH: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "The value is now set before the loop, so {reg} keeps it for every trip.",
);
const PREHEADER: Reason = Reason::new(
    "The way into the loop gets a block of its own, for anything that moves out of the loop.",
);

/// How many blocks are searched for a read of a reserved register, before one is assumed.
const MOST_BLOCKS: usize = 256;

fn run(f: &mut Cursor<'_>, _: &Context) -> Outcome {
    if f.entry() == f.last_block() {
        return Ok(());
    }
    let (loops, reserved) = (Loops::new(f, &Dominators::new(f)), Reserved::of(f));
    let members = loops.members(f);
    let headers = reverse_post_order(f).into_iter().filter(|&block| loops.is_header(block));
    let ids = headers.filter_map(|header| loops.innermost(header));
    for id in ids.filter(|&id| loops.loops[id].parent.is_none()) {
        let Some(from) = loops.only_way_in(f, id) else { continue };
        let preheader = match f[from].successors.len() {
            1 => Some(from),
            _ => branch::split_edge(&mut f.because(&PREHEADER), from, loops.loops[id].header),
        };
        if let Some(preheader) = preheader {
            hoist(f, &members[id], preheader, &reserved);
        }
    }
    Ok(())
}

/// What a loop does to registers and spill slots.
#[derive(Default)]
struct Writes {
    /// Written or live-in.
    changing: UnitSet,
    /// Written although it had a value.
    overwritten: UnitSet,
    slots: IdSet<FrameIndex>,
}

impl Writes {
    fn add(&mut self, f: &Function, inst: &Inst) {
        for operand in &inst.operands {
            if let Some(reg) = operand.phys().filter(|_| operand.is_def()) {
                let repeated = reg.units().filter(|&unit| self.changing.has_unit(unit));
                repeated.for_each(|unit| self.overwritten.insert_units(unit..unit + 1));
                self.changing.insert(reg);
            } else if operand.is_mask() {
                self.overwritten.union(&UnitSet::clobbered_by(f, operand));
            } else if let Some(slot) = operand.frame().filter(|_| inst.may_store()) {
                self.slots.insert(slot);
            }
        }
    }

    fn touches(&self, reg: PhysReg) -> bool {
        self.changing.overlaps(reg) || self.overwritten.overlaps(reg)
    }

    /// Its one result, if that is the same on every trip and nothing else writes there.
    fn invariant_result(&self, f: &Function, id: InstId) -> Option<PhysReg> {
        let inst = &f[id];
        let mut results = inst.defs().filter(|def| !def.is_dead());
        let result = results.next().filter(|_| results.next().is_none())?.phys()?;
        let can_move = match inst.operands.iter().find_map(Operand::frame) {
            Some(slot) => {
                inst.is(Kind::SPILL | Kind::MUBUF)
                    && inst.may_load()
                    && f.frame[slot].kind == ObjectKind::SpillSlot
                    && !self.slots.contains(slot)
            }
            None => is_safe_to_move(f, inst, true) && !inst.may_load() && !inst.is_convergent(),
        };
        let is_steady = |operand: &Operand| {
            operand.phys().is_none_or(|reg| match operand.is_def() {
                true => !self.overwritten.overlaps(reg),
                false => !self.touches(reg),
            })
        };
        let is_invariant = can_move
            && inst.operands.iter().all(is_steady)
            && !(may_read_exec(f, id) && self.touches(reg::EXEC));
        (is_invariant && f.bundle(id).count() == 1).then_some(result)
    }
}

fn hoist(f: &mut Cursor<'_>, blocks: &[BlockId], preheader: BlockId, reserved: &Reserved) {
    let mut writes = Writes::default();
    for &block in blocks {
        f[block].live_ins.iter().for_each(|live_in| writes.changing.insert(live_in.reg));
        f.top_level(block).for_each(|inst| writes.add(f, &f[inst]));
    }
    let mut results = Vec::new();
    for inst in blocks.iter().flat_map(|&block| f.top_level(block)).collect::<Vec<_>>() {
        let Some(result) = writes.invariant_result(f, inst) else { continue };
        let is_in_the_way = |terminator: InstId| {
            let clashes = |own: &Operand| {
                own.phys().is_some_and(|reg| {
                    f[terminator].writes(reg) || own.is_def() && f[terminator].reads(reg)
                })
            };
            f[inst].operands.iter().any(clashes)
        };
        // No list of live-ins speaks for a reserved register.
        let loses_value = |reg| reserved.contains(reg) && may_be_read_from(f, blocks[0], reg);
        if !f.terminators(preheader).any(is_in_the_way)
            && !f[inst].defs().filter_map(Operand::phys).any(loses_value)
        {
            let (at, mut f) = (f.before_terminators(preheader), f.because(&HOISTED));
            f.move_to(inst, at);
            f.drop_location(inst);
            results.push(result);
        }
    }
    for result in results {
        for &block in blocks {
            if !f[block].is_live_in(result) {
                f.add_live_in(block, result);
            }
            let killers: Vec<_> = f.insts(block).filter(|&inst| f[inst].kills(result)).collect();
            killers.into_iter().for_each(|it| f.because(&LIVES_THROUGH).clear_kills_in(it, result));
        }
    }
}

/// Whether some path from the start of the block reads the register before it is overwritten.
fn may_be_read_from(f: &Function, start: BlockId, reg: PhysReg) -> bool {
    let (mut seen, mut next) = (vec![start], 0);
    while let Some(&block) = seen.get(next) {
        let reads = |inst: InstId| f[inst].reads(reg) || f[inst].has(Trait::CALL) && reg != reg::M0;
        let overwrites = |inst: InstId| f[inst].defs().any(|def| def.is(reg));
        match f.insts(block).find(|&inst| reads(inst) || overwrites(inst)) {
            Some(inst) if reads(inst) => return true,
            Some(_) => {}
            None if seen.len() > MOST_BLOCKS => return true,
            None => {
                let unseen: Vec<_> = f[block].succs().filter(|it| !seen.contains(it)).collect();
                seen.extend(unseen);
            }
        }
        next += 1;
    }
    false
}
