//! Directives that choose the section.

use super::state::{Outcome, State, expect_end, string};
use crate::elf::{Filled, Section};
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::symbol::unescaped;
use object::elf::*;

/// `None` if the directive is not one of these.
pub(super) fn directive(state: &mut State, name: &str, tokens: &mut Tokens) -> Option<Outcome> {
    Some(match name {
        ".text" | ".data" | ".bss" | ".rodata" | ".data.rel" | ".data.rel.ro" => {
            expect_end(tokens).map(|()| enter(state, Section::by_name(name), None))
        }
        ".section" => section(state, tokens),
        ".pushsection" => {
            let saved = [Some((state.current, state.switch.clone())), state.previous.clone()];
            section(state, tokens).map(|()| state.pushed.push(saved))
        }
        ".popsection" | ".previous" => go_back(state, name, tokens),
        _ => return None,
    })
}

fn go_back(state: &mut State, name: &str, tokens: &Tokens) -> Outcome {
    expect_end(tokens)?;
    let left = Some((state.current, state.switch.clone()));
    let saved =
        if name == ".previous" { Some([state.previous.clone(), left]) } else { state.pushed.pop() };
    let Some([Some((section, switch)), previous]) = saved else {
        return Err(SyntaxError::new(tokens.span_from(0), "there is no section to go back to"));
    };
    switch_to(state, section, switch);
    state.previous = previous;
    state.say(format_args!(""));
    Ok(())
}

fn switch_to(state: &mut State, section: Option<usize>, switch: String) {
    if switch != state.switch || !state.has_switched {
        state.say(format_args!("\t{switch}"));
    }
    state.has_switched = true;
    state.previous = Some((state.current, std::mem::replace(&mut state.switch, switch)));
    state.current = section;
}

/// The place of a section. Its first mention settles its kind.
pub(super) fn place_of(state: &mut State, section: Section, unique: Option<i64>) -> usize {
    let key = (section.name.clone(), section.group.clone(), unique);
    *state.section_places.entry(key).or_insert_with(|| {
        state.sections.push(Filled::new(section, 0));
        state.sections.len() - 1
    })
}

fn enter(state: &mut State, section: Section, unique: Option<i64>) {
    if section.name.starts_with(".debug_") {
        return switch_to(state, None, section.directive(unique));
    }
    let place = place_of(state, section, unique);
    switch_to(state, Some(place), state.sections[place].section.directive(unique));
}

/// It may hold marks, as `.note.GNU-stack` does.
fn name(tokens: &mut Tokens) -> Outcome<String> {
    let span = tokens.span();
    let name = match tokens.peek() {
        Token::Quoted(name) => {
            tokens.advance();
            unescaped(name)
        }
        _ => {
            let mut end = span.start;
            while !tokens.is_at_end() && !tokens.is_at(",") && tokens.span().start == end {
                end = tokens.span().end;
                tokens.advance();
            }
            tokens.text_of(span.start..end).into()
        }
    };
    if name.is_empty() || name.contains('\0') {
        Err(SyntaxError::new(span, "expected a name"))
    } else {
        Ok(name)
    }
}

fn flags(tokens: &mut Tokens) -> Outcome<u32> {
    let (span, mut flags) = (tokens.span(), 0);
    // LLVM wrote `#alloc, #write` until release 16.
    while tokens.eat("#") {
        flags |= match tokens.advance() {
            Token::Name("alloc") => SHF_ALLOC,
            Token::Name("write") => SHF_WRITE,
            Token::Name("execinstr") => SHF_EXECINSTR,
            _ => {
                return Err(SyntaxError::new(
                    tokens.span_from(span.start),
                    "this flag of a section is not supported",
                ));
            }
        };
        if !tokens.eat(",") {
            return Ok(flags);
        }
    }
    for letter in string(tokens)?.into_iter().map(char::from) {
        let unknown = || {
            SyntaxError::new(
                span.clone(),
                format!("the flag `{letter}` of a section is not supported"),
            )
        };
        flags |= Section::FLAG_LETTERS.iter().find(|it| it.1 == letter).ok_or_else(unknown)?.0;
    }
    Ok(flags)
}

fn kind(tokens: &mut Tokens) -> Outcome<u32> {
    let span = tokens.span();
    let _ = tokens.eat("@") || tokens.eat("%");
    let kind = match tokens.advance() {
        Token::Name(name) | Token::Quoted(name) => {
            Section::KIND_NAMES.iter().find(|it| it.1 == name)
        }
        _ => None,
    };
    let unknown =
        || SyntaxError::new(tokens.span_from(span.start), "this kind of section is not supported");
    kind.map(|it| it.0).ok_or_else(unknown)
}

fn section(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let mut section = Section::by_name(&name(tokens)?);
    if tokens.eat(",") {
        section.flags |= flags(tokens)?;
        if tokens.eat(",") {
            section.kind = kind(tokens)?;
        }
    }
    if section.flags & SHF_MERGE != 0 {
        tokens.expect(",")?;
        section.entry_size = state.number(tokens, 1, u32::MAX.into())? as u64;
    }
    if section.flags & SHF_GROUP != 0 {
        tokens.expect(",")?;
        section.group = Some(name(tokens)?);
        if !(tokens.eat(",") && tokens.peek() == Token::Name("comdat")) {
            return Err(tokens.error("expected `comdat`, the only kind of group that is supported"));
        }
        tokens.advance();
    }
    let mut unique = None;
    if tokens.is_at(",") && tokens.peek_second() == Token::Name("unique") {
        tokens.advance();
        tokens.advance();
        tokens.expect(",")?;
        unique = Some(state.number(tokens, 0, u32::MAX.into())?);
    }
    expect_end(tokens)?;
    enter(state, section, unique);
    Ok(())
}
