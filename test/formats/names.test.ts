// The names that scripts, manifests and dashboards took from each release are still there.
import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { build } from "esbuild";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { KUBE_VIP_SETTINGS } from "../../src/config/kube-vip/table.ts";
import { SETTINGS, variableOf } from "../../src/config/schema.ts";
import { renderMetrics } from "../../src/daemon/metrics.ts";
import { CHECKS } from "../../src/doctor/checks/catalogue.ts";
import { toJson } from "../../src/doctor/output/json.ts";
import { diagnoseFiles } from "../../src/doctor/testing.ts";
import { statusFromLease } from "../../src/elect/annotations.ts";
import { toLease } from "../../src/kube/lease.ts";
import { FORMATS, fixtures, texts } from "./fixtures.ts";
import { commandsOf, fieldsOf, STORY, seriesOf } from "./story.ts";

function expectAll(recorded: readonly string[], today: readonly string[]): void {
  expect(recorded).not.toEqual([]);
  expect(recorded.filter((name) => !today.includes(name))).toEqual([]);
}

const home = mkdtempSync(join(tmpdir(), "buoy-formats-"));
let commands: string[];

beforeAll(async () => {
  const require = 'import { createRequire as __for } from "node:module"; const require = __for(import.meta.url);';
  await build({
    entryPoints: [join(FORMATS, "../../src/cli/main.ts")],
    ...{ outdir: home, outExtension: { ".js": ".mjs" }, external: ["koffi", "minijinja-js"], banner: { js: require } },
    ...{ bundle: true, splitting: true, format: "esm", platform: "node" },
  });
  const help = (command: string[]) =>
    promisify(execFile)(process.execPath, [join(home, "main.mjs"), ...command, "--help"]);
  commands = await commandsOf(async (command) => (await help(command)).stdout);
}, 60_000);
afterAll(() => rmSync(home, { recursive: true }));

describe.each(fixtures("names.json"))("the names of %s", (_, names) => {
  test("commands and their flags", () => expectAll(names.commands, commands));

  test("keys of the settings file, and variables", () => {
    const settings = SETTINGS.map(([name]) => name);
    expectAll(names.settings, settings);
    expectAll(names.variables, settings.map(variableOf));
  });

  test.each(["variable", "flag", "key"])("each %s of kube-vip's that it accepted", (kind) => {
    const accepted = KUBE_VIP_SETTINGS.filter(({ use }) => use.kind !== "unbuilt");
    expectAll(
      names.kubeVip[kind],
      accepted.map((setting) => setting[kind]),
    );
  });

  test("doctor's checks", () =>
    expectAll(
      names.checks,
      CHECKS.map(({ id }) => id),
    ));
});

test.each(fixtures("doctor.json"))("the fields of doctor's JSON in %s", async (_, { input, output }) => {
  expectAll(fieldsOf(output), fieldsOf(toJson(await diagnoseFiles({ "-": input }))));
});

// The rest of the status comes from running daemons, so test/lab/upgrade.test.ts compares it.
test.each(fixtures("status.json"))("the fields of a VIP's status in %s", (release, { throughApi }) => {
  const raw = new Map(fixtures("leases.json")).get(release).find(({ metadata }) => metadata.name === "plndr-cp-lock");
  const lease = toLease(raw);
  const recorded = throughApi.addresses.filter(({ address }) => STORY.vips.includes(address));
  expectAll(fieldsOf(recorded), fieldsOf(statusFromLease(lease, Date.parse(lease.renewTime))));
});

function expectSeries(metrics: string, status): void {
  const one = { any: 1 };
  const isVip = (row): boolean => !("services" in row);
  const today = renderMetrics({
    ...{ version: "1", node: "a", acquired: 1, lost: Object.entries(one), requests: one, peers: status.peers },
    addresses: status.addresses.filter(isVip),
    tallies: [{ sent: one, drops: new Map(Object.entries(one)) }],
    services: { status, moves: one },
  });
  expectAll(seriesOf(metrics), seriesOf(today));
}

test.each(texts("metrics.txt"))("the metrics of %s, with their labels", (release, metrics) => {
  expectSeries(metrics, new Map(fixtures("status.json")).get(release).local);
});

test.each([...fixtures("bgp.json"), ...fixtures("mesh.json")])("the metrics of %s off a link", (_, recorded) => {
  expectSeries(recorded.metrics, recorded.status);
});
