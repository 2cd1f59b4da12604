// What can be checked without Helm. test/lab/full/chart.test.ts does the rest.
import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { parse } from "yaml";
import manifest from "../package.json" with { type: "json" };
import { CHART_SCHEMA, chartSchema } from "../scripts/chart-schema.ts";

const read = (path: string) => readFileSync(new URL(`../${path}`, import.meta.url), "utf8");

test("the values' schema is current: run `npx tsx scripts/settings-page.ts` if not", () => {
  expect(readFileSync(CHART_SCHEMA, "utf8")).toBe(chartSchema());
});

test("the chart has the package's version", () => {
  expect(parse(read("charts/buoy/Chart.yaml"))).toMatchObject({
    version: manifest.version,
    appVersion: manifest.version,
  });
});

test.each(["alerts.yaml", "dashboard.json"])("%s names only metrics that the daemon has", (file) => {
  const sources = readdirSync(new URL("../src/daemon", import.meta.url)).filter((name) =>
    /^(metrics[\w-]*|balance)\.ts$/.test(name),
  );
  const code = sources.map((name) => read(`src/daemon/${name}`)).join("");
  const named = read(`charts/buoy/files/${file}`).match(/\b(buoy|process)_\w+/g) ?? [];
  expect(named.length).toBeGreaterThan(10);
  expect(named.filter((name) => !code.includes(`"${name}"`))).toEqual([]);
});

test("every alert fires in promtool's test", () => {
  const alerts = parse(read("charts/buoy/files/alerts.yaml")).groups[0].rules.map(({ alert }) => alert);
  expect([...new Set(read("test/chart/alerts.yaml").match(/(?<=alertname=")\w+/g))]).toEqual(alerts);
});
