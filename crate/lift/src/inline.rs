//! Puts the instructions of inline assembly in its place.

use rustc_hash::FxHashMap;
use wavemir_isa::{Opcode, Trait, op};
use wavemir_mc::assemble::{Options, assemble};
use wavemir_mc::{Decoder, Encoder, write_register};
use wavemir_mir::{At, Diagnostic, Function, InstId, NewInst, Operand, Place};
use wavemir_target::inline_asm;

use crate::instruction::{self, Item};
use crate::pseudos::Pseudos;
use crate::stand_ins::StandIns;
use crate::{LIFTED, blocks};

const MAX_BYTES: usize = 1 << 20;

/// A copy of a function, in which its own instructions and blocks keep their ids.
pub struct Expansion {
    pub function: Function,
    /// For each new instruction, the inline assembly that it is a part of.
    origins: FxHashMap<InstId, InstId>,
    /// The inline assembly that is left. Each reason completes "this inline assembly …".
    pub refusals: Vec<(InstId, String)>,
}

impl Expansion {
    pub fn origin(&self, id: InstId) -> InstId {
        self.origins.get(&id).copied().unwrap_or(id)
    }

    /// Moves a finding to the function as it was. No edit of that can mend a fault inside the text.
    pub fn relocate(&self, finding: &mut Diagnostic) {
        let moved = |place: Place| place.inst().and_then(|id| self.origins.get(&id));
        finding.fix.take_if(|fix| moved(fix.place).is_some());
        finding.place = moved(finding.place).map_or(finding.place, |&id| id.into());
        for (place, _) in &mut finding.related {
            *place = moved(*place).map_or(*place, |&id| id.into());
        }
    }
}

/// Whether it is inline assembly with more than comments.
pub fn has_instructions(f: &Function, id: InstId) -> bool {
    let is_code = |line: &str| !line.starts_with('#') && !line.starts_with("${:comment}");
    let text = f[id].asm_text().filter(|_| f[id].is_inline_asm());
    text.is_some_and(|text| inline_asm::statements(f.text(text)).any(is_code))
}

/// `None` if no inline assembly has instructions.
pub fn expand(f: &Function) -> Option<Expansion> {
    let mut all = f.insts_where(&|opcode| matches!(opcode, op::INLINEASM | op::INLINEASM_BR));
    all.retain(|&id| has_instructions(f, id));
    all.first()?;
    let (origins, refusals) = Default::default();
    let mut expansion = Expansion { function: f.clone(), origins, refusals };
    expansion.function.journal = None;
    let encoder = Encoder::new(&f.target).filter(|_| f.lifted.is_none());
    let tables = encoder.map(|encoder| (Decoder::new(encoder), Pseudos::of(&f.target)));
    // From the end, so that splitting a block moves each instruction once.
    for &id in all.iter().rev() {
        let items = match &tables {
            Some((decoder, pseudos)) => translate(&mut expansion.function, id, decoder, pseudos),
            None if f.lifted.is_some() => Err(OPAQUE.into()),
            None => Err(format!("is for {}, which wavemir cannot assemble for", f.target.gpu())),
        };
        match items {
            Ok(items) => replace(&mut expansion, id, items),
            Err(why) => expansion.refusals.push((id, why)),
        }
    }
    Some(expansion)
}

const OPAQUE: &str = "is no instruction, or jumps to a place that is not known";

fn translate(
    f: &mut Function,
    id: InstId,
    decoder: &Decoder,
    pseudos: &Pseudos,
) -> Result<Vec<Item>, String> {
    let is_symbolic = |operand: &Operand| !operand.is_reg() && !operand.is_imm();
    if f[id]
        .asm_groups()
        .any(|group| group.operands().any(|it| f[id].operands.get(it).is_none_or(is_symbolic)))
    {
        return Err("has an operand that is neither a register nor a number".into());
    }
    let template = f[id].asm_text().map_or("", |text| f.text(text));
    let stand_ins =
        StandIns::choose(f, id, template).ok_or("has operands that fit no registers")?;
    let spell = |text: &mut String, index: usize| {
        stand_ins.registers[index].into_iter().for_each(|reg| _ = write_register(text, reg));
    };
    let text =
        inline_asm::expand(f, id, 0, &spell).map_err(|_| "names an operand that it lacks")?;
    let (gpu, os) = (Some(f.target.gpu()), Some(f.target.os()));
    let assembled =
        assemble(&text, &Options { gpu, os, triple: None, features: f.target.choices() });
    if let Some(problem) = assembled.problems.iter().find(|problem| !problem.is_warning) {
        return Err(format!("does not assemble: {}", problem.message));
    }
    let Some(section) = assembled.image.sections.first() else { return Ok(Vec::new()) };
    if !section.relocations.is_empty() {
        return Err("refers to a symbol outside it".into());
    } else if section.bytes.len() > MAX_BYTES {
        return Err("is larger than the limit of 1 MiB".into());
    }
    let mut code = Vec::new();
    decoder.decode_range(&section.bytes, 0..section.size, &mut code);
    let mut items = instruction::items(f, pseudos, &section.bytes, &code);
    for item in &mut items {
        let is_lost = |opcode: Opcode| {
            opcode.has(Trait::CALL | Trait::INDIRECT_BRANCH)
                || matches!(opcode, op::INLINEASM | op::S_GETPC_B64)
        };
        let is_blank = section.bytes[item.offset as usize..].starts_with(&[0; 4]);
        let is_start =
            |to| to == section.size || code.binary_search_by_key(&to, |it| it.offset).is_ok();
        if is_blank || is_lost(item.new.opcode) || item.jump.is_some_and(|jump| !is_start(jump.0)) {
            return Err("has bytes that are no instruction, or leads to code outside it".into());
        }
        for operand in &mut item.new.operands {
            *operand = stand_ins.restore(*operand).ok_or("reaches past one of its operands")?;
        }
    }
    Ok(items)
}

fn replace(expansion: &mut Expansion, id: InstId, items: Vec<Item>) {
    let f = &mut expansion.function.edit(&LIFTED);
    let mut added = Vec::new();
    // In SSA form, an operand that is read and written is two registers.
    for site in f.sites(id) {
        let (source, result) = (f[site], f[site].tied_to().map(|index| f[id][index]));
        if let Some((result, reg)) =
            result.filter(|_| source.is_use()).and_then(|it| Some((it, it.reg()?)))
            && (source.reg(), source.sub) != (Some(reg), result.sub)
        {
            let copy = NewInst::new(op::COPY).operand(Operand::write(reg).with_sub(result.sub));
            added.push(f.insert_before(id, copy.sub_reg(source.reg().unwrap_or(reg), source.sub)));
        }
    }
    if items.iter().any(|item| item.new.opcode.has(Trait::TERMINATOR)) {
        let block = f[id].block;
        let rest = f.new_block(Some(block));
        f.move_tail(id, At::End(rest));
        f.transfer_successors(block, rest);
        added.extend(blocks::lay_out(f, block, items, Some(rest)).insts.iter().map(|it| it.1));
    } else {
        added
            .extend(items.into_iter().map(|item| instruction::insert(f, At::Before(id), item.new)));
    }
    f.erase(id);
    expansion.origins.extend(added.into_iter().map(|new| (new, id)));
}
