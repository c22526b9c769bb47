; sums[i] += scale * terms[i], for one workgroup. One wait is too loose: the audit says which, and mends it.
	.amdgcn_target "amdgcn-amd-amdhsa--gfx942"
	.text
	.globl saxpy
	.p2align 8
	.type saxpy,@function
saxpy:
	s_load_dwordx4 s[4:7], s[0:1], 0x0
	s_load_dwordx2 s[2:3], s[0:1], 0x10
	s_waitcnt lgkmcnt(0)
	v_cmp_gt_u32_e32 vcc, s3, v0
	s_and_saveexec_b64 s[0:1], vcc
	s_cbranch_execz .Ldone
	v_lshlrev_b32_e32 v0, 2, v0
	global_load_dword v1, v0, s[6:7]
	global_load_dword v2, v0, s[4:5]
	s_waitcnt vmcnt(1)
	v_fmac_f32_e32 v2, s2, v1
	global_store_dword v0, v2, s[4:5]
.Ldone:
	s_endpgm

	.rodata
	.p2align 6
	.amdhsa_kernel saxpy
		.amdhsa_kernarg_size 24
		.amdhsa_user_sgpr_kernarg_segment_ptr 1
		.amdhsa_next_free_vgpr 3
		.amdhsa_next_free_sgpr 8
		.amdhsa_accum_offset 4
	.end_amdhsa_kernel

	.amdgpu_metadata
---
amdhsa.version: [1, 2]
amdhsa.kernels:
  - .name: saxpy
    .symbol: saxpy.kd
    .args:
      - { .name: sums, .offset: 0, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: terms, .offset: 8, .size: 8, .value_kind: global_buffer, .address_space: global }
      - { .name: scale, .offset: 16, .size: 4, .value_kind: by_value }
      - { .name: count, .offset: 20, .size: 4, .value_kind: by_value }
    .group_segment_fixed_size: 0
    .kernarg_segment_align: 8
    .kernarg_segment_size: 24
    .max_flat_workgroup_size: 256
    .private_segment_fixed_size: 0
    .sgpr_count: 14
    .vgpr_count: 3
    .wavefront_size: 64
...
	.end_amdgpu_metadata
