//! Fills the slots of one form with the written operands.

use super::form::{Form, Slot, Variant};
use super::keywords::{self, DEFAULT_FORMAT};
use super::mismatch::{Mismatch, Why};
use super::settings::Setting;
use super::values::Taker;
use super::written::{Value, Written};
use crate::codes::{DPP8, is_high_half};
use crate::encoder::Encoder;
use crate::inst::{Inst, MOST_OPERANDS, Operand};
use wavemir_isa::syntax::{List, Table};
use wavemir_isa::{Generation, Kind, OpName, Operation, PhysReg, reg};

struct Filling<'m, 'a> {
    encoder: &'m Encoder,
    written: &'m [Written<'a>],
    next: usize,
    inst: Inst,
    /// By operand of the opcode: its place among the written ones.
    places: [Option<u8>; MOST_OPERANDS],
}

pub(super) fn fit<'f>(
    encoder: &Encoder,
    form: &'f Form,
    written: &[Written],
) -> Result<Inst, Mismatch<'f>> {
    let inst = Inst::blank(form.encoding);
    let mut filling = Filling { encoder, written, next: 0, inst, places: [None; MOST_OPERANDS] };
    for &slot in &form.slots {
        filling.fill(slot).map_err(|why| Mismatch { form, at: filling.next, why })?;
    }
    let Filling { mut inst, places, next, .. } = filling;
    if next < written.len() {
        return Err(Mismatch { form, at: next, why: Why::LeftOver });
    }
    inst.fill_unwritten(&encoder.target, |index| places[index].is_some());
    match encoder.written_misfit(&inst) {
        None => Ok(inst),
        Some(misfit) => {
            let at = places[misfit.operand].map_or(usize::MAX, usize::from);
            Err(Mismatch { form, at, why: Why::Broken(misfit.message) })
        }
    }
}

impl<'m, 'a> Filling<'m, 'a> {
    fn peek(&self) -> Option<&'m Written<'a>> {
        self.written.get(self.next)
    }

    fn taker(&self, index: usize) -> Taker<'m> {
        let opcode = self.inst.opcode;
        Taker {
            encoder: self.encoder,
            opcode,
            info: opcode.operand(index).expect("a slot has an operand"),
        }
    }

    /// Gives an operand its value from the next written one.
    fn take(&mut self, index: usize, value: Operand) {
        self.inst.operands[index] = value;
        self.places[index] = Some(self.next as u8);
        self.next += 1;
    }

    fn add_bits(&mut self, index: usize, bits: i64) {
        self.inst.operands[index] = Operand::Imm(self.inst.imm(index) | bits);
        if bits != 0 {
            self.places[index] = Some(self.next as u8);
        }
    }

    fn fill(&mut self, slot: Slot) -> Result<(), Why> {
        let text = self.peek().map_or("", |written| written.text);
        let expected = Why::Expected(slot);
        match slot {
            Slot::Word(word) if word.eq_ignore_ascii_case(text) => self.next += 1,
            Slot::Word(_) => return Err(expected),
            Slot::Mask(reg) => return self.mask(reg).ok_or(expected),
            Slot::Source { index, modifiers, allowed } => {
                let written = self.peek().ok_or(Why::Expected(slot))?;
                let value = self.taker(index).source(written, allowed)?.ok_or(expected)?;
                if let Some(modifiers) = modifiers {
                    self.add_bits(modifiers, written.modifiers);
                }
                self.take(index, value);
            }
            Slot::Export(index) => return self.export(index).ok_or(expected),
            Slot::Number { index, is_optional, packing } => match self
                .peek()
                .map_or(Ok(None), |written| self.taker(index).number(written, packing))?
            {
                Some(value) => self.take(index, value),
                None if is_optional => {}
                None => return Err(expected),
            },
            Slot::Choice(index, table) => {
                let is_it = |entry: &str| entry.trim_start_matches([',', ' ']) == text;
                let value = table.entries().position(is_it).ok_or(expected)?;
                self.take(index, Operand::Imm(value as i64));
            }
            Slot::Attribute(index, channel) => {
                let (number, letter) = attribute(text).ok_or(expected)?;
                self.inst.operands[channel] = Operand::Imm(letter);
                self.take(index, Operand::Imm(number));
            }
            Slot::Flag(index, name) if text == name => {
                self.take(index, Operand::Imm(1));
                if name == "compr" {
                    self.compress_export()?;
                }
            }
            Slot::Flag(_, name) => self.next += usize::from(text.strip_prefix("no") == Some(name)),
            Slot::Setting { index, name, table } => {
                return self.setting(index, name, table).map_err(|why| why.unwrap_or(expected));
            }
            Slot::Bits(name, list) => self.bits(name, list)?,
            Slot::CachePolicy(index, table) => {
                let rest = &self.written[self.next..];
                let policy = keywords::cache_policy(self.encoder, self.inst.opcode, table, rest);
                let (bits, taken) = policy.map_err(|(at, message)| {
                    self.next += at;
                    Why::Refused(message)
                })?;
                self.add_bits(index, bits);
                self.next += taken;
            }
        }
        Ok(())
    }

    fn register(&self) -> Option<PhysReg> {
        match self.peek()? {
            &Written { value: Value::Register(reg), modifiers: 0, .. } => Some(reg),
            _ => None,
        }
    }

    fn mask(&mut self, own: Option<PhysReg>) -> Option<()> {
        if self.leaves_out_masks() {
            return Some(());
        }
        let reg = self.register().filter(|&reg| own.is_none_or(|own| own == reg))?;
        let is_mask = reg == self.encoder.target.vcc()
            || reg == reg::VCC && self.encoder.has_both_wave_sizes();
        self.next += usize::from(is_mask);
        is_mask.then_some(())
    }

    /// A compare may leave out its `vcc`, and so may a select. From gfx10, so may all that read it.
    fn leaves_out_masks(&self) -> bool {
        let opcode = self.inst.opcode;
        let unnamed =
            self.written.iter().filter(|it| !matches!(it.value, Value::Setting(..))).count();
        if opcode.is(Kind::VOPC) {
            return unnamed == 2 && !opcode.is(Kind::SDWA);
        }
        let is_short_select =
            Variant::of(opcode) == Variant::Short && opcode.implicit_defs().len() == 0;
        unnamed == 3
            && opcode.implicit_uses().any(|reg| reg == reg::VCC)
            && (is_short_select || self.encoder.target.generation() >= Generation::Gfx10)
    }

    fn export(&mut self, index: usize) -> Option<()> {
        let opcode = self.inst.opcode;
        if self.peek()?.text == "off" {
            self.take(index, Operand::Reg(PhysReg::vgpr(0)));
            return Some(());
        }
        let reg = self.taker(index).in_class(self.register()?)?;
        self.add_bits(opcode.index_of(OpName::En)?, 1 << (index - opcode.index_of(OpName::Src0)?));
        self.take(index, Operand::Reg(reg));
        Some(())
    }

    /// Each of a compressed export's two registers is written twice, once for each of its halves.
    fn compress_export(&mut self) -> Result<(), Why> {
        let index = |name| self.inst.opcode.index_of(name).ok_or(Why::LeftOver);
        let (first, enabled) = (index(OpName::Src0)?, index(OpName::En)?);
        self.inst.operands[enabled] = Operand::Imm((self.inst.imm(enabled) & 0b101) * 3);
        self.inst.operands.swap(first + 1, first + 2);
        self.inst.operands[first + 2..first + 4].fill(Operand::Reg(PhysReg::vgpr(0)));
        Ok(())
    }

    /// An error of `None` says that the setting must be written.
    fn setting(
        &mut self,
        index: usize,
        name: &str,
        table: Option<Table>,
    ) -> Result<(), Option<Why>> {
        let opcode = self.inst.opcode;
        let is_it = |written: &str| match (name, written) {
            ("swizzle", "offset") => true,
            ("offset", "inst_offset") => opcode.is(Kind::FLAT),
            _ => name == written,
        };
        // In DPP8 the operand holds the code that selects the variant.
        let base = if name == "fi" && opcode.has_operand(OpName::Dpp8) { DPP8 } else { 0 };
        match self.peek() {
            Some(&Written { value: Value::Setting(written, setting), text, .. })
                if is_it(written) =>
            {
                let value = keywords::value(self.encoder, table, setting).ok_or_else(|| {
                    Why::Refused(format!("{} has no `{text}`", self.encoder.gpu.name))
                })?;
                self.take(index, Operand::Imm(base + value));
            }
            _ => {
                self.inst.operands[index] = Operand::Imm(match name {
                    "dpp_ctrl" | "dpp8" | "dim" => return Err(None),
                    "row_mask" | "bank_mask" => 15,
                    "dst_sel" | "src0_sel" | "src1_sel" => {
                        keywords::value(self.encoder, table, Setting::Name("DWORD")).unwrap_or(0)
                    }
                    "dst_unused" => {
                        keywords::value(self.encoder, table, Setting::Name("UNUSED_PRESERVE"))
                            .unwrap_or(0)
                    }
                    "format" => DEFAULT_FORMAT,
                    _ => base,
                });
            }
        }
        Ok(())
    }

    fn accumulates_high_half(&self, modifiers: usize) -> bool {
        let result = self.inst.opcode.operand(modifiers + 1).and_then(|source| source.tied_to());
        result.is_some_and(|at| matches!(self.inst.operands[at], Operand::Reg(reg) if is_high_half(reg) == Some(true)))
    }

    fn bits(&mut self, name: &str, list: List) -> Result<(), Why> {
        let given =
            match self.peek() {
                Some(&Written {
                    value: Value::Setting(written, Setting::Number(bits)), ..
                }) if written == name => Some(bits),
                _ => None,
            };
        let bits = given.unwrap_or(if list.omitted == 1 { -1 } else { 0 });
        for (place, element) in list.elements.chunks_exact(2).enumerate() {
            let (index, mask) = (usize::from(element[0]), i64::from(element[1]));
            let is_set = bits >> place & 1 != 0;
            let is_high =
                self.inst.half_picked_by(index, mask).and_then(|(_, reg)| is_high_half(reg));
            if given.is_some_and(|bits| bits != 0)
                && is_high.is_some_and(|is_high| is_high != is_set)
            {
                return Err(Why::Refused(
                    "`op_sel` contradicts the half that a register's name gives".into(),
                ));
            }
            // An interpolation shows the half in the register's name alone.
            let is_implied = is_high == Some(true) && !self.inst.opcode.is(Kind::VINTERP)
                || self.accumulates_high_half(index);
            if mask != 0 && (is_set || is_implied) {
                self.add_bits(index, mask);
            } else if mask == 0 && is_set && name.starts_with("neg") {
                return Err(Why::Refused(format!(
                    "source {place} of this instruction has no `{name}`"
                )));
            }
        }
        let is_lane_move = self.inst.opcode.alu().is_some_and(|alu| {
            matches!(alu.operation, Operation::Permlane16 | Operation::Permlanex16)
        });
        if is_lane_move && bits >> 2 != 0 {
            return Err(Why::Refused("this `op_sel` has two bits".into()));
        }
        self.next += usize::from(given.is_some());
        Ok(())
    }
}

/// The number and the channel of a name such as `attr3.x`.
fn attribute(text: &str) -> Option<(i64, i64)> {
    let (number, letter) = text.strip_prefix("attr")?.split_once('.')?;
    let channel = ["x", "y", "z", "w"].iter().position(|&it| it == letter)?;
    Some((number.parse::<u8>().ok()?.into(), channel as i64))
}
