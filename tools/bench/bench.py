"""Measures wavemir beside llc-22, natively and in Chromium. Run it as `./x bench`."""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median

import assembler
import checking
import growth
from cost import PIPELINE, TARGET, Cost, cost_of
from inputs import SHAPES, write_input

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CONFORMANCE = ROOT / "tests" / "conformance"

# Those of the conformance suite's `speed`.
SPEED_PASSES = [
    "si-shrink-instructions",
    "livevars",
    "phi-node-elimination",
    "si-lower-control-flow",
    "twoaddressinstruction",
]


def pipeline(args: argparse.Namespace, folder: Path) -> None:
    """llc's -O0, its quickest way to an object, is given too."""
    examples = sorted((ROOT / "examples" / "kernels").glob("*.mir"))
    # Those for later GPUs stop before allocation.
    kernels = [path for path in examples if "-stop-after" not in path.read_text()]
    inputs = {"example kernels": kernels}
    inputs |= {f"{shape}, {args.size}": [write_input(folder, shape, args.size)] for shape in SHAPES}
    print(f"{'full pipeline':28}{'wavemir':>11}{'/ llc':>9}{'/ llc -O0':>11}{'memory / llc':>14}")
    for name, paths in inputs.items():
        rounds = [
            [total(program, paths) for program in ([args.bin], ["llc-22"], ["llc-22", "-O0"])]
            for _ in range(args.runs)
        ]
        time = median(ours.seconds for ours, _, _ in rounds)
        full = median(ours.seconds / theirs.seconds for ours, theirs, _ in rounds)
        unoptimised = median(ours.seconds / theirs.seconds for ours, _, theirs in rounds)
        memory = median(ours.megabytes / theirs.megabytes for ours, theirs, _ in rounds)
        print(f"{name:28}{time * 1000:8.0f} ms{full:9.3f}{unoptimised:11.3f}{memory:14.2f}")


def total(program: list[str], paths: list[Path]) -> Cost:
    costs = [cost_of([*program, *TARGET, *PIPELINE, str(path)]) for path in paths]
    return Cost(sum(cost.seconds for cost in costs), max(cost.megabytes for cost in costs), {})


def memory(args: argparse.Namespace, folder: Path) -> None:
    """Both only read and print, since at this size the passes of llc would take too long."""
    print(f"{'peak memory':28}{'wavemir':>11}{'llc':>11}{'ratio':>8}")
    # llc needs 15 GB and more to verify that many blocks in one function.
    for shape in [shape for shape in SHAPES if not shape.endswith("blocks")]:
        path = write_input(folder, shape, growth.LARGE)
        ours, theirs = (
            cost_of([program, *TARGET, "-run-pass=none", str(path)]).megabytes
            for program in (args.bin, "llc-22")
        )
        print(f"{f'{shape}, {growth.LARGE}':28}{ours:8.0f} MB{theirs:8.0f} MB{ours / theirs:8.2f}")


def wasm(_: argparse.Namespace, folder: Path) -> None:
    path = folder / "diamonds.mir"
    script = "import generate; print(generate.chain_of_diamonds(20_000), end='')"
    path.write_bytes(subprocess.check_output([sys.executable, "-Bc", script], cwd=CONFORMANCE))
    subprocess.run(["node", HERE / "wasm.mjs", path, ",".join(SPEED_PASSES)], check=True)


PARTS: dict[str, Callable[[argparse.Namespace, Path], object]] = {
    "pipeline": pipeline,
    "memory": memory,
    "growth": lambda args, folder: growth.report(args.bin, args.runs, folder),
    "audit": lambda args, folder: checking.audit(args.bin, args.runs, folder),
    "blame": lambda args, folder: checking.blame(args.bin, args.runs, folder),
    "mc": lambda args, folder: assembler.report(args.bin, args.runs, folder),
    "wasm": wasm,
    "page": lambda *_: subprocess.run(["node", HERE / "page.mjs"], check=True),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./x bench", description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--bin", default=str(ROOT / "target" / "release" / "wavemir"))
    parser.add_argument("--runs", type=int, default=5, help="rounds, of which the median counts")
    parser.add_argument("--size", type=int, default=20_000, help="instructions, for `pipeline`")
    parser.add_argument("--keep", type=Path, help="a folder to keep the inputs in")
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for part in args.only or PARTS:
            PARTS[part](args, args.keep or Path(scratch))
            print(flush=True)


if __name__ == "__main__":
    main()
