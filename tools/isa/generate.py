"""Writes crate/isa/data from the installed LLVM 22. Run it as `./x isa`."""

import json
from pathlib import Path

import llvm_probe
import opcodes
import processors
import registers
from tables import DATA


def main() -> None:
    facts = json.loads(llvm_probe.output(Path(__file__).parent / "facts.cpp"))
    DATA.mkdir(exist_ok=True)
    opcodes.add_boolean_pseudos(facts)
    numbering = opcodes.numbering(facts)
    opcodes.write(facts, numbering)
    registers.write(facts)
    processors.write(facts, numbering)


if __name__ == "__main__":
    main()
