//! Assembles a whole text, as often as it takes.

use super::assembled::{Assembled, Options, Problem};
use super::choice::device_part;
use super::finish;
use super::state::State;
use super::statements::Statements;
use super::walk::Walk;
use crate::encoder::Encoder;
use crate::identity::Identity;
use std::ops::Range;
use wavemir_isa::{Os, feature};

/// How often padding one branch may make another need it.
const MAX_ROUNDS: usize = 32;

struct Job<'a> {
    text: &'a str,
    range: Range<usize>,
    changes: &'a [(usize, Encoder)],
    /// `Some` if the statements are printed, and then whether with their bytes.
    echo: Option<bool>,
}

pub fn assemble(text: &str, options: &Options) -> Assembled {
    by_options(text, options, None).0
}

/// Prints the statements as llvm-mc does. Nothing is laid out, so the image's branches stay open.
pub fn reprint(text: &str, options: &Options, shows_encoding: bool) -> (Assembled, String) {
    by_options(text, options, Some(shows_encoding))
}

/// For a compiler's own text, in which from each of these offsets on the code is for that encoder.
pub fn assemble_as(text: &str, identity: &Identity, changes: &[(usize, Encoder)]) -> Assembled {
    let Some(encoder) = Encoder::new(&identity.target) else {
        return Assembled::unknown_gpu(identity.target);
    };
    Job { text, range: 0..text.len(), changes, echo: None }.run(encoder, identity).0
}

fn by_options(text: &str, flags: &Options, echo: Option<bool>) -> (Assembled, String) {
    let (range, warning) = device_part(text, flags.gpu);
    let options = flags.completed_by(&text[range.clone()]);
    let job = Job { text, range, changes: &[], echo };
    let mut result = job.run_with(&options);
    // A file that names its GPU may still be silent on these.
    let guesses = [
        (feature::WAVEFRONTSIZE64, options.leaves_wave_size_open()),
        (
            feature::REAL_TRUE16,
            result.0.target.has(feature::TRUE16)
                && result.0.target.choice(feature::REAL_TRUE16).is_none(),
        ),
    ];
    let mut best = options.clone();
    for (feature, is_open) in guesses {
        if is_open && flags.gpu.is_none() && result.0.has_errors() {
            let mut guess = best.clone();
            guess.features.push((feature, !result.0.target.has(feature)));
            let other = job.run_with(&guess);
            if other.0.problems.len() < result.0.problems.len() {
                (result, best) = (other, guess);
            }
        }
    }
    result.0.is_gpu_named = options.gpu.is_some();
    result
        .0
        .problems
        .splice(..0, warning.map(|message| Problem { span: 0..0, message, is_warning: true }));
    result
}

impl Job<'_> {
    fn run_with(&self, options: &Options) -> (Assembled, String) {
        match Encoder::new(&options.target()) {
            Some(encoder) => self.run(encoder, &Identity::new(&encoder, options.triple.as_deref())),
            None => (Assembled::unknown_gpu(options.target()), String::new()),
        }
    }

    fn run(&self, encoder: Encoder, identity: &Identity) -> (Assembled, String) {
        let (mut padded_branches, mut rounds) = (Default::default(), 0);
        let mut state = loop {
            let mut state = State::new(encoder, identity.clone());
            state.padded_branches = padded_branches;
            (state.echo, state.shows_encoding) =
                (self.echo.map(|_| String::new()), self.echo == Some(true));
            if identity.os() == Os::AmdHsa {
                state.say(format_args!("\t.amdgcn_target \"{}\"", identity.target_id()));
            }
            state = Walk::run(state, Statements::new(self.text, self.range.clone()), self.changes);
            rounds += 1;
            if !finish::resolve(&mut state) {
                break state;
            } else if rounds == MAX_ROUNDS {
                state.fail(
                    0..0,
                    format!("branches over 63 words are left after {MAX_ROUNDS} rounds of padding"),
                );
                break state;
            }
            padded_branches = state.padded_branches;
        };
        let image = finish::image(&mut state);
        let State { instructions, mut problems, echo, .. } = state;
        problems.sort_by_cached_key(|problem| problem.span.start);
        let assembled =
            Assembled { image, target: encoder.target, is_gpu_named: true, instructions, problems };
        (assembled, echo.unwrap_or_default())
    }
}
