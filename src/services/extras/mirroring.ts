import { LeasedTable, TABLE_LIFE_SECONDS } from "../../announce/leased-table.ts";
import { isKernelAtLeast } from "../../linux/kernel.ts";
import { openVlans } from "../../linux/vlans.ts";
import { tableSuffix } from "../../plan/services/guard.ts";
import { mirrorObjection, mirrorTable } from "../../plan/services/mirroring.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { FeatureStatus } from "../status.ts";
import type { Extra, ExtraTools, Scene } from "./extras.ts";

const LOOK_EVERY_MS = 1000;
const HAS_EGRESS_HOOK = isKernelAtLeast(5, 16);

/** Copies every frame of the Services' link to another. */
export class Mirroring implements Extra {
  readonly #tools: ExtraTools;
  readonly #kernel = openVlans();
  readonly #table: LeasedTable;
  #from = "";
  #objection: string | undefined;
  #lookedAt = Number.NEGATIVE_INFINITY;

  constructor(tools: ExtraTools) {
    this.#tools = tools;
    this.#table = new LeasedTable(`netdev buoy_mirror${tableSuffix(tools.services.lease.name)}`, () => {});
  }

  get warnings(): Problem[] {
    const { failure } = this.#table;
    const off = (why: string, fix: string): Problem[] => [
      { id: "mirror-off", message: `nothing is mirrored to ${this.#tools.services.mirrorTo}: ${why}`, fix },
    ];
    if (this.#objection) return off(this.#objection, "Give --mirror-interface a working link with a wire of its own.");
    if (failure) return off(failure, "Install nftables, and the kernel's module nft_dup_netdev.");
    const message = `only what ${this.#from} receives is mirrored, and not what it sends`;
    return HAS_EGRESS_HOOK ? [] : [{ id: "mirror-one-way", message, fix: "Use Linux 5.16 or later." }];
  }

  get status(): FeatureStatus[] {
    const what = `${this.#from} is copied to ${this.#tools.services.mirrorTo}`;
    return this.#from && !this.#objection && this.#table.isCurrent ? [{ feature: "mirror", service: null, what }] : [];
  }

  review({ card }: Scene): void {
    if (performance.now() - this.#lookedAt < LOOK_EVERY_MS) return;
    this.#lookedAt = performance.now();
    const { services, settings, netlink } = this.#tools;
    const [links, to] = [this.#kernel.links(), services.mirrorTo ?? ""];
    // A member that routes lists its links in no useful order.
    const route = services.scope.way === "link" ? undefined : netlink.defaultRoutes()[0];
    const found = (links.find(({ index }) => index === route?.link) ?? card.links[0])?.name;
    this.#from = services.link ?? settings.interface ?? found ?? this.#from;
    this.#objection = this.#from ? mirrorObjection(this.#from, to, links) : "the Services have no link yet";
    const [source, target] = [this.#from, to].map((name) => links.find((link) => link.name === name));
    const options = { lifeSeconds: TABLE_LIFE_SECONDS, bothWays: HAS_EGRESS_HOOK };
    this.#table.want(source && target && !this.#objection ? mirrorTable(source, target, options) : undefined);
  }

  async close(): Promise<void> {
    this.#kernel.close();
    await this.#table.close();
  }
}
