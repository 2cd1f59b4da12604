import type { Ip, Mac } from "../../../base/address.ts";
import { NEVER } from "../../ownership/clock.ts";
import { intervalOf } from "../../ownership/timing.ts";
import type { Time } from "../../ownership/types.ts";
import type { Context } from "./context.ts";
import type { Peer } from "./peer.ts";

const PINGS = 6;
/** Third parties are asked before the first ping, and again before this one. */
const SECOND_ASK = 3;
/** How long to wait for a third party; routers answer ARP from a slow processor. */
const PATIENCE = { asks: 4, gapMs: 80 };
/** Every member asks, and a switch with ARP inspection counts all the answers against the one port. */
const HOST_ALIVE_GAP = { perMemberMs: 125, atLeastMs: 200 };
/** Of a silent peer's own addresses, before it is given up. */
const LAST_PROBES = 3;
const CUT_OFF_GAP_MS = 1000;
const GATEWAY_PING_MS = 5000;

/** One burst of pings to a silent peer's host. It counts pings, never time, so our own pause is no evidence. */
interface Inquiry {
  readonly beganAt: Time;
  nextAt: Time;
  pings: number;
  secondAskAt: Time | undefined;
  /** Bursts in this silence that its host has answered. */
  readonly answered: number;
}

/** Finds out whether a silent peer is dead, or whether it is we who are cut off. */
export class Watch {
  /** Nothing answers: neither the peers nor the third parties that used to. */
  cutOff = false;
  readonly #context: Context;
  readonly #inquiries = new Map<Peer, Inquiry>();
  readonly #lastProbes = new Map<Peer, { sent: number; nextAt: Time; isAnswered: boolean }>();
  #contactAt: Time = NEVER;
  #gateway: { readonly address: Ip; readonly mac: Mac; readonly heardAt: Time } | undefined;
  #gatewayPingAt: Time = NEVER;
  #askedAt: Time = NEVER;

  constructor(context: Context) {
    this.#context = context;
  }

  /** Whether it has missed its beacons for long enough that it should not be waited for. */
  isSilent(peer: Peer): boolean {
    return (this.#inquiries.get(peer)?.answered ?? 0) > 1;
  }

  heard(peer: Peer): void {
    this.forget(peer);
    this.#contact();
  }

  forget(peer: Peer): void {
    this.#inquiries.delete(peer);
    this.#lastProbes.delete(peer);
  }

  answered(address: Ip, mac: Mac): void {
    const { clock, host } = this.#context;
    if (address === host.gateway) {
      this.#gateway = { address, mac, heardAt: clock.now };
      this.#contact();
    }
    for (const [peer, probes] of this.#lastProbes) probes.isAnswered ||= peer.mac === mac && peer.holdings.has(address);
    for (const [peer, { pings, answered }] of this.#inquiries) {
      if (peer.mac !== mac || peer.beacon.address !== address) continue;
      this.#contact();
      const sharedMs = Math.min(HOST_ALIVE_GAP.perMemberMs * this.#context.living().length, peer.beacon.graceMs / 2.5);
      if (pings > 0)
        this.#inquiries.set(peer, this.#inquiry(Math.max(HOST_ALIVE_GAP.atLeastMs, sharedMs), answered + 1));
    }
  }

  reset(): void {
    this.#inquiries.clear();
    this.#lastProbes.clear();
    this.cutOff = false;
  }

  /** Gives up the peers that are found dead. */
  run(): void {
    const { peers, clock, timing } = this.#context;
    const dead: Peer[] = [];
    for (const peer of peers.values()) {
      if (!peer.isAlive) continue;
      const intervalMs = intervalOf(peer.beacon);
      // One that holds nothing says little, and nothing waits on its death.
      const patienceMs = intervalMs <= timing.helloMs ? timing.suspectMs : 2.4 * intervalMs;
      if (clock.due(peer.heardAt + patienceMs) && this.#isDead(peer)) dead.push(peer);
    }
    for (const peer of dead) {
      // One that still answers for its addresses is like one that was never heard: they are the placer's to move.
      peer.bury(this.#lastProbes.get(peer)?.isAnswered ? NEVER : clock.now);
      this.forget(peer);
    }
    if (clock.dueSoon(this.#gatewayPingAt)) this.#pingGateway();
  }

  #inquiry(afterMs: number, answered = 0): Inquiry {
    const { now } = this.#context.clock;
    return { beganAt: now, nextAt: now + afterMs, pings: 0, secondAskAt: undefined, answered };
  }

  #isDead(peer: Peer): boolean {
    const context = this.#context;
    const { clock, timing } = context;
    const inquiry = this.#inquiries.get(peer) ?? this.#inquiry(0);
    this.#inquiries.set(peer, inquiry);
    // Its host lives, so its neighbours' caches, or its kernel, still serve its addresses for a while.
    peer.mayLinger = inquiry.answered > 2 && clock.due(peer.heardAt + peer.beacon.graceMs);
    if (peer.mayLinger) return this.#hasProbedLast(peer);
    if (!clock.due(inquiry.nextAt)) return false;

    let gapMs = timing.probeMs;
    if (inquiry.pings < PINGS) {
      if (inquiry.pings === SECOND_ASK) inquiry.secondAskAt = clock.now;
      if (inquiry.pings === SECOND_ASK || inquiry.pings === 1) this.#askThirdParties(peer);
    } else if (this.#contactAt >= (inquiry.secondAskAt ?? clock.now) || !this.#hasThirdParty(peer)) {
      return true;
    } else if (inquiry.pings < PINGS + PATIENCE.asks) {
      this.#askThirdParties(peer);
      gapMs = Math.max(gapMs, PATIENCE.gapMs);
    } else {
      this.cutOff = true;
      this.#askThirdParties(peer);
      gapMs = CUT_OFF_GAP_MS;
    }
    if (peer.beacon.address) context.emit({ kind: "ping", address: peer.beacon.address, to: peer.mac });
    inquiry.pings++;
    inquiry.nextAt = clock.now + gapMs;
    clock.due(inquiry.nextAt);
    return false;
  }

  /** It may be only its beacons that are filtered. */
  #hasProbedLast(peer: Peer): boolean {
    const { clock, timing, emit } = this.#context;
    const probes = this.#lastProbes.get(peer) ?? { sent: 0, nextAt: NEVER, isAnswered: false };
    this.#lastProbes.set(peer, probes);
    if (!probes.isAnswered && !clock.due(probes.nextAt)) return false;
    const held = [...peer.holdings.values()].filter(({ state }) => state === "held");
    const address = held[probes.sent % held.length]?.address;
    if (probes.isAnswered || probes.sent === LAST_PROBES || !address) return true;
    emit({ kind: "ping", address, to: peer.mac });
    probes.sent++;
    probes.nextAt = clock.now + timing.probeMs;
    return clock.due(probes.nextAt);
  }

  /** Pings that went out while we may have been off the link prove nothing, so those bursts start again. */
  #contact(): void {
    const { now } = this.#context.clock;
    for (const [peer, { beganAt, secondAskAt, answered }] of this.#inquiries)
      if (secondAskAt !== undefined && this.#contactAt < beganAt) this.#inquiries.set(peer, this.#inquiry(0, answered));
    this.#contactAt = now;
    this.cutOff = false;
  }

  #hasThirdParty(suspect: Peer): boolean {
    const { peers, host } = this.#context;
    const gateway = this.#gateway;
    // A gateway is forgotten only by staying silent while others are heard.
    if (gateway && gateway.address === host.gateway && this.#contactAt - gateway.heardAt < 3.2 * GATEWAY_PING_MS)
      return true;
    return [...peers.values()].some((peer) => peer !== suspect && peer.isAlive);
  }

  /** A roll call costs no ARP, so the gateway is spared the first ask while some member is still heard. */
  #askThirdParties(suspect: Peer): void {
    const context = this.#context;
    if (context.clock.since(this.#askedAt) < context.timing.probeMs) return;
    this.#askedAt = context.clock.now;
    context.rollCall = true;
    if ((this.#inquiries.get(suspect)?.pings ?? 0) >= SECOND_ASK || this.#inquiries.size >= context.living().length)
      this.#pingGateway();
  }

  #pingGateway(): void {
    const { host, clock, emit } = this.#context;
    const known = this.#gateway;
    // After a miss, ask everyone: the router's MAC may have changed.
    const isFresh = known && known.address === host.gateway && clock.since(known.heardAt) < 1.5 * GATEWAY_PING_MS;
    if (host.gateway) emit({ kind: "ping", address: host.gateway, to: isFresh ? known.mac : undefined });
    this.#gatewayPingAt = clock.now + GATEWAY_PING_MS;
  }
}
