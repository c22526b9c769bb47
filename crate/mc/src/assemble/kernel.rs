//! `.amdhsa_kernel` and `.amd_kernel_code_t`: how a kernel is started.

use super::state::{Fixup, FixupKind, Kernel, Outcome, State, expect_end};
use super::statements::Statements;
use super::symbols::{Fault, Formula, Meaning, Place, Step};
use crate::bits::{deposit, low_bits};
use crate::code_header;
use crate::descriptor::{ENTRY_OFFSET, FIELDS, Field, RSRC1, SIZE, field, set_first_agpr};
use crate::lexer::{SyntaxError, Tokens};
use crate::symbol::Specifier;
use crate::term::{Operator, Term};
use object::elf::{SHT_NOBITS, STB_GLOBAL, STT_OBJECT, STV_DEFAULT, STV_PROTECTED};
use std::ops::Range;
use wavemir_isa::{Generation, feature};

const USER_SGPRS: [(&str, u64); 8] = [
    ("user_sgpr_private_segment_buffer", 4),
    ("user_sgpr_dispatch_ptr", 2),
    ("user_sgpr_queue_ptr", 2),
    ("user_sgpr_kernarg_segment_ptr", 2),
    ("user_sgpr_dispatch_id", 2),
    ("user_sgpr_flat_scratch_init", 2),
    ("user_sgpr_private_segment_size", 1),
    ("user_sgpr_kernarg_preload_length", 1),
];

/// Gives `line` each statement of a block, and reports what it refuses. `false` if it refused any.
fn each_line(
    state: &mut State,
    body: Statements,
    line: &mut dyn FnMut(&mut State, &mut Tokens) -> Outcome,
) -> bool {
    let (start, problems) = (state.start, state.problems.len());
    for statement in body.filter(|it| !it.text.is_empty()) {
        state.start = statement.start;
        let tokens = &mut Tokens::new(statement.text);
        let outcome = line(state, tokens).and_then(|()| expect_end(tokens));
        state.report(statement.text, outcome);
    }
    state.start = start;
    state.problems.len() == problems
}

/// Where the next bytes go, in a section that keeps them.
fn stored_place(state: &State, span: &Range<usize>) -> Outcome<Place> {
    let place = state.here().filter(|it| state.sections[it.section].section.kind != SHT_NOBITS);
    place.ok_or_else(|| {
        SyntaxError::new(span.clone(), "this section cannot hold a kernel's settings")
    })
}

pub(super) fn descriptor(state: &mut State, tokens: &mut Tokens, body: Statements) -> Outcome {
    let span = tokens.span();
    let code = state.symbol(tokens)?;
    expect_end(tokens)?;
    let (mut given, mut terms) = (Vec::new(), Vec::new());
    let is_sound = each_line(state, body, &mut |state, tokens| {
        let field = setting(state, tokens, &given)?;
        let (term, formula, span) = state.expression(tokens)?;
        given.push((field, formula, state.in_text(span)));
        terms.push((field.name, term));
        Ok(())
    });
    if !is_sound {
        return Ok(());
    }
    for name in ["next_free_vgpr", "next_free_sgpr", "accum_offset"] {
        if field(&state.encoder.target, name).is_some() && terms.iter().all(|it| it.0 != name) {
            return Err(SyntaxError::new(span, format!("this kernel needs `.amdhsa_{name}`")));
        }
    }
    let place = stored_place(state, &span)?;
    let kernel = Kernel { place, given, span: state.in_text(span.clone()) };
    let name = format!("{}.kd", state.symbols.entries[code].name);
    let own = state.symbols.id(&name, kernel.span.clone());
    state.check_undefined(own, span.clone())?;
    state.repeat(&[0; SIZE], 1, span.clone())?;
    state.symbols.assign(own, Meaning::Label(place), kernel.span.clone());

    let entry = &mut state.symbols.entries[code];
    let (binding, visibility) = (entry.binding, entry.visibility);
    let is_defined = !matches!(entry.meaning, Meaning::Undefined);
    // A descriptor reaches its kernel by a distance that the linker must be able to fix.
    entry.visibility = if visibility == STV_DEFAULT { STV_PROTECTED } else { visibility };
    entry.is_used = true;
    let entry = &mut state.symbols.entries[own];
    entry.binding = binding.or((!is_defined).then_some(STB_GLOBAL));
    (entry.kind, entry.visibility) = (STT_OBJECT, visibility);
    entry.size = Some(vec![Step::Number(SIZE as i64)]);
    let at = Place { offset: place.offset + ENTRY_OFFSET, ..place };
    let distance = vec![
        Step::Symbol(code, Specifier::Rel64),
        Step::Symbol(own, Specifier::None),
        Step::Binary(Operator::MINUS),
    ];
    state.add_fixup(Some(at), FixupKind::Data { size: 8 }, distance, span);

    if state.echo.is_some() {
        echo(state, &state.name_of(code), &kernel, &terms);
    }
    state.kernels.push(kernel);
    Ok(())
}

fn setting(
    state: &State,
    tokens: &mut Tokens,
    given: &[(&Field, Formula, Range<usize>)],
) -> Outcome<&'static Field> {
    let span = tokens.span();
    let written = tokens.name("an `.amdhsa_` directive")?;
    let name = written.strip_prefix(".amdhsa_").unwrap_or("");
    let message = match field(&state.encoder.target, name) {
        Some(field) if given.iter().all(|it| it.0.name != name) => return Ok(field),
        Some(_) => format!("`{written}` is given twice"),
        None if FIELDS.iter().any(|it| it.name == name) => {
            format!("{} has no `{written}`", state.identity.gpu)
        }
        None => format!("`{written}` is no setting of a kernel"),
    };
    Err(SyntaxError::new(span, message))
}

/// The value of a setting that is not given.
fn usual(state: &State, name: &str, value_of: &dyn Fn(&str) -> u64) -> u64 {
    let target = &state.encoder.target;
    match name {
        "user_sgpr_count" => USER_SGPRS.iter().map(|(name, size)| size * value_of(name)).sum(),
        "float_denorm_mode_16_64" => 3,
        "system_sgpr_workgroup_id_x"
        | "reserve_vcc"
        | "reserve_flat_scratch"
        | "dx10_clamp"
        | "ieee_mode"
        | "memory_ordered"
        | "forward_progress" => 1,
        "wavefront_size32" => target.is_wave32().into(),
        "reserve_xnack_mask" => state.identity.xnack.may_be_on().into(),
        "tg_split" => target.has(feature::TGSPLIT).into(),
        "workgroup_processor_mode" => (!target.has(feature::CUMODE)).into(),
        _ => 0,
    }
}

/// Every setting of the GPU, with a term as it was written if it has no value yet.
fn echo(state: &mut State, name: &str, kernel: &Kernel, terms: &[(&str, Term)]) {
    let known = |state: &State, name: &str| {
        let given = kernel.given.iter().find(|it| it.0.name == name)?;
        state.symbols.number(&given.1).ok()
    };
    state.say(format_args!("\t.amdhsa_kernel {name}"));
    let (target, version) = (state.encoder.target, state.identity.version);
    for field in FIELDS.iter().filter(|field| field.exists_on(&target)) {
        let term = match (field.name, terms.iter().find(|it| it.0 == field.name)) {
            ("uses_dynamic_stack", _) if version < 5 => continue,
            ("reserve_xnack_mask", _) if version > 5 || !target.has(feature::XNACK_SUPPORT) => {
                continue;
            }
            (name, Some((_, term))) => known(state, name).map_or(term.clone(), Term::Number),
            (name, None) => Term::Number(usual(state, name, &|name| {
                known(state, name).unwrap_or(0) as u32 as u64
            }) as i64),
        };
        state.say(format_args!("\t\t.amdhsa_{} {term}", field.name));
    }
    state.say(format_args!("\t.end_amdhsa_kernel\n"));
}

/// An error's span is in the text. `None` if a value waits for a symbol that only an object needs.
pub(super) fn descriptor_bytes(state: &State, kernel: &Kernel) -> Outcome<Option<[u8; SIZE]>> {
    let mut values = Vec::new();
    for (field, formula, span) in &kernel.given {
        let most = match field.name {
            "next_free_vgpr" | "next_free_sgpr" | "accum_offset" => 1024,
            _ => field.most().max(1),
        };
        match state.symbols.number(formula) {
            Ok(value) if value as u64 <= most => values.push((field.name, value as u64)),
            Ok(value) => {
                return Err(SyntaxError::new(
                    span.clone(),
                    format!("{value} is not within 0 and {most}"),
                ));
            }
            Err(Fault::Waits(_)) if state.echo.is_some() => return Ok(None),
            Err(fault) => return Err(SyntaxError::new(span.clone(), state.symbols.explain(fault))),
        }
    }
    let given = |name: &str| values.iter().find(|it| it.0 == name).map(|it| it.1);
    let default = |name: &str| usual(state, name, &|name| given(name).unwrap_or(0));
    let value = |name: &str| given(name).unwrap_or_else(|| default(name));
    let target = &state.encoder.target;
    let mut bytes = [0; SIZE];
    for field in FIELDS.iter().filter(|field| field.exists_on(target)) {
        deposit(&mut bytes, field.at, field.bits, value(field.name));
    }
    pack_registers(state, &mut bytes, &value, &default).map_err(|(name, message)| {
        let place = kernel.given.iter().find(|it| it.0.name == name);
        SyntaxError::new(place.map_or(&kernel.span, |it| &it.2).clone(), message)
    })?;
    Ok(Some(bytes))
}

/// Checks the settings against each other. An error names the one that is at fault.
fn pack_registers(
    state: &State,
    bytes: &mut [u8],
    value: &dyn Fn(&str) -> u64,
    default: &dyn Fn(&str) -> u64,
) -> Result<(), (&'static str, String)> {
    let (target, gpu) = (&state.encoder.target, state.identity.gpu);
    let at_most = |name, most: u64, reason: &str| match value(name) <= most {
        true => Ok(()),
        false => Err((name, format!("`.amdhsa_{name}` may be at most {most} {reason}"))),
    };
    for name in ["wavefront_size32", "reserve_xnack_mask"] {
        if value(name) != default(name) {
            return Err((
                name,
                format!("`.amdhsa_{name}` must be {} for this target", default(name)),
            ));
        }
    }
    let implied = default("user_sgpr_count");
    if value("user_sgpr_count") < implied {
        return Err((
            "user_sgpr_count",
            format!("the user SGPRs that are turned on are {implied}"),
        ));
    }
    at_most("user_sgpr_count", 31, "in a descriptor")?;
    if value("kernarg_size") > 0 && value("user_sgpr_kernarg_preload_length") > 0 {
        let room =
            (value("kernarg_size") / 4).saturating_sub(value("user_sgpr_kernarg_preload_offset"));
        at_most("user_sgpr_kernarg_preload_length", room, "for these arguments")?;
    }

    let on_gpu = format!("on {gpu}");
    at_most("next_free_vgpr", 64 * u64::from(target.vgpr_block()), &on_gpu)?;
    let is_set = |name| value(name) != 0;
    let extra = target.extra_sgprs(
        is_set("reserve_vcc"),
        is_set("reserve_flat_scratch"),
        is_set("reserve_xnack_mask"),
    );
    if target.generation() < Generation::Gfx10 {
        let most =
            target.addressable_sgprs() - if target.addresses_extra_sgprs() { extra } else { 0 };
        at_most("next_free_sgpr", most.into(), &on_gpu)?;
    }
    let vgprs = value("next_free_vgpr").max(1) as u32;
    let sgprs = match target.has(feature::SGPR_INIT_BUG) {
        true => target.addressable_sgprs(),
        false => (value("next_free_sgpr") as u32 + extra).max(1),
    };
    let blocks = target.register_blocks(vgprs, sgprs);
    deposit(bytes, RSRC1, 10, blocks.into());
    let shared = if target.is_wave32() { 0 } else { (63 - u64::from(blocks & 63)) / 2 };
    at_most("shared_vgpr_count", shared, "with this wave size and these VGPRs")?;
    if target.has(feature::GFX90A_INSTS) {
        let first = value("accum_offset");
        if first == 0 || !first.is_multiple_of(4) {
            return Err((
                "accum_offset",
                "`.amdhsa_accum_offset` must be 4, 8, 12 or so on".into(),
            ));
        }
        at_most("accum_offset", vgprs.next_multiple_of(4).min(256).into(), "with these VGPRs")?;
        set_first_agpr(bytes, first as u32);
    }
    Ok(())
}

pub(super) fn code_header(state: &mut State, tokens: &mut Tokens, body: Statements) -> Outcome {
    expect_end(tokens)?;
    let span = tokens.span_from(0);
    let (place, mut header) = (stored_place(state, &span)?, code_header::usual(&state.identity));
    let mut open = Vec::new();
    state.say(format_args!("\t.amd_kernel_code_t"));
    each_line(state, body, &mut |state, tokens| {
        let at = tokens.span();
        let name = tokens.name("the name of a field")?;
        let field = code_header::field(name);
        let field = field.ok_or_else(|| {
            SyntaxError::new(at, format!("`{name}` is no field of `amd_kernel_code_t`"))
        })?;
        tokens.expect("=")?;
        let (term, formula, span) = state.expression(tokens)?;
        state.say(format_args!("\t\t{name} = {term}"));
        match term.number() {
            Some(value) if value as u64 > low_bits(field.bits) && value != -1 => {
                return Err(SyntaxError::new(
                    span,
                    format!("{value} does not fit in {} bits", field.bits),
                ));
            }
            Some(value) => field.set(&mut header, value as u64),
            None => open.push(Fixup {
                place,
                kind: FixupKind::HeaderField(field),
                formula,
                span: state.in_text(span),
            }),
        }
        Ok(())
    });
    state.say(format_args!("\t.end_amd_kernel_code_t\n"));
    state.repeat(&header, 1, span.clone())?;
    state.fixups.extend(open);
    state.note_placed(Some(place), span, false);
    Ok(())
}
