import { existsSync } from "node:fs";
import { OperatorError } from "../base/errors.ts";
import { oneAtATime } from "../base/one-at-a-time.ts";
import type { AddressStatus } from "../elect/status.ts";
import { inOrder, type Move } from "../elect/timeline.ts";
import type { BalancedStatus } from "../plan/balance/status.ts";
import type { PeerStatus } from "../proto/bgp/types.ts";
import { daemonHasStopped, localServiceGroup, type ServiceGroup } from "./service-groups.ts";

export interface GroupOptions {
  readonly kubeconfig?: string;
  readonly leaseName?: string;
  readonly servicesLeaseName?: string;
}

/** The members that share one address, or one of each family, reached through a daemon or through their Lease. */
export interface Group {
  status(): Promise<AddressStatus[]>;
  /** `to` is "" for the successor. */
  move(claim: number, to: string): Promise<void>;
  /** Takes back a move that has not happened, so that it cannot happen later. */
  cancelMove(): Promise<void>;
  drain(node: string, drained: boolean): Promise<void>;
}

export interface Groups {
  readonly vips: readonly Group[];
  readonly services: readonly ServiceGroup[];
  /** Only a daemon knows its BGP sessions. */
  readonly peers?: readonly PeerStatus[];
  readonly balanced?: readonly BalancedStatus[];
  readonly timeline?: readonly Move[];
}

/** With a kubeconfig or a Lease named, the API. Otherwise this host's daemons, and failing those, $KUBECONFIG. */
export function findGroups(options: GroupOptions): Promise<Groups> {
  return groupFinder(options)();
}

/** Like `findGroups`, to be called again and again. Once it has found a daemon, it waits for one. */
export function groupFinder(options: GroupOptions): () => Promise<Groups> {
  const { kubeconfig, leaseName, servicesLeaseName } = options;
  const namesLease = (leaseName ?? servicesLeaseName) !== undefined;
  let hadDaemon = false;
  let throughApi: (() => Promise<Groups>) | undefined;
  return async () => {
    const local = kubeconfig === undefined && !namesLease ? await localDaemons() : undefined;
    if (local && local.vips.length + local.services.length + (local.balanced?.length ?? 0) > 0) {
      hadDaemon = true;
      return local;
    }
    if (hadDaemon) throw daemonHasStopped();
    const path = kubeconfig ?? process.env.KUBECONFIG?.split(":").find((each) => existsSync(each));
    if (path === undefined && !namesLease) {
      throw new OperatorError("no buoy daemon runs as root, or as you, on this host", {
        fix: "Run this on a node that runs buoy, or pass --kubeconfig FILE.",
      });
    }
    throughApi ??= (await import("./lease-group.ts")).apiFinder({ ...options, kubeconfig: path });
    return throughApi();
  };
}

export async function localDaemons(): Promise<Groups> {
  const found: { vips: Group[]; services: ServiceGroup[]; peers: PeerStatus[]; balanced: BalancedStatus[] } = {
    vips: [],
    services: [],
    peers: [],
    balanced: [],
  };
  if (process.platform !== "linux") return found;
  const { askDaemon, findDaemons } = await import("../daemon/control.ts");
  const moves: Move[] = [];
  for (const socket of findDaemons()) {
    const answer = await askDaemon(socket, { command: "status" });
    const services = answer && (await localServiceGroup((request) => askDaemon(socket, request), answer));
    // One that only allocates knows no holders, so an announcer beside it goes first.
    if (services) found.services[answer.group ? "unshift" : "push"](services);
    found.peers.push(...(answer?.peers ?? []));
    found.balanced.push(...(answer?.balanced ?? []));
    moves.push(...(answer?.timeline ?? []));
    // Each of VRRP's instances has a holder of its own. Asked at once, they share one of the daemon's few connections.
    const ask = oneAtATime(() => askDaemon(socket, { command: "status" }));
    for (const instance of new Set(answer?.addresses.map(({ vrrp }) => vrrp?.instance)))
      found.vips.push({
        status: async () => (await ask())?.addresses.filter(({ vrrp }) => vrrp?.instance === instance) ?? [],
        move: async (_claim, to) => void (await askDaemon(socket, { command: "move", to })),
        // A daemon repeats a request for a second, and then forgets it.
        cancelMove: async () => {},
        drain: async (node, drained) => void (await askDaemon(socket, { command: "drain", node, drained })),
      });
  }
  return { ...found, timeline: inOrder(moves) };
}
