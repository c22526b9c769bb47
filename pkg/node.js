// Node cannot fetch a file, so `init()` reads the module from disk.
import { readFileSync } from "node:fs";
import load from "./index.js";

export * from "./index.js";

/** @param {Parameters<typeof load>[0]} [source] */
export default async function init(source) {
  return load(
    source ?? { module_or_path: readFileSync(new URL("./wasm/wavemir_bg.wasm", import.meta.url)) },
  );
}
