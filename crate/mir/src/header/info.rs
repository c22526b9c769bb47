//! `machineFunctionInfo`: what the target knows about a function.

use std::fmt::Write;

use wavemir_isa::{PhysReg, reg};

use super::field::{Field, fields};
use crate::Diagnostic;
use crate::yaml::read::Yaml;

fields! {
    /// A register that is not set is `PhysReg::NONE`.
    FunctionInfo {
        "explicitKernArgSize" explicit_kernarg_size: u64 = 0,
        "maxKernArgAlign" max_kernarg_align: u32 = 1,
        "ldsSize" lds_size: u32 = 0,
        "gdsSize" gds_size: u32 = 0,
        "dynLDSAlign" dynamic_lds_align: u32 = 1,
        "isEntryFunction" is_entry: bool = false,
        "isChainFunction" is_chain: bool = false,
        "noSignedZerosFPMath" no_signed_zeros: bool = false,
        "memoryBound" memory_bound: bool = false,
        "waveLimiter" wave_limiter: bool = false,
        "hasSpilledSGPRs" has_spilled_sgprs: bool = false,
        "hasSpilledVGPRs" has_spilled_vgprs: bool = false,
        "numWaveDispatchSGPRs" dispatch_sgprs: u32 = 0,
        "numWaveDispatchVGPRs" dispatch_vgprs: u32 = 0,
        "scratchRSrcReg" scratch_rsrc: PhysReg = reg::PRIVATE_RSRC_REG,
        "frameOffsetReg" frame_pointer: PhysReg = reg::FP_REG,
        "stackPtrOffsetReg" stack_pointer: PhysReg = reg::SP_REG,
        "bytesInStackArgArea" stack_argument_bytes: u32 = 0,
        "returnsVoid" returns_void: bool = true,
        /// `None` leaves them to the calling convention.
        "argumentInfo" arguments: Option<Arguments> = None,
        "psInputAddr" ps_input_address: u32 = 0,
        "psInputEnable" ps_input_enable: u32 = 0,
        "maxMemoryClusterDWords" max_memory_cluster_dwords: u32 = 8,
        "mode" mode: Mode = Mode::default(),
        "highBitsOf32BitAddress" high_address_bits: u32 = 0,
        "occupancy" occupancy: Option<u32> = None,
        "spillPhysVGPRs" spill_vgprs: Vec<PhysReg> = Vec::new(),
        "wwmReservedRegs" wwm_reserved: Vec<PhysReg> = Vec::new(),
        "scavengeFI" scavenge_slot: Option<String> = None,
        "vgprForAGPRCopy" vgpr_for_agpr_copy: PhysReg = PhysReg::NONE,
        "sgprForEXECCopy" sgpr_for_exec_copy: PhysReg = PhysReg::NONE,
        "longBranchReservedReg" long_branch_reg: PhysReg = PhysReg::NONE,
        "hasInitWholeWave" has_init_whole_wave: bool = false,
        "dynamicVGPRBlockSize" dynamic_vgpr_block_size: u32 = 0,
        "scratchReservedForDynamicVGPRs" dynamic_vgpr_scratch: u32 = 0,
        "numKernargPreloadSGPRs" kernarg_preload_sgprs: u32 = 0,
        "isWholeWaveFunction" is_whole_wave: bool = false,
    }
}

/// What is known of a function that was read from machine code. MIR does not say it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Lifted {
    /// With one, the function's stack size covers its callees, and the rest of this is filled in.
    pub has_descriptor: bool,
    pub has_dynamic_stack: bool,
    /// The low four bits of MODE at the start.
    pub rounding: u32,
    /// How many it asks for, AGPRs included.
    pub vgprs: u32,
}

/// What one pass tells the next of spills. MIR does not say it, so it is lost in printing.
#[derive(Clone, Debug, Default)]
pub struct SpillState {
    /// How many lanes of the last of `spillPhysVGPRs` hold no SGPR yet.
    pub free_lanes: u32,
    /// The vector registers that stand in for spill slots.
    pub homes: Vec<PhysReg>,
    /// Those of `wwmReservedRegs` that were listed only to be saved, and are not reserved.
    pub only_saved: Vec<PhysReg>,
    /// The VGPRs that whole-wave copies write, until they are reserved.
    pub copied_whole: Vec<PhysReg>,
}

fields! {
    /// The floating-point mode on entry.
    Mode {
        "ieee" ieee: bool = true,
        "dx10-clamp" dx10_clamp: bool = true,
        "fp32-input-denormals" fp32_input_denormals: bool = true,
        "fp32-output-denormals" fp32_output_denormals: bool = true,
        "fp64-fp16-input-denormals" fp64_fp16_input_denormals: bool = true,
        "fp64-fp16-output-denormals" fp64_fp16_output_denormals: bool = true,
    }
}

fields! {
    /// Where the values that hardware or the caller provides arrive.
    Arguments {
        "privateSegmentBuffer" private_segment_buffer: Option<Argument> = None,
        "dispatchPtr" dispatch_ptr: Option<Argument> = None,
        "queuePtr" queue_ptr: Option<Argument> = None,
        "kernargSegmentPtr" kernarg_segment_ptr: Option<Argument> = None,
        "dispatchID" dispatch_id: Option<Argument> = None,
        "flatScratchInit" flat_scratch_init: Option<Argument> = None,
        "privateSegmentSize" private_segment_size: Option<Argument> = None,
        "firstKernArgPreloadReg" first_kernarg_preload: Option<Argument> = None,
        "workGroupIDX" workgroup_id_x: Option<Argument> = None,
        "workGroupIDY" workgroup_id_y: Option<Argument> = None,
        "workGroupIDZ" workgroup_id_z: Option<Argument> = None,
        "workGroupInfo" workgroup_info: Option<Argument> = None,
        "LDSKernelId" lds_kernel_id: Option<Argument> = None,
        "privateSegmentWaveByteOffset" private_segment_wave_offset: Option<Argument> = None,
        "implicitArgPtr" implicit_arg_ptr: Option<Argument> = None,
        "implicitBufferPtr" implicit_buffer_ptr: Option<Argument> = None,
        "workItemIDX" workitem_id_x: Option<Argument> = None,
        "workItemIDY" workitem_id_y: Option<Argument> = None,
        "workItemIDZ" workitem_id_z: Option<Argument> = None,
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Argument {
    /// `PhysReg::NONE` if it arrives on the stack.
    pub reg: PhysReg,
    pub stack_offset: u32,
    /// The bits that hold it, where several share a register.
    pub mask: Option<u32>,
}

impl Field for Argument {
    fn read(&mut self, yaml: &mut Yaml<'_>) -> Result<(), Diagnostic> {
        yaml.map(&mut |yaml, key| match key.text.as_ref() {
            "reg" => self.reg.read(yaml),
            "offset" => self.stack_offset.read(yaml),
            "mask" => self.mask.read(yaml),
            _ => Err(key.unknown_key(&["reg", "offset", "mask"])),
        })
    }

    fn write(&self, out: &mut String) {
        let _ = match self.reg {
            PhysReg::NONE => write!(out, "{{ offset: {}", self.stack_offset),
            reg => write!(out, "{{ reg: '${reg}'"),
        };
        out.extend(self.mask.map(|mask| format!(", mask: {mask}")));
        out.push_str(" }");
    }
}
