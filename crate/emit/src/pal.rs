//! The note that tells PAL, AMD's graphics runtime, about a pipeline. It adds to the front end's.

use crate::settings::{PS_INPUT_ADDRESS, PS_INPUT_ENABLE, Settings, first_register, stage};
use wavemir_isa::{Generation, feature};
use wavemir_mc::Node;
use wavemir_mir::ir::{CallingConv, IrModule};

/// The bits of `SPI_PS_INPUT_ENA` and `SPI_PS_INPUT_ADDR`, from the lowest.
const PIXEL_INPUTS: &str = "persp_sample persp_center persp_centroid persp_pull_model \
    linear_sample linear_center linear_centroid line_stipple_tex pos_x_float pos_y_float \
    pos_z_float pos_w_float front_face ancillary sample_coverage pos_fixed_pt";

pub(crate) struct Pipeline {
    pub root: Node,
    /// Before 3.0 settings are the bits of registers. From then on they have names.
    version: (u64, u64),
}

impl Pipeline {
    pub fn new(ir: &IrModule) -> Result<Self, &'static str> {
        let first = |name| ir.named_metadata(name)?.first();
        let root = match first("amdgpu.pal.metadata.msgpack") {
            Some(node) => (ir.operands(node).and_then(|operands| operands.first()?.string()))
                .and_then(Node::from_message_pack)
                .ok_or("`!amdgpu.pal.metadata.msgpack` cannot be read")?,
            None if first("amdgpu.pal.metadata").is_some() => {
                return Err("`!amdgpu.pal.metadata` is the old format, which is not supported");
            }
            None => Node::default(),
        };
        let version = match root.get("amdpal.version") {
            Some(Node::List(parts)) if parts.len() >= 2 => parts[0].number().zip(parts[1].number()),
            _ => None,
        };
        Ok(Self { root, version: version.unwrap_or((2, 6)) })
    }

    /// With nothing to say, it is a pipeline that sets no register.
    pub fn finish(mut self) -> Node {
        if self.root == Node::default() {
            self.part(".registers");
        }
        self.root
    }

    fn part(&mut self, key: &str) -> &mut Node {
        self.root.at("amdpal.pipelines").first().at(key)
    }

    fn stage(&mut self, settings: &Settings<'_>) -> &mut Node {
        self.part(".hardware_stages").at(&*format!(".{}", stage_name(settings)))
    }

    /// Keeps the bits that the front end or another function has set.
    fn add_bits(&mut self, register: u32, bits: u32) {
        let node = self.part(".registers").at(register);
        *node = (node.number().unwrap_or(0) | u64::from(bits)).into();
    }

    pub fn add(&mut self, settings: &Settings<'_>) {
        let is_entry = settings.function.ir.calling_conv.is_entry();
        if is_entry {
            self.add_entry(settings)
        } else {
            self.add_callable(settings)
        }
        if self.version.0 >= 3 {
            self.add_named_settings(settings, is_entry);
        } else {
            self.add_registers(settings, is_entry);
        }
    }

    fn add_entry(&mut self, settings: &Settings<'_>) {
        let (function, names_its_entry) = (settings.function, self.version < (3, 6));
        let node = self.stage(settings);
        node.set(".entry_point_symbol", &*function.name);
        if names_its_entry {
            node.set(".entry_point", &*format!("_amdgpu_{}_main", stage_name(settings)));
        }
        node.set(".sgpr_count", settings.allocated_sgprs);
        node.set(".vgpr_count", settings.allocated_vgprs);
        if function.target.has(feature::MAI_INSTS) {
            node.set(".agpr_count", settings.resources.agprs);
        }
        node.set(".scratch_memory_size", settings.resources.scratch.next_multiple_of(16));
        if function.info.dynamic_vgpr_block_size > 0 && function.info.dynamic_vgpr_scratch > 0 {
            node.set(".dynamic_vgpr_saved_count", function.info.dynamic_vgpr_scratch / 4);
        }
    }

    fn add_callable(&mut self, settings: &Settings<'_>) {
        let function = settings.function;
        let node = self.part(".shader_functions").at(&*function.name);
        node.set(".stack_frame_size_in_bytes", function.frame.info.stack_size);
        node.set(".backend_stack_size", function.frame.info.stack_size);
        node.set(".lds_size", function.info.lds_size);
        node.set(".sgpr_count", settings.allocated_sgprs);
        node.set(".vgpr_count", settings.allocated_vgprs);
    }

    fn add_registers(&mut self, settings: &Settings<'_>, is_entry: bool) {
        let (function, stage) = (settings.function, stage(settings.function));
        let has_scratch = u32::from(settings.scratch_blocks() > 0);
        self.add_bits(first_register(stage), settings.rsrc1());
        let second = match stage {
            CallingConv::Compute => settings.compute_rsrc2(),
            CallingConv::Pixel => {
                self.add_bits(PS_INPUT_ENABLE, function.info.ps_input_enable);
                self.add_bits(PS_INPUT_ADDRESS, function.info.ps_input_address);
                has_scratch | settings.pixel_lds_blocks() << 8
            }
            _ => has_scratch,
        };
        self.add_bits(first_register(stage) + 1, second);
        if is_entry && function.target.is_wave32() {
            // `VGT_SHADER_STAGES_EN`, `SPI_PS_IN_CONTROL` and `COMPUTE_DISPATCH_INITIATOR`.
            match function.ir.calling_conv {
                CallingConv::Hull => self.add_bits(0xa2d5, 1 << 21),
                CallingConv::Geometry => self.add_bits(0xa2d5, 1 << 22),
                CallingConv::Vertex => self.add_bits(0xa2d5, 1 << 23),
                CallingConv::Pixel => self.add_bits(0xa1b6, 1 << 15),
                CallingConv::Compute => self.add_bits(0x2e00, 1 << 15),
                _ => {}
            }
        }
    }

    fn add_named_settings(&mut self, settings: &Settings<'_>, is_entry: bool) {
        let (function, node) = (settings.function, self.stage(settings));
        if is_entry {
            node.set(".debug_mode", false);
            node.set(".scratch_en", settings.has_scratch());
        }
        if function.target.generation() < Generation::Gfx12 {
            node.set(".ieee_mode", function.info.mode.ieee);
        }
        node.set(".wgp_mode", settings.is_paired());
        node.set(".mem_ordered", settings.is_rdna());
        node.set(".forward_progress", settings.is_rdna());
        let lds = u64::from(settings.lds_blocks() * settings.lds_granule());
        let earlier = node.get(".lds_size").and_then(Node::number);
        node.set(".lds_size", lds.max(earlier.unwrap_or(0)));
        match stage(function) {
            CallingConv::Compute => {
                node.set(".trap_present", settings.has_trap_handler());
                node.set(".excp_en", 0u32);
                if function.info.dynamic_vgpr_block_size > 0 {
                    self.part(".compute_registers").set(".dynamic_vgpr_en", true);
                }
            }
            CallingConv::Pixel => self.add_pixel_settings(settings),
            _ => {}
        }
    }

    fn add_pixel_settings(&mut self, settings: &Settings<'_>) {
        let (function, node) = (settings.function, self.part(".graphics_registers"));
        let granule = if function.target.generation() >= Generation::Gfx11 { 1024 } else { 512 };
        node.set(".ps_extra_lds_size", settings.pixel_lds_blocks() * granule);
        for (register, bits) in [
            (".spi_ps_input_ena", function.info.ps_input_enable),
            (".spi_ps_input_addr", function.info.ps_input_address),
        ] {
            for (bit, name) in PIXEL_INPUTS.split(' ').enumerate() {
                node.at(register).set(&format!(".{name}_ena"), bits >> bit & 1 == 1);
            }
        }
    }
}

fn stage_name(settings: &Settings<'_>) -> &'static str {
    match stage(settings.function) {
        CallingConv::Pixel => "ps",
        CallingConv::Vertex => "vs",
        CallingConv::Geometry => "gs",
        CallingConv::Export => "es",
        CallingConv::Hull => "hs",
        CallingConv::Local => "ls",
        _ => "cs",
    }
}
