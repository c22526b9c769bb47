// Completion, hover, definitions and uses, and problems. What they say comes from the wasm.
import {
  acceptCompletion,
  autocompletion,
  type Completion,
  type CompletionContext,
  type CompletionResult,
  insertCompletionText,
  moveCompletionSelection,
  pickedCompletion,
  selectedCompletion,
} from "@codemirror/autocomplete";
import type { Diagnostic } from "@codemirror/lint";
import type { Extension } from "@codemirror/state";
import { EditorView, hoverTooltip, keymap, type Tooltip } from "@codemirror/view";
import { h, render } from "preact";
import type { Edit, Problem, References, Span } from "wavemir";
import * as wavemir from "wavemir";
import { isLoaded } from "../engine/module.ts";
import { EDITED } from "../state/state.ts";
import type { Store } from "../state/store.ts";
import { unquoted, Words } from "../ui/controls.tsx";

const LINKS_SHOWN = 8;

export function reveal(view: EditorView, { from, to }: Span): void {
  const { length } = view.state.doc;
  const selection = { anchor: Math.min(from, length), head: Math.min(to, length) };
  view.dispatch({
    selection,
    userEvent: "select",
    effects: EditorView.scrollIntoView(selection.anchor, { y: "center" }),
  });
  view.focus();
}

/** A completion takes the place of the whole word, also of what follows the cursor. */
function replaceWord(view: EditorView, completion: Completion, from: number, to: number): void {
  const tail = /^\w*/.exec(view.state.sliceDoc(to, view.state.doc.lineAt(to).to))?.[0] ?? "";
  view.dispatch({
    ...insertCompletionText(view.state, completion.label, from, to),
    changes: { from, to: to + tail.length, insert: completion.label },
    annotations: pickedCompletion.of(completion),
  });
}

/** Nothing is selected until an arrow key says so, so that Enter still ends the line. */
const takeCompletion = (view: EditorView): boolean =>
  (selectedCompletion(view.state) !== null || moveCompletionSelection(true)(view)) &&
  acceptCompletion(view);

function wordsIn(text: string): HTMLElement {
  const dom = document.createElement("span");
  render(h(Words, { text }), dom);
  return dom;
}

export function help(store: Store, isFirstText: boolean): Extension {
  const gpu = (): string => store.result.peek()?.timeline?.gpu ?? store.state.peek().mcpu;

  function complete(context: CompletionContext): CompletionResult | null {
    const line = context.state.doc.lineAt(context.pos);
    const typed = line.text.slice(0, context.pos - line.from);
    if (store.inspection.peek().isAssembly) return null;
    if (!context.explicit && !/[\w$%:.]$/.test(typed)) return null;
    const found = isLoaded.peek() && wavemir.complete(typed, gpu());
    if (!found) return null;
    const options = found.choices.map(({ name, summary }) => ({ label: name, detail: summary }));
    // Virtual registers are the text's own words.
    if (typed[found.from] === "%") {
      const nearby = context.state.sliceDoc(Math.max(0, line.from - 50_000), line.from);
      const classes = new Map(
        Array.from(nearby.matchAll(/(%\w+):(\w+)/g), ([, name = "", kind = ""]) => [name, kind]),
      );
      options.push(...Array.from(classes, ([label, detail]) => ({ label, detail })));
    }
    return {
      from: line.from + found.from,
      options: options.map((it) => ({ ...it, apply: replaceWord })),
    };
  }

  async function references(view: EditorView, position: number): Promise<References | undefined> {
    const result = store.result.peek();
    if (!isFirstText || !result || result.job.texts[0]?.length !== view.state.doc.length)
      return undefined;
    return store.query(result, "references", [position]).catch(() => undefined);
  }

  async function hover(view: EditorView, position: number): Promise<Tooltip | null> {
    const line = view.state.doc.lineAt(position);
    const found = isLoaded.peek() && wavemir.hover(line.text, position - line.from, gpu());
    if (!found) return null;
    const mentions = await references(view, position);
    const links = (title: string, spans: Span[]) =>
      spans.length > 0 &&
      h(
        "p",
        { class: "muted" },
        title,
        spans
          .slice(0, LINKS_SHOWN)
          .map((span) =>
            h(
              "button",
              { type: "button", class: "link", onClick: () => reveal(view, span) },
              span.line,
            ),
          ),
        spans.length > LINKS_SHOWN && ` and ${spans.length - LINKS_SHOWN} more`,
      );
    const content = [
      h("b", null, found.title),
      h("p", null, h(Words, { text: found.text })),
      mentions && links("Defined on line", mentions.definitions),
      mentions && links("Used on line", mentions.uses),
    ];
    const create = () => {
      const dom = Object.assign(document.createElement("div"), { className: "hover" });
      render(content, dom);
      return { dom };
    };
    return { pos: line.from + found.from, end: line.from + found.to, above: true, create };
  }

  function jump(view: EditorView, position: number, kind: "definitions" | "uses"): true {
    references(view, position).then((found) => {
      const target = found?.[kind].find((span) => span.from > position) ?? found?.[kind][0];
      if (target) reveal(view, { ...target, to: target.from });
    });
    return true;
  }

  return [
    autocompletion({ override: [complete], icons: false, selectOnOpen: false }),
    hoverTooltip(hover, { hideOnChange: true }),
    keymap.of([
      { key: "Tab", run: takeCompletion },
      { key: "F12", run: (view) => jump(view, view.state.selection.main.head, "definitions") },
      { key: "Shift-F12", run: (view) => jump(view, view.state.selection.main.head, "uses") },
    ]),
    EditorView.domEventHandlers({
      mousedown(event, view) {
        const position = (event.ctrlKey || event.metaKey) && view.posAtCoords(event);
        return typeof position === "number" && jump(view, position, "definitions");
      },
    }),
  ];
}

/** Applies a fix, unless the text is no longer the one that it was made for. */
export function applyFix(store: Store, madeFor: string | undefined, edits: Edit[]): void {
  let { text } = store.state.peek();
  if (text !== madeFor) return;
  for (const { from, to, insert } of edits.toSorted((a, b) => b.from - a.from)) {
    text = text.slice(0, from) + insert + text.slice(to);
  }
  store.set({ ...EDITED, text });
}

export function diagnostics(
  store: Store,
  problems: Problem[],
  text: string,
  canFix: boolean,
): Diagnostic[] {
  const passOf = (step: number) => store.result.peek()?.timeline?.steps[step]?.pass;
  return problems.flatMap(({ severity, code, message, help, span, related, fixes, step }) => {
    if (!span) return [];
    const words = `${step > 0 ? `After ${passOf(step)}: ` : ""}${message}${help ? `\n${help}` : ""}`;
    const own: Diagnostic = {
      from: span.from,
      to: span.to,
      severity: severity === "note" ? "info" : severity,
      source: code,
      message: unquoted(words),
      renderMessage: () => wordsIn(words),
      actions: canFix
        ? fixes.map(({ title, edits }) => ({
            name: unquoted(title),
            apply: () => applyFix(store, text, edits),
          }))
        : [],
    };
    const others = related.map(
      ({ message, span: { from, to } }): Diagnostic => ({
        from,
        to,
        severity: "hint",
        message: unquoted(message),
      }),
    );
    return [own, ...others].filter(({ to }) => to <= text.length);
  });
}
