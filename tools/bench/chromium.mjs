// What the benchmarks in the browser share.
import { readFileSync } from "node:fs";
import { chromium } from "@playwright/test";

/** Starts Chromium as the tests do. */
export function launch() {
  const webdriver = JSON.parse(
    readFileSync(new URL("../../crate/wasm/webdriver.json", import.meta.url), "utf8"),
  );
  return chromium.launch({
    executablePath: process.env.CHROMIUM,
    args: webdriver["goog:chromeOptions"].args,
  });
}

/** @type {(values: number[], share: number) => number} */
export const quantile = (values, share) =>
  values.toSorted((a, b) => a - b)[Math.round(share * (values.length - 1))] ?? Number.NaN;
