//! What the tests of the library share.

use wavemir::report::{Report, Span};
use wavemir::{Options, Session};

use crate::command::root;

pub fn input(name: &str) -> String {
    std::fs::read_to_string(root().join("tests/inputs").join(name)).unwrap()
}

pub fn options(passes: &str) -> Options {
    let mut options = Options::default();
    options.mcpu = "gfx900".into();
    options.passes = passes.split(',').filter(|name| !name.is_empty()).map(String::from).collect();
    options
}

pub fn session(text: &str, passes: &str) -> Session {
    Session::new(text, &options(passes))
}

/// The text that a span covers.
pub fn spanned(text: &str, span: Span) -> String {
    String::from_utf16(
        &text.encode_utf16().collect::<Vec<_>>()[span.from as usize..span.to as usize],
    )
    .unwrap()
}

/// The flag changes of the first function's last step, as in `killed added %0`.
pub fn last_flags(report: &Report) -> Vec<String> {
    let flags = report.timelines[0].steps.last().unwrap().flags.as_ref().unwrap();
    flags
        .iter()
        .map(|flag| format!("{} {} {}", flag.kind.name(), flag.action.name(), flag.register))
        .collect()
}
