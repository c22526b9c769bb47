//! The machine verifier. An error is what llc refuses; a warning is a fault that llc misses.
//!
//! One walk over the instructions checks, in this order:
//! - `shape`: the count and kind of operands. Every other check, and every pass, relies on it.
//! - `registers`: classes, parts, ties and SSA.
//! - `standard`, `generic` and `gpu`: the rules of each family of opcodes.
//! - `physical` and `virtuals`: liveness within the block.
//!
//! Then come the rules between blocks: `cfg`, `calls` and the rest of `virtuals`.

pub mod audit;
mod calls;
mod cfg;
mod generic;
mod gpu;
mod header;
mod lints;
mod physical;
mod registers;
mod report;
mod shape;
mod standard;
mod virtuals;

use wavemir_analysis::UnitSet;
use wavemir_isa::{Trait, op};
use wavemir_mir::header::Properties;
use wavemir_mir::{BlockId, Diagnostic, Edits, Function, InstId};
use wavemir_target::convention;

use crate::report::Report;

/// A function with more errors than this gets a note in place of the rest. Likewise for warnings.
pub const MAX_REPORTS: usize = 200;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Checks {
    pub warnings: bool,
    /// Live intervals are alive, so reading lanes that have no definition is an error.
    pub live_intervals: bool,
    /// Nothing will look into the function, so one marked `failedISel` may have any shape.
    pub passes_through: bool,
}

/// Every fault of the function, in the order of its instructions, then those between blocks.
pub fn verify(f: &Function, checks: Checks) -> Vec<Diagnostic> {
    Verifier::default().verify(f, checks, &Edits::default())
}

/// All that the walk reads beyond the body.
#[derive(PartialEq)]
struct Rules {
    for_operands: OperandRules,
    live_intervals: bool,
    pristine: UnitSet,
    adjusts_stack: bool,
}

/// What `registers` and `lints` read of that. `shape` and `gpu` read nothing.
#[derive(PartialEq)]
struct OperandRules {
    warnings: bool,
    properties: Properties,
    reserved: UnitSet,
}

impl Rules {
    fn of(report: &Report<'_>) -> Self {
        let (f, Checks { warnings, live_intervals, .. }) = (report.f, report.checks);
        let (properties, reserved) = (f.properties.clone(), report.reserved().clone());
        Self {
            for_operands: OperandRules { warnings, properties, reserved },
            live_intervals,
            pristine: convention::pristine(f),
            adjusts_stack: f.frame.info.adjusts_stack,
        }
    }
}

/// Verifies one function again and again, as passes edit it.
#[derive(Default)]
pub struct Verifier {
    /// What the last verification went by, if it found no error.
    sound_under: Option<(Checks, Rules)>,
}

impl Verifier {
    /// `edits` are those since the last call. A warning that it gave may not be given again.
    pub fn verify(&mut self, f: &Function, checks: Checks, edits: &Edits) -> Vec<Diagnostic> {
        if edits.is_empty() && self.sound_under.as_ref().is_some_and(|last| last.0 == checks) {
            return Vec::new();
        }
        let mut report = Report::new(f, checks);
        let (rules, last) = (Rules::of(&report), self.sound_under.take().map(|last| last.1));
        let last = last.filter(|last| !last.for_operands.properties.failed_isel);
        header::check(&mut report);
        if f.properties.failed_isel {
            for inst in f.all_insts().filter(|_| !checks.passes_through) {
                shape::check(&mut report, inst);
            }
        } else if edits.touch_body() || last.as_ref() != Some(&rules) {
            let since = last.map(|last| Since {
                edits,
                has_new_rules: last.for_operands != rules.for_operands,
            });
            Walk::new(f, checks, since).run(&mut report);
        }
        self.sound_under = (report.error_count() == 0).then_some((checks, rules));
        report.finish()
    }
}

/// What has happened since the function was last found sound.
#[derive(Clone, Copy)]
struct Since<'a> {
    edits: &'a Edits,
    /// Whether the `OperandRules` differ.
    has_new_rules: bool,
}

/// What the checks remember from one instruction to the next.
struct Walk<'a> {
    since: Option<Since<'a>>,
    registers: registers::Registers,
    physical: physical::Liveness,
    virtuals: virtuals::Liveness,
    lints: Option<lints::Lints>,
    has_call_frames: bool,
    is_well_shaped: bool,
}

impl<'a> Walk<'a> {
    fn new(f: &Function, checks: Checks, since: Option<Since<'a>>) -> Self {
        Self {
            since,
            registers: registers::Registers::default(),
            physical: physical::Liveness::new(f),
            virtuals: virtuals::Liveness::new(f),
            lints: checks.warnings.then(|| lints::Lints::new(f)),
            has_call_frames: false,
            is_well_shaped: true,
        }
    }

    fn run(mut self, report: &mut Report<'_>) {
        let f = report.f;
        let mut edges = cfg::Edges::new(f);
        for block in f.blocks() {
            self.is_well_shaped = true;
            self.block(report, block);
            if self.is_well_shaped {
                edges.check(report, block);
            }
            if report.is_full() {
                return;
            }
        }
        if self.has_call_frames {
            calls::check_frames(report);
        }
        if f.properties.tracks_liveness {
            self.physical.finish(report);
            self.virtuals.finish(report);
        }
    }

    fn block(&mut self, report: &mut Report<'_>, block: BlockId) {
        let f = report.f;
        let tracks_liveness = f.properties.tracks_liveness;
        let mut order = cfg::Order::default();
        self.has_call_frames |= f[block].label.call_frame_size != 0;
        if tracks_liveness {
            self.physical.enter(report, block);
        }
        for inst in f.insts(block) {
            order.check(report, inst);
            self.inst(report, inst);
            if tracks_liveness && !f[inst].is_bundled {
                self.physical.step(report, inst);
                self.virtuals.step(report, inst);
            }
            if report.is_full() {
                return;
            }
        }
        if tracks_liveness {
            self.physical.leave(block);
        }
    }

    fn inst(&mut self, report: &mut Report<'_>, id: InstId) {
        let (inst, errors) = (&report.f[id], report.error_count());
        self.has_call_frames |= matches!(inst.opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN);
        // The rules of generic opcodes and of debug values look at other instructions too.
        let unedited = self.since.filter(|since| {
            !since.edits.affect(report.f, id) && !inst.has(Trait::GENERIC) && !inst.is_debug()
        });
        if unedited.is_some_and(|since| !since.has_new_rules) {
            return standard::check(report, id);
        }
        let is_well_shaped = unedited.is_some() || shape::check(report, id);
        self.registers.check(report, id);
        if !is_well_shaped {
            self.is_well_shaped = false;
            return;
        }
        standard::check(report, id);
        if inst.has(Trait::GENERIC) {
            generic::check(report, id);
        } else if unedited.is_none() && !inst.opcode.kind().is_empty() {
            gpu::check(report, id);
        }
        if let Some(lints) = self.lints.as_mut().filter(|_| errors == report.error_count()) {
            lints.check(report, id);
        }
    }
}
