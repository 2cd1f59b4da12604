import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import type { Member } from "./roster.ts";
import type { HandOver, Time } from "./types.ts";

/** How long a preferred node must have been present and well, so that a flapping one is not given the address. */
const SETTLE_MS = 5000;
/** How long the chosen successor has to answer the roll call. */
const OFFER_MS = 100;
const RETRY_MS = 1000;

interface Offer {
  readonly code: HandOver;
  readonly accepts: (member: Member) => boolean;
  readonly since: Time;
}

/** A holder's planned moves. It lets go only once the successor has shown that it is running and hears us. */
export class Handover {
  readonly #context: Context;
  readonly #pinned: boolean;
  #offer: Offer | undefined;
  #failedAt: Time = NEVER;
  #askAt: Time = NEVER;

  constructor(context: Context, pinned: boolean) {
    this.#context = context;
    this.#pinned = pinned;
  }

  /** `to` is "" for the best successor. */
  request(to: string): void {
    if (this.#offer || to === this.#context.config.node) return;
    this.#begin("moved", (member) => (to === "" || member.hello.node === to) && this.#noWorse(member));
  }

  run(): { readonly code: HandOver; readonly to: string } | undefined {
    const context = this.#context;
    const { clock, config, roster, timing } = context;
    if (context.stopping && this.#offer?.code !== "stopping") this.#begin("stopping", () => true);
    if (!this.#offer && clock.now >= this.#failedAt + RETRY_MS) this.#consider();
    const offer = this.#offer;
    if (!offer) return undefined;
    const candidates = roster.standbys().filter(offer.accepts);
    const late = candidates.length === 0 || clock.due(offer.since + Math.max(OFFER_MS, timing.pauseMs));
    const ready = candidates
      .slice(0, late ? undefined : 1)
      .find(({ heardAt, hello }) => heardAt >= offer.since && hello.follows?.node === config.node);
    if (ready || (late && offer.code === "stopping")) return { code: offer.code, to: ready?.hello.node ?? "" };
    if (late) {
      this.#offer = undefined;
      this.#failedAt = clock.now;
    } else if (clock.due(this.#askAt)) {
      context.rollCall();
      this.#askAt = clock.now + timing.probeMs;
      clock.due(this.#askAt);
    }
    return undefined;
  }

  #consider(): void {
    const { config, drains, health, roster } = this.#context;
    const offerIfAny = (code: HandOver, accepts: Offer["accepts"]): void => {
      if (!this.#offer && roster.any((member) => member.hello.stance === "standby" && accepts(member)))
        this.#begin(code, accepts);
    };
    if (!health.well) offerIfAny("unwell", (member) => health.shouldGiveWayTo(member));
    if (drains.has(config.node))
      offerIfAny("drained", (member) => !drains.has(member.hello.node) && this.#noWorse(member));
    if (!this.#pinned) offerIfAny("preferred", (member) => this.#isPreferred(member));
  }

  #isPreferred({ hello, since }: Member): boolean {
    const { clock, config, drains } = this.#context;
    if (hello.preference <= config.preference || drains.has(hello.node)) return false;
    return clock.since(since) >= SETTLE_MS && (hello.well?.forMs ?? 0) >= SETTLE_MS;
  }

  #noWorse({ hello }: Member): boolean {
    return hello.well !== undefined || !this.#context.health.well;
  }

  #begin(code: HandOver, accepts: Offer["accepts"]): void {
    this.#offer = { code, accepts, since: this.#context.clock.now };
    this.#askAt = NEVER;
  }
}
