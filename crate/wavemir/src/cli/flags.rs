//! The flags that several subcommands share: the target and the passes.

use clap::ArgAction;
use wavemir_mir::Diagnostic;
use wavemir_mir::parse::TargetChoice;

use super::Failure;
use super::pass_flags::PassFlags;
use crate::Options;
use crate::plan::{self, Plan, Point};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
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
    #[arg(long, alias = "verify-each", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value = "0", default_missing_value = "1", hide_default_value = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new(), hide_possible_values = true, value_name = "0|1")]
    pub verify_machineinstrs: bool,

    /// Bring a bug back: i1-valu, i1-logic, smrd-kill, implicit-ops or undef-lanes
    #[arg(long, value_name = "FIX", value_delimiter = ',')]
    pub revert_fix: Vec<String>,

    #[command(flatten)]
    flags: PassFlags,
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
        let verifies = self.verify_machineinstrs;
        let mut plan = Plan { verifies, warns: true, ..Plan::default() };
        self.flags.0.iter().try_for_each(|word| plan.set_flag(word))?;
        self.revert_fix.iter().try_for_each(|fix| plan.revert(fix))?;
        self.run_pass.iter().try_for_each(|list| plan.add_passes(list))?;
        if self.run_pass.is_empty() {
            let start = point(&self.start_before, &self.start_after);
            let stop = point(&self.stop_before, &self.stop_after);
            plan.passes = plan::pipeline(start, stop, self.early_live_intervals, &plan.flags)?;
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
        let (flags, revert_fixes) = (self.flags.0.clone(), self.revert_fix.clone());
        Ok(Options { passes, flags, revert_fixes, ..target.options()? })
    }

    /// Whether the result is MIR rather than machine code.
    pub fn stops_early(&self) -> bool {
        !self.run_pass.is_empty() || self.stop_before.is_some() || self.stop_after.is_some()
    }
}

fn point<'a>(before: &'a Option<String>, after: &'a Option<String>) -> Option<Point<'a>> {
    before.as_deref().map(Point::Before).or(after.as_deref().map(Point::After))
}
