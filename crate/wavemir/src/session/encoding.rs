//! The views of machine code.

use wavemir_encode::{Emitted, Encoder, Field, Problem, Row, Summary};
use wavemir_isa::Target;
use wavemir_mir::{Function, InstId};

use super::Session;
use crate::Error;
use crate::report::{BitField, BitLayout, EncodedRow, Encoding, Figure};

/// A GPU of each family of encodings.
const GENERATIONS: [&str; 7] =
    ["gfx600", "gfx700", "gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1200"];

fn encoder(target: &Target) -> Result<Encoder, Error> {
    Encoder::new(target)
        .ok_or_else(|| Error::new(format!("wavemir cannot encode for {}", target.gpu())))
}

fn first_error(mut problems: Vec<Problem>) -> Error {
    Error::of(problems.swap_remove(0).1)
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

impl Session {
    /// The whole file after a step, as assembly.
    pub fn assembly(&mut self, step: usize) -> Result<String, Error> {
        wavemir_encode::assembly(&self.module(step)?.functions, false).map_err(first_error)
    }

    /// The whole file after a step, as a relocatable ELF file.
    pub fn object(&mut self, step: usize) -> Result<Vec<u8>, Error> {
        wavemir_encode::object(&self.module(step)?.functions).map_err(first_error)
    }

    /// Each instruction's format and size, and its bytes once they are known.
    pub fn encoding(&mut self, step: usize) -> Result<Encoding, Error> {
        let shown = self.functions(step)?;
        let (function, side) = (shown.function, shown.side);
        let lines: Vec<_> = side.text.lines().collect();
        let (mut rows, mut last_block, mut is_final) = (Vec::new(), None, true);
        let listing = encoder(&function.target)?.listing(function);
        for (Row { inst, address, emitted }, (facts, &line)) in
            listing.into_iter().zip(side.frame.insts.iter().zip(&side.lines))
        {
            let (block, address) = (function[inst].block, address as u32);
            let blank = EncodedRow {
                inst: 0,
                address,
                bytes: String::new(),
                text: String::new(),
                format: String::new(),
                size: 0,
            };
            if last_block.replace(block) != Some(block) {
                rows.push(EncodedRow {
                    text: format!("bb.{}:", function[block].number),
                    ..blank.clone()
                });
            }
            let row = EncodedRow {
                inst: facts.lineage,
                text: lines[line as usize].trim().to_owned(),
                ..blank
            };
            is_final &= matches!(&emitted, Emitted::Text(_))
                || matches!(&emitted, Emitted::Code(code) if code.is_final);
            rows.push(match emitted {
                Emitted::Code(code) if code.is_final => EncodedRow {
                    bytes: hexadecimal(&code.bytes),
                    size: code.bytes.len() as u32,
                    text: code.text,
                    format: code.format,
                    ..row
                },
                Emitted::Code(code) => {
                    EncodedRow { size: code.bytes.len() as u32, format: code.format, ..row }
                }
                Emitted::Text(_) => row,
                Emitted::Missing(_) => EncodedRow { format: "pseudo".to_owned(), ..row },
            });
        }
        let summary = wavemir_encode::summaries(std::slice::from_ref(function)).pop();
        Ok(Encoding {
            rows,
            summary: summary.map(|summary| figures(&summary, is_final)).unwrap_or_default(),
        })
    }

    /// An instruction's bits on the function's GPU, and then on a GPU of each other generation.
    pub fn bits(&mut self, step: usize, inst: u32) -> Result<Vec<BitLayout>, Error> {
        let shown = self.functions(step)?;
        let (function, own) = (shown.function, shown.function.target);
        let nth = shown
            .side
            .find(inst)
            .ok_or_else(|| Error::new("this step does not have that instruction"))?;
        let encoder = encoder(&own)?;
        let row = encoder
            .listing(function)
            .into_iter()
            .nth(nth)
            .ok_or_else(|| Error::new("that line is not an instruction"))?;
        let has_code = matches!(row.emitted, Emitted::Code(_));
        let mut layouts = vec![layout(&encoder, &own, row.emitted)];
        let others = GENERATIONS
            .iter()
            .filter_map(|name| Target::named(name))
            .filter(|other| has_code && other.generation() != own.generation());
        layouts.extend(others.filter_map(|other| elsewhere(function, row.inst, &other)));
        Ok(layouts)
    }
}

fn elsewhere(function: &Function, inst: InstId, gpu: &Target) -> Option<BitLayout> {
    // Lane masks keep their width where the GPU has a choice.
    let wave64 = [(wavemir_isa::feature::WAVEFRONTSIZE64, true)];
    let target =
        Target::new(gpu.gpu(), gpu.os(), if function.target.is_wave32() { &[] } else { &wave64 });
    let encoder = Encoder::new(&target)?;
    Some(layout(&encoder, &target, encoder.describe(function, inst)))
}

fn layout(encoder: &Encoder, target: &Target, emitted: Emitted) -> BitLayout {
    let without_bits = |text| BitLayout {
        gpu: target.gpu().name().to_owned(),
        format: String::new(),
        text,
        bytes: String::new(),
        fields: Vec::new(),
    };
    let code = match emitted {
        Emitted::Code(code) => code,
        Emitted::Text(text) if text.is_empty() => {
            return without_bits("It emits no code.".to_owned());
        }
        Emitted::Text(text) => return without_bits(text),
        Emitted::Missing(why) => return without_bits(why.message.clone()),
    };
    let field = |Field { name, low, length, value, meaning, .. }| BitField {
        name,
        low,
        width: length,
        value: value as u32,
        meaning,
    };
    BitLayout {
        fields: encoder.fields_of(&code).into_iter().map(field).collect(),
        bytes: hexadecimal(&code.bytes),
        format: code.format,
        ..without_bits(if code.is_final {
            code.text
        } else {
            format!("{}  ; with 0 for what is not allocated yet", code.text)
        })
    }
}

fn figures(summary: &Summary, is_final: bool) -> Vec<Figure> {
    let figure = |name: &str, value: String| Figure { name: name.to_owned(), value };
    let size = format!("{} bytes", summary.code_size);
    if !is_final {
        return vec![
            figure("Code so far", size),
            figure("Bytes", "follow allocation and the expansion of pseudos".to_owned()),
        ];
    }
    let mut figures = vec![
        figure("Code", size),
        figure("SGPRs", summary.sgprs.to_string()),
        figure("VGPRs", summary.vgprs.to_string()),
    ];
    figures.extend((summary.agprs > 0).then(|| figure("AGPRs", summary.agprs.to_string())));
    figures.push(figure(
        "Scratch",
        format!(
            "{} bytes{}",
            summary.scratch,
            if summary.has_dynamic_stack { " or more" } else { "" }
        ),
    ));
    figures.extend((summary.lds > 0).then(|| figure("LDS", format!("{} bytes", summary.lds))));
    figures.push(figure("Occupancy", format!("{} waves", summary.occupancy)));
    figures
}
