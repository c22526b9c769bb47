// A browser optimises wasm only once it has run for a while, so the first key presses would be the
// slowest. While the user reads a result, the page therefore runs the same job again for a moment.
import { effect } from "@preact/signals";
import { Client } from "../engine/engine.ts";
import type { Result, Store } from "./store.ts";

const IDLE_MS = 300;
/** How much work each list of passes gets. */
const BUDGET_MS = 1000;
/** A longer text warms the wasm up by itself, and a key press would have to wait for its run. */
const LONGEST_TEXT = 100_000;

export function warmUpWhenIdle(store: Store): void {
  const client = new Client();
  let [passes, spent] = ["", 0];

  async function rerun({ job, step }: Result, isIdle: () => boolean): Promise<void> {
    if (job.compare || (job.texts[0]?.length ?? 0) > LONGEST_TEXT) return;
    if (passes !== String(job.options.passes)) [passes, spent] = [String(job.options.passes), 0];
    while (spent < BUDGET_MS && isIdle()) {
      const start = performance.now();
      await client.query({ ...job }, "overview", [step], { focus: step });
      spent += performance.now() - start;
    }
    client.close();
  }

  effect(() => {
    const result = store.result.value;
    if (!result || store.isBusy.value || store.failure.value) return;
    let isIdle = true;
    // What goes wrong here would go wrong in a real run too, and is shown then.
    const timer = setTimeout(() => rerun(result, () => isIdle).catch(() => {}), IDLE_MS);
    return () => {
      isIdle = false;
      clearTimeout(timer);
    };
  });
}
