import { tool } from "../engine/engine.ts";
import { LOG_LIMIT } from "../engine/limits.ts";
import type { FileText } from "../engine/logs.ts";
import { ANOTHER_FILE } from "./state.ts";
import type { Store } from "./store.ts";

export async function readFile(store: Store, file: File): Promise<FileText> {
  if (file.size > LOG_LIMIT)
    throw new Error(`${file.name} is larger than the limit of 32 MiB, or for a log 256 MiB.`);
  const abort = new AbortController();
  return store.track(`Reading ${file.name}`, abort, (onProgress) =>
    tool("read", [file, store.state.peek().gpu], { signal: abort.signal, onProgress }),
  );
}

/** Two files are compared. One is run, or fills the side of a comparison that `field` names. */
export async function openFiles(store: Store, files: File[], field?: string): Promise<void> {
  const read = await Promise.all(files.slice(0, 2).map((file) => readFile(store, file)));
  const [text, other] = read.map(({ text }) => text);
  if (text === undefined) return;
  const { compare } = store.state.peek();
  if (other !== undefined) store.beginFile({ text, other, compare: true });
  else if (compare) store.begin({ ...ANOTHER_FILE, [field ?? "text"]: text }, "edited");
  else store.beginFile({ text });
  const others = /^; The file also has code for (.*)\./.exec(text)?.[1];
  if (others)
    store.notice.value = `The file also has code for ${others}. To see that, pick the GPU and open the file again.`;
  if (read.some(({ isCondensed }) => isCondensed))
    store.notice.value =
      "Of this large log, the editor has only the dumps that differ. Lines count in that.";
}

export function saveFile(name: string, content: string | Uint8Array): void {
  const href = URL.createObjectURL(
    new Blob([content as BlobPart], { type: "application/octet-stream" }),
  );
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
