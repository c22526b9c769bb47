//! Whole files of assembly, and listings of code, to an [`Image`](crate::elf::Image).
//!
//! [`assemble()`] reads a text once. The size of each statement is known where it stands, and a value
//! that is not is filled in at the end.

mod assembled;
mod bytes;
mod choice;
mod data;
mod declarations;
mod file;
mod finish;
mod instruction;
mod kernel;
mod listing;
mod macros;
mod notes;
mod sections;
mod state;
mod statements;
mod symbols;
mod tables;
mod walk;
mod yaml;

pub use assembled::{Assembled, Options, Placed, Problem};
pub use bytes::disassemble_list;
pub use file::{assemble, assemble_as, reprint};
pub use finish::FAULTY_BRANCH_OFFSET;
pub use listing::{is_listing, read_listing};
