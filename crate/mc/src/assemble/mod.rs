//! Whole files of assembly, and listings of code, to an [`Image`](crate::elf::Image).
//!
//! `assemble(text, &options)` reads assembly, and `read_listing(text, &options)` reads the output of
//! a disassembler or a debugger, or hex. Both give an [`Assembled`].

mod assembled;

pub use assembled::{Assembled, Options, Placed, Problem};
