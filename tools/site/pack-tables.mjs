// Replaces the wasm's large tables by their coded form (see pkg/tables.js), and writes where they belong.
import assert from "node:assert";
import { readFileSync, writeFileSync } from "node:fs";
import { adapt, codeColumn, unpackTables } from "../../pkg/tables.js";

const ROOT = new URL("../../", import.meta.url);
const MODULE = new URL("pkg/wasm/wavemir_bg.wasm", ROOT);

/**
 * The tables that this codes better than brotli does: the bytes in a cell, the cells in a row, and
 * the table that best predicts it. The first is large enough to hold them all, coded.
 * @type {[file: string, width: number, stride: number, beside?: string][]}
 */
const TABLES = [
  ["isa/opcode-signature", 2, 1],
  ["isa/opcode-flags", 2, 1, "isa/opcode-signature"],
  ["isa/opcode-lowering", 2, 1, "isa/opcode-flags"],
  ["isa/opcode-size", 1, 1, "isa/opcode-flags"],
  ["encode/opcode-gpus", 1, 1, "isa/opcode-flags"],
  ["encode/opcode-numbers", 2, 1, "encode/opcode-gpus"],
  ["encode/opcode-shapes", 2, 1, "encode/opcode-gpus"],
  ["encode/opcode-spellings", 2, 1, "encode/opcode-shapes"],
  ["encode/shapes", 2, 2],
  ["isa/map-keys", 2, 1],
  ["isa/register-encoding", 2, 1],
  ["isa/register-order", 2, 1],
  ["isa/register-unit", 2, 1],
  ["isa/unit-runs", 2, 5],
  ["isa/class-members.starts", 2, 2],
  ["isa/signature-names.starts", 2, 2],
];

/**
 * The module's data segments: each one's address, and a view of its bytes in the file.
 * @param {Buffer} module
 */
function segments(module) {
  let at = 8;
  const number = () => {
    let value = 0;
    for (let shift = 0, byte = 128; byte >= 128; shift += 7) {
      byte = module.readUint8(at++);
      value += (byte & 127) * 2 ** shift;
    }
    return value;
  };
  const DATA_SECTION = 11;
  while (number() !== DATA_SECTION) at = number() + at;
  number();
  return Array.from({ length: number() }, () => {
    assert.deepEqual([number(), number()], [0, 0x41], "a segment at a constant address");
    const [address, , length] = [number(), number(), number()];
    at += length;
    return { address, bytes: module.subarray(at - length, at) };
  });
}

/** A range encoder whose low end is the output itself, so that a carry simply runs up the bytes. */
function encoder() {
  /** @type {number[]} */
  const bytes = [];
  let range = 1;
  /** @type {import("../../pkg/tables.js").Coder} */
  const code = (model, context, bit) => {
    for (; range < 2 ** 22; range *= 256) bytes.push(0);
    const entry = model[context] ?? 0;
    const bound = (range >>> 12) * (entry >> 4);
    for (let at = bytes.length - 1, carry = bit * bound; carry > 0; at--) {
      carry += bytes[at] ?? 0;
      bytes[at] = carry & 255;
      carry >>>= 8;
    }
    range = bit ? range - bound : bound;
    model[context] = adapt(entry, bit);
    return bit;
  };
  return { code, bytes };
}

const module = readFileSync(MODULE);
const data = segments(module);

function image() {
  const memory = new Uint8Array(
    Math.max(...data.map(({ address, bytes }) => address + bytes.length)),
  );
  for (const { address, bytes } of data) memory.set(bytes, address);
  return memory;
}

/** @type {(address: number, content: Uint8Array) => void} */
function overwrite(address, content) {
  for (const segment of data) {
    const from = Math.max(address, segment.address);
    const to = Math.min(address + content.length, segment.address + segment.bytes.length);
    if (from < to)
      segment.bytes.set(content.subarray(from - address, to - address), from - segment.address);
  }
}

const original = Buffer.from(image());
const { code, bytes } = encoder();
/** @type {Uint16Array[]} */
const columns = [];
const tables = TABLES.map(([name, width, stride, besideName]) => {
  const file = new Uint8Array(
    readFileSync(new URL(`crate/${name.replace("/", "/data/")}.bin`, ROOT)),
  );
  const address = original.indexOf(file);
  assert(address >= 0, `the module has no table ${name}`);
  const beside =
    besideName === undefined ? undefined : TABLES.findIndex(([other]) => other === besideName);
  const cells = width === 1 ? Uint16Array.from(file) : new Uint16Array(file.buffer);
  codeColumn(code, cells, width, stride, columns[beside ?? -1]);
  columns.push(cells);
  overwrite(address, new Uint8Array(file.length));
  return { address, count: cells.length, width, stride, beside };
});
const layout = { address: tables[0]?.address ?? 0, length: bytes.length, tables };
overwrite(layout.address, Uint8Array.from(bytes));

const unpacked = image();
unpackTables(unpacked, layout);
assert(original.equals(unpacked), "unpacking gives the original memory");
writeFileSync(MODULE, module);
writeFileSync(new URL("pkg/wasm/layout.js", ROOT), `export default ${JSON.stringify(layout)};\n`);
