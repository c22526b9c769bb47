//! What a dump lacks of MIR's header, from the IR module and from the function's other dumps.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::sync::Arc;

use wavemir_isa::{Generation, Os, feature};
use wavemir_mir::ir::{CallingConv, IrFunction, IrModule, unquote};
use wavemir_mir::parse::TargetChoice;

use super::{Log, LoggedStep, arguments, placeholders};
use crate::dump::{USUAL_DESCRIPTOR, dumps};

const CHAIN_DESCRIPTOR: &str = "$sgpr48_sgpr49_sgpr50_sgpr51";

#[derive(Default)]
pub struct Setting {
    pub is_entry: Option<bool>,
    /// Whether the descriptor of scratch memory is where callable functions have it.
    pub has_usual_descriptor: Option<bool>,
    /// Where it is instead, in the dumps that name those registers.
    pub other_descriptor: Option<String>,
    /// The VGPRs that are set aside for whole-wave code, which no block lists as live.
    pub whole_wave_registers: Vec<String>,
    /// Lines of `machineFunctionInfo`.
    pub function_info: String,
    ir: Arc<IrModule>,
    keeps_agprs: bool,
}

impl Setting {
    pub fn of(log: &Log, index: usize, choice: &TargetChoice) -> Self {
        let (function, ir) = (&log.functions[index], log.module_of(index));
        let own = ir.function(&function.name).cloned();
        let target = choice.target(&ir, &own.clone().unwrap_or_default());
        let mut setting =
            Self { keeps_agprs: target.has(feature::GFX90A_INSTS), ir, ..Self::default() };
        let dump = |step: Option<&'_ LoggedStep>| step.map(|step| Arc::clone(&step.text));
        let Some((first, last)) = dump(function.steps.first()).zip(dump(function.steps.last()))
        else {
            return setting;
        };
        let (Some(first), Some(last)) = (dumps(&first).pop(), dumps(&last).pop()) else {
            return setting;
        };
        let is_entry = own.as_ref().map_or(first.ends_program(), |own| own.calling_conv.is_entry());
        setting.is_entry = Some(is_entry);
        setting.whole_wave_registers = whole_wave_registers(&function.steps);
        // A kernel that needs a stack from the start keeps the descriptor where it arrives.
        let arrives = match &own {
            Some(own) if target.os() == Os::Mesa3d => !own.calling_conv.is_shader(),
            Some(_) => target.os() == Os::AmdHsa,
            None => last.entry_live_ins().any(|name| name == USUAL_DESCRIPTOR),
        };
        if is_entry || own.is_some() {
            let is_chain = own.as_ref().is_some_and(|own| own.calling_conv.is_chain());
            let is_usual = if is_entry { arrives && first.needs_stack() } else { !is_chain };
            setting.has_usual_descriptor = Some(is_usual && !target.uses_flat_scratch());
            let chosen = placeholders::new_descriptor(&function.steps).filter(|_| !is_usual);
            setting.other_descriptor =
                is_chain.then_some(CHAIN_DESCRIPTOR).or(chosen).map(str::to_owned);
        }
        if let Some(bytes) = placeholders::local_size(&function.steps) {
            _ = writeln!(setting.function_info, "  ldsSize: {bytes}");
        }
        setting.function_info.extend(own.as_ref().map(|own| modes(own, target.generation())));
        if is_entry {
            let kernel = own.as_deref().filter(|own| own.calling_conv == CallingConv::Kernel);
            setting.function_info += &arguments::of_entry(kernel, &target, &first, &last);
        }
        setting
    }

    /// A dump lists the start of a mask. Where it is the callee's own, a blank stands for it.
    pub fn mask(&self, listed: &str, callee: Option<&str>) -> String {
        let registers = listed.split([' ', '>']).filter(|word| word.starts_with('$'));
        if !listed.ends_with("more...>") {
            return format!("CustomRegMask({})", registers.collect::<Vec<_>>().join(","));
        } else if registers.clone().any(|name| name == "$pc_reg") {
            return "CustomRegMask()".to_owned();
        }
        let callee = callee.and_then(|name| self.ir.function(&unquote(name)));
        let convention = match callee.map(|callee| callee.calling_conv) {
            Some(CallingConv::Gfx | CallingConv::GfxWholeWave) => "_si_gfx",
            Some(_) => "",
            // Only the graphics convention keeps the first scalar registers.
            None if registers.clone().any(|name| name == "$sgpr4") => "_si_gfx",
            None => "",
        };
        format!("csr_amdgpu{convention}{}", if self.keeps_agprs { "_gfx90ainsts" } else { "" })
    }
}

/// One pass gives them out, while all other vectors are still virtual.
fn whole_wave_registers(steps: &[LoggedStep]) -> Vec<String> {
    let gives_them =
        |pass: &str| pass.replace('-', "").to_lowercase().contains("preallocatewwmregs");
    let Some([before, after]) = steps.windows(2).find(|pair| gives_them(&pair[1].pass)) else {
        return Vec::new();
    };
    let [old, new] = [before, after].map(|step| {
        let words = step.text.split(|it: char| !it.is_ascii_alphanumeric());
        words.filter_map(|word| word.strip_prefix("vgpr")?.parse().ok()).collect::<BTreeSet<u32>>()
    });
    new.difference(&old).map(|number| format!("$vgpr{number}")).collect()
}

fn modes(function: &IrFunction, generation: Generation) -> String {
    let switch = |name, usual| function.attribute(name).map_or(usual, |value| value == "true");
    let mut yaml = format!("  noSignedZerosFPMath: {}\n", switch("no-signed-zeros-fp-math", false));
    yaml.push_str("  mode:\n");
    if generation < Generation::Gfx12 {
        _ = writeln!(
            yaml,
            "    ieee: {}",
            switch("amdgpu-ieee", !function.calling_conv.is_shader())
        );
        _ = writeln!(yaml, "    dx10-clamp: {}", switch("amdgpu-dx10-clamp", true));
    }
    let general = function.attribute("denormal-fp-math");
    let single = function.attribute("denormal-fp-math-f32").or(general);
    for (types, modes) in [("fp32", single), ("fp64-fp16", general)] {
        let modes = modes.unwrap_or("ieee");
        let (output, input) = modes.split_once(',').unwrap_or((modes, modes));
        _ = writeln!(yaml, "    {types}-input-denormals: {}", input != "preserve-sign");
        _ = writeln!(yaml, "    {types}-output-denormals: {}", output != "preserve-sign");
    }
    yaml
}
