//! Prints a memory operand.

use std::fmt::Write;

use super::{write_frame_index, write_offset};
use crate::{AtomicOrdering, Function, MemFlags, MemOperand, Pointer};

pub fn write_memory(f: &Function, access: &MemOperand, out: &mut String) {
    out.push('(');
    for flag in access.flags.iter() {
        out.extend([MemFlags::KEYWORDS[flag.bits().trailing_zeros() as usize], " "]);
    }
    if let Some(scope) = access.scope {
        out.extend(["syncscope(\"", f.text(scope), "\") "]);
    }
    for ordering in [access.ordering, access.failure_ordering] {
        out.extend(
            AtomicOrdering::NAMED
                .iter()
                .filter(|named| named.0 == ordering)
                .flat_map(|named| [named.1, " "]),
        );
    }
    let _ = match access.ty {
        Some(ty) => write!(out, "({ty})"),
        None => write!(out, "unknown-size"),
    };
    if access.pointer != Pointer::Unknown || access.offset != 0 {
        out.extend([" ", access.preposition(), " "]);
        match access.pointer {
            Pointer::Unknown => out.push_str("unknown-address"),
            Pointer::Value(text) | Pointer::Special(text) => out.push_str(f.text(text)),
            Pointer::Frame(object) => write_frame_index(f, object, out),
        }
        write_offset(access.offset, out);
    }
    if access.bytes().is_none_or(|bytes| bytes != 0 && bytes != access.align()) {
        let _ = write!(out, ", align {}", access.align());
    }
    if access.align() != access.base_align {
        let _ = write!(out, ", basealign {}", access.base_align);
    }
    out.extend(access.metadata.map(|text| f.text(text)));
    if access.address_space != 0 {
        let _ = write!(out, ", addrspace {}", access.address_space);
    }
    out.push(')');
}
