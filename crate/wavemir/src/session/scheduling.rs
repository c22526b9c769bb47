//! What a step of scheduling comes to: the pressure before and after, and the waves that it allows.

use wavemir_mir::{Function, InstId};

use super::occupancy;
use super::summary::Rows;

pub const PASS: &str = "machine-scheduler";

/// Each sentence, with the instruction of `after` that it speaks of.
pub fn summary(before: &Function, after: &Function) -> Vec<(Option<InstId>, String)> {
    let (old, new) = (Rows::of(before), Rows::of(after));
    let peak = |counts: &[u32]| counts.iter().copied().max().unwrap_or(0);
    let mut found = Vec::new();
    for (kind, was, is) in [
        ("vector registers", &old.pressure.vgprs, &new.pressure.vgprs),
        ("SGPRs", &old.pressure.sgprs, &new.pressure.sgprs),
    ] {
        let place = is.iter().position(|&count| count == peak(is)).and_then(|row| new.insts[row]);
        let text = format!("The peak of live {kind} {}.", course(peak(was), peak(is)));
        found.push((place.filter(|_| peak(is) > 0), text));
    }
    let [was, is] = [(before, &old), (after, &new)].map(|(f, rows)| {
        occupancy::waves(f, peak(&rows.pressure.sgprs), peak(&rows.pressure.vgprs))
    });
    if let (Some(was), Some(is)) = (was, is) {
        let limit =
            occupancy::limit_of_waves(after, peak(&new.pressure.sgprs), peak(&new.pressure.vgprs));
        let text = format!(
            "The occupancy that they allow {} a SIMD{limit}.",
            course(was, is) + if is == 1 { " wave" } else { " waves" }
        );
        found.push((None, text));
    }
    let blocks = old.blocks.iter().zip(&new.blocks).zip(after.blocks());
    for ((was, is), block) in
        blocks.filter(|_| old.blocks.len() == new.blocks.len() && new.blocks.len() > 1)
    {
        let [was, is] =
            [&old.pressure.vgprs[was.clone()], &new.pressure.vgprs[is.clone()]].map(peak);
        if was != is {
            let text = format!(
                "In bb.{}, the peak of vector registers {}.",
                after[block].number,
                course(was, is)
            );
            found.push((after[block].first, text));
        }
    }
    found
}

fn course(was: u32, is: u32) -> String {
    match was == is {
        true => format!("stays at {is}"),
        false => format!("{} from {was} to {is}", if is > was { "rises" } else { "falls" }),
    }
}
