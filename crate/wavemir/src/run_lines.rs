//! Reads the options in a test file's `# RUN:` lines.

use wavemir_isa::Gpu;
use wavemir_passes::FlagKind;

use crate::plan::{Plan, flag_named};
use crate::report::{Inspection, RunLine};
use crate::{Options, catalog};

/// The commands of a text's RUN lines that call llc or wavemir, and whether the text is a log.
pub fn inspect(text: &str) -> Inspection {
    let mut commands = vec![String::new()];
    for (at, directive) in text.match_indices("RUN:") {
        let before = text[..at].trim_end_matches([' ', '\t', '\u{a0}']);
        let rest = text[at + directive.len()..].lines().next().unwrap_or_default().trim();
        if let (true, Some(command)) = (before.ends_with(['#', ';']), commands.last_mut()) {
            command.extend([rest.trim_end_matches('\\').trim_end(), " "]);
            commands.extend((!rest.ends_with('\\')).then(String::new));
        }
        if commands.len() > RUN_LINE_LIMIT {
            break;
        }
    }
    let is_assembly = wavemir_input::is_assembly(text);
    Inspection {
        run_lines: commands.iter().filter_map(|command| run_line(command)).collect(),
        is_log: wavemir_input::is_log(text),
        gpus: named_gpus(text),
        is_assembly,
    }
}

fn named_gpus(text: &str) -> Vec<String> {
    let mut gpus = wavemir_input::stated_gpus(text);
    for rest in text.split("\"target-cpu\"=\"").skip(1) {
        let gpu = rest.split('"').next().and_then(Gpu::from_name);
        gpus.extend(gpu.filter(|gpu| !gpus.contains(gpu)));
    }
    gpus.into_iter().map(|gpu| gpu.name().to_owned()).collect()
}

const RUN_LINE_LIMIT: usize = 200;

/// The words of the first command of a pipeline.
fn words(command: &str) -> Vec<String> {
    let (mut words, mut quote) = (vec![String::new()], None);
    for character in command.chars() {
        match (character, quote) {
            ('|', None) => break,
            ('\'' | '"', None) => quote = Some(character),
            _ if quote == Some(character) => quote = None,
            (_, None) if character.is_whitespace() => words.push(String::new()),
            _ => words.last_mut().into_iter().for_each(|word| word.push(character)),
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

fn run_line(command: &str) -> Option<RunLine> {
    const VALUED: [&str; 14] = [
        "mtriple",
        "march",
        "mcpu",
        "mattr",
        "run-pass",
        "passes",
        "revert-fix",
        "o",
        "x",
        "filetype",
        "start-before",
        "start-after",
        "stop-before",
        "stop-after",
    ];
    let words = words(command);
    let program = words.iter().position(|word| word == "llc" || word == "wavemir")?;
    let (mut options, mut ignored, mut shown) =
        (Options::default(), Vec::new(), vec![words[program].clone()]);
    let (mut named, mut bounds, mut early_intervals) = (None::<Vec<String>>, Vec::new(), false);
    let takes_value =
        |name| flag_named(name).is_some_and(|flag| !matches!(flag.kind, FlagKind::Switch { .. }));
    let mut plan = Plan::default();
    let mut rest = words[program + 1..].iter();
    while let Some(word) = rest.next() {
        let flag = word.trim_start_matches('-');
        if flag.len() == word.len() || flag.is_empty() {
            continue;
        }
        let (name, value) = match flag.split_once('=') {
            None if VALUED.contains(&flag) || takes_value(flag) => {
                (flag, rest.next().map_or("", String::as_str))
            }
            split => split.unwrap_or((flag, "")),
        };
        let list = || value.split(',').map(String::from);
        let spelled =
            if value.is_empty() { format!("-{name}") } else { format!("-{name}={value}") };
        match name {
            "o"
            | "x"
            | "filetype"
            | "verify-machineinstrs"
            | "verify-each"
            | "simplify-mir"
            | "show-mc-encoding"
            | "Werror" => continue,
            "mtriple" => options.mtriple = value.to_owned(),
            "march" if options.mtriple.is_empty() => options.mtriple = value.to_owned(),
            "march" => {}
            "mcpu" => options.mcpu = value.to_owned(),
            "mattr" if options.mattr.is_empty() => options.mattr = value.to_owned(),
            "mattr" => options.mattr.extend([",", value]),
            "revert-fix" => options.revert_fixes.extend(list()),
            "early-live-intervals" => early_intervals = !matches!(value, "0" | "false"),
            "run-pass" | "passes" => named.get_or_insert_default().extend(list()),
            "start-before" | "start-after" | "stop-before" | "stop-after" => {
                bounds.push((name, value))
            }
            _ if plan.set_flag(&spelled).is_ok() => options.flags.push(spelled.clone()),
            _ => ignored.push(word.clone()),
        }
        shown.push(spelled);
    }
    options.passes = match named {
        Some(names) => catalog::passes_named(&names, &mut ignored),
        None => catalog::pipeline_between(&bounds, early_intervals, &plan.flags, &mut ignored),
    };
    Some(RunLine { command: shown.join(" "), options, ignored })
}
