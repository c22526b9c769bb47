//! What a module as a whole is built for.

use wavemir_isa::{Os, Target, feature};
use wavemir_mc::{Encoder, Identity, NEWEST_VERSION, Setting};
use wavemir_mir::ir::IrModule;
use wavemir_mir::{Code, Diagnostic, Function, Place};

/// A function that does not care runs under the choice of any that does.
pub(crate) fn shared(functions: &[Function], setting_of: fn(&Target) -> Setting) -> Setting {
    let mut all = functions.iter().map(|function| setting_of(&function.target));
    all.find(|&setting| setting != Setting::Any).unwrap_or(Setting::Any)
}

pub(crate) fn code_object_version(ir: &IrModule) -> u64 {
    let stated = ir.flag("amdhsa_code_object_version").and_then(|value| value.unsigned());
    stated.map_or(NEWEST_VERSION, |hundreds| hundreds / 100)
}

/// `encoder` is that of the first function.
pub(crate) fn of(functions: &[Function], encoder: &Encoder) -> Identity {
    let ir = &functions[0].ir_module;
    let mut identity = Identity::new(encoder, ir.triple.as_deref());
    identity.xnack = shared(functions, Setting::xnack);
    identity.sram_ecc = shared(functions, Setting::sram_ecc);
    identity.version = code_object_version(ir);
    identity
}

/// Whether the function can be part of a file that is labelled so.
pub(crate) fn admits(
    identity: &Identity,
    function: &Function,
    encoder: &Encoder,
) -> Result<(), Diagnostic> {
    let refuse = |message| Err(Diagnostic::error(Code::TargetId, Place::Whole, message));
    let (name, target, gpu) = (&function.name, &function.target, encoder.gpu.name);
    if gpu != identity.gpu {
        return refuse(format!(
            "`{name}` is for {gpu}, and the first function for {}",
            identity.gpu
        ));
    }
    for (module, own, feature) in [
        (identity.xnack, Setting::xnack(target), feature::XNACK),
        (identity.sram_ecc, Setting::sram_ecc(target), feature::SRAMECC),
    ] {
        if ![Setting::Any, module].contains(&own) {
            return refuse(format!("`{name}` and an earlier function disagree on `{feature}`"));
        }
    }
    let version = identity.version;
    if target.os() == Os::AmdHsa && !(4..=NEWEST_VERSION).contains(&version) {
        return refuse(format!("code object version {version} is not 4, 5 or 6"));
    }
    if target.has(feature::REQUIRES_COV6) && version < 6 {
        return refuse(format!("{gpu} needs code object version 6, not {version}"));
    }
    Ok(())
}
