//! Puts rulings into the report.

use wavemir_blame::{Fault, Judge, Ruling};
use wavemir_input::Source;
use wavemir_mir::{Function, Place, print};
use wavemir_sim::Reach;

use super::Case;
use super::minimise::minimise;
use crate::problems::Placer;
use crate::report::{self, BlamedFunction, BlamedStep, Culprit, OperandValue, RelatedLine};

/// A function as a step left it, and where that is written.
pub struct Version<'a> {
    pub source: &'a Source<'a>,
    pub function: &'a Function,
    pub pass: &'a str,
    /// The MIR of the version before, if it is to be minimised.
    pub earlier: &'a str,
    /// The lines of the file on which the source starts, and the function.
    pub first_line: u32,
    pub line: u32,
}

pub fn undecided(pass: &str, line: u32, message: String) -> BlamedStep {
    let ruling = report::Ruling::Undecided;
    BlamedStep {
        pass: pass.to_owned(),
        line,
        ruling,
        message,
        changed_blocks: 0,
        executed_blocks: 0,
        forced_blocks: 0,
    }
}

pub fn record(
    case: &mut Case,
    blamed: &mut BlamedFunction,
    ruling: Ruling,
    judge: &Judge,
    version: &Version,
) {
    let (ruling, message, reach) = match ruling {
        Ruling::Unchanged => return blamed.unchanged += 1,
        Ruling::First => {
            let inherited = judge.inherited().next().map(|fault| {
                let (line, _) = version.find(fault.place);
                format!(
                    "`{}` has a fault from the start, on line {line}: {}",
                    blamed.function, fault.message
                )
            });
            inherited.iter().for_each(|note| case.note(note));
            (report::Ruling::First, inherited.unwrap_or_default(), Reach::default())
        }
        Ruling::Cleared { inputs, reach } => {
            let sets = if inputs == 1 { "set" } else { "sets" };
            let mut message = format!("no defined result changed on {inputs} {sets} of inputs");
            if reach.forced > 0 {
                message +=
                    &format!("; forced comparisons reached {} of the changed blocks", reach.forced);
            }
            (report::Ruling::Cleared, message, reach)
        }
        Ruling::Undecided { why, reach } => (report::Ruling::Undecided, why, reach),
        Ruling::AtFault(fault) => {
            let mut culprit = version.culprit(&fault);
            if case.options.minimise && version.source.is_assembly {
                case.note("Only MIR is minimised, not assembly.");
            } else if case.options.minimise {
                culprit.minimised = minimise(version.earlier, version, &culprit, case.options);
                if culprit.minimised.is_none() {
                    case.note("The fault does not show in a short run without the IR module, the callees and the launch, so nothing is minimised.");
                }
            }
            let culprit = case.report.culprit.insert(culprit);
            (report::Ruling::Culprit, culprit.message.clone(), Reach::default())
        }
    };
    let (changed_blocks, executed_blocks) = (reach.changed as u32, reach.tested as u32);
    let step = undecided(version.pass, version.line, message);
    blamed.steps.push(BlamedStep {
        ruling,
        changed_blocks,
        executed_blocks,
        forced_blocks: reach.forced as u32,
        ..step
    });
}

impl Version<'_> {
    fn range(&self, place: Place) -> std::ops::Range<usize> {
        let placer = Placer { source: self.source, function: Some(self.function), step: 0 };
        placer.range(place).unwrap_or_default()
    }

    /// The line of the file that a place is on, and its text.
    fn find(&self, place: Place) -> (u32, String) {
        let (text, start) = (self.source.original(), self.range(place).start);
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let line = text[line_start..].lines().next().unwrap_or("").trim().to_owned();
        (self.first_line + self.source.span(start..start).line - 1, line)
    }

    /// As the file spells it, since reading renumbers virtual registers.
    fn operand(&self, inst: wavemir_mir::InstId, index: usize) -> String {
        let range = self.range(Place::Operand(inst, index));
        match range == self.range(inst.into()) {
            true => print::operand(self.function, inst.at(index)),
            false => self.source.original()[range].to_owned(),
        }
    }

    fn culprit(&self, Fault { diagnostic, difference }: &Fault) -> Culprit {
        let (line, instruction) = self.find(diagnostic.place);
        let traced = difference.as_ref().and_then(|difference| difference.culprit.as_ref());
        let lanes = difference.iter().flat_map(|difference| &difference.lanes);
        let result = lanes
            .filter(|it| it.differs)
            .min_by_key(|it| Some(it.lane) != difference.as_ref().and_then(|it| it.lane));
        let related = |(place, message): &(Place, String)| {
            let (line, instruction) = self.find(*place);
            RelatedLine { line, instruction, message: message.clone() }
        };
        let values = traced.iter().flat_map(|traced| {
            traced.values.iter().map(|value| OperandValue {
                operand: self.operand(traced.inst, value.operand),
                is_result: value.is_result,
                words: value.words.iter().map(ToString::to_string).collect(),
            })
        });
        let launch = difference.as_ref().map(|difference| {
            let mut launch = difference.launch.clone();
            launch.function = Some(self.function.name.clone());
            serde_json::to_string(&launch).expect("a launch is plain data")
        });
        Culprit {
            function: self.function.name.clone(),
            pass: self.pass.to_owned(),
            line,
            code: diagnostic.code.to_string(),
            message: diagnostic.message_with_line(|place| Some(self.find(place).0 as usize)),
            help: diagnostic.help.clone(),
            instruction,
            operand: match diagnostic.place {
                Place::Operand(inst, index) => Some(self.operand(inst, index)),
                _ => None,
            },
            lane: traced.and_then(|it| it.lane).or(difference.as_ref().and_then(|it| it.lane)),
            exec: traced.and_then(|it| it.exec).map(|exec| format!("{exec:#x}")),
            values: values.collect(),
            before: result.map(|result| result.before.to_string()),
            after: result.map(|result| result.after.to_string()),
            inputs: launch,
            minimised: None,
            related: diagnostic.related.iter().map(related).collect(),
        }
    }
}
