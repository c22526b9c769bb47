//! The rules with integer sources. Sources arrive extended to 64 bits as their type says, and
//! results of up to 32 bits leave exact, so that clamping and carries need no rules of their own.
//!
//! A name that starts with `S_` is for the scalar unit where it differs, and one that ends in
//! `.flag` gives the second result of the rule before it.

use super::Flow::{All, Bits, Carry, Copy};
use super::{Context, Rule, Ty, rule};
use crate::value::{ones, sign_extend};

pub(super) const MOVE: Rule = rule(
    "MOV MOVK ACCVGPR_MOV ACCVGPR_READ ACCVGPR_WRITE READFIRSTLANE INVERSE_BALLOT",
    "s",
    Copy,
    |_, a, _, _| a,
);

pub(super) const TRUTH_TABLE: Rule = rule("BITOP3", "sss", Bits, |x, a, b, c| {
    (0..8).filter(|row| x.constant >> row & 1 != 0).fold(0, |out, row| {
        let is = |value: u64, bit: u8| if row & bit != 0 { value } else { !value };
        out | is(a, 4) & is(b, 2) & is(c, 1)
    })
});

pub(super) const COMPARE: Rule = common!("CMP", "ss", All, |x, a, b, _| {
    u64::from(x.constant >> (u8::from(a == b) + 2 * u8::from(less(x, b, a))) & 1)
});

#[rustfmt::skip]
pub(super) static RULES: &[Rule] = &[
    MOVE,
    TRUTH_TABLE,
    rule("SEXT", "s", Bits, |_, a, _, _| a),
    common!("CNDMASK", "ssm", Bits, |_, a, b, c| if c != 0 { b } else { a }),
    rule("CSELECT CMOV CMOVK SET_INACTIVE", "ssm", Bits, |_, a, b, c| if c != 0 { a } else { b }),

    rule("NOT", "s", Bits, |_, a, _, _| !a),
    common!("AND", "ss", Bits, |_, a, b, _| a & b),
    common!("OR", "ss", Bits, |_, a, b, _| a | b),
    common!("XOR", "ss", Bits, |_, a, b, _| a ^ b),
    rule("NAND", "ss", Bits, |_, a, b, _| !(a & b)),
    rule("NOR", "ss", Bits, |_, a, b, _| !(a | b)),
    rule("XNOR", "ss", Bits, |_, a, b, _| !(a ^ b)),
    rule("ANDN1", "ss", Bits, |_, a, b, _| !a & b),
    rule("ANDN2", "ss", Bits, |_, a, b, _| a & !b),
    rule("ORN1", "ss", Bits, |_, a, b, _| !a | b),
    rule("ORN2", "ss", Bits, |_, a, b, _| a | !b),
    rule("OR3", "sss", Bits, |_, a, b, c| a | b | c),
    rule("XOR3", "sss", Bits, |_, a, b, c| a ^ b ^ c),
    rule("AND_OR", "sss", Bits, |_, a, b, c| a & b | c),
    rule("BFI", "sss", Bits, |_, a, b, c| a & b | !a & c),

    common!("LSHL", "sn", Bits, |_, a, n, _| a << (n & 63)),
    common!("LSHR", "sn", Bits, |_, a, n, _| a >> (n & 63)),
    common!("ASHR", "sn", Bits, |_, a, n, _| (a as i64 >> (n & 63)) as u64),
    rule("LSHL_OR", "sns", Bits, |_, a, n, c| a << (n & 63) | c),
    rule("ALIGNBIT", "ssn", Bits, |_, a, b, n| (a << 32 | b) >> (n & 31)),
    rule("ALIGNBYTE", "ssn", Bits, |_, a, b, n| (a << 32 | b) >> (8 * (n & 3))),
    rule("BFE", "snn", Bits, extract),
    rule("S_BFE", "sc", Bits, |x, a, c, _| extract(x, a, c & u64::from(x.source.width() - 1), c >> 16 & 127)),
    rule("BFM", "nn", All, |_, width, from, _| ones(width as u32) << (from & 63)),
    rule("BFREV BREV", "s", Bits, |x, a, _, _| a.reverse_bits() >> (64 - x.source.width())),
    rule("BITSET0", "nd", Bits, |_, n, b, _| b & !(1 << (n & 63))),
    rule("BITSET1", "nd", Bits, |_, n, b, _| b | 1 << (n & 63)),
    rule("BITREPLICATE", "s", Bits, |_, a, _, _| (0..32).fold(0, |out, i| out | ((a >> i & 1) * 3) << (2 * i))),
    rule("PERM", "ssc", Bits, |_, a, b, c| permute_bytes(a << 32 | b, c)),
    rule("PACK_LL", "LL", Bits, pack),
    rule("PACK_LH", "LH", Bits, pack),
    rule("PACK_HL", "HL", Bits, pack),
    rule("PACK_HH", "HH", Bits, pack),
    rule("WQM", "s", Bits, |_, a, _, _| any_in_quad(a) * 15),
    rule("QUADMASK", "s", Bits, |_, a, _, _| (0..16).fold(0, |out, i| out | (any_in_quad(a) >> (4 * i) & 1) << i)),

    rule("BCNT", "sd", All, |_, a, b, _| u64::from(a.count_ones()) + b),
    rule("BCNT0", "s", All, |x, a, _, _| (x.source.width() - a.count_ones()).into()),
    rule("BCNT1", "s", All, |_, a, _, _| a.count_ones().into()),
    rule("MBCNT_LO", "sdl", All, |_, a, b, lane| u64::from((a & ones(lane as u32)).count_ones()) + b),
    rule("MBCNT_HI", "sdl", All, |_, a, b, lane| u64::from((a << 32 & ones(lane as u32)).count_ones()) + b),
    rule("FF0", "s", All, |x, a, _, _| lowest_set(!a & ones(x.source.width()))),
    rule("FF1 FFBL", "s", All, |_, a, _, _| lowest_set(a)),
    rule("FLBIT FFBH", "s", All, |x, a, _, _| {
        let differing = if signed(x) && (a as i64) < 0 { !a } else { a };
        lowest_set(differing.reverse_bits() >> (64 - x.source.width()))
    }),

    common!("ADD ADDK UADDO", "ss", Carry, |_, a, b, _| a.wrapping_add(b)),
    common!("SUB USUBO", "ss", Carry, |_, a, b, _| a.wrapping_sub(b)),
    common!("ADDC", "ssm", Carry, |_, a, b, c| a.wrapping_add(b).wrapping_add(c)),
    rule("SUBB", "ssm", Carry, |_, a, b, c| a.wrapping_sub(b).wrapping_sub(c)),
    rule("ADD3", "sss", Carry, |_, a, b, c| a.wrapping_add(b).wrapping_add(c)),
    rule("XAD", "sss", Carry, |_, a, b, c| (a ^ b).wrapping_add(c)),
    rule("ADD_LSHL", "ssn", Carry, |_, a, b, n| a.wrapping_add(b) << (n & 63)),
    rule("LSHL_ADD", "sns", Carry, |_, a, n, c| (a << (n & 63)).wrapping_add(c)),
    rule("LSHL1_ADD", "ss", Carry, |_, a, b, _| (a << 1).wrapping_add(b)),
    rule("LSHL2_ADD", "ss", Carry, |_, a, b, _| (a << 2).wrapping_add(b)),
    rule("LSHL3_ADD", "ss", Carry, |_, a, b, _| (a << 3).wrapping_add(b)),
    rule("LSHL4_ADD", "ss", Carry, |_, a, b, _| (a << 4).wrapping_add(b)),
    common!("MUL MULK MUL_LO", "ss", Carry, |_, a, b, _| a.wrapping_mul(b)),
    rule("MUL_HI", "ss", All, |_, a, b, _| a.wrapping_mul(b) >> 32),
    common!("MAD", "ssd", Carry, |_, a, b, c| a.wrapping_mul(b).wrapping_add(c)),
    rule("MAD.flag", "ssd", All, |x, a, b, c| match signed(x) {
        true => (i128::from(a.wrapping_mul(b) as i64) + i128::from(c as i64) < 0).into(),
        false => a.wrapping_mul(b).overflowing_add(c).1.into(),
    }),
    rule("ABS", "s", All, |_, a, _, _| (a as i64).unsigned_abs()),
    rule("ABSDIFF", "ss", All, |_, a, b, _| (a.wrapping_sub(b) as i32).unsigned_abs().into()),

    COMPARE,
    rule("BITCMP0", "sn", Bits, |_, a, n, _| !a >> (n & 63) & 1),
    rule("BITCMP1", "sn", Bits, |_, a, n, _| a >> (n & 63) & 1),
    rule("MIN", "ss", All, |x, a, b, _| min(x, a, b)),
    rule("MIN.flag", "ss", All, |x, a, b, _| less(x, a, b).into()),
    rule("MAX", "ss", All, |x, a, b, _| max(x, a, b)),
    rule("MAX.flag", "ss", All, |x, a, b, _| less(x, b, a).into()),
    rule("MIN3", "sss", All, |x, a, b, c| min(x, min(x, a, b), c)),
    rule("MAX3", "sss", All, |x, a, b, c| max(x, max(x, a, b), c)),
    rule("MINMAX", "sss", All, |x, a, b, c| max(x, min(x, a, b), c)),
    rule("MAXMIN", "sss", All, |x, a, b, c| min(x, max(x, a, b), c)),
    rule("MED3", "sss", All, |x, a, b, c| max(x, min(x, a, b), min(x, max(x, a, b), c))),

    rule("SAD", "wwu", All, |x, a, b, c| sum(x, a, b, u64::abs_diff) + c),
    rule("SAD_HI", "wwu", All, |x, a, b, c| (sum(x, a, b, u64::abs_diff) << 16) + c),
    rule("MSAD", "wwu", All, |x, a, b, c| sum(x, a, b, masked_difference) + c),
    rule("QSAD_PK", "WwW", All, |x, a, b, c| sliding_sums(x, a, b, c, u64::abs_diff)),
    rule("MQSAD_PK", "WwW", All, |x, a, b, c| sliding_sums(x, a, b, c, masked_difference)),
    rule("DOT2 DOT2C DOT4 DOT4C DOT8 DOT8C", "wwd", All, |x, a, b, c| sum(x, a, b, u64::wrapping_mul).wrapping_add(c)),
    rule("LERP", "www", All, |_, a, b, c| (0..32).step_by(8).fold(0, |out, at| {
        out | (((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) / 2) << at
    })),

    rule("CVT", "s", All, convert),
    rule("CVT_UBYTE0", "0", All, convert),
    rule("CVT_UBYTE1", "1", All, convert),
    rule("CVT_UBYTE2", "2", All, convert),
    rule("CVT_UBYTE3", "3", All, convert),
    rule("CVT_OFF", "s", All, |_, a, _, _| (a as i64 as f64 / 16.0).to_bits()),
    rule("CVT_PK", "ss", All, |x, a, b, _| {
        let half = if signed(x) { Ty::Signed(16) } else { Ty::Unsigned(16) };
        pack(x, half.saturate(a), half.saturate(b), 0)
    }),
    rule("SAT_PK", "w", All, |_, a, _, _| {
        let byte = |half: u64| Ty::Unsigned(8).saturate(sign_extend(half, 16));
        byte(a) | byte(a >> 16) << 8
    }),

    // Atomics: the first source is what memory holds.
    rule("SWAP WRXCHG", "ss", Bits, |_, _, new, _| new),
    rule("CMPSWAP CMPSTORE", "sss", All, |_, old, new, expected| if old == expected { new } else { old }),
    rule("CMPST", "sss", All, |_, old, expected, new| if old == expected { new } else { old }),
    rule("RSUB", "ss", Carry, |_, old, b, _| b.wrapping_sub(old)),
    rule("INC", "ss", All, |_, old, limit, _| if old >= limit { 0 } else { old + 1 }),
    rule("DEC", "ss", All, |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
    rule("CSUB SUB_CLAMP", "ss", All, |_, old, b, _| old.saturating_sub(b)),
    rule("COND_SUB", "ss", All, |_, old, b, _| old.checked_sub(b).unwrap_or(old)),
    rule("WRAP", "sss", All, |_, old, b, c| old.checked_sub(b).unwrap_or(old.wrapping_add(c))),
    rule("MSKOR", "sss", Bits, |_, old, clear, set| old & !clear | set),
];

fn signed(context: &Context) -> bool {
    matches!(context.source, Ty::Signed(_))
}

fn less(context: &Context, a: u64, b: u64) -> bool {
    if signed(context) { (a as i64) < b as i64 } else { a < b }
}

fn min(context: &Context, a: u64, b: u64) -> u64 {
    if less(context, a, b) { a } else { b }
}

fn max(context: &Context, a: u64, b: u64) -> u64 {
    if less(context, a, b) { b } else { a }
}

pub(super) fn pack(_: &Context, low: u64, high: u64, _: u64) -> u64 {
    low & 0xffff | high << 16
}

fn convert(context: &Context, a: u64, _: u64, _: u64) -> u64 {
    if context.result.is_float() { (a as i64 as f64).to_bits() } else { a }
}

fn extract(context: &Context, a: u64, from: u64, width: u64) -> u64 {
    match signed(context) && width != 0 {
        true => sign_extend((a as i64 >> (from & 63)) as u64, width as u32),
        false => a >> (from & 63) & ones(width as u32),
    }
}

fn lowest_set(a: u64) -> u64 {
    if a == 0 { u64::MAX } else { a.trailing_zeros().into() }
}

/// The lowest bit of each group of four, set if any bit of the group is.
fn any_in_quad(a: u64) -> u64 {
    (a | a >> 1 | a >> 2 | a >> 3) & 0x1111_1111_1111_1111
}

fn permute_bytes(bytes: u64, selectors: u64) -> u64 {
    (0..32).step_by(8).fold(0, |out, at| {
        let byte = match selectors >> at & 255 {
            index @ 0..8 => bytes >> (8 * index) & 255,
            index @ 8..12 => (bytes >> (16 * (index - 8) + 15) & 1) * 255,
            12 => 0,
            _ => 255,
        };
        out | byte << at
    })
}

/// Combines the packed elements of two words pair by pair, and adds the results up.
/// Bits 0 and 1 of the constant make the elements of one word signed.
fn sum(context: &Context, a: u64, b: u64, combine: fn(u64, u64) -> u64) -> u64 {
    let width = context.source.width();
    let element = |word: u64, which: u8| match signed(context) || context.constant & which != 0 {
        true => sign_extend(word, width),
        false => word & ones(width),
    };
    let pairs = (0..32).step_by(width as usize);
    pairs.map(|at| combine(element(a >> at, 1), element(b >> at, 2))).fold(0, u64::wrapping_add)
}

fn masked_difference(a: u64, reference: u64) -> u64 {
    if reference == 0 { 0 } else { a.abs_diff(reference) }
}

fn sliding_sums(context: &Context, a: u64, b: u64, c: u64, combine: fn(u64, u64) -> u64) -> u64 {
    (0..4).fold(0, |out, i| {
        let total = sum(context, a >> (8 * i), b, combine).wrapping_add(c >> (16 * i));
        out | (total & 0xffff) << (16 * i)
    })
}
