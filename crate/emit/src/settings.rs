//! How hardware is set up to start a function: the values of its `PGM_RSRC` registers.

use crate::occupancy::least_registers;
use crate::resources::Resources;
use wavemir_isa::{Generation, Os, RegFile, feature};
use wavemir_mir::header::{Argument, Arguments};
use wavemir_mir::ir::CallingConv;
use wavemir_mir::{Code, Diagnostic, Function, Place};
use wavemir_target::budget::addressable_lds;

const MOST_USER_SGPRS: u32 = 16;

#[derive(Clone, Copy)]
pub(crate) struct Settings<'a> {
    pub function: &'a Function,
    /// With the registers in which its arguments arrive.
    pub resources: Resources,
    /// Those for VCC, the flat scratch base and XNACK.
    pub extra_sgprs: u32,
    /// All that it uses.
    pub sgprs: u32,
    pub vgprs: u32,
    /// All that it asks for, which may be more in order to limit its waves.
    pub allocated_sgprs: u32,
    pub allocated_vgprs: u32,
}

/// Whether something outside the module starts the function, and so needs its settings.
pub(crate) fn is_started_outside(function: &Function) -> bool {
    function.info.is_entry || is_graphics(function) || function.ir.calling_conv.is_entry()
}

fn is_graphics(function: &Function) -> bool {
    !matches!(function.ir.calling_conv, CallingConv::C | CallingConv::Kernel)
}

/// The graphics stage, or `Compute` for all else.
pub(crate) fn stage(function: &Function) -> CallingConv {
    match function.ir.calling_conv {
        convention if convention.is_shader() && convention.is_entry() => convention,
        _ => CallingConv::Compute,
    }
}

/// The number of a stage's `PGM_RSRC1` register. `PGM_RSRC2` is the next.
pub(crate) fn first_register(stage: CallingConv) -> u32 {
    match stage {
        CallingConv::Pixel => 0x2c0a,
        CallingConv::Vertex => 0x2c4a,
        CallingConv::Geometry => 0x2c8a,
        CallingConv::Export => 0x2cca,
        CallingConv::Hull => 0x2d0a,
        CallingConv::Local => 0x2d4a,
        _ => 0x2e12,
    }
}

pub(crate) const PS_INPUT_ENABLE: u32 = 0xa1b3;
pub(crate) const PS_INPUT_ADDRESS: u32 = 0xa1b4;

impl<'a> Settings<'a> {
    pub fn new(function: &'a Function, mut resources: Resources, may_use_xnack: bool) -> Self {
        let (target, info) = (&function.target, &function.info);
        let is_started = is_started_outside(function);
        if is_started {
            resources.numbered_sgprs =
                resources.numbered_sgprs.max(info.dispatch_sgprs.min(RegFile::Sgpr.size()));
            if info.dispatch_vgprs > 0 {
                let arriving = info.dispatch_vgprs.min(RegFile::Vgpr.size());
                resources.vgprs = resources.total_vgprs(target).max(arriving);
            }
        }
        let extra_sgprs = resources.extra_sgprs(target, may_use_xnack);
        let (least_sgprs, least_vgprs) = least_registers(function);
        let (sgprs, least_sgprs) = match is_started && target.has(feature::SGPR_INIT_BUG) {
            // These GPUs always allocate all.
            true => (target.addressable_sgprs(), 0),
            false => (resources.numbered_sgprs + extra_sgprs, least_sgprs),
        };
        let vgprs = resources.total_vgprs(target);
        let (allocated_sgprs, allocated_vgprs) =
            (sgprs.max(least_sgprs).max(1), vgprs.max(least_vgprs).max(1));
        Self { function, resources, extra_sgprs, sgprs, vgprs, allocated_sgprs, allocated_vgprs }
    }

    /// Whether the GPU has what the function needs.
    pub fn check_limits(&self) -> Result<(), Diagnostic> {
        let (function, target) = (self.function, &self.function.target);
        let is_shared = target.addresses_extra_sgprs();
        let sgprs = self.resources.numbered_sgprs + if is_shared { self.extra_sgprs } else { 0 };
        let (granule, blocks) = self.scratch_field();
        let stack = granule * blocks / u64::from(target.wave_size());
        let limits: [(&str, u64, u64); 4] = [
            ("SGPRs", sgprs.into(), target.addressable_sgprs().into()),
            ("user SGPRs", self.user_sgprs().into(), MOST_USER_SGPRS.into()),
            ("bytes of LDS", function.info.lds_size.into(), addressable_lds(target).into()),
            ("bytes of stack", self.resources.scratch, stack),
        ];
        let Some((what, need, limit)) = limits.into_iter().find(|(_, need, limit)| need > limit)
        else {
            return Ok(());
        };
        let (name, gpu) = (&function.name, target.gpu());
        let message = format!("`{name}` needs {need} {what}, and {gpu} allows {limit}");
        Err(Diagnostic::error(Code::ResourceLimit, Place::Whole, message))
    }

    /// What hardware provides. A callee has an `argumentInfo` too, but its caller fills that.
    pub fn arguments(&self) -> Arguments {
        let info = &self.function.info;
        let is_entry = info.is_entry || self.function.ir.calling_conv.is_entry();
        info.arguments.clone().filter(|_| is_entry).unwrap_or_default()
    }

    /// In the order of their registers, and of their bits in a kernel's properties.
    pub fn user_arguments(&self) -> [Option<Argument>; 7] {
        let given = self.arguments();
        [
            given.private_segment_buffer,
            given.dispatch_ptr,
            given.queue_ptr,
            given.kernarg_segment_ptr,
            given.dispatch_id,
            given.flat_scratch_init,
            given.private_segment_size,
        ]
    }

    pub fn user_argument_bits(&self) -> u32 {
        self.user_arguments()
            .iter()
            .zip(0..)
            .map(|(one, bit)| u32::from(one.is_some()) << bit)
            .sum()
    }

    fn user_sgprs(&self) -> u32 {
        let given = self.arguments();
        let sgpr = |argument: Option<Argument>| {
            argument.map(|argument| argument.reg).filter(|reg| reg.file() == RegFile::Sgpr)
        };
        let all = self.user_arguments().into_iter();
        let all = all.chain([given.lds_kernel_id, given.implicit_buffer_ptr]);
        let listed: u32 = all.filter_map(sgpr).map(|reg| reg.dwords()).sum();
        // Some GPUs need padding before the system SGPRs, and that counts as user SGPRs.
        let first_system = sgpr(given.workgroup_id_x).map_or(0, |reg| reg.number());
        first_system.max(listed.saturating_add(self.function.info.kernarg_preload_sgprs))
    }

    fn workgroup_ids(&self) -> [bool; 3] {
        let (ir, given) = (&self.function.ir, self.arguments());
        if !self.function.target.has(feature::ARCHITECTED_SGPRS) {
            let is_kernel = ir.calling_conv == CallingConv::Kernel;
            let [x, y, z] = [given.workgroup_id_x, given.workgroup_id_y, given.workgroup_id_z];
            return [is_kernel || x.is_some(), y.is_some(), z.is_some()];
        }
        // They arrive in trap registers, which the header does not list.
        ["x", "y", "z"].map(|axis| match ir.calling_conv {
            CallingConv::Kernel if axis == "x" => true,
            CallingConv::Kernel | CallingConv::Compute | CallingConv::Gfx => {
                ["workgroup", "cluster"]
                    .iter()
                    .any(|group| !ir.has_attribute(&format!("amdgpu-no-{group}-id-{axis}")))
            }
            _ => false,
        })
    }

    pub fn has_scratch(&self) -> bool {
        self.resources.scratch > 0 || self.resources.has_dynamic_stack
    }

    /// The unit in which a wave's scratch is counted, and the largest count.
    fn scratch_field(&self) -> (u64, u64) {
        match self.function.target.generation() {
            Generation::Gfx12 => (256, (1 << 18) - 1),
            Generation::Gfx11 => (256, (1 << 15) - 1),
            _ => (1024, (1 << 13) - 1),
        }
    }

    pub fn scratch_blocks(&self) -> u32 {
        let bytes = self.resources.scratch.saturating_mul(self.function.target.wave_size().into());
        bytes.div_ceil(self.scratch_field().0) as u32
    }

    pub fn lds_granule(&self) -> u32 {
        addressable_lds(&self.function.target) / 128
    }

    pub fn lds_blocks(&self) -> u32 {
        self.function.info.lds_size.div_ceil(self.lds_granule())
    }

    /// The LDS of a pixel shader, which is counted in larger blocks from gfx11 on.
    pub fn pixel_lds_blocks(&self) -> u32 {
        let is_coarse = self.function.target.generation() >= Generation::Gfx11;
        self.lds_blocks().div_ceil(1 << u32::from(is_coarse))
    }

    pub fn is_rdna(&self) -> bool {
        self.function.target.generation() >= Generation::Gfx10
    }

    /// Whether a work group may spread over both compute units of a pair.
    pub fn is_paired(&self) -> bool {
        self.is_rdna() && !self.function.target.has(feature::CUMODE)
    }

    /// The low bits of `PGM_RSRC1`.
    pub fn register_blocks(&self) -> u32 {
        self.function.target.register_blocks(self.allocated_vgprs, self.allocated_sgprs)
    }

    pub fn rsrc1(&self) -> u32 {
        let mode = &self.function.info.mode;
        let has_modes = self.function.target.generation() < Generation::Gfx12;
        let (is_paired, is_ordered) = (self.is_paired(), self.is_rdna());
        let common = [
            (16, mode.fp32_input_denormals),
            (17, mode.fp32_output_denormals),
            (18, mode.fp64_fp16_input_denormals),
            (19, mode.fp64_fp16_output_denormals),
            (21, has_modes && mode.dx10_clamp),
            (23, has_modes && mode.ieee),
        ];
        let own: &[(u32, bool)] = match stage(self.function) {
            CallingConv::Compute => &[(29, is_paired), (30, is_ordered), (31, self.is_rdna())],
            CallingConv::Pixel => &[(25, is_ordered)],
            CallingConv::Vertex => &[(27, is_ordered)],
            CallingConv::Geometry => &[(25, is_ordered), (27, is_paired)],
            CallingConv::Hull => &[(24, is_ordered), (26, is_paired)],
            _ => &[],
        };
        self.register_blocks() | bits(&common) | bits(own)
    }

    /// Under HSA the runtime sets this, and the size of LDS.
    pub fn has_trap_handler(&self) -> bool {
        let target = &self.function.target;
        target.os() != Os::AmdHsa && target.has(feature::TRAP_HANDLER)
    }

    pub fn compute_rsrc2(&self) -> u32 {
        let (given, [x, y, z]) = (self.arguments(), self.workgroup_ids());
        let flags = [
            (0, self.has_scratch()),
            (6, self.has_trap_handler()),
            (7, x),
            (8, y),
            (9, z),
            (10, given.workgroup_info.is_some()),
            (11, given.workitem_id_y.is_some() && given.workitem_id_z.is_none()),
            (12, given.workitem_id_z.is_some()),
        ];
        let lds = if self.function.target.os() == Os::AmdHsa { 0 } else { self.lds_blocks() };
        bits(&flags) | self.user_sgprs() << 1 | lds << 15
    }
}

fn bits(flags: &[(u32, bool)]) -> u32 {
    flags.iter().map(|&(bit, is_set)| u32::from(is_set) << bit).sum()
}
