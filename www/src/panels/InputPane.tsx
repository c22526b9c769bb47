import type { JSX } from "preact";
import { Editor } from "../editor/Editor.tsx";
import { variantsOf } from "../state/examples.ts";
import { openFiles } from "../state/files.ts";
import { distinct, lineInUse, settingsOf } from "../state/run-lines.ts";
import { optionsOf } from "../state/state.ts";
import { Segmented } from "../ui/controls.tsx";
import { useStore } from "../ui/hooks.ts";
import { PaneTools } from "../ui/panes.tsx";
import { AddressBar } from "./AddressBar.tsx";

export function InputPane(): JSX.Element {
  const store = useStore();
  const compare = store.get("compare");

  function onDrop(event: DragEvent): void {
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    const side =
      event.target instanceof Element ? event.target.closest<HTMLElement>("[data-field]") : null;
    openFiles(store, [...event.dataTransfer.files], side?.dataset.field).catch(store.complain);
  }

  return (
    <section
      class="pane input"
      aria-label="Input"
      onDrop={onDrop}
      onDragOver={(event) => event.dataTransfer?.types.includes("Files") && event.preventDefault()}
    >
      <div class="bar head">
        <h2 class="grow">Input</h2>
        <Segmented
          label="Mode"
          value={compare ? "compare" : "run"}
          choices={{ run: "Run passes", compare: "Compare" }}
          onChange={(mode) => store.set({ compare: mode === "compare", step: -1, selection: null })}
        />
        <PaneTools pane="input" />
      </div>
      <OtherGpu />
      {!compare && <RunLines />}
      <LogBar />
      <AddressBar />
      {compare && <h3 class="caption">Before, or a whole -print-after-all log</h3>}
      <div class="text" data-field="text">
        <Editor
          field="text"
          label="MIR"
          hint="Paste or drop MIR, a few instructions, a -print-after-all log, assembly or a code object."
        />
      </div>
      {compare && (
        <>
          <h3 class="caption">After</h3>
          <div class="text" data-field="other">
            <Editor
              field="other"
              label="MIR to compare with"
              hint="Paste or drop the second text, or a second build as assembly or an object."
            />
          </div>
        </>
      )}
    </section>
  );
}

/** A log is compared, not run. This takes the dump on show out of it, to run passes on. */
function LogBar(): JSX.Element | null {
  const store = useStore();
  const result = store.result.value;
  if (!result?.timeline || !store.inspection.value.isLog) return null;
  const { gpu } = result.timeline;
  // A RUN line takes the log's GPU along. Without one, the header says that it is assumed.
  function extract(mir: string): void {
    const run = gpu && `# RUN: wavemir -mcpu=${gpu} -run-pass=none %s\n`;
    store.beginFile({ text: run + mir, other: "", compare: false });
  }
  return (
    <div class="bar">
      <span class="grow muted">
        A log of {result.timeline.steps.length} dumps.{" "}
        {!result.job.options.gpu && "Pick its GPU to verify them."}
      </span>
      <button
        type="button"
        disabled={result !== store.freshResult.value}
        onClick={() =>
          store.query(result, "mir", [result.step]).then(extract).catch(store.complain)
        }
      >
        Edit this dump
      </button>
    </div>
  );
}

/** Instruction selection depends on the GPU, and wavemir starts after it. */
function OtherGpu(): JSX.Element | null {
  const store = useStore();
  const [gpus, gpu] = [[...variantsOf(store.get("example")).keys()], store.get("gpu")];
  if (gpus.length === 0 || !gpu) return null;
  return (
    <p class="note warning">
      This code was selected for {store.get("mcpu")}, and may have instructions that {gpu} lacks.
      The kernel comes for {gpus.join(", ")}.
    </p>
  );
}

/** Offers the file's RUN lines when there is a choice, or when the settings have left them. */
function RunLines(): JSX.Element | null {
  const store = useStore();
  const runLines = distinct(store.inspection.value.runLines);
  const current = lineInUse(runLines, optionsOf(store.state.value));
  const ignored = runLines[current]?.ignored ?? [];
  if (runLines.length === 0 || (runLines.length === 1 && current === 0 && ignored.length === 0))
    return null;
  const adopt = (index: number): void => store.set(settingsOf(runLines[index]?.options ?? {}));
  return (
    <div class="bar">
      <select
        class="grow"
        aria-label="RUN line"
        value={current}
        onChange={(event) => adopt(Number(event.currentTarget.value))}
      >
        {current < 0 && <option value={-1}>Use a RUN line of this file…</option>}
        {runLines.map(({ command }, index) => (
          <option key={index} value={index}>
            {command}
          </option>
        ))}
      </select>
      {ignored.length > 0 && <span class="warning">Left out: {ignored.join(" ")}</span>}
    </div>
  );
}
