//! A module as assembly text.

use crate::layout::{Layout, Placed, block_alignment};
use crate::lower::{Lowered, Reference, quoted};
use crate::metadata::Node;
use crate::program::{Binding, Home, Program, Routine, Variable, visibility};
use crate::{RealInst, Value};
use std::fmt::{Result, Write};
use wavemir_isa::{Os, feature, op};
use wavemir_mir::ir::Keywords;
use wavemir_mir::{BlockId, Inst, InstId, TargetFlag};

const COMMENT_COLUMN: usize = 40;

pub(crate) fn write(program: &Program<'_>, show_encoding: bool) -> String {
    let mut writer = Writer { out: String::new(), show_encoding };
    // Writing to a string cannot fail.
    let _ = writer.program(program);
    writer.out
}

fn holds_far_offset(inst: &Inst) -> bool {
    inst.operands.iter().any(|operand| operand.target_flag() == TargetFlag::FarBranch)
}

struct Writer {
    out: String,
    show_encoding: bool,
}

impl Writer {
    fn program(&mut self, program: &Program<'_>) -> Result {
        let target = &program.encoder.target;
        if target.os() == Os::AmdHsa {
            let id = program.target_id();
            writeln!(self.out, "\t.amdgcn_target \"{id}\"\n\t.amdhsa_code_object_version 6")?;
        }
        self.out += "\t.text\n";
        for routine in &program.routines {
            self.routine(routine)?;
        }
        if let Some((alignment, count, word)) = program.code_end() {
            writeln!(
                self.out,
                "\t.p2alignl {}, {word}\n\t.fill {count}, 4, {word}",
                alignment.ilog2()
            )?;
        }
        for variable in &program.variables {
            self.variable(variable)?;
        }
        self.declarations(program)?;
        if let Some(metadata) = Node::of(program) {
            self.out += "\t.amdgpu_metadata\n---\n";
            metadata.write_yaml(&mut self.out, 0)?;
            self.out += "...\n\t.end_amdgpu_metadata\n";
        }
        Ok(())
    }

    /// Ends the line with a comment, in llc's column.
    fn comment(&mut self, text: std::fmt::Arguments<'_>) -> Result {
        let line = &self.out[self.out.rfind('\n').map_or(0, |newline| newline + 1)..];
        let column =
            line.chars().fold(
                0,
                |column: usize, letter| if letter == '\t' { (column | 7) + 1 } else { column + 1 },
            );
        writeln!(self.out, "{:1$}; {text}", "", COMMENT_COLUMN.saturating_sub(column).max(1))
    }

    fn linkage(
        &mut self,
        name: &str,
        keywords: &Keywords,
        visibility: Option<(&str, u8)>,
    ) -> Result {
        if let Some((directive, _)) = visibility {
            writeln!(self.out, "\t.{directive}\t{name}")?;
        }
        match Binding::of(keywords) {
            Binding::Local => Ok(()),
            Binding::Global => writeln!(self.out, "\t.globl\t{name}"),
            Binding::Weak => writeln!(self.out, "\t.weak\t{name}"),
        }
    }

    fn routine(&mut self, routine: &Routine<'_>) -> Result {
        let (layout, name) = (&routine.layout, quoted(&routine.symbol));
        let (function, number) = (layout.lowering.function, layout.lowering.number);
        self.linkage(&name, routine.keywords(), visibility(routine.keywords()))?;
        writeln!(
            self.out,
            "\t.p2align\t{}\n\t.type\t{name},@function\n{name}:",
            layout.alignment.ilog2()
        )?;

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
        writeln!(self.out, ".Lfunc_end{number}:\n\t.size\t{name}, .Lfunc_end{number}-{name}")?;

        if let Some(descriptor) = &routine.descriptor {
            writeln!(
                self.out,
                "\t.section\t.rodata,\"a\",@progbits\n\t.p2align\t6, 0x0\n\t.amdhsa_kernel {name}"
            )?;
            for (directive, value) in &descriptor.directives {
                writeln!(self.out, "\t\t.amdhsa_{directive} {value}")?;
            }
            self.out += "\t.end_amdhsa_kernel\n\t.text\n";
        }
        let summary = &routine.summary;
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
        match &placed.lowered {
            Some(Lowered::Code(real, reference)) => {
                self.out.push('\t');
                encoder.write_text(&mut self.out, real);
                if self.show_encoding {
                    self.encoding(layout, real, reference.as_ref())?;
                } else {
                    self.out.push('\n');
                }
            }
            Some(Lowered::Comment(text)) if !text.is_empty() => writeln!(self.out, "\t; {text}")?,
            Some(Lowered::InlineAsm(text)) => {
                writeln!(self.out, "\t;;#ASMSTART\n\t{text}\n\t;;#ASMEND")?
            }
            _ => {}
        }
        let inst = &function[placed.id];
        let is_far = |next: InstId| holds_far_offset(&function[next]);
        if inst.opcode == op::S_GETPC_B64 && function.forward_from(inst.next).take(3).any(is_far) {
            writeln!(self.out, "{}:", layout.lowering.far_origin(inst.block))?;
        }
        Ok(())
    }

    /// As llc shows it: before layout, with `A` for each byte that a fixup fills.
    fn encoding(
        &mut self,
        layout: &Layout<'_>,
        real: &RealInst,
        reference: Option<&Reference>,
    ) -> Result {
        let encoder = layout.lowering.encoder;
        let (open, kind) = match (reference, encoder.symbol_offset(real)) {
            (Some(Reference::Branch(_)), None) => (0..2, "fixup_si_sopp_br"),
            (
                Some(
                    Reference::Symbol { flag: TargetFlag::Abs32Lo | TargetFlag::Abs32Hi, .. }
                    | Reference::FarBranch { .. },
                ),
                Some(at),
            ) => (at..at + 4, "FK_Data_4"),
            (Some(_), Some(at)) => (at..at + 4, "FK_PCRel_4"),
            _ => (0..0, ""),
        };
        let mut list = String::new();
        for (at, byte) in encoder.bytes(real).iter().enumerate() {
            if open.contains(&at) { list += "A," } else { write!(list, "{byte:#04x},")? }
        }
        self.comment(format_args!("encoding: [{}]", list.trim_end_matches(',')))?;
        match real.operands.iter().find(|value| matches!(value, Value::Symbolic(_))) {
            Some(Value::Symbolic(value)) if !open.is_empty() => self.comment(format_args!(
                "  fixup A - offset: {}, value: {value}, kind: {kind}",
                open.start
            )),
            _ => Ok(()),
        }
    }

    fn variable(&mut self, variable: &Variable<'_>) -> Result {
        let (global, name) = (variable.global, quoted(&variable.symbol));
        self.linkage(&name, &global.keywords, visibility(&global.keywords))?;
        let section = match variable.home {
            Home::ReadOnly => ".rodata,\"a\",@progbits",
            Home::Writable => ".data,\"aw\",@progbits",
            Home::Zeroed => ".bss,\"aw\",@nobits",
            Home::Lds => {
                return writeln!(
                    self.out,
                    "\t.amdgpu_lds {name}, {}, {}",
                    global.size,
                    variable.alignment()
                );
            }
        };
        let alignment = variable.alignment().ilog2();
        writeln!(
            self.out,
            "\t.type\t{name},@object\n\t.section\t{section}\n\t.p2align\t{alignment}, 0x0\n{name}:"
        )?;
        let (bytes, mut done) = (&variable.value.bytes, 0);
        for pointer in &variable.value.pointers {
            self.data(&bytes[done..pointer.at])?;
            writeln!(
                self.out,
                "\t.{}\t{}",
                if pointer.size == 8 { "quad" } else { "long" },
                quoted(&pointer.symbol)
            )?;
            done = pointer.at + pointer.size;
        }
        self.data(&bytes[done..])?;
        if global.size > bytes.len() as u64 {
            writeln!(self.out, "\t.zero\t{}", global.size - bytes.len() as u64)?;
        }
        writeln!(self.out, "\t.size\t{name}, {}", global.size)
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

    fn declarations(&mut self, program: &Program<'_>) -> Result {
        for symbol in program.undefined_symbols() {
            let Some(keywords) = program.keywords(symbol) else { continue };
            self.linkage(&quoted(symbol), keywords, visibility(keywords))?;
        }
        Ok(())
    }
}
