//! Directives that put data, or leave room.

use super::state::{ESCAPES, FixupKind, Outcome, State, expect_end, string};
use crate::bits::NOP;
use crate::lexer::{SyntaxError, Token, Tokens};
use object::elf::SHF_EXECINSTR;

const MAX_ALIGNMENT_BITS: i64 = 32;

/// `None` if the directive is not one of these.
pub(super) fn directive(state: &mut State, name: &str, tokens: &mut Tokens) -> Option<Outcome> {
    let (from, start) = (state.here(), tokens.span_from(0).end - name.len());
    let outcome = match name {
        ".byte" | ".dc.b" => list(state, tokens, &|state, tokens| integer(state, tokens, 1)),
        ".short" | ".2byte" | ".hword" | ".value" => {
            list(state, tokens, &|state, tokens| integer(state, tokens, 2))
        }
        ".long" | ".int" | ".4byte" => {
            list(state, tokens, &|state, tokens| integer(state, tokens, 4))
        }
        ".quad" | ".8byte" => list(state, tokens, &|state, tokens| integer(state, tokens, 8)),
        ".float" | ".single" => list(state, tokens, &|state, tokens| float(state, tokens, 4)),
        ".double" => list(state, tokens, &|state, tokens| float(state, tokens, 8)),
        ".ascii" => list(state, tokens, &|state, tokens| text(state, tokens, false)),
        ".asciz" | ".string" => list(state, tokens, &|state, tokens| text(state, tokens, true)),
        ".uleb128" => list(state, tokens, &|state, tokens| leb128(state, tokens, false)),
        ".sleb128" => list(state, tokens, &|state, tokens| leb128(state, tokens, true)),
        ".zero" | ".space" | ".skip" => space(state, tokens),
        ".fill" => fill(state, tokens),
        ".org" => return Some(origin(state, tokens)),
        ".p2align" | ".align" | ".balign" => return Some(align(state, name, tokens, 1)),
        ".p2alignw" | ".balignw" => return Some(align(state, name, tokens, 2)),
        ".p2alignl" | ".balignl" => return Some(align(state, name, tokens, 4)),
        _ => return None,
    };
    state.note_placed(from, tokens.span_from(start), false);
    Some(outcome)
}

fn list(
    state: &mut State,
    tokens: &mut Tokens,
    item: &dyn Fn(&mut State, &mut Tokens) -> Outcome,
) -> Outcome {
    while !tokens.is_at_end() {
        item(state, tokens)?;
        if !tokens.is_at_end() {
            tokens.expect(",")?;
        }
    }
    Ok(())
}

/// Whether so many bytes hold the value, signed or not.
pub(super) fn fits(value: i64, size: usize) -> bool {
    size == 8 || (-1 << (8 * size - 1)..1 << (8 * size)).contains(&value)
}

fn keyword(size: usize) -> &'static str {
    [".byte", ".short", ".long", ".quad"][size.ilog2() as usize]
}

fn integer(state: &mut State, tokens: &mut Tokens, size: usize) -> Outcome {
    let (term, formula, span) = state.expression(tokens)?;
    let (place, value) = (state.here(), term.number().unwrap_or(0));
    if !fits(value, size) {
        return Err(SyntaxError::new(span, format!("{value} does not fit in {} bits", 8 * size)));
    }
    state.repeat(&value.to_le_bytes()[..size], 1, span.clone())?;
    state.say(format_args!("\t{}\t{term}", keyword(size)));
    if term.number().is_none() {
        state.add_fixup(place, FixupKind::Data { size }, formula, span);
    }
    Ok(())
}

fn float(state: &mut State, tokens: &mut Tokens, size: usize) -> Outcome {
    let start = tokens.span().start;
    if !tokens.eat("-") {
        tokens.eat("+");
    }
    tokens.advance();
    let span = tokens.span_from(start);
    let written = tokens.text_of(span.clone());
    let bits = match size {
        4 => written.parse().ok().map(|value: f32| value.to_bits().into()),
        _ => written.parse().ok().map(f64::to_bits),
    };
    let bits = bits.ok_or_else(|| SyntaxError::new(span.clone(), "expected a decimal number"))?;
    state.say(format_args!("\t{}\t{}", keyword(size), bits as i64));
    state.repeat(&bits.to_le_bytes()[..size], 1, span)
}

fn text(state: &mut State, tokens: &mut Tokens, is_terminated: bool) -> Outcome {
    let span = tokens.span();
    let bytes = string(tokens)?;
    put_bytes(state, &bytes, span.clone())?;
    if is_terminated {
        return put_bytes(state, &[0], span);
    }
    // Strings may follow each other without commas.
    while let (Token::Quoted(_), span) = (tokens.peek(), tokens.span()) {
        put_bytes(state, &string(tokens)?, span)?;
    }
    Ok(())
}

fn put_bytes(state: &mut State, bytes: &[u8], span: std::ops::Range<usize>) -> Outcome {
    let spelled = |bytes: &[u8]| -> String {
        let spell = |&byte: &u8| match ESCAPES.iter().find(|escape| escape.1 == byte) {
            Some(escape) => format!("\\{}", char::from(escape.0)),
            None if (b' '..=b'~').contains(&byte) => char::from(byte).into(),
            None => format!("\\{byte:03o}"),
        };
        bytes.iter().map(spell).collect()
    };
    match bytes {
        _ if state.echo.is_none() => {}
        [] => {}
        [byte] => state.say(format_args!("\t.byte\t{byte}")),
        [text @ .., 0] => state.say(format_args!("\t.asciz\t\"{}\"", spelled(text))),
        text => state.say(format_args!("\t.ascii\t\"{}\"", spelled(text))),
    }
    state.repeat(bytes, 1, span)
}

fn leb128(state: &mut State, tokens: &mut Tokens, is_signed: bool) -> Outcome {
    let (term, formula, span) = state.expression(tokens)?;
    if term.number().is_none() && (state.current.is_none() || state.echo.is_some()) {
        state.say(format_args!("\t.{}leb128 {term}", if is_signed { 's' } else { 'u' }));
        return Ok(());
    }
    let number = state.symbols.number(&formula);
    let number =
        number.map_err(|fault| SyntaxError::new(span.clone(), state.symbols.explain(fault)))?;
    let mut rest = if is_signed { i128::from(number) } else { i128::from(number as u64) };
    let last = if is_signed { -64..64 } else { 0..128 };
    let mut bytes = Vec::new();
    while !last.contains(&rest) {
        bytes.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    bytes.push(rest as u8 & 0x7f);
    put_bytes(state, &bytes, span)
}

/// Reads a comma and a number, if they follow.
fn optional(state: &mut State, tokens: &mut Tokens, least: i64, most: i64) -> Outcome<Option<i64>> {
    match tokens.eat(",") && !tokens.is_at(",") {
        true => state.number(tokens, least, most).map(Some),
        false => Ok(None),
    }
}

fn space(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let start = tokens.span().start;
    let count = state.number(tokens, 0, i64::MAX)?;
    let span = tokens.span_from(start);
    let byte = optional(state, tokens, i64::MIN, i64::MAX)?.unwrap_or(0) as u8;
    expect_end(tokens)?;
    state.repeat(&[byte], count as u64, span)?;
    match (count, byte) {
        (0, _) => {}
        (_, 0) => state.say(format_args!("\t.zero\t{count}")),
        _ => state.say(format_args!("\t.zero\t{count},{byte}")),
    }
    Ok(())
}

fn fill(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let start = tokens.span().start;
    let count = state.number(tokens, 0, i64::MAX)?;
    let span = tokens.span_from(start);
    let size = optional(state, tokens, 0, 8)?.unwrap_or(1) as usize;
    // Bytes beyond the fourth are zeros.
    let value = optional(state, tokens, i64::MIN, i64::MAX)?.unwrap_or(0) as u32;
    expect_end(tokens)?;
    state.repeat(&u64::from(value).to_le_bytes()[..size], count as u64, span)?;
    state.say(format_args!("\t.fill\t{count}, {size}, {value:#x}"));
    Ok(())
}

fn origin(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let (term, formula, span) = state.expression(tokens)?;
    let byte = optional(state, tokens, -128, 255)?.unwrap_or(0) as u8;
    expect_end(tokens)?;
    let Some(here) = state.here() else { return Ok(()) };
    let refuse = |message: String| SyntaxError::new(span.clone(), message);
    let value = state.symbols.evaluate(&formula).map_err(|it| refuse(state.symbols.explain(it)))?;
    let base = match value.plus {
        Some(base) => base.place.filter(|it| it.section == here.section).map(|it| it.offset),
        None => Some(0),
    };
    let wanted =
        base.filter(|_| value.minus.is_none()).and_then(|it| it.checked_add_signed(value.number));
    let count = wanted.and_then(|wanted| wanted.checked_sub(here.offset));
    let count = count.ok_or_else(|| refuse("this is no later place in the section".into()))?;
    state.say(format_args!(".org {term}, {byte}"));
    state.repeat(&[byte], count, span)
}

/// `size` is that of the value which fills the gap.
fn align(state: &mut State, name: &str, tokens: &mut Tokens, size: usize) -> Outcome {
    let start = tokens.span().start;
    let alignment = match name.starts_with(".p2") {
        true => 1 << state.number(tokens, 0, MAX_ALIGNMENT_BITS - 1)?,
        false => state.number(tokens, 0, 1 << (MAX_ALIGNMENT_BITS - 1))?.max(1) as u64,
    };
    let span = tokens.span_from(start);
    if !alignment.is_power_of_two() {
        return Err(SyntaxError::new(span, "an alignment must be a power of two"));
    }
    let value = optional(state, tokens, i64::MIN, i64::MAX)?;
    let value = value.map(|value| value as u64 & u64::MAX >> (64 - 8 * size));
    let most =
        optional(state, tokens, 1, i64::MAX)?.map(|it| it as u64).filter(|&it| it < alignment);
    expect_end(tokens)?;
    let is_code =
        state.current.is_some_and(|it| state.sections[it].section.flags & SHF_EXECINSTR != 0);
    let value = value.or((!is_code).then_some(0));
    if state.echo.is_some() {
        let keyword = ["\t.p2align\t", ".p2alignw ", ".p2alignl "]
            [if value.is_some() { size / 2 } else { 0 }];
        let filling = value.map_or(most.map_or("", |_| ", ").into(), |it| format!(", {it:#x}"));
        let limit = most.map_or(String::new(), |most| format!(", {most}"));
        state.say(format_args!("{keyword}{}{filling}{limit}", alignment.ilog2()));
    }
    let Some(here) = state.here() else { return Ok(()) };
    let filled = &mut state.sections[here.section];
    filled.alignment = filled.alignment.max(alignment);
    let gap = here.offset.next_multiple_of(alignment) - here.offset;
    match value {
        _ if most.is_some_and(|most| gap > most) => Ok(()),
        None => {
            state.repeat(&[0], gap % 4, span.clone())?;
            state.repeat(&NOP, gap / 4, span)
        }
        Some(_) if !gap.is_multiple_of(size as u64) => Err(SyntaxError::new(
            span,
            format!("values of {size} bytes cannot fill a gap of {gap}"),
        )),
        Some(value) => state.repeat(&value.to_le_bytes()[..size], gap / size as u64, span),
    }
}
