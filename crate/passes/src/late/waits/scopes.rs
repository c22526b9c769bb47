//! Alias scopes, which let a read of LDS pass a pending load into another part of it.

use wavemir_mir::{Function, InstId, MemOperand, address_space};

/// The node after `key` in the access's metadata, such as `!4`.
fn node<'a>(f: &'a Function, access: &MemOperand, key: &str) -> Option<&'a str> {
    f.text(access.metadata?)
        .split(", ")
        .find_map(|entry| entry.strip_prefix(key)?.strip_prefix(' '))
}

pub fn has_alias_info(f: &Function, access: &MemOperand) -> bool {
    ["!tbaa", "!alias.scope", "!noalias"].into_iter().any(|key| node(f, access, key).is_some())
}

/// The metadata of the instruction's write to LDS, if that has a scope.
pub fn of_lds_store(f: &Function, id: InstId) -> Option<&str> {
    let store = f[id]
        .memory
        .iter()
        .find(|access| access.is_store() && access.address_space == address_space::LOCAL)?;
    node(f, store, "!alias.scope").and(store.metadata).map(|metadata| f.text(metadata))
}

/// The operands of a node of the IR module.
fn operands<'a>(f: &'a Function, node: &'a str) -> impl Iterator<Item = &'a str> + Clone {
    let definition = f
        .ir_module
        .text
        .lines()
        .rev()
        .find_map(|line| line.trim().strip_prefix(node)?.strip_prefix(" = "));
    let inside = definition
        .and_then(|text| text.split_once('{'))
        .map_or("", |(_, rest)| rest.trim_end_matches('}'));
    inside.split(", ").filter(|operand| !operand.is_empty())
}

/// Whether, in some domain, `other` promises not to alias any scope that `access` is in.
fn is_excluded(f: &Function, access: &MemOperand, other: &MemOperand) -> bool {
    let Some((scopes, excluded)) = node(f, access, "!alias.scope").zip(node(f, other, "!noalias"))
    else {
        return false;
    };
    let (scopes, excluded) = (operands(f, scopes), operands(f, excluded));
    let domain = |scope| operands(f, scope).nth(1);
    scopes.clone().any(|first| {
        let mut neighbours = scopes.clone().filter(|&scope| domain(scope) == domain(first));
        neighbours.all(|scope| excluded.clone().any(|promised| promised == scope))
    })
}

pub fn may_alias(f: &Function, id: InstId, dma: InstId) -> bool {
    let mut stores = f[dma].memory.iter().filter(|access| access.is_store());
    stores.any(|store| {
        f[id]
            .memory
            .iter()
            .any(|access| !is_excluded(f, access, store) && !is_excluded(f, store, access))
    })
}
