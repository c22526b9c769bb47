//! The bits of a source's modifiers.

pub(crate) const NEG: i64 = 1;
pub(crate) const ABS: i64 = 1 << 1;
pub(crate) const OP_SEL: i64 = 1 << 2;
pub(crate) const OP_SEL_HI: i64 = 1 << 3;
pub(crate) const SEXT: i64 = 1 << 4;
