//! Goes through the statements of a text: labels, conditions, repetitions and macros.

use super::macros::{self, Macro};
use super::state::{Outcome, State, expect_end, string};
use super::statements::{Statement, Statements};
use super::tables::reader_for;
use super::{data, declarations, instruction, kernel, notes, sections};
use crate::encoder::Encoder;
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::read::Reader;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::rc::Rc;
use wavemir_isa::Os;

/// Of all that macros and repetitions expand to.
const MAX_EXPANDED_BYTES: usize = 16 << 20;
const MAX_NESTING: usize = 20;
const REPETITIONS: [&str; 4] = [".rept", ".rep", ".irp", ".irpc"];

/// An `.if` that is open.
struct Condition {
    is_active: bool,
    /// Whether no later branch can be taken.
    is_settled: bool,
    span: Range<usize>,
}

pub(super) struct Walk<'a> {
    pub state: State,
    reader: Rc<Reader>,
    /// From each of these places in the text on, instructions are for that encoder.
    changes: &'a [(usize, Encoder)],
    conditions: Vec<Condition>,
    macros: FxHashMap<String, Rc<Macro>>,
    macro_uses: usize,
    expansion_room: usize,
    nesting: usize,
}

impl<'a> Walk<'a> {
    pub fn run(state: State, statements: Statements, changes: &'a [(usize, Encoder)]) -> State {
        let mut walk = Self {
            reader: reader_for(state.encoder),
            state,
            changes,
            conditions: Vec::new(),
            macros: FxHashMap::default(),
            macro_uses: 0,
            expansion_room: MAX_EXPANDED_BYTES,
            nesting: 0,
        };
        walk.all(statements);
        for condition in walk.conditions {
            walk.state.fail(condition.span, "this has no `.endif`");
        }
        walk.state
    }

    fn all(&mut self, mut statements: Statements) {
        while let Some(statement) = statements.next() {
            self.state.start = statement.start;
            while let [(at, encoder), later @ ..] = self.changes
                && self.nesting == 0
                && *at <= statement.start
            {
                (self.state.encoder, self.reader, self.changes) =
                    (*encoder, reader_for(*encoder), later);
            }
            let outcome = self.statement(statement, &mut statements);
            self.state.start = statement.start;
            self.state.report(statement.text, outcome);
        }
    }

    fn is_active(&self) -> bool {
        self.conditions.last().is_none_or(|condition| condition.is_active)
    }

    fn statement(&mut self, statement: Statement, rest: &mut Statements) -> Outcome {
        let tokens = &mut Tokens::new(statement.text);
        if let Token::Name(name) = tokens.peek()
            && (name.starts_with(".if") || [".else", ".elseif", ".endif"].contains(&name))
            && !matches!(tokens.peek_second(), Token::Mark(":" | "="))
        {
            tokens.advance();
            return self.condition(name, tokens);
        }
        if !self.is_active() {
            return Ok(());
        }
        if statement.text.is_empty() && !statement.has_comment {
            self.state.say(format_args!(""));
        }
        loop {
            let span = tokens.span();
            // Most statements are instructions, so the next token is not lexed for nothing.
            let next = statement.text[span.end..].trim_ascii_start().as_bytes();
            let id = match (tokens.peek(), next) {
                (Token::End, _) => return Ok(()),
                (Token::Integer(number), [b':', ..]) => {
                    tokens.advance();
                    self.state.symbols.next_numeric(number, true, self.state.in_text(span.clone()))
                }
                (_, [b':', ..]) => self.state.symbol(tokens)?,
                (_, [b'=', ..]) => return declarations::assignment(&mut self.state, "=", tokens),
                (Token::Name(name), _) if self.macros.contains_key(name) => {
                    return self.use_macro(name, tokens);
                }
                (Token::Name(name), _) if name.starts_with('.') => {
                    tokens.advance();
                    return self.directive(name, span, tokens, rest);
                }
                _ => {
                    let span = span.start..statement.text.len();
                    return instruction::assemble(
                        &mut self.state,
                        &self.reader,
                        statement.text,
                        span,
                    );
                }
            };
            tokens.expect(":")?;
            self.state.define_label(id, span)?;
        }
    }

    fn directive(
        &mut self,
        name: &str,
        span: Range<usize>,
        tokens: &mut Tokens,
        rest: &mut Statements,
    ) -> Outcome {
        let state = &mut self.state;
        for group in
            [data::directive, declarations::directive, sections::directive, notes::directive]
        {
            if let Some(outcome) = group(state, name, tokens) {
                return outcome;
            }
        }
        let refuse = |message: String| Err(SyntaxError::new(span.clone(), message));
        let mut block = |openers: &[&str], closers: &[&str]| {
            let unclosed =
                || SyntaxError::new(span.clone(), format!("this has no `{}`", closers[0]));
            rest.block(openers, closers).ok_or_else(unclosed)
        };
        match name {
            ".amdhsa_kernel" | ".amdgpu_metadata" | ".amdgpu_pal_metadata" => {
                let body = block(&[], &[&format!(".end_{}", &name[1..])])?;
                let (os, triple) = if name.contains("pal") {
                    (Os::AmdPal, "amdpal")
                } else {
                    (Os::AmdHsa, "amdhsa")
                };
                match name {
                    _ if state.identity.os() != os => {
                        refuse(format!("`{name}` needs the triple `amdgcn-amd-{triple}`"))
                    }
                    ".amdhsa_kernel" => kernel::descriptor(state, tokens, body),
                    _ => notes::metadata(state, name, tokens, body),
                }
            }
            ".amd_kernel_code_t" => {
                kernel::code_header(state, tokens, block(&[], &[".end_amd_kernel_code_t"])?)
            }
            _ if REPETITIONS.contains(&name) => {
                self.repeat(name, tokens, block(&REPETITIONS, &[".endr"])?)
            }
            ".macro" => self.define_macro(tokens, block(&[".macro"], &[".endm", ".endmacro"])?),
            ".purgem" => match self.macros.remove(tokens.name("the name of a macro")?) {
                Some(_) => expect_end(tokens),
                None => refuse("there is no such macro".into()),
            },
            ".exitm" if state.invocation.is_none() => refuse("this is not inside a macro".into()),
            ".exitm" | ".end" => expect_end(tokens).map(|()| rest.skip_rest()),
            ".error" | ".warning" | ".err" => {
                let text = if tokens.is_at_end() { name.into() } else { string(tokens)? };
                state.fail(state.in_text(span), String::from_utf8_lossy(&text));
                state
                    .problems
                    .last_mut()
                    .into_iter()
                    .for_each(|it| it.is_warning = name == ".warning");
                Ok(())
            }
            _ if is_dropped(name) => {
                let start = tokens.span().start;
                while tokens.advance() != Token::End {}
                let arguments = tokens.text_of(tokens.span_from(start));
                let is_tabbed = matches!(name, ".file" | ".loc" | ".no_dead_strip");
                let gap = if arguments.is_empty() {
                    ""
                } else if is_tabbed {
                    "\t"
                } else {
                    " "
                };
                state.say(format_args!("\t{name}{gap}{arguments}"));
                Ok(())
            }
            ".include" | ".incbin" => {
                refuse(format!("`{name}` is not supported: no other file is read"))
            }
            _ if name.starts_with(".end") || name.starts_with(".amdhsa_") => {
                refuse(format!("`{name}` stands outside the block that it belongs to"))
            }
            _ => refuse(format!("the directive `{name}` is not supported")),
        }
    }

    fn condition(&mut self, name: &str, tokens: &mut Tokens) -> Outcome {
        if name.starts_with(".if") {
            let span = self.state.in_text(tokens.span_from(0));
            self.conditions.push(Condition {
                is_active: false,
                is_settled: !self.is_active(),
                span,
            });
        }
        let Some(mut condition) = self.conditions.pop() else {
            return Err(SyntaxError::new(tokens.span_from(0), "this has no `.if`"));
        };
        if name == ".endif" {
            return expect_end(tokens);
        }
        let holds = if condition.is_settled { Ok(false) } else { self.holds(name, tokens) };
        condition.is_active = holds == Ok(true);
        condition.is_settled |= holds != Ok(false);
        self.conditions.push(condition);
        holds.map(|_| ())
    }

    fn holds(&mut self, name: &str, tokens: &mut Tokens) -> Outcome<bool> {
        let span = tokens.span_from(0);
        let mut number = |tokens: &mut Tokens| self.state.number(tokens, i64::MIN, i64::MAX);
        let holds = match name {
            ".else" => true,
            ".if" | ".ifne" | ".elseif" => number(tokens)? != 0,
            ".ifeq" => number(tokens)? == 0,
            ".ifgt" | ".ifle" => (number(tokens)? > 0) == (name == ".ifgt"),
            ".iflt" | ".ifge" => (number(tokens)? < 0) == (name == ".iflt"),
            ".ifdef" | ".ifndef" | ".ifnotdef" => {
                self.state.symbols.is_defined(tokens.name("a symbol")?) == (name == ".ifdef")
            }
            ".ifb" | ".ifnb" => return Ok(tokens.is_at_end() == (name == ".ifb")),
            ".ifc" | ".ifeqs" | ".ifnc" | ".ifnes" => {
                (macros::argument(tokens) == macros::argument(tokens)) != name.starts_with(".ifn")
            }
            _ => {
                return Err(SyntaxError::new(
                    span,
                    format!("the directive `{name}` is not supported"),
                ));
            }
        };
        expect_end(tokens).map(|()| holds)
    }

    fn define_macro(&mut self, tokens: &mut Tokens, body: Statements) -> Outcome {
        let span = tokens.span();
        let name = tokens.name("the name of a macro")?;
        if self.macros.contains_key(name) {
            return Err(SyntaxError::new(span, format!("the macro `{name}` is defined already")));
        }
        self.macros.insert(name.into(), Rc::new(Macro::new(tokens, body.rest().0)?));
        Ok(())
    }

    fn use_macro(&mut self, name: &str, tokens: &Tokens) -> Outcome {
        let (definition, start, mut tokens) =
            (self.macros[name].clone(), tokens.span().start, *tokens);
        tokens.advance();
        let values = definition.bind(&mut tokens)?;
        self.macro_uses += 1;
        self.expand(definition.body(), &values, tokens.span_from(start))
    }

    fn repeat(&mut self, name: &str, tokens: &mut Tokens, body: Statements) -> Outcome {
        let (problems, start) = (self.state.problems.len(), self.state.start);
        if name.starts_with(".rep") {
            let count = self.state.number(tokens, 0, i64::MAX)?;
            expect_end(tokens)?;
            for _ in 0..count {
                self.nested(body.clone(), tokens.span_from(0))?;
                if self.state.problems.len() > problems {
                    break;
                }
            }
            return Ok(());
        }
        let parameter = tokens.name("the name of a parameter")?;
        tokens.expect(",")?;
        let mut values = vec![macros::argument(tokens)];
        while !tokens.is_at_end() {
            values.push(macros::argument(tokens));
        }
        if name == ".irpc" {
            values = values.iter().flat_map(|value| value.split_inclusive(|_| true)).collect();
        }
        for value in values {
            self.state.start = start;
            self.expand(body.rest().0, &[(parameter, value)], tokens.span_from(0))?;
        }
        Ok(())
    }

    /// What an expansion gives has the place of `span` in the text.
    fn expand(&mut self, body: &str, values: &[(&str, &str)], span: Range<usize>) -> Outcome {
        let count = self.macro_uses.saturating_sub(1);
        let text = macros::substitute(body, values, count, self.expansion_room);
        self.spend(text.as_ref().map_or(usize::MAX, |_| body.len() + values.len()), &span)?;
        let text = text.unwrap_or_default();
        let (outer, open) = (
            self.state.invocation.replace(self.state.in_text(span.clone())),
            self.conditions.len(),
        );
        let outcome = self.nested(Statements::new(&text, 0..text.len()), span);
        // `.exitm` may leave from inside a condition.
        self.conditions.truncate(open);
        self.state.invocation = outer;
        outcome
    }

    fn spend(&mut self, bytes: usize, span: &Range<usize>) -> Outcome {
        let left = self.expansion_room.checked_sub(bytes);
        self.expansion_room = left.unwrap_or(0);
        let message =
            || format!("macros and repetitions may expand to {} MiB", MAX_EXPANDED_BYTES >> 20);
        left.map(|_| ()).ok_or_else(|| SyntaxError::new(span.clone(), message()))
    }

    fn nested(&mut self, body: Statements, span: Range<usize>) -> Outcome {
        self.spend(body.rest().0.len() + 1, &span)?;
        if self.nesting == MAX_NESTING {
            // A macro that uses itself twice would otherwise report this a million times.
            self.expansion_room = 0;
            return Err(SyntaxError::new(
                span,
                format!("macros and repetitions may be {MAX_NESTING} levels deep"),
            ));
        }
        self.nesting += 1;
        self.all(body);
        self.nesting -= 1;
        Ok(())
    }
}

/// Debug information, and hints that no loader reads.
fn is_dropped(name: &str) -> bool {
    name.starts_with(".cfi_")
        || matches!(
            name,
            ".file"
                | ".loc"
                | ".cg_profile"
                | ".addrsig"
                | ".addrsig_sym"
                | ".no_dead_strip"
                | ".extern"
        )
}
