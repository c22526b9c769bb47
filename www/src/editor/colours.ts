// Decorations of the lines on show: colours, and what is selected in the other views.
import {
  type EditorState,
  type Extension,
  type Range,
  StateEffect,
  StateField,
} from "@codemirror/state";
import {
  Decoration,
  type DecorationSet,
  EditorView,
  ViewPlugin,
  type ViewUpdate,
} from "@codemirror/view";
import { tokenize } from "../ui/tokens.ts";

/** A line, counted from 1 or 0 for none, and a register, in a text of MIR or assembly. */
export interface Emphasis {
  line: number;
  register: string | undefined;
  isAssembly: boolean;
}

const setEmphasis = StateEffect.define<Emphasis>();

const emphasis = StateField.define<Emphasis>({
  create: () => ({ line: 0, register: undefined, isAssembly: false }),
  update: (value, { effects }) =>
    effects.findLast((effect) => effect.is(setEmphasis))?.value ?? value,
});

export function emphasise(view: EditorView, wanted: Emphasis): void {
  const { line, register, isAssembly } = view.state.field(emphasis);
  if (line === wanted.line && register === wanted.register && isAssembly === wanted.isAssembly)
    return;
  view.dispatch({ effects: setEmphasis.of(wanted) });
}

const marks = new Map<string, Decoration>();

function mark(name: string): Decoration {
  const decoration = marks.get(name) ?? Decoration.mark({ class: name });
  marks.set(name, decoration);
  return decoration;
}

const chosenLine = Decoration.line({ class: "chosen" });

/** The decorations of the lines that a stretch of the text touches. */
function decorate(state: EditorState, from: number, to: number): Range<Decoration>[] {
  const { line: chosen, register, isAssembly } = state.field(emphasis);
  const found: Range<Decoration>[] = [];
  const last = state.doc.lineAt(to).number;
  for (let number = state.doc.lineAt(from).number; number <= last; number++) {
    const { from: start, text } = state.doc.line(number);
    if (number === chosen) found.push(chosenLine.range(start));
    for (const { from, to, kind } of tokenize(text, isAssembly)) {
      if (kind === "word") continue;
      const isMention = kind === "register" && text.slice(from, to) === register;
      found.push(
        mark(isMention ? "t-register mentioned" : `t-${kind}`).range(start + from, start + to),
      );
    }
  }
  return found;
}

const decorateAll = ({ state, viewport }: EditorView): DecorationSet =>
  Decoration.set(decorate(state, viewport.from, viewport.to));

/** Typing redoes its own line, so that the editor need not compare all the others. */
function redecorate(old: DecorationSet, update: ViewUpdate): DecorationSet {
  const { view, state, startState, changes } = update;
  if (update.viewportMoved || state.field(emphasis) !== startState.field(emphasis)) {
    return decorateAll(view);
  }
  if (!update.docChanged) return old;
  const { from, to } = state.doc.lineAt(state.selection.main.head);
  let isWithinLine = state.doc.lines === startState.doc.lines;
  changes.iterChangedRanges((_from, _to, start, end) => {
    isWithinLine &&= from <= start && end <= to;
  });
  if (!isWithinLine) return decorateAll(view);
  const add = decorate(state, from, to);
  return old.map(changes).update({ filterFrom: from, filterTo: to, filter: () => false, add });
}

const plugin = ViewPlugin.define(
  (view) => ({
    decorations: decorateAll(view),
    update(update: ViewUpdate): void {
      this.decorations = redecorate(this.decorations, update);
    },
  }),
  { decorations: (value) => value.decorations },
);

export const colours: Extension = [
  emphasis,
  plugin,
  EditorView.editorAttributes.of({ class: "mir" }),
];
