//! What a step of allocation comes to: the budget, where the pressure passes it, and what was spilt.
//!
//! It reads only the function before and after, so it serves llc's dumps too. Our own passes add
//! remarks on single values and copies.

use std::ops::Range;

use wavemir_analysis::{LiveParts, Pressure};
use wavemir_isa::Kind;
use wavemir_mir::{Function, Inst, InstId, SideTable, print};
use wavemir_target::budget::Budget;
use wavemir_target::classes::is_sgpr_operand;

use super::{Session, occupancy, scheduling};
use crate::Error;
use crate::report::Remark;

pub fn is_allocator(pass: &str) -> bool {
    pass.starts_with("greedy") || pass.starts_with("regallocfast")
}

/// Whether it stores a register in its stack slot, or loads it.
pub fn is_spill(inst: &Inst) -> bool {
    inst.is(Kind::SPILL) && inst.operands.iter().any(|operand| operand.is_frame())
}

/// The pressure in a function, with a row for each label and each instruction.
pub struct Rows {
    /// For a label, the block's first.
    pub insts: Vec<Option<InstId>>,
    pub blocks: Vec<Range<usize>>,
    pub pressure: Pressure,
}

impl Rows {
    pub fn of(f: &Function) -> Self {
        let (mut label_rows, mut inst_rows) = (SideTable::default(), SideTable::default());
        let (mut insts, mut blocks) = (Vec::new(), Vec::new());
        for block in f.blocks() {
            let start = insts.len();
            label_rows[block] = start as u32;
            insts.push(f[block].first);
            for inst in f.insts(block) {
                inst_rows[inst] = insts.len() as u32;
                insts.push(Some(inst));
            }
            blocks.push(start..insts.len());
        }
        let pressure = Pressure::of(&LiveParts::new(f, &label_rows, &inst_rows, insts.len()));
        Self { insts, blocks, pressure }
    }
}

impl Session {
    /// What a step comes to as a whole. It is empty but for the allocator, the coalescer and the scheduler before allocation.
    pub fn summary(&mut self, step: usize) -> Result<Vec<Remark>, Error> {
        self.check_step(step)?;
        let pass = self.report.timelines[0].steps[step].pass.clone();
        let changes = self.changes(step)?;
        let listing = if pass == scheduling::PASS { &changes.after } else { &changes.before };
        let lineages: Vec<u32> = listing.insts.iter().copied().filter(|&it| it != 0).collect();
        let shown = self.functions(step)?;
        Ok(shown
            .before
            .map_or(Vec::new(), |before| remarks(&pass, before, shown.function, &lineages)))
    }
}

/// `lineages` are those of the instructions before, or for the scheduler after, if they are known.
pub fn remarks(pass: &str, before: &Function, after: &Function, lineages: &[u32]) -> Vec<Remark> {
    let (mut all, numbered) = match pass {
        scheduling::PASS => (scheduling::summary(before, after), after),
        _ if is_allocator(pass) => (budgets(pass, before, after), before),
        _ => (Vec::new(), before),
    };
    all.extend(after.remarks.iter().map(|(inst, text)| (Some(*inst), text.clone())));
    let mut positions = SideTable::<InstId, Option<usize>>::default();
    numbered.all_insts().enumerate().for_each(|(nth, inst)| positions[inst] = Some(nth));
    // The coalescer speaks of the registers that it has made.
    let named = if is_allocator(pass) { before } else { after };
    let remark = |(inst, text): (Option<InstId>, String)| {
        let inst = inst.filter(|&inst| positions[inst].is_some());
        Remark {
            text,
            inst: inst.and_then(|inst| lineages.get(positions[inst]?).copied()),
            instruction: inst.map(|inst| print::inst(named, inst)),
        }
    };
    all.into_iter().map(remark).collect()
}

/// For the register files that the step has spilt from, or else those that its name says it is for.
fn budgets(pass: &str, before: &Function, after: &Function) -> Vec<(Option<InstId>, String)> {
    let Rows { insts: rows, pressure, .. } = Rows::of(before);
    let budget = Budget::of(before);
    let mut found = Vec::new();
    for (is_scalar, counts) in [(true, pressure.sgprs), (false, pressure.vgprs)] {
        let accesses = |f: &Function, is_store: bool| {
            let all = f.all_insts().map(|inst| &f[inst]).filter(|it| is_spill(it));
            all.filter(|it| it[0].is_use() == is_store && is_sgpr_operand(f, &it[0]) == is_scalar)
                .count()
        };
        let [stores, loads] =
            [true, false].map(|it| accesses(after, it).saturating_sub(accesses(before, it)));
        let is_named =
            !pass.contains('<') || pass.ends_with(if is_scalar { "<sgpr>" } else { "<vgpr>" });
        if stores + loads == 0 && (!is_named || counts.iter().all(|&count| count == 0)) {
            continue;
        }
        let (limit, peak) = (
            if is_scalar { budget.sgprs } else { budget.vgprs + budget.agprs },
            counts.iter().copied().max().unwrap_or(0),
        );
        let outcome = match (stores + loads, is_scalar) {
            (0, _) => "This step keeps none of them in a stack slot.".to_owned(),
            (_, true) => format!(
                "This step adds {} and {} of SGPRs.",
                counted(stores, "store"),
                counted(loads, "load")
            ),
            (_, false) => format!(
                "This step adds {} and {} of vector registers.",
                counted(stores, "store"),
                counted(loads, "load")
            ),
        };
        let budget = occupancy::budget_sentence(before, is_scalar);
        let place =
            |count: u32| counts.iter().position(|&it| it >= count).and_then(|row| rows[row]);
        found.push((
            place(peak),
            format!(
                "{budget} The most that are live at once is {peak}, at this instruction. {outcome}"
            ),
        ));
        let vgprs = Budget::of(before).vgprs;
        if peak > limit {
            let text = format!("More than {limit} are first live at this instruction.");
            found.push((place(limit + 1), text));
        } else if !is_scalar && peak > vgprs {
            let text = format!(
                "More than {vgprs} are first live at this instruction. The rest must be in AGPRs, which only some instructions take."
            );
            found.push((place(vgprs + 1), text));
        } else if stores + loads > 0 {
            let calls = if before.frame.info.has_calls {
                " A call leaves only some of them as they were."
            } else {
                ""
            };
            let text = format!(
                "So no single place is over the budget. But a value needs one register for all its life, a tuple needs neighbours, and some may be reserved.{calls}"
            );
            found.push((None, text));
        }
    }
    found
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
