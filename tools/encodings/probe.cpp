// probe ARCHIVE OPERAND-NAMES OTHER-NAMES > encodings.jsonl
//
// The first line holds the GPUs and three small tables. Each other line is a real opcode: the GPUs
// that have it, its bit layout and its assembly syntax.
#include "aliases.h"
#include "ignored.h"
#include "syntax.h"
#include "llvm/TargetParser/TargetParser.h"

unsigned elfMachine(StringRef Gpu) asm("_ZN4llvm20AMDGPUTargetStreamer10getElfMachENS_9StringRefE");

// A pseudo that loads or stores a 16-bit register, and the opcodes for a high and a low half.
struct HalfForms {
  unsigned Pseudo, High, Low;
};
const HalfForms *halfForms(unsigned Op) asm("_ZN4llvm6AMDGPU15getT16D16HelperEj");

struct Gpu {
  std::unique_ptr<Chip> On;
  std::map<unsigned, Acceptance> Accepted;
  std::set<unsigned> Lowered;
};

static std::vector<Gpu> allGpus(const Matcher &Assembler) {
  std::vector<Gpu> Gpus;
  Cpu Any("gfx900");
  for (auto &Processor : Any.ST->getAllProcessorDescriptions()) {
    StringRef Name = Processor.Key;
    if (Name.starts_with("generic") || Name.starts_with("gfx125"))
      continue;
    Gpu &G = Gpus.emplace_back(Gpu{std::make_unique<Chip>(Name), {}, {}});
    G.Accepted = Assembler.accepted(*G.On);
    for (unsigned Op = 0; Op < Any.TII->getNumOpcodes(); ++Op)
      if (int Real = pseudoToMCOpcode(G.On->C.TII, Op); Real >= 0 && Real != int(Op))
        G.Lowered.insert(Real);
  }
  return Gpus;
}

static json::Object describe(const Form &F) {
  Layout Bits = learnLayout(F);
  Bytes Ignored = learnIgnored(F, Bits);
  json::Array Runs;
  for (Run R : Bits.Runs)
    Runs.push_back(json::Array{R.Operand, R.At, R.From, R.Length, R.Inverted});
  return json::Object{{"name", F.On.C.TII->getName(F.Op)},
                      {"generation", AMDGPU::getIsaVersion(F.On.Name).Major},
                      {"fixed", toHex(StringRef(Bits.Fixed.data(), Bits.Fixed.size()))},
                      {"ignored", toHex(StringRef(Ignored.data(), Ignored.size()))},
                      {"runs", std::move(Runs)},
                      {"syntax", SyntaxLearner(F, Bits.Widths).learn()}};
}

// The messages and hardware registers that have names, and on which GPUs: "kind value name" -> GPUs.
static json::Object namedValues(std::vector<Gpu> &Gpus) {
  std::map<std::string, std::string> Owners;
  for (auto [Index, G] : enumerate(Gpus)) {
    auto learn = [&](StringRef Pseudo, StringRef Kind, int Count, int OtherBits) {
      unsigned Op = 0;
      while (G.On->C.TII->getName(Op) != Pseudo)
        ++Op;
      Form F{*G.On, unsigned(pseudoToMCOpcode(G.On->C.TII, Op))};
      for (int Value = 0; Value < Count; ++Value) {
        std::string Text = G.On->print(F.withImm(F.plain(), F.Count - 1, Value | OtherBits));
        StringRef Name = StringRef(Text).split('(').second.drop_back(Text.back() == ')');
        if (!Name.empty() && isUpper(Name[0])) {
          std::string Key = (Kind + " " + Twine(Value) + " " + Name).str();
          Owners.try_emplace(Key, Gpus.size(), '0').first->second[Index] = '1';
        }
      }
    };
    learn("S_SENDMSG", "sendmsg", G.On->STI.checkFeatures("+gfx11-insts") ? 256 : 1024, 0);
    learn("S_GETREG_B32", "hwreg", 64, /*all 32 bits*/ 31 << 11);
  }
  json::Object Out;
  for (auto &[Key, Members] : Owners)
    Out[Key] = Members;
  return Out;
}

// The other names of mnemonics, and on which GPUs: "alias mnemonic" -> GPUs.
static json::Object aliases(std::vector<Gpu> &Gpus, const std::set<std::string> &Names) {
  std::map<std::string, std::string> Owners;
  for (auto [Index, G] : enumerate(Gpus)) {
    std::map<std::string, std::string> Renamed = renamings(*G.On, Names);
    for (auto &[Op, How] : G.Accepted) {
      if (How.Mnemonics.size() == 1)
        continue;
      std::string Text = G.On->print(Form{*G.On, Op}.plain());
      std::string Printed = withoutSuffix(StringRef(Text).split(' ').first);
      for (const std::string &Mnemonic : How.Mnemonics)
        if (withoutSuffix(Mnemonic) != Printed)
          Renamed[withoutSuffix(Mnemonic)] = Printed;
    }
    for (auto &[Alias, Mnemonic] : Renamed)
      Owners.try_emplace(Alias + " " + Mnemonic, Gpus.size(), '0').first->second[Index] = '1';
  }
  json::Object Out;
  for (auto &[Key, Members] : Owners)
    Out[Key] = Members;
  return Out;
}

int main(int Argc, char **Argv) {
  if (Argc != 4)
    return errs() << "usage: probe libLLVMAMDGPUAsmParser.a operand-names.txt other-names.txt\n", 2;
  loadOperandLabels(Argv[2]);
  Matcher Assembler(Argv[1]);
  std::vector<Gpu> Gpus = allGpus(Assembler);
  std::set<unsigned> Known = Assembler.known();
  json::Array Names;
  for (Gpu &G : Gpus) {
    StringRef Canonical = AMDGPU::getArchNameAMDGCN(AMDGPU::parseArchAMDGCN(G.On->Name));
    Names.push_back(json::Array{G.On->Name, Canonical, elfMachine(G.On->Name)});
  }
  const TargetInstrInfo &TII = *Gpus[0].On->C.TII;
  json::Array Halves;
  for (unsigned Op = 0; Op < TII.getNumOpcodes(); ++Op)
    if (const HalfForms *Forms = halfForms(Op))
      Halves.push_back(json::Array{TII.getName(Op), TII.getName(Forms->Low), TII.getName(Forms->High)});
  json::Object Head{{"gpus", std::move(Names)}, {"named", namedValues(Gpus)}, {"halves", std::move(Halves)}};
  Head["aliases"] = aliases(Gpus, namesToTry(Assembler, TII, Argv[3]));
  outs() << json::Value(std::move(Head)) << "\n";

  for (unsigned Op = 0; Op < TII.getNumOpcodes(); ++Op) {
    if (TII.get(Op).isPseudo() || !TII.get(Op).Size)
      continue;
    // An opcode has the same bits and syntax on each GPU that has it, so one GPU is asked.
    // The assembler alone can mislead: it takes some opcodes of one generation on another.
    auto claim = [&](const Gpu &G) { return 2 * G.Lowered.count(Op) + G.Accepted.count(Op); };
    auto Owner = max_element(Gpus, [&](const Gpu &A, const Gpu &B) { return claim(A) < claim(B); });
    if (!claim(*Owner))
      continue;
    json::Object Row = describe(Form{*Owner->On, Op});
    std::string Accepted, Lowered;
    std::set<std::string> Modes;
    for (Gpu &G : Gpus) {
      if (auto It = G.Accepted.find(Op); It != G.Accepted.end())
        Modes.insert(It->second.Modes.begin(), It->second.Modes.end());
      Accepted += '0' + G.Accepted.count(Op);
      Lowered += '0' + G.Lowered.count(Op);
    }
    Row["accepted"] = Accepted;
    Row["modes"] = json::Array(Modes);
    Row["lowered"] = Lowered;
    Row["known"] = Known.count(Op) > 0;
    outs() << json::Value(std::move(Row)) << "\n";
  }
  return Failures != 0;
}
