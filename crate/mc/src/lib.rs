//! Machine instructions of AMD GPUs: their bytes, bit fields and assembly text, and ELF files.
//!
//! An [`Inst`] is a real opcode with the values of its operands. An [`Encoder`] turns one into bytes
//! and text by the tables of `wavemir-isa`, and says what does not fit. Nothing here knows MIR.

pub mod assemble;
mod bits;
pub mod code_header;
mod codes;
mod decode;
pub mod descriptor;
mod disassemble;
mod document;
pub mod elf;
mod encoded;
mod encoder;
mod expr;
mod fields;
mod fit;
mod identity;
mod inst;
mod lexer;
mod line;
mod modifiers;
mod porting;
mod read;
mod repertoire;
mod rules;
mod sizes;
mod stretch;
mod symbol;
mod symbolic;
mod term;
mod text;

pub use bits::{Bytes, NOP, deposit};
pub use decode::Decoder;
pub use disassemble::{Selection, disassemble, stated_address};
pub use document::Node;
pub use encoded::Encoded;
pub use encoder::Encoder;
pub use expr::{Expr, SymbolRef};
pub use fields::Field;
pub use fit::Misfit;
pub use identity::{Identity, NEWEST_VERSION, Setting};
pub use inst::{Inst, Operand};
pub use lexer::{SyntaxError, Token, Tokens};
pub use porting::FAMILIES;
pub use read::Reader;
pub use stretch::{CounterSum, Decoded, counter_sums};
pub use symbol::{Specifier, quoted, unescaped};
pub use term::{Operator, Symbols, Term};
pub use text::write_register;
