// One peer, for as long as it is configured: connection after connection, and its BFD session.
import { type Family, familyOf, type Ip } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import { chooseNextHops, familiesOf, isFar, needsReset, virtualSettings } from "../../plan/bgp-ends.ts";
import type { NextHops } from "../../proto/bgp/outbox.ts";
import { type Agreement, retryMs, type Terms } from "../../proto/bgp/session.ts";
import type { View } from "../../proto/bgp/table.ts";
import { cease, TROUBLE } from "../../proto/bgp/troubles.ts";
import type { BgpPeer, PeerStatus, Trouble } from "../../proto/bgp/types.ts";
import type { Prefix } from "../../proto/bgp/update.ts";
import { FAMILIES, type Notification } from "../../proto/bgp/wire.ts";
import type { Bfd } from "./bfd.ts";
import { BfdWatch } from "./bfd-watch.ts";
import { Connection } from "./connection.ts";
import { Journal } from "./journal.ts";
import { type Host, type Located, locate, locateEcho, troubleOf } from "./locate.ts";
import { findNeighbour } from "./neighbour.ts";

export interface Surroundings extends Host {
  readonly log: Log;
  readonly bfd: Bfd;
  viewOf(peer: string): View;
  /** Whether any peer is set to carry that family. */
  carries(family: Family): boolean;
  onChange(): void;
  onError(error: unknown): void;
}

/** A session that ends sooner than this counts as one more failure, so a router that throws us out is not hammered. */
const STABLE_MS = 10_000;

export class Peering {
  readonly #around: Surroundings;
  readonly #journal: Journal;
  readonly #bfd: BfdWatch;
  #peer: BgpPeer;
  #neighbour: Ip | undefined;
  #located: Located | undefined;
  #connection: Connection | undefined;
  /** Only while established. */
  #agreement: Agreement | undefined;
  #peerAs: number | undefined;
  #nextHops: NextHops = {};
  #leftovers: readonly Prefix[] = [];
  #updates = 0;
  #failures = 0;
  #triedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #attempt = new AbortController();

  constructor(peer: BgpPeer, around: Surroundings) {
    this.#peer = peer;
    this.#around = around;
    this.#journal = new Journal(peer.name, around.log);
    this.#bfd = new BfdWatch(around.bfd, this.#journal, (failure) => this.#onBfd(failure));
  }

  get peer(): BgpPeer {
    return this.#peer;
  }

  get isFlushed(): boolean {
    return this.#connection?.isFlushed ?? true;
  }

  /** Its first attempt waits for the caller's turn to end, so that a removed peer of the same address has gone. */
  start(): void {
    this.#retryIn(0);
  }

  change(peer: BgpPeer): void {
    const before = this.#peer;
    this.#peer = peer;
    // Some routers end BGP when BFD is disabled, and BIRD then shuts us out for a minute. A Cease costs far less.
    const endsBfd = !peer.bfd && this.#bfd.state === "up";
    if (endsBfd || needsReset(before, peer, this.#agreement?.peerAs, this.#located?.routerId)) {
      void this.#close("its settings have changed", cease("changed")).then(() => this.#watch());
      if (before.at.link !== peer.at.link) this.#neighbour = undefined;
      [this.#located, this.#peerAs, this.#failures] = [undefined, undefined, 0];
      this.#journal.forget();
      this.#retryIn(retryMs(0, peer.retrySeconds, 0));
    } else {
      this.#connection?.setKeepalive(peer.keepaliveSeconds);
      this.#watch();
    }
    this.review();
    this.#around.onChange();
  }

  /** The routes have changed. */
  update(): void {
    this.#connection?.update();
    this.#judge();
  }

  /** Looks for what changes without a word: the link's addresses, and how long BFD has been down. */
  review(): void {
    const before = JSON.stringify(this.#nextHops);
    this.#chooseNextHops();
    if (JSON.stringify(this.#nextHops) !== before) this.#connection?.update();
    this.#judge();
  }

  async remove(): Promise<void> {
    this.#located = undefined;
    await this.#close("it is no longer configured", cease("removed"));
    this.#bfd.want(undefined);
  }

  /** The speaker ends BFD afterwards. */
  stop(): Promise<void> {
    const seconds = this.#peer.restartSeconds;
    // A peer that has not been told of every withdrawal must not keep our routes. Before a session is up, though, a
    // NOTIFICATION could cost the routes of the one before.
    if (seconds === undefined || this.#agreement?.gracefulRestart === false || !this.isFlushed)
      return this.#close("buoy is stopping", cease("shutdown", "buoy is stopping"));
    this.#bfd.park(seconds);
    return this.#close(`buoy is stopping, and the peer keeps its routes for ${seconds} s`, undefined);
  }

  status(): PeerStatus {
    const { name, at, port, as, localAs, routerId } = this.#peer;
    const { since, lastError, warnings, established } = this.#journal;
    return {
      name,
      address: at.ip ?? this.#neighbour ?? null,
      port,
      as: this.#peerAs ?? (typeof as === "number" ? as : null),
      localAs,
      routerId: this.#located?.routerId ?? routerId ?? null,
      state: this.#connection?.state ?? "idle",
      since,
      families: this.#agreement?.families.filter((family) => this.#nextHops[family]) ?? [],
      advertised: this.#connection?.outbox?.advertised ?? 0,
      holdSeconds: this.#agreement?.holdSeconds ?? null,
      gracefulRestart: this.#agreement?.gracefulRestart ?? false,
      bfd: this.#peer.bfd ? this.#bfd.state : null,
      lastError,
      warnings,
      counts: { established, updates: this.#updates + (this.#connection?.updates ?? 0) },
    };
  }

  #retryIn(ms: number): void {
    this.#attempt = new AbortController();
    this.#timer = setTimeout(() => this.#connect(this.#attempt.signal).catch(this.#around.onError), ms);
  }

  async #connect(signal: AbortSignal): Promise<void> {
    this.#triedAt = performance.now();
    try {
      const address = this.#peer.at.ip ?? (await this.#findNeighbour(signal));
      if (signal.aborted) return;
      const located = typeof address === "string" ? locate(this.#peer, address, this.#around) : address;
      if ("dial" in located) this.#open(located);
      else this.#fail(located);
    } catch (error) {
      if (!signal.aborted) this.#fail(troubleOf(error, this.#peer));
    }
  }

  async #findNeighbour(signal: AbortSignal): Promise<Ip | Trouble> {
    const { link: name = "" } = this.#peer.at;
    const link = this.#around.netlink.links().find((each) => each.name === name);
    const found = link ? await findNeighbour(link, this.#neighbour, signal) : TROUBLE.noLink(name);
    this.#neighbour = typeof found === "string" ? found : undefined;
    return found;
  }

  #open(located: Located): void {
    const around = this.#around;
    this.#located = located;
    this.#watch();
    this.#connection = new Connection({
      dial: located.dial,
      terms: termsOf(this.#peer, located, this.#journal.established === 0),
      leftovers: this.#leftovers,
      wanted: () => ({ view: around.viewOf(this.#peer.name), nextHops: this.#nextHops }),
      onEstablished: (agreement) => this.#onEstablished(agreement, located),
      onChange: around.onChange,
      onEnd: (trouble) => this.#fail(trouble),
      onError: around.onError,
    });
    around.onChange();
  }

  #onEstablished(agreement: Agreement, { ends, routerId }: Located): void {
    const { peerAs, holdSeconds, gracefulRestart } = agreement;
    [this.#agreement, this.#peerAs, this.#triedAt] = [agreement, peerAs, performance.now()];
    this.#journal.up({ address: ends.peer, as: peerAs, source: ends.source, routerId, holdSeconds, gracefulRestart });
    this.#bfd.noteBgpUp();
    this.#chooseNextHops();
    this.#judge();
  }

  #fail(trouble: Trouble): void {
    const reached = this.#connection?.reached ?? "nothing";
    const lastedMs = performance.now() - this.#triedAt;
    this.#failures = reached === "up" && lastedMs >= STABLE_MS ? 1 : this.#failures + 1;
    this.#journal.failed(trouble, reached);
    this.#drop();
    // An attempt that got no answer has done its waiting.
    const waitMs = retryMs(this.#failures, this.#peer.retrySeconds, Math.random());
    this.#retryIn(reached === "nothing" ? Math.max(0, waitMs - lastedMs) : waitMs);
    this.#judge();
    this.#around.onChange();
  }

  /** Resolves when the peer has closed its end too, or soon anyway. */
  async #close(why: string, notification: Notification | undefined): Promise<void> {
    if (this.#agreement) this.#journal.closed(why);
    const closed = this.#connection?.close(notification);
    this.#drop();
    await closed;
  }

  #drop(): void {
    clearTimeout(this.#timer);
    this.#attempt.abort();
    this.#updates += this.#connection?.updates ?? 0;
    this.#leftovers = this.#connection?.outbox?.leftovers() ?? this.#leftovers;
    [this.#connection, this.#agreement] = [undefined, undefined];
  }

  #watch(): void {
    const { bfd: profile, multihop, restartSeconds } = this.#peer;
    if (!profile) this.#bfd.want(undefined);
    if (!profile || !this.#located) return;
    const { source, peer, device, scope } = this.#located.dial;
    // As FRR decides it for iBGP.
    const isMultihop = multihop ?? (isFar(this.#peer) && !this.#located.ends.isOnLink);
    const echo = profile.echoMs && !isMultihop ? locateEcho(this.#located.ends, this.#around) : undefined;
    this.#bfd.want({
      ...{ source, peer, device, scope, isMultihop, echoLink: echo?.link },
      profile: { ...profile, loopsEcho: echo?.isForwarded },
      mayResume: restartSeconds !== undefined,
    });
  }

  #onBfd(failure: Trouble | undefined): void {
    if (failure && this.#agreement) {
      void this.#connection?.close(cease("bfdDown"));
      this.#fail(failure);
    }
    this.#judge();
    this.#around.onChange();
  }

  #chooseNextHops(): void {
    if (!this.#agreement || !this.#located) return;
    const { netlink, isVirtual } = this.#around;
    const { ends } = this.#located;
    const isPlain = familyOf(ends.source) === 4 && !this.#agreement.families.includes(6);
    const addresses = isPlain ? [] : netlink.addresses(ends.link);
    this.#nextHops = chooseNextHops(this.#peer, ends, this.#agreement.extendedNextHop, { addresses, isVirtual });
  }

  #judge(): void {
    const [peer, agreement] = [this.#peer, this.#agreement];
    const warnings = [...virtualSettings(peer, this.#around), ...this.#bfd.warnings(agreement !== undefined)];
    if (agreement) {
      const { routes, oversized } = this.#around.viewOf(peer.name);
      for (const family of FAMILIES.filter((each) => routes[each].size > 0)) {
        if (!this.#around.carries(family)) warnings.push(TROUBLE.familyOff(family));
        else if (!familiesOf(peer).includes(family)) continue;
        else if (!agreement.families.includes(family)) warnings.push(TROUBLE.familyRefused(family));
        else if (!this.#nextHops[family]) warnings.push(TROUBLE.noNextHop(family));
      }
      if (oversized.length > 0) warnings.push(TROUBLE.oversized(oversized));
      if (peer.restartSeconds !== undefined && !agreement.gracefulRestart) warnings.push(TROUBLE.noRestart());
    }
    if (this.#journal.warn(warnings)) this.#around.onChange();
  }
}

/** The kernel and kube-proxy go on forwarding while we are away, so the forwarding bit is always set. */
function termsOf(peer: BgpPeer, { ends, routerId }: Located, isRestarting: boolean): Terms {
  const { localAs: as, holdSeconds, restartSeconds: seconds, keepaliveSeconds } = peer;
  const families = familiesOf(peer);
  const extendedNextHop = familyOf(ends.peer) === 6 && families.includes(4);
  const restart = seconds === undefined ? undefined : { seconds, isRestarting, forwarding: families };
  const open = { as, holdSeconds, routerId, families, fourByteAs: true, routeRefresh: true, extendedNextHop, restart };
  return { open, peerAs: peer.as, keepaliveSeconds };
}
