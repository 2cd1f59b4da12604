import type { Ip } from "../../../base/address.ts";
import { type Beacon, type Holding, inFrames, type Order } from "../../../proto/beacon.ts";
import { NEVER } from "../../ownership/clock.ts";
import { STANDBY_HELLO_MS } from "../../ownership/timing.ts";
import type { Time } from "../../ownership/types.ts";
import type { Tenure } from "../types.ts";
import type { Context } from "./context.ts";
import type { SpeakerConfig } from "./types.ts";

/** Bounds what a flood of roll calls, or of requests for our list, can draw from us. */
const MIN_GAP_MS = { beacon: 4, list: 40 };
const ASK_AGAIN_MS = 50;
/** A member that we do not hear cannot ask for our list, so it is repeated: at this much for each of its frames. */
const RELIST_MS = 2000;
/** Orders are not acknowledged, so they are repeated. */
const ORDER_REPEATS_MS = [0, 30, 120];
/** A silent process on a live host: its neighbours' caches keep the traffic flowing meanwhile. */
const ANSWERING_GRACE = { atLeastMs: 1500, pastDeadAfterMs: 1300 };
/** The kernel removes an expired address up to 1.1 s late. */
const EXPIRY_SLACK_MS = 1300;

export function graceFor({ fenceSeconds, deadAfterMs }: SpeakerConfig): number {
  return fenceSeconds === undefined
    ? Math.max(ANSWERING_GRACE.atLeastMs, deadAfterMs + ANSWERING_GRACE.pastDeadAfterMs)
    : fenceSeconds * 1000 + EXPIRY_SLACK_MS;
}

/** What this node tells the others. At rest that is the same few frames a second, however many addresses it holds. */
export class Voice {
  group = "";
  readonly #context: Context;
  readonly #held = new Map<Ip, Holding>();
  readonly #news = new Map<Ip, Holding>();
  #orders: { readonly at: Time; readonly to: string; readonly entries: readonly Order[] }[] = [];
  #version = 0;
  #last: Beacon | undefined;
  #saidAt: Time = NEVER;
  #listedAt: Time = NEVER;
  #relistAt: Time = NEVER;
  #owes = { beacon: false, list: false };

  constructor(context: Context) {
    this.#context = context;
  }

  owe(what: "beacon" | "list"): void {
    this.#owes[what] = true;
  }

  tell(entry: Holding): void {
    if (entry.state === "held" || entry.state === "blocked") this.#held.set(entry.address, entry);
    else this.#held.delete(entry.address);
    this.#news.set(entry.address, entry);
  }

  order(orders: ReadonlyMap<Ip, Tenure>): void {
    const { now } = this.#context.clock;
    for (const to of new Set(Array.from(orders.values(), ({ holder }) => holder))) {
      const mine = [...orders].flatMap(([address, { holder, claim, pinned }]) =>
        holder === to ? { address, claim, pinned } : [],
      );
      for (const entries of inFrames(mine, to))
        for (const afterMs of ORDER_REPEATS_MS) this.#orders.push({ at: now + afterMs, to, entries });
    }
  }

  run(): void {
    const { clock, emit, card } = this.#context;
    // One beacon says that it is out.
    if (card.stage === "out" && (this.#last?.card.stage ?? "out") === "out") return;
    // A peer reads lists only from a process whose beacon it has.
    if (this.#last === undefined) this.#beacon();
    if (this.#news.size > 0) this.#list(this.#news.values(), false);
    this.#news.clear();
    if (this.#held.size === 0) this.#relistAt = clock.now + RELIST_MS;
    else if (clock.dueSoon(this.#relistAt)) this.owe("list");
    if (this.#owes.list && clock.due(this.#listedAt + MIN_GAP_MS.list)) {
      this.#relistAt = clock.now + RELIST_MS * this.#list(this.#held.values(), true);
      this.#owes.list = false;
      this.#listedAt = clock.now;
    }
    this.#orders = this.#orders.filter(({ at, to, entries }) => {
      if (clock.due(at)) emit({ kind: "frame", frame: { kind: "orders", ...this.#header(), to, entries } });
      return at > clock.now;
    });
    this.#beacon();
  }

  #header(): Pick<Beacon, "group" | "node" | "boot" | "version"> {
    const { node, boot } = this.#context.config;
    return { group: this.group, node, boot, version: this.#version };
  }

  /** Returns how many frames it took. */
  #list(all: Iterable<Holding>, isWhole: boolean): number {
    const frames = inFrames(all);
    for (const [index, entries] of frames.entries()) {
      this.#version++;
      const [opens, closes] = [isWhole && index === 0, isWhole && index === frames.length - 1];
      this.#context.emit({ kind: "frame", frame: { kind: "holdings", ...this.#header(), opens, closes, entries } });
    }
    return frames.length;
  }

  #beacon(): void {
    const context = this.#context;
    const { clock, card, host, config, timing, drains, rollCall } = context;
    const last = this.#last;
    const intervalMs = this.#held.size > 0 ? timing.helloMs : STANDBY_HELLO_MS;
    const unknown = context.living().filter((peer) => !peer.isKnown && clock.due(peer.askedAt + ASK_AGAIN_MS));
    // Following news at once shows a peer that it has missed some.
    const hasNews = last?.card !== card || last.drains !== drains.records || last.version !== this.#version;
    const isUrgent = hasNews || rollCall || this.#owes.beacon || unknown.length > 0;
    const isFinal = card.stage === "out" && hasNews;
    if (!isFinal && !clock.due(this.#saidAt + (isUrgent ? MIN_GAP_MS.beacon : intervalMs))) return;

    for (const peer of unknown) peer.askedAt = clock.now;
    this.#last = {
      kind: "beacon",
      ...this.#header(),
      card,
      intervalMs,
      graceMs: graceFor(config),
      address: host.meeting?.address,
      rollCall,
      asks: unknown.map(({ beacon }) => beacon.node),
      drains: drains.records,
    };
    context.emit({ kind: "frame", frame: this.#last });
    context.rollCall = this.#owes.beacon = false;
    this.#saidAt = clock.now;
    clock.due(clock.now + (unknown.length > 0 ? Math.min(ASK_AGAIN_MS, intervalMs) : intervalMs));
  }
}
