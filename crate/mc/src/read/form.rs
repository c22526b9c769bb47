//! What may be written for one opcode: its printing template as a row of slots to fill.

use crate::encoder::Encoder;
use crate::modifiers::{ABS, NEG, SEXT};
use wavemir_isa::encoding::Encoding;
use wavemir_isa::syntax::{Item, List, Rule, Table};
use wavemir_isa::{Kind, OpName, Opcode, PhysReg, feature, reg};

/// The encodings that a suffix picks, in the order in which they are tried without one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Variant {
    Short,
    Long,
    Sdwa,
    Dpp,
    LongDpp,
}

impl Variant {
    pub const BY_SUFFIX: [Self; 5] =
        [Self::LongDpp, Self::Short, Self::Long, Self::Sdwa, Self::Dpp];

    pub fn suffix(self) -> &'static str {
        match self {
            Self::Short => "_e32",
            Self::Long => "_e64",
            Self::Sdwa => "_sdwa",
            Self::Dpp => "_dpp",
            Self::LongDpp => "_e64_dpp",
        }
    }

    pub fn of(opcode: Opcode) -> Self {
        let is_dpp = opcode.has_operand(OpName::DppCtrl) || opcode.has_operand(OpName::Dpp8);
        match (opcode.is(Kind::VOP3), is_dpp) {
            _ if opcode.is(Kind::SDWA) => Self::Sdwa,
            (false, false) => Self::Short,
            (true, false) => Self::Long,
            (false, true) => Self::Dpp,
            (true, true) => Self::LongDpp,
        }
    }
}

/// The numbers are operand indices.
#[derive(Clone, Copy)]
pub(super) enum Slot {
    /// A word that is part of the opcode, such as `off` or `offen`.
    Word(&'static str),
    /// The lane mask that a short encoding implies. `None` is the one of the wave size.
    Mask(Option<PhysReg>),
    /// A register or a constant, the operand that has its modifiers, and those that it may have.
    Source { index: usize, modifiers: Option<usize>, allowed: i64 },
    /// A VGPR or `off`.
    Export(usize),
    /// A number by its place. `packing` names the call that may spell it, such as `hwreg`.
    Number { index: usize, is_optional: bool, packing: &'static str },
    /// One of the table's words, by its place.
    Choice(usize, Table),
    /// Such as `attr3.x`: the number and the channel.
    Attribute(usize, usize),
    /// A word that sets the operand to 1.
    Flag(usize, &'static str),
    /// `name:value`, and the table that names its values, if any.
    Setting { index: usize, name: &'static str, table: Option<Table> },
    /// Bits of the sources' modifiers, such as `op_sel:[0,1]`.
    Bits(&'static str, List),
    /// The words of a cache policy. From gfx12 a table has them.
    CachePolicy(usize, Option<Table>),
}

pub(super) struct Form {
    pub encoding: Encoding,
    pub variant: Variant,
    pub slots: Vec<Slot>,
}

impl Form {
    pub fn new(encoder: &Encoder, encoding: Encoding) -> Self {
        let mut slots = Vec::new();
        let mut items = encoding.template();
        while let Some(item) = items.next() {
            match item {
                Item::Text(text) => slots.extend(words(text)),
                Item::Number(index, style) if style.prefix.ends_with("attr") => {
                    let channel = items.next().and_then(Item::operand);
                    slots.extend(channel.map(|channel| Slot::Attribute(index, channel)));
                }
                _ => slots.push(slot(encoder, encoding.opcode, item)),
            }
        }
        Self { encoding, variant: Variant::of(encoding.opcode), slots }
    }

    pub fn rank(&self) -> (Variant, usize, usize, bool) {
        let takes_any_mask = self.slots.iter().any(|slot| matches!(slot, Slot::Mask(None)));
        (self.variant, self.encoding.fixed.len(), self.slots.len(), takes_any_mask)
    }
}

fn words(text: &'static str) -> impl Iterator<Item = Slot> {
    text.split([' ', ',']).filter(|word| !word.is_empty()).map(|word| match word {
        "vcc" => Slot::Mask(Some(reg::VCC)),
        "vcc_lo" => Slot::Mask(Some(reg::VCC_LO)),
        _ => Slot::Word(word),
    })
}

/// What stands before the colon of ` name:value`.
fn name_in(text: &'static str) -> Option<&'static str> {
    Some(text.split_once(':')?.0.trim_start())
}

fn slot(encoder: &Encoder, opcode: Opcode, item: Item) -> Slot {
    let source = |index, modifiers, allowed| Slot::Source { index, modifiers, allowed };
    let number = |index, packing| Slot::Number { index, is_optional: false, packing };
    let setting = |index, name| Slot::Setting { index, name, table: None };
    match item {
        Item::Text(text) => Slot::Word(text),
        Item::Vcc => Slot::Mask(None),
        Item::Plain(index) => source(index, None, 0),
        Item::Float(index, modifiers) => source(index, Some(modifiers), NEG | ABS),
        Item::Integer(index, modifiers) => source(index, Some(modifiers), SEXT),
        Item::Export(index) => Slot::Export(index),
        Item::Constant(index) => number(index, ""),
        Item::Number(index, style) => match name_in(style.prefix) {
            Some(name) => setting(index, name),
            None => Slot::Number {
                index,
                is_optional: style.optional || opcode.is(Kind::SMEM),
                packing: "",
            },
        },
        Item::Table(index, table) => table_slot(opcode, index, table),
        Item::List(list) => Slot::Bits(name_in(list.opening).unwrap_or_default(), list),
        Item::Rule(index, rule) => match rule {
            Rule::CachePolicy => Slot::CachePolicy(index, None),
            Rule::R128 if encoder.target.has(feature::R128_A16) => Slot::Flag(index, "a16"),
            Rule::R128 => Slot::Flag(index, "r128"),
            Rule::FetchInactive => setting(index, "fi"),
            Rule::DppControl => setting(index, "dpp_ctrl"),
            Rule::Dpp8 => setting(index, "dpp8"),
            Rule::Swizzle => setting(index, "swizzle"),
            Rule::HardwareRegister => number(index, "hwreg"),
            Rule::Message => number(index, "sendmsg"),
            Rule::Waitcnt => number(index, "vmcnt"),
            Rule::DependencyCounters => number(index, "depctr"),
            Rule::DelayAlu => number(index, "instid"),
        },
    }
}

fn table_slot(opcode: Opcode, index: usize, table: Table) -> Slot {
    let example = table.entries().find(|entry| !entry.is_empty()).unwrap_or_default();
    match (opcode.operand(index).and_then(|info| info.name()), name_in(example)) {
        (Some(OpName::Cpol), _) => Slot::CachePolicy(index, Some(table)),
        (Some(OpName::Omod), _) => Slot::Setting { index, name: "omod", table: None },
        (_, Some(name)) => Slot::Setting { index, name, table: Some(table) },
        _ if table.entries().len() == 2 => Slot::Flag(index, example.trim_start()),
        _ if example.contains("gpr_idx") => {
            Slot::Number { index, is_optional: false, packing: "gpr_idx" }
        }
        _ => Slot::Choice(index, table),
    }
}
