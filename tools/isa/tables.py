"""The file forms that crate/isa reads in place. See its src/table.rs."""

import struct
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

DATA = Path(__file__).parents[2] / "crate" / "isa" / "data"
NONE = 0xFFFF
Facts = dict[str, Any]
T = TypeVar("T", bound=Hashable)


class Pool(Generic[T]):
    """Numbers distinct values in order of first appearance."""

    def __init__(self) -> None:
        self.ids: dict[T, int] = {}

    def add(self, value: T) -> int:
        return self.ids.setdefault(value, len(self.ids))

    def values(self) -> list[T]:
        return list(self.ids)


def column(name: str, code: str, values: Iterable[int]) -> None:
    """Little-endian integers of one `struct` type. Negative values wrap."""
    mask = (1 << 8 * struct.calcsize(code)) - 1
    items = [value & mask if value < 0 else value for value in values]
    (DATA / f"{name}.bin").write_bytes(struct.pack(f"<{len(items)}{code}", *items))


def rows(name: str, code: str, lists: Iterable[Sequence[int]]) -> None:
    """Lists of any length: their items in one column, and where each starts in another."""
    starts, items = [0], []
    for row in lists:
        items += list(row)
        starts.append(len(items))
    column(f"{name}.starts", "I", starts)
    column(name, code, items)


def names(name: str, lines: Iterable[str]) -> None:
    (DATA / f"{name}.txt").write_text("".join(f"{line}\n" for line in lines))


def bits(numbers: Iterable[int], size: int) -> list[int]:
    """A bit set as 64-bit words."""
    value = sum(1 << number for number in set(numbers))
    return [value >> shift & (1 << 64) - 1 for shift in range(0, size, 64)]
