import type { CheckedStep } from "../state/checks.ts";

const STATES: Record<CheckedStep["state"], [symbol: string, words: string]> = {
  ok: ["✓", "verified"],
  warning: ["▲", "has warnings"],
  error: ["✕", "fails verification"],
  undecided: ["?", "undecided: its results could not be compared"],
  pending: ["…", "its results are being compared"],
  queued: ["…", "has yet to run"],
  unchecked: ["", "not verified"],
  skipped: ["–", "did not run"],
};

/** A step's verdict, as a symbol and in words. */
export function verdictOf({
  state,
  check,
  refused,
  failsIn,
  isCulprit,
}: CheckedStep): [symbol: string, words: string] {
  const [symbol, words] = STATES[state];
  if (refused) return [symbol, "cannot run on this input"];
  if (failsIn) return [symbol, `fails in the function ${failsIn}`];
  if (isCulprit) return [symbol, "breaks the code"];
  if (check?.verdict === "differs") return [symbol, "changes a result"];
  return [symbol, state === "ok" && check ? "verified, with the same results" : words];
}
