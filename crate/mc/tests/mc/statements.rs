//! Instructions as people write them. `statements.txt` has llvm-mc's bytes and text for each, or our
//! error where llvm-mc refuses it too.

use wavemir_mc::{Decoder, Reader};

use crate::samples::encoder;

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn statements_are_read_as_llvm_reads_them() {
    for section in include_str!("../statements.txt").split("# ").skip(1) {
        let (gpu, cases) = section.split_once('\n').unwrap();
        let encoder = encoder(gpu);
        let reader = Reader::new(encoder);
        for case in cases.lines().collect::<Vec<_>>().chunks(2) {
            let outcome = match reader.instruction(case[0], &|_| None) {
                Ok(inst) => format!("{} {}", hex(&encoder.bytes(&inst)), encoder.text(&inst)),
                Err(error) => format!("at `{}`: {}", &case[0][error.span], error.message),
            };
            assert_eq!(
                outcome.split_whitespace().collect::<Vec<_>>().join(" "),
                case[1].trim(),
                "{gpu}: {}",
                case[0]
            );
        }
    }
}

#[test]
fn symbols_are_numbers_once_they_are_known() {
    let encoder = encoder("gfx900");
    let text = |line| {
        let known = |name: &str| (name == "base").then_some(8);
        encoder.text(&Reader::new(encoder).instruction(line, &known).unwrap())
    };
    assert_eq!(
        text("s_load_dwordx2 s[base:base+1], s[0:1], base<<2"),
        "s_load_dwordx2 s[8:9], s[0:1], 0x20"
    );
    assert_eq!(text("s_add_u32 s0, s0, table@rel32@lo+base"), "s_add_u32 s0, s0, table@rel32@lo+8");
}

#[test]
fn decoding_looks_past_unused_fields_and_keeps_a_literal() {
    let encoder = encoder("gfx1030");
    let decoded = |words: &[u32]| {
        let bytes: Vec<u8> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
        Decoder::new(encoder).decode(&bytes).map(|(inst, size)| (encoder.text(&inst), size))
    };
    // The third source of this addition is the constant 0, where LLVM writes `s0`.
    assert_eq!(decoded(&[0xd503_0003, 0x0202_1107]), Some(("v_add_f32_e64 v3, v7, v8".into(), 8)));
    assert_eq!(decoded(&[0x7e06_02ff, 0]), Some(("v_mov_b32_e32 v3, lit(0x0)".into(), 8)));
    assert_eq!(decoded(&[0xbf82_0001, 0xbf80_0000]), Some(("s_branch 1".into(), 4)));
    assert_eq!(decoded(&[0x7e06_02ff]), None);
}
