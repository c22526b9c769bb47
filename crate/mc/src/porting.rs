//! The same instruction on another GPU: what an assembler there makes of it, or why it has none.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use wavemir_isa::encoding::Encoding;
use wavemir_isa::syntax::{Item, Rule};
use wavemir_isa::{
    Generation, Kind, OpName, Opcode, PhysReg, RegFile, Target, Trait, ValueType, WaitField,
    feature, op,
};

use crate::encoder::Encoder;
use crate::fit::is_bookkeeping;
use crate::inst::{Inst, Operand};

/// A GPU of each family of encodings.
pub const FAMILIES: [&str; 10] = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1010", "gfx1030", "gfx1100",
    "gfx1200",
];

/// Parts of mnemonics, new and old, that changed together with their opcodes in MIR.
const RENAMED: [(&str, &str); 4] =
    [("_num_f", "_f"), ("_pk_norm_", "_pknorm_"), ("_sub_clamp_", "_csub_"), ("_t_", "_tru_")];

/// By mnemonic: the opcodes of MIR that have it on some GPU. MIR often has several for one
/// instruction, such as `V_LSHLREV_B64_e64` and `V_LSHLREV_B64_pseudo_e64`.
static NAMESAKES: LazyLock<FxHashMap<String, Vec<Opcode>>> = LazyLock::new(|| {
    let mut found = FxHashMap::<_, Vec<_>>::default();
    for opcode in Opcode::all() {
        mnemonics(opcode).into_iter().for_each(|name| found.entry(name).or_default().push(opcode));
    }
    found
});

/// An opcode's mnemonics on all GPUs, without the suffix that picks a size.
fn mnemonics(opcode: Opcode) -> Vec<String> {
    static TARGETS: LazyLock<Vec<Target>> =
        LazyLock::new(|| FAMILIES.into_iter().filter_map(Target::named).collect());
    let mut reals: Vec<_> = TARGETS.iter().filter_map(|it| it.real_opcode(opcode)).collect();
    reals.dedup();
    let name = |encoding: Encoding| {
        let mut name = String::new();
        encoding.write_mnemonic(&mut name);
        let name = name.trim_end_matches("_e32").trim_end_matches("_e64");
        RENAMED.iter().fold(name.to_owned(), |name, (new, old)| name.replace(new, old))
    };
    let mut names: Vec<_> = reals.into_iter().filter_map(Encoding::of).map(name).collect();
    names.dedup();
    names
}

/// An instruction on its way from one GPU to another.
pub(crate) struct Port<'a> {
    pub from: &'a Encoder,
    pub to: &'a Encoder,
    /// The opcode in MIR that `inst` was lowered from.
    pub opcode: Opcode,
    pub inst: &'a Inst,
}

impl Port<'_> {
    pub fn run(&self) -> Result<Inst, String> {
        let (gpu, mnemonic) = (self.to.gpu.name, self.inst.mnemonic());
        // A pseudo for half a register is lowered to an opcode of another name.
        let is_direct = self.from.target.emitted_opcode(self.opcode) == Some(self.inst.opcode);
        let own = if is_direct { self.opcode } else { self.inst.opcode };
        let names = mnemonics(own);
        let namesakes = names.iter().filter_map(|name| NAMESAKES.get(name)).flatten();
        // A GPU may accept another's real opcode, so those that a pseudo leads to come first.
        let (pseudos, reals): (Vec<Opcode>, Vec<_>) =
            namesakes.partition(|it| it.has(Trait::PSEUDO));
        let namesakes: Vec<_> =
            pseudos.into_iter().chain(reals).filter_map(|it| self.blank(it)).collect();
        let same = self.blank(own).filter(|_| own.has(Trait::PSEUDO));
        let otherwise = match namesakes.is_empty() {
            true => format!("{gpu} has no `{mnemonic}`"),
            false => format!("on {gpu}, `{mnemonic}` has other operands or results"),
        };
        let mut first_reason = None;
        for candidate in self.candidates(same, namesakes) {
            match self.fill(candidate) {
                Ok(ported) => return Ok(ported),
                Err(reason) => _ = first_reason.get_or_insert(reason),
            }
        }
        Err(first_reason.unwrap_or(otherwise))
    }

    fn blank(&self, opcode: Opcode) -> Option<Inst> {
        let real = self
            .to
            .target
            .emitted_opcode(opcode)
            .filter(|real| !real.has(Trait::SECOND_ENCODING))?;
        Inst::new(real, []).filter(|it| self.to.has_instruction(&it.encoding))
    }

    /// Those that do this instruction's job, the most alike first. `same` has its opcode in MIR.
    fn candidates(&self, same: Option<Inst>, mut found: Vec<Inst>) -> Vec<Inst> {
        found.retain(|other| outline(other) == outline(self.inst));
        let format = self.inst.encoding.format_name();
        let registers = |inst: &Inst| positional(inst).count();
        found.sort_by_cached_key(|other| {
            (
                self.to.names_halves(other.opcode) != self.to.target.uses_real_true16(),
                other.encoding.format_name() != format,
                registers(other) != registers(self.inst),
                other.operands.len() != self.inst.operands.len(),
            )
        });
        let has_halves = found.iter().any(|other| self.to.names_halves(other.opcode));
        let same = same.filter(|same| {
            !has_halves || self.to.names_halves(same.opcode) == self.to.target.uses_real_true16()
        });
        same.into_iter().chain(found).collect()
    }

    /// Gives a candidate the instruction's operands.
    fn fill(&self, mut ported: Inst) -> Result<Inst, String> {
        let (inst, gpu) = (self.inst, self.to.gpu.name);
        let mut is_placed = vec![false; inst.operands.len()];
        for (index, info) in ported.opcode.operands().enumerate() {
            let name = self.to.operand_name(&ported, index);
            ported.operands[index] = match (info.tied_to(), self.source_of(&ported, index)) {
                (Some(tied), _) => ported.operands[tied].clone(),
                _ if is_bookkeeping(info) => Operand::Imm(0),
                (None, Some(source)) => {
                    is_placed[source] = true;
                    self.value(source, &ported, index)?
                }
                _ if self.to.target.class_of(info).is_some() || name == "dim" => {
                    return Err(format!("on {gpu} it also needs `{name}`"));
                }
                _ => Operand::Imm(0),
            };
        }
        for (index, info) in inst.opcode.operands().enumerate() {
            let is_idle = inst.operands[index] == Operand::Imm(0)
                && !info.ty().is_source()
                && info.name() != Some(OpName::Dim);
            if !is_placed[index] && !is_idle && !is_bookkeeping(info) {
                return Err(format!(
                    "on {gpu} it has no `{}`",
                    self.from.operand_name(inst, index)
                ));
            }
        }
        let misfit = self.to.misfit(&ported).map(|misfit| misfit.message);
        misfit.or_else(|| self.broken_rule(&ported)).map_or(Ok(ported), Err)
    }

    /// The operand that has the same name, or else the same place in the text.
    fn source_of(&self, ported: &Inst, index: usize) -> Option<usize> {
        let name = ported.opcode.operand(index)?.name();
        let by_place = || {
            let place = positional(ported).position(|operand| operand == index)?;
            let source = positional(self.inst).nth(place)?;
            let own_name = self.inst.opcode.operand(source)?.name();
            own_name.is_none_or(|name| !ported.opcode.has_operand(name)).then_some(source)
        };
        let unnamed = || {
            let is_unnamed = name.is_none() && self.inst.opcode.operand(index)?.name().is_none();
            is_unnamed.then_some(index)
        };
        name.and_then(|name| self.inst.opcode.index_of(name)).or_else(by_place).or_else(unnamed)
    }

    fn value(&self, source: usize, ported: &Inst, index: usize) -> Result<Operand, String> {
        let (value, gpu) = (&self.inst.operands[source], self.to.gpu.name);
        let name = self.to.operand_name(ported, index);
        let text = || self.from.operand_text(self.inst, source);
        let refusal = || format!("on {gpu}, `{name}` cannot be {}", text());
        let class = self.to.target.operand_class(ported.opcode, index);
        match (value, class) {
            (&Operand::Reg(reg), Some(class)) => {
                let names = spellings(reg, ported.opcode).into_iter().flatten();
                let found = { names }.find(|&reg| class.contains(reg));
                // An odd tuple goes on, to be refused for that.
                let is_odd =
                    class.is_aligned() && class.bits() == reg.bits() && reg.number() % 2 == 1;
                found.or(is_odd.then_some(reg)).map(Operand::Reg).ok_or_else(refusal)
            }
            (Operand::Reg(_) | Operand::Virtual { .. }, None) => Err(refusal()),
            (Operand::Imm(_), Some(_)) if !ported.operand_type(index).is_source() => Err(refusal()),
            (&Operand::Imm(value), None) => {
                self.immediate(source, value, ported, index).map(Operand::Imm)
            }
            _ => Ok(value.clone()),
        }
    }

    /// The number that means there what `value` means here.
    fn immediate(
        &self,
        source: usize,
        value: i64,
        ported: &Inst,
        index: usize,
    ) -> Result<i64, String> {
        let gpu = self.to.gpu.name;
        let name = ported.opcode.operand(index).and_then(|info| info.name());
        let others = match ported.item_of(index) {
            _ if name == Some(OpName::Offset) && ported.opcode.is(Kind::SMEM) => {
                return self.scalar_offset(value);
            }
            // The bit that asks an atomic for its result has three names.
            _ if name == Some(OpName::Cpol) && value == 1 && ported.is_atomic() => return Ok(1),
            _ if name == Some(OpName::Fi) => return Ok(value),
            Some(Item::Rule(_, Rule::Waitcnt)) => return self.wait(value),
            Some(Item::Rule(_, Rule::HardwareRegister)) => value & !63..(value | 63) + 1,
            Some(Item::Rule(_, Rule::Message)) => 0..1024,
            Some(Item::Rule(_, Rule::DependencyCounters)) => value | 0x80..(value | 0x80) + 1,
            Some(Item::Table(_, table)) => 0..table.entries().len() as i64,
            Some(Item::Rule(..)) => 0..0,
            _ => return Ok(value),
        };
        let text = self.from.operand_text(self.inst, source);
        let (wanted, mut trial) = (meaning(name, &text), ported.clone());
        let found = [value].into_iter().chain(others).find(|&other| {
            trial.operands[index] = Operand::Imm(other);
            meaning(name, &self.to.operand_text(&trial, index)) == wanted
        });
        found.ok_or_else(|| format!("{gpu} has no `{text}` here"))
    }

    /// Before gfx8, a scalar load counts its offset in dwords.
    fn scalar_offset(&self, value: i64) -> Result<i64, String> {
        let unit = |it: &Encoder| if it.target.generation() < Generation::Gfx8 { 4 } else { 1 };
        let bytes = value * unit(self.from);
        match bytes % unit(self.to) {
            0 if bytes >= 0 || unit(self.to) == 1 => Ok(bytes / unit(self.to)),
            _ => Err(format!("{} counts this offset in dwords, from 0", self.to.gpu.name)),
        }
    }

    fn wait(&self, value: i64) -> Result<i64, String> {
        let fields = |it: &Encoder| WaitField::all_of(op::S_WAITCNT, it.target.generation());
        let mut bits = WaitField::no_wait(fields(self.to));
        for (here, there) in fields(self.from).iter().zip(fields(self.to)) {
            let count = here.get(value as u32);
            if count == here.limit() {
                continue;
            }
            if count > there.limit() {
                let (name, gpu) = (there.name, self.to.gpu.name);
                return Err(format!("on {gpu}, `{name}` counts only to {}", there.limit()));
            }
            bits = there.set(bits, count);
        }
        Ok(bits.into())
    }

    /// The rules that differ between GPUs, and that the verifier has checked only for our own.
    fn broken_rule(&self, ported: &Inst) -> Option<String> {
        let (target, gpu) = (&self.to.target, self.to.gpu.name);
        let uses_vcc = |inst: &Inst| inst.encoding.template().any(|it| matches!(it, Item::Vcc));
        if uses_vcc(self.inst) && target.is_wave32() != self.from.target.is_wave32() {
            return Some(format!("{gpu} has no wave32, so no lane mask fits `vcc_lo`"));
        }
        let named = |name| ported.opcode.index_of(name).map(|index| ported.imm(index));
        let is_half_constant = |index: usize| {
            matches!(ported.operands[index], Operand::Imm(_))
                && ported.operand_type(index).source_type() == Some(ValueType::F16)
        };
        if !target.has(feature::HAS_16_BIT_INSTS)
            && ported.opcode.is(Kind::VOP3)
            && sources(ported).any(is_half_constant)
        {
            return Some(format!("{gpu} has no 16-bit inline constants"));
        }
        let unpacked = feature::UNPACKED_D16_VMEM;
        if named(OpName::D16).is_some_and(|d16| d16 != 0)
            && target.has(unpacked) != self.from.target.has(unpacked)
        {
            return Some(format!("{gpu} lays out `d16` data in another way"));
        }
        self.to.broken_rule(ported).map(|misfit| misfit.message)
    }
}

fn sources(inst: &Inst) -> impl Iterator<Item = usize> {
    [OpName::Src0, OpName::Src1, OpName::Src2].into_iter().filter_map(|it| inst.opcode.index_of(it))
}

/// The operands that the text gives by place, not by name.
fn positional(inst: &Inst) -> impl Iterator<Item = usize> {
    inst.encoding.template().filter_map(|item| match item {
        Item::Plain(_) | Item::Float(..) | Item::Integer(..) | Item::Constant(_) => item.operand(),
        _ => None,
    })
}

/// What tells apart the instructions that share a mnemonic: fixed words such as `offen`, and the
/// number of results and carries.
fn outline(inst: &Inst) -> (Vec<&'static str>, usize) {
    let words = inst.encoding.template().flat_map(|item| {
        let text = match item {
            Item::Text(text) => text,
            Item::Vcc => "vcc",
            _ => "",
        };
        text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty())
    });
    (words.collect(), inst.opcode.def_count())
}

/// A register, and its other name: GPUs with 16-bit registers write `v1.l` where others write `v1`.
fn spellings(reg: PhysReg, opcode: Opcode) -> [Option<PhysReg>; 2] {
    let start = reg.units().start;
    let other = match reg.units().len() {
        _ if reg.file() != RegFile::Vgpr => None,
        // Where tuples must be aligned, MIR gives this operand a pair to align it.
        _ if opcode.is(Kind::GWS) => {
            PhysReg::tuple(reg.file(), reg.number(), 3 - reg.dwords().min(2))
        }
        1 => Some(PhysReg::vgpr(reg.number())).filter(|whole| whole.units().start == start),
        2 => PhysReg::from_units(start, 1),
        _ => None,
    };
    [Some(reg), other]
}

/// An immediate's text, without what differs between GPUs in spelling alone.
fn meaning(name: Option<OpName>, text: &str) -> String {
    if name != Some(OpName::Format) {
        return text.replace("HW_REG_WAVE_", "HW_REG_");
    }
    // Before gfx10 a buffer's format has two parts, and each is left out at its default.
    let part = |prefix| text.split_once(prefix)?.1.split([',', ']']).next();
    match (part("BUF_FMT_"), part("BUF_DATA_FORMAT_"), part("BUF_NUM_FORMAT_")) {
        (Some(unified), ..) => unified.to_owned(),
        (_, None, None) if !text.is_empty() => text.to_owned(),
        (_, data, number) => format!("{}_{}", data.unwrap_or("8"), number.unwrap_or("UNORM")),
    }
}
