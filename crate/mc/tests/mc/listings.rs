//! The listings of llvm-objdump and gdb, and hex.

use crate::files::{KERNEL, on, problems, words};
use wavemir_mc::assemble::{Assembled, is_listing, read_listing};

pub const OBJDUMP: &str = "
a.o:\tfile format elf64-amdgpu

Disassembly of section .text:

0000000000001600 <f>:
; /src/a.hip:6
\ts_cbranch_scc0 3                // 000000001600: BF840003 <f+0x10>
\ts_add_u32 s0, s0, 0             // 000000001604: 8000FF00 00000000
\t\t0000000000001608:  R_AMDGPU_REL32_LO\tg+0x4
\ts_nop 1                         // 00000000160C: BF800001
\ts_endpgm                        // 000000001610: BF810000
";

pub const GDB: &str = "(gdb) disassemble /s
Dump of assembler code for function f(int*):
a.hip:
12\t  if (p) {
   0x00007ffff6e01600 <+0>:\ts_cbranch_scc0 3  # 0x7ffff6e01610 <f(int*)+16>
=> 0x00007ffff6e01604 <+4>:\t00 ff 00 80 00 00 00 00\ts_add_u32 s0, s0, 0
   0x00007ffff6e0160c <f(int*)+12>:\ts_nop 1
   0x00007ffff6e01610 <+16>:\ts_endpgm
End of assembler dump.
";

const CODE: [u32; 5] = [0xbf840003, 0x8000ff00, 0, 0xbf800001, 0xbf810000];

fn read(text: &str) -> Assembled {
    assert!(is_listing(text), "{text}");
    read_listing(text, &on("gfx900"))
}

fn code(assembled: &Assembled) -> Vec<u32> {
    words(&assembled.image.sections[0].bytes)
}

#[test]
fn every_form_gives_the_same_code_at_its_address() {
    let symbolized = OBJDUMP
        .replace("scc0 3 ", "scc0 L0")
        .replace("\ts_endpgm", "0000000000001610 <L0>:\n\ts_endpgm");
    for (text, address, second) in [
        (OBJDUMP, 0x1600, "s_add_u32 s0, s0, 0"),
        (&symbolized, 0x1600, "s_add_u32 s0, s0, 0"),
        (GDB, 0x7ffff6e01600, "s_add_u32 s0, s0, 0"),
        ("BF840003 8000FF00\r\n00000000 BF800001 BF810000", 0, "8000FF00\r\n00000000"),
        ("{0xbf840003, 0x8000ff00,\n0x0,\n0xbf800001, 0xbf810000}", 0, "0x8000ff00,\n0x0"),
        (
            "[0x03,0x00,0x84,0xbf] [0x0,0xff,0x0,0x80,0x0,0x0,0x0,0x0]\n01 00 80 bf 00 00 81 bf",
            0,
            "0x0,0xff,0x0,0x80,0x0,0x0,0x0,0x0",
        ),
        ("030084bf00ff008000000000010080bf000081bf", 0, "00ff008000000000"),
        (
            "0x7f00 <f>:\t0xbf840003\t0x8000ff00\t0x00000000\t0xbf800001\n0x7f10 <f+16>:\t0xbf810000",
            0x7f00,
            "0x8000ff00\t0x00000000",
        ),
        (
            "00000100: 0300 84bf 00ff 0080 0000 0000 0100 80bf  ................\n00000110: 0000 81bf        ....",
            0x100,
            "00ff 0080 0000 0000",
        ),
        (
            "0000400 bf840003 8000ff00 00000000 bf800001\n0000420 bf810000\n0000424",
            0x100,
            "8000ff00 00000000",
        ),
        (
            "00000100  03 00 84 bf 00 ff 00 80  00 00 00 00 01 00 80 bf  |................|\n00000110  00 00 81 bf   |....|\n00000114",
            0x100,
            "00 ff 00 80  00 00 00 00",
        ),
        (
            "Contents of section .text:\n 1600 030084bf 00ff0080 00000000 010080bf  ................\n 1610 000081bf    ....",
            0x1600,
            "00ff0080 00000000",
        ),
        (
            "Hex dump of section '.text':\n0x00001600 030084bf 00ff0080 00000000 010080bf ................\n0x00001610 000081bf    ....",
            0x1600,
            "00ff0080 00000000",
        ),
    ] {
        let assembled = read(text);
        assert_eq!((problems(text, &assembled), code(&assembled)), (vec![], CODE.into()), "{text}");
        let placed = &assembled.instructions[1];
        assert_eq!((placed.address, &text[placed.span.clone()]), (Some(address + 4), second));
    }
    let image = read(OBJDUMP).image;
    let relocation = &image.sections[0].relocations[0];
    assert_eq!((&*image.symbols[0].name, relocation.address, relocation.addend), ("f", 8, 4));
}

#[test]
fn assembly_and_mir_are_no_listings() {
    for text in [
        KERNEL,
        "1: s_nop 0\nface: s_endpgm",
        "s_endpgm ; BF810000",
        "bb.0:\n  S_ENDPGM 0",
        "",
        "12",
    ] {
        assert!(!is_listing(text), "{text}");
    }
}

#[test]
fn branches_follow_their_lines_through_an_edit() {
    let without =
        OBJDUMP.lines().filter(|line| !line.contains("s_nop")).collect::<Vec<_>>().join("\n");
    let assembled = read(&without);
    assert_eq!(code(&assembled), [0xbf840002, 0x8000ff00, 0, 0xbf810000]);
    assert!(
        problems(&without, &assembled)[0]
            .ends_with("4 bytes are missing before this, and are left out")
    );
    assert_eq!(assembled.instructions[2].address, Some(0x1610));

    let with = read(&GDB.replace("s_nop 1\n", "s_nop 1\ns_nop 2\n"));
    assert_eq!(code(&with), [0xbf840004, 0x8000ff00, 0, 0xbf800001, 0xbf800002, 0xbf810000]);
    let changed = read(&OBJDUMP.replace("s_nop 1", "s_nop 3"));
    assert_eq!(
        (code(&changed)[3], changed.problems.len(), changed.has_errors()),
        (0xbf800003, 1, false)
    );
}

#[test]
fn decoding_goes_on_after_bytes_that_are_no_instruction() {
    let kinds = |text| {
        read(text).instructions.iter().map(|it| (it.size, it.is_instruction)).collect::<Vec<_>>()
    };
    assert_eq!(kinds("ff ff ff ff 00 00 81 bf 01"), [(4, false), (4, true), (1, false)]);
    assert_eq!(kinds("0x1000:\t<illegal instruction>\n0x1004:\ts_endpgm"), [(4, false), (4, true)]);
    let text = "BF810000\nBF81000";
    assert!(problems(text, &read(text))[0].starts_with("BF81000: this is no instruction"));
}
