//! A log of `-print-after-all` as one thing: its dumps share a target, an IR module and callees.

mod arguments;
mod masks;
mod placeholders;
mod reader;
mod setting;

use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};
use wavemir_isa::PhysReg;
use wavemir_mir::ir::IrModule;
use wavemir_mir::parse::{TargetChoice, parse_with_module};
use wavemir_mir::{Function, Operand, Value};
use wavemir_target::budget::Budget;

pub use reader::LogReader;
pub(crate) use setting::Setting;

use crate::{Input, Source, dump, older};

const MODULE_HEADER_LINES: usize = 4;

#[derive(Default)]
pub struct Log {
    /// Those for the GPU, in the order of their first dumps.
    pub functions: Vec<LoggedFunction>,
    /// What was skipped or assumed.
    pub notes: Vec<String>,
    units: Vec<Unit>,
}

/// One run of the compiler. hipcc makes one for each GPU, and writes them all to one log.
#[derive(Default)]
struct Unit {
    /// Without the bodies of its functions, which later passes change.
    ir: Arc<IrModule>,
    functions: FxHashMap<String, usize>,
}

pub struct LoggedFunction {
    pub name: String,
    pub steps: Vec<LoggedStep>,
    /// The pass whose dump the log stops in the middle of.
    pub cut_short: Option<String>,
    unit: usize,
    /// The registers that its last dump leaves alone, in order.
    preserved: OnceLock<Option<Vec<PhysReg>>>,
}

#[derive(Clone)]
pub struct LoggedStep {
    /// The pass that left the function so. Empty if the log does not say.
    pub pass: String,
    /// The line of the log that its text starts on, counted from 1.
    pub line: u32,
    /// Line for line as in the log, without prefixes and slot indexes.
    pub text: Arc<str>,
    /// If not, it shares its text with the step before.
    pub is_changed: bool,
}

impl Log {
    pub fn of(text: &str) -> Self {
        let mut reader = LogReader::default();
        reader.push_text(text);
        reader.finish()
    }

    /// The last function of this name.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.units.iter().rev().find_map(|unit| unit.functions.get(name).copied())
    }

    /// The function that a call in another one means.
    pub fn callee(&self, caller: usize, name: &str) -> Option<usize> {
        self.units[self.functions[caller].unit].functions.get(name).copied()
    }

    /// The functions that a version of one can reach, each as it was first dumped.
    pub fn callees(
        &self,
        index: usize,
        function: &Function,
        choice: &TargetChoice,
    ) -> Vec<Function> {
        let named = |f: &Function| -> Vec<usize> {
            let operands = f.all_insts().flat_map(|id| &f[id].operands);
            let callee = |value| match value {
                Value::Global { name, .. } => self.callee(index, f.text(name)),
                _ => None,
            };
            operands.filter_map(|operand| callee(operand.value())).collect()
        };
        let (mut found, mut seen, mut open) = (Vec::new(), FxHashSet::default(), named(function));
        while let Some(callee) = open.pop() {
            let Some(first) = self.functions[callee].steps.first().filter(|_| seen.insert(callee))
            else {
                continue;
            };
            let input = self.dump_reader(callee, choice).read(&first.text);
            if !input.has_errors() {
                open.extend(input.module.functions.iter().flat_map(&named));
                found.extend(input.module.functions);
            }
        }
        found
    }

    /// The module that the log gives for a function, or else an empty one.
    pub fn module_of(&self, function: usize) -> Arc<IrModule> {
        let LoggedFunction { name, unit, .. } = &self.functions[function];
        let ir = &self.units[*unit].ir;
        if ir.function(name).is_some() { Arc::clone(ir) } else { Arc::default() }
    }

    /// Whether a release before LLVM 22 wrote the function. A log does not name its release.
    pub fn is_older(&self, function: usize) -> bool {
        let LoggedFunction { steps, unit, .. } = &self.functions[function];
        let mut first_lines = self.units[*unit].ir.text.lines().take(MODULE_HEADER_LINES);
        match first_lines.find(|line| line.starts_with("target datalayout")) {
            // LLVM 22 states how symbols are mangled, and has one more pass near the end.
            Some(layout) => !layout.contains("-m:e-"),
            None => {
                let has_run = |pass| steps.iter().any(|step| step.pass == pass);
                has_run("amdgpu-isel")
                    && has_run("branch-relaxation")
                    && !has_run("amdgpu-lower-vgpr-encoding")
            }
        }
    }

    /// Finishes a function that was read from one of the dumps.
    pub(crate) fn complete(&self, index: usize, function: &mut Function, choice: &TargetChoice) {
        masks::fill(self, index, function, choice);
        reserve_copy_of_exec(function);
        if self.is_older(index) {
            older::upgrade(function);
        }
    }

    pub(crate) fn setting(&self, function: usize, choice: &TargetChoice) -> Setting {
        Setting::of(self, function, choice)
    }

    /// Reads any dump of a function, with what the whole log tells about it.
    pub fn dump_reader<'a>(&'a self, function: usize, choice: &'a TargetChoice) -> DumpReader<'a> {
        DumpReader { log: self, function, choice, setting: self.setting(function, choice) }
    }

    /// A shorter log with the same modules and dumps. A dump that repeats the last one is left out.
    pub fn condensed(&self) -> String {
        let (mut text, mut last_unit) = (String::new(), None);
        for function in &self.functions {
            if last_unit.replace(function.unit) != Some(function.unit) {
                text.push_str(&self.units[function.unit].ir.text);
            }
            for step in &function.steps {
                let (pass, name) = (&step.pass, &function.name);
                text += &match step.is_changed {
                    true => format!("# *** IR Dump After {pass} ***:\n{}\n", step.text),
                    false => format!(
                        "*** IR Dump After {pass} on {name} omitted because no change ***\n"
                    ),
                };
            }
        }
        text
    }
}

/// A prologue saves these registers without their being live, if they are the caller's.
fn reserve_copy_of_exec(f: &mut Function) {
    let highest = Budget::of(f).highest_sgprs(f.target.by_wave(1, 2));
    let is_allocated = |operand: &Operand| {
        operand.is_renamable() && operand.phys().is_some_and(|reg| reg.overlaps(highest))
    };
    if !f.info.is_entry && !f.all_insts().flat_map(|id| &f[id].operands).any(is_allocated) {
        f.info.sgpr_for_exec_copy = highest;
    }
}

pub struct DumpReader<'a> {
    log: &'a Log,
    function: usize,
    choice: &'a TargetChoice,
    setting: Setting,
}

impl DumpReader<'_> {
    /// `text` is one dump.
    pub fn read<'t>(&self, text: &'t str) -> Input<'t> {
        let mut input = self.read_without_masks(text);
        let is_read = !input.has_errors();
        for function in input.module.functions.iter_mut().filter(|_| is_read) {
            self.log.complete(self.function, function, self.choice);
        }
        input
    }

    fn read_without_masks<'t>(&self, text: &'t str) -> Input<'t> {
        let mut source = Source::plain(text);
        source.apply(|text, _| {
            let mut out = crate::rewrite::Rewrite::of(text);
            dump::dumps(text).iter().for_each(|dump| dump.write(&self.setting, &mut out));
            Some(out)
        });
        let parsed =
            parse_with_module(source.text(), self.choice, self.log.module_of(self.function));
        Input { source, module: parsed.module, diagnostics: parsed.diagnostics }
    }
}
