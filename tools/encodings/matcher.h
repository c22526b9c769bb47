// Which opcodes the assembler accepts on a GPU, read from its own matching tables.
//
// The tables are private to one object file of the archive, so they are read from there. Asking the
// assembler instead needs an instance that it accepts, and failing to find one proves nothing.
#pragma once
#include "chip.h"
#include "llvm/MC/MCObjectFileInfo.h"
#include "llvm/MC/MCParser/MCAsmParser.h"
#include "llvm/MC/MCParser/MCParsedAsmOperand.h"
#include "llvm/MC/MCParser/MCTargetAsmParser.h"
#include "llvm/MC/MCStreamer.h"
#include "llvm/Object/Archive.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/SourceMgr.h"
#include <set>

// LLVM's assembler, at the start of a text.
struct AsmReader {
  SourceMgr Sources;
  MCContext Ctx;
  std::unique_ptr<MCObjectFileInfo> FileInfo;
  std::unique_ptr<MCStreamer> Streamer;
  std::unique_ptr<MCAsmParser> Parser;
  std::unique_ptr<MCTargetAsmParser> Target;

  AsmReader(Chip &On, const MCSubtargetInfo &STI, StringRef Text)
      : Ctx(On.C.TT, On.C.TM->getMCAsmInfo(), On.C.TM->getMCRegisterInfo(), &STI),
        FileInfo(On.C.T->createMCObjectFileInfo(Ctx, false)) {
    Ctx.setObjectFileInfo(FileInfo.get());
    Streamer.reset(On.C.T->createNullStreamer(Ctx));
    Sources.AddNewSourceBuffer(MemoryBuffer::getMemBufferCopy(Text), SMLoc());
    Parser.reset(createMCAsmParser(Sources, Ctx, *Streamer, *On.C.TM->getMCAsmInfo()));
    Target.reset(On.C.T->createMCAsmParser(STI, *Parser, *On.C.TII, MCTargetOptions()));
  }
};

// Under which names the assembler takes an opcode, and in which modes.
struct Acceptance {
  std::set<std::string> Mnemonics, Modes;
};

class Matcher {
  struct Entry {
    uint16_t Mnemonic, Opcode, Conversion, FeatureSet, OperandClasses[26];
  };
  std::vector<Entry> Entries;
  std::vector<FeatureBitset> FeatureSets;
  // Each is its length in one byte, then its text.
  std::vector<char> Mnemonics;

  std::string mnemonic(const Entry &E) const { return std::string(&Mnemonics.at(E.Mnemonic + 1), Mnemonics[E.Mnemonic]); }

  template <class T> static void append(std::vector<T> &To, StringRef Data) {
    if (Data.size() % sizeof(T))
      report_fatal_error("the assembler's tables have changed shape");
    size_t Old = To.size();
    To.resize(Old + Data.size() / sizeof(T));
    memcpy(static_cast<void *>(&To[Old]), Data.data(), Data.size());
  }

public:
  explicit Matcher(StringRef ArchivePath) {
    ExitOnError Must;
    auto File = Must(object::createBinary(ArchivePath));
    Error Failure = Error::success();
    for (auto &Member : cast<object::Archive>(File.getBinary())->children(Failure)) {
      auto Object = Must(Member.getAsBinary());
      for (auto &Section : cast<object::ObjectFile>(*Object).sections()) {
        StringRef Name = Must(Section.getName());
        if (Name.starts_with(".rodata._ZL11MatchTable"))
          append(Entries, Must(Section.getContents()));
        if (Name == ".rodata._ZL13MnemonicTable")
          append(Mnemonics, Must(Section.getContents()));
        if (Name == ".rodata._ZL14FeatureBitsets")
          append(FeatureSets, Must(Section.getContents()));
      }
    }
    Must(std::move(Failure));
    if (Entries.empty() || Mnemonics.empty() || FeatureSets.empty())
      report_fatal_error("the assembler's tables are missing from " + ArchivePath);
  }

  // The opcodes accepted in any of the GPU's wave sizes and 16-bit register modes.
  std::map<unsigned, Acceptance> accepted(Chip &On) const {
    using Choices = std::vector<std::pair<std::string, std::string>>;
    Choices Waves{{"", ""}}, Halves{{"", ""}};
    if (On.STI.checkFeatures("+gfx10-insts"))
      Waves = {{"wave32", ""}, {"wave64", "+wavefrontsize64,-wavefrontsize32,"}};
    if (On.STI.checkFeatures("+gfx11-insts"))
      Halves = {{"real16", "+real-true16"}, {"fake16", "-real-true16"}};
    std::map<unsigned, Acceptance> Opcodes;
    for (auto &[Wave, WaveFeatures] : Waves)
      for (auto &[Half, HalfFeatures] : Halves) {
        std::unique_ptr<MCSubtargetInfo> STI(On.C.T->createMCSubtargetInfo(On.C.TT, On.Name, WaveFeatures + HalfFeatures));
        FeatureBitset Missing = ~AsmReader(On, *STI, "").Target->getAvailableFeatures();
        for (const Entry &E : Entries)
          if ((FeatureSets.at(E.FeatureSet) & Missing).none()) {
            Opcodes[E.Opcode].Mnemonics.insert(mnemonic(E));
            Opcodes[E.Opcode].Modes.insert({Wave, Half});
          }
      }
    return Opcodes;
  }

  std::set<std::string> mnemonics() const {
    std::set<std::string> Names;
    for (const Entry &E : Entries)
      Names.insert(mnemonic(E));
    return Names;
  }

  // The others exist only for the compiler, as twins of an opcode that has their text and bytes.
  std::set<unsigned> known() const {
    std::set<unsigned> Opcodes;
    for (const Entry &E : Entries)
      Opcodes.insert(E.Opcode);
    return Opcodes;
  }
};
