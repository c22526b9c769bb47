//! With `-sink-insts-to-avoid-spills`: repeats what a preheader computes where its loop reads it.

use rustc_hash::FxHashMap;
use wavemir_analysis::LoopId;
use wavemir_isa::{Trait, reg};
use wavemir_mir::{BlockId, Cursor, Function, InstId, Operand, Reason, Site, VReg};
use wavemir_target::classes::is_sgpr;
use wavemir_target::effects::{after_prologue, is_block_prologue};

use super::super::mobility::{Mobility, crosses_lanes};
use super::super::pressure::{self, Dwords};
use super::check_candidate;
use crate::{Flag, FlagValues};

pub const ENABLED: Flag = Flag::switch(
    "sink-insts-to-avoid-spills",
    "Repeats a preheader's copies in the blocks of its loop that read them, and other instructions too if registers are short",
    false,
);
pub const MOST_COPIES: Flag = Flag::number(
    "machine-sink-cycle-limit",
    "How many instructions at the end of a preheader are looked at for such copies",
    50,
    0..=u32::MAX,
);

const REPEATED: Reason = Reason::new(
    "`-sink-insts-to-avoid-spills` repeats it in this block, so that its result is not live all through the loop.",
);
const READS_REPEAT: Reason =
    Reason::new("It reads {new}, which this block now computes for itself.");
const NEVER_READ: Reason = Reason::new("Nothing reads its result.");
const UNREAD: Reason = Reason::new("Each reader now has a repeat of it in the loop.");

/// Gives the registers that the repeats read.
pub fn sink(f: &mut Cursor<'_>, flags: &FlagValues) -> Vec<VReg> {
    let mobility = Mobility::new(f);
    let (loops, limit) = (&mobility.loops, Dwords::limit(f));
    let outermost = (0..loops.loops.len()).filter(|&id| loops.depth(loops.loops[id].header) == 1);
    let entries: Vec<(LoopId, BlockId)> = outermost
        .filter_map(|id| Some((id, loops.only_way_in(f, id)?)))
        .filter(|&(_, from)| f[from].successors.len() == 1)
        .collect();
    let mut sinker = Sinker { mobility: &mobility, inputs: Vec::new(), steady: Default::default() };
    for &(id, preheader) in &entries {
        let last = sinker.candidates(f, preheader).take(flags.number(&MOST_COPIES) as usize);
        let copies: Vec<_> = last.filter(|&inst| f[inst].is_copy()).collect();
        copies.into_iter().for_each(|inst| sinker.repeat(f, inst, id));
    }
    if entries.iter().any(|&(_, preheader)| pressure::peak(f, preheader).reaches(limit)) {
        for &(id, preheader) in &entries {
            let all: Vec<_> = sinker.candidates(f, preheader).collect();
            all.into_iter().for_each(|inst| sinker.repeat(f, inst, id));
        }
    }
    sinker.inputs
}

struct Sinker<'a> {
    mobility: &'a Mobility,
    inputs: Vec<VReg>,
    /// By block: whether all its code after the start runs under one EXEC.
    steady: FxHashMap<BlockId, bool>,
}

impl Sinker<'_> {
    /// The last comes first, so that what feeds it can follow it.
    fn candidates(&self, f: &Function, preheader: BlockId) -> impl Iterator<Item = InstId> {
        f.insts_reversed(preheader).filter(|&id| {
            let inst = &f[id];
            !inst.has(Trait::META)
                && !inst.is_bundled
                && !inst.may_load()
                && inst.result_vreg().is_some()
                && check_candidate(f, id, true).is_ok()
                && self.mobility.check_physical(f, id).is_ok()
        })
    }

    fn repeat(&mut self, f: &mut Cursor<'_>, inst: InstId, id: LoopId) {
        let Some(result) = f[inst].result_vreg().filter(|_| f[inst].defs().count() == 1) else {
            return;
        };
        let mut repeats = FxHashMap::<BlockId, VReg>::default();
        for site in f.uses(result).collect::<Vec<_>>() {
            if self.can_serve(f, inst, site, id) {
                let block = f[site.inst].block;
                let own = *repeats.entry(block).or_insert_with(|| repeat_in(f, inst, block));
                f.because(&READS_REPEAT).set_reg(site, own);
            }
        }
        if !repeats.is_empty() {
            self.inputs.extend(f[inst].uses().filter_map(Operand::virt));
        }
        if !f.is_used(result) {
            f.because(if repeats.is_empty() { &NEVER_READ } else { &UNREAD }).erase(inst);
        }
    }

    fn can_serve(&mut self, f: &Function, inst: InstId, read: Site, id: LoopId) -> bool {
        let (reader, block) = (&f[read.inst], f[read.inst].block);
        let is_in_reach = self.mobility.loops.contains(id, block)
            && !(reader.is_phi() || reader.is_position() || is_block_prologue(f, read.inst));
        // A repeat of a vector has only the lanes that are on at the start of the block.
        let is_vector =
            f[inst].reads(reg::EXEC) || f[inst].result_vreg().is_some_and(|it| !is_sgpr(f, it));
        is_in_reach && !(is_vector && (crosses_lanes(reader) || !self.keeps_exec(f, block)))
    }

    fn keeps_exec(&mut self, f: &Function, block: BlockId) -> bool {
        *self.steady.entry(block).or_insert_with(|| {
            let first = f.neighbours(after_prologue(f, block, true)).2;
            let mut code = f.insts(block).skip_while(|&it| Some(it) != first);
            !code.any(|it| !f[it].has(Trait::TERMINATOR) && f[it].writes(reg::EXEC))
        })
    }
}

fn repeat_in(f: &mut Cursor<'_>, inst: InstId, block: BlockId) -> VReg {
    let mut f = f.because(&REPEATED);
    let original = f[inst].result_vreg().expect("a candidate has a result");
    let (own, at) = (f.new_vreg_like(original), after_prologue(&f, block, true));
    let repeat = f.duplicate(inst, at);
    f.set_reg(repeat.at(0), own);
    f.set_location(repeat, None);
    own
}
