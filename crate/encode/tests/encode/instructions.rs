//! One instruction at a time.

use crate::samples;
use wavemir_encode::{Encoder, RealInst, Value};
use wavemir_isa::{OpName, Opcode, PhysReg, Target, op};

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
    let operands = [Value::Reg(PhysReg::vgpr(1)), Value::Imm(0x1234), Value::Reg(PhysReg::vgpr(2))];
    let inst = RealInst::new(encoder.real_opcode(op::V_ADD_F32_e32).unwrap(), operands).unwrap();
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
fn a_gpu_has_the_opcodes_that_its_assembler_accepts() {
    let cases = [
        (op::V_XNOR_B32_e32, "gfx900", "gfx906"),
        (op::FLAT_LOAD_DWORD, "gfx600", "gfx700"),
        (op::GLOBAL_LOAD_DWORD, "fiji", "gfx1200"),
        (op::V_MAC_F32_e32, "gfx1030", "gfx1010"),
        (op::DS_READ_U16_t16, "gfx803", "gfx1100"),
        (Opcode::from_name("IMAGE_LOAD_V1_V1_gfx10").unwrap(), "gfx900", "gfx1030"),
    ];
    for (opcode, lacks, has) in cases {
        assert!(!on(lacks).has_opcode(opcode), "{opcode} on {lacks}");
        assert!(on(has).has_opcode(opcode), "{opcode} on {has}");
    }
    for opcode in [op::COPY, op::SI_IF, op::SI_CALL, op::S_WAITCNT_soft, op::S_MOV_B64_term] {
        assert!(on("generic").has_opcode(opcode), "{opcode}");
    }
}

#[test]
fn an_offset_has_the_range_of_its_generation() {
    let cases = [
        (op::S_LOAD_DWORD_IMM, "gfx600", 0, 255),
        (op::S_LOAD_DWORD_IMM, "gfx803", 0, (1 << 20) - 1),
        (op::S_LOAD_DWORD_IMM, "gfx900", -(1 << 20), (1 << 20) - 1),
        (op::S_LOAD_DWORD_IMM, "gfx1200", -(1 << 23), (1 << 23) - 1),
        (op::FLAT_LOAD_DWORD, "gfx803", 0, 0),
        (op::FLAT_LOAD_DWORD, "gfx900", 0, 4095),
        (op::GLOBAL_LOAD_DWORD, "gfx900", -4096, 4095),
        (op::GLOBAL_LOAD_DWORD, "gfx1030", -2048, 2047),
        (op::BUFFER_LOAD_DWORD_OFFSET, "gfx900", 0, 4095),
        (op::DS_READ_B32, "gfx700", 0, 65535),
    ];
    for (opcode, gpu, min, max) in cases {
        let range = on(gpu).field_range(opcode, opcode.index_of(OpName::Offset).unwrap()).unwrap();
        assert_eq!((range.min, range.max), (min, max), "{opcode} on {gpu}");
    }
    assert_eq!(on("gfx900").field_range(op::V_MOV_B32_e32, 1), None);
}
