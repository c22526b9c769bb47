// One playground: its state, and the results that follow from it. The page has one, and so has each element.
import { batch, computed, effect, type ReadonlySignal, signal, untracked } from "@preact/signals";
import type {
  Catalog,
  Changes,
  FlagChange,
  Inspection,
  InstChange,
  Problem,
  Report,
  RunLine,
  Span,
  Timeline,
} from "wavemir";
import { catalog } from "wavemir";
import { Cancelled, Client, tool } from "../engine/engine.ts";
import { registerAt } from "../engine/lines.ts";
import { isLoaded, loadModule } from "../engine/module.ts";
import type { Preview } from "../engine/overview.ts";
import type { Job, Progress, Queries } from "../engine/protocol.ts";
import { Checks, keyOf } from "./checks.ts";
import { followEdit, gpuOfLog, settingsOf } from "./run-lines.ts";
import {
  ANOTHER_FILE,
  FRESH_SETTINGS,
  optionsOf,
  type Selection,
  type State,
  USUAL_GPU,
} from "./state.ts";

/** A report with the step on show. They are replaced together, so no view mixes two runs. */
export interface Result {
  job: Job;
  report: Report;
  timeline: Timeline | undefined;
  step: number;
  changes: Changes | undefined;
  /** Whether the run goes on, with the steps after this one. */
  isPreview: boolean;
}

/** `earlier` is a preview of the same run. Its changes are kept, and so what was unfolded in them. */
function resultOf(job: Job, { report, step, changes }: Preview, earlier?: Result): Result {
  const kept = earlier?.job === job && earlier.step === step ? earlier.changes : undefined;
  const parsed = kept ?? (changes && (JSON.parse(changes) as Changes));
  return { job, report, timeline: report.timelines[0], step, changes: parsed, isPreview: false };
}

export type Finding = { problem: Problem } | { flag: FlagChange } | { edit: InstChange };

/** Whether work exists only here (`edited`) or can be had again, as an example or a link can. */
export type Origin = "edited" | "published";

/** One document, with its settings. Each has its own draft and its own undo history. */
export interface Work {
  /** The state that it began with, if that can be had again elsewhere. */
  published?: State | undefined;
  /** The work that it was made from, to which Undo leads back. */
  source?: { work: Work; state: State } | undefined;
}

export interface Beginning {
  /** Whether the text's RUN line sets the GPU and passes. */
  adoptRunLine?: boolean;
  /** Fields that win over that line. */
  keeps?: Partial<State>;
  /** Whether Undo leads back to the work on show. */
  isUndoable?: boolean;
}

export interface Task {
  progress: Progress;
  cancel: () => void;
}

/** Work shorter than this shows no progress bar. */
const QUIET_MS = 300;

/** How long typing must pause before work starts on a whole text of this length, in milliseconds. */
export const pauseFor = (length: number): number =>
  length < 500_000 ? 0 : Math.min(1000, length / 2500);

const sharedCatalog = computed((): Catalog | undefined => (isLoaded.value ? catalog() : undefined));

export class Store {
  readonly state;
  readonly catalog = sharedCatalog;
  readonly inspection = signal<Inspection>({
    runLines: [],
    isLog: false,
    isAssembly: false,
    gpus: [],
  });
  readonly result = signal<Result | undefined>(undefined);
  /** Why the result does not belong to the input, if it does not. */
  readonly failure = signal("");
  readonly task = signal<Task | undefined>(undefined);
  readonly notice = signal("");
  /** The row of the findings list whose details are shown. */
  readonly finding = signal<Finding | undefined>(undefined);
  /** A place that the editor is asked to go to. */
  readonly revealed = signal<{ span: Span; step: number } | undefined>(undefined);
  /** The stages whose steps are all listed, also those that changed nothing. */
  readonly unfolded = signal<string[]>([]);
  readonly isBusy = signal(true);
  /** The result, unless it is older than the input. Only this one may leave the page. */
  readonly freshResult = computed(() =>
    this.isBusy.value || this.failure.value ? undefined : this.result.value,
  );
  readonly checks = new Checks(this.result, this.freshResult);
  readonly work = signal<Work>({});
  /** Whether the reader may not change the text. */
  readOnly = false;
  /** Whether work that is left can be found again. */
  keepsDrafts = false;
  /** Called just before other work replaces the current one. */
  onLeave: (() => void) | undefined;
  /** Called just before an edit removes all of a text. */
  onClear: (() => void) | undefined;

  readonly #client = new Client();
  readonly #fields = new Map<keyof State, ReadonlySignal<unknown>>();
  readonly #attempt = signal(0);
  readonly #stop: () => void;
  #isInspected = false;
  /** The text that a result was last wanted for. */
  #lastText: string | undefined;
  /** The step last shown of a run without errors: the best guess at the next, across half-typed lines. */
  #soundStep: number | undefined;
  #adoptRunLine: boolean;
  readonly #overrides: Partial<State> | undefined;
  #keeps: Partial<State> | undefined;
  /** The last RUN lines that this work had, to tell what an edit changed in them. */
  #runLines: RunLine[] = [];
  /** The state whose text was deleted. Its settings are no choice for the next text. */
  #cleared: State | undefined;
  /** The selected operand in the step where it was picked, while other steps are shown. */
  #followed: { job: Job; step: number; inst: number; column: number } | undefined;

  /** With `overrides`, the text's RUN line sets whatever they do not. */
  constructor(initial: State, overrides?: Partial<State>) {
    this.state = signal(initial);
    this.#adoptRunLine = overrides !== undefined;
    this.#overrides = overrides;
    const options = computed(() => JSON.stringify(optionsOf(this.state.value)));
    const wanted = computed(() => ({
      texts: this.get("compare") ? [this.get("text"), this.get("other")] : [this.get("text")],
      options: JSON.parse(options.value),
      attempt: this.#attempt.value,
    }));
    const jobs = new WeakMap<object, Job>();
    this.#stop = effect(() => {
      const [request, step] = [wanted.value, this.get("step")];
      const abort = new AbortController();
      const makeJob = (inspection: Inspection): Job => {
        const { texts } = request;
        const options = { ...request.options, gpu: request.options.gpu || gpuOfLog(inspection) };
        // The page assumes a GPU for MIR. Machine code means nothing on another, so there it asks.
        const isAssumed =
          this.keepsDrafts && options.mcpu === USUAL_GPU && inspection.runLines.length === 0;
        if (inspection.isAssembly && isAssumed) options.mcpu = "";
        const [known, compare] = [jobs.get(request), inspection.isLog || texts.length > 1];
        const isKnown =
          known?.compare === compare &&
          known.options.gpu === options.gpu &&
          known.options.mcpu === options.mcpu;
        const job = isKnown ? known : { texts, options, compare };
        jobs.set(request, job);
        return job;
      };
      untracked(() => this.#refresh(request.texts[0] ?? "", makeJob, step, abort));
      return () => abort.abort();
    });
  }

  /** Reads one field, and makes the reader depend on that field alone. */
  get<K extends keyof State>(key: K): State[K] {
    const field = this.#fields.get(key) ?? computed(() => this.state.value[key]);
    this.#fields.set(key, field);
    return field.value as State[K];
  }

  set(patch: Partial<State>): void {
    this.state.value = { ...this.state.peek(), ...patch };
  }

  /** Starts another piece of work. */
  begin(patch: Partial<State>, origin: Origin, how: Beginning = {}): Work {
    const before = { work: this.work.peek(), state: this.state.peek() };
    const state = { ...before.state, ...patch };
    const work = {
      published: origin === "published" ? state : undefined,
      source: how.isUndoable ? before : undefined,
    };
    this.#keeps = how.keeps;
    this.#switchTo(work, state, how.adoptRunLine ?? false);
    return work;
  }

  /** Starts on a text that the user brought. It takes over only what was chosen for it, in an empty editor. */
  beginFile(patch: Partial<State>): Work {
    const [state, cleared] = [this.state.peek(), this.#cleared];
    const isChosen = (key: keyof State): boolean =>
      state.text.trim() === "" && (!cleared || String(cleared[key]) !== String(state[key]));
    const fresh = Object.entries(FRESH_SETTINGS).filter(([key]) => !isChosen(key as keyof State));
    const next = { ...ANOTHER_FILE, ...Object.fromEntries(fresh), ...patch };
    return this.begin(next, "edited", { adoptRunLine: !patch.compare });
  }

  /** To be called just before an edit removes all of a text. */
  willClear(): void {
    this.onClear?.();
    this.#cleared = this.state.peek();
  }

  /** Goes back to the work that this one was made from, and says whether there was any. */
  undoBegin(): boolean {
    const { source } = this.work.peek();
    if (source) this.#switchTo(source.work, source.state, false);
    return source !== undefined;
  }

  #switchTo(work: Work, state: State, adoptRunLine: boolean): void {
    this.onLeave?.();
    if (adoptRunLine) this.adoptRunLine();
    else this.#adoptRunLine = false;
    [this.#runLines, this.#cleared] = [[], undefined];
    batch(() => {
      this.unfolded.value = [];
      this.notice.value = "";
      this.work.value = work;
      this.state.value = state;
      this.retry();
    });
  }

  /** Lets the next text's RUN line set the GPU and passes, as when a file is pasted. */
  adoptRunLine(): void {
    this.#adoptRunLine = true;
    this.#runLines = [];
    this.#isInspected = false;
  }

  select(selection: Selection | null, finding?: Finding): void {
    this.#followed = undefined;
    batch(() => {
      this.set({
        selection,
        problem: finding && "problem" in finding ? keyOf(finding.problem) : "",
      });
      this.finding.value = finding;
    });
  }

  showStep(step: number): void {
    const [{ selection }, result] = [this.state.peek(), this.result.peek()];
    const { operand, ...rest } = selection ?? { inst: 0 };
    if (operand && result) {
      const from = Math.max(0, result.step - Number(operand.before));
      this.#followed = { job: result.job, step: from, inst: rest.inst, column: operand.column };
    }
    // A column means nothing in another step's text, until the operand is found there.
    this.set({ step, selection: selection && rest, wavePosition: 0 });
    if (step === result?.step && !this.isBusy.peek()) this.#findOperand(result);
  }

  /** Goes to a problem's function, step and instruction. */
  showProblem(problem: Problem): void {
    const { inst, step, function: owner } = problem;
    const result = this.result.peek();
    batch(() => {
      if (owner && result?.timeline) {
        if (owner !== result.timeline.function)
          this.set({ function: owner, step, wavePosition: 0 });
        else if (step !== result.step) this.set({ step, wavePosition: 0 });
      }
      this.select(inst ? { inst } : null, { problem });
    });
  }

  async #findOperand(result: Result): Promise<void> {
    const followed = this.#followed;
    if (followed?.job !== result.job) return;
    const { step, inst, column } = followed;
    const place = await this.query(result, "follow", [step, inst, column, result.step]).catch(
      this.complain,
    );
    if (!place || followed !== this.#followed || result !== this.freshResult.peek()) return;
    const line = result.changes?.after.text.split("\n", place.line + 1)[place.line] ?? "";
    const operand = { column: place.start, before: false };
    this.set({
      selection: { inst: place.inst, operand, register: registerAt(line, place.start)?.name },
    });
  }

  retry(): void {
    this.#attempt.value = this.#attempt.peek() + 1;
  }

  /** Asks about the result on show. */
  query<M extends keyof Queries>(
    result: Result,
    method: M,
    args: Parameters<Queries[M]>,
    abort = new AbortController(),
  ): Promise<ReturnType<Queries[M]>> {
    return this.track("Working", abort, (onProgress) =>
      this.#client.query(result.job, method, args, { signal: abort.signal, onProgress }),
    );
  }

  /** Runs work that shows its progress, and can be cancelled, if it takes long. */
  async track<T>(
    label: string,
    abort: AbortController,
    work: (onProgress: (progress: Progress) => void) => Promise<T>,
  ): Promise<T> {
    const cancel = (): void => abort.abort("cancelled");
    let progress: Progress = { label, done: 0, total: 0 };
    let shown = false;
    const show = (): void => {
      shown = true;
      this.task.value = { progress, cancel };
    };
    const timer = setTimeout(show, QUIET_MS);
    try {
      return await work((latest) => {
        progress = latest;
        if (shown) show();
      });
    } finally {
      clearTimeout(timer);
      if (this.task.peek()?.cancel === cancel) this.task.value = undefined;
    }
  }

  /** Shows a failed action's message, unless the user stopped it. */
  complain = (error: unknown): void => {
    if (!(error instanceof Cancelled)) this.notice.value = messageOf(error);
  };

  dispose(): void {
    this.#stop();
    this.checks.dispose();
    this.#client.close();
  }

  async #refresh(
    text: string,
    makeJob: (inspection: Inspection) => Job,
    step: number,
    abort: AbortController,
  ): Promise<void> {
    const { signal } = abort;
    const pause = this.#isInspected && text !== this.#lastText ? pauseFor(text.length) : 0;
    this.#lastText = text;
    this.isBusy.value = true;
    if (pause > 0) await new Promise((resolve) => setTimeout(resolve, pause));
    if (signal.aborted) return;
    try {
      // The views show the download's progress themselves.
      if (!isLoaded.peek()) await loadModule();
      const result = await this.track("Starting", abort, async (onProgress) => {
        // After a key press there is nothing to wait for, and the worker starts at once.
        if (!this.#isInspected || this.#adoptRunLine) await this.#prepare(text, signal);
        const focus = step < 0 ? (this.#soundStep ?? this.state.peek().passes.length) : step;
        let previewed: Result | undefined;
        const ask = (job: Job) => {
          const show = (preview: Preview): void => {
            previewed = { ...resultOf(job, preview), isPreview: true };
            this.#show(previewed);
          };
          const hasLaterSteps = focus < (job.options.passes?.length ?? 0);
          const onPreview = hasLaterSteps ? show : undefined;
          const options = { signal, onProgress, focus, onPreview };
          return this.#client.query(job, "overview", [step], options);
        };
        // An edit hardly ever makes a log of a text, so the run need not wait to be told.
        const guessed = makeJob(this.inspection.peek());
        let overview = await ask(guessed);
        this.#learn(overview.inspection);
        if (signal.aborted) throw new Cancelled();
        const job = makeJob(overview.inspection);
        if (job !== guessed) overview = await ask(job);
        return resultOf(job, overview, previewed);
      });
      const isSound = result.timeline?.steps.every(({ state }) => state !== "error");
      if (isSound) this.#soundStep = result.step;
      this.#show(result);
      this.#findOperand(result);
    } catch (error) {
      if (error instanceof Cancelled && signal.reason !== "cancelled") return;
      this.isBusy.value = false;
      this.failure.value =
        error instanceof Cancelled
          ? "The run was cancelled."
          : `wavemir failed${isLoaded.peek() ? " on this input" : ""} (${messageOf(error)}). Your text is untouched.`;
    }
  }

  #show(result: Result): void {
    batch(() => {
      if (result.job !== this.result.peek()?.job) this.finding.value = undefined;
      this.result.value = result;
      this.failure.value = "";
      this.isBusy.value = result.isPreview;
    });
  }

  async #prepare(text: string, signal: AbortSignal): Promise<void> {
    const inspection = await tool("inspect", [text], { signal });
    this.#learn(inspection);
    const adopt = this.#adoptRunLine;
    this.#adoptRunLine = false;
    const { runLines } = inspection;
    const best = runLines.find((line) => line.ignored.length === 0) ?? runLines[0];
    if (!adopt || !best) return;
    const [settings, work] = [
      { ...settingsOf(best.options), ...this.#overrides, ...this.#keeps },
      this.work.peek(),
    ];
    work.published &&= { ...work.published, ...settings };
    this.set(settings);
  }

  #learn(inspection: Inspection): void {
    this.#isInspected = true;
    if (JSON.stringify(inspection) !== JSON.stringify(this.inspection.peek())) {
      this.inspection.value = inspection;
    }
    if (inspection.runLines.length === 0) return;
    const edited = followEdit(this.#runLines, inspection.runLines, this.state.peek());
    this.#runLines = inspection.runLines;
    if (Object.keys(edited).length > 0) this.set(edited);
  }
}

export const messageOf = (error: unknown): string =>
  error instanceof Error ? error.message : String(error);
