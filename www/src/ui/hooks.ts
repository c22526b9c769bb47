import { createContext, type RefObject } from "preact";
import { useContext, useEffect, useLayoutEffect, useState } from "preact/hooks";
import { Cancelled } from "../engine/engine.ts";
import type { Queries } from "../engine/protocol.ts";
import { messageOf, type Result, type Store } from "../state/store.ts";

export const StoreContext = createContext<Store | undefined>(undefined);

export function useStore(): Store {
  const store = useContext(StoreContext);
  if (!store) throw new Error("a view was drawn outside a playground");
  return store;
}

export interface Answer<T> {
  value?: T;
  error?: string;
  /** The result that the value belongs to, which is an older one while the next is on its way. */
  result?: Result;
  /** The arguments that it answers, which may be older ones too. */
  args?: unknown[];
}

const NO_ANSWER = {};

/** Asks the worker about a result, and again when the result or the arguments change. */
export function useQuery<M extends keyof Queries>(
  result: Result | undefined,
  method: M,
  args: Parameters<Queries[M]> | undefined,
): Answer<ReturnType<Queries[M]>> {
  const store = useStore();
  const [answer, setAnswer] = useState<Answer<ReturnType<Queries[M]>>>(NO_ANSWER);
  const key = JSON.stringify(args);
  useEffect(() => {
    if (!result || key === undefined) return setAnswer(NO_ANSWER);
    // The whole result follows, unless an edit outdates it, and then this would only be in the way.
    if (result.isPreview) return;
    const abort = new AbortController();
    store.query(result, method, JSON.parse(key), abort).then(
      (value) => setAnswer({ value, result, args: JSON.parse(key) }),
      (error) => {
        if (!(error instanceof Cancelled)) setAnswer({ error: messageOf(error) });
        else if (abort.signal.reason === "cancelled") setAnswer({ error: "Cancelled." });
      },
    );
    return () => abort.abort();
  }, [store, result, method, key]);
  return answer;
}

export interface Viewport {
  top: number;
  left: number;
  width: number;
  height: number;
}

/** The part of a scrolling element that is on show. */
export function useViewport(ref: RefObject<HTMLElement | null>): Viewport {
  const [viewport, setViewport] = useState<Viewport>({ top: 0, left: 0, width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = (): void => {
      const { scrollTop, scrollLeft, clientWidth, clientHeight } = element;
      setViewport({ top: scrollTop, left: scrollLeft, width: clientWidth, height: clientHeight });
    };
    // What is drawn for one size may change the size again, which an observer must not do.
    const observer = new ResizeObserver(() => requestAnimationFrame(measure));
    observer.observe(element);
    element.addEventListener("scroll", measure, { passive: true });
    measure();
    return () => {
      observer.disconnect();
      element.removeEventListener("scroll", measure);
    };
  }, [ref]);
  return viewport;
}
