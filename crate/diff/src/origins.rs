//! Frames of a function that our own passes edit, linked by ids and origins.

use std::hash::{Hash, Hasher};
use std::iter::successors;

use rustc_hash::{FxHashMap, FxHasher};
use wavemir_isa::Opcode;
use wavemir_mir::line::Flags;
use wavemir_mir::{Function, InstId, Operand, OperandId, Reg, RegFlags, SideTable, Site};

use crate::frame::{Frame, InstFacts, Links, OperandFacts, Register};

/// A frame, with the id of each of its instructions and operands.
#[derive(Clone, Default)]
pub struct Snapshot {
    pub frame: Frame,
    pub insts: Vec<InstId>,
    pub opcodes: Vec<Opcode>,
    pub operands: Vec<Option<OperandId>>,
}

impl Snapshot {
    /// `last` is the one before it, which is about as large.
    pub fn of(function: &Function, last: &Self) -> Self {
        let (inst_count, operand_count) = (last.insts.len(), last.operands.len());
        let mut frame = Frame {
            insts: Vec::with_capacity(inst_count),
            operands: Vec::with_capacity(operand_count),
        };
        let (mut insts, mut operands) =
            (Vec::with_capacity(inst_count), Vec::with_capacity(operand_count));
        let mut opcodes = Vec::with_capacity(inst_count);
        for id in function.all_insts() {
            let (inst, first) = (&function[id], operands.len() as u32);
            let mut hasher = FxHasher::default();
            hasher.write_u64((inst.opcode.index() as u64) << 32 | u64::from(inst.flags.bits()));
            inst.memory.iter().for_each(|access| access.hash(&mut hasher));
            operands.extend(inst.operands.iter().map(Operand::id));
            frame.operands.extend(inst.operands.iter().map(|operand| {
                let is_hidden = operand.is_renamable() && !inst.shows_renamable(operand);
                let shown =
                    if is_hidden { operand.flags - RegFlags::RENAMABLE } else { operand.flags };
                hash_as_printed(function, operand, shown, &mut hasher);
                let (register, flags) = (register(operand), flags(shown));
                OperandFacts { lineage: 0, inst: insts.len() as u32, register, flags }
            }));
            let (block, digest) = (inst.block.index() as u32, hasher.finish());
            frame.insts.push(InstFacts {
                lineage: 0,
                block,
                digest,
                operands: first..operands.len() as u32,
            });
            insts.push(id);
            opcodes.push(inst.opcode);
        }
        Self { frame, insts, opcodes, operands }
    }

    /// Each instruction's index in the frame.
    pub fn indices(&self) -> SideTable<InstId, Option<u32>> {
        let mut indices = SideTable::default();
        self.insts.iter().zip(0..).for_each(|(&id, index)| indices[id] = Some(index));
        indices
    }

    /// Whether the pass between the two left every instruction alone, as most do.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.insts == other.insts
            && self.operands == other.operands
            && self.frame.insts.iter().zip(&other.frame.insts).all(|(a, b)| a.digest == b.digest)
    }

    /// What this snapshot of `function` took over from an earlier one.
    pub fn links_to(&self, before: &Self, function: &Function) -> Links {
        let operands = self.operand_links(before, function);
        let mut links = Links { insts: self.inst_links(before, function, &operands), operands };
        self.blame_later_duplicates(&mut links);
        links
    }

    fn operand_links(&self, before: &Self, function: &Function) -> Vec<Option<u32>> {
        let mut old_index = vec![None; function.operand_id_count()];
        for (id, index) in before.operands.iter().zip(0..) {
            if let Some(id) = id {
                old_index[id.index()] = Some(index);
            }
        }
        let survives = |id: OperandId| {
            let Site { inst, index } = function.site(id);
            let operand = function[inst].operands.get(index);
            !function[inst].is_erased && operand.and_then(Operand::id) == Some(id)
        };
        let link = |(id, facts): (&Option<OperandId>, &OperandFacts)| {
            let mut ancestor = (*id)?;
            while old_index[ancestor.index()].is_none() {
                ancestor = function.origin(ancestor)?;
            }
            let old = old_index[ancestor.index()]?;
            // A copy of an operand that is still there is a new operand.
            let is_heir = Some(ancestor) == *id || !survives(ancestor);
            let turned =
                (before.frame.operands[old as usize].flags ^ facts.flags).contains(Flags::DEF);
            (is_heir && !turned).then_some(old)
        };
        self.operands.iter().zip(&self.frame.operands).map(link).collect()
    }

    /// A new instruction stands for an erased one that it replaced, or whose result it took over.
    fn inst_links(
        &self,
        before: &Self,
        function: &Function,
        operands: &[Option<u32>],
    ) -> Vec<Option<u32>> {
        let old_index = before.indices();
        let mut links: Vec<_> = self.insts.iter().map(|&id| old_index[id]).collect();
        if links.iter().all(Option::is_some) {
            return links;
        }
        let mut is_free: Vec<_> = before.insts.iter().map(|&id| function[id].is_erased).collect();
        let result = |frame: &Frame, inst: usize| {
            let first = frame.operands[frame.operands_of(inst)].first()?;
            first
                .register
                .filter(|register| register.is_virtual && first.flags.contains(Flags::DEF))
                .map(|register| register.key)
        };
        let erased = (0..before.insts.len()).filter(|&old| is_free[old]);
        let by_result: FxHashMap<_, _> =
            erased.filter_map(|old| Some((result(&before.frame, old)?, old as u32))).collect();
        let clues: [&dyn Fn(usize) -> Option<u32>; 3] = [
            &|new| {
                successors(Some(self.insts[new]), |&id| function.inst_notes(id).replaces)
                    .find_map(|id| old_index[id])
            },
            &|new| by_result.get(&result(&self.frame, new)?).copied(),
            &|new| {
                Some(
                    before.frame.operands
                        [(*operands[self.frame.operands_of(new)].first()?)? as usize]
                        .inst,
                )
            },
        ];
        for clue in clues {
            for (new, link) in links.iter_mut().enumerate().filter(|(_, link)| link.is_none()) {
                *link = clue(new).filter(|&old| std::mem::take(&mut is_free[old as usize]));
            }
        }
        links
    }

    /// Of two equal implicit operands, a reader takes the second for the new one, though it may be
    /// the one that was carried over.
    fn blame_later_duplicates(&self, links: &mut Links) {
        const NEARBY: usize = 8;
        for (index, operand) in self.frame.operands.iter().enumerate() {
            if links.operands[index].is_some() || !operand.flags.contains(Flags::IMPLICIT) {
                continue;
            }
            let is_twin = |&later: &usize| {
                let other = &self.frame.operands[later];
                (other.register, other.flags) == (operand.register, operand.flags)
                    && links.operands[later].is_some()
            };
            if let Some(twin) = (index + 1..self.frame.operands_of(operand.inst as usize).end)
                .take(NEARBY)
                .find(is_twin)
            {
                links.operands.swap(index, twin);
            }
        }
    }
}

#[inline]
fn hash_as_printed(function: &Function, operand: &Operand, flags: RegFlags, hasher: &mut FxHasher) {
    let [mut value, kind] = operand.identity();
    if let Some(block) = operand.block() {
        value = function[block].number.into();
    }
    let shows_class = operand.is_def() && !operand.is_implicit();
    let class = operand.virt().filter(|_| shows_class).and_then(|reg| function[reg].class());
    hasher.write_u64(value);
    hasher.write_u64(kind);
    hasher.write_u64(class.map_or(0, |it| it.index() as u64 + 1) << 16 | u64::from(flags.bits()));
}

#[inline(always)]
fn register(operand: &Operand) -> Option<Register> {
    let (key, is_virtual) = match operand.reg()? {
        Reg::Virt(reg) => (reg.index(), true),
        Reg::Phys(reg) => (reg.index(), false),
    };
    Some(Register { key: key as u32, sub_register: operand.sub.index() as u16, is_virtual })
}

fn flags(flags: RegFlags) -> Flags {
    Flags::from_bits_truncate(flags.bits() as u8)
}
