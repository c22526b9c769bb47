//! Two builds of one function, side by side as assembly.
//!
//! Instructions are aligned by what they compute. Two that pair are the same if they differ only in
//! their registers, and read the same values: those that paired instructions wrote.

mod partners;
mod values;

use std::fmt::Write;

use wavemir_emit::{Emitted, listing};
use wavemir_input::Input;
use wavemir_mc::{self as mc, Encoder};
use wavemir_mir::Function;

use crate::align::{Keyed, Keys, align};
use crate::frame::{InstFacts, Lineages, digest};
use crate::side::Side;
use crate::transition::{Stage, Transition};
use partners::Partners;
use values::{Values, is_renamable};

/// How far back the instructions that feed one count towards its key.
const DEPTH: usize = 3;

struct Build {
    keyed: Keyed,
    values: Values,
    /// By instruction: the numbers of the blocks that it branches to.
    targets: Vec<Vec<usize>>,
}

/// Each function comes with the input that it was lifted from.
pub fn stages(before: (&Input, &Function), after: (&Input, &Function)) -> Vec<Stage> {
    let (mut old, mut new) = (Build::of(before.0, before.1), Build::of(after.0, after.1));
    let links = align(&old.keyed, &new.keyed);
    let pairs: Vec<_> =
        links.pairs().into_iter().map(|(old, new)| (old as usize, new as usize)).collect();

    let mut values = Partners::default();
    let mut arguments: Vec<_> = old.values.arguments.iter().collect();
    arguments.sort_unstable();
    for (unit, &value) in arguments {
        new.values.arguments.get(unit).inspect(|&&other| _ = values.pair(value, other));
    }
    let (old_insts, new_insts) = (&old.keyed.side.frame.insts, &mut new.keyed.side.frame.insts);
    for &(was, is) in &pairs {
        values.pair_all(old.values.written_by(was), new.values.written_by(is));
    }
    let blocks_of =
        |&(was, is): &(usize, usize)| (old_insts[was].block as usize, new_insts[is].block as usize);
    let places: Vec<_> = pairs.iter().map(blocks_of).collect();
    let mut blocks = Partners::by_majority(&places);
    for (&(was, is), &(old_block, new_block)) in pairs.iter().zip(&places) {
        let reads_same = values.pair_all(old.values.read_by(was), new.values.read_by(is));
        let goes_same = blocks.pair_all(&old.targets[was], &new.targets[is]);
        if !reads_same || !goes_same || blocks.both_have_others(old_block, new_block) {
            new_insts[is].digest = !old_insts[was].digest;
        }
    }

    let mut lineages = Lineages::default();
    let first = Transition::first(&mut old.keyed.side.frame, &mut lineages);
    let second =
        Transition::new(&old.keyed.side.frame, &mut new.keyed.side.frame, links, &mut lineages);
    vec![
        Stage { side: old.keyed.side, transition: first },
        Stage { side: new.keyed.side, transition: second },
    ]
}

impl Build {
    fn of(input: &Input, f: &Function) -> Self {
        let mut side = Side { is_assembly: true, ..Side::default() };
        let (mut keys, mut targets, mut lines) = (Vec::new(), Vec::new(), 0);
        let rows = Encoder::new(&f.target).map(|encoder| listing(&encoder, f)).unwrap_or_default();
        for row in rows {
            let (inst, block) = (&f[row.inst], f[f[row.inst].block].number);
            if side.frame.insts.last().is_some_and(|last| last.block != block) {
                _ = writeln!(side.text, ".LBB0_{block}:");
                lines += 1;
            }
            let blocks: Vec<_> = inst
                .explicit()
                .iter()
                .filter_map(|it| Some(f[it.block()?].number as usize))
                .collect();
            let (text, mut shape) = match &row.emitted {
                Emitted::Code(code) => {
                    (code.text.clone(), constants(&code.inst, !blocks.is_empty()))
                }
                Emitted::Inline { text, .. } | Emitted::Text(text) => {
                    (text.replace('\n', "; "), digest(text))
                }
                Emitted::Missing(_) => (format!("; {}", inst.opcode), 0),
            };
            for operand in inst.explicit() {
                let Some(reg) = operand.phys() else { continue };
                let name = (!is_renamable(operand)).then_some(reg);
                shape = digest((shape, reg.file(), reg.units().len(), name));
            }
            let mnemonic = text.split(' ').next().unwrap_or_default();
            let (opcode, stem) =
                (digest(mnemonic), digest(mnemonic.split('_').take(2).collect::<Vec<_>>()));
            let shape = digest((opcode, shape, inst.opcode));
            keys.push(Keys { exact: shape, shape, opcode, stem, result: None, slot: None });
            side.frame.insts.push(InstFacts { lineage: 0, block, digest: shape, operands: 0..0 });
            side.lines.push(lines);
            side.sources.push(input.source.line_at(f.inst_notes(row.inst).span.start as usize));
            _ = writeln!(side.text, "  {text}");
            lines += 1;
            targets.push(blocks);
        }
        let values = Values::of(f);
        deepen(&mut keys, &values);
        Self { keyed: Keyed { side, keys }, values, targets }
    }
}

/// A hash of the operands that are no registers. A branch's label is compared apart.
fn constants(inst: &mc::Inst, is_branch: bool) -> u64 {
    inst.operands().iter().fold(0, |hash, operand| match operand {
        mc::Operand::Imm(value) => digest((hash, value)),
        mc::Operand::Literal(word) => digest((hash, word)),
        mc::Operand::Expr(expr) if !is_branch => digest((hash, expr.to_string())),
        _ => hash,
    })
}

/// Tells equal instructions apart by what they read.
fn deepen(keys: &mut [Keys], values: &Values) {
    for _ in 0..DEPTH {
        let feeding = |value: &usize| values.writer_of(*value).map(|writer| keys[writer].exact);
        let deeper = |inst: usize| {
            values
                .read_by(inst)
                .iter()
                .map(feeding)
                .fold(keys[inst].shape, |hash, it| digest((hash, it)))
        };
        let deeper: Vec<u64> = (0..keys.len()).map(deeper).collect();
        keys.iter_mut().zip(deeper).for_each(|(keys, exact)| keys.exact = exact);
    }
}
