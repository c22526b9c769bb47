//! The forms that a mnemonic may stand for, and why one is unknown.

use super::form::{Form, Variant};
use crate::encoder::Encoder;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use wavemir_isa::encoding::{Chip, Encoding};
use wavemir_isa::{Gpu, Opcode, Trait};

/// The opcodes of one mnemonic. Most are never written, so their forms are made on first use.
#[derive(Default)]
struct Family {
    encodings: Vec<Encoding>,
    forms: OnceCell<Vec<Form>>,
}

pub(super) struct Mnemonics {
    encoder: Encoder,
    /// By mnemonic or alias, without a suffix.
    families: FxHashMap<String, Family>,
    /// The opcodes of every GPU, for errors alone.
    everywhere: OnceCell<FxHashMap<String, Vec<Opcode>>>,
}

/// The mnemonic without the suffix that picks an encoding, and that encoding.
fn split(mnemonic: &str) -> (&str, Option<Variant>) {
    let stripped =
        |variant: Variant| Some((mnemonic.strip_suffix(variant.suffix())?, Some(variant)));
    Variant::BY_SUFFIX.into_iter().find_map(stripped).unwrap_or((mnemonic, None))
}

fn for_each_name(encodings: impl Iterator<Item = Encoding>, mut visit: impl FnMut(&str, Encoding)) {
    let mut name = String::new();
    for encoding in encodings {
        name.clear();
        encoding.write_mnemonic(&mut name);
        visit(split(&name).0, encoding);
    }
}

impl Mnemonics {
    pub fn new(encoder: Encoder) -> Self {
        let mut families = FxHashMap::<String, Family>::default();
        let encodings =
            encoder.repertoire().into_iter().filter(|it| !it.opcode.has(Trait::SECOND_ENCODING));
        for_each_name(encodings, |name, encoding| match families.get_mut(name) {
            Some(family) => family.encodings.push(encoding),
            None => families.entry(name.into()).or_default().encodings.push(encoding),
        });
        // Twice, since an alias may stand for another.
        for (alias, mnemonic) in encoder.gpu.aliases().chain(encoder.gpu.aliases()) {
            if let Some(encodings) = families.get(mnemonic).map(|family| family.encodings.clone()) {
                families.insert(alias.into(), Family { encodings, forms: OnceCell::new() });
            }
        }
        Self { encoder, families, everywhere: OnceCell::new() }
    }

    /// In the order in which they are tried.
    pub fn forms(&self, written: &str) -> impl Iterator<Item = &Form> {
        let lower;
        let has_capitals = written.bytes().any(|byte| byte.is_ascii_uppercase());
        let (name, variant) = split(if has_capitals {
            lower = written.to_ascii_lowercase();
            &lower
        } else {
            written
        });
        let all = self.families.get(name).map_or(&[][..], |family| {
            family.forms.get_or_init(|| {
                let form = |&encoding| Form::new(&self.encoder, encoding);
                let mut forms: Vec<Form> = family.encodings.iter().map(form).collect();
                forms.sort_by_cached_key(Form::rank);
                forms
            })
        });
        all.iter().filter(move |form| variant.is_none_or(|variant| form.variant == variant))
    }

    /// For a mnemonic that has no form.
    pub fn why_not(&self, written: &str) -> String {
        let (lower, gpu) = (written.to_ascii_lowercase(), self.encoder.gpu);
        let (name, variant) = split(&lower);
        let everywhere = self.everywhere.get_or_init(|| {
            let mut opcodes = FxHashMap::<String, Vec<Opcode>>::default();
            for_each_name(Opcode::all().filter_map(Encoding::of), |name, encoding| {
                opcodes.entry(name.into()).or_default().push(encoding.opcode);
            });
            opcodes
        });
        let has = |chip: &Chip| {
            let meant = chip.aliases().find(|alias| alias.0 == name).map_or(name, |alias| alias.1);
            let mut opcodes = everywhere.get(meant).into_iter().flatten();
            opcodes.any(|&it| chip.accepts(it) && variant.is_none_or(|own| Variant::of(it) == own))
        };
        if has(gpu) {
            let other = self.encoder.target.by_wave(64, 32);
            return format!("on {}, `{written}` needs wave{other}", gpu.name);
        }
        match (gpus_where(has), self.families.contains_key(name)) {
            (None, true) => format!("`{name}` has no `{}` form", &lower[name.len()..]),
            (Some(others), _) => format!("{} has no `{written}`. It is on {others}", gpu.name),
            (None, false) => match self.nearest(name) {
                Some(near) => format!("`{written}` is no instruction. Did you mean `{near}`?"),
                None => format!("`{written}` is no instruction"),
            },
        }
    }

    fn nearest(&self, name: &str) -> Option<&str> {
        let near = self.families.keys().filter(|known| known.len().abs_diff(name.len()) <= 2);
        let distances = near.map(|known| (strsim::osa_distance(name, known), known.as_str()));
        distances.min().filter(|&(distance, _)| distance <= 2).map(|(_, known)| known)
    }
}

/// Such as "gfx908, gfx90a and gfx1100 to gfx1201".
fn gpus_where(has: impl Fn(&Chip) -> bool) -> Option<String> {
    let own = |gpu: Gpu| Chip::of(gpu).filter(|it| it.name == gpu.name() && !it.name.contains('-'));
    let mut chips: Vec<(&str, bool)> =
        Gpu::all().filter_map(own).map(|it| (it.name, has(it))).collect();
    chips.sort_by_cached_key(|&(name, _)| (name.len(), name));
    let mut names = Vec::new();
    for run in chips.chunk_by(|a, b| a.1 == b.1).filter(|run| run[0].1) {
        match run {
            [first, _, .., last] => names.push(format!("{} to {}", first.0, last.0)),
            _ => names.extend(run.iter().map(|chip| chip.0.to_owned())),
        }
    }
    let last = names.pop()?;
    Some(if names.is_empty() { last } else { format!("{} and {last}", names.join(", ")) })
}
