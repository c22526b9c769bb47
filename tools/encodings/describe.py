"""Writes what the probe found as the tables in crate/isa/data/encoding."""

import json
import re
from functools import reduce
from operator import or_
from typing import Any

import llvm_probe
from formats import FORMATS, Field, Format, format_of
from opcodes import operand_labels
from tables import Facts, grouped, row, runs, save, spell_run, unique

# The mixed-precision FMA has such forms too, but LLVM keeps them in code and not in its table.
MIXED_FMA_FORMS = ["V_FMA_MIX_F16_t16", "V_FMA_MIXLO_F16", "V_FMA_MIXHI_F16"]
# What llc encodes for when no GPU is named.
DEFAULT_GPUS = {"gfx600": ["generic"], "gfx700": ["generic-hsa"]}

LEGEND = """
    Every real opcode, under its bits, its syntax and the GPUs whose assembler accepts it.

    FORMAT bytes=N fixed=BITS PLACE...     the format is a row of formats.txt
      "SYNTAX"                             what follows the mnemonic
        on GPUS only=MODES                 runs of gpus.txt; wave32, wave64, real16 or fake16
          OPCODE NUMBER MNEMONIC

    The place `src0[8:0]@32` puts those bits of the operand's code at bit 32, and `~` inverts them.
    `ignored=BITS`, where it stands, gives the fixed bits that decoding does not look at.
    An operand that has no name goes by its index. In the syntax:

    {OPERAND}                              a register or a constant
    {float|OPERAND|MODIFIERS}              a source with neg and abs; `integer`, one with sext
    {number|OPERAND|BITS|STYLE|PREFIX}     an `optional` number is left out at 0
    {table|OPERAND|NAME}                   text from words.txt
    {list|OPENING|DEFAULT|OPERAND&MASK,…}  bits, left out when all have the default
    {vcc}                                  the implicit lane mask
    {RULE|OPERAND}                         text that is computed, such as that of s_waitcnt
"""


def mnemonic(opcode: Facts) -> str:
    return str(opcode["syntax"][0]).split(" ")[0]


def without_suffix(name: str) -> str:
    return re.sub(r"(_e32|_e64)?(_dpp|_sdwa)?$", "", name)


def opcode_bits(opcode: Facts) -> tuple[Format, int, int]:
    """Its format, its fixed bits without the opcode number, and that number."""
    fixed, number = int.from_bytes(bytes.fromhex(opcode["fixed"]), "little"), 0
    form = format_of(opcode["generation"], fixed)
    for field in reversed(form.number):
        number = number << field.length | (fixed & field.mask) >> field.low
        fixed &= ~field.mask
    return form, fixed, number


def accept_twins(opcodes: list[Facts]) -> None:
    """A compiler-only opcode exists where it is lowered to, if its mnemonic does."""
    by_mnemonic: dict[str, int] = {}
    for it in opcodes:
        by_mnemonic[mnemonic(it)] = by_mnemonic.get(mnemonic(it), 0) | int(it["accepted"], 2)
    for it in opcodes:
        if not it["known"]:
            gpus = by_mnemonic[mnemonic(it)] & int(it["lowered"], 2)
            it["accepted"] = f"{gpus:0{len(it['lowered'])}b}"


def keep_to_formats(opcodes: list[Facts], gpus: "Gpus") -> None:
    """LLVM's assembler takes some opcodes on generations that lack their format."""
    generations = [Gpus.age(name)[0] for _, name, _ in gpus.probed]
    for it in opcodes:
        own = opcode_bits(it)[0].generations
        digits = zip(it["accepted"], generations, strict=True)
        it["accepted"] = "".join(
            digit if generation in own else "0" for digit, generation in digits
        )


def drop_strays(opcodes: list[Facts]) -> None:
    """LLVM's assembler also takes a few on GPUs where llc gives that instruction another number."""
    namesakes: dict[tuple[str, str, str], list[tuple[int, Facts]]] = {}
    for it in opcodes:
        form, _, number = opcode_bits(it)
        key = (without_suffix(mnemonic(it)), form.key, str(len(it["fixed"])))
        namesakes.setdefault(key, []).append((number, it))
    for alike in namesakes.values():
        emitted: dict[int, int] = {}
        for number, it in alike:
            emitted[number] = emitted.get(number, 0) | int(it["lowered"], 2)
        for number, it in alike:
            strays = reduce(or_, emitted.values()) & ~emitted[number] if emitted[number] else 0
            it["accepted"] = f"{int(it['accepted'], 2) & ~strays:0{len(it['lowered'])}b}"


def only_modes(opcode: Facts) -> list[str]:
    """The wave size and the kind of 16-bit operands, where the assembler takes one alone."""
    pairs = [{"wave32", "wave64"}, {"real16", "fake16"}]
    taken = [pair & set(opcode["modes"]) for pair in pairs]
    return [mode for modes in taken if len(modes) == 1 for mode in modes]


def bit_range(low: int, length: int) -> str:
    return f"[{low}]" if length == 1 else f"[{low + length - 1}:{low}]"


class Gpus:
    """The probe's GPUs by their `gfx` names, oldest first."""

    def __init__(self, probed: list[tuple[str, str, int]]) -> None:
        self.probed = probed
        self.names = sorted({name for _, name, _ in probed}, key=self.age)

    @staticmethod
    def age(name: str) -> tuple[int, str]:
        return int(re.sub(r"^gfx|-.*|..$", "", name)), name

    def rows(self) -> list[str]:
        lines = []
        for name in self.names:
            aliases = [gpu for gpu, canonical, _ in self.probed if canonical == name != gpu]
            machine = next(machine for gpu, _, machine in self.probed if gpu == name)
            lines.append(row(name, elf=hex(machine), aliases=aliases + DEFAULT_GPUS.get(name, [])))
        return lines

    def spell(self, digits: str) -> str:
        """From the probe's digit for each GPU."""
        answers = {(name, digit) for (_, name, _), digit in zip(self.probed, digits, strict=True)}
        if len(answers) != len(self.names):
            raise SystemExit("an alias differs from its GPU")
        members = (at for at, name in enumerate(self.names) if (name, "1") in answers)
        return row("on", *(spell_run(run, self.names) for run in runs(members, 1)))


def spell_bits(opcode: Facts, operands: list[str]) -> tuple[str, int]:
    """The layout without the opcode number, so that opcodes share it, and that number."""
    form, fixed, number = opcode_bits(opcode)
    places = (
        f"{'~' * inverted}{operands[operand]}{bit_range(low, length)}@{at}"
        for operand, at, low, length, inverted in opcode["runs"]
    )
    ignored = int.from_bytes(bytes.fromhex(opcode["ignored"]), "little")
    bits = row(
        bytes=len(opcode["fixed"]) // 2, fixed=hex(fixed), ignored=hex(ignored) if ignored else ""
    )
    return row(form.key, bits, *places), number


def spell_item(
    item: str | list[Any], operands: list[str], words: dict[tuple[str, ...], str]
) -> str:
    """`words` gathers the tables of text, with their names."""
    if isinstance(item, str):
        return item
    match item:
        case ["plain", operand]:
            parts = [operands[operand]]
        case ["number", operand, prefix, bits, is_hex, signed, optional]:
            style = ["hex"] * is_hex + ["signed"] * signed + ["optional"] * optional
            parts = ["number", operands[operand], str(bits), ",".join(style), prefix]
        case ["table", operand, texts]:
            if tuple(texts) not in words:
                words[tuple(texts)] = unique(operands[operand], words.values())
            parts = ["table", operands[operand], words[tuple(texts)]]
        case ["list", opening, omitted, elements]:
            bits = ",".join(f"{operands[operand]}&{mask}" for operand, mask in elements)
            parts = ["list", opening, str(int(omitted)), bits]
        case _:
            parts = [item[0], *(operands[operand] for operand in item[1:])]
    return "{" + "|".join(parts) + "}"


def write_opcodes(opcodes: list[Facts], gpus: Gpus) -> None:
    facts = llvm_probe.facts()
    labels = operand_labels(facts)
    by_name = {opcode["name"]: opcode["operands"] for opcode in facts["opcodes"]}
    words: dict[tuple[str, ...], str] = {}
    paths = []
    for it in sorted(opcodes, key=lambda opcode: opcode["name"]):
        operands = [labels.get(info[5], str(at)) for at, info in enumerate(by_name[it["name"]])]
        bits, number = spell_bits(it, operands)
        syntax = "".join(spell_item(item, operands, words) for item in it["syntax"])
        own = row(it["name"], hex(number), mnemonic(it))
        quoted = f'"{syntax.removeprefix(mnemonic(it))}"'
        paths.append((bits, quoted, row(gpus.spell(it["accepted"]), only=only_modes(it)), own))
    save("encoding/opcodes", LEGEND, grouped(paths))

    entries = (
        (name, f'{value} "{text}"')
        for texts, name in words.items()
        for value, text in enumerate(texts)
    )
    legend = "The text of each value of a narrow operand, separator included."
    save("encoding/words", legend, grouped(entries))


def write_formats() -> None:
    def spell(fields: tuple[Field, ...]) -> list[str]:
        return [field.name + bit_range(field.low, field.length) for field in fields]

    legend = """
        Formats, each with the generations that have it and the fields that it names. The
        opcode's number goes into the `number` fields, lowest part first.
    """
    lines = (
        row(it.key, prefix=spell((it.encoding,)), number=spell(it.number), others=spell(it.others))
        for it in FORMATS
    )
    save("encoding/formats", legend, lines)


def write(probed: str) -> None:
    head, *opcodes = map(json.loads, probed.splitlines())
    gpus = Gpus(head["gpus"])
    save("encoding/gpus", "The GPUs that are encoded for, with their numbers in ELF.", gpus.rows())
    accept_twins(opcodes)
    keep_to_formats(opcodes, gpus)
    drop_strays(opcodes)
    write_opcodes(opcodes, gpus)
    write_formats()

    named = ((key.split(" ", 2), gpus.spell(on)) for key, on in sorted(head["named"].items()))
    paths = ((f'{kind} {value} "{name}"', on) for (kind, value, name), on in named)
    save("encoding/named-values", "Named values, and the GPUs that know each.", grouped(paths))
    known = {without_suffix(mnemonic(it)) for it in opcodes}
    renamed = sorted((gpus.spell(on), key) for key, on in head["aliases"].items())
    legend = "Other names that the assembler takes on these GPUs, each before its mnemonic."
    save("encoding/aliases", legend, grouped(it for it in renamed if it[1].split()[1] in known))
    legend = "A pseudo that names a 16-bit register, then the opcodes for a low and a high half."
    forms = sorted([*head["halves"], MIXED_FMA_FORMS])
    save("encoding/halves", legend, (row(*names) for names in forms))
