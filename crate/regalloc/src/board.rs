//! The state that splitting and spilling edit: the code's slots, each register's life, and its home.
//!
//! Lives are never patched. After an edit, those that it touched are computed again from the code.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use wavemir_analysis::{Intervals, Slot, Slots, UnitSet, split_unconnected};
use wavemir_isa::{Kind, PhysReg, op, reg};
use wavemir_mir::{
    At, Code, Cursor, Diagnostic, Function, InstId, NewInst, Operand, Reason, RegFlags, SideTable,
    Site, VReg,
};
use wavemir_target::effects::{is_repeatable, is_safe_to_move};

use crate::family::Families;
use crate::fixed::Fixed;
use crate::is_mentioned;
use crate::life::{Grain, Life};
use crate::map::Map;
use crate::matrix::Matrix;
use crate::numbering::{Numbering, Side};

const UNREAD: Reason =
    Reason::new("Its readers now get the value elsewhere, so nothing reads what it wrote.")
        .adds(RegFlags::DEAD, "Its readers now get the value elsewhere, so nothing reads {reg}.");
const UNCONNECTED: Reason =
    Reason::new("The allocator cut a value's life into pieces, and this one is held in {new}.");

/// How many steps the search for splits may take, in all and for each instruction.
const BASE_EFFORT: usize = 1 << 25;
const EFFORT_PER_INSTRUCTION: usize = 1 << 8;

pub struct Board {
    intervals: Intervals,
    pub numbering: Numbering,
    pub map: Map,
    pub matrix: Matrix,
    pub fixed: Fixed,
    pub families: Families,
    pub lives: SideTable<VReg, Life>,
    pub homes: SideTable<VReg, PhysReg>,
    /// For a register that had no other home to go to, how many homes had been vacated then.
    pub stuck_since: SideTable<VReg, Option<usize>>,
    /// Those that lost these homes because an edit changed their lives.
    pub displaced: Vec<(VReg, PhysReg)>,
    /// Each register that came of a life falling apart, with the one that it was part of.
    pub fragments: Vec<(VReg, VReg)>,
    /// Once it is spent, values are spilt without a split, so that time follows the function's size.
    pub effort: std::cell::Cell<usize>,
}

impl Board {
    /// Only the `wanted` units of physical registers are followed.
    pub fn new(f: &Function, wanted: &UnitSet) -> Self {
        let intervals = Intervals::with_slots(f, Slots::spread(f));
        Self {
            numbering: Numbering::new(f),
            map: Map::new(f),
            matrix: Matrix::new(Grain::of(f)),
            fixed: Fixed::new(f, &intervals.slots, wanted),
            intervals,
            families: Families::default(),
            lives: SideTable::default(),
            homes: SideTable::default(),
            stuck_since: SideTable::default(),
            displaced: Vec::new(),
            fragments: Vec::new(),
            effort: (BASE_EFFORT + EFFORT_PER_INSTRUCTION * f.inst_id_count()).into(),
        }
    }

    pub fn slots(&self) -> &Slots {
        &self.intervals.slots
    }

    pub fn spend(&self, steps: usize) {
        self.effort.set(self.effort.get().saturating_sub(steps));
    }

    pub fn position(&self, slot: Slot) -> u32 {
        self.numbering.position(self.slots(), slot)
    }

    pub fn length(&self, reg: VReg) -> u32 {
        self.numbering.length(self.slots(), &self.lives[reg].whole)
    }

    pub fn is_local(&self, f: &Function, reg: VReg) -> bool {
        self.lives[reg].is_local(f, self.slots())
    }

    /// Moves a register to a home, or out of the one that it has.
    pub fn set_home(&mut self, reg: VReg, home: PhysReg) {
        let old = std::mem::replace(&mut self.homes[reg], home);
        if old != PhysReg::NONE {
            self.matrix.vacate(&self.lives[reg], old);
        }
        if home != PhysReg::NONE {
            self.matrix.occupy(reg, &self.lives[reg], home);
        }
    }

    pub fn measure(&mut self, f: &Function, reg: VReg) {
        if self.homes[reg] != PhysReg::NONE {
            self.displaced.push((reg, self.homes[reg]));
            self.set_home(reg, PhysReg::NONE);
        }
        self.lives[reg] = Life::of(f, &mut self.intervals, reg);
        self.stuck_since[reg] = None;
    }

    /// A register of another bank has no life on the board until it is asked for.
    pub fn life_of_any(&mut self, f: &Function, reg: VReg) -> &Life {
        if self.lives[reg].whole.0.is_empty() && self.homes[reg] == PhysReg::NONE {
            self.measure(f, reg);
        }
        &self.lives[reg]
    }

    /// A new register for a piece of this one's life.
    pub fn offspring(&mut self, f: &mut Cursor<'_>, parent: VReg) -> VReg {
        let child = f.new_vreg_like(parent);
        self.families.found(f, parent, &self.lives[parent]);
        self.families.adopt(parent, child);
        child
    }

    pub fn insert(
        &mut self,
        f: &mut Cursor<'_>,
        at: At,
        new: NewInst,
        side: Side,
    ) -> Result<InstId, Diagnostic> {
        let (block, before, after) = f.neighbours(at);
        let (slots, is_real) = (&mut self.intervals.slots, |&it: &InstId| !f[it].is_debug());
        let prev =
            f.backward_from(before).find(is_real).map_or(slots.start_of(block), |it| slots.of(it));
        let next =
            f.forward_from(after).find(is_real).map_or(slots.end_of(block), |it| slots.of(it));
        let inst = f.insert(at, new);
        let slot = self.numbering.insert(slots, [prev, next], side).ok_or_else(|| {
            let message =
                "too many values are moved at this one place, for a function of this size";
            Diagnostic::error(Code::Limit, inst, message).with_help("split the function")
        })?;
        slots.put(inst, slot);
        Ok(inst)
    }

    pub fn insert_bundled(&mut self, f: &mut Cursor<'_>, after: InstId, new: NewInst) -> InstId {
        let inst = f.insert(At::After(after), new);
        f.set_bundled(inst, true);
        self.intervals.slots.share(after, inst);
        inst
    }

    pub fn replace(&mut self, f: &mut Cursor<'_>, old: InstId, new: NewInst) -> InstId {
        let inst = f.replace(old, new);
        self.intervals.slots.replace(old, inst);
        inst
    }

    /// Ends an edit. Slots that were read before it may have moved.
    pub fn settle(&mut self, f: &Function) {
        let moved = self.numbering.make_room(f, &mut self.intervals.slots);
        let operands = moved.iter().flat_map(|&inst| &f[inst].operands);
        let mut regs: Vec<VReg> = operands.filter_map(Operand::virt).collect();
        regs.sort_unstable();
        regs.dedup();
        let homes: Vec<PhysReg> = regs.iter().map(|&reg| self.homes[reg]).collect();
        regs.iter().for_each(|&reg| self.set_home(reg, PhysReg::NONE));
        for (reg, home) in regs.into_iter().zip(homes) {
            self.measure(f, reg);
            self.set_home(reg, home);
        }
    }

    /// As `trim`, once every register has its home. A shorter life still fits there.
    pub fn trim_in_place(&mut self, f: &mut Cursor<'_>, regs: &[VReg]) {
        self.trim(f, regs, &[]);
        for (reg, home) in std::mem::take(&mut self.displaced) {
            self.set_home(reg, home);
        }
        for (part, whole) in std::mem::take(&mut self.fragments) {
            self.set_home(part, self.homes[whole]);
        }
        self.settle(f);
    }

    /// Measures these again, and erases the writes that nothing reads any more. What those read
    /// is trimmed in turn, and parted if it falls apart. The `intact` ones are never parted.
    pub fn trim(&mut self, f: &mut Cursor<'_>, regs: &[VReg], intact: &[VReg]) {
        let (mut work, mut shortened, mut others) = (regs.to_vec(), Vec::new(), Vec::new());
        work.sort_unstable();
        work.dedup();
        while let Some(reg) = work.pop() {
            self.life_of_any(f, reg);
            self.families.found(f, reg, &self.lives[reg]);
            self.measure(f, reg);
            others.push(reg);
            for def in self.dead_writes(f, reg) {
                let head = f.bundle_head(def.inst);
                if f[def.inst].is_erased {
                    continue;
                }
                f.because(&UNREAD).set_flag(def, RegFlags::DEAD, true);
                if f.bundle(head).all(|inst| is_idle(f, inst)) {
                    shortened.extend(self.erase(&mut f.because(&UNREAD), head));
                    shortened.push(reg);
                }
            }
            if work.is_empty() {
                shortened.sort_unstable();
                shortened.dedup();
                work.append(&mut shortened);
            }
        }
        others.sort_unstable();
        others.dedup();
        let intact: FxHashSet<_> = intact.iter().collect();
        for reg in others.into_iter().filter(|reg| !intact.contains(reg)) {
            let parts = self.part(f, reg);
            self.fragments.extend(parts.into_iter().map(|part| (part, reg)));
        }
    }

    fn dead_writes(&self, f: &Function, reg: VReg) -> Vec<Site> {
        let is_dead = |&def: &Site| self.lives[reg].whole.is_dead(self.intervals.slot_of(f, def).0);
        f.defs(reg).filter(is_dead).collect()
    }

    /// Erases an instruction or a bundle, and gives the registers that it read.
    pub fn erase(&mut self, f: &mut Cursor<'_>, head: InstId) -> SmallVec<[VReg; 4]> {
        let members: SmallVec<[InstId; 4]> = f.bundle(head).collect();
        let operands = members.iter().flat_map(|&inst| &f[inst].operands);
        let read = operands.filter(|it| it.reads_value()).filter_map(Operand::virt).collect();
        members.into_iter().rev().for_each(|inst| f.erase(inst));
        read
    }

    /// Gives new registers to the values that never meet the others, and gives those registers.
    pub fn part(&mut self, f: &mut Cursor<'_>, reg: VReg) -> Vec<VReg> {
        if !is_mentioned(f, reg) || f.defs(reg).nth(1).is_none() {
            return Vec::new();
        }
        let known = f.vregs().len();
        split_unconnected(
            &mut f.because(&UNCONNECTED),
            &self.intervals,
            reg,
            &self.lives[reg].whole,
        );
        let parts: Vec<VReg> = f.vregs().skip(known).collect();
        if !parts.is_empty() {
            parts.iter().for_each(|&part| self.families.adopt(reg, part));
            parts.iter().chain([&reg]).for_each(|&part| self.measure(f, part));
        }
        parts
    }
}

/// Whether it does nothing but write what nobody reads.
fn is_idle(f: &Function, id: InstId) -> bool {
    let inst = &f[id];
    let is_reload = inst.is(Kind::SPILL) && !inst.may_store();
    // The lives of physical registers are fixed, so what reads or writes one stays.
    let is_fixed = |it: &Operand| it.phys().is_some() && !it.is_implicit();
    inst.defs().all(Operand::is_dead)
        && (is_reload
            || inst.opcode == op::WWM_COPY
            || is_repeatable(f, inst)
            || is_safe_to_move(f, inst, false))
        && (is_reload || !inst.operands.iter().any(is_fixed))
        && !inst.defs().any(|it| it.overlaps(reg::VCC))
}

/// The instructions and bundles that name the register, each once, in the order of its mentions.
pub fn heads(f: &Function, reg: VReg) -> Vec<InstId> {
    let mut seen = FxHashSet::default();
    let all = f.defs(reg).chain(f.uses(reg)).map(|site| f.bundle_head(site.inst));
    all.filter(|&head| seen.insert(head)).collect()
}

/// The operands of an instruction or bundle that name the register.
pub fn sites_in(f: &Function, head: InstId, reg: VReg) -> SmallVec<[Site; 4]> {
    f.bundle(head).flat_map(|inst| f.sites(inst)).filter(|&site| f[site].is(reg)).collect()
}

/// The position after an instruction or bundle.
pub fn after(f: &Function, head: InstId) -> At {
    At::After(f.bundle(head).last().unwrap_or(head))
}
