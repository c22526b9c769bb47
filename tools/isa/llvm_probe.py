"""Builds and runs C++ programs against the installed LLVM 22 (Debian's llvm-22-dev)."""

import hashlib
import json
import os
import subprocess
from pathlib import Path

from tables import Facts

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "wavemir" / "probes"
HERE = Path(__file__).parent


def _config(*flags: str) -> list[str]:
    return subprocess.check_output(["llvm-config-22", *flags], text=True).split()


def build(source: Path) -> Path:
    """The compiled program. It links statically: libLLVM.so hides the private functions."""
    inputs = sorted({source, HERE / "common.h", *source.parent.glob("*.h")})
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    program = CACHE / f"{source.stem}-{digest[:12]}"
    if not program.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        flags = ["-O1", *_config("--cxxflags"), "-DNDEBUG", "-w", f"-I{HERE}", "-fuse-ld=lld"]
        parts = ["amdgpucodegen", "amdgpuasmparser", "amdgpudisassembler"]
        libs = _config("--link-static", "--ldflags", "--libs", *parts)
        libs += ["-l:libz.so.1", "-l:libzstd.so.1", "-Wl,--gc-sections"]
        subprocess.run(["clang++-22", *flags, source, "-o", program, *libs], check=True)
    return program


def output(source: Path) -> bytes:
    """What the program prints, cached."""
    program = build(source)
    saved = program.with_suffix(".out")
    if not saved.exists():
        saved.write_bytes(subprocess.check_output([program]))
    return saved.read_bytes()


def facts() -> Facts:
    """What facts.cpp learns of opcodes, registers and processors."""
    found: Facts = json.loads(output(HERE / "facts.cpp"))
    return found
