//! The text of a listing, and how it declares a symbol.

use super::places::Places;
use crate::decode::Decoder;
use crate::elf::{Image, STT_AMDGPU_HSA_KERNEL, Symbol};
use crate::encoder::Encoder;
use crate::read::Reader;
use crate::symbol::quoted;
use object::elf::*;
use std::fmt::{self, Write};

/// As much as can be read back.
pub(super) const MAX_TEXT_BYTES: usize = 32 << 20;

pub(super) struct Writer<'a> {
    pub out: &'a mut String,
    pub image: &'a Image,
    pub encoder: Encoder,
    pub decoder: &'a Decoder,
    pub reader: &'a Reader,
    pub places: Places<'a>,
}

/// Writing fails only at the limit.
impl Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.out.push_str(text);
        if self.out.len() > MAX_TEXT_BYTES { Err(fmt::Error) } else { Ok(()) }
    }
}

impl Writer<'_> {
    pub fn define(&mut self, symbol: &Symbol) -> fmt::Result {
        let name = quoted(&symbol.name);
        let attributes = [
            (symbol.binding == STB_GLOBAL, ".globl", ""),
            (symbol.binding == STB_WEAK, ".weak", ""),
            (symbol.visibility == STV_PROTECTED, ".protected", ""),
            (symbol.visibility == STV_HIDDEN, ".hidden", ""),
            (symbol.kind == STT_FUNC, ".type", ",@function"),
            (symbol.kind == STT_OBJECT, ".type", ",@object"),
            (symbol.kind == STT_AMDGPU_HSA_KERNEL, ".amdgpu_hsa_kernel", ""),
        ];
        for (_, directive, tail) in attributes.into_iter().filter(|it| it.0) {
            writeln!(self, "\t{directive} {name}{tail}")?;
        }
        if symbol.size > 0 && symbol.kind == STT_OBJECT {
            writeln!(self, "\t.size {name}, {}", symbol.size)?;
        }
        writeln!(self, "{name}:")
    }
}
