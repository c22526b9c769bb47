//! LLVM's AMDGPU machine passes, a verifier, an encoder and a simulator for Machine IR.

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod driver;
mod locate;
mod plan;
