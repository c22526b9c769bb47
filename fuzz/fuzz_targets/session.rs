//! What the page does: reads a text in any form, follows its RUN line, and asks for the views of a
//! step. The text's length picks the step, and whether to ask for the slow ones.

#![no_main]

mod words;

use wavemir::{Options, Session, WaveInputs};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let inspection = wavemir::inspect(text);
    let options =
        inspection.run_lines.first().map_or_else(Options::default, |it| it.options.clone());
    let mut session = match inspection.is_log {
        true => Session::compare(vec![text.into()], &options, &mut |_, _, _| {}),
        false => Session::new(text, &options),
    };
    session.references(text.len() as u32 / 2);
    let Some(timeline) = session.report().timelines.first() else { return };
    let step = text.len() % timeline.steps.len();
    let changes = session.changes(step).ok();
    if let Some(place) = changes.and_then(|changes| changes.flags.first()?.after) {
        _ = session.history(step, place.inst, place.start as usize);
        _ = session.bits(step, place.inst);
    }
    _ = (session.encoding(step), session.liveness(step), session.cfg(step), session.lit_test(step));
    if text.len().is_multiple_of(7) {
        _ = session.wave(step, &WaveInputs::default(), 3);
        if let Ok(output) = session.mir(step) {
            wavemir::compare(&[text, &output], &options);
        }
    }
});
