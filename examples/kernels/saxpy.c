// SAXPY: a bounds check, two loads and a multiply-add.
// GPU: gfx900
#include "gpu.h"

KERNEL saxpy(GLOBAL float *y, GLOBAL const float *x, float a, u32 n) {
  u32 i = global_id();
  if (i < n)
    y[i] += a * x[i];
}
