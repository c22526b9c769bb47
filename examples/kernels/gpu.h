// What the example kernels share.
typedef unsigned char u8;
typedef unsigned u32;
typedef unsigned long long u64;

#define GROUP_SIZE 64
#define KERNEL __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(1, GROUP_SIZE))) void
#define GLOBAL __attribute__((address_space(1)))
#define LOCAL __attribute__((address_space(3), loader_uninitialized)) static

static inline u32 local_id(void) { return __builtin_amdgcn_workitem_id_x(); }
static inline u32 group_id(void) { return __builtin_amdgcn_workgroup_id_x(); }
static inline u32 global_id(void) { return group_id() * GROUP_SIZE + local_id(); }

static inline void barrier(void) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}
