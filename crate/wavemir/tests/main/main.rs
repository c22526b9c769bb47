//! One test binary for the crate, since linking is slow.

mod command;
mod files;
