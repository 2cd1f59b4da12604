import type { Reading } from "./gauges.ts";
import type { Moment, World } from "./world.ts";

const SHOWN = { moments: 40, lines: 60 };

const round = (value: number): string => `${Math.round(value * 10) / 10 + 0}`;

export function table(readings: readonly Reading[]): string[] {
  const rows = readings.map(({ name, limit, trend }) =>
    trend ? [name, ...[trend.early, trend.late, trend.rise, limit].map(round)] : [name, "too short a run"],
  );
  return [["", "early", "late", "rise", "limit"], ...rows].map(
    ([name = "", ...cells]) => name.padEnd(32) + cells.map((cell) => cell.padStart(8)).join(""),
  );
}

function stamped(moments: readonly Moment[], beganAt: number): string[] {
  return moments.map(({ at, text }) => `${((at - beganAt) / 1000).toFixed(2).padStart(8)} ${text}`);
}

/** The faults and the moves that the client saw, with the daemons' logs among them. */
export function story({ timeLine, everyDaemon }: World, beganAt: number): { whole: string[]; end: string[] } {
  const logs = everyDaemon.flatMap((daemon, index) =>
    daemon.child.lines.flatMap(({ at, stream, text }) => {
      const said = text.startsWith("{") ? JSON.parse(text).message : text;
      return stream === "stderr" ? { at, text: `    ${daemon.host.name}${index % 2 ? " bind" : ""}: ${said}` } : [];
    }),
  );
  const byTime = (a: Moment, b: Moment): number => a.at - b.at;
  logs.sort(byTime);
  return {
    whole: stamped([...timeLine, ...logs].sort(byTime), beganAt),
    end: stamped([...timeLine.slice(-SHOWN.moments), ...logs.slice(-SHOWN.lines)].sort(byTime), beganAt),
  };
}
