import type { Ip } from "../../base/address.ts";
import type { ServiceSettings } from "../../config/settings.ts";
import type { AddressStatus } from "../../elect/status.ts";
import type { KubeClient } from "../../kube/client.ts";
import { isProxied, podNodes } from "../../plan/services/demands.ts";
import { type Grant, grantTunnels } from "../../plan/services/gateway.ts";
import { PROBLEMS } from "../../plan/services/problems.ts";
import type { Problem } from "../../plan/services/types.ts";
import { backendProblem } from "../../plan/services/verdict.ts";
import { conditionEdit, sameAddresses } from "../../services/edit.ts";
import { Mirror } from "../../services/mirror.ts";
import type { StoredService } from "../../services/read/service.ts";
import { CONDITION, conditionFor } from "../../services/records.ts";
import type { ServicesStatus } from "../../services/status.ts";
import { Writer } from "../../services/writer.ts";
import type { Load } from "./seat.ts";

const NO_POD: Problem = {
  id: "no-pod",
  message: "this node has none of its pods, which the Local policy needs",
  fix: "Run buoy on the pods' nodes, or set externalTrafficPolicy to Cluster.",
};

/** The Services that ask for a tunnel's address. As in kube-vip's WireGuard mode, nothing is allocated. */
export class Tenants {
  readonly mirror: Mirror;
  readonly #writer: Writer;
  readonly #settings: ServiceSettings;
  #grants = new Map<StoredService, Grant>();
  #loads = new Map<Ip, Load>();

  constructor(client: KubeClient, settings: ServiceSettings) {
    const onChange = (): void => {};
    this.#settings = settings;
    this.mirror = new Mirror(client, { scope: settings.scope, pools: [], needsEndpoints: true, onChange });
    this.#writer = new Writer(client, onChange);
  }

  /** What each address that some Service has must carry. */
  review(offered: readonly Ip[], vips: readonly Ip[], node: string): ReadonlyMap<Ip, Load> {
    if (!this.mirror.isComplete) return this.#loads;
    const snapshot = this.mirror.snapshot();
    this.#grants = grantTunnels(snapshot.services, offered, vips);
    this.#loads = new Map();
    for (const [service, { addresses, problem }] of this.#grants) {
      const lack =
        service.egress || service.wish ? PROBLEMS.unsupported("egress, DHCP or DNS in WireGuard mode") : undefined;
      this.#grants.set(service, {
        addresses,
        problem: lack ?? problem ?? backendProblem(service, addresses, snapshot),
      });
      for (const address of addresses) {
        const { ports = [], unfit } = this.#loads.get(address) ?? {};
        const nodes = service.isLocal ? podNodes(service, address, snapshot) : [];
        const lacksPod = nodes.length > 0 && !nodes.includes(node);
        // Of Services that share an address, the oldest decides where it goes.
        const isFirst = !this.#loads.has(address);
        this.#loads.set(address, {
          ports: [...ports, ...(isProxied(service) ? service.ports : [])],
          isForwarded: true,
          unfit: isFirst && lacksPod ? NO_POD : unfit,
        });
      }
    }
    return this.#loads;
  }

  /** The holder writes for a Service that has an address, and any node for one that has none. */
  write(offered: readonly Ip[], holds: (address: Ip) => boolean): void {
    const writes = [...this.#grants].flatMap(([service, { addresses, problem }]) => {
      const [first] = addresses;
      const isAllowed = (): boolean => first === undefined || holds(first);
      // An address that no tunnel has may be all that a Service knows of its request.
      const shown = first ? addresses : service.ingress.filter((each) => !offered.includes(each));
      const ingress = sameAddresses(shown, service.ingress) ? undefined : shown;
      const condition = conditionEdit(service, CONDITION.ready, conditionFor(problem));
      return ingress || condition ? [{ service, edit: { ingress, condition }, isAllowed }] : [];
    });
    if (this.#settings.writesStatus) this.#writer.want(writes);
  }

  status(tunnels: readonly AddressStatus[], warnings: readonly Problem[]): ServicesStatus {
    const grants = [...this.#grants];
    const addresses = tunnels.map((status) => ({
      ...status,
      services: grants.flatMap(([{ key }, grant]) => (grant.addresses.includes(status.address) ? key : [])),
    }));
    const services = grants.map(([{ key }, grant]) => {
      const lost = addresses.find(({ holder, services }) => holder === null && services.includes(key));
      const problem = grant.problem ?? (lost && { id: lost.reason, message: lost.why, fix: lost.fix });
      const { id: reason = "announced", message: why = "its address is announced", fix = null } = problem ?? {};
      return { service: key, addresses: grant.addresses, ready: !problem, reason, why, fix };
    });
    const ofTunnels = tunnels.flatMap((each) => each.warnings.map((warning) => ({ fix: "", ...warning })));
    const all = [...warnings, ...ofTunnels, this.mirror.problem, this.#writer.problem].flatMap((each) => each ?? []);
    return { placer: null, addresses, services, pools: [], members: [], drained: [], warnings: all };
  }

  async stop(): Promise<void> {
    this.#writer.want([]);
    await this.mirror.stop();
  }
}
