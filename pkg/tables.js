// The codec of the large tables in the wasm.
//
// Brotli does poorly on columns of small numbers. So the build (tools/site/pack-tables.mjs) blanks
// them in the module and stores them coded by this model, and `init()` writes them back in place.
// For each cell the model makes several guesses, and a range coder says which one was right.

/**
 * Codes one bit with an adaptive probability. An encoder is given the bit; a decoder finds it.
 * @typedef {(model: Uint16Array, context: number, bit: number) => number} Coder
 */

const GUESSES = 8;
const HASH_BITS = 16;

/** @type {(a: number, b: number) => number} */
const mix = (a, b) => Math.imul(a ^ (a >>> 15) ^ Math.imul(b + 1, 0x9e3779b1), 0x85ebca6b);

/**
 * Adapts quickly at first, then slowly. An entry is a 12-bit probability of 0, and a count.
 * @type {(entry: number, bit: number) => number}
 */
export function adapt(entry, bit) {
  const chance = entry >> 4;
  const count = entry & 15;
  const moved = chance + ((((bit ? 0 : 4095) - chance) / (count < 15 ? count + 1.6 : 28)) | 0);
  const nudged = moved === chance && !bit ? moved + 1 : moved;
  return (Math.max(2, Math.min(4094, nudged)) << 4) | Math.min(15, count + 1);
}

/**
 * Codes `cells`, or fills them if `code` decodes. A cell has `width` bytes, `stride` cells make a
 * row, and `beside` is a column with a cell for each of ours that was coded earlier and tells of them.
 * Cells of either width come in one type of array, which keeps the compiled loop valid.
 * @type {(code: Coder, cells: Uint16Array, width: number, stride: number, beside: Uint16Array | undefined) => void}
 */
export function codeColumn(code, cells, width, stride, beside) {
  const mask = (1 << (8 * width)) - 1;
  const others = beside ?? cells.map((_, at) => at % stride);
  const [otherWeight, olderWeight] = beside ? [1, 0] : [0, 1];
  const back = stride > 1 ? 1 : 2;
  const hits = new Uint16Array(8 << GUESSES).fill(0x8000);
  const literals = new Uint16Array(4096).fill(0x8000);
  const seen = new Uint16Array(5 << HASH_BITS);
  const places = new Int32Array(1 << HASH_BITS);
  const [guesses, slots] = [new Int32Array(GUESSES), new Int32Array(5)];
  let [highest, steps, stepsBefore, history, echo] = [0, 0, 0, 0, 0];
  for (let at = 0; at < cells.length; at++) {
    const last = at < stride ? 0 : (cells[at - stride] ?? 0);
    const older = at < 2 ? 0 : (cells[at - back] ?? 0);
    const other = others[at] ?? 0;
    const otherStep = at > 0 ? other - otherWeight * (others[at - 1] ?? 0) : other;
    const short = mix(mix(steps & 0xffff, stepsBefore & 0xff), otherStep);
    slots[0] = mix(mix(last, older), other) >>> 16;
    slots[1] = (1 << HASH_BITS) + (mix(last, other) >>> 16);
    slots[2] = (2 << HASH_BITS) + (mix(olderWeight * older, other) >>> 16);
    slots[3] = (3 << HASH_BITS) + (mix(short, steps) >>> 16);
    slots[4] = (4 << HASH_BITS) + (mix(steps & 0xff, otherStep) >>> 16);
    guesses[0] =
      echo >= stride ? (last + (cells[echo] ?? 0) - (cells[echo - stride] ?? 0)) & mask : last;
    guesses[1] = seen[slots[0]] ?? 0;
    guesses[2] = (last + (seen[slots[3]] ?? 0)) & mask;
    guesses[3] = seen[slots[1]] ?? 0;
    guesses[4] = (last + (seen[slots[4]] ?? 0)) & mask;
    guesses[5] = seen[slots[2]] ?? 0;
    guesses[6] = (highest + 1) & mask;
    guesses[7] = last;

    let value = -1;
    let tried = 0;
    for (let rank = 0; rank < GUESSES && value < 0; rank++) {
      if ((tried >> rank) & 1) continue;
      const guess = guesses[rank] ?? 0;
      let agreeing = 0;
      for (let next = rank; next < GUESSES; next++)
        if (guesses[next] === guess) agreeing |= 1 << next;
      tried |= agreeing;
      if (!code(hits, (agreeing << 3) | (history & 7), +(cells[at] !== guess))) value = guess;
    }
    if (value < 0)
      value = (last + codeStep(code, literals, ((cells[at] ?? 0) - last) & mask, mask)) & mask;
    cells[at] = value;

    const step = (value - last) & mask;
    seen[slots[0]] = seen[slots[1]] = seen[slots[2]] = value;
    seen[slots[3]] = seen[slots[4]] = step;
    history = (history << 1) | +(value === guesses[0]);
    if (value > highest && value < highest + 256) highest = value;
    stepsBefore = (stepsBefore << 8) | (steps >>> 24);
    steps = (steps << 8) | (mix(step, 0) >>> 24);
    // The echo follows an earlier stretch that took the same steps.
    const key = mix(steps, stepsBefore & 0xffff) >>> 16;
    echo = echo > 0 && (history & 3) !== 0 ? echo + 1 : (places[key] ?? 0);
    places[key] = at + 1;
  }
}

/**
 * A difference that no guess gave: its sign, its length, then its bits.
 * @type {(code: Coder, model: Uint16Array, step: number, mask: number) => number}
 */
function codeStep(code, model, step, mask) {
  const isBack = code(model, 0, +(step > mask >> 1));
  const size = isBack ? mask + 1 - step : step;
  let length = 0;
  while (length < 15 && code(model, 1 + 16 * isBack + length, +(size >> (length + 1) > 0)))
    length++;
  let found = 1;
  for (let bit = length - 1; bit >= 0; bit--) {
    found =
      2 * found + code(model, 256 + 128 * length + (found < 128 ? found : 0), (size >> bit) & 1);
  }
  return isBack ? mask + 1 - found : found;
}

/**
 * Where a table belongs in the module's memory, and how it was coded. `beside` is an earlier table's index.
 * @typedef {{ address: number, count: number, width: number, stride: number, beside?: number | undefined }} Table
 * @typedef {{ address: number, length: number, tables: Table[] }} Layout
 */

/** @type {(memory: Uint8Array, layout: Layout) => void} */
export function unpackTables(memory, { address, length, tables }) {
  // The stream lies in a table's place, and is about to be overwritten.
  const stream = memory.slice(address, address + length);
  let [range, offset, next] = [1, 0, 0];
  /** @type {Coder} */
  const decode = (model, context) => {
    for (; range < 2 ** 22; range *= 256) offset = offset * 256 + (stream[next++] ?? 0);
    const entry = model[context] ?? 0;
    const bound = (range >>> 12) * (entry >> 4);
    const bit = offset >= bound ? 1 : 0;
    offset -= bit * bound;
    range = bit ? range - bound : bound;
    model[context] = adapt(entry, bit);
    return bit;
  };
  /** @type {Uint16Array[]} */
  const columns = [];
  for (const { address, count, width, stride, beside } of tables) {
    const cells = new Uint16Array(count);
    codeColumn(decode, cells, width, stride, columns[beside ?? -1]);
    memory.set(width === 1 ? cells : new Uint8Array(cells.buffer), address);
    columns.push(cells);
  }
}
