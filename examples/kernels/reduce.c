// Sum reduction: a tree in local memory, with barriers.
// GPU: gfx900
#include "gpu.h"

LOCAL u32 partial[GROUP_SIZE];

KERNEL reduce(GLOBAL u32 *sums, GLOBAL const u32 *values) {
  u32 lane = local_id();
  partial[lane] = values[global_id()];
#pragma nounroll
  for (u32 stride = GROUP_SIZE / 2; stride > 0; stride /= 2) {
    barrier();
    if (lane < stride)
      partial[lane] += partial[lane + stride];
  }
  if (lane == 0)
    sums[group_id()] = partial[0];
}
