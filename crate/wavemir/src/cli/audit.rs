//! `wavemir audit`: checks finished code for missing waits and hazards.

use std::path::PathBuf;

use wavemir_mir::Severity;

use super::compile::load;
use super::flags::TargetArgs;
use super::render::Reporter;
use super::{Failure, explain};
use crate::finished;

/// Check finished code for missing waits and hazards; the status is 1 if there are any
#[derive(clap::Args)]
pub struct AuditArgs {
    /// MIR, assembly, a listing or a code object; standard input if absent or `-`
    input: Option<PathBuf>,

    #[command(flatten)]
    target: TargetArgs,

    /// Print the findings as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &AuditArgs, reporter: &mut Reporter) -> Result<(), Failure> {
    if args.json {
        let text = explain::read_input(args.input.as_deref(), &args.target)?;
        return explain::json(&crate::audit(&text, &args.target.options()?), None, false);
    }
    let (source, module) = load(args.input.as_deref(), &args.target, reporter)?;
    for function in &module.functions {
        let mut found = finished::full_audit(function);
        // Faults first, since only so many are shown.
        found.sort_by_key(|finding| finding.severity == Severity::Note);
        found.iter().for_each(|finding| source.show(finding, Some(function), reporter));
    }
    if reporter.has_failed { Err(Failure::Reported) } else { Ok(()) }
}
