//! One instruction at a time.

use crate::samples;
use wavemir_isa::{PhysReg, Target, op, reg};
use wavemir_mc::{Decoder, Encoder, Inst, Operand};

const SAMPLES: &str = include_str!("../samples.txt");

fn on(gpu: &str) -> Encoder {
    Encoder::new(&Target::named(gpu).unwrap()).unwrap()
}

#[test]
fn samples_have_the_bytes_and_text_that_llvm_gave() {
    assert!(samples::read(SAMPLES).count() > 500);
    for sample in samples::read(SAMPLES) {
        assert_eq!(sample.difference(), None, "on {}: {}", sample.gpu, sample.line);
    }
}

#[test]
fn fields_add_up_to_the_bytes() {
    for sample in samples::read(SAMPLES) {
        let bytes = sample.encoder.bytes(&sample.inst);
        let (mut rebuilt, mut next) = (vec![0; bytes.len()], 0);
        for field in sample.encoder.fields(&sample.inst) {
            assert_eq!(field.low, next, "{}", sample.line);
            next += field.length;
            for bit in field.low..next {
                rebuilt[bit as usize / 8] |=
                    (field.value >> (bit - field.low) & 1) as u8 * (1 << (bit % 8));
            }
        }
        assert_eq!((next as usize, &rebuilt[..]), (8 * bytes.len(), &bytes[..]), "{}", sample.line);
    }
}

#[test]
fn fields_are_named_and_explained() {
    let encoder = on("gfx900");
    let operands =
        [Operand::Reg(PhysReg::vgpr(1)), Operand::Imm(0x1234), Operand::Reg(PhysReg::vgpr(2))];
    let inst =
        Inst::new(encoder.target.emitted_opcode(op::V_ADD_F32_e32).unwrap(), operands).unwrap();
    let fields = encoder.fields(&inst);
    let seen: Vec<_> = fields.iter().map(|f| (&*f.name, f.low, f.value, &*f.meaning)).collect();
    let expected = [
        ("src0", 0, 255, "literal follows"),
        ("src1", 9, 2, "v2"),
        ("vdst", 17, 1, "v1"),
        ("op", 25, 1, "v_add_f32_e32"),
        ("encoding", 31, 0, "VOP2"),
        ("literal", 32, 0x1234, "0x1234"),
    ];
    assert_eq!(seen, expected);
}

#[test]
fn reversed_sources_rule_out_lds_direct_and_reversed_bits_do_not() {
    let encoder = on("gfx900");
    let fits = |opcode, sources: &[PhysReg]| {
        let operands = [&[PhysReg::vgpr(0)], sources].concat().into_iter().map(Operand::Reg);
        let inst = Inst::new(encoder.target.emitted_opcode(opcode).unwrap(), operands).unwrap();
        encoder.misfit(&inst).is_none()
    };
    assert!(fits(op::V_BFREV_B32_e32, &[reg::LDS_DIRECT]));
    assert!(fits(op::V_SUB_F32_e32, &[reg::LDS_DIRECT, PhysReg::vgpr(1)]));
    assert!(!fits(op::V_SUBREV_F32_e32, &[reg::LDS_DIRECT, PhysReg::vgpr(1)]));
}

#[test]
fn an_inline_constant_is_decoded_as_its_gpu_has_it() {
    let text = |gpu, word: u32| {
        let (inst, _) = Decoder::new(on(gpu)).decode(&word.to_le_bytes())?;
        Some(on(gpu).text(&inst))
    };
    for gpu in ["gfx1030", "gfx1100"] {
        assert_eq!(text(gpu, 0x7933_4af6).unwrap(), "v_pk_fmac_f16 v153, 4.0, v165");
    }
    assert_eq!(text("gfx803", 0x7e00_02f8).unwrap(), "v_mov_b32_e32 v0, 0.15915494");
    assert_eq!(text("gfx700", 0x7e00_02f8), None);
}
