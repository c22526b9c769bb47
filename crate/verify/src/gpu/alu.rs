//! Arithmetic: the constant bus, literals, and opcodes with rules of their own.

use smallvec::SmallVec;
use wavemir_isa::{Kind, OpName, Trait, feature, op, reg};
use wavemir_mir::{Code, Diagnostic, InstId, Operand, Site};
use wavemir_target::constants::is_inline_at;
use wavemir_target::legal::uses_constant_bus;

use super::{class_of, named};
use crate::report::{Report, counted};
use crate::shape::expect;

const ABSOLUTE_VALUE: i64 = 2;

pub fn check_vector(report: &mut Report<'_>, id: InstId) {
    let f = report.f;
    check_bus(report, id);
    match f[id].opcode {
        op::V_DIV_SCALE_F32_e64 | op::V_DIV_SCALE_F64_e64 => check_div_scale(report, id),
        op::V_MOVRELS_B32_e32 | op::V_MOVRELS_B32_e64 => check_indexed_move(report, id, false),
        op::V_MOVRELD_B32_e32 | op::V_MOVRELD_B32_e64 => check_indexed_move(report, id, true),
        op::V_ACCVGPR_WRITE_B32_e64
            if !f.target.has(feature::GFX90A_INSTS)
                && class_of(f, &f[id].source()).is_some_and(|class| class.is_sgpr()) =>
        {
            let text = "before gfx90a, an SGPR reaches an AGPR only through a VGPR";
            report.error(Code::AgprOperand, id.source(), text);
        }
        _ => {}
    }
}

fn check_bus(report: &mut Report<'_>, id: InstId) {
    use OpName::*;
    let (f, inst) = (report.f, &report.f[id]);
    let is_write_lane = inst.opcode == op::V_WRITELANE_B32;
    let mut reads = SmallVec::<[Site; 6]>::new();
    let mut literal = None;
    for (index, info) in inst.opcode.operands().enumerate() {
        let (site, operand) = (id.at(index), &inst[index]);
        let is_on_bus = match info.name() {
            Some(Imm) => true,
            Some(Src0 | Src1 | Src2 | Src0X | Vsrc1X | Src0Y | Vsrc1Y) => {
                !operand.is_frame() && uses_constant_bus(f, operand, info)
            }
            _ => false,
        };
        // Writing a lane selects it through M0 or a constant, neither of which takes the bus.
        if !is_on_bus || is_write_lane && (!operand.is_reg() || operand.is(reg::M0)) {
            continue;
        }
        if let Some(reg) = operand.reg() {
            if !reads.iter().any(|&read| f[read].is(reg)) {
                reads.push(site);
            }
        } else if let Some(first) = literal {
            check_second_literal(report, first, site);
        } else {
            literal = Some(site);
            reads.push(site);
        }
    }
    if reads.is_empty() {
        return;
    }
    let is_scalar = |operand: &Operand| {
        let regs = [reg::VCC, reg::VCC_LO, reg::VCC_HI, reg::M0, reg::FLAT_SCR];
        operand.is_use() && operand.phys().is_some_and(|reg| regs.contains(&reg))
    };
    let implicit = (inst.explicit_count()..inst.operands.len()).find(|&i| is_scalar(&inst[i]));
    if let Some(index) = implicit.filter(|_| !is_write_lane)
        && !reads.iter().any(|&read| f[read].reg().is_some_and(|reg| inst[index].overlaps(reg)))
    {
        // It cannot be moved to a VGPR, so it is not the one to blame.
        reads.insert(0, id.at(index));
    }
    let limit = f.target.constant_bus_limit(inst.opcode);
    if reads.len() > limit {
        report.add(crowded_bus(report, &reads, limit));
    } else if let Some(site) = literal
        && inst.is(Kind::VOP3)
        && !f.target.has(feature::VOP3_LITERAL)
    {
        let text = format!("{} is a literal, which VOP3 has only from gfx10", report.operand(site));
        let diagnostic = Diagnostic::error(Code::Literal, site, text);
        report.add(diagnostic.with_help("move it into a register first, or use the `_e32` form"));
    }
}

#[cold]
fn crowded_bus(report: &Report<'_>, reads: &[Site], limit: usize) -> Diagnostic {
    let opcode = report.f[reads[0].inst].opcode;
    let (allowed, count) = (counted(limit, "scalar value"), reads.len());
    let text = format!("{opcode} can read {allowed} on this GPU, and here it reads {count}");
    let mut diagnostic = Diagnostic::error(Code::ConstantBus, reads[limit], text)
        .with_help("SGPRs and literals share the constant bus: move one into a VGPR first");
    for &read in &reads[..limit] {
        diagnostic = diagnostic.with_related(read, "this is on the bus already");
    }
    diagnostic
}

fn check_second_literal(report: &mut Report<'_>, first: Site, second: Site) {
    if !report.f[first].is_identical_to(&report.f[second]) {
        let text = "an instruction has room for one literal, and this is a second";
        let diagnostic = Diagnostic::error(Code::Literal, second, text);
        report.add(diagnostic.with_related(first, "the first literal"));
    }
}

fn check_div_scale(report: &mut Report<'_>, id: InstId) {
    use OpName::*;
    let (f, inst) = (report.f, &report.f[id]);
    let sources = [Src0, Src1, Src2].map(|name| inst.named(name).and_then(Operand::reg));
    if let ([Some(scaled), Some(a), Some(b)], Some(site)) = (sources, named(f, id, Src0))
        && scaled != a
        && scaled != b
    {
        report.error(Code::DivScale, site, "`src0` must be the same register as `src1` or `src2`");
    }
    for name in [Src0Modifiers, Src1Modifiers, Src2Modifiers] {
        if let Some(site) = named(f, id, name)
            && f[site].imm().is_some_and(|modifiers| modifiers & ABSOLUTE_VALUE != 0)
        {
            report.error(Code::DivScale, site, "this encoding has no room for an absolute value");
        }
    }
}

/// A move indexed by M0 names the first element, and the whole vector as implicit operands.
fn check_indexed_move(report: &mut Report<'_>, id: InstId, writes: bool) {
    let (f, inst) = (report.f, &report.f[id]);
    // Machine code does not say how long the vector is.
    if f.lifted.is_some() {
        return;
    }
    let first_extra = inst.opcode.declared_operand_count();
    let vector = first_extra + usize::from(writes);
    let name = if writes { OpName::Vdst } else { OpName::Src0 };
    let Some(element) = named(f, id, name) else { return };
    let holds_element = |whole: &Operand| match (whole.phys(), f[element].phys()) {
        (Some(whole), Some(part)) => whole != part && whole.contains(part),
        _ => whole.reg() == f[element].reg() && f[element].sub.is_part(),
    };
    match inst.operands.get(vector) {
        Some(whole) if writes && whole.tied_to() != Some(first_extra) => {
            let text = "the vector's implicit use must be tied to its implicit definition";
            report.error(Code::IndexedMove, id.at(vector), text);
        }
        Some(whole) if whole.is_use() && holds_element(whole) => {}
        _ => {
            let name = report.operand(element);
            let text = format!("the vector that holds {name} must follow as an implicit operand");
            report.error(Code::IndexedMove, element, text);
        }
    }
}

pub fn check_scalar(report: &mut Report<'_>, id: InstId) {
    let f = report.f;
    if f[id].is(Kind::SOP2 | Kind::SOPC) {
        let is_literal = |&site: &Site| {
            !f[site].is_reg()
                && !f[site].is_frame()
                && !is_inline_at(&f.target, &f[id], site.index, &f[site])
        };
        let literal = |name| named(f, id, name).filter(is_literal);
        if let Some(second) = literal(OpName::Src1)
            && let Some(first) = literal(OpName::Src0)
        {
            check_second_literal(report, first, second);
        }
    } else if f[id].is(Kind::SOPK)
        && let Some(site) = named(f, id, OpName::Simm16)
    {
        check_short_immediate(report, site);
    }
}

fn check_short_immediate(report: &mut Report<'_>, site: Site) {
    let (inst, operand) = (&report.f[site.inst], &report.f[site]);
    let range = match inst.opcode {
        op::S_CMPK_EQ_U32 | op::S_CMPK_LG_U32 | op::S_CMPK_GT_U32 | op::S_CMPK_GE_U32 => 0..=0xffff,
        op::S_CMPK_LT_U32 | op::S_CMPK_LE_U32 => 0..=0xffff,
        op::S_GETREG_B32 | op::S_GETREG_B32_const => 0..=0xffff,
        _ => -0x8000..=0x7fff,
    };
    if inst.has(Trait::BRANCH) {
        if operand.block().is_none() {
            expect(report, site, "a block");
        }
    } else if let Some(value) = operand.imm().filter(|value| !range.contains(value)) {
        let (role, (min, max)) = (report.role(site), range.into_inner());
        report.error(
            Code::ImmediateRange,
            site,
            format!("{value} does not fit {role}: {min} to {max}"),
        );
    }
}
