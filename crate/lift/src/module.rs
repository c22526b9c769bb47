//! A whole file: its functions, and an IR module with their signatures and their data.

use std::cell::OnceCell;
use std::fmt::Write;
use std::sync::Arc;

use object::elf::STB_LOCAL;
use rustc_hash::FxHashMap;
use wavemir_analysis::depth_first;
use wavemir_isa::{Feature, Kind, OpName, Os, RegFile, Target, Trait, op};
use wavemir_mc::assemble::{Assembled, Placed};
use wavemir_mc::elf::{Image, STT_AMDGPU_HSA_KERNEL, Symbol, Target as Referent};
use wavemir_mc::{CounterSum, Decoded, Decoder, Encoder, Node, Reader, counter_sums, descriptor};
use wavemir_mir::header::{Arguments, Lifted};
use wavemir_mir::ir::IrModule;
use wavemir_mir::{Code, Diagnostic, Function, IdSet, InstId, Module, Place, Span};
use wavemir_target::convention;

use crate::data::{Data, ir_name};
use crate::extents::{self, Extent};
use crate::kernel::{self, Descriptor, HEADER_BYTES, in_register};
use crate::pseudos::Pseudos;
use crate::references::Resolver;
use crate::{LIFTED, blocks, instruction, liveness};

/// A million instructions or more, which is as many as the largest MIR file has.
const MAX_CODE_BYTES: usize = 8 << 20;

pub struct LiftedModule {
    pub module: Module,
    /// What was assumed.
    pub notes: Vec<String>,
}

/// Each instruction's span is that of its statement in `text`, which was assembled.
pub fn lift(assembled: &Assembled, text: &str) -> Result<LiftedModule, Diagnostic> {
    let (image, target) = (&assembled.image, assembled.target);
    let refusal = |code, message| Diagnostic::error(code, Place::Whole, message);
    let encoder = Encoder::new(&target).ok_or_else(|| {
        refusal(Code::Unsupported, format!("wavemir cannot decode {}", target.gpu()))
    })?;
    if image.sections.iter().filter(|it| it.is_code()).map(|it| it.bytes.len()).sum::<usize>()
        > MAX_CODE_BYTES
    {
        let message = format!("the code is larger than the limit of {} MiB", MAX_CODE_BYTES >> 20);
        return Err(refusal(Code::Limit, message));
    }
    let symbols = image.symbols_by_section();
    let mut placed = vec![Vec::new(); image.sections.len()];
    assembled.instructions.iter().for_each(|it| placed[it.section].push(it));
    let metadata = image.metadata();
    let kernels = metadata.iter().flat_map(|note| kernel::items(note.get("amdhsa.kernels")));
    let mut lifter = Lifter {
        text,
        reader: OnceCell::new(),
        image,
        target,
        decoders: vec![(target, Decoder::new(encoder))],
        pseudos: Pseudos::of(&target),
        data: Data::new(image, &symbols),
        placed,
        kernels: kernels.map(|kernel| (kernel::text(kernel, ".symbol"), kernel)).collect(),
        ir: format!("target triple = \"{}\"\n", target.os().triple()),
        notes: Vec::new(),
    };
    let mut all = Vec::new();
    for (section, symbols) in symbols.iter().enumerate().filter(|it| image.sections[it.0].is_code())
    {
        all.extend(lifter.extents(section, symbols));
    }
    for extent in &all {
        lifter.data.functions.insert((extent.section, extent.start), lifter.name(extent));
    }
    let mut functions: Vec<_> = all.iter().filter_map(|extent| lifter.function(extent)).collect();
    lifter.data.write_ir(&mut lifter.ir);
    let ir = Arc::new(IrModule::new(lifter.ir));
    for function in &mut functions {
        function.ir = ir.function(&function.name).cloned().unwrap_or_default();
        function.ir_module = ir.clone();
    }
    Ok(LiftedModule { module: Module { ir, functions }, notes: lifter.notes })
}

struct Lifter<'a> {
    text: &'a str,
    reader: OnceCell<Reader>,
    image: &'a Image,
    target: Target,
    /// One for each wave size that is in use.
    decoders: Vec<(Target, Decoder)>,
    pseudos: Pseudos,
    data: Data<'a>,
    /// By section.
    placed: Vec<Vec<&'a Placed>>,
    /// The metadata of each kernel, by the name of its descriptor.
    kernels: FxHashMap<&'a [u8], &'a Node>,
    ir: String,
    notes: Vec<String>,
}

impl<'a> Lifter<'a> {
    fn note(&mut self, note: String) {
        const MOST: usize = 10;
        if self.notes.len() < MOST && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    fn descriptor(&self, symbol: &Symbol) -> Option<Descriptor<'a>> {
        let (name, size) = match symbol.kind {
            STT_AMDGPU_HSA_KERNEL => (symbol.name.clone(), HEADER_BYTES),
            _ => (format!("{}.kd", symbol.name), descriptor::SIZE),
        };
        let (section, at) = self.data.place_of(&Referent::Symbol(name))?;
        self.image.sections[section].bytes.get(at as usize..)?.get(..size).map(Descriptor)
    }

    fn extents(&self, section: usize, symbols: &[&'a Symbol]) -> Vec<Extent<'a>> {
        let (target, bytes) = (&self.target, &self.image.sections[section].bytes);
        let size = bytes.len() as u64;
        let mut work = extents::decode(&self.decoders[0].1, bytes, &self.placed[section], 0..size);
        work.retain(|piece| extents::is_work(target, bytes, piece));
        let callee = |sum: &CounterSum| {
            let (home, offset) = self.data.place_of_sum(section, &work, sum)?;
            (home == section && extents::is_callee(target, &work, sum, offset)).then_some(offset)
        };
        let called: Vec<u64> = counter_sums(target, &work).iter().filter_map(callee).collect();
        let has_descriptor = |symbol: &Symbol| self.descriptor(symbol).is_some();
        extents::functions((section, size), symbols, &has_descriptor, &work, &called)
    }

    fn name(&self, extent: &Extent) -> String {
        let mut names = (self.data.functions.len()..).map(|nth| match nth {
            0 => "code".to_owned(),
            _ => format!("code.{nth}"),
        });
        let unused = || names.find(|name| self.data.symbol(name).is_none()).unwrap_or_default();
        extent.symbol.map_or_else(unused, |symbol| symbol.name.clone())
    }

    fn decode(&mut self, extent: &Extent, target: &Target, skipped: u64) -> Option<Vec<Decoded>> {
        let known = self.decoders.iter().position(|it| it.0.is_wave32() == target.is_wave32());
        if known.is_none() {
            self.decoders.push((*target, Decoder::new(Encoder::new(target)?)));
        }
        let decoder = &self.decoders[known.unwrap_or(self.decoders.len() - 1)].1;
        let (bytes, placed) =
            (&self.image.sections[extent.section].bytes, &self.placed[extent.section]);
        let mut code = extents::decode(decoder, bytes, placed, extent.start + skipped..extent.end);
        extents::trim_padding(target, bytes, &mut code);
        // Before gfx10 only the text says how long an image's address is.
        let encoder = decoder.encoder();
        for piece in &mut code {
            if piece.inst.as_ref().is_some_and(|inst| inst.opcode().is(Kind::MIMG))
                && let reader = self.reader.get_or_init(|| Reader::new(encoder))
                && let statement = &self.text[self.span(extent.section, piece.offset).range()]
                && let Ok(written) = reader.instruction(statement, &|_| None)
                && *encoder.bytes(&written) == bytes[piece.offset as usize..piece.end() as usize]
            {
                piece.inst = Some(written);
            }
        }
        Some(code)
    }

    /// Padding counts as a part of the statement before it.
    fn span(&self, section: usize, offset: u64) -> Span {
        let placed = &self.placed[section];
        let nth = placed.partition_point(|it| it.offset <= offset).saturating_sub(1);
        placed.get(nth).map_or(Span::default(), |it| Span::new(it.span.start, it.span.end))
    }

    fn function(&mut self, extent: &Extent) -> Option<Function> {
        let (section, descriptor) =
            (extent.section, extent.symbol.and_then(|it| self.descriptor(it)));
        let mut switches = self.target.choices();
        for new in descriptor.iter().flat_map(|it| it.switches(&self.target)) {
            switches.retain(|old| old.0 != new.0);
            switches.push(new);
        }
        let target = Target::new(self.target.gpu(), self.target.os(), &switches);
        let code = self.decode(extent, &target, descriptor.map_or(0, Descriptor::entry_offset))?;
        let name = self.data.functions[&(section, extent.start)].clone();
        let mut f = Function::new(name, target, Arc::default());
        let bytes = &self.image.sections[section].bytes;
        let mut items = instruction::items(&mut f, &self.pseudos, bytes, &code);
        let ends_program = items.iter().any(|item| item.new.opcode == op::S_ENDPGM);
        let waits_first =
            code.first().is_some_and(|first| extents::waits_for_caller(&target, first));
        let is_kernel = descriptor.is_some() || ends_program && !waits_first;
        let (data, image) = (&mut self.data, self.image);
        Resolver { f: &mut f, data, image, section, code: &code, items: &mut items }.run(is_kernel);
        // A shader of PAL may end with a jump to the next in its chain.
        let returns = items.iter().any(|item| match item.new.opcode {
            op::S_SETPC_B64_return => true,
            opcode => {
                opcode.has(Trait::CALL)
                    && opcode.has(Trait::RETURN)
                    && (waits_first || target.os() != Os::AmdPal)
            }
        });
        f.info.is_entry = descriptor.is_some() || !returns && (ends_program || !waits_first);
        f.lifted = Some(Lifted::default());
        let arriving = descriptor.map(|descriptor| descriptor.apply(&mut f));

        let mut cursor = f.edit(&LIFTED);
        let entry = cursor.new_block(None);
        let laid = blocks::lay_out(&mut cursor, entry, items, None);
        laid.insts.iter().for_each(|&(offset, id)| cursor.set_span(id, self.span(section, offset)));
        liveness::complete(&mut cursor, arriving);
        f.span = self.span(section, code.first().map_or(extent.start, |it| it.offset));
        if !laid.leaving.is_empty() {
            self.note(format!(
                "A branch leaves the code of `{}`, and is followed no further.",
                f.name
            ));
        }
        let reached: IdSet<_> = depth_first(&f).into_iter().collect();
        let is_lost = |id: InstId| {
            !reached.contains(f[id].block) && !f[id].is(Kind::SOPP) && !f[id].is_inline_asm()
        };
        if f.all_insts().any(is_lost) {
            self.note(format!(
                "Some code of `{}` cannot be reached from its start, and is not audited.",
                f.name
            ));
        }
        finish_header(&mut f, returns);
        if descriptor.is_none() && f.info.is_entry && ends_program {
            self.assume_arguments(&mut f);
        }
        f.info.arguments.get_or_insert_default();
        self.declare(&mut f, extent.symbol, &switches);
        Some(f)
    }

    /// With no descriptor, only the first scalar load shows where a kernel's arguments are.
    fn assume_arguments(&mut self, f: &mut Function) {
        let live_ins = f.entry().map_or(Vec::new(), |entry| f[entry].live_ins.clone());
        let arriving =
            || live_ins.iter().map(|it| it.reg).filter(|reg| reg.file() == RegFile::Sgpr);
        let bases = f
            .all_insts()
            .filter(|&id| f[id].is(Kind::SMEM))
            .filter_map(|id| f[id].named(OpName::Sbase)?.phys());
        let base =
            { bases }.find(|base| base.dwords() == 2 && arriving().any(|reg| base.contains(reg)));
        let group = base.and_then(|base| arriving().find(|reg| reg.number() == base.number() + 2));
        let workitem_id_x = Some(in_register(wavemir_isa::PhysReg::vgpr(0)));
        let (kernarg_segment_ptr, workgroup_id_x) = (base.map(in_register), group.map(in_register));
        f.info.arguments = Some(Arguments {
            kernarg_segment_ptr,
            workgroup_id_x,
            workitem_id_x,
            ..Arguments::default()
        });
        if let Some(base) = base {
            let (name, first) = (&f.name, base.number());
            let group =
                group.map(|it| format!(", s{} for the workgroup", it.number())).unwrap_or_default();
            self.note(format!(
                "`{name}` has no kernel descriptor: took s[{first}:{}] for its arguments{group} and v0 for the work item.",
                first + 1
            ));
        }
    }

    fn declare(&mut self, f: &mut Function, symbol: Option<&Symbol>, switches: &[(Feature, bool)]) {
        let metadata = self.kernels.get(format!("{}.kd", f.name).as_bytes()).copied();
        let (parameters, size) = metadata.map(kernel::parameters).unwrap_or_default();
        f.info.explicit_kernarg_size = size;
        let switch = |&(feature, is_on): &(Feature, bool)| {
            format!("{}{feature}", if is_on { '+' } else { '-' })
        };
        let _ = write!(
            self.ir,
            "define {}{}void {}({}) norecurse \"target-cpu\"=\"{}\" \"target-features\"=\"{}\"",
            if symbol.is_some_and(|it| it.binding == STB_LOCAL) && !f.info.is_entry {
                "internal "
            } else {
                ""
            },
            if f.info.is_entry { "amdgpu_kernel " } else { "" },
            ir_name(&f.name),
            parameters.join(", "),
            f.target.gpu(),
            switches.iter().map(switch).collect::<Vec<_>>().join(","),
        );
        if let Some(most) = metadata.and_then(|it| kernel::number(it, ".max_flat_workgroup_size")) {
            let _ = write!(self.ir, " \"amdgpu-flat-work-group-size\"=\"1,{most}\"");
        }
        self.ir += " {\n  ret void\n}\n";
    }
}

fn finish_header(f: &mut Function, has_caller: bool) {
    f.has_waits = true;
    let properties = &mut f.properties;
    (properties.tracks_liveness, properties.no_phis, properties.no_vregs) = (true, true, true);
    f.frame.info.has_calls = f.may_have(&|opcode| opcode == op::SI_CALL);
    if has_caller && !f.info.is_entry {
        f.info.stack_pointer = convention::STACK_POINTER;
        let scratch =
            Some(convention::scratch_descriptor()).filter(|_| !f.target.uses_flat_scratch());
        let private_segment_buffer = scratch.map(in_register);
        f.info.arguments = Some(Arguments { private_segment_buffer, ..Arguments::default() });
    }
}
