"""Regenerate examples/kernels/*.mir: what clang 22 and llc 22 select from each C source."""

import re
import shutil
import subprocess
from pathlib import Path

KERNELS = Path(__file__).resolve().parents[2] / "examples" / "kernels"
TRIPLE = "amdgcn-amd-amdhsa"
# The GPUs that the passes from coalescing on cover.
WHOLE_PIPELINE = re.compile(r"gfx[678]\d\d|gfx90[0-69c]")


def llvm(tool: str, *args: str, text: str = "") -> str:
    program = shutil.which(f"{tool}-22")
    if not program:
        raise SystemExit(f"{tool}-22 is missing: install llvm-22 and clang-22")
    command = [program, *args, "-o", "-"]
    done = subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, cwd=KERNELS)
    if done.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return done.stdout


def without_registers(mir: str) -> str:
    """The body gives each register's class again."""
    return re.sub(r"^registers:\n(?:  .*\n)*", "", mir, flags=re.MULTILINE)


def select(source: Path) -> str:
    title, gpu_line = source.read_text().splitlines()[:2]
    gpu = gpu_line.removeprefix("// GPU: ")
    flags = ["-nogpulib", "-O2", "-fno-ident", "-fno-strict-aliasing", "-fno-discard-value-names"]
    ir = llvm("clang", "-target", TRIPLE, f"-mcpu={gpu}", *flags, "-S", "-emit-llvm", source.name)
    # Without these attributes, -mcpu decides.
    ir = re.sub(r' "target-(cpu|features)"="[^"]*"', "", ir)
    target = [f"-mtriple={TRIPLE}", f"-mcpu={gpu}"]
    mir = llvm("llc", *target, "-stop-before=si-fix-sgpr-copies", "-simplify-mir", text=ir)
    # Reading it back numbers the registers as the page will show them.
    mir = without_registers(mir)
    mir = llvm("llc", *target, "-x", "mir", "-run-pass=none", "-simplify-mir", text=mir)
    mir = without_registers(mir)
    mir = re.sub(r" +$", "", mir, flags=re.MULTILINE)
    stop = [] if WHOLE_PIPELINE.fullmatch(gpu) else ["-stop-after=twoaddressinstruction"]
    return (
        f"# RUN: wavemir {' '.join(target + stop)} %s\n"
        f"# {title.removeprefix('// ')}\n"
        f"# Selected by LLVM 22 from {source.name}.\n{mir}"
    )


def main() -> None:
    for source in sorted(KERNELS.glob("*.c")):
        source.with_suffix(".mir").write_text(select(source))


if __name__ == "__main__":
    main()
