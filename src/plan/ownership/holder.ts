import type { Mac } from "../../base/address.ts";
import { MAX_U48 } from "../../proto/fields.ts";
import type { Claim, Hello, Tenure } from "../../proto/hello.ts";
import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import { Fence } from "./fence.ts";
import { Guard } from "./guard.ts";
import { Handover } from "./handover.ts";
import { leadFrom } from "./lead.ts";
import type { LeaseWish } from "./lease.ts";
import { beats, claimOf } from "./rank.ts";
import type { Member } from "./roster.ts";
import type { Grounds } from "./search.ts";
import { MEMBER_TIMEOUT_MS, STANDBY_HELLO_MS } from "./timing.ts";
import type { Loss, Time } from "./types.ts";

/** A rival that goes on holding for this long against our better claim does not hear us. */
const UNHEARD_MS = 1000;
/** How long the node's own address may be away, as when a network manager reapplies its settings. */
const READDRESS_MS = 500;
/** With no word from a standby for this long we ask; with no answer either, we are alone. */
const LONELY = { askMs: STANDBY_HELLO_MS + 150, everyMs: 150, aloneMs: STANDBY_HELLO_MS + 550 };
/** How long our server may fail before we let electors that we cannot hear have the Lease. */
const UNFIT_MS = 4000;

/** The role of a node that claims the address and then holds it. It ends when `run` returns a loss. */
export class Holder {
  /** False while the claim is by hello only. */
  holding: boolean;
  since: Time;
  readonly #context: Context;
  readonly #grounds: Grounds;
  readonly #number: number;
  readonly #fence: Fence;
  readonly #guard: Guard;
  readonly #handover: Handover;
  #blind: boolean;
  #loss: Loss | undefined;
  #rival: { readonly node: string; readonly since: Time; at: Time } | undefined;
  #unaddressedAt: Time | undefined;
  #askAt: Time = NEVER;
  #asks = 0;
  #wokeAt: Time = NEVER;
  #notedAt: Time = NEVER;

  constructor(context: Context, grounds: Grounds) {
    this.#context = context;
    this.#grounds = grounds;
    this.#blind = grounds.blind;
    this.#number = Math.min(context.highestClaim + 1, MAX_U48);
    this.holding = grounds.handed === true;
    this.since = context.clock.now;
    context.highestClaim = this.#number;
    if (grounds.leftover) context.bystanders = [grounds.leftover];
    context.lease?.countFrom(this.since);
    this.#fence = new Fence(context);
    this.#guard = new Guard(context);
    this.#handover = new Handover(context, grounds.cause === "moved");
  }

  get stance(): "claiming" | "holding" {
    return this.holding ? "holding" : "claiming";
  }

  get claim(): Claim {
    const { node, preference } = this.#context.config;
    return { node, preference, number: this.#number, blind: this.#blind };
  }

  get tenure(): Tenure {
    const { clock, config, lease } = this.#context;
    const { cause, from } = this.#grounds;
    return {
      number: this.#number,
      blind: this.#blind,
      pinned: cause === "moved",
      cutOff: this.#cutOff,
      confirmed: lease?.confirmed === true,
      forMs: clock.since(this.since),
      fenceSeconds: config.fenceSeconds,
      cause,
      from,
    };
  }

  /** The members that we used to hear are gone, and nobody else answers. */
  get alone(): boolean {
    const { clock, contact } = this.#context;
    return contact.hasMembers && this.#asks > 2 && clock.due(contact.at + LONELY.aloneMs);
  }

  get leaseWish(): LeaseWish {
    const context = this.#context;
    if (!this.holding) return "leave";
    // Renewing over another link would make the members' choice give way to us.
    if (this.#cutOff && !context.leaseBound) return "release";
    // kube-vip takes an expired Lease, and we then yield. If nobody does, nothing is lost.
    return this.#ill && !context.leaseBound && !context.roster.hearsAnyone() ? "leave" : "hold";
  }

  get #cutOff(): boolean {
    return this.#context.contact.hasGateway && this.alone;
  }

  get #ill(): boolean {
    const { clock, health } = this.#context;
    return health.everWell && !health.well && clock.since(health.since) > UNFIT_MS;
  }

  heard(member: Member, before: Member | undefined): void {
    const context = this.#context;
    const { hello } = member;
    if (hello.follows?.node === context.config.node) this.#blind = false;
    if (hello.move) this.move(hello.move);
    const claim = claimOf(hello);
    if (claim) {
      if (!hello.tenure?.cutOff || (this.#blind && !this.holding)) this.#contest(claim, member, before);
      return;
    }
    // Its side of a split, or its clients, may still send to it.
    const returned = member.since === member.heardAt || before?.hello.stance === "holding";
    if (returned || (hello.released && !before?.hello.released)) this.#guard.announce();
    const hearsay = leadFrom(context, member)?.claim;
    if (!hearsay) return;
    const direct = context.roster.get(hearsay.node);
    const unheard = !direct || context.clock.since(direct.heardAt) > MEMBER_TIMEOUT_MS;
    const outdated =
      direct !== undefined && !direct.hello.tenure && direct.hello.highestClaim >= hearsay.number && !unheard;
    if (this.holding ? unheard && beats(hearsay, this.claim) : !outdated)
      this.#loss = { code: "later-claim", node: hearsay.node };
  }

  /** Between clusters the longer tenure wins. The margins overlap, so that at least one side always yields. */
  heardStranger({ stance, tenure, node }: Hello, mac: Mac): void {
    if (stance !== "holding" || !tenure) return;
    const { clock, link } = this.#context;
    const marginMs = link.mac < mac ? 1000 : -2000;
    if (!this.holding || tenure.forMs - clock.since(this.since) > marginMs)
      this.#loss = { code: "other-cluster", node };
  }

  heardNeighbour(mac: Mac, announced: boolean): void {
    if (this.holding) this.#guard.heard(mac, announced);
  }

  move({ claim, to }: NonNullable<Hello["move"]>): void {
    if (this.holding && claim === this.#number) this.#handover.request(to);
  }

  stripped(): void {
    this.#fence.missing();
  }

  /** After our own pause, a successor's hello gets the time to arrive before we tell neighbours again. */
  interrupted(by: "paused" | "link"): void {
    const paused = by === "paused";
    if (paused) this.#wokeAt = this.#context.clock.now;
    this.#asks = 0;
    this.#context.rollCall();
    this.#guard.announce(paused ? this.#context.timing.suspectMs : 0);
  }

  run(): Loss | undefined {
    const context = this.#context;
    const loss = this.#loss ?? this.#forcedLoss();
    if (loss) return loss;
    if (!this.holding) {
      if (context.stopping) return { code: "stopping", to: "" };
      if (!context.clock.due(this.since + context.timing.probeMs)) return undefined;
      this.holding = true;
      this.since = context.clock.now;
      context.sayHello();
    }
    const planned = this.#handover.run() ?? this.#abdication();
    if (planned) return planned;
    if (context.lease?.confirmed) this.#blind = false;
    if (this.#unaddressedAt !== undefined) return undefined;
    if (this.#fence.run()) this.#guard.announce();
    this.#keepContact();
    if (this.#fence.present) this.#guard.run(this.alone);
    return undefined;
  }

  #contest(claim: Claim, member: Member, before: Member | undefined): void {
    const context = this.#context;
    const { clock, timing } = context;
    const rivalHolds = member.hello.stance === "holding";
    if (this.#blind && before && wasPaused(before, member)) this.#blind = false;
    // A claimant stands back from any holder, and a holder from no claimant.
    if (rivalHolds === this.holding ? beats(claim, this.claim) : rivalHolds) {
      this.#loss = { code: "later-claim", node: claim.node };
    } else if (!rivalHolds) {
      context.sayHello();
    } else if (this.#rival?.node !== claim.node || clock.since(this.#rival.at) > UNHEARD_MS) {
      this.#rival = { node: claim.node, since: clock.now, at: clock.now };
      context.sayHello();
      this.#guard.announce();
    } else if (clock.since(this.#rival.since) > Math.max(UNHEARD_MS, 3 * timing.helloMs)) {
      this.#loss = { code: "unheard", node: claim.node };
    } else {
      this.#rival.at = clock.now;
    }
  }

  #forcedLoss(): Loss | undefined {
    const context = this.#context;
    const { lease } = context;
    // While we did not run, only our kernel's answers kept a successor waiting.
    const unguarded = this.#wokeAt === context.clock.now && !this.#fence.present;
    if (unguarded || this.#fence.expired) return { code: "fence-expired" };
    if (this.#linkLost()) return { code: "link-lost", to: context.roster.standbys()[0]?.hello.node ?? "" };
    if (lease?.renewedUnheard) return { code: "lease-taken", node: lease.holder };
    if (context.leaseBound && !lease?.confirmed) return { code: "lease-unrenewed" };
    const rival = this.#guard.takeRival();
    if (rival && !lease?.confirmed) return { code: "duplicate", mac: rival };
    if (lease && lease.notedAt > this.#notedAt) {
      // The standby that cannot hear us may have claimed before it saw us renew.
      this.#notedAt = lease.notedAt;
      if (lease.record?.notes.unheard) this.#guard.announce();
    }
    return undefined;
  }

  #linkLost(): boolean {
    const { clock, link, emit } = this.#context;
    if (link.state !== "no-address") {
      this.#unaddressedAt = undefined;
      return link.state !== "up";
    }
    if (this.#unaddressedAt === undefined) {
      // Alone on the link, the VIP would be taken for the node's address.
      this.#unaddressedAt = clock.now;
      emit({ kind: "withdraw", reset: false });
      this.#fence.missing();
    }
    return clock.due(this.#unaddressedAt + READDRESS_MS);
  }

  /** With no member to hand over to, an unfit holder releases the Lease to a fit one that cannot hear it. */
  #abdication(): Loss | undefined {
    const { config, drains, health, lease, roster } = this.#context;
    if (!lease?.record?.notes.unheard?.fit || lease.record.notes.unheard.node === config.node || roster.hearsAnyone())
      return undefined;
    if (this.#ill && lease.notedAt > health.since + UNFIT_MS) return { code: "unwell", to: "" };
    return drains.has(config.node) && lease.notedAt > this.since ? { code: "drained", to: "" } : undefined;
  }

  #keepContact(): void {
    const context = this.#context;
    const { clock, contact } = context;
    if (!contact.hasMembers || !clock.due(contact.at + LONELY.askMs)) {
      this.#asks = 0;
    } else if (clock.due(this.#askAt)) {
      context.rollCall();
      contact.ping(this.#asks++);
      this.#askAt = clock.now + (this.#asks > 3 ? 1000 : LONELY.everyMs);
    }
  }
}

/** A holder that was cut off went on sending; one that was paused did not, so its silence was real. */
function wasPaused(before: Member, after: Member): boolean {
  if (before.hello.boot !== after.hello.boot || before.hello.stance !== "holding") return false;
  const expected = (after.heardAt - before.heardAt) / before.hello.intervalMs;
  return expected >= 2 && after.hello.sequence - before.hello.sequence < expected / 2;
}
