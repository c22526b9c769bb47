//! Directives that define symbols, or say what they are.

use super::sections::place_of;
use super::state::{Outcome, State, expect_end};
use super::symbols::{Id, Meaning, Place, Step};
use crate::elf::{SHN_AMDGPU_LDS, STT_AMDGPU_HSA_KERNEL, Section};
use crate::lexer::{SyntaxError, Token, Tokens};
use object::elf::*;
use std::ops::Range;

/// `None` if the directive is not one of these.
pub(super) fn directive(state: &mut State, name: &str, tokens: &mut Tokens) -> Option<Outcome> {
    Some(match name {
        ".globl" | ".global" => mark(state, ".globl", tokens, Some(STB_GLOBAL), None),
        ".weak" => mark(state, name, tokens, Some(STB_WEAK), None),
        ".local" => mark(state, name, tokens, Some(STB_LOCAL), None),
        ".hidden" => mark(state, name, tokens, None, Some(STV_HIDDEN)),
        ".protected" => mark(state, name, tokens, None, Some(STV_PROTECTED)),
        ".internal" => mark(state, name, tokens, None, Some(STV_INTERNAL)),
        ".set" | ".equ" | ".equiv" => assignment(state, name, tokens),
        ".type" => kind(state, tokens),
        ".size" => size(state, tokens),
        ".comm" | ".lcomm" | ".amdgpu_lds" => common(state, name, tokens),
        ".amdgpu_hsa_kernel" => mesa_kernel(state, tokens),
        _ => return None,
    })
}

fn mark(
    state: &mut State,
    name: &str,
    tokens: &mut Tokens,
    binding: Option<u8>,
    visibility: Option<u8>,
) -> Outcome {
    loop {
        let id = state.symbol(tokens)?;
        let entry = &mut state.symbols.entries[id];
        entry.binding = binding.or(entry.binding);
        entry.visibility = visibility.unwrap_or(entry.visibility);
        state.say(format_args!("\t{name}\t{}", state.name_of(id)));
        if !tokens.eat(",") {
            return expect_end(tokens);
        }
    }
}

/// `keyword` is a directive, or `=`.
pub(super) fn assignment(state: &mut State, keyword: &str, tokens: &mut Tokens) -> Outcome {
    let span = tokens.span();
    let id = state.symbol(tokens)?;
    tokens.expect(if keyword == "=" { "=" } else { "," })?;
    let (term, formula, _) = state.expression(tokens)?;
    expect_end(tokens)?;
    let is_variable =
        matches!(state.symbols.entries[id].meaning, Meaning::Number(_) | Meaning::Formula(_));
    if !is_variable || keyword == ".equiv" {
        state.check_undefined(id, span.clone())?;
    }
    if state.echo.is_some() {
        let name = state.name_of(id);
        state.say(format_args!(".set {name}, {term}"));
        if keyword != "=" {
            state.say(format_args!("\t.no_dead_strip\t{name}"));
        }
    }
    let meaning = term.number().map_or(Meaning::Formula(formula), Meaning::Number);
    state.symbols.assign(id, meaning, state.in_text(span));
    Ok(())
}

fn kind(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let id = state.symbol(tokens)?;
    tokens.eat(",");
    let _ = tokens.eat("@") || tokens.eat("%") || tokens.eat("#");
    let (Token::Name(written) | Token::Quoted(written)) = tokens.peek() else {
        return Err(tokens.error("expected `@function`, `@object` or `@notype`"));
    };
    let (kind, name) = match written {
        "function" | "STT_FUNC" => (STT_FUNC, "function"),
        "object" | "STT_OBJECT" => (STT_OBJECT, "object"),
        "notype" | "STT_NOTYPE" => (STT_NOTYPE, "notype"),
        _ => return Err(tokens.error(format!("a symbol of the type `{written}` is not supported"))),
    };
    tokens.advance();
    expect_end(tokens)?;
    let entry = &mut state.symbols.entries[id];
    entry.kind = entry.kind.max(kind);
    state.say(format_args!("\t.type\t{},@{name}", state.name_of(id)));
    Ok(())
}

fn size(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let id = state.symbol(tokens)?;
    tokens.expect(",")?;
    let (term, formula, _) = state.expression(tokens)?;
    expect_end(tokens)?;
    state.symbols.entries[id].size = Some(formula);
    state.say(format_args!("\t.size\t{}, {term}", state.name_of(id)));
    Ok(())
}

fn mesa_kernel(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let id = state.symbol(tokens)?;
    expect_end(tokens)?;
    state.symbols.entries[id].kind = STT_AMDGPU_HSA_KERNEL;
    for counter in state.register_counters {
        state.symbols.entries[counter].meaning = Meaning::Number(0);
    }
    state.say(format_args!("\t.amdgpu_hsa_kernel {}\n", state.name_of(id)));
    Ok(())
}

fn common(state: &mut State, keyword: &str, tokens: &mut Tokens) -> Outcome {
    let (span, is_lds) = (tokens.span(), keyword == ".amdgpu_lds");
    let id = state.symbol(tokens)?;
    tokens.expect(",")?;
    let size = state.number(tokens, 0, u32::MAX.into())?;
    let start = tokens.span().start;
    // That of LDS counts bytes, and the others bits.
    let alignment: u64 = match (tokens.eat(","), is_lds) {
        (true, true) => state.number(tokens, 1, 1 << 30)? as u64,
        (true, false) => 1 << state.number(tokens, 0, 31)?,
        (false, _) => {
            if is_lds {
                4
            } else {
                1
            }
        }
    };
    if !alignment.is_power_of_two() {
        return Err(SyntaxError::new(
            tokens.span_from(start),
            "an alignment must be a power of two",
        ));
    }
    expect_end(tokens)?;
    state.check_undefined(id, span.clone())?;
    let name = state.name_of(id);
    match keyword {
        ".amdgpu_lds" => state.say(format_args!("\t.amdgpu_lds {name}, {size}, {alignment}")),
        ".lcomm" if alignment == 1 => state.say(format_args!("\t.lcomm\t{name},{size}")),
        _ => state.say(format_args!("\t{keyword}\t{name},{size},{}", alignment.ilog2())),
    }
    let entry = &mut state.symbols.entries[id];
    (entry.kind, entry.size) = (STT_OBJECT, Some(vec![Step::Number(size)]));
    if keyword == ".lcomm" || !is_lds && entry.binding == Some(STB_LOCAL) {
        place_in_bss(state, id, size as u64, alignment, span);
    } else {
        let section = if is_lds { SHN_AMDGPU_LDS } else { SHN_COMMON };
        state.symbols.assign(id, Meaning::Common { section, alignment }, state.in_text(span));
    }
    Ok(())
}

fn place_in_bss(state: &mut State, id: Id, size: u64, alignment: u64, span: Range<usize>) {
    // A section of this name may have been declared to hold bytes.
    let mut section = place_of(state, Section::by_name(".bss"), None);
    if state.sections[section].section.kind != SHT_NOBITS {
        section = place_of(state, Section::by_name(".bss"), Some(-1));
    }
    let filled = &mut state.sections[section];
    let offset = filled.size.next_multiple_of(alignment);
    (filled.size, filled.alignment) = (offset + size, filled.alignment.max(alignment));
    state.symbols.assign(id, Meaning::Label(Place { section, offset }), state.in_text(span));
}
