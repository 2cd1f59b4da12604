import type { Ip } from "../../base/address.ts";
import { subnet } from "../../base/range.ts";
import type { Tunnel } from "../../config/kube-vip/tunnels.ts";
import { demandsOf } from "../../plan/services/demands.ts";
import type { Problem, Service } from "../../plan/services/types.ts";
import { markOf } from "../../proto/gateway.ts";
import { Extras, type ExtraTools } from "../../services/extras/extras.ts";
import { RoutedMember } from "../../services/member.ts";
import type { StoredSnapshot } from "../../services/mirror.ts";
import type { ServicesOptions } from "../../services/options.ts";
import { flagPools } from "../../services/read/pools.ts";
import { WarningLog } from "../../services/warnings.ts";

/** Links and routes change with no word from the API. */
const REVIEW_MS = 2000;

export type SidelineTools = Omit<ExtraTools, "onChange"> & Pick<ServicesOptions, "labels" | "onPass">;

export interface Tenancy {
  readonly snapshot: StoredSnapshot;
  readonly tunnels: readonly Tunnel[];
  readonly held: readonly Ip[];
  addressesOf(service: Service): readonly Ip[];
}

/** What a node does beside announcing, for the tunnels' Services: egress, conntrack, mirroring, labels and metrics. */
export class Sidelines {
  readonly extras: Extras;
  readonly #tools: SidelineTools;
  readonly #log: WarningLog;
  #dueAt = 0;
  #held = "";

  constructor(tools: SidelineTools) {
    const { services } = tools;
    // Whatever is translated goes into the tunnel, where the cluster's own traffic would be lost.
    const fitted = { ...services, vlans: undefined, egress: { ...services.egress, sparesInternal: true } };
    this.#tools = tools;
    this.#log = new WarningLog(tools.log);
    this.extras = new Extras({ ...tools, services: fitted, onChange: () => this.soon() });
  }

  get warnings(): Problem[] {
    return [...this.extras.warnings, ...(this.#tools.labels?.warnings ?? [])];
  }

  soon(): void {
    this.#dueAt = 0;
  }

  review({ snapshot: stored, tunnels, held, addressesOf }: Tenancy): void {
    const { settings, netlink, onPass } = this.#tools;
    const beganAt = performance.now();
    if (beganAt < this.#dueAt && held.join() === this.#held) return;
    [this.#dueAt, this.#held] = [beganAt + REVIEW_MS, held.join()];
    // The Secret vouches for its addresses, as a pool does.
    const all = flagPools([{ name: "wireguard", ranges: tunnels.map(({ vip }) => subnet(vip)) }]);
    const snapshot = { ...stored, pools: { ...stored.pools, all } };
    const wanted = demandsOf(snapshot, addressesOf, new Set());
    const holds = (address: Ip): boolean => held.includes(address);
    const [route] = netlink.defaultRoutes();
    const uplink = route && netlink.link(route.link)?.name;
    const { nodeName: node, preference, vips } = settings;
    const { card } = new RoutedMember({ node, preference, vips }, netlink, uplink);
    this.extras.review({
      ...{ snapshot, wanted, card, isCeded: false, routersOf: () => [] },
      holds: ({ address }) => holds(address),
      marks: new Map(tunnels.map(({ vip, listenPort }) => [vip, markOf(listenPort)])),
    });
    const seconds = (performance.now() - beganAt) / 1000;
    onPass?.({ services: snapshot.services, wanted, holds, isPlacer: false, seconds });
    this.#log.tell(this.warnings);
  }
}
