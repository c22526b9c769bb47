//! Prints an instruction.

use std::fmt::Write;

use wavemir_isa::{OperandType, SubReg, Trait, op};

use super::memory::write_memory;
use super::{constant, push_number, write_frame_index, write_name, write_offset, write_reg};
use crate::{
    AsmGroup, AsmKind, Function, Inst, InstFlags, InstId, Operand, RegFlags, Site, TargetFlag,
    VReg, Value,
};

struct Printer<'a> {
    f: &'a Function,
    inst: &'a Inst,
    /// Numbers to show for virtual registers, in place of their own.
    numbers: &'a [u32],
    /// Ties are shown only if they are not the opcode's own.
    shows_ties: bool,
    /// The generic types shown so far, a bit each.
    shown_types: u8,
}

pub fn write_inst(f: &Function, id: InstId, numbers: &[u32], out: &mut String) {
    let inst = &f[id];
    let mut printer = Printer::new(f, inst, numbers);
    let results = leading_defs(inst);
    for index in 0..results {
        printer.operand(index, true, out);
        out.push_str(if index + 1 < results { ", " } else { " = " });
    }
    for flag in inst.flags.iter() {
        out.extend([InstFlags::KEYWORDS[flag.bits().trailing_zeros() as usize], " "]);
    }
    out.push_str(inst.opcode.name());
    let mut separator = " ";
    let mut groups = inst.asm_groups().peekable();
    for index in results..inst.operands.len() {
        out.push_str(std::mem::replace(&mut separator, ", "));
        printer.operand(index, false, out);
        if let Some(group) = groups.next_if(|group| group.index == index) {
            write_group_comment(group, out);
        } else if let Some(info) = inst[index].imm().filter(|_| index == 1 && inst.is_inline_asm())
        {
            write_asm_comment(info, out);
        }
    }
    if let Some(attributes) = f.inst_notes(id).attributes {
        out.extend([std::mem::replace(&mut separator, ", "), f.text(attributes)]);
    }
    if let Some(location) = inst.location {
        out.extend([separator, "debug-location ", f.text(location)]);
    }
    for (nth, access) in inst.memory.iter().enumerate() {
        out.push_str(if nth == 0 { " :: " } else { ", " });
        write_memory(f, access, out);
    }
}

pub fn write_lone_operand(f: &Function, site: Site, out: &mut String) {
    let inst = &f[site.inst];
    Printer::new(f, inst, &f.written_numbers).operand(
        site.index,
        site.index < leading_defs(inst),
        out,
    );
}

fn leading_defs(inst: &Inst) -> usize {
    inst.operands.iter().take_while(|operand| operand.is_def() && !operand.is_implicit()).count()
}

impl<'a> Printer<'a> {
    fn new(f: &'a Function, inst: &'a Inst, numbers: &'a [u32]) -> Self {
        let mut declared = inst.opcode.operands();
        let has_ties = inst.operands.iter().any(Operand::is_tied);
        let shows_ties = has_ties
            && inst.operands.iter().any(|operand| {
                let info = declared.next();
                operand.is_use() && operand.tied_to() != info.and_then(|info| info.tied_to())
            });
        Self { f, inst, numbers, shows_ties, shown_types: 0 }
    }

    fn operand(&mut self, index: usize, is_result: bool, out: &mut String) {
        let (f, operand) = (self.f, &self.inst[index]);
        if operand.target_flag() != TargetFlag::None {
            let named = TargetFlag::NAMED.iter().filter(|named| named.0 == operand.target_flag());
            out.extend(named.flat_map(|named| ["target-flags(", named.1, ") "]));
        }
        match operand.value() {
            Value::Reg(reg) => {
                self.flags(operand, is_result, out);
                write_reg(f, reg, self.numbers, out);
                if operand.sub.is_part() {
                    out.push('.');
                    out.push_str(operand.sub.name());
                }
                if let Some(reg) = reg.virt().filter(|&reg| is_result || f[reg].first_def.is_none())
                {
                    out.push(':');
                    out.push_str(f[reg].kind.name());
                }
                if let Some(def) =
                    operand.tied_to().filter(|_| self.shows_ties && !operand.is_def())
                {
                    let _ = write!(out, "(tied-def {def})");
                }
                reg.virt().into_iter().for_each(|reg| self.register_type(reg, index, out));
            }
            Value::Imm(value) => match self.inst.is_sub_reg_index(index) {
                true => match SubReg::from_index(value).filter(|sub| sub.is_part()) {
                    Some(sub) => out.extend(["%subreg.", sub.name()]),
                    None => _ = write!(out, "%subreg.{value}"),
                },
                false if self.inst.opcode == op::S_DELAY_ALU && index == 0 => {
                    out.push_str(&constant::delay_name(value))
                }
                false => push_number(out, value),
            },
            Value::Block(block) => {
                out.push_str("%bb.");
                push_number(out, f[block].number.into());
            }
            Value::Frame(object) => write_frame_index(f, object, out),
            Value::Global { name, offset } | Value::External { name, offset } => {
                out.push(if operand.is_global() { '@' } else { '&' });
                match f.text(name) {
                    slot if operand.is_global() && slot.parse::<u32>().is_ok() => {
                        out.push_str(slot)
                    }
                    name => write_name(name, out),
                }
                write_offset(offset, out);
            }
            Value::Label(name) => out.extend(["<mcsymbol ", f.text(name), ">"]),
            Value::Mask(mask) => out.push_str(mask.name()),
            Value::CustomMask(index) => {
                let names: Vec<String> =
                    f.custom_masks[index as usize].iter().map(|reg| format!("${reg}")).collect();
                out.extend(["CustomRegMask(", &names.join(","), ")"]);
            }
            Value::Other(_, text) => out.push_str(f.text(text)),
        }
    }

    #[inline]
    fn flags(&self, operand: &Operand, is_result: bool, out: &mut String) {
        out.push_str(match (operand.is_implicit(), operand.is_def()) {
            (true, true) => "implicit-def ",
            (true, false) => "implicit ",
            (false, true) if !is_result => "def ",
            (false, _) => "",
        });
        if (operand.flags - RegFlags::DEF - RegFlags::IMPLICIT).is_empty() {
            return;
        }
        for (flag, word) in [
            (RegFlags::INTERNAL, "internal "),
            (RegFlags::DEAD, "dead "),
            (RegFlags::KILL, "killed "),
            (RegFlags::UNDEF, "undef "),
            (RegFlags::EARLY_CLOBBER, "early-clobber "),
        ] {
            if operand.flags.contains(flag) {
                out.push_str(word);
            }
        }
        if self.inst.shows_renamable(operand) {
            out.push_str("renamable ");
        }
    }

    /// Operands that share a generic type show it once.
    #[inline]
    fn register_type(&mut self, reg: VReg, index: usize, out: &mut String) {
        let Some(ty) = self.f.vreg_notes(reg).ty else { return };
        let info = self.inst.opcode.operand(index).filter(|_| !self.inst.has(Trait::VARIADIC));
        if let Some(OperandType::Generic(number)) = info.map(|info| info.ty()) {
            if self.shown_types >> number & 1 != 0 {
                return;
            }
            self.shown_types |= 1 << number;
        }
        let _ = write!(out, "({ty})");
    }
}

fn write_asm_comment(info: i64, out: &mut String) {
    let named = [
        (1, "sideeffect "),
        (8, "mayload "),
        (16, "maystore "),
        (32, "isconvergent "),
        (2, "alignstack "),
        (64, "unwind "),
    ];
    out.push_str(" /* ");
    out.extend(named.iter().filter(|(bit, _)| info & bit != 0).map(|(_, word)| *word));
    out.push_str(if info & 4 == 0 { "attdialect */" } else { "inteldialect */" });
}

fn write_group_comment(group: AsmGroup, out: &mut String) {
    let Some(kind) = group.kind() else { return };
    out.extend([
        " /* ",
        ["reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "func"][kind as usize],
    ]);
    if let Some(class) = group.class() {
        out.extend([":", class.title()]);
    }
    if kind == AsmKind::Memory {
        out.extend([
            ":",
            ["es", "i", "k", "m", "o", "v"]
                .get((group.word as usize >> 16 & 0x7fff).wrapping_sub(1))
                .unwrap_or(&"?"),
        ]);
    }
    if let Some(tied) = group.tied_group() {
        let _ = write!(out, " tiedto:${tied}");
    }
    if matches!(kind, AsmKind::Use | AsmKind::Def | AsmKind::EarlyClobberDef)
        && group.word >> 30 & 1 != 0
    {
        out.push_str(" foldable");
    }
    out.push_str(" */");
}
