//! The `amd_kernel_code_t` that stands before the code of a Mesa kernel.

use crate::bits::{deposit, low_bits};
use crate::identity::Identity;
use wavemir_isa::{Generation, feature};

pub const SIZE: usize = 256;

/// The fields from the first bit on, each with its width. `_` is reserved. A name in brackets
/// stands for all the fields that follow within its width.
const LAYOUT: &str = "amd_code_version_major:32 amd_code_version_minor:32 amd_machine_kind:16 \
    amd_machine_version_major:16 amd_machine_version_minor:16 amd_machine_version_stepping:16 \
    kernel_code_entry_byte_offset:64 _:64 kernel_code_prefetch_byte_size:64 _:64 \
    (compute_pgm_resource_registers):64 granulated_workitem_vgpr_count:6 \
    granulated_wavefront_sgpr_count:4 priority:2 float_mode:8 priv:1 enable_dx10_clamp:1 \
    debug_mode:1 enable_ieee_mode:1 _:5 enable_wgp_mode:1 enable_mem_ordered:1 \
    enable_fwd_progress:1 enable_sgpr_private_segment_wave_byte_offset:1 user_sgpr_count:5 \
    enable_trap_handler:1 enable_sgpr_workgroup_id_x:1 enable_sgpr_workgroup_id_y:1 \
    enable_sgpr_workgroup_id_z:1 enable_sgpr_workgroup_info:1 enable_vgpr_workitem_id:2 \
    enable_exception_msb:2 granulated_lds_size:9 enable_exception:7 _:1 \
    (user_arguments):7 enable_sgpr_private_segment_buffer:1 enable_sgpr_dispatch_ptr:1 \
    enable_sgpr_queue_ptr:1 enable_sgpr_kernarg_segment_ptr:1 enable_sgpr_dispatch_id:1 \
    enable_sgpr_flat_scratch_init:1 enable_sgpr_private_segment_size:1 \
    enable_sgpr_grid_workgroup_count_x:1 enable_sgpr_grid_workgroup_count_y:1 \
    enable_sgpr_grid_workgroup_count_z:1 enable_wavefront_size32:1 _:5 \
    enable_ordered_append_gds:1 private_element_size:2 is_ptr64:1 is_dynamic_callstack:1 \
    is_debug_enabled:1 is_xnack_enabled:1 _:9 workitem_private_segment_byte_size:32 \
    workgroup_group_segment_byte_size:32 gds_segment_byte_size:32 kernarg_segment_byte_size:64 \
    workgroup_fbarrier_count:32 wavefront_sgpr_count:16 workitem_vgpr_count:16 \
    reserved_vgpr_first:16 reserved_vgpr_count:16 reserved_sgpr_first:16 reserved_sgpr_count:16 \
    debug_wavefront_private_segment_offset_sgpr:16 debug_private_segment_buffer_sgpr:16 \
    kernarg_segment_alignment:8 group_segment_alignment:8 private_segment_alignment:8 \
    wavefront_size:8 call_convention:32 _:96 runtime_loader_kernel_symbol:64";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Field {
    at: u32,
    pub bits: u32,
}

pub(crate) fn field(name: &str) -> Option<Field> {
    let mut at = 0;
    for entry in LAYOUT.split(' ') {
        let (written, bits) = entry.split_once(':')?;
        let bits = bits.parse().ok()?;
        if written.trim_matches(['(', ')']) == name && name != "_" {
            return Some(Field { at, bits });
        }
        at += if written.starts_with('(') { 0 } else { bits };
    }
    None
}

impl Field {
    pub fn set(self, header: &mut [u8], value: u64) {
        let mask = (low_bits(self.bits) << (self.at % 8)).to_le_bytes();
        header[self.at as usize / 8..].iter_mut().zip(mask).for_each(|(byte, mask)| *byte &= !mask);
        deposit(header, self.at, self.bits, value);
    }
}

/// Replaces the bits of a field, which must exist.
pub fn set(header: &mut [u8], name: &str, value: u64) {
    field(name).expect("the field is in the layout").set(header, value);
}

/// What a header holds before anything is said of its kernel.
pub fn usual(identity: &Identity) -> Vec<u8> {
    let (target, [major, minor, stepping]) = (&identity.target, identity.gpu_version());
    let is_rdna = target.generation() >= Generation::Gfx10;
    let mut header = vec![0; SIZE];
    for (name, value) in [
        ("amd_code_version_major", 1),
        ("amd_code_version_minor", 2),
        ("amd_machine_kind", 1),
        ("amd_machine_version_major", major),
        ("amd_machine_version_minor", minor),
        ("amd_machine_version_stepping", stepping),
        ("kernel_code_entry_byte_offset", SIZE as u32),
        ("enable_wgp_mode", (is_rdna && !target.has(feature::CUMODE)).into()),
        ("enable_mem_ordered", is_rdna.into()),
        ("enable_fwd_progress", is_rdna.into()),
        ("enable_wavefront_size32", target.is_wave32().into()),
        // Three alignments and the size of a wave, as powers of two.
        ("kernarg_segment_alignment", 4),
        ("group_segment_alignment", 4),
        ("private_segment_alignment", 4),
        ("wavefront_size", target.wave_size().ilog2()),
        // None.
        ("call_convention", u32::MAX),
    ] {
        set(&mut header, name, value.into());
    }
    header
}
