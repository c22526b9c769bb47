//! The variables and aliases of the IR module, each in its place.

use crate::lower::symbol_name;
use crate::sections::section_of;
use object::elf::{SHF_ALLOC, SHF_WRITE, SHT_FINI_ARRAY, SHT_INIT_ARRAY, SHT_NOBITS};
use wavemir_isa::Os;
use wavemir_mc::elf::{Content, Section, Sections};
use wavemir_mir::ir::{
    Constant, InitialPointer, InitialValue, IrAlias, IrGlobal, IrModule, IrType, Linkage,
    TypeLayout, Typed, Visibility,
};
use wavemir_mir::{Code, Diagnostic, Place, address_space};

const DEFAULT_PRIORITY: u64 = 65535;
const MAX_SIZE: u64 = 1 << 32;

type Result<T = ()> = std::result::Result<T, Diagnostic>;

/// A symbol as other files see it.
#[derive(Clone)]
pub(crate) struct Name {
    pub text: String,
    pub linkage: Linkage,
    pub visibility: Visibility,
}

impl Name {
    pub fn of(ir: &IrModule, name: &str) -> Self {
        let stated = ir.placement(name).map(|placement| (placement.linkage, placement.visibility));
        let (linkage, visibility) = stated.unwrap_or_default();
        Self { text: symbol_name(ir, name), linkage, visibility }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Home {
    Section {
        section: usize,
        address: u64,
    },
    /// The linker places it.
    Common,
    /// The linker or the runtime places it in LDS.
    Lds,
}

pub(crate) struct Variable {
    /// `None` for an entry in a table of constructors.
    pub name: Option<Name>,
    pub home: Home,
    pub size: u64,
    pub alignment: u64,
    pub value: InitialValue,
}

pub(crate) struct Alias {
    pub name: Name,
    /// The function or the variable behind it.
    pub base: String,
    pub offset: i64,
    pub is_function: bool,
    /// `None` takes that of the base.
    pub size: Option<u64>,
}

fn refusal(code: Code, name: &str, what: &str) -> Diagnostic {
    Diagnostic::error(code, Place::Whole, format!("`@{name}` {what}"))
}

fn bad_value(name: &str, what: &str) -> Diagnostic {
    Diagnostic::error(
        Code::InitialValue,
        Place::Whole,
        format!("the initial value of `@{name}` {what}"),
    )
}

/// What the module defines, in its order.
pub(crate) fn variables(ir: &IrModule, os: Os, sections: &mut Sections) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for (global, value) in ir.globals.iter().zip(ir.initial_values()) {
        let (name, placement) = (&*global.name, &global.placement);
        let is_elsewhere = global.initializer.is_none()
            || placement.linkage == Linkage::AvailableExternally
            || placement.section.as_deref() == Some("llvm.metadata");
        match name {
            _ if global.address_space == address_space::LOCAL => {
                variables.extend(in_lds(ir, global, os)?)
            }
            _ if is_elsewhere => {}
            "llvm.used" | "llvm.compiler.used" => {}
            "llvm.global_ctors" | "llvm.global_dtors" => {
                variables.extend(constructors(ir, global, sections)?)
            }
            _ if placement.linkage == Linkage::Appending => {
                return Err(refusal(Code::UnsupportedSymbol, name, "has `appending` linkage"));
            }
            _ => {
                let value = value.map_err(|what| bad_value(name, &what))?;
                variables.push(in_memory(ir, global, value, sections)?);
            }
        }
    }
    Ok(variables)
}

fn layout(ir: &IrModule, global: &IrGlobal) -> Result<TypeLayout> {
    let refuse = |what| Err(refusal(Code::InitialValue, &global.name, what));
    match ir.types.layout(&global.ty) {
        None => refuse("has a type whose size is not known"),
        Some(layout) if layout.size.max(global.placement.alignment.unwrap_or(1)) > MAX_SIZE => {
            refuse("is larger than 4 GiB")
        }
        Some(layout) => Ok(layout),
    }
}

/// `None` under HSA and PAL, where the compiler has given each its address.
fn in_lds(ir: &IrModule, global: &IrGlobal, os: Os) -> Result<Option<Variable>> {
    if global.initializer.as_ref().is_some_and(|typed| typed.value != Constant::Undefined) {
        return Err(refusal(
            Code::InitialValue,
            &global.name,
            "is in LDS, and so cannot have a value",
        ));
    }
    if matches!(os, Os::AmdHsa | Os::AmdPal) {
        return Ok(None);
    }
    Ok(Some(Variable {
        name: Some(Name::of(ir, &global.name)),
        home: Home::Lds,
        size: layout(ir, global)?.size,
        alignment: global.placement.alignment.unwrap_or(4),
        value: InitialValue::default(),
    }))
}

fn in_memory(
    ir: &IrModule,
    global: &IrGlobal,
    mut value: InitialValue,
    sections: &mut Sections,
) -> Result<Variable> {
    let (name, layout) = (Name::of(ir, &global.name), layout(ir, global)?);
    let alignment = alignment(global, layout);
    for pointer in &mut value.pointers {
        pointer.symbol = symbol_name(ir, &pointer.symbol);
    }
    let content = content(ir, global, &value, layout.size, alignment);
    let section = section_of(&name.text, &global.placement, content, ir)
        .map_err(|what| refusal(Code::UnsupportedSymbol, &global.name, &what))?;
    if section.kind == SHT_NOBITS {
        if !is_blank(&value) {
            return Err(bad_value(&global.name, "is not 0, as its section needs"));
        }
        value = InitialValue::default();
    }
    let is_common = name.linkage == Linkage::Common;
    let needs_a_byte =
        is_common || name.linkage.is_local() && section == Section::usual(Content::Zeroed);
    let size = layout.size.max(needs_a_byte.into());
    let home = if is_common {
        Home::Common
    } else {
        let section = sections.add(section);
        Home::Section { section, address: sections.reserve(section, size, alignment) }
    };
    Ok(Variable { name: Some(name), home, size, alignment, value })
}

fn alignment(global: &IrGlobal, layout: TypeLayout) -> u64 {
    match global.placement.alignment {
        Some(stated) if global.placement.section.is_some() => stated,
        Some(stated) => stated.max(layout.alignment),
        None if layout.size > 16 => layout.preferred_alignment.max(16),
        None => layout.preferred_alignment,
    }
}

fn is_blank(value: &InitialValue) -> bool {
    value.pointers.is_empty() && value.bytes.iter().all(|&byte| byte == 0)
}

fn content(
    ir: &IrModule,
    global: &IrGlobal,
    value: &InitialValue,
    size: u64,
    alignment: u64,
) -> Content {
    match global.is_constant {
        false if is_blank(value) && global.placement.section.is_none() => Content::Zeroed,
        false => Content::Writable,
        true if !value.pointers.is_empty() => Content::Relocated,
        true if !global.placement.may_be_merged => Content::ReadOnly,
        true => match string_width(ir, global, value) {
            Some(width) => Content::String { width, alignment },
            None if matches!(size, 4 | 8 | 16 | 32) => Content::Mergeable(size),
            None => Content::ReadOnly,
        },
    }
}

/// The size of a character, if the variable is a string whose only 0 is its last.
fn string_width(ir: &IrModule, global: &IrGlobal, value: &InitialValue) -> Option<u64> {
    let IrType::Array(count, element) = ir.types.resolve(&global.ty) else { return None };
    let IrType::Integer(bits @ (8 | 16 | 32)) = **element else { return None };
    let mut characters = value.bytes.chunks(bits as usize / 8);
    let first_zero = match global.initializer.as_ref()?.value {
        Constant::Zero => 0,
        _ => characters.position(|character| character.iter().all(|&byte| byte == 0))?,
    };
    (first_zero as u64 + 1 == *count).then_some(u64::from(bits) / 8)
}

/// A pointer for each, in the section of its priority, which the linker sorts by.
fn constructors(
    ir: &IrModule,
    global: &IrGlobal,
    sections: &mut Sections,
) -> Result<Vec<Variable>> {
    let (family, kind) = match &*global.name {
        "llvm.global_ctors" => (".init_array", SHT_INIT_ARRAY),
        _ => (".fini_array", SHT_FINI_ARRAY),
    };
    let mut entries = Vec::new();
    for entry in global.initializer.iter().flat_map(members) {
        let [priority, function, key] = members(entry) else { break };
        let address = ir.address(function).map_err(|what| bad_value(&global.name, &what))?;
        let Some(symbol) = address.symbol else { break };
        let priority = priority.unsigned().unwrap_or(DEFAULT_PRIORITY).min(DEFAULT_PRIORITY);
        entries.push((priority, symbol, address.offset, key.symbol()));
    }
    entries.sort_by_cached_key(|&(priority, ..)| priority);
    // An entry stays or goes with its key, so it belongs to the module that defines that.
    entries.retain(|&(.., key)| key.is_none_or(|key| is_defined(ir, key)));
    let place = |(priority, symbol, offset, key): (u64, &str, i64, Option<&str>)| {
        let suffix =
            if priority == DEFAULT_PRIORITY { String::new() } else { format!(".{priority}") };
        let section = Section::new(&format!("{family}{suffix}"), kind, SHF_ALLOC | SHF_WRITE);
        let section = sections.add(section.in_group(key.map(|key| symbol_name(ir, key))));
        let pointer = InitialPointer { at: 0, size: 8, symbol: symbol_name(ir, symbol), offset };
        let home = Home::Section { section, address: sections.reserve(section, 8, 8) };
        let value = InitialValue { bytes: vec![0; 8], pointers: vec![pointer] };
        Variable { name: None, home, size: 8, alignment: 8, value }
    };
    Ok(entries.into_iter().map(place).collect())
}

fn members(typed: &Typed) -> &[Typed] {
    match &typed.value {
        Constant::Members(members) => members,
        _ => &[],
    }
}

fn is_defined(ir: &IrModule, name: &str) -> bool {
    let has_body = ir.function(name).is_some_and(|function| function.is_definition)
        || ir.global(name).is_some_and(|global| global.initializer.is_some());
    has_body && Name::of(ir, name).linkage != Linkage::AvailableExternally
}

pub(crate) fn alias(ir: &IrModule, alias: &IrAlias) -> Result<Alias> {
    let refuse = |what: &str| refusal(Code::UnsupportedSymbol, &alias.name, what);
    if let Some(keyword) = &alias.placement.unmodelled {
        return Err(refuse(&format!("has `{keyword}`, which is not supported")));
    }
    let (base, offset) =
        ir.resolve(&alias.name).ok_or_else(|| refuse("is an alias of no symbol"))?;
    let is_function = matches!(alias.ty, IrType::Function(_)) || ir.function(base).is_some();
    // A private base has no entry in the table of symbols to take the size from.
    let base = Name::of(ir, base);
    let own_size = ir.types.layout(&alias.ty).map(|layout| layout.size);
    let size = own_size.filter(|_| base.linkage == Linkage::Private);
    Ok(Alias { name: Name::of(ir, &alias.name), base: base.text, offset, is_function, size })
}
