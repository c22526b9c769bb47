//! The header that a dump would have as MIR.

use std::fmt::Write;

use rustc_hash::FxHashSet;
use wavemir_mir::line;

use super::{Dump, USUAL_DESCRIPTOR};
use crate::log::Setting;

impl<'a> Dump<'a> {
    pub(super) fn yaml_header(&self, setting: &Setting) -> String {
        const PROPERTIES: [(&str, &str); 9] = [
            ("Legalized", "legalized"),
            ("RegBankSelected", "regBankSelected"),
            ("Selected", "selected"),
            ("FailedISel", "failedISel"),
            ("TracksLiveness", "tracksRegLiveness"),
            ("NoPHIs", "noPhis"),
            ("IsSSA", "isSSA"),
            ("NoVRegs", "noVRegs"),
            ("TracksDebugUserValues", "tracksDebugUserValues"),
        ];
        let mut yaml = String::new();
        for (property, key) in PROPERTIES {
            let holds = self.properties.split(',').any(|word| word.trim() == property);
            _ = writeln!(yaml, "{key}: {holds}");
        }
        for (nth, (physical, copy)) in self.live_ins().enumerate() {
            // A copy that was deleted leaves a register whose class the dump does not give.
            let copy = if self.mentions(&format!("{copy}:")) { copy } else { "" };
            yaml.push_str(if nth == 0 { "liveins:\n" } else { "" });
            _ = writeln!(yaml, "  - {{ reg: '{physical}', virtual-reg: '{copy}' }}");
        }
        self.write_frame(&mut yaml);
        self.write_function_info(setting, &mut yaml);
        yaml
    }

    /// From lines such as `fi#-1: size=4, align=16, fixed, at location [SP+4]`.
    fn write_frame(&self, yaml: &mut String) {
        let objects =
            self.header.iter().filter_map(|line| line.strip_prefix("fi#")?.split_once(':'));
        let objects: Vec<(i64, &str)> =
            objects.filter_map(|(index, rest)| Some((index.parse().ok()?, rest))).collect();
        let fixed_count = objects.iter().filter(|(index, _)| *index < 0).count() as i64;
        if self.mentions("ADJCALLSTACK") || self.mentions("SI_CALL") {
            yaml.push_str("frameInfo:\n  adjustsStack: true\n  hasCalls: true\n");
        }
        for (key, is_fixed) in [("fixedStack", true), ("stack", false)] {
            let mut alive: Vec<_> = objects
                .iter()
                .filter(|(index, rest)| (*index < 0) == is_fixed && rest.trim() != "dead")
                .collect();
            if is_fixed {
                // Fixed objects are numbered downwards as they are read.
                alive.reverse();
            }
            if !alive.is_empty() {
                _ = writeln!(yaml, "{key}:");
            }
            for &(index, rest) in alive {
                let number = |key: &str| -> Option<i64> {
                    rest.split_once(key)?.1.split([',', ' ', ']']).next()?.parse().ok()
                };
                let id = if is_fixed { index + fixed_count } else { index };
                let (offset, alignment) =
                    (number("[SP").unwrap_or(0), number("align=").unwrap_or(1));
                let kind = match number("size=") {
                    None => "type: variable-sized".to_owned(),
                    Some(size) if number(" id=") == Some(1) => {
                        format!("type: spill-slot, size: {size}, stack-id: sgpr-spill")
                    }
                    Some(size) => format!("size: {size}"),
                };
                _ = writeln!(
                    yaml,
                    "  - {{ id: {id}, {kind}, offset: {offset}, alignment: {alignment} }}"
                );
            }
        }
    }

    /// A register is only reserved once the allocator is done with it.
    fn may_rename(&self, register: &str) -> bool {
        let marked = format!("renamable {register}");
        self.body.iter().any(|(_, text)| {
            let mut rests = text.split(&marked).skip(1);
            rests.any(|rest| !rest.starts_with(|next: char| next.is_ascii_digit()))
        })
    }

    pub(crate) fn needs_stack(&self) -> bool {
        self.mentions("SI_CALL") || self.header.iter().any(|line| line.starts_with("fi#"))
    }

    pub(crate) fn ends_program(&self) -> bool {
        self.mentions("S_ENDPGM") || self.mentions("SI_RETURN_TO_EPILOG")
    }

    /// The stack's registers are read with no definition, so the verifier must know them.
    fn write_function_info(&self, setting: &Setting, yaml: &mut String) {
        let is_entry = setting.is_entry.unwrap_or_else(|| self.ends_program());
        _ = writeln!(yaml, "machineFunctionInfo:\n  isEntryFunction: {is_entry}");
        yaml.push_str(&setting.function_info);
        let is_stack_access =
            |text: &&str| text.contains("BUFFER_") && text.contains("addrspace 5");
        let resource =
            self.body.iter().map(|(_, text)| *text).filter(is_stack_access).find_map(|text| {
                let operands = line::instruction(text)?.operands;
                let mut names = operands.iter().map(|operand| &text[operand.register.clone()]);
                names.find(|name| name.starts_with("$sgpr") && name.matches('_').count() == 3)
            });
        let has_stack = self.mentions("SI_CALL") || self.mentions("%stack.");
        let is_usual = !is_entry
            && self
                .body
                .iter()
                .any(|(_, text)| text.contains(USUAL_DESCRIPTOR) && !text.starts_with("liveins:"))
            && !self.header.iter().any(|line| line.contains("Live Ins: $sgpr0"));
        let is_usual = setting.has_usual_descriptor.unwrap_or(is_usual);
        let other = setting.other_descriptor.as_deref().filter(|name| self.mentions(name));
        if let Some(resource) = is_usual.then_some(USUAL_DESCRIPTOR).or(other).or(resource) {
            _ = writeln!(yaml, "  scratchRSrcReg: '{resource}'");
        }
        // Registers that hold spilled SGPRs in their lanes are saved without being live.
        let lane_holder = |&(_, text): &(_, &'a str)| {
            let inst = Some(text)
                .filter(|text| text.contains("SPILL_S32_TO_VGPR") || text.contains("V_WRITELANE"))
                .and_then(line::instruction)?;
            Some(&text[inst.operands.first()?.register.clone()])
                .filter(|name| name.starts_with("$vgpr"))
        };
        let mut holders = FxHashSet::default();
        let quoted: Vec<_> = self
            .body
            .iter()
            .filter_map(lane_holder)
            .chain(setting.whole_wave_registers.iter().map(String::as_str))
            .filter(|&name| holders.insert(name) && !self.may_rename(name))
            .map(|name| format!("'{name}'"))
            .collect();
        _ = writeln!(yaml, "  wwmReservedRegs: [{}]", quoted.join(", "));
        if !is_entry {
            yaml.push_str("  frameOffsetReg: '$sgpr33'\n");
        }
        if !is_entry || has_stack {
            yaml.push_str("  stackPtrOffsetReg: '$sgpr32'\n");
        }
    }
}
