import type { Ip, Mac } from "../../../src/base/address.ts";
import type { Event } from "../../../src/plan/services/speaker/types.ts";
import { decodeServiceFrame, encodeServiceFrame, type ServiceFrame } from "../../../src/proto/beacon.ts";
import { decodeFrame } from "../../../src/proto/frame.ts";
import { type Engine, Violation } from "../engine.ts";
import { Paths, pathOf } from "../paths.ts";

/** Anything with a port on the switch. */
export class Station {
  readonly name: string;
  readonly index: number;
  readonly address: Ip;
  mac: Mac;
  /** Powered, not paused, and with carrier. */
  onLink = true;
  /** When it last came back on the link, or had its process started or resumed. */
  changedAt = 0;
  /** What has left its port. */
  readonly sent = { frames: 0, bytes: 0, arp: 0 };

  constructor(link: Link, name: string) {
    this.name = name;
    this.index = link.stations.push(this) - 1;
    this.address = `10.0.0.${this.index + 1}` as Ip;
    this.mac = `02:00:00:00:00:${(this.index + 16).toString(16)}` as Mac;
  }

  answers(_address: Ip): boolean {
    return false;
  }

  receive(_event: Event): void {}
}

/** It stands for all neighbours, and sends an address's traffic to whoever announced it last. */
export class Client extends Station {
  readonly cache = new Map<Ip, Mac>();

  override receive(event: Event): void {
    if (event.kind === "announcement") this.cache.set(event.address, event.mac);
  }
}

/** A device that knows nothing of buoy. */
export class Stranger extends Station {
  readonly has = new Set<Ip>();

  override answers(address: Ip): boolean {
    return this.has.has(address);
  }
}

/** One Ethernet segment, with a path from each station to each other that can fail by itself. */
export class Link extends Paths {
  readonly stations: Station[] = [];
  loss = 0;
  duplication = 0;
  extraDelayMs = 0;
  framesFiltered = 0;
  /** A switch that answers broadcast ARP with the MAC that last announced the address. */
  caches = false;
  /** When loss, delay or a filter last ended. */
  calmSince = 0;
  readonly #engine: Engine;
  readonly #arrivesAt: Float64Array;
  readonly #cache = new Map<Ip, Mac>();

  constructor(engine: Engine, stations: number) {
    super(engine, stations);
    this.#arrivesAt = new Float64Array(stations ** 2);
    this.#engine = engine;
  }

  get calm(): boolean {
    return this.loss === 0 && this.extraDelayMs === 0 && this.framesFiltered === 0;
  }

  override openSince(from: Station, to: Station): number {
    return Math.max(super.openSince(from, to), from.changedAt, to.changedAt);
  }

  frame(from: Station, frame: ServiceFrame): void {
    const bytes = encodeServiceFrame(frame);
    const fields = decodeFrame(bytes);
    const read = fields.ok ? decodeServiceFrame(fields.packet) : fields;
    if (!read.ok) throw new Violation("frames can be read", read.drop);
    from.sent.frames++;
    from.sent.bytes += bytes.length;
    if (this.framesFiltered > 0) return;
    const event = { kind: "frame", frame: read.packet, mac: from.mac } as const;
    for (const to of this.stations)
      if (!(to instanceof Client || to instanceof Stranger)) this.#carry(from, to, () => to.receive(event));
  }

  announce(from: Station, address: Ip): void {
    const event = { kind: "announcement", address, mac: from.mac } as const;
    from.sent.arp++;
    if (from.onLink) this.#cache.set(address, from.mac);
    for (const to of this.stations) this.#carry(from, to, () => to.receive(event));
  }

  ask(from: Station, address: Ip, mac: Mac | undefined): void {
    const cached = this.caches && mac === undefined && from.onLink ? this.#cache.get(address) : undefined;
    from.sent.arp++;
    if (cached && cached !== from.mac)
      this.#engine.after(this.#engine.random.scale(0.1, 20), () =>
        from.receive({ kind: "answer", address, mac: cached }),
      );
    for (const to of this.stations) {
      if (mac !== undefined && mac !== to.mac) continue;
      this.#carry(from, to, () => {
        if (address !== to.address && !to.answers(address)) return;
        const answer = { kind: "answer", address, mac: to.mac } as const;
        to.sent.arp++;
        this.#carry(to, from, () => from.receive(answer));
      });
    }
  }

  /** A switch keeps the order of one port's frames. Only `extraDelayMs` does not. */
  #carry(from: Station, to: Station, arrive: () => void): void {
    const { random, now } = this.#engine;
    if (from === to || this.openSince(from, to) === Number.POSITIVE_INFINITY) return;
    if (this.loss > 0 && random.chance(this.loss)) return;
    const path = pathOf(from, to);
    const at = Math.max(now + random.between(0.05, 0.35), (this.#arrivesAt[path] as number) + 0.001);
    this.#arrivesAt[path] = at;
    for (let copies = this.duplication > 0 && random.chance(this.duplication) ? 2 : 1; copies > 0; copies--)
      this.#engine.after(at - now + random.next() * this.extraDelayMs, () => to.onLink && arrive());
  }
}
