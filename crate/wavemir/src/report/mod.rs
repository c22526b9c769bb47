//! What wavemir answers: plain data, which the page draws and `-json` prints.
//!
//! Positions are in UTF-16 code units, as editors count them, and refer to the text as the user
//! gave it. Fields may be added to these types; none is removed or changes its meaning.

mod blame;
mod editor;
mod views;

pub use blame::*;
pub use editor::*;
pub use views::*;
use wavemir_diff::data;
pub use wavemir_diff::{
    Changes, FlagAction, FlagChange, FlagKind, InstAction, InstChange, Listing, Place,
};

/// The version of the report's format.
pub const VERSION: u32 = 1;

data! {
    /// The outcome of running passes, or of comparing texts.
    pub struct Report {
        pub version: u32,
        /// What was assumed in order to read the input.
        pub notes: Vec<String>,
        pub problems: Vec<Problem>,
        /// The names of all functions in the input.
        pub functions: Vec<String>,
        /// One for each function that was worked on.
        pub timelines: Vec<Timeline>,
        /// The resulting MIR, in a full report without errors.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub output: Option<String>,
    }

    /// What the assembler or the disassembler made of a text.
    pub struct Translation {
        /// As `llvm-mc` prints it. Empty if an object was asked for.
        pub text: String,
        /// The ELF file, if one was asked for and there is no error.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub object: Option<Vec<u8>>,
        /// The first thousand.
        pub problems: Vec<Problem>,
    }

    /// What happened to one function.
    pub struct Timeline {
        pub function: String,
        pub gpu: String,
        pub wave_size: u32,
        /// The input, then one step for each pass.
        pub steps: Vec<Step>,
        /// Virtual registers are numbered by first mention, as in llc. These got another number.
        pub renumbered: Vec<Renumbering>,
        /// Whether passes run on an input without virtual registers, which may be finished code.
        pub is_allocated: bool,
    }

    pub struct Renumbering {
        pub written: String,
        pub shown: String,
    }

    pub struct Step {
        /// The pass's name. The first step is `input`.
        pub pass: String,
        pub state: StepState,
        /// The size of the function afterwards.
        pub instructions: u32,
        /// How many instructions the pass added, removed, moved or edited.
        pub edits: u32,
        pub flag_changes: u32,
        /// How many of those are of each kind that has any.
        pub flag_counts: Vec<FlagCount>,
        /// How many stores and loads of spilt registers it added.
        pub spills: u32,
        /// Whether its error is that the pass cannot handle the function.
        pub refused: bool,
        /// Whether the function is taken to have its waits afterwards. Not set in comparisons.
        pub has_waits: bool,
        /// In a comparison, the line on which its text starts.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub line: Option<u32>,
        /// The flag changes themselves, in a full report.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub flags: Option<Vec<FlagChange>>,
        /// Why instructions were edited, in a full report of our own passes.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub instruction_changes: Option<Vec<InstChange>>,
        /// What simulating the step showed, if it edited the function and was checked.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub check: Option<StepCheck>,
        /// In a comparison of two builds of machine code.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cost: Option<Cost>,
    }

    /// What a function takes of the GPU.
    #[derive(Copy)]
    pub struct Cost {
        pub code_bytes: u32,
        /// With VCC and the other registers that are allocated beside the numbered ones.
        pub sgprs: u32,
        pub vgprs: u32,
        pub agprs: u32,
        /// For each lane, callees included.
        pub scratch_bytes: u32,
        /// Whether the stack can grow past that.
        pub has_dynamic_stack: bool,
        pub lds_bytes: u32,
        /// The most waves that fit on one SIMD.
        pub occupancy: u32,
    }

    pub struct FlagCount {
        pub kind: FlagKind,
        pub count: u32,
    }

    pub struct StepCheck {
        pub verdict: Verdict,
        /// What was compared, what differs, or why that could not be decided.
        pub message: String,
    }

    /// What the verifier, and the simulator if it was asked, said after a step.
    #[derive(Copy, Eq)]
    pub enum StepState {
        Ok,
        Warning,
        /// It fails verification, changed a result, or was refused.
        Error,
        /// It passes verification, and simulating could not tell whether it changed a result.
        Undecided,
        /// The step ran and was not verified.
        Unchecked,
        /// An earlier error kept the pass from running.
        Skipped,
    }

    #[derive(Copy, Eq)]
    pub enum Severity {
        Error,
        Warning,
        /// Only the audit gives these.
        Note,
    }

    pub struct Problem {
        pub severity: Severity,
        /// A stable name for this kind of problem.
        pub code: String,
        pub message: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub help: Option<String>,
        /// Where in the input it is, or where the instruction at fault came from.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub span: Option<Span>,
        pub related: Vec<Related>,
        pub fixes: Vec<Fix>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub function: Option<String>,
        /// The step after which it first appeared.
        pub step: u32,
        /// The instruction at fault, as in `Listing.insts`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub inst: Option<u32>,
    }

    /// A stretch of the input.
    #[derive(Copy)]
    pub struct Span {
        pub from: u32,
        pub to: u32,
        /// The line and column of its start, counted from 1.
        pub line: u32,
        pub column: u32,
    }

    /// Another place that a problem involves, such as the earlier kill.
    pub struct Related {
        pub message: String,
        pub span: Span,
    }

    /// An edit of the input that would end a problem.
    pub struct Fix {
        pub title: String,
        pub edits: Vec<Edit>,
    }

    pub struct Edit {
        pub from: u32,
        pub to: u32,
        pub insert: String,
    }

}

impl From<wavemir_input::EditorSpan> for Span {
    fn from(span: wavemir_input::EditorSpan) -> Self {
        Self { from: span.from, to: span.to, line: span.line, column: span.column }
    }
}

impl Report {
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| problem.severity == Severity::Error)
    }
}
