// Compares the results before and after each pass. That waits for a pause, so it never holds up typing.
import { computed, effect, type ReadonlySignal, signal } from "@preact/signals";
import type { Problem, Report, Step, StepCheck, StepState } from "wavemir";
import { Cancelled, Client } from "../engine/engine.ts";
import type { Job } from "../engine/protocol.ts";
import type { Result } from "./store.ts";

const IDLE_MS = 200;
export const CHANGED_RESULT = "changed-result";

export interface CheckedStep extends Omit<Step, "state"> {
  /** `pending` is a step that passed verification, and whose results are yet to be compared. */
  state: StepState | "pending" | "queued";
  /** Another function of the file, in which this step has an error. */
  failsIn?: string | undefined;
  /** Whether it is the first dump of a log with a fault other than a changed result. */
  isCulprit?: boolean;
}

/** Names a problem in a link, and from one run to the next. */
export const keyOf = ({ function: owner, step, code, span, message }: Problem): string =>
  [owner, step, code, span?.from, message].join(" ");

/** A verdict on one step, with the problem that it is if the step is at fault. */
export interface Outcome {
  /** Absent for a fault that was found without running the code. */
  check: StepCheck | undefined;
  problem?: Problem | undefined;
}

/** What is known of one job, by step. */
interface Known {
  job: Job;
  /** From the check of all steps, once that is done. */
  all?: (Outcome | undefined)[];
  /** What that check found in the other functions: after their passes, and by their audit. */
  elsewhere?: Problem[];
  /** From the Wave view, which runs one step for longer, and on the user's inputs. */
  asked: (Outcome | undefined)[];
}

function outcomeOf(report: Report, step: number, check: StepCheck): Outcome {
  const isIt = (problem: Problem): boolean =>
    problem.code === CHANGED_RESULT && problem.step === step;
  return { check, problem: report.problems.find(isIt) };
}

/** A changed result stands, whatever other inputs showed. Otherwise the longer check has the word. */
const weightier = (first?: Outcome, second?: Outcome): Outcome | undefined =>
  first?.problem || first?.check?.verdict === "differs" ? first : (second ?? first);

const isChecked = ({ job, report, timeline }: Result): boolean =>
  timeline !== undefined &&
  ((!job.compare && report.functions.length > 1) ||
    ((!job.compare || job.texts.length === 2) && timeline.steps.some(isCompared)));

const isCompared = ({ state, edits, flagChanges }: Step, index: number): boolean =>
  index > 0 && edits + flagChanges > 0 && (state === "ok" || state === "warning");

/** The one verdict on each step, which the timeline, the findings and the Wave view all show. */
export class Checks {
  readonly steps: ReadonlySignal<CheckedStep[]>;
  /** The report's problems, and the changed results. */
  readonly problems: ReadonlySignal<Problem[]>;
  readonly #known = signal<Known | undefined>(undefined);
  readonly #client = new Client();
  readonly #stop: () => void;

  constructor(
    shown: ReadonlySignal<Result | undefined>,
    fresh: ReadonlySignal<Result | undefined>,
  ) {
    const known = computed(() => {
      const latest = this.#known.value;
      return latest?.job === shown.value?.job ? latest : undefined;
    });
    const outcomeAt = (step: number): Outcome | undefined =>
      weightier(known.value?.all?.[step], known.value?.asked[step]);
    this.problems = computed(() => {
      const { report, timeline } = shown.value ?? {};
      const changed = timeline?.steps.flatMap((_, index) => outcomeAt(index)?.problem ?? []) ?? [];
      // A session also enters in its report what the Wave view asked it.
      const own = report?.problems.filter(
        ({ code, step }) =>
          !changed.some((it) => it.code === code && (code === CHANGED_RESULT || it.step === step)),
      );
      const rank = new Map(report?.functions.map((name, index) => [name, index]));
      const rankOf = (problem: Problem): number => rank.get(problem.function ?? "") ?? -1;
      return [...changed, ...(own ?? []), ...(known.value?.elsewhere ?? [])].sort(
        (a, b) => rankOf(a) - rankOf(b),
      );
    });
    this.steps = computed(() => {
      const result = shown.value;
      const isPending = result !== undefined && isChecked(result) && !known.value?.all;
      const foreign = this.problems.value.filter(
        (problem) =>
          problem.severity === "error" && problem.function !== result?.timeline?.function,
      );
      const steps = result?.timeline?.steps ?? [];
      const goesOn = result?.isPreview && steps.every(({ state }) => state !== "error");
      return steps.map((step, index): CheckedStep => {
        if (goesOn && step.state === "skipped") return { ...step, state: "queued" };
        const check = outcomeAt(index)?.check;
        if (check?.verdict === "differs") return { ...step, check, state: "error" };
        if (outcomeAt(index)?.problem) return { ...step, state: "error", isCulprit: true };
        const failsIn = foreign.find((problem) => problem.step === index)?.function;
        if (failsIn && step.state !== "error") return { ...step, check, state: "error", failsIn };
        if (!isCompared(step, index)) return step;
        if (!check) return isPending && step.state === "ok" ? { ...step, state: "pending" } : step;
        const isUndecided = check.verdict === "undecided" && step.state === "ok";
        return { ...step, check, state: isUndecided ? "undecided" : step.state };
      });
    });
    this.#stop = effect(() => {
      const result = fresh.value;
      if (!result || !isChecked(result) || this.#of(result.job).all) return;
      const abort = new AbortController();
      const timer = setTimeout(() => this.#checkAll(result, abort.signal), IDLE_MS);
      return () => {
        abort.abort();
        clearTimeout(timer);
      };
    });
  }

  /** Enters what the Wave view found. `report` is its session's, from after that. */
  learn({ job, step }: Result, check: StepCheck, report: Report): void {
    const known = this.#of(job);
    const asked = [...known.asked];
    asked[step] = weightier(asked[step], outcomeOf(report, step, check));
    this.#known.value = { ...known, asked };
  }

  /** Enters the rulings on a log's steps. */
  learnAll({ job }: Result, all: (Outcome | undefined)[]): void {
    const known = this.#of(job);
    if (!known.all) this.#known.value = { ...known, all };
  }

  /** Whether it is what blaming a log found. */
  isCulprit(problem: Problem): boolean {
    const known = this.#known.value;
    const isLog = known?.job.compare && known.job.texts.length === 1;
    return Boolean(isLog && known.all?.[problem.step]?.problem === problem);
  }

  dispose(): void {
    this.#stop();
    this.#client.close();
  }

  #of(job: Job): Known {
    const known = this.#known.peek();
    return known?.job === job ? known : { job, asked: [] };
  }

  async #checkAll({ job, timeline, report: first }: Result, signal: AbortSignal): Promise<void> {
    let all: (Outcome | undefined)[];
    let elsewhere: Problem[] = [];
    try {
      const checked = { ...job, options: { ...job.options, checkPasses: true } };
      // With a focus, the session does not keep the last function.
      const report = await this.#client.query(checked, "report", [], { signal, focus: 0 });
      const steps = report.timelines[0]?.steps ?? [];
      all = steps.map(({ check }, step) => check && outcomeOf(report, step, check));
      const shown = new Set(first.problems.map(keyOf));
      elsewhere = report.problems.filter(
        (problem) => problem.function !== timeline?.function && !shown.has(keyOf(problem)),
      );
      this.#client.close();
    } catch (error) {
      if (error instanceof Cancelled) return;
      const message = `The pass could not be checked: ${error instanceof Error ? error.message : error}.`;
      all = (timeline?.steps ?? []).map(() => ({ check: { verdict: "undecided", message } }));
    }
    this.#known.value = { ...this.#of(job), all, elsewhere };
  }
}
