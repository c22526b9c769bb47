//! What changed between two states of a function.
//!
//! A [`Frame`] holds the facts of one state, and [`Links`] say what came from what: from operand
//! origins when our passes ran, from aligning two texts when llc's did. Changes are derived from
//! these alone, for every step. Text is needed only to show them, for one step.

mod align;
pub mod builds;
mod derive;
mod describe;
mod frame;
mod lines;
mod origins;
mod reasons;
mod report;
mod rows;
mod side;
pub mod texts;
mod transition;
mod wording;

pub use describe::describe;
pub use frame::{Frame, Lineages};
pub use origins::Snapshot;
pub use reasons::Journal;
pub use report::{
    Changes, FlagAction, FlagChange, FlagKind, InstAction, InstChange, Listing, Place,
};
pub use side::Side;
pub use transition::{Stage, Transition};
