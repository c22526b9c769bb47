"""What `wavemir mc` costs, beside llvm-mc."""

import random
import re
import subprocess
from pathlib import Path
from statistics import median

from cost import cost_of
from growth import LARGE

SAMPLES = Path(__file__).parents[2] / "crate" / "mc" / "tests" / "samples.txt"
GPUS = ["gfx900", "gfx1100"]


def instructions(gpu: str, target: list[str]) -> list[tuple[str, str]]:
    """The text and the bytes of the encoder's samples that llvm-mc reads in both directions."""
    section = SAMPLES.read_text().split(f"# {gpu}\n")[1].split("# ")[0]
    text = "".join(line.split(" | ")[2] + "\n" for line in section.splitlines())
    found: list[tuple[str, str]] = []
    for flags in ([], ["-disassemble"], []):
        command = ["llvm-mc-22", *target, "-show-encoding", *flags]
        printed = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
        found = re.findall(r"^\t(.*?) +; encoding: (.*)$", printed.stdout, re.MULTILINE)
        text = "".join(pair[not flags] + "\n" for pair in found)
    return found


def report(program: str, runs: int, folder: Path) -> None:
    print(f"{f'mc, {LARGE} instructions':36}{'wavemir':>11}{'llvm-mc':>11}{'ratio':>8}")
    for gpu in GPUS:
        target = ["-triple=amdgcn", f"-mcpu={gpu}"]
        drawn = random.Random(1).choices(instructions(gpu, target), k=LARGE)
        assembly, listed = folder / f"{gpu}.s", folder / f"{gpu}.txt"
        assembly.write_text("".join(f"{text}\n" for text, _ in drawn))
        listed.write_text("".join(f"{encoding}\n" for _, encoding in drawn))
        for flag, path in [
            ("-filetype=obj", assembly),
            ("-show-encoding", assembly),
            ("-disassemble", listed),
        ]:
            tools = ([program, "mc"], ["llvm-mc-22"])
            rounds = [
                [cost_of([*tool, *target, flag, str(path)]).seconds for tool in tools]
                for _ in range(runs)
            ]
            ours, theirs = (median(times) * 1000 for times in zip(*rounds, strict=True))
            ratio = median(own / other for own, other in rounds)
            print(f"{f'{gpu} {flag}':36}{ours:8.0f} ms{theirs:8.0f} ms{ratio:8.2f}")
