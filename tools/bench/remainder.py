"""Shows which kinds of instruction make our code longer or shorter than `llc -O2`'s.

It compiles the pipeline's inputs named on the command line both ways, and adds up the bytes.
"""

import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

WAVEMIR = Path(__file__).parents[2] / "target" / "release" / "wavemir"
KINDS = {
    "moves": r"[sv]_mov",
    "waits and no-ops": r"s_waitcnt|s_nop",
    "branches": r"s_c?branch",
    "spills to lanes": r"v_(read|write)lane",
    "memory": r"buffer_|flat_|global_|ds_|s_load",
    "other scalar": r"s_",
    "other vector": r"",
}


def bytes_by_kind(program: str, path: str) -> Counter[str]:
    command = [program, "-start-before=si-fix-sgpr-copies", "-show-mc-encoding", path, "-o", "-"]
    listing = subprocess.check_output(command, text=True)
    found: Counter[str] = Counter()
    for mnemonic, code in re.findall(r"^\s*(\w+).*encoding: \[(.*)\]", listing, re.MULTILINE):
        kind = next(kind for kind, pattern in KINDS.items() if re.match(pattern, mnemonic))
        found[kind] += code.count(",") + 1
    return found


def main() -> None:
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for path in sys.argv[1:]:
        ours += bytes_by_kind(str(WAVEMIR), path)
        theirs += bytes_by_kind("llc-22", path)
    for kind in KINDS:
        share = 100 * (ours[kind] - theirs[kind]) / theirs.total()
        print(f"{kind:18}{ours[kind]:8}{theirs[kind]:8}{share:+7.1f}% of llc's total")


if __name__ == "__main__":
    main()
