//! The values of words whose meaning depends on the opcode: cache policies, formats and selectors.

use super::settings::Setting;
use super::written::{Value, Written};
use crate::encoder::Encoder;
use wavemir_isa::syntax::Table;
use wavemir_isa::{Generation, Opcode};

const SCOPES: [&str; 4] = ["SCOPE_CU", "SCOPE_SE", "SCOPE_DEV", "SCOPE_SYS"];

/// The symbols that an assembler defines for `s_version`.
pub(super) fn version_part(name: &str) -> Option<i64> {
    Some(match name.strip_prefix("UC_VERSION_")? {
        "GFX7" => 0,
        "GFX10" => 4,
        "GFX11" => 6,
        "GFX12" => 9,
        "W64_BIT" => 0x2000,
        "W32_BIT" => 0x4000,
        "MDP_BIT" => 0x8000,
        _ => return None,
    })
}

/// The value for which the table prints ` name:` and then `text`.
fn find(table: Table, text: &str) -> Option<i64> {
    let is_it = |entry: &str| entry.split_once(':').is_some_and(|(_, value)| value == text);
    table.entries().position(is_it).map(|value| value as i64)
}

pub(super) fn value(encoder: &Encoder, table: Option<Table>, setting: Setting) -> Option<i64> {
    match setting {
        Setting::Number(value) => Some(value),
        Setting::Name(name) => {
            find(table?, name).or_else(|| find(table?, &format!("SQ_RSRC_IMG_{name}")))
        }
        Setting::Formats(first, second) => format(encoder, table?, first, second),
    }
}

/// The format that is meant when none is written: 8 bits, normalised. Its entry in the table is empty.
pub(super) const DEFAULT_FORMAT: i64 = 1;

fn format(encoder: &Encoder, table: Table, first: &str, second: Option<&str>) -> Option<i64> {
    let unified = |name: &str| match name {
        "8_UNORM" => Some(DEFAULT_FORMAT),
        _ => find(table, &format!("[BUF_FMT_{name}]")),
    };
    let is_unified = encoder.target.generation() >= Generation::Gfx10;
    if let (Some(name), None) = (first.strip_prefix("BUF_FMT_"), second) {
        return unified(name).filter(|_| is_unified);
    }
    let (mut data, mut number) = (None, None);
    for name in [Some(first), second].into_iter().flatten() {
        let (part, name) = match name.strip_prefix("BUF_DATA_FORMAT_") {
            Some(name) => (&mut data, name),
            None => (&mut number, name.strip_prefix("BUF_NUM_FORMAT_")?),
        };
        if part.replace(name).is_some() {
            return None;
        }
    }
    match (data.unwrap_or("8"), number.unwrap_or("UNORM")) {
        ("INVALID", "UNORM") if is_unified => unified("INVALID"),
        (data, number) if is_unified => unified(&format!("{data}_{number}")),
        ("8", "UNORM") => Some(DEFAULT_FORMAT),
        ("8", number) => find(table, &format!("[BUF_NUM_FORMAT_{number}]")),
        (data, "UNORM") => find(table, &format!("[BUF_DATA_FORMAT_{data}]")),
        (data, number) => find(table, &format!("[BUF_DATA_FORMAT_{data},BUF_NUM_FORMAT_{number}]")),
    }
}

/// The cache policy that the operands start with, and how many of them it takes. An error has the
/// place of the operand at fault.
pub(super) fn cache_policy(
    encoder: &Encoder,
    opcode: Opcode,
    table: Option<Table>,
    operands: &[Written],
) -> Result<(i64, usize), (usize, String)> {
    if let Some(table) = table {
        return hint_and_scope(table, operands);
    }
    let (mut bits, mut seen) = (0, 0);
    for (at, operand) in operands.iter().enumerate() {
        let name = operand.text.strip_prefix("no").unwrap_or(operand.text);
        let Some((bit, _)) = encoder.cache_bits(opcode).find(|&(_, own)| own == name) else {
            return Ok((bits, at));
        };
        if seen & bit != 0 {
            return Err((at, format!("`{name}` is given twice")));
        }
        seen |= bit;
        bits |= if name == operand.text { bit as i64 } else { 0 };
    }
    Ok((bits, operands.len()))
}

fn hint_and_scope(table: Table, operands: &[Written]) -> Result<(i64, usize), (usize, String)> {
    let (mut hint, mut scope) = (None, None);
    let mut taken = 0;
    for operand in operands {
        match operand.value {
            Value::Setting("th", Setting::Name(name)) if hint.is_none() => {
                hint = Some((taken, name))
            }
            Value::Setting("scope", setting) if scope.is_none() => scope = Some((taken, setting)),
            _ => break,
        }
        taken += 1;
    }
    let scope = match scope {
        Some((at, setting)) => {
            let is_it = |&scope: &usize| match setting {
                Setting::Name(name) => name == SCOPES[scope],
                other => matches!(other, Setting::Number(number) if number == scope as i64),
            };
            (0..SCOPES.len())
                .find(is_it)
                .ok_or_else(|| (at, format!("expected one of {}", SCOPES.join(", "))))?
        }
        None => 0,
    };
    let hint = match hint {
        None | Some((_, "TH_DEFAULT" | "TH_LOAD_RT" | "TH_STORE_RT" | "TH_ATOMIC_RT")) => 0,
        // One value has two names, by the scope, and a cascade has its name only in wide scopes.
        Some((at, name)) => {
            let meant = if name == "TH_ATOMIC_RT_RETURN" { "TH_ATOMIC_RETURN" } else { name };
            let row = if meant.contains("CASCADE") { 2 } else { scope };
            let is_it = |entry: &str| entry.split([' ', ':']).any(|word| word == meant);
            let hint = table.entries().skip(8 * row).take(8).position(is_it);
            hint.ok_or_else(|| {
                (at, format!("`{name}` is no hint for this instruction in this scope"))
            })?
        }
    };
    Ok(((scope << 3 | hint) as i64, taken))
}
