import { expect, test } from "vitest";
import { dualStack, HOLDING, HOSTILE, member } from "../elect/status.testing.ts";
import type { AddressStatus } from "../elect/status.ts";
import { type Measures, renderMetrics } from "./metrics.ts";

const COUNTS = {
  acquired: 3,
  lost: new Map([["moved", 2]]),
  tallies: [
    { sent: { arp: 2 }, drops: new Map([["replayed", 3]]) },
    { sent: { arp: 3 }, drops: new Map([["replayed", 1]]) },
  ],
  requests: { ok: 6 },
};
/** A sample in the Prometheus text format, whose label values have three escapes and no others. */
const SAMPLE = /^([a-z_]+)(\{([a-z]+="([^"\\\n]|\\["\\n])*",?)+\})? \d+(\.\d+)?$/;

function render(addresses: AddressStatus[], more: Partial<Measures> = {}): string[] {
  const node = addresses[0]?.local?.node ?? "cp-1";
  return renderMetrics({ version: "1.2.3", node, addresses, ...COUNTS, ...more }).split("\n");
}

test("a holder's samples keep their names and labels", () => {
  expect(render([HOLDING]).filter((line) => line.startsWith("buoy_"))).toEqual([
    'buoy_build_info{version="1.2.3",node="cp-1"} 1',
    'buoy_address_held{address="192.0.2.9"} 1',
    'buoy_address_has_holder{address="192.0.2.9"} 1',
    'buoy_address_confirmed{address="192.0.2.9"} 1',
    'buoy_address_way{address="192.0.2.9",way="link"} 1',
    'buoy_address_state{address="192.0.2.9",state="listening"} 0',
    'buoy_address_state{address="192.0.2.9",state="standby"} 0',
    'buoy_address_state{address="192.0.2.9",state="blocked"} 0',
    'buoy_address_state{address="192.0.2.9",state="claiming"} 0',
    'buoy_address_state{address="192.0.2.9",state="holding"} 1',
    "buoy_members 1",
    "buoy_well 1",
    "buoy_warnings 0",
    "buoy_acquisitions_total 3",
    'buoy_releases_total{reason="moved"} 2',
    'buoy_frames_sent_total{protocol="arp"} 5',
    'buoy_frames_dropped_total{reason="replayed"} 4',
    'buoy_api_requests_total{outcome="ok"} 6',
  ]);
});

test("an unwell node that knows of no holder says so for each address", () => {
  const local = { node: "cp-1", state: "blocked", interface: "eth0" };
  const members = [member("cp-2"), member("cp-1", { well: false })];
  const warnings = [{ id: "a", message: "b" }];
  expect(render(dualStack({ ...HOLDING, holder: null, confirmed: null, local, members, warnings }))).toEqual(
    expect.arrayContaining([
      'buoy_address_held{address="192.0.2.9"} 0',
      'buoy_address_has_holder{address="2001:db8::9"} 0',
      'buoy_address_confirmed{address="2001:db8::9"} 0',
      'buoy_address_state{address="2001:db8::9",state="blocked"} 1',
      "buoy_members 2",
      "buoy_well 0",
      "buoy_warnings 1",
    ]),
  );
});

test.each([
  ["two addresses", dualStack(HOLDING)],
  ["no status yet", []],
  ["a hostile name", [{ ...HOLDING, local: { node: HOSTILE, state: "holding", interface: "eth0" } }]],
])("with %s, every line is a sample under its own TYPE", (_, addresses) => {
  const lines = render(addresses);
  expect(lines.pop()).toBe("");
  expect(lines).toEqual(
    expect.arrayContaining(["# TYPE buoy_members gauge", "# TYPE process_cpu_seconds_total counter"]),
  );
  let family = "none";
  for (const line of lines) {
    if (line.startsWith("# TYPE ")) family = line.split(" ")[2] ?? "";
    else if (!line.startsWith("# HELP ")) expect(SAMPLE.exec(line)?.[1], line).toBe(family);
  }
});

test("Services are counted, and no series names one", () => {
  const service = { service: "a/web", addresses: [], ready: true, reason: "announced", why: "", fix: null };
  const pool = { name: 'a"b', source: "flag", family: 6, ranges: [], used: 3, size: 2 ** 53 - 1, problem: null };
  const status = {
    placer: "cp-1",
    addresses: ["cp-1", "cp-1", "cp-2", null].map((holder) => ({ ...HOLDING, holder, services: ["a/web"] })),
    services: [service, service, { ...service, ready: false, reason: "pool-full" }],
    pools: [pool],
    members: [],
    warnings: [],
  };
  const lines = render([], { services: { status, moves: { taken: 7 } } });
  expect(lines.filter((line) => /^buoy_(service|placer|pool)/.test(line))).toEqual([
    'buoy_services{reason="announced"} 2',
    'buoy_services{reason="pool-full"} 1',
    "buoy_service_addresses_held 2",
    "buoy_service_addresses_unheld 1",
    'buoy_service_moves_total{kind="taken"} 7',
    "buoy_service_warnings 0",
    "buoy_placer 1",
    'buoy_pool_addresses{pool="a\\"b",source="flag",family="6"} 9007199254740991',
    'buoy_pool_addresses_used{pool="a\\"b",source="flag",family="6"} 3',
  ]);
});
