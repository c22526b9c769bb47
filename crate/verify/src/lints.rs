//! Faults of one instruction that llc's verifier lets through.

use rustc_hash::FxHashSet;
use wavemir_isa::encoding::Chip;
use wavemir_isa::{Kind, LaneMask, OpName, Opcode, Trait, op};
use wavemir_mir::{Code, Diagnostic, Function, InstId, Operand};

use crate::report::Report;

pub struct Lints {
    chip: Option<&'static Chip>,
    /// The opcodes that the GPU was found to have.
    present: FxHashSet<Opcode>,
}

impl Lints {
    pub fn new(f: &Function) -> Self {
        Self { chip: f.target.chip(), present: FxHashSet::default() }
    }

    pub fn check(&mut self, report: &mut Report<'_>, id: InstId) {
        let inst = &report.f[id];
        if !report.wants_warnings() {
            return;
        }
        if inst.opcode == op::REG_SEQUENCE {
            check_sequence(report, id);
        }
        if inst.opcode.kind().is_empty() {
            return;
        }
        if !inst.extra_operands().is_empty() {
            check_implicit_operands(report, id);
        }
        if inst.has(Trait::SCALAR_LOAD) && report.f.target.may_use_xnack() {
            check_replay(report, id);
        }
        if let Some(chip) = self.chip
            && (self.present.contains(&inst.opcode) || self.check_opcode(report, id, chip))
        {
            check_immediates(report, id);
        }
    }

    /// Gives whether it passes.
    fn check_opcode(&mut self, report: &mut Report<'_>, id: InstId, chip: &Chip) -> bool {
        let (f, inst) = (report.f, &report.f[id]);
        if chip.has_opcode(&f.target, inst.opcode) {
            self.present.insert(inst.opcode);
            return true;
        }
        // Selection picks a short add with a carry on any GPU, and `finalize-isel` then widens it.
        let is_provisional =
            inst.is(Kind::VOP2) && inst.has(Trait::CUSTOM_INSERTER) && f.properties.is_ssa;
        if !is_provisional {
            let text = format!("{} has no {}", chip.name, inst.opcode);
            let diagnostic = Diagnostic::warning(Code::MissingOpcode, id, text);
            report.add(diagnostic.with_help("llc finds this out only when it emits code"));
        }
        is_provisional
    }
}

/// A load that crosses a page can fault after it has written a part, and XNACK then runs it again.
fn check_replay(report: &mut Report<'_>, id: InstId) {
    let inst = &report.f[id];
    let ([access], Some(result)) = (&inst.memory[..], inst.result_if_any()) else { return };
    let may_cross = access.bytes().is_some_and(|bytes| bytes > 4 && access.align() < bytes);
    let is_open =
        result.virt().is_some() && !result.is_early_clobber() && report.f.properties.is_ssa;
    if may_cross && is_open {
        let text = format!(
            "XNACK may replay this load, which is not aligned to its size, and {} may get the register of its address",
            report.operand(id.result())
        );
        let help = "use the `_ec` form, whose result is an early clobber";
        report.add(Diagnostic::warning(Code::ReplayedLoad, id.result(), text).with_help(help));
    }
}

fn check_sequence(report: &mut Report<'_>, id: InstId) {
    let inst = &report.f[id];
    let class = inst.result_vreg().and_then(|reg| report.f[reg].class());
    let pieces = report.f.pieces(id);
    let mut filled = LaneMask::NONE;
    for piece in pieces.clone() {
        let (sub, lanes) = (piece.part, piece.part.lanes());
        if let Some(class) = class.filter(|class| !class.lanes().contains(lanes)) {
            let text = format!("`{sub}` lies outside the result, which is a `{class}`");
            return report.add(Diagnostic::warning(Code::SequenceRange, piece.part_site(), text));
        }
        if filled.overlaps(lanes)
            && let Some(other) = pieces.clone().find(|other| other.part.lanes().overlaps(lanes))
        {
            let text = format!("`{sub}` overlaps `{}`, so two inputs claim a lane", other.part);
            let diagnostic = Diagnostic::warning(Code::SequenceOverlap, piece.part_site(), text);
            return report.add(diagnostic.with_related(other.part_site(), "the earlier input"));
        }
        filled |= lanes;
    }
}

/// Looks for a repeat of an operand that the opcode itself declares.
fn check_implicit_operands(report: &mut Report<'_>, id: InstId) {
    let inst = &report.f[id];
    if repeats_on_purpose(report.f, id) {
        return;
    }
    let is_declared = |operand: &Operand| match operand.is_def() {
        true => inst.opcode.implicit_defs().any(|reg| operand.overlaps(reg)),
        false => inst.opcode.implicit_uses().any(|reg| operand.overlaps(reg)),
    };
    let start = inst.explicit_count();
    for index in (start..inst.operands.len()).filter(|&index| is_declared(&inst[index])) {
        if let Some(first) = (start..index).find(|&i| inst[i].is_identical_to(&inst[index])) {
            let site = id.at(index);
            let text = format!("{} is an implicit operand twice", report.operand(site));
            let diagnostic = Diagnostic::warning(Code::DuplicateImplicit, site, text)
                .with_related(id.at(first), "the first one")
                .with_fix("Remove the second", site, "");
            return report.add(diagnostic);
        }
    }
}

/// In llc's output, a move or swap made from a COPY, a dual instruction and an untied matrix instruction
/// inherit the implicit operands of what they were made from. A call lists its arguments.
fn repeats_on_purpose(f: &Function, id: InstId) -> bool {
    let is_move = matches!(
        f[id].opcode,
        op::V_MOV_B32_e32
            | op::V_MOV_B64_e32
            | op::V_MOV_B64_PSEUDO
            | op::V_PK_MOV_B32
            | op::AV_MOV_B32_IMM_PSEUDO
            | op::AV_MOV_B64_IMM_PSEUDO
            | op::V_MOV_B16_t16_e32
            | op::V_MOV_B16_t16_e64
            | op::V_ACCVGPR_READ_B32_e64
            | op::V_ACCVGPR_WRITE_B32_e64
            | op::V_ACCVGPR_MOV_B32
            | op::V_SWAP_B32
            | op::V_SWAP_B16
    );
    is_move
        || f[id].has(Trait::CALL | Trait::RETURN)
        || f[id].is(Kind::MAI | Kind::WMMA | Kind::SWMMAC)
        || f[id].opcode.has_operand(OpName::Src0X)
}

fn check_immediates(report: &mut Report<'_>, id: InstId) {
    let inst = &report.f[id];
    for (index, operand) in inst.explicit().iter().enumerate() {
        if let Some(value) = operand.imm().filter(|&value| value != 0)
            && let Some(range) = report.f.target.field_range(inst.opcode, index)
            && !range.contains(value)
        {
            let (site, (min, max)) = (id.at(index), (range.min, range.max));
            let text = format!("{value} does not fit {}: {min} to {max}", report.role(site));
            let diagnostic = Diagnostic::warning(Code::ImmediateRange, site, text);
            report.add(diagnostic.with_help("llc silently encodes only its low bits"));
        }
    }
}
