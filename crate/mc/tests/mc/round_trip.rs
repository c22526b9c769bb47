//! For each opcode of each GPU: encoding, decoding, printing and assembling come back to the same bytes.

use std::collections::HashSet;
use wavemir_isa::encoding::Encoding;
use wavemir_isa::syntax::{Item, Rule};
use wavemir_isa::{
    Feature, Gpu, Image, Kind, OpName, Opcode, OperandInfo, OperandType, Os, PhysReg, RegClass,
    RegFile, Target, Trait, ValueType, feature, reg,
};
use wavemir_mc::{Decoder, Encoder, Inst, Operand, Reader};

/// How often an operand that breaks a rule is drawn again. Images get fewer, since many never fit.
const DRAWS: usize = 1600;

struct Dice(u64);

impl Dice {
    fn below(&mut self, count: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 32) % count
    }

    fn register(&mut self, class: RegClass) -> Option<PhysReg> {
        let file = [RegFile::Vgpr, RegFile::Agpr, RegFile::Sgpr, RegFile::Ttmp, RegFile::Special];
        let reg = match file[self.below(5) as usize] {
            RegFile::Special if self.below(4) == 0 => reg::SGPR_NULL,
            RegFile::Special => PhysReg::from_index(1 + self.below(60) as u16),
            file => {
                let number = self.below(file.size().min(256).into()) as usize;
                let half = if class.bits() == 16 { self.below(2) as usize } else { 0 };
                PhysReg::from_units(
                    file.units().start + 2 * number + half,
                    class.bits() as usize / 16,
                )?
            }
        };
        class.contains(reg).then_some(reg)
    }

    fn operand(
        &mut self,
        target: &Target,
        encoding: &Encoding,
        index: usize,
        info: OperandInfo,
    ) -> Operand {
        let class = target.class_of(info);
        if info.ty().is_source() && (class.is_none() || self.below(4) == 0) {
            return Operand::Imm([0, 7, 64, -16, 0x1234][self.below(5) as usize] << shift(info));
        }
        let runs = encoding.runs().filter(|run| run.operand == index);
        let held = runs.fold(0, |bits, run| bits | ((1 << run.length) - 1) << run.from);
        if held == 0 && class.is_some_and(RegClass::is_sgpr) {
            return Operand::Reg(target.vcc());
        }
        if let Some(class) = class {
            let drawn = std::iter::repeat_with(|| self.register(class)).take(200).flatten().next();
            return Operand::Reg(drawn.or(class.members().next()).unwrap());
        }
        if info.name() == Some(OpName::Fi) && encoding.opcode.has_operand(OpName::Dpp8) {
            return Operand::Imm(0xe9 + self.below(2) as i64);
        }
        let implied = match info.name() {
            Some(OpName::Cpol) => {
                encoding.opcode.is(Kind::ATOMIC) && encoding.opcode.def_count() > 0
            }
            Some(OpName::A16) => encoding.opcode.image().contains(Image::A16),
            Some(OpName::Imm | OpName::ImmX) if encoding.opcode.has_operand(OpName::ImmX) => {
                return Operand::Imm(0x1234);
            }
            // The text of an export does not show a register that is turned off or packed.
            Some(OpName::En) => return Operand::Imm(15),
            Some(OpName::Compr) => return Operand::Imm(0),
            // A small offset would be assembled without its literal.
            Some(OpName::Offset) if held == 0xffff_ffff => {
                return Operand::Imm(256 + self.below(1 << 30) as i64);
            }
            _ => false,
        };
        let bits = self.below(1 << 32) >> (self.below(2) * self.below(32))
            & held
            & spelled(encoding, index, info);
        Operand::Imm(bits as i64 | i64::from(implied))
    }

    /// An instruction that breaks no rule, if one comes up.
    fn instance(&mut self, encoder: &Encoder, encoding: &Encoding) -> Option<Inst> {
        let infos: Vec<_> = encoding.opcode.operands().collect();
        let mut operands = vec![Operand::Imm(0); infos.len()];
        let mut at_fault = None;
        let draws = if encoding.opcode.is(Kind::IMAGE) { DRAWS / 16 } else { DRAWS };
        for _ in 0..draws {
            for (index, &info) in infos.iter().enumerate() {
                if let Some(result) = info.tied_to() {
                    operands[index] = operands[result].clone();
                } else if at_fault
                    .is_none_or(|at| at == index || decides(info, infos[at]) || self.below(20) == 0)
                {
                    operands[index] = self.operand(&encoder.target, encoding, index, info);
                }
            }
            let inst = Inst::new(encoding.opcode, operands.clone()).unwrap();
            match encoder.written_misfit(&inst) {
                Some(misfit) => {
                    at_fault = Some(infos[misfit.operand].tied_to().unwrap_or(misfit.operand))
                }
                None => return Some(inst),
            }
        }
        None
    }
}

/// Whether the first operand says how large the second must be.
fn decides(setting: OperandInfo, sized: OperandInfo) -> bool {
    use OpName::*;
    matches!(
        (setting.name(), sized.name()),
        (Some(Dmask | D16 | Tfe), Some(Vdata | Vdst))
            | (Some(Dim | A16), Some(Vaddr0))
            | (Some(Cbsz), Some(Src0))
            | (Some(Blgp), Some(Src1))
    )
}

/// The literal of a double is its high half.
fn shift(info: OperandInfo) -> u32 {
    if info.ty().source_type() == Some(ValueType::F64) { 32 } else { 0 }
}

/// The bits of an immediate that mean something, and so show in its text.
fn spelled(encoding: &Encoding, index: usize, info: OperandInfo) -> u64 {
    let shown = |item| match item {
        Item::Float(_, modifiers) | Item::Integer(_, modifiers) if modifiers == index => 0b10011,
        Item::List(list) => (list.elements.chunks(2))
            .filter(|it| usize::from(it[0]) == index)
            .map(|it| u64::from(it[1]))
            .sum(),
        Item::Table(own, table) if own == index => {
            table.entries().len().next_power_of_two() as u64 - 1
        }
        Item::Rule(_, Rule::Waitcnt | Rule::DelayAlu) => 0x0777,
        Item::Rule(_, Rule::Message) if item.operand() == Some(index) => 0x7f,
        Item::Rule(_, Rule::Swizzle) if item.operand() == Some(index) => 0x001f,
        _ if item.operand() == Some(index) && info.ty() != OperandType::Modifiers => u64::MAX,
        _ => 0,
    };
    encoding.template().map(shown).fold(0, |all, bits| all | bits)
}

/// LLVM defines images of sizes that no `dim` or `dmask` asks for, and gives older GPUs two things of gfx90a.
fn may_have_no_instance(target: &Target, opcode: Opcode) -> bool {
    let mut classes = opcode.operands().filter_map(|info| target.class_of(info));
    let needs_gfx90a = classes.any(|class| match opcode.has_operand(OpName::DppCtrl) {
        true => class.has_vgprs() && class.dwords() == 2,
        false => class.is_agpr(),
    });
    opcode.is(Kind::IMAGE) || needs_gfx90a && !target.has(feature::GFX90A_INSTS)
}

/// LLVM prints no suffix for an opcode that has no operand, though it has several encodings.
fn with_suffix(opcode: Opcode, text: String) -> String {
    match text.starts_with("v_") && !text.contains(' ') {
        true if opcode.is(Kind::VOP3) => text + "_e64",
        true if opcode.is(Kind::SDWA) => text + "_sdwa",
        _ => text,
    }
}

/// Each GPU in each wave size and with each way to name 16-bit operands.
fn targets() -> impl Iterator<Item = Target> {
    let gpus = Gpu::all().filter(|gpu| gpu.name().starts_with("gfx"));
    gpus.flat_map(|gpu| {
        let target = move |switches: &[(Feature, bool)]| Target::new(gpu, Os::AmdHsa, switches);
        let plain = target(&[]);
        let other = target(&[
            (feature::WAVEFRONTSIZE64, true),
            (feature::REAL_TRUE16, !plain.uses_real_true16()),
        ]);
        [Some(plain), plain.is_wave32().then_some(other)].into_iter().flatten()
    })
}

#[test]
fn every_opcode_of_every_gpu_comes_back() {
    let seed = std::env::var("WAVEMIR_SEEDS").map_or(1, |seed| seed.parse().unwrap());
    let (mut dice, mut faults, mut done) = (Dice(seed), Vec::new(), HashSet::new());
    let mut checked = 0;
    for encoder in targets().filter_map(|target| Encoder::new(&target)) {
        let (decoder, reader, target) =
            (Decoder::new(encoder), Reader::new(encoder), encoder.target);
        let kind = |opcode: Opcode| {
            let relevant = if opcode.is(Kind::VALU) { &RELEVANT[..] } else { &RELEVANT[..2] };
            (
                opcode,
                target.generation(),
                relevant.iter().map(|&it| target.has(it)).collect::<Vec<_>>(),
            )
        };
        for encoding in encoder.repertoire().iter().filter(|it| done.insert(kind(it.opcode))) {
            let mut fault = |what: String| {
                faults.push(format!("{} {}: {what}", encoder.gpu.name, encoding.opcode))
            };
            let Some(inst) = dice.instance(&encoder, encoding) else {
                if !may_have_no_instance(&target, encoding.opcode) {
                    fault("no instance".into());
                }
                continue;
            };
            let bytes = encoder.bytes(&inst);
            let Some((decoded, _)) =
                decoder.decode(&bytes).filter(|&(_, size)| size == bytes.len())
            else {
                fault(format!("`{}` does not decode", encoder.text(&inst)));
                continue;
            };
            let text = with_suffix(encoding.opcode, encoder.text(&decoded));
            // An assembler picks the other of the two encodings, which must mean the same.
            let is_same = |read: &Inst| match encoding.opcode.has(Trait::SECOND_ENCODING) {
                true => encoder.text(read) == text,
                false => encoder.bytes(read) == bytes,
            };
            match reader.instruction(&text, &|_| None) {
                Ok(read) if is_same(&read) => checked += 1,
                Ok(read) => fault(format!(
                    "`{}` comes back as `{}`",
                    encoder.text(&inst),
                    encoder.text(&read)
                )),
                Err(error) => fault(format!("`{text}`: {}", error.message)),
            }
        }
    }
    assert!(
        faults.is_empty(),
        "{} of {}:\n{}",
        faults.len(),
        checked + faults.len(),
        faults.join("\n")
    );
    assert!(checked > 50_000, "{checked}");
}

/// An opcode is checked once for the GPUs of a generation that agree on these. All but the first two
/// matter to vector instructions alone.
const RELEVANT: [Feature; 5] = [
    feature::GFX90A_INSTS,
    feature::GFX940_INSTS,
    feature::WAVEFRONTSIZE32,
    feature::REAL_TRUE16,
    feature::DPP_SRC1_SGPR,
];
