//! The definitions and uses of each virtual register, as linked lists in order of insertion.

use crate::{Function, InstId, Operand, OperandId, VReg};

/// An operand, by its instruction and index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub inst: InstId,
    pub index: usize,
}

impl InstId {
    /// The site of one of its operands.
    #[inline]
    pub fn at(self, index: usize) -> Site {
        Site { inst: self, index }
    }
}

/// What the function knows about one register operand.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slot {
    pub inst: InstId,
    pub index: u32,
    /// The first of a list points back to the last.
    prev: Option<OperandId>,
    next: Option<OperandId>,
}

impl Function {
    /// Gives a register operand its id, remembering the one it came with as its origin.
    pub(crate) fn enrol(&mut self, site: Site, operand: &mut Operand) {
        if operand.is_reg() {
            let (origin, id) = (operand.id(), OperandId::from_index(self.slots.len()));
            operand.set_id(id);
            if origin.is_some() {
                self.origins[id] = origin;
            }
            self.slots.push(Slot {
                inst: site.inst,
                index: site.index as u32,
                prev: None,
                next: None,
            });
            self.link(operand);
        }
    }

    fn head(&mut self, reg: VReg, is_def: bool) -> &mut Option<OperandId> {
        let info = &mut self.vregs[reg.index()];
        if is_def { &mut info.first_def } else { &mut info.first_use }
    }

    /// A definition goes to the front of its list and a use to the back, as in LLVM.
    pub(crate) fn link(&mut self, operand: &Operand) {
        let (Some(reg), Some(id)) = (operand.virt(), operand.id()) else { return };
        let first = *self.head(reg, operand.is_def());
        let last = first.and_then(|first| self.slots[first.index()].prev.replace(id));
        self.slots[id.index()].prev = last.or(Some(id));
        match last {
            Some(last) if !operand.is_def() => {
                self.slots[last.index()].next = Some(id);
                self.slots[id.index()].next = None;
            }
            _ => self.slots[id.index()].next = self.head(reg, operand.is_def()).replace(id),
        }
    }

    pub(crate) fn unlink(&mut self, operand: &Operand) {
        let (Some(reg), Some(id)) = (operand.virt(), operand.id()) else { return };
        let Slot { prev, next, .. } = self.slots[id.index()];
        let first = *self.head(reg, operand.is_def());
        match prev {
            Some(prev) if first != Some(id) => self.slots[prev.index()].next = next,
            _ => *self.head(reg, operand.is_def()) = next,
        }
        if let Some(follower) = next.or(first) {
            self.slots[follower.index()].prev = prev;
        }
    }

    #[inline]
    pub(crate) fn next_mention(&self, id: OperandId) -> Option<OperandId> {
        self.slots[id.index()].next
    }

    #[inline]
    fn walk(&self, first: Option<OperandId>) -> impl Iterator<Item = Site> + Clone {
        std::iter::successors(first, |&id| self.next_mention(id)).map(|id| self.site(id))
    }

    /// Where the operand is, or was when it was removed.
    #[inline]
    pub fn site(&self, id: OperandId) -> Site {
        let slot = &self.slots[id.index()];
        slot.inst.at(slot.index as usize)
    }

    /// The operand that this one was copied from.
    pub fn origin(&self, id: OperandId) -> Option<OperandId> {
        self.origins[id]
    }

    /// Ids only grow, so those from this count on are newer than now.
    pub fn operand_id_count(&self) -> usize {
        self.slots.len()
    }

    /// Newest first.
    #[inline]
    pub fn defs(&self, reg: VReg) -> impl Iterator<Item = Site> + Clone {
        self.walk(self[reg].first_def)
    }

    /// Oldest first, without those of debug instructions.
    #[inline]
    pub fn uses(&self, reg: VReg) -> impl Iterator<Item = Site> + Clone {
        self.all_uses(reg).filter(|&site| !self[site].is_debug())
    }

    /// With those of debug instructions.
    #[inline]
    pub fn all_uses(&self, reg: VReg) -> impl Iterator<Item = Site> + Clone {
        self.walk(self[reg].first_use)
    }

    /// Definitions, then all uses.
    pub fn mentions(&self, reg: VReg) -> impl Iterator<Item = Site> + Clone {
        self.defs(reg).chain(self.all_uses(reg))
    }

    /// The newest defining instruction: in SSA, the only one.
    #[inline]
    pub fn def(&self, reg: VReg) -> Option<InstId> {
        self.defs(reg).next().map(|site| site.inst)
    }

    /// The defining instruction, if there is just one.
    pub fn unique_def(&self, reg: VReg) -> Option<InstId> {
        self.def(reg).filter(|&first| self.defs(reg).all(|site| site.inst == first))
    }

    /// The use, if there is just one outside debug instructions.
    pub fn only_use(&self, reg: VReg) -> Option<Site> {
        let mut uses = self.uses(reg);
        uses.next().filter(|_| uses.next().is_none())
    }

    /// Whether anything but a debug instruction reads it.
    pub fn is_used(&self, reg: VReg) -> bool {
        self.uses(reg).next().is_some()
    }
}
