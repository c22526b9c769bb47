//! The fixed patterns in which lanes read each other: DPP and `DS_SWIZZLE_B32`.

use wavemir_isa::{OpName, Target};

use super::emit::{Lowered, Resolved};
use crate::program::Shuffle;
use crate::value::MAX_LANES;

impl Shuffle {
    pub(super) fn new(lanes: u32, from: &dyn Fn(u32) -> Option<u32>) -> Self {
        let from = std::array::from_fn(|lane| {
            from(lane as u32).filter(|&from| from < lanes).map(|from| from as u8)
        });
        Self { from, enabled: u64::MAX, zero_fill: true, reads_inactive: false }
    }
}

fn within_quad(lane: u32, selectors: u32) -> u32 {
    lane & !3 | selectors >> (2 * (lane & 3)) & 3
}

pub(super) fn dpp(inst: &Resolved, target: &Target) -> Lowered<Option<Shuffle>> {
    const DPP8_READS_INACTIVE: u64 = 0xea;
    let lanes = target.wave_size();
    let reads_inactive = matches!(inst.setting(OpName::Fi), 1 | DPP8_READS_INACTIVE);
    if inst.opcode.has_operand(OpName::Dpp8) {
        let selectors = inst.setting(OpName::Dpp8) as u32;
        let from = |lane: u32| Some(lane & !7 | selectors >> (3 * (lane & 7)) & 7);
        return Ok(Some(Shuffle { reads_inactive, ..Shuffle::new(lanes, &from) }));
    }
    if !inst.opcode.has_operand(OpName::DppCtrl) {
        return Ok(None);
    }
    let control = inst.setting(OpName::DppCtrl) as u32;
    dpp_source(control, 0, lanes)?;
    let (rows, banks) = (inst.setting(OpName::RowMask), inst.setting(OpName::BankMask));
    let enabled = (0..MAX_LANES)
        .fold(0, |mask, lane| mask | (rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1) << lane);
    let pattern = Shuffle::new(lanes, &|lane| dpp_source(control, lane, lanes).ok()?);
    Ok(Some(Shuffle {
        enabled,
        zero_fill: inst.setting(OpName::BoundCtrl) != 0,
        reads_inactive,
        ..pattern
    }))
}

/// The lane that a lane reads, if any. A row is 16 lanes.
fn dpp_source(control: u32, lane: u32, lanes: u32) -> Lowered<Option<u32>> {
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    Ok(match control {
        0..=0xff => Some(within_quad(lane, control)),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - amount) % 16),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % lanes),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + lanes - 1) % lanes),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => return Err("with this DPP control"),
    })
}

pub(super) fn swizzle(pattern: u32, lanes: u32) -> Shuffle {
    let (and, or, xor) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    Shuffle::new(lanes, &|lane| {
        let (half, own) = (lane & 32, lane & 31);
        Some(match pattern {
            0xe000.. => half | own.reverse_bits() >> 27 >> and.count_ones() | own & and,
            0xc000.. => {
                let turned = if pattern & 0x400 == 0 { own + or } else { own + 32 - or };
                half | own & and | turned & !and & 31
            }
            0x8000.. => within_quad(lane, pattern),
            _ => half | (own & and | or) ^ xor,
        })
    })
}
