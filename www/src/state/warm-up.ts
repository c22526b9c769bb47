// A browser optimises wasm only once it has run for a while, so the first key presses would be the
// slowest. While the user reads a result, the page therefore runs the same job again for a moment.
import { effect } from "@preact/signals";
import { Client } from "../engine/engine.ts";
import type { Result, Store } from "./store.ts";

const IDLE_MS = 300;
/** How much work each list of passes gets. */
const BUDGET_MS = 1000;
/** A shorter text is quick anyway. A longer one warms the wasm up by itself. */
const [SHORTEST_TEXT, LONGEST_TEXT] = [5000, 100_000];

export function warmUpWhenIdle(store: Store): void {
  const client = new Client();
  let [passes, spent] = ["", 0];

  async function rerun({ job, step }: Result, signal: AbortSignal): Promise<void> {
    const length = job.texts[0]?.length ?? 0;
    if (job.compare || length < SHORTEST_TEXT || length > LONGEST_TEXT) return;
    if (passes !== String(job.options.passes)) [passes, spent] = [String(job.options.passes), 0];
    while (spent < BUDGET_MS) {
      const start = performance.now();
      await client.query({ ...job }, "overview", [step], { focus: step, signal });
      spent += performance.now() - start;
    }
    client.close();
  }

  effect(() => {
    const result = store.result.value;
    if (!result || store.isBusy.value || store.failure.value) return;
    const abort = new AbortController();
    // What goes wrong here would go wrong in a real run too, and is shown then.
    const timer = setTimeout(() => rerun(result, abort.signal).catch(() => {}), IDLE_MS);
    return () => {
      abort.abort();
      clearTimeout(timer);
    };
  });
}
