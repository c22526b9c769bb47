//! The one way to edit a function. It keeps use lists and edges right, and records reasons.

mod access;
mod blocks;
mod insts;
mod operands;
mod record;

use std::ops::{Deref, DerefMut};

use access::Access;
pub use insts::{At, NewInst};
use wavemir_isa::RegClass;

use crate::{Function, InstId, Reason, RegKind, VReg, VRegInfo, VRegNotes, Why};

const NARROWED: Reason =
    Reason::new("The class of {result} is narrowed to fit every place that names it.");

/// Reads as the function does. Its edits are put down to one reason.
pub struct Cursor<'a> {
    function: Access<'a>,
    why: Why,
}

impl Function {
    pub fn edit(&mut self, why: impl Into<Why>) -> Cursor<'_> {
        Cursor { function: Access::new(self), why: why.into() }
    }

    pub(crate) fn add_vreg(&mut self, kind: RegKind) -> VReg {
        self.edits.is_of_body = true;
        self.vregs.push(VRegInfo { kind, hint: None, first_def: None, first_use: None });
        VReg::from_index(self.vregs.len() - 1)
    }
}

impl Deref for Cursor<'_> {
    type Target = Function;

    #[inline]
    fn deref(&self) -> &Function {
        &self.function
    }
}

/// Gives the header, whose fields are plain data. The body's fields are private.
impl DerefMut for Cursor<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut Function {
        self.function.header()
    }
}

impl Cursor<'_> {
    /// A cursor for edits with a more exact reason.
    pub fn because(&mut self, why: impl Into<Why>) -> Cursor<'_> {
        Cursor { function: self.function.reborrow(), why: why.into() }
    }

    pub fn new_vreg(&mut self, class: RegClass) -> VReg {
        self.add_vreg(RegKind::Class(class))
    }

    /// A new register that holds a value in whole-wave mode.
    pub fn new_whole_wave_vreg(&mut self, class: RegClass) -> VReg {
        let reg = self.new_vreg(class);
        self.function.vreg_notes[reg].is_wwm = true;
        reg
    }

    /// A new register with the class, type and mode of this one.
    pub fn new_vreg_like(&mut self, model: VReg) -> VReg {
        let (kind, notes) = (self[model].kind, VRegNotes { name: None, ..self.vreg_notes[model] });
        let reg = self.add_vreg(kind);
        if notes != VRegNotes::default() {
            self.function.vreg_notes[reg] = notes;
        }
        reg
    }

    pub fn vreg_mut(&mut self, reg: VReg) -> &mut VRegInfo {
        self.function.edit_vreg(reg)
    }

    /// `why` is said of the instructions that define the register, where its class is printed.
    pub fn set_class(&mut self, reg: VReg, class: RegClass, why: impl Into<Why>) {
        let old = self[reg].class();
        if old == Some(class) {
            return;
        }
        self.vreg_mut(reg).kind = RegKind::Class(class);
        if self.journal.is_some() {
            let (defs, mut f): (Vec<InstId>, _) =
                (self.defs(reg).map(|def| def.inst).collect(), self.because(why));
            defs.into_iter().for_each(|def| f.record_change(def, old, Some(class)));
        }
    }

    /// Narrows the register's class to fit `class` too. Changes nothing if no class fits both.
    pub fn constrain_class(&mut self, reg: VReg, class: RegClass) -> Option<RegClass> {
        let common = self[reg].class()?.common_subclass(class)?;
        self.set_class(reg, common, &NARROWED);
        Some(common)
    }

    /// Forgets every virtual register, once no operand names one.
    pub fn clear_vregs(&mut self) {
        debug_assert!(self.vregs().all(|reg| self.mentions(reg).next().is_none()));
        (self.function.vregs, self.function.vreg_notes) = Default::default();
        self.function.live_ins.iter_mut().for_each(|(_, reg)| *reg = None);
        self.function.properties.no_vregs = true;
    }
}
