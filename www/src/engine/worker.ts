// Runs whatever may take long. It answers each request with one value or one error.
import init, { blame, type Inspection, inspect, reduce, Session } from "wavemir";
import { readText } from "./logs.ts";
import { openSession } from "./opening.ts";
import { overviewOf } from "./overview.ts";
import type { Job, Reply, Request, Tools } from "./protocol.ts";

type Query = Extract<Request, { kind: "query" }>;

interface Open {
  session: Session;
  isComparison: boolean;
  inspection: Inspection;
}

const sessions = new Map<number, Open>();
let ready: Promise<unknown> | undefined;
/** Stops the request that is being answered. */
let current = new AbortController();

const reply = (message: Reply): void => postMessage(message);

function progress(label: string, done: number, total: number): void {
  reply({ kind: "progress", progress: { label, done, total } });
}

const tools: Tools = {
  read: (file, gpu) => readText(file, gpu, progress),
  blame: (texts, options) => blame(texts, options, undefined, progress),
  inspect,
  reduce: (text, options, goal) => reduce(text, options, goal, progress),
};

function close(client: number): void {
  sessions.get(client)?.session.free();
  sessions.delete(client);
}

/** Gives whether it got to the end. */
async function open({ client, focus, wantsPreview }: Query, job: Job): Promise<boolean> {
  close(client);
  const { texts, compare, options } = job;
  const [text = ""] = texts;
  const session = compare
    ? Session.compare(texts, options, progress)
    : await openSession(text, options, focus, {
        progress,
        preview: wantsPreview ? (preview) => reply({ kind: "preview", preview }) : undefined,
        signal: current.signal,
      });
  if (session) sessions.set(client, { session, isComparison: compare, inspection: inspect(text) });
  return session !== undefined;
}

function answer(request: Extract<Request, { kind: "tool" | "query" }>): unknown {
  if (request.kind === "tool") return Reflect.apply(tools[request.method], tools, request.args);
  const found = sessions.get(request.client);
  if (!found) throw new Error("there is no result to ask about");
  const { session, isComparison, inspection } = found;
  if (request.method !== "overview") {
    return Reflect.apply(session[request.method], session, request.args);
  }
  return { ...overviewOf(session, Number(request.args[0]), isComparison), inspection };
}

addEventListener("message", async ({ data: request }: MessageEvent<Request>) => {
  if (request.kind === "start") {
    ready = init({ module_or_path: request.module });
    // The first request reports a failure.
    ready.catch(() => {});
    return;
  }
  if (request.kind === "stop") return current.abort();
  if (request.kind !== "close") current = new AbortController();
  let started = false;
  try {
    await ready;
    started = true;
    if (request.kind === "close") return close(request.client);
    if (request.kind === "query" && request.job && !(await open(request, request.job)))
      return reply({ kind: "stopped", client: request.client });
    reply({ kind: "value", value: await answer(request) });
  } catch (error) {
    if (request.kind === "close") return;
    const trapped =
      !started || error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
    const message = error instanceof Error ? error.message : String(error);
    reply({ kind: "error", message, trapped });
  }
});
