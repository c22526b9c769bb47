//! The assembly text of one instruction, as LLVM prints it.

use crate::bits::low_bits;
use crate::encoder::Encoder;
use crate::inst::{Inst, Operand};
use crate::modifiers::{ABS, NEG, SEXT};
use std::fmt::{Result, Write};
use wavemir_isa::constant::{FIRST_FLOAT, INVERSE_TWO_PI, LITERAL};
use wavemir_isa::syntax::{Item, List, NumberStyle, Table};
use wavemir_isa::{Kind, OpName, PhysReg, RegFile, ValueType, reg};

impl Encoder {
    pub fn text(&self, inst: &Inst) -> String {
        let mut text = String::with_capacity(48);
        self.write_text(&mut text, inst);
        text
    }

    pub fn write_text(&self, out: &mut String, inst: &Inst) {
        inst.encoding.write_mnemonic(out);
        for item in inst.encoding.template() {
            // Writing to a string cannot fail.
            let _ = self.write_item(out, inst, item);
        }
    }

    /// The text that one operand contributes, without its separator.
    pub(crate) fn operand_text(&self, inst: &Inst, operand: usize) -> String {
        let mut text = String::new();
        let _ = match inst.item_of(operand) {
            Some(Item::Float(..) | Item::Integer(..) | Item::Export(_)) => {
                self.write_operand(&mut text, inst, operand)
            }
            Some(item) => self.write_item(&mut text, inst, item),
            None => Ok(()),
        };
        text.trim_start_matches([',', ' ']).into()
    }

    fn write_item(&self, out: &mut String, inst: &Inst, item: Item) -> Result {
        match item {
            Item::Text(text) => out.write_str(text),
            Item::Plain(index) | Item::Constant(index) => self.write_operand(out, inst, index),
            Item::Float(index, modifiers) => {
                let modifiers = inst.imm(modifiers);
                // `-1` would be read back as another constant.
                let is_constant =
                    matches!(inst.operands[index], Operand::Imm(_) | Operand::Literal(_));
                let (before, after) = match (modifiers & NEG != 0, modifiers & ABS != 0) {
                    (true, true) => ("-|", "|"),
                    (false, true) => ("|", "|"),
                    (true, false) if is_constant => ("neg(", ")"),
                    (true, false) => ("-", ""),
                    (false, false) => ("", ""),
                };
                self.write_between(out, before, inst, index, after)
            }
            Item::Integer(index, modifiers) if inst.imm(modifiers) & SEXT != 0 => {
                self.write_between(out, "sext(", inst, index, ")")
            }
            Item::Integer(index, _) => self.write_operand(out, inst, index),
            Item::Export(index) => self.write_export_source(out, inst, index),
            Item::Number(index, style) => match &inst.operands[index] {
                Operand::Imm(value) => write_number(out, style, *value),
                _ => self.write_between(out, style.prefix, inst, index, ""),
            },
            Item::Table(index, table) => write_entry(out, table, inst.imm(index)),
            Item::Rule(index, rule) => {
                self.write_by_rule(out, rule, inst.opcode, inst.imm(index) as u64)
            }
            Item::List(list) => write_list(out, inst, list),
            Item::Vcc => write_register(out, self.target.vcc()),
        }
    }

    fn write_between(
        &self,
        out: &mut String,
        before: &str,
        inst: &Inst,
        index: usize,
        after: &str,
    ) -> Result {
        out.push_str(before);
        self.write_operand(out, inst, index)?;
        out.write_str(after)
    }

    pub(crate) fn write_operand(&self, out: &mut String, inst: &Inst, index: usize) -> Result {
        match &inst.operands[index] {
            // Where tuples must be aligned, MIR gives this operand a pair to align it.
            Operand::Reg(reg) if inst.opcode.is(Kind::GWS) => {
                write_register(out, reg.dword_regs().next().unwrap_or(*reg))
            }
            Operand::Reg(reg) => write_register(out, *reg),
            Operand::Imm(value) => {
                let ty = inst.operand_type(index).source_type().unwrap_or(ValueType::I32);
                self.write_constant(out, ty, *value)
            }
            Operand::Literal(word) => write!(out, "lit({word:#x})"),
            Operand::Virtual { name, .. } => out.write_str(name),
            Operand::Expr(expr) => write!(out, "{expr}"),
        }
    }

    fn write_constant(&self, out: &mut String, ty: ValueType, value: i64) -> Result {
        use ValueType::*;
        const FLOATS: [&str; 9] =
            ["0.5", "-0.5", "1.0", "-1.0", "2.0", "-2.0", "4.0", "-4.0", "0.15915494"];
        match (self.target.constant_code(ty, value), ty) {
            (LITERAL, V2F16NoInline) if (-16..=64).contains(&(value as i32)) => {
                write!(out, "{}", value as i32)
            }
            // An assembler would take the bare number for an inline constant.
            (LITERAL, F64) if value as u32 == 0 && (1..=64).contains(&(value >> 32)) => {
                write!(out, "lit({:#x})", value >> 32)
            }
            (LITERAL, F64) if value as u32 == 0 => write!(out, "{:#x}", (value >> 32) as u32),
            (LITERAL, I64 | F64) => write!(out, "{value:#x}"),
            (LITERAL, I16 | F16) => write!(out, "{:#x}", value as u16),
            (LITERAL, _) => write!(out, "{:#x}", value as u32),
            (INVERSE_TWO_PI, I64 | F64) => out.write_str("0.15915494309189532"),
            (code @ FIRST_FLOAT.., _) => out.write_str(FLOATS[(code - FIRST_FLOAT) as usize]),
            (code @ 193.., _) => write!(out, "-{}", code - 192),
            (code, _) => {
                push_decimal(out, code as u32 - 128);
                Ok(())
            }
        }
    }

    /// A compressed export packs two components into each of its first two sources.
    fn write_export_source(&self, out: &mut String, inst: &Inst, index: usize) -> Result {
        let named = |name| inst.opcode.index_of(name).map_or(0, |index| inst.imm(index));
        let first = inst.opcode.index_of(OpName::Src0).unwrap_or(index);
        let component = index - first;
        if named(OpName::En) >> component & 1 == 0 {
            return out.write_str("off");
        }
        self.write_operand(
            out,
            inst,
            if named(OpName::Compr) == 0 { index } else { first + component / 2 },
        )
    }
}

fn write_number(out: &mut String, style: NumberStyle, value: i64) -> Result {
    if style.optional && value == 0 {
        return Ok(());
    }
    let unused = 64 - style.bits;
    let number =
        if style.signed { value << unused >> unused } else { value & low_bits(style.bits) as i64 };
    let (prefix, sign, size) =
        (style.prefix, if number < 0 { "-" } else { "" }, number.unsigned_abs());
    out.extend([prefix, sign]);
    match u32::try_from(size) {
        _ if style.hex => write!(out, "{size:#x}")?,
        Ok(size) => push_decimal(out, size),
        Err(_) => write!(out, "{size}")?,
    }
    Ok(())
}

fn write_entry(out: &mut String, table: Table, value: i64) -> Result {
    let mut entries = table.entries();
    let index = match entries.len() {
        2 => usize::from(value != 0),
        // A table of every value of a field: the bits beyond it are not encoded either.
        count if count.is_power_of_two() => value as usize % count,
        _ => value as usize,
    };
    match entries.nth(index) {
        Some(text) => out.write_str(text),
        None => {
            let is_after_comma = table.entries().any(|entry| entry.starts_with(','));
            write!(out, "{} {value:#x}", if is_after_comma { "," } else { "" })
        }
    }
}

fn write_list(out: &mut String, inst: &Inst, list: List) -> Result {
    let element =
        |source: &[u8]| usize::from(inst.imm(source[0].into()) & i64::from(source[1]) != 0);
    let elements = list.elements.chunks_exact(2).map(element);
    if elements.clone().all(|element| element == list.omitted) {
        return Ok(());
    }
    for (index, element) in elements.enumerate() {
        out.push_str(if index == 0 { list.opening } else { "," });
        push_decimal(out, element as u32);
    }
    out.write_char(']')
}

pub fn write_register(out: &mut String, reg: PhysReg) -> Result {
    let file = match reg.file() {
        RegFile::Sgpr => "s",
        RegFile::Vgpr => "v",
        RegFile::Agpr => "a",
        RegFile::Ttmp => "ttmp",
        RegFile::Special => return write_special_register(out, reg),
    };
    let first = reg.number();
    out.push_str(file);
    if reg.units().len() > 2 {
        out.push('[');
        push_decimal(out, first);
        out.push(':');
        push_decimal(out, first + reg.dwords() - 1);
        return out.write_char(']');
    }
    push_decimal(out, first);
    match reg.units().len() {
        1 if reg.units().start == reg.file().units().start + 2 * first as usize => {
            out.write_str(".l")
        }
        1 => out.write_str(".h"),
        _ => Ok(()),
    }
}

/// `write!` would take a quarter of the time of printing.
pub(crate) fn push_decimal(out: &mut String, number: u32) {
    if number >= 10 {
        push_decimal(out, number / 10);
    }
    out.push(char::from(b'0' + (number % 10) as u8));
}

fn write_special_register(out: &mut String, reg: PhysReg) -> Result {
    let name = reg.name();
    match reg {
        reg::SGPR_NULL | reg::SGPR_NULL64 | reg::SGPR_NULL128 | reg::SGPR_NULL256 => {
            out.write_str("null")
        }
        reg::FLAT_SCR | reg::FLAT_SCR_LO | reg::FLAT_SCR_HI => {
            out.write_str(&name.replace("scr", "scratch"))
        }
        reg::LDS_DIRECT => out.write_str("src_lds_direct"),
        // An aperture has one name for its 64 bits and for its low half.
        reg::SRC_SHARED_BASE_LO
        | reg::SRC_SHARED_LIMIT_LO
        | reg::SRC_PRIVATE_BASE_LO
        | reg::SRC_PRIVATE_LIMIT_LO => out.write_str(name.trim_end_matches("_lo")),
        _ => out.write_str(&name),
    }
}
