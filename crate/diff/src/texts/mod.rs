//! A timeline made of texts that something else printed: two MIR files, or a `-print-after-all` log.

mod body;

use std::ops::Range;

use body::{Names, SourceLine};
use rustc_hash::FxHashMap;
use wavemir_input::{self as input, Source};

use crate::align::{Keyed, align};
use crate::frame::Lineages;
use crate::transition::{Stage, Transition};

/// One function in one text or dump.
pub struct Printout<'a> {
    pub function: &'a str,
    pub label: String,
    pub origin: Origin,
    source: &'a Source<'a>,
    lines: Vec<(Option<u32>, &'a str)>,
}

/// Where a printout is, for reading it as MIR later.
#[derive(Clone)]
pub struct Origin {
    pub source: usize,
    /// The bytes of the source's text that hold it, and perhaps other functions.
    pub range: Range<usize>,
}

/// The printouts of each function that has more than one, in order.
pub fn by_function<'a>(
    sources: &'a [Source<'a>],
    notes: &mut Vec<String>,
) -> Vec<Vec<Printout<'a>>> {
    let all = printouts(sources);
    if all.len() == 2 && all[0].origin.source != all[1].origin.source {
        // One function on each side: they are meant to be compared, whatever their names.
        return vec![all];
    }
    let (mut groups, mut indices) = (Vec::<Vec<_>>::new(), FxHashMap::default());
    for printout in all {
        let index = *indices.entry(printout.function).or_insert(groups.len());
        groups.resize_with(groups.len().max(index + 1), Vec::new);
        groups[index].push(printout);
    }
    let (groups, lone): (Vec<_>, Vec<_>) = groups.into_iter().partition(|group| group.len() > 1);
    if !groups.is_empty() && !lone.is_empty() {
        let names: Vec<_> = lone.iter().map(|group| group[0].function).collect();
        notes.push(format!("Left out what appears only once: {}.", names.join(", ")));
    }
    groups
}

fn printouts<'a>(sources: &'a [Source<'a>]) -> Vec<Printout<'a>> {
    let mut found: Vec<Printout> = Vec::new();
    for (index, source) in sources.iter().enumerate() {
        let label = if index == 0 { "before" } else { "after" };
        let origin = |range| Origin { source: index, range };
        if !input::has_dumps(source.text()) {
            for (function, lines) in input::bodies(source.text()) {
                let lines = lines.into_iter().map(|text| (None, text)).collect();
                found.push(Printout {
                    function,
                    label: label.to_owned(),
                    origin: origin(0..source.text().len()),
                    source,
                    lines,
                });
            }
            continue;
        }
        // A dump from before a pass shows what the pass before that one left.
        let mut previous: Option<(&str, &str)> = None;
        for dump in input::dumps(source.text()) {
            let ran =
                previous.filter(|&(function, _)| function == dump.function).map(|(_, pass)| pass);
            let label = match (dump.pass, ran) {
                (Some(_), Some(ran)) if dump.is_before => ran.to_owned(),
                (Some(pass), None) if dump.is_before => format!("before {pass}"),
                (pass, _) => pass.unwrap_or(label).to_owned(),
            };
            previous = dump.pass.filter(|_| dump.is_before).map(|pass| (dump.function, pass));
            found.push(Printout {
                function: dump.function,
                label,
                origin: origin(dump.range),
                source,
                lines: dump.body,
            });
        }
    }
    found
}

/// `progress` is told each printout's label and index, and how many there are.
pub fn stages(printouts: &[Printout], progress: &mut dyn FnMut(&str, usize, usize)) -> Vec<Stage> {
    let (mut registers, mut sub_registers, mut lineages) =
        (Names::default(), Names::default(), Lineages::default());
    let mut stages = Vec::with_capacity(printouts.len());
    let mut last: Option<Keyed> = None;
    for (index, printout) in printouts.iter().enumerate() {
        progress(&printout.label, index, printouts.len());
        let numbered = printout.lines.iter().map(|&(slot, text)| SourceLine {
            text,
            slot,
            number: printout.source.line_of(text),
        });
        let mut body =
            Keyed::read(&numbered.collect::<Vec<_>>(), &mut registers, &mut sub_registers);
        let transition = match &last {
            Some(before) => {
                let links = align(before, &body);
                Transition::new(&before.side.frame, &mut body.side.frame, links, &mut lineages)
            }
            None => Transition::first(&mut body.side.frame, &mut lineages),
        };
        stages.push(Stage { side: body.side.clone(), transition });
        last = Some(body);
    }
    stages
}
