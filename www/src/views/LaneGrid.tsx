import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { LaneDifference, Wave } from "wavemir";
import { useStore, useViewport } from "../ui/hooks.ts";
import { ROW_HEIGHT } from "../ui/Rows.tsx";

export type Format = "decimal" | "hex" | "float";

const UNDEFINED = -1;

function show(value: number, format: Format): string {
  if (value === UNDEFINED) return "?";
  if (format === "hex") return value.toString(16);
  if (format === "decimal") return String(value | 0);
  const [float = 0] = new Float32Array(Uint32Array.of(value).buffer);
  return String(Number(float.toPrecision(5)));
}

interface Props {
  wave: Wave;
  differences: LaneDifference[];
  format: Format;
}

/** Lanes across and registers down. Only the rows on show are drawn. */
export function LaneGrid({ wave, differences, format }: Props): JSX.Element {
  const store = useStore();
  const selection = store.get("selection");
  const ref = useRef<HTMLElement>(null);
  const { top, height } = useViewport(ref);
  const wrong = new Set(differences.flatMap((difference) => difference.lanes));
  const pinnedRows = 2 + 2 * differences.length;

  const wanted = wave.registers.findIndex((row) => row.written);
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element || wanted < 0) return;
    const room = element.clientHeight - (pinnedRows + 1) * ROW_HEIGHT;
    const offset = wanted * ROW_HEIGHT;
    element.scrollTop = Math.max(offset - room, Math.min(offset, element.scrollTop));
  }, [wanted, pinnedRows]);

  const firstWrong = differences[0]?.lanes[0];
  useLayoutEffect(() => {
    const cell = ref.current?.querySelector<HTMLElement>("thead th.wrong");
    if (!ref.current || !cell || firstWrong === undefined) return;
    ref.current.scrollLeft = cell.offsetLeft - ref.current.clientWidth / 2;
  }, [firstWrong]);

  const cells = (
    values: number[],
    isMask: boolean,
    marked: number[] = [],
  ): JSX.Element[] | JSX.Element =>
    values.length === 1 ? (
      <td colSpan={wave.exec.length} class="uniform">
        <span>{show(values[0] ?? UNDEFINED, format)}</span>
      </td>
    ) : (
      values.map((value, lane) => (
        <td
          key={lane}
          class={[
            !wave.exec[lane] && "off",
            value === UNDEFINED && "kind-undef",
            marked.includes(lane) && "wrong",
          ]
            .filter(Boolean)
            .join(" ")}
        >
          {show(value, isMask ? "decimal" : format)}
        </td>
      ))
    );

  const count = wave.registers.length;
  const first = Math.max(0, Math.min(count, Math.floor(top / ROW_HEIGHT)) - 4);
  const end = Math.min(count, first + Math.ceil(height / ROW_HEIGHT) + 8);
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so keys must reach it
    <section class="lanes" ref={ref} aria-label="Registers by lane" tabIndex={0}>
      <table>
        <thead>
          <tr>
            <th scope="col">Lane</th>
            {wave.exec.map((_, lane) => (
              <th key={lane} scope="col" class={wrong.has(lane) ? "wrong" : ""}>
                {lane}
              </th>
            ))}
          </tr>
          <tr class="exec">
            <th scope="row">EXEC</th>
            {cells(wave.exec.map(Number), true)}
          </tr>
          {differences.map((difference) =>
            (["before", "after"] as const).map((side) => (
              <tr key={difference.name + side} class="difference">
                <th scope="row" title={difference.name}>
                  {difference.name}, {side}
                </th>
                {cells(difference[side], false, side === "after" ? difference.lanes : [])}
              </tr>
            )),
          )}
        </thead>
        <tbody>
          <tr style={{ height: `${first * ROW_HEIGHT}px` }} />
          {wave.registers.slice(first, end).map(({ name, values, isMask, written, note }) => {
            const register = name.split(".")[0] ?? name;
            return (
              <tr key={name} class={written ? "written" : ""} title={note}>
                <th scope="row">
                  <button
                    type="button"
                    class={`plain ${register === selection?.register ? "mentioned" : ""}`}
                    onClick={() => store.select({ inst: selection?.inst ?? 0, register })}
                  >
                    {name}
                  </button>
                </th>
                {cells(values, isMask)}
              </tr>
            );
          })}
          <tr style={{ height: `${(count - end) * ROW_HEIGHT}px` }} />
        </tbody>
      </table>
      {(wave.failed || wave.position === wave.length) && (
        <p class={wave.failed ? "ending error" : "ending"}>{wave.ending}</p>
      )}
    </section>
  );
}
