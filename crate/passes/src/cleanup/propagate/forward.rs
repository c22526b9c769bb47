//! Reads a copy's source in place of its result, and erases copies that repeat or that nothing reads.

use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, RegClass, RegFile, Target, feature, reg};
use wavemir_mir::{BlockId, Cursor, Function, InstId, Operand, Reason, Reg, RegFlags, Site, Sweep};
use wavemir_target::Reserved;

use super::copies::{Copies, Record};
use super::{accepts, is_exchangeable};

const FORWARDED: Reason = Reason::new("It read a copy, and {new} still has the original.")
    .removes(
        RegFlags::RENAMABLE,
        "The operand now shares a register with a copy's source, so it cannot be renamed alone.",
    )
    .adds(RegFlags::UNDEF, "It now reads the source of a copy, which has no value.");
const READ_LATER: Reason = Reason::FLAGS.removes(
    RegFlags::KILL,
    "A later reader of a copy now reads its source, so that value lives longer.",
);
const REPEATED: Reason =
    Reason::new("After {related}, both registers have this value already.").overriding();
const SERVES_AGAIN: Reason = Reason::FLAGS
    .removes(
        RegFlags::KILL,
        "A later copy that would have set some of {reg} again is gone, so this value lives on.",
    )
    .removes(RegFlags::UNDEF, "This copy now stands for a later one too, which read a value.");
const UNREAD: Reason = Reason::new("Nothing reads the copy's result any more.").overriding();
const LOSES_LOCATION: Reason = Reason::new("The copy that gave the register this value is gone.");

/// What is known of a copy besides its record.
struct State {
    is_needed: bool,
    /// EXEC changed while its result was there, so a later write may cover other lanes.
    may_show_through: bool,
    /// The kills of its source have been cleared up to here.
    cleared_to: InstId,
    debug_reads: Vec<Site>,
}

struct Walk<'a> {
    reserved: &'a Reserved,
    copies: Copies,
    states: Vec<State>,
    /// The copies to vector registers from here on have seen no write of EXEC.
    first_under_exec: usize,
}

pub fn propagate(f: &mut Cursor<'_>, block: BlockId, reserved: &Reserved) {
    let mut walk =
        Walk { reserved, copies: Copies::default(), states: Vec::new(), first_under_exec: 0 };
    let mut sweep = Sweep::within(f, block);
    while let Some(inst) = sweep.next(f) {
        if !walk.erase_repeat(f, inst) {
            walk.visit(f, inst);
        }
    }
    if f[block].successors.is_empty() || f.properties.tracks_liveness {
        for live_in in f[block].succs().flat_map(|next| &f[next].live_ins) {
            walk.read(live_in.reg.units_in(live_in.lanes));
        }
        let is_last = f[block].successors.is_empty();
        let operands = f.insts(block).filter(|_| is_last).flat_map(|inst| f[inst].uses());
        let read: UnitSet = operands.filter_map(Operand::phys).collect();
        for (record, state) in walk.copies.records.iter().zip(&walk.states) {
            let shows = state.may_show_through && (!is_last || read.overlaps(record.result));
            if !state.is_needed && !shows {
                f.because(&UNREAD).erase(record.inst);
                for &site in &state.debug_reads {
                    f.because(&LOSES_LOCATION).set_operand(site, Operand::read(Reg::NONE));
                }
            }
        }
    }
}

impl Walk<'_> {
    fn read(&mut self, units: impl Iterator<Item = usize>) {
        self.copies.writers(units).for_each(|index| self.states[index].is_needed = true);
    }

    fn erase_repeat(&mut self, f: &mut Cursor<'_>, inst: InstId) -> bool {
        let Some(Record { result, source, .. }) = Record::of(f, inst) else { return false };
        if self.reserved.contains(result) || self.reserved.contains(source) || f[inst].is_bundled {
            return false;
        }
        let earlier = [(result, source), (source, result)].into_iter().find_map(|(from, to)| {
            let earlier = &self.copies.records[self.copies.with_result(to)?];
            let is_same = origin(earlier, to) == Some(from) && !f[earlier.inst].result().is_dead();
            is_same.then_some(earlier.inst)
        });
        let Some(earlier) = earlier else { return false };
        let between: Vec<_> = f.forward_from(Some(earlier)).take_while(|&it| it != inst).collect();
        between.into_iter().for_each(|it| f.because(&SERVES_AGAIN).clear_kills_in(it, result));
        if !f[inst].source().is_undef() {
            f.because(&SERVES_AGAIN).set_flag(earlier.source(), RegFlags::UNDEF, false);
        }
        f.because(REPEATED.about(earlier)).erase(inst);
        true
    }

    fn visit(&mut self, f: &mut Cursor<'_>, inst: InstId) {
        for early in f[inst].operands.iter().filter(|operand| operand.is_early_clobber()) {
            let Some(reg) = early.phys() else { continue };
            if early.is_tied() {
                self.read(reg.units());
            }
            self.copies.overwrite(reg);
        }
        for site in f.sites(inst) {
            if f[site].is_use() && is_exchangeable(f, site) && !f[inst].is_bundled {
                self.forward(f, site);
            }
        }
        for site in f.sites(inst).filter(|&site| f[site].is_use() && f[site].reads_value()) {
            let units = f[site].phys().map_or(0..0, PhysReg::units);
            match f[site].is_debug() {
                true => {
                    self.copies.writers(units).for_each(|it| self.states[it].debug_reads.push(site))
                }
                false => self.read(units),
            }
        }
        for operand in &f[inst].operands {
            if operand.is_mask() {
                self.copies.pass_call(f, operand);
            } else if let Some(reg) =
                operand.phys().filter(|it| operand.is_def() && !it.is_constant())
            {
                self.copies.end_neighbours(reg);
                self.copies.overwrite(reg);
                if reg.overlaps(reg::EXEC) {
                    self.pass_exec_write();
                }
            }
        }
        if let Some(record) = Record::of(f, inst) {
            let is_needed = self.reserved.contains(record.result) || f[inst].is_bundled;
            self.states.push(State {
                is_needed,
                may_show_through: false,
                cleared_to: inst,
                debug_reads: Vec::new(),
            });
            self.copies.add(record);
        }
    }

    fn pass_exec_write(&mut self) {
        for index in self.first_under_exec..self.states.len() {
            let record = &self.copies.records[index];
            let is_there = self.copies.writers(record.result.units()).any(|it| it == index);
            self.states[index].may_show_through |= record.is_by_lane() && is_there;
        }
        self.first_under_exec = self.states.len();
        self.copies.end_where(Record::is_by_lane);
    }

    fn forward(&mut self, f: &mut Cursor<'_>, site: Site) -> Option<()> {
        let (reader, named) = (site.inst, f[site].phys()?);
        let index = self.copies.with_result(named)?;
        let record = &self.copies.records[index];
        let (source, original) = (record.source, origin(record, named)?);
        if self.reserved.contains(source) && !source.is_constant() {
            return None;
        }
        let fits = accepts(f, site, source).unwrap_or_else(|| suits_copy(f, record, reader));
        let splits_source =
            f[reader].is_copy() && f[reader].writes(source) && !f[reader].result().is(source);
        if !fits || splits_source {
            return None;
        }
        let is_undef = f[record.inst].source().is_undef();
        let forwarded = f[site]
            .with_reg(original)
            .without(RegFlags::RENAMABLE)
            .with_if(RegFlags::UNDEF, is_undef);
        f.because(&FORWARDED).set_operand(site, forwarded);
        let first = std::mem::replace(&mut self.states[index].cleared_to, reader);
        let between: Vec<_> = f.forward_from(Some(first)).take_while(|&it| it != reader).collect();
        for inst in between.into_iter().chain([reader]) {
            f.because(&READ_LATER).clear_kills_in(inst, source);
        }
        Some(())
    }
}

/// The part of a copy's source that went to this part of its result.
fn origin(record: &Record, part: PhysReg) -> Option<PhysReg> {
    if part == record.result {
        return Some(record.source);
    }
    record.source.sub_reg(record.result.sub_index(part)?)
}

/// A copy may read another source if some class has both its sides, and it does not come to need a
/// register in between.
fn suits_copy(f: &Function, earlier: &Record, reader: InstId) -> bool {
    let Some(result) =
        f[reader].result_if_any().and_then(|it| it.phys()).filter(|_| f[reader].is_copy())
    else {
        return false;
    };
    let source = earlier.source;
    let mut classes = RegClass::all().filter(|class| class.bits() == source.bits());
    classes.any(|class| class.contains(source) && class.contains(result))
        && (!is_indirect(&f.target, source, result)
            || is_indirect(&f.target, source, earlier.result))
}

/// gfx908 has no move between AGPRs.
fn is_indirect(target: &Target, source: PhysReg, result: PhysReg) -> bool {
    [source, result].iter().all(|reg| reg.file() == RegFile::Agpr)
        && !target.has(feature::GFX90A_INSTS)
}
