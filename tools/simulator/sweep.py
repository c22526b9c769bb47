"""Blames llc's own logs in bulk: those of IR files, and of random kernels on every GPU in turn.

Each alarm is a fault of wavemir or of llc, so its log is kept. Other logs are deleted.
"""

import argparse
import shlex
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from random import Random

import corpus
import runlines
from generate import KernelWriter
from tools import execute, llvm_path

SECONDS = 3600
VERDICTS = {0: "cleared", 3: "undecided"}
TARGET_FLAGS = ("-mtriple=", "-mcpu=", "-mattr=")


@dataclass(frozen=True)
class Compilation:
    group: str
    name: str
    ir: str
    flags: list[str]


def files(folder: Path) -> Iterator[Compilation]:
    """Each file with each of its RUN lines."""
    for path in sorted(folder.glob("*.ll")):
        text = path.read_text()
        for number, flags in enumerate(runlines.whole_commands(text)):
            if not any(flag.startswith("-mcpu=") for flag in flags):
                # llc's default, which a log does not name.
                flags.append("-mcpu=generic" + "-hsa" * any("amdhsa" in flag for flag in flags))
            yield Compilation("files", f"{path.stem}-{number}", text, flags)


def kernels(seeds: range, scratch: Path) -> Iterator[Compilation]:
    """The two families of GPUs take turns."""
    families = list(corpus.GPUS.items())
    source = scratch / "kernel.c"
    for seed in seeds:
        family, gpus = families[seed % len(families)]
        gpu = gpus[seed // len(families) % len(gpus)]
        source.write_text(KernelWriter(Random(seed)).source())
        target = [f"-mtriple={corpus.TRIPLE}", f"-mcpu={gpu}"]
        clang = [llvm_path("clang"), "-target", corpus.TRIPLE, f"-mcpu={gpu}", "-nogpulib"]
        prelude = ["-include", str(corpus.KERNELS / "prelude.h")]
        ir = execute(
            [*clang, *corpus.C_FLAGS, *prelude, "-S", "-emit-llvm", source, "-o-"], SECONDS
        )
        if ir.code:
            raise SystemExit(f"{source} does not compile:\n{ir.err}")
        yield Compilation(f"kernels, {family}", f"kernel-{seed}-{gpu}", ir.text, target)


def judge(compilation: Compilation, program: str, folder: Path) -> tuple[str, str]:
    """The verdict, and what wavemir said last."""
    ir, log = (folder / f"{compilation.name}.{suffix}" for suffix in ("ll", "log"))
    ir.write_text(compilation.ir)
    llc = [llvm_path("llc"), *compilation.flags, "-print-after-all", str(ir), "-o", "-"]
    written = execute(llc, SECONDS)
    if written.code or "# Machine code for function" not in written.err:
        ir.unlink()
        return "not compiled", ""
    log.write_text(written.err)
    target = [flag for flag in compilation.flags if flag.startswith(TARGET_FLAGS)]
    command = [program, "blame", *target, str(log)]
    blamed = execute(command, SECONDS)
    if blamed.code not in VERDICTS:
        return "alarm", f"{shlex.join(command)}\n{blamed.err.strip()}"
    ir.unlink()
    log.unlink()
    return VERDICTS[blamed.code], (blamed.text + blamed.err).strip() if blamed.code else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", default="target/release/wavemir")
    parser.add_argument("--dir", type=Path, help="a folder of .ll files with RUN lines")
    parser.add_argument("--kernels", type=int, default=100, help="how many random kernels")
    parser.add_argument("--seed", type=int, default=0, help="that of the first kernel")
    parser.add_argument("--keep", type=Path, default=Path("target/sweep"), help="for alarms' logs")
    options = parser.parse_args()
    options.keep.mkdir(parents=True, exist_ok=True)
    seeds = range(options.seed, options.seed + options.kernels)
    counts = Counter[tuple[str, str]]()
    for compilation in chain(
        files(options.dir) if options.dir else [], kernels(seeds, options.keep)
    ):
        verdict, said = judge(compilation, options.bin, options.keep)
        counts[compilation.group, verdict] += 1
        print(f"{compilation.name}: {verdict}", *said.splitlines(), sep="\n    ", flush=True)
    for (group, verdict), count in sorted(counts.items()):
        print(f"{group:18}{verdict:14}{count:6}")
    return int(any(verdict == "alarm" for _, verdict in counts))


if __name__ == "__main__":
    sys.exit(main())
