//! Turns the name lists in `data/` into constants, and into the indexes that `Names` reads.

use std::fmt::Write;
use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=data");
    for list in
        ["opcodes", "registers", "classes", "class-titles", "subregs", "features", "gpus", "masks"]
    {
        write_index(list);
        pack_names(list);
    }
    let pseudos = pseudo_opcodes();
    write_constants("opcodes", "Opcode", |number, name| pseudos[number].then(|| name.into()));
    write_constants("registers", "PhysReg", |_, name| {
        let numbered = ["sgpr", "vgpr", "agpr", "ttmp"].iter().any(|file| name.starts_with(file));
        let wanted = !numbered || name[4..].starts_with(['0', '_']);
        (wanted && !name.ends_with("16") && name != "noreg").then(|| name.to_uppercase())
    });
    write_constants("classes", "RegClass", |_, name| {
        (!name.contains("_with_") && !name.contains("_and_")).then(|| name.to_uppercase())
    });
    write_constants("subregs", "SubReg", |_, name| {
        (!name.is_empty() && name.len() < 20).then(|| name.to_uppercase())
    });
    write_constants("features", "Feature", |_, name| {
        let prefix = if name.starts_with(char::is_numeric) { "HAS_" } else { "" };
        Some(format!("{prefix}{}", name.to_uppercase().replace('-', "_")))
    });
    write_constants("masks", "RegMask", |_, name| Some(name.to_uppercase()));
    write_enum("operands", "OpName");
    write_enum("maps", "OpcodeMap");
}

fn names(list: &str) -> Vec<String> {
    let text = fs::read_to_string(format!("data/{list}.txt")).expect("a name list");
    text.lines().map(String::from).collect()
}

fn save(file: &str, content: impl AsRef<[u8]>) {
    let folder = PathBuf::from(env::var_os("OUT_DIR").expect("Cargo sets OUT_DIR"));
    fs::write(folder.join(file), content).expect("a writable OUT_DIR");
}

fn pseudo_opcodes() -> Vec<bool> {
    let rows = fs::read("data/opcode-flags.bin").expect("the flags column");
    let traits = fs::read("data/traits.bin").expect("the traits column");
    let is_pseudo = |row: &[u8]| traits[8 * usize::from(u16::from_le_bytes([row[0], row[1]]))] & 8;
    rows.chunks(2).map(|row| is_pseudo(row) != 0).collect()
}

fn write_index(list: &str) {
    let (names, mut starts, mut end) = (names(list), vec![0; 4], 0);
    for name in &names {
        end += name.len() as u32 + 1;
        starts.extend(end.to_le_bytes());
    }
    save(&format!("{list}.starts"), starts);
    save(&format!("{list}.count"), names.len().to_string());
}

/// See src/names.rs for this form.
fn pack_names(list: &str) {
    let (mut packed, mut last) = (Vec::new(), String::new());
    for name in names(list) {
        let shared = name.bytes().zip(last.bytes()).take_while(|(a, b)| a == b).count();
        match u8::try_from(128 + last.len() - shared) {
            Ok(dropped) if dropped < u8::MAX => {
                packed.extend([&[dropped], &name.as_bytes()[shared..]].concat())
            }
            _ => packed.extend([&[u8::MAX], name.as_bytes()].concat()),
        }
        last = name;
    }
    save(&format!("{list}.packed"), packed);
}

fn write_constants(list: &str, kind: &str, spell: impl Fn(usize, &str) -> Option<String>) {
    let mut code = String::new();
    for (number, name) in names(list).iter().enumerate() {
        if let Some(constant) = spell(number, name) {
            writeln!(code, "pub const {constant}: crate::{kind} = crate::{kind}({number});")
                .unwrap();
        }
    }
    save(&format!("{list}.rs"), code);
}

fn write_enum(list: &str, kind: &str) {
    let capitalised = |word: &str| word[..1].to_uppercase() + &word[1..];
    let names = names(list);
    let variants: Vec<String> =
        names.iter().map(|name| name.split('_').map(capitalised).collect()).collect();
    let all: Vec<String> = variants.iter().map(|variant| format!("Self::{variant}")).collect();
    let code = format!(
        "#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)] pub enum {kind} {{ {} }}
         impl {kind} {{
             pub const ALL: &[Self] = &[{}];
             pub fn name(self) -> &'static str {{
                 const NAMES: &[&str] = &{names:?};
                 NAMES[self as usize]
             }}
         }}",
        variants.join(", "),
        all.join(", "),
    );
    save(&format!("{list}.rs"), code);
}
