// Binary search: lanes leave a loop at different times, carrying a boolean.
// GPU: gfx900
#include "gpu.h"

KERNEL binary_search(GLOBAL int *places, GLOBAL const u32 *keys, GLOBAL const u32 *sorted) {
  u32 key = keys[global_id()], low = 0, high = 1024;
  int place = -1;
  while (low < high) {
    u32 middle = (low + high) / 2, found = sorted[middle];
    if (found == key) {
      place = middle;
      break;
    }
    if (found < key)
      low = middle + 1;
    else
      high = middle;
  }
  places[global_id()] = place;
}
