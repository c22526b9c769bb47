import { acceptCompletion } from "@codemirror/autocomplete";
import { defaultKeymap, history, historyKeymap, isolateHistory } from "@codemirror/commands";
import { diagnosticCount, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { type ChangeSpec, EditorState, type Extension, Transaction } from "@codemirror/state";
import {
  drawSelection,
  EditorView,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
  type ViewUpdate,
} from "@codemirror/view";
import { effect } from "@preact/signals";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { ANOTHER_FILE } from "../state/state.ts";
import type { Store } from "../state/store.ts";
import { useStore } from "../ui/hooks.ts";
import { registersOf } from "../ui/tokens.ts";
import { colours, emphasise } from "./colours.ts";
import { diagnostics, help, reveal } from "./help.ts";
import { PlainText, typeDirectly } from "./typing.ts";

interface Props {
  field: "text" | "other";
  label: string;
  hint?: string;
  readOnly?: boolean;
}

export function Editor({ field, label, hint = "", readOnly = false }: Props): JSX.Element {
  const store = useStore();
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!ref.current) return;
    const extensions = [
      placeholder(hint),
      EditorState.readOnly.of(readOnly),
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    ];
    return mount(ref.current, store, field, extensions);
  }, [store, field, label, hint, readOnly]);
  return <div class="editor" ref={ref} />;
}

/** The one replacement that turns `old` into `text`, so that the cursor and the scroll stay put. */
function difference(old: string, text: string): ChangeSpec {
  const shorter = Math.min(old.length, text.length);
  let [from, tail] = [0, 0];
  while (from < shorter && old[from] === text[from]) from++;
  while (tail < shorter - from && old[old.length - 1 - tail] === text[text.length - 1 - tail])
    tail++;
  return { from, to: old.length - tail, insert: text.slice(from, text.length - tail) };
}

/** Whether a paste or a drop brought in another file, rather than a few lines. */
function bringsFile(transaction: Transaction): boolean {
  if (!["input.paste", "input.drop"].some((event) => transaction.isUserEvent(event))) return false;
  let inserted = 0;
  transaction.changes.iterChangedRanges((_from, _to, start, end) => {
    inserted += end - start;
  });
  return inserted > 0.9 * transaction.newDoc.length;
}

/** `scrollIntoView` would move an embedding page too. */
function scrollTo(view: EditorView, position: number, margin: number): void {
  const { top } = view.lineBlockAt(Math.min(position, view.state.doc.length));
  view.scrollDOM.scrollTo(0, top - margin);
}

/** A register's name in the views, from its name in the editor, or the other way round. */
function rename(
  store: Store,
  name: string | undefined,
  from: "written" | "shown",
): string | undefined {
  const to = from === "written" ? "shown" : "written";
  const pairs = store.result.peek()?.timeline?.renumbered ?? [];
  // A register that a pass made may have a number that the text uses for another.
  return (
    pairs.find((pair) => pair[from] === name)?.[to] ??
    (pairs.some((pair) => pair[to] === name) ? undefined : name)
  );
}

function mount(
  parent: HTMLElement,
  store: Store,
  field: Props["field"],
  extra: Extension,
): () => void {
  let text = "";
  const plain = new PlainText();
  let isSyncing = false;
  /** Whether this editor holds the text that a step's lines refer to. */
  const holds = (step: number): boolean =>
    !store.state.peek().compare || (step === 0) === (field === "text");

  /** The store hears of an edit before the editor draws it, so that the run overlaps with that. */
  function apply(transactions: readonly Transaction[], view: EditorView): void {
    for (const transaction of transactions.filter(({ docChanged }) => docChanged)) {
      text = plain.after(transaction.changes);
      if (isSyncing) continue;
      if (field === "text" && bringsFile(transaction)) {
        store.adoptRunLine();
        store.set({ ...ANOTHER_FILE, text });
      } else {
        store.set({ [field]: text, selection: null });
      }
    }
    view.update(transactions);
  }

  function onUpdate(update: ViewUpdate): void {
    if (isSyncing || update.docChanged) return;
    if (update.transactions.some((transaction) => transaction.isUserEvent("select"))) {
      const { head } = update.state.selection.main;
      const line = update.state.doc.lineAt(head);
      const token = registersOf(line.text).find(
        ({ from, to }) => from <= head - line.from && head - line.from <= to,
      );
      const result = store.result.peek();
      const sides = [
        [result?.changes?.after, 0],
        [result?.changes?.before, 1],
      ] as const;
      const insts = sides.map(
        ([listing, back]) =>
          holds((result?.step ?? 0) - back) && listing?.insts[listing.sources.indexOf(line.number)],
      );
      const inst = insts.find(Boolean) || 0;
      store.select(
        token
          ? {
              inst,
              register: rename(store, line.text.slice(token.from, token.to), "written") ?? "",
            }
          : inst
            ? { inst }
            : null,
      );
    }
  }

  const view = new EditorView({
    parent,
    dispatchTransactions: apply,
    root: parent.getRootNode() as ShadowRoot,
    extensions: [
      lineNumbers(),
      history(),
      drawSelection(),
      highlightSpecialChars(),
      search({ top: true }),
      colours,
      typeDirectly(),
      help(store, field === "text"),
      keymap.of([
        { key: "Tab", run: acceptCompletion },
        ...defaultKeymap,
        ...historyKeymap,
        ...searchKeymap,
        ...lintKeymap,
      ]),
      EditorView.updateListener.of(onUpdate),
      // The pane opens dropped files, in whatever encoding they have.
      EditorView.domEventHandlers({ drop: (event) => Boolean(event.dataTransfer?.files.length) }),
      extra,
    ],
  });

  function followText(): void {
    // The editor has only "\n", and positions in problems must count as it does.
    const stored = store.get(field);
    if (stored === text) return;
    const wanted = stored.replace(/\r\n?/g, "\n");
    const isOtherFile =
      Math.abs(wanted.length - text.length) > 200 || wanted.slice(0, 200) !== text.slice(0, 200);
    isSyncing = true;
    view.dispatch({
      changes: difference(text, wanted),
      annotations: [isolateHistory.of("full"), Transaction.addToHistory.of(text !== "")],
    });
    if (isOtherFile) {
      // Long headers would push the code out of sight.
      const { number, from } = view.state.doc.lineAt(Math.max(0, wanted.search(/^body:/m)));
      view.dispatch({ selection: { anchor: from } });
      requestAnimationFrame(() => scrollTo(view, number > 30 ? from : 0, 0));
    }
    isSyncing = false;
    if (wanted !== stored) store.set({ [field]: wanted });
  }

  function followProblems(): void {
    const result = store.result.value;
    if (!result || result.job.texts[field === "text" ? 0 : 1] !== text) return;
    const problems = result.report.problems.filter((problem) => holds(problem.step));
    if (problems.length + diagnosticCount(view.state) === 0) return;
    view.dispatch(
      setDiagnostics(
        view.state,
        diagnostics(store, problems, text, !view.state.readOnly && field === "text"),
      ),
    );
  }

  function followSelection(): void {
    const [selection, result] = [store.get("selection"), store.result.value];
    const lineIn = (side: "before" | "after", step: number): number => {
      const listing = result?.changes?.[side];
      return (
        (selection?.inst &&
          holds(step) &&
          listing?.sources[listing.insts.indexOf(selection.inst)]) ||
        0
      );
    };
    const line = Math.min(
      lineIn("after", result?.step ?? 0) || lineIn("before", (result?.step ?? 0) - 1),
      view.state.doc.lines,
    );
    const register = rename(store, selection?.register, "shown");
    // This may be a reply to the editor's own update, during which it takes no other.
    queueMicrotask(() => {
      emphasise(view, { line, register });
      if (!line || view.hasFocus || line > view.state.doc.lines) return;
      const { from } = view.state.doc.line(line);
      const { scrollTop, clientHeight } = view.scrollDOM;
      const offset = view.lineBlockAt(from).top - scrollTop;
      if (offset < 0 || offset > clientHeight - 30) scrollTo(view, from, clientHeight / 3);
    });
  }

  const stops = [
    effect(followText),
    effect(followProblems),
    effect(followSelection),
    effect(() => {
      const target = store.revealed.value;
      if (target && holds(target.step)) queueMicrotask(() => reveal(view, target.span));
    }),
  ];
  return () => {
    for (const stop of stops) stop();
    view.destroy();
  };
}
