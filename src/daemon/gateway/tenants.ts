import type { Ip } from "../../base/address.ts";
import type { Tunnel } from "../../config/kube-vip/tunnels.ts";
import type { ServiceSettings } from "../../config/settings.ts";
import type { AddressStatus } from "../../elect/status.ts";
import { isProxied, podNodes } from "../../plan/services/demands.ts";
import { type Grant, grantTunnels } from "../../plan/services/gateway.ts";
import type { Problem } from "../../plan/services/types.ts";
import { backendProblem } from "../../plan/services/verdict.ts";
import { conditionEdit, sameAddresses } from "../../services/edit.ts";
import { Mirror } from "../../services/mirror.ts";
import type { StoredService } from "../../services/read/service.ts";
import { CONDITION, conditionFor } from "../../services/records.ts";
import type { ServicesStatus } from "../../services/status.ts";
import { Writer } from "../../services/writer.ts";
import type { Load } from "./seat.ts";
import { Sidelines, type SidelineTools } from "./sidelines.ts";

const NO_POD: Problem = {
  id: "no-pod",
  message: "this node has none of its pods, which the Local policy or egress needs",
  fix: "Run buoy on the pods' nodes, or set externalTrafficPolicy to Cluster.",
};

const NOT_A_TUNNEL: Problem = {
  id: "unsupported",
  message: "it asks for DHCP, a DNS name or a VLAN, and in WireGuard mode the Secret gives each address and its link",
  fix: "Ask for the vip of a tunnel instead.",
};

/** The Services that ask for a tunnel's address. As in kube-vip's WireGuard mode, nothing is allocated. */
export class Tenants {
  readonly mirror: Mirror;
  readonly sidelines: Sidelines;
  readonly #writer: Writer;
  readonly #settings: ServiceSettings;
  #grants = new Map<StoredService, Grant>();
  #loads = new Map<Ip, Load>();

  constructor(tools: SidelineTools) {
    const { client, services: settings } = tools;
    const onChange = (): void => this.sidelines.soon();
    this.sidelines = new Sidelines(tools);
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
      const lack = service.wish || service.vlan ? NOT_A_TUNNEL : undefined;
      this.#grants.set(service, {
        addresses,
        problem: lack ?? problem ?? backendProblem(service, addresses, snapshot) ?? service.caveat,
      });
      for (const address of addresses) {
        const { ports = [], unfit } = this.#loads.get(address) ?? {};
        const nodes = service.isLocal || service.egress ? podNodes(service, address, snapshot) : [];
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

  /** After `review`, with the addresses that this node has. */
  follow(tunnels: readonly Tunnel[], vips: readonly Ip[], held: readonly Ip[]): void {
    if (!this.mirror.isComplete) return;
    const snapshot = this.mirror.snapshot();
    const granted = new Map(Array.from(this.#grants, ([{ uid }, { addresses }]) => [uid, addresses]));
    this.sidelines.review({ snapshot, tunnels, held, addressesOf: ({ uid }) => granted.get(uid) ?? [] });
    if (this.#settings.writesStatus)
      this.#write(snapshot.services, [...tunnels.map(({ vip }) => vip), ...vips], (address) => held.includes(address));
  }

  /** The holder writes for a Service that has an address, and any node for one that has none. */
  #write(services: readonly StoredService[], offered: readonly Ip[], holds: (address: Ip) => boolean): void {
    const writes = [...this.#grants].flatMap(([service, { addresses, problem }]) => {
      const [first] = addresses;
      const isAllowed = (): boolean => first === undefined || holds(first);
      // An address that no tunnel has may be all that a Service knows of its request.
      const shown = first ? addresses : service.ingress.filter((each) => !offered.includes(each));
      const ingress = sameAddresses(shown, service.ingress) ? undefined : shown;
      const condition = conditionEdit(service, CONDITION.ready, conditionFor(problem));
      return ingress || condition ? [{ service, edit: { ingress, condition }, isAllowed }] : [];
    });
    const unmarked = services.flatMap((service) => {
      const condition = !service.isOurs && !service.isOtherClass && conditionEdit(service, CONDITION.ready, undefined);
      return condition ? [{ service, edit: { condition }, isAllowed: () => true }] : [];
    });
    this.#writer.want([...writes, ...unmarked]);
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
    const all = [
      ...warnings,
      ...ofTunnels,
      ...this.sidelines.warnings,
      this.mirror.problem,
      this.#writer.problem,
    ].flatMap((each) => each ?? []);
    const { status: features } = this.sidelines.extras;
    return {
      placer: null,
      addresses,
      services,
      pools: [],
      members: [],
      drained: [],
      warnings: all,
      ...(features.length > 0 && { features }),
    };
  }

  async stop(): Promise<void> {
    this.#writer.want([]);
    await Promise.all([this.mirror.stop(), this.sidelines.extras.close()]);
  }
}
