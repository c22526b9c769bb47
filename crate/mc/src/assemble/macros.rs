//! The text of macros, with their arguments filled in.

use super::state::Outcome;
use crate::lexer::{SyntaxError, Token, Tokens};

/// Each backslash of a body is held against each.
const MAX_PARAMETERS: usize = 256;

pub(super) struct Macro {
    parameters: Vec<Parameter>,
    body: String,
}

struct Parameter {
    name: String,
    default: String,
    is_required: bool,
    takes_rest: bool,
}

/// Reads one argument. A comma ends it, and so does a blank that stands next to no operator.
pub(super) fn argument<'a>(tokens: &mut Tokens<'a>) -> &'a str {
    let is_operator = |token| matches!(token, Token::Mark(mark) if !"()[],".contains(mark));
    let (start, mut depth, mut last) = (tokens.span().start, 0, None);
    loop {
        let (token, end) = (tokens.peek(), tokens.span_from(start).end);
        let is_apart =
            tokens.span().start > end && !is_operator(token) && !last.is_some_and(is_operator);
        match token {
            Token::End => break,
            _ if depth <= 0 && (is_apart || token == Token::Mark(",")) => break,
            Token::Mark("(") => depth += 1,
            Token::Mark(")") => depth -= 1,
            _ => {}
        }
        last = Some(tokens.advance());
    }
    let text = tokens.text_of(tokens.span_from(start));
    tokens.eat(",");
    text.strip_prefix('"').and_then(|inner| inner.strip_suffix('"')).unwrap_or(text)
}

impl Macro {
    /// Reads the parameters that follow a macro's name.
    pub fn new(tokens: &mut Tokens, body: &str) -> Outcome<Self> {
        let mut parameters = Vec::new();
        tokens.eat(",");
        while !tokens.is_at_end() {
            if parameters.len() == MAX_PARAMETERS {
                return Err(tokens.error(format!("a macro may have {MAX_PARAMETERS} parameters")));
            }
            let name = tokens.name("the name of a parameter")?.into();
            let qualifier = if tokens.eat(":") { tokens.name("`req` or `vararg`")? } else { "" };
            let default = if tokens.eat("=") { argument(tokens).into() } else { String::new() };
            parameters.push(Parameter {
                name,
                default,
                is_required: qualifier == "req",
                takes_rest: qualifier == "vararg",
            });
            tokens.eat(",");
        }
        Ok(Self { parameters, body: body.into() })
    }

    /// Reads the arguments of a use, and gives each parameter with its value.
    pub fn bind<'a>(&'a self, tokens: &mut Tokens<'a>) -> Outcome<Vec<(&'a str, &'a str)>> {
        let mut values: Vec<(&str, &str)> =
            self.parameters.iter().map(|it| (&*it.name, &*it.default)).collect();
        let mut nth = 0;
        while !tokens.is_at_end() {
            if let (Token::Name(name), Token::Mark("=")) = (tokens.peek(), tokens.peek_second()) {
                let unknown = || tokens.error(format!("this macro has no parameter `{name}`"));
                nth = values.iter().position(|it| it.0 == name).ok_or_else(unknown)?;
                tokens.advance();
                tokens.advance();
            }
            let Some(parameter) = self.parameters.get(nth) else {
                return Err(tokens.error(format!("this macro takes {} arguments", values.len())));
            };
            let start = tokens.span().start;
            let mut value = argument(tokens);
            while parameter.takes_rest && !tokens.is_at_end() {
                tokens.advance();
                value = tokens.text_of(tokens.span_from(start));
            }
            if !value.is_empty() {
                values[nth].1 = value;
            }
            nth += 1;
        }
        match self
            .parameters
            .iter()
            .zip(&values)
            .find(|(it, value)| it.is_required && value.1.is_empty())
        {
            Some((it, _)) => Err(SyntaxError::new(
                tokens.span_from(0),
                format!("this macro needs `{}`", it.name),
            )),
            None => Ok(values),
        }
    }

    pub fn body(&self) -> &str {
        &self.body
    }
}

/// `\@` becomes `count`, and `\()` nothing. `None` if the text would be longer than `most`.
pub(super) fn substitute(
    body: &str,
    values: &[(&str, &str)],
    count: usize,
    most: usize,
) -> Option<String> {
    let (mut rest, mut text) = (body, String::new());
    while let Some((before, after)) = rest.split_once('\\') {
        text += before;
        let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_$.".contains(byte);
        let (name, later) = after.split_at(after.bytes().take_while(is_in_name).count());
        rest = if let Some((_, value)) = values.iter().find(|it| it.0 == name) {
            text += value;
            later
        } else if let Some(later) = after.strip_prefix('@') {
            text += &count.to_string();
            later
        } else {
            after.strip_prefix("()").unwrap_or_else(|| {
                text.push('\\');
                after
            })
        };
        if text.len() > most {
            return None;
        }
    }
    Some(text + rest)
}
