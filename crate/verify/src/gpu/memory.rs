//! Memory instructions: offsets, AGPR data, and the sizes of an image's address and result.

use wavemir_isa::{Generation, Kind, OpName, Trait, feature, reg};
use wavemir_mir::{Code, Diagnostic, Function, InstId, Site};

use super::{class_of, named};
use crate::report::{Report, counted};

const SCALE_OFFSET: i64 = 1 << 11;

pub fn check(report: &mut Report<'_>, id: InstId) {
    let (f, inst, target) = (report.f, &report.f[id], &report.f.target);
    if inst.is(Kind::SPILL) {
        return;
    }
    let mut refuse = |name, text: &str| {
        if let Some(site) = named(f, id, name) {
            report.error(Code::MemoryForm, site, text);
        }
    };
    if inst.is(Kind::SMEM)
        && inst.may_store()
        && target.generation() == Generation::Gfx8
        && inst.named(OpName::Soffset).is_some_and(|offset| !offset.is(reg::M0))
    {
        refuse(OpName::Soffset, "on gfx8, the offset register of a scalar store must be `$m0`");
    }
    if inst.is(Kind::FLAT) && !target.has(feature::FLAT_INST_OFFSETS) && inst.is_set(OpName::Offset)
    {
        refuse(OpName::Offset, "FLAT instructions take an offset only from gfx9");
    }
    if inst.is(Kind::DS) && !target.has(feature::GDS) && inst.is_set(OpName::Gds) {
        refuse(OpName::Gds, "this GPU has no global data share");
    }
    if !target.has(feature::GFX1250_INSTS)
        && inst.named_imm(OpName::Cpol).is_some_and(|policy| policy & SCALE_OFFSET != 0)
    {
        refuse(OpName::Cpol, "this GPU cannot scale an offset");
    }
    check_data_files(report, id);
    if inst.is(Kind::IMAGE) {
        if inst.memory.is_empty() && inst.has(Trait::MAY_LOAD | Trait::MAY_STORE) {
            let diagnostic = Diagnostic::error(
                Code::MemoryOperand,
                id,
                "an image access needs a memory operand",
            );
            report.add(diagnostic.with_help("end it with, say, `:: (load (s128))`"));
        }
        check_image_result(report, id);
        check_image_address(report, id);
    }
}

/// AGPRs hold memory data only from gfx90a, and then for all of an instruction's data or none.
fn check_data_files(report: &mut Report<'_>, id: InstId) {
    let f = report.f;
    let data = if f[id].is(Kind::DS) { OpName::Data0 } else { OpName::Vdata };
    let [result, first, second] = [OpName::Vdst, data, OpName::Data1]
        .map(|name| named(f, id, name).filter(|&site| f[site].is_reg()));
    let is_agpr = |site: Site| class_of(f, &f[site]).is_some_and(|class| class.is_agpr());
    if !f.target.has(feature::GFX90A_INSTS) {
        if let Some(site) = [result, first, second].into_iter().flatten().find(|&s| is_agpr(s)) {
            report.error(
                Code::AgprOperand,
                site,
                "memory instructions take AGPRs only from gfx90a",
            );
        }
        return;
    }
    let untied = |site: Option<Site>| site.filter(|&site| !f[site].is_tied());
    for (a, b) in [untied(result).zip(untied(first)), first.zip(second)].into_iter().flatten() {
        if is_agpr(a) != is_agpr(b) {
            let (name, other) = (report.operand(b), report.operand(a));
            let text = format!("{name} and {other} must both be VGPRs, or both AGPRs");
            report.add(Diagnostic::error(Code::AgprOperand, b, text).with_related(a, "the other"));
        }
    }
}

fn operand_dwords(f: &Function, site: Site) -> usize {
    let declared = f.target.operand_class(f[site.inst].opcode, site.index);
    match f[site].sub.is_part() {
        true => f[site].sub.bits() as usize / 32,
        false => declared.map_or(0, |class| class.dwords() as usize),
    }
}

fn check_image_result(report: &mut Report<'_>, id: InstId) {
    let (f, inst) = (report.f, &report.f[id]);
    let mask = inst.named_imm(OpName::Dmask).filter(|_| !inst.may_store());
    let Some((mask, result)) = mask.zip(named(f, id, OpName::Vdata)) else { return };
    let mut needed = if inst.is(Kind::GATHER4) { 4 } else { mask.count_ones() as usize };
    if inst.is_set(OpName::D16) && !f.target.has(feature::UNPACKED_D16_VMEM) {
        needed = needed.div_ceil(2);
    }
    needed += usize::from(inst.is_set(OpName::Tfe) || inst.is_set(OpName::Lwe));
    let room = f.target.operand_class(inst.opcode, result.index).map_or(0, |class| class.dwords());
    if needed > room as usize {
        let needed = counted(needed, "dword");
        let text = format!("`dmask`, `d16`, `tfe` and `lwe` ask for {needed}, and this has {room}");
        report.error(Code::ImageSize, result, text);
    }
}

fn check_image_address(report: &mut Report<'_>, id: InstId) {
    let (f, inst, target) = (report.f, &report.f[id], &report.f.target);
    let Some(dim) = named(f, id, OpName::Dim) else { return };
    let is_a16 = match target.has(feature::R128_A16) {
        true => inst.is_set(OpName::R128),
        false => target.has(feature::A16) && inst.is_set(OpName::A16),
    };
    let dwords = |dim| inst.opcode.image().address_dwords(target, dim, is_a16);
    let Some(mut needed) = f[dim].imm().and_then(dwords) else {
        return report.error(Code::ImageSize, dim, "`dim` runs from 0 to 7");
    };
    let resource = inst.index_of(OpName::Srsrc).or(inst.index_of(OpName::Rsrc));
    let Some((first, end)) = inst.index_of(OpName::Vaddr0).zip(resource) else { return };

    let mut given = end - first;
    let most_operands = if inst.is(Kind::VSAMPLE) { 4 } else { 5 };
    if given == 1 {
        given = operand_dwords(f, id.at(first));
        needed = if needed > 12 { 16 } else { needed };
    } else if target.has(feature::PARTIAL_NSA_ENCODING) && needed > most_operands {
        given = given - 1 + operand_dwords(f, id.at(end - 1));
    }
    if given != needed {
        let text = format!("this address needs {}, and has {given}", counted(needed, "dword"));
        let diagnostic = Diagnostic::error(Code::ImageSize, id.at(first), text);
        report.add(diagnostic.with_related(dim, "for this dimension"));
    }
}
