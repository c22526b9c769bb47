"""Packs the probe's rows for crate/encode.

Every file is read in place; crate/encode/src/table.rs describes their bytes.
"""

import json
import struct
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from formats import Format, format_of

Row = dict[str, Any]

# The order of `Item` in table.rs.
ITEMS = [
    "end", "text", "plain", "float", "integer", "export", "number", "table", "constant", "cpol",
    "r128", "fi", "dpp_ctrl", "dpp8", "hwreg", "sendmsg", "vmcnt", "swizzle", "depctr", "instid",
    "list", "vcc",
]  # fmt: skip

# The mixed-precision FMA has such forms too, but LLVM keeps them in code and not in its table.
MIXED_FMA_FORMS = ["V_FMA_MIX_F16_t16", "V_FMA_MIXLO_F16", "V_FMA_MIXHI_F16"]


class Pool:
    """Self-delimiting records, each stored once and known by its offset."""

    def __init__(self) -> None:
        self.data = bytearray()
        self.offsets: dict[bytes, int] = {}

    def add(self, record: bytes) -> int:
        if record not in self.offsets:
            self.offsets[record] = len(self.data)
            self.data += record
        return self.offsets[record]

    def ref(self, record: bytes) -> bytes:
        return struct.pack("<H", self.add(record))


def string(text: str) -> bytes:
    return bytes([len(text)]) + text.encode()


def mnemonic(row: Row) -> str:
    return str(row["syntax"][0]).split(" ")[0]


def accept_twins(rows: list[Row]) -> None:
    """A compiler-only opcode exists where it is lowered to, if its mnemonic does."""
    by_mnemonic: dict[str, int] = {}
    for row in rows:
        by_mnemonic[mnemonic(row)] = by_mnemonic.get(mnemonic(row), 0) | int(row["accepted"], 2)
    for row in rows:
        if not row["known"]:
            gpus = by_mnemonic[mnemonic(row)] & int(row["lowered"], 2)
            row["accepted"] = f"{gpus:0{len(row['lowered'])}b}"


def spelling(name: str, wanted: str) -> tuple[str, int, int, str]:
    """The mnemonic as a prefix, the name less some letters at each end, and a suffix."""
    name = name.lower()
    if name.startswith(wanted):
        return "", 0, len(name) - len(wanted), ""
    start, at, size = SequenceMatcher(None, name, wanted, autojunk=False).find_longest_match()
    return wanted[:at], start, len(name) - start - size, wanted[at + size :]


class Packer:
    def __init__(self) -> None:
        self.words, self.layouts, self.templates, self.spellings = Pool(), Pool(), Pool(), Pool()
        self.shapes = Pool()
        self.shapes.add(b"\xff" * 4)  # shape 0: no encoding

    def format(self, form: Format) -> bytes:
        fields = [string(field.name) + bytes([field.low, field.length]) for field in form.fields]
        head = string(form.name) + bytes([len(form.number), len(fields)])
        return self.words.ref(head + b"".join(fields))

    def layout(self, row: Row) -> tuple[bytes, int]:
        """The layout without the opcode number, so that opcodes share it, and that number."""
        raw = bytes.fromhex(row["fixed"])
        fixed, number = int.from_bytes(raw, "little"), 0
        form = format_of(row["generation"], fixed)
        for field in reversed(form.number):
            number = number << field.length | (fixed & field.mask) >> field.low
            fixed &= ~field.mask
        runs = [bytes([op, at, low, size | inv << 7]) for op, at, low, size, inv in row["runs"]]
        bits = bytes([len(raw)]) + fixed.to_bytes(len(raw), "little")
        record = self.format(form) + bits + bytes([len(runs)]) + b"".join(runs)
        return self.layouts.ref(record), number

    def item(self, item: str | list[Any]) -> bytes:
        if isinstance(item, str):
            return bytes([ITEMS.index("text")]) + self.words.ref(string(item))
        kind, *rest = item
        if kind == "number":
            operand, prefix, bits, is_hex, signed, optional = rest
            style = bytes([bits, is_hex | signed << 1 | optional << 2]) + string(prefix)
            rest = [operand, *self.words.ref(style)]
        elif kind == "table":
            operand, texts = rest
            table = bytes([len(texts) - 1]) + b"".join(map(string, texts))
            rest = [operand, *self.words.ref(table)]
        elif kind == "list":
            opening, omitted, elements = rest
            sources = bytes(byte for element in elements for byte in element)
            rest = [*self.words.ref(string(opening) + bytes([omitted, len(elements)]) + sources)]
        return bytes([ITEMS.index(kind), *rest])

    def template(self, row: Row) -> bytes:
        first, *items = row["syntax"]
        if after_mnemonic := first.removeprefix(mnemonic(row)):
            items.insert(0, after_mnemonic)
        return self.templates.ref(b"".join(map(self.item, items)) + b"\0")

    def opcode(self, row: Row) -> tuple[int, int, int]:
        layout, number = self.layout(row)
        prefix, front, back, suffix = spelling(row["name"], mnemonic(row))
        spelt = self.spellings.add(bytes([front, back]) + string(prefix) + string(suffix))
        return self.shapes.add(layout + self.template(row)) // 4, number, spelt


def write(probed: str, names: Path, folder: Path) -> None:
    head, *rows = map(json.loads, probed.splitlines())
    gpus, named_values = head["gpus"], head["named"]
    numbering = {name: number for number, name in enumerate(names.read_text().split())}
    accept_twins(rows)
    by_name = {row["name"]: row for row in rows}
    gpu_sets = {"0" * len(gpus): 0}
    packer = Packer()
    records = []
    for name in numbering:
        if row := by_name.pop(name, None):
            records.append(
                (*packer.opcode(row), gpu_sets.setdefault(row["accepted"], len(gpu_sets)))
            )
        else:
            records.append((0, 0, 0, 0))
    if by_name:
        raise SystemExit(f"{names} lacks {next(iter(by_name))}")

    named = [
        f"{gpu_sets.setdefault(members, len(gpu_sets))} {key}\n"
        for key, members in sorted(named_values.items())
    ]
    shapes, numbers, spellings, sets = zip(*records, strict=True)
    words = struct.Struct(f"<{len(records)}H")
    files: dict[str, bytes | bytearray] = {
        "opcode-shapes.bin": words.pack(*shapes),
        "opcode-numbers.bin": words.pack(*numbers),
        "opcode-spellings.bin": words.pack(*spellings),
        "opcode-gpus.bin": bytes(sets),
        "shapes.bin": packer.shapes.data,
        "layouts.bin": packer.layouts.data,
        "templates.bin": packer.templates.data,
        "spellings.bin": packer.spellings.data,
        "words.bin": packer.words.data,
        "half-forms.bin": b"".join(
            struct.pack("<3H", *forms)
            for forms in sorted(
                [numbering[name] for name in names] for names in [*head["halves"], MIXED_FMA_FORMS]
            )
        ),
        "named-values.txt": "".join(named).encode(),
        "gpus.txt": "".join(
            f"{gpu} {canonical} {machine} {''.join(members[i] for members in gpu_sets)}\n"
            for i, (gpu, canonical, machine) in enumerate(gpus)
        ).encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for file, data in files.items():
        (folder / file).write_bytes(data)
