// Turns the rows that the wasm aligned into the rows that are drawn.
import type { Changes, FlagChange, Listing } from "wavemir";
import { partsOf } from "../engine/lines.ts";
import type { Selection } from "../state/state.ts";
import type { Mark } from "../ui/Code.tsx";

const CONTEXT = 3;

const splitTexts = new WeakMap<Listing, string[]>();

export function linesOf(listing: Listing): string[] {
  const lines = splitTexts.get(listing) ?? listing.text.split("\n").slice(0, listing.insts.length);
  splitTexts.set(listing, lines);
  return lines;
}

/** Whether a line names a register. */
export const mentions = (line: string, register: string | undefined): boolean =>
  register !== undefined &&
  line.includes(register) &&
  partsOf(line).registers.some(({ from, to }) => line.slice(from, to) === register);

export interface DiffRow {
  /** Lines of the two listings, or -1. */
  before: number;
  after: number;
  changed: boolean;
  /** The line that this one became or came from, where the two are drawn in separate rows. */
  partner?: number;
  /** For a fold, how many rows it hides. `before` and `after` are then its first lines. */
  folded?: number;
}

export interface Marks {
  before: Map<number, Mark[]>;
  after: Map<number, Mark[]>;
}

export function marksOf(flags: FlagChange[]): Marks {
  const marks: Marks = { before: new Map(), after: new Map() };
  for (const change of flags) {
    for (const side of ["before", "after"] as const) {
      const [place, lost] = [change[side], side === "before"];
      if (!place || change.action === (lost ? "added" : "removed")) continue;
      const onLine = marks[side].get(place.line) ?? [];
      onLine.push({ change, place, lost });
      marks[side].set(place.line, onLine);
    }
  }
  return marks;
}

/** Between builds, an instruction that differs only in its registers is no change. */
function alignedRows(changes: Changes, marks: Marks, areBuilds: boolean): DiffRow[] {
  const edited = new Set(areBuilds ? changes.instructions.map(({ inst }) => inst) : []);
  const [oldLines, newLines] = [linesOf(changes.before), linesOf(changes.after)];
  return Array.from({ length: changes.rows.length / 2 }, (_, index) => {
    const [before, after] = [changes.rows[2 * index] ?? -1, changes.rows[2 * index + 1] ?? -1];
    const inst = changes.after.insts[after];
    if (areBuilds && inst) return { before, after, changed: edited.has(inst) };
    const changed =
      oldLines[before] !== newLines[after] || marks.before.has(before) || marks.after.has(after);
    return { before, after, changed };
  });
}

/** Each changed line goes above what it became, so that the eye travels one row. */
const unify = (rows: DiffRow[]): DiffRow[] =>
  rows.flatMap((row) =>
    row.changed && row.before >= 0 && row.after >= 0
      ? [
          { ...row, after: -1, partner: row.after },
          { ...row, before: -1, partner: row.before },
        ]
      : row,
  );

/** Puts added lines beside the removed ones just above them. */
function compact(rows: DiffRow[]): DiffRow[] {
  const out: DiffRow[] = [];
  let vacant = 0;
  for (const row of rows) {
    const neighbour = out[vacant];
    if (row.before < 0 && neighbour) {
      out[vacant++] = { ...neighbour, after: row.after };
    } else {
      out.push(row);
      if (row.after >= 0) vacant = out.length;
    }
  }
  return out;
}

export function diffRows(
  changes: Changes,
  marks: Marks,
  split: boolean,
  areBuilds: boolean,
): DiffRow[] {
  const rows = alignedRows(changes, marks, areBuilds);
  return split ? compact(rows) : unify(rows);
}

/** Hides the rows that are far from a change, unless `isOpen` says otherwise of their stretch. */
export function fold(
  rows: DiffRow[],
  isOpen: (first: DiffRow, last: DiffRow) => boolean,
): DiffRow[] {
  if (!rows.some((row) => row.changed)) return rows;
  const out: DiffRow[] = [];
  for (let start = 0; start < rows.length; ) {
    let end = start;
    while (rows[end]?.changed === false) end++;
    const [from, to] = [
      start === 0 ? 0 : start + CONTEXT,
      end === rows.length ? end : end - CONTEXT,
    ];
    const [first, last] = [rows[from], rows[to - 1]];
    const hides = to - from > 2 && first && last && !isOpen(first, last);
    for (let index = start; index <= end; index++) {
      const row = rows[index];
      if (hides && index === from) {
        out.push({ ...first, folded: to - from });
        index = to - 1;
      } else if (row) out.push(row);
    }
    start = end + 1;
  }
  return out;
}

/** The selection that stands for a flag change: its operand, where the flag is or was. */
export function selectionOfFlag(flag: FlagChange, changes: Changes): Selection | null {
  const before = flag.action === "removed";
  const place = before ? flag.before : flag.after;
  if (!place) return null;
  const line = linesOf(before ? changes.before : changes.after)[place.line] ?? "";
  const token = partsOf(line).registers.find((token) => token.from >= place.start);
  if (!token) return { inst: place.inst, operand: { column: place.start, before } };
  const register = line.slice(token.from, token.to);
  return { inst: place.inst, operand: { column: token.from, before }, register };
}

/** The selection after a left or right arrow key, which walk a line's registers. */
export function stepOperand(
  selection: Selection,
  line: string,
  key: string,
  before: boolean,
): Selection | undefined {
  const direction = { ArrowRight: 1, ArrowLeft: -1 }[key];
  if (!direction) return undefined;
  const tokens = partsOf(line).registers;
  const at = tokens.findIndex((token) => token.from === selection.operand?.column);
  const token = tokens[Math.min(at + direction, tokens.length - 1)];
  if (!token) return { inst: selection.inst };
  const register = line.slice(token.from, token.to);
  return { inst: selection.inst, operand: { column: token.from, before }, register };
}
