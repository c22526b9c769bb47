// Learns which of an opcode's fixed bits the disassembler does not look at: flip each, and decode.
#pragma once
#include "layout.h"

inline Bytes learnIgnored(const Form &F, const Layout &Bits) {
  Bytes Ignored(Bits.Fixed.size(), 0), Plain = F.On.encode(F.plain());
  if (int Fetch = F.indexOf("fi"); F.indexOf("dpp8") >= 0)
    Plain = F.On.encode(F.withImm(F.plain(), Fetch, 0xe9));
  auto Expected = F.On.decode(Plain);
  for (unsigned At = 0; Expected && At < Ignored.size() * 8; ++At) {
    if (any_of(Bits.Runs, [&](const Run &R) { return R.At <= At && At < R.At + R.Length; }))
      continue;
    Bytes Flipped = Plain;
    Flipped[At / 8] ^= 1 << At % 8;
    if (F.On.decode(Flipped) == Expected)
      Ignored[At / 8] |= 1 << At % 8;
  }
  return Ignored;
}
