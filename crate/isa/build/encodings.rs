//! Packs `data/encoding`. `src/encoding.rs` describes the records.

use std::collections::HashMap;

use crate::names::{self, Numbers};
use crate::opcodes::Opcodes;
use crate::output::{Pool, column, narrow, save};
use crate::syntax::{Records, operand_index, spelling, string, template};
use crate::text::{self, Row, Run, number, split};

/// An opcode's row, and those that it stands under.
struct Entry<'a> {
    bits: &'a Row,
    syntax: &'a Row,
    gpus: &'a Row,
    own: &'a Row,
}

pub fn pack(opcodes: &Opcodes, all_gpus: &[&str]) {
    let gpus = text::read("encoding/gpus");
    let mut sets = GpuSets::new(&gpus);
    pack_opcodes(opcodes, &mut sets);
    pack_named_values(&mut sets);
    pack_aliases(&mut sets);
    pack_gpus(&gpus, all_gpus, &sets);

    let halves = text::read("encoding/halves");
    assert!(halves.is_sorted_by_key(Row::name));
    column("half-forms", halves.iter().flat_map(Row::words).map(|name| opcodes.numbers.of(name)));
}

fn entries<'a>(table: &'a [Row], opcodes: &Numbers) -> Vec<Option<Entry<'a>>> {
    let mut entries: Vec<_> = (0..opcodes.count()).map(|_| None).collect();
    for bits in table {
        for syntax in &bits.children {
            for gpus in &syntax.children {
                for own in &gpus.children {
                    let opcode = usize::from(opcodes.of(own.name()));
                    entries[opcode] = Some(Entry { bits, syntax, gpus, own });
                }
            }
        }
    }
    entries
}

fn pack_opcodes(opcodes: &Opcodes, sets: &mut GpuSets) {
    let [table, formats, tables] =
        ["opcodes", "formats", "words"].map(|name| text::read(&format!("encoding/{name}")));
    let [mut words, mut layouts, mut templates, mut spellings] =
        std::array::from_fn(|_| Records::default());
    let (mut shapes, mut shape_of_group) = (Pool::default(), HashMap::new());
    let no_encoding: u16 = shapes.add([u16::MAX; 2]);

    let mut cells: Vec<(u16, u16, u16, u8)> = Vec::new();
    let mut modes = Vec::new();
    for (entry, &signature) in entries(&table, &opcodes.numbers).iter().zip(&opcodes.signatures) {
        let Some(Entry { bits, syntax, gpus, own }) = entry else {
            cells.push((no_encoding, 0, 0, 0));
            modes.push(0);
            continue;
        };
        let shape = *shape_of_group.entry((syntax.line, signature)).or_insert_with(|| {
            let operands = &opcodes.operand_names[usize::from(signature)];
            let format = formats.iter().find(|row| row.name() == bits.name()).expect("a format");
            let layout = layouts.add(layout(bits, words.add(format_record(format)), operands));
            let template = templates.add(template(syntax.quoted(), operands, &tables, &mut words));
            shapes.add([layout, template])
        });
        let spelling = spellings.add(spelling(own.name(), own.word(2)));
        let runs = gpus.words().skip(1).filter(|word| !word.contains('='));
        cells.push((shape, number(own.word(1)), spelling, sets.add(runs)));
        modes.push(gpus.list("only").map(mode_bit).sum::<u8>());
    }
    column("opcode-shapes", cells.iter().map(|&(shape, ..)| shape));
    column("opcode-numbers", cells.iter().map(|&(_, number, ..)| number));
    column("opcode-spellings", cells.iter().map(|&(.., spelling, _)| spelling));
    column("opcode-gpus", cells.iter().map(|&(.., gpus)| gpus));
    column("opcode-modes", modes);
    column("shapes", shapes.values.into_iter().flatten());
    save("layouts", layouts.bytes);
    save("templates", templates.bytes);
    save("spellings", spellings.bytes);
    save("words", words.bytes);
}

/// In the order of `Encoding::suits`.
fn mode_bit(mode: &str) -> u8 {
    let place = ["wave32", "wave64", "real16", "fake16"].iter().position(|&known| known == mode);
    1 << place.expect("a mode")
}

/// The name, the lowest bit and the length of `name[high:low]` or `name[bit]`.
fn bit_range(text: &str) -> (&str, u8, u8) {
    let (name, bits) = split(text.trim_end_matches(']'), "[");
    let (high, low) = bits.split_once(':').unwrap_or((bits, bits));
    (name, number(low), number::<u8>(high) - number::<u8>(low) + 1)
}

fn format_record(format: &Row) -> Vec<u8> {
    let fields: Vec<_> =
        ["prefix", "number", "others"].iter().flat_map(|key| format.list(key)).collect();
    let mut record = string(split(format.name(), "-").0);
    record.extend([format.list("number").count(), fields.len()].map(narrow::<u8>));
    for (name, low, length) in fields.into_iter().map(bit_range) {
        record.extend(string(name));
        record.extend([low, length]);
    }
    record
}

/// The bytes of a hexadecimal number of any length, lowest first.
fn bytes_of(hex: &str) -> Vec<u8> {
    let pairs = hex.trim_start_matches("0x").as_bytes().rchunks(2);
    pairs.map(|pair| number(&format!("0x{}", String::from_utf8_lossy(pair)))).collect()
}

fn layout(bits: &Row, format: u16, operands: &[&str]) -> Vec<u8> {
    let size: u8 = bits.number("bytes");
    let places: Vec<_> = bits.words().filter_map(|word| word.split_once('@')).collect();
    let mut record = format.to_le_bytes().to_vec();
    record.push(size);
    record.extend(
        bytes_of(bits.field("fixed")).into_iter().chain(std::iter::repeat(0)).take(size.into()),
    );
    let ignored = bits.optional("ignored").map_or(Vec::new(), bytes_of);
    record.push(narrow(ignored.len()));
    record.extend(ignored);
    record.push(narrow(places.len()));
    for (source, at) in places {
        let (name, from, length) = bit_range(source.trim_start_matches('~'));
        let inverted = u8::from(source.starts_with('~')) << 7;
        record.extend([operand_index(operands, name), number(at), from, length | inverted]);
    }
    record
}

/// Sets of GPUs, each a bit for each row of `encoding/gpus.txt`. The first is empty.
struct GpuSets {
    gpus: Numbers,
    distinct: Pool<u128>,
}

impl GpuSets {
    fn new(gpus: &[Row]) -> Self {
        let gpus = Numbers::new(gpus.iter().map(Row::name));
        let mut sets = Self { gpus, distinct: Pool::default() };
        sets.add(std::iter::empty());
        sets
    }

    fn add(&mut self, runs: impl Iterator<Item = &'static str>) -> u8 {
        let members = runs.flat_map(|run| Run::parse(run, |name| self.gpus.of(name)).members());
        self.distinct.add(members.fold(0, |set, gpu| set | 1 << gpu))
    }
}

fn pack_named_values(sets: &mut GpuSets) {
    let mut code = String::new();
    for row in text::read("encoding/named-values") {
        let (kind, value, name) = (row.word(0), row.word(1), row.quoted());
        let gpus = sets.add(row.children[0].words().skip(1));
        code += &format!(
            "NamedValue {{ kind: {kind:?}, value: {value}, name: {name:?}, gpus: {gpus} }},\n"
        );
    }
    save("named-values.rs", format!("&[{code}]"));
}

fn pack_aliases(sets: &mut GpuSets) {
    let (mut pairs, mut gpus) = (Vec::new(), Vec::new());
    for group in text::read("encoding/aliases") {
        for row in &group.children {
            pairs.push(format!("{} {}", row.word(0), row.word(1)));
            gpus.push(sets.add(group.words().skip(1)));
        }
    }
    names::pack("aliases", &pairs.iter().map(String::as_str).collect::<Vec<_>>());
    column("alias-gpus", gpus);
}

fn pack_gpus(encoded: &[Row], all_gpus: &[&str], sets: &GpuSets) {
    assert!(encoded.len().max(sets.distinct.values.len()) <= u128::BITS as usize);
    let facts = |&gpu: &&str| {
        let is_it = |row: &Row| row.name() == gpu || row.list("aliases").any(|name| name == gpu);
        let Some(index) = encoded.iter().position(is_it) else { return "None,\n".into() };
        let (name, machine) = (encoded[index].name(), encoded[index].field("elf"));
        let own = sets.distinct.values.iter().zip(0..).map(|(set, at)| (set >> index & 1) << at);
        let own: u128 = own.sum();
        format!("Some(&Chip {{ name: {name:?}, elf_machine: {machine}, sets: {own:#x} }}),\n")
    };
    save("chips.rs", format!("&[{}]", all_gpus.iter().map(facts).collect::<String>()));
}
