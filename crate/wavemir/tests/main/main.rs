//! One test binary for the crate, since linking is slow.

mod allocation_checker;
mod audit;
mod audit_hazards;
mod blame;
mod builds;
mod changes;
mod checks;
mod command;
mod emitting;
mod files;
mod five_fixes;
mod input;
mod library;
mod lifting;
mod manual;
mod mc;
mod miscompiles;
mod pipeline;
mod programs;
mod reasons;
mod reduce;
mod robustness;
mod scalar_loads;
mod simulator;
mod views;
