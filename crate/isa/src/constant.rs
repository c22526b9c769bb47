//! The codes of constants in a source's field.

use crate::{Generation, Target, ValueType, feature};

/// The code of a source that is the word after the instruction.
pub const LITERAL: u64 = 255;
/// The code of 0.5, the first inline float.
pub const FIRST_FLOAT: u64 = 240;
/// The code of 1/2π, which gfx6 and gfx7 lack.
pub const INVERSE_TWO_PI: u64 = 248;

/// 0.5, 1, 2, 4 and 1/2π. The first four have a negative twin.
fn float_bits(ty: ValueType) -> ([u64; 5], u32) {
    use ValueType::*;
    match ty {
        F16 | V2F16 | V2F16Splat => ([0x3800, 0x3c00, 0x4000, 0x4400, 0x3118], 15),
        Bf16 | V2Bf16 => ([0x3f00, 0x3f80, 0x4000, 0x4080, 0x3e22], 15),
        I64 | F64 => {
            ([0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52, 0x3fc4_5f30_6dc9_c882], 63)
        }
        _ => ([0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983], 31),
    }
}

impl Target {
    /// From gfx11 on, the hardware puts such an operand's inline float in both halves.
    fn repeats_constant(&self, ty: ValueType) -> bool {
        ty == ValueType::V2F16Splat && self.generation() >= Generation::Gfx11
    }

    /// The value that the code of an inline constant stands for.
    pub fn inline_value(&self, ty: ValueType, code: u64) -> Option<i64> {
        let (floats, sign) = float_bits(ty);
        match code {
            128..=192 => Some(code as i64 - 128),
            193..=208 => Some(192 - code as i64),
            INVERSE_TWO_PI if !self.has(feature::INV_2PI_INLINE_IMM) => None,
            FIRST_FLOAT..=INVERSE_TWO_PI => {
                let nth = code - FIRST_FLOAT;
                let bits = (floats[nth as usize / 2] | (nth & 1) << sign) as i64;
                Some(if self.repeats_constant(ty) { bits << 16 | bits } else { bits })
            }
            _ => None,
        }
    }

    /// The code of an inline constant, or [`LITERAL`].
    pub fn constant_code(&self, ty: ValueType, value: i64) -> u64 {
        use ValueType::*;
        let (integer, bits) = match ty {
            V2F16NoInline => return LITERAL,
            I64 | F64 => (value, value as u64),
            F16 | Bf16 => (i64::from(value as i16), u64::from(value as u16)),
            _ if self.repeats_constant(ty) => {
                let is_splat = value as u16 == (value >> 16) as u16;
                (i64::from(value as i32), if is_splat { u64::from(value as u16) } else { 0 })
            }
            _ => (i64::from(value as i32), u64::from(value as u32)),
        };
        let (floats, sign) = float_bits(ty);
        let always_has_inverse = matches!(ty, Bf16 | V2Bf16 | V2F16 | V2F16Splat | V2I16);
        let has_inverse = always_has_inverse || self.has(feature::INV_2PI_INLINE_IMM);
        match integer {
            0..=64 => 128 + integer as u64,
            -16..0 => (192 - integer) as u64,
            _ if has_inverse && bits == floats[4] => INVERSE_TWO_PI,
            _ => (floats[..4].iter().position(|&float| float == bits & !(1 << sign)))
                .map_or(LITERAL, |nth| FIRST_FLOAT + 2 * nth as u64 + (bits >> sign)),
        }
    }
}
