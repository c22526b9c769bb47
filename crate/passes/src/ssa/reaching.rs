//! Rebuilds SSA form for a value that is defined in several blocks.

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{RegClass, op};
use wavemir_mir::{
    At, BlockId, Cursor, Function, InstId, NewInst, Operand, PhiInput, Reason, VReg,
};

/// What is said of the instructions that are added.
pub struct Reasons {
    pub undefined: Reason,
    pub joined: Reason,
}

/// The register that holds the value at the end of each block where that is known.
pub struct Reaching {
    at_end: FxHashMap<BlockId, VReg>,
    class: RegClass,
    reasons: &'static Reasons,
}

/// What reaches the end of a block, while PHIs are being placed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    Known(VReg),
    PhiIn(BlockId),
}

impl Reaching {
    pub fn new(class: RegClass, reasons: &'static Reasons) -> Self {
        Self { at_end: FxHashMap::default(), class, reasons }
    }

    fn undefined(&self, f: &mut Cursor<'_>, at: At) -> VReg {
        let value = f.new_vreg(self.class);
        let new = NewInst::new(op::IMPLICIT_DEF).def(value).location(None);
        f.because(&self.reasons.undefined).insert(at, new);
        value
    }

    pub fn leave_undefined_after(&mut self, f: &mut Cursor<'_>, blocks: &[BlockId]) {
        for &block in blocks {
            let value = self.undefined(f, f.before_terminators(block));
            self.define(block, value);
        }
    }

    /// The value at the start of a block, if that has been found and comes from above.
    pub fn known_on_entry(&self, f: &Function, block: BlockId) -> Option<VReg> {
        self.at_end.get(&block).copied().filter(|&value| {
            f.def(value).is_some_and(|def| f[def].block != block || f[def].is_phi())
        })
    }

    pub fn define(&mut self, block: BlockId, value: VReg) {
        self.at_end.insert(block, value);
    }

    /// The value at the start of a block, before that block's own definition.
    pub fn on_entry(&mut self, f: &mut Cursor<'_>, block: BlockId) -> VReg {
        if !self.at_end.contains_key(&block) {
            return self.at_end_of(f, block);
        }
        let preds: Vec<BlockId> = f[block].preds().collect();
        let inputs: Vec<(BlockId, VReg)> =
            preds.into_iter().map(|from| (from, self.at_end_of(f, from))).collect();
        if inputs.is_empty() {
            return self.undefined(f, f.before_terminators(block));
        }
        existing_value(f, block, self.class, &inputs).unwrap_or_else(|| {
            let result = f.new_vreg(self.class);
            self.insert_phi(f, block, result, &inputs);
            result
        })
    }

    pub fn at_end_of(&mut self, f: &mut Cursor<'_>, block: BlockId) -> VReg {
        if let Some(&known) = self.at_end.get(&block) {
            return known;
        }
        let region = self.region_above(f, block);
        // Where no definition comes from, the value is undefined.
        let inside: FxHashSet<BlockId> = region.iter().copied().collect();
        let borders: Vec<BlockId> =
            region.iter().flat_map(|&member| f[member].preds()).chain([block]).collect();
        for from in borders.into_iter().filter(|from| !inside.contains(from)) {
            if !self.at_end.contains_key(&from) {
                let value = self.undefined(f, f.after_phis(from));
                self.define(from, value);
            }
        }
        let sources = self.place_phis(f, &region);
        let value_of = |at_end: &FxHashMap<BlockId, VReg>, block: BlockId| match sources.get(&block)
        {
            Some(&Source::Known(value)) => Some(value),
            Some(Source::PhiIn(join)) => at_end.get(join).copied(),
            None => at_end.get(&block).copied(),
        };
        let inputs_of = |f: &Function, at_end: &FxHashMap<BlockId, VReg>, join: BlockId| {
            f[join]
                .preds()
                .map(|from| Some((from, value_of(at_end, from)?)))
                .collect::<Option<Vec<_>>>()
        };
        let mut unfilled = Vec::new();
        for &join in region.iter().filter(|&&join| sources[&join] == Source::PhiIn(join)) {
            let existing = inputs_of(f, &self.at_end, join)
                .and_then(|inputs| existing_value(f, join, self.class, &inputs));
            unfilled.extend(existing.is_none().then_some(join));
            self.at_end.insert(join, existing.unwrap_or_else(|| f.new_vreg(self.class)));
        }
        for join in unfilled {
            self.insert_phi(
                f,
                join,
                self.at_end[&join],
                &inputs_of(f, &self.at_end, join).expect("every join has its value by now"),
            );
        }
        for member in region {
            let value = value_of(&self.at_end, member);
            self.at_end.extend(value.map(|value| (member, value)));
        }
        self.at_end[&block]
    }

    fn insert_phi(
        &self,
        f: &mut Cursor<'_>,
        block: BlockId,
        result: VReg,
        inputs: &[(BlockId, VReg)],
    ) {
        let phi = inputs.iter().fold(NewInst::new(op::PHI).def(result), |phi, &(from, value)| {
            phi.operand(Operand::read(value)).block(from)
        });
        f.because(&self.reasons.joined).insert(At::Start(block), phi.location(None));
    }

    /// The blocks on a path from a definition to `block`, each after one of its predecessors.
    fn region_above(&self, f: &Function, block: BlockId) -> Vec<BlockId> {
        let (mut above, mut roots, mut pending) =
            (FxHashSet::from_iter([block]), Vec::new(), vec![block]);
        while let Some(lower) = pending.pop() {
            for from in f[lower].preds() {
                if self.at_end.contains_key(&from) {
                    roots.push(from);
                } else if above.insert(from) {
                    pending.push(from);
                }
            }
        }
        let mut path: Vec<(BlockId, usize)> = roots.into_iter().map(|root| (root, 0)).collect();
        let mut finished = Vec::new();
        while let Some((current, edge)) = path.pop() {
            match f[current].successors.get(edge) {
                Some(next) => {
                    path.push((current, edge + 1));
                    path.extend(above.remove(&next.block).then_some((next.block, 0)));
                }
                None => finished.extend((!self.at_end.contains_key(&current)).then_some(current)),
            }
        }
        finished.reverse();
        finished
    }

    /// Starts with a PHI in every block, and drops each that has one input apart from itself.
    fn place_phis(&self, f: &Function, region: &[BlockId]) -> FxHashMap<BlockId, Source> {
        let mut sources: FxHashMap<BlockId, Source> =
            region.iter().map(|&block| (block, Source::PhiIn(block))).collect();
        let resolve = |sources: &FxHashMap<BlockId, Source>, mut block: BlockId| loop {
            match sources.get(&block) {
                Some(&Source::PhiIn(other)) if other != block => block = other,
                Some(&source) => break source,
                None => break Source::Known(self.at_end[&block]),
            }
        };
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in region {
                let own = Source::PhiIn(block);
                let mut inputs = f[block]
                    .preds()
                    .map(|from| resolve(&sources, from))
                    .filter(|&input| input != own);
                let only = inputs.next().filter(|&first| inputs.all(|input| input == first));
                let source = if sources[&block] == own {
                    only.unwrap_or(own)
                } else {
                    resolve(&sources, block)
                };
                changed |= sources.insert(block, source) != Some(source);
            }
        }
        sources
    }
}

/// The one value of all the inputs, or a PHI that already joins them.
fn existing_value(
    f: &Function,
    block: BlockId,
    class: RegClass,
    inputs: &[(BlockId, VReg)],
) -> Option<VReg> {
    let first = inputs.first()?.1;
    if inputs.iter().all(|input| input.1 == first) {
        return Some(first);
    }
    let joins = |&phi: &InstId| {
        let own = f[phi].result_vreg().and_then(|result| f[result].class());
        own.is_some_and(|own| own.common_subclass(class).is_some())
            && f.phi_inputs(phi).all(|PhiInput { value, from, .. }| {
                value.sub.is_whole()
                    && !value.is_undef()
                    && value.virt().is_some_and(|value| inputs.contains(&(from, value)))
            })
    };
    let phis = f
        .all_uses(first)
        .map(|site| site.inst)
        .filter(|&user| f[user].is_phi() && f[user].block == block);
    let matching: Vec<InstId> = phis.filter(joins).collect();
    let topmost = match matching[..] {
        [] => None,
        [only] => Some(only),
        _ => f.phis(block).find(|phi| matching.contains(phi)),
    };
    f[topmost?].result_vreg()
}
