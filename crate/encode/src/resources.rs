//! What a function needs from the hardware, with the functions that it calls.

use rustc_hash::FxHashMap;
use wavemir_isa::{Generation, Kind, OpName, RegFile, Target, Trait, feature, reg};
use wavemir_mir::header::ObjectKind;
use wavemir_mir::{Function, Operand, Value};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// One more than the highest register in use.
    pub numbered_sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// Bytes of stack for each lane.
    pub scratch: u64,
    pub uses_vcc: bool,
    pub uses_flat_scratch: bool,
    /// Recursion, an unknown callee or an object of variable size can need more than `scratch`.
    pub has_dynamic_stack: bool,
}

/// GPUs with the initialisation bug always allocate this many.
const FIXED_SGPR_COUNT: u32 = 96;

impl Resources {
    /// Of each function, in order.
    pub fn of(functions: &[Function]) -> Vec<Self> {
        let own: Vec<Self> = functions.iter().map(Self::own).collect();
        let by_name: FxHashMap<&str, usize> =
            functions.iter().zip(0..).map(|(f, index)| (&*f.name, index)).collect();
        let callees = |function: &Function| -> Vec<Option<usize>> {
            let calls = function
                .insts_where(&|opcode| opcode.has(Trait::CALL))
                .into_iter()
                .map(|id| &function[id]);
            let callee = |operand: &Operand| match operand.value() {
                Value::Global { name, .. } => by_name.get(function.text(name)).copied(),
                _ => None,
            };
            calls.map(|call| call.named(OpName::Callee).and_then(callee)).collect()
        };
        // An unknown callee may be any function of the module that can be called.
        let callable = own.iter().zip(functions).filter(|(_, function)| !function.info.is_entry);
        let mut unknown = callable.fold(Self::default(), |most, (own, _)| most.covering(own));
        unknown.uses_vcc = true;
        unknown.uses_flat_scratch =
            functions.iter().any(|f| f.target.has(feature::FLAT_ADDRESS_SPACE));
        unknown.has_dynamic_stack = true;

        // Depth first, with a stack of our own. A callee that is still open is recursion.
        let mut total: Vec<Option<Self>> = vec![None; own.len()];
        let mut is_open = vec![false; own.len()];
        for root in 0..own.len() {
            let mut stack = vec![(root, callees(&functions[root]), own[root])];
            while let Some((index, left, sum)) = stack.last_mut() {
                is_open[*index] = true;
                let callee = match left.last() {
                    None => {
                        total[*index] = Some(*sum);
                        stack.pop();
                        continue;
                    }
                    Some(&Some(callee)) if !is_open[callee] => {
                        stack.push((callee, callees(&functions[callee]), own[callee]));
                        continue;
                    }
                    Some(&Some(callee)) if callee == *index => {
                        Self { has_dynamic_stack: true, uses_vcc: true, ..Self::default() }
                    }
                    Some(callee) => callee.and_then(|callee| total[callee]).unwrap_or(unknown),
                };
                // As llc does, trust only the attribute to rule recursion out.
                let may_recurse = |index: usize| !functions[index].ir.has_attribute("norecurse");
                sum.has_dynamic_stack |= left.pop().flatten().is_none_or(may_recurse);
                *sum = sum.covering(&callee);
                sum.scratch = sum.scratch.max(own[*index].scratch.saturating_add(callee.scratch));
            }
        }
        total.into_iter().flatten().collect()
    }

    fn own(function: &Function) -> Self {
        let frame = &function.frame;
        let mut own = Self {
            scratch: frame.info.stack_size,
            has_dynamic_stack: frame
                .objects()
                .any(|object| frame[object].kind == ObjectKind::VariableSized),
            ..Self::default()
        };
        let initialises_flat_scratch =
            function.info.arguments.as_ref().is_some_and(|a| a.flat_scratch_init.is_some());
        for inst in function.all_insts().map(|id| &function[id]).filter(|inst| !inst.is_debug()) {
            for operand in &inst.operands {
                let Some(reg) = operand.phys() else { continue };
                let count = match reg.file() {
                    RegFile::Sgpr => &mut own.numbered_sgprs,
                    RegFile::Vgpr => &mut own.vgprs,
                    RegFile::Agpr => &mut own.agprs,
                    _ => {
                        // Every FLAT instruction names the register, whether or not it is set up.
                        let is_formality = operand.is_implicit()
                            && inst.is(Kind::FLAT)
                            && !initialises_flat_scratch;
                        own.uses_flat_scratch |= reg.overlaps(reg::FLAT_SCR) && !is_formality;
                        own.uses_vcc |= reg.overlaps(reg::VCC);
                        continue;
                    }
                };
                *count = (*count).max(reg.number() + reg.dwords());
            }
        }
        if function.info.is_entry {
            own.numbered_sgprs =
                own.numbered_sgprs.max(function.info.dispatch_sgprs.min(RegFile::Sgpr.size()));
            own.vgprs = own.vgprs.max(function.info.dispatch_vgprs.min(RegFile::Vgpr.size()));
        }
        own
    }

    /// Enough registers for both. Stacks add up instead, so `scratch` is left as it is.
    fn covering(self, other: &Self) -> Self {
        Self {
            numbered_sgprs: self.numbered_sgprs.max(other.numbered_sgprs),
            vgprs: self.vgprs.max(other.vgprs),
            agprs: self.agprs.max(other.agprs),
            scratch: self.scratch,
            uses_vcc: self.uses_vcc || other.uses_vcc,
            uses_flat_scratch: self.uses_flat_scratch || other.uses_flat_scratch,
            has_dynamic_stack: self.has_dynamic_stack || other.has_dynamic_stack,
        }
    }

    /// VCC, FLAT_SCRATCH and XNACK_MASK take the SGPRs above the numbered ones.
    pub(crate) fn extra_sgprs(&self, target: &Target) -> u32 {
        let generation = target.generation();
        let flat_scratch = self.uses_flat_scratch || target.has(feature::ARCHITECTED_FLAT_SCRATCH);
        match generation {
            Generation::Gfx8 | Generation::Gfx9 if flat_scratch => 6,
            Generation::Gfx8 | Generation::Gfx9 if target.may_use_xnack() => 4,
            Generation::Gfx6 | Generation::Gfx7 if flat_scratch => 4,
            _ => 2 * u32::from(self.uses_vcc),
        }
    }

    pub fn total_sgprs(&self, function: &Function) -> u32 {
        match function.info.is_entry && function.target.has(feature::SGPR_INIT_BUG) {
            true => FIXED_SGPR_COUNT,
            false => self.numbered_sgprs + self.extra_sgprs(&function.target),
        }
    }

    /// From gfx90a on, AGPRs follow the VGPRs in one file.
    pub fn total_vgprs(&self, target: &Target) -> u32 {
        match target.has(feature::GFX90A_INSTS) && self.agprs > 0 {
            true => self.vgprs.next_multiple_of(4) + self.agprs,
            false => self.vgprs.max(self.agprs),
        }
    }
}
