//! Editing the operands of an instruction.

use std::mem::take;

use wavemir_isa::{PhysReg, SubReg, reg};

use crate::{Cursor, InstId, Operand, Reg, RegFlags, Site, VReg, Why};

impl Cursor<'_> {
    #[inline]
    fn operand_mut(&mut self, site: Site) -> &mut Operand {
        &mut self.function.edit_inst(site.inst).operands[site.index]
    }

    /// Overwrites an operand, flags and all. A register in a tied place stays tied.
    ///
    /// An edited copy of the old operand, or a new one, takes over its id. A copy of another
    /// operand gets a new id, with that one as its origin.
    pub fn set_operand(&mut self, site: Site, mut new: Operand) {
        let old = self[site];
        if !new.is_reg() {
            self.untie(site);
        }
        new.set_tie(self[site].tied_to());
        new.flags.set(RegFlags::DEBUG, new.is_use() && self[site.inst].is_debug());
        let is_kept = |&id: &_| new.is_reg() && new.id().is_none_or(|own| own == id);
        if let Some(id) = old.id().filter(is_kept) {
            new.set_id(id);
            if (new.reg(), new.is_def()) != (old.reg(), old.is_def()) {
                self.unlink(&old);
                self.link(&new);
            }
        } else {
            self.unlink(&old);
            self.enrol(site, &mut new);
        }
        *self.operand_mut(site) = new;
        self.record_operand(site, Some(&old), Some(&new));
    }

    /// Keeps the part and the flags, but for `renamable`, which was said of the old register.
    pub fn set_reg(&mut self, site: Site, reg: impl Into<Reg>) {
        let reg = reg.into();
        if !self[site].is(reg) {
            self.set_operand(site, self[site].with_reg(reg).without(RegFlags::RENAMABLE));
        }
    }

    pub fn set_sub(&mut self, site: Site, sub: SubReg) {
        self.set_operand(site, self[site].with_sub(sub));
    }

    pub fn set_imm(&mut self, site: Site, value: i64) {
        self.set_operand(site, Operand::immediate(value));
    }

    /// Turns flags of a register operand on or off.
    #[inline]
    pub fn set_flag(&mut self, site: Site, flags: RegFlags, on: bool) {
        let old = self[site];
        let new = old.with_if(flags, on);
        if !old.is_reg() || new.flags == old.flags {
            return;
        }
        if (RegFlags::KILL | RegFlags::DEAD).contains(flags) {
            // Only liveness depends on these, so the instruction does not count as edited.
            self.function.insts[site.inst.index()].operands[site.index].flags = new.flags;
            self.record_operand(site, Some(&old), Some(&new));
        } else {
            self.set_operand(site, new);
        }
    }

    /// Makes a read the newest of its register's, as if it had just been written.
    pub fn renew_use(&mut self, site: Site) {
        let operand = self[site];
        self.function.unseen().unlink(&operand);
        self.function.unseen().link(&operand);
    }

    /// Makes the operand name `part` of `reg` where it named its old register.
    pub fn substitute(&mut self, site: Site, reg: impl Into<Reg>, part: SubReg) {
        let old = self[site].without(RegFlags::RENAMABLE);
        let sub = part.compose(old.sub);
        let new = match reg.into() {
            Reg::Virt(reg) => old.with_reg(reg).with_sub(sub),
            Reg::Phys(reg) => {
                let whole =
                    old.with_reg(reg.sub_reg(sub).unwrap_or(PhysReg::NONE)).with_sub(SubReg::WHOLE);
                whole.with_if(RegFlags::UNDEF, old.is_undef() && !(old.is_def() && sub.is_part()))
            }
        };
        self.set_operand(site, new);
    }

    /// Adds an explicit operand before the implicit ones, or an implicit one at the end.
    pub fn add_operand(&mut self, inst: InstId, operand: Operand) -> Site {
        let all = &self[inst].operands;
        let at_end = operand.is_implicit() || self[inst].is_inline_asm();
        let trailing =
            if at_end { 0 } else { all.iter().rev().take_while(|o| o.is_implicit()).count() };
        let site = inst.at(all.len() - trailing);
        self.insert_operand(site, operand);
        self.function.edit_inst(inst).apply_constraints(site.index);
        site
    }

    /// Later operands move up, with their ties. The new one is not tied.
    pub fn insert_operand(&mut self, site: Site, mut operand: Operand) {
        operand.set_tie(None);
        self.enrol(site, &mut operand);
        let operands = &mut self.function.edit_inst(site.inst).operands;
        let mut longer = Vec::from(take(operands));
        longer.reserve_exact(1);
        longer.insert(site.index, operand);
        *operands = longer.into();
        self.renumber_operands(site, 1);
        self.record_operand(site, None, Some(&operand));
    }

    pub fn remove_operand(&mut self, site: Site) -> Operand {
        self.untie(site);
        let operands = &mut self.function.edit_inst(site.inst).operands;
        let mut shorter = Vec::from(take(operands));
        let operand = shorter.remove(site.index);
        *operands = shorter.into();
        self.unlink(&operand);
        self.renumber_operands(site, -1);
        self.record_operand(site, Some(&operand), None);
        operand
    }

    /// Removes the operands from this index on.
    pub fn truncate_operands(&mut self, inst: InstId, count: usize) {
        for site in self.sites(inst).rev().take_while(|site| site.index >= count) {
            self.remove_operand(site);
        }
    }

    fn renumber_operands(&mut self, changed: Site, shift: isize) {
        let function = &mut *self.function;
        let operands = &mut function.insts[changed.inst.index()].operands;
        if changed.index + usize::from(shift > 0) == operands.len() {
            return;
        }
        for (index, operand) in operands.iter_mut().enumerate() {
            if let Some(partner) = operand.tied_to().filter(|&partner| partner >= changed.index) {
                operand.set_tie(partner.checked_add_signed(shift));
            }
            if let Some(id) = operand.id() {
                function.slots[id.index()].index = index as u32;
            }
        }
    }

    pub fn tie(&mut self, inst: InstId, def: usize, source: usize) {
        self.function.edit_inst(inst).tie(def, source);
    }

    pub fn tie_to_result(&mut self, source: Site) {
        self.tie(source.inst, source.inst.result().index, source.index);
    }

    pub fn untie(&mut self, site: Site) {
        if let Some(partner) = self[site].tied_to() {
            self.operand_mut(site).set_tie(None);
            self.operand_mut(site.inst.at(partner)).set_tie(None);
        }
    }

    /// Appends the implicit operands that the opcode declares, as after `set_opcode`.
    pub fn add_declared_implicits(&mut self, inst: InstId) {
        let opcode = self[inst].opcode;
        for operand in opcode
            .implicit_defs()
            .map(Operand::implicit_write)
            .chain(opcode.implicit_uses().map(Operand::implicit_read))
        {
            self.add_operand(inst, operand);
        }
    }

    /// Opcodes declare all of VCC. In wave32, the instruction means its low half.
    pub fn narrow_implicit_vcc(&mut self, inst: InstId) {
        if self.target.is_wave32() && !self[inst].is_inline_asm() {
            for site in self.sites(inst).skip(self[inst].explicit_count()) {
                if self[site].is(reg::VCC) {
                    self.set_reg(site, reg::VCC_LO);
                }
            }
        }
    }

    /// Rewrites every definition and use. `why` is said of each instruction that has one.
    pub fn replace_reg(&mut self, old: VReg, new: impl Into<Reg>, why: impl Into<Why>) {
        let (new, mut f) = (new.into(), self.because(why));
        while new != old.into()
            && let Some(site) = { f.mentions(old).next() }
        {
            f.substitute(site, new, SubReg::WHOLE);
        }
    }

    pub fn clear_kills(&mut self, reg: VReg) {
        let mut next = self[reg].first_use;
        while let Some(id) = next {
            next = self.next_mention(id);
            self.set_flag(self.site(id), RegFlags::KILL, false);
        }
    }

    /// Clears the kill flags of one instruction that overlap the register.
    pub fn clear_kills_in(&mut self, inst: InstId, reg: impl Into<Reg>) {
        let reg = reg.into();
        for site in self.sites(inst) {
            if self[site].overlaps(reg) {
                self.set_flag(site, RegFlags::KILL, false);
            }
        }
    }
}
