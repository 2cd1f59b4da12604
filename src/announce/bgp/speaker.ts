// A BGP speaker that only announces. It opens every connection itself, and keeps nothing that it is told.
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { Ip } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { familiesOf } from "../../plan/bgp-ends.ts";
import { Table } from "../../proto/bgp/table.ts";
import type { BgpPeer, BgpRoute, PeerStatus } from "../../proto/bgp/types.ts";
import type { Prefix } from "../../proto/bgp/update.ts";
import { Bfd } from "./bfd.ts";
import { Peering, type Surroundings } from "./peering.ts";

export interface SpeakerOptions {
  readonly node: string;
  readonly netlink: Rtnetlink;
  readonly log: Log;
  /** A VIP is never a router ID, a next hop or a source. */
  isVirtual(ip: Ip): boolean;
  /** `status()` may differ. It is never called from within one of the speaker's methods. */
  onChange(): void;
  /** For our own bugs only. */
  onError(error: unknown): void;
}

const REVIEW_EVERY_MS = 2000;
const FLUSH_WITHIN_MS = 1000;
const LAST_FLUSH_WITHIN_MS = 50;

export class BgpSpeaker {
  readonly #options: SpeakerOptions;
  readonly #around: Surroundings;
  readonly #peerings = new Map<string, Peering>();
  readonly #leaving = new Set<Promise<void>>();
  #table = new Table([], false);
  #update: NodeJS.Immediate | undefined;
  #review: NodeJS.Timeout | undefined;
  #isChanged = false;
  #stopped: Promise<void> | undefined;

  constructor(options: SpeakerOptions) {
    this.#options = options;
    const onError = (error: unknown): void => options.onError(error);
    this.#around = {
      node: options.node,
      netlink: options.netlink,
      log: options.log,
      bfd: new Bfd(onError),
      isVirtual: (ip) => options.isVirtual(ip),
      viewOf: (peer) => this.#table.viewOf(peer),
      carries: (family) => [...this.#peerings.values()].some(({ peer }) => familiesOf(peer).includes(family)),
      onChange: () => this.#noteChange(),
      onError,
    };
  }

  /** The whole set of peers. A session is reset only for a change that needs it. */
  configure(peers: readonly BgpPeer[]): void {
    if (this.#stopped) return;
    const wanted = new Map(peers.map((peer) => [peer.name, peer]));
    for (const [name, peering] of this.#peerings) {
      if (wanted.has(name)) continue;
      this.#peerings.delete(name);
      const left: Promise<void> = peering.remove().finally(() => this.#leaving.delete(left));
      this.#leaving.add(left);
      this.#noteChange();
    }
    for (const [name, peer] of wanted) {
      const known = this.#peerings.get(name);
      if (known && !isDeepStrictEqual(known.peer, peer)) known.change(peer);
      if (known) continue;
      const peering = new Peering(peer, this.#around);
      this.#peerings.set(name, peering);
      peering.start();
      this.#noteChange();
    }
    if (wanted.size > 0) this.#review ??= setInterval(() => this.#each((one) => one.review()), REVIEW_EVERY_MS).unref();
  }

  /**
   * The whole set of routes; calls within one turn of the event loop cost as much as one. End-of-RIB, on which a peer
   * drops what it kept through a restart, waits for `isComplete`. Until then it keeps all but the `unwanted`.
   */
  advertise(routes: readonly BgpRoute[], isComplete: boolean, unwanted: readonly Prefix[] = []): void {
    if (this.#stopped) return;
    this.#table = new Table(routes, isComplete, unwanted);
    this.#update ??= setImmediate(() => this.#send());
  }

  status(): PeerStatus[] {
    return Array.from(this.#peerings.values(), (peering) => peering.status());
  }

  /** Resolves when what was last wanted has been written to every established session, or after a second. */
  flushed(): Promise<void> {
    return this.#flush(FLUSH_WITHIN_MS);
  }

  /** Takes at most about 300 ms. A peer that agreed to graceful restart keeps the routes that were last wanted. */
  stop(): Promise<void> {
    this.#stopped ??= this.#stop();
    return this.#stopped;
  }

  async #stop(): Promise<void> {
    clearInterval(this.#review);
    await this.#flush(LAST_FLUSH_WITHIN_MS);
    await Promise.all([...this.#leaving, ...Array.from(this.#peerings.values(), (peering) => peering.stop())]);
    // Last, since some routers take AdminDown for a failure, and BIRD shuts a failed neighbour out for a minute.
    await this.#around.bfd.stop();
  }

  async #flush(withinMs: number): Promise<void> {
    this.#send();
    const deadline = performance.now() + withinMs;
    const isDone = (): boolean => [...this.#peerings.values()].every(({ isFlushed }) => isFlushed);
    while (!isDone() && performance.now() < deadline) await sleep(2);
  }

  #send(): void {
    if (this.#update === undefined) return;
    clearImmediate(this.#update);
    this.#update = undefined;
    this.#each((peering) => peering.update());
  }

  #each(act: (peering: Peering) => void): void {
    for (const peering of this.#peerings.values()) {
      try {
        act(peering);
      } catch (error) {
        this.#options.onError(error);
      }
    }
  }

  #noteChange(): void {
    if (this.#isChanged) return;
    this.#isChanged = true;
    setImmediate(() => {
      this.#isChanged = false;
      if (!this.#stopped) this.#options.onChange();
    });
  }
}
