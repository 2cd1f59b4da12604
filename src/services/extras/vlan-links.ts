import { createHash } from "node:crypto";
import { messageOf } from "../../base/errors.ts";
import { ipFromNumber, prefixOf } from "../../base/range.ts";
import type { AllowedVlan, Vlan } from "../../config/values/vlans.ts";
import { openHostRoutes } from "../../linux/host-routes.ts";
import { openVlans } from "../../linux/vlans.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { StackedLink } from "../../proto/rtnetlink-vlan.ts";
import type { FeatureStatus } from "../status.ts";
import type { Extra, ExtraTools, Scene } from "./extras.ts";

/** Removing a link holds up the process for tens of milliseconds, and a tenant can ask for that again and again. */
const LOOK_EVERY_MS = 1000;

/** Makes the allowed VLAN links that Services ask for. Every member has them, so a failover waits for nothing. */
export class VlanLinks implements Extra {
  warnings: Problem[] = [];
  status: FeatureStatus[] = [];
  readonly #tools: ExtraTools;
  readonly #kernel = openVlans();
  readonly #routes = openHostRoutes();
  /** Tells this daemon's links from those of one for another class. */
  readonly #maker: number;
  readonly #allowed: readonly AllowedVlan[];
  #lookedAt = Number.NEGATIVE_INFINITY;

  constructor(tools: ExtraTools) {
    this.#tools = tools;
    this.#allowed = tools.services.vlans ?? [];
    this.#maker = createHash("sha256").update(tools.services.lease.name).digest().readUInt16BE();
  }

  review({ snapshot, isCeded }: Scene): void {
    if (performance.now() - this.#lookedAt < LOOK_EVERY_MS) return;
    this.#lookedAt = performance.now();
    // kube-vip makes and removes the same links while it serves.
    const asked = new Set(isCeded ? [] : snapshot.services.map(({ vlan }) => vlan));
    const wanted = this.#allowed.filter(({ name }) => asked.has(name));
    const links = this.#kernel.links();
    [this.warnings, this.status] = [[], []];
    this.#prune(links, new Set(wanted.map(({ name }) => name)));
    for (const vlan of new Map(wanted.map((each) => [each.name, each])).values())
      this.#attempt(() => this.#provide(vlan, links));
  }

  async close(): Promise<void> {
    this.warnings = [];
    this.#attempt(() => this.#prune(this.#kernel.links(), new Set()));
    for (const { message } of this.warnings) this.#tools.log("warn", message, { fix: "Run buoy clean." });
    this.#kernel.close();
    this.#routes.close();
  }

  #prune(links: readonly StackedLink[], kept: ReadonlySet<string>): void {
    for (const link of links.filter(({ maker, name }) => maker === this.#maker && !kept.has(name)))
      this.#attempt(() => {
        this.#kernel.remove(link);
        this.#tools.log("info", `removed the VLAN link ${link.name}`);
      });
  }

  /** A link of that name that somebody else made is used as it is. */
  #provide({ name, parent, tag }: Vlan, links: readonly StackedLink[]): void {
    let link = links.find((each) => each.name === name);
    if (!link) {
      const below = links.find((each) => each.name === parent);
      if (!below) throw new Error(`cannot make the VLAN link ${name}: this node has no link ${parent}`);
      this.#kernel.add(name, below.index, tag, this.#maker);
      this.#tools.log("info", `made the VLAN link ${name}`);
      link = this.#kernel.links().find((each) => each.name === name);
    }
    const isOurs = link?.maker === this.#maker;
    this.status.push({ feature: "vlan", service: null, what: `${name} ${isOurs ? "is buoy's" : "was there already"}` });
    if (!link || !isOurs) return;
    if (!link.up) this.#kernel.raise(link);
    for (const { subnet } of this.#allowed.filter((each) => each.name === name))
      if (subnet) this.#routes.add(link.index, ipFromNumber(subnet.first, subnet.family), prefixOf(subnet));
  }

  #attempt(work: () => void): void {
    try {
      work();
    } catch (error) {
      const fix = "See that the parent link is there and up, and that the kernel has the module 8021q.";
      this.warnings.push({ id: "vlan-refused", message: messageOf(error), fix });
    }
  }
}
