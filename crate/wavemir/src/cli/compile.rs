//! The command's main job: read, run passes, and write the result.

use std::collections::HashSet;

use wavemir_mir::print::{self, Spans};
use wavemir_mir::{Diagnostic, Module, Place, parse};

use super::args::{Args, TargetArgs};
use super::render::{Reporter, log};
use super::{Failure, files};
use crate::driver::{self, Step};
use crate::locate::Locator;

/// The input, as text.
pub struct Source {
    pub name: String,
    pub text: String,
}

pub fn run(args: &Args, reporter: &mut Reporter) -> Result<(), Failure> {
    let plan = args.passes.plan().map_err(Failure::Usage)?;
    let (source, mut module) = load(args.input.as_deref(), &args.target, reporter)?;
    let options = print::Options { simplify: args.simplify_mir };
    for function in &mut module.functions {
        let mut shown = HashSet::new();
        driver::run(function, &plan, &mut |mut step| {
            // A warning is shown once, after the first pass that has it.
            step.diagnostics
                .retain(|found| found.is_error() || shown.insert((found.code, found.place)));
            if let Some(pass) = step.pass.filter(|_| args.print_after_all) {
                let mut dump = format!("# *** IR Dump After {0} ({0}) ***:\n", pass.name);
                print::write_function(step.function, options, &mut dump, None);
                log(&dump);
            }
            show_step(&step, &source, reporter);
        });
    }
    if reporter.has_failed {
        return Err(Failure::Reported);
    }
    let output = if args.passes.stops_early() {
        print::module(&module, options).into_bytes()
    } else {
        machine_code(&module, args)?
    };
    files::write(args.output.as_deref(), &output)?;
    // The process is about to end, and freeing each instruction would only delay that.
    std::mem::forget(module);
    Ok(())
}

fn machine_code(_module: &Module, _args: &Args) -> Result<Vec<u8>, Failure> {
    Err(Failure::Refused(Diagnostic::error(
        "unsupported",
        Place::Whole,
        "the encoder is not connected",
    )))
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
    let text = String::from_utf8(files::read(path)?)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    let source = Source { name: files::name(path), text };
    let parsed = parse::parse(&source.text, &choice);
    for diagnostic in &parsed.diagnostics {
        reporter.show(
            diagnostic,
            &source.name,
            Locator { text: &source.text, function: None, printed: None },
        );
    }
    if parsed.has_errors() { Err(Failure::Reported) } else { Ok((source, parsed.module)) }
}

/// Faults of the input are shown in it, and later ones in the function as the pass left it.
pub fn show_step(step: &Step<'_>, source: &Source, reporter: &mut Reporter) {
    if step.diagnostics.is_empty() {
        return;
    }
    let function = Some(&*step.function);
    let (mut body, mut spans) = (String::new(), Spans::default());
    let (path, locator) = match step.pass {
        None => (source.name.clone(), Locator { text: &source.text, function, printed: None }),
        Some(pass) => {
            print::write_body(
                step.function,
                print::Options::default(),
                &mut body,
                Some(&mut spans),
            );
            (
                format!("<{} after {}>", step.function.name, pass.name),
                Locator { text: &body, function, printed: Some(&spans) },
            )
        }
    };
    step.diagnostics.iter().for_each(|diagnostic| reporter.show(diagnostic, &path, locator));
}
