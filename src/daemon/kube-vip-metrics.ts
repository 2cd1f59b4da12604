// What dashboards made for kube-vip ask for, under its names and labels.
import { hostPort } from "../base/address.ts";
import type { PeerStatus } from "../proto/bgp/types.ts";
import type { Pass } from "../services/pass.ts";
import type { StoredService } from "../services/read/service.ts";
import { by, family, type Measures, type Sample, series } from "./metrics.ts";

/** The default of Prometheus's Go client. */
const BUCKETS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, Number.POSITIVE_INFINITY];
/** GoBGP's names. buoy has no state like the two that stay 0. */
const SESSION_STATES: Readonly<Record<string, PeerStatus["state"] | undefined>> = {
  UNKNOWN: undefined,
  IDLE: "idle",
  CONNECT: "connect",
  ACTIVE: undefined,
  OPENSENT: "open-sent",
  OPENCONFIRM: "open-confirm",
  ESTABLISHED: "established",
};

interface Tracked {
  service: StoredService;
  holds: boolean;
  taken: number;
  errors: number;
}

interface Histogram {
  readonly counts: number[];
  sum: number;
}

/** Counts what happens to the Services. A Service's series go with it, so they do not pile up. */
export class KubeVipMetrics {
  readonly #leases: { readonly vip: string | undefined; readonly services: string | undefined };
  readonly #events = { ADDED: 0, MODIFIED: 0, DELETED: 0 };
  readonly #durations = new Map<string, Histogram>();
  #tracked = new Map<string, Tracked>();
  #placer = { holds: false, taken: 0 };

  /** The names of the Leases that are in use. */
  constructor(leases: { readonly vip: string | undefined; readonly services: string | undefined }) {
    this.#leases = leases;
  }

  observe({ services, wanted, holds: isHeld, isPlacer, seconds }: Pass): void {
    const before = this.#tracked;
    this.#tracked = new Map();
    for (const service of services) {
      const known = before.get(service.uid);
      const tracked = known ?? { service, holds: false, taken: 0, errors: 0 };
      before.delete(service.uid);
      this.#tracked.set(service.uid, tracked);
      if (known?.service.version !== service.version) {
        this.#events[known ? "MODIFIED" : "ADDED"]++;
        if (service.isOurs) this.#time(service.namespace, seconds);
        if (service.isOurs && service.fault) tracked.errors++;
      }
      const holds = [...service.placings.keys(), ...service.ingress].some(
        (address) => wanted.get(address)?.services.includes(service.key) && isHeld(address),
      );
      if (holds && !tracked.holds) tracked.taken++;
      Object.assign(tracked, { service, holds });
    }
    this.#events.DELETED += before.size;
    const namespaces = new Set(services.map(({ namespace }) => namespace));
    for (const namespace of this.#durations.keys()) if (!namespaces.has(namespace)) this.#durations.delete(namespace);
    this.#placer = { holds: isPlacer, taken: this.#placer.taken + Number(isPlacer && !this.#placer.holds) };
  }

  render({ version, node, addresses, acquired, peers = [], services }: Measures): string {
    const ours = [...this.#tracked.values()].filter(({ service }) => service.isOurs);
    const each = (value: (tracked: Tracked) => number, among = ours, more = {}): Sample[] =>
      among.map((one) => [{ namespace: one.service.namespace, name: one.service.name, ...more }, value(one)]);
    const vip = { holds: addresses.some(({ local }) => local?.state === "holding"), taken: acquired };
    // The last pass may be old, if the API is away.
    const placer = { ...this.#placer, holds: this.#placer.holds && services?.status.placer === node };
    const elections = [
      [this.#leases.vip, vip] as const,
      [this.#leases.services, placer] as const,
      ...ours.map((one) => [one.service.kubeVipLease.replace(/.*\//, ""), one] as const),
    ].flatMap(([lease, state]) => (lease === undefined ? [] : [{ lease, ...state }]));
    const leaders = by(
      "lease_name",
      elections.map(({ lease, holds }) => [lease, Number(holds)]),
    );
    const faulty = ours.filter(({ errors }) => errors > 0);
    return [
      family("kube_vip_build_info", "Always 0, as in kube-vip.", [[{ version, build: "buoy", node }, 0]]),
      family(
        "kube_vip_is_leader",
        "Whether this node has what that Lease stands for in kube-vip.",
        leaders.map(([labels, count]) => [{ node, ...labels }, Number(count) > 0]),
      ),
      family(
        "kube_vip_leader_election_transitions_total",
        "Times that this node took it.",
        by(
          "lease_name",
          elections.map(({ lease, taken }) => [lease, taken]),
        ),
      ),
      family("kube_vip_manager_bgp_session_info", "1 for the session's state.", sessions(peers)),
      series(
        "kube_vip_manager_all_services_events",
        "counter",
        "Changes of Services.",
        by("type", Object.entries(this.#events)),
      ),
      family(
        "kube_vip_active_services",
        "Services that buoy serves, on whichever node.",
        by(
          "namespace",
          ours.map(({ service }) => [service.namespace, 1]),
        ),
      ),
      family(
        "kube_vip_service_reconcile_errors_total",
        "Versions of a Service whose annotations could not be acted on.",
        each(({ errors }) => errors, faulty, { reason: "invalid_config" }),
      ),
      this.#histogram("kube_vip_service_reconcile_duration_seconds"),
      family(
        "kube_vip_service_election_loops",
        "1 for each Service: buoy has no loop that could leak.",
        each(() => 1),
      ),
      family(
        "kube_vip_service_election_attempts_total",
        "Times that this node took the Service's address.",
        each(({ taken }) => taken),
      ),
      family("kube_vip_service_election_errors_total", "Empty: a Service has no Lease that could be missing.", []),
    ].join("");
  }

  #time(namespace: string, seconds: number): void {
    const { counts, sum } = this.#durations.get(namespace) ?? { counts: [], sum: 0 };
    this.#durations.set(namespace, {
      counts: BUCKETS.map((bound, index) => (counts[index] ?? 0) + Number(seconds <= bound)),
      sum: sum + seconds,
    });
  }

  #histogram(name: string): string {
    const samples = [...this.#durations].flatMap(([namespace, { counts, sum }]): Sample[] => [
      ...BUCKETS.map((bound, index): Sample => {
        const le = Number.isFinite(bound) ? String(bound) : "+Inf";
        return [{ namespace, le }, counts[index] ?? 0, "_bucket"];
      }),
      [{ namespace }, sum, "_sum"],
      [{ namespace }, counts.at(-1) ?? 0, "_count"],
    ]);
    return series(name, "histogram", "The pass over all Services that dealt with a change of one.", samples);
  }
}

/** Two peers may differ only in their link or VRF, and a scrape must not have a series twice. */
function sessions(peers: readonly PeerStatus[]): Sample[] {
  const states = new Map(
    peers.map(({ name, address, port, state }) => [address ? hostPort(address, port) : name, state]),
  );
  return [...states].flatMap(([peer, now]) =>
    Object.entries(SESSION_STATES).map(([state, ours]): Sample => [{ state, peer }, ours === now]),
  );
}
