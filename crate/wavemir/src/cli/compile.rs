//! The command's main job: read, run passes, and write the result.

use wavemir_blame::PassCheck;
use wavemir_emit::Problem;
use wavemir_input::{self as input, Input};
use wavemir_mir::print::{self, Spans};
use wavemir_mir::{Diagnostic, Function, Module};
use wavemir_passes::Pass;

use super::args::Args;
use super::flags::FileType;
use super::flags::TargetArgs;
use super::render::{Reporter, log};
use super::stopwatch::Stopwatch;
use super::{Failure, cores, explain, files, why_not};
use crate::driver::{self, Driver, Step};
use crate::locate::Locator;
use crate::plan::Plan;
use crate::problems::Placer;
use crate::{Options, finished};

/// The input, as text.
pub struct Source {
    pub name: String,
    pub text: input::Source<'static>,
}

impl Source {
    /// Shows a diagnostic in the text as the user gave it. `function` was read from that.
    pub fn show(
        &self,
        diagnostic: &Diagnostic,
        function: Option<&Function>,
        reporter: &mut Reporter,
    ) {
        let placed = Placer { source: &self.text, function, step: 0 }.in_original(diagnostic);
        reporter.show(
            &placed,
            &self.name,
            Locator { text: self.text.original(), function: None, printed: None },
        );
    }
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Result<(), Failure> {
    let mut plan = args.passes.plan().map_err(Failure::Usage)?;
    plan.only_prints = plan.passes.is_empty() && !args.passes.run_pass.is_empty();
    plan.audits = !args.passes.stops_early();
    plan.input_has_waits = plan.audits && !plan.passes.iter().copied().any(finished::inserts_waits);
    if args.json {
        let options =
            Options { finished: plan.input_has_waits, ..args.passes.options(&args.target)? };
        let report =
            crate::run(&explain::read_input(args.input.as_deref(), &args.target)?, &options);
        return explain::json(&report, args.output.as_deref(), args.warnings_are_errors);
    }
    let mut stopwatch = Stopwatch::start();
    let (source, mut module) = load(args.input.as_deref(), &args.target, reporter)?;
    stopwatch.lap("read");
    if args.explain {
        explain::explain(source.text.original(), &args.passes.options(&args.target)?);
    }
    let is_watched = args.print_after_all || args.check_passes || args.why_not || args.time_passes;
    match is_watched {
        true => watch_passes(&mut module, &plan, args, &source, reporter, &mut stopwatch)?,
        false => run_passes(&mut module, &plan, &source, reporter),
    }
    if reporter.has_failed {
        return Err(Failure::Reported);
    }
    let output = if args.passes.stops_early() {
        print::module(&module, print::Options { simplify: args.simplify_mir }).into_bytes()
    } else {
        let is_verified = plan.verifies || plan.passes.is_empty();
        machine_code(&module, is_verified, args).map_err(|problems| {
            for group in problems.chunk_by(|a, b| a.0 == b.0) {
                let diagnostics: Vec<_> = group.iter().map(|problem| problem.1.clone()).collect();
                let Some(function) = module.functions.get(group[0].0) else {
                    return Failure::Refused(group[0].1.clone());
                };
                show_step(plan.passes.last().copied(), function, &diagnostics, &source, reporter);
            }
            Failure::Reported
        })?
    };
    files::write(args.output.as_deref(), &output)?;
    stopwatch.lap("write");
    if args.time_passes {
        log(&stopwatch.table());
    }
    // The process is about to end, and freeing each instruction would only delay that.
    std::mem::forget(module);
    Ok(())
}

/// Functions run side by side, and their problems are then shown in order.
fn run_passes(module: &mut Module, plan: &Plan, source: &Source, reporter: &mut Reporter) {
    let troubled_steps = |function: &mut Function| {
        let (mut driver, mut found) = (Driver::default(), Vec::new());
        while let Some(step) = driver.step(function, plan) {
            if !step.diagnostics.is_empty() {
                found.push((step, function.clone()));
            }
        }
        found
    };
    for (step, function) in cores::map(&mut module.functions, troubled_steps).iter().flatten() {
        show_step(plan.pass_of(step.index), function, &step.diagnostics, source, reporter);
    }
}

/// One function after the other, with what the flags ask for after each pass.
fn watch_passes(
    module: &mut Module,
    plan: &Plan,
    args: &Args,
    source: &Source,
    reporter: &mut Reporter,
    stopwatch: &mut Stopwatch,
) -> Result<(), Failure> {
    let options = print::Options { simplify: args.simplify_mir };
    let launch = args.launch.as_deref().map(files::read_launch).transpose()?;
    let mut check = args
        .check_passes
        .then(|| PassCheck::new(&module.functions, launch))
        .transpose()
        .map_err(Failure::Refused)?;
    for function in &mut module.functions {
        let mut driver = Driver::default();
        while let Some(Step { index, edits, mut diagnostics, .. }) = driver.step(function, plan) {
            let pass = plan.pass_of(index);
            stopwatch.lap(pass.map_or("verify", |pass| pass.name));
            if let Some(pass) = pass.filter(|_| args.print_after_all) {
                let mut dump = format!("# *** IR Dump After {0} ({0}) ***:\n", pass.name);
                print::write_function(function, options, &mut dump, None);
                log(&dump);
            }
            diagnostics.extend(check.as_mut().and_then(|check| {
                let is_edited = edits.is_none_or(|edits| !edits.is_empty());
                check.observe(pass.map(|pass| pass.name), is_edited, function)
            }));
            show_step(pass, function, &diagnostics, source, reporter);
            let is_asked = args.why_not && !diagnostics.iter().any(Diagnostic::is_error);
            if let Some(next) = plan.pass_of(index + 1).filter(|_| is_asked) {
                why_not::show(next, function, plan).inspect(|text| log(text));
            }
        }
        if let Some(conclusion) = check.as_mut().map(|check| check.conclude(&function.name)) {
            conclusion.warnings.iter().for_each(|warning| reporter.show_alone(warning));
            conclusion.note.iter().for_each(|note| reporter.show_note(note));
        }
    }
    Ok(())
}

fn machine_code(module: &Module, is_verified: bool, args: &Args) -> Result<Vec<u8>, Vec<Problem>> {
    let unverified = module.functions.iter().enumerate().filter(|_| !is_verified);
    let errors: Vec<Problem> = unverified
        .flat_map(|(index, function)| {
            driver::errors(function).into_iter().map(move |it| (index, it))
        })
        .collect();
    if !errors.is_empty() {
        return Err(errors);
    }
    let assembly = || wavemir_emit::assembly(&module.functions, args.show_mc_encoding);
    match args.filetype {
        FileType::Asm => assembly().map(String::into_bytes),
        FileType::Obj => wavemir_emit::object(&module.functions),
        FileType::Null => assembly().map(|_| Vec::new()),
    }
}

/// Reads and parses the input, and shows what is wrong with it.
pub fn load(
    path: Option<&std::path::Path>,
    target: &TargetArgs,
    reporter: &mut Reporter,
) -> Result<(Source, Module), Failure> {
    let mut warnings = Vec::new();
    let choice = target.choice(&mut warnings).map_err(Failure::Usage)?;
    warnings.iter().for_each(|warning| reporter.show_alone(warning));
    let bytes = files::read(path)?;
    let (text, encoding) = input::open(&bytes, &choice, false).map_err(Failure::Refused)?;
    let input = Input::read(text.into_owned(), &choice);
    let has_errors = input.has_errors();
    let source = Source { name: files::name(path), text: input.source };
    for note in encoding.iter().chain(&source.text.notes) {
        reporter.show_note(note);
    }
    input.diagnostics.iter().for_each(|diagnostic| source.show(diagnostic, None, reporter));
    if has_errors { Err(Failure::Reported) } else { Ok((source, input.module)) }
}

/// Faults of the input are shown in it, and later ones in the function as the pass left it.
fn show_step(
    pass: Option<&Pass>,
    function: &Function,
    diagnostics: &[Diagnostic],
    source: &Source,
    reporter: &mut Reporter,
) {
    let Some(pass) = pass.filter(|_| !diagnostics.is_empty()) else {
        return diagnostics.iter().for_each(|found| source.show(found, Some(function), reporter));
    };
    let (mut body, mut spans) = (String::new(), Spans::default());
    print::write_body(function, print::Options::default(), &mut body, Some(&mut spans));
    let path = format!("<{} after {}>", function.name, pass.name);
    let locator = Locator { text: &body, function: Some(function), printed: Some(&spans) };
    diagnostics.iter().for_each(|found| reporter.show(found, &path, locator));
}
