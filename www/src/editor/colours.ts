// Decorations of the lines on show: colours, and what is selected in the other views.
import { type Extension, type Range, StateEffect, StateField } from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  EditorView,
  ViewPlugin,
  type ViewUpdate,
} from "@codemirror/view";
import { tokenize } from "../ui/tokens.ts";

/** A line, counted from 1 or 0 for none, and a register. */
export interface Emphasis {
  line: number;
  register: string | undefined;
}

export const emphasise = StateEffect.define<Emphasis>();

const emphasis = StateField.define<Emphasis>({
  create: () => ({ line: 0, register: undefined }),
  update: (value, { effects }) =>
    effects.findLast((effect) => effect.is(emphasise))?.value ?? value,
});

const marks = new Map<string, Decoration>();

function mark(name: string): Decoration {
  const decoration = marks.get(name) ?? Decoration.mark({ class: name });
  marks.set(name, decoration);
  return decoration;
}

const chosenLine = Decoration.line({ class: "chosen" });

function decorate({ state, viewport }: EditorView): DecorationSet {
  const { line: chosen, register } = state.field(emphasis);
  const found: Range<Decoration>[] = [];
  const last = state.doc.lineAt(viewport.to).number;
  for (let number = state.doc.lineAt(viewport.from).number; number <= last; number++) {
    const { from: start, text } = state.doc.line(number);
    if (number === chosen) found.push(chosenLine.range(start));
    for (const { from, to, kind } of tokenize(text)) {
      if (kind === "word") continue;
      const isMention = kind === "register" && text.slice(from, to) === register;
      found.push(
        mark(isMention ? "t-register mentioned" : `t-${kind}`).range(start + from, start + to),
      );
    }
  }
  return Decoration.set(found);
}

const plugin = ViewPlugin.define(
  (view) => ({
    decorations: decorate(view),
    update({ view, docChanged, viewportChanged, state, startState }: ViewUpdate): void {
      if (docChanged || viewportChanged || state.field(emphasis) !== startState.field(emphasis)) {
        this.decorations = decorate(view);
      }
    },
  }),
  { decorations: (value) => value.decorations },
);

export const colours: Extension = [
  emphasis,
  plugin,
  EditorView.editorAttributes.of({ class: "mir" }),
];
