//! The forms of a multiply-add: accumulating, with three sources, and with a constant.

use wavemir_isa::{Opcode, Target, feature, op};

/// The forms whose literal is the addend, or a factor.
#[derive(Clone, Copy, Debug)]
pub struct ConstantForms {
    pub added: Opcode,
    pub multiplied: Opcode,
}

fn by_half_registers<T>(target: &Target, [packed, real, fake]: [T; 3]) -> T {
    match (target.has(feature::TRUE16), target.uses_real_true16()) {
        (false, _) => packed,
        (true, true) => real,
        (true, false) => fake,
    }
}

/// The three-source form of a `MAC` or `FMAC`.
pub fn untied_form(target: &Target, opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        op::V_MAC_F16_e32 | op::V_MAC_F16_e64 => op::V_MAD_F16_e64,
        op::V_MAC_F32_e32 | op::V_MAC_F32_e64 => op::V_MAD_F32_e64,
        op::V_MAC_LEGACY_F32_e32 | op::V_MAC_LEGACY_F32_e64 => op::V_MAD_LEGACY_F32_e64,
        op::V_FMAC_LEGACY_F32_e32 | op::V_FMAC_LEGACY_F32_e64 => op::V_FMA_LEGACY_F32_e64,
        op::V_FMAC_F16_e32
        | op::V_FMAC_F16_e64
        | op::V_FMAC_F16_t16_e64
        | op::V_FMAC_F16_fake16_e64 => by_half_registers(
            target,
            [op::V_FMA_F16_gfx9_e64, op::V_FMA_F16_gfx9_t16_e64, op::V_FMA_F16_gfx9_fake16_e64],
        ),
        op::V_FMAC_F32_e32 | op::V_FMAC_F32_e64 => op::V_FMA_F32_e64,
        op::V_FMAC_F64_e32 | op::V_FMAC_F64_e64 => op::V_FMA_F64_e64,
        _ => return None,
    })
}

/// For a three-source form. The GPU may still lack their encodings.
pub fn constant_forms(target: &Target, opcode: Opcode) -> Option<ConstantForms> {
    let (added, multiplied) = match opcode {
        op::V_MAD_F16_e64 => (op::V_MADAK_F16, op::V_MADMK_F16),
        op::V_MAD_F32_e64 => (op::V_MADAK_F32, op::V_MADMK_F32),
        op::V_FMA_F16_e64 | op::V_FMA_F16_gfx9_e64 => (op::V_FMAAK_F16, op::V_FMAMK_F16),
        op::V_FMA_F16_gfx9_t16_e64 => (op::V_FMAAK_F16_t16, op::V_FMAMK_F16_t16),
        op::V_FMA_F16_gfx9_fake16_e64 => (op::V_FMAAK_F16_fake16, op::V_FMAMK_F16_fake16),
        op::V_FMA_F32_e64 => (op::V_FMAAK_F32, op::V_FMAMK_F32),
        op::V_FMA_F64_e64 if target.has(feature::GFX1250_INSTS) => {
            (op::V_FMAAK_F64, op::V_FMAMK_F64)
        }
        _ => return None,
    };
    Some(ConstantForms { added, multiplied })
}
