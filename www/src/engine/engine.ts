// Owns the one worker that the page and all its elements share, and replaces it when it fails.
import { loadModule } from "./module.ts";
import type { Preview } from "./overview.ts";
import type { Job, Progress, Queries, Reply, Request, Tools } from "./protocol.ts";
import workerPath from "./worker.ts?worker&url";

/** A call that says nothing for this long is taken to hang. */
const SILENCE_LIMIT_MS = 60_000;
/** A call that nobody wants any more may run this long in all, since a new worker costs as much. */
const PATIENCE_MS = 400;
/**
 * A run stops by itself after its current pass. That is worth waiting for: a browser lets a
 * terminated worker go on for seconds, beside its successor.
 */
const STOPPING_MS = 1500;

/** The user stopped a call, or a newer one took its place. */
export class Cancelled extends Error {}

export interface CallOptions {
  signal?: AbortSignal;
  onProgress?: (progress: Progress) => void;
  onPreview?: ((preview: Preview) => void) | undefined;
}

interface Call extends CallOptions {
  request: () => Request;
  resolve: (value: unknown) => void;
  reject: (error: Error) => void;
}

let worker: Worker | undefined;
let compiled: WebAssembly.Module | undefined;
let running: Call | undefined;
let startedAt = 0;
/** Whether the running call heeds `stop`. */
let canStop = false;
let watchdog: ReturnType<typeof setTimeout> | undefined;
/** Whether the worker has answered yet. Until then it is starting, which a restart would undo. */
let warm = false;
const waiting: Call[] = [];
/** The job whose session the worker holds, for each client. */
const opened = new Map<number, Job>();

function spawn(module: WebAssembly.Module): Worker {
  let script = new URL(workerPath, import.meta.url);
  if (script.origin !== location.origin) {
    // A worker must come from the page's origin, but it may import from ours.
    const source = `import ${JSON.stringify(script.href)};`;
    script = new URL(URL.createObjectURL(new Blob([source], { type: "text/javascript" })));
  }
  const created = new Worker(script, { type: "module" });
  created.onmessage = ({ data }: MessageEvent<Reply>) => created === worker && receive(data);
  created.onerror = (event) => {
    event.preventDefault();
    if (created === worker) abandon(new Error(event.message || "the worker could not be loaded"));
  };
  created.postMessage({ kind: "start", module } satisfies Request);
  return created;
}

function watch(limit: number, error: Error): void {
  clearTimeout(watchdog);
  watchdog = setTimeout(() => abandon(error), limit);
}

const watchForSilence = (): void =>
  watch(SILENCE_LIMIT_MS, new Error(`no answer in ${SILENCE_LIMIT_MS / 1000} seconds`));

function receive(reply: Reply): void {
  warm = true;
  if (reply.kind === "value") finish((call) => call.resolve(reply.value));
  else if (reply.kind === "error" && reply.trapped) abandon(new Error(reply.message));
  else if (reply.kind === "error") finish((call) => call.reject(new Error(reply.message)));
  else if (reply.kind === "stopped") {
    opened.delete(reply.client);
    finish((call) => call.reject(new Cancelled()));
  } else if (!running?.signal?.aborted) {
    watchForSilence();
    if (reply.kind === "preview") running?.onPreview?.(reply.preview);
    else running?.onProgress?.(reply.progress);
  }
}

function abandon(error: Error): void {
  worker?.terminate();
  worker = undefined;
  warm = false;
  opened.clear();
  finish((call) => call.reject(error));
}

function finish(settle: (call: Call) => void): void {
  clearTimeout(watchdog);
  if (running) settle(running);
  running = undefined;
  next();
}

function next(): void {
  while (!running && waiting.length > 0) {
    running = waiting.shift();
    if (running?.signal?.aborted) running = undefined;
  }
  if (!running || !compiled) return;
  try {
    startedAt = performance.now();
    worker ??= spawn(compiled);
    const request = running.request();
    canStop = request.kind === "query" && request.job?.compare === false;
    worker.postMessage(request);
    watchForSilence();
  } catch (error) {
    abandon(error instanceof Error ? error : new Error(String(error)));
  }
}

function stop(): void {
  worker?.postMessage({ kind: "stop" } satisfies Request);
  if (!warm) return;
  watch(canStop ? STOPPING_MS : startedAt + PATIENCE_MS - performance.now(), new Cancelled());
}

async function send<T>(request: () => Request, options: CallOptions): Promise<T> {
  compiled ??= await loadModule();
  return new Promise<unknown>((resolve, reject) => {
    const call: Call = { ...options, request, resolve, reject };
    if (options.signal?.aborted) return reject(new Cancelled());
    options.signal?.addEventListener("abort", () => {
      reject(new Cancelled());
      if (running === call) stop();
    });
    waiting.push(call);
    if (!running) next();
  }) as Promise<T>;
}

export function tool<M extends keyof Tools>(
  method: M,
  args: Parameters<Tools[M]>,
  options: CallOptions = {},
): Promise<Awaited<ReturnType<Tools[M]>>> {
  return send(() => ({ kind: "tool", method, args }), options);
}

/** One playground's share of the worker. A new worker reruns the job when it is next asked. */
export class Client {
  static #count = 0;
  readonly #id = ++Client.#count;

  query<M extends keyof Queries>(
    job: Job,
    method: M,
    args: Parameters<Queries[M]>,
    options: CallOptions & { focus?: number | undefined } = {},
  ): Promise<ReturnType<Queries[M]>> {
    const client = this.#id;
    return send(() => {
      const isNew = opened.get(client) !== job;
      opened.set(client, job);
      const [focus, wantsPreview] = [options.focus, options.onPreview !== undefined];
      const newJob = isNew ? job : undefined;
      return { kind: "query", client, job: newJob, focus, wantsPreview, method, args };
    }, options);
  }

  close(): void {
    if (!opened.delete(this.#id)) return;
    worker?.postMessage({ kind: "close", client: this.#id } satisfies Request);
  }
}
