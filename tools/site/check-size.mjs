// Fails if the built site's downloads, compressed with brotli, are over their limits.
import { readdirSync, readFileSync } from "node:fs";
import { brotliCompressSync } from "node:zlib";

const LIMITS = { wasm: 700_000, "first result": 1_000_000 };
const DIST = new URL("../../www/dist/", import.meta.url);

/** @param {string} path */
const size = (path) => brotliCompressSync(readFileSync(new URL(path, DIST))).length;

// All assets but the example kernels, which overstates a little: some load only when used.
const kernels = readdirSync(new URL("../../examples/kernels/", import.meta.url));
const isKernel = (/** @type {string} */ name) =>
  kernels.includes(name.replace(/-[\w-]{8}\.js$/, ".mir"));
const assets = readdirSync(new URL("assets/", DIST)).filter((name) => !isKernel(name));
const sizes = { wasm: 0, "first result": size("index.html") };
for (const name of assets) {
  const bytes = size(`assets/${name}`);
  sizes["first result"] += bytes;
  if (name.endsWith(".wasm")) sizes.wasm += bytes;
}

for (const name of /** @type {const} */ (["wasm", "first result"])) {
  const holds = sizes[name] > 0 && sizes[name] <= LIMITS[name];
  const figure = `${Math.round(sizes[name] / 1000)} KB with brotli, of at most ${LIMITS[name] / 1000} KB`;
  console.log(`${name}: ${figure}${holds ? "" : ": TOO LARGE"}`);
  if (!holds) process.exitCode = 1;
}
