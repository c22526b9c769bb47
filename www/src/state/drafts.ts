// Drafts in IndexedDB. Each piece of work has its own entry, so starting another destroys nothing.
import { type DBSchema, type IDBPDatabase, openDB } from "idb";
import { essentials, restore, type State } from "./state.ts";

export interface Draft {
  id: string;
  /** Also tells one version of the draft from the next. */
  savedAt: number;
  state: State;
}

interface Entry extends Omit<Draft, "state"> {
  state: Partial<State>;
}

interface Schema extends DBSchema {
  drafts: { key: string; value: Entry; indexes: { savedAt: number } };
}

let connection: Promise<IDBPDatabase<Schema>> | undefined;

function database(): Promise<IDBPDatabase<Schema>> {
  const forget = (): void => {
    connection = undefined;
  };
  connection ??= openDB<Schema>("wavemir", 1, {
    upgrade(db) {
      db.createObjectStore("drafts", { keyPath: "id" }).createIndex("savedAt", "savedAt");
    },
    // A later release in another tab must be able to upgrade it.
    blocking() {
      connection?.then((db) => db.close());
      forget();
    },
    terminated: forget,
  });
  connection.catch(forget);
  return connection;
}

const draftOf = (entry: Entry): Draft => ({ ...entry, state: restore(entry.state) });

export const newId = (): string =>
  `${Date.now().toString(36)}-${Math.random().toString(36).slice(2, 8)}`;

export async function readDraft(id: string): Promise<Draft | undefined> {
  const entry = await (await database()).get("drafts", id);
  return entry && draftOf(entry);
}

export async function newestDraft(): Promise<Draft | undefined> {
  const byAge = (await database()).transaction("drafts").store.index("savedAt");
  const cursor = await byAge.openCursor(null, "prev");
  return cursor ? draftOf(cursor.value) : undefined;
}

export const allDrafts = async (): Promise<Draft[]> =>
  (await (await database()).getAll("drafts")).map(draftOf);

/**
 * Writes over one of the versions in `known`. Any other is another tab's work, and then both are
 * kept. Gives the id that the draft was stored under.
 */
export async function writeDraft({ id, savedAt, state }: Draft, known: number[]): Promise<string> {
  const { store, done } = (await database()).transaction("drafts", "readwrite");
  async function write(): Promise<string> {
    const versions = [savedAt, ...known].map((at) => store.index("savedAt").getAllKeys(at));
    const isOurs = (await Promise.all(versions)).flat().includes(id) || !(await store.getKey(id));
    return store.put({
      id: isOurs ? id : `${id}-${savedAt.toString(36)}`,
      savedAt,
      state: essentials(state),
    });
  }
  return (await Promise.all([write(), done]))[0];
}

export const deleteDraft = async (id: string): Promise<void> =>
  (await database()).delete("drafts", id);

export function titleOf({ state }: Draft): string {
  const name = /^\s*(?:name:|# Machine code for function)\s*([^\s:]+)/m.exec(state.text)?.[1];
  const kernel = /^[ \t]*\.amdhsa_kernel[ \t]+(\S+)/m.exec(state.text)?.[1];
  return (name ?? kernel ?? (state.text.trim().split("\n", 1)[0] || "Empty")).slice(0, 40);
}
