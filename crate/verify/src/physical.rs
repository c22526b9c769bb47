//! Liveness of physical registers: within a block, from its list of live-ins.
//!
//! As in llc, a register may be read while any part of it is live.

use wavemir_analysis::UnitSet;
use wavemir_isa::{PhysReg, reg};
use wavemir_mir::{BlockId, Code, Diagnostic, Function, IdSet, InstId, Operand, Site};
use wavemir_target::convention;

use crate::report::Report;

pub struct Liveness {
    live: UnitSet,
    /// Callee-saved registers that the prologue does not save, which keep their values throughout.
    pristine: UnitSet,
    leaves_scc: IdSet<BlockId>,
    /// The operands of one instruction that start or end values.
    changes: Vec<Operand>,
}

impl Liveness {
    pub fn new(f: &Function) -> Self {
        Self {
            live: UnitSet::default(),
            pristine: convention::pristine(f),
            leaves_scc: IdSet::default(),
            changes: Vec::new(),
        }
    }

    pub fn enter(&mut self, report: &mut Report<'_>, block: BlockId) {
        let f = report.f;
        self.live.clone_from(&self.pristine);
        f[block].live_ins.iter().for_each(|live_in| self.live.insert(live_in.reg));
        let label = &f[block].label;
        let is_entered = f.entry() == Some(block) || label.is_landing_pad;
        if f.properties.no_phis || is_entered || label.is_inline_asm_target {
            return;
        }
        for live_in in &f[block].live_ins {
            if live_in.reg != reg::SCC && !report.is_reserved(live_in.reg) {
                let name = report.reg(live_in.reg);
                let text = format!("while there are PHIs, only the entry block may receive {name}");
                let diagnostic = Diagnostic::error(Code::AllocatableLiveIn, block, text);
                report.add(diagnostic.with_help("pass the value in a virtual register"));
            }
        }
    }

    /// Takes an instruction with those bundled after it: all read before any writes.
    pub fn step(&mut self, report: &mut Report<'_>, head: InstId) {
        let f = report.f;
        let mut changes = std::mem::take(&mut self.changes);
        for id in f.bundle(head).filter(|&id| !f[id].is_debug()) {
            for (index, operand) in f[id].operands.iter().enumerate() {
                let Some(reg) = operand.phys() else {
                    if operand.is_mask() {
                        changes.push(*operand);
                    }
                    continue;
                };
                if operand.reads_value() && !self.live.overlaps(reg) && !report.is_reserved(reg) {
                    self.check_dead_read(report, id.at(index), reg);
                }
                if operand.is_def() || ends_value(operand) {
                    changes.push(*operand);
                }
            }
        }
        for operand in &changes {
            match operand.phys() {
                Some(reg) if ends_value(operand) => self.live.remove(reg),
                Some(_) => {}
                None => self.apply_mask(f, operand),
            }
        }
        let written = changes.iter().filter(|operand| starts_value(operand));
        written.filter_map(|operand| operand.phys()).for_each(|reg| self.live.insert(reg));
        changes.clear();
        self.changes = changes;
    }

    fn apply_mask(&mut self, f: &Function, mask: &Operand) {
        let before = self.live.clone();
        let holder = |unit| PhysReg::from_units(unit, 2).or_else(|| PhysReg::from_units(unit, 1));
        for reg in before.units().filter_map(holder) {
            if self.live.overlaps(reg) && f.mask_clobbers(mask, reg) {
                self.live.remove(reg);
            }
        }
    }

    #[cold]
    fn check_dead_read(&mut self, report: &mut Report<'_>, site: Site, reg: PhysReg) {
        let f = report.f;
        let inputs = &f[site.inst].operands[f[site.inst].explicit_def_count()..];
        let mut wholes = inputs.iter().filter(|o| o.is_implicit()).filter_map(Operand::phys);
        // An implicit operand for a wider register answers for its parts.
        if wholes.any(|whole| whole != reg && whole.contains(reg)) {
            return;
        }
        match last_end(f, f.bundle_head(site.inst), reg) {
            Ok(end) => report.add(dead_read(report, site, reg, end)),
            Err(StillLive) => self.live.insert(reg),
        }
    }

    pub fn leave(&mut self, block: BlockId) {
        if self.live.overlaps(reg::SCC) {
            self.leaves_scc.insert(block);
        }
    }

    /// llc follows a live-in into the predecessors only if it has no aliases, which leaves SCC.
    pub fn finish(&self, report: &mut Report<'_>) {
        let f = report.f;
        for block in f.blocks().filter(|&block| f[block].is_live_in(reg::SCC)) {
            for from in f[block].preds().filter(|&from| !self.leaves_scc.contains(from)) {
                let (name, other) = (report.block(block), report.block(from));
                let text = format!("`$scc` is live into {name}, and not out of {other}");
                let diagnostic = Diagnostic::error(Code::LiveInNotLiveOut, block, text);
                report.add(diagnostic.with_related(from, "it is not live at the end of this"));
            }
        }
    }
}

fn ends_value(operand: &Operand) -> bool {
    operand.is_dead() || operand.is_kill() && operand.reads_value()
}

fn starts_value(operand: &Operand) -> bool {
    operand.is_def() && !operand.is_dead()
}

/// To llc, a tuple whose parts were killed one by one is still live.
struct StillLive;

/// The operand before `head` that ended the register's value, if that happened in this block.
fn last_end(f: &Function, head: InstId, reg: PhysReg) -> Result<Option<Site>, StillLive> {
    let mut tuples: Vec<PhysReg> = reg.sub_regs().filter(|part| part.dwords() > 1).collect();
    tuples.push(reg);
    let mut last = None;
    for bundle in f.backward_from(f[head].prev).filter(|&inst| !f[inst].is_bundled) {
        let members = f.bundle(bundle).filter(|&inst| !f[inst].is_debug());
        let sites = members.flat_map(|inst| f.sites(inst));
        let holds = |site: Site, part| f[site].phys().is_some_and(|own| own.contains(part));
        let mut writes = sites.clone().filter(|&site| starts_value(&f[site]));
        if writes.any(|site| tuples.iter().any(|&part| holds(site, part))) {
            return Err(StillLive);
        }
        for site in sites.filter(|&site| ends_value(&f[site]) || f[site].is_mask()) {
            if f[site].overlaps(reg) || f.mask_clobbers(&f[site], reg) {
                last.get_or_insert(site);
                tuples.retain(|&part| !holds(site, part) && !f.mask_clobbers(&f[site], part));
            }
        }
        if tuples.is_empty() {
            return Ok(last);
        }
    }
    let mut live_ins = f[f[head].block].live_ins.iter();
    match live_ins.any(|live_in| tuples.iter().any(|&part| live_in.reg.contains(part))) {
        true => Err(StillLive),
        false => Ok(last),
    }
}

fn dead_read(report: &Report<'_>, site: Site, reg: PhysReg, end: Option<Site>) -> Diagnostic {
    let (f, name) = (report.f, report.reg(reg));
    match end {
        Some(end) if f[end].is_mask() => {
            let text = format!("{name} is read after a call that does not preserve it");
            Diagnostic::error(Code::UseAfterCall, site, text).with_related(end.inst, "the call")
        }
        Some(end) => crate::virtuals::read_after_end(report, site, end),
        None => {
            let text = format!("{name} is read, and has no value here");
            let block = f[site.inst].block;
            let help = format!("if it arrives in {}, list it in `liveins:`", report.block(block));
            let diagnostic = Diagnostic::error(Code::UndefinedRegister, site, text).with_help(help);
            report.offer_undef(diagnostic, site)
        }
    }
}
