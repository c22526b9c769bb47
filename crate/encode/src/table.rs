//! The generated tables, read in place. `tools/encodings` writes them.
//!
//! Numbers are little-endian, a string is its length in one byte and then its text, and a record
//! in a pool is known by its 16-bit offset.

use wavemir_isa::{Opcode, Target};

macro_rules! data {
    ($file:literal) => {
        include_bytes!(concat!("../data/", $file))
    };
}

/// By opcode: an index into `SHAPES`, or 0 for an opcode with no encoding.
static OPCODE_SHAPES: &[u8] = data!("opcode-shapes.bin");
/// By opcode: the number that goes into its format's `op` field.
static OPCODE_NUMBERS: &[u8] = data!("opcode-numbers.bin");
/// By opcode: an offset into `SPELLINGS`.
static OPCODE_SPELLINGS: &[u8] = data!("opcode-spellings.bin");
/// By opcode, one byte: the set of GPUs whose assembler accepts it.
static OPCODE_GPUS: &[u8] = data!("opcode-gpus.bin");
/// Pairs of offsets, into `LAYOUTS` and `TEMPLATES`.
static SHAPES: &[u8] = data!("shapes.bin");
static LAYOUTS: &[u8] = data!("layouts.bin");
static TEMPLATES: &[u8] = data!("templates.bin");
static SPELLINGS: &[u8] = data!("spellings.bin");
/// What layouts and templates share: formats, strings, number styles, tables and lists.
static WORDS: &[u8] = data!("words.bin");
/// Triples of opcodes, in the order of the first: see [`half_form`].
static HALF_FORMS: &[u8] = data!("half-forms.bin");
/// A line for each GPU: its name, its `gfx` name, its number in ELF, and a digit for each set of
/// GPUs, 1 where it is a member.
static GPUS: &str = include_str!("../data/gpus.txt");
/// Lines of: set of GPUs, kind, value, name.
static NAMED_VALUES: &str = include_str!("../data/named-values.txt");

#[derive(Clone, Copy)]
pub(crate) struct Reader(&'static [u8]);

impl Reader {
    fn at(pool: &'static [u8], offset: usize) -> Self {
        Self(&pool[offset..])
    }

    fn take(&mut self, count: usize) -> &'static [u8] {
        let (head, rest) = self.0.split_at(count);
        self.0 = rest;
        head
    }

    fn byte(&mut self) -> usize {
        self.take(1)[0].into()
    }

    fn word(&mut self) -> usize {
        let bytes = self.take(2);
        u16::from_le_bytes([bytes[0], bytes[1]]).into()
    }

    /// A count in one byte, then that many items of `size` bytes.
    fn counted(&mut self, size: usize) -> &'static [u8] {
        let count = self.byte();
        self.take(count * size)
    }

    fn string(&mut self) -> &'static str {
        std::str::from_utf8(self.counted(1)).unwrap_or_default()
    }

    fn shared(&mut self) -> Self {
        Self::at(WORDS, self.word())
    }
}

fn column(table: &'static [u8], opcode: Opcode) -> usize {
    Reader::at(table, 2 * opcode.index()).word()
}

/// What is known of one real opcode.
#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    opcode: Opcode,
    format: Reader,
    /// The bits that no operand moves, without the opcode number.
    pub fixed: &'static [u8],
    runs: &'static [u8],
    template: Reader,
}

/// `length` bits of an operand's value, from bit `from`, are OR-ed in at bit `at`.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub operand: usize,
    pub at: u32,
    pub from: u32,
    pub length: u32,
    pub inverted: bool,
}

/// Bits that the format names, whichever opcode is in it.
#[derive(Clone, Copy)]
pub(crate) struct FormatField {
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
        column(OPCODE_SHAPES, opcode) != 0
    }

    pub fn of(opcode: Opcode) -> Option<Self> {
        let shape = column(OPCODE_SHAPES, opcode);
        if shape == 0 {
            return None;
        }
        let mut shape = Reader::at(SHAPES, 4 * shape);
        let mut layout = Reader::at(LAYOUTS, shape.word());
        Some(Self {
            opcode,
            format: layout.shared(),
            fixed: layout.counted(1),
            runs: layout.counted(4),
            template: Reader::at(TEMPLATES, shape.word()),
        })
    }

    pub fn number(&self) -> u64 {
        column(OPCODE_NUMBERS, self.opcode) as u64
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
        let mut spelling = Reader::at(SPELLINGS, column(OPCODE_SPELLINGS, self.opcode));
        let name = self.opcode.name();
        let kept = &name[spelling.byte()..name.len() - spelling.byte()];
        out.push_str(spelling.string());
        out.extend(kept.chars().map(|letter| letter.to_ascii_lowercase()));
        out.push_str(spelling.string());
    }

    /// What follows the mnemonic.
    pub fn template(&self) -> impl Iterator<Item = Item> + use<> {
        let mut template = self.template;
        std::iter::from_fn(move || Item::read(&mut template))
    }
}

/// A piece of an opcode's syntax. The numbers are operand indices.
#[derive(Clone, Copy)]
pub(crate) enum Item {
    Text(&'static str),
    /// A register or a constant.
    Plain(usize),
    /// A source, and the operand that holds its `neg` and `abs` bits.
    Float(usize, usize),
    /// A source, and the operand that holds its `sext` bit.
    Integer(usize, usize),
    Export(usize),
    Number(usize, NumberStyle),
    Table(usize, Table),
    Constant(usize),
    Rule(usize, Rule),
    List(List),
    /// The implicit carry or compare result, as wide as the wave.
    Vcc,
}

/// Immediates whose text is computed.
#[derive(Clone, Copy)]
pub(crate) enum Rule {
    CachePolicy,
    R128,
    FetchInactive,
    DppControl,
    Dpp8,
    HardwareRegister,
    Message,
    Waitcnt,
    Swizzle,
    DependencyCounters,
    DelayAlu,
}

#[derive(Clone, Copy)]
pub(crate) struct NumberStyle {
    pub bits: u32,
    pub hex: bool,
    pub signed: bool,
    /// Left out, with its prefix, when it is 0.
    pub optional: bool,
    pub prefix: &'static str,
}

/// The text of each value of a narrow operand, separator included.
#[derive(Clone, Copy)]
pub(crate) struct Table(Reader);

impl Table {
    pub fn entries(mut self) -> impl ExactSizeIterator<Item = &'static str> {
        (0..self.0.byte() + 1).map(move |_| self.0.string())
    }
}

/// A list of bits taken from source modifiers, such as `op_sel:[0,1]`.
#[derive(Clone, Copy)]
pub(crate) struct List {
    pub opening: &'static str,
    /// The list is left out when every element has this value.
    pub omitted: usize,
    /// Pairs of an operand and a mask.
    pub elements: &'static [u8],
}

impl Item {
    pub fn operand(self) -> Option<usize> {
        use Item::*;
        match self {
            Plain(index) | Export(index) | Constant(index) => Some(index),
            Float(index, _)
            | Integer(index, _)
            | Number(index, _)
            | Table(index, _)
            | Rule(index, _) => Some(index),
            Text(_) | List(_) | Vcc => None,
        }
    }

    fn read(from: &mut Reader) -> Option<Self> {
        use Rule::*;
        const RULES: [Rule; 11] = [
            CachePolicy,
            R128,
            FetchInactive,
            DppControl,
            Dpp8,
            HardwareRegister,
            Message,
            Waitcnt,
            Swizzle,
            DependencyCounters,
            DelayAlu,
        ];
        Some(match from.byte() {
            1 => Self::Text(from.shared().string()),
            2 => Self::Plain(from.byte()),
            3 => Self::Float(from.byte(), from.byte()),
            4 => Self::Integer(from.byte(), from.byte()),
            5 => Self::Export(from.byte()),
            6 => {
                let (operand, mut style) = (from.byte(), from.shared());
                let (bits, flags) = (style.byte() as u32, style.byte());
                let [hex, signed, optional] = [1, 2, 4].map(|flag| flags & flag != 0);
                let prefix = style.string();
                Self::Number(operand, NumberStyle { bits, hex, signed, optional, prefix })
            }
            7 => Self::Table(from.byte(), Table(from.shared())),
            8 => Self::Constant(from.byte()),
            rule @ 9..=19 => Self::Rule(from.byte(), RULES[rule - 9]),
            20 => {
                let mut list = from.shared();
                let (opening, omitted) = (list.string(), list.byte());
                Self::List(List { opening, omitted, elements: list.counted(2) })
            }
            21 => Self::Vcc,
            _ => return None,
        })
    }
}

/// The opcode that loads or stores the low or the high half of a register in place of a pseudo
/// that names a 16-bit register.
pub(crate) fn half_form(pseudo: Opcode, high: bool) -> Option<Opcode> {
    let (triples, _) = HALF_FORMS.as_chunks::<6>();
    let word =
        |triple: &[u8; 6], at: usize| u16::from_le_bytes([triple[at], triple[at + 1]]).into();
    let found = triples.binary_search_by_key(&pseudo.index(), |triple| word(triple, 0)).ok()?;
    Opcode::from_index(word(&triples[found], if high { 4 } else { 2 }))
}

/// A line of `GPUS`.
#[derive(Clone, Copy)]
pub(crate) struct GpuFacts {
    /// The `gfx` name of an alias.
    pub name: &'static str,
    pub elf_machine: u32,
    sets: &'static [u8],
}

impl GpuFacts {
    /// `None` for a GPU that the tables do not cover.
    pub fn of(target: &Target) -> Option<Self> {
        let name = match target.gpu().name() {
            "generic" => "gfx600",
            "generic-hsa" => "gfx700",
            name => name,
        };
        let mut words =
            GPUS.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '))?.split(' ');
        Some(Self {
            name: words.next()?,
            elf_machine: words.next()?.parse().ok()?,
            sets: words.next()?.as_bytes(),
        })
    }

    fn is_in(self, set: usize) -> bool {
        self.sets[set] == b'1'
    }

    pub fn accepts(self, opcode: Opcode) -> bool {
        self.is_in(OPCODE_GPUS[opcode.index()].into())
    }

    /// This GPU's name for a `sendmsg` or `hwreg` value.
    pub fn name_of(self, kind: &str, value: u64) -> Option<&'static str> {
        NAMED_VALUES.lines().find_map(|line| {
            let (set, rest) = line.split_once(' ')?;
            let (number, name) = rest.strip_prefix(kind)?.trim_start().split_once(' ')?;
            (number.parse() == Ok(value) && self.is_in(set.parse().ok()?)).then_some(name)
        })
    }
}
