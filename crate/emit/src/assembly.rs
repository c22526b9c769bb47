//! A module as assembly text.

use crate::layout::{Layout, Placed, block_alignment};
use crate::lower::Lowered;
use crate::program::{Program, TEXT};
use crate::routine::Routine;
use crate::summary::Summary;
use crate::variables::{Alias, Home, Name, Variable};
use rustc_hash::FxHashSet;
use std::fmt::{Result, Write};
use std::ops::Range;
use wavemir_isa::{Os, feature, op};
use wavemir_mc::elf::Section;
use wavemir_mc::{Encoder, quoted};
use wavemir_mir::ir::{Linkage, Visibility};
use wavemir_mir::{BlockId, Inst, InstId, TargetFlag};

pub(crate) fn write(program: &Program<'_>, show_encoding: bool) -> String {
    let mut writer = Writer { show_encoding, ..Writer::new(program) };
    // Writing to a string cannot fail.
    let _ = writer.program(program);
    writer.out
}

/// Text for our own assembler.
#[derive(Default)]
pub(crate) struct Source {
    pub text: String,
    /// Where each function starts, since wave sizes may differ.
    pub encoders: Vec<(usize, Encoder)>,
    /// In order, for the instructions that the assembler may refuse.
    pub origins: Vec<Origin>,
}

pub(crate) struct Origin {
    pub span: Range<usize>,
    pub function: usize,
    pub inst: InstId,
}

pub(crate) fn for_assembler(program: &Program<'_>) -> Source {
    let mut writer = Writer { source: Some(Source::default()), ..Writer::new(program) };
    if program.identity.os() != Os::AmdHsa {
        writer.out += &format!("\t.amd_amdgpu_isa \"{}\"\n", program.identity.target_id());
    }
    let _ = writer.program(program);
    Source { text: writer.out, ..writer.source.unwrap_or_default() }
}

fn holds_far_offset(inst: &Inst) -> bool {
    inst.operands.iter().any(|operand| operand.target_flag() == TargetFlag::FarBranch)
}

/// The directive that enters each section.
fn switches(sections: &[Section]) -> Vec<String> {
    let mut seen = FxHashSet::default();
    let switch = |(index, section): (usize, &Section)| {
        let is_first = seen.insert((section.name.clone(), section.group.clone()));
        section.directive((!is_first).then_some(index as i64))
    };
    sections.iter().enumerate().map(switch).collect()
}

/// A symbol and a distance from it.
fn address(symbol: &str, offset: i64) -> String {
    if offset == 0 { quoted(symbol) } else { format!("{}{offset:+}", quoted(symbol)) }
}

struct Writer {
    out: String,
    show_encoding: bool,
    switches: Vec<String>,
    /// The one that is being filled.
    section: Option<usize>,
    /// `Some` if the text is for our own assembler.
    source: Option<Source>,
}

impl Writer {
    fn new(program: &Program<'_>) -> Self {
        let switches = switches(&program.sections.list);
        Self { out: String::new(), show_encoding: false, switches, section: None, source: None }
    }

    fn program(&mut self, program: &Program<'_>) -> Result {
        let identity = &program.identity;
        if identity.os() == Os::AmdHsa {
            writeln!(self.out, "\t.amdgcn_target \"{}\"", identity.target_id())?;
            writeln!(self.out, "\t.amdhsa_code_object_version {}", identity.version)?;
        }
        self.out += &program.ir.assembly;
        for routine in &program.routines {
            self.routine(routine)?;
        }
        if let Some((alignment, count, word)) = program.code_end() {
            self.enter(TEXT)?;
            writeln!(self.out, "\t.p2alignl {}, {word}", alignment.ilog2())?;
            writeln!(self.out, "\t.fill {count}, 4, {word}")?;
        }
        program.variables.iter().try_for_each(|variable| self.variable(variable))?;
        program.aliases.iter().try_for_each(|alias| self.alias(alias))?;
        for name in program.undefined_symbols() {
            if program.ir.placement(&name.text).is_some() {
                self.linkage(&name)?;
            }
        }
        self.for_the_loader(program)
    }

    fn for_the_loader(&mut self, program: &Program<'_>) -> Result {
        let configs = program.routines.iter().filter_map(|routine| program.config(routine));
        for (nth, words) in configs.enumerate() {
            if nth == 0 {
                self.out += "\t.section\t.AMDGPU.config,\"\",@progbits\n";
            }
            let words: Vec<String> = words.iter().map(|word| format!("{word:#x}")).collect();
            writeln!(self.out, "\t.long\t{}", words.join(", "))?;
        }
        let Some(metadata) = &program.metadata else { return Ok(()) };
        let is_pal = program.identity.os() == Os::AmdPal;
        let directive = if is_pal { "amdgpu_pal_metadata" } else { "amdgpu_metadata" };
        writeln!(self.out, "\t.{directive}\n---")?;
        metadata.write_yaml(&mut self.out, 0)?;
        writeln!(self.out, "...\n\t.end_{directive}")
    }

    fn enter(&mut self, section: usize) -> Result {
        match self.section.replace(section) == Some(section) {
            true => Ok(()),
            false => writeln!(self.out, "\t{}", self.switches[section]),
        }
    }

    fn linkage(&mut self, name: &Name) -> Result {
        let text = quoted(&name.text);
        match name.visibility {
            Visibility::Default => {}
            Visibility::Hidden => writeln!(self.out, "\t.hidden\t{text}")?,
            Visibility::Protected => writeln!(self.out, "\t.protected\t{text}")?,
        }
        match name.linkage {
            Linkage::Internal | Linkage::Private | Linkage::Common => Ok(()),
            Linkage::Weak | Linkage::ExternWeak => writeln!(self.out, "\t.weak\t{text}"),
            _ => writeln!(self.out, "\t.globl\t{text}"),
        }
    }

    fn routine(&mut self, routine: &Routine<'_>) -> Result {
        let (layout, name) = (&routine.layout, quoted(&routine.name.text));
        let number = layout.lowering.number;
        if let Some(source) = &mut self.source {
            source.encoders.push((self.out.len(), *layout.lowering.encoder));
        }
        self.enter(routine.section)?;
        self.linkage(&routine.name)?;
        writeln!(self.out, "\t.p2align\t{}\n\t.type\t{name},@function", routine.alignment.ilog2())?;
        if !routine.header.is_empty() {
            writeln!(self.out, "\t.amdgpu_hsa_kernel {name}")?;
        }
        writeln!(self.out, "{name}:")?;
        if routine.has_unwind_table() {
            self.out += "\t.cfi_startproc\n";
        }
        self.data(&routine.header)?;
        self.code(layout)?;
        writeln!(self.out, ".Lfunc_end{number}:\n\t.size\t{name}, .Lfunc_end{number}-{name}")?;
        if routine.has_unwind_table() {
            self.out += "\t.cfi_endproc\n";
        }
        if let Some(kernel) = &routine.kernel {
            self.enter(kernel.section)?;
            writeln!(self.out, "\t.p2align\t6, 0x0\n\t.amdhsa_kernel {name}")?;
            for (directive, value) in &kernel.descriptor.directives {
                writeln!(self.out, "\t\t.amdhsa_{directive} {value}")?;
            }
            self.out += "\t.end_amdhsa_kernel\n";
            self.enter(routine.section)?;
        }
        self.summary(routine)
    }

    fn code(&mut self, layout: &Layout<'_>) -> Result {
        let function = layout.lowering.function;
        let mut is_target = vec![false; function.block_id_count()];
        for id in function.all_insts() {
            let is_far = holds_far_offset(&function[id]);
            let far_targets = function[function[id].block].succs().take(if is_far { 1 } else { 0 });
            for block in function[id]
                .operands
                .iter()
                .filter_map(|operand| operand.block())
                .chain(far_targets)
            {
                is_target[block.index()] = true;
            }
        }
        let mut insts = layout.insts.iter().peekable();
        for block in function.blocks() {
            self.block_start(layout, block, is_target[block.index()])?;
            while let Some(placed) = insts.next_if(|placed| function[placed.id].block == block) {
                self.inst(layout, placed)?;
            }
        }
        Ok(())
    }

    fn summary(&mut self, routine: &Routine<'_>) -> Result {
        let function = routine.settings.function;
        let summary = Summary::new(&routine.settings, routine.layout.bytes.len() as u64);
        let figures = [
            ("codeLenInByte =", summary.code_size),
            ("TotalNumSgprs:", summary.sgprs.into()),
            ("NumVgprs:", summary.vgprs.into()),
            ("NumAgprs:", summary.agprs.into()),
            ("ScratchSize:", summary.scratch),
            ("Occupancy:", summary.occupancy.into()),
        ];
        let has_agprs = function.target.has(feature::MAI_INSTS);
        for (label, value) in
            figures.into_iter().filter(|(label, _)| has_agprs || *label != "NumAgprs:")
        {
            writeln!(self.out, "; {label} {value}")?;
        }
        Ok(())
    }

    fn block_start(&mut self, layout: &Layout<'_>, block: BlockId, is_target: bool) -> Result {
        let function = layout.lowering.function;
        let alignment = block_alignment(function, block);
        if alignment > 1 {
            writeln!(self.out, "\t.p2align\t{}", alignment.ilog2())?;
        }
        match is_target {
            true => writeln!(self.out, "{}:", layout.lowering.label(block)),
            false => writeln!(self.out, "; %bb.{}:", function[block].number),
        }
    }

    fn inst(&mut self, layout: &Layout<'_>, placed: &Placed) -> Result {
        let (function, encoder) = (layout.lowering.function, layout.lowering.encoder);
        let start = self.out.len();
        match &placed.lowered {
            // llc emits some combinations of operands that no assembler takes.
            Some(Lowered::Code(_, None)) if self.source.is_some() => {
                self.data(layout.bytes_of(placed))?
            }
            Some(Lowered::Code(real, _)) => {
                let bytes = self.show_encoding.then(|| encoder.bytes(real));
                encoder.write_line(&mut self.out, real, bytes.as_deref());
            }
            Some(Lowered::Comment(text)) if !text.is_empty() => writeln!(self.out, "\t; {text}")?,
            Some(Lowered::InlineAsm(text)) => {
                writeln!(self.out, "\t;;#ASMSTART\n\t{text}\n\t;;#ASMEND")?
            }
            _ => {}
        }
        if let Some(source) = &mut self.source {
            source.origins.push(Origin {
                span: start..self.out.len(),
                function: layout.lowering.number,
                inst: placed.id,
            });
        }
        let inst = &function[placed.id];
        let is_far = |next: InstId| holds_far_offset(&function[next]);
        if inst.opcode == op::S_GETPC_B64 && function.forward_from(inst.next).take(3).any(is_far) {
            writeln!(self.out, "{}:", layout.lowering.far_origin(inst.block))?;
        }
        Ok(())
    }

    fn variable(&mut self, variable: &Variable) -> Result {
        let (size, alignment) = (variable.size, variable.alignment);
        let Some(name) = &variable.name else { return self.contents(variable, None) };
        self.linkage(name)?;
        let name = quoted(&name.text);
        match variable.home {
            Home::Lds => writeln!(self.out, "\t.amdgpu_lds {name}, {size}, {alignment}"),
            Home::Common => {
                writeln!(
                    self.out,
                    "\t.type\t{name},@object\n\t.comm\t{name},{size},{}",
                    alignment.ilog2()
                )
            }
            Home::Section { .. } => {
                writeln!(self.out, "\t.type\t{name},@object")?;
                self.contents(variable, Some(&name))?;
                writeln!(self.out, "\t.size\t{name}, {size}")
            }
        }
    }

    fn contents(&mut self, variable: &Variable, label: Option<&str>) -> Result {
        if let Home::Section { section, .. } = variable.home {
            self.enter(section)?;
        }
        writeln!(self.out, "\t.p2align\t{}, 0x0", variable.alignment.ilog2())?;
        self.out.extend(label.map(|label| format!("{label}:\n")));
        let (bytes, mut done) = (&variable.value.bytes, 0);
        for pointer in &variable.value.pointers {
            self.data(&bytes[done..pointer.at])?;
            let directive = if pointer.size == 8 { "quad" } else { "long" };
            writeln!(self.out, "\t.{directive}\t{}", address(&pointer.symbol, pointer.offset))?;
            done = pointer.at + pointer.size;
        }
        self.data(&bytes[done..])?;
        if variable.size > bytes.len() as u64 {
            writeln!(self.out, "\t.zero\t{}", variable.size - bytes.len() as u64)?;
        }
        Ok(())
    }

    fn alias(&mut self, alias: &Alias) -> Result {
        self.linkage(&alias.name)?;
        let name = quoted(&alias.name.text);
        if alias.is_function {
            writeln!(self.out, "\t.type\t{name},@function")?;
        }
        writeln!(self.out, "\t.set\t{name}, {}", address(&alias.base, alias.offset))?;
        alias.size.map_or(Ok(()), |size| writeln!(self.out, "\t.size\t{name}, {size}"))
    }

    fn data(&mut self, bytes: &[u8]) -> Result {
        for line in bytes.chunks(16) {
            for (index, byte) in line.iter().enumerate() {
                write!(self.out, "{}{byte:#04x}", if index == 0 { "\t.byte\t" } else { "," })?;
            }
            self.out.push('\n');
        }
        Ok(())
    }
}
