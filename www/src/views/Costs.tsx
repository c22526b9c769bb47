import type { JSX } from "preact";
import type { Cost, Timeline } from "wavemir";

type Figure = Exclude<keyof Cost, "hasDynamicStack">;

const FIGURES: [Figure, string, string][] = [
  ["codeBytes", "Code", " bytes"],
  ["sgprs", "SGPRs", ""],
  ["vgprs", "VGPRs", ""],
  ["agprs", "AGPRs", ""],
  ["scratchBytes", "Scratch", " bytes"],
  ["ldsBytes", "LDS", " bytes"],
  ["occupancy", "Occupancy", " waves"],
];

/** What two builds of a function cost, and the change. */
export function Costs({ timeline }: { timeline: Timeline | undefined }): JSX.Element | null {
  const [before, after] = timeline?.steps.map((step) => step.cost) ?? [];
  if (!before || !after) return null;
  const shown = (cost: Cost, figure: Figure): string =>
    `${cost[figure]}${figure === "scratchBytes" && cost.hasDynamicStack ? "+" : ""}`;
  const isUsed = (figure: Figure): boolean =>
    figure === "scratchBytes" || before[figure] + after[figure] > 0;
  return (
    <dl class="bar figures" aria-label="Costs">
      {FIGURES.filter(([figure]) => isUsed(figure)).map(([figure, name, unit]) => {
        const [was, is] = [shown(before, figure), shown(after, figure)];
        const change = after[figure] - before[figure];
        return (
          <div key={figure}>
            <dt>{name}</dt>
            <dd>
              {was === is ? is : `${was} → ${is}`}
              {unit}
              {change !== 0 && <b>{` (${change > 0 ? "+" : "−"}${Math.abs(change)})`}</b>}
            </dd>
          </div>
        );
      })}
    </dl>
  );
}
