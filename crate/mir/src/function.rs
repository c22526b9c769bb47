//! A machine function, and the ways to read it.

use std::iter::successors;
use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use wavemir_isa::{Opcode, PhysReg, RegClass, Target, Trait};

use crate::header::{Frame, FunctionInfo, Lifted, Properties, SpillState};
use crate::ir::{IrFunction, IrModule};
use crate::uses::Slot;
use crate::{
    Allocation, At, Block, BlockId, Edits, Inst, InstId, InstNotes, JournalEntry, Operand,
    OperandId, Reg, SideTable, Site, Span, Symbol, Type, VReg, Value,
};

#[derive(Clone, Debug)]
pub struct Module {
    pub ir: Arc<IrModule>,
    pub functions: Vec<Function>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bank {
    Agpr,
    Sgpr,
    Vcc,
    Vgpr,
}

impl Bank {
    pub const ALL: [Self; 4] = [Self::Agpr, Self::Sgpr, Self::Vcc, Self::Vgpr];

    pub fn name(self) -> &'static str {
        ["agpr", "sgpr", "vcc", "vgpr"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegKind {
    Class(RegClass),
    Bank(Bank),
    /// `_`: a generic register with no bank yet.
    Generic,
}

impl RegKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Class(class) => class.name(),
            Self::Bank(bank) => bank.name(),
            Self::Generic => "_",
        }
    }
}

#[derive(Clone, Debug)]
pub struct VRegInfo {
    pub kind: RegKind,
    /// The header's `preferred-register`.
    pub hint: Option<Reg>,
    pub(crate) first_def: Option<OperandId>,
    pub(crate) first_use: Option<OperandId>,
}

/// What few registers have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct VRegNotes {
    pub ty: Option<Type>,
    pub name: Option<Symbol>,
    /// Whether it holds a value in whole-wave mode.
    pub is_wwm: bool,
}

impl VRegInfo {
    #[inline]
    pub fn class(&self) -> Option<RegClass> {
        match self.kind {
            RegKind::Class(class) => Some(class),
            _ => None,
        }
    }
}

/// A clone is a snapshot: ids mean the same in it as in the original.
#[derive(Clone, Debug)]
pub struct Function {
    pub name: String,
    pub target: Target,
    /// Its calling convention and attributes.
    pub ir: Arc<IrFunction>,
    pub ir_module: Arc<IrModule>,
    pub properties: Properties,
    pub frame: Frame,
    pub info: FunctionInfo,
    /// The header's `liveins`: registers that arrive, and the virtual registers they go to.
    pub live_ins: Vec<(PhysReg, Option<VReg>)>,
    /// The header's `calleeSavedRegisters`, if it overrides the calling convention.
    pub callee_saved: Option<Vec<PhysReg>>,
    /// Header entries that no pass reads: the key, and all the text after its colon.
    pub other_entries: Vec<(String, String)>,
    /// The preserved registers of each `CustomRegMask`.
    pub custom_masks: Vec<Vec<PhysReg>>,
    /// Whether its waits have been inserted, as far as is known. MIR does not say.
    pub has_waits: bool,
    /// `None` unless it was read from assembly or an object.
    pub lifted: Option<Lifted>,
    pub allocation: Allocation,
    /// What the last pass had to say of single instructions, beyond the reasons for its edits.
    pub remarks: Vec<(InstId, String)>,
    /// What a pass leaves undone, if somebody has asked by putting an empty record here.
    pub omissions: Option<Box<crate::Omissions>>,
    pub spills: SpillState,
    /// Where its name was read.
    pub span: Span,
    /// The number that each virtual register has in the input, where reading renumbers them.
    /// Messages use these until the list is cleared; printed functions never do.
    pub written_numbers: Vec<u32>,
    /// Set it to `Some` to record edits.
    pub journal: Option<Vec<JournalEntry>>,
    pub(crate) insts: Vec<Inst>,
    pub(crate) blocks: Vec<Block>,
    pub(crate) vregs: Vec<VRegInfo>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) inst_notes: SideTable<InstId, InstNotes>,
    pub(crate) vreg_notes: SideTable<VReg, VRegNotes>,
    pub(crate) origins: SideTable<OperandId, Option<OperandId>>,
    pub(crate) first_block: Option<BlockId>,
    pub(crate) last_block: Option<BlockId>,
    pub(crate) next_block_number: u32,
    pub(crate) edits: Edits,
    /// Every opcode that an instruction has or had, in order.
    opcodes: Vec<Opcode>,
    texts: Vec<Arc<str>>,
    symbols: FxHashMap<Arc<str>, Symbol>,
}

macro_rules! arena_index {
    ($($id:ty => $item:ty, $field:ident;)*) => {$(
        impl Index<$id> for Function {
            type Output = $item;

            #[inline]
            fn index(&self, id: $id) -> &$item {
                &self.$field[id.index()]
            }
        }
    )*};
}

arena_index! {
    InstId => Inst, insts;
    BlockId => Block, blocks;
    VReg => VRegInfo, vregs;
}

impl Index<Site> for Function {
    type Output = Operand;

    #[inline]
    fn index(&self, site: Site) -> &Operand {
        &self[site.inst][site.index]
    }
}

impl Function {
    pub fn new(name: String, target: Target, ir_module: Arc<IrModule>) -> Self {
        Self {
            ir: ir_module.function(&name).cloned().unwrap_or_default(),
            name,
            target,
            ir_module,
            properties: Properties::default(),
            frame: Frame::default(),
            info: FunctionInfo::default(),
            live_ins: Vec::new(),
            callee_saved: None,
            other_entries: Vec::new(),
            custom_masks: Vec::new(),
            has_waits: false,
            lifted: None,
            allocation: Allocation::default(),
            remarks: Vec::new(),
            omissions: None,
            spills: SpillState::default(),
            span: Span::default(),
            written_numbers: Vec::new(),
            journal: None,
            insts: Vec::new(),
            blocks: Vec::new(),
            vregs: Vec::new(),
            slots: Vec::new(),
            inst_notes: SideTable::default(),
            vreg_notes: SideTable::default(),
            origins: SideTable::default(),
            first_block: None,
            last_block: None,
            next_block_number: 0,
            edits: Edits::default(),
            opcodes: Vec::new(),
            texts: Vec::new(),
            symbols: FxHashMap::default(),
        }
    }

    #[inline]
    pub fn inst_notes(&self, inst: InstId) -> &InstNotes {
        &self.inst_notes[inst]
    }

    #[inline]
    pub fn vreg_notes(&self, reg: VReg) -> &VRegNotes {
        &self.vreg_notes[reg]
    }

    /// Remarks are worded only when reasons are recorded.
    pub fn takes_remarks(&self) -> bool {
        self.journal.is_some()
    }

    pub fn remark(&mut self, inst: InstId, text: String) {
        self.remarks.push((inst, text));
    }

    pub fn text(&self, symbol: Symbol) -> &str {
        &self.texts[symbol.index()]
    }

    pub fn intern(&mut self, text: &str) -> Symbol {
        self.symbols.get(text).copied().unwrap_or_else(|| {
            let (symbol, text) = (Symbol::from_index(self.texts.len()), Arc::<str>::from(text));
            self.texts.push(text.clone());
            self.symbols.insert(text, symbol);
            symbol
        })
    }

    /// `None` for a function with an empty body.
    pub fn entry(&self) -> Option<BlockId> {
        self.first_block
    }

    pub fn last_block(&self) -> Option<BlockId> {
        self.last_block
    }

    /// In layout order.
    pub fn blocks(&self) -> impl Iterator<Item = BlockId> + Clone {
        successors(self.first_block, |&block| self[block].next)
    }

    /// Every instruction of the block, those inside bundles too.
    #[inline]
    pub fn insts(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.forward_from(self[block].first)
    }

    #[inline]
    pub fn insts_reversed(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.backward_from(self[block].last)
    }

    /// From this instruction to the end of its block.
    #[inline]
    pub fn forward_from(&self, first: Option<InstId>) -> impl Iterator<Item = InstId> + Clone {
        successors(first, |&inst| self[inst].next)
    }

    /// From this instruction to the start of its block.
    #[inline]
    pub fn backward_from(&self, last: Option<InstId>) -> impl Iterator<Item = InstId> + Clone {
        successors(last, |&inst| self[inst].prev)
    }

    /// The block's instructions with each bundle counted once, by its head.
    pub fn top_level(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.insts(block).filter(|&inst| !self[inst].is_bundled)
    }

    /// An instruction and those bundled after it.
    pub fn bundle(&self, head: InstId) -> impl Iterator<Item = InstId> + Clone {
        successors(Some(head), |&inst| self[inst].next.filter(|&next| self[next].is_bundled))
    }

    /// Whether two instructions or bundles have the same opcodes and operands. No flag counts.
    pub fn are_alike(&self, a: InstId, b: InstId) -> bool {
        let is_alike = |(a, b): (InstId, InstId)| {
            let (a, b) = (&self[a], &self[b]);
            a.opcode == b.opcode
                && a.operands.len() == b.operands.len()
                && a.operands.iter().zip(&b.operands).all(|(a, b)| a.is_identical_to(b))
        };
        self.bundle(a).zip(self.bundle(b)).all(is_alike)
            && self.bundle(a).count() == self.bundle(b).count()
    }

    pub fn bundle_head(&self, inst: InstId) -> InstId {
        self.backward_from(Some(inst)).find(|&inst| !self[inst].is_bundled).unwrap_or(inst)
    }

    /// In layout order.
    pub fn all_insts(&self) -> impl Iterator<Item = InstId> + Clone {
        self.blocks().flat_map(|block| self.insts(block))
    }

    /// The instructions whose opcode passes the test, in layout order. It takes no walk to find
    /// that there are none.
    pub fn insts_where(&self, test: &dyn Fn(Opcode) -> bool) -> Vec<InstId> {
        if !self.may_have(test) {
            return Vec::new();
        }
        self.all_insts().filter(|&inst| test(self[inst].opcode)).collect()
    }

    /// If not, no instruction's opcode passes the test.
    pub fn may_have(&self, test: &dyn Fn(Opcode) -> bool) -> bool {
        self.opcodes.iter().any(|&opcode| test(opcode))
    }

    pub(crate) fn note_opcode(&mut self, opcode: Opcode) {
        if let Err(place) = self.opcodes.binary_search(&opcode) {
            self.opcodes.insert(place, opcode);
        }
    }

    pub fn vregs(&self) -> impl ExactSizeIterator<Item = VReg> + Clone + use<> {
        (0..self.vregs.len()).map(VReg::from_index)
    }

    /// The sites of all its operands. It does not borrow the function.
    pub fn sites(&self, inst: InstId) -> impl DoubleEndedIterator<Item = Site> + Clone + use<> {
        (0..self[inst].operands.len()).map(move |index| inst.at(index))
    }

    /// One more than the highest index, erased instructions included.
    pub fn inst_id_count(&self) -> usize {
        self.insts.len()
    }

    /// One more than the highest index, erased blocks included.
    pub fn block_id_count(&self) -> usize {
        self.blocks.len()
    }

    /// Whether the instruction has one of these traits, or heads a bundle with one that does.
    #[inline]
    pub fn has(&self, inst: InstId, traits: Trait) -> bool {
        self[inst].has(traits) || self.heads_bundle(inst) && self.bundle_has(inst, traits)
    }

    fn bundle_has(&self, head: InstId, traits: Trait) -> bool {
        self.bundle(head).any(|inner| self[inner].has(traits))
    }

    #[inline]
    fn heads_bundle(&self, inst: InstId) -> bool {
        !self[inst].is_bundled && self[inst].next.is_some_and(|next| self[next].is_bundled)
    }

    pub fn phis(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.insts(block).take_while(|&inst| self[inst].is_phi())
    }

    /// The position after the block's PHIs.
    pub fn after_phis(&self, block: BlockId) -> At {
        At::before_or_end(self.insts(block).find(|&inst| !self[inst].is_phi()), block)
    }

    pub fn first_terminator(&self, block: BlockId) -> Option<InstId> {
        let heads = self
            .insts_reversed(block)
            .filter(|&inst| !self[inst].is_bundled && !self[inst].is_debug());
        heads.take_while(|&inst| self.has(inst, Trait::TERMINATOR)).last()
    }

    pub fn terminators(&self, block: BlockId) -> impl Iterator<Item = InstId> + Clone {
        self.forward_from(self.first_terminator(block))
    }

    /// The position before the block's terminators.
    pub fn before_terminators(&self, block: BlockId) -> At {
        At::before_or_end(self.first_terminator(block), block)
    }

    /// The last instruction or bundle that is not a debug instruction.
    pub fn last_real(&self, block: BlockId) -> Option<InstId> {
        self.insts_reversed(block).find(|&inst| !self[inst].is_bundled && !self[inst].is_debug())
    }

    pub fn is_return_block(&self, block: BlockId) -> bool {
        self[block].last.is_some_and(|last| self.has(self.bundle_head(last), Trait::RETURN))
    }

    /// The successors that the instructions imply: branch targets in order, then the fall-through.
    pub fn implied_successors(&self, block: BlockId) -> SmallVec<[BlockId; 2]> {
        let operands = self.top_level(block).filter(|&inst| !self[inst].is_phi());
        let targets =
            operands.flat_map(|inst| self[inst].operands.iter().filter_map(Operand::block));
        let falls_through =
            self.last_real(block).is_none_or(|last| !self.has(last, Trait::BARRIER));
        let mut found = SmallVec::new();
        for target in targets.chain(self[block].next.filter(|_| falls_through)) {
            if !found.contains(&target) {
                found.push(target);
            }
        }
        found
    }

    /// The class of a virtual register, or the base class of a physical one.
    #[inline]
    pub fn class_of(&self, reg: impl Into<Reg>) -> Option<RegClass> {
        match reg.into() {
            Reg::Virt(reg) => self[reg].class(),
            Reg::Phys(reg) => reg.base_class(),
        }
    }

    /// Whether the operand is a register mask that does not preserve the register.
    pub fn mask_clobbers(&self, operand: &Operand, reg: PhysReg) -> bool {
        operand.is_mask()
            && match operand.value() {
                Value::Mask(mask) => !mask.preserves(reg),
                Value::CustomMask(index) => {
                    self.custom_masks[index as usize].binary_search(&reg).is_err()
                }
                _ => false,
            }
    }

    /// Whether the instruction writes any part of the register, through a definition or a mask.
    pub fn modifies(&self, inst: InstId, reg: impl Into<Reg>) -> bool {
        let reg = reg.into();
        let clobbers = |operand| reg.phys().is_some_and(|reg| self.mask_clobbers(operand, reg));
        self[inst].writes(reg) || self[inst].operands.iter().any(clobbers)
    }
}
