//! The machine passes, and the one ordered table of them.
//!
//! A pass is a function over a cursor. It may trust that its input passed the verifier.

mod allocation;
mod block_order;
mod booleans;
mod frame;
mod late;
mod liveness;
mod lowering;
mod pass;
mod sets;
mod shrink;
mod ssa;
mod table;
mod valu;

pub use pass::{Analyses, Context, Fixes, Needs, Outcome, Pass};
pub use table::{PASSES, find, pipeline};
