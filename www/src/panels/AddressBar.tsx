import { effect } from "@preact/signals";
import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { FoundAddress } from "wavemir";
import type { Store } from "../state/store.ts";
import { useStore } from "../ui/hooks.ts";

/** The cursor selects an instruction of the result on show, so that must be of its function. */
function goTo(store: Store, { span, function: owner }: FoundAddress): void {
  if (owner && owner !== store.result.peek()?.timeline?.function)
    store.set({ function: owner, selection: null, problem: "", wavePosition: 0 });
  const stop = effect(() => {
    if (store.isBusy.value) return;
    queueMicrotask(() => {
      stop();
      store.revealed.value = { span, step: 0 };
    });
  });
}

/** Finds a program counter in assembly. */
export function AddressBar(): JSX.Element | null {
  const store = useStore();
  const [complaint, setComplaint] = useState("");
  const result = store.result.value;
  if (!store.inspection.value.isAssembly || store.get("compare")) return null;

  async function find(typed: string): Promise<string> {
    const digits = /^(?:0x)?([\da-f]{1,16})$/i.exec(typed.trim())?.[1];
    if (!digits) return "Write the address in hexadecimal.";
    if (!result?.timeline) return "Mend the errors first.";
    const found = await store.query(result, "findAddress", [BigInt(`0x${digits}`)]);
    if (!found) return `No instruction is at 0x${digits}. Subtract where the code was loaded.`;
    goTo(store, found);
    return "";
  }

  return (
    <div class="bar">
      <input
        type="text"
        aria-label="Go to address"
        placeholder="Go to address"
        title="A program counter, in hexadecimal"
        spellcheck={false}
        onInput={() => setComplaint("")}
        onKeyDown={({ key, currentTarget }) =>
          key === "Enter" && find(currentTarget.value).then(setComplaint, store.complain)
        }
      />
      <span class="grow warning" role="status">
        {complaint}
      </span>
    </div>
  );
}
