//! What has been edited since somebody last asked, so that work on the rest need not be repeated.

use crate::{Function, IdSet, Inst, InstId, VReg, VRegInfo};

#[derive(Clone, Debug, Default)]
pub struct Edits {
    pub(crate) is_of_header: bool,
    pub(crate) is_of_body: bool,
    /// The instructions from this index on are new.
    first_new: usize,
    insts: IdSet<InstId>,
    vregs: IdSet<VReg>,
}

impl Edits {
    /// Whether no cursor has written anything, in the body or in the header.
    pub fn is_empty(&self) -> bool {
        !self.is_of_header && !self.is_of_body
    }

    /// Whether an instruction, a block or a virtual register may have changed.
    pub fn touch_body(&self) -> bool {
        self.is_of_body
    }

    /// Whether the instruction is new, or it or a register that it names was changed. Its place
    /// does not count, nor do `killed` and `dead`.
    #[inline]
    pub fn affect(&self, f: &Function, inst: InstId) -> bool {
        if inst.index() >= self.first_new || self.insts.contains(inst) {
            return true;
        }
        let names_edited =
            |operand: &crate::Operand| operand.virt().is_some_and(|reg| self.vregs.contains(reg));
        !self.vregs.is_empty() && f[inst].operands.iter().any(names_edited)
    }
}

impl Function {
    /// The first call counts every instruction as new.
    pub fn take_edits(&mut self) -> Edits {
        let none = Edits { first_new: self.insts.len(), ..Edits::default() };
        std::mem::replace(&mut self.edits, none)
    }

    #[inline]
    pub(crate) fn edit_inst(&mut self, inst: InstId) -> &mut Inst {
        if inst.index() < self.edits.first_new {
            self.edits.insts.insert(inst);
        }
        &mut self.insts[inst.index()]
    }

    pub(crate) fn edit_vreg(&mut self, reg: VReg) -> &mut VRegInfo {
        self.edits.vregs.insert(reg);
        &mut self.vregs[reg.index()]
    }
}
