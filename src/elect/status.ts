import type { Ip } from "../base/address.ts";
import { UsageError } from "../base/errors.ts";
import type { Settings } from "../config/settings.ts";
import { type Explanation, explain } from "../plan/ownership/explain.ts";
import type { Report } from "../plan/ownership/report.ts";
import type { VrrpStatus } from "./vrrp/types.ts";

/** One address in `buoy status --format json`. Scripts rely on these names, and the Lease stores some of them. */
export interface AddressStatus {
  readonly address: Ip;
  readonly holder: string | null;
  /** For an address that is routed: every node that is known to announce it. `holder` is one of them. */
  readonly holders?: readonly string[];
  /** RFC 3339. */
  readonly since: string | null;
  /** Why the holder has it, or why nobody does: a sentence, a stable slug, and what to do. */
  readonly why: string;
  readonly reason: string;
  readonly fix: string | null;
  readonly successor: string | null;
  /** Whether the holder has the Lease; null under the link election. */
  readonly confirmed: boolean | null;
  /** `link`: hellos and the witness. `lease`: the Lease alone. `mesh`: this host's own checks. `bgp` and `table`: each node for itself. `gateway`: the Lease, for a tunnel. */
  readonly decidedBy: "link" | "lease" | "mesh" | "bgp" | "table" | "vrrp" | "gateway";
  readonly claim: number | null;
  readonly members: readonly MemberStatus[];
  readonly drained: readonly string[];
  readonly warnings: readonly { readonly id: string; readonly message: string; readonly fix?: string }[];
  /** The daemon whose view this is; null when it was read from the Lease. */
  readonly local: { readonly node: string; readonly state: string; readonly interface: string } | null;
  /** Only where an election in etcd stands in the place of the Lease. */
  readonly etcd?: { readonly election: string; readonly endpoints: readonly string[] };
  /** Only on a WireGuard mesh, where `holder` is the server that this host uses. */
  readonly mesh?: MeshStatus;
  /** Only under VRRP, where a `holder` other than this node is an address or a MAC. */
  readonly vrrp?: VrrpStatus;
}

export interface MeshStatus {
  readonly wireguard: "kernel" | "userspace";
  /** The server that this host is. */
  readonly self: Ip | null;
  readonly servers: readonly {
    readonly address: Ip;
    /** The public key of the peer through which it is reached. */
    readonly peer: string | null;
    readonly well: boolean;
    readonly fault: string | null;
    readonly chosen: boolean;
  }[];
  readonly moves: number;
  readonly mends: number;
}

export interface MemberStatus {
  readonly node: string;
  readonly mac: string;
  readonly role: string;
  readonly well: boolean;
  readonly drained: boolean;
  readonly preference: number;
}

/** Under the Local policy, a Service that is scaled to zero rightly has no holder. */
const WITHOUT_PODS = ["no-ready-endpoint", "no-selector"];

export function lacksHolder({ holder, reason }: AddressStatus): boolean {
  return holder === null && !WITHOUT_PODS.includes(reason);
}

export function noOrdersThroughGateway(): UsageError {
  const fix = "To move its tunnels off a node, restart buoy there.";
  return new UsageError("kube-vip's WireGuard mode has no planned moves", { fix });
}

function notShared(holder: string): Partial<AddressStatus> {
  const why = `${holder} holds the other address, and is not set to share this one`;
  return { holder: null, since: null, why, reason: "not-shared", fix: "Give every member the same --vip." };
}

export class StatusMaker {
  /** Fixed once for each tenure, so that it does not wobble with the age of the last hello. */
  #since = { tenure: "", text: "" };

  make(settings: Settings, link: string, report: Report, warnings: readonly Explanation[]): AddressStatus[] {
    const { vips, nodeName, election } = settings;
    const { holder, lease, wait } = report;
    const tenure = holder?.tenure;
    const key = tenure ? `${tenure.number} ${holder.node}` : "";
    if (key !== this.#since.tenure)
      this.#since = { tenure: key, text: new Date(Math.max(0, Date.now() - (tenure?.forMs ?? 0))).toISOString() };
    const { id, message, fix } = explain(report);
    const byLease = (lease !== undefined && lease.decides !== "no") || wait?.code === "lease-held";
    return vips.map((address) => ({
      address,
      holder: holder?.node ?? null,
      since: tenure ? this.#since.text : null,
      why: message,
      reason: id,
      fix: fix ?? null,
      successor: report.successor ?? null,
      confirmed:
        lease === undefined ? null : (tenure?.confirmed ?? (holder !== undefined && holder.node === lease.holder)),
      decidedBy: byLease ? "lease" : "link",
      claim: tenure?.number ?? null,
      members: report.members.map(({ node, mac, stance, well, drained, preference }) => ({
        node,
        mac,
        role: stance,
        well,
        drained,
        preference,
      })),
      drained: report.drained,
      warnings,
      local: { node: nodeName, state: report.state, interface: link },
      ...(election.kind === "etcd" && { etcd: { election: election.name, endpoints: election.endpoints } }),
      ...(holder?.vips && !holder.vips.includes(address) ? notShared(holder.node) : {}),
    }));
  }
}
