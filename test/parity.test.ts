// Each setting of kube-vip's and MetalLB's either changes what buoy's readers produce, or is in the docs with a reason.
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { KUBE_VIP_SETTINGS as KNOWN } from "../src/config/kube-vip/table.ts";
import { start } from "../src/config/testing.ts";
import { rbac } from "../src/manifest/rbac.ts";
import { KUBE_VIP_SETTINGS } from "./parity/kube-vip-settings.ts";
import { KUBE_VIP_OBJECTS, METALLB, METALLB_STATUS } from "./parity/objects.ts";
import { type Probe, verdictOn } from "./parity/probe.ts";

/** The rows of the table under a heading, each as its cells. */
function rowsOf(page: string, heading: string): string[][] {
  const sections = readFileSync(new URL(`../docs/${page}`, import.meta.url), "utf8").split(/^#+ /m);
  const lines = sections.find((section) => section.startsWith(`${heading}\n`))?.split("\n") ?? [];
  const rows = lines.filter((line) => line.startsWith("|")).slice(2);
  expect(rows, `${heading} in ${page}`).not.toEqual([]);
  return rows.map((row) => row.split("|").slice(1, -1));
}

const namesIn = (cell: string): string[] => Array.from(cell.matchAll(/`([^`]+)`/g), ([, name]) => name);
const REASONS = new Map(
  ["Not needed", "Left out for safety"]
    .flatMap((heading) => rowsOf("compatibility.md", heading))
    .flatMap(([names, reason]) => (/\w+ \w+/.test(reason) ? namesIn(names).map((name) => [name, reason]) : [])),
);
const needless = rowsOf("settings.md", "Settings without effect").flatMap(([why, names]) =>
  /^ (Needless: |Old names)/.test(why) ? namesIn(names) : [],
);

const { settings } = start("manager", { env: { svc_enable: "true" } });
const writable = rbac(settings, { name: "buoy", namespace: "kube-system", peerSecrets: [] })
  .flatMap(({ rules = [] }) => rules)
  .flatMap(({ verbs, resources }) => (verbs.some((verb) => /create|update|patch/.test(verb)) ? resources : []));
const statuses = Object.entries(METALLB_STATUS).flatMap(([resource, names]) =>
  names.map((name): Probe => ({ name, read: (isSet) => isSet && writable.includes(resource) })),
);
const ALL = [...KUBE_VIP_SETTINGS, ...KUBE_VIP_OBJECTS, ...METALLB, ...statuses];

function disagreement(probe: Probe): string | undefined {
  const { name } = probe;
  const verdict = verdictOn(probe);
  const isListed = REASONS.has(name) || needless.includes(name);
  const isRight = { works: !isListed, refused: /stops the start/.test(REASONS.get(name) ?? ""), "no effect": isListed };
  return isRight[verdict] ? undefined : `${name}: ${verdict}, and is ${isListed ? "listed" : "not listed"}`;
}

test("each one works, or is listed with a reason, and never both", () => {
  const found = ALL.flatMap((probe) => {
    try {
      return disagreement(probe) ?? [];
    } catch (error) {
      return error.message;
    }
  });
  expect(found, "docs/compatibility.md and the readers disagree").toEqual([]);
});

test("the walk leaves out nothing that buoy or its docs know of", () => {
  const walked = new Set(ALL.map(({ name }) => name));
  const known = KNOWN.flatMap(({ variable, flag }) => [variable ?? [], flag ? `--${flag}` : []].flat());
  expect([...known, ...REASONS.keys()].filter((name) => !walked.has(name))).toEqual([]);
});

test("the walk notices a setting that is dropped, one that is refused, and a stale excuse", () => {
  const [port] = KUBE_VIP_SETTINGS.filter(({ name }) => name === "port");
  expect(disagreement({ ...port, read: () => port.read(false) })).toBe("port: no effect, and is not listed");
  expect(disagreement({ ...port, name: "lb_fwdmethod" })).toMatch(/works, and is listed/);
  expect(disagreement({ name: "lb_fwdmethod", read: (isSet) => (isSet ? undefined : 1) })).toMatch(/refused/);
});
