// Which steps the timeline lists, and under which stage.
import type { CheckedStep } from "./checks.ts";
import type { State } from "./state.ts";
import type { Store } from "./store.ts";

/** A short timeline needs neither stages nor folding. */
export const isLong = (steps: number): boolean => steps > 8;

export interface Entry {
  name: string;
  /** Empty for the input, and in a short timeline. */
  stage: string;
  /** Absent until the pass has been run. */
  step: CheckedStep | undefined;
  /** Whether it has nothing to show, and so is listed only if its stage is unfolded. */
  isQuiet: boolean;
  isListed: boolean;
  /** The fixes that can be taken out of it. */
  fixes: string[];
}

/** How many of a step's flag changes the filter lets through. */
export const flagsShown = (step: CheckedStep, hidden: State["hiddenKinds"]): number =>
  step.flagCounts.reduce((sum, { kind, count }) => sum + (hidden.includes(kind) ? 0 : count), 0);

/** The steps of each work's last sound run, so that a half-typed line does not unfold everything. */
const lastSound = new WeakMap<object, CheckedStep[]>();

export function outlineOf(store: Store): Entry[] {
  const [result, steps, work] = [store.result.value, store.checks.steps.value, store.work.value];
  const [hidden, reverted] = [store.get("hiddenKinds"), store.get("revertFixes")];
  const passes = store.catalog.value?.passes ?? [];
  const stages = [...new Set(passes.map(({ stage }) => stage))];
  const isComparison = result?.job.compare ?? false;
  const names = isComparison ? steps.map(({ pass }) => pass) : ["input", ...store.get("passes")];
  const isSound = steps.length > 0 && steps[1]?.state !== "skipped" && !result?.isPreview;
  if (isSound) lastSound.set(work, steps);
  const known = isSound ? steps : (lastSound.get(work) ?? steps);

  const isIdle = (step: CheckedStep): boolean =>
    !["error", "warning"].includes(step.state) &&
    flagsShown(step, hidden) === 0 &&
    (step.edits === 0 || hidden.includes("instruction"));
  let reached = 0;
  return names.map((name, index) => {
    const pass = passes.find((pass) => pass.name === name || pass.keywords.includes(name));
    // A pass that runs twice is of the later stage the second time.
    reached = Math.max(reached, stages.indexOf(pass?.stage ?? ""));
    const stage = index > 0 && isLong(names.length) ? (stages[reached] ?? "") : "";
    const fixes = (!isComparison && pass?.fixes) || [];
    const last = known[index];
    const isQuiet =
      stage !== "" &&
      last?.pass === name &&
      isIdle(last) &&
      index !== result?.step &&
      index !== store.get("step") &&
      !fixes.some((fix) => reverted.includes(fix));
    const isListed = !isQuiet || store.unfolded.value.includes(stage);
    const step = steps[index]?.pass === name ? steps[index] : undefined;
    return { name, stage, step, isQuiet, isListed, fixes };
  });
}

/** Shows the next listed step that ran, or the one before. */
export function walkSteps(store: Store, direction: number): void {
  const outline = outlineOf(store);
  const { step } = store.state.peek();
  // A key that is held goes on from the step that was asked for, though it has not arrived.
  const from = store.isBusy.peek() && step >= 0 ? step : (store.result.peek()?.step ?? 0);
  for (let index = from + direction; outline[index]; index += direction) {
    const entry = outline[index];
    if (!entry?.isListed || entry.step?.state === "skipped") continue;
    store.showStep(index);
    return;
  }
}
