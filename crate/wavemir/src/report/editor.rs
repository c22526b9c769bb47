//! What an editor needs to know: the choices on offer, and help with the text.

use super::Span;
use wavemir_diff::data;

use crate::Options;

data! {
    pub struct Catalog {
        /// In pipeline order, each once.
        pub passes: Vec<PassChoice>,
        pub presets: Vec<Preset>,
        pub fixes: Vec<Choice>,
        pub gpus: Vec<Choice>,
    }

    pub struct Choice {
        pub name: String,
        pub summary: String,
    }

    pub struct PassChoice {
        pub name: String,
        pub summary: String,
        /// The part of the pipeline in which it first runs.
        pub stage: String,
        /// What else people call it, such as llc's names for its job.
        pub keywords: Vec<String>,
        /// The fixes that can be taken out of it.
        pub fixes: Vec<String>,
    }

    pub struct Preset {
        pub name: String,
        pub passes: Vec<String>,
    }

    /// What a text says about how to run it.
    pub struct Inspection {
        pub run_lines: Vec<RunLine>,
        /// Whether it holds several dumps of one function, as `-print-after-all` writes.
        pub is_log: bool,
        /// The GPUs that its `target-cpu` attributes or its `.amdgcn_target` name, each once.
        pub gpus: Vec<String>,
        /// Whether it is assembly, a listing or hex.
        pub is_assembly: bool,
    }

    /// Where the input has an address.
    pub struct FoundAddress {
        pub span: Span,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub function: Option<String>,
    }

    pub struct RunLine {
        pub command: String,
        pub options: Options,
        /// The flags and passes of the command that wavemir does not have.
        pub ignored: Vec<String>,
    }

    /// Shell commands that do what some options say.
    pub struct Commands {
        pub wavemir: String,
        /// From a session, it is empty if llc lacks one of the passes or opcodes.
        pub llc: String,
        /// Why llc's answer would differ, if it would.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub caveat: Option<String>,
    }

    pub struct Completions {
        /// The column at which the word being completed starts.
        pub from: u32,
        pub choices: Vec<Choice>,
    }

    pub struct Hover {
        /// The columns of the word that is explained.
        pub from: u32,
        pub to: u32,
        pub title: String,
        pub text: String,
    }

    /// Each list is in order.
    pub struct LineParts {
        /// Without their sub-registers and classes.
        pub registers: Vec<Columns>,
        /// `renamable`, the opcode's own implicit operands, the classes of uses, and memory operands.
        pub noise: Vec<Columns>,
    }

    pub struct Columns {
        pub from: u32,
        pub to: u32,
    }

    /// The mentions of one register or block in a function.
    pub struct References {
        pub name: String,
        pub definitions: Vec<Span>,
        pub uses: Vec<Span>,
    }

    /// The smallest input that was found to still show something.
    pub struct Reduction {
        pub text: String,
        pub lines_before: u32,
        pub lines_after: u32,
        /// How many inputs were tried.
        pub attempts: u32,
    }
}
