// 64-bit hash: wide multiplies and shifts, split into 32-bit halves.
// GPU: gfx900
#include "gpu.h"

KERNEL hash(GLOBAL u64 *keys, u64 seed) {
  u64 x = keys[global_id()] + seed;
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  keys[global_id()] = x ^ x >> 31;
}
