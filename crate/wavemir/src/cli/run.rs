//! `wavemir run`: executes one function and prints what it computed.

use std::path::PathBuf;

use serde::Serialize;
use wavemir_sim::{
    Bits, Contents, Launch, Outcome, RegisterState, Runnable, StoredWord, choose_function,
};

use super::compile::load;
use super::flags::TargetArgs;
use super::render::Reporter;
use super::{Failure, files};
use crate::plan::Plan;
use crate::{driver, finished};

/// Execute a function in the wavefront simulator, and print its results as JSON
#[derive(clap::Args)]
pub struct RunArgs {
    /// MIR, assembly, a listing or a code object; standard input if absent or `-`
    input: Option<PathBuf>,

    /// The output file; standard output if absent or `-`
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    target: TargetArgs,

    /// The workgroups and arguments, as JSON; without it, registers and memory are made up
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,

    /// The function to run; by default the first kernel, or else the first function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,

    /// Make up other inputs
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// The lanes that start active, such as 0xff00
    #[arg(long, value_name = "MASK", allow_hyphen_values = true)]
    exec: Option<Bits>,

    /// Stop after this many instructions, over all waves [default: 20000000]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,

    /// Keep each load pending until a wait retires it, even if the code shows no wait at all
    #[arg(long)]
    finished: bool,
}

/// An undefined word is `null`.
#[derive(Serialize)]
struct Results {
    buffers: Vec<Contents>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    returned: Vec<Returned>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    stored: Vec<Stored>,
}

#[derive(Serialize)]
struct Returned {
    register: String,
    /// By 32-bit word, and then by lane.
    words: Vec<Vec<Option<u32>>>,
}

#[derive(Serialize)]
struct Stored {
    location: String,
    lane: u32,
    value: Option<u32>,
}

pub fn run(args: &RunArgs, reporter: &mut Reporter) -> Result<(), Failure> {
    let mut launch =
        args.launch.as_deref().map(files::read_launch).transpose()?.unwrap_or_default();
    launch.function = args.function.clone().or(launch.function);
    launch.seed = args.seed.unwrap_or(launch.seed);
    launch.exec = args.exec.or(launch.exec);
    launch.max_steps = args.max_steps.unwrap_or(launch.max_steps);

    let (source, mut module) = load(args.input.as_deref(), &args.target, reporter)?;
    let plan = Plan { input_has_waits: args.finished, ..Plan::default() };
    for function in &mut module.functions {
        function.has_waits = finished::input_has_waits(function, &plan);
    }
    let functions = &module.functions;
    let function = choose_function(functions, &launch).map_err(Failure::Refused)?;
    // A run shows what a wrong flag does, so the verifier's errors do not prevent one.
    for function in functions {
        driver::verify_input(function, &plan)
            .iter()
            .for_each(|fault| source.show(fault, Some(function), reporter));
    }
    let outcome = Runnable::new(function, functions).run(&launch).map_err(Failure::Refused)?;
    for finding in outcome.findings() {
        let function = functions.iter().find(|function| function.name == finding.function);
        source.show(&finding.diagnostic, function, reporter);
    }
    if outcome.finished() {
        let json = serde_json::to_string(&results(&outcome, &launch)).expect("plain data");
        files::write(args.output.as_deref(), format!("{json}\n").as_bytes())?;
    }
    if reporter.has_failed { Err(Failure::Reported) } else { Ok(()) }
}

fn results(outcome: &Outcome, launch: &Launch) -> Results {
    let returned = |state: RegisterState| Returned {
        register: state.name,
        words: state
            .words
            .iter()
            .map(|lanes| lanes.iter().map(|word| word.known()).collect())
            .collect(),
    };
    let stored = |word: StoredWord| Stored {
        location: word.location,
        lane: word.lane,
        value: word.value.known(),
    };
    Results {
        buffers: outcome.buffers(),
        returned: outcome.returned().into_iter().map(returned).collect(),
        stored: if launch.args.is_some() {
            Vec::new()
        } else {
            outcome.stored().into_iter().map(stored).collect()
        },
    }
}
