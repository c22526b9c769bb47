import type { JSX } from "preact";
import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Catalog } from "wavemir";
import { type Draft, titleOf } from "../state/drafts.ts";
import {
  chooseGpu,
  kernels,
  lessons,
  openAllocated,
  openAssembly,
  openEmpty,
  openKernel,
  openLesson,
  openLog,
  openMiscompile,
  openWelcome,
} from "../state/examples.ts";
import { openFiles } from "../state/files.ts";
import type { Keeper } from "../state/keeper.ts";
import type { Store } from "../state/store.ts";
import { Dialog } from "../ui/controls.tsx";
import { useStore } from "../ui/hooks.ts";
import { Choice, Menu } from "../ui/Menu.tsx";
import { ClosedPanes } from "../ui/panes.tsx";
import { toggleTheme } from "../ui/theme.ts";
import { Embed, Help, Share } from "./dialogs.tsx";
import { Export } from "./Export.tsx";

export function Header({ keeper }: { keeper: Keeper }): JSX.Element {
  const [open, setOpen] = useState("");
  const close = (): void => setOpen("");
  const dialogs: Record<string, JSX.Element> = {
    Drafts: <Drafts keeper={keeper} onOpen={close} />,
    Share: <Share />,
    Embed: <Embed />,
    Export: <Export />,
    Help: <Help />,
  };
  return (
    <header class="top">
      <h1>wavemir</h1>
      <p class="tagline">LLVM's AMDGPU back end, in your browser</p>
      <Open />
      <Menu label="Examples">{() => <Examples keeper={keeper} />}</Menu>
      <Target />
      <span class="grow" />
      <ClosedPanes />
      <nav aria-label="Tools">
        {Object.keys(dialogs).map((name) => (
          <button key={name} type="button" onClick={() => setOpen(name)}>
            {name}
          </button>
        ))}
        <button
          type="button"
          class="icon"
          aria-label="Switch between light and dark"
          title="Switch between light and dark"
          onClick={toggleTheme}
        >
          ◐
        </button>
      </nav>
      {open && (
        <Dialog title={open} onClose={close}>
          {dialogs[open]}
        </Dialog>
      )}
    </header>
  );
}

function Open(): JSX.Element {
  const store = useStore();
  const picker = useRef<HTMLInputElement>(null);
  function onPick({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    const { text, other } = store.state.peek();
    openFiles(store, [...(input.files ?? [])], text && !other ? "other" : "text").catch(
      store.complain,
    );
    input.value = "";
  }
  return (
    <>
      <button type="button" onClick={() => picker.current?.click()}>
        Open…
      </button>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        aria-label="Files to open"
        onChange={onPick}
      />
    </>
  );
}

function Examples({ keeper }: { keeper: Keeper }): JSX.Element {
  const store = useStore();
  const opening = (open: (store: Store) => Promise<void>) => (): void => {
    open(store).then(() => keeper.leaveLink(), store.complain);
  };
  return (
    <>
      <Choice title="Start here" onPick={opening(openWelcome)} />
      <Choice title="Empty" onPick={opening(openEmpty)} />
      <Choice title="A miscompile" onPick={opening(openMiscompile)} />
      <Choice title="A log of llc" onPick={opening(openLog)} />
      <Choice
        title="The last passes"
        note="Waits, hazards, clauses and dual issue, on code that llc allocated"
        onPick={opening(openAllocated)}
      />
      <Choice
        title="Assembly"
        note="A kernel for gfx942 that lacks a wait"
        onPick={opening(openAssembly)}
      />
      <h2 class="caption">Lessons</h2>
      {lessons.map(({ name, title }, index) => (
        <Choice
          key={name}
          title={`${index + 1}. ${title}`}
          onPick={opening(() => openLesson(store, name))}
        />
      ))}
      <h2 class="caption">Kernels</h2>
      {kernels.map(({ name, title, summary }) => (
        <Choice
          key={name}
          title={title}
          note={summary}
          onPick={opening(() => openKernel(store, name))}
        />
      ))}
    </>
  );
}

/** The GPU that applies while the menu picks none, and where it comes from. */
function ownGpu(store: Store): string {
  const { gpus, runLines, isLog, isAssembly } = store.inspection.value;
  const [mcpu, result] = [store.get("mcpu"), store.result.value];
  const inEffect = result?.job.options.gpu === "" || isLog ? result?.timeline?.gpu : undefined;
  if (store.get("gpu") || (isLog && !inEffect && gpus.length > 1)) return "The file's own GPU";
  if (inEffect && gpus.includes(inEffect))
    return `${inEffect} (from the ${isLog ? "log" : "file"})`;
  if (isAssembly && result?.job.options.mcpu === "")
    return gpus[0] ? `${gpus[0]} (from the file)` : "Pick the GPU";
  const isNamed = mcpu && runLines.some(({ options }) => options.mcpu === mcpu);
  return `${mcpu || inEffect || "generic"} (${isNamed ? "from the RUN line" : "assumed"})`;
}

function gpuChoices(gpus: Catalog["gpus"]): JSX.Element[] {
  const families = [...new Set(gpus.map(({ summary }) => summary))];
  return families.map((family) => (
    <optgroup key={family} label={family}>
      {gpus
        .filter(({ summary }) => summary === family)
        .map(({ name }) => (
          <option key={name}>{name}</option>
        ))}
    </optgroup>
  ));
}

function Target(): JSX.Element {
  const store = useStore();
  const [result, gpus, gpu] = [
    store.result.value,
    store.catalog.value?.gpus ?? [],
    store.get("gpu"),
  ];
  const functions = result?.report.functions ?? [];
  const choices = useMemo(() => gpuChoices(gpus), [gpus]);
  return (
    <>
      <select
        class="gpu"
        aria-label="GPU"
        value={gpu}
        onChange={(event) => chooseGpu(store, event.currentTarget.value).catch(store.complain)}
      >
        <option value="">{ownGpu(store)}</option>
        {choices}
      </select>
      <input
        class="features"
        type="text"
        aria-label="Target features"
        placeholder="-mattr"
        spellcheck={false}
        value={store.get("mattr")}
        onChange={(event) => store.set({ mattr: event.currentTarget.value.trim() })}
      />
      <input
        class="features"
        type="text"
        aria-label="Flags of passes"
        placeholder="llc flags"
        spellcheck={false}
        value={store.get("flags").join(" ")}
        onChange={(event) =>
          store.set({ flags: event.currentTarget.value.split(/[\s,]+/).filter(Boolean) })
        }
      />
      {functions.length > 1 && (
        <select
          class="function"
          aria-label="Function"
          value={result?.timeline?.function}
          onChange={(event) =>
            store.set({
              function: event.currentTarget.value,
              selection: null,
              problem: "",
              wavePosition: 0,
            })
          }
        >
          {functions.map((name) => (
            <option key={name} value={name}>
              {name}
            </option>
          ))}
        </select>
      )}
    </>
  );
}

function Drafts({ keeper, onOpen }: { keeper: Keeper; onOpen: () => void }): JSX.Element {
  const store = useStore();
  const [drafts, setDrafts] = useState<Draft[]>([]);
  useEffect(() => void keeper.list().then(setDrafts), [keeper]);

  async function open(draft: Draft): Promise<void> {
    await keeper.openDraft(draft);
    keeper.leaveLink();
    onOpen();
  }

  async function remove(draft: Draft): Promise<void> {
    if (!confirm(`Delete the draft ${titleOf(draft)}?`)) return;
    await keeper.delete(draft.id);
    setDrafts(await keeper.list());
  }

  return (
    <>
      <p class="muted">
        Whatever you change is kept in this browser. Opening an example, a link or a file starts a
        new draft, and so does replacing the whole text.
      </p>
      <ul class="drafts">
        {drafts.map((draft) => (
          <li key={draft.id}>
            <button
              type="button"
              class="plain grow"
              aria-current={draft.id === keeper.current.value}
              onClick={() => open(draft).catch(store.complain)}
            >
              <code class="grow">{titleOf(draft)}</code>
              <span class="muted">
                {draft.state.text.split("\n").length} lines,{" "}
                {new Date(draft.savedAt).toLocaleString()}
              </span>
            </button>
            <button
              type="button"
              aria-label={`Delete ${titleOf(draft)}`}
              onClick={() => remove(draft).catch(store.complain)}
            >
              Delete
            </button>
          </li>
        ))}
      </ul>
    </>
  );
}
