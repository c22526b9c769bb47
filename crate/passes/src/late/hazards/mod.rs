//! `post-RA-hazard-rec`: mends each row of the table of hazards where the code meets it.

mod errata;
mod mends;
mod search;
pub mod sgprs;

use wavemir_isa::{Kind, op};
use wavemir_mir::{Cursor, InstId, Reason, Why};
use wavemir_target::hazards::clauses::{CLAUSES, Clause, REPLAYED, is_unseen, longest_run};
use wavemir_target::hazards::errata::{SHIFT_BY_LAST_VGPR, UsedRegisters, needs_export_priority};
use wavemir_target::hazards::matrix::NEIGHBOURS;
use wavemir_target::hazards::{Hazard, Mend, hazards_in, no_ops, passes};

use crate::{Context, Coverage, Flag, Needs, Outcome, Pass};
use search::{Search, Shortfall};

pub const PASS: Pass = Pass::new(
    "post-RA-hazard-rec",
    "Inserts no-ops and waits where the hardware does not wait for a result by itself.",
    run,
)
.needs(Needs::NO_VIRTUAL_VALUES)
.covers(Coverage::BEFORE_GFX1250)
.flags(&[&NO_OP_PADDING, &MFMA_PADDING]);

const NO_OP_PADDING: Flag = Flag::number(
    "amdgpu-snop-padding",
    "Leaves at least this many wait states before every instruction",
    0,
    0..=128,
);
pub(crate) const MFMA_PADDING: Flag = Flag::number(
    "amdgpu-mfma-padding-ratio",
    "Fills this percentage of an MFMA's passes with no-ops before the next MFMA",
    0,
    0..=100,
);

const PADDED: Reason =
    Reason::new("`-amdgpu-snop-padding` asks for wait states before every instruction.");

fn run(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    let used = UsedRegisters::of(c);
    let has_other_waves = c.info.occupancy.is_none_or(|waves| waves != 1);
    let mut mender = Mender {
        rows: hazards_in(c),
        clauses: CLAUSES.iter().filter(|clause| clause.gpus.include(&c.target)).collect(),
        search: Search::default(),
        issued: Vec::new(),
        longest_run: longest_run(c, &used),
        used,
        least_no_ops: context.flags.number(&NO_OP_PADDING),
        mfma_percentage: if has_other_waves { context.flags.number(&MFMA_PADDING) } else { 0 },
    };
    for block in c.blocks().collect::<Vec<_>>() {
        // What a mend puts after an instruction has its own turn.
        let mut next = c[block].first;
        while let Some(id) = next {
            mender.visit(c, id);
            next = c[id].next;
        }
    }
    Ok(())
}

/// For a later pass that has added code. Padding that was asked for is not repeated.
pub fn mend_again(c: &mut Cursor<'_>, context: &Context) -> Outcome {
    run(c, &Context::default())?;
    sgprs::run(c, context)
}

struct Mender {
    rows: Vec<&'static Hazard>,
    clauses: Vec<&'static Clause>,
    search: Search,
    /// The instructions since the last no-op, in layout order.
    issued: Vec<InstId>,
    longest_run: usize,
    used: UsedRegisters,
    least_no_ops: u32,
    mfma_percentage: u32,
}

impl Mender {
    fn visit(&mut self, c: &mut Cursor<'_>, id: InstId) {
        let mut pause = (if c[id].is_bundled { 0 } else { self.least_no_ops }, Why::from(&PADDED));
        if c[id].opcode != op::BUNDLE {
            // As in llc, what the other mends insert does not count towards the wait states.
            pause = self.missing_wait_states(c, id).filter(|m| m.0 >= pause.0).unwrap_or(pause);
            self.mend_otherwise(c, id);
        }
        if let (count @ 1.., why) = pause {
            for no_op in no_ops(c, id, count) {
                mends::insert_before(&mut c.because(why), id, no_op);
            }
            self.issued.clear();
        }
        if !is_unseen(&c[id]) {
            self.issued.push(id);
        }
    }

    /// The most that any rule lacks before the instruction.
    fn missing_wait_states(&mut self, c: &Cursor<'_>, id: InstId) -> Option<(u32, Why)> {
        let recent = &self.issued[self.issued.len().saturating_sub(self.longest_run)..];
        let spoiled = self.clauses.iter().find_map(|clause| clause.spoiled_by(c, recent, &c[id]));
        let mut longest = spoiled.map(|start| (1, REPLAYED.about(start)));
        let mut keep_longest = |count: u32, why: Why| {
            if count > longest.map_or(0, |(most, _)| most) {
                longest = Some((count, why));
            }
        };
        for &row in self.rows.iter().filter(|row| matches!(row.mend, Mend::NoOps)) {
            if let Some(Shortfall { first, missing, .. }) = self.search.worst(c, row, id) {
                keep_longest(missing, row.reason.about(first));
            }
        }
        if self.mfma_percentage > 0
            && let Some(Shortfall { first, elapsed, .. }) = self.search.worst(c, &NEIGHBOURS, id)
        {
            let wanted = passes(&c.target, &c[first]) * self.mfma_percentage / 100;
            keep_longest(wanted.saturating_sub(elapsed), NEIGHBOURS.reason.about(first));
        }
        longest
    }

    fn mend_otherwise(&mut self, c: &mut Cursor<'_>, id: InstId) {
        for index in 0..self.rows.len() {
            let row = self.rows[index];
            if !matches!(row.mend, Mend::NoOps) && (row.then)(&c[id]) {
                let shortfall = self.search.worst(c, row, id);
                let inserted = mends::apply(c, row, id, shortfall);
                // A move that mends one hazard can meet another.
                if let Some(vector) = inserted.filter(|&new| c[new].opcode == op::V_MOV_B32_e32) {
                    self.mend_otherwise(c, vector);
                }
            }
        }
        if c[id].is(Kind::VALU) && SHIFT_BY_LAST_VGPR.gpus.include(&c.target) {
            errata::move_shift_amount(self, c, id);
        }
        if needs_export_priority(c) {
            errata::keep_export_priority(c, id);
        }
    }
}
