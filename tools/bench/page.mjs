// Times the built page from a key press to painted changes, with the full pipeline on.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { deflateSync } from "node:zlib";
import { chromium } from "@playwright/test";
import { preview } from "vite";
import init, { catalog } from "../../pkg/node.js";

const PRESSES = 21;

/** Vector arithmetic on 16 live values, with a divergent branch every 50 instructions. */
function kernel(/** @type {number} */ size) {
  const operations = [
    "V_XOR_B32_e64 A, B",
    "V_ADD_U32_e64 A, B, 0",
    "V_MUL_LO_U32_e64 A, B",
    "V_LSHRREV_B32_e64 3, B",
  ];
  const lines = [
    "bb.0:",
    ...Array.from({ length: 16 }, (_, n) => `%v${n}:vgpr_32 = COPY $vgpr${n}`),
  ];
  const masks = "implicit-def dead $exec, implicit-def dead $scc, implicit $exec";
  let [last, block] = [15, 0];
  while (lines.length - block < size) {
    const operation = operations[last % 4]
      ?.replace(" A", ` %v${last}`)
      .replace(" B", ` %v${last - 15}`);
    lines.push(`%v${++last}:vgpr_32 = ${operation}, implicit $exec`);
    if (last % 50 !== 0) continue;
    lines.push(
      `%c${last}:sreg_64 = V_CMP_GT_U32_e64 %v${last}, %v${last - 1}, implicit $exec`,
      `%m${last}:sreg_64 = SI_IF %c${last}, %bb.${block + 2}, ${masks}`,
      `S_BRANCH %bb.${block + 1}`,
      `bb.${++block}:`,
      `DS_WRITE_B32_gfx9 %v${last - 2}, %v${last}, 0, 0, implicit $exec :: (store (s32), addrspace 3)`,
      `bb.${++block}:`,
      `SI_END_CF %m${last}, ${masks}`,
    );
  }
  return `${lines.join("\n")}\n$vgpr0 = COPY %v${last}\nSI_RETURN implicit $vgpr0\n; `;
}

await init();
const passes = catalog().presets[0]?.passes;
const server = await preview({
  root: fileURLToPath(new URL("../../www", import.meta.url)),
  preview: { port: 0, host: "127.0.0.1" },
});
const webdriver = JSON.parse(
  readFileSync(new URL("../../crate/wasm/webdriver.json", import.meta.url), "utf8"),
);
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: webdriver["goog:chromeOptions"].args,
});
for (const size of [500, 2000]) {
  const page = await browser.newPage({
    serviceWorkers: "block",
    viewport: { width: 1440, height: 900 },
  });
  const state = JSON.stringify({ text: kernel(size), mcpu: "gfx900", passes });
  await page.goto(
    `${server.resolvedUrls?.local[0]}#v1.${deflateSync(state).toString("base64url")}`,
  );
  await page.locator(`[data-step="${passes?.length}"] .state.ok`).waitFor({ state: "attached" });
  await page.getByRole("textbox", { name: "MIR" }).press("ControlOrMeta+End");
  const times = [];
  for (let press = 0; press < PRESSES; press++) {
    const painted = await page.locator(".views").evaluateHandle((views) => ({
      after: new Promise((resolve) => {
        let start = 0;
        addEventListener(
          "keydown",
          (event) => {
            start = event.timeStamp;
          },
          { once: true, capture: true },
        );
        const observer = new MutationObserver(() => {
          if (views.ariaBusy === "true") return;
          observer.disconnect();
          requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - start)));
        });
        observer.observe(views, { attributeFilter: ["aria-busy"] });
      }),
    }));
    await page.keyboard.press("x");
    times.push(Number(await painted.evaluate(({ after }) => after)));
  }
  times.sort((a, b) => a - b);
  const [best, median] = [times[0], times[PRESSES >> 1]].map((time) => time?.toFixed(0));
  console.log(
    `${size} instructions: median ${median} ms, best ${best} ms, of ${PRESSES} key presses`,
  );
  await page.close();
}
await browser.close();
await server.close();
