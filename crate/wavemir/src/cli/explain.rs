//! Flag changes for the terminal and as JSON: `-explain`, `-json` and `wavemir diff`.

use std::collections::HashSet;
use std::fmt::Write;
use std::io::{stderr, stdout};
use std::path::{Path, PathBuf};

use wavemir_mir::{Code, Diagnostic, Place};

use super::annotate::{Lines, show, show_summary, wants_colour};
use super::flags::TargetArgs;
use super::render::{Reporter, log};
use super::{Failure, files};
use crate::report::{
    self, Changes, Cost, FlagAction, FlagChange, FlagKind, Report, Severity, Step,
};
use crate::{Options, session};

/// Compare two MIR files, two builds as assembly or objects, or the dumps in a -print-after-all log, and show what changed
#[derive(clap::Args)]
pub struct DiffArgs {
    /// Two files, or one log; standard input if absent
    #[arg(num_args = 0..=2)]
    files: Vec<PathBuf>,

    /// Show only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// Show only such changes, as in `killed` or `undef-added`
    #[arg(long, value_name = "KIND[-ACTION]", value_parser = FlagPattern::parse)]
    flag: Option<FlagPattern>,

    /// Show only operands that ever name this register, through renaming
    #[arg(long, value_name = "REGISTER")]
    register: Option<String>,

    /// Print the report as JSON
    #[arg(long, conflicts_with_all = ["flag", "register"])]
    json: bool,

    /// With -mcpu, each text is verified too
    #[command(flatten)]
    target: TargetArgs,
}

#[derive(Clone, Copy)]
pub struct FlagPattern {
    pub kind: FlagKind,
    pub action: Option<FlagAction>,
}

impl FlagPattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let action = FlagAction::ALL
            .iter()
            .copied()
            .find(|action| text.ends_with(&format!("-{}", action.name())));
        let name = action.map_or(text, |action| &text[..text.len() - action.name().len() - 1]);
        let kind = FlagKind::ALL.iter().copied().find(|kind| kind.name() == name);
        let kinds: Vec<_> = FlagKind::ALL.iter().map(|kind| kind.name()).collect();
        let help = || {
            format!("give one of {}, and optionally -added, -removed or -moved", kinds.join(", "))
        };
        Ok(Self { kind: kind.ok_or_else(help)?, action })
    }

    fn matches(self, change: &FlagChange) -> bool {
        change.kind == self.kind && self.action.is_none_or(|action| action == change.action)
    }
}

/// The text of a file, or the listing of a code object.
pub fn read_input(path: Option<&Path>, target: &TargetArgs) -> Result<String, Failure> {
    let choice = target.choice(&mut Vec::new()).map_err(Failure::Usage)?;
    let bytes = files::read(path)?;
    Ok(wavemir_input::open(&bytes, &choice, false).map_err(Failure::Refused)?.0.into_owned())
}

pub fn read_text(path: Option<&Path>) -> Result<String, Failure> {
    Ok(crate::decode(&files::read(path)?).into_owned())
}

pub fn json(
    report: &Report,
    output: Option<&Path>,
    warnings_are_errors: bool,
) -> Result<(), Failure> {
    let text =
        serde_json::to_string(report).expect("a report has no map with other keys than strings");
    files::write(output, (text + "\n").as_bytes())?;
    let has_failed = report.has_errors() || (warnings_are_errors && !report.problems.is_empty());
    if has_failed { Err(Failure::Reported) } else { Ok(()) }
}

/// Writes the summaries of allocation, and then each pass's changes, to standard error.
pub fn explain(text: &str, options: &Options) {
    let in_colour = wants_colour(&stderr());
    session::summaries::of_passes(text, options, &mut |function, pass, remarks| {
        log(&show_summary(function, pass, remarks));
    });
    session::run_observed(text, options, &mut |function, pass, changes| {
        log(&show(function, pass, changes, &|_| true, in_colour));
    });
}

pub fn diff(args: &DiffArgs, reporter: &mut Reporter) -> Result<(), Failure> {
    let paths: Vec<_> = if args.files.is_empty() {
        vec![None]
    } else {
        args.files.iter().map(|path| Some(path.as_path())).collect()
    };
    let texts =
        paths.iter().map(|&path| read_input(path, &args.target)).collect::<Result<Vec<_>, _>>()?;
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let mut options = args.target.options()?;
    (options.gpu, options.function) =
        (options.mcpu.clone(), args.function.clone().unwrap_or_default());
    let mut steps = Vec::new();
    let report = session::compare_observed(&texts, &options, &mut |function, pass, changes| {
        steps.extend((!args.json).then(|| (function.to_owned(), pass.to_owned(), changes.clone())));
    });
    if args.json {
        return json(&report, None, false);
    }

    let shows_all = args.flag.is_none() && args.register.is_none();
    if !shows_all {
        steps.iter_mut().for_each(|(.., changes)| changes.instructions.clear());
    }
    let followed = args.register.as_ref().map(|register| operands_naming(register, &steps));
    let mut out = String::new();
    let has_spills = report.timelines.iter().flat_map(|it| &it.steps).any(|step| step.spills > 0);
    if let ([log], true) = (&texts[..], shows_all && has_spills) {
        session::summaries::of_dumps(log, &options, &mut |function, pass, remarks| {
            out += &show_summary(function, pass, remarks);
        });
    }
    for (function, pass, changes) in &steps {
        let is_followed = |change: &FlagChange| {
            let mut places = change.before.iter().chain(&change.after);
            followed.as_ref().is_none_or(|followed| {
                places.any(|place| followed.contains(&(function.as_str(), place.operand)))
            })
        };
        let is_shown = |change: &FlagChange| {
            args.flag.is_none_or(|pattern| pattern.matches(change)) && is_followed(change)
        };
        out += &show(function, pass, changes, &is_shown, wants_colour(&stdout()));
    }
    if shows_all {
        write_timelines(&mut out, &report);
    }
    files::write(None, out.as_bytes())?;
    show_problems(&report, reporter);
    if report.has_errors() { Err(Failure::Reported) } else { Ok(()) }
}

/// The operands, by function and number, that name a register at one end of some flag change.
fn operands_naming<'a>(
    register: &str,
    steps: &'a [(String, String, Changes)],
) -> HashSet<(&'a str, u32)> {
    let mut found = HashSet::new();
    for (function, _, changes) in steps {
        let lines = [&changes.before, &changes.after].map(Lines::of);
        for change in &changes.flags {
            for (place, lines) in [change.before, change.after].iter().zip(&lines) {
                let names = |place: &report::Place| {
                    let [_, operand, _] = lines.split(place);
                    operand.split([' ', '.', ':', '(']).any(|word| word == register)
                };
                found.extend(place.filter(names).map(|place| (function.as_str(), place.operand)));
            }
        }
    }
    found
}

fn write_timelines(out: &mut String, report: &Report) {
    for timeline in &report.timelines {
        if let [before, after] = &timeline.steps[..]
            && let Some(costs) = before.cost.zip(after.cost)
        {
            write_costs(out, &timeline.function, [(before, costs.0), (after, costs.1)]);
            continue;
        }
        _ = writeln!(out, "{:40}  instructions  edits  flags", timeline.function);
        let shown =
            timeline.steps.iter().enumerate().filter(|(index, step)| *index == 0 || step.edits > 0);
        for (_, step) in shown {
            _ = writeln!(
                out,
                "  {:38}  {:12}  {:5}  {:5}",
                step.pass, step.instructions, step.edits, step.flag_changes
            );
        }
    }
}

fn write_costs(out: &mut String, function: &str, builds: [(&Step, Cost); 2]) {
    let [before, after] = builds.map(|(step, cost)| {
        let stack = if cost.has_dynamic_stack { "+" } else { "" };
        [
            ("instructions", step.instructions, ""),
            ("code bytes", cost.code_bytes, ""),
            ("SGPRs", cost.sgprs, ""),
            ("VGPRs", cost.vgprs, ""),
            ("AGPRs", cost.agprs, ""),
            ("scratch bytes", cost.scratch_bytes, stack),
            ("LDS bytes", cost.lds_bytes, ""),
            ("occupancy", cost.occupancy, ""),
        ]
    });
    _ = writeln!(out, "{:24}  before   after  change", function.escape_debug().to_string());
    for ((name, was, was_more), (_, is, is_more)) in before.into_iter().zip(after) {
        let change =
            if was == is { String::new() } else { format!("{:+}", i64::from(is) - i64::from(was)) };
        let (was, is) = (format!("{was}{was_more}"), format!("{is}{is_more}"));
        _ = writeln!(out, "{}", format!("  {name:22}  {was:>6}  {is:>6}  {change:>6}").trim_end());
    }
}

fn show_problems(report: &Report, reporter: &mut Reporter) {
    report.notes.iter().for_each(|note| reporter.show_note(note));
    for problem in &report.problems {
        let timeline = report
            .timelines
            .iter()
            .find(|timeline| Some(&timeline.function) == problem.function.as_ref());
        let pass = timeline.map(|timeline| {
            format!(" (in {} at {})", timeline.function, timeline.steps[problem.step as usize].pass)
        });
        let pass =
            pass.or_else(|| problem.span.map(|_| format!(" (in file {})", problem.step + 1)));
        let line = problem.span.map(|span| format!("line {}: ", span.line));
        let level = if problem.severity == Severity::Error { "error" } else { "warning" };
        log(&format!(
            "{level}[{}]: {}{}{}\n",
            problem.code,
            line.unwrap_or_default(),
            problem.message,
            pass.unwrap_or_default()
        ));
        problem.help.iter().for_each(|help| log(&format!("  = help: {help}\n")));
    }
}

pub fn refusal(code: Code, error: &crate::Error) -> Failure {
    Failure::Refused(Diagnostic::error(code, Place::Whole, error.to_string()))
}
