//! Sizes and alignments of IR types, in the GPU's data layout.

use rustc_hash::FxHashMap;

use super::{IrFunction, IrModule, pointer_space};
use crate::Element;
use crate::parse::MAX_NESTING;
use crate::parse::text::split_outside_brackets;

/// A size and an alignment, in bytes.
type Layout = (u64, u64);

#[derive(Default)]
pub(super) struct Types<'a> {
    bodies: FxHashMap<&'a str, &'a str>,
    known: FxHashMap<&'a str, Option<Layout>>,
}

/// How a kernel's parameter lies in its argument segment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ParameterLayout {
    pub size: u64,
    pub alignment: u64,
    /// Its `align` attribute, which is about what it points to.
    pub stated_alignment: Option<u64>,
    /// Of a pointer that is passed as such, and not `byref`.
    pub address_space: Option<u32>,
}

/// Lays out the parameters of a module's functions. Making one reads the whole module.
pub struct Parameters<'a>(Types<'a>);

impl<'a> Parameters<'a> {
    pub fn new(module: &'a IrModule) -> Self {
        Self(Types::of(module))
    }

    /// It ends early at a type that is not understood, or is larger than 4 GiB.
    pub fn of(&mut self, function: &'a IrFunction) -> Vec<ParameterLayout> {
        function.parameters.iter().map_while(|parameter| self.one(parameter)).collect()
    }

    fn one(&mut self, text: &'a str) -> Option<ParameterLayout> {
        let inside = text
            .split_once("byref(")
            .and_then(|(_, rest)| split_outside_brackets(rest, b')').next());
        let (size, natural) = self.0.size_and_alignment(inside.unwrap_or(text))?;
        let stated_alignment =
            text.split_once(" align ").and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
        let address_space =
            pointer_space(text).filter(|_| inside.is_none() && text.starts_with("ptr"));
        let alignment: u64 = inside.and(stated_alignment).unwrap_or(natural).max(1);
        let layout = ParameterLayout { size, alignment, stated_alignment, address_space };
        (size.max(alignment) <= u32::MAX.into()).then_some(layout)
    }
}

impl<'a> Types<'a> {
    pub fn of(module: &'a IrModule) -> Self {
        let mut types = Self::default();
        let lines = module.text.lines().map(str::trim).filter(|line| line.starts_with('%'));
        lines
            .filter_map(|line| line.split_once(" = type "))
            .for_each(|(name, body)| types.define(name, body));
        types
    }

    pub fn define(&mut self, name: &'a str, body: &'a str) {
        self.bodies.insert(name, body);
    }

    /// Of the type at the start of the text.
    pub fn size_and_alignment(&mut self, text: &'a str) -> Option<Layout> {
        self.layout(text, 0)
    }

    fn layout(&mut self, text: &'a str, depth: usize) -> Option<Layout> {
        let text = text.trim_start();
        if depth > MAX_NESTING {
            return None;
        }
        if let Some(members) = text.strip_prefix("<{").or_else(|| text.strip_prefix('{')) {
            return self.structure(members, text.starts_with('<'), depth);
        }
        if let Some((count, element)) =
            text.strip_prefix(['[', '<']).and_then(|rest| rest.split_once(" x "))
        {
            let (size, alignment) = self.layout(element, depth + 1)?;
            let total = size.checked_mul(count.trim().parse().ok()?)?;
            let vector = total.checked_next_power_of_two()?;
            return Some(if text.starts_with('<') { (vector, vector) } else { (total, alignment) });
        }
        let word = split_outside_brackets(text, b' ').next()?.trim_end_matches([']', '>', ',']);
        let bytes = match word {
            "half" | "bfloat" => 2,
            "float" => 4,
            "double" => 8,
            "ptr" => {
                u64::from(Element::Pointer(pointer_space(text)?).bits() / 8).next_power_of_two()
            }
            _ if word.starts_with('%') => return self.named(word, depth),
            _ => u64::from(word.strip_prefix('i')?.parse::<u32>().ok()?.div_ceil(8))
                .next_power_of_two(),
        };
        Some((bytes, bytes.min(8)))
    }

    fn named(&mut self, name: &'a str, depth: usize) -> Option<Layout> {
        if !self.known.contains_key(name) {
            self.known.insert(name, None);
            let layout = self.layout(self.bodies.get(name)?, depth + 1);
            self.known.insert(name, layout);
        }
        self.known[name]
    }

    fn structure(&mut self, text: &'a str, is_packed: bool, depth: usize) -> Option<Layout> {
        let inside = split_outside_brackets(text, b'}').next()?;
        let (mut size, mut alignment) = (0u64, 1);
        for member in
            split_outside_brackets(inside, b',').filter(|member| !member.trim().is_empty())
        {
            let (bytes, natural) = self.layout(member, depth + 1)?;
            let own = if is_packed { 1 } else { natural };
            size = size.checked_next_multiple_of(own)?.checked_add(bytes)?;
            alignment = alignment.max(own);
        }
        Some((size.checked_next_multiple_of(alignment)?, alignment))
    }
}
