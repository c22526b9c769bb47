//! Analyses. Each is a side table computed from a function, and goes stale when that is edited.

mod cfg;
mod dominators;
mod loops;
mod units;

pub use cfg::{depth_first, post_order, reverse_post_order};
pub use dominators::Dominators;
pub use loops::{Loop, LoopId, Loops};
pub use units::UnitSet;
