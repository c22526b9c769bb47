//! Instances of real opcodes with LLVM's bytes and text, as `tools/encodings/sample.cpp` prints them.

use wavemir_isa::{Feature, Gpu, Opcode, Os, PhysReg, Target};
use wavemir_mc::{Encoder, Inst, Operand};

pub struct Sample<'a> {
    pub gpu: &'a str,
    pub line: &'a str,
    pub encoder: Encoder,
    pub inst: Inst,
    bytes: &'a str,
    text: &'a str,
}

impl Sample<'_> {
    /// What we give instead of LLVM's bytes or text.
    pub fn difference(&self) -> Option<String> {
        let bytes: String =
            self.encoder.bytes(&self.inst).iter().map(|byte| format!("{byte:02x}")).collect();
        let text = self.encoder.text(&self.inst);
        (bytes != self.bytes || text != self.text).then(|| format!("{bytes} | {text}"))
    }
}

pub fn encoder(gpu: &str) -> Encoder {
    let (name, switch) = gpu.split_once(",+").unwrap_or((gpu, ""));
    let switches: Vec<_> =
        Feature::from_name(switch).map(|feature| (feature, true)).into_iter().collect();
    Encoder::new(&Target::new(Gpu::from_name(name).unwrap(), Os::AmdHsa, &switches)).unwrap()
}

fn instance(words: &str) -> Inst {
    let mut words = words.split(' ');
    let opcode = Opcode::from_name(words.next().unwrap()).unwrap();
    let operands = words.map(|word| match word.strip_prefix('$') {
        Some(name) => Operand::Reg(PhysReg::from_name(name).unwrap()),
        None => Operand::Imm(word.parse().unwrap()),
    });
    Inst::new(opcode, operands).unwrap_or_else(|| panic!("{opcode} has no encoding"))
}

/// A line `# GPU` starts that GPU's samples.
pub fn read(text: &str) -> impl Iterator<Item = Sample<'_>> {
    text.split("# ").skip(1).flat_map(|section| {
        let (gpu, lines) = section.split_once('\n').unwrap();
        let encoder = encoder(gpu);
        lines.lines().map(move |line| {
            let [words, bytes, text] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else {
                panic!("not a sample: {line}")
            };
            Sample { gpu, line, encoder, inst: instance(words), bytes, text }
        })
    })
}
