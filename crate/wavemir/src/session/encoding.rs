//! The views of machine code.

use wavemir_emit::{Emitted, Row, Summary};
use wavemir_isa::{Gpu, Target, feature};
use wavemir_mc::{Decoder, Encoded, Encoder, FAMILIES, Field};
use wavemir_mir::Code;

use super::{Session, Subject};
use crate::Error;
use crate::report::{BitField, BitLayout, EncodedRow, Encoding, Figure};

/// Of one piece of inline assembly.
const MOST_BYTES_SHOWN: usize = 64;

fn encoder(target: &Target) -> Result<Encoder, Error> {
    Encoder::new(target)
        .ok_or_else(|| Error::new(format!("wavemir cannot encode for {}", target.gpu())))
}

fn hexadecimal(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

impl Session {
    /// Each instruction's format and size, and its bytes once they are known.
    pub fn encoding(&mut self, step: usize) -> Result<Encoding, Error> {
        let stated = match &self.subject {
            Subject::Run(run, _) if step == 0 => run.input.source.addresses.clone(),
            _ => Vec::new(),
        };
        let shown = self.functions(step)?;
        let (function, side) = (shown.function, shown.side);
        // Machine code keeps the addresses that it came with. Padding has its statement's.
        let mut shift = 0;
        let mut last_span = None;
        let lines: Vec<_> = side.text.lines().collect();
        let (mut rows, mut last_block, mut is_final) = (Vec::new(), None, true);
        let mut is_refused = false;
        let listing = wavemir_emit::listing(&encoder(&function.target)?, function);
        for (Row { inst, address, emitted }, (facts, &line)) in
            listing.into_iter().zip(side.frame.insts.iter().zip(&side.lines))
        {
            let span = function.inst_notes(inst).span;
            if last_span.replace(span) != Some(span)
                && let Some(first) =
                    stated.get(stated.partition_point(|it| it.span.start < span.start))
                && first.span == span
            {
                shift = first.addresses.start.wrapping_sub(address);
            }
            let (block, address) = (function[inst].block, address.wrapping_add(shift) as u32);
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
            is_final &= matches!(&emitted, Emitted::Text(_) | Emitted::Inline { .. })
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
                Emitted::Inline { text, bytes } => EncodedRow {
                    bytes: match bytes.get(..MOST_BYTES_SHOWN).filter(|shown| *shown != bytes) {
                        Some(shown) => hexadecimal(shown) + " …",
                        None => hexadecimal(&bytes),
                    },
                    size: bytes.len() as u32,
                    text: text.lines().map(str::trim).collect::<Vec<_>>().join("; "),
                    format: "inline".to_owned(),
                    ..row
                },
                Emitted::Text(_) => row,
                Emitted::Missing(why) if why.code == Code::UnexpandedPseudo => {
                    EncodedRow { format: "pseudo".to_owned(), ..row }
                }
                Emitted::Missing(_) => {
                    is_refused = true;
                    EncodedRow { format: "refused".to_owned(), ..row }
                }
            });
        }
        let summary = wavemir_emit::summaries(std::slice::from_ref(function)).pop();
        Ok(Encoding {
            rows,
            summary: summary
                .map(|summary| figures(&summary, is_final, is_refused))
                .unwrap_or_default(),
        })
    }

    /// An instruction's bits on the function's GPU, and then on a GPU of each other family.
    pub fn bits(&mut self, step: usize, inst: u32) -> Result<Vec<BitLayout>, Error> {
        let shown = self.functions(step)?;
        let (function, own) = (shown.function, shown.function.target);
        let nth = shown
            .side
            .find(inst)
            .ok_or_else(|| Error::new("this step does not have that instruction"))?;
        let encoder = encoder(&own)?;
        let row = wavemir_emit::listing(&encoder, function)
            .into_iter()
            .nth(nth)
            .ok_or_else(|| Error::new("that line is not an instruction"))?;
        let code = match row.emitted {
            Emitted::Code(code) => code,
            Emitted::Inline { text, bytes } => {
                let only = Decoder::new(encoder).decode(&bytes).filter(|it| it.1 == bytes.len());
                let code = only.map(|(inst, _)| encoder.encoded(inst, bytes.into(), true));
                return Ok(vec![
                    code.map_or(without_bits(&own, text), |code| layout(&encoder, &own, code)),
                ]);
            }
            Emitted::Text(text) if text.is_empty() => {
                return Ok(vec![without_bits(&own, "It emits no code.".to_owned())]);
            }
            Emitted::Text(text) => return Ok(vec![without_bits(&own, text)]),
            Emitted::Missing(why) => return Ok(vec![without_bits(&own, why.message.clone())]),
        };
        // Lane masks keep their width where the GPU has a choice.
        let wave64 = [(feature::WAVEFRONTSIZE64, true)];
        let switches: &[_] = if own.is_wave32() { &[] } else { &wave64 };
        let others = FAMILIES.into_iter().filter(|&name| name != encoder.gpu.name);
        let elsewhere = others.filter_map(|name| {
            let target = Target::new(Gpu::from_name(name)?, own.os(), switches);
            let there = Encoder::new(&target)?;
            Some(match there.ported(&encoder, function[row.inst].opcode, &code) {
                Ok(ported) => layout(&there, &target, ported),
                Err(why) => without_bits(&target, why),
            })
        });
        Ok([layout(&encoder, &own, code.clone())].into_iter().chain(elsewhere).collect())
    }
}

fn without_bits(target: &Target, text: String) -> BitLayout {
    let (format, bytes, fields) = Default::default();
    BitLayout { gpu: target.gpu().name().to_owned(), format, text, bytes, fields }
}

fn layout(encoder: &Encoder, target: &Target, code: Encoded) -> BitLayout {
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
        ..without_bits(
            target,
            if code.is_final {
                code.text
            } else {
                format!("{}  ; with 0 for what is not allocated yet", code.text)
            },
        )
    }
}

fn figures(summary: &Summary, is_final: bool, is_refused: bool) -> Vec<Figure> {
    let figure = |name: &str, value: String| Figure { name: name.to_owned(), value };
    let size = format!("{} bytes", summary.code_size);
    if !is_final {
        let why = match is_refused {
            true => "cannot be made: select a refused instruction to see why",
            false => "follow allocation and the expansion of pseudos",
        };
        return vec![figure("Code so far", size), figure("Bytes", why.to_owned())];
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
