//! Writes the chosen registers into the code, with their kills and live-ins.

mod bundles;
mod kills;
mod undefined_lanes;

use wavemir_analysis::{Intervals, Slots, UnitSet};
use wavemir_isa::{LaneMask, PhysReg, SubReg, op};
use wavemir_mir::{
    Code, Cursor, Diagnostic, InstId, LiveIn, Operand, Reason, Reg, RegFlags, SideTable, Site, VReg,
};

use crate::fixed::Fixed;
use crate::is_mentioned;
use crate::life::Life;

const ASSIGNED: Reason = Reason::new("The allocator chose {new}.")
    .adds(RegFlags::RENAMABLE, "The allocator chose {reg}, so a later pass may choose another.")
    .removes(
        RegFlags::UNDEF,
        "A physical register is named whole, so there is no partial write for `undef` to mark.",
    );
const NO_VALUE: Reason =
    Reason::FLAGS.adds(RegFlags::UNDEF, "Nothing gives {reg} a value on any path to here.");
const SAME_REGISTER: Reason =
    Reason::new("Both sides of the copy got the same register.").overriding();
const ONLY_LIVENESS: Reason = Reason::new(
    "Both sides of the copy got the same register, so it stays only for what it says of liveness.",
);
const FOLLOWS_VALUE: Reason = Reason::new(
    "A debug value names the register that was chosen, or none where its value is not live.",
);

/// The registers that have a home, and when they are live.
struct Homes {
    regs: Vec<VReg>,
    homes: SideTable<VReg, PhysReg>,
    lives: SideTable<VReg, Life>,
    slots: Slots,
    fixed: Fixed,
}

pub fn rewrite(f: &mut Cursor<'_>) -> Result<(), Diagnostic> {
    let homes = std::mem::take(&mut f.allocation.homes);
    let has_home = |&reg: &VReg| homes[reg] != PhysReg::NONE && is_mentioned(f, reg);
    let regs: Vec<VReg> = f.vregs().filter(has_home).collect();
    if !regs.is_empty() {
        let (mut intervals, mut lives) = (Intervals::new(f), SideTable::default());
        regs.iter().for_each(|&reg| lives[reg] = Life::of(f, &mut intervals, reg));
        let used: UnitSet = regs.iter().map(|&reg| homes[reg]).collect();
        let fixed = Fixed::new(f, &intervals.slots, &used);
        Homes { regs, homes, lives, slots: intervals.slots, fixed }.apply(f)?;
    }
    f.blocks().collect::<Vec<_>>().into_iter().for_each(|block| f.sort_live_ins(block));
    Ok(())
}

impl Homes {
    fn apply(&self, f: &mut Cursor<'_>) -> Result<(), Diagnostic> {
        for &reg in &self.regs {
            self.mark_kills(f, reg);
            self.list_live_ins(f, reg);
        }
        self.define_merged_lanes(f);
        for inst in f.all_insts().collect::<Vec<_>>() {
            for site in f.sites(inst) {
                if let Some(reg) = f[site].virt().filter(|&reg| self.homes[reg] != PhysReg::NONE) {
                    self.substitute(f, site, reg)?;
                }
            }
            if f[inst].next.is_none_or(|next| !f[next].is_bundled) {
                bundles::take_apart(f, inst).into_iter().for_each(|it| drop_identity_copy(f, it));
            }
        }
        Ok(())
    }

    fn list_live_ins(&self, f: &mut Cursor<'_>, reg: VReg) {
        let life = &self.lives[reg];
        for segment in &life.whole.0 {
            for &block in self.slots.blocks_starting_in(segment.start, segment.end) {
                let start = self.slots.start_of(block);
                let lanes = life.lanes_where(|range| range.value_at(start).is_some());
                if lanes.any() {
                    f.live_ins_mut(block).push(LiveIn { reg: self.homes[reg], lanes });
                }
            }
        }
    }

    fn substitute(&self, f: &mut Cursor<'_>, site: Site, reg: VReg) -> Result<(), Diagnostic> {
        let (operand, slot) = (f[site], self.slots.of(site.inst));
        let is_live = |at| {
            let lanes: LaneMask = self.lives[reg].lanes_where(|range| range.value_at(at).is_some());
            lanes.overlaps(operand.sub.lanes())
        };
        let home = self.homes[reg].sub_reg(operand.sub);
        let in_home = |home: PhysReg| operand.with_reg(home).with_sub(SubReg::WHOLE);
        if operand.is_debug() {
            let home = home.filter(|_| is_live(slot.dead()));
            let follower = home.map_or(Operand::read(Reg::NONE), in_home);
            f.because(&FOLLOWS_VALUE).set_operand(site, follower.without(RegFlags::RENAMABLE));
            return Ok(());
        }
        let home = home.ok_or_else(|| {
            let message = format!("no physical register is the part `{}` of this one", operand.sub);
            Diagnostic::error(Code::BadSubRegister, site, message)
        })?;
        let mut assigned = in_home(home).with(RegFlags::RENAMABLE);
        if operand.is_def() {
            assigned = assigned.without(RegFlags::UNDEF | RegFlags::INTERNAL);
        }
        f.because(&ASSIGNED).set_operand(site, assigned);
        if operand.is_use() && operand.reads_value() && !is_live(slot) {
            f.because(&NO_VALUE).set_flag(site, RegFlags::UNDEF, true);
        }
        Ok(())
    }
}

fn drop_identity_copy(f: &mut Cursor<'_>, inst: InstId) {
    let copy = &f[inst];
    if !copy.is_copy() || copy[0].phys().is_none() || copy[0].reg() != copy[1].reg() {
        return;
    }
    if copy[1].is_undef() || copy.operands.len() > 2 {
        f.because(&ONLY_LIVENESS).set_opcode(inst, op::KILL);
    } else {
        f.because(&SAME_REGISTER).erase(inst);
    }
}
