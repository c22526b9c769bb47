//! Whole files of assembly. The expected bytes and text are llvm-mc's for the same input.

use wavemir_isa::{Gpu, Os, feature};
use wavemir_mc::assemble::{Assembled, Options, assemble, disassemble_list, reprint};
use wavemir_mc::elf::{self, Location, Target};

const NOP: u32 = 0xbf80_0000;
const END: u32 = 0xbf81_0000;

pub fn on(gpu: &str) -> Options {
    Options { os: Some(Os::AmdHsa), gpu: Gpu::from_name(gpu), ..Options::default() }
}

/// Each problem as the text that it points at, and its message.
pub fn problems(text: &str, assembled: &Assembled) -> Vec<String> {
    assembled
        .problems
        .iter()
        .map(|it| format!("{}: {}", &text[it.span.clone()], it.message))
        .collect()
}

pub fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}

fn good(gpu: &str, text: &str) -> Assembled {
    let assembled = assemble(text, &on(gpu));
    assert_eq!(problems(text, &assembled), [""; 0]);
    assembled
}

fn code(gpu: &str, text: &str) -> Vec<u32> {
    words(&good(gpu, text).image.sections[0].bytes)
}

fn section(assembled: &Assembled, name: &str) -> Vec<u8> {
    assembled.image.sections.iter().find(|it| it.section.name == name).unwrap().bytes.clone()
}

#[test]
fn comments_and_line_endings_do_not_matter() {
    let text = "# 1 \"a.s\"\n/* a\n; b */ a: b: s_nop /* c */ 1 ; d\n\ts_nop 2 // e \"\n";
    for text in [text, &format!("\u{feff}{}", text.replace('\n', "\r\n"))] {
        let assembled = good("gfx900", text);
        let spans: Vec<_> =
            assembled.instructions.iter().map(|it| (it.offset, &text[it.span.clone()])).collect();
        assert_eq!(spans, [(0, "s_nop /* c */ 1"), (4, "s_nop 2")]);
    }
}

#[test]
fn branches_reach_named_and_numbered_labels() {
    let text =
        "1: s_branch 1f\n.Lback: s_branch 1b\n1: s_cbranch_scc0 .Lback\ns_branch 1b\ns_branch .";
    assert_eq!(code("gfx900", text), [0xbf820001, 0xbf82fffe, 0xbf84fffe, 0xbf82fffe, 0xbf82ffff]);
}

#[test]
fn a_branch_over_63_words_is_padded_on_gfx10_1() {
    let text = "s_branch end\n.rept 63\ns_nop 1\n.endr\nend: s_endpgm";
    assert_eq!(code("gfx1010", text)[..3], [0xbf820040, NOP, NOP + 1]);
    assert_eq!(code("gfx1030", text)[..2], [0xbf82003f, NOP + 1]);
}

#[test]
fn a_symbol_keeps_the_value_that_it_had_where_it_was_used() {
    let text = "x = later+1\n.long x\nx = 7\n.long x\n.set x, x*2\n.long x, end-., max(3, later)\nlater = 4\nend:";
    assert_eq!(code("gfx900", text), [5, 7, 14, 8, 4]);
}

#[test]
fn symbols_that_share_their_parts_are_evaluated_once() {
    let chain: String =
        (0..200).map(|nth| format!("s{} = max(s{nth}, s{nth})\n", nth + 1)).collect();
    assert_eq!(code("gfx900", &format!("{chain}.long s200\ns0 = 9")), [9]);
}

#[test]
fn what_the_linker_supplies_is_relocated() {
    let text = "a: s_add_u32 s0, s0, f@rel32@lo+4\ns_mov_b32 s0, a\n.data\n.quad a+2\n.long f-.";
    let image = good("gfx900", text).image;
    assert_eq!(words(&image.sections[0].bytes)[3], -12i32 as u32);
    let all = image.sections.iter().flat_map(|it| &it.relocations).map(|it| match &it.target {
        Target::Symbol(name) => (it.address, it.kind, &**name, it.addend),
        Target::Section(_) => panic!("each has a name"),
    });
    let expected = [
        (4, elf::R_AMDGPU_REL32_LO, "f", 4),
        (0, elf::R_AMDGPU_ABS64, "a", 2),
        (8, elf::R_AMDGPU_REL32, "f", 0),
    ];
    assert_eq!(all.collect::<Vec<_>>(), expected);
}

#[test]
fn code_is_padded_with_no_ops_and_data_with_zeros() {
    assert_eq!(
        code("gfx900", ".byte 1\n.p2align 3\ns_endpgm\n.p2alignl 4, 7\n.fill 1, 4, 9"),
        [1, NOP, END, 7, 9]
    );
    let text = ".data\n.asciz \"a\\n\\101\\x42\"\n.balign 8\n.short -2\n.uleb128 300\n.sleb128 -300\n.float 1.5";
    assert_eq!(
        section(&good("gfx900", text), ".data"),
        b"a\nAB\0\0\0\0\xfe\xff\xac\x02\xd4\x7d\0\0\xc0\x3f"
    );
}

#[test]
fn debug_information_is_dropped() {
    let text = ".file 1 \"a.c\"\n.loc 1 2 3\n.cfi_startproc\nf: s_endpgm\n.cfi_endproc\n\
                .section .debug_info,\"\",@progbits\n.La: .long .Lb-.La\n.uleb128 .Lb-f\n.quad f\n.Lb:\n.text\ns_nop 0";
    let image = good("gfx900", text).image;
    assert_eq!((image.sections.len(), words(&image.sections[0].bytes)), (1, vec![END, NOP]));
}

#[test]
fn macros_conditions_and_repetitions_expand() {
    let text = ".macro pause n, more=0\n.if \\n > 2\ns_nop \\n + \\more\n.else\ns_endpgm\n.endif\n.endm\n\
                pause 3, 2\npause more=1, n=1\n.irp r, 1, 2\ns_nop \\r\n.endr\n\
                i = 6\n.rept 2\ns_nop i\ni = i + 1\n.endr\n.ifdef j\nnonsense\n.endif";
    assert_eq!(code("gfx900", text), [NOP + 5, END, NOP + 1, NOP + 2, NOP + 6, NOP + 7]);
    assert_eq!(&text[good("gfx900", text).instructions[0].span.clone()], "pause 3, 2");
}

pub const KERNEL: &str = r#"	.amdgcn_target "amdgcn-amd-amdhsa--gfx90a:xnack-"
	.globl k
	.type k,@function
k:	v_mov_b32 v8, s20
	s_endpgm
	.section .rodata,#alloc
	.amdhsa_kernel k
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_private_segment_fixed_size k.stack
		.amdhsa_next_free_vgpr .amdgcn.next_free_vgpr
		.amdhsa_next_free_sgpr .amdgcn.next_free_sgpr
		.amdhsa_accum_offset 12
	.end_amdhsa_kernel
	.set k.stack, 16
	.amdgpu_metadata
---
amdhsa.version: [ 1, 2 ] ; a comment
amdhsa.kernels:
- .name: !str 'n'
  .symbol: "k.kd"
  .args:
    - { .size: 8, .offset: 0x10, .value_kind: global_buffer, .is_const: true }
  .kernarg_segment_size: 8
  .group_segment_fixed_size: 0
  .private_segment_fixed_size: 16
  .kernarg_segment_align: 8
  .wavefront_size: 64
  .sgpr_count: 21
  .vgpr_count: 9
  .max_flat_workgroup_size: 256
...
	.end_amdgpu_metadata
"#;

#[test]
fn a_kernel_gets_its_descriptor_and_its_note() {
    let assembled = assemble(KERNEL, &Options::default());
    assert_eq!((problems(KERNEL, &assembled), assembled.image.flags), (vec![], 0x63f));
    let descriptor = words(&section(&assembled, ".rodata"));
    assert_eq!((descriptor[1], &descriptor[11..15]), (16, &[2, 0xac00c1, 0x84, 8][..]));
    let own = assembled.image.symbols.iter().find(|it| it.name == "k.kd").unwrap();
    assert!(matches!((own.location, own.size, own.binding), (Location::Section(1), 64, 1)));
    let note = section(&assembled, ".note");
    let has = |bytes: &[u8]| note.windows(bytes.len()).any(|window| window == bytes);
    assert!(has(b"\x91\x84\xa9.is_const\xc3\xa7.offset\x10") && has(b"\xa5.name\xa1n"));
}

#[test]
fn the_file_names_its_target_where_no_flag_does() {
    let target = |text: &str| {
        let assembled = assemble(text, &Options::default());
        assert!(!assembled.has_errors(), "{text}");
        assembled
            .is_gpu_named
            .then(|| (assembled.target.gpu().name(), assembled.target.wave_size()))
    };
    let gfx1030 = ".amd_amdgpu_isa \"amdgcn----gfx1030\"\n";
    assert_eq!(target("s_endpgm"), None);
    assert_eq!(target(gfx1030), Some(("gfx1030", 32)));
    assert_eq!(target(&format!("{gfx1030}v_cmp_eq_u32_e32 vcc, 0, v0")), Some(("gfx1030", 64)));
    assert_eq!(target("; -mcpu=gfx1100 -mattr=+wavefrontsize64\ns_endpgm"), Some(("gfx1100", 64)));
    assert_eq!(assemble(KERNEL, &on("gfx90a")).target.choice(feature::XNACK), Some(false));
    assert!(problems(KERNEL, &assemble(KERNEL, &on("gfx942")))[0].contains("is not the target"));
}

#[test]
fn of_an_offload_bundle_one_part_is_read() {
    let part = |name: &str, body: &str| {
        format!(
            "\n# __CLANG_OFFLOAD_BUNDLE____START__ {name}\n{body}\n# __CLANG_OFFLOAD_BUNDLE____END__ {name}\n"
        )
    };
    let text = part("host-x86_64-pc-linux-gnu-", "retq")
        + &part("hip-amdgcn-amd-amdhsa--gfx900", "s_nop 1")
        + &part("hip-amdgcn-amd-amdhsa--gfx942", "s_nop 2");
    assert_eq!(code("gfx942", &text), [NOP + 2]);
    let first = assemble(&text, &Options::default());
    assert_eq!(words(&first.image.sections[0].bytes), [NOP + 1]);
    assert!(first.problems[0].is_warning && first.problems[0].message.contains("gfx900, gfx942"));
}

#[test]
fn errors_point_at_their_place_and_the_next_line_is_read() {
    let kernel = |line: &str| {
        format!(".amdhsa_kernel k\n.amdhsa_next_free_sgpr 1\n{line}\n.end_amdhsa_kernel")
    };
    for (text, expected) in [
        ("s_branch nowhere", "s_branch nowhere: the label `nowhere` is not defined"),
        ("s_branch a\n.fill 32768, 4\na:", "s_branch a: a branch cannot reach 32768 words"),
        ("s_branch 1b", "s_branch 1b: no label `1` comes before this"),
        ("a: a:", "a: `a` is defined already"),
        ("x = y\ny = x + 1\n.long 0", "x: `x` has no value or size: a symbol is defined by itself"),
        (".byte 256", "256: 256 does not fit in 8 bits"),
        (".zero n\nn = 1", "n: `n` must be defined before this"),
        (".fill 0x7fffffffffff, 8", "0x7fffffffffff: the sections would pass the limit of 128 MiB"),
        (".p2align 40", "40: this may be at most 31"),
        (".rept 1<<40\n.endr", ".rept 1<<40: macros and repetitions may expand to 16 MiB"),
        (".macro m\nm\nm\n.endm\nm", "m: macros and repetitions may be 20 levels deep"),
        (".include \"a.s\"", ".include: `.include` is not supported"),
        (".subsection 1", ".subsection: the directive `.subsection` is not supported"),
        (".bss\n.long 1\n.text", "1: `.bss` can hold only zeros"),
        ("s_nop\u{a0}1", "\u{a0}: assembly does not use the character U+00A0"),
        (&kernel(""), "k: this kernel needs `.amdhsa_next_free_vgpr`"),
        (&kernel(".amdhsa_next_free_vgpr 257"), "257: `.amdhsa_next_free_vgpr` may be at most 256"),
        (&kernel(".amdhsa_tg_split 1"), ".amdhsa_tg_split: gfx900 has no `.amdhsa_tg_split`"),
        (".amdgpu_metadata\na: 1\n b: 2\n.end_amdgpu_metadata", "b: 2: this is not indented"),
        (".amdgpu_metadata\na: 1\n.end_amdgpu_metadata", ".amdgpu_metadata: the metadata lacks"),
    ] {
        let text = format!("{text}\ns_endpgm");
        let assembled = assemble(&text, &on("gfx900"));
        let found = problems(&text, &assembled);
        assert!(found.first().is_some_and(|it| it.starts_with(expected)), "{expected}\n{found:?}");
        assert_eq!(words(&assembled.image.sections[0].bytes).last(), Some(&END), "{text}");
    }
}

#[test]
fn statements_are_printed_as_llvm_mc_prints_them() {
    let options = Options { os: None, ..on("gfx900") };
    let text = "x = 3+4\n1: s_mov_b32 s0, x ; c\n\nbad\ns_branch 1b\n.rodata\n.balign 8\n.int 0x10";
    let expected = "\
.set x, 7
.Ltmp0:
\ts_mov_b32 s0, 7                         ; encoding: [0x87,0x00,0x80,0xbe]

\ts_branch .Ltmp0                         ; encoding: [A,A,0x82,0xbf]
                                        ;   fixup A - offset: 0, value: .Ltmp0, kind: fixup_si_sopp_br
\t.section\t.rodata,\"a\",@progbits
\t.p2align\t3, 0x0
\t.long\t16
";
    assert_eq!(reprint(text, &options, true).1, expected);
}

#[test]
fn disassembly_goes_on_after_bytes_that_do_not_decode() {
    let list = "0xff 0xff 0xff 0xff 1 0 128 191 # c\n[0xff,0x00,0x80,0xbe] [0x00,0x00,0x81,0xbf]";
    let (text, found) = disassemble_list(list, &on("gfx900"), false, false);
    assert_eq!(text, "\ts_nop 1\n\ts_endpgm\n");
    let found: Vec<_> = found.iter().map(|it| (&list[it.span.clone()], it.is_warning)).collect();
    assert_eq!(found, [("0xff 0xff 0xff 0xff", true), ("0xff,0x00,0x80,0xbe", false)]);
    assert_eq!(disassemble_list("0000 81bf", &on("gfx900"), true, false).0, "\ts_endpgm\n");
}

#[test]
fn a_double_that_loses_bits_is_a_warning() {
    let text = "v_fract_f64 v[0:1], 3.5\nv_fract_f64 v[0:1], 0.15915494309189532\nv_fract_f64 v[0:1], -3.1\n";
    let assembled = assemble(text, &on("gfx900"));
    let warning =
        "3.1: a literal holds only the high 32 bits of a double, so this is 3.0999984741210938";
    assert_eq!(problems(text, &assembled), [warning]);
    assert!(assembled.problems[0].is_warning && assembled.instructions.len() == 3);
}
