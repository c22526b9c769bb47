import type { JSX } from "preact";
import type { Result } from "../state/store.ts";
import { Words } from "../ui/controls.tsx";
import { useQuery, useStore } from "../ui/hooks.ts";

const SUMMARISED = /^(greedy|regallocfast|register-coalescer|machine-scheduler)/;
const LISTED_LIMIT = 200;

/** What a step of allocation or scheduling comes to. On the other steps, the way to those that spilt. */
export function Summary({ result }: { result: Result }): JSX.Element | null {
  const store = useStore();
  const steps = result.timeline?.steps ?? [];
  const shown = steps[result.step];
  const hasSummary = Boolean(shown && !shown.refused && SUMMARISED.test(shown.pass));
  const answer = useQuery(result, "summary", hasSummary ? [result.step] : undefined);
  const remarks = (hasSummary && answer.result?.step === result.step && answer.value) || [];
  const spilling = steps.flatMap((step, index) =>
    step.spills > 0 && index !== result.step ? [{ ...step, index }] : [],
  );
  if (remarks.length + spilling.length === 0) return null;
  return (
    <ul class="summary" aria-label="Summary">
      {remarks.slice(0, LISTED_LIMIT).map(({ text, inst, instruction }, index) => (
        <li key={index}>
          <Words text={text} />{" "}
          {inst !== undefined && (
            <button
              type="button"
              class="link"
              title={instruction}
              onClick={() => store.select({ inst })}
            >
              Show
            </button>
          )}
        </li>
      ))}
      {remarks.length > LISTED_LIMIT && (
        <li class="muted">
          <Words text={`And ${remarks.length - LISTED_LIMIT} more, which \`-explain\` lists.`} />
        </li>
      )}
      {spilling.map(({ pass, spills, index }) => (
        <li key={`step ${index}`}>
          Registers are spilt: {pass} added {spills} {spills === 1 ? "access" : "accesses"} to the
          stack.{" "}
          <button type="button" class="link" onClick={() => store.showStep(index)}>
            Why?
          </button>
        </li>
      ))}
    </ul>
  );
}
