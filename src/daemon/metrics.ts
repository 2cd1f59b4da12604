import type { Tally } from "../announce/tally.ts";
import type { AddressStatus, MeshStatus } from "../elect/status.ts";
import type { VrrpStatus } from "../elect/vrrp/types.ts";
import type { PeerStatus } from "../proto/bgp/types.ts";
import type { ServicesStatus } from "../services/status.ts";

export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number | boolean, suffix?: string];

export interface Measures {
  readonly version: string;
  readonly node: string;
  readonly addresses: readonly AddressStatus[];
  readonly acquired: number;
  readonly lost: Iterable<readonly [string, number]>;
  readonly tallies: readonly (Pick<Tally, "drops"> & { readonly sent: Readonly<Record<string, number>> })[];
  readonly requests: Readonly<Record<string, number>>;
  readonly peers?: readonly PeerStatus[];
  readonly services?: { readonly status: ServicesStatus; readonly moves: Readonly<Record<string, number>> };
}

const STATES = ["listening", "standby", "blocked", "claiming", "holding"];

/** The Prometheus text format. docs/operating.md lists these names, and dashboards rely on them. */
export function renderMetrics({
  version,
  node,
  addresses,
  acquired,
  lost,
  tallies,
  requests,
  peers = [],
  services,
}: Measures): string {
  const [first] = addresses;
  const each = (value: (status: AddressStatus) => number | boolean): Sample[] =>
    addresses.map((s) => [{ address: s.address }, value(s)]);

  const states = addresses.flatMap(({ address, local }) =>
    STATES.map((state): Sample => [{ address, state }, state === local?.state]),
  );
  const cpu = process.cpuUsage();
  return [
    family("buoy_build_info", "Always 1.", [[{ version, node }, 1]]),
    family(
      "buoy_address_held",
      "Whether this node holds the address.",
      each((s) => s.local?.state === "holding"),
    ),
    family(
      "buoy_address_has_holder",
      "Whether this node knows of a holder.",
      each((s) => s.holder !== null),
    ),
    family(
      "buoy_address_confirmed",
      "Whether the holder has the Lease.",
      each((s) => s.confirmed === true),
    ),
    family(
      "buoy_address_way",
      "1 for how the network learns of the address. Only on a link has it one holder.",
      addresses.map(({ address, decidedBy }) => [{ address, way: decidedBy === "lease" ? "link" : decidedBy }, 1]),
    ),
    family("buoy_address_state", "1 for this node's state.", states),
    family("buoy_members", "Members heard, this node included.", [[{}, first?.members.length ?? 0]]),
    family("buoy_well", "Whether this node passes its health check.", [
      [{}, first?.members.some((m) => m.node === (first.mesh?.self ?? node) && m.well) ?? false],
    ]),
    family("buoy_warnings", "Warnings that buoy status shows.", [[{}, first?.warnings.length ?? 0]]),
    family("buoy_acquisitions_total", "Times that this node took the address.", [[{}, acquired]]),
    family("buoy_releases_total", "Times that this node gave the address up.", by("reason", lost)),
    family(
      "buoy_frames_sent_total",
      "Frames sent on the link.",
      by(
        "protocol",
        tallies.flatMap(({ sent }) => Object.entries(sent)),
      ),
    ),
    family(
      "buoy_frames_dropped_total",
      "Frames received and refused.",
      by(
        "reason",
        tallies.flatMap(({ drops }) => [...drops]),
      ),
    ),
    family("buoy_api_requests_total", "Requests to the Kubernetes API.", by("outcome", Object.entries(requests))),
    ...(first?.mesh ? meshFamilies(first.mesh) : []),
    ...(first?.vrrp ? vrrpFamilies(addresses) : []),
    ...(peers.length > 0 ? bgpFamilies(peers) : []),
    ...(services ? serviceFamilies(services, node) : []),
    family("process_cpu_seconds_total", "User and system time.", [[{}, (cpu.user + cpu.system) / 1e6]]),
    family("process_resident_memory_bytes", "Resident memory.", [[{}, process.memoryUsage.rss()]]),
    family("process_start_time_seconds", "When the process started.", [[{}, performance.timeOrigin / 1000]]),
  ].join("");
}

/** Sums the counts that have the same label. */
export function by(label: string, counts: Iterable<readonly [string, number]>): Sample[] {
  const sums = new Map<string, number>();
  for (const [key, count] of counts) sums.set(key, (sums.get(key) ?? 0) + count);
  return Array.from(sums, ([key, sum]) => [{ [label]: key }, sum]);
}

function meshFamilies({ servers, moves, mends }: MeshStatus): string[] {
  const each = (key: "well" | "chosen"): Sample[] => servers.map((server) => [{ server: server.address }, server[key]]);
  return [
    family("buoy_mesh_server_well", "Whether a server passes this host's check.", each("well")),
    family("buoy_mesh_server_chosen", "1 for the server to which the VIP leads from this host.", each("chosen")),
    family("buoy_mesh_moves_total", "Times that this host changed its server.", [[{}, moves]]),
    family("buoy_mesh_mends_total", "Times that this host put back its entry, route or address.", [[{}, mends]]),
  ];
}

function vrrpFamilies(addresses: readonly AddressStatus[]): string[] {
  const instances = [...new Map(addresses.map(({ vrrp }) => [vrrp?.instance, vrrp])).values()];
  const each = (value: (status: VrrpStatus) => number | boolean): Sample[] =>
    instances.flatMap((vrrp): Sample[] =>
      vrrp ? [[{ name: vrrp.instance, vrid: String(vrrp.id) }, value(vrrp)]] : [],
    );
  const [priority, fault] = [each((s) => s.priority), each((s) => s.state === "fault")];
  const failing = each((s) => s.failing.length);
  return [
    family("buoy_vrrp_priority", "An instance's priority, with the weights of its trackers.", priority),
    family("buoy_vrrp_fault", "Whether an instance has a fault, and so takes no part.", fault),
    family("buoy_vrrp_trackers_failing", "An instance's scripts that fail, and links that are down.", failing),
  ];
}

function bgpFamilies(peers: readonly PeerStatus[]): string[] {
  const each = (value: (peer: PeerStatus) => number | boolean, among = peers): Sample[] =>
    among.map((peer) => [{ peer: peer.name }, value(peer)]);
  return [
    family(
      "buoy_bgp_session_up",
      "Whether the session is established.",
      each(({ state }) => state === "established"),
    ),
    family(
      "buoy_bgp_prefixes_advertised",
      "Prefixes that the peer has been sent.",
      each(({ advertised }) => advertised),
    ),
    family(
      "buoy_bgp_sessions_total",
      "Times that the session came up.",
      each(({ counts }) => counts.established),
    ),
    family(
      "buoy_bgp_updates_total",
      "UPDATE messages sent.",
      each(({ counts }) => counts.updates),
    ),
    family(
      "buoy_bfd_session_up",
      "Whether BFD is up.",
      each(
        ({ bfd }) => bfd === "up",
        peers.filter(({ bfd }) => bfd !== null),
      ),
    ),
  ];
}

/** No label names a Service or its address, so that the series do not grow with their number. */
function serviceFamilies({ status, moves }: NonNullable<Measures["services"]>, node: string): string[] {
  const { addresses, services, pools, placer, warnings } = status;
  const count = (holder: string | null): Sample[] => [[{}, addresses.filter((each) => each.holder === holder).length]];
  const perPool = (key: "used" | "size"): Sample[] =>
    pools.map((pool) => [{ pool: pool.name, source: pool.source, family: String(pool.family ?? "") }, pool[key]]);
  return [
    family(
      "buoy_services",
      "Services, by the reason that buoy status gives.",
      by(
        "reason",
        services.map(({ reason }) => [reason, 1]),
      ),
    ),
    family("buoy_service_addresses_held", "Service addresses that this node holds.", count(node)),
    family("buoy_service_addresses_unheld", "Service addresses with no holder.", count(null)),
    family(
      "buoy_service_moves_total",
      "Service addresses that this node took and lost.",
      by("kind", Object.entries(moves)),
    ),
    family("buoy_service_warnings", "Warnings about Services that buoy status shows.", [[{}, warnings.length]]),
    family("buoy_placer", "Whether this node is the placer.", [[{}, placer === node]]),
    family("buoy_pool_addresses", "Addresses in a pool.", perPool("size")),
    family("buoy_pool_addresses_used", "Addresses of a pool that Services have.", perPool("used")),
  ];
}

export function family(name: string, help: string, samples: readonly Sample[]): string {
  return series(name, name.endsWith("_total") ? "counter" : "gauge", help, samples);
}

export function series(name: string, type: string, help: string, samples: readonly Sample[]): string {
  const lines = samples.map(([labels, value, suffix = ""]) => {
    const pairs = Object.entries(labels).map(
      ([label, text]) => `${label}="${text.replace(/[\\"]/g, "\\$&").replaceAll("\n", "\\n")}"`,
    );
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(",")}}` : ""} ${Number(value)}\n`;
  });
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join("")}`;
}
