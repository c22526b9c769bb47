//! A module's functions and variables, placed and ready to be written as assembly or as ELF.

use crate::pal::Pipeline;
use crate::resources::Resources;
use crate::routine::Routine;
use crate::settings::{Settings, is_started_outside};
use crate::variables::{self, Alias, Home, Name, Variable};
use crate::{identity, mesa, metadata, preload};
use rustc_hash::FxHashSet;
use wavemir_isa::{Generation, Os, feature};
use wavemir_mc::elf::{Content, Section, Sections};
use wavemir_mc::{Encoder, Identity, Node};
use wavemir_mir::ir::{IrModule, Linkage, Visibility};
use wavemir_mir::{Code, Diagnostic, Function, Place, address_space};

/// The place of `.text` among the sections.
pub(crate) const TEXT: usize = 0;
const MAX_STORED_BYTES: u64 = 128 << 20;

/// A diagnostic, and the index of the function that it is about.
pub type Problem = (usize, Diagnostic);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Output {
    Text,
    Bytes,
}

pub(crate) struct Program<'a> {
    pub ir: &'a IrModule,
    pub identity: Identity,
    pub sections: Sections,
    /// In the order of the file, which in llc's own has callees first.
    pub routines: Vec<Routine<'a>>,
    pub variables: Vec<Variable>,
    pub aliases: Vec<Alias>,
    /// For HSA and PAL.
    pub metadata: Option<Node>,
}

fn of_module(code: Code, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(code, Place::Whole, message)
}

/// Gives every value, or every problem.
fn each<T>(results: impl Iterator<Item = Result<T, Diagnostic>>) -> Result<Vec<T>, Vec<Problem>> {
    let (mut values, mut problems) = (Vec::new(), Vec::new());
    for (index, result) in results.enumerate() {
        match result {
            Ok(value) => values.push(value),
            Err(problem) => problems.push((index, problem)),
        }
    }
    if problems.is_empty() { Ok(values) } else { Err(problems) }
}

pub(crate) fn with_program<T>(
    functions: &[Function],
    output: Output,
    write: &dyn Fn(&Program<'_>) -> T,
) -> Result<T, Vec<Problem>> {
    let whole = |problem| vec![(0, problem)];
    let first = functions.first();
    let first =
        first.ok_or_else(|| whole(of_module(Code::NoFunction, "there is no function to emit")))?;
    if let Some(item) = first.ir_module.unread.first() {
        return Err(whole(of_module(Code::IrSyntax, item.to_string())));
    }
    let encoders = each(functions.iter().map(|function| {
        let message = || format!("the encodings of {} are not known", function.target.gpu());
        Encoder::new(&function.target).ok_or_else(|| of_module(Code::NoEncoding, message()))
    }))?;
    let identity = identity::of(functions, &encoders[0]);
    // Other assembly does not say what it is for.
    if output == Output::Bytes || identity.os() == Os::AmdHsa {
        each(
            functions
                .iter()
                .zip(&encoders)
                .map(|(f, encoder)| identity::admits(&identity, f, encoder)),
        )?;
    }

    let resources = Resources::of(functions);
    let functions = each(functions.iter().map(preload::with_prologue))?;
    let mut sections = Sections::default();
    sections.add(Section::usual(Content::Code));
    let routines = each(functions.iter().enumerate().map(|(number, function)| {
        let settings = Settings::new(function, resources[number], identity.xnack.may_be_on());
        Routine::new(settings, &encoders[number], number, &identity, &mut sections)
    }))?;
    let mut problems = Vec::new();
    for (number, Routine { layout, .. }) in routines.iter().enumerate() {
        let of_bytes = layout.object_problems.iter().filter(|_| output == Output::Bytes);
        problems.extend(layout.problems.iter().chain(of_bytes).map(|one| (number, one.clone())));
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    let program = Program::new(&first.ir_module, identity, sections, routines).map_err(whole)?;
    if output == Output::Bytes {
        program.check_bytes().map_err(whole)?;
    }
    Ok(write(&program))
}

impl<'a> Program<'a> {
    fn new(
        ir: &'a IrModule,
        identity: Identity,
        mut sections: Sections,
        routines: Vec<Routine<'a>>,
    ) -> Result<Self, Diagnostic> {
        let variables = variables::variables(ir, identity.os(), &mut sections)?;
        let aliases = ir.aliases.iter().map(|alias| variables::alias(ir, alias));
        let mut aliases = aliases.collect::<Result<Vec<_>, _>>()?;
        aliases.extend(routines.iter().filter_map(Routine::dynamic_vgpr_alias));
        let metadata = match identity.os() {
            Os::AmdHsa => {
                let kernels = routines.iter().filter_map(|routine| routine.kernel.as_ref());
                Some(metadata::module(ir, &identity, kernels.map(|k| k.metadata.clone()).collect()))
            }
            Os::AmdPal => {
                let mut pipeline =
                    Pipeline::new(ir).map_err(|why| of_module(Code::PalMetadata, why))?;
                let all = routines.iter().map(|routine| &routine.settings);
                all.filter(|one| is_started_outside(one.function))
                    .for_each(|one| pipeline.add(one));
                Some(pipeline.finish())
            }
            Os::Mesa3d | Os::Unknown => None,
        };
        let program = Self { ir, identity, sections, routines, variables, aliases, metadata };
        program.check_symbols()?;
        Ok(program)
    }

    fn check_symbols(&self) -> Result<(), Diagnostic> {
        let refuse = |message| Err(of_module(Code::UnsupportedSymbol, message));
        let mut seen = FxHashSet::default();
        let kernels = self.routines.iter().filter(|routine| routine.kernel.is_some());
        let descriptors = kernels.map(|routine| format!("{}.kd", routine.name.text));
        for name in self.defined_symbols().map(String::from).chain(descriptors) {
            if let Some(twice) = seen.replace(name) {
                return refuse(format!("the symbol `{twice}` is defined twice"));
            }
        }
        let in_sections =
            self.variables.iter().filter(|one| matches!(one.home, Home::Section { .. }));
        let bases = in_sections.filter_map(|variable| variable.name.as_ref());
        let bases = bases.chain(self.routines.iter().map(|routine| &routine.name));
        let bases: FxHashSet<&str> = bases.map(|name| &*name.text).collect();
        match self.aliases.iter().find(|alias| !bases.contains(&*alias.base)) {
            Some(Alias { name, base, .. }) => refuse(format!(
                "`@{}` is an alias of `@{base}`, which has no place here",
                name.text
            )),
            None => Ok(()),
        }
    }

    /// What only an object file cannot hold.
    fn check_bytes(&self) -> Result<(), Diagnostic> {
        if self.sections.stored_size() > MAX_STORED_BYTES {
            let message = format!("the object would pass {} MiB", MAX_STORED_BYTES >> 20);
            return Err(of_module(Code::InitialValue, message));
        }
        let groups = self.sections.list.iter().filter_map(|section| section.group.as_deref());
        let sections = self.sections.list.iter().map(|section| &*section.name);
        let undefined = self.undefined_symbols();
        let symbols = self.defined_symbols().chain(undefined.iter().map(|name| &*name.text));
        match symbols.chain(sections).chain(groups).find(|name| name.contains(['\0', '\u{fffd}'])) {
            Some(name) => {
                Err(of_module(Code::UnsupportedSymbol, format!("{name:?} is no valid name")))
            }
            None => Ok(()),
        }
    }

    fn defined_symbols(&self) -> impl Iterator<Item = &str> {
        (self.routines.iter().map(|routine| &routine.name))
            .chain(self.variables.iter().filter_map(|variable| variable.name.as_ref()))
            .chain(self.aliases.iter().map(|alias| &alias.name))
            .map(|name| &*name.text)
    }

    /// Those that are used, in order of first use, and those that are declared hidden or weak.
    pub fn undefined_symbols(&self) -> Vec<Name> {
        let ir = self.ir;
        let mut seen: FxHashSet<&str> = self.defined_symbols().collect();
        let in_code = self.routines.iter().flat_map(|routine| &routine.layout.relocations);
        let in_data = self.variables.iter().flat_map(|variable| &variable.value.pointers);
        let used = in_code.map(|one| &*one.symbol).chain(in_data.map(|one| &*one.symbol));
        let functions = ir.functions.iter().filter(|(_, function)| !function.is_definition);
        let globals = (ir.globals.iter())
            .filter(|one| one.initializer.is_none() && one.address_space != address_space::LOCAL);
        let declared = functions.map(|(name, _)| &**name).chain(globals.map(|one| &*one.name));
        let marked = declared.filter(|name| {
            let Name { linkage, visibility, .. } = Name::of(ir, name);
            linkage == Linkage::ExternWeak || visibility != Visibility::Default
        });
        let undefined = used.chain(marked).filter(|symbol| seen.insert(symbol));
        undefined.map(|symbol| Name { text: symbol.into(), ..Name::of(ir, symbol) }).collect()
    }

    /// The words of `.AMDGPU.config` for a function, where the loader reads that.
    pub fn config(&self, routine: &Routine<'_>) -> Option<Vec<u32>> {
        matches!(self.identity.os(), Os::Mesa3d | Os::Unknown)
            .then(|| mesa::config(&routine.settings))
    }

    /// Instruction prefetch reads past the last function, so `.text` is padded: to this alignment,
    /// and then with so many copies of this word.
    pub fn code_end(&self) -> Option<(u64, usize, u32)> {
        let target = &self.identity.target;
        let line = if target.generation() >= Generation::Gfx11 { 128 } else { 64 };
        match target.os() {
            _ if self.sections.sizes[TEXT] == 0 => None,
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
