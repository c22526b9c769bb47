//! The command's flags, in llc's spellings.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::{CommandFactory, Parser};
use wavemir_mir::Diagnostic;

use super::audit::AuditArgs;
use super::blame::BlameArgs;
use super::explain::DiffArgs;
use super::flags::{FileType, PassArgs, TargetArgs};
use super::mc::McArgs;
use super::reduce::ReduceArgs;
use super::run::RunArgs;
use crate::other_flags;

/// Runs LLVM's AMDGPU machine passes on Machine IR. Flags take one dash or two, as in llc.
#[derive(Parser)]
#[command(name = "wavemir", version, args_override_self = true)]
#[command(args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    pub command: Option<Command>,

    /// The MIR file; standard input if absent or `-`
    pub input: Option<PathBuf>,

    /// The output file; standard output if absent or `-`
    #[arg(short, value_name = "FILE")]
    pub output: Option<PathBuf>,

    #[command(flatten)]
    pub target: TargetArgs,

    #[command(flatten)]
    pub passes: PassArgs,

    /// What the pipeline gives at its end
    #[arg(long, value_enum, default_value = "asm")]
    pub filetype: FileType,

    /// Show each instruction's bytes in the assembly
    #[arg(long)]
    pub show_mc_encoding: bool,

    /// Leave out what the parser would infer
    #[arg(long)]
    pub simplify_mir: bool,

    /// Print each function to standard error after each pass
    #[arg(long)]
    pub print_after_all: bool,

    /// Print each edit and flag change, with its reason, to standard error
    #[arg(long)]
    pub explain: bool,

    /// Print why the passes that shrink, fold, merge, hoist and sink left each instruction alone
    #[arg(long, conflicts_with = "json")]
    pub why_not: bool,

    /// Print a report as JSON: problems, each pass's flag changes and the resulting MIR
    #[arg(long, conflicts_with_all = ["explain", "print_after_all"])]
    pub json: bool,

    /// Simulate each function before and after each pass, and fail if a defined result changes
    #[arg(long, conflicts_with = "json")]
    pub check_passes: bool,

    /// Inputs for -check-passes to try besides its own, as for `wavemir run`
    #[arg(long, value_name = "FILE", requires = "check_passes")]
    pub launch: Option<PathBuf>,

    /// Print the time of reading, of each pass and of writing to standard error
    #[arg(long)]
    pub time_passes: bool,

    /// Fail on warnings too
    #[arg(long = "Werror")]
    pub warnings_are_errors: bool,

    /// List the passes and exit
    #[arg(long)]
    pub list_passes: bool,

    /// The input's language
    #[arg(short = 'x', value_parser = ["mir"])]
    language: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    Run(RunArgs),
    Audit(AuditArgs),
    Blame(BlameArgs),
    Diff(DiffArgs),
    Reduce(ReduceArgs),
    Mc(McArgs),
}

impl Args {
    /// Gives an error for a flag of llc that we lack, and exits with status 2 on other wrong usage.
    pub fn from_command_line() -> Result<Self, Diagnostic> {
        Self::try_parse_from(with_two_dashes(std::env::args_os()))
            .map_err(|error| lacking_flag(&error).unwrap_or_else(|| error.exit()))
    }
}

fn lacking_flag(error: &clap::Error) -> Option<Diagnostic> {
    let word = error.get(ContextKind::InvalidArg)?.to_string();
    let name = word.strip_prefix('-')?.trim_start_matches('-');
    // A subcommand takes only some of our flags.
    let is_ours = Args::command().get_arguments().any(|arg| {
        arg.get_long() == Some(name) || arg.get_short().is_some_and(|it| name.chars().eq([it]))
    });
    let is_lacking = error.kind() == ErrorKind::UnknownArgument && !is_ours;
    (is_lacking && other_flags::is_of_llc(name)).then(|| other_flags::lacking(name))
}

/// llc writes long flags with one dash, and clap wants two.
fn with_two_dashes(words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut is_verbatim = false;
    let mut follows_mattr = false;
    let respell = |word: OsString| {
        let text = word.to_string_lossy();
        let name = text.split('=').next().unwrap_or("");
        let is_long = name.len() > 2
            && name.starts_with('-')
            && !name.starts_with("--")
            && !name.starts_with("-O")
            && !is_verbatim
            && !follows_mattr;
        is_verbatim |= text == "--";
        follows_mattr = text == "-mattr" || text == "--mattr";
        if is_long { ["-".into(), word].into_iter().collect() } else { word }
    };
    words.map(respell).collect()
}
