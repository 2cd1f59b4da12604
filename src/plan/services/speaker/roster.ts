import type { Mac } from "../../../base/address.ts";
import type { Beacon, Card, ServiceFrame } from "../../../proto/beacon.ts";
import { NEVER } from "../../ownership/clock.ts";
import type { Time } from "../../ownership/types.ts";
import type { Claims } from "./claims.ts";
import type { Context } from "./context.ts";
import type { Herald } from "./herald.ts";
import { Peer } from "./peer.ts";
import type { Voice } from "./voice.ts";
import type { Watch } from "./watch.ts";

/** Past this, the dead are forgotten, and then newcomers are ignored. */
const MAX_PEERS = 512;
/** By then a member that died would be off the placer's roll. */
const UNHEARD_SLACK_MS = 4000;

const isSame = <T>(a: T, b: T): boolean => JSON.stringify(a) === JSON.stringify(b);

interface Parts {
  readonly context: Context;
  readonly claims: Claims;
  readonly voice: Voice;
  readonly herald: Herald;
  readonly watch: Watch;
}

/** Keeps the list of members up to date, from their frames and from the placer's roll. */
export class Roster {
  /** Members that renew their Leases and that this node does not hear. */
  unheard: readonly Card[] = [];
  readonly #parts: Parts;
  /** What bears on every address, as it was last seen. No card stands for other news. */
  readonly #standing: { card?: Card; drains?: unknown } = {};

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  onFrame(frame: ServiceFrame, mac: Mac): void {
    const { context, claims, voice, watch } = this.#parts;
    if (frame.group !== voice.group || frame.node === context.config.node) return;
    if (frame.kind === "beacon") this.#onBeacon(frame, mac);
    const peer = context.peers.get(frame.node);
    if (!peer?.isAlive || peer.beacon.boot !== frame.boot) return;
    peer.heardAt = context.clock.now;
    watch.heard(peer);
    if (frame.kind === "holdings") for (const entry of peer.read(frame)) claims.heard(frame.node, entry);
    if (frame.kind === "orders")
      for (const entry of frame.entries) claims.given(entry.address, { ...entry, holder: frame.to }, "moved");
    if (peer.beacon.card.stage === "out") peer.bury(context.clock.now);
  }

  onRoll(living: readonly Card[], listeningSince: Time): void {
    const { context } = this.#parts;
    const { clock, peers, config } = context;
    const unheard = living.filter(({ node, stage }) => {
      // The first roll after an outage of the API may be from before it, and name a member that has died since.
      const isDoubtful = !context.card.fresh && peers.has(node) && !this.unheard.some((each) => each.node === node);
      if (isDoubtful) return false;
      const silentMs = clock.since(Math.max(peers.get(node)?.heardAt ?? NEVER, listeningSince));
      return node !== config.node && stage === "ready" && silentMs > config.leaseSeconds * 1000 + UNHEARD_SLACK_MS;
    });
    if (!isSame([living, unheard], [context.roll, this.unheard])) this.#standing.card = undefined;
    context.roll = living;
    this.unheard = unheard;
  }

  /** Whether anything that bears on every address has changed since the last call. */
  hasChanged(): boolean {
    const { context, watch } = this.#parts;
    const seen = this.#standing;
    let hasChanged = seen.card !== context.card || seen.drains !== context.drains.records;
    seen.card = context.card;
    seen.drains = context.drains.records;
    for (const peer of context.peers.values()) {
      const standing = 4 * Number(peer.isAlive) + 2 * Number(peer.isKnown) + Number(watch.isSilent(peer));
      hasChanged ||= standing !== peer.standing;
      peer.standing = standing;
    }
    return hasChanged;
  }

  #onBeacon(beacon: Beacon, mac: Mac): void {
    const { context, claims, voice, herald, watch } = this.#parts;
    const { peers, clock, drains, config } = context;
    const peer = peers.get(beacon.node);
    const isSameRun = peer?.beacon.boot === beacon.boot;
    if (beacon.rollCall || !peer?.isAlive) voice.owe("beacon");
    if (beacon.asks.includes(config.node)) voice.owe("list");
    drains.merge(beacon.drains);
    if (peer?.isAlive && isSameRun) {
      const isNews = !isSame(peer.beacon.card, beacon.card);
      if (isNews) this.#standing.card = undefined;
      peer.beacon = isNews ? beacon : { ...beacon, card: peer.beacon.card };
      peer.mac = mac;
      return;
    }
    if (peers.size >= MAX_PEERS) for (const [node, { isAlive }] of peers) if (!isAlive) peers.delete(node);
    if (!peer && peers.size >= MAX_PEERS) return;
    if (peer && !isSameRun) claims.restarted(beacon.node);
    // The link was split, and the neighbours on its side may have heard of other holders.
    if (isSameRun && beacon.card.stage === "ready") herald.repeatAll();
    peer?.bury(clock.now);
    if (peer) watch.forget(peer);
    peers.set(beacon.node, new Peer(beacon, mac, clock.now, context.listers));
    this.#standing.card = undefined;
  }
}
