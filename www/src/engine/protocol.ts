import type * as wavemir from "wavemir";
import type { Goal, Options, Session } from "wavemir";
import type { FileText } from "./logs.ts";
import type { Overview, Preview } from "./overview.ts";

/** Everything that decides a result. One text is run; a log or two texts are compared. */
export interface Job {
  texts: string[];
  compare: boolean;
  options: Options;
}

type Wasm = typeof wavemir;

/** Calls that need no job. */
export interface Tools {
  inspect: Wasm["inspect"];
  read: (file: File, gpu: string) => Promise<FileText>;
  blame: (texts: string[], options: Options) => ReturnType<Wasm["blame"]>;
  reduce: (text: string, options: Options, goal: Goal) => ReturnType<Wasm["reduce"]>;
}

/** Calls on the session that a job opened. */
export interface Queries extends Omit<Session, "free" | typeof Symbol.dispose> {
  overview: (step: number) => Overview;
}

export type Request =
  | { kind: "start"; module: WebAssembly.Module }
  | { kind: "tool"; method: keyof Tools; args: unknown[] }
  | {
      kind: "query";
      client: number;
      /** Sent only when the worker does not hold this job's session yet. */
      job: Job | undefined;
      /** The step that will be asked about first, which the run then keeps. */
      focus: number | undefined;
      wantsPreview: boolean;
      method: keyof Queries;
      args: unknown[];
    }
  /** Nobody wants the running call any more. It may still answer. */
  | { kind: "stop" }
  | { kind: "close"; client: number };

export interface Progress {
  label: string;
  done: number;
  /** 0 if it is not known. */
  total: number;
}

export type Reply =
  | { kind: "value"; value: unknown }
  | { kind: "progress"; progress: Progress }
  | { kind: "preview"; preview: Preview }
  /** The run gave way to `stop`, and the client has no session. */
  | { kind: "stopped"; client: number }
  /** After a trap the module's memory cannot be trusted, so the worker must be replaced. */
  | { kind: "error"; message: string; trapped: boolean };
