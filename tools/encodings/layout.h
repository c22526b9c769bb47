// Learns where an opcode puts each operand: vary one operand, and explain each bit that moves.
#pragma once
#include "chip.h"

// `Length` bits of an operand's value, from bit `From`, are OR-ed into the instruction at bit `At`.
struct Run {
  unsigned Operand, At, From, Length;
  bool Inverted;
};

struct Layout {
  Bytes Fixed;
  std::vector<Run> Runs;
  std::vector<unsigned> Widths; // by operand: how many low bits of its value matter
};

// The number that an operand stands for. crate/mc/src/codes.rs computes the same.
inline uint64_t valueOf(const Form &F, unsigned I, const MCOperand &Operand) {
  if (Operand.isImm()) {
    int64_t Value = Operand.getImm();
    return !isSource(F.info(I)) ? Value : Value >= 0 ? 128 + Value : 192 - Value;
  }
  unsigned Code = F.On.C.TRI->getEncodingValue(Operand.getReg());
  if (F.info(I).OperandType == SdwaCompareResultType)
    return Code == 106 ? 0 : Code | 128;
  return (Code & 255) | bool(Code & (VgprBit | AgprBit)) << 8 | bool(Code & AgprBit) << 9 |
         bool(Code & HighHalfBit) << 10;
}

// A few registers that between them set and clear each bit. An opcode serves several GPUs, so they
// come from the operand's class in each hardware mode.
inline std::vector<MCOperand> registersToTry(const Form &F, unsigned I) {
  std::map<unsigned, MCOperand> ByCode;
  for (unsigned Mode : {0, 1, 4})
    for (MCRegister Reg : F.registers(I, Mode)) {
      unsigned Code = F.On.C.TRI->getEncodingValue(F.operandFor(Reg).getReg());
      bool IsSpecial = Code >= 106 && Code < 256;
      if (llvm::popcount(Code & 0x3ff) <= 1 || IsSpecial)
        ByCode.try_emplace(Code, F.operandFor(Reg));
    }
  // The field of a lane read holds VGPRs and one scalar, `lds_direct`.
  if (int Class = F.On.C.TII->MCInstrInfo::getOpRegClassID(F.info(I), 0); Class >= 0 && !isSource(F.info(I)))
    for (MCPhysReg Reg : *F.On.C.TRI->getRegClass(Class))
      if (StringRef(F.On.C.TRI->getName(Reg)) == "LDS_DIRECT")
        ByCode.try_emplace(F.On.C.TRI->getEncodingValue(Reg), MCOperand::createReg(Reg));
  // A field for aligned scalar tuples still has its low bits, which `null` sets.
  if (ByCode.count(0))
    for (unsigned Code : {1, 2})
      ByCode.try_emplace(Code, MCOperand::createReg(F.On.sgpr(Code)));
  std::vector<MCOperand> Out;
  for (auto &[Code, Operand] : ByCode)
    Out.push_back(Operand);
  return Out;
}

inline std::vector<MCOperand> operandsToTry(const Form &F, unsigned I) {
  static std::map<std::pair<int, int>, std::vector<MCOperand>> Cache;
  const MCOperandInfo &Info = F.info(I);
  auto [It, IsNew] = Cache.try_emplace({Info.RegClass, Info.Flags});
  if (IsNew)
    It->second = registersToTry(F, I);
  std::vector<MCOperand> Out = It->second;
  if (isSource(Info)) {
    for (int Value : {0, 1, 2, 4, 8, 16, 32, 64, -1})
      Out.push_back(MCOperand::createImm(Value));
  } else if (Out.empty()) {
    for (int Bit = 0; Bit <= 32; ++Bit)
      Out.push_back(MCOperand::createImm(Bit < 32 ? 1ull << Bit : 0));
  }
  return Out;
}

inline void learnOperand(const Form &F, unsigned I, Layout &Out) {
  MCInst Plain = F.plain();
  std::vector<std::pair<uint64_t, Bytes>> Seen;
  for (MCOperand Operand : operandsToTry(F, I))
    Seen.push_back({valueOf(F, I, Operand), F.On.encode(F.with(Plain, I, Operand))});

  for (unsigned At = 0; At < Out.Fixed.size() * 8; ++At) {
    auto bit = [&](auto &Sample) -> bool { return Sample.second[At / 8] >> At % 8 & 1; };
    if (all_of(Seen, [&](auto &Sample) { return bit(Sample) == bit(Seen[0]); }))
      continue;
    Out.Fixed[At / 8] &= ~(1 << At % 8);
    auto explains = [&](uint64_t Mask, bool Inverted) {
      return all_of(Seen, [&](auto &Sample) { return bit(Sample) == (bool(Sample.first & Mask) != Inverted); });
    };
    auto take = [&](unsigned From, bool Inverted) {
      Out.Runs.push_back({I, At, From, 1, Inverted});
      Out.Widths[I] = std::max(Out.Widths[I], From + 1);
    };
    Run *Last = Out.Runs.empty() ? nullptr : &Out.Runs.back();
    if (Last && Last->Operand == I && Last->At + Last->Length == At &&
        explains(1ull << (Last->From + Last->Length), Last->Inverted)) {
      Out.Widths[I] = std::max(Out.Widths[I], Last->From + ++Last->Length);
      continue;
    }
    unsigned Choice = 0;
    while (Choice < 64 && !explains(1ull << Choice % 32, Choice / 32))
      ++Choice;
    if (Choice < 64) {
      take(Choice % 32, Choice / 32);
    } else if (Last && Last->From + Last->Length == 7 && explains(1 << 7 | 1 << 10, false)) {
      // In the short encodings of 16-bit operands, bit 7 also selects a register's high half.
      ++Last->Length;
      take(10, false);
    } else {
      fail(F.On.C.TII->getName(F.Op) + ": cannot explain bit " + Twine(At));
    }
  }
}

inline Layout learnLayout(const Form &F) {
  Layout Out{F.On.encode(F.plain()), {}, std::vector<unsigned>(F.Count)};
  for (unsigned I = 0; I < F.Count; ++I)
    if (F.tiedTo(I) < 0)
      learnOperand(F, I, Out);
  return Out;
}
