//! One test binary for the crate, since linking is slow.

mod changes;
mod command;
mod files;
mod input;
mod library;
mod reduce;
mod views;
mod allocation_checker;
mod pipeline;
mod programs;
