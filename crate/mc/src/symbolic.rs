//! Immediates that assembly spells by name: waits, messages, lane patterns and cache policies.

use crate::encoder::Encoder;
use crate::inst::Inst;
use crate::text::push_decimal;
use std::fmt::{Result, Write};
use wavemir_isa::syntax::{Item, Rule};
use wavemir_isa::{Generation, Kind, Opcode, WaitField, feature, op};

/// What `s_delay_alu` waits for, and how far on the second instruction is, by their codes.
pub(crate) const DELAYS: [&str; 12] = [
    "NO_DEP",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
];
pub(crate) const SKIPS: [&str; 6] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4"];

fn bits(value: u64, low: u32, length: u32) -> u64 {
    value >> low & ((1 << length) - 1)
}

impl Encoder {
    /// How assembly spells a value of an operand, if the operand is one that has names.
    pub fn spelling(&self, opcode: Opcode, operand: usize, value: i64) -> Option<String> {
        let Item::Rule(_, rule) = Inst::new(opcode, [])?.item_of(operand)? else { return None };
        let mut text = String::new();
        self.write_by_rule(&mut text, rule, opcode, value as u64).ok()?;
        Some(text.trim().to_owned())
    }

    pub(crate) fn write_by_rule(
        &self,
        out: &mut String,
        rule: Rule,
        opcode: Opcode,
        value: u64,
    ) -> Result {
        match rule {
            Rule::CachePolicy => self.write_cache_policy(out, opcode, value),
            Rule::R128 if value == 0 => Ok(()),
            Rule::R128 if self.target.has(feature::R128_A16) => out.write_str(" a16"),
            Rule::R128 => out.write_str(" r128"),
            // In DPP8 the operand holds the code that selects the variant.
            Rule::FetchInactive if matches!(value, 1 | 0xea) => out.write_str(" fi:1"),
            Rule::FetchInactive => Ok(()),
            Rule::DppControl => self.write_dpp_control(out, value),
            Rule::Dpp8 => write_lanes(out, "dpp8:[", value, 8, 3, ']'),
            Rule::HardwareRegister => self.write_hardware_register(out, value),
            Rule::Message => self.write_message(out, value),
            Rule::Waitcnt => self.write_waitcnt(out, value),
            Rule::Swizzle => self.write_swizzle(out, value & 0xffff),
            Rule::DependencyCounters => self.write_dependency_counters(out, value & 0xffff),
            Rule::DelayAlu => write_delay(out, value),
        }
    }

    /// The bits of a cache policy before gfx12, with their names.
    pub(crate) fn cache_bits(&self, opcode: Opcode) -> impl Iterator<Item = (u64, &'static str)> {
        let cdna3 = self.target.has(feature::GFX940_INSTS);
        let bits = [
            (1, true, if cdna3 && !opcode.is(Kind::SMEM) { "sc0" } else { "glc" }),
            (2, true, if cdna3 { "nt" } else { "slc" }),
            (4, self.target.generation() >= Generation::Gfx10, "dlc"),
            (16, self.target.has(feature::GFX90A_INSTS), if cdna3 { "sc1" } else { "scc" }),
        ];
        bits.into_iter().filter(|&(_, exists, _)| exists).map(|(bit, _, name)| (bit, name))
    }

    fn write_cache_policy(&self, out: &mut String, opcode: Opcode, value: u64) -> Result {
        for (_, name) in self.cache_bits(opcode).filter(|(bit, _)| value & bit != 0) {
            out.extend([" ", name]);
        }
        if value & !0b10111 == 0 {
            Ok(())
        } else {
            out.write_str(" /* unexpected cache policy bit */")
        }
    }

    fn write_dpp_control(&self, out: &mut String, value: u64) -> Result {
        let rdna = self.target.generation() >= Generation::Gfx10;
        let low = value & 15;
        let mut on_gcn = |name: &str, text: &str| match rdna {
            true => write!(out, "/* {name} is not supported starting from GFX10 */"),
            false => write!(out, "{name}:{text}"),
        };
        match value {
            0x130 => on_gcn("wave_shl", "1"),
            0x134 => on_gcn("wave_rol", "1"),
            0x138 => on_gcn("wave_shr", "1"),
            0x13c => on_gcn("wave_ror", "1"),
            0x142 => on_gcn("row_bcast", "15"),
            0x143 => on_gcn("row_bcast", "31"),
            0..=0xff => write_lanes(out, "quad_perm:[", value, 4, 2, ']'),
            0x101..=0x10f => write!(out, "row_shl:{low}"),
            0x111..=0x11f => write!(out, "row_shr:{low}"),
            0x121..=0x12f => write!(out, "row_ror:{low}"),
            0x140 => out.write_str("row_mirror"),
            0x141 => out.write_str("row_half_mirror"),
            0x150..=0x15f if self.target.has(feature::GFX90A_INSTS) => {
                write!(out, "row_newbcast:{low}")
            }
            0x150..=0x15f if rdna => write!(out, "row_share:{low}"),
            0x150..=0x15f => out.write_str(
                " /* row_newbcast/row_share is not supported on ASICs earlier than GFX90A/GFX10 */",
            ),
            0x160..=0x16f if rdna => write!(out, "row_xmask:{low}"),
            0x160..=0x16f => {
                out.write_str("/* row_xmask is not supported on ASICs earlier than GFX10 */")
            }
            _ => out.write_str("/* Invalid dpp_ctrl value */"),
        }
    }

    fn write_hardware_register(&self, out: &mut String, value: u64) -> Result {
        let (id, offset, width) = (bits(value, 0, 6), bits(value, 6, 5), bits(value, 11, 5) + 1);
        match self.gpu.name_of("hwreg", id) {
            Some(name) => write!(out, "hwreg({name}")?,
            None => write!(out, "hwreg({id}")?,
        }
        if (offset, width) != (0, 32) {
            write!(out, ", {offset}, {width}")?;
        }
        out.write_char(')')
    }

    fn write_message(&self, out: &mut String, value: u64) -> Result {
        let (id, operation, stream) = match self.target.generation() >= Generation::Gfx11 {
            true => (bits(value, 0, 8), 0, 0),
            false => (bits(value, 0, 4), bits(value, 4, 3), bits(value, 8, 2)),
        };
        let meaningful = id | operation << 4 | stream << 8;
        match self.gpu.name_of("sendmsg", meaningful) {
            Some(name) => write!(out, "sendmsg({name})"),
            None if meaningful == value => write!(out, "sendmsg({id}, {operation}, {stream})"),
            None => write!(out, "{}", value as u32),
        }
    }

    fn write_waitcnt(&self, out: &mut String, value: u64) -> Result {
        write_counters(out, WaitField::all_of(op::S_WAITCNT, self.target.generation()), value)
    }

    pub(crate) fn dependency_fields(&self) -> &'static [WaitField] {
        let all = WaitField::all_of(op::S_WAITCNT_DEPCTR, self.target.generation());
        // The first, `hold_cnt`, came with gfx10.3.
        if self.target.has(feature::GFX10_B_ENCODING) { all } else { &all[1..] }
    }

    fn write_dependency_counters(&self, out: &mut String, value: u64) -> Result {
        let fields = self.dependency_fields();
        match value & !u64::from(WaitField::no_wait(fields)) {
            0 => write_counters(out, fields, value),
            _ => write!(out, "{value:#x}"),
        }
    }

    fn write_swizzle(&self, out: &mut String, value: u64) -> Result {
        if value == 0 {
            return Ok(());
        }
        out.push_str(" offset:");
        let (and, or, xor) = (bits(value, 0, 5), bits(value, 5, 5), bits(value, 10, 5));
        let (group, only_xor) = (32 - and, and == 31 && or == 0);
        let has_rotations = self.target.generation() >= Generation::Gfx9;
        match value {
            0xe000.. if has_rotations => write!(out, "swizzle(FFT,{and})"),
            0xc000.. if has_rotations => write!(out, "swizzle(ROTATE,{},{or})", xor & 1),
            0x8000..=0x80ff => write_lanes(out, "swizzle(QUAD_PERM,", value, 4, 2, ')'),
            0x8100.. => write!(out, "{value}"),
            _ if only_xor && xor.is_power_of_two() => write!(out, "swizzle(SWAP,{xor})"),
            _ if only_xor && xor > 0 && (xor + 1).is_power_of_two() => {
                write!(out, "swizzle(REVERSE,{})", xor + 1)
            }
            _ if group > 1 && group.is_power_of_two() && or < group && xor == 0 => {
                write!(out, "swizzle(BROADCAST,{group},{or})")
            }
            _ => {
                // Each bit of the lane number is forced, preserved or inverted.
                let (from_0, from_1) = (or ^ xor, (and | or) ^ xor);
                out.push_str("swizzle(BITMASK_PERM,\"");
                for bit in (0..5).rev() {
                    let effect = bits(from_0, bit, 1) << 1 | bits(from_1, bit, 1);
                    out.push(['0', 'p', 'i', '1'][effect as usize]);
                }
                out.write_str("\")")
            }
        }
    }
}

fn write_lanes(
    out: &mut String,
    opening: &str,
    value: u64,
    count: u32,
    width: u32,
    closing: char,
) -> Result {
    for lane in 0..count {
        out.push_str(if lane == 0 { opening } else { "," });
        push_decimal(out, bits(value, lane * width, width) as u32);
    }
    out.write_char(closing)
}

/// The counters that are not waited for are left out, unless nothing else would be left.
fn write_counters(out: &mut String, fields: &[WaitField], value: u64) -> Result {
    let count = |field: &WaitField| field.get(value as u32);
    let waits = |field: &WaitField| count(field) != field.limit();
    let waits_for_none = !fields.iter().any(waits);
    for (index, field) in fields.iter().filter(|field| waits_for_none || waits(field)).enumerate() {
        write!(out, "{}{}({})", if index == 0 { "" } else { " " }, field.name, count(field))?;
    }
    Ok(())
}

fn write_delay(out: &mut String, value: u64) -> Result {
    let start = out.len();
    for (name, low, length) in [("instid0", 0, 4), ("instskip", 4, 3), ("instid1", 7, 4)] {
        let code = bits(value, low, length);
        if code == 0 {
            continue;
        }
        write!(out, "{}{name}(", if out.len() == start { "" } else { " | " })?;
        out.push_str(match name {
            "instskip" => SKIPS.get(code as usize).unwrap_or(&"/* invalid instskip value */"),
            _ => DELAYS.get(code as usize).unwrap_or(&"/* invalid instid value */"),
        });
        out.push(')');
    }
    if out.len() == start { out.write_char('0') } else { Ok(()) }
}
