//! Seeded edits of assembly and of listings, and random bytes: whatever comes of them is in bounds,
//! and can be written.

use crate::files::{KERNEL, on};
use crate::listings::{GDB, OBJDUMP};
use wavemir_isa::{Target, feature};
use wavemir_mc::assemble::{
    Assembled, Options, assemble, disassemble_list, is_listing, read_listing, reprint,
};
use wavemir_mc::{Decoder, Encoder, FAMILIES, elf};

const DIRECTIVES: &str = ".macro m a, b=2\n.ifc \\a, x\n.exitm\n.endif\nl\\@: s_nop \\b\n.endm\nm y\n\
    .irpc c, 12\n.byte \\c, 'a'\n.endr\n.p2align 4,,12\n1: s_branch 1f\n1: x = . - 1b\n.org . + 8\n\
    .pushsection .a,\"awG\",@nobits,g,comdat\n.zero 4\n.popsection\n.comm c,4,2\n.lcomm d,4\n\
    .amdgpu_lds e, 4\n.quad c+x, f@rel64\n.size c, x\n.ident \"i\"\n.uleb128 x\n/* c */ .double 1.5\n\
    .amd_kernel_code_t\npriority = y\n.end_amd_kernel_code_t\ny = occupancy(10,4,256,8,10,x,9)&3\n";
const HEX: &str =
    "00000100: 0300 84bf 00ff 0080  ........\n00000108: 0000 0000  ....\n0x7e020280,\n...\n";
const WORDS: &str = "0 -1 0x7fffffffffffffff ffffffffffffffff . : , \" ' \\ ( [ { é \0 \n \r /* ; # - = @ \
    .bss .text .endr .endm .else .previous k x 1f <f>: 0000 .debug_a";

fn edited(text: &str, random: &mut fastrand::Rng) -> String {
    let mut pieces: Vec<&str> = text.split_inclusive([' ', '\n', '\t', ',', ':']).collect();
    let words: Vec<&str> = WORDS.split(' ').collect();
    for _ in 0..random.usize(1..5) {
        let [at, other] = [(); 2].map(|()| random.usize(..pieces.len()));
        match random.u8(..4) {
            0 => pieces[at] = "",
            1 => pieces.swap(at, other),
            2 => pieces[at] = words[random.usize(..words.len())],
            _ => pieces.insert(at, words[random.usize(..words.len())]),
        }
    }
    pieces.concat()
}

fn check(text: &str, assembled: Assembled) {
    let spans = assembled
        .problems
        .iter()
        .map(|it| &it.span)
        .chain(assembled.instructions.iter().map(|it| &it.span));
    spans.for_each(|span| assert!(text.get(span.clone()).is_some(), "{text}"));
    for placed in &assembled.instructions {
        assert!(
            placed.offset + placed.size <= assembled.image.sections[placed.section].size,
            "{text}"
        );
    }
    if !assembled.has_errors() {
        assert!(elf::write(assembled.image).starts_with(b"\x7fELF"));
    }
}

#[test]
fn edited_texts_are_assembled_or_refused() {
    let seeds = std::env::var("WAVEMIR_SEEDS").map_or(100, |count| count.parse().unwrap());
    // One target for all texts, so that its tables are made once.
    let options = Options { features: vec![(feature::XNACK, false)], ..on("gfx90a") };
    assert!(!assemble(DIRECTIVES, &options).has_errors());
    for seed in 0..seeds {
        let random = &mut fastrand::Rng::with_seed(seed);
        for original in [KERNEL, DIRECTIVES].repeat(10) {
            let text = edited(original, random);
            is_listing(&text);
            check(&text, assemble(&text, &options));
            reprint(&text, &options, true);
        }
        for original in [OBJDUMP, GDB, HEX] {
            let text = edited(original, random);
            check(&text, read_listing(&text, &options));
        }
        let text = edited(HEX, random);
        let (_, problems) = disassemble_list(&text, &options, random.bool(), true);
        assert!(problems.iter().all(|it| text.get(it.span.clone()).is_some()), "{text}");
    }
}

#[test]
fn random_bytes_decode_to_what_encodes_alike() {
    let seeds = std::env::var("WAVEMIR_SEEDS").map_or(100, |count| count.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(1);
    for gpu in FAMILIES {
        let encoder = Encoder::new(&Target::named(gpu).unwrap()).unwrap();
        let decoder = Decoder::new(encoder);
        for _ in 0..200 * seeds {
            // Most formats have bits that must be zero.
            let bytes = [(); 20].map(|()| if random.u8(..4) == 0 { 0 } else { random.u8(..) });
            let Some((inst, size)) = decoder.decode(&bytes) else { continue };
            let again = decoder.decode(&encoder.bytes(&inst));
            let again = again.map(|(again, size)| (encoder.text(&again), size));
            assert_eq!(again, Some((encoder.text(&inst), size)), "{gpu}: {bytes:02x?}");
        }
    }
}
