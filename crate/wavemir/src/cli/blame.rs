//! `wavemir blame`: finds the first step that breaks the code.

use std::io::{IsTerminal, stderr};
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Group, Level, Snippet};

use super::flags::TargetArgs;
use super::render::{Reporter, log};
use super::{Failure, explain, files};
use crate::report::{Blamed, BlamedFunction, BlamedStep, Culprit, Ruling};
use crate::{Log, Options};

/// Find the pass, the instruction and the lane at fault in a log, or between two files
#[derive(clap::Args)]
pub struct BlameArgs {
    /// A log of -print-after-all, which may be gzipped, or the MIR, assembly or object before the step
    first: PathBuf,

    /// The same after the step
    second: Option<PathBuf>,

    #[command(flatten)]
    target: TargetArgs,

    /// Inputs to try besides the made-up ones, as for `wavemir run`
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,

    /// The one function to check
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// Write a small before.mir and after.mir, and a lit test, test.mir, to this folder
    #[arg(long, value_name = "FOLDER")]
    minimise: Option<PathBuf>,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &BlameArgs, reporter: &mut Reporter) -> Result<(), Failure> {
    let report = examine(args)?;
    if args.json {
        let text = serde_json::to_string_pretty(&report).expect("a report is plain data");
        files::write(None, (text + "\n").as_bytes())?;
    } else {
        show(&report, args, reporter)?;
    }
    let minimised = report.culprit.as_ref().and_then(|culprit| culprit.minimised.as_ref());
    if let Some((folder, small)) = args.minimise.as_ref().zip(minimised) {
        files::make_folder(folder)?;
        for (name, text) in [
            ("before.mir", &small.before),
            ("after.mir", &small.after),
            ("test.mir", &small.lit_test),
        ] {
            files::write(Some(&folder.join(name)), text.as_bytes())?;
        }
    }
    match &report.culprit {
        None if report.problems.is_empty() && report.has_undecided() => Err(Failure::Undecided),
        None if report.problems.is_empty() => Ok(()),
        _ => Err(Failure::Reported),
    }
}

fn examine(args: &BlameArgs) -> Result<Blamed, Failure> {
    let function = args.function.clone().unwrap_or_default();
    let options = Options { function, minimise: args.minimise.is_some(), ..args.target.options()? };
    let launch = args.launch.as_deref().map(|path| explain::read_text(Some(path))).transpose()?;
    let shows_progress = stderr().is_terminal();
    let mut progress = |what: &str, done: usize, total: usize| {
        if shows_progress {
            log(&format!("\r\x1b[K{done} of {total}: {:.60}", what.escape_debug().to_string()));
        }
    };
    let report = if let Some(second) = &args.second {
        let read = |path| explain::read_input(Some(path), &args.target);
        let (before, after) = (read(&args.first)?, read(second)?);
        crate::blame(&[&before, &after], &options, launch.as_deref(), &mut progress)
    } else {
        let mut reader = Log::default();
        files::stream_log(&args.first, &mut |bytes| reader.push(bytes))?;
        reader.blame(&options, launch.as_deref(), &mut progress)
    };
    log(if shows_progress { "\r\x1b[K" } else { "" });
    Ok(report)
}

fn show(report: &Blamed, args: &BlameArgs, reporter: &Reporter) -> Result<(), Failure> {
    report.notes.iter().for_each(|note| reporter.show_note(note));
    let last = files::name(Some(args.second.as_ref().unwrap_or(&args.first)));
    for problem in &report.problems {
        let file = if problem.step == 0 { &files::name(Some(&args.first)) } else { &last };
        let place = problem.span.map(|span| format!("{file}:{}:{}: ", span.line, span.column));
        let title = format!("{}{}", place.unwrap_or_default(), problem.message);
        let group = Group::with_title(Level::ERROR.primary_title(title).id(&problem.code));
        reporter
            .show_group(group.elements(problem.help.iter().map(|help| Level::HELP.message(help))));
    }
    files::write(None, report.functions.iter().map(summary).collect::<String>().as_bytes())?;
    report.culprit.iter().for_each(|culprit| show_culprit(culprit, &last, reporter));
    Ok(())
}

fn summary(function: &BlamedFunction) -> String {
    let steps = |ruling| function.steps.iter().filter(move |step| step.ruling == ruling);
    let sum = |count: fn(&BlamedStep) -> u32| function.steps.iter().map(count).sum::<u32>();
    let (changed, executed) = (sum(|step| step.changed_blocks), sum(|step| step.executed_blocks));
    let forced = match sum(|step| step.forced_blocks) {
        0 => String::new(),
        count => format!(", {count} of them with comparisons forced"),
    };
    let mut text = format!(
        "{}: {} cleared, {} undecided, {} unchanged; {executed} of {changed} changed blocks ran{forced}\n",
        function.function,
        steps(Ruling::Cleared).count(),
        steps(Ruling::Undecided).count(),
        function.unchanged,
    );
    let undecided: Vec<_> = steps(Ruling::Undecided).collect();
    for same in undecided.chunk_by(|one, other| one.message == other.message) {
        let more =
            if same.len() > 1 { format!(" and {} more", same.len() - 1) } else { String::new() };
        text += &format!(
            "  {} (line {}){more}: {}\n",
            pass_name(&same[0].pass),
            same[0].line,
            same[0].message
        );
    }
    text
}

fn pass_name(pass: &str) -> &str {
    if pass.is_empty() { "the step" } else { pass }
}

fn show_culprit(culprit: &Culprit, path: &str, reporter: &Reporter) {
    let Culprit { function, instruction, message, .. } = culprit;
    let title = format!("{} breaks `{function}`: {message}", pass_name(&culprit.pass));
    let snippet = |text, line: u32| Snippet::source(text).line_start(line as usize).path(path);
    let operand = culprit.operand.as_ref().and_then(|it| Some((instruction.find(it)?, it.len())));
    let (start, length) = operand.unwrap_or((0, instruction.len()));
    let lane = culprit.lane.map(|lane| format!(" in lane {lane}")).unwrap_or_default();
    let label =
        culprit.exec.as_ref().map(|exec| format!("first goes wrong here{lane}, with EXEC {exec}"));
    let mark = AnnotationKind::Primary.span(start..start + length).label(label);
    let mut group = Group::with_title(Level::ERROR.primary_title(title).id(&culprit.code))
        .element(snippet(instruction, culprit.line).annotation(mark));
    for related in &culprit.related {
        let mark =
            AnnotationKind::Context.span(0..related.instruction.len()).label(&related.message);
        group = group.element(snippet(&related.instruction, related.line).annotation(mark));
    }
    let values = culprit.values.iter().map(|value| {
        let verb = if value.is_result { "writes" } else { "reads" };
        Level::NOTE.message(format!("it {verb} `{}` = {}", value.operand, value.words.join(", ")))
    });
    let inputs = culprit.inputs.iter().map(|launch| format!("this launch file shows it: {launch}"));
    let helps = culprit.help.iter().cloned().chain(inputs).map(|help| Level::HELP.message(help));
    reporter.show_group(group.elements(values.chain(helps)));
}
