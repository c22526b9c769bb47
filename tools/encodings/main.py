"""Asks LLVM 22 about encodings. Run it as `./x encodings COMMAND`.

generate   writes crate/isa/data/encoding and the sample in crate/mc/tests/samples.txt
check      compares crate/mc with LLVM on random instances of every opcode
"""

import argparse
import subprocess
import sys
from pathlib import Path

import describe
import llvm_probe

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
GPUS = [
    "gfx600", "gfx700", "gfx803", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950",
    "gfx1010", "gfx1030", "gfx1030,+wavefrontsize64", "gfx1100", "gfx1100,+wavefrontsize64",
    "gfx1150", "gfx1200", "gfx1201,+wavefrontsize64",
]  # fmt: skip
SAMPLE_STRIDE = 97


def ask(program: str, *args: str) -> str:
    libraries = subprocess.check_output(["llvm-config-22", "--libdir"], text=True).strip()
    inputs = [f"{libraries}/libLLVMAMDGPUAsmParser.a", f"{ROOT}/tools/isa/operand-names.txt"]
    return subprocess.check_output([llvm_probe.build(HERE / program), *inputs, *args], text=True)


def samples(gpus: list[str], count: int, stride: int = 1) -> str:
    lines = []
    for gpu in gpus:
        instances = ask("sample.cpp", gpu, str(count)).splitlines()
        # Four in ten opcodes are images, which differ little.
        images = [line for line in instances if line.startswith("IMAGE")]
        others = [line for line in instances if not line.startswith("IMAGE")]
        lines += [f"# {gpu}", *others[::stride], *images[:: stride**2]]
    return "\n".join(lines) + "\n"


def generate() -> int:
    crate = ROOT / "crate/mc"
    describe.write(ask("probe.cpp", str(HERE / "other-names.txt")))
    (crate / "tests/samples.txt").write_text(samples(GPUS, 1, SAMPLE_STRIDE))
    return 0


def check(gpus: list[str], count: int) -> int:
    command = ["cargo", "run", "--quiet", "-p", "wavemir-mc", "--example", "compare"]
    ran = subprocess.run(command, cwd=ROOT, input=samples(gpus, count), text=True, check=False)
    return ran.returncode


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("command", choices=["generate", "check"])
    parser.add_argument("gpus", nargs="*", default=GPUS, help="GPU[,FEATURES] to check")
    parser.add_argument("--count", type=int, default=8, help="instances of each opcode")
    args = parser.parse_args()
    return generate() if args.command == "generate" else check(args.gpus, args.count)


if __name__ == "__main__":
    sys.exit(main())
