//! The last reader and decoder are kept, since a page and inline assembly bring many short texts.

use crate::decode::Decoder;
use crate::encoder::Encoder;
use crate::lexer::{SyntaxError, Token, Tokens};
use crate::read::Reader;
use std::cell::RefCell;
use std::rc::Rc;
use wavemir_isa::Target;

/// Nobody is shown more problems than this.
const MOST_EXPLAINED: usize = 1000;

type Last<T> = RefCell<Option<(Target, Rc<T>)>>;

thread_local! {
    static READER: Last<Reader> = const { RefCell::new(None) };
    static DECODER: Last<Decoder> = const { RefCell::new(None) };
}

fn kept<T>(last: &Last<T>, encoder: Encoder, make: fn(Encoder) -> T) -> Rc<T> {
    let mut last = last.borrow_mut();
    last.take_if(|last| last.0 != encoder.target);
    last.get_or_insert_with(|| (encoder.target, Rc::new(make(encoder)))).1.clone()
}

pub(super) fn reader_for(encoder: Encoder) -> Rc<Reader> {
    READER.with(|last| kept(last, encoder, Reader::new))
}

pub(super) fn decoder_for(encoder: Encoder) -> Rc<Decoder> {
    DECODER.with(|last| kept(last, encoder, Decoder::new))
}

/// Saying why a mnemonic is unknown takes a search, which a text of nothing else must not pay for each line.
pub(super) fn refuse_early(
    reader: &Reader,
    statement: &str,
    problems: usize,
) -> Result<(), SyntaxError> {
    match (problems > MOST_EXPLAINED).then(|| Tokens::new(statement)) {
        Some(tokens) if matches!(tokens.peek(), Token::Name(name) if !reader.knows(name)) => {
            Err(tokens.error("this is no instruction of this GPU"))
        }
        _ => Ok(()),
    }
}
