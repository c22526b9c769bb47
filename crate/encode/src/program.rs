//! A module's functions and variables, placed and ready to be written as assembly or as ELF.

use crate::descriptor::Descriptor;
use crate::layout::{Layout, MAX_ALIGNMENT};
use crate::lower::symbol_name;
use crate::occupancy::occupancy;
use crate::{Encoder, Resources, elf};
use rustc_hash::FxHashSet;
use wavemir_isa::{Generation, Os, Target, feature};
use wavemir_mir::ir::{InitialValue, IrGlobal, IrModule, Keywords};
use wavemir_mir::{Diagnostic, Function, Place, Sort, address_space};

/// A larger constant that is all zeros goes to `.bss`, where it takes no space in the file.
const MAX_BLANK_CONSTANT: u64 = 4096;

/// A diagnostic, and the index of the function that it is about.
pub type Problem = (usize, Diagnostic);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary {
    pub code_size: u64,
    /// With VCC and the other registers that are allocated beside the numbered ones.
    pub sgprs: u32,
    pub vgprs: u32,
    pub agprs: u32,
    /// Bytes of stack for each lane, callees included.
    pub scratch: u64,
    /// Whether the stack can grow past `scratch`.
    pub has_dynamic_stack: bool,
    pub lds: u32,
    /// The most waves that fit on one SIMD.
    pub occupancy: u32,
}

impl Summary {
    pub(crate) fn new(function: &Function, resources: &Resources, code_size: u64) -> Self {
        let (sgprs, vgprs) =
            (resources.total_sgprs(function), resources.total_vgprs(&function.target));
        Self {
            code_size,
            sgprs,
            vgprs: resources.vgprs,
            agprs: resources.agprs,
            scratch: resources.scratch,
            has_dynamic_stack: resources.has_dynamic_stack,
            lds: function.info.lds_size,
            occupancy: occupancy(function, sgprs, vgprs),
        }
    }
}

/// One for each function. Before allocation, it counts only what has an encoding or a number.
pub fn summaries(functions: &[Function]) -> Vec<Summary> {
    let summary = |(function, resources): (&Function, Resources)| {
        let size = |encoder| Layout::new(&encoder, function, 0, 0).end();
        Summary::new(function, &resources, Encoder::new(&function.target).map_or(0, size))
    };
    functions.iter().zip(Resources::of(functions)).map(summary).collect()
}

/// Assembly that `llvm-mc` accepts. `show_encoding` adds each instruction's bytes in a comment.
pub fn assembly(functions: &[Function], show_encoding: bool) -> Result<String, Vec<Problem>> {
    with_program(functions, false, &|program| crate::assembly::write(program, show_encoding))
}

/// A relocatable ELF file.
pub fn object(functions: &[Function]) -> Result<Vec<u8>, Vec<Problem>> {
    with_program(functions, true, &elf::write)
}

pub(crate) struct Routine<'a> {
    pub symbol: String,
    pub layout: Layout<'a>,
    pub summary: Summary,
    pub descriptor: Option<Descriptor>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Home {
    ReadOnly,
    Writable,
    Zeroed,
    /// The linker or the runtime places it in LDS.
    Lds,
}

pub(crate) struct Variable<'a> {
    pub symbol: String,
    pub global: &'a IrGlobal,
    pub home: Home,
    pub value: InitialValue,
}

pub(crate) struct Program<'a> {
    pub encoder: &'a Encoder,
    pub ir: &'a IrModule,
    pub routines: Vec<Routine<'a>>,
    pub variables: Vec<Variable<'a>>,
}

impl Program<'_> {
    pub fn keywords(&self, symbol: &str) -> Option<&Keywords> {
        let of_function = || self.ir.function(symbol).map(|function| &function.keywords);
        self.ir.global(symbol).map(|global| &global.keywords).or_else(of_function)
    }

    /// The triple and the GPU, with the features that were chosen and that code must agree on.
    pub fn target_id(&self) -> String {
        let target = &self.encoder.target;
        let mut id = format!("amdgcn-amd-amdhsa--{}", self.encoder.gpu.name);
        for (support, setting) in
            [(feature::SRAMECC_SUPPORT, feature::SRAMECC), (feature::XNACK_SUPPORT, feature::XNACK)]
        {
            if let Some(on) = target.choice(setting).filter(|_| target.has(support)) {
                id += &format!(":{setting}{}", if on { '+' } else { '-' });
            }
        }
        id
    }

    /// The symbols that are used and not defined, in order of first use.
    pub fn undefined_symbols(&self) -> Vec<&str> {
        let defined = self
            .routines
            .iter()
            .map(|routine| &routine.symbol)
            .chain(self.variables.iter().map(|variable| &variable.symbol));
        let mut seen: FxHashSet<&str> = defined.map(String::as_str).collect();
        let in_code = self
            .routines
            .iter()
            .flat_map(|routine| &routine.layout.relocations)
            .map(|relocation| &*relocation.symbol);
        let in_data = self
            .variables
            .iter()
            .flat_map(|variable| &variable.value.pointers)
            .map(|pointer| &*pointer.symbol);
        in_code.chain(in_data).filter(|symbol| seen.insert(symbol)).collect()
    }

    /// Instruction prefetch reads past the last function, so that is padded: to this alignment,
    /// and then with so many copies of this word.
    pub fn code_end(&self) -> Option<(u64, usize, u32)> {
        let target: &Target = &self.encoder.target;
        let line = if target.generation() >= Generation::Gfx11 { 128 } else { 64 };
        match target.os() {
            Os::AmdHsa | Os::AmdPal if target.has(feature::GFX90A_INSTS) => {
                Some((line, 256, 0xbf80_0000))
            }
            Os::AmdHsa | Os::AmdPal if target.generation() >= Generation::Gfx10 => {
                Some((line, 3 * line as usize / 4, 0xbf9f_0000))
            }
            _ => None,
        }
    }
}

fn with_program<T>(
    functions: &[Function],
    needs_bytes: bool,
    write: &dyn Fn(&Program<'_>) -> T,
) -> Result<T, Vec<Problem>> {
    let whole = |index, code, message: String| {
        vec![(index, Diagnostic::error(code, Place::Whole, message))]
    };
    let first = functions
        .first()
        .ok_or_else(|| whole(0, "no-function", "there is no function to emit".into()))?;
    let encoder = |(index, function): (usize, &Function)| {
        let message = || format!("the encodings of {} are not known", function.target.gpu());
        Encoder::new(&function.target).ok_or_else(|| whole(index, "no-encoding", message()))
    };
    let encoders: Vec<Encoder> =
        functions.iter().enumerate().map(encoder).collect::<Result<_, _>>()?;

    let mut program = Program {
        encoder: &encoders[0],
        ir: &first.ir_module,
        routines: Vec::new(),
        variables: Vec::new(),
    };
    let (mut problems, mut free) = (Vec::new(), 0);
    let all_resources = Resources::of(functions);
    let place = |(function, number): (&Function, u64)| (function.ir.position as u64) << 32 | number;
    let mut order: Vec<u64> = functions.iter().zip(0..).map(place).collect();
    order.put_in_order();
    for number in order.into_iter().map(|key| key as u32 as usize) {
        let (function, resources) = (&functions[number], all_resources[number]);
        let mut layout = Layout::new(&encoders[number], function, number, free);
        let of_bytes = layout.object_problems.drain(..).filter(|_| needs_bytes);
        problems.extend(layout.problems.drain(..).chain(of_bytes).map(|problem| (number, problem)));
        let size = layout.bytes.len() as u64;
        free = layout.end();
        program.routines.push(Routine {
            symbol: symbol_name(function, &function.name),
            layout,
            summary: Summary::new(function, &resources, size),
            descriptor: Descriptor::of(function, &resources, size),
        });
    }
    for (global, value) in first.ir_module.globals.iter().zip(first.ir_module.initial_values()) {
        match variable(first, global, value) {
            Ok(variable) => program.variables.extend(variable),
            Err(message) => problems.extend(whole(0, "initial-value", message)),
        }
    }
    if problems.is_empty() { Ok(write(&program)) } else { Err(problems) }
}

/// `None` for what this module does not define.
fn variable<'a>(
    first: &Function,
    global: &'a IrGlobal,
    value: Option<InitialValue>,
) -> Result<Option<Variable<'a>>, String> {
    let has = |keyword| global.keywords.has(keyword);
    let is_elsewhere =
        ["external", "extern_weak", "available_externally", "appending", "alias", "ifunc"]
            .into_iter()
            .any(has);
    let is_lds = global.address_space == address_space::LOCAL;
    // Under HSA and PAL the compiler has given each LDS variable its address.
    let is_placed = matches!(first.target.os(), Os::AmdHsa | Os::AmdPal);
    if is_lds && is_placed || !is_lds && is_elsewhere {
        return Ok(None);
    }
    if global.size > u32::MAX.into() {
        return Err(format!("`@{}` is larger than 4 GiB", global.name));
    }
    let mut value = match is_lds {
        true => InitialValue::default(),
        false => value.ok_or_else(|| {
            format!("the initial value of `@{}` is too large or not understood", global.name)
        })?,
    };
    for pointer in &mut value.pointers {
        pointer.symbol = symbol_name(first, &pointer.symbol);
    }
    let home = match value.pointers.is_empty() {
        _ if is_lds => Home::Lds,
        true if has("constant")
            && (global.size <= MAX_BLANK_CONSTANT || !value.bytes.is_empty()) =>
        {
            Home::ReadOnly
        }
        true if value.bytes.iter().all(|&byte| byte == 0) => Home::Zeroed,
        _ => Home::Writable,
    };
    Ok(Some(Variable { symbol: symbol_name(first, &global.name), global, home, value }))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binding {
    Local,
    Global,
    Weak,
}

impl Binding {
    pub fn of(keywords: &Keywords) -> Self {
        let is_weak = ["weak", "weak_odr", "linkonce", "linkonce_odr", "extern_weak", "common"]
            .into_iter()
            .any(|word| keywords.has(word));
        match (keywords.is_local(), is_weak) {
            (true, _) => Self::Local,
            (_, true) => Self::Weak,
            _ => Self::Global,
        }
    }
}

/// The directive, and its number in ELF.
pub(crate) fn visibility(keywords: &Keywords) -> Option<(&'static str, u8)> {
    [("hidden", 2), ("protected", 3)].into_iter().find(|(word, _)| keywords.has(word))
}

impl Routine<'_> {
    pub fn keywords(&self) -> &Keywords {
        &self.layout.lowering.function.ir.keywords
    }

    /// A descriptor reaches its kernel by a distance that the linker must be able to fix.
    pub fn visibility(&self) -> Option<(&'static str, u8)> {
        let must_bind_here = self.descriptor.is_some() && !self.keywords().is_local();
        visibility(self.keywords()).or(must_bind_here.then_some(("protected", 3)))
    }
}

impl Variable<'_> {
    pub fn alignment(&self) -> u64 {
        self.global.alignment.clamp(1, MAX_ALIGNMENT).next_power_of_two()
    }
}
