//! What is refused when bytes or assembly are made, and an instruction on other GPUs. The expected
//! bytes are llvm-mc's.

use wavemir::{Options, Session};

use crate::command::{root, wavemir};

fn on(gpu: &str, text: &str) -> Session {
    let mut options = Options::default();
    options.mcpu = gpu.into();
    Session::new(text, &options)
}

/// A GPU, an instruction that llc's verifier passes, and what we say of it.
#[rustfmt::skip]
const REFUSED: [(&str, &str, &str); 21] = [
    ("gfx900", "$sgpr0_sgpr1 = S_MOV_B64 4886718345", "would read 0x123456789 as 0x23456789"),
    ("gfx900", "$sgpr0_sgpr1 = S_MOV_B64 -100", "as 0xffffff9c"),
    ("gfx900", "$sgpr0_sgpr1 = S_ASHR_I64 4294967196, 1, implicit-def $scc", "as 0xffffffffffffff9c"),
    ("gfx900", "$vgpr0_vgpr1 = V_FRACT_F64_e32 4591870180066957722, implicit $mode, implicit $exec", "as 0x3fb9999900000000"),
    ("gfx900", "$sgpr0 = S_MOV_B32 4294967297", "does not fit a 32-bit operand"),
    ("gfx900", "$vgpr0 = V_ADD_F16_e32 65537, $vgpr0, implicit $mode, implicit $exec", "does not fit a 16-bit operand"),
    ("gfx900", "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 8192, 0, implicit $exec", "8192 does not fit `offset` on gfx900: -4096 to 4095"),
    ("gfx900", "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr2_vgpr3, 0, 4, implicit $exec", "no bit 2 in `cpol`"),
    ("gfx900", "$vgpr0 = GLOBAL_ATOMIC_ADD_RTN $vgpr2_vgpr3, $vgpr1, 0, 0, implicit $exec", "needs `glc`, bit 0 of `cpol`"),
    ("gfx900", "$vgpr4 = V_XNOR_B32_e32 $vgpr1, $vgpr2, implicit $exec", "gfx900 has no `V_XNOR_B32_e32`"),
    ("gfx900", "$sgpr103 = S_MOV_B32 0", "gfx900 has no register s103"),
    ("gfx900", "$sgpr0 = S_MOV_B32 $sgpr_null", "gfx900 has no register null"),
    ("gfx900", "$src_scc = S_MOV_B32 0", "cannot be src_scc"),
    ("gfx900", "$sgpr0 = S_BUFFER_LOAD_DWORD_IMM $sgpr4_sgpr5_sgpr6_sgpr7, -4, 0", "-4 does not fit `offset`"),
    ("gfx900", "S_NOP 65536", "65536 does not fit `simm16`"),
    ("gfx900", "$vgpr0 = V_ADD_F32_e64 0, $vgpr0, 0, $vgpr1, 2, 0, implicit $mode, implicit $exec", "cannot encode 2 as `clamp`"),
    ("gfx900", "$vgpr0 = V_ADD_F32_e64 4, $vgpr0, 0, $vgpr1, 0, 0, implicit $mode, implicit $exec", "cannot encode 4 as `src0_modifiers`"),
    ("gfx803", "$sgpr0_sgpr1 = V_CMP_EQ_U32_sdwa 0, $vgpr0, 0, $vgpr1, 0, 6, 6, implicit $exec, implicit-def $vcc", "`sdst` cannot be s[0:1]"),
    ("gfx1100", "$vgpr1 = V_BFE_U32_e64_dpp $vgpr1, $vgpr0, 4, 8, 354, 15, 15, 1, implicit $exec", "`src1` must be a VGPR on gfx1100"),
    ("gfx1200", "$vgpr0 = BUFFER_LOAD_DWORD_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, 0, 0, 0, 0, implicit $exec", "`soffset` must be a register"),
    ("gfx1200", "$vgpr0 = BUFFER_LOAD_DWORD_VBUFFER_OFFSET $sgpr0_sgpr1_sgpr2_sgpr3, $sgpr4, 8388608, 0, 0, implicit $exec", "0 to 8388607"),
];

#[test]
fn what_would_be_cut_or_is_lacking_passes_verification_and_is_not_emitted() {
    for (gpu, inst, why) in REFUSED {
        let mut session = on(gpu, inst);
        assert!(!session.report().has_errors(), "{inst}: {:?}", session.report().problems);
        for error in [session.assembly(0).unwrap_err(), session.object(0).unwrap_err()] {
            assert!(error.to_string().contains(why), "{inst}: {error}");
        }
        let row = session.encoding(0).unwrap().rows.remove(1);
        assert_eq!((&*row.format, &*row.bytes), ("refused", ""), "{inst}");
        let ran = wavemir(&[&format!("-mcpu={gpu}"), "-start-after=branch-relaxation"], inst);
        assert!(ran.status == 1 && ran.out.is_empty() && ran.err.contains(why), "{}", ran.err);
    }
}

#[test]
fn the_last_value_that_fits_is_emitted() {
    #[rustfmt::skip]
    let cases = [
        ("gfx900", "$sgpr0_sgpr1 = S_MOV_B64 4294967196", "s_mov_b64 s[0:1], 0xffffff9c"),
        ("gfx900", "$sgpr0_sgpr1 = S_ASHR_I64 -100, 1, implicit-def $scc", "s_ashr_i64 s[0:1], 0xffffffffffffff9c, 1"),
        ("gfx900", "$vgpr0_vgpr1 = V_FRACT_F64_e32 8589934592, implicit $mode, implicit $exec", "v[0:1], lit(0x2)"),
        ("gfx900", "$vgpr0 = DS_READ_U8_gfx9 $vgpr0, -1, 0, implicit $exec", "offset:65535"),
        ("gfx900", "$sgpr101 = S_MOV_B32 0", "s101"),
        ("gfx900", "$sgpr0 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, -4, 0", "s[4:5], -0x4"),
        ("gfx1200", "$vgpr1 = V_BFE_U32_e64_dpp $vgpr1, $vgpr0, 4, 8, 354, 15, 15, 1, implicit $exec", "v1, v0, 4, 8"),
    ];
    for (gpu, inst, text) in cases {
        let assembly = on(gpu, inst).assembly(0).unwrap();
        assert!(assembly.contains(text), "{assembly}");
    }
}

#[test]
fn code_that_fails_verification_is_not_emitted() {
    let two_scalars = "$vgpr0 = V_AND_B32_e64 $sgpr0, $sgpr1, implicit $exec";
    let file = |name, inst| format!("---\nname: {name}\nbody: |\n  bb.0:\n    {inst}\n...\n");
    let mut session = on("gfx900", &(file("shown", "S_ENDPGM 0") + &file("other", two_scalars)));
    for error in [session.assembly(0).unwrap_err(), session.object(0).unwrap_err()] {
        assert!(error.to_string().starts_with("`other` fails verification"), "{error}");
    }
}

#[test]
fn the_command_verifies_what_it_emits_unasked() {
    // The verifier lets the pseudo have two literals, but not what it becomes.
    let text = "$sgpr0 = S_AND_B32_term 1234, 5678, implicit-def $scc";
    let ran = wavemir(&["-mcpu=gfx900", "-start-before=postrapseudos"], text);
    assert!(
        ran.status == 1 && ran.out.is_empty() && ran.err.contains("error[literal]"),
        "{}",
        ran.err
    );
}

/// The first instruction on each GPU: its bytes and text, or why there is none.
fn elsewhere(gpu: &str, text: &str) -> impl Fn(&str) -> String + use<> {
    let mut session = on(gpu, text);
    let inst = session.encoding(0).unwrap().rows[1].inst;
    let layouts = session.bits(0, inst).unwrap();
    move |gpu| {
        let layout = layouts.iter().find(|layout| layout.gpu == gpu).unwrap();
        format!("{} {}", layout.bytes, layout.text).trim().to_owned()
    }
}

#[test]
fn another_gpu_has_the_same_instruction_or_a_reason() {
    let branch = "bb.0:\nS_BRANCH %bb.2\nbb.1:\nS_NOP 0\nS_NOP 0\nbb.2:\nS_ENDPGM 0";
    let fma = "$vgpr0 = V_FMA_F32_e64 0, 1234, 0, $vgpr1, 0, $vgpr2, 0, 0, implicit $mode, implicit $exec";
    let shift = "$vgpr0_vgpr1 = V_LSHLREV_B64_e64 1, $vgpr2_vgpr3, implicit $exec";
    let odd = "$vgpr0 = GLOBAL_LOAD_DWORD $vgpr1_vgpr2, -4096, 0, implicit $exec";
    let read = "$vgpr0 = DS_READ_B32_gfx9 $vgpr1, 0, 0, implicit $exec";
    let load = "$sgpr0 = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 16, 0";
    let half = "$vgpr0 = V_ADD_F16_e32 $vgpr1, $vgpr2, implicit $mode, implicit $exec";
    #[rustfmt::skip]
    let cases = [
        ("gfx900", branch, "gfx1100", "02 00 a0 bf s_branch .LBB0_2"),
        ("gfx1030", fma, "gfx900", "0x4d2 is a literal, for which gfx900 has no room here"),
        ("gfx1030", fma, "gfx1010", "00 00 4b d5 ff 02 0a 04 d2 04 00 00 v_fma_f32 v0, 0x4d2, v1, v2"),
        ("gfx1030", "$sgpr105 = S_MOV_B32 0", "gfx900", "gfx900 has no register s105"),
        ("gfx1030", "$vgpr0 = V_AND_B32_e64 $sgpr0, $sgpr1, implicit $exec", "gfx942", "on gfx942 this instruction may read one scalar value, counting SGPRs and literals"),
        ("gfx900", "S_WAITCNT 3952", "gfx1100", "f7 03 89 bf s_waitcnt vmcnt(0)"),
        ("gfx900", "S_WAITCNT 20336", "gfx803", "on gfx803, `vmcnt` counts only to 15"),
        ("gfx900", read, "gfx700", "00 00 d8 d8 01 00 00 00 ds_read_b32 v0, v1"),
        ("gfx900", shift, "gfx1200", "00 00 1f d5 81 04 02 00 v_lshlrev_b64_e64 v[0:1], 1, v[2:3]"),
        ("gfx900", shift, "gfx600", "gfx600 has no `v_lshlrev_b64`"),
        ("gfx900", odd, "gfx90a", "on gfx90a, v[1:2] must start at an even register"),
        ("gfx900", odd, "gfx1030", "-4096 does not fit `offset` on gfx1030: -2048 to 2047"),
        ("gfx900", odd, "gfx1200", "7c 00 05 ee 00 00 00 00 01 00 f0 ff global_load_b32 v0, v[1:2], off offset:-4096"),
        ("gfx900", load, "gfx600", "04 05 00 c0 s_load_dword s0, s[4:5], 0x4"),
        ("gfx900", half, "gfx1100", "01 05 00 64 v_add_f16_e32 v0.l, v1.l, v2.l"),
        ("gfx900", "$vgpr0 = V_ADD_U32_e32 $vgpr1, $vgpr2, implicit $exec", "gfx803", "on gfx803, `v_add_u32_e32` has other operands or results"),
    ];
    for (own, text, other, expected) in cases {
        assert_eq!(elsewhere(own, text)(other), expected);
    }
}

#[test]
fn an_exported_input_is_one_that_llc_reads() {
    let carry = "$vgpr0 = V_ADDC_U32_e32 $vgpr0, $vgpr1, implicit-def $vcc_lo, implicit $vcc_lo, implicit $exec\n\
                 S_ENDPGM 0, implicit $vcc_lo";
    let mut session = on("gfx1030", carry);
    let input = session.portable_input().unwrap();
    assert!(
        input.contains("\nbody:") && input.contains("implicit-def $vcc, implicit $vcc, imp"),
        "{input}"
    );
    assert!(input.contains("S_ENDPGM 0, implicit $vcc_lo"));
    assert!(
        session
            .lit_test(0)
            .unwrap()
            .contains("; CHECK: $vgpr0 = V_ADDC_U32_e32 $vgpr0, $vgpr1, implicit-def $vcc_lo")
    );
}

#[test]
fn exports_name_the_gpu_and_the_triple_that_were_used() {
    let example = |name| std::fs::read_to_string(root().join(name)).unwrap();
    let mut options = Options::default();
    (options.gpu, options.passes) = ("gfx906".into(), vec!["si-i1-copies-valu".into()]);
    let session = Session::new(example("examples/kernels/saxpy.mir"), &options);
    let input = session.portable_input().unwrap();
    assert!(input.contains(r#""target-cpu"="gfx906""#) && !input.contains(r#"="gfx900""#));
    let llc = session.commands(0).unwrap().llc;
    assert!(llc.starts_with("llc -mtriple=amdgcn-amd-amdhsa -mcpu=gfx906 "), "{llc}");

    let mut session = Session::new(example("examples/lessons/i1-logic.mir"), &options);
    let commands = session.commands(0).unwrap();
    assert!(commands.llc.is_empty() && commands.caveat.unwrap().contains("V_AND_I1"));
    assert!(session.lit_test(0).unwrap().starts_with("# RUN: wavemir "));
}
