"""Runs a command and says what it cost."""

import os
import subprocess
import tempfile
from dataclasses import dataclass

TARGET = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900"]
PIPELINE = ["-start-before=si-fix-sgpr-copies", "-filetype=obj"]


@dataclass(frozen=True)
class Cost:
    """CPU time, which a busy machine disturbs less than wall time, and peak memory."""

    seconds: float
    megabytes: float
    stages: dict[str, float]
    """The seconds of each stage, if the command has `-time-passes`."""


def cost_of(command: list[str], output: str = os.devnull) -> Cost:
    with tempfile.TemporaryFile("w+") as log:
        child = subprocess.Popen([*command, "-o", output], stderr=log)
        _, status, usage = os.wait4(child.pid, 0)
        log.seek(0)
        said = log.read()
    if status:
        raise SystemExit(f"{' '.join(command)} failed:\n{said[:2000]}")
    rows = (line.split() for line in said.splitlines() if " ms  " in line)
    stages = {stage: float(time) / 1000 for time, _, stage in rows}
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, stages)
