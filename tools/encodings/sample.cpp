// sample ARCHIVE OPERAND-NAMES GPU[,FEATURES] COUNT > samples.txt
//
// Random instances of every real opcode that the GPU has, with LLVM's bytes and text:
//   OPCODE operand operand ... | bytes | text
#include "matcher.h"
#include "layout.h"
#include "llvm/ADT/APFloat.h"
#include <random>

static std::mt19937_64 Random;
static uint64_t below(uint64_t Limit) { return Random() % Limit; }

// An inline integer, the bits of an inline float of any width, or a literal.
static int64_t constant() {
  static const double Floats[] = {0.5, -0.5, 1, -1, 2, -2, 4, -4, 0.15915494309189532};
  const fltSemantics *Formats[] = {&APFloat::IEEEhalf(), &APFloat::BFloat(), &APFloat::IEEEsingle(),
                                   &APFloat::IEEEdouble()};
  switch (below(8)) {
  case 0:
  case 1:
    return int64_t(below(84)) - 17;
  case 2:
    return below(2) ? int16_t(Random()) : uint16_t(Random());
  case 3:
    return below(2) ? int64_t(int32_t(Random())) : int64_t(uint32_t(Random()));
  case 4:
    return below(2) ? Random() << 32 : uint32_t(-1 - below(17));
  default:
    APFloat Value(Floats[below(std::size(Floats))]);
    bool Inexact;
    Value.convert(*Formats[below(std::size(Formats))], APFloat::rmNearestTiesToEven, &Inexact);
    return below(2) ? Value.bitcastToAPInt().getSExtValue() : Value.bitcastToAPInt().getZExtValue();
  }
}

static int64_t immediate(const Form &F, unsigned I, unsigned Width) {
  if (auto Limit = F.printableValues(I))
    return below(*Limit);
  if (F.label(I) == "dpp_ctrl" && StringRef(F.On.print(F.plain())).contains("DP ALU"))
    return 0x150 + below(16);
  if (F.On.C.TII->getName(F.Op).starts_with("V_INTERP_MOV") && I == 1)
    return below(3);
  if (F.label(I) == "cpol")
    Width = std::min(Width, 6u);
  if (F.label(I) == "fi" && Width > 1)
    return 0xe9 + below(2);
  if (F.label(I).ends_with("_modifiers"))
    return below(3) ? below(16) : below(2) * 16;
  if (isMandatoryLiteral(F.info(I)))
    Width = F.info(I).OperandType == 39 ? 16 : 32;
  // Narrow values too, since most named values are small.
  Width = std::max(1u, Width);
  return below(4) ? below(1ull << (below(2) ? Width : 1 + below(Width))) : 0;
}

// A literal is no use as a sample where the operand cannot have one.
static int64_t source(const Form &F, unsigned I) {
  int64_t Value = constant();
  auto hexNumbers = [&](int64_t V) { return StringRef(F.On.print(F.withImm(F.plain(), I, V))).count("0x"); };
  bool IsInlineOnly = F.info(I).OperandType >= 27 || F.indexOf("dpp_ctrl") >= 0 || F.indexOf("dpp8") >= 0;
  return IsInlineOnly && hexNumbers(Value) > hexNumbers(0) ? below(65) : Value;
}

int main(int Argc, char **Argv) {
  if (Argc != 5)
    return errs() << "usage: sample libLLVMAMDGPUAsmParser.a operand-names.txt GPU[,FEATURES] COUNT\n", 2;
  loadOperandLabels(Argv[2]);
  auto [Name, Features] = StringRef(Argv[3]).split(',');
  Chip On(Name, Features);
  std::set<unsigned> Opcodes;
  for (auto &[Op, How] : Matcher(Argv[1]).accepted(On))
    Opcodes.insert(Op);
  for (unsigned Op = 0; Op < On.C.TII->getNumOpcodes(); ++Op)
    if (int Real = pseudoToMCOpcode(On.C.TII, Op); Real >= 0 && Real != int(Op))
      Opcodes.insert(Real);

  for (unsigned Op : Opcodes) {
    Form F{On, Op};
    if (F.Desc.isPseudo() || !F.Desc.Size)
      continue;
    Random.seed(Op);
    Layout Bits = learnLayout(F);
    for (int Left = atoi(Argv[4]); Left > 0; --Left) {
      MCInst Inst = F.plain();
      std::vector<std::string> Written(F.Count);
      for (unsigned I = 0; I < F.Count; ++I) {
        auto &Regs = F.registers(I);
        if (F.tiedTo(I) >= 0)
          continue;
        if (Regs.empty() || (isSource(F.info(I)) && !below(3))) {
          int64_t Value = isSource(F.info(I)) ? source(F, I) : immediate(F, I, Bits.Widths[I]);
          Inst = F.withImm(Inst, I, Value);
          Written[I] = std::to_string(Value);
          continue;
        }
        // The special registers come last in their classes.
        MCRegister Reg = Regs[Regs.size() - 1 - below(below(3) ? Regs.size() : std::min<size_t>(Regs.size(), 40))];
        Inst = F.with(Inst, I, F.operandFor(Reg));
        Written[I] = "$" + StringRef(On.C.TRI->getName(Reg)).lower();
      }
      outs() << On.C.TII->getName(Op);
      for (unsigned I = 0; I < F.Count; ++I)
        outs() << ' ' << Written[F.tiedTo(I) >= 0 ? F.tiedTo(I) : I];
      Bytes Code = On.encode(Inst);
      outs() << " | " << toHex(StringRef(Code.data(), Code.size()), true) << " | " << On.print(Inst) << '\n';
    }
  }
  return Failures != 0;
}
