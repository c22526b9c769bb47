//! The shape of the flow of control, and the order of blocks.

pub mod duplicate;
pub mod duplicate_early;
mod flow;
pub mod fold;
mod live_ins;
mod nest;
pub mod placement;
