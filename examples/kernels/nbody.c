// N-body forces: a uniform loop over scalar loads, with a reciprocal square root.
// GPU: gfx90a
#include "gpu.h"

typedef struct { float x, y, z, mass; } Body;

KERNEL nbody(GLOBAL Body *restrict forces, GLOBAL const Body *restrict bodies) {
  Body self = bodies[global_id()], force = {0, 0, 0, 0};
#pragma nounroll
  for (u32 other = 0; other < 16; other++) {
    Body body = bodies[other];
    float dx = body.x - self.x, dy = body.y - self.y, dz = body.z - self.z;
    float inverse = __builtin_amdgcn_rsqf(dx * dx + dy * dy + dz * dz + 0.01f);
    float scale = body.mass * inverse * inverse * inverse;
    force.x += dx * scale;
    force.y += dy * scale;
    force.z += dz * scale;
  }
  forces[global_id()] = force;
}
