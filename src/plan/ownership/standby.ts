import type { Mac } from "../../base/address.ts";
import type { Hello } from "../../proto/hello.ts";
import { NEVER } from "./clock.ts";
import type { Context } from "./context.ts";
import { isFresh, type Lead, leadFrom, supersedes } from "./lead.ts";
import type { LeaseWish } from "./lease.ts";
import type { Member } from "./roster.ts";
import { type Grounds, Search } from "./search.ts";
import type { Time, Wait } from "./types.ts";

/** How long a node listens before it looks for the address: at start, and when its link returns. */
const LISTEN_MS = 150;
/** How long a failing API may hold up a claim that needs no Lease. */
const ACQUIRE_MS = 500;
/** How long an address found at start may stay while we learn whether it is still ours. */
const INHERIT_MS = 1800;

/** Grounds for a claim, waiting for the Lease. */
interface Acquiring {
  readonly grounds: Grounds;
  readonly since: Time;
}

export interface Origin {
  /** The address was on the link when the process started. */
  readonly inherited: boolean;
  readonly hasHeld: boolean;
  /** We held it, and know of nobody who has held it since. */
  readonly wasHolder: boolean;
}

/** The role of a node that does not hold the address. It ends when `run` returns grounds to claim. */
export class Standby {
  lead: Lead | undefined;
  readonly #context: Context;
  readonly #beganAt: Time;
  readonly #search: Search;
  readonly #hasHeld: boolean;
  #listenUntil: Time;
  /** The lead has said that it no longer holds. */
  #leadLeft = false;
  #inherited: boolean;
  #offered: Grounds | undefined;
  #acquiring: Acquiring | undefined;
  #wakingUntil: Time = NEVER;

  constructor(context: Context, from: Origin) {
    const { now } = context.clock;
    this.#context = context;
    this.#beganAt = now;
    this.#listenUntil = now + LISTEN_MS;
    this.#inherited = from.inherited;
    this.#hasHeld = from.hasHeld;
    this.#search = new Search(context, from.wasHolder);
  }

  get stance(): "standby" | "out" {
    const { link, stopping } = this.#context;
    return link.state === "up" && !stopping ? "standby" : "out";
  }

  get wait(): Wait {
    const { clock, link, stopping } = this.#context;
    if (stopping) return { code: "stopped" };
    if (link.state !== "up") return { code: "link" };
    if (this.#search.obstacle) return this.#search.obstacle;
    if (this.lead && !this.#leadLeft && !this.#search.unanswered)
      return { code: "following", node: this.lead.claim.node };
    if (clock.now >= this.#listenUntil) return { code: "searching" };
    return { code: this.#hasHeld && this.#listenUntil === this.#beganAt + LISTEN_MS ? "released" : "listening" };
  }

  /** Whether a holder is heard, by us or through a member. */
  get following(): boolean {
    return this.lead !== undefined && !this.#leadLeft && isFresh(this.lead, this.#context.clock.now);
  }

  /** The holder to speak of: heard lately, or still answering by its kernel. */
  get holder(): Lead | undefined {
    const { lead, wait } = this;
    const named = wait.code === "following" || wait.code === "holder-silent" ? wait.node : undefined;
    return lead?.holding && lead.claim.node === named ? lead : undefined;
  }

  /** Only what we heard ourselves, or hearsay would keep a dead holder alive. */
  get follows(): Hello["follows"] {
    const { lead } = this;
    if (!lead?.hello || !lead.holding || !this.following) return undefined;
    const { node, number, blind, preference } = lead.claim;
    return { node, number, blind, preference, mac: lead.mac, agoMs: this.#context.clock.since(lead.aliveAt) };
  }

  get leaseWish(): LeaseWish {
    if (this.#acquiring) return "hold";
    // A Lease that still names us is worth keeping while we may be about to hold again.
    const { code } = this.wait;
    return !this.#search.wasHolder && (code === "listening" || code === "searching") ? "leave" : "release";
  }

  /** Whether we should tell a holder that we cannot hear it. A node that is itself off the link has no say. */
  get unhearing(): boolean {
    const { lease } = this.#context;
    return lease?.deaf === true && lease.renewedUnheard && !this.cutOff;
  }

  get cutOff(): boolean {
    return this.#context.link.state !== "up" || this.#search.cutOff;
  }

  heard(member: Member): void {
    const context = this.#context;
    const { hello } = member;
    if (hello.tenure?.cutOff && context.contact.hasAnyBut(hello.node)) return;
    if (hello.stance === "claiming" && this.follows) context.sayHello();
    if (!hello.tenure && hello.node === this.lead?.claim.node && !this.#leadLeft) {
      this.#leadLeft = true;
      this.#search.vacated(Boolean(hello.released?.to));
    }
    const next = leadFrom(context, member);
    if (next) this.#follow(next);
    // A hand-over that waited in the queue while we did not run has been overtaken.
    if (hello.released?.to === context.config.node && hello.highestClaim >= context.highestClaim) {
      if (!this.following && context.clock.now >= this.#wakingUntil) {
        this.#offered = {
          cause: hello.released.cause,
          from: hello.node,
          blind: false,
          lease: "not-needed",
          handed: true,
        };
      }
    }
  }

  heardStranger(hello: Hello, mac: Mac): void {
    if (hello.stance === "holding") this.#search.otherCluster(hello.node, mac);
  }

  heardNeighbour(mac: Mac, announced: boolean): void {
    this.#search.heard(mac, announced);
  }

  stripped(): void {
    this.#inherited = false;
  }

  /** After our own pause, or a change of the link, what we had gathered is void. */
  interrupted(by: "paused" | "link"): void {
    const { clock, timing } = this.#context;
    this.#wakingUntil = clock.now + timing.suspectMs;
    this.#acquiring = undefined;
    this.#search.interrupt();
    if (by === "link") this.#listenUntil = clock.now + LISTEN_MS;
    this.#context.rollCall();
  }

  run(): Grounds | undefined {
    const { clock, link, stopping } = this.#context;
    const offered = this.#offered;
    this.#offered = undefined;
    const idle = stopping || link.state !== "up" || this.following;
    if (this.#inherited && (idle || this.#search.obstacle || clock.due(this.#beganAt + INHERIT_MS))) {
      this.#inherited = false;
      this.#context.emit({ kind: "withdraw", reset: true });
    }
    if (idle) {
      this.#acquiring = undefined;
      if (this.lead) clock.due(this.lead.aliveAt + this.lead.suspectMs);
      return undefined;
    }
    if (offered && !this.#acquiring) {
      if (!this.#context.leaseBound) return offered;
      this.#acquiring = { grounds: { ...offered, lease: "needed" }, since: clock.now };
    }
    if (!this.#acquiring && clock.due(this.#listenUntil)) {
      const grounds = this.#search.run(this.lead, this.#inherited);
      if (grounds?.lease === "not-needed") return grounds;
      if (grounds) this.#acquiring = { grounds, since: clock.now };
    }
    return this.#acquiring && this.#acquire(this.#acquiring);
  }

  #follow(next: Lead): void {
    const context = this.#context;
    const { lead } = this;
    // Hearsay of a holder that has told us itself that it left is out of date.
    if (
      lead &&
      this.#leadLeft &&
      !next.hello &&
      next.claim.node === lead.claim.node &&
      next.claim.number <= lead.claim.number
    )
      return;
    if (lead && !this.#leadLeft && !supersedes(next, lead, context.clock.now)) return;
    this.lead = next;
    this.#leadLeft = false;
    this.#search.alive(next);
    if (next.hello && next.holding) context.bystanders = next.hello.bystanders;
    if (next.holding && context.lease) context.lease.deaf = false;
  }

  #acquire({ grounds, since }: Acquiring): Grounds | undefined {
    const { clock, lease, config } = this.#context;
    if (!lease || lease.confirmed) return grounds;
    const lost = lease.taken && lease.holder !== grounds.from;
    if (!lost && grounds.lease === "tried" && (lease.failedAt > since || clock.due(since + ACQUIRE_MS))) {
      if (!this.#context.leaseBound) return grounds;
    }
    if (lost || clock.due(since + config.fenceSeconds * 1000)) this.#acquiring = undefined;
    else if (lease.failedAt > since) this.#search.obstacle = { code: "lease-needed" };
    return undefined;
  }
}
