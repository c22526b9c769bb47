import {
  defaultKeymap,
  history,
  historyKeymap,
  isolateHistory,
  undoDepth,
} from "@codemirror/commands";
import { diagnosticCount, lintKeymap, setDiagnostics } from "@codemirror/lint";
import { search, searchKeymap } from "@codemirror/search";
import { EditorState, type Extension, type Transaction } from "@codemirror/state";
import {
  drawSelection,
  EditorView,
  highlightSpecialChars,
  keymap,
  lineNumbers,
  placeholder,
  type ViewUpdate,
} from "@codemirror/view";
import { effect, untracked } from "@preact/signals";
import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { registerAt } from "../engine/lines.ts";
import { keyOf } from "../state/checks.ts";
import { difference } from "../state/splice.ts";
import { ANOTHER_FILE, EDITED, type Selection } from "../state/state.ts";
import type { Store, Work } from "../state/store.ts";
import { useStore } from "../ui/hooks.ts";
import { colours, emphasise } from "./colours.ts";
import { diagnostics, help, reveal } from "./help.ts";
import { PlainText, typeDirectly } from "./typing.ts";

interface Props {
  field: "text" | "other";
  label: string;
  hint?: string;
}

export function Editor({ field, label, hint = "" }: Props): JSX.Element {
  const store = useStore();
  const ref = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (!ref.current) return;
    const extensions = [
      placeholder(hint),
      EditorState.readOnly.of(store.readOnly),
      EditorView.contentAttributes.of({ "aria-label": label, tabindex: "0" }),
    ];
    return mount(ref.current, store, field, extensions);
  }, [store, field, label, hint]);
  return <div class="editor" ref={ref} />;
}

/** Removing less than this at one stroke is an ordinary edit, even if it is all there was. */
const FEW_CHARACTERS = 20;

/** What an edit does to the text as a whole: puts another file in its place, removes it, or neither. */
function sweepOf(transaction: Transaction): "replaces" | "clears" | undefined {
  let [removed, inserted] = [0, 0];
  transaction.changes.iterChangedRanges((from, to, start, end) => {
    removed += to - from;
    inserted += end - start;
  });
  const { doc } = transaction.startState;
  const isBlank = doc.length < FEW_CHARACTERS && doc.toString().trim() === "";
  if (!isBlank && removed < 0.9 * doc.length) return undefined;
  const isBrought = ["input.paste", "input.drop"].some((event) => transaction.isUserEvent(event));
  if (isBrought && inserted > 0) return "replaces";
  return removed >= FEW_CHARACTERS ? "clears" : undefined;
}

/** Puts a position this far below the top. */
function scrollTo(view: EditorView, position: number, yMargin: number): void {
  const at = Math.min(position, view.state.doc.length);
  view.dispatch({ effects: EditorView.scrollIntoView(at, { y: "start", yMargin }) });
}

/** Left to itself, the editor would move an embedding page too. */
const scrollAlone = EditorView.scrollHandler.of((view, { head }, { y, yMargin }) => {
  if (y === "start") view.scrollDOM.scrollTop = view.lineBlockAt(head).top - yMargin;
  return y === "start";
});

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
  let plain = new PlainText();
  let work: Work | undefined;
  /** The editor as each piece of work left it, for when Undo leads back there. */
  const left = new WeakMap<Work, EditorState>();
  let isSyncing = false;
  let dumpShown = "";
  /** The selection at the last edit, until its result is there. */
  let typedUnder: Selection | null | undefined;
  /** Whether this editor holds the text that a step's lines refer to. */
  const holds = (step: number): boolean =>
    !store.state.peek().compare || (step === 0) === (field === "text");

  /** The store hears of an edit before the editor draws it, so that the run overlaps with that. */
  function apply(transactions: readonly Transaction[], view: EditorView): void {
    for (const transaction of transactions.filter(({ docChanged }) => docChanged)) {
      const sweep = isSyncing ? undefined : sweepOf(transaction);
      const isFile = sweep === "replaces" && field === "text";
      // Filling the empty side of a comparison goes on with the same work.
      if (sweep === "replaces" && store.keepsDrafts && (isFile || text.trim())) {
        const brought = transaction.newDoc.toString();
        if (store.state.peek().compare)
          store.begin({ ...ANOTHER_FILE, [field]: brought }, "edited");
        else store.beginFile({ text: brought });
        view.dispatch({ selection: transaction.newSelection });
        return;
      }
      // An element has no drafts, so there the text that a file replaces stays in the history.
      if (sweep === "clears") store.willClear();
      text = plain.after(transaction.changes);
      if (isSyncing) continue;
      if (isFile) store.adoptRunLine();
      // The selection belongs to the result on show, and stays as long as that does.
      const { selection } = store.state.peek();
      const outdated = isFile || sweep === "clears" ? ANOTHER_FILE : { ...EDITED, selection };
      typedUnder = sweep ? undefined : selection;
      // Finished code stays so, though an edit may take its last wait.
      const isFinished = !sweep && store.freshResult.peek()?.timeline?.steps[0]?.hasWaits;
      store.set({ ...outdated, ...(isFinished && { finished: true }), [field]: text });
    }
    view.update(transactions);
  }

  function onUpdate(update: ViewUpdate): void {
    if (isSyncing || update.docChanged) return;
    if (update.transactions.some((transaction) => transaction.isUserEvent("select")))
      selectAtCursor();
  }

  function selectAtCursor(): void {
    const { head } = view.state.selection.main;
    const line = view.state.doc.lineAt(head);
    const token = registerAt(line.text, head - line.from);
    const result = store.result.peek();
    const instIn = (side: "before" | "after", step: number): number | undefined => {
      const listing = holds(step) ? result?.changes?.[side] : undefined;
      return listing?.insts[listing.sources.indexOf(line.number)];
    };
    const step = result?.step ?? 0;
    const inst = instIn("after", step) || instIn("before", step - 1) || 0;
    if (token) store.select({ inst, register: rename(store, token.name, "written") ?? "" });
    else store.select(inst ? { inst } : null);
  }

  /** The views follow the line that is being typed, unless something else was selected meanwhile. */
  function followTyping(): void {
    if (!store.freshResult.value || typedUnder === undefined) return;
    const isUnchanged = typedUnder === store.state.peek().selection;
    typedUnder = undefined;
    if (isUnchanged) untracked(selectAtCursor);
  }

  const extensions = [
    lineNumbers(),
    EditorView.lineWrapping,
    history(),
    drawSelection(),
    highlightSpecialChars(),
    search({ top: true }),
    scrollAlone,
    colours,
    typeDirectly(),
    help(store, field === "text"),
    keymap.of([
      { key: "Mod-z", run: ({ state }) => undoDepth(state) === 0 && store.undoBegin() },
      ...defaultKeymap,
      ...historyKeymap,
      ...searchKeymap,
      ...lintKeymap,
    ]),
    EditorView.updateListener.of(onUpdate),
    // The pane opens dropped files, in whatever encoding they have.
    EditorView.domEventHandlers({ drop: (event) => Boolean(event.dataTransfer?.files.length) }),
    extra,
  ];
  const view = new EditorView({
    parent,
    dispatchTransactions: apply,
    root: parent.getRootNode() as ShadowRoot,
  });

  /** Shows another piece of work. It has a history of its own, so Undo never crosses documents. */
  function load(next: Work, wanted: string): void {
    if (work && next.source?.work === work) left.set(work, view.state);
    const kept = left.get(next);
    // Long headers would push the code out of sight.
    const selection = { anchor: Math.max(0, wanted.search(/^body:/m)) };
    const isKept = kept?.doc.toString() === wanted;
    view.setState(
      kept && isKept ? kept : EditorState.create({ doc: wanted, selection, extensions }),
    );
    [dumpShown, typedUnder] = ["", undefined];
    [work, text, plain] = [next, wanted, new PlainText(wanted)];
    const { number, from } = view.state.doc.lineAt(view.state.selection.main.head);
    requestAnimationFrame(() => scrollTo(view, number > 30 ? from : 0, 0));
  }

  function followText(): void {
    const [stored, next] = [store.get(field), store.work.value];
    if (stored === text && next === work) return;
    // The editor has only "\n", and positions in problems must count as it does.
    const wanted = stored.replace(/\r\n?/g, "\n");
    if (next !== work) {
      load(next, wanted);
    } else {
      isSyncing = true;
      // One small replacement keeps the cursor and the scroll where they are.
      view.dispatch({ changes: difference(text, wanted), annotations: isolateHistory.of("full") });
      isSyncing = false;
    }
    if (wanted === stored) return;
    if (next.published?.[field] === stored) next.published = { ...next.published, [field]: wanted };
    store.set({ [field]: wanted });
  }

  function followProblems(): void {
    const result = store.result.value;
    if (!result || result.job.texts[field === "text" ? 0 : 1] !== text) return;
    const problems = store.checks.problems.value.filter((problem) => holds(problem.step));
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
    const problem = store.checks.problems.value.find((it) => keyOf(it) === store.get("problem"));
    const line = Math.min(
      lineIn("after", result?.step ?? 0) ||
        lineIn("before", (result?.step ?? 0) - 1) ||
        (problem && holds(problem.step) && problem.span?.line) ||
        0,
      view.state.doc.lines,
    );
    const register = rename(store, selection?.register, "shown");
    const { isAssembly } = store.inspection.value;
    // This may be a reply to the editor's own update, during which it takes no other.
    queueMicrotask(() => {
      emphasise(view, { line, register, isAssembly });
      if (!line || view.hasFocus || line > view.state.doc.lines) return;
      const { from } = view.state.doc.line(line);
      const { scrollTop, clientHeight } = view.scrollDOM;
      const offset = view.lineBlockAt(from).top - scrollTop;
      if (offset < 0 || offset + view.lineBlockAt(from).height > clientHeight)
        scrollTo(view, from, clientHeight / 3);
    });
  }

  /** In a log, the editor goes to the dump on show. */
  function followDump(): void {
    const result = store.result.value;
    if (field !== "text" || !store.inspection.value.isLog || result?.job.texts[0] !== text) return;
    const dump = `${result.timeline?.function} ${result.step}`;
    const first = result.changes?.after.sources.find(Boolean);
    if (dump === dumpShown || !first) return;
    dumpShown = dump;
    if (store.state.peek().selection?.inst) return;
    // After `load` has scrolled. The dump's heading is a few lines above its code.
    requestAnimationFrame(() => {
      const { doc } = view.state;
      scrollTo(view, doc.line(Math.min(first, doc.lines)).from, view.scrollDOM.clientHeight / 2);
    });
  }

  const stops = [
    effect(followText),
    effect(followTyping),
    effect(followProblems),
    effect(followSelection),
    effect(followDump),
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
