// Opens a session in slices, between which the worker hears whether the result is still wanted.
import { Opening, type Options, type Progress, type Session } from "wavemir";
import type { Preview } from "./overview.ts";

const SLICE_MS = 50;

/** A timer would wait for some milliseconds too. */
function hearMessages(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.onmessage = resolve;
    port2.postMessage(0);
  }).finally(() => port1.close());
}

export interface Listener {
  progress: Progress;
  /** Shown the focus once, if the run is slow and has more to do after that step. */
  preview: ((preview: Preview) => void) | undefined;
  signal: AbortSignal;
}

/** Gives nothing if the signal stops it. */
export async function openSession(
  text: string,
  options: Options,
  focus: number | undefined,
  { progress, preview, signal }: Listener,
): Promise<Session | undefined> {
  // A check is long and nobody waits for it, so it gives way to a key press after any pass.
  const slice = options.checkPasses ? 0 : SLICE_MS;
  let sliceEnd = performance.now() + slice;
  const opening = new Opening(text, options, focus, progress);
  do {
    if (performance.now() < sliceEnd) continue;
    await hearMessages();
    if (signal.aborted) return void opening.free();
    const changes = preview && opening.changesAsJson();
    if (changes && focus !== undefined) {
      preview?.({ report: opening.report(), step: focus, changes });
      preview = undefined;
    }
    sliceEnd = performance.now() + slice;
  } while (opening.advance());
  return opening.finish();
}
