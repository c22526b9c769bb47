//! Says why operands do not fit the form that they came closest to.

use super::form::Slot;
use super::mismatch::{Mismatch, Why};
use super::written::{Value, Written};
use crate::encoder::Encoder;
use wavemir_isa::{Opcode, OperandType, PhysReg, RegClass, RegFile, reg};

pub(super) fn explain(encoder: &Encoder, mismatch: Mismatch, operands: &[Written]) -> String {
    let (opcode, written) = (mismatch.form.encoding.opcode, operands.get(mismatch.at));
    match (mismatch.why, written) {
        (Why::Refused(message) | Why::Broken(message), _) => message,
        (_, Some(&Written { value: Value::Register(reg), text, modifiers: 0, .. }))
            if !encoder.has_register(reg) && text != "a16" =>
        {
            format!("{} has no register `{text}`", encoder.gpu.name)
        }
        (Why::Expected(Slot::Source { allowed, .. }), Some(written))
            if written.modifiers & !allowed != 0 =>
        {
            "this operand cannot have this modifier here".into()
        }
        (Why::Expected(slot), Some(_)) => format!("expected {}", describe(encoder, opcode, slot)),
        (Why::Expected(slot), None) => {
            format!("too few operands: {} is missing", describe(encoder, opcode, slot))
        }
        (Why::LeftOver, None) => "too few operands".into(),
        (Why::LeftOver, Some(written)) => {
            let name =
                if let Value::Setting(name, _) = written.value { name } else { written.text };
            let is_its_slot = |slot: &Slot| match *slot {
                Slot::Word(own)
                | Slot::Flag(_, own)
                | Slot::Bits(own, _)
                | Slot::Setting { name: own, .. } => own == name,
                Slot::CachePolicy(_, None) => {
                    encoder.cache_bits(opcode).any(|(_, own)| own == name)
                }
                Slot::CachePolicy(..) => matches!(name, "th" | "scope"),
                _ => false,
            };
            match mismatch.form.slots.iter().any(is_its_slot) {
                true => format!("`{}` is out of order, or given twice", written.text),
                false => format!(
                    "on {}, this instruction does not take `{}` here",
                    encoder.gpu.name, written.text
                ),
            }
        }
    }
}

fn describe(encoder: &Encoder, opcode: Opcode, slot: Slot) -> String {
    let type_of = |index| opcode.operand(index).map_or(OperandType::Unknown, |info| info.ty());
    match slot {
        Slot::Number { index, .. } if type_of(index) == OperandType::PcRelative => {
            "a label or a distance".into()
        }
        Slot::Word(word) => format!("`{word}`"),
        Slot::Mask(_) => encoder.target.by_wave("`vcc_lo`, in wave32", "`vcc`, in wave64").into(),
        Slot::Source { index, .. }
            if opcode.operand(index).is_some_and(|info| encoder.is_lane_mask(opcode, info)) =>
        {
            encoder
                .target
                .by_wave(
                    "a lane mask of wave32: `vcc_lo` or one SGPR",
                    "a lane mask of wave64: `vcc` or a pair of SGPRs",
                )
                .into()
        }
        Slot::Source { index, .. } => match encoder.target.operand_class(opcode, index) {
            Some(class) if type_of(index).is_source() => {
                format!("{}, or a constant", registers(class))
            }
            Some(class) => registers(class),
            None => "a constant".into(),
        },
        Slot::Export(_) => "a VGPR or `off`".into(),
        Slot::Number { packing: "", .. } => "a number".into(),
        Slot::Number { packing: "gpr_idx", .. } => "`gpr_idx(…)` or a number from 0 to 15".into(),
        Slot::Number { packing: "hwreg", .. } => "`hwreg(…)` or a number".into(),
        Slot::Number { packing: "sendmsg", .. } => "`sendmsg(…)` or a number".into(),
        Slot::Number { .. } => "counters by name, or a number".into(),
        Slot::Choice(_, table) => {
            let first = table.entries().next().unwrap_or_default().trim_start_matches([',', ' ']);
            format!("a name such as `{first}` that {} has", encoder.gpu.name)
        }
        Slot::Attribute(..) => "an attribute such as `attr0.x`".into(),
        Slot::Setting { name: "dpp_ctrl", .. } => "a lane pattern such as `row_shr:1`".into(),
        Slot::Setting { name, .. } | Slot::Flag(_, name) | Slot::Bits(name, _) => {
            format!("`{name}`")
        }
        Slot::CachePolicy(..) => "a cache policy".into(),
    }
}

fn registers(class: RegClass) -> String {
    let dwords = class.dwords().max(1);
    let has =
        |file, first| PhysReg::tuple(file, first, dwords).is_some_and(|reg| class.contains(reg));
    let is_half = class.bits() == 16;
    let vgpr = match is_half {
        true if crate::codes::half(RegFile::Vgpr, 128, false)
            .is_some_and(|reg| class.contains(reg)) =>
        {
            "half a VGPR, such as `v0.l`"
        }
        true => "half a VGPR up to `v127.h`",
        false if dwords == 1 && !has(RegFile::Vgpr, 128) => "a VGPR up to `v127`",
        false => "a VGPR",
    };
    let kinds = [
        (class.has_vgprs(), vgpr),
        (class.has_agprs(), "an AGPR"),
        (has(RegFile::Sgpr, 0), "an SGPR"),
    ];
    let kinds: Vec<&str> = kinds.into_iter().filter(|kind| kind.0).map(|kind| kind.1).collect();
    let kinds = if kinds.is_empty() && class.contains(reg::M0) {
        "`m0`".into()
    } else {
        kinds.join(" or ")
    };
    match (dwords, class.is_aligned() && class.has_vector_regs()) {
        (1, _) => kinds,
        (_, false) => format!("{kinds} tuple of {dwords} registers"),
        (_, true) => format!("{kinds} tuple of {dwords} registers that starts at an even one"),
    }
}
