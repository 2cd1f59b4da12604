// The features beside announcing. The code of each is loaded when something first asks for it.
import type { Ip } from "../../base/address.ts";
import { messageOf } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { ServiceSettings, Settings } from "../../config/settings.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import type { Demand, Problem } from "../../plan/services/types.ts";
import type { Card } from "../../proto/beacon.ts";
import type { StoredSnapshot } from "../mirror.ts";
import type { FeatureStatus } from "../status.ts";

/** Of each feature. Tenants can cause any number, and the placer's go onto its Lease. */
const MAX_WARNINGS = 8;

export interface ExtraTools {
  readonly settings: Settings;
  readonly services: ServiceSettings;
  readonly client: KubeClient;
  readonly netlink: Rtnetlink;
  readonly log: Log;
  /** Asks for another review. */
  onChange(): void;
}

export interface Scene {
  readonly snapshot: StoredSnapshot;
  readonly wanted: ReadonlyMap<Ip, Demand>;
  readonly card: Card;
  /** kube-vip has the placer's Lease. */
  readonly isCeded: boolean;
  /** Whether this node draws the address's packets. */
  holds(demand: Demand): boolean;
  routersOf(demand: Demand): readonly string[];
  /** In WireGuard mode: the packet mark that leads into each address's tunnel. */
  readonly marks?: ReadonlyMap<Ip, number>;
}

export interface Extra {
  readonly warnings: readonly Problem[];
  readonly status: readonly FeatureStatus[];
  review(scene: Scene): void;
  /** Undoes what it did. It never rejects. */
  close(): Promise<void>;
}

interface Entry {
  readonly name: string;
  isUsed(services: ServiceSettings, snapshot: StoredSnapshot): boolean;
  load(): Promise<new (tools: ExtraTools) => Extra>;
}

const ENTRIES: readonly Entry[] = [
  {
    name: "egress",
    isUsed: ({ egress }, { services }) =>
      egress.cleansKubeVip || services.some((each) => each.isOurs && (each.egress || each.egressNotes)),
    load: async () => (await import("./egress.ts")).Egress,
  },
  {
    name: "conntrack",
    isUsed: (_, { services }) => services.some(({ flushesConntrack }) => flushesConntrack),
    load: async () => (await import("./flush.ts")).Flush,
  },
  {
    name: "vlan",
    isUsed: ({ vlans }) => vlans !== undefined,
    load: async () => (await import("./vlan-links.ts")).VlanLinks,
  },
  {
    name: "mirror",
    isUsed: ({ mirrorTo }) => mirrorTo !== undefined,
    load: async () => (await import("./mirroring.ts")).Mirroring,
  },
];

/** A fault in one of them is a warning, and touches neither the others nor any address. */
export class Extras {
  /** As last reviewed. */
  scene: Scene | undefined;
  readonly #tools: ExtraTools;
  readonly #asked = new Set<string>();
  readonly #running = new Map<string, Extra>();
  readonly #faults = new Map<string, Problem>();
  #closing: Promise<unknown> | undefined;

  constructor(tools: ExtraTools) {
    this.#tools = tools;
  }

  get warnings(): Problem[] {
    const own = [...this.#running.values()].flatMap(({ warnings }) => warnings.slice(0, MAX_WARNINGS));
    return [...this.#faults.values(), ...own];
  }

  get status(): FeatureStatus[] {
    return [...this.#running.values()].flatMap(({ status }) => status);
  }

  /** Links and routes change with no word from the API, so this asks for a review. */
  keepHouse(): void {
    if (this.#running.size > 0) this.#tools.onChange();
  }

  review(scene: Scene): void {
    if (this.#closing) return;
    this.scene = scene;
    for (const entry of ENTRIES)
      if (!this.#asked.has(entry.name) && entry.isUsed(this.#tools.services, scene.snapshot)) this.#load(entry);
    for (const [name, extra] of this.#running) {
      try {
        extra.review(scene);
        this.#faults.delete(name);
      } catch (error) {
        this.#fail(name, error);
      }
    }
  }

  async close(): Promise<void> {
    this.#closing ??= Promise.all([...this.#running.values()].map((extra) => extra.close()));
    await this.#closing;
  }

  #load({ name, load }: Entry): void {
    this.#asked.add(name);
    load()
      .then((Feature) => {
        if (this.#closing) return;
        this.#running.set(name, new Feature(this.#tools));
        this.#tools.onChange();
      })
      .catch((error: unknown) => this.#fail(name, error));
  }

  #fail(name: string, error: unknown): void {
    const message = `${name} does not work on this node: ${messageOf(error)}`;
    this.#faults.set(name, { id: `${name}-failed`, message, fix: "If it lasts, restart buoy here and report it." });
  }
}
