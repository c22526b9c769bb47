import type { JSX } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Changes } from "wavemir";
import { Code, FlagBadge, selectionAt } from "../ui/Code.tsx";
import { Segmented, Words } from "../ui/controls.tsx";
import { useQuery, useStore } from "../ui/hooks.ts";
import { Rows } from "../ui/Rows.tsx";
import { Costs } from "./Costs.tsx";
import { type DiffRow, diffRows, fold, linesOf, marksOf, stepOperand } from "./diff.ts";
import { Summary } from "./Summary.tsx";
import type { ViewProps } from "./Views.tsx";

type SideName = "before" | "after";

function heading({ result }: ViewProps): string {
  const step = result.timeline?.steps[result.step];
  if (step?.cost)
    return result.step === 0
      ? "The earlier build"
      : `${step.edits} ${step.edits === 1 ? "instruction differs" : "instructions differ"}, apart from the names of registers`;
  if (!step || result.step === 0) return "The input, before any pass";
  if (step.refused) return `${step.pass} cannot run on this input`;
  if (step.edits === 0) return `${step.pass} changed no instruction`;
  const changed = `${step.pass} changed ${step.edits} ${step.edits === 1 ? "instruction" : "instructions"}`;
  // The others have a row each in the list of changes; these have only the rows of their flags.
  const inFlags = step.edits - (result.changes?.instructions.length ?? step.edits);
  if (inFlags === 0) return changed;
  return `${changed}, ${inFlags === step.edits ? "" : `${inFlags} of them `}only in flags`;
}

export function ChangesView(props: ViewProps): JSX.Element {
  const { changes } = props;
  const store = useStore();
  const [split, hiddenKinds, selection] = [
    store.get("split"),
    store.get("hiddenKinds"),
    store.get("selection"),
  ];
  const [showAll, setShowAll] = useState(false);
  const [opened, setOpened] = useState<{ changes?: Changes; lines: number[] }>({ lines: [] });

  const marks = useMemo(
    () => marksOf(changes.flags.filter((flag) => !hiddenKinds.includes(flag.kind))),
    [changes, hiddenKinds],
  );
  const areBuilds = props.result.timeline?.steps[0]?.cost !== undefined;
  const all = useMemo(
    () => diffRows(changes, marks, split, areBuilds),
    [changes, marks, split, areBuilds],
  );
  const lineOf = (side: SideName): number =>
    selection?.inst ? changes[side].insts.indexOf(selection.inst) : -1;
  const side: SideName = selection?.operand?.before || lineOf("after") < 0 ? "before" : "after";
  const [selectedLine, visibleLine] = [lineOf(side), lineOf("after")];
  const rows = useMemo(() => {
    const lines = [visibleLine, ...(opened.changes === changes ? opened.lines : [])];
    const isOpen = (first: DiffRow, last: DiffRow): boolean =>
      lines.some((line) => first.after <= line && line <= last.after);
    return showAll ? all : fold(all, isOpen);
  }, [all, changes, showAll, opened, visibleLine]);
  const hideNoise = store.get("hideNoise");
  const omissions = useOmissions(props, visibleLine < 0 ? undefined : selection?.inst);

  function cell(row: DiffRow, side: SideName): JSX.Element {
    const otherSide = side === "before" ? "after" : "before";
    const line = row[side];
    const text = linesOf(changes[side])[line];
    if (text === undefined) return <div class="cell absent" />;
    const otherLine = row.partner ?? row[otherSide];
    const isPair = row.changed && changes[side].insts[line] === changes[otherSide].insts[otherLine];
    const holdsOperand =
      changes[side].insts[line] === selection?.inst &&
      (!row.changed || selection?.operand?.before === (side === "before"));
    return (
      <div class={`cell ${row.changed ? side : ""}`} data-side={side}>
        <span
          class="gutter"
          title={`Line ${line + 1} of the ${row.changed && side === "before" ? "old" : "new"} body`}
        >
          {line + 1}
        </span>
        <span class="sign">{row.changed && (side === "before" ? "−" : "+")}</span>
        <Code
          text={text}
          marks={marks[side].get(line)}
          partner={isPair ? linesOf(changes[otherSide])[otherLine] : undefined}
          register={selection?.register}
          column={holdsOperand ? selection?.operand?.column : undefined}
          hideNoise={hideNoise}
        />
      </div>
    );
  }

  const current =
    selectedLine < 0 ? -1 : rows.findIndex((row) => !row.folded && row[side] === selectedLine);
  // The reasons do not come between an old line and its new one.
  const explained =
    side === "before" && rows[current]?.partner !== undefined ? current + 1 : current;

  function draw(index: number): JSX.Element | undefined {
    const row = rows[index];
    if (!row) return undefined;
    if (row.folded) return <div class="fold">{row.folded} unchanged lines</div>;
    return (
      <>
        {split && cell(row, "before")}
        {cell(row, row.after < 0 && !split ? "before" : "after")}
        {index === explained && selection && (
          <Reasons changes={changes} inst={selection.inst} omissions={omissions} />
        )}
      </>
    );
  }

  const sideOf = (row: DiffRow, target?: Element): SideName =>
    row.after < 0 || target?.closest<HTMLElement>("[data-side]")?.dataset.side === "before"
      ? "before"
      : "after";

  function pick(index: number, target?: Element): void {
    const row = rows[index];
    if (!row) return;
    if (row.folded) {
      setOpened({
        changes,
        lines: [...(opened.changes === changes ? opened.lines : []), row.after],
      });
      return;
    }
    const side = sideOf(row, target);
    const picked = selectionAt(changes[side].insts[row[side]] ?? 0, target, side === "before");
    const column = picked.operand?.column ?? -1;
    const mark = marks[side]
      .get(row[side])
      ?.find(({ place }) => place.start <= column && column < place.end);
    store.select(picked.inst ? picked : null, mark && { flag: mark.change });
  }

  function skip(index: number): boolean {
    const row = rows[index];
    if (!row || row.folded) return true;
    // The old line of a pair is the same instruction as the row below it.
    return (
      (row.after < 0 && row.partner !== undefined) || !changes[sideOf(row)].insts[row[sideOf(row)]]
    );
  }

  function onKey(key: string): boolean {
    const line = linesOf(changes[side])[selectedLine];
    const next =
      selection && line !== undefined && stepOperand(selection, line, key, side === "before");
    if (next) store.select(next);
    return Boolean(next);
  }

  return (
    <>
      <div class="bar">
        <span class="grow">{heading(props)}</span>
        <label>
          <input type="checkbox" checked={showAll} onChange={() => setShowAll(!showAll)} /> All
          lines
        </label>
        <Segmented
          label="Layout"
          value={split ? "split" : "unified"}
          choices={{ unified: "Unified", split: "Side by side" }}
          onChange={(layout) => store.set({ split: layout === "split" })}
        />
      </div>
      <Costs timeline={props.result.timeline} />
      <Summary result={props.result} />
      <Rows
        label="Changes"
        class={split ? "diff split" : "diff"}
        count={rows.length}
        current={current}
        subject={props.result.step}
        row={draw}
        onPick={pick}
        skip={skip}
        onKey={onKey}
      />
    </>
  );
}

/** Why the step's pass left an instruction alone. An answer about another is never shown. */
function useOmissions({ result }: ViewProps, inst: number | undefined): string[] {
  const answer = useQuery(result, "whyNot", inst && result.step ? [result.step, inst] : undefined);
  const [step, subject] = answer.args ?? [];
  return (step === result.step && subject === inst && answer.value) || [];
}

interface ReasonsProps {
  changes: Changes;
  inst: number;
  omissions: string[];
}

/** Why an instruction and its flags changed, and why it did not change more. */
function Reasons({ changes, inst, omissions }: ReasonsProps): JSX.Element {
  const hidden = useStore().get("hiddenKinds");
  const edits = changes.instructions.filter((edit) => edit.inst === inst);
  const flags = changes.flags.filter(
    ({ kind, before, after }) =>
      !hidden.includes(kind) && [before?.inst, after?.inst].includes(inst),
  );
  return (
    <div class="reasons">
      {edits.map(({ reason }) => (
        <p key={reason}>
          <Words text={reason} />
        </p>
      ))}
      {flags.map((flag, index) => (
        <p key={index}>
          <FlagBadge change={flag} /> <Words text={flag.reason} />
        </p>
      ))}
      {omissions.map((text, index) => (
        <p key={`omission ${index}`}>
          <span class="muted">Why not?</span> <Words text={text} />
        </p>
      ))}
    </div>
  );
}
