//! LLVM's AMDGPU machine passes, a verifier, an encoder and a simulator for Machine IR.
//!
//! ```
//! let mut options = wavemir::Options::default();
//! options.mcpu = "gfx900".into();
//! let report = wavemir::run("$vgpr1 = V_NOT_B32_e32 $vgpr0, implicit $exec", &options);
//! assert!(report.output.unwrap().contains("liveins: $vgpr0"));
//! ```
//!
//! [`run`], [`audit()`] and [`compare()`] report on whole files. A [`Session`] follows one function, and gives
//! views of any step on demand.

mod blame;
mod catalog;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod driver;
mod editor;
mod export;
mod finished;
mod locate;
mod mc;
mod options;
mod other_flags;
mod plan;
mod problems;
mod reduce;
pub mod report;
mod run_lines;
mod session;
mod spelling;

pub use blame::{Log, blame};
pub use catalog::{catalog, refusals};
pub use editor::{complete, hover, parts};
pub use export::commands;
pub use mc::{McOptions, mc};
pub use options::{Error, Options, WaveInputs};
pub use reduce::{Goal, reduce};
pub use run_lines::inspect;
pub use session::{Opening, Progress, Session, audit, compare, read_launch, run, write_launch};

/// A file's text, from UTF-8, or UTF-16 with a byte order mark. Bytes that are neither become U+FFFD.
pub fn decode(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    wavemir_input::decode(bytes).0
}

/// A file as the text that every other call takes: that of [`decode`], or the assembly of a code
/// object or an offload bundle. Of a bundle's GPUs it takes the one that `options` name, or else the
/// first, and the text's first line lists the others.
pub fn open(bytes: &[u8], options: &Options) -> Result<String, Error> {
    let choice = options.target_only().setup().map_err(Error::of)?.target;
    Ok(wavemir_input::open(bytes, &choice, true).map_err(Error::of)?.0.into_owned())
}
