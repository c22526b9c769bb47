//! Fills the slots of one form with the written operands.

use super::constants;
use super::form::{ABS, Form, NEG, Slot, Variant};
use super::keywords::{self, DEFAULT_FORMAT};
use super::settings::Setting;
use super::written::{Value, Written};
use crate::codes::{DPP8, SINGLES, widened};
use crate::encoder::Encoder;
use crate::expr::Expr;
use crate::inst::{Inst, MOST_OPERANDS, Operand};
use crate::symbol::Specifier;
use crate::term::Term;
use wavemir_isa::syntax::{List, Table};
use wavemir_isa::{
    Kind, OpName, OperandType, Operation, PhysReg, RegFile, ValueType, feature, reg,
};

const OP_SEL: i64 = 4;
/// Outside packed instructions, the bit of the first source's modifiers that picks the result's half.
const RESULT_OP_SEL: i64 = 8;

/// Why a form does not fit. Words are made only for the closest one.
pub(super) struct Mismatch<'f> {
    pub form: &'f Form,
    /// The place among the written operands. It is past the last if one is missing.
    pub at: usize,
    pub why: Why,
}

pub(super) enum Why {
    Expected(Slot),
    LeftOver,
    /// The operand is of the slot's kind, but cannot be taken.
    Refused(String),
    /// Every operand found its slot, and the whole breaks a rule.
    Broken(String),
}

impl Mismatch<'_> {
    /// Of two that got as far, the long encoding says more: it takes all that the short one does.
    pub fn is_closer_than(&self, other: &Self) -> bool {
        let progress = |it: &Self| match it.why {
            Why::Broken(_) => (usize::MAX, true, false),
            Why::Refused(_) => (it.at, true, false),
            _ => (it.at, false, it.form.variant == Variant::Long),
        };
        progress(self) > progress(other)
    }
}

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
    inst.fill_unwritten(encoder, |index| places[index].is_some());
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
                let value = self.source(written, index, allowed)?.ok_or(expected)?;
                if let Some(modifiers) = modifiers {
                    self.add_bits(modifiers, written.modifiers);
                }
                self.take(index, value);
            }
            Slot::Export(index) => return self.export(index).ok_or(expected),
            Slot::Number { index, is_optional, packing } => match self.number(index, packing)? {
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
        let is_mask = |reg| {
            reg == self.encoder.target.vcc()
                || self.encoder.has_both_wave_sizes() && reg == reg::VCC
        };
        if self.register().is_some_and(|reg| is_mask(reg) && own.is_none_or(|own| own == reg)) {
            self.next += 1;
            return Some(());
        }
        // A short encoding may leave out all of its masks.
        let opcode = self.inst.opcode;
        let is_compare = opcode.is(Kind::VOPC) && self.written.len() == 2;
        let registers = self.written.iter().filter(|it| !matches!(it.value, Value::Setting(..)));
        let is_other = !opcode.is(Kind::VOPC) && registers.count() == 3;
        (is_compare || is_other).then_some(())
    }

    /// `None` if the operand is not of a kind that the slot takes.
    fn source(
        &self,
        written: &Written,
        index: usize,
        allowed: i64,
    ) -> Result<Option<Operand>, Why> {
        let (operand_type, folded) = (self.inst.operand_type(index), written.modifiers & !allowed);
        let ty = operand_type.source_type();
        Ok(match (&written.value, ty) {
            (&Value::Register(reg), _) if folded == 0 => {
                self.in_class(reg, index).map(Operand::Reg)
            }
            (Value::Integer(_) | Value::Float(_), Some(ty)) => {
                let is_float = matches!(
                    ty,
                    ValueType::F16 | ValueType::Bf16 | ValueType::F32 | ValueType::F64
                );
                let may_fold = is_float
                    && operand_type.takes_literal()
                    && !self.inst.opcode.is(Kind::VOP3 | Kind::SALU);
                if folded & !if may_fold { NEG | ABS } else { 0 } != 0 {
                    return Ok(None);
                }
                let value = constants::source(self.encoder, ty, written, folded);
                Some(value.map_err(|message| Why::Refused(message.into()))?)
            }
            _ if ty.is_some_and(|ty| ty.element_bits() >= 32) => symbolic(written).map(expression),
            _ => None,
        })
    }

    /// The register as the operand holds it: `null` has one name for every width.
    fn in_class(&self, reg: PhysReg, index: usize) -> Option<PhysReg> {
        let (target, opcode) = (&self.encoder.target, self.inst.opcode);
        let mut class = target.operand_class(opcode, index)?;
        if self.encoder.is_lane_mask(opcode, index) {
            let is_pair = reg.dwords() == 2 && self.encoder.has_both_wave_sizes();
            class = if is_pair { wavemir_isa::class::SREG_64 } else { target.bool_class() };
        }
        if reg.file() == RegFile::Special && SINGLES.contains(&reg) {
            let is_constant = !matches!(reg, reg::M0 | reg::LDS_DIRECT)
                && (self.inst.operand_type(index).is_source()
                    || self.encoder.is_lane_mask(opcode, index));
            let sized = widened(reg, class.dwords().max(1));
            return sized
                .filter(|&reg| class.contains(reg))
                .or(is_constant.then(|| sized.unwrap_or(reg)));
        }
        // MIR widens this operand to a pair, to align it.
        let is_aligned_single = opcode.is(Kind::GWS) && class.dwords() == 2;
        let member = match is_aligned_single {
            true => PhysReg::tuple(reg.file(), reg.number(), 2).filter(|_| reg.bits() == 32)?,
            false => reg,
        };
        class.contains(member).then_some(reg)
    }

    fn export(&mut self, index: usize) -> Option<()> {
        let opcode = self.inst.opcode;
        if self.peek()?.text == "off" {
            self.take(index, Operand::Reg(PhysReg::vgpr(0)));
            return Some(());
        }
        let reg = self.in_class(self.register()?, index)?;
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

    fn number(&self, index: usize, packing: &str) -> Result<Option<Operand>, Why> {
        let Some(written) = self.peek().filter(|written| written.modifiers == 0) else {
            return Ok(None);
        };
        let literal_type = match self.inst.operand_type(index) {
            OperandType::Literal(16) => Some(ValueType::F16),
            OperandType::Literal(_) => Some(ValueType::F32),
            _ => None,
        };
        Ok(match (&written.value, literal_type) {
            (Value::Integer(_) | Value::Float(_), Some(ty)) => {
                match constants::source(self.encoder, ty, written, 0)
                    .map_err(|it| Why::Refused(it.into()))?
                {
                    Operand::Literal(word) => Some(Operand::Imm(word.into())),
                    value => Some(value),
                }
            }
            (&Value::Integer(value), _) if packing == "gpr_idx" && !(0..16).contains(&value) => {
                None
            }
            (&Value::Integer(value), _)
                if self.inst.operand_type(index) == OperandType::PcRelative
                    && !(-0x8000..=0xffff).contains(&value) =>
            {
                return Err(Why::Refused("a branch's distance has 16 bits".into()));
            }
            (&Value::Integer(value), _) => Some(Operand::Imm(value)),
            (&Value::Packed(name, value), _) if name == packing => Some(Operand::Imm(value)),
            (_, Some(ValueType::F32)) => symbolic(written).map(expression),
            _ if self.inst.operand_type(index) == OperandType::PcRelative => {
                symbolic(written).filter(|term| matches!(term, Term::Symbol(..))).map(expression)
            }
            _ => None,
        })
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
            let is_high = self.half_of(index, mask);
            if given.is_some_and(|bits| bits != 0)
                && is_high.is_some_and(|is_high| is_high != is_set)
            {
                return Err(Why::Refused(
                    "`op_sel` contradicts the half that a register's name gives".into(),
                ));
            }
            // An interpolation shows the half in the register's name alone.
            let is_implied = is_high == Some(true) && !self.inst.opcode.is(Kind::VINTERP);
            if mask != 0 && (is_set || is_implied) {
                self.add_bits(index, mask);
            } else if mask == 0 && is_set && name.starts_with("neg") {
                return Err(Why::Refused(format!(
                    "source {place} of this instruction has no `{name}`"
                )));
            }
        }
        let is_whole =
            self.inst.opcode.is(Kind::DOT) && self.encoder.target.has(feature::GFX940_INSTS);
        if is_whole && (name == "op_sel" && bits != 0 || name == "op_sel_hi" && given.is_some()) {
            return Err(Why::Refused(format!(
                "on {}, a dot product has no `{name}`",
                self.encoder.gpu.name
            )));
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

    /// If this bit of these modifiers picks the half of a 16-bit register, whether that is the high one.
    fn half_of(&self, modifiers: usize, mask: i64) -> Option<bool> {
        let index = match mask {
            OP_SEL => modifiers + 1,
            RESULT_OP_SEL if !self.inst.opcode.is(Kind::VOP3P) => 0,
            _ => return None,
        };
        let index = self.inst.opcode.operand(index)?.tied_to().unwrap_or(index);
        let Operand::Reg(reg) = self.inst.operands[index] else { return None };
        crate::codes::is_high_half(reg)
    }
}

/// The number and the channel of a name such as `attr3.x`.
fn attribute(text: &str) -> Option<(i64, i64)> {
    let (number, letter) = text.strip_prefix("attr")?.split_once('.')?;
    let channel = ["x", "y", "z", "w"].iter().position(|&it| it == letter)?;
    Some((number.parse::<u8>().ok()?.into(), channel as i64))
}

fn symbolic(written: &Written) -> Option<Term> {
    match &written.value {
        Value::Term(term) => Some((**term).clone()),
        Value::Word if !matches!(written.text, "[" | "]" | "::") => {
            Some(Term::Symbol(written.text.into(), Specifier::None))
        }
        _ => None,
    }
}

fn expression(term: Term) -> Operand {
    Expr::Term(term).into()
}
