//! One test binary for the crate, since linking is slow.

mod allocation_checker;
mod changes;
mod command;
mod files;
mod input;
mod library;
mod pipeline;
mod programs;
mod reduce;
mod robustness;
mod views;
