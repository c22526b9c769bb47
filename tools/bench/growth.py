"""How time and memory grow from a small input to one ten times as large."""

import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import mean, median

from cost import PIPELINE, TARGET, Cost, cost_of
from inputs import SHAPES, write_input

SMALL, LARGE = 20_000, 200_000
VERIFIER = "machineverifier"

Round = tuple[list[Cost], Cost]


def rounds_of(count: int, command: list[str], small: Path, large: Path) -> list[Round]:
    """Each large run lies between small ones, since a shared machine's speed drifts."""

    def run(path: Path) -> Cost:
        return cost_of([*command, "-time-passes", str(path)])

    def one_round() -> Round:
        before = [run(small), run(small)]
        middle = run(large)
        return [*before, run(small), run(small)], middle

    return [one_round() for _ in range(count)]


def cells(rounds: list[Round], stage: str | None) -> str:
    def growth(of: Callable[[Cost], float]) -> float:
        return median(of(large) / max(1e-6, mean(map(of, small))) for small, large in rounds)

    def own(cost: Cost) -> float:
        return cost.stages[stage] if stage else cost.seconds

    time, memory = growth(lambda cost: cost.seconds), growth(lambda cost: cost.megabytes)
    alone = median(own(large) for _, large in rounds) * 1000
    return f"{time:8.1f}x{memory:8.1f}x{alone:12.1f} ms{growth(own):8.1f}x"


def rows(program: str, runs: int, folder: Path, shape: str) -> Iterator[tuple[str, str]]:
    """Each pass gets its input as the passes of the pipeline before it leave it."""
    command = [program, *TARGET]
    paths = [write_input(folder, shape, size) for size in (SMALL, LARGE)]
    whole = rounds_of(runs, [*command, *PIPELINE], *paths)
    yield "the full pipeline", cells(whole, None)
    yield VERIFIER, cells(rounds_of(runs, [*command, f"-run-pass={VERIFIER}"], *paths), "verify")
    listed = subprocess.check_output([program, "-list-passes"], text=True)
    for name in (line.split()[0] for line in listed.splitlines()):
        one_pass = [*command, f"-run-pass={name}", "-simplify-mir"]
        yield name, cells(rounds_of(runs, one_pass, *paths), name)
        if name in whole[0][1].stages:
            results = [folder / f"stage-{size}.mir" for size in (SMALL, LARGE)]
            for path, result in zip(paths, results, strict=True):
                cost_of([*one_pass, str(path)], str(result))
            paths = results


def report(program: str, runs: int, folder: Path) -> None:
    for shape in SHAPES:
        title = f"{shape}, {SMALL} to {LARGE}"
        print(f"{title:36}{'time':>9}{'memory':>9}{'stage alone':>15}{'growth':>9}")
        for name, figures in rows(program, runs, folder, shape):
            print(f"{name:36}{figures}", flush=True)
        print()
