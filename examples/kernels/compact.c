// Stream compaction: a ballot, lane counts and one atomic for the wave.
// GPU: gfx900
#include "gpu.h"

KERNEL compact(GLOBAL u32 *kept, GLOBAL u32 *count, GLOBAL const u32 *values, u32 limit) {
  u32 value = values[global_id()];
  u64 keepers = __builtin_amdgcn_ballot_w64(value < limit);
  u32 rank = __builtin_amdgcn_mbcnt_hi(keepers >> 32, __builtin_amdgcn_mbcnt_lo(keepers, 0));
  u32 start = 0;
  if (local_id() == 0)
    start = __atomic_fetch_add(count, __builtin_popcountll(keepers), __ATOMIC_RELAXED);
  start = __builtin_amdgcn_readfirstlane(start);
  if (value < limit)
    kept[(start + rank) % 4096] = value;
}
