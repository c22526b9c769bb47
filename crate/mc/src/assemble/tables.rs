//! The last reader and decoder are kept, since a page and inline assembly bring many short texts.

use crate::decode::Decoder;
use crate::encoder::Encoder;
use crate::read::Reader;
use std::cell::RefCell;
use std::rc::Rc;
use wavemir_isa::Target;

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
