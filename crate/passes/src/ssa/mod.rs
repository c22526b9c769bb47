//! Passes that tidy and optimise a function in SSA form.

pub mod accesses;
pub mod booleans;
pub mod dead_code;
pub mod dead_lanes;
pub mod dpp;
pub mod finalize;
pub mod fold;
pub mod implicit_defs;
pub mod motion;
pub mod peephole;
pub mod reaching;
pub mod sdwa;
pub mod shrink;
pub mod stack;
pub mod valu;
