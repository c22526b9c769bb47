// RGBA to grey: byte extraction and 24-bit multiplies.
// GPU: gfx803
#include "gpu.h"

KERNEL grayscale(GLOBAL u32 *pixels) {
  u32 pixel = pixels[global_id()];
  u32 red = pixel & 255, green = pixel >> 8 & 255, blue = pixel >> 16 & 255;
  u32 grey = (77 * red + 150 * green + 29 * blue) >> 8;
  pixels[global_id()] = (pixel & 0xff000000) | grey * 0x010101;
}
