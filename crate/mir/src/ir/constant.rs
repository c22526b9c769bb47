//! The bytes that a global variable starts with.

use super::layout::Types;
use super::{IrGlobal, IrModule, scan};
use crate::parse::MAX_NESTING;
use crate::parse::text::{find_outside_brackets, split_outside_brackets};

/// Larger variables must be all zeros, which take no space.
const MAX_BYTES: u64 = 64 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct InitialValue {
    /// Empty if all are zero or undefined. Otherwise as many as the variable has.
    pub bytes: Vec<u8>,
    /// In order of address. Their bytes are 0.
    pub pointers: Vec<InitialPointer>,
}

/// The address of another symbol, in `size` bytes from `at`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InitialPointer {
    pub at: usize,
    pub size: usize,
    pub symbol: String,
}

impl IrModule {
    /// One for each of `globals`. `None` for a declaration, and for what is not understood, such
    /// as a constant expression.
    pub fn initial_values(&self) -> impl Iterator<Item = Option<InitialValue>> {
        let mut reader =
            Reader { types: Types::of(self), value: InitialValue::default(), budget: MAX_BYTES };
        self.globals.iter().map(move |global| reader.global(global))
    }
}

struct Reader<'a> {
    types: Types<'a>,
    value: InitialValue,
    budget: u64,
}

/// Splits `i32 7` into its type and its value.
fn typed(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    let mut end = find_outside_brackets(text, |byte| byte == b' ')?;
    if text[end + 1..].starts_with("addrspace(") {
        end += 1 + text[end + 1..].find(' ')?;
    }
    Some((&text[..end], text[end..].trim()))
}

fn is_blank(value: &str) -> bool {
    matches!(value, "zeroinitializer" | "undef" | "poison" | "null" | "false")
}

impl<'a> Reader<'a> {
    fn global(&mut self, global: &'a IrGlobal) -> Option<InitialValue> {
        let text = split_outside_brackets(&global.definition, b',').next()?;
        let text = text
            .rsplit_once(" #")
            .filter(|(_, group)| group.parse::<u32>().is_ok())
            .map_or(text, |(text, _)| text);
        if is_blank(typed(text)?.1) {
            return Some(InitialValue::default());
        }
        self.budget = self.budget.checked_sub(global.size)?;
        self.value = InitialValue { bytes: vec![0; global.size as usize], pointers: Vec::new() };
        self.read(text, 0, 0)?;
        Some(std::mem::take(&mut self.value))
    }

    fn read(&mut self, text: &'a str, at: usize, depth: usize) -> Option<()> {
        let (ty, value) = typed(text).filter(|_| depth < MAX_NESTING)?;
        let size = usize::try_from(self.types.size_and_alignment(ty)?.0).ok()?;
        let place = self.value.bytes.get_mut(at..at.checked_add(size)?)?;
        if is_blank(value) {
            return Some(());
        }
        if let Some(string) = value.strip_prefix("c\"") {
            return read_string(string, place);
        }
        if let Some(element) = value.strip_prefix("splat (").and_then(|rest| rest.strip_suffix(')'))
        {
            let count = ty
                .strip_prefix('<')?
                .split(' ')
                .next()?
                .parse()
                .ok()
                .filter(|&count| count <= size)?;
            return self.read_members(&mut std::iter::repeat_n(element, count), at, true, depth);
        }
        let brackets = [("<{", "}>"), ("{", "}"), ("[", "]"), ("<", ">")];
        if let Some(inside) =
            brackets.iter().find_map(|(open, close)| value.strip_prefix(open)?.strip_suffix(close))
        {
            let mut members =
                split_outside_brackets(inside, b',').filter(|member| !member.trim().is_empty());
            return self.read_members(&mut members, at, value.starts_with('<'), depth);
        }
        if let Some(name) = value.strip_prefix('@').filter(|_| matches!(size, 4 | 8)) {
            // Members that are larger than their type says could overlap.
            if self.value.pointers.last().is_some_and(|last| at < last.at + last.size) {
                return None;
            }
            self.value.pointers.push(InitialPointer { at, size, symbol: scan::name(name).0 });
            return Some(());
        }
        place
            .iter_mut()
            .zip(scalar(ty, value)?.to_le_bytes())
            .for_each(|(byte, value)| *byte = value);
        Some(())
    }

    fn read_members(
        &mut self,
        members: &mut dyn Iterator<Item = &'a str>,
        at: usize,
        is_packed: bool,
        depth: usize,
    ) -> Option<()> {
        let mut offset = 0u64;
        for member in members {
            let (size, alignment) = self.types.size_and_alignment(typed(member)?.0)?;
            offset = offset.checked_next_multiple_of(if is_packed { 1 } else { alignment })?;
            self.read(member, at.checked_add(usize::try_from(offset).ok()?)?, depth + 1)?;
            offset += size;
        }
        Some(())
    }
}

fn read_string(mut text: &str, place: &mut [u8]) -> Option<()> {
    for byte in place {
        let length = if text.starts_with("\\\\") {
            2
        } else if text.starts_with('\\') {
            3
        } else {
            1
        };
        let (one, rest) = text.split_at_checked(length)?;
        *byte =
            if length == 3 { u8::from_str_radix(&one[1..], 16).ok()? } else { one.as_bytes()[0] };
        text = rest;
    }
    Some(())
}

/// IR writes `float` in the digits of a double, and the 16-bit types in their own.
fn scalar(ty: &str, value: &str) -> Option<i128> {
    let hex = |digits| u64::from_str_radix(digits, 16).ok();
    let double = || {
        value
            .strip_prefix("0x")
            .map_or(crate::parse_float(value), |digits| hex(digits).map(f64::from_bits))
    };
    Some(match ty {
        "half" | "bfloat" => hex(value.strip_prefix("0xH").or(value.strip_prefix("0xR"))?)?.into(),
        "float" => (double()? as f32).to_bits().into(),
        "double" => double()?.to_bits().into(),
        _ if value == "true" => 1,
        _ => value.parse().ok()?,
    })
}
