//! A wavefront simulator for MIR at any stage, from instruction selection to final code.
//!
//! A function is loaded once into a [`Runnable`]. It can then be run to its end, stepped through
//! in either direction with a [`Stepper`], or compared with another version of itself by a
//! [`Checker`]. Every bit of every lane is either defined or knows why it is not.

mod alu;
mod check;
mod contents;
mod exec;
mod fault;
mod finding;
mod format;
mod launch;
mod layout;
mod load;
mod memory;
mod pointers;
mod product;
mod program;
mod registers;
mod run;
mod scalar;
mod seed;
mod setup;
mod space;
mod stepper;
mod value;

pub use check::{Checker, Culprit, Difference, LaneResults, OperandValue, Reach, Verdict};
pub use contents::Contents;
pub use finding::Finding;
pub use launch::{
    Argument, Bits, DEFAULT_MAX_STEPS, LAUNCH_VERSION, Launch, NumberType, RegisterValue,
};
pub use layout::{ElementPlace, Layout, MatrixLayouts};
pub use load::is_modelled;
pub use run::{Outcome, RegisterState, Runnable, Shown, StoredWord, choose_function};
pub use setup::is_input;
pub use stepper::{CounterState, PendingOperation, Position, Stepper};
