//! The 64 bytes that tell the hardware how to start an HSA kernel.

use crate::Resources;
use crate::bits::deposit;
use std::ops::Range;
use wavemir_isa::{Generation, Os, RegFile, feature};
use wavemir_mir::Function;
use wavemir_mir::header::Argument;
use wavemir_mir::ir::CallingConv;

/// Where the distance from the descriptor to the code goes.
pub(crate) const ENTRY_OFFSET: u64 = 16;
const IMPLICIT_ARGUMENT_BYTES: u64 = 256;

// The first bit of each packed word.
const RSRC3: u32 = 44 * 8;
const RSRC1: u32 = 48 * 8;
const RSRC2: u32 = 52 * 8;
const PROPERTIES: u32 = 56 * 8;

pub(crate) struct Descriptor {
    pub bytes: [u8; 64],
    /// The same, as `.amdhsa_` directives.
    pub directives: Vec<(&'static str, u64)>,
    pub kernarg_size: u64,
    /// VGPRs and AGPRs together.
    pub vgprs: u32,
}

/// Where the arguments that the runtime adds lie in the segment, which they end.
pub(crate) fn implicit_arguments(function: &Function) -> Range<u64> {
    let explicit = function.info.explicit_kernarg_size.min(u32::MAX.into());
    let stated = function.ir.numbers("amdgpu-implicitarg-num-bytes").next();
    match stated.map_or(IMPLICIT_ARGUMENT_BYTES, u64::from) {
        size if size == 0 || function.ir.has_attribute("amdgpu-no-implicitarg-ptr") => {
            explicit..explicit
        }
        size => explicit.next_multiple_of(8)..explicit.next_multiple_of(8) + size,
    }
}

impl Descriptor {
    /// `None` unless it is an HSA kernel.
    pub fn of(function: &Function, resources: &Resources, code_size: u64) -> Option<Self> {
        if function.ir.calling_conv != CallingConv::Kernel || function.target.os() != Os::AmdHsa {
            return None;
        }
        let mut descriptor = Self {
            bytes: [0; 64],
            directives: Vec::new(),
            kernarg_size: 0,
            vgprs: resources.total_vgprs(&function.target),
        };
        descriptor.add_segments(function, resources);
        descriptor.add_arguments(function, resources);
        descriptor.add_registers(function, resources);
        descriptor.add_modes(function, code_size);
        Some(descriptor)
    }

    fn set(&mut self, name: &'static str, at: u32, length: u32, value: impl Into<u64>) {
        let value = value.into();
        deposit(&mut self.bytes, at, length, value);
        self.directives.push((name, value));
    }

    fn add_segments(&mut self, function: &Function, resources: &Resources) {
        self.kernarg_size = implicit_arguments(function).end.next_multiple_of(4);
        self.set("group_segment_fixed_size", 0, 32, function.info.lds_size);
        self.set("private_segment_fixed_size", 32, 32, resources.scratch);
        self.set("kernarg_size", 64, 32, self.kernarg_size);
    }

    fn add_arguments(&mut self, function: &Function, resources: &Resources) {
        let (target, info) = (&function.target, &function.info);
        let given = info.arguments.clone().unwrap_or_default();
        let is_architected = target.has(feature::ARCHITECTED_FLAT_SCRATCH);
        let user = [
            ("user_sgpr_private_segment_buffer", given.private_segment_buffer, !is_architected),
            ("user_sgpr_dispatch_ptr", given.dispatch_ptr, true),
            ("user_sgpr_queue_ptr", given.queue_ptr, true),
            ("user_sgpr_kernarg_segment_ptr", given.kernarg_segment_ptr, true),
            ("user_sgpr_dispatch_id", given.dispatch_id, true),
            ("user_sgpr_flat_scratch_init", given.flat_scratch_init, !is_architected),
            ("user_sgpr_private_segment_size", given.private_segment_size, true),
        ];
        // Some GPUs need padding before the system SGPRs, and that counts as user SGPRs.
        let sgpr = |argument: Option<Argument>| {
            argument.map(|a| a.reg).filter(|reg| reg.file() == RegFile::Sgpr)
        };
        let listed: u32 =
            user.iter().filter_map(|entry| sgpr(entry.1)).map(|reg| reg.dwords()).sum();
        let first_system = sgpr(given.workgroup_id_x).map_or(0, |reg| reg.number());
        self.set(
            "user_sgpr_count",
            RSRC2 + 1,
            5,
            first_system.max(listed.saturating_add(info.kernarg_preload_sgprs)),
        );
        for ((name, argument, exists), bit) in user.into_iter().zip(PROPERTIES..) {
            if exists {
                self.set(name, bit, 1, argument.is_some());
            }
        }
        if target.has(feature::KERNARG_PRELOAD) {
            self.set(
                "user_sgpr_kernarg_preload_length",
                PROPERTIES + 16,
                7,
                info.kernarg_preload_sgprs,
            );
        }
        if target.generation() >= Generation::Gfx10 {
            self.set("wavefront_size32", PROPERTIES + 10, 1, target.is_wave32());
        }
        self.set("uses_dynamic_stack", PROPERTIES + 11, 1, resources.has_dynamic_stack);
        let stack = if is_architected {
            "enable_private_segment"
        } else {
            "system_sgpr_private_segment_wavefront_offset"
        };
        self.set(stack, RSRC2, 1, resources.scratch > 0 || resources.has_dynamic_stack);
        // Where the ids arrive in trap registers, the header does not list them.
        let has_id =
            |argument: Option<Argument>, absent| match target.has(feature::ARCHITECTED_SGPRS) {
                true => !function.ir.has_attribute(absent),
                false => argument.is_some(),
            };
        self.set("system_sgpr_workgroup_id_x", RSRC2 + 7, 1, true);
        self.set(
            "system_sgpr_workgroup_id_y",
            RSRC2 + 8,
            1,
            has_id(given.workgroup_id_y, "amdgpu-no-workgroup-id-y"),
        );
        self.set(
            "system_sgpr_workgroup_id_z",
            RSRC2 + 9,
            1,
            has_id(given.workgroup_id_z, "amdgpu-no-workgroup-id-z"),
        );
        self.set("system_sgpr_workgroup_info", RSRC2 + 10, 1, given.workgroup_info.is_some());
        let last_dimension = if given.workitem_id_z.is_some() {
            2
        } else {
            u32::from(given.workitem_id_y.is_some())
        };
        self.set("system_vgpr_workitem_id", RSRC2 + 11, 2, last_dimension);
    }

    fn add_registers(&mut self, function: &Function, resources: &Resources) {
        let target = &function.target;
        let (vgprs, sgprs) =
            (resources.total_vgprs(target).max(1), resources.total_sgprs(function).max(1));
        let has_one_file = target.has(feature::GFX90A_INSTS);
        let granule = if has_one_file || target.is_wave32() { 8 } else { 4 };
        deposit(&mut self.bytes, RSRC1, 6, (vgprs.div_ceil(granule) - 1).into());
        if target.generation() < Generation::Gfx10 {
            deposit(&mut self.bytes, RSRC1 + 6, 4, (sgprs.div_ceil(8) - 1).into());
        }
        self.directives.push(("next_free_vgpr", vgprs.into()));
        self.directives.push(("next_free_sgpr", (sgprs - resources.extra_sgprs(target)).into()));
        if has_one_file {
            let first_agpr = resources.vgprs.max(1).next_multiple_of(4);
            deposit(&mut self.bytes, RSRC3, 6, (first_agpr / 4 - 1).into());
            self.directives.push(("accum_offset", first_agpr.into()));
        }
        self.directives.push(("reserve_vcc", resources.uses_vcc.into()));
        if target.generation() >= Generation::Gfx7 && !target.has(feature::ARCHITECTED_FLAT_SCRATCH)
        {
            self.directives.push(("reserve_flat_scratch", resources.uses_flat_scratch.into()));
        }
    }

    fn add_modes(&mut self, function: &Function, code_size: u64) {
        let (target, mode) = (&function.target, &function.info.mode);
        let denormals = |input: bool, output: bool| u32::from(input) | u32::from(output) << 1;
        self.set(
            "float_denorm_mode_32",
            RSRC1 + 16,
            2,
            denormals(mode.fp32_input_denormals, mode.fp32_output_denormals),
        );
        let wide = denormals(mode.fp64_fp16_input_denormals, mode.fp64_fp16_output_denormals);
        self.set("float_denorm_mode_16_64", RSRC1 + 18, 2, wide);
        if target.generation() < Generation::Gfx12 {
            self.set("dx10_clamp", RSRC1 + 21, 1, mode.dx10_clamp);
            self.set("ieee_mode", RSRC1 + 23, 1, mode.ieee);
        }
        if target.has(feature::GFX90A_INSTS) {
            self.set("tg_split", RSRC3 + 16, 1, target.has(feature::TGSPLIT));
        }
        if target.generation() >= Generation::Gfx10 {
            self.set("workgroup_processor_mode", RSRC1 + 29, 1, !target.has(feature::CUMODE));
            self.set("memory_ordered", RSRC1 + 30, 1, true);
            self.set("forward_progress", RSRC1 + 31, 1, true);
        }
        if target.generation() >= Generation::Gfx11 {
            let width = if target.generation() == Generation::Gfx11 { 6 } else { 8 };
            self.set(
                "inst_pref_size",
                RSRC3 + 4,
                width,
                code_size.div_ceil(128).min((1 << width) - 1),
            );
        }
    }
}
