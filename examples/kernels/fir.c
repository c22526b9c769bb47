// FIR filter: a wide scalar load of coefficients feeds vector arithmetic.
// GPU: gfx700
#include "gpu.h"

KERNEL fir(GLOBAL float *restrict out, GLOBAL const float *restrict samples,
           GLOBAL const float *restrict taps) {
  GLOBAL const float *window = samples + global_id();
  float sum = 0;
  for (u32 tap = 0; tap < 8; tap++)
    sum += taps[tap] * window[tap];
  out[global_id()] = sum;
}
