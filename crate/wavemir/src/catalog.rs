//! The passes, presets, fixes and GPUs on offer.

use wavemir_isa::{Gpu, Os, Target};
use wavemir_passes::{Fixes, FlagValues, PASSES, Pass};

use crate::plan::{self, Plan, Point};
use crate::report::{Catalog, Choice, PassChoice, Preset};

/// In the order of [`Fixes::NAMES`].
const FIX_SUMMARIES: [&str; 5] = [
    "Booleans that differ between lanes live in vector registers.",
    "Boolean AND and OR are lowered, and their results get a real class.",
    "The kill of a split load's base moves to the second half.",
    "Shrinking copies only the extra implicit operands.",
    "Readers of an undefined lane of a REG_SEQUENCE become undef.",
];

/// Stretches of the pipeline, by their first and last passes.
const STRETCHES: [(&str, &str, &str); 6] = [
    ("Full pipeline", "si-fix-sgpr-copies", "branch-relaxation"),
    ("SSA form", "si-fix-sgpr-copies", "processimpdefs"),
    ("Out of SSA form", "livevars", "twoaddressinstruction"),
    ("Up to allocation", "si-fix-sgpr-copies", "virtregrewriter,2"),
    ("After allocation", "si-optimize-exec-masking", "branch-relaxation"),
    ("Final code", "gcn-create-vopd", "branch-relaxation"),
];

/// The stages of the pipeline, by their first passes.
const STAGES: [(&str, &str); 4] = [
    ("SSA form", "si-split-smrd"),
    ("Out of SSA form", "unreachable-mbb-elimination"),
    ("Registers and layout", "register-coalescer"),
    ("Final code", "gcn-create-vopd"),
];

/// Everyday words that neither a pass's name nor its summary has.
const KEYWORDS: [(&str, &str); 7] = [
    ("dead-mi-elimination", "dce"),
    ("si-fold-operands", "constant propagation"),
    ("livevars", "liveness kill flags"),
    ("liveintervals", "liveness"),
    ("greedy", "regalloc register allocation spilling"),
    ("prologepilog", "pei stack prologue epilogue"),
    ("post-RA-hazard-rec", "nops wait states"),
];

fn pass_choices() -> Vec<PassChoice> {
    let mut stage = STAGES[0].0;
    let choice = |pass: &&Pass| {
        let of_pass = |&(word, name): &(&'static str, &str)| (name == pass.name).then_some(word);
        stage = STAGES.iter().find_map(of_pass).unwrap_or(stage);
        let everyday = KEYWORDS.iter().filter_map(|&(name, words)| of_pass(&(words, name)));
        let keywords = pass.alias.into_iter().chain(everyday);
        let has = |fix: &&str| Fixes::named(fix).is_some_and(|fix| pass.fixes.contains(fix));
        PassChoice {
            name: pass.name.to_owned(),
            summary: pass.summary.to_owned(),
            stage: stage.to_owned(),
            keywords: keywords.map(String::from).collect(),
            fixes: Fixes::NAMES.into_iter().filter(has).map(String::from).collect(),
        }
    };
    PASSES.iter().map(choice).collect()
}

/// The passes that cannot run for a GPU, each with the reason as its summary.
pub fn refusals(gpu: &str) -> Vec<Choice> {
    let target = crate::editor::target_named(gpu);
    let refusal =
        |pass: &&Pass| Some(Choice { name: pass.name.to_owned(), summary: pass.refusal(&target)? });
    PASSES.iter().filter_map(refusal).collect()
}

fn names(passes: &[&Pass]) -> Vec<String> {
    passes.iter().map(|pass| pass.name.to_owned()).collect()
}

/// The passes, presets, fixes and GPUs on offer.
pub fn catalog() -> Catalog {
    let choice =
        |name: &str, summary: &str| Choice { name: name.to_owned(), summary: summary.to_owned() };
    let stretch = |&(name, first, last): &(&str, &str, &str)| {
        let (start, stop) = (Some(Point::Before(first)), Some(Point::After(last)));
        let passes = plan::pipeline(start, stop, false, &FlagValues::default()).ok()?;
        Some(Preset { name: name.to_owned(), passes: names(&passes) })
    };
    let none = Preset { name: "Verify only".to_owned(), passes: Vec::new() };
    let generation = |gpu| Target::new(gpu, Os::default(), &[]).generation();
    let mut gpus: Vec<_> = Gpu::all().filter(|gpu| !gpu.name().starts_with("generic")).collect();
    gpus.sort_by_cached_key(|&gpu| (generation(gpu), !gpu.name().starts_with("gfx")));
    Catalog {
        passes: pass_choices(),
        presets: STRETCHES.iter().filter_map(stretch).chain([none]).collect(),
        fixes: Fixes::NAMES
            .iter()
            .zip(FIX_SUMMARIES)
            .map(|(name, summary)| choice(name, summary))
            .collect(),
        gpus: gpus
            .into_iter()
            .map(|gpu| choice(gpu.name(), &format!("{:?}", generation(gpu)).to_ascii_uppercase()))
            .collect(),
    }
}

pub(crate) fn is_ours_alone(pass: &str) -> bool {
    wavemir_passes::find(pass).is_some_and(|pass| pass.is_our_own)
}

/// The passes of a RUN line, by our names for them. Those that we lack go to `ignored`.
pub(crate) fn passes_named(wanted: &[String], ignored: &mut Vec<String>) -> Vec<String> {
    let mut plan = Plan::default();
    ignored.extend(wanted.iter().filter(|name| plan.add_passes(name).is_err()).cloned());
    names(&plan.passes)
}

/// The passes of a RUN line that has `-start-…` and `-stop-…` flags, or none of them.
pub(crate) fn pipeline_between(
    bounds: &[(&str, &str)],
    early_intervals: bool,
    flags: &FlagValues,
    ignored: &mut Vec<String>,
) -> Vec<String> {
    let point = |end: &str| {
        let &(flag, pass) = bounds.iter().rfind(|(flag, _)| flag.starts_with(end))?;
        Some(if flag.ends_with("before") { Point::Before(pass) } else { Point::After(pass) })
    };
    let passes = plan::pipeline(point("start"), point("stop"), early_intervals, flags);
    if passes.is_err() {
        ignored.extend(bounds.iter().map(|(flag, pass)| format!("-{flag}={pass}")));
    }
    names(&passes.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::{KEYWORDS, STAGES};

    #[test]
    fn stages_and_keywords_name_passes_that_exist() {
        for name in STAGES.map(|stage| stage.1).into_iter().chain(KEYWORDS.map(|row| row.0)) {
            assert_eq!(wavemir_passes::find(name).map(|pass| pass.name), Some(name));
        }
    }
}
