//! Reads decimal floats. The standard parser's tables would be 2% of the wasm's download.

/// As `str::parse`, but digits after the 36th only break ties.
pub fn parse_float(text: &str) -> Option<f64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let magnitude = match unsigned.to_ascii_lowercase().as_str() {
        "inf" | "infinity" => f64::INFINITY,
        "nan" => f64::NAN,
        lower => {
            let (digits, power) = lower.split_once('e').unwrap_or((lower, "0"));
            let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
            let mut power = i64::from(power.parse::<i32>().ok()?) - fraction.len() as i64;
            let (mut number, mut is_inexact) = (None, false);
            for digit in whole.chars().chain(fraction.chars()) {
                let (digit, so_far) = (digit.to_digit(10)?, number.get_or_insert(0u128));
                if *so_far < 10u128.pow(36) {
                    *so_far = *so_far * 10 + u128::from(digit);
                } else {
                    (power, is_inexact) = (power + 1, is_inexact || digit != 0);
                }
            }
            scale(number? | u128::from(is_inexact), power.clamp(-400, 400))
        }
    };
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// The double nearest to `number` times ten to the `power`. Whatever is cut off on the way sets
/// the lowest bit, so that it is not taken for a tie.
fn scale(mut number: u128, power: i64) -> f64 {
    if number == 0 {
        return 0.0;
    }
    let mut exponent = 0;
    let mut align = |number: u128, zeros: u32| {
        let top = number << number.leading_zeros();
        exponent += i64::from(zeros) - i64::from(number.leading_zeros());
        top >> zeros | u128::from(top.trailing_zeros() < zeros)
    };
    for _ in 0..power.abs() {
        let aligned = align(number, 4);
        number =
            if power > 0 { aligned * 10 } else { (aligned / 10) | u128::from(aligned % 10 != 0) };
    }
    number = align(number, 4);
    // The top bit is now bit 123. A denormal keeps fewer than 53.
    let biased = exponent + 123 + 1023;
    let dropped = (71 + (1 - biased).max(0)).min(126);
    let (kept, rest, half) = (number >> dropped, number % (1 << dropped), 1 << (dropped - 1));
    let rounded = kept as u64 + u64::from(rest > half || rest == half && kept % 2 == 1);
    let bits = ((biased.clamp(1, 2047) as u64 - 1) << 52) + rounded;
    f64::from_bits(bits.min(f64::INFINITY.to_bits()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_standard_parser() {
        let edges = "0 -0.0 +1 .5 5. 1E3 inf -Infinity 9007199254740993 9007199254740995 1e400 1e-400 \
            2.4703282292062327e-324 2.4703282292062328e-324 1.7976931348623159e308 \
            9007199254740993.0000000000000000000000000000001 . e5 1e 1.2.3 --1 0x1 é";
        let random = (1..20_000u64).flat_map(|n| {
            let value = f64::from_bits(n.wrapping_mul(0x9e37_79b9_7f4a_7c15) & !(1 << 52));
            [format!("{value:e}"), format!("{value:.5e}"), format!("{value:.3}")]
        });
        for text in edges.split(' ').chain([""]).map(String::from).chain(random) {
            let expected = text.parse().ok().map(f64::to_bits);
            assert_eq!(super::parse_float(&text).map(f64::to_bits), expected, "{text}");
        }
    }
}
