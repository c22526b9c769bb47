//! Reads a log piece by piece, and keeps only the dumps that differ.

use std::sync::Arc;

use encoding::all::UTF_8;
use encoding::{DecoderTrap, RawDecoder};
use wavemir_mir::ir::IrModule;
use wavemir_mir::line;
use wavemir_mir::parse::MAX_INPUT_BYTES;

use super::{Log, LoggedFunction, LoggedStep, Unit};
use crate::characters;
use crate::dump::{END, START, pass_of_banner, split_slot_index};
use crate::prefix::{MODULE, Prefix};

const BANNER: &str = "*** IR Dump ";
const UNCHANGED: &str = " omitted because no change";
const FOR_HOST: &str = "Skipped the dumps that are not for amdgcn.";

#[derive(Default, PartialEq)]
enum Within {
    #[default]
    Nothing,
    Module,
    FunctionBody,
    Dump,
}

#[derive(Default)]
pub struct LogReader {
    /// The first bytes, until there are enough to hold a byte order mark.
    start: Vec<u8>,
    decoder: Option<Box<dyn RawDecoder>>,
    /// The start of a line whose end has yet to come.
    partial: String,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    log: Log,
    number: u32,
    prefix: Prefix,
    within: Within,
    /// The latest dump of a whole module, and whether a function's dump has followed it.
    module: String,
    is_module_used: bool,
    is_for_host: bool,
    /// The pass of the latest banner, and whether it comes after the dump.
    banner: Option<(String, bool)>,
    /// The pass that a dump from before it announced, and the function.
    announced: Option<(usize, String)>,
    dump: String,
    dump_line: u32,
}

impl LogReader {
    /// Takes the next bytes: UTF-8, or UTF-16 with a byte order mark.
    pub fn push(&mut self, mut bytes: &[u8]) {
        let Some(decoder) = &mut self.decoder else {
            let (head, rest) = bytes.split_at(bytes.len().min(2 - self.start.len()));
            self.start.extend(head);
            if let [first, second] = self.start[..] {
                self.decoder =
                    Some(encoding::decode(&self.start, DecoderTrap::Ignore, UTF_8).1.raw_decoder());
                self.push(&[first, second]);
                self.push(rest);
            }
            return;
        };
        let mut text = String::with_capacity(bytes.len());
        while let (_, Some(error)) = decoder.raw_feed(bytes, &mut text) {
            text.push(char::REPLACEMENT_CHARACTER);
            bytes = &bytes[error.upto.max(0) as usize..];
        }
        self.push_text(text.trim_start_matches('\u{feff}'));
    }

    pub(super) fn push_text(&mut self, text: &str) {
        for piece in text.split_inclusive('\n') {
            if self.partial.is_empty() && piece.ends_with('\n') {
                self.lines.take(piece);
                continue;
            }
            // No line of a dump is that long, so the rest of it can go.
            if self.partial.len() <= MAX_INPUT_BYTES {
                self.partial.push_str(piece);
            }
            if piece.ends_with('\n') {
                self.lines.take(&std::mem::take(&mut self.partial));
            }
        }
    }

    pub fn finish(mut self) -> Log {
        self.lines.take(&self.partial);
        self.lines.end_dump(false);
        self.lines.log
    }
}

impl Lines {
    fn take(&mut self, whole: &str) {
        self.number = self.number.saturating_add(1);
        let simplified =
            whole.contains('\u{1b}').then(|| characters::simplify(whole, &mut Vec::new()));
        let whole = simplified.as_ref().and_then(Option::as_ref).map_or(whole, |it| &it.text);
        if self.within != Within::Dump
            && let Some(prefix) = Prefix::of_line(whole)
        {
            self.prefix = prefix;
        }
        let text = self.prefix.strip(whole).trim_end();
        if text.starts_with(START) {
            self.end_dump(false);
            (self.within, self.dump_line) = (Within::Dump, self.number);
        } else if let Some(at) = whole.find(BANNER) {
            return self.take_banner(whole[at..].trim_end());
        } else if text.starts_with(MODULE) {
            self.end_dump(false);
            (self.within, self.is_module_used) = (Within::Module, false);
            self.module.clear();
        }
        match self.within {
            Within::Nothing if text.starts_with("# ") => self.take_banner(text),
            Within::Nothing => {}
            Within::Module => self.take_module_line(text),
            Within::FunctionBody if text == "}" => {
                self.within = Within::Module;
                self.module.push_str("  unreachable\n}\n");
            }
            Within::FunctionBody => {}
            Within::Dump => self.take_dump_line(text),
        }
    }

    fn take_banner(&mut self, text: &str) {
        self.end_dump(false);
        let Some((pass, is_before)) = pass_of_banner(text) else { return };
        self.banner = Some((pass.to_owned(), is_before));
        // `-print-changed` names the passes that did nothing, and does not dump again.
        let name = text.split_once(UNCHANGED).and_then(|(start, _)| start.rsplit_once(" on "));
        if let Some(index) = name.and_then(|(_, name)| self.log.position(name)) {
            let steps = &mut self.log.functions[index].steps;
            let same = |last: &LoggedStep| LoggedStep {
                pass: pass.to_owned(),
                is_changed: false,
                ..last.clone()
            };
            steps.extend(steps.last().map(same));
        }
    }

    fn take_module_line(&mut self, text: &str) {
        if let Some(triple) = text.strip_prefix("target triple = \"") {
            self.is_for_host = !triple.starts_with("amdgcn");
        } else if text.starts_with("define ") && text.ends_with('{') {
            self.within = Within::FunctionBody;
        } else if text.starts_with('!') && text.contains("!DI") || text.starts_with("# ") {
            return;
        }
        if self.module.len() <= MAX_INPUT_BYTES {
            self.module.extend([text, "\n"]);
        }
    }

    fn take_dump_line(&mut self, text: &str) {
        let (_, text) = split_slot_index(text.trim_start());
        let is_indented =
            !self.dump.is_empty() && line::block_label(text).is_none() && text.len() > 1;
        if self.dump.len() <= MAX_INPUT_BYTES {
            self.dump.extend([
                if is_indented && !text.starts_with('#') { "  " } else { "" },
                text,
                "\n",
            ]);
        }
        if text.starts_with(END) {
            self.end_dump(true);
        }
    }

    fn end_dump(&mut self, is_whole: bool) {
        let was_open = std::mem::take(&mut self.within) == Within::Dump;
        if !was_open {
            return;
        }
        let (text, banner) = (std::mem::take(&mut self.dump), self.banner.take());
        if self.is_for_host {
            if !self.log.notes.iter().any(|note| note == FOR_HOST) {
                self.log.notes.push(FOR_HOST.to_owned());
            }
            return;
        }
        let (title, rest) = text.split_once('\n').unwrap_or((&text, ""));
        let title = title.strip_prefix(START).unwrap_or(title);
        let name = title.rsplit_once(':').map_or(title, |(name, _)| name);
        let (pass, is_before) = banner.unwrap_or_default();
        let index = self.function(name, selects(&pass) && !is_before);
        // A dump from before a pass shows what the pass before that one left.
        let announced = self.announced.take().filter(|&(function, _)| function == index);
        self.announced = is_before.then(|| (index, pass.clone()));
        let pass =
            if is_before { announced.map(|(_, pass)| pass).unwrap_or_default() } else { pass };
        let function = &mut self.log.functions[index];
        if !is_whole {
            function.cut_short = Some(pass);
            return;
        }
        // Before instruction selection, a function has no blocks.
        if !rest.lines().any(|text| line::block_label(text).is_some()) {
            return;
        }
        let is_same =
            |last: &&LoggedStep| last.text.split_once('\n').is_some_and(|it| it.1 == rest);
        let same = function.steps.last().filter(is_same).map(|last| Arc::clone(&last.text));
        if same.is_none() || !pass.is_empty() {
            let (is_changed, text) = (same.is_none(), same.unwrap_or_else(|| text.as_str().into()));
            function.steps.push(LoggedStep { pass, line: self.dump_line, text, is_changed });
        }
    }

    /// A function that instruction selection makes again belongs to another run of the compiler.
    fn function(&mut self, name: &str, is_selected_now: bool) -> usize {
        let log = &mut self.log;
        let known = log.units.last().and_then(|unit| unit.functions.get(name).copied());
        let has_new_module = !std::mem::replace(&mut self.is_module_used, true);
        let is_again = |index: usize| {
            is_selected_now && log.functions[index].steps.iter().any(|it| selects(&it.pass))
        };
        let is_other_file = |unit: &Unit| unit.ir.text.lines().next() != self.module.lines().next();
        match known {
            Some(index) if !is_again(index) => return index,
            None if log
                .units
                .last()
                .is_some_and(|unit| !has_new_module || !is_other_file(unit)) => {}
            _ => {
                let ir = Arc::new(IrModule::new(self.module.clone()));
                log.units.push(Unit { ir, ..Unit::default() });
            }
        }
        let (unit, index) = (log.units.len() - 1, log.functions.len());
        log.units[unit].functions.insert(name.to_owned(), index);
        let (steps, cut_short, preserved) = Default::default();
        log.functions.push(LoggedFunction {
            name: name.to_owned(),
            steps,
            cut_short,
            unit,
            preserved,
        });
        index
    }
}

fn selects(pass: &str) -> bool {
    matches!(pass, "amdgpu-isel" | "irtranslator" | "AMDGPUISelDAGToDAGPass")
}
