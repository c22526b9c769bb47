//! A kernel descriptor as the directives that make it.

use crate::bits::deposit;
use crate::descriptor::{self, ENTRY_OFFSET, FIELDS, RSRC1, RSRC3};
use std::fmt::Write;
use wavemir_isa::{Generation, Target, feature};

/// `None` if the bytes have a bit set that no directive stands for.
pub(super) fn directives(target: &Target, bytes: &[u8; descriptor::SIZE]) -> Option<String> {
    let bits = |at: u32, length: u32| descriptor::read(bytes, at, length) as u32;
    let vgprs = (bits(RSRC1, 6) + 1) * target.vgpr_block();
    let first_agpr = (bits(RSRC3, 6) + 1) * 4;
    // Only the sum of the SGPRs is known, to within a block.
    let scalars = |(vcc, flat_scratch)| {
        let extra = target.extra_sgprs(vcc, flat_scratch, target.may_use_xnack());
        let most =
            target.addressable_sgprs() - if target.addresses_extra_sgprs() { extra } else { 0 };
        let total = if target.generation() < Generation::Gfx10 {
            (bits(RSRC1 + 6, 4) + 1) * 8
        } else {
            u32::MAX
        };
        let numbered = (total - extra).min(most);
        let blocks = target.register_blocks(vgprs, numbered + extra);
        (blocks == bits(RSRC1, 10)).then_some((numbered, flat_scratch))
    };
    // Where no directive can give up the flat scratch base, it counts.
    let may_reserve = descriptor::field(target, "reserve_flat_scratch").is_some();
    let uses_flat_scratch = descriptor::field(target, "user_sgpr_flat_scratch_init")
        .is_some_and(|it| it.read(bytes) != 0);
    let (sgprs, flat_scratch) =
        [(true, uses_flat_scratch || !may_reserve), (true, true)].into_iter().find_map(scalars)?;
    let (mut text, mut rebuilt) = (String::new(), [0; descriptor::SIZE]);
    rebuilt[ENTRY_OFFSET as usize..][..8].copy_from_slice(&bytes[ENTRY_OFFSET as usize..][..8]);
    deposit(&mut rebuilt, RSRC1, 10, bits(RSRC1, 10).into());
    for field in FIELDS.iter().filter(|field| field.exists_on(target)) {
        let value = match field.name {
            "next_free_vgpr" => vgprs.into(),
            "next_free_sgpr" => sgprs.into(),
            "accum_offset" => first_agpr.into(),
            "reserve_flat_scratch" => flat_scratch.into(),
            "uses_dynamic_stack" if field.read(bytes) == 0 => continue,
            _ if field.bits == 0 => continue,
            _ => field.read(bytes),
        };
        deposit(&mut rebuilt, field.at, field.bits, value);
        let _ = writeln!(text, "\t\t.amdhsa_{} {value}", field.name);
    }
    if target.has(feature::GFX90A_INSTS) {
        descriptor::set_first_agpr(&mut rebuilt, first_agpr);
    }
    let is_wave32 =
        descriptor::field(target, "wavefront_size32").is_some_and(|it| it.read(bytes) != 0);
    (rebuilt == *bytes && is_wave32 == target.is_wave32()).then_some(text)
}
