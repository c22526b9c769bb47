//! Code as tools show it: the listings of llvm-objdump and of gdb, and hex.

mod builder;
mod hex;
mod lines;

use super::assembled::{Assembled, Options};
use crate::encoder::Encoder;
use crate::identity::Identity;
use builder::Builder;
use lines::{Line, Lines};
use wavemir_isa::feature;

/// How many lines that say something are looked at to recognise a listing.
const LINES_TO_RECOGNISE: usize = 50;

/// Each line without the blanks around it, and its start.
fn trimmed_lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let mut next = 0;
    text.split_inclusive(['\n', '\r']).map(move |line| {
        next += line.len();
        let line = line.trim_start_matches('\u{feff}').trim_start();
        (line.trim_end(), next - line.len())
    })
}

/// Whether a text is for [`read_listing`] rather than for the assembler.
pub fn is_listing(text: &str) -> bool {
    let (mut lines, mut is_all_hex, mut hex_bytes) = (Lines::default(), true, 0);
    let read = trimmed_lines(text).map(|(text, _)| (text, lines.read(text)));
    for (text, line) in read.filter(|it| !matches!(it.1, Line::Idle)).take(LINES_TO_RECOGNISE) {
        match line {
            Line::Heading | Line::Section(_) | Line::Label { address: Some(_), .. } => return true,
            Line::Code { hex, text, .. } if text.is_empty() => hex_bytes += hex.bytes.len(),
            Line::Code { address: Some(_), .. } => return true,
            Line::Unknown if text.starts_with('.') => return false,
            _ => is_all_hex &= hex_bytes >= 4,
        }
    }
    is_all_hex && hex_bytes >= 4
}

/// Where a line has both text and bytes and they disagree, the text counts.
pub fn read_listing(text: &str, flags: &Options) -> Assembled {
    let mut options = flags.completed_by(text);
    let mut best = read_as(text, &options);
    if !best.problems.is_empty() && options.leaves_wave_size_open() {
        options.features.push((feature::WAVEFRONTSIZE64, true));
        let other = read_as(text, &options);
        if other.problems.len() < best.problems.len() {
            best = other;
        }
    }
    Assembled { is_gpu_named: options.gpu.is_some(), ..best }
}

fn read_as(text: &str, options: &Options) -> Assembled {
    let target = options.target();
    let Some(encoder) = Encoder::new(&target) else { return Assembled::unknown_gpu(target) };
    let image = Identity::new(&encoder, options.triple.as_deref()).empty_image();
    let (mut builder, mut lines) = (Builder::new(encoder, image), Lines::default());
    for (line, start) in trimmed_lines(text) {
        builder.add(lines.read(line), line, start);
    }
    builder.finish();
    let Builder { image, placed: instructions, mut problems, .. } = builder;
    problems.sort_by_cached_key(|problem| problem.span.start);
    Assembled { image, target, is_gpu_named: true, instructions, problems }
}
