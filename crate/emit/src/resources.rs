//! What a function needs from the hardware, with the functions that it calls.

use crate::identity::code_object_version;
use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::{Kind, OpName, Os, RegFile, Target, Trait, feature, reg};
use wavemir_mir::header::ObjectKind;
use wavemir_mir::ir::Linkage;
use wavemir_mir::{Function, Inst, Value};
use wavemir_target::convention::STACK_ALIGNMENT;

/// Before version 5 a code object cannot say that its stack may grow, so it asks for this much.
const ASSUMED_FOR_CALL: u64 = 16384;
const ASSUMED_FOR_VARIABLE_SIZE: u64 = 4096;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Resources {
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

#[derive(Default)]
struct Calls {
    /// By their place in the module.
    known: Vec<usize>,
    has_unknown: bool,
    may_recurse: bool,
    /// The stack that is set aside for callees whose need cannot be known.
    assumed_stack: u64,
}

impl Resources {
    /// Of each function, in order.
    pub fn of(functions: &[Function]) -> Vec<Self> {
        let places: FxHashMap<&str, usize> = functions.iter().map(|f| &*f.name).zip(0..).collect();
        let calls: Vec<Calls> = functions.iter().map(|f| Calls::of(f, &places)).collect();
        let mut all: Vec<Self> = functions.iter().map(Self::own).collect();

        // An unknown callee may be any function of the module that can be called.
        let callable = all.iter().zip(functions).filter(|(_, function)| !function.info.is_entry);
        let most = callable.fold(Self::default(), |most, (own, _)| most.covering(own));
        let mut callers = vec![Vec::new(); all.len()];
        for (index, (own, calls)) in all.iter_mut().zip(&calls).enumerate() {
            own.has_dynamic_stack |= calls.may_recurse;
            // llc knows what a callee overwrites only if that is compiled first and is final.
            let is_open = |&callee: &usize| {
                callee >= index || functions[callee].ir.placement.linkage == Linkage::Weak
            };
            own.uses_vcc |= calls.known.iter().any(is_open);
            if calls.has_unknown {
                *own = Self {
                    uses_vcc: true,
                    uses_flat_scratch: functions[index].target.has(feature::FLAT_ADDRESS_SPACE),
                    has_dynamic_stack: true,
                    ..own.covering(&most)
                };
            }
            calls.known.iter().for_each(|&callee| callers[callee].push(index));
        }
        add_stacks(&mut all, &calls);
        let mut changed: Vec<usize> = (0..all.len()).collect();
        while let Some(callee) = changed.pop() {
            for &caller in &callers[callee] {
                let wider = all[caller].covering(&all[callee]);
                if std::mem::replace(&mut all[caller], wider) != wider {
                    changed.push(caller);
                }
            }
        }
        for (own, function) in all.iter_mut().zip(functions) {
            if let Some(lifted) = function.lifted.filter(|lifted| lifted.has_descriptor) {
                own.scratch = function.frame.info.stack_size;
                own.has_dynamic_stack = lifted.has_dynamic_stack;
            }
        }
        all
    }

    fn own(function: &Function) -> Self {
        let frame = &function.frame;
        let has_dynamic_stack = frame.objects().any(|object| frame[object].kind == ObjectKind::VariableSized)
                // Only a descriptor says how much stack machine code needs.
                || function.lifted.is_some_and(|lifted| !lifted.has_descriptor)
                    && function.may_have(&|opcode| opcode.is(Kind::FLAT_SCRATCH | Kind::MUBUF));
        let assumed =
            if has_dynamic_stack { assumed(function, ASSUMED_FOR_VARIABLE_SIZE) } else { 0 };
        let scratch = frame.info.stack_size.saturating_add(assumed + realignment(function));
        let mut own = Self { scratch, has_dynamic_stack, ..Self::default() };
        let flat_scratch_init = function.info.arguments.as_ref().and_then(|a| a.flat_scratch_init);
        own.uses_flat_scratch = flat_scratch_init
            .is_some_and(|init| function.live_ins.iter().any(|&(reg, _)| reg == init.reg));
        let has_calls = frame.info.has_calls || frame.info.has_tail_call;
        for inst in function.all_insts().map(|id| &function[id]).filter(|inst| !inst.is_debug()) {
            // The arguments that a call passes on untouched are the callee's to count.
            let skips_vgprs =
                has_calls && (inst.opcode.has(Trait::CALL) || inst.opcode.has(Trait::META));
            for operand in &inst.operands {
                let Some(reg) = operand.phys() else { continue };
                let count = match reg.file() {
                    RegFile::Sgpr => &mut own.numbered_sgprs,
                    RegFile::Vgpr if skips_vgprs => continue,
                    RegFile::Vgpr => &mut own.vgprs,
                    RegFile::Agpr if !function.target.has(feature::MAI_INSTS) => continue,
                    RegFile::Agpr => &mut own.agprs,
                    _ => {
                        // Every FLAT instruction names the register, whether or not it is set up.
                        let is_formality = operand.is_implicit()
                            && inst.is(Kind::FLAT)
                            && flat_scratch_init.is_none();
                        own.uses_flat_scratch |= reg.overlaps(reg::FLAT_SCR) && !is_formality;
                        own.uses_vcc |= reg.overlaps(reg::VCC);
                        continue;
                    }
                };
                *count = (*count).max(reg.number() + reg.dwords());
            }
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
    pub fn extra_sgprs(&self, target: &Target, may_use_xnack: bool) -> u32 {
        target.extra_sgprs(self.uses_vcc, self.uses_flat_scratch, may_use_xnack)
    }

    pub fn total_vgprs(&self, target: &Target) -> u32 {
        target.total_vgprs(self.vgprs, self.agprs)
    }
}

fn assumed(function: &Function, bytes: u64) -> u64 {
    let can_grow =
        function.target.os() == Os::AmdPal || code_object_version(&function.ir_module) >= 5;
    if can_grow { 0 } else { bytes }
}

/// The bytes that a callee may skip to align its frame further than the stack is.
fn realignment(function: &Function) -> u64 {
    let (ir, alignment) = (&function.ir, function.frame.info.max_alignment);
    let wants = alignment > STACK_ALIGNMENT
        || ir.has_attribute("stackrealign")
        || ir.has_attribute("alignstack");
    let is_first = function.info.is_entry || function.info.is_chain;
    if wants && !is_first && !ir.has_attribute("no-realign-stack") { alignment.into() } else { 0 }
}

impl Calls {
    fn of(function: &Function, places: &FxHashMap<&str, usize>) -> Self {
        let mut calls = Self::default();
        for id in function.insts_where(&|opcode| opcode.has(Trait::CALL)) {
            let name = callee(function, &function[id]);
            let place = name.and_then(|name| places.get(name));
            // As llc does, trust only the attribute to rule recursion out.
            let declared = name.and_then(|name| function.ir_module.function(name));
            let may_recurse = !declared.is_some_and(|callee| callee.has_attribute("norecurse"));
            calls.known.extend(place);
            calls.has_unknown |= place.is_none();
            calls.may_recurse |= may_recurse;
            if place.is_none() || may_recurse && !function[id].opcode.has(Trait::RETURN) {
                calls.assumed_stack = assumed(function, ASSUMED_FOR_CALL);
            }
        }
        calls
    }
}

fn callee<'a>(function: &'a Function, call: &Inst) -> Option<&'a str> {
    let Value::Global { name, .. } = call.named(OpName::Callee)?.value() else { return None };
    Some(function.ir_module.resolve(function.text(name))?.0)
}

/// Adds to each frame the deepest chain of calls below it. As in llc, a cycle is cut at the call
/// that closes it, going through the functions in order.
fn add_stacks(all: &mut [Resources], calls: &[Calls]) {
    let mut callees: Vec<Vec<usize>> = vec![Vec::new(); all.len()];
    let mut callers: Vec<Vec<usize>> = vec![Vec::new(); all.len()];
    for (index, calls) in calls.iter().enumerate() {
        let (mut above, mut open) = (FxHashSet::from_iter([index]), vec![index]);
        let may_close = calls.known.iter().any(|&callee| callee < index);
        while let Some(next) = open.pop().filter(|_| may_close) {
            open.extend(callers[next].iter().filter(|&&caller| above.insert(caller)));
        }
        callees[index].extend(calls.known.iter().filter(|callee| !above.contains(callee)));
        all[index].has_dynamic_stack |= callees[index].len() < calls.known.len();
        callees[index].iter().for_each(|&callee| callers[callee].push(index));
    }
    let mut waiting: Vec<usize> = callees.iter().map(Vec::len).collect();
    let mut ready: Vec<usize> = (0..all.len()).filter(|&index| waiting[index] == 0).collect();
    while let Some(index) = ready.pop() {
        let below = callees[index].iter().map(|&callee| all[callee].scratch);
        let deepest = below.fold(calls[index].assumed_stack, u64::max);
        all[index].scratch = all[index].scratch.saturating_add(deepest);
        for &caller in &callers[index] {
            waiting[caller] -= 1;
            ready.extend((waiting[caller] == 0).then_some(caller));
        }
    }
}
