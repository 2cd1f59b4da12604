// Cuts the status down to what one screen shows, however many Services there are.
import { hostPort } from "../../base/address.ts";
import { listed } from "../../base/text.ts";
import { type AddressStatus, lacksHolder } from "../../elect/status.ts";
import type { BalancedStatus } from "../../plan/balance/status.ts";
import type { PeerStatus } from "../../proto/bgp/types.ts";
import type { Answer } from "../control.ts";
import type { AddressRow, BalancedRow, Identity, Label, NodeRow, PeerRow, Query, Some, View } from "./page/view.ts";

export const ROWS = { aPage: 50, aList: 200, warnings: 20 };

export type Viewer = (query: Query) => View;

const KINDS: Readonly<Record<AddressStatus["decidedBy"], string>> = {
  link: "VIP on the link",
  lease: "VIP, by the Lease alone",
  vrrp: "VIP by VRRP",
  gateway: "VIP behind a gateway",
  mesh: "VIP on the mesh",
  bgp: "VIP by BGP",
  table: "VIP in a routing table",
};

/** The members forget a dead node at once, and the rest would then look complete. */
const DEATHS = ["silent", "lease-expired", "holder-lost", "holder-gone"];
const MISSED_MS = 3_600_000;

const label = (text: string, tone: Label["tone"] = "plain"): Label => ({ text, tone });
const some = <Row>(rows: readonly Row[], most = ROWS.aList): Some<Row> => ({
  rows: rows.slice(0, most),
  total: rows.length,
});

function holdersOf({ holder, holders = [] }: AddressStatus): string[] {
  return holder === null ? [] : [...new Set([holder, ...holders])];
}

function addressRow(status: AddressStatus, use: string): AddressRow {
  const { address, successor, since, why, fix } = status;
  const holders = listed(holdersOf(status));
  const holder = holders ? label(holders, "good") : label("nobody", lacksHolder(status) ? "bad" : "plain");
  return { address, use, holder, successor, since, why: { message: why, fix } };
}

function vipRow(status: AddressStatus): AddressRow {
  const { decidedBy, vrrp, confirmed, holder, holders } = status;
  const row = addressRow(status, `${KINDS[decidedBy]}${vrrp ? `, instance ${vrrp.instance}` : ""}`);
  // A routed VIP may well be on other nodes, of which this one knows nothing.
  if (holder === null) return holders ? { ...row, holder: label("not this node", "warn") } : row;
  return confirmed === false ? { ...row, holder: label(`${holder}, unconfirmed`, "warn") } : row;
}

/** The VIPs, then whatever is amiss, then the rest by name. Each has the text that a search looks through. */
function addressRows({ addresses: vips, services }: Answer): { row: AddressRow; text: string }[] {
  const entry = (row: AddressRow, ...more: readonly string[]) => ({
    row,
    text: [row.address ?? "pending", row.use, row.holder.text, ...more].join(" ").toLowerCase(),
  });
  const byAddress = new Map(services?.addresses.map((status) => [status.address, status]));
  const rows = (services?.services ?? []).flatMap(({ service, addresses, ready, why, fix }) =>
    (addresses.length > 0 ? addresses : [null]).map((address) => {
      const status = address ? byAddress.get(address) : undefined;
      const held = status ?? vips.find((vip) => vip.address === address);
      const row: AddressRow = held
        ? addressRow(held, service)
        : { address, use: service, holder: label("nobody", ready ? "plain" : "bad"), ...UNPLACED };
      const names = held ? holdersOf(held) : [];
      if (ready) return entry(row, ...names);
      const holder = row.holder.tone === "good" ? label(row.holder.text, "warn") : row.holder;
      return entry({ ...row, holder, why: { message: why, fix } }, ...names);
    }),
  );
  const toned = (...tones: Label["tone"][]) => rows.filter(({ row }) => tones.includes(row.holder.tone));
  return [...vips.map((vip) => entry(vipRow(vip))), ...toned("bad"), ...toned("warn"), ...toned("good", "plain")];
}

const UNPLACED = { successor: null, since: null, why: { message: "another daemon announces it" } };

function nodeRows({ addresses: vips, services, timeline = [] }: Answer, self: string): NodeRow[] {
  const nodes = new Map<string, { labels: Map<string, Label>; holds: number }>();
  const note = (node: string, labels: readonly (Label | false)[], holds = 0): void => {
    const known = nodes.get(node) ?? { labels: new Map(), holds: 0 };
    for (const each of labels) if (each) known.labels.set(each.text, each);
    nodes.set(node, { ...known, holds: known.holds + holds });
  };
  for (const { members, holder } of vips) {
    for (const { node, well } of members) note(node, [!well && label("unwell", "bad")]);
    if (holder !== null) note(holder, [], 1);
  }
  for (const { node, stage, addresses } of services?.members ?? [])
    note(node, [stage !== "ready" && label(stage, "warn")], addresses);
  // On a mesh the members go by their addresses.
  const mesh = vips.find((vip) => vip.mesh)?.mesh;
  note(mesh?.self && !services ? mesh.self : self, [label("this node")]);
  if (services?.placer && nodes.has(services.placer)) note(services.placer, [label("placer")]);
  for (const node of [...vips.flatMap(({ drained }) => drained), ...(services?.drained ?? [])])
    note(node, [label("drained", "warn"), !nodes.has(node) && label("not heard", "bad")]);
  for (const { at, from, reason } of timeline)
    if (DEATHS.includes(reason) && Date.now() - Date.parse(at) < MISSED_MS && from.length === 1)
      for (const node of from) note(node, [!nodes.has(node) && label("not heard", "bad")]);
  const rows = Array.from(nodes, ([node, { labels, holds }]) => ({ node, labels: [...labels.values()], holds }));
  return rows.sort((a, b) => a.node.localeCompare(b.node, "en", { numeric: true }));
}

function peerRow({ name, address, as, state, since, advertised, bfd, lastError, warnings }: PeerStatus): PeerRow {
  const isUp = state === "established";
  return {
    name: address && !name.includes(address) ? `${name} (${address})` : name,
    as,
    labels: [
      label(state, isUp ? "good" : "bad"),
      ...(bfd ? [label(`BFD ${bfd}`, bfd === "up" ? "good" : "warn")] : []),
    ],
    since,
    routes: advertised,
    notes: [...(lastError && !isUp ? [lastError] : []), ...warnings],
  };
}

function balancedRow({ address, port, state, backends }: BalancedStatus): BalancedRow {
  const tones = { spreading: "good", alone: "warn", idle: "plain", failed: "bad" } as const;
  return {
    front: hostPort(address, port),
    state: label(state, tones[state]),
    servers: backends.map(({ address, port, well, fault }) =>
      label(
        `${hostPort(address, port)}${well === false ? ` (${fault})` : ""}`,
        well ? "good" : well === null ? "plain" : "bad",
      ),
    ),
  };
}

function figuresOf({ addresses: vips, services, peers = [] }: Answer, nodes: readonly NodeRow[]): View["figures"] {
  const share = <T>(name: string, all: readonly T[], isGood: (each: T) => boolean): View["figures"] => {
    const good = all.filter(isGood).length;
    const text = `${good.toLocaleString("en")} of ${all.length.toLocaleString("en")}`;
    return all.length === 0 ? [] : [{ name, text, tone: good === all.length ? "good" : good > 0 ? "warn" : "bad" }];
  };
  return [
    ...share("Addresses held", [...vips, ...(services?.addresses ?? [])], ({ holder }) => holder !== null),
    ...share("Services ready", services?.services ?? [], ({ ready }) => ready),
    ...share("Known nodes well", nodes, ({ labels }) => labels.every(({ tone }) => tone !== "bad")),
    ...share("BGP sessions up", peers, ({ state }) => state === "established"),
  ];
}

/** Does the work that all viewers share, and leaves each only a search. */
export function viewerOf(answer: Answer, identity: Identity): Viewer {
  const { addresses: vips, services, peers = [], balanced = [], timeline = [] } = answer;
  const { pools = [] } = services ?? {};
  const nodes = nodeRows(answer, identity.node);
  const warnings = [
    ...[...vips, ...balanced].flatMap((each) => each.warnings),
    ...(services?.warnings ?? []),
    ...pools.flatMap(({ problem }) => problem ?? []),
  ];
  const shared = {
    ...identity,
    figures: figuresOf(answer, nodes),
    warnings: some([...new Map(warnings.map((each) => [each.message, each])).values()], ROWS.warnings),
    nodes: some(nodes),
    pools: some(
      pools.map(({ name, ranges, used, size }) => {
        return { name, ranges: listed(ranges), used, size: size >= Number.MAX_SAFE_INTEGER ? null : size };
      }),
    ),
    peers: some(peers.map(peerRow)),
    balanced: some(balanced.map(balancedRow)),
    timeline: timeline.toReversed(),
  };
  const all = addressRows(answer);
  return ({ search, page: wanted }) => {
    const words = search.toLowerCase().split(/\s+/).filter(Boolean);
    const found = all.filter(({ text }) => words.every((word) => text.includes(word)));
    const page = Math.max(0, Math.min(wanted, Math.ceil(found.length / ROWS.aPage) - 1));
    const first = page * ROWS.aPage;
    const rows = found.slice(first, first + ROWS.aPage).map(({ row }) => row);
    return { ...shared, addresses: { rows, total: found.length, page, first } };
  };
}
