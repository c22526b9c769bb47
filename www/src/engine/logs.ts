// Reads a file in the worker. A log that is too large for the editor is streamed, and condensed.
import { Log, open, type Progress } from "wavemir";
import { INPUT_LIMIT, LOG_LIMIT } from "./limits.ts";

export interface FileText {
  text: string;
  /** Whether it is a log without the dumps that repeat. */
  isCondensed: boolean;
}

/** A code object gives its assembly. `gpu` picks among those of a bundle. */
export async function readText(file: File, gpu: string, progress: Progress): Promise<FileText> {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const isPacked = first === 0x1f && second === 0x8b;
  const stream = isPacked
    ? file.stream().pipeThrough(new DecompressionStream("gzip"))
    : file.stream();
  const [reader, kept] = [stream.getReader(), [] as Uint8Array<ArrayBuffer>[]];
  let [size, log]: [number, Log?] = [0];
  try {
    for (let next = await reader.read(); !next.done; next = await reader.read()) {
      const before = size;
      size += next.value.length;
      if (size > LOG_LIMIT)
        throw new Error(`${file.name} unpacks to more than the limit of 256 MiB.`);
      kept.push(next.value);
      if (size > INPUT_LIMIT) log ??= new Log();
      if (log) for (const chunk of kept.splice(0)) log.push(chunk);
      if (size >> 20 > before >> 20)
        progress(`Reading ${file.name}`, size, isPacked ? 0 : file.size);
    }
  } catch (error) {
    log?.free();
    // That is how a decompressor reports damage.
    throw isPacked && error instanceof TypeError
      ? new Error(`${file.name} is a damaged gzip file.`)
      : error;
  }
  if (!log) {
    const bytes = new Uint8Array(await new Blob(kept).arrayBuffer());
    try {
      return { text: open(bytes, { gpu }), isCondensed: false };
    } catch (error) {
      if (error instanceof Error && error.constructor === Error)
        throw new Error(`${file.name} cannot be opened: ${error.message}.`);
      throw error;
    }
  }
  const text = log.condensed();
  if (!text.includes("# Machine code for function"))
    throw new Error(`${file.name} is larger than the limit of 32 MiB, which only a log may be.`);
  if (text.length > INPUT_LIMIT)
    throw new Error(
      `The dumps of ${file.name} that differ take more than 32 MiB. Use \`wavemir blame\`.`,
    );
  return { text, isCondensed: true };
}
