//! The bits of each real opcode, and the GPUs that have it.

use crate::names::{Names, names};
use crate::record::Reader;
use crate::syntax::Item;
use crate::table::{Column, data, partition_point};
use crate::{Gpu, Opcode, Target, feature};

/// By opcode: an index into `SHAPES`, or 0 for an opcode with no encoding.
static OPCODE_SHAPES: Column<u16> = data!("opcode-shapes");
/// By opcode: the number that goes into its format's `op` field.
static OPCODE_NUMBERS: Column<u16> = data!("opcode-numbers");
/// By opcode: an offset into `SPELLINGS`.
static OPCODE_SPELLINGS: Column<u16> = data!("opcode-spellings");
/// By opcode: the set of GPUs whose assembler accepts it.
static OPCODE_GPUS: Column<u8> = data!("opcode-gpus");
/// By opcode: a bit for each mode that it is accepted in alone.
static OPCODE_MODES: Column<u8> = data!("opcode-modes");
/// Pairs of offsets, into `LAYOUTS` and `TEMPLATES`.
static SHAPES: Column<u16> = data!("shapes");
static LAYOUTS: Column<u8> = data!("layouts");
static TEMPLATES: Column<u8> = data!("templates");
static SPELLINGS: Column<u8> = data!("spellings");
/// Triples of opcodes, in the order of the first: see [`half_form`].
static HALF_FORMS: Column<u16> = data!("half-forms");
/// Each is an alias, a space and its mnemonic.
static ALIASES: Names = names!("aliases");
static ALIAS_GPUS: Column<u8> = data!("alias-gpus");
/// By GPU.
static CHIPS: &[Option<&Chip>] = include!(concat!(env!("OUT_DIR"), "/chips.rs"));
static NAMED_VALUES: &[NamedValue] = include!(concat!(env!("OUT_DIR"), "/named-values.rs"));

/// What is known of one real opcode.
#[derive(Clone, Copy)]
pub struct Encoding {
    pub opcode: Opcode,
    format: Reader,
    /// The bits that no operand moves, without the opcode number.
    pub fixed: &'static [u8],
    /// Those of them that decoding does not look at, as far as there are any.
    pub ignored: &'static [u8],
    runs: &'static [u8],
    template: Reader,
}

/// `length` bits of an operand's value, from bit `from`, are OR-ed in at bit `at`.
#[derive(Clone, Copy)]
pub struct Run {
    pub operand: usize,
    pub at: u32,
    pub from: u32,
    pub length: u32,
    pub inverted: bool,
}

/// Bits that the format names, whichever opcode is in it.
#[derive(Clone, Copy)]
pub struct FormatField {
    pub name: &'static str,
    pub at: u32,
    pub length: u32,
    /// Whether this is a part of the opcode number. The lowest part comes first.
    pub is_number: bool,
}

impl std::fmt::Debug for Encoding {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(self.format_name())
    }
}

impl Encoding {
    pub fn exists(opcode: Opcode) -> bool {
        OPCODE_SHAPES.get(opcode.0) != 0
    }

    #[inline]
    pub fn of(opcode: Opcode) -> Option<Self> {
        let shape = usize::from(OPCODE_SHAPES.get(opcode.0));
        if shape == 0 {
            return None;
        }
        let mut layout = Reader::at(LAYOUTS, SHAPES.get(2 * shape));
        Some(Self {
            opcode,
            format: layout.shared(),
            fixed: layout.counted(1),
            ignored: layout.counted(1),
            runs: layout.counted(4),
            template: Reader::at(TEMPLATES, SHAPES.get(2 * shape + 1)),
        })
    }

    /// Whether the assembler takes it in this wave size, and with this way to name 16-bit operands.
    pub fn suits(&self, target: &Target) -> bool {
        let is_real = target.uses_real_true16();
        let modes = [target.is_wave32(), target.has(feature::WAVEFRONTSIZE64), is_real, !is_real];
        let needed = OPCODE_MODES.get(self.opcode.0);
        modes.iter().enumerate().all(|(bit, &holds)| holds || needed >> bit & 1 == 0)
    }

    pub fn number(&self) -> u64 {
        OPCODE_NUMBERS.get(self.opcode.0).into()
    }

    pub fn format_name(&self) -> &'static str {
        { self.format }.string()
    }

    pub fn format_fields(&self) -> impl Iterator<Item = FormatField> {
        let mut format = self.format;
        format.string();
        let number_parts = format.byte();
        (0..format.byte()).map(move |index| FormatField {
            name: format.string(),
            at: format.byte() as u32,
            length: format.byte() as u32,
            is_number: (1..=number_parts).contains(&index),
        })
    }

    pub fn runs(&self) -> impl Iterator<Item = Run> + use<> {
        self.runs.chunks_exact(4).map(|run| Run {
            operand: run[0].into(),
            at: run[1].into(),
            from: run[2].into(),
            length: (run[3] & 0x7f).into(),
            inverted: run[3] >> 7 != 0,
        })
    }

    /// The mnemonic is the opcode's name in lower case, with both ends replaced.
    pub fn write_mnemonic(&self, out: &mut String) {
        let mut spelling = Reader::at(SPELLINGS, OPCODE_SPELLINGS.get(self.opcode.0));
        let name = self.opcode.name();
        let kept = &name[spelling.byte()..name.len() - spelling.byte()];
        out.push_str(spelling.string());
        let start = out.len();
        out.push_str(kept);
        out[start..].make_ascii_lowercase();
        out.push_str(spelling.string());
    }

    /// What follows the mnemonic.
    pub fn template(&self) -> impl Iterator<Item = Item> + use<> {
        let mut template = self.template;
        std::iter::from_fn(move || Item::read(&mut template))
    }
}

/// The opcode that loads or stores the low or the high half of a register in place of a pseudo
/// that names a 16-bit register.
pub fn half_form(pseudo: Opcode, high: bool) -> Option<Opcode> {
    let count = HALF_FORMS.len() / 3;
    let at = partition_point(count, |triple| HALF_FORMS.get(3 * triple) < pseudo.0);
    (at < count && HALF_FORMS.get(3 * at) == pseudo.0)
        .then(|| Opcode(HALF_FORMS.get(3 * at + 1 + usize::from(high))))
}

struct NamedValue {
    kind: &'static str,
    value: u64,
    name: &'static str,
    gpus: u8,
}

/// A GPU whose encodings are known. Aliases share one.
pub struct Chip {
    /// Its `gfx` name.
    pub name: &'static str,
    pub elf_machine: u32,
    /// A bit for each set of GPUs that it is in.
    sets: u128,
}

impl Chip {
    pub fn of(gpu: Gpu) -> Option<&'static Self> {
        CHIPS[usize::from(gpu.0)]
    }

    fn is_in(&self, set: u8) -> bool {
        self.sets >> set & 1 != 0
    }

    /// Whether LLVM's assembler takes this real opcode, in any wave size.
    pub fn accepts(&self, opcode: Opcode) -> bool {
        self.is_in(OPCODE_GPUS.get(opcode.0))
    }

    /// This GPU's names for `sendmsg` or `hwreg` values, with the values. The one to print comes first.
    pub fn named_values(&self, kind: &str) -> impl Iterator<Item = (&'static str, u64)> {
        let own = NAMED_VALUES.iter().filter(move |it| it.kind == kind && self.is_in(it.gpus));
        own.map(|it| (it.name, it.value))
    }

    pub fn name_of(&self, kind: &str, value: u64) -> Option<&'static str> {
        self.named_values(kind).find(|it| it.1 == value).map(|it| it.0)
    }

    pub fn value_of(&self, kind: &str, name: &str) -> Option<u64> {
        self.named_values(kind).find(|it| it.0 == name).map(|it| it.1)
    }

    /// The other names that this GPU's assembler takes, each with the mnemonic that it stands for.
    pub fn aliases(&self) -> impl Iterator<Item = (&'static str, &'static str)> {
        let own = (0..ALIASES.len()).filter(|&index| self.is_in(ALIAS_GPUS.get(index)));
        own.filter_map(|index| ALIASES.get(index).split_once(' '))
    }
}
