"""Tables of GPUs and their features."""

from opcodes import write_maps
from tables import Facts, Pool, bits, column, names, rows

NO_ENCODING = 0x8000
MODES, MODE_SLOTS = 5, 128


def write(facts: Facts, ours: list[int]) -> None:
    features = sorted(name for name in facts["features"] if name == name.lower())
    names("features", features)

    def closure(direct: list[str]) -> set[int]:
        below = (closure(facts["features"][name]) for name in direct)
        return {features.index(name) for name in direct}.union(*below)

    column("feature-implies", "Q", (w for name in features for w in bits(closure([name]), 256)))
    gpus = sorted(facts["processors"].items())
    names("gpus", (name for name, _ in gpus))
    column("gpu-features", "Q", (w for _, gpu in gpus for w in bits(closure(gpu["features"]), 256)))

    def steps(gpu: Facts) -> tuple[int, ...]:
        found = [0] * len(ours)
        for llvm, real in enumerate(gpu["real"]):
            found[ours[llvm]] = NO_ENCODING if real < 0 else ours[real] - ours[llvm]
        return tuple(found)

    families: Pool[tuple[int, ...]] = Pool()
    column("gpu-family", "B", (families.add(steps(gpu)) for _, gpu in gpus))
    lowerings: Pool[tuple[int, ...]] = Pool()
    column("opcode-lowering", "H", map(lowerings.add, zip(*families.values(), strict=True)))
    rows("lowering-steps", "H", zip(*lowerings.values(), strict=True))

    models: Pool[tuple[int, ...]] = Pool()
    column("gpu-schedule", "B", (models.add(tuple(gpu["latencies"])) for _, gpu in gpus))
    rows("latencies", "H", models.values())

    by_mode = {gpu["mode"]: gpu["classByMode"] for _, gpu in gpus}
    cells = ((mode, str(slot)) for mode in range(MODES) for slot in range(MODE_SLOTS))
    column("mode-classes", "H", (by_mode.get(mode, {}).get(slot, -1) for mode, slot in cells))

    # The vector twin of a scalar opcode depends on the carry-less add and on 16-bit registers.
    kinds = [facts["processors"]["gfx803"], facts["fake16"], facts["true16"]]
    write_maps("valu", [kind["valu"] for kind in kinds], ours)
