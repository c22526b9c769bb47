// Node cannot fetch a file, so `init()` reads the module from disk.
import { readFile } from "node:fs/promises";
import load from "./wasm/wavemir.js";

export * from "./wasm/wavemir.js";

/** @type {typeof load} */
export default function init(source) {
  return load(
    source ?? { module_or_path: readFile(new URL("./wasm/wavemir_bg.wasm", import.meta.url)) },
  );
}
