//! Turns names of passes, GPUs and fixes into what the driver runs.

use wavemir_isa::{Feature, Gpu, Os};
use wavemir_mir::parse::{TargetChoice, feature_switches};
use wavemir_mir::{Code, Diagnostic, Place};
use wavemir_passes::{Fixes, Flag, FlagValues, PASSES, Pass};

use crate::other_flags;

type Result<T> = std::result::Result<T, Diagnostic>;

/// Names that ask for nothing but verification.
const VERIFIERS: [&str; 2] = ["machineverifier", "verify"];

/// Machine passes that llc has and we lack.
const LACKING: &[&str] = &[
    "amdgpu-global-isel-divergence-lowering",
    "amdgpu-isel",
    "amdgpu-lower-vgpr-encoding",
    "amdgpu-postlegalizer-combiner",
    "amdgpu-prelegalizer-combiner",
    "amdgpu-preload-kern-arg-prolog",
    "amdgpu-print-rp",
    "amdgpu-regbank-combiner",
    "amdgpu-regbanklegalize",
    "amdgpu-regbankselect",
    "amdgpu-rewrite-agpr-copy-mfma",
    "amdgpu-set-wave-priority",
    "break-false-deps",
    "cfi-fixup",
    "early-ifcvt",
    "instruction-select",
    "irtranslator",
    "legalizer",
    "live-debug-values",
    "livedebugvalues",
    "livedebugvars",
    "localizer",
    "machine-combiner",
    "machine-outliner",
    "mir-canonicalizer",
    "mir-namer",
    "pipeliner",
    "print<live-intervals>",
    "print<live-vars>",
    "print<machine-uniformity>",
    "print<slot-indexes>",
    "ra-basic",
    "reg-usage-collector",
    "reg-usage-propagation",
    "regallocbasic",
    "regbankselect",
    "remove-loads-into-fake-uses",
    "remove-redundant-debug-values",
    "removeredundantdebugvalues",
    "shrink-wrap",
    "unpack-mi-bundles",
];

#[derive(Clone, Debug, Default)]
pub struct Plan {
    pub passes: Vec<&'static Pass>,
    pub reverted: Fixes,
    pub flags: FlagValues,
    /// Whether to verify after each pass. The input is always verified.
    pub verifies: bool,
    pub warns: bool,
    /// Whether the functions are printed again and nothing else is done with them.
    pub only_prints: bool,
    /// Whether the input is known to have its waits.
    pub input_has_waits: bool,
    /// Whether a result that has its waits is audited.
    pub audits: bool,
}

fn unknown(what: &str, name: &str, known: &mut dyn Iterator<Item = &str>) -> Diagnostic {
    Diagnostic::error(Code::Usage, Place::Whole, format!("unknown {what} `{name}`"))
        .with_suggestions(name, known)
}

pub fn pass_named(name: &str) -> Result<&'static Pass> {
    wavemir_passes::find(name).ok_or_else(|| {
        if LACKING.contains(&name) {
            let message = format!("llc has the pass `{name}`, but wavemir lacks it");
            return Diagnostic::error(Code::Usage, Place::Whole, message)
                .with_help("run it in llc, and give wavemir the result");
        }
        let error = unknown("pass", name, &mut PASSES.iter().map(|pass| pass.name));
        match error.help {
            Some(_) => error,
            None => error.with_help("`wavemir -list-passes` lists them"),
        }
    })
}

pub fn flag_named(name: &str) -> Option<&'static Flag> {
    wavemir_passes::flags().find(|flag| flag.name == name)
}

fn missing_flag(name: &str) -> Diagnostic {
    if other_flags::is_of_llc(name) {
        return other_flags::lacking(name);
    }
    // Without llc's list, this must be true of its flags and of typing mistakes alike.
    Diagnostic::error(
        Code::Usage,
        Place::Whole,
        format!("no pass of wavemir has the flag `-{name}`"),
    )
    .with_suggestions(name, &mut wavemir_passes::flags().map(|flag| flag.name))
}

impl Plan {
    /// Step 0 is the input, and has none.
    pub fn pass_of(&self, step: usize) -> Option<&'static Pass> {
        self.passes.get(step.checked_sub(1)?).copied()
    }

    /// Adds passes named as for `-run-pass` or `-passes`.
    pub fn add_passes(&mut self, list: &str) -> Result<()> {
        // `-passes` may wrap its list, as in `function(machine-function(a,b))`.
        let names = list
            .split(',')
            .map(|name| name.rsplit('(').next().unwrap_or(name).trim_end_matches(')').trim());
        for name in names.filter(|name| !["", "none"].contains(name)) {
            if VERIFIERS.contains(&name) {
                self.verifies = true;
            } else {
                self.passes.push(pass_named(name)?);
            }
        }
        Ok(())
    }

    /// Takes a word such as `-O0` or `-amdgpu-s-branch-bits=5`.
    pub fn set_flag(&mut self, word: &str) -> Result<()> {
        let bare = word.trim_start_matches('-');
        let (name, text) = bare.split_once('=').map_or((bare, None), |it| (it.0, Some(it.1)));
        let takes = |name: &str, values: &str| {
            let message = format!("-{name} takes {values}, so `{word}` is not valid");
            Diagnostic::error(Code::Usage, Place::Whole, message)
        };
        if let Some(level) = bare.strip_prefix('O') {
            let level = level.trim_start_matches('=').parse().ok().filter(|&level| level <= 3);
            self.flags.level = Some(level.ok_or_else(|| takes("O", "0 to 3"))?);
            return Ok(());
        }
        if let Some(name) = other_flags::switches().find(|&known| known == name) {
            let switch = Flag::switch(name, "", false);
            let value = switch.parse(text).ok_or_else(|| takes(name, &switch.values()))?;
            return other_flags::check_switch(name, value != 0);
        }
        let flag = flag_named(name).ok_or_else(|| missing_flag(name))?;
        self.flags.set(flag, flag.parse(text).ok_or_else(|| takes(name, &flag.values()))?);
        Ok(())
    }

    pub fn revert(&mut self, fix: &str) -> Result<()> {
        self.reverted |= Fixes::named(fix).ok_or_else(|| {
            unknown("fix", fix, &mut Fixes::NAMES.into_iter())
                .with_help(format!("the fixes are {}", Fixes::NAMES.join(", ")))
        })?;
        Ok(())
    }
}

/// A point of the pipeline: a pass, with `,N` for its later runs.
#[derive(Clone, Copy)]
pub enum Point<'a> {
    Before(&'a str),
    After(&'a str),
}

/// The part of the pipeline between two points.
pub fn pipeline(
    start: Option<Point<'_>>,
    stop: Option<Point<'_>>,
    early_intervals: bool,
    flags: &FlagValues,
) -> Result<Vec<&'static Pass>> {
    let mut passes = wavemir_passes::pipeline_for(flags);
    if early_intervals {
        let at = position(&passes, Point::Before("twoaddressinstruction"), flags)?;
        passes.insert(at, pass_named("liveintervals")?);
    }
    let start = start.map_or(Ok(0), |point| position(&passes, point, flags))?;
    let stop = stop.map_or(Ok(passes.len()), |point| position(&passes, point, flags))?;
    let backwards =
        || Diagnostic::error(Code::Usage, Place::Whole, "the pipeline would stop before it starts");
    let stretch = passes.get(start..stop).ok_or_else(backwards)?;
    Ok(stretch.iter().copied().filter(|pass| pass.is_in_pipeline(flags)).collect())
}

/// The last of the passes that llc attaches to this one. The point after it lies after them too.
fn last_attached<'a>(name: &'a str, flags: &FlagValues) -> &'a str {
    match name {
        "detect-dead-lanes" => "dead-mi-elimination",
        "livevars" => "si-opt-vgpr-liverange",
        "phi-node-elimination" => "si-lower-control-flow",
        "twoaddressinstruction" if !flags.optimizes() => "si-wqm",
        "rename-independent-subregs" => "rewrite-partial-reg-uses",
        "machine-scheduler" => "si-form-memory-clauses",
        _ => name,
    }
}

fn position(passes: &[&'static Pass], point: Point<'_>, flags: &FlagValues) -> Result<usize> {
    let (Point::Before(text) | Point::After(text)) = point;
    let (name, run) = text.split_once(',').unwrap_or((text, "0"));
    let name = pass_named(name)?.name;
    // `greedy` stands for each of its runs, such as `greedy<sgpr>`.
    let is_run = |pass: &Pass| pass.name == name || pass.name.split('<').next() == Some(name);
    let mut runs = (0..passes.len()).filter(|&index| is_run(passes[index]));
    let count = runs.clone().count();
    let found = run.parse().ok().and_then(|run| runs.nth(run)).ok_or_else(|| {
        let message =
            format!("`{text}` is no point of the pipeline, where {name} has {count} run(s)");
        Diagnostic::error(Code::Usage, Place::Whole, message)
            .with_help("runs count from 0; `-run-pass` runs any pass alone")
    })?;
    let Point::After(_) = point else { return Ok(found) };
    let last = last_attached(passes[found].name, flags);
    Ok(found + 1 + passes[found..].iter().position(|pass| pass.name == last).unwrap_or(0))
}

/// Reads `-mtriple`, `-mcpu` and `-mattr`. As in llc, an unknown feature only warns.
pub fn target(
    triple: Option<&str>,
    gpu: Option<&str>,
    features: &str,
    warnings: &mut Vec<Diagnostic>,
) -> Result<TargetChoice> {
    if let Some(other) = triple.filter(|triple| triple.split('-').next() != Some("amdgcn")) {
        return Err(Diagnostic::error(
            Code::Usage,
            Place::Whole,
            format!("the target must be amdgcn, not `{other}`"),
        ));
    }
    let mut choice = TargetChoice { os: triple.map(Os::of_triple), ..TargetChoice::default() };
    if let Some(name) = gpu.filter(|name| !name.is_empty()) {
        choice.gpu = Some(
            Gpu::from_name(name)
                .ok_or_else(|| unknown("GPU", name, &mut Gpu::all().map(Gpu::name)))?,
        );
    }
    for switch in feature_switches(features) {
        match switch {
            Ok(switch) => choice.features.push(switch),
            Err(name) => warnings.push(
                Diagnostic::warning(
                    Code::UnknownFeature,
                    Place::Whole,
                    format!("the unknown feature `{name}` is ignored"),
                )
                .with_suggestions(name, &mut Feature::all().map(Feature::name)),
            ),
        }
    }
    Ok(choice)
}
