"""Relations between opcodes, and traits of them, that LLVM shows only in their names."""

import re
from collections.abc import Callable
from itertools import pairwise

from tables import Facts

SCALAR_LOAD = (
    r"S_(?P<buffer>BUFFER_)?LOAD_(?P<size>[IU]8|[IU]16|DWORD(X\d+)?)"
    r"_(?P<offset>IMM|IMM_ci|SGPR|SGPR_IMM)(?P<early>_ec)?"
)
# Those that one vector load can replace.
NARROW_SCALAR_LOAD = (
    r"S_LOAD_(?P<size>[IU]8|[IU]16|DWORD(X[234])?)_(IMM|IMM_ci|SGPR|SGPR_IMM)(_ec)?"
)
WIDE_SCALAR_LOAD = r"(S_(?:BUFFER_)?LOAD_DWORDX)(8|16)(_(IMM|IMM_ci|SGPR|SGPR_IMM)(_ec)?)"
# Those that `si-load-store-opt` can make wider. Each group is the width.
MERGEABLE = "|".join(
    [
        r"S_(?:BUFFER_LOAD(?=\w+_SGPR_IMM)|(?:BUFFER_)?LOAD(?!\w+_SGPR))"
        r"_(?P<scalar>DWORD(?:X[234])?)(?:_SGPR)?_IMM(?:_ec)?",
        r"(?:FLAT|GLOBAL)_(?:LOAD|STORE)_(?P<flat>DWORD(?:X[23])?)(?:_SADDR)?",
        r"BUFFER_(?:LOAD|STORE)_(?P<buffer>DWORD(?:X[23])?)ADDRESSING",
        r"TBUFFER_(?:LOAD|STORE)_FORMAT_(?P<typed>X|XY|XYZ)ADDRESSING",
        r"IMAGE_(?:LOAD|SAMPLE)\w*?_(?P<image>V[123])_V\d+\w*",
    ]
).replace("ADDRESSING", r"(?:_VBUFFER)?_(?:OFFSET|OFFEN|IDXEN|BOTHEN)(?:_exact)?")
WIDTHS = ["DWORD DWORDX2 DWORDX3 DWORDX4 DWORDX8", "X XY XYZ XYZW", "V1 V2 V3 V4"]
NEXT_WIDTH = {narrow: wide for row in WIDTHS for narrow, wide in pairwise(row.split())}
VECTOR_SIZES = {"U8": "UBYTE", "I8": "SBYTE", "U16": "USHORT", "I16": "SSHORT"}

Rename = Callable[[re.Match[str]], str]


def vector_load(form: str) -> tuple[str, Rename]:
    return NARROW_SCALAR_LOAD, lambda m: form.format(VECTOR_SIZES.get(m["size"], m["size"]))


def with_offset(offset: str) -> tuple[str, Rename]:
    return SCALAR_LOAD, lambda m: f"{m[0][: m.start('offset')]}{offset}{m['early'] or ''}"


def joined_address(found: re.Match[str]) -> str:
    """There is no tuple of 13 to 15 registers, and ray tracing has a single size."""
    stem, dwords, generation = found.groups()
    if not dwords:
        return f"{stem}_sa{generation}"
    return f"{stem}_V{16 if int(dwords) > 12 else dwords}{generation}"


def wider(found: re.Match[str]) -> str:
    """An early-clobber load leads to the plain ones, which the two kinds then share."""
    name = found[0].removesuffix("_ec")
    width = next(group for group, text in found.groupdict().items() if text)
    return name[: found.start(width)] + NEXT_WIDTH[found[width]] + name[found.end(width) :]


# The opcodes that have the relation, and the name of the opcode that each leads to.
RELATIONS: dict[str, tuple[str, Rename]] = {
    "BufferWithoutAddress": (r"(BUFFER_\w+)_OFFEN", lambda m: f"{m[1]}_OFFSET"),
    "ImageWithJoinedAddress": (r"(IMAGE_\w+?)(?:_V(\d+))?_nsa(_gfx\d+)", joined_address),
    "ScalarLoadAsAddr64": vector_load("BUFFER_LOAD_{}_ADDR64"),
    "ScalarLoadAsFlat": vector_load("FLAT_LOAD_{}"),
    "ScalarLoadAsGlobal": vector_load("GLOBAL_LOAD_{}"),
    "ScalarLoadEarlyClobber": (
        r"S_(LOAD_DWORDX[2348]|BUFFER_LOAD_DWORDX[2348](_SGPR)?)_IMM",
        lambda m: f"{m[0]}_ec",
    ),
    "ScalarLoadHalf": (WIDE_SCALAR_LOAD, lambda m: f"{m[1]}{int(m[2]) // 2}{m[3]}"),
    "ScalarLoadWithBothOffsets": with_offset("SGPR_IMM"),
    "ScalarLoadWithRegisterOffset": with_offset("SGPR"),
    "WMMAThreeAddress": (
        r"V_WMMA_\w+(?<!_TIED)_twoaddr(?!.*_gfx)\w*",
        lambda m: m[0].replace("twoaddr", "threeaddr"),
    ),
    "Wider": (MERGEABLE, wider),
}

# The opcodes that have each of the traits that are not LLVM's.
TRAITS = {
    "TRUE16": r"\w+_(t16|fake16)(_\w+)?",
    "TARGET_GENERIC": r"G_AMDGPU_\w+|G_SI_CALL",
    "SCALAR_LOAD": SCALAR_LOAD,
    "LITERAL_OFFSET": r"S_(BUFFER_)?LOAD_\w+_IMM_ci",
    "WAVE32_ONLY": r"(V_WMMA|V_SWMMAC|GLOBAL_LOAD)_\w+_w32(_\w+)?",
    "WAVE64_ONLY": r"(V_WMMA|V_SWMMAC|GLOBAL_LOAD)_\w+_w64(_\w+)?",
    "MATRIX_FORMATS": r"V_MFMA_\w+_F8F6F4_\w+",
    "SECOND_ENCODING": r"S_\w+_alt_gfx9",
}


def add(facts: Facts) -> None:
    """Puts ours beside LLVM's own maps and flags."""
    numbers = {opcode["name"]: number for number, opcode in enumerate(facts["opcodes"])}

    def matching(pattern: str) -> list[re.Match[str]]:
        found = [match for name in numbers if (match := re.fullmatch(pattern, name))]
        if not found:
            raise SystemExit(f"LLVM has no opcode like {pattern}")
        return found

    for relation, (pattern, rename) in RELATIONS.items():
        pairs = [(match[0], rename(match)) for match in matching(pattern)]
        if missing := [other for _, other in pairs if other not in numbers]:
            raise SystemExit(f"{relation} leads to {', '.join(missing)}, which LLVM does not have")
        facts["maps"][relation] = [[numbers[name], numbers[other]] for name, other in pairs]
    for opcode in facts["opcodes"]:
        opcode.setdefault("own_traits", [])
    for trait, pattern in TRAITS.items():
        for match in matching(pattern):
            facts["opcodes"][numbers[match[0]]]["own_traits"].append(trait)
