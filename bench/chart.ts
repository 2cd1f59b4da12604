import type { Result } from "./failover.ts";
import { ms, outages } from "./report.ts";
import { median } from "./usage.ts";

const [WIDTH, LEFT, RIGHT, TOP, ROW] = [760, 200, 90, 62, 30];

/** Median outage after a power loss, on a linear scale, with a whisker to the worst trial. */
export function drawChart(results: readonly Result[]): string {
  const rows = results
    .map((result) => ({
      ...result,
      typical: median(outages(result, "power")),
      worst: Math.max(...outages(result, "power")),
    }))
    .sort((a, b) => a.typical - b.typical);
  const x = (value: number): string =>
    (LEFT + (value / Math.max(...rows.map(({ worst }) => worst))) * (WIDTH - LEFT - RIGHT)).toFixed(1);
  const height = TOP + rows.length * ROW + 8;
  const bars = rows.map(({ name, isBuoy, typical, worst }, index) => {
    const y = TOP + index * ROW;
    const weight = isBuoy ? ' font-weight="bold"' : "";
    return [
      `<text x="${LEFT - 10}" y="${y + 14}" text-anchor="end"${weight}>${name}</text>`,
      `<path d="M${LEFT} ${y}H${x(typical)}v20H${LEFT}z" fill="${isBuoy ? "#e8590c" : "#868e96"}"/>`,
      `<path d="M${x(typical)} ${y + 10}H${x(worst)}m0 -4v8" stroke="#343a40" fill="none"/>`,
      `<text x="${Number(x(worst)) + 8}" y="${y + 14}"${weight}>${ms(typical)} ms</text>`,
    ].join("");
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" width="${WIDTH}" role="img" font-family="sans-serif" font-size="13" fill="#212529">`,
    `<rect width="${WIDTH}" height="${height}" rx="6" fill="#fff"/>`,
    `<text x="16" y="26" font-size="16" font-weight="bold">Outage when the holder loses power</text>`,
    `<text x="16" y="45" fill="#495057">Median of ${outages(rows[0], "power").length} trials, as a client sees it. The whisker reaches the worst.</text>`,
    ...bars,
    "</svg>\n",
  ].join("\n");
}
