"""Times the command beside llc-22, and measures how time and memory grow. Run it as `./x bench`."""

import argparse
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from inputs import SHAPES

ROOT = Path(__file__).parents[2]

TARGET = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"]
PIPELINE = ["-start-before=si-fix-sgpr-copies", "-filetype=obj"]
SMALL, LARGE = 20_000, 200_000
PARTS = ["pipeline", "growth", "memory"]


@dataclass(frozen=True)
class Cost:
    """CPU time, which a busy machine disturbs less than wall time, and peak memory."""

    seconds: float
    megabytes: float
    stages: dict[str, float]


def run_once(command: list[str]) -> Cost:
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen([*command, "-o", os.devnull], stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        log.seek(0)
        said = log.read()
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{said[:2000]}")
    rows = (line.split() for line in said.splitlines() if " ms  " in line)
    stages = {stage: float(time) / 1000 for time, _, stage in rows}
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stages)


def best_of(runs: int, command: list[str]) -> Cost:
    costs = [run_once(command) for _ in range(runs)]
    stages = {stage: min(cost.stages[stage] for cost in costs) for stage in costs[0].stages}
    return Cost(min(c.seconds for c in costs), min(c.megabytes for c in costs), stages)


def write_input(folder: Path, shape: str, size: int) -> str:
    """Another process makes it, since a child's peak memory counts its parent's."""
    path = folder / f"{shape.replace(' ', '-')}-{size}.mir"
    if not path.exists():
        with path.open("w") as file:
            script = f"import inputs; print(inputs.SHAPES[{shape!r}]({size}), end='')"
            subprocess.run(
                [sys.executable, "-Bc", script], cwd=Path(__file__).parent, stdout=file, check=True
            )
    return str(path)


def pipeline(args: argparse.Namespace, folder: Path) -> None:
    """llc runs more passes than we do, so its -O0 is given too."""
    examples = sorted((ROOT / "examples" / "kernels").glob("*.mir"))
    # Those for later GPUs stop before allocation.
    kernels = [str(path) for path in examples if "-stop-after" not in path.read_text()]
    inputs = {"example kernels": kernels}
    inputs |= {f"{shape}, {args.size}": [write_input(folder, shape, args.size)] for shape in SHAPES}
    print(f"{'full pipeline':28}{'wavemir':>11}{'/ llc':>9}{'/ llc -O0':>11}")
    for name, paths in inputs.items():
        ours, theirs, unoptimised = (
            sum(best_of(runs, [*program, *TARGET, *PIPELINE, path]).seconds for path in paths)
            for runs, program in [(args.runs, [args.bin]), (1, ["llc-22"]), (1, ["llc-22", "-O0"])]
        )
        print(f"{name:28}{ours * 1000:8.0f} ms{ours / theirs:9.3f}{ours / unoptimised:11.3f}")


def growth(args: argparse.Namespace, folder: Path) -> None:
    columns = []
    for shape in SHAPES:
        command = [args.bin, *TARGET, *PIPELINE, "-time-passes"]
        small, large = (
            best_of(args.runs, [*command, write_input(folder, shape, size)])
            for size in (SMALL, LARGE)
        )
        cells = {
            stage: (time * 1000, time / small.stages[stage]) for stage, time in large.stages.items()
        }
        cells["all (ms)"] = large.seconds * 1000, large.seconds / small.seconds
        cells["peak memory (MB)"] = large.megabytes, large.megabytes / small.megabytes
        columns.append(cells)
    print(f"{f'at {LARGE}, and over {SMALL}':28}" + "".join(f"{shape:>18}" for shape in SHAPES))
    for row in columns[0]:
        print(
            f"{row:28}"
            + "".join(f"{cells[row][0]:11.1f} {cells[row][1]:5.1f}x" for cells in columns)
        )


def memory(args: argparse.Namespace, folder: Path) -> None:
    """At the large size both only read and print, since the passes of llc would take too long."""
    print(f"{'peak memory':44}{'wavemir':>11}{'llc':>11}{'ratio':>8}")
    for shape in SHAPES:
        for size, flags in [(args.size, PIPELINE), (LARGE, ["-run-pass=none"])]:
            if size == LARGE and shape != "one block":
                continue  # llc needs 15 GB to verify that many blocks.
            path = write_input(folder, shape, size)
            ours, theirs = (
                run_once([program, *TARGET, *flags, path]).megabytes
                for program in (args.bin, "llc-22")
            )
            name = f"{shape}, {size}, {'full pipeline' if flags == PIPELINE else 'read and print'}"
            print(f"{name:44}{ours:8.0f} MB{theirs:8.0f} MB{ours / theirs:8.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--bin", default=str(ROOT / "target" / "release" / "wavemir"))
    parser.add_argument("--runs", type=int, default=3, help="the best run counts")
    parser.add_argument(
        "--size", type=int, default=SMALL, help="instructions, where llc compiles too"
    )
    parser.add_argument("--keep", type=Path, help="a folder to keep the inputs in")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for part in [pipeline, growth, memory]:
            if part.__name__ in (args.only or PARTS):
                part(args, args.keep or Path(scratch))
                print(flush=True)


if __name__ == "__main__":
    main()
