//! What the assembler is asked, and what it gives.

use crate::elf::Image;
use std::ops::Range;
use wavemir_isa::{Feature, Gpu, Os, Target};

/// What the flags say. The file settles what they leave open.
#[derive(Clone, Default)]
pub struct Options {
    pub os: Option<Os>,
    /// As it was written, for the notes that repeat it.
    pub triple: Option<String>,
    pub gpu: Option<Gpu>,
    pub features: Vec<(Feature, bool)>,
}

/// A statement that put bytes into a section of code.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placed {
    pub section: usize,
    /// From the start of the section.
    pub offset: u64,
    pub size: u64,
    /// In the text as it was given, without labels and comments.
    pub span: Range<usize>,
    /// `false` for data such as `.long` and `.fill`, and for bytes that do not decode.
    pub is_instruction: bool,
    /// What a listing says, which is not where it lies if lines were added or taken out.
    pub address: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// In the text as it was given.
    pub span: Range<usize>,
    pub message: String,
    pub is_warning: bool,
}

pub struct Assembled {
    /// Its symbols include every label: those that an object leaves out are optional. A kernel's
    /// descriptor is the 64 bytes at `NAME.kd`, and the metadata is a note, as in an object.
    pub image: Image,
    pub target: Target,
    /// `false` if neither the options nor the text name a GPU, so that `target` is LLVM's default.
    pub is_gpu_named: bool,
    /// In the order of the text. The padding of an alignment has no entry.
    pub instructions: Vec<Placed>,
    /// In the order of the text. A statement with an error is left out, and the rest is assembled.
    pub problems: Vec<Problem>,
}

impl Assembled {
    pub(super) fn unknown_gpu(target: Target) -> Self {
        let message = format!("the encodings of {} are not known", target.gpu());
        Self {
            image: Image::default(),
            target,
            is_gpu_named: true,
            instructions: Vec::new(),
            problems: vec![Problem { span: 0..0, message, is_warning: false }],
        }
    }

    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(|problem| !problem.is_warning)
    }
}
