//! Directives that label the file, or tell the loader about it.

use super::choice::TargetId;
use super::sections::place_of;
use super::state::{Outcome, State, expect_end, string};
use super::statements::Statements;
use super::yaml;
use crate::document::Node;
use crate::elf::{NT_AMD_HSA_ISA_NAME, NT_AMD_PAL_METADATA, NT_AMDGPU_METADATA, Section};
use crate::identity::{NEWEST_VERSION, Setting};
use crate::lexer::{SyntaxError, Tokens};
use object::elf::{SHF_ALLOC, SHF_MERGE, SHF_STRINGS, SHT_NOTE, SHT_PROGBITS};
use std::collections::BTreeMap;
use wavemir_isa::{Os, Target, feature};

const KERNEL_KEYS: &str = ".name .symbol .kernarg_segment_size .group_segment_fixed_size \
    .private_segment_fixed_size .kernarg_segment_align .wavefront_size .sgpr_count .vgpr_count \
    .max_flat_workgroup_size";

/// `None` if the directive is not one of these.
pub(super) fn directive(state: &mut State, name: &str, tokens: &mut Tokens) -> Option<Outcome> {
    Some(match name {
        ".amdgcn_target" | ".amd_amdgpu_isa" => target(state, name, tokens),
        ".amdhsa_code_object_version" => version(state, tokens),
        ".amd_amdgpu_pal_metadata" => pal_registers(state, tokens),
        ".ident" => ident(state, tokens),
        _ => return None,
    })
}

fn add_note(state: &mut State, owner: &[u8], kind: u32, body: &[u8]) {
    let flags = if state.identity.os() == Os::AmdHsa { SHF_ALLOC } else { 0 };
    // Apart from any `.note` of the text's own, which may be of another kind.
    let place = place_of(state, Section::new(".note", SHT_NOTE, flags), Some(-1));
    state.sections[place].push_note(owner, kind, body);
}

fn target(state: &mut State, name: &str, tokens: &mut Tokens) -> Outcome {
    let span = tokens.span();
    let written = String::from_utf8_lossy(&string(tokens)?).into_owned();
    expect_end(tokens)?;
    let own = state.identity.target_id();
    let Some(id) = TargetId::parse(&written) else {
        return Err(SyntaxError::new(span, "this names no GPU that is known"));
    };
    let target = &state.encoder.target;
    let named = Target::new(id.gpu, Os::of_triple(id.triple), &[]);
    let is_same_gpu = named.chip().is_some_and(|chip| chip.name == state.identity.gpu);
    let agrees = |&(feature, is_on): &(_, bool)| {
        let own =
            if feature == feature::XNACK { state.identity.xnack } else { state.identity.sram_ecc };
        own == if is_on { Setting::On } else { Setting::Off }
    };
    if !is_same_gpu || named.os() != target.os() || !id.features.iter().all(agrees) {
        return Err(SyntaxError::new(
            span,
            format!("this is not the target that is assembled for, `{own}`"),
        ));
    }
    if name == ".amd_amdgpu_isa" {
        add_note(state, b"AMD\0", NT_AMD_HSA_ISA_NAME, own.as_bytes());
        state.say(format_args!("\t{name} \"{own}\""));
    }
    state.say(format_args!(""));
    Ok(())
}

fn version(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let version = state.number(tokens, 4, NEWEST_VERSION as i64)?;
    expect_end(tokens)?;
    state.identity.version = version as u64;
    state.say(format_args!("\t.amdhsa_code_object_version {version}\n"));
    Ok(())
}

fn ident(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let span = tokens.span();
    let text = string(tokens)?;
    expect_end(tokens)?;
    let section = Section {
        entry_size: 1,
        ..Section::new(".comment", SHT_PROGBITS, SHF_MERGE | SHF_STRINGS)
    };
    let place = place_of(state, section, Some(-1));
    let filled = &mut state.sections[place];
    filled.bytes.extend(filled.bytes.is_empty().then_some(0).into_iter().chain(text).chain([0]));
    filled.size = filled.bytes.len() as u64;
    state.say(format_args!("\t.ident\t{}", tokens.text_of(span)));
    Ok(())
}

/// PAL's old format: the number of each register, then its value.
fn pal_registers(state: &mut State, tokens: &mut Tokens) -> Outcome {
    let (start, mut registers) = (tokens.span().start, BTreeMap::<u32, u32>::new());
    loop {
        let register = state.number(tokens, 0, u32::MAX.into())?;
        tokens.expect(",")?;
        *registers.entry(register as u32).or_default() |=
            state.number(tokens, 0, u32::MAX.into())? as u32;
        if !tokens.eat(",") {
            break;
        }
    }
    expect_end(tokens)?;
    let words = registers.into_iter().flat_map(|(register, value)| [register, value]);
    add_note(
        state,
        b"AMD\0",
        NT_AMD_PAL_METADATA,
        &words.flat_map(u32::to_le_bytes).collect::<Vec<u8>>(),
    );
    state.say(format_args!(
        "\t.amd_amdgpu_pal_metadata {}",
        tokens.text_of(tokens.span_from(start))
    ));
    Ok(())
}

/// `name` is the directive that opens the block.
pub(super) fn metadata(
    state: &mut State,
    name: &str,
    tokens: &Tokens,
    body: Statements,
) -> Outcome {
    expect_end(tokens)?;
    let (text, start) = body.rest();
    let mut root = match yaml::parse(text) {
        Ok(root) => root,
        Err(error) => {
            state.start = start;
            state.fail(state.in_text(error.span), error.message);
            return Ok(());
        }
    };
    match state.identity.os() {
        Os::AmdPal => number_registers(&mut root),
        _ => check_keys(&root).map_err(|message| SyntaxError::new(tokens.span_from(0), message))?,
    }
    add_note(state, b"AMDGPU\0", NT_AMDGPU_METADATA, &root.message_pack());
    // llvm-mc leaves a blank line before PAL's block, and after the other.
    let (before, after) = if state.identity.os() == Os::AmdPal { ("\n", "") } else { ("", "\n") };
    state.say(format_args!("{before}\t{name}\n{text}\t.end_{}{after}", &name[1..]));
    Ok(())
}

/// A key such as `0x2e12 (COMPUTE_PGM_RSRC1)` stands for its number.
fn number_registers(root: &mut Node) {
    let Some(Node::List(pipelines)) = root.get("amdpal.pipelines") else { return };
    let Some(Node::Map(registers)) = pipelines.first().and_then(|it| it.get(".registers")) else {
        return;
    };
    let number = |key: &Node| {
        let Node::Text(text) = key else { return None };
        let digits = str::from_utf8(text).ok()?.strip_prefix("0x")?.split(' ').next()?;
        u64::from_str_radix(digits, 16).ok().map(Node::Number)
    };
    let mut numbered = BTreeMap::new();
    for (key, value) in registers {
        numbered.insert(number(key).unwrap_or(key.clone()), value.clone());
    }
    *root.at("amdpal.pipelines").first().at(".registers") = Node::Map(numbered);
}

/// Whether it has all that a loader needs.
fn check_keys(root: &Node) -> Result<(), String> {
    let need = |map: &Node, keys: &str, what: &str| match keys
        .split(' ')
        .find(|key| map.get(key).is_none())
    {
        Some(key) => Err(format!("{what} lacks `{key}`")),
        None => Ok(()),
    };
    let items = |map: &Node, key: &str| match map.get(key) {
        Some(Node::List(items)) => Ok(items.clone()),
        Some(_) => Err(format!("`{key}` must be a list")),
        None => Ok(Vec::new()),
    };
    need(root, "amdhsa.version amdhsa.kernels", "the metadata")?;
    for (kernel, nth) in items(root, "amdhsa.kernels")?.iter().zip(1..) {
        need(kernel, KERNEL_KEYS, &format!("kernel {nth} of the metadata"))?;
        for argument in items(kernel, ".args")? {
            need(&argument, ".size .offset .value_kind", &format!("an argument of kernel {nth}"))?;
        }
    }
    Ok(())
}
