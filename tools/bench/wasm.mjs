// Times the npm package in Chromium beside llc-22, in turn: `node wasm.mjs FILE PASS,PASS,...`.
import assert from "node:assert";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { launch, quantile } from "./chromium.mjs";

const ROUNDS = 9;
const ROOT = fileURLToPath(new URL("../../", import.meta.url));
const [path = "", list = ""] = process.argv.slice(2);
const text = readFileSync(path, "utf8");
const options = { mtriple: "amdgcn", mcpu: "gfx900", passes: list.split(",") };

function llc() {
  const all = ["-mtriple=amdgcn", "-mcpu=gfx900", `-run-pass=${list}`, path, "-o", "-"];
  const start = performance.now();
  const output = execFileSync("llc-22", all, { encoding: "utf8", maxBuffer: 1 << 30 });
  return { time: performance.now() - start, output };
}

/** @type {(mir: string) => string} */
const body = (mir) => mir.slice(mir.indexOf("\nbody:"));

const browser = await launch();
const page = await browser.newPage();
// The package is read from disk, so there is no server.
await page.route("**/*", (route) => {
  const { pathname } = new URL(route.request().url());
  return route.fulfill(
    pathname === "/" ? { contentType: "text/html", body: "" } : { path: ROOT + pathname },
  );
});
await page.goto("http://localhost/");

/** Text in and text out, as the page does it: with verification and a timeline of every pass. */
const ours = () =>
  page.evaluate(
    async ({ entry, text, options }) => {
      /** @type {typeof import("../../pkg/index.js")} */
      const { default: init, Session } = await import(entry);
      await init();
      const start = performance.now();
      const session = new Session(text, options);
      const output = session.mir(options.passes.length);
      session.free();
      return { time: performance.now() - start, output };
    },
    { entry: "/pkg/index.js", text, options },
  );

const rounds = [];
for (let round = 0; round < ROUNDS; round++) {
  const [own, theirs] = [await ours(), llc()];
  assert(body(own.output) === body(theirs.output), "the wasm gives llc's output");
  rounds.push({ time: own.time, ratio: own.time / theirs.time });
}
await browser.close();

const [times, ratios] = [rounds.map(({ time }) => time), rounds.map(({ ratio }) => ratio)];
/** @type {(name: string, time?: number, ratio?: number) => void} */
const row = (name, time = 0, ratio = 0) =>
  console.log(
    name.padEnd(28) + `${time.toFixed(0)} ms`.padStart(11) + ratio.toFixed(2).padStart(9),
  );
console.log("wasm in Chromium".padEnd(28) + "wavemir".padStart(11) + "/ llc".padStart(9));
row(`median of ${ROUNDS}`, quantile(times, 0.5), quantile(ratios, 0.5));
row("first, still being compiled", times[0], ratios[0]);
