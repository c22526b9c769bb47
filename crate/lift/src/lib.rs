//! From machine code back to MIR.
//!
//! [`lift()`] makes a module of what the assembler gave. [`expand()`] puts the instructions of inline
//! assembly in its place, for the simulator and the audit. What cannot be lifted, such as bytes
//! that do not decode, stays inline assembly, which both refuse by name.

mod blocks;
mod data;
mod extents;
mod inline;
mod instruction;
mod kernel;
mod liveness;
mod module;
mod pseudos;
mod references;
mod stand_ins;

pub use inline::{Expansion, expand, has_instructions};
pub use liveness::agree_on_results;
pub use module::{LiftedModule, lift};

use wavemir_mir::Reason;

static LIFTED: Reason = Reason::new("It was read from machine code.");
