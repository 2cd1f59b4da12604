import type { Mac } from "../../base/address.ts";
import { Clock, NEVER } from "./clock.ts";
import { Contact } from "./contact.ts";
import { Drains } from "./drains.ts";
import { Health } from "./health.ts";
import { Lease } from "./lease.ts";
import type { Rank } from "./rank.ts";
import { Roster } from "./roster.ts";
import { type Timing, timingFor } from "./timing.ts";
import type { Effect, LinkFacts, OwnershipConfig, Time } from "./types.ts";

/** What a node knows, whichever role it is in. */
export class Context {
  readonly config: OwnershipConfig;
  readonly timing: Timing;
  readonly clock: Clock;
  readonly drains = new Drains();
  readonly roster: Roster;
  readonly contact: Contact;
  readonly health: Health;
  readonly lease: Lease | undefined;
  link: LinkFacts;
  cluster: string | undefined;
  highestClaim = 0;
  stopping = false;
  /** MACs that answer for the address beside its holder: a leftover, a proxy, a duplicate. */
  bystanders: readonly Mac[] = [];
  /** The outcome of the last try of the VIP's port. */
  knock: "pending" | "accepted" | "refused" = "refused";
  effects: Effect[] = [];
  /** What the next hello owes. */
  owed: "nothing" | "hello" | "roll-call" = "roll-call";
  /** When each ARP or NDP frame of the last second went out. */
  #asked: Time[] = [];
  #overruledAt: Time = NEVER;
  #overruled = 0;

  constructor(config: OwnershipConfig, link: LinkFacts, now: Time) {
    this.config = config;
    this.timing = timingFor(config.deadAfterMs);
    this.clock = new Clock(now);
    this.link = link;
    this.roster = new Roster(this.clock, this.drains);
    this.contact = new Contact(this.clock, this.emit);
    this.contact.setGateway(link.gateway);
    this.health = new Health(this.clock, this.emit, config.checks);
    this.lease =
      config.lease &&
      new Lease(this.clock, this.emit, {
        ...config.lease,
        node: config.node,
        deadlineSeconds: config.fenceSeconds,
        isMember: (node) => this.roster.get(node) !== undefined,
      });
  }

  readonly emit = (effect: Effect): void => {
    if (effect.kind === "probe" || effect.kind === "ping" || effect.kind === "announce") {
      this.#asked = [...this.#asked.filter((at) => this.clock.since(at) < 1000), this.clock.now];
    }
    this.effects.push(effect);
  };

  get rank(): Rank {
    const { node, preference } = this.config;
    return { node, preference, well: this.health.well, drained: this.drains.has(node) };
  }

  get fit(): boolean {
    return this.health.well && !this.drains.has(this.config.node);
  }

  /** The Lease alone decides: by `--strict`, or because the members cannot hear each other. */
  get leaseBound(): boolean {
    const { lease } = this;
    if (!lease) return false;
    return (
      lease.options.strict || lease.deaf || (lease.record?.notes.unheard !== undefined && !this.roster.hearsAnyone())
    );
  }

  /** Extra wait before a claim, after recent ones were overruled: a one-way fault must not flap the address. */
  get penaltyMs(): number {
    return this.clock.since(this.#overruledAt) > 60_000 ? 0 : Math.min(500 * 2 ** this.#overruled, 8000);
  }

  overruled(): void {
    this.#overruled = this.penaltyMs === 0 ? 1 : this.#overruled + 1;
    this.#overruledAt = this.clock.now;
  }

  /** Whether at most `frames` ARP frames went out in the last second. Switches that inspect ARP allow 15. */
  arpAtMost(frames: number): boolean {
    return this.clock.due((this.#asked.at(-frames - 1) ?? NEVER) + 1000);
  }

  sayHello(): void {
    if (this.owed === "nothing") this.owed = "hello";
  }

  rollCall(): void {
    this.owed = "roll-call";
  }
}
