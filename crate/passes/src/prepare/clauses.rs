//! `si-form-memory-clauses`: keeps the addresses of a run of loads live to its end.
//!
//! With XNACK, a page fault replays the whole run. If a result had taken the register of an
//! address, `post-RA-hazard-rec` would have to break the run.

use wavemir_analysis::{LiveLanes, Slot};
use wavemir_isa::{Kind, LaneMask, RegFile, SubReg, Trait, op};
use wavemir_mir::{
    At, BlockId, Cursor, Function, InstId, NewInst, Operand, Reason, Reg, RegFlags, VReg,
};
use wavemir_target::classes::covering_parts;
use wavemir_target::load::{Load, Loads, expected_waves, needed_waves};
use wavemir_target::spare::{Saved, spare_registers};

use crate::lower::liveness::intervals::{require, required};
use crate::{Analyses, Context, Flag, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "si-form-memory-clauses",
    "With XNACK, keeps the addresses of a run of loads live to its end, so that it can be replayed.",
    run,
)
.makes(Analyses::LIVE_INTERVALS)
.preserves(Analyses::all())
.flags(&[&LONGEST])
.optimization();

const LONGEST: Flag =
    Flag::number("amdgpu-max-memory-clause", "The most loads in one clause", 15, 0..=1000);

const KEEPS_ADDRESS: Reason = Reason::new(
    "The loads from {related} on may be replayed after a page fault, so none may take the register that one of them read.",
);

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    if !f.target.may_use_xnack() || !f.blocks().any(|block| has_run_of_loads(f, block)) {
        require(f, context);
        return Ok(());
    }
    let intervals = required(f, context);
    let live = LiveLanes::new(f, intervals);
    let stated = f.ir.numbers("amdgpu-max-memory-clause").next();
    let half_of = |file| spare_registers(f, file, 1, Saved::Yes).count() as u32 / 2;
    let finder = Finder {
        loads: Loads::new(f, &live),
        live,
        longest: stated.unwrap_or(context.flags.number(&LONGEST)).min(1000) as usize,
        most_sgprs: half_of(RegFile::Sgpr),
        most_vgprs: half_of(RegFile::Vgpr),
    };
    for block in f.blocks().collect::<Vec<_>>() {
        finder.form_clauses(f, block);
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Unit {
    Scalar,
    Vector,
}

/// Whose clause the instruction could be part of.
fn unit_of(f: &Function, id: InstId) -> Option<Unit> {
    let inst = &f[id];
    let result = inst.explicit().first().filter(|it| it.is_def()).and_then(Operand::reg);
    let is_plain_load = inst.may_load()
        && !inst.may_store()
        && !inst.is(Kind::ATOMIC_RETURN | Kind::ATOMIC_NO_RETURN)
        && f.bundle(f.bundle_head(id)).nth(1).is_none()
        && result.is_none_or(|result| !inst.uses().any(|read| read.is(result)));
    match () {
        () if !is_plain_load => None,
        () if inst.is(Kind::BUFFER | Kind::IMAGE | Kind::FLAT) => Some(Unit::Vector),
        () => inst.is(Kind::SMEM).then_some(Unit::Scalar),
    }
}

/// Without one there is no clause, and no need to count registers.
fn has_run_of_loads(f: &Function, block: BlockId) -> bool {
    let mut last = None;
    f.top_level(block).filter(|&it| !f[it].is_debug() && !f[it].has(Trait::META)).any(|inst| {
        let unit = unit_of(f, inst);
        std::mem::replace(&mut last, unit) == unit && unit.is_some()
    })
}

struct Finder {
    live: LiveLanes,
    loads: Loads,
    longest: usize,
    most_sgprs: u32,
    most_vgprs: u32,
}

#[derive(Default)]
struct Clause {
    insts: Vec<InstId>,
    operands: Vec<Operand>,
    /// Nothing is freed within a clause, so this only grows.
    load: Load,
    written: Vec<(VReg, LaneMask)>,
}

impl Clause {
    fn starting_with(load: Load) -> Self {
        Self { load, ..Self::default() }
    }

    fn has_place_for(&self, f: &Function, inst: InstId) -> bool {
        let clashes = |new: &Operand, old: &Operand| {
            new.is_def() != old.is_def()
                && new.reg() == old.reg()
                && new.sub.lanes().overlaps(old.sub.lanes())
        };
        f[inst].operands.iter().all(|new| {
            !new.is_frame() && !new.is_tied() && !self.operands.iter().any(|old| clashes(new, old))
        })
    }

    fn count_results(&mut self, f: &Function, inst: InstId, live: &LiveLanes, start: Slot) {
        for (reg, def) in f[inst].defs().filter_map(|def| Some((def.virt()?, def))) {
            let Some(class) = f[reg].class() else { continue };
            let known = self.written.iter().rfind(|known| known.0 == reg);
            let held = known.map_or_else(|| live.at(reg, start), |known| known.1);
            let more = held | def.sub.lanes() & class.lanes();
            self.load.change(class, held, more);
            self.written.push((reg, more));
        }
    }
}

impl Finder {
    fn form_clauses(&self, f: &mut Cursor<'_>, block: BlockId) {
        let insts: Vec<_> = f.top_level(block).filter(|&inst| !f[inst].is_debug()).collect();
        // llc holds a clause's first load against the peak since the start of the last try.
        let (mut index, mut last_try) = (0, None);
        while index < insts.len() {
            let Some(unit) = unit_of(f, insts[index]) else {
                index += 1;
                continue;
            };
            let since = &insts[last_try.replace(index).unwrap_or(index)..index];
            let peak =
                since.iter().fold(Load::default(), |peak, &it| peak.max(self.peak_at(f, it)));
            let (clause, length, waves) = self.grow(f, &insts[index..], unit, peak);
            if clause.insts.len() > 1 {
                f.info.occupancy = Some(expected_waves(f).min(waves));
                self.keep_addresses(f, &clause);
            }
            index += length.max(1);
        }
    }

    fn peak_at(&self, f: &Function, inst: InstId) -> Load {
        let slot = self.live.slots.of(inst).base();
        let mut alone = Clause::starting_with(self.loads.before(slot));
        alone.count_results(f, inst, &self.live, slot);
        alone.load
    }

    /// Gives how many instructions it spans too, and the waves that it leaves.
    fn grow(
        &self,
        f: &Function,
        insts: &[InstId],
        unit: Unit,
        mut peak: Load,
    ) -> (Clause, usize, u32) {
        let start = self.live.slots.of(insts[0]).base();
        let mut clause = Clause::starting_with(self.loads.before(start));
        let (needed, mut length, mut waves) = (needed_waves(f, expected_waves(f)), 0, 0);
        for (index, &inst) in insts.iter().enumerate().filter(|&(_, &it)| !f[it].has(Trait::META)) {
            if clause.insts.len() >= self.longest
                || unit_of(f, inst) != Some(unit)
                || !clause.has_place_for(f, inst)
            {
                break;
            }
            clause.count_results(f, inst, &self.live, start);
            let load = clause.load.max(std::mem::take(&mut peak));
            if load.waves(&f.target) < needed
                || load.sgprs() > self.most_sgprs
                || load.vgprs(&f.target) > self.most_vgprs
            {
                break;
            }
            (length, waves) = (index + 1, load.waves(&f.target));
            clause.insts.push(inst);
            let named =
                f[inst].operands.iter().filter(|it| it.reg().is_some_and(|it| it != Reg::NONE));
            clause.operands.extend(named);
        }
        (clause, length, waves)
    }

    fn keep_addresses(&self, f: &mut Cursor<'_>, clause: &Clause) {
        let (first, last) = (clause.insts[0], clause.insts[clause.insts.len() - 1]);
        let (start, end) = (self.live.slots.of(first).base(), self.live.slots.of(last).dead());
        let reads = || clause.operands.iter().filter(|operand| operand.is_use());
        for reg in in_llcs_order(reads().filter_map(Operand::reg)).into_iter().filter_map(Reg::virt)
        {
            let ending = self.live.at(reg, start) & !self.live.at(reg, end);
            let parts = match f[reg].class() {
                Some(class) if self.live.groups(reg).len() > 1 => covering_parts(class, ending),
                _ if self.live.at(reg, end).is_empty() => vec![SubReg::WHOLE],
                _ => Vec::new(),
            };
            let flags = reads().filter(|read| read.is(reg)).map(|read| read.flags);
            let flags = flags.collect::<RegFlags>() & (RegFlags::IMPLICIT | RegFlags::UNDEF);
            let keep = |&part: &SubReg| Operand::read(reg).with_sub(part).with(flags);
            if !parts.is_empty() {
                let kill = NewInst::new(op::KILL).operands(parts.iter().map(keep)).location(None);
                f.because(KEEPS_ADDRESS.about(first)).insert(At::After(last), kill);
            }
        }
    }
}

/// Each register once, as llc's hash table has them.
fn in_llcs_order(regs: impl Iterator<Item = Reg> + Clone) -> Vec<Reg> {
    let mut table = vec![None; (regs.clone().count() / 2).next_power_of_two().max(64)];
    let (mask, mut late) = (table.len() - 1, Vec::new());
    for reg in regs {
        let number = match reg {
            Reg::Virt(reg) => reg.index(),
            Reg::Phys(reg) => reg.index(),
        };
        let mut places = (0..=mask).map(|step| (number * 37 + step * (step + 1) / 2) & mask);
        match places.find(|&place| table[place].is_none_or(|known| known == reg)) {
            Some(place) => table[place] = Some(reg),
            None if !late.contains(&reg) => late.push(reg),
            None => {}
        }
    }
    table.into_iter().flatten().chain(late).collect()
}
