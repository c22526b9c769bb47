//! The 64 bytes that tell the hardware how to start an HSA kernel.

use crate::kernarg::Segment;
use crate::settings::Settings;
use wavemir_isa::{Target, feature};
use wavemir_mc::deposit;
use wavemir_mc::descriptor::{PROPERTIES, RSRC1, RSRC2, SIZE, field, set_first_agpr};

pub(crate) struct Descriptor {
    pub bytes: [u8; SIZE],
    /// The same, as `.amdhsa_` directives.
    pub directives: Vec<(&'static str, u64)>,
    target: Target,
}

impl Descriptor {
    pub fn new(
        settings: &Settings<'_>,
        segment: &Segment<'_>,
        version: u64,
        code_size: u64,
    ) -> Self {
        let target = settings.function.target;
        let mut descriptor = Self { bytes: [0; SIZE], directives: Vec::new(), target };
        descriptor.set("group_segment_fixed_size", settings.function.info.lds_size.into());
        descriptor.set("private_segment_fixed_size", settings.resources.scratch);
        descriptor.set("kernarg_size", segment.size);
        deposit(&mut descriptor.bytes, RSRC1, 32, settings.rsrc1().into());
        deposit(&mut descriptor.bytes, RSRC2, 32, settings.compute_rsrc2().into());
        deposit(&mut descriptor.bytes, PROPERTIES, 7, settings.user_argument_bits().into());
        descriptor.add_arguments(settings, version);
        descriptor.add_registers(settings);
        descriptor.add_modes(code_size);
        descriptor
    }

    /// Does nothing if the GPU lacks the field.
    fn set(&mut self, name: &str, value: u64) {
        if let Some(field) = field(&self.target, name) {
            deposit(&mut self.bytes, field.at, field.bits, value);
            self.directives.push((field.name, value));
        }
    }

    /// Adds the directives for bits that are set already.
    fn show(&mut self, names: &[&str]) {
        for field in names.iter().filter_map(|name| field(&self.target, name)) {
            self.directives.push((field.name, field.read(&self.bytes)));
        }
    }

    fn add_arguments(&mut self, settings: &Settings<'_>, version: u64) {
        self.show(&[
            "user_sgpr_count",
            "user_sgpr_private_segment_buffer",
            "user_sgpr_dispatch_ptr",
            "user_sgpr_queue_ptr",
            "user_sgpr_kernarg_segment_ptr",
            "user_sgpr_dispatch_id",
            "user_sgpr_flat_scratch_init",
            "user_sgpr_private_segment_size",
        ]);
        let preloaded = settings.function.info.kernarg_preload_sgprs;
        self.set("user_sgpr_kernarg_preload_length", preloaded.into());
        self.set("wavefront_size32", self.target.is_wave32().into());
        self.set("uses_dynamic_stack", settings.resources.has_dynamic_stack.into());
        // Before version 5 assembly does not mention it.
        if version < 5 {
            self.directives.pop();
        }
        self.show(&[
            "enable_private_segment",
            "system_sgpr_private_segment_wavefront_offset",
            "system_sgpr_workgroup_id_x",
            "system_sgpr_workgroup_id_y",
            "system_sgpr_workgroup_id_z",
            "system_sgpr_workgroup_info",
            "system_vgpr_workitem_id",
        ]);
    }

    fn add_registers(&mut self, settings: &Settings<'_>) {
        let resources = &settings.resources;
        self.set("next_free_vgpr", settings.allocated_vgprs.into());
        self.set("next_free_sgpr", (settings.allocated_sgprs - settings.extra_sgprs).into());
        if self.target.has(feature::GFX90A_INSTS) {
            let first_agpr = resources.vgprs.max(1).next_multiple_of(4);
            set_first_agpr(&mut self.bytes, first_agpr);
            self.set("accum_offset", first_agpr.into());
        }
        self.set("reserve_vcc", resources.uses_vcc.into());
        self.set("reserve_flat_scratch", resources.uses_flat_scratch.into());
    }

    fn add_modes(&mut self, code_size: u64) {
        self.show(&["float_denorm_mode_32", "float_denorm_mode_16_64", "dx10_clamp", "ieee_mode"]);
        self.set("tg_split", self.target.has(feature::TGSPLIT).into());
        self.show(&["workgroup_processor_mode", "memory_ordered", "forward_progress"]);
        if let Some(prefetch) = field(&self.target, "inst_pref_size") {
            self.set(prefetch.name, code_size.div_ceil(128).min(prefetch.most()));
        }
    }
}
