// Drafts in localStorage. Each piece of work has its own entry, so starting another destroys nothing.
import { essentials, restore, type State } from "./state.ts";

const PREFIX = "wavemir.draft.";
const VERSION = 1;

export interface Draft {
  id: string;
  savedAt: number;
  state: State;
}

function read(id: string): Draft | undefined {
  try {
    const stored = JSON.parse(localStorage.getItem(PREFIX + id) ?? "");
    if (stored.version !== VERSION) return undefined;
    return { id, savedAt: Number(stored.savedAt), state: restore(stored.state) };
  } catch {
    return undefined;
  }
}

/** The newest first. */
export function listDrafts(): Draft[] {
  try {
    return Object.keys(localStorage)
      .filter((key) => key.startsWith(PREFIX))
      .flatMap((key) => read(key.slice(PREFIX.length)) ?? [])
      .sort((a, b) => b.savedAt - a.savedAt);
  } catch {
    return [];
  }
}

/**
 * Saves over `previous`, unless another tab has since, in which case both are kept.
 * Throws if the browser has no room.
 */
export function saveDraft(state: State, previous: Draft | undefined): Draft {
  const savedAt = Math.max(Date.now(), (previous?.savedAt ?? 0) + 1);
  const stored = previous && read(previous.id);
  const isOurs =
    stored &&
    stored.state.text === previous.state.text &&
    stored.state.other === previous.state.other;
  const id = isOurs
    ? previous.id
    : `${savedAt.toString(36)}-${Math.random().toString(36).slice(2, 8)}`;
  const entry = { version: VERSION, savedAt, state: essentials(state) };
  localStorage.setItem(PREFIX + id, JSON.stringify(entry));
  return { id, savedAt, state };
}

export const deleteDraft = (id: string): void => localStorage.removeItem(PREFIX + id);

export function titleOf({ state }: Draft): string {
  const name = /^\s*(?:name:|# Machine code for function)\s*([^\s:]+)/m.exec(state.text)?.[1];
  return (name ?? (state.text.trim().split("\n", 1)[0] || "Empty")).slice(0, 40);
}
