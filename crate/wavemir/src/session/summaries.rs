//! The summaries of every function, for the command.

use wavemir_input::Source;

use super::comparison;
use super::run::Run;
use super::summary::{is_allocator, remarks};
use crate::Options;
use crate::driver::Driver;
use crate::report::Remark;

/// Told the function's name, the pass and its summary.
pub type Reader<'a> = &'a mut dyn FnMut(&str, &str, &[Remark]);

/// Of our own passes on each function of a text. The allocator's come first, as they matter most.
pub fn of_passes(text: &str, options: &Options, read: Reader) {
    let Some(run) = Run::open(text.into(), options).0 else { return };
    let mut later = Vec::new();
    for mut function in run.input.module.functions.iter().cloned() {
        let mut driver = Driver::default();
        loop {
            let pass = run.setup.plan.pass_of(driver.steps_taken()).map_or("", |pass| pass.name);
            let before = (is_allocator(pass)
                || ["register-coalescer", super::scheduling::PASS].contains(&pass))
            .then(|| function.clone());
            function.journal = before.is_some().then(Vec::new);
            if driver.step(&mut function, &run.setup.plan).is_none() {
                break;
            }
            match before.map(|before| remarks(pass, &before, &function, &[])) {
                Some(found) if is_allocator(pass) => read(&function.name, pass, &found),
                Some(found) => later.push((function.name.clone(), pass, found)),
                None => {}
            }
        }
    }
    later.into_iter().for_each(|(function, pass, found)| read(&function, pass, &found));
}

/// Of the allocator's dumps in a log.
pub fn of_dumps(log: &str, options: &Options, read: Reader) {
    let (sources, Ok(setup)) = ([Source::new(log)], options.target_only().setup()) else { return };
    let (report, comparisons) = comparison::open(&sources, options, false, &mut |_, _, _| {});
    for (timeline, comparison) in report.timelines.iter().zip(comparisons) {
        for (index, step) in timeline.steps.iter().enumerate().filter(|(_, step)| step.spills > 0) {
            if let [Ok(before), Ok(after)] =
                [index - 1, index].map(|it| comparison.function(it, &sources, &setup))
            {
                read(&timeline.function, &step.pass, &remarks(&step.pass, &before, &after, &[]));
            }
        }
    }
}
