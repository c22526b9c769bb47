//! From MIR to machine code: lowering, layout, descriptors and metadata.
//!
//! [`listing()`] takes a function at any stage. [`assembly()`] and [`object()`] take a finished module:
//! a `Program` holds all that the two say, so the writers only spell it.

mod assembly;
mod descriptor;
mod identity;
mod image;
mod inline;
mod kernarg;
mod layout;
mod listing;
mod lower;
mod mesa;
mod metadata;
mod object;
mod occupancy;
mod pal;
mod preload;
mod program;
mod resources;
mod routine;
mod sections;
mod settings;
mod spills;
mod summary;
mod variables;

use wavemir_mir::Function;

pub use listing::{Emitted, Row, listing};
pub use lower::inline_assembly;
pub use occupancy::occupancy;
pub use program::Problem;
pub use summary::{Summary, summaries};

use program::{Output, with_program};

/// Assembly that `llvm-mc` accepts. `show_encoding` adds each instruction's bytes in a comment.
pub fn assembly(functions: &[Function], show_encoding: bool) -> Result<String, Vec<Problem>> {
    with_program(functions, Output::Text, &|program| assembly::write(program, show_encoding))
}

/// A relocatable ELF file.
pub fn object(functions: &[Function]) -> Result<Vec<u8>, Vec<Problem>> {
    with_program(functions, Output::Bytes, &object::write)?
}
