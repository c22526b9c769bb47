//! The command's flags, in llc's spellings.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{ArgAction, Parser, ValueEnum};
use wavemir_mir::Diagnostic;
use wavemir_mir::parse::TargetChoice;

use super::Failure;
use super::explain::DiffArgs;
use super::reduce::ReduceArgs;
use super::run::RunArgs;
use crate::Options;
use crate::plan::{self, Plan, Point};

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
    Diff(DiffArgs),
    Reduce(ReduceArgs),
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum FileType {
    Asm,
    Obj,
    Null,
}

#[derive(clap::Args)]
pub struct TargetArgs {
    /// The target triple, such as amdgcn-amd-amdhsa
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,

    #[arg(long, value_parser = ["amdgcn"], hide = true)]
    march: Option<String>,

    /// The GPU, such as gfx900; a function's "target-cpu" beats it
    #[arg(long, value_name = "GPU")]
    pub mcpu: Option<String>,

    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
}

#[derive(clap::Args)]
pub struct PassArgs {
    /// Run only these passes, and print MIR; `none` just reads and verifies
    #[arg(long, visible_alias = "passes", value_name = "PASSES")]
    #[arg(conflicts_with_all = ["start_before", "start_after", "stop_before", "stop_after"])]
    pub run_pass: Vec<String>,

    /// Start the pipeline before this pass; `,1` names its second run
    #[arg(long, value_name = "PASS", conflicts_with = "start_after")]
    pub start_before: Option<String>,

    /// Start the pipeline after this pass
    #[arg(long, value_name = "PASS")]
    pub start_after: Option<String>,

    /// Stop the pipeline before this pass, and print MIR
    #[arg(long, value_name = "PASS", conflicts_with = "stop_after")]
    pub stop_before: Option<String>,

    /// Stop the pipeline after this pass, and print MIR
    #[arg(long, value_name = "PASS")]
    pub stop_after: Option<String>,

    /// In the pipeline, compute live intervals before twoaddressinstruction
    #[arg(long)]
    pub early_live_intervals: bool,

    /// Verify after each pass; the input is always verified
    #[arg(long, action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "0", default_missing_value = "1", hide_default_value = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true, value_name = "0|1")]
    pub verify_machineinstrs: bool,

    /// Bring a bug back: i1-valu, i1-logic, smrd-kill, implicit-ops or undef-lanes
    #[arg(long, value_name = "FIX", value_delimiter = ',')]
    pub revert_fix: Vec<String>,
}

impl Args {
    /// Exits with status 2 on wrong usage.
    pub fn from_command_line() -> Self {
        Self::parse_from(with_two_dashes(std::env::args_os()))
    }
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
            && !is_verbatim
            && !follows_mattr;
        is_verbatim |= text == "--";
        follows_mattr = text == "-mattr" || text == "--mattr";
        if is_long { ["-".into(), word].into_iter().collect() } else { word }
    };
    words.map(respell).collect()
}

impl TargetArgs {
    pub fn options(&self) -> Result<Options, Failure> {
        self.choice(&mut Vec::new()).map_err(Failure::Usage)?;
        let (mtriple, mcpu) =
            (self.mtriple.clone().unwrap_or_default(), self.mcpu.clone().unwrap_or_default());
        Ok(Options { mtriple, mcpu, mattr: self.mattr.join(","), ..Options::default() })
    }

    pub fn choice(&self, warnings: &mut Vec<Diagnostic>) -> Result<TargetChoice, Diagnostic> {
        plan::target(self.mtriple.as_deref(), self.mcpu.as_deref(), &self.mattr.join(","), warnings)
    }
}

impl PassArgs {
    pub fn plan(&self) -> Result<Plan, Diagnostic> {
        let mut plan = Plan { verifies: self.verify_machineinstrs, warns: true, ..Plan::default() };
        self.revert_fix.iter().try_for_each(|fix| plan.revert(fix))?;
        self.run_pass.iter().try_for_each(|list| plan.add_passes(list))?;
        if self.run_pass.is_empty() {
            let start = point(&self.start_before, &self.start_after);
            let stop = point(&self.stop_before, &self.stop_after);
            plan.passes = plan::pipeline(start, stop, self.early_live_intervals)?;
        }
        Ok(plan)
    }

    /// The same request, for the library.
    pub fn options(&self, target: &TargetArgs) -> Result<Options, Failure> {
        let passes = self
            .plan()
            .map_err(Failure::Usage)?
            .passes
            .iter()
            .map(|pass| pass.name.to_owned())
            .collect();
        Ok(Options { passes, revert_fixes: self.revert_fix.clone(), ..target.options()? })
    }

    /// Whether the result is MIR rather than machine code.
    pub fn stops_early(&self) -> bool {
        !self.run_pass.is_empty() || self.stop_before.is_some() || self.stop_after.is_some()
    }
}

fn point<'a>(before: &'a Option<String>, after: &'a Option<String>) -> Option<Point<'a>> {
    before.as_deref().map(Point::Before).or(after.as_deref().map(Point::After))
}
