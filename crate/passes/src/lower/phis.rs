//! `phi-node-elimination`: each PHI becomes a copy in its block and one in each predecessor.
//!
//! With liveness, it first splits critical edges whose copies could not be coalesced. With live
//! variables, it also moves kill flags to the copies.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;
use wavemir_analysis::{Dominators, LiveBlocks, LiveIns, Loops};
use wavemir_isa::{SubReg, op};
use wavemir_mir::{
    At, BlockId, Cursor, Function, IdSet, InstId, NewInst, Operand, PhiInput, Reason, RegFlags,
    SideTable, VReg,
};
use wavemir_target::{MaskOps, branch, effects};

use crate::lower::liveness::flags::{mark_dead, mark_killed};
use crate::{Analyses, Context, Flag, Outcome, Pass};

pub const PASS: Pass = Pass::new(
    "phi-node-elimination",
    "Replaces each PHI by copies in its block and its predecessors.",
    run,
)
.preserves(Analyses::all())
.flags(&[&KEEPS_EDGES]);

const KEEPS_EDGES: Flag =
    Flag::switch("disable-phi-elim-edge-splitting", "Gives no edge a block of its own", false);

const SPLIT_EDGE: Reason = Reason::new(
    "A PHI's input stays live on another path, so its copy gets a block of its own on this edge.",
);
const CARRIES_INPUT: Reason = Reason::FLAGS
    .adds(RegFlags::KILL, "{reg} only carries the PHI's input into this block, so it ends here.")
    .removes(RegFlags::KILL, "A later copy reads {reg} too, for a PHI with the same inputs.");
const INPUT_ENDS: Reason = Reason::FLAGS.adds(
    RegFlags::KILL,
    "{reg} was live out of this block only for a PHI, so its last read is now here.",
);
const UNREAD_RESULT: Reason =
    Reason::FLAGS.adds(RegFlags::DEAD, "Nothing read the PHI's result {reg}.");
const UNDEFINED_INPUT: Reason =
    Reason::new("The PHI's input is undefined, so there is nothing to copy.");
const STAYS_A_TERMINATOR: Reason = Reason::new(
    "A terminator defines the PHI's input, so the copy is a terminator too, and must follow the change of EXEC.",
);
const BECOMES_COPY: Reason =
    Reason::new("The PHI becomes a copy from a register that each predecessor sets.");
const HANDS_OVER: Reason = Reason::new("This hands a PHI its input, on the way out of the block.");
const ONLY_FOR_PHIS: Reason =
    Reason::new("Only PHIs read this undefined value, and they need no copy of it.");

fn run(f: &mut Cursor<'_>, context: &Context) -> Outcome {
    let blocks: Vec<BlockId> = f.blocks().filter(|&block| f.phis(block).next().is_some()).collect();
    let mut lowering = Lowering {
        updates_kills: context.alive.contains(Analyses::LIVE_VARIABLES),
        ..Lowering::default()
    };
    if context.alive.intersects(Analyses::LIVE_VARIABLES | Analyses::LIVE_INTERVALS)
        && !context.flags.is_on(&KEEPS_EDGES)
    {
        let has_loops = context.alive.contains(Analyses::LOOPS);
        let loops = if has_loops { Loops::new(f, &Dominators::new(f)) } else { Loops::default() };
        blocks.iter().for_each(|&block| {
            lowering.live.split_edges(&mut f.because(&SPLIT_EDGE), block, &loops)
        });
    }
    if lowering.updates_kills {
        lowering.note_inputs(f, &blocks);
    }
    blocks.into_iter().for_each(|block| lowering.lower_block(f, block));
    for def in lowering.implicit_defs {
        if f.has_unread_result(def) {
            f.because(&ONLY_FOR_PHIS).erase(def);
        }
    }
    (f.properties.no_phis, f.properties.is_ssa) = (true, false);
    Ok(())
}

/// Where PHI inputs are live, leaving out the PHIs' own reads. Each is found when first asked for.
#[derive(Default)]
struct Inputs {
    liveness: Option<LiveBlocks>,
    live_ins: FxHashMap<VReg, LiveIns>,
    on_split_edge: IdSet<BlockId>,
    /// The PHI inputs that come through each block on a split edge.
    carried: FxHashSet<(BlockId, VReg)>,
}

impl Inputs {
    fn is_live_in(&mut self, f: &Function, reg: VReg, block: BlockId) -> bool {
        let liveness = self.liveness.get_or_insert_with(|| LiveBlocks::new(f));
        let live_ins = self.live_ins.entry(reg).or_insert_with(|| {
            liveness.compute(f, reg);
            liveness.live_ins()
        });
        if !self.on_split_edge.contains(block) {
            return liveness.is_live_in(live_ins, block);
        }
        self.carried.contains(&(block, reg))
            || f[block].succs().any(|to| liveness.is_live_in(live_ins, to))
    }

    fn is_live_out(&mut self, f: &Function, reg: VReg, block: BlockId) -> bool {
        f[block].succs().any(|successor| self.is_live_in(f, reg, successor))
    }

    fn split_edges(&mut self, f: &mut Cursor<'_>, block: BlockId, loops: &Loops) {
        let (own_loop, mut middles) = (loops.innermost(block), FxHashMap::default());
        for phi in f.phis(block).collect::<SmallVec<[InstId; 8]>>() {
            // Splitting an edge changes the block of later inputs, so each is read in its turn.
            for site in f.phi_inputs(phi).map(|input| input.site).collect::<SmallVec<[_; 4]>>() {
                let (Some(reg), Some(from)) = (f[site].virt(), f.incoming_block(site)) else {
                    continue;
                };
                let from_loop = loops.innermost(from);
                let is_back_edge = from == block || loops.is_header(block) && from_loop == own_loop;
                let has_own_block = f[from].successors.len() == 1 || middles.contains_key(&from);
                if has_own_block || is_back_edge || !self.is_live_out(f, reg, from) {
                    continue;
                }
                let leaves_loop = from_loop.is_some_and(|id| !loops.contains(id, block));
                if (leaves_loop || !self.is_live_in(f, reg, block))
                    && let Some(middle) = branch::split_edge(f, from, block)
                {
                    self.on_split_edge.insert(middle);
                    middles.insert(from, middle);
                }
            }
        }
        if !middles.is_empty() {
            let inputs = f.phis(block).flat_map(|phi| f.phi_inputs(phi));
            self.carried.extend(
                inputs
                    .filter_map(|input| middles.get(&input.from).copied().zip(input.value.virt())),
            );
            f.replace_phi_predecessors(block, &|from| middles.get(&from).copied());
        }
    }
}

type InputKey = Vec<(Option<VReg>, SubReg, BlockId)>;

#[derive(Default)]
struct Lowering {
    updates_kills: bool,
    live: Inputs,
    /// For inputs that end in their predecessor: how many PHIs have yet to read them from it.
    pending: FxHashMap<(BlockId, VReg), u32>,
    /// PHIs with the same inputs share their copies, where all edges are critical.
    carriers: FxHashMap<InputKey, VReg>,
    implicit_defs: Vec<InstId>,
    /// The last PHI that put a copy in each block.
    served: SideTable<BlockId, Option<InstId>>,
}

fn is_undefined(f: &Function, input: &Operand) -> bool {
    input.is_undef()
        || input
            .virt()
            .is_some_and(|reg| f.defs(reg).all(|def| f[def.inst].opcode == op::IMPLICIT_DEF))
}

impl Lowering {
    fn note_inputs(&mut self, f: &Function, blocks: &[BlockId]) {
        for phi in blocks.iter().flat_map(|&block| f.phis(block)) {
            for PhiInput { value: input, from, .. } in f.phi_inputs(phi) {
                if let Some(reg) = input
                    .virt()
                    .filter(|&reg| !input.is_undef() && !self.live.is_live_out(f, reg, from))
                {
                    *self.pending.entry((from, reg)).or_default() += 1;
                }
            }
        }
        self.live = Inputs::default();
    }

    fn lower_block(&mut self, f: &mut Cursor<'_>, block: BlockId) {
        let phis: SmallVec<[InstId; 8]> = f.phis(block).collect();
        let (_, Some(end_of_top), _) = f.neighbours(effects::after_prologue(f, block, true)) else {
            return;
        };
        let shares = f[block].predecessors.len() > 1
            && f[block].preds().all(|from| f[from].successors.len() > 1);
        for &phi in &phis {
            let (after_phis, after_top) = (f[phis[phis.len() - 1]].next, f[end_of_top].next);
            f.because(&BECOMES_COPY).erase(phi);
            // The copy must precede any reader among the instructions that restore EXEC. For a
            // block's last PHI, llc searches on, and so puts the copy directly before the first reader.
            let searches_all = phi == end_of_top;
            let mut searched = f
                .forward_from(after_phis)
                .take_while(|&inst| searches_all || Some(inst) != after_top);
            let reader = f[phi]
                .result()
                .reg()
                .and_then(|result| searched.find(|&inst| f[inst].reads(result)));
            drop(searched);
            self.lower(
                f,
                phi,
                [after_top, reader.or(after_top)].map(|inst| At::before_or_end(inst, block)),
                shares,
            );
        }
    }

    fn lower(
        &mut self,
        f: &mut Cursor<'_>,
        phi: InstId,
        [top, before_reader]: [At; 2],
        shares: bool,
    ) {
        let Some(result) = f[phi].result_vreg() else { return };
        let define = |opcode| {
            NewInst::new(opcode)
                .operand(f[phi].result().without(RegFlags::DEAD))
                .location(f[phi].location)
                .replacing(phi)
        };
        let (undefined, copy) = (define(op::IMPLICIT_DEF), define(op::COPY));
        let mut carrier = None;
        let definition = if f.phi_inputs(phi).all(|input| is_undefined(f, &input.value)) {
            f.because(&UNDEFINED_INPUT).insert(top, undefined)
        } else {
            let key: Option<InputKey> = shares.then(|| {
                f.phi_inputs(phi)
                    .map(|input| (input.value.virt(), input.value.sub, input.from))
                    .collect()
            });
            let shared = key.as_ref().and_then(|key| self.carriers.get(key)).copied();
            let reg = shared.unwrap_or_else(|| *carrier.insert(f.new_vreg_like(result)));
            self.carriers.extend(key.map(|key| (key, reg)));
            let copy = f.because(&BECOMES_COPY).insert(before_reader, copy.reg(reg));
            if self.updates_kills
                && (shared.is_none()
                    || !f.forward_from(f[copy].next).any(|inst| f[inst].reads(reg)))
            {
                f.because(&CARRIES_INPUT).clear_kills(reg);
                mark_killed(&mut f.because(&CARRIES_INPUT), copy, reg);
            }
            copy
        };
        if self.updates_kills && f[phi].result().is_dead() {
            mark_dead(&mut f.because(&UNREAD_RESULT), definition, result);
        }
        let inputs: SmallVec<[(Operand, BlockId); 4]> =
            f.phi_inputs(phi).map(|input| (input.value, input.from)).collect();
        for (input, from) in inputs.iter().filter(|(input, _)| !input.is_undef()) {
            input
                .virt()
                .and_then(|reg| self.pending.get_mut(&(*from, reg)))
                .into_iter()
                .for_each(|count| *count -= 1);
        }
        for &(input, from) in inputs.iter().rev() {
            if self.served[from].replace(phi) != Some(phi) {
                self.lower_input(f, input, from, carrier);
            }
        }
    }

    fn lower_input(
        &mut self,
        f: &mut Cursor<'_>,
        input: Operand,
        from: BlockId,
        carrier: Option<VReg>,
    ) {
        let Some(source) = input.virt() else { return };
        let terminator = f.first_terminator(from);
        let at = At::before_or_end(terminator, from);
        if is_undefined(f, &input) {
            if let Some(carrier) = carrier {
                f.because(&UNDEFINED_INPUT)
                    .insert(at, NewInst::new(op::IMPLICIT_DEF).def(carrier).location(None));
                self.implicit_defs
                    .extend(f.def(source).filter(|&def| f[def].opcode == op::IMPLICIT_DEF));
            }
            return;
        }
        if let Some(carrier) = carrier {
            let copy = |opcode| {
                NewInst::new(opcode)
                    .def(carrier)
                    .operand(input.without(RegFlags::KILL))
                    .location(None)
            };
            match terminator.filter(|&inst| {
                matches!(f[inst].opcode, op::SI_IF | op::SI_ELSE) && f[inst].writes(source)
            }) {
                Some(definer) => {
                    let copy =
                        copy(MaskOps::of(&f.target).mov_term).implicit(wavemir_isa::reg::EXEC);
                    f.because(&STAYS_A_TERMINATOR).insert(At::After(definer), copy)
                }
                None => f.because(&HANDS_OVER).insert(at, copy(op::COPY)),
            };
        }
        if self.pending.get(&(from, source)) == Some(&0)
            && let Some(last) = {
                f.insts_reversed(from).find(|&inst| !f[inst].is_debug() && f[inst].reads(source))
            }
        {
            mark_killed(&mut f.because(&INPUT_ENDS), last, source);
        }
    }
}
