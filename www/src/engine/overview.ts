// All that the page needs after an edit, gathered in the worker so that it takes one round trip.
import type { Changes, Inspection, Json, Report, Session, Timeline } from "wavemir";

/** One step, with the report as far as the run has come. */
export interface Preview {
  report: Report;
  step: number;
  changes: Json<Changes> | undefined;
}

export interface Overview extends Preview {
  inspection: Inspection;
}

/** `wanted` is a step, or -1 to have one chosen. */
export function overviewOf(session: Session, wanted: number, isComparison: boolean): Preview {
  const report = session.report();
  const [timeline] = report.timelines;
  if (!timeline) return { report, step: 0, changes: undefined };
  const step = stepToShow(timeline, wanted, isComparison);
  return { report, step, changes: session.changesAsJson(step) };
}

/** The step asked for; else the one that failed; else the last that did something (in a log, the first). */
function stepToShow({ steps }: Timeline, wanted: number, isComparison: boolean): number {
  const lastRun = Math.max(
    0,
    steps.findLastIndex((step) => step.state !== "skipped"),
  );
  if (wanted >= 0) return Math.min(wanted, lastRun);
  const failed = steps.findIndex((step) => step.state === "error");
  if (failed >= 0 && !isComparison) return failed;
  const changed = steps.flatMap((step, index) => (step.edits > 0 ? [index] : []));
  return changed.at(isComparison ? 0 : -1) ?? lastRun;
}
