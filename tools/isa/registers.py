"""Register tables. Every register is a contiguous range of 16-bit units."""

from collections.abc import Sequence

from tables import Facts, Pool, bits, column, names, rows

# LLVM interleaves the units of FLAT_SCR_ci and FLAT_SCR_vi.
UNIT_ORDER = {13: 9, 14: 10, 9: 11, 10: 12, 15: 13, 16: 14, 11: 15, 12: 16}
ALLOCATABLE = 1 << 6


def runs(members: Sequence[int]) -> list[int]:
    """The numbers in order, as (first, count, stride) triples."""
    found: list[list[int]] = []
    for member in members:
        if found and found[-1][1] == 1 and 0 < member - found[-1][0] <= 4:
            found[-1][1:] = [2, member - found[-1][0]]
        elif found and member == found[-1][0] + found[-1][1] * found[-1][2]:
            found[-1][1] += 1
        else:
            found.append([member, 1, 1])
    return [number for run in found for number in run]


def unit_range(register: Facts) -> tuple[int, int]:
    units = sorted(UNIT_ORDER.get(unit, unit) for unit in register["units"])
    if units != list(range(units[0], units[-1] + 1)):
        raise SystemExit(f"the units of {register['name']} are not contiguous")
    return units[0], len(units)


def write_lookup(by_range: dict[tuple[int, int], int]) -> None:
    """(units, first unit, stride, count, first register), sorted, to find a register by units."""
    found: list[list[int]] = []
    for (first, size), number in sorted(by_range.items(), key=lambda item: item[0][::-1]):
        if found and found[-1][0] == size and number == found[-1][4] + found[-1][3]:
            run = found[-1]
            if run[3] == 1:
                run[2] = first - run[1]
            if first == run[1] + run[2] * run[3]:
                run[3] += 1
                continue
        found.append([size, first, 1, 1, number])
    column("unit-runs", "H", (number for run in found for number in run))


def write_registers(facts: Facts) -> None:
    nothing: Facts = {"name": "NOREG", "encoding": 0, "subs": [], "constant": False, "base": -1}
    registers: list[Facts] = [nothing, *facts["registers"]]
    ranges = [(0, 0), *map(unit_range, facts["registers"])]
    # A 64-bit aperture shares its units with its low half, which comes later and wins.
    by_range = {units: number for number, units in enumerate(ranges) if number}
    write_lookup(by_range)

    def joined(number: int) -> str:
        first, size = ranges[number]
        parts = [by_range.get((unit, 2), 0) for unit in range(first, first + size, 2)]
        return "_".join(registers[part]["name"] for part in parts) if size > 2 else ""

    named = 1 + max(i for i, register in enumerate(registers) if register["name"] != joined(i))
    spelled = [register["name"].lower() for register in registers[:named]]
    names("registers", spelled)
    column("register-order", "H", sorted(range(named), key=spelled.__getitem__))
    column("register-encoding", "H", (register["encoding"] for register in registers[:named]))
    column("register-constant", "H", (i for i, r in enumerate(registers) if r["constant"]))
    column("register-unit", "H", (first for first, _ in ranges))
    column("register-size", "B", (size for _, size in ranges))
    column("register-class", "H", (register["base"] for register in registers))

    for number, register in enumerate(registers):
        for index, part in register["subs"]:
            info = facts["indices"][index - 1]
            if by_range.get((ranges[number][0] + info["offset"] // 16, info["size"] // 16)) != part:
                raise SystemExit(f"{register['name']}.{info['name']} is not where its units say")
    orders: Pool[tuple[int, ...]] = Pool()
    column("register-parts", "B", (orders.add(tuple(i for i, _ in r["subs"])) for r in registers))
    rows("part-orders", "H", orders.values())


def write_indices(facts: Facts) -> None:
    indices: list[Facts] = [
        {"name": "", "offset": 0, "size": 0, "lanes": (1 << 64) - 1},
        *facts["indices"],
    ]
    names("subregs", (index["name"] for index in indices))
    column("subreg-offset", "H", (index["offset"] for index in indices))
    column("subreg-size", "H", (index["size"] for index in indices))
    column("subreg-lanes", "Q", (index["lanes"] for index in indices))
    place = {(index["offset"] // 16, index["size"] // 16): i for i, index in enumerate(indices)}
    column("subreg-by-place", "H", (place.get((o, s), 0) for s in range(65) for o in range(64)))


def write_classes(facts: Facts) -> None:
    classes = facts["classes"]
    names("classes", (c["name"].lower() for c in classes))
    names("class-titles", (c["name"] for c in classes))
    column("class-bits", "H", (c["bits"] for c in classes))
    column("class-lanes", "Q", (c["lanes"] for c in classes))
    flags = (c["ts"] | ALLOCATABLE * c["allocatable"] for c in classes)
    column("class-flags", "B", flags)
    rows("class-members", "H", (runs(c["members"]) for c in classes))
    subclasses = (bits(c["subclasses"], len(classes)) for c in classes)
    column("class-subclasses", "Q", (word for row in subclasses for word in row))

    # For each index, the class of that part. The top bit says that every member has it.
    parts: Pool[tuple[int, ...]] = Pool()

    def row(c: Facts) -> tuple[int, ...]:
        cells = zip(c["parts"], c["supported"], strict=True)
        return (0, *(part + 1 | supported << 15 for part, supported in cells))

    column("class-parts", "H", (parts.add(row(c)) for c in classes))
    column("part-classes", "H", (cell for cells in parts.values() for cell in cells))

    masks = sorted(facts["masks"].items())
    names("masks", (name.lower() for name, _ in masks))
    rows("mask-members", "H", (runs(members) for _, members in masks))


def write(facts: Facts) -> None:
    write_registers(facts)
    write_indices(facts)
    write_classes(facts)
