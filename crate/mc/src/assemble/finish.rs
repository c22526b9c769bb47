//! At the end of the text: fills in what had to wait, and makes the image.

use super::data::fits;
use super::kernel::descriptor_bytes;
use super::state::{Fixup, FixupKind, State};
use super::symbols::{Base, Entry, Meaning, Step, Table, Value};
use crate::bits::low_bits;
use crate::elf::*;
use crate::symbol::Specifier;
use object::elf::*;

/// A branch over this many words misbehaves on gfx10.1.
pub const FAULTY_BRANCH_OFFSET: i64 = 0x3f;

/// Whether the text must be assembled again, with more branches padded.
pub(super) fn resolve(state: &mut State) -> bool {
    state.symbols.is_complete = true;
    // In order of definition, so that each finds the values of those before it.
    for id in 0..state.symbols.entries.len() {
        let (symbols, entry) = (&state.symbols, &state.symbols.entries[id]);
        let size = entry.size.as_ref().map_or(Ok(0), |size| symbols.number(size));
        let message = match symbols.value_of(id, 0).and(size) {
            Err(fault) if state.echo.is_none() => {
                format!("`{}` has no value or size: {}", entry.name, symbols.explain(fault))
            }
            _ if entry.is_unlisted
                && entry.is_used
                && matches!(entry.meaning, Meaning::Undefined) =>
            {
                "no label of this number follows".into()
            }
            _ => continue,
        };
        state.fail(entry.span.clone(), message);
    }
    for kernel in std::mem::take(&mut state.kernels) {
        match descriptor_bytes(state, &kernel) {
            Ok(Some(bytes)) => {
                state.sections[kernel.place.section].put(kernel.place.offset, &bytes, 1)
            }
            Ok(None) => {}
            Err(error) => state.fail(error.span, error.message),
        }
    }
    // As in llvm-mc, text is printed without regard to layout.
    if state.echo.is_some() {
        return false;
    }
    let padded = state.padded_branches.len();
    for (nth, fixup) in std::mem::take(&mut state.fixups).into_iter().enumerate() {
        if let Err(message) = apply(state, &fixup, nth) {
            state.fail(fixup.span, message);
        }
    }
    state.padded_branches.len() > padded
}

fn apply(state: &mut State, fixup: &Fixup, nth: usize) -> Result<(), String> {
    let (symbols, here) = (&state.symbols, fixup.place);
    let filled = &mut state.sections[here.section];
    if filled.section.kind == SHT_NOBITS {
        return Err(format!("`{}` can hold only zeros", filled.section.name));
    }
    let size = match fixup.kind {
        FixupKind::HeaderField(field) => {
            let value = symbols.number(&fixup.formula).map_err(|fault| symbols.explain(fault))?;
            field.set(&mut filled.bytes[here.offset as usize..], value as u64);
            let does_fit = value as u64 <= low_bits(field.bits);
            return if does_fit {
                Ok(())
            } else {
                Err(format!("{value} does not fit in {} bits", field.bits))
            };
        }
        FixupKind::Data { size } => size,
        FixupKind::Relative => 4,
        FixupKind::Branch { .. } => 2,
    };
    let value = symbols.evaluate(&fixup.formula).map_err(|fault| symbols.explain(fault))?;
    let (mut number, relocation) = settled(symbols, fixup, value, size)?;
    filled.relocations.extend(relocation);
    if let FixupKind::Branch { can_be_padded } = fixup.kind {
        if number % 4 != 0 {
            return Err(
                "a branch cannot reach a place that is no whole number of words away".into()
            );
        }
        number = number / 4 - 1;
        if i16::try_from(number).is_err() {
            return Err(format!("a branch cannot reach {number} words"));
        } else if can_be_padded && number == FAULTY_BRANCH_OFFSET {
            state.padded_branches.insert(nth);
        }
    } else if !fits(number, size) {
        return Err(format!("{number} does not fit in {} bits", 8 * size));
    }
    filled.put(here.offset, &number.to_le_bytes()[..size], 1);
    Ok(())
}

/// The number that goes into the bytes, and what is left to the linker.
fn settled(
    symbols: &Table,
    fixup: &Fixup,
    value: Value,
    size: usize,
) -> Result<(i64, Option<Relocation>), String> {
    let (here, is_branch) = (fixup.place, matches!(fixup.kind, FixupKind::Branch { .. }));
    let (mut is_relative, mut addend) =
        (!matches!(fixup.kind, FixupKind::Data { .. }), value.number);
    let distance_to = |base: Base| {
        let place = base
            .place
            .filter(|place| place.section == here.section && base.specifier == Specifier::None)?;
        Some(place.offset.wrapping_sub(here.offset) as i64)
    };
    if let Some(minus) = value.minus {
        let distance = distance_to(minus).filter(|_| !is_relative && value.plus.is_some());
        let name = &symbols.entries[minus.id].name;
        addend = addend
            .wrapping_sub(distance.ok_or_else(|| format!("`{name}` cannot be subtracted here"))?);
        is_relative = true;
    }
    let Some(base) = value.plus else {
        return if is_branch {
            Err("a branch needs a label, or a number that is known before it".into())
        } else {
            Ok((addend, None))
        };
    };
    let entry = &symbols.entries[base.id];
    if matches!(entry.meaning, Meaning::Undefined)
        && (is_branch || entry.is_unlisted || entry.name.starts_with(".L"))
    {
        return Err(format!("the label `{}` is not defined", entry.name));
    }
    let distance = distance_to(base).filter(|_| is_relative).map(|it| it.wrapping_add(addend));
    if let Some(distance) = distance.filter(|_| entry.binding.is_none_or(|it| it == STB_LOCAL)) {
        return Ok((distance, None));
    }
    let kind = match (base.specifier, size, is_relative) {
        _ if is_branch => R_AMDGPU_REL16,
        (_, ..4, _) => return Err(format!("{size} bytes cannot hold the address of a symbol")),
        (Specifier::None, 4, false) => R_AMDGPU_ABS32,
        (Specifier::None, 8, false) => R_AMDGPU_ABS64,
        (Specifier::None, 8, true) => R_AMDGPU_REL64,
        (specifier, ..) => relocation_kind(specifier),
    };
    let (target, addend) = match base.place.filter(|_| entry.is_unlisted) {
        Some(place) => (Target::Section(place.section), addend.wrapping_add_unsigned(place.offset)),
        None if entry.is_unlisted => return Err(format!("`{}` has no address", entry.name)),
        None => (Target::Symbol(entry.name.clone()), addend),
    };
    let kind = loader_kind(&entry.name).unwrap_or(kind);
    // A branch that the linker may redirect still holds its distance, for those who read the image.
    let number = if is_branch { distance.unwrap_or(0) } else { 0 };
    Ok((number, Some(Relocation { address: here.offset, target, kind, addend })))
}

pub(super) fn image(state: &mut State) -> Image {
    let symbols = &state.symbols;
    let listed = symbols.entries.iter().enumerate().filter(|(_, entry)| !entry.is_unlisted);
    Image {
        symbols: listed.filter_map(|(id, entry)| symbol(symbols, id, entry)).collect(),
        sections: std::mem::take(&mut state.sections),
        ..state.identity.empty_image()
    }
}

fn symbol(symbols: &Table, id: usize, entry: &Entry) -> Option<Symbol> {
    let is_declared =
        entry.binding.is_some() || entry.kind != STT_NOTYPE || entry.visibility != STV_DEFAULT;
    let mut is_optional =
        entry.name.starts_with(".L") && entry.binding.is_none_or(|it| it == STB_LOCAL);
    is_optional |= entry.binding.is_none()
        && matches!(entry.meaning, Meaning::Common { section: SHN_AMDGPU_LDS, .. });
    let (location, address, binding) = match (&entry.meaning, symbols.value_of(id, 0)) {
        (Meaning::Undefined, _) if !entry.is_used && !is_declared => return None,
        (Meaning::Undefined, _) => (Location::Special(SHN_UNDEF), 0, STB_GLOBAL),
        (&Meaning::Common { section, alignment }, _) => {
            (Location::Special(section), alignment, STB_GLOBAL)
        }
        (_, Ok(Value { plus: Some(Base { id: own, place: Some(place), .. }), .. }))
            if own == id =>
        {
            (Location::Section(place.section), place.offset, STB_LOCAL)
        }
        (_, value) => {
            // What is another name for something of the linker's is no symbol itself.
            let number = value.ok().and_then(Value::as_number);
            is_optional |= number.is_none();
            (Location::Special(SHN_ABS), number.unwrap_or(0) as u64, STB_LOCAL)
        }
    };
    // An alias is of the kind and the size of what it names.
    let named = match (&entry.meaning, location) {
        (Meaning::Formula(formula), Location::Section(_)) => match formula[0] {
            Step::Symbol(id, _) => &symbols.entries[id],
            _ => entry,
        },
        _ => entry,
    };
    let size = entry.size.as_ref().or(named.size.as_ref()).and_then(|it| symbols.number(it).ok());
    Some(Symbol {
        name: entry.name.clone(),
        kind: entry.kind.max(named.kind),
        binding: entry.binding.unwrap_or(binding),
        visibility: entry.visibility,
        is_optional,
        location,
        address,
        size: size.unwrap_or(0) as u64,
    })
}
