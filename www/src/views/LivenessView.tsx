import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { Listing, Liveness, LiveRange } from "wavemir";
import { Pending } from "../ui/controls.tsx";
import { useQuery, useStore } from "../ui/hooks.ts";
import { ListingRows } from "./ListingRows.tsx";
import type { ViewProps } from "./Views.tsx";

const TRACK_WIDTH = 7;
/** Tracks beyond these are not drawn, except the selected register's. */
const TRACK_LIMIT = 40;
const PLOT_COLUMNS = 400;

interface Bar {
  range: LiveRange;
  from: number;
  to: number;
}

/** Packs ranges into tracks, each an ordered list of bars that do not share a line. */
function pack(
  ranges: LiveRange[],
  favourite: string | undefined,
): { tracks: Bar[][]; hidden: number } {
  const tracks: Bar[][] = [];
  const start = (range: LiveRange): number => range.segments[0] ?? 0;
  let hidden = 0;
  for (const range of ranges.toSorted((a, b) => start(a) - start(b))) {
    let track = tracks.find((bars) => (bars.at(-1)?.to ?? -2) >> 1 < start(range) >> 1);
    if (!track && (tracks.length < TRACK_LIMIT || range.register === favourite)) {
      track = [];
      tracks.push(track);
    }
    if (!track) hidden++;
    for (let index = 0; track && index < range.segments.length; index += 2) {
      track.push({ range, from: range.segments[index] ?? 0, to: range.segments[index + 1] ?? 0 });
    }
  }
  return { tracks, hidden };
}

/** The bars of a track that touch a line. A register that is rewritten there has two. */
function barsOn(track: Bar[], line: number): Bar[] {
  let [low, high] = [0, track.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((track[middle]?.to ?? 0) < 2 * line) low = middle + 1;
    else high = middle;
  }
  return track.slice(low, low + 2).filter((bar) => bar.from <= 2 * line + 1);
}

export function LivenessView({ result }: ViewProps): JSX.Element {
  const store = useStore();
  const register = store.get("selection")?.register;
  const answer = useQuery(result, "liveness", [result.step]);
  const [liveness, listing] = [answer.value, answer.result?.changes?.after];
  const { tracks, hidden } = useMemo(
    () => pack(liveness?.ranges ?? [], register),
    [liveness, register],
  );
  if (!liveness || !listing) return <Pending error={answer.error} />;

  const draw = (line: number): JSX.Element => (
    <>
      <span class="pressure scalar">{listing.insts[line] ? liveness.sgprs[line] : ""}</span>
      <span class="pressure vector">{listing.insts[line] ? liveness.vgprs[line] : ""}</span>
      <span class="tracks" style={{ width: `${tracks.length * TRACK_WIDTH}px` }}>
        {tracks.map((track, index) =>
          barsOn(track, line).map(({ range, from, to }) => (
            <span
              key={from}
              class={[
                "range",
                range.isVector ? "vector" : "scalar",
                from === 2 * line + 1 && "starts",
                to === 2 * line && "ends",
                range.register === register && "mentioned",
              ]
                .filter(Boolean)
                .join(" ")}
              style={{ left: `${index * TRACK_WIDTH}px` }}
              title={range.lanes ? `${range.register}.${range.lanes}` : range.register}
              data-register={range.register}
            />
          )),
        )}
      </span>
    </>
  );

  const lanes = liveness.ranges.filter((range) => range.register === register && range.lanes);
  return (
    <>
      <div class="bar">
        <span class="scalar">SGPRs, at most {peak(liveness.sgprs)}</span>
        <span class="vector">VGPRs, at most {peak(liveness.vgprs)}</span>
        <span class="grow muted">
          {lanes.length > 0 &&
            `${register} by lane: ${lanes.map((range) => range.lanes).join(", ")}. `}
          {hidden > 0 && `${hidden} more ranges: select a register to see its own.`}
        </span>
      </div>
      <PressurePlot liveness={liveness} listing={listing} />
      <ListingRows
        label="Live ranges"
        listing={listing}
        margin={{ width: tracks.length * TRACK_WIDTH + 70, draw }}
      />
    </>
  );
}

const peak = (counts: number[]): number => counts.reduce((a, b) => Math.max(a, b), 0);

function PressurePlot({
  liveness,
  listing,
}: {
  liveness: Liveness;
  listing: Listing;
}): JSX.Element {
  const store = useStore();
  const { lines, top, scalar, vector } = useMemo(() => {
    const lines = listing.insts.flatMap((inst, line) => (inst ? [line] : []));
    const top = Math.max(1, peak(liveness.sgprs), peak(liveness.vgprs));
    const stride = Math.ceil(lines.length / PLOT_COLUMNS);
    const path = (counts: number[]): string => {
      let steps = `M0 ${top}`;
      for (let x = 0; x < lines.length; x += stride) {
        const highest = peak(lines.slice(x, x + stride).map((line) => counts[line] ?? 0));
        steps += `V${top - highest}H${Math.min(x + stride, lines.length)}`;
      }
      return `${steps}V${top}`;
    };
    return { lines, top, scalar: path(liveness.sgprs), vector: path(liveness.vgprs) };
  }, [liveness, listing]);
  const inst = store.get("selection")?.inst;
  const at = inst ? lines.indexOf(listing.insts.indexOf(inst)) : -1;

  function pick(event: MouseEvent & { currentTarget: Element }): void {
    const { left, width } = event.currentTarget.getBoundingClientRect();
    const line = lines[Math.floor(((event.clientX - left) / width) * lines.length)];
    if (line !== undefined) store.select({ inst: listing.insts[line] ?? 0 });
  }

  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: keys select the same instructions in the list below
    <svg
      class="plot"
      role="img"
      aria-label="Register pressure along the function"
      viewBox={`0 0 ${lines.length || 1} ${top}`}
      preserveAspectRatio="none"
      onClick={pick}
    >
      <path class="scalar" d={scalar} />
      <path class="vector" d={vector} />
      {at >= 0 && <path class="cursor" d={`M${at + 0.5} 0V${top}`} />}
    </svg>
  );
}
