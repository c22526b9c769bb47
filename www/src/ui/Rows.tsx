import type { ComponentChildren, JSX } from "preact";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { useViewport } from "./hooks.ts";
import { Memo } from "./Memo.ts";

/** In pixels. The style sheet's `--row` must agree. */
export const ROW_HEIGHT = 19;
const OVERSCAN = 8;

interface Props {
  label: string;
  count: number;
  /** The selected row, which is kept in view, or -1. */
  current: number;
  /** A CSS length: how far the rows reach to the right. */
  width?: string;
  class?: string;
  row: (index: number) => ComponentChildren;
  rowClass?: (index: number) => string;
  /** `target` is what was clicked, and is absent for keys. */
  onPick: (index: number, target?: Element) => void;
  /** Rows that the arrow keys pass over. */
  skip?: (index: number) => boolean;
  /** Returns whether it handled the key. */
  onKey?: (key: string) => boolean;
}

/** A list of which only the visible rows exist, so that 100,000 cost no more than 50. */
export function Rows(props: Props): JSX.Element {
  const { count, current } = props;
  const ref = useRef<HTMLDivElement>(null);
  const id = useId();
  const { top, left, width, height } = useViewport(ref);

  useLayoutEffect(() => {
    const element = ref.current;
    if (!element || current < 0 || height === 0) return;
    const margin = element.clientHeight > 8 * ROW_HEIGHT ? 2 * ROW_HEIGHT : 0;
    const offset = current * ROW_HEIGHT - element.scrollTop;
    const below = offset + ROW_HEIGHT + margin - element.clientHeight;
    const overshoot = offset < margin ? offset - margin : Math.max(0, below);
    const isNear = Math.abs(overshoot) <= 3 * ROW_HEIGHT;
    element.scrollTop += isNear ? overshoot : offset - element.clientHeight / 3;
  }, [current, height]);

  function onKeyDown(event: KeyboardEvent): void {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const page = Math.max(1, Math.floor(height / ROW_HEIGHT) - 1);
    const moves: Record<string, number> = {
      ArrowDown: 1,
      ArrowUp: -1,
      PageDown: page,
      PageUp: -page,
      Home: -count,
      End: count,
    };
    const move = moves[event.key];
    if (move === undefined) {
      if (props.onKey?.(event.key)) event.preventDefault();
      return;
    }
    event.preventDefault();
    const wanted = Math.max(0, Math.min(count - 1, current + move));
    for (const direction of [Math.sign(move), -Math.sign(move)]) {
      for (let index = wanted; index >= 0 && index < count; index += direction) {
        if (props.skip?.(index)) continue;
        props.onPick(index);
        return;
      }
    }
  }

  function onClick({ target }: MouseEvent): void {
    // A drag that selects text is not a pick.
    if (!(target instanceof Element) || getSelection()?.toString()) return;
    const row = target.closest<HTMLElement>("[data-row]");
    if (row) props.onPick(Number(row.dataset.row), target);
  }

  const draw = (index: number): JSX.Element => (
    // biome-ignore lint/a11y/useFocusableInteractive: the list has the focus, and names its active row
    <div
      id={`${id}-${index}`}
      role="option"
      class={`row ${props.rowClass?.(index) ?? ""}`}
      aria-selected={index === current}
      aria-posinset={index + 1}
      aria-setsize={count}
      data-row={index}
    >
      {props.row(index)}
    </div>
  );

  const end = Math.min(count, Math.ceil((top + height) / ROW_HEIGHT) + OVERSCAN);
  const first = Math.max(0, Math.min(end, Math.floor(top / ROW_HEIGHT)) - OVERSCAN);
  const rows: JSX.Element[] = [];
  for (let index = first; index < end; index++) {
    // Scrolling leaves the props as they were.
    rows.push(<Memo key={index} inputs={[props]} draw={() => draw(index)} />);
  }
  return (
    <div
      ref={ref}
      class={`rows ${props.class ?? ""}`}
      role="listbox"
      tabIndex={0}
      aria-label={props.label}
      aria-activedescendant={current >= first && current < end ? `${id}-${current}` : undefined}
      style={{ "--left": `${left}px`, "--width": `${width}px` }}
      onKeyDown={onKeyDown}
      onClick={onClick}
    >
      <div
        class="rows-body"
        style={{
          height: `${count * ROW_HEIGHT}px`,
          paddingTop: `${first * ROW_HEIGHT}px`,
          width: props.width,
        }}
      >
        <div class="rows-shown">{rows}</div>
      </div>
    </div>
  );
}
