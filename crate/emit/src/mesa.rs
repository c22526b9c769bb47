//! How Mesa, and any loader without an OS in its triple, learns a function's settings.

use crate::kernarg::Segment;
use crate::settings::{
    PS_INPUT_ADDRESS, PS_INPUT_ENABLE, Settings, first_register, is_started_outside, stage,
};
use crate::spills;
use wavemir_isa::feature;
use wavemir_mc::{Identity, code_header};
use wavemir_mir::ir::CallingConv;

const COMPUTE_SCRATCH_SIZE: u32 = 0x2e18;
const GRAPHICS_SCRATCH_SIZE: u32 = 0xa1ba;
/// These two are no registers.
const SPILLED_SGPRS: u32 = 1;
const SPILLED_VGPRS: u32 = 2;

/// A function's part of `.AMDGPU.config`: the byte address of each register, then its value.
pub(crate) fn config(settings: &Settings<'_>) -> Vec<u32> {
    let (function, stage) = (settings.function, stage(settings.function));
    let (first, scratch) = (first_register(stage), settings.scratch_blocks() << 12);
    let is_compute = matches!(
        function.ir.calling_conv,
        CallingConv::C | CallingConv::Kernel | CallingConv::Compute
    );
    let mut registers = match is_compute {
        true => vec![
            (first, settings.rsrc1()),
            (first + 1, settings.compute_rsrc2()),
            (COMPUTE_SCRATCH_SIZE, scratch),
        ],
        false => vec![(first, settings.register_blocks()), (GRAPHICS_SCRATCH_SIZE, scratch)],
    };
    if !is_started_outside(function) {
        registers.iter_mut().for_each(|(_, value)| *value = 0);
    }
    if stage == CallingConv::Pixel {
        registers.extend([
            (first + 1, settings.pixel_lds_blocks() << 8),
            (PS_INPUT_ENABLE, function.info.ps_input_enable),
            (PS_INPUT_ADDRESS, function.info.ps_input_address),
        ]);
    }
    registers.push((SPILLED_SGPRS, spills::sgprs(function)));
    registers.push((SPILLED_VGPRS, spills::vgprs(function)));
    registers.into_iter().flat_map(|(register, value)| [4 * register, value]).collect()
}

/// The `amd_kernel_code_t` that stands before the code of a Mesa kernel.
pub(crate) fn kernel_header(
    settings: &Settings<'_>,
    segment: &Segment<'_>,
    identity: &Identity,
) -> Vec<u8> {
    let (function, target) = (settings.function, &settings.function.target);
    let element_size = match target.has(feature::MAX_PRIVATE_ELEMENT_SIZE_8) {
        _ if target.has(feature::MAX_PRIVATE_ELEMENT_SIZE_16) => 3,
        true => 2,
        false => 1,
    };
    let registers = u64::from(settings.compute_rsrc2()) << 32 | u64::from(settings.rsrc1());
    let mut header = code_header::usual(identity);
    for (name, value) in [
        ("compute_pgm_resource_registers", registers),
        ("user_arguments", settings.user_argument_bits().into()),
        ("enable_wavefront_size32", target.is_wave32().into()),
        ("private_element_size", element_size),
        ("is_ptr64", 1),
        ("is_dynamic_callstack", settings.resources.has_dynamic_stack.into()),
        ("is_xnack_enabled", target.may_use_xnack().into()),
        ("workitem_private_segment_byte_size", settings.resources.scratch),
        ("workgroup_group_segment_byte_size", function.info.lds_size.into()),
        ("kernarg_segment_byte_size", segment.size),
        ("wavefront_sgpr_count", settings.sgprs.into()),
        ("workitem_vgpr_count", settings.vgprs.into()),
        ("kernarg_segment_alignment", segment.alignment.max(16).ilog2().into()),
        ("wavefront_size", target.wave_size().ilog2().into()),
    ] {
        code_header::set(&mut header, name, value);
    }
    header
}
