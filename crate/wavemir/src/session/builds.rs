//! Pairs the functions of two texts of machine code, and says what each build costs.

use wavemir_emit::{Summary, summaries};
use wavemir_input::{Input, Source};

use crate::options::Setup;
use crate::problems::Placer;
use crate::report::{Cost, Report};

pub const LABELS: [&str; 2] = ["before", "after"];

pub struct Builds<'a> {
    pub inputs: [Input<'a>; 2],
    /// The places, in each input, of the functions that are compared.
    pub pairs: Vec<[usize; 2]>,
    summaries: [Vec<Summary>; 2],
}

impl<'a> Builds<'a> {
    /// `None` if one cannot be read. The report then says why.
    pub fn read(sources: [&'a Source; 2], setup: &Setup, report: &mut Report) -> Option<Self> {
        let inputs = sources.map(|source| Input::read(source.original(), &setup.target));
        for (step, input) in inputs.iter().enumerate() {
            let placer = Placer { source: &input.source, function: None, step: 0 };
            for error in input.diagnostics.iter().filter(|it| it.is_error()) {
                report
                    .problems
                    .push(crate::report::Problem { step: step as u32, ..placer.problem(error) });
            }
        }
        if report.has_errors() {
            return None;
        }
        let [before, after] = inputs.each_ref().map(|input| &input.module.functions);
        let places: rustc_hash::FxHashMap<&str, usize> =
            after.iter().map(|it| it.name.as_str()).zip(0..).collect();
        let partner = |(old, function): (usize, &wavemir_mir::Function)| {
            Some([old, *places.get(function.name.as_str())?])
        };
        let pairs: Vec<_> = match (before.len(), after.len()) {
            // They are meant to be compared, whatever their names.
            (1, 1) => vec![[0, 0]],
            _ => before.iter().enumerate().filter_map(partner).collect(),
        };
        for (side, functions) in [before, after].into_iter().enumerate() {
            let mut lone: Vec<_> = functions.iter().map(|it| Some(it.name.as_str())).collect();
            pairs.iter().for_each(|pair| lone[pair[side]] = None);
            let lone: Vec<_> = lone.into_iter().flatten().collect();
            if !lone.is_empty() {
                report.notes.push(format!(
                    "Left out what only the {} build has: {}.",
                    ["first", "second"][side],
                    lone.join(", ")
                ));
            }
        }
        let summaries = [summaries(before), summaries(after)];
        Some(Self { inputs, pairs, summaries })
    }

    pub fn cost(&self, side: usize, function: usize) -> Cost {
        let Summary { code_size, sgprs, vgprs, agprs, scratch, has_dynamic_stack, lds, occupancy } =
            self.summaries[side][function];
        Cost {
            code_bytes: code_size as u32,
            sgprs,
            vgprs,
            agprs,
            scratch_bytes: scratch as u32,
            has_dynamic_stack,
            lds_bytes: lds,
            occupancy,
        }
    }
}
