//! From an instruction of MIR to what is emitted for it.

use std::fmt::Write;
use wavemir_isa::encoding::half_form;
use wavemir_isa::{OpName, PhysReg, Trait, op};
use wavemir_mc::{self as mc, Encoder, Expr, Misfit, Specifier, SymbolRef};
use wavemir_mir::ir::{IrModule, Linkage};
use wavemir_mir::{
    BlockId, Code, Diagnostic, Function, Inst, InstId, Operand, Place, Reg, TargetFlag, Value,
    print,
};
use wavemir_target::inline_asm;
use wavemir_target::size::is_silent;

pub(crate) enum Lowered {
    Code(mc::Inst, Option<Reference>),
    /// No code, and a comment in assembly unless it is empty.
    Comment(String),
    InlineAsm(String),
}

/// An operand whose value is not known until layout or linking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reference {
    Branch(BlockId),
    /// Half of the distance from the last `S_GETPC_B64` to a block.
    FarBranch {
        to: BlockId,
        high: bool,
    },
    Symbol(SymbolRef),
    /// A virtual register, a stack slot or the like, which earlier passes must replace.
    Unresolved(usize),
}

/// Lowers the instructions of one function.
pub(crate) struct Lowering<'a> {
    pub encoder: &'a Encoder,
    pub function: &'a Function,
    /// The function's place in its module, which its labels carry.
    pub number: usize,
}

impl Lowering<'_> {
    pub fn label(&self, block: BlockId) -> String {
        format!(".LBB{}_{}", self.number, self.function[block].number)
    }

    /// The label after the `S_GETPC_B64` of a block that ends in a long branch.
    pub fn far_origin(&self, block: BlockId) -> String {
        format!(".Lpost_getpc{}_{}", self.number, self.function[block].number)
    }

    /// Refuses what the GPU lacks and what its fields would cut.
    pub fn lower(&self, id: InstId) -> Result<Lowered, Diagnostic> {
        let lowered = self.lower_unchecked(id)?;
        let Lowered::Code(real, _) = &lowered else { return Ok(lowered) };
        let opcode = self.function[id].opcode;
        if !self.encoder.has_instruction(real.encoding()) {
            let message = format!("{} has no `{opcode}`", self.encoder.gpu.name);
            return Err(Diagnostic::error(Code::NoEncoding, id, message));
        }
        let Some(Misfit { operand, message }) = self.encoder.misfit(real) else {
            return Ok(lowered);
        };
        // The operands of a pseudo for half a register are not those of its real opcode.
        let is_in_place =
            half_form(opcode, false).is_none() && operand < self.function[id].explicit_count();
        let place = if is_in_place { id.at(operand).into() } else { Place::from(id) };
        Err(Diagnostic::error(Code::UnencodableOperand, place, message))
    }

    fn lower_unchecked(&self, id: InstId) -> Result<Lowered, Diagnostic> {
        let inst = &self.function[id];
        if inst.is_inline_asm() {
            return self.inline_text(id).map(Lowered::InlineAsm);
        }
        if let Some(comment) = comment(inst) {
            return Ok(Lowered::Comment(comment));
        }
        let mut reference = None;
        let lowered = match half_form(inst.opcode, false) {
            Some(_) => self.lower_half(id, &mut reference),
            None => self.encoder.target.emitted_opcode(inst.opcode).and_then(|real| {
                let count = inst.explicit_count().min(real.operand_count());
                mc::Inst::new(real, (0..count).map(|index| self.value(id, index, &mut reference)))
            }),
        };
        lowered.map(|real| Lowered::Code(real, reference)).ok_or_else(|| self.no_encoding(id))
    }

    /// A 16-bit load, store or mixed FMA names a half. The real one names the whole register, and
    /// its opcode tells the half.
    fn lower_half(&self, id: InstId, reference: &mut Option<Reference>) -> Option<mc::Inst> {
        let inst = &self.function[id];
        let half = [OpName::Vdst, OpName::Vdata, OpName::Data0]
            .into_iter()
            .find_map(|name| inst.index_of(name))?;
        let whole = inst[half].phys().map(|reg| PhysReg::vgpr(reg.number()));
        let is_high = inst[half]
            .phys()
            .zip(whole)
            .is_some_and(|(reg, whole)| reg.units().start != whole.units().start);
        let real = self.encoder.target.emitted_opcode(half_form(inst.opcode, is_high)?)?;
        let operands = real.operands().map(|info| {
            let info = info.tied_to().and_then(|def| real.operand(def)).unwrap_or(info);
            match (info.name().and_then(|name| inst.index_of(name)), whole) {
                (Some(index), Some(whole)) if index == half => mc::Operand::Reg(whole),
                (Some(index), _) => self.value(id, index, reference),
                (None, _) => mc::Operand::Imm(0),
            }
        });
        mc::Inst::new(real, operands)
    }

    fn inline_text(&self, id: InstId) -> Result<String, Diagnostic> {
        let spell = |text: &mut String, index| self.spell(text, id, index);
        inline_asm::expand(self.function, id, self.number, &spell)
    }

    /// An operand of inline assembly.
    fn spell(&self, text: &mut String, id: InstId, index: usize) {
        // Writing to a string cannot fail.
        let _ = match self.value(id, index, &mut None) {
            mc::Operand::Reg(reg) => mc::write_register(text, reg),
            mc::Operand::Imm(value) => write!(text, "{value}"),
            mc::Operand::Literal(word) => write!(text, "lit({word:#x})"),
            mc::Operand::Virtual { name, .. } => text.write_str(&name),
            mc::Operand::Expr(expr) => write!(text, "{expr}"),
        };
    }

    fn value(&self, id: InstId, index: usize, reference: &mut Option<Reference>) -> mc::Operand {
        let (function, operand) = (self.function, &self.function[id][index]);
        let mir_text = || {
            let text = print::operand(function, id.at(index));
            // Without its flags and its class.
            text.split(' ')
                .find(|word| word.starts_with('%'))
                .and_then(|word| word.split([':', '(']).next())
                .unwrap_or(&text)
                .to_owned()
        };
        let (value, found) = match operand.value() {
            Value::Imm(value) => return mc::Operand::Imm(value),
            Value::Reg(Reg::Phys(reg)) => return mc::Operand::Reg(reg),
            Value::Reg(Reg::Virt(reg)) => {
                let is_vector = function[reg].class().is_none_or(|class| class.has_vector_regs());
                (mc::Operand::Virtual { name: mir_text(), is_vector }, Reference::Unresolved(index))
            }
            Value::Block(block) => {
                let label =
                    SymbolRef { name: self.label(block), specifier: Specifier::None, offset: 0 };
                (Expr::Symbol(label).into(), Reference::Branch(block))
            }
            _ if operand.target_flag() == TargetFlag::FarBranch => self.far_branch(id, index),
            Value::Global { name, offset } | Value::External { name, offset } => symbol(
                symbol_name(&function.ir_module, function.text(name)),
                operand.target_flag(),
                offset,
            ),
            Value::Label(name) => symbol(function.text(name).into(), operand.target_flag(), 0),
            _ => (Expr::Opaque(mir_text()).into(), Reference::Unresolved(index)),
        };
        if !matches!(reference, Some(Reference::Unresolved(_))) {
            *reference = Some(found);
        }
        value
    }

    /// MIR does not say where a long branch goes, but its block has that one successor.
    fn far_branch(&self, id: InstId, index: usize) -> (mc::Operand, Reference) {
        let block = self.function[id].block;
        let Some(to) = self.function[block].succs().next() else {
            return (Expr::Opaque("0".into()).into(), Reference::Unresolved(index));
        };
        let high = self.function[id].opcode == op::S_ADDC_U32;
        let distance = Expr::Distance { from: self.far_origin(block), to: self.label(to), high };
        (distance.into(), Reference::FarBranch { to, high })
    }

    fn no_encoding(&self, id: InstId) -> Diagnostic {
        let opcode = self.function[id].opcode;
        if self.encoder.target.real_opcode(opcode) == Some(opcode) && opcode.has(Trait::PSEUDO) {
            let message = format!("`{opcode}` is a pseudo-instruction, and has no machine code");
            Diagnostic::error(Code::UnexpandedPseudo, id, message)
                .with_help("run the passes that expand it first")
        } else {
            Diagnostic::error(
                Code::NoEncoding,
                id,
                format!("{} has no encoding for `{opcode}`", self.encoder.gpu.name),
            )
        }
    }
}

/// The text of an `INLINEASM` instruction, with its operands filled in.
pub fn inline_assembly(
    encoder: &Encoder,
    function: &Function,
    id: InstId,
) -> Result<String, Diagnostic> {
    Lowering { encoder, function, number: 0 }.inline_text(id)
}

/// The name in the symbol table: a private symbol is a local label.
pub(crate) fn symbol_name(module: &IrModule, name: &str) -> String {
    let is_private = module.placement(name).is_some_and(|one| one.linkage == Linkage::Private);
    let prefix = if is_private { ".L" } else { "" };
    match (name.strip_prefix('\x01'), name.parse::<u32>()) {
        (Some(verbatim), _) => verbatim.into(),
        (_, Ok(number)) => format!("{prefix}__unnamed_{}", u64::from(number) + 1),
        _ => format!("{prefix}{name}"),
    }
}

fn symbol(name: String, flag: TargetFlag, offset: i64) -> (mc::Operand, Reference) {
    let specifier = match flag {
        TargetFlag::None | TargetFlag::FarBranch => Specifier::None,
        TargetFlag::GotPcRel | TargetFlag::GotPcRel64 => Specifier::GotPcRel,
        TargetFlag::GotPcRel32Lo => Specifier::GotPcRel32Lo,
        TargetFlag::GotPcRel32Hi => Specifier::GotPcRel32Hi,
        TargetFlag::Rel32Lo => Specifier::Rel32Lo,
        TargetFlag::Rel32Hi => Specifier::Rel32Hi,
        TargetFlag::Rel64 => Specifier::Rel64,
        TargetFlag::Abs32Lo => Specifier::Abs32Lo,
        TargetFlag::Abs32Hi => Specifier::Abs32Hi,
        TargetFlag::Abs64 => Specifier::Abs64,
    };
    let symbol = SymbolRef { name, specifier, offset };
    (Expr::Symbol(symbol.clone()).into(), Reference::Symbol(symbol))
}

fn comment(inst: &Inst) -> Option<String> {
    let imm = |index: usize| inst.operands.get(index).and_then(Operand::imm).unwrap_or(0);
    let registers = || {
        let names = inst.operands.iter().filter_map(Operand::phys).map(|reg| format!(" ${reg}"));
        names.collect::<String>()
    };
    Some(match inst.opcode {
        op::SI_RETURN_TO_EPILOG => "return to shader part epilog".into(),
        op::WAVE_BARRIER => "wave barrier".into(),
        op::SI_MASKED_UNREACHABLE => "divergent unreachable".into(),
        op::SCHED_BARRIER => format!("sched_barrier mask({:#010x})", imm(0)),
        op::IGLP_OPT => format!("iglp_opt mask({:#010x})", imm(0)),
        op::SCHED_GROUP_BARRIER => {
            format!(
                "sched_group_barrier mask({:#010x}) size({}) SyncID({})",
                imm(0),
                imm(1),
                imm(2)
            )
        }
        op::IMPLICIT_DEF => format!("implicit-def:{}", registers()),
        op::KILL => format!("kill:{}", registers()),
        opcode if is_silent(opcode) => String::new(),
        _ => return None,
    })
}
