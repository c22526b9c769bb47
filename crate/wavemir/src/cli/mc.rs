//! `wavemir mc`: assembles and disassembles, with llvm-mc's flags.

use std::path::PathBuf;

use super::flags::FileType;
use super::render::Reporter;
use super::{Failure, files};
use crate::locate::Locator;
use crate::mc::translate;
use crate::{McOptions, Options};

/// Assemble or disassemble, as llvm-mc does; the status is 1 after any error
#[derive(clap::Args)]
pub struct McArgs {
    /// The assembly, or the list of bytes; standard input if absent or `-`
    input: Option<PathBuf>,

    /// The output file; standard output if absent or `-`
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,

    /// The target triple, such as amdgcn-amd-amdhsa
    #[arg(long, visible_alias = "mtriple", alias = "arch", value_name = "TRIPLE")]
    triple: Option<String>,

    /// The GPU, such as gfx900; without it, the one that the file names
    #[arg(long, value_name = "GPU")]
    mcpu: Option<String>,

    /// Features to turn on or off, such as +wavefrontsize64,-xnack
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    mattr: Vec<String>,

    /// Show each instruction's bytes
    #[arg(long)]
    show_encoding: bool,

    /// Read bytes such as [0x00,0x00,0x81,0xbf], or a code object, and print their instructions
    #[arg(long, conflicts_with = "assemble")]
    disassemble: bool,

    #[arg(long, hide = true)]
    assemble: bool,

    /// The bytes are bare pairs of digits, such as 00 00 81 bf
    #[arg(long, requires = "disassemble")]
    hex: bool,

    /// What assembly is made into
    #[arg(long, value_enum, default_value = "asm")]
    filetype: FileType,
}

pub fn run(args: &McArgs, reporter: &mut Reporter) -> Result<(), Failure> {
    let options = Options {
        mtriple: args.triple.clone().unwrap_or_default(),
        mcpu: args.mcpu.clone().unwrap_or_default(),
        mattr: args.mattr.join(","),
        ..Options::default()
    };
    let McArgs { show_encoding, disassemble, hex, filetype, .. } = *args;
    let what = McOptions { show_encoding, disassemble, hex, object: filetype == FileType::Obj };
    let bytes = files::read(args.input.as_deref())?;
    if disassemble && wavemir_mc::elf::is_container(&bytes) {
        let choice = options.setup().map_err(Failure::Usage)?.target;
        let (listing, _) = wavemir_input::open(&bytes, &choice, false).map_err(Failure::Refused)?;
        return files::write(args.output.as_deref(), listing.as_bytes());
    }
    let (text, name) = (crate::decode(&bytes), files::name(args.input.as_deref()));
    let translated = translate(&text, &options, &what).map_err(Failure::Usage)?;
    for diagnostic in &translated.diagnostics {
        reporter.show(diagnostic, &name, Locator { text: &text, function: None, printed: None });
    }
    // After an error a file keeps what it held, and only the terminal gets the lines that were good.
    let is_to_file = args.output.as_ref().is_some_and(|path| path.as_os_str() != "-");
    if filetype != FileType::Null && !(reporter.has_failed && is_to_file) {
        let output = translated.object.as_deref().unwrap_or(translated.text.as_bytes());
        files::write(args.output.as_deref(), output)?;
    }
    if reporter.has_failed { Err(Failure::Reported) } else { Ok(()) }
}
