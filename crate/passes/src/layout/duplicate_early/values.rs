//! The values of a block that is copied: their new names in each copy, and the readers elsewhere.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{PhysReg, op};
use wavemir_mir::{
    At, BlockId, Cursor, Function, InstId, NewInst, Operand, Reason, RegFlags, Site, VReg,
};

use crate::layout::duplicate::COPIED;
use crate::ssa::reaching::{Reaching, Reasons};

const PHI_INPUT: Reason = Reason::new(
    "The short block that came next is copied here, so this copy stands for one of its PHIs.",
);
const OTHER_CLASS: Reason = Reason::new(
    "The input of a PHI of the copied block does not fit the PHI's class, so it is copied to one that does.",
);
const NARROWED: Reason = Reason::new(
    "A part of {result} now stands for a PHI of a copied block, so its class is narrowed to fit.",
);
const NOT_AT_HAND: Reason = Reason::new(
    "The block that defined the value was copied, and no register is known to hold it here.",
);
const RENAMED: Reason =
    Reason::new("The block that defined its input was copied, and here that value is in {new}.")
        .removes(RegFlags::KILL, "{reg} is needed again on the next trip of a loop.");
const JOINS: Reasons = Reasons {
    undefined: Reason::new(
        "No copy of the block that defined a value leads here, so it is undefined.",
    ),
    joined: Reason::new(
        "A block was copied, and different copies of its value meet here, so a PHI joins them.",
    ),
};

/// A read of `reg` that is otherwise like a PHI's input.
pub fn reading(reg: VReg, input: &Operand) -> Operand {
    Operand::read(reg).with_sub(input.sub).with_if(RegFlags::UNDEF, input.is_undef())
}

pub struct Copies {
    /// What the block defines, in order.
    defined: Vec<VReg>,
    /// For each predecessor, the result of each PHI and the input that it takes from there.
    inputs: FxHashMap<BlockId, Vec<(VReg, Operand)>>,
    takers: Vec<BlockId>,
    names: FxHashMap<(BlockId, VReg), VReg>,
    /// The `COPY`s that stand for PHIs.
    stand_ins: Vec<InstId>,
}

impl Copies {
    pub fn of(f: &Function, block: BlockId) -> Self {
        let mut inputs = FxHashMap::<BlockId, Vec<(VReg, Operand)>>::default();
        for (phi, result) in f.phis(block).filter_map(|phi| Some((phi, f[phi].result_vreg()?))) {
            for input in f.phi_inputs(phi) {
                let known = inputs.entry(input.from).or_default();
                if known.last().is_none_or(|last| last.0 != result) {
                    known.push((result, input.value));
                }
            }
        }
        let defined =
            f.insts(block).flat_map(|it| f[it].defs().filter_map(Operand::virt)).collect();
        Self {
            defined,
            inputs,
            takers: Vec::new(),
            names: FxHashMap::default(),
            stand_ins: Vec::new(),
        }
    }

    pub fn name_in(&self, taker: BlockId, reg: VReg) -> VReg {
        self.names.get(&(taker, reg)).copied().unwrap_or(reg)
    }

    fn rename(&mut self, f: &mut Cursor<'_>, taker: BlockId, reg: VReg) -> VReg {
        let name = f.new_vreg_like(reg);
        self.names.insert((taker, reg), name);
        name
    }

    /// Appends a copy of the body to a predecessor, with registers of its own.
    pub fn add(&mut self, f: &mut Cursor<'_>, taker: BlockId, body: &[InstId]) {
        let f = &mut f.because(&COPIED);
        self.takers.push(taker);
        let inputs = self.inputs.remove(&taker).unwrap_or_default();
        let names: Vec<_> = inputs.iter().map(|input| self.rename(f, taker, input.0)).collect();
        let mut local: FxHashMap<VReg, Operand> = inputs.iter().copied().collect();
        for &head in body {
            f.duplicate(head, At::End(taker));
            let copy = f.bundle_head(f[taker].last.expect("it was just added"));
            for site in f.bundle(copy).flat_map(|inst| f.sites(inst)).collect::<Vec<_>>() {
                let Some(reg) = f[site].virt() else { continue };
                if f[site].is_def() {
                    let name = self.names.get(&(taker, reg)).copied();
                    let name = name.unwrap_or_else(|| self.rename(f, taker, reg));
                    f.set_reg(site, name);
                    local.insert(reg, Operand::read(name));
                } else if let Some(value) = local.get_mut(&reg) {
                    read_instead(f, site, reg, value);
                }
            }
        }
        let end = f.before_terminators(taker);
        for (name, (_, input)) in names.into_iter().zip(inputs) {
            let source = input.virt().map_or(input, |reg| reading(reg, &input));
            let copy = NewInst::new(op::COPY).def(name).operand(source).location(None);
            self.stand_ins.push(f.because(&PHI_INPUT).insert(end, copy));
        }
    }

    /// Once the block is erased, makes each reader of its values read the copy that reaches it.
    pub fn rebuild_ssa(self, f: &mut Cursor<'_>) {
        let f = &mut f.because(&RENAMED);
        for &reg in &self.defined {
            let Some(class) = f[reg].class() else { continue };
            let mut reaching = Reaching::new(class, &JOINS);
            self.takers.iter().for_each(|&taker| reaching.define(taker, self.name_in(taker, reg)));
            for site in f.uses(reg).collect::<Vec<_>>() {
                let value = match f.incoming_block(site) {
                    Some(from) => reaching.at_end_of(f, from),
                    None => reaching.on_entry(f, f[site.inst].block),
                };
                f.constrain_class(value, class);
                f.set_reg(site, value);
            }
            // Debug information must not add code.
            for site in f.all_uses(reg).collect::<Vec<_>>() {
                match reaching.known_on_entry(f, f[site.inst].block) {
                    Some(value) => f.set_reg(site, value),
                    None => {
                        f.because(&NOT_AT_HAND).substitute(site, PhysReg::NONE, Default::default())
                    }
                }
            }
        }
        self.stand_ins.into_iter().for_each(|copy| _ = forward(f, copy));
    }
}

/// Makes a read of `reg` read `value`, which becomes a copy if its class cannot be made to fit.
fn read_instead(f: &mut Cursor<'_>, site: Site, reg: VReg, value: &mut Operand) {
    let (Some(source), Some(wanted)) = (value.virt(), f[reg].class()) else { return };
    let fits = if f[site.inst].is_debug() {
        true
    } else if value.sub.is_whole() {
        f.constrain_class(source, wanted).is_some()
    } else {
        let class = f[source].class().and_then(|class| class.with_sub_reg_in(value.sub, wanted));
        class.inspect(|&class| f.set_class(source, class, &NARROWED)).is_some()
    };
    if fits {
        f.substitute(site, source, value.sub);
    } else {
        let (copied, at) = (f.new_vreg(wanted), f.bundle_head(site.inst));
        let copy = NewInst::new(op::COPY).def(copied).operand(reading(source, value));
        f.because(&OTHER_CLASS).insert_before(at, copy);
        f.set_reg(site, copied);
        *value = Operand::read(copied);
    }
    f.set_flag(site, RegFlags::KILL, false);
    if value.is_undef() {
        f.set_flag(site, RegFlags::UNDEF, true);
    }
}

/// Erases a copy that is the only reader of its source.
fn forward(f: &mut Cursor<'_>, copy: InstId) -> Option<()> {
    let (result, input) = (f[copy].result_vreg()?, f[copy].source());
    let source = input.virt().filter(|_| input.sub.is_whole() && !input.is_undef())?;
    f.only_use(source)?;
    f.constrain_class(source, f[result].class()?)?;
    let is_killed = f.uses(result).any(|site| f[site].is_kill());
    let is_needed_again = is_killed && repeats_without(f, f[copy].block, f[f.def(source)?].block);
    f.erase(copy);
    f.replace_reg(result, source, &RENAMED);
    if is_needed_again {
        f.because(&RENAMED).clear_kills(source);
    }
    Some(())
}

/// Whether control can come back to `block` without passing through `other`.
fn repeats_without(f: &Function, block: BlockId, other: BlockId) -> bool {
    let (mut seen, mut pending) = (FxHashSet::default(), vec![block]);
    while let Some(lower) = pending.pop() {
        if lower != other {
            pending.extend(f[lower].preds().filter(|&from| seen.insert(from)));
        }
    }
    seen.contains(&block)
}
