//! The `wavemir` command.

mod annotate;
mod args;
mod audit;
mod blame;
mod compile;
mod cores;
mod explain;
mod files;
mod flags;
mod mc;
mod pass_flags;
mod reduce;
mod render;
mod run;
mod stopwatch;
mod why_not;

use std::process::ExitCode;

use wavemir_mir::Diagnostic;

use args::{Args, Command};
use render::Reporter;

/// Why the command ends with a status other than 0.
enum Failure {
    /// Exit 2.
    Usage(Diagnostic),
    /// Exit 1, with a message.
    Refused(Diagnostic),
    /// Exit 1. The errors have been shown.
    Reported,
    /// Exit 3. Nothing is at fault, but not everything could be checked.
    Undecided,
}

pub fn main() -> ExitCode {
    let args = match Args::from_command_line() {
        Ok(args) => args,
        Err(error) => {
            Reporter::new(false).show_alone(&error);
            return ExitCode::from(2);
        }
    };
    let mut reporter = Reporter::new(args.warnings_are_errors);
    let outcome = match &args.command {
        Some(Command::Audit(args)) => audit::run(args, &mut reporter),
        Some(Command::Blame(args)) => blame::run(args, &mut reporter),
        Some(Command::Diff(args)) => explain::diff(args, &mut reporter),
        Some(Command::Mc(args)) => mc::run(args, &mut reporter),
        Some(Command::Reduce(args)) => reduce::run(args, &mut reporter),
        Some(Command::Run(args)) => run::run(args, &mut reporter),
        None if args.list_passes => list_passes(),
        None => compile::run(&args, &mut reporter),
    };
    if let Err(Failure::Usage(error) | Failure::Refused(error)) = &outcome {
        reporter.show_alone(error);
    }
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(Failure::Usage(_)) => ExitCode::from(2),
        Err(Failure::Undecided) => ExitCode::from(3),
        Err(_) => ExitCode::FAILURE,
    }
}

fn list_passes() -> Result<(), Failure> {
    let lines =
        wavemir_passes::PASSES.iter().map(|pass| format!("{:27}  {}\n", pass.name, pass.summary));
    files::write(None, lines.collect::<String>().as_bytes())
}
