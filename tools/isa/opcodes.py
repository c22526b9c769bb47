"""Opcode tables. Opcodes are renumbered by name, which puts a real opcode beside its pseudo."""

from pathlib import Path

from tables import NONE, Facts, Pool, column, names, rows

BY_MODE = 0x8000
TRUE16_TRAIT = 41
PSEUDO, MOVE_IMM, COMMUTABLE = 1 << 3, 1 << 13, 1 << 25
VALU = 1 << 1


def add_boolean_pseudos(facts: Facts) -> None:
    """The three pseudos on `vreg_1` that LLVM had in 2014, for `si-i1-copies-valu`."""
    vreg_1 = next(i for i, c in enumerate(facts["classes"]) if c["name"] == "VReg_1")
    model = next(o for o in facts["opcodes"] if o["name"] == "V_AND_B32_e32")
    register, immediate = [2, vreg_1, False, -1, False], [1, -1, False, -1, False]
    for name, flags, kinds in [
        ("V_MOV_I1", MOVE_IMM, [register, immediate]),
        ("V_AND_I1", COMMUTABLE, [register] * 3),
        ("V_OR_I1", COMMUTABLE, [register] * 3),
    ]:
        operands = [[*kind, like[5]] for kind, like in zip(kinds, model["operands"], strict=False)]
        changed = {"name": name, "flags": PSEUDO | flags, "ts": VALU, "size": 0, "uses": []}
        facts["opcodes"].append({**model, **changed, "operands": operands})


def numbering(facts: Facts) -> list[int]:
    """Our number for each of LLVM's."""
    opcodes = facts["opcodes"]
    ours = [0] * len(opcodes)
    for number, llvm in enumerate(sorted(range(len(opcodes)), key=lambda i: opcodes[i]["name"])):
        ours[llvm] = number
    return ours


def operand_labels(facts: Facts) -> dict[int, int]:
    by_name = {opcode["name"]: opcode for opcode in facts["opcodes"]}
    lines = (Path(__file__).parent / "operand-names.txt").read_text().splitlines()[1:]
    anchors = [line.split() for line in lines]
    labels = {by_name[op]["operands"][int(at)][5]: i for i, (_, op, at) in enumerate(anchors)}
    if len(labels) != len(anchors):
        raise SystemExit("two lines of operand-names.txt name one operand")
    names("operands", (label for label, _, _ in anchors))
    return {**labels, -1: 0xFF}


def traits(opcode: Facts) -> int:
    true16 = any(part in ("t16", "fake16") for part in opcode["name"].split("_"))
    return int(opcode["flags"]) | true16 << TRUE16_TRAIT


def image_word(image: Facts | None) -> int:
    if not image:
        return 0
    return sum(flag << bit for bit, flag in enumerate(image["flags"])) | int(image["extra"]) << 12


def write(facts: Facts, ours: list[int]) -> None:
    labels = operand_labels(facts)
    opcodes = sorted(facts["opcodes"], key=lambda opcode: opcode["name"])
    names("opcodes", (opcode["name"] for opcode in opcodes))

    flags: Pool[tuple[int, int]] = Pool()
    column("opcode-flags", "H", (flags.add((traits(o), o["ts"])) for o in opcodes))
    column("traits", "Q", (row[0] for row in flags.values()))
    column("kinds", "Q", (row[1] for row in flags.values()))

    infos: Pool[tuple[int, int, int]] = Pool()
    signatures: Pool[tuple[int, tuple[tuple[int, int], ...]]] = Pool()

    def signature(opcode: Facts) -> int:
        operands = []
        for kind, regclass, by_mode, tied, clobber, name in opcode["operands"]:
            slot = NONE if regclass < 0 else regclass | BY_MODE * by_mode
            operands.append((labels[name], infos.add((kind, slot, tied + 1 | clobber << 7))))
        return signatures.add((opcode["defs"], tuple(operands)))

    column("opcode-signature", "H", map(signature, opcodes))
    column("signature-defs", "B", (defs for defs, _ in signatures.values()))
    rows("signature-names", "B", ([name for name, _ in ops] for _, ops in signatures.values()))
    column("signature-infos", "H", (info for _, ops in signatures.values() for _, info in ops))
    column("info-type", "B", (info[0] for info in infos.values()))
    column("info-class", "H", (info[1] for info in infos.values()))
    column("info-tie", "B", (info[2] for info in infos.values()))

    implicit: Pool[tuple[tuple[int, ...], tuple[int, ...]]] = Pool()
    pairs = ((tuple(o["writes"]), tuple(o["uses"])) for o in opcodes)
    column("opcode-implicit", "B", map(implicit.add, pairs))
    rows("implicit-defs", "H", (defs for defs, _ in implicit.values()))
    rows("implicit-uses", "H", (uses for _, uses in implicit.values()))

    column("opcode-size", "B", (opcode["size"] for opcode in opcodes))
    column("opcode-schedule", "B", (opcode["sched"] for opcode in opcodes))
    column("opcode-image", "H", (image_word(opcode["image"]) for opcode in opcodes))

    maps = sorted(facts["maps"].items())
    names("maps", (name for name, _ in maps))
    write_maps("map", [pairs for _, pairs in maps], ours)


def write_maps(name: str, maps: list[list[list[int]]], ours: list[int]) -> None:
    """Sorted keys, and the distance from each to its value, which compresses well."""
    renumbered = [sorted((ours[key], ours[value]) for key, value in pairs) for pairs in maps]
    rows(f"{name}-keys", "H", ([key for key, _ in pairs] for pairs in renumbered))
    column(f"{name}-steps", "H", (value - key for pairs in renumbered for key, value in pairs))
