//! Picks declarations out of IR text, line by line. What it does not understand, it skips.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::layout::Types;
use super::{CallingConv, IrFunction, IrGlobal, IrModule, Keywords};
use crate::parse::text::{split_outside_brackets, unquote};

pub(super) fn module(text: String) -> IrModule {
    let mut module = IrModule::default();
    let (mut groups, mut types) = (FxHashMap::default(), Types::default());
    for line in text.lines().map(str::trim) {
        if let Some((id, group)) =
            line.strip_prefix("attributes ").and_then(|rest| rest.split_once('='))
        {
            groups.insert(id.trim(), group.trim().trim_matches(['{', '}']));
        } else if let Some(triple) = line.strip_prefix("target triple") {
            module.triple = triple.split('"').nth(1).map(String::from);
        } else if let Some((name, body)) =
            line.starts_with('%').then(|| line.split_once(" = type ")).flatten()
        {
            types.define(name, body);
        }
    }
    let mut rest = text.as_str();
    while !rest.is_empty() {
        let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
        let line = line.trim();
        let is_function = line.starts_with("define ") || line.starts_with("declare ");
        if is_function && let Some((name, function, after)) = function(rest, &groups) {
            let position = module.functions.len();
            module.functions.insert(name, Arc::new(IrFunction { position, ..function }));
            rest = after;
            continue;
        }
        if let Some(global) = line.strip_prefix('@').and_then(|line| global(line, &mut types)) {
            module.global_index.insert(global.name.clone(), module.globals.len());
            module.globals.push(global);
        }
        rest = after;
    }
    IrModule { text, ..module }
}

/// A name without its sigil and quotes, and the text after it.
pub(super) fn name(text: &str) -> (String, &str) {
    let end = match text.strip_prefix('"') {
        Some(quoted) => quoted.find('"').map_or(text.len(), |close| close + 2),
        None => text
            .find(|c: char| !c.is_ascii_alphanumeric() && !"_.$-".contains(c))
            .unwrap_or(text.len()),
    };
    (unquote(&text[..end]).into_owned(), &text[end..])
}

fn function<'a>(
    text: &'a str,
    groups: &FxHashMap<&str, &str>,
) -> Option<(String, IrFunction, &'a str)> {
    let at = text.lines().next()?.find('@')?;
    let (own_name, rest) = name(&text[at + 1..]);
    let list = rest.trim_start().strip_prefix('(')?;
    let inside = split_outside_brackets(list, b')').next()?;
    let rest = list.get(inside.len() + 1..)?;
    let (line, mut after) = rest.split_once('\n').unwrap_or((rest, ""));
    let tail = line.split(['{', ';']).next().unwrap_or(line);
    let words = || text[..at].split_whitespace();
    let mut function = IrFunction {
        calling_conv: words().find_map(CallingConv::from_keyword).unwrap_or_default(),
        keywords: Keywords(words().map(String::from).collect()),
        is_definition: words().next() == Some("define"),
        parameters: split_outside_brackets(inside, b',')
            .map(|p| p.trim().to_owned())
            .filter(|p| !p.is_empty())
            .collect(),
        ..IrFunction::default()
    };
    for word in split_outside_brackets(tail, b' ') {
        for attribute in split_outside_brackets(groups.get(word).unwrap_or(&word), b' ')
            .filter(|a| !a.is_empty())
        {
            let (key, value) = name(attribute);
            function
                .attributes
                .push((key, value.trim_start_matches('=').trim_matches('"').to_owned()));
        }
    }
    if function.is_definition && !line.contains('}') {
        let is_outside = |line: &str| {
            line.trim_start().starts_with('}') || line.trim_start().starts_with("define ")
        };
        let length: usize =
            after.split_inclusive('\n').take_while(|line| !is_outside(line)).map(str::len).sum();
        function.body = after[..length].to_owned();
        after = &after[length..];
    }
    Some((own_name, function, after))
}

fn global<'a>(line: &'a str, types: &mut Types<'a>) -> Option<IrGlobal> {
    let (name, rest) = name(line);
    let rest = rest.trim_start().strip_prefix('=')?;
    let (at, word) = [" global ", " constant ", " alias ", " ifunc "]
        .iter()
        .filter_map(|word| Some((rest.find(word)?, word)))
        .min()?;
    let definition = &rest[at + word.len()..];
    let (size, natural) = types.size_and_alignment(definition).unwrap_or((0, 1));
    let stated = definition.rsplit_once(", align ").and_then(|(_, rest)| leading_number(rest));
    Some(IrGlobal {
        name,
        keywords: Keywords(rest[..at + word.len()].split_whitespace().map(String::from).collect()),
        address_space: address_space(&rest[..at]),
        size,
        alignment: stated.map_or(natural, u64::from),
        definition: definition.to_owned(),
    })
}

fn leading_number(text: &str) -> Option<u32> {
    text.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn address_space(text: &str) -> u32 {
    text.split_once("addrspace(").and_then(|(_, rest)| leading_number(rest)).unwrap_or(0)
}

/// The address space of the first pointer type in the text.
pub(crate) fn pointer_space(text: &str) -> Option<u32> {
    let mut words = text.split([' ', ',', '<', '>']).skip_while(|&word| word != "ptr");
    words.next()?;
    Some(words.next().map_or(0, address_space))
}

pub(super) fn pointer_spaces(function: &IrFunction) -> FxHashMap<String, u32> {
    let mut spaces = FxHashMap::default();
    let mut unnamed = 0..;
    for parameter in &function.parameters {
        let written = parameter
            .rsplit_once(" %")
            .map(|(_, rest)| name(rest).0)
            .filter(|name| name.parse::<u32>().is_err());
        let own = written.unwrap_or_else(|| unnamed.next().unwrap_or(0).to_string());
        spaces.extend(pointer_space(parameter).map(|space| (own, space)));
    }
    for line in function.body.lines().filter_map(|line| line.trim().strip_prefix('%')) {
        let (own, rest) = name(line);
        let rest = rest.trim_start_matches([' ', '=']);
        let space = match rest.split(' ').next() {
            Some("alloca") => Some(address_space(rest)),
            Some("addrspacecast" | "bitcast" | "inttoptr") => {
                rest.rsplit(" to ").next().and_then(pointer_space)
            }
            Some("getelementptr") => {
                split_outside_brackets(rest, b',').nth(1).and_then(pointer_space)
            }
            _ => pointer_space(rest),
        };
        spaces.extend(space.map(|space| (own, space)));
    }
    spaces
}

/// Only a fence refers to a scope by its place in this list, so other files get none.
pub(super) fn sync_scopes(file: &str) -> Vec<String> {
    const MOST: usize = 255;
    let mut names: Vec<String> = Vec::new();
    if memchr::memmem::find(file.as_bytes(), b"ATOMIC_FENCE").is_some() {
        let code = file.lines().filter_map(|line| line.split([';', '#']).next());
        for rest in code.flat_map(|line| line.split("syncscope(\"").skip(1)) {
            let name = rest.split('"').next().unwrap_or(rest);
            if names.len() < MOST && !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
    }
    names
}
