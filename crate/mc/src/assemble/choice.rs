//! What a text is for: the flags, and where they are silent the text itself.

use super::assembled::Options;
use std::ops::Range;
use wavemir_isa::{Feature, Generation, Gpu, Os, Target, feature};

const BUNDLE_START: &str = "__CLANG_OFFLOAD_BUNDLE____START__";
const BUNDLE_END: &str = "__CLANG_OFFLOAD_BUNDLE____END__";
const WAVE_SIZES: [Feature; 2] = [feature::WAVEFRONTSIZE32, feature::WAVEFRONTSIZE64];

/// Such as `amdgcn-amd-amdhsa--gfx90a:xnack+`.
pub(super) struct TargetId<'a> {
    pub triple: &'a str,
    pub gpu: Gpu,
    pub features: Vec<(Feature, bool)>,
}

impl<'a> TargetId<'a> {
    pub fn parse(id: &'a str) -> Option<Self> {
        let (triple, rest) = id.split_at(id.find("-gfx")?);
        // Before version 4 a feature that was on was written as `+xnack`.
        let is_old = !rest.contains(':');
        let mut parts = rest[1..].split(if is_old { '+' } else { ':' });
        let gpu = Gpu::from_name(parts.next()?)?;
        let switch = |part: &str| {
            let name = part.trim_end_matches(['+', '-']).replace("sram-ecc", "sramecc");
            Some((Feature::from_name(&name)?, !part.ends_with('-')))
        };
        Some(Self { triple, gpu, features: parts.filter_map(switch).collect() })
    }
}

/// The word that follows the first `key` that starts a line, or a list's item.
fn word_after<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let starts_line = |at: usize| {
        let before = text[..at].trim_end_matches([' ', '\t', '-']);
        before.is_empty() || before.ends_with(['\n', '\r'])
    };
    let (at, _) = text.match_indices(key).find(|&(at, _)| starts_line(at))?;
    let rest = text[at + key.len()..].trim_start_matches([' ', '\t', '=', '"', '\'']);
    rest.split([' ', '\t', '\r', '\n', '"', '\'', ';']).next()
}

/// The value of a flag in the comments at the top, as a test's RUN line has it.
fn flag_in<'a>(head: &'a str, flag: &str) -> Option<&'a str> {
    head.split_whitespace().find_map(|word| word.trim_start_matches('-').strip_prefix(flag))
}

pub(super) fn opening_comments(text: &str) -> &str {
    let is_comment =
        |line: &&str| line.trim_start().chars().next().is_none_or(|it| ";#/".contains(it));
    &text[..text.split_inclusive('\n').take_while(is_comment).map(str::len).sum()]
}

fn stated_wave_size(text: &str, head: &str, os: Option<Os>) -> Option<Feature> {
    let is_32 = |key, value| word_after(text, key).map(|word| word == value);
    // PAL's metadata has a size for each stage, whatever the code is for.
    let is_wave32 = is_32(".amdhsa_wavefront_size32", "1")
        .or_else(|| is_32(".wavefront_size:", "32").filter(|_| os == Some(Os::AmdHsa)))
        .or_else(|| is_32("enable_wavefront_size32", "1"));
    let hinted = || {
        let is_hinted = |size: &Feature| {
            head.match_indices(size.name()).any(|(at, _)| !head[..at].ends_with('-'))
        };
        WAVE_SIZES.into_iter().find(is_hinted)
    };
    is_wave32.map(|is_32| WAVE_SIZES[usize::from(!is_32)]).or_else(hinted)
}

impl Options {
    /// With what the text says, where these say nothing.
    pub(super) fn completed_by(&self, text: &str) -> Self {
        let (mut all, head) = (self.clone(), opening_comments(text));
        let keys = [".amdgcn_target", ".amd_amdgpu_isa", "amdhsa.target:"];
        if let Some(id) = keys.iter().find_map(|key| TargetId::parse(word_after(text, key)?)) {
            all.os = all.os.or(Some(Os::of_triple(id.triple)));
            all.triple = all.triple.or(Some(id.triple.into()));
            all.gpu = all.gpu.or(Some(id.gpu));
            all.features.splice(..0, id.features);
        }
        all.gpu = all.gpu.or_else(|| Gpu::from_name(flag_in(head, "mcpu=")?));
        let signs = [
            (".amdhsa_", Os::AmdHsa),
            (".amdgpu_metadata", Os::AmdHsa),
            (".amdgpu_pal_metadata", Os::AmdPal),
        ];
        all.os = all.os.or_else(|| Some(signs.iter().find(|it| text.contains(it.0))?.1));
        if all.leaves_wave_size_open() {
            all.features.extend(stated_wave_size(text, head, all.os).map(|size| (size, true)));
        }
        all
    }

    pub(super) fn leaves_wave_size_open(&self) -> bool {
        self.target().generation() >= Generation::Gfx10
            && !self.features.iter().any(|(feature, _)| WAVE_SIZES.contains(feature))
    }

    pub(super) fn target(&self) -> Target {
        let os = self.os.unwrap_or_default();
        Target::new(self.gpu.unwrap_or(Gpu::generic(os)), os, &self.features)
    }
}

/// The part of a text that is assembled, and a warning if that leaves out another GPU's code.
///
/// clang marks the parts of a bundle with comments. That for `gpu` counts, or else the first for any GPU.
pub(super) fn device_part(text: &str, gpu: Option<Gpu>) -> (Range<usize>, Option<String>) {
    let start = if text.starts_with('\u{feff}') { '\u{feff}'.len_utf8() } else { 0 };
    if !opening_comments(&text[start..]).contains(BUNDLE_START) {
        return (start..text.len(), None);
    }
    let part = |(at, _): (usize, &str)| {
        let label = text[at + BUNDLE_START.len()..].split_whitespace().next()?;
        Some((at, TargetId::parse(label)?.gpu))
    };
    let parts: Vec<(usize, Gpu)> = text.match_indices(BUNDLE_START).filter_map(part).collect();
    let asked = parts.iter().find(|part| Some(part.1) == gpu);
    let Some(&(at, chosen)) = asked.or(parts.first()) else {
        return (0..0, Some("this offload bundle has no part for a GPU".into()));
    };
    let start = text[at..].find('\n').map_or(text.len(), |length| at + length + 1);
    let end = text[start..].find(BUNDLE_END).map_or(text.len(), |length| start + length);
    let warning = (asked.is_none() && parts.len() > 1).then(|| {
        let names: Vec<&str> = parts.iter().map(|part| part.1.name()).collect();
        format!(
            "this offload bundle is for {}, and the part for {chosen} is read",
            names.join(", ")
        )
    });
    (start..end, warning)
}
