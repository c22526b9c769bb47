//! The rules with integer sources. Sources arrive extended to 64 bits as their type says, and
//! results of up to 32 bits leave exact, so that clamping and carries need no rules of their own.

use wavemir_isa::Operation::{self, *};

use super::Flow::{All, Bits, Carry, Copy};
use super::{Context, Rule, Ty, rule};
use crate::value::{ones, sign_extend};

pub(super) const MOVE: Rule = rule("s", Copy, |_, a, _, _| a);

pub(super) const TRUTH_TABLE: Rule = rule("sss", Bits, |x, a, b, c| {
    let row = |number: u8| u64::from(x.constant >> number & 1).wrapping_neg();
    let select = |by: u64, clear: u64, set: u64| clear & !by | set & by;
    let by_c = |first| select(c, row(first), row(first + 1));
    select(a, select(b, by_c(0), by_c(2)), select(b, by_c(4), by_c(6)))
});

pub(super) const COMPARE: Rule = common!("ss", All, |x, a, b, _| {
    u64::from(x.constant >> (u8::from(a == b) + 2 * u8::from(less(x, b, a))) & 1)
});

/// The scalar unit takes a field's start and width in one source.
pub(super) const SCALAR_EXTRACT: Rule = rule("sc", Bits, |x, a, c, _| {
    extract(x, a, c & u64::from(x.source.width() - 1), c >> 16 & 127)
});

#[rustfmt::skip]
pub(super) fn find(operation: Operation) -> Option<Rule> {
    Some(match operation {
        Mov | Movk | AccvgprMov | AccvgprRead | AccvgprWrite | Readfirstlane | InverseBallot => MOVE,
        Bitop3 => TRUTH_TABLE,
        Sext => rule("s", Bits, |_, a, _, _| a),
        Cndmask => common!("ssm", Bits, |_, a, b, c| if c != 0 { b } else { a }),
        Cselect | Cmov | Cmovk | SetInactive => rule("ssm", Bits, |_, a, b, c| if c != 0 { a } else { b }),

        Not => rule("s", Bits, |_, a, _, _| !a),
        And => common!("ss", Bits, |_, a, b, _| a & b),
        Or => common!("ss", Bits, |_, a, b, _| a | b),
        Xor => common!("ss", Bits, |_, a, b, _| a ^ b),
        Nand => rule("ss", Bits, |_, a, b, _| !(a & b)),
        Nor => rule("ss", Bits, |_, a, b, _| !(a | b)),
        Xnor => rule("ss", Bits, |_, a, b, _| !(a ^ b)),
        Andn1 => rule("ss", Bits, |_, a, b, _| !a & b),
        Andn2 => rule("ss", Bits, |_, a, b, _| a & !b),
        Orn1 => rule("ss", Bits, |_, a, b, _| !a | b),
        Orn2 => rule("ss", Bits, |_, a, b, _| a | !b),
        Or3 => rule("sss", Bits, |_, a, b, c| a | b | c),
        Xor3 => rule("sss", Bits, |_, a, b, c| a ^ b ^ c),
        AndOr => rule("sss", Bits, |_, a, b, c| a & b | c),
        Bfi => rule("sss", Bits, |_, a, b, c| a & b | !a & c),

        Lshl => common!("sn", Bits, |_, a, n, _| a << (n & 63)),
        Lshr => common!("sn", Bits, |_, a, n, _| a >> (n & 63)),
        Ashr => common!("sn", Bits, |_, a, n, _| (a as i64 >> (n & 63)) as u64),
        LshlOr => rule("sns", Bits, |_, a, n, c| a << (n & 63) | c),
        Alignbit => rule("ssn", Bits, |_, a, b, n| (a << 32 | b) >> (n & 31)),
        Alignbyte => rule("ssn", Bits, |_, a, b, n| (a << 32 | b) >> (8 * (n & 3))),
        Bfe => rule("snn", Bits, extract),
        Bfm => rule("nn", All, |_, width, from, _| ones(width as u32) << (from & 63)),
        Bfrev | Brev => rule("s", Bits, |x, a, _, _| a.reverse_bits() >> (64 - x.source.width())),
        Bitset0 => rule("nd", Bits, |_, n, b, _| b & !(1 << (n & 63))),
        Bitset1 => rule("nd", Bits, |_, n, b, _| b | 1 << (n & 63)),
        Bitreplicate => rule("s", Bits, |_, a, _, _| (0..32).fold(0, |out, i| out | ((a >> i & 1) * 3) << (2 * i))),
        Perm => rule("ssc", Bits, |_, a, b, c| permute_bytes(a << 32 | b, c)),
        PackLl => rule("LL", Bits, pack),
        PackLh => rule("LH", Bits, pack),
        PackHl => rule("HL", Bits, pack),
        PackHh => rule("HH", Bits, pack),
        Wqm => rule("s", Bits, |_, a, _, _| any_in_quad(a) * 15),
        Quadmask => rule("s", Bits, |_, a, _, _| (0..16).fold(0, |out, i| out | (any_in_quad(a) >> (4 * i) & 1) << i)),

        Bcnt => rule("sd", All, |_, a, b, _| u64::from(a.count_ones()) + b),
        Bcnt0 => rule("s", All, |x, a, _, _| (x.source.width() - a.count_ones()).into()),
        Bcnt1 => rule("s", All, |_, a, _, _| a.count_ones().into()),
        MbcntLo => rule("sdl", All, |_, a, b, lane| u64::from((a & ones(lane as u32)).count_ones()) + b),
        MbcntHi => rule("sdl", All, |_, a, b, lane| u64::from((a << 32 & ones(lane as u32)).count_ones()) + b),
        Ff0 => rule("s", All, |x, a, _, _| lowest_set(!a & ones(x.source.width()))),
        Ff1 | Ffbl => rule("s", All, |_, a, _, _| lowest_set(a)),
        Flbit | Ffbh => rule("s", All, |x, a, _, _| {
            let differing = if signed(x) && (a as i64) < 0 { !a } else { a };
            lowest_set(differing.reverse_bits() >> (64 - x.source.width()))
        }),

        Add | Addk | Uaddo => common!("ss", Carry, |_, a, b, _| a.wrapping_add(b)),
        Sub | Usubo => common!("ss", Carry, |_, a, b, _| a.wrapping_sub(b)),
        Addc => common!("ssm", Carry, |_, a, b, c| a.wrapping_add(b).wrapping_add(c)),
        Subb => rule("ssm", Carry, |_, a, b, c| a.wrapping_sub(b).wrapping_sub(c)),
        Add3 => rule("sss", Carry, |_, a, b, c| a.wrapping_add(b).wrapping_add(c)),
        Xad => rule("sss", Carry, |_, a, b, c| (a ^ b).wrapping_add(c)),
        AddLshl => rule("ssn", Carry, |_, a, b, n| a.wrapping_add(b) << (n & 63)),
        LshlAdd => rule("sns", Carry, |_, a, n, c| (a << (n & 63)).wrapping_add(c)),
        Lshl1Add => rule("ss", Carry, |_, a, b, _| (a << 1).wrapping_add(b)),
        Lshl2Add => rule("ss", Carry, |_, a, b, _| (a << 2).wrapping_add(b)),
        Lshl3Add => rule("ss", Carry, |_, a, b, _| (a << 3).wrapping_add(b)),
        Lshl4Add => rule("ss", Carry, |_, a, b, _| (a << 4).wrapping_add(b)),
        Mul | Mulk | MulLo => common!("ss", Carry, |_, a, b, _| a.wrapping_mul(b)),
        MulHi => rule("ss", All, |_, a, b, _| a.wrapping_mul(b) >> 32),
        Mad => common!("ssd", Carry, |_, a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        Abs => rule("s", All, |_, a, _, _| (a as i64).unsigned_abs()),
        Absdiff => rule("ss", All, |_, a, b, _| (a.wrapping_sub(b) as i32).unsigned_abs().into()),

        Cmp => COMPARE,
        Bitcmp0 => rule("sn", Bits, |_, a, n, _| !a >> (n & 63) & 1),
        Bitcmp1 => rule("sn", Bits, |_, a, n, _| a >> (n & 63) & 1),
        Min => rule("ss", All, |x, a, b, _| min(x, a, b)),
        Max => rule("ss", All, |x, a, b, _| max(x, a, b)),
        Min3 => rule("sss", All, |x, a, b, c| min(x, min(x, a, b), c)),
        Max3 => rule("sss", All, |x, a, b, c| max(x, max(x, a, b), c)),
        Minmax => rule("sss", All, |x, a, b, c| max(x, min(x, a, b), c)),
        Maxmin => rule("sss", All, |x, a, b, c| min(x, max(x, a, b), c)),
        Med3 => rule("sss", All, |x, a, b, c| max(x, min(x, a, b), min(x, max(x, a, b), c))),

        Sad => rule("wwu", All, |x, a, b, c| sum(x, a, b, u64::abs_diff) + c),
        SadHi => rule("wwu", All, |x, a, b, c| (sum(x, a, b, u64::abs_diff) << 16) + c),
        Msad => rule("wwu", All, |x, a, b, c| sum(x, a, b, masked_difference) + c),
        QsadPk => rule("WwW", All, |x, a, b, c| sliding_sums(x, a, b, c, u64::abs_diff)),
        MqsadPk => rule("WwW", All, |x, a, b, c| sliding_sums(x, a, b, c, masked_difference)),
        Dot2 | Dot2c | Dot4 | Dot4c | Dot8 | Dot8c => rule("wwd", All, |x, a, b, c| sum(x, a, b, u64::wrapping_mul).wrapping_add(c)),
        Lerp => rule("www", All, |_, a, b, c| (0..32).step_by(8).fold(0, |out, at| {
            out | (((a >> at & 255) + (b >> at & 255) + (c >> at & 1)) / 2) << at
        })),

        Cvt => rule("s", All, convert),
        CvtUbyte0 => rule("0", All, convert),
        CvtUbyte1 => rule("1", All, convert),
        CvtUbyte2 => rule("2", All, convert),
        CvtUbyte3 => rule("3", All, convert),
        CvtOff => rule("s", All, |_, a, _, _| (a as i64 as f64 / 16.0).to_bits()),
        CvtPk => rule("ss", All, |x, a, b, _| {
            let half = if signed(x) { Ty::Signed(16) } else { Ty::Unsigned(16) };
            pack(x, half.saturate(a), half.saturate(b), 0)
        }),
        SatPk => rule("w", All, |_, a, _, _| {
            let byte = |half: u64| Ty::Unsigned(8).saturate(sign_extend(half, 16));
            byte(a) | byte(a >> 16) << 8
        }),
        _ => return None,
    })
}

/// The rule for the flag or the mask that an operation also gives.
#[rustfmt::skip]
pub(super) fn second(operation: Operation) -> Option<Rule> {
    Some(match operation {
        Mad => rule("ssd", All, |x, a, b, c| match signed(x) {
            true => (i128::from(a.wrapping_mul(b) as i64) + i128::from(c as i64) < 0).into(),
            false => a.wrapping_mul(b).overflowing_add(c).1.into(),
        }),
        Min => rule("ss", All, |x, a, b, _| less(x, a, b).into()),
        Max => rule("ss", All, |x, a, b, _| less(x, b, a).into()),
        _ => return None,
    })
}

/// The operations that only atomics have. The first source is what memory holds.
#[rustfmt::skip]
pub(super) fn atomic(operation: Operation) -> Option<Rule> {
    Some(match operation {
        Swap | Wrxchg => rule("ss", Bits, |_, _, new, _| new),
        Cmpswap | Cmpstore => rule("sss", All, |_, old, new, expected| if old == expected { new } else { old }),
        Cmpst => rule("sss", All, |_, old, expected, new| if old == expected { new } else { old }),
        Rsub => rule("ss", Carry, |_, old, b, _| b.wrapping_sub(old)),
        Inc => rule("ss", All, |_, old, limit, _| if old >= limit { 0 } else { old + 1 }),
        Dec => rule("ss", All, |_, old, limit, _| if old == 0 || old > limit { limit } else { old - 1 }),
        Csub | SubClamp => rule("ss", All, |_, old, b, _| old.saturating_sub(b)),
        CondSub => rule("ss", All, |_, old, b, _| old.checked_sub(b).unwrap_or(old)),
        Wrap => rule("sss", All, |_, old, b, c| old.checked_sub(b).unwrap_or(old.wrapping_add(c))),
        Mskor => rule("sss", Bits, |_, old, clear, set| old & !clear | set),
        _ => return None,
    })
}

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
