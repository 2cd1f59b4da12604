import { expect, test } from "vitest";
import { ip } from "../../../base/address.ts";
import { HOLDING } from "../../../elect/status.testing.ts";
import type { AddressStatus } from "../../../elect/status.ts";
import { address, link, route } from "../../../plan/network.testing.ts";
import { TROUBLE } from "../../../proto/bgp/troubles.ts";
import type { PeerStatus } from "../../../proto/bgp/types.ts";
import { diagnose } from "../../diagnose.ts";
import type { Host, Lease } from "../../model/live.ts";
import { daemonSet } from "../../read/launches/fixtures.testing.ts";
import { notebookOf } from "../../testing.ts";

const [VIP, TOR] = [ip("203.0.113.10"), ip("192.0.2.1")];
const UNIT = "/etc/systemd/system/buoy.service";
const BGP = `--vip ${VIP} --bgp-as 65000 --bgp-peer "${TOR} as=64512" --bgp-bfd 3x300ms`;
const TABLE = `--vip ${VIP} --announce table`;
const OWN = address(2, "192.0.2.11/24");
const ON_LO = address(1, `${VIP}/32`, { scope: "host", deprecated: true, validSeconds: 90 });
const LINKS = [link(1, "lo", { loopback: true, mac: undefined }), link(2, "eth0"), link(3, "eth1")];
const STRICT = { arpIgnore: 0, arpAnnounce: 0, proxyArp: false, rpFilter: 1, forwards: true, hasIpv6: true };
const BIRD = { processes: [{ name: "bird", lacks: [], hasNodeIp: false }] };
const LEFT = { tableRoutes: [{ ip: VIP, table: 198, protocol: 248 }], ...BIRD };
const TROUBLE_WITH = (id: string) => ({ id, message: "it is so", fix: "Mend it." });

function status(rest: Partial<AddressStatus> = {}, state = "holding"): AddressStatus {
  return { ...HOLDING, address: VIP, decidedBy: "bgp", local: { node: "a", state, interface: "lo" }, ...rest };
}

const peer = (rest: Partial<PeerStatus> = {}) =>
  ({
    name: TOR,
    address: TOR,
    state: "established",
    families: [4],
    bfd: "up",
    lastError: null,
    warnings: [],
    ...rest,
  }) as PeerStatus;
const DOWN = peer({ state: "idle", families: [], bfd: "down", lastError: { ...TROUBLE.refused(179), at: "" } });
const BLOCKED = { statuses: [status({ holder: null, reason: "no-route" }, "blocked")] };
const SECOND = {
  addresses: [OWN, address(3, "198.51.100.11/24")],
  peers: [peer(), peer({ address: ip("198.51.100.1") })],
};

type Case = Partial<Host> & { readonly unit?: string };

const running = (rest: Case = {}): Case => ({
  statuses: [status()],
  peers: [peer()],
  addresses: [ON_LO, OWN],
  ...rest,
});

async function found({ unit, ...rest }: Case): Promise<string[]> {
  const book = await notebookOf(unit ? { [UNIT]: `[Service]\nExecStart=/usr/bin/buoy run ${unit}\n` } : {});
  book.hostFiles.add(UNIT);
  book.open({ kind: "live" }).add("liveHosts", {
    ...{ name: "a", files: [UNIT], vips: [VIP], withheld: [], sources: new Map(), rollCalls: [], processes: [] },
    ...{
      links: LINKS,
      addresses: [OWN],
      routes: [route(2, TOR)],
      settings: new Map([2, 3].map((index) => [index, STRICT])),
    },
    ...{ statuses: [], routed: [], peers: [], troubles: [], unrouted: [], bfdPorts: [], tableRoutes: [], ...rest },
  });
  const { findings, notChecked } = diagnose(book);
  expect(JSON.stringify(notChecked)).not.toContain("a bug in buoy");
  return findings.map(({ severity, id }) => `${severity} ${id}`);
}

// biome-ignore format: a table reads best with one row on a line
test.each<[string, faulty: Case, sound: Case]>([
  ["error bgp-session-down", running({ ...BLOCKED, peers: [DOWN] }), running()],
  ["warning bgp-session-down", running({ peers: [peer(), DOWN] }), running({ unit: BGP, peers: [peer({ lastError: DOWN.lastError })] })],
  ["error bgp-session-limited", running({ ...BLOCKED, peers: [peer({ families: [] })] }), running()],
  ["warning bgp-session-limited", running({ peers: [peer({ warnings: [TROUBLE.noRestart()] })] }), running()],
  ["warning bfd-not-up", running({ peers: [peer({ bfd: "down" })] }), running({ peers: [peer({ bfd: null })] })],
  ["warning bfd-port-taken", running({ peers: [peer({ bfd: "down", warnings: [TROUBLE_WITH("bfd-port-taken")] })] }), running({ unit: BGP, bfdPorts: [3784] })],
  ["warning bfd-port-taken", { unit: BGP, bfdPorts: [3784] }, { unit: BGP, bfdPorts: [4784] }],
  ["error bgp-peer-unreachable", { unit: BGP, unrouted: [TOR] }, { unit: BGP }],
  ["warning buoy-does-not-route-vip", running({ statuses: [status({ holder: null, reason: "unwell" }, "standby")] }), running()],
  ["warning buoy-warns", running({ troubles: [TROUBLE_WITH("bad-bgppeer-tor")] }), running()],
  ["warning bgp-address-on-link", running({ addresses: [ON_LO, address(2, "203.0.113.11/24")], statuses: [status({ warnings: [TROUBLE_WITH("on-link-ipv4")] })] }), running()],
  ["warning bgp-address-on-link", running({ routed: ["192.0.2.64", "192.0.2.65"].map((each) => status({ address: ip(each) })) }), running({ routed: [status({ address: ip("203.0.113.64") })] })],
  ["warning strict-rp-filter", running(SECOND), running({ ...SECOND, routes: [route(2, TOR), route(3, "198.51.100.1")] })],
  ["warning table-not-exported", { statuses: [status({ decidedBy: "table" })] }, { statuses: [status({ decidedBy: "table" })], ...LEFT }],
  ["warning table-not-exported", { unit: TABLE }, { unit: TABLE, ...BIRD }],
  ["error route-left-behind", LEFT, { ...LEFT, processes: [{ name: "kube-vip", lacks: [], hasNodeIp: false }] }],
  ["warning route-left-behind", { ...LEFT, addresses: [ON_LO, OWN] }, { addresses: [ON_LO, OWN], unit: TABLE, ...BIRD }],
  ["error mode-does-not-fit-host", { unit: `--vip ${VIP} --servers 203.0.113.1 --port 1 --interface eth1` }, { unit: `--vip ${VIP} --servers 203.0.113.1 --port 1 --interface eth1`, links: [link(3, "eth1", { kind: "tun" })] }],
  ["warning mode-does-not-fit-host", { unit: `--vip ${VIP}`, addresses: [address(2, "192.0.2.11/32")] }, { unit: BGP, addresses: [address(2, "192.0.2.11/32")] }],
])("%s, twins %#", async (expected, faulty, sound) => {
  expect(await found(faulty)).toEqual([expected]);
  expect(await found(sound)).toEqual([]);
});

async function inCluster(env: Record<string, string>, ...leases: Partial<Lease>[]): Promise<string[]> {
  const container = { image: "example.org/buoy:0.1.0" };
  const files = await notebookOf({ "a.yaml": daemonSet({ env, container }) });
  const book = await notebookOf({});
  const notes = book.open({ kind: "live" });
  for (const announcer of files.notes.flatMap((each) => each.all("announcers")))
    notes.add("announcers", { ...announcer, at: { object: "DaemonSet kube-system/buoy" } });
  notes.add("completeKinds", "Lease");
  const times = { durationSeconds: 15, transitions: 0, createdMs: 0, acquiredMs: 0, renewedMs: 1e9 };
  for (const [index, lease] of leases.entries())
    notes.add("leases", {
      namespace: "a",
      name: `m${index}`,
      at: {},
      holder: "a",
      statuses: [],
      isForBuoyServices: true,
      ...times,
      ...lease,
    });
  return diagnose(book).findings.map(({ severity, id }) => `${severity} ${id}`);
}

const ROUTED = { vip_arp: "false", bgp_enable: "true", bgp_peers: `${TOR}:64512` };

test("only an elected VIP misses its Lease", async () => {
  expect(await inCluster({})).toEqual(["warning lease-not-held"]);
  expect(await inCluster(ROUTED)).toEqual([]);
  expect(await inCluster({ vip_interface: "wg0" })).toEqual([]);
  expect(await inCluster({}, { reaches: { a: { way: "mesh", sessions: [] } } })).toEqual([]);
});

test("a node's fault is told once, by the newest word on it", async () => {
  const faulty: Partial<Lease> = { reaches: { a: { way: "bgp", sessions: [], fault: TROUBLE_WITH("bgp-down") } } };
  const mended: Partial<Lease> = { reaches: { a: { way: "bgp", sessions: [] } }, renewedMs: 1e9 + 1 };
  expect(await inCluster(ROUTED, faulty, faulty)).toEqual(["warning buoy-node-cannot-route"]);
  expect(await inCluster(ROUTED, faulty, mended)).toEqual([]);
  expect(await inCluster(ROUTED, { ...faulty, renewedMs: 0 }, {})).toEqual([]);
});
