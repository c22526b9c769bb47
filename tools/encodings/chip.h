// One GPU's encoder and printer, and the instances of an opcode that we feed them.
#pragma once
#include "common.h"
#include "llvm/MC/MCCodeEmitter.h"
#include "llvm/MC/MCContext.h"
#include "llvm/MC/MCDisassembler/MCDisassembler.h"
#include "llvm/MC/MCInstPrinter.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include <fstream>
#include <map>

extern "C" void LLVMInitializeAMDGPUDisassembler();

using Bytes = SmallVector<char, 24>;

// Bits of a register's encoding, above its 10-bit index.
constexpr unsigned VgprBit = 1 << 10, AgprBit = 1 << 11, HighHalfBit = 1 << 12;
constexpr unsigned SdwaCompareResultType = 46;

inline bool isSource(const MCOperandInfo &Info) {
  unsigned Type = Info.OperandType;
  return (Type >= 13 && Type <= 37) || (Type >= 41 && Type <= 43);
}

inline bool isMandatoryLiteral(const MCOperandInfo &Info) {
  return Info.OperandType >= 38 && Info.OperandType <= 40;
}

// What could not be learned. The run goes on, to list it all, and then fails.
inline unsigned Failures = 0;
inline void fail(const Twine &Why) {
  errs() << Why << "\n";
  ++Failures;
}

// Our label for each of LLVM's operand name ids.
inline std::string OperandLabels[NumOpNames];

// Each line after the first is a label, an opcode that has the operand, and its index there.
inline void loadOperandLabels(const char *Path) {
  Cpu Any("gfx900");
  StringMap<unsigned> ByName;
  for (unsigned Op = 0; Op < Any.TII->getNumOpcodes(); ++Op)
    ByName[Any.TII->getName(Op)] = Op;
  std::ifstream Anchors(Path);
  Anchors.ignore(200, '\n');
  unsigned Index;
  for (std::string Label, Opcode; Anchors >> Label >> Opcode >> Index;)
    OperandLabels[operandNameId(ByName.at(Opcode), Index)] = Label;
}

struct Chip {
  std::string Name;
  Cpu C;
  const MCSubtargetInfo &STI = *C.TM->getMCSubtargetInfo();
  MCContext Ctx{C.TT, C.TM->getMCAsmInfo(), C.TM->getMCRegisterInfo(), &STI};
  std::unique_ptr<MCCodeEmitter> Emitter{C.T->createMCCodeEmitter(*C.TII, Ctx)};
  std::unique_ptr<MCInstPrinter> Printer{
      C.T->createMCInstPrinter(C.TT, 0, *C.TM->getMCAsmInfo(), *C.TII, *C.TRI)};

  explicit Chip(StringRef Name, StringRef Features = "") : Name(Name), C(Name, Features) {}

  Bytes encode(const MCInst &Inst) {
    Bytes Out;
    SmallVector<MCFixup> Fixups;
    Emitter->encodeInstruction(Inst, Out, Fixups, STI);
    return Out;
  }

  std::string print(const MCInst &Inst) {
    std::string Text;
    raw_string_ostream OS(Text);
    Printer->printInst(&Inst, 0, "", STI, OS);
    return StringRef(Text).trim().str();
  }

  // The opcode and the text of the one instruction that the bytes are. LLVM decodes nothing before gfx8.
  std::optional<std::pair<unsigned, std::string>> decode(const Bytes &Code) {
    if (!Decoder && STI.checkFeatures("+gfx8-insts")) {
      LLVMInitializeAMDGPUDisassembler();
      Decoder.reset(C.T->createMCDisassembler(STI, Ctx));
    }
    MCInst Inst;
    uint64_t Size;
    ArrayRef<uint8_t> Input = arrayRefFromStringRef(StringRef(Code.data(), Code.size()));
    if (!Decoder || Decoder->getInstruction(Inst, Size, Input, 0, nulls()) != MCDisassembler::Success || Size != Code.size())
      return std::nullopt;
    return std::pair(Inst.getOpcode(), print(Inst));
  }

  MCRegister sgpr(unsigned Number) const {
    unsigned Reg = 1;
    while (C.TRI->getName(Reg) != "SGPR" + std::to_string(Number))
      ++Reg;
    return Reg;
  }

  // The members of a class that these GPUs can name, vector registers first.
  const std::vector<MCRegister> &members(int Class) {
    auto [It, IsNew] = Members.try_emplace(Class);
    if (IsNew && Class >= 0) {
      for (MCPhysReg Reg : *C.TRI->getRegClass(Class))
        if (isNameable(Reg))
          It->second.push_back(Reg);
      std::stable_partition(It->second.begin(), It->second.end(),
                            [&](MCRegister Reg) { return C.TRI->getEncodingValue(Reg) & VgprBit; });
    }
    return It->second;
  }

private:
  std::unique_ptr<MCDisassembler> Decoder;
  std::map<int, std::vector<MCRegister>> Members;

  // Leaves out placeholders, the registers that only gfx1250 has, and three that LLVM encodes as s0.
  bool isNameable(MCRegister Reg) const {
    StringRef RegName = C.TRI->getName(Reg);
    return !(C.TRI->getEncodingValue(Reg) & 0x300) && !C.TRI->isArtificial(Reg) &&
           !RegName.starts_with("SRC_FLAT_SCRATCH") && !RegName.starts_with("SGPR_NULL_HI") &&
           !RegName.ends_with("_REG") && RegName != "SGPR_NULL128" && RegName != "SGPR_NULL256" &&
           !(RegName.starts_with("TTMP") && RegName.count('_') == 2);
  }
};

// A real opcode on one GPU.
struct Form {
  Chip &On;
  unsigned Op;
  const MCInstrDesc &Desc = On.C.TII->get(Op);
  unsigned Count = Desc.getNumOperands();
  std::vector<std::string> Labels = operandLabels();

  const MCOperandInfo &info(unsigned I) const { return Desc.operands()[I]; }
  StringRef label(unsigned I) const { return Labels[I]; }
  int tiedTo(unsigned I) const { return Desc.getOperandConstraint(I, MCOI::TIED_TO); }
  bool isExport() const { return Desc.TSFlags >> 23 & 1; }

  int indexOf(const Twine &Label) const {
    auto It = find(Labels, Label.str());
    return It == Labels.end() ? -1 : It - Labels.begin();
  }

  const std::vector<MCRegister> &registers(unsigned I, unsigned Mode) const {
    return On.members(On.C.TII->MCInstrInfo::getOpRegClassID(info(I), Mode));
  }
  const std::vector<MCRegister> &registers(unsigned I) const {
    return registers(I, On.STI.getHwMode(MCSubtargetInfo::HwMode_RegInfo));
  }

  MCOperand operandFor(MCRegister Reg) const {
    return MCOperand::createReg(AMDGPU::getMCReg(Reg, On.STI));
  }

  // Tied operands move together.
  MCInst with(MCInst Inst, unsigned I, MCOperand Operand) const {
    for (unsigned J = 0; J < Count; ++J)
      if (J == I || tiedTo(J) == int(I))
        Inst.getOperand(J) = Operand;
    return Inst;
  }
  MCInst withImm(MCInst Inst, unsigned I, int64_t Value) const {
    return with(std::move(Inst), I, MCOperand::createImm(Value));
  }

  // The first register of each class, and zeros.
  MCInst plain() const {
    MCInst Inst;
    Inst.setOpcode(Op);
    for (unsigned I = 0; I < Count; ++I)
      Inst.addOperand(registers(I).empty() ? MCOperand::createImm(0) : operandFor(registers(I)[0]));
    for (unsigned I = 0; I < Count; ++I)
      if (tiedTo(I) >= 0)
        Inst.getOperand(I) = Inst.getOperand(tiedTo(I));
    return Inst;
  }

  // How many values the printer has a name for, where it would crash on a larger one.
  std::optional<unsigned> printableValues(unsigned I) const {
    if (is_contained({"dst_sel", "src0_sel", "src1_sel"}, label(I)))
      return 7;
    return label(I) == "dst_unused" ? std::optional(3u) : std::nullopt;
  }

private:
  std::vector<std::string> operandLabels() const {
    std::vector<std::string> Out;
    for (unsigned I = 0; I < Count; ++I) {
      int Id = operandNameId(Op, I);
      Out.push_back(Id < 0 ? "" : OperandLabels[Id]);
    }
    return Out;
  }
};
