// The other names that the assembler takes for a mnemonic.
//
// Most are compiled into code, so they cannot be listed, only tried: the mnemonics of other
// generations, the names of opcodes, and other-names.txt.
#pragma once
#include "matcher.h"

inline std::string withoutSuffix(StringRef Name) {
  for (StringRef Suffix : {"_dpp", "_sdwa", "_e32", "_e64"})
    Name.consume_back(Suffix);
  return Name.str();
}

inline std::set<std::string> namesToTry(const Matcher &Assembler, const TargetInstrInfo &TII, const char *OtherNames) {
  std::set<std::string> Names = Assembler.mnemonics();
  for (unsigned Op = 0; Op < TII.getNumOpcodes(); ++Op) {
    std::string Name = TII.getName(Op).lower();
    if (StringRef(Name).contains("_e32_x_") || StringRef(Name).starts_with("g_"))
      continue;
    for (size_t End = Name.size(); End != Name.npos && End > 0; End = Name.rfind('_', End - 1))
      Names.insert(Name.substr(0, End));
  }
  std::ifstream Others(OtherNames);
  Others.ignore(200, '\n');
  for (std::string Name; Others >> Name;)
    Names.insert(Name);
  for (auto It = Names.begin(); It != Names.end();)
    It = withoutSuffix(*It) != *It ? Names.erase(It) : std::next(It);
  return Names;
}

// What the assembler of this GPU makes of each name that it does not leave as it is.
inline std::map<std::string, std::string> renamings(Chip &On, const std::set<std::string> &Names) {
  std::map<std::string, std::string> Out;
  AsmReader Reader(On, On.STI, std::string(Names.size() + 1, '\n'));
  Reader.Parser->Lex();
  for (const std::string &Name : Names) {
    ParseInstructionInfo Info;
    SmallVector<std::unique_ptr<MCParsedAsmOperand>> Operands;
    Reader.Target->parseInstruction(Info, Name, SMLoc(), Operands);
    std::string Shown;
    raw_string_ostream OS(Shown);
    Operands[0]->print(OS, *On.C.TM->getMCAsmInfo());
    if (StringRef Read = StringRef(Shown).trim('\''); Read != Name)
      Out[Name] = Read.str();
  }
  return Out;
}
