//! The `wavemir` crate, for JavaScript. This only converts values: each call crosses once.

use js_sys::Function;
use tsify::{Ts, Tsify};
use wasm_bindgen::prelude::*;
use wavemir::report::{
    BitLayout, Blamed, Catalog, Cfg, Changes, Choice, Commands, Completions, Encoding,
    FoundAddress, HistoryEntry, Hover, Inspection, LaneCheck, LaunchFile, LineParts, Liveness,
    MatrixOperand, Place, Problem, Reduction, References, Remark, Report, Translation, Wave,
    WaveBuffer,
};
use wavemir::{Goal, McOptions, Options, WaveInputs};

type Result<T> = std::result::Result<T, JsError>;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = "
/** Told what is being worked on, how much is done, and of how much (0 if that is not known). */
export type Progress = (label: string, done: number, total: number) => void;
/** A `T` as JSON text. */
export type Json<T> = string & { readonly parsed?: T };";

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(typescript_type = "Progress", extends = Function)]
    pub type Progress;

    /// Windows, workers and Node all have it, under no common interface.
    #[wasm_bindgen(thread_local_v2, js_name = performance)]
    static PERFORMANCE: web_sys::Performance;
}

#[wasm_bindgen(start, private)]
fn start() {
    console_error_panic_hook::set_once();
}

/// Calls into JavaScript at most this often, so that progress costs no time itself.
const PROGRESS_INTERVAL_MS: f64 = 50.0;

fn throttled(progress: Option<Progress>) -> impl FnMut(&str, usize, usize) {
    let now = || PERFORMANCE.with(web_sys::Performance::now);
    let mut last = f64::NEG_INFINITY;
    move |label, done, total| {
        if let Some(progress) = &progress
            && now() - last >= PROGRESS_INTERVAL_MS
        {
            last = now();
            // An exception from a progress bar is no reason to stop.
            _ = progress.call3(
                &JsValue::NULL,
                &label.into(),
                &(done as u32).into(),
                &(total as u32).into(),
            );
        }
    }
}

fn or_default(options: Option<Ts<Options>>) -> Result<Options> {
    Ok(options.map(|options| options.to_rust()).transpose()?.unwrap_or_default())
}

/// Runs passes on every function. The report has each flag change, and the resulting MIR.
#[wasm_bindgen]
pub fn run(text: &str, options: Option<Ts<Options>>) -> Result<Ts<Report>> {
    Ok(wavemir::run(text, &or_default(options)?).into_ts()?)
}

/// Compares two texts, or the dumps of one log, with each flag change in the report.
#[wasm_bindgen]
pub fn compare(texts: Vec<String>, options: Option<Ts<Options>>) -> Result<Ts<Report>> {
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    Ok(wavemir::compare(&texts, &or_default(options)?).into_ts()?)
}

/// Checks finished code for missing waits and open hazards. The report has only problems.
#[wasm_bindgen]
pub fn audit(text: &str, options: Option<Ts<Options>>) -> Result<Ts<Report>> {
    Ok(wavemir::audit(text, &or_default(options)?).into_ts()?)
}

/// Assembles or disassembles, as `llvm-mc` does.
#[wasm_bindgen]
pub fn mc(
    text: &str,
    options: Option<Ts<Options>>,
    what: Option<Ts<McOptions>>,
) -> Result<Ts<Translation>> {
    let what = what.map(|what| what.to_rust()).transpose()?.unwrap_or_default();
    Ok(wavemir::mc(text, &or_default(options)?, &what).into_ts()?)
}

/// Finds the first step of a log, or between two texts, that breaks the code. `launch` is the text
/// of a launch file, which is tried besides the made-up inputs.
#[wasm_bindgen]
pub fn blame(
    texts: Vec<String>,
    options: Option<Ts<Options>>,
    launch: Option<String>,
    progress: Option<Progress>,
) -> Result<Ts<Blamed>> {
    let texts: Vec<_> = texts.iter().map(String::as_str).collect();
    let (options, progress) = (or_default(options)?, &mut throttled(progress));
    Ok(wavemir::blame(&texts, &options, launch.as_deref(), progress).into_ts()?)
}

/// A log that is read piece by piece. `blame` and `condensed` use it up; otherwise call `free()`.
#[wasm_bindgen]
#[derive(Default)]
pub struct Log(wavemir::Log);

#[wasm_bindgen]
impl Log {
    #[wasm_bindgen(constructor)]
    pub fn new() -> Log {
        Self::default()
    }

    /// Takes the next bytes of the file.
    pub fn push(&mut self, bytes: &[u8]) {
        self.0.push(bytes);
    }

    pub fn blame(
        self,
        options: Option<Ts<Options>>,
        launch: Option<String>,
        progress: Option<Progress>,
    ) -> Result<Ts<Blamed>> {
        let (options, progress) = (or_default(options)?, &mut throttled(progress));
        Ok(self.0.blame(&options, launch.as_deref(), progress).into_ts()?)
    }

    /// A log that gives the same answers, without the IR of each pass and the dumps that repeat.
    pub fn condensed(self) -> String {
        self.0.condensed()
    }
}

/// Cuts a text down while a problem, a flag change or a wrong lane remains.
#[wasm_bindgen]
pub fn reduce(
    text: &str,
    options: Ts<Options>,
    goal: Ts<Goal>,
    progress: Option<Progress>,
) -> Result<Ts<Reduction>> {
    Ok(wavemir::reduce(text, &options.to_rust()?, &goal.to_rust()?, &mut throttled(progress))?
        .into_ts()?)
}

/// The passes, presets, fixes and GPUs on offer.
#[wasm_bindgen]
pub fn catalog() -> Result<Ts<Catalog>> {
    Ok(wavemir::catalog().into_ts()?)
}

/// The passes that cannot run for a GPU, each with the reason.
#[wasm_bindgen]
pub fn refusals(gpu: &str) -> Result<Vec<Ts<Choice>>> {
    each(wavemir::refusals(gpu))
}

/// A text's RUN lines, and whether it is a log.
#[wasm_bindgen]
pub fn inspect(text: &str) -> Result<Ts<Inspection>> {
    Ok(wavemir::inspect(text).into_ts()?)
}

/// The `wavemir` and `llc` commands for these options.
#[wasm_bindgen]
pub fn commands(options: Ts<Options>) -> Result<Ts<Commands>> {
    Ok(wavemir::commands(&options.to_rust()?).into_ts()?)
}

/// What may follow the start of a line.
#[wasm_bindgen]
pub fn complete(typed: &str, gpu: &str) -> Result<Option<Ts<Completions>>> {
    Ok(wavemir::complete(typed, gpu).map(|found| found.into_ts()).transpose()?)
}

/// Explains the word at a column of a line.
#[wasm_bindgen]
pub fn hover(line: &str, column: u32, gpu: &str) -> Result<Option<Ts<Hover>>> {
    Ok(wavemir::hover(line, column, gpu).map(|found| found.into_ts()).transpose()?)
}

/// Where a line's registers are, and what a reader can do without.
#[wasm_bindgen]
pub fn parts(line: &str) -> Result<Ts<LineParts>> {
    Ok(wavemir::parts(line).into_ts()?)
}

/// A file's text, from UTF-8 or UTF-16.
#[wasm_bindgen]
pub fn decode(bytes: &[u8]) -> String {
    wavemir::decode(bytes).into_owned()
}

/// A file as the text that the other calls take: a code object or an offload bundle gives assembly.
#[wasm_bindgen]
pub fn open(bytes: &[u8], options: Option<Ts<Options>>) -> Result<String> {
    Ok(wavemir::open(bytes, &or_default(options)?)?)
}

/// The inputs that a launch file gives.
#[wasm_bindgen(js_name = readLaunch)]
pub fn read_launch(text: &str) -> Result<Ts<LaunchFile>> {
    Ok(wavemir::read_launch(text)?.into_ts()?)
}

/// A launch file that runs a function on these inputs.
#[wasm_bindgen(js_name = writeLaunch)]
pub fn write_launch(name: &str, inputs: Ts<WaveInputs>) -> Result<String> {
    Ok(wavemir::write_launch(name, &inputs.to_rust()?)?)
}

/// One function's timeline. Views of a step are computed when they are asked for. Step 0 is the
/// input. Call `free()` when done.
#[wasm_bindgen]
pub struct Session(wavemir::Session);

#[wasm_bindgen]
impl Session {
    /// Runs the passes. `focus` is the step that will be asked about first.
    #[wasm_bindgen(constructor)]
    pub fn new(
        text: String,
        options: Option<Ts<Options>>,
        focus: Option<usize>,
        progress: Option<Progress>,
    ) -> Result<Session> {
        Ok(Self(wavemir::Session::with_progress(
            text,
            &or_default(options)?,
            focus,
            &mut throttled(progress),
        )))
    }

    /// A timeline of two texts, or of the dumps in one log.
    pub fn compare(
        texts: Vec<String>,
        options: Option<Ts<Options>>,
        progress: Option<Progress>,
    ) -> Result<Session> {
        Ok(Self(wavemir::Session::compare(texts, &or_default(options)?, &mut throttled(progress))))
    }

    pub fn report(&self) -> Result<Ts<Report>> {
        Ok(self.0.report().into_ts()?)
    }

    /// What `audit` finds in the function after a step.
    pub fn audit(&mut self, step: usize) -> Result<Vec<Ts<Problem>>> {
        each(self.0.audit(step)?)
    }

    /// The passes that would refuse the function if they were added, each with the reason.
    pub fn refusals(&self) -> Result<Vec<Ts<Choice>>> {
        each(self.0.refusals())
    }

    pub fn changes(&mut self, step: usize) -> Result<Ts<Changes>> {
        Ok(self.0.changes(step)?.into_ts()?)
    }

    /// The same as text, which leaves the wasm and a worker much sooner than thousands of objects.
    #[wasm_bindgen(js_name = changesAsJson, unchecked_return_type = "Json<Changes>")]
    pub fn changes_as_json(&mut self, step: usize) -> Result<String> {
        Ok(serde_json::to_string(self.0.changes(step)?)?)
    }

    /// Where the operand at a column of an instruction's line is after another step.
    pub fn follow(
        &mut self,
        step: usize,
        inst: u32,
        column: usize,
        other_step: usize,
    ) -> Result<Option<Ts<Place>>> {
        let place = self.0.follow(step, inst, column, other_step)?;
        Ok(place.map(|place| place.into_ts()).transpose()?)
    }

    /// Every flag change of the operand at a column of an instruction's line.
    pub fn history(
        &mut self,
        step: usize,
        inst: u32,
        column: usize,
    ) -> Result<Vec<Ts<HistoryEntry>>> {
        each(self.0.history(step, inst, column)?)
    }

    /// The whole file after a step.
    pub fn mir(&mut self, step: usize) -> Result<String> {
        Ok(self.0.mir(step)?)
    }

    pub fn assembly(&mut self, step: usize) -> Result<String> {
        Ok(self.0.assembly(step)?)
    }

    /// A relocatable ELF file.
    pub fn object(&mut self, step: usize) -> Result<Vec<u8>> {
        Ok(self.0.object(step)?)
    }

    /// The input as a lit test whose CHECK lines match the result of a step.
    #[wasm_bindgen(js_name = litTest)]
    pub fn lit_test(&mut self, step: usize) -> Result<String> {
        Ok(self.0.lit_test(step)?)
    }

    /// The input as llc must have it, to read it as wavemir did.
    #[wasm_bindgen(js_name = portableInput)]
    pub fn portable_input(&self) -> Result<String> {
        Ok(self.0.portable_input()?)
    }

    /// The commands that take `portableInput()` as far as a step.
    pub fn commands(&self, step: usize) -> Result<Ts<Commands>> {
        Ok(self.0.commands(step)?.into_ts()?)
    }

    pub fn encoding(&mut self, step: usize) -> Result<Ts<Encoding>> {
        Ok(self.0.encoding(step)?.into_ts()?)
    }

    /// An instruction's bit fields on the function's GPU, then on a GPU of each other generation.
    pub fn bits(&mut self, step: usize, inst: u32) -> Result<Vec<Ts<BitLayout>>> {
        each(self.0.bits(step, inst)?)
    }

    pub fn liveness(&mut self, step: usize) -> Result<Ts<Liveness>> {
        Ok(self.0.liveness(step)?.into_ts()?)
    }

    pub fn cfg(&mut self, step: usize) -> Result<Ts<Cfg>> {
        Ok(self.0.cfg(step)?.into_ts()?)
    }

    /// The wavefront after `position` instructions.
    pub fn wave(&mut self, step: usize, inputs: Ts<WaveInputs>, position: u32) -> Result<Ts<Wave>> {
        Ok(self.0.wave(step, &inputs.to_rust()?, position)?.into_ts()?)
    }

    /// The buffers among the arguments, after `position` instructions.
    pub fn buffers(
        &mut self,
        step: usize,
        inputs: Ts<WaveInputs>,
        position: u32,
    ) -> Result<Vec<Ts<WaveBuffer>>> {
        each(self.0.buffers(step, &inputs.to_rust()?, position)?)
    }

    /// What a step of allocation or scheduling comes to: the budget, the pressure, the spills and the copies left.
    pub fn summary(&mut self, step: usize) -> Result<Vec<Ts<Remark>>> {
        each(self.0.summary(step)?)
    }

    /// Why the step's pass left an instruction alone.
    #[wasm_bindgen(js_name = whyNot)]
    pub fn why_not(&mut self, step: usize, inst: u32) -> Result<Vec<String>> {
        Ok(self.0.why_not(step, inst)?)
    }

    /// Where the elements of a matrix instruction's operands lie.
    pub fn matrices(&mut self, step: usize, inst: u32) -> Result<Vec<Ts<MatrixOperand>>> {
        each(self.0.matrices(step, inst)?)
    }

    /// Runs the function before and after a step, and compares the results.
    #[wasm_bindgen(js_name = checkLanes)]
    pub fn check_lanes(&mut self, step: usize, inputs: Ts<WaveInputs>) -> Result<Ts<LaneCheck>> {
        Ok(self.0.check_lanes(step, &inputs.to_rust()?)?.into_ts()?)
    }

    /// The statement of assembly whose bytes have this address.
    #[wasm_bindgen(js_name = findAddress)]
    pub fn find_address(&self, address: u64) -> Result<Option<Ts<FoundAddress>>> {
        Ok(self.0.find_address(address).map(|found| found.into_ts()).transpose()?)
    }

    /// The definitions and uses of the register or block at a position of the input.
    pub fn references(&self, position: u32) -> Result<Option<Ts<References>>> {
        Ok(self.0.references(position).map(|found| found.into_ts()).transpose()?)
    }
}

/// Makes a `Session` a pass at a time, so that a caller can give up on it, with `free()`.
#[wasm_bindgen]
pub struct Opening {
    steps: wavemir::Opening,
    progress: Box<Observer>,
}

type Observer = dyn FnMut(&str, usize, usize);

#[wasm_bindgen]
impl Opening {
    /// Reads the text. The arguments are those of `Session`.
    #[wasm_bindgen(constructor)]
    pub fn new(
        text: String,
        options: Option<Ts<Options>>,
        focus: Option<usize>,
        progress: Option<Progress>,
    ) -> Result<Opening> {
        let steps = wavemir::Opening::new(text, &or_default(options)?, focus);
        Ok(Self { steps, progress: Box::new(throttled(progress)) })
    }

    /// Does the next piece of work, and gives whether there was any.
    pub fn advance(&mut self) -> bool {
        self.steps.advance(&mut self.progress)
    }

    /// The report so far, in which the steps to come count as skipped.
    pub fn report(&self) -> Result<Ts<Report>> {
        Ok(self.steps.report().into_ts()?)
    }

    /// The changes of the focus, once `advance` has reached it.
    #[wasm_bindgen(js_name = changesAsJson, unchecked_return_type = "Json<Changes> | undefined")]
    pub fn changes_as_json(&self) -> Result<Option<String>> {
        Ok(self.steps.changes().map(serde_json::to_string).transpose()?)
    }

    /// Uses the opening up. Steps that it did not reach count as skipped.
    pub fn finish(self) -> Session {
        Session(self.steps.finish())
    }
}

fn each<T: Tsify + serde::Serialize>(values: Vec<T>) -> Result<Vec<Ts<T>>> {
    values.iter().map(|value| Ok(value.into_ts()?)).collect()
}
