import { kernels, lessons } from "virtual:examples";
import { DEFAULT_STATE, type State, USUAL_GPU, VIEWS } from "./state.ts";
import type { Beginning, Store } from "./store.ts";

export { kernels, lessons };

/** Stands in `State.lesson` for the first screen's words. */
export const WELCOME = "welcome";
/** And this for the words beside the log of a miscompile. */
export const MISCOMPILE = "miscompile";

const FOLDER = "../../../examples/";
const sources = import.meta.glob<string>("../../../examples/**/*.{mir,log,s}", {
  query: "?raw",
  import: "default",
});

async function open(
  store: Store,
  path: string,
  own: Partial<State>,
  how?: Beginning,
): Promise<void> {
  const text = await sources[FOLDER + path]?.();
  if (text === undefined) throw new Error(`There is no example ${path}.`);
  const view = VIEWS.find((view) => text.includes(`# VIEW: ${view}\n`)) ?? "changes";
  const { split, hideNoise } = store.state.peek();
  const state = { ...DEFAULT_STATE, text, view, split, hideNoise, ...own };
  store.begin(state, "published", { adoptRunLine: true, ...how });
}

export const openWelcome = (store: Store): Promise<void> =>
  open(store, "welcome.mir", { lesson: WELCOME });

export const openLesson = (store: Store, lesson: string): Promise<void> =>
  open(store, `lessons/${lesson}.mir`, { lesson });

export const openKernel = (store: Store, example: string): Promise<void> =>
  open(store, `kernels/${example}.mir`, { example });

export const openAllocated = (store: Store): Promise<void> =>
  open(store, "gpus/gfx1200/allocated.mir", { example: "allocated" });

export const openMiscompile = (store: Store): Promise<void> =>
  open(store, "miscompile.log", { lesson: MISCOMPILE });

export const openLog = (store: Store): Promise<void> => open(store, "binary-search.log", {});

export const openAssembly = (store: Store): Promise<void> =>
  open(store, "missing-wait.s", { view: "encoding" });

export async function openEmpty(store: Store): Promise<void> {
  store.begin({ ...DEFAULT_STATE, mcpu: USUAL_GPU }, "published");
}

/** The GPUs that a kernel was selected for, each with its file. */
export function variantsOf(example: string): Map<string, string> {
  const own = kernels.filter(({ name }) => name === example);
  const others = Object.keys(sources)
    .map((path) => path.slice(FOLDER.length))
    .filter((path) => path.startsWith("gpus/") && path.endsWith(`/${example}.mir`))
    .map((path) => [path.split("/")[1] ?? "", path] as const);
  return new Map([...own.map(({ gpu }) => [gpu, `kernels/${example}.mir`] as const), ...others]);
}

/** An example kernel gives way to the one that was selected for this GPU. Passes and arguments that were chosen stay. */
export async function chooseGpu(store: Store, gpu: string): Promise<void> {
  const { example, view, output, passes, revertFixes } = store.state.peek();
  const { waveArgs, waveGroups, waveGroupSize } = store.state.peek();
  const path = variantsOf(example).get(gpu);
  if (!path) return store.set({ gpu });
  const areChosen = String(passes) !== String(store.inspection.peek().runLines[0]?.options.passes);
  const keeps = { revertFixes, ...(areChosen && { passes }) };
  await open(
    store,
    path,
    { example, view, output, waveArgs, waveGroups, waveGroupSize },
    { keeps },
  );
}
