// Reads a step's changes from the form in which they cross from the wasm (crate/wasm/src/packed.rs).
import type { Changes, FlagChange, InstChange, Listing, Place } from "wavemir";

export type PackedChanges = [numbers: Int32Array, words: string, before: string, after: string];

export function unpackChanges([numbers, text, before, after]: PackedChanges): Changes {
  const words = text.split("\0");
  let at = 0;
  const number = (): number => numbers[at++] ?? 0;
  const word = <T extends string>(): T => words[number()] as T;

  function list<T>(item: () => T): T[] {
    const items: T[] = [];
    for (let left = number(); left > 0; left--) items.push(item());
    return items;
  }

  const listing = (text: string): Listing => ({ text, insts: list(number), sources: list(number) });
  const place = (): Place | undefined =>
    number()
      ? { line: number(), start: number(), end: number(), inst: number(), operand: number() }
      : undefined;
  const flag = (): FlagChange => ({
    kind: word(),
    action: word(),
    register: word(),
    reason: word(),
    before: place(),
    after: place(),
  });
  const edit = (): InstChange => ({
    action: word(),
    opcode: word(),
    reason: word(),
    inst: number(),
    line: number(),
  });
  return {
    before: listing(before),
    after: listing(after),
    rows: list(number),
    flags: list(flag),
    instructions: list(edit),
  };
}
