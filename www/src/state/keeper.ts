// Keeps the page's work in drafts, and opens what the address names.
import { effect, signal } from "@preact/signals";
import { type Draft, deleteDraft, listDrafts, saveDraft } from "./drafts.ts";
import { decodeLink, isLink } from "./link.ts";
import type { State } from "./state.ts";
import { type Origin, pauseFor, type Store } from "./store.ts";

const SAVE_DELAY_MS = 300;
/** Which draft this tab shows, so that a reload does not pick up another tab's. */
const TAB_KEY = "wavemir.tab";

function rememberForTab(id: string): void {
  try {
    sessionStorage.setItem(TAB_KEY, id);
  } catch {
    // Without storage there are no drafts to tell apart.
  }
}

export class Keeper {
  /** The draft that holds the work on show. An unedited example or link has none. */
  readonly current = signal<Draft | undefined>(undefined);
  readonly #store: Store;
  /** The state that the work began with, while it can be had again elsewhere. */
  #published: State | undefined;
  #origin: Origin | undefined;
  #isUnsaved = false;
  #timer: ReturnType<typeof setTimeout> | undefined;

  constructor(store: Store) {
    this.#store = store;
    this.#published = store.state.peek();
    store.onBegin = (origin) => {
      this.save();
      if (this.#isUnsaved && !confirm("Your edits could not be kept as a draft. Leave them?")) {
        throw new Error("Your edits are still here.");
      }
      this.current.value = undefined;
      this.#origin = origin;
      this.#isUnsaved = false;
    };
    effect(() => {
      const state = store.state.value;
      if (this.#origin) this.#published = this.#origin === "published" ? state : undefined;
      this.#origin = undefined;
      clearTimeout(this.#timer);
      const delay = SAVE_DELAY_MS + pauseFor(state.text.length + state.other.length);
      this.#timer = setTimeout(() => this.save(), delay);
    });
    addEventListener("pagehide", () => this.save());
    addEventListener("beforeunload", (event) => {
      this.save();
      if (this.#isUnsaved) event.preventDefault();
    });
    addEventListener("hashchange", () => this.openLink().catch(store.complain));
  }

  save(): void {
    const [state, current] = [this.#store.state.peek(), this.current.peek()];
    const isPublished =
      state.text === this.#published?.text && state.other === this.#published.other;
    if (state === current?.state || (!current && (isPublished || !(state.text || state.other))))
      return;
    try {
      const draft = saveDraft(state, current);
      this.current.value = draft;
      this.#isUnsaved = false;
      rememberForTab(draft.id);
      // A reload must now bring back the edits, not the link that they began from.
      if (isLink(location.hash) && !current) this.leaveLink();
    } catch {
      if (!this.#isUnsaved) {
        this.#store.notice.value =
          "This browser has no room to keep your edits as a draft. Export them, or delete other drafts.";
      }
      this.#isUnsaved = true;
    }
  }

  leaveLink(): void {
    history.replaceState(null, "", location.pathname + location.search);
  }

  /** Opens the link in the address, and says whether there was one. */
  async openLink(): Promise<boolean> {
    if (!isLink(location.hash)) return false;
    this.#store.begin(await decodeLink(location.hash), "published");
    return true;
  }

  openDraft(draft: Draft): void {
    this.#store.begin(draft.state, "edited");
    this.current.value = { ...draft, state: this.#store.state.peek() };
    rememberForTab(draft.id);
  }

  /** Opens this tab's draft or the newest, and says whether there was one. */
  resume(): boolean {
    const drafts = listDrafts();
    const draft = drafts.find(({ id }) => id === sessionStorage.getItem(TAB_KEY)) ?? drafts[0];
    if (draft) this.openDraft(draft);
    return Boolean(draft);
  }

  delete(id: string): void {
    deleteDraft(id);
    if (id !== this.current.peek()?.id) return;
    this.current.value = undefined;
    this.#published = this.#store.state.peek();
  }
}
