import { unpackTables } from "./tables.js";
import layout from "./wasm/layout.js";
import load, { initSync as loadSync } from "./wasm/wavemir.js";

export * from "./wasm/wavemir.js";

let isComplete = false;

/** @param {import("./wasm/wavemir.js").InitOutput} exports */
function complete(exports) {
  if (!isComplete) unpackTables(new Uint8Array(exports.memory.buffer), layout);
  isComplete = true;
  return exports;
}

/** @param {Parameters<typeof load>[0]} [source] */
export default async function init(source) {
  return complete(await load(source));
}

/** @param {Parameters<typeof loadSync>[0]} source */
export function initSync(source) {
  return complete(loadSync(source));
}
