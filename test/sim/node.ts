import type { Ip, Mac } from "../../src/base/address.ts";
import { Ownership } from "../../src/plan/ownership/machine.ts";
import type { Effect, Event, LinkFacts, OwnershipConfig, Verdict } from "../../src/plan/ownership/types.ts";
import { type Api, type Client, DRIFT } from "./api.ts";
import { type Engine, Violation } from "./engine.ts";
import { type Link, Station, VIP } from "./link.ts";

/** Measured: the kernel removes an address up to this late. */
export const EXPIRY_SLACK_MS = 1100;
/** A frozen process's socket keeps the oldest frames. */
const QUEUE_FRAMES = 150;
/** What each verdict costs in time: refused at once or hung, and the 2 s that the server gives its etcd. */
const CHECK_MS: Record<Verdict, readonly [number, number]> = { well: [2, 20], down: [1, 1100], degraded: [2000, 2500] };

export interface Site {
  readonly engine: Engine;
  readonly link: Link;
  readonly api: Api;
  readonly gateway: Ip | undefined;
  /** Whether a TCP connection to the VIP would be accepted. */
  portOpen(): boolean;
}

/** A host: a kernel that keeps and expires the address, and a process that runs the real state machine. */
export class Node extends Station implements Client {
  readonly byBuoy = true;
  readonly config: Omit<OwnershipConfig, "boot" | "inherited">;
  machine: Ownership | undefined;
  apiFaults = 0;
  illness: Verdict = "well";
  frozen = false;
  paused = false;
  powered = true;
  linkState: LinkFacts["state"] = "up";
  /** The kernel's clock when the process last ran. */
  ranAt = 0;
  /** And when its last successful renewal was sent. */
  renewedAt = 0;
  /** When it last said that it has lost its gateway and the members. Nobody gives way to such a holder. */
  saidCutOffAt = 0;
  readonly #site: Site;
  readonly #rate: number;
  #offset: number;
  #pausedAt = 0;
  #expiresAt = 0;
  #tickAt = Number.POSITIVE_INFINITY;
  #queue: Event[] = [];

  constructor(site: Site, config: Node["config"]) {
    super(site.link, config.node);
    this.#site = site;
    this.config = config;
    this.#rate = 1 + site.engine.random.between(-DRIFT, DRIFT);
    this.#offset = site.engine.random.between(0, 1e6);
    site.api.watchers.push(() => this.apiFaults === 0 && this.#deliver({ kind: "lease-changed" }));
  }

  get durationSeconds(): number {
    return this.config.lease?.durationSeconds ?? 0;
  }

  /** This host's monotonic clock. */
  get clock(): number {
    return this.#offset + (this.paused ? this.#pausedAt : this.#site.engine.now) * this.#rate;
  }

  get running(): boolean {
    return this.machine !== undefined && !this.frozen && !this.paused;
  }

  override receive(event: Event): void {
    if (this.#queue.length < QUEUE_FRAMES) this.#deliver(event);
  }

  start(): void {
    if (this.machine || !this.powered || this.paused) return;
    this.#note("starts");
    const boot = Math.floor(this.#site.engine.random.next() * 2 ** 32);
    this.machine = new Ownership({ ...this.config, boot, inherited: this.hasVip }, this.#facts(), this.clock);
    this.changedAt = this.#site.engine.now;
    this.#deliver({ kind: "tick" });
  }

  kill(): void {
    if (this.machine) this.#note("ends");
    this.machine = undefined;
    this.frozen = false;
    this.#queue = [];
    this.#tickAt = Number.POSITIVE_INFINITY;
  }

  order(event: Event): void {
    this.#note(`is told ${JSON.stringify(event)}`);
    this.#deliver(event);
  }

  power(on: boolean): void {
    this.#note(on ? "is switched on" : "loses power");
    this.powered = on;
    if (!on) {
      this.kill();
      this.hasVip = false;
    }
    this.#settle();
  }

  freeze(frozen: boolean): void {
    this.#note(frozen ? "is frozen" : "is thawed");
    this.frozen = frozen && this.machine !== undefined;
    this.#settle();
  }

  /** The whole VM, clocks and all. */
  pause(paused: boolean): void {
    if (paused === this.paused) return;
    const { now } = this.#site.engine;
    this.#note(paused ? "is paused" : "resumes");
    if (paused) this.#pausedAt = now;
    else this.#offset -= (now - this.#pausedAt) * this.#rate;
    this.paused = paused;
    this.#settle();
  }

  relink(state: LinkFacts["state"], mac: Mac = this.mac): void {
    this.#note(`has link ${state}, ${mac}`);
    this.linkState = state;
    this.mac = mac;
    this.#deliver({ kind: "link", link: this.#facts() });
    this.#settle();
  }

  strip(): void {
    if (!this.hasVip || this.paused) return;
    this.#note("loses the address");
    this.hasVip = false;
    this.#deliver({ kind: "stripped" });
  }

  #facts(): LinkFacts {
    return { state: this.linkState, mac: this.mac, address: this.address, gateway: this.#site.gateway };
  }

  #settle(): void {
    this.onLink = this.powered && !this.paused && this.linkState !== "no-carrier";
    this.changedAt = this.#site.engine.now;
    this.#expire();
    if (!this.running) return;
    this.#tickAt = Number.POSITIVE_INFINITY;
    this.#deliver({ kind: "tick" });
  }

  #expire(): void {
    if (!this.hasVip || this.paused) return;
    const expiresAt = this.#expiresAt;
    if (this.clock >= expiresAt) this.strip();
    else
      this.#site.engine.after(
        (expiresAt - this.clock) / this.#rate + 0.001,
        () => expiresAt === this.#expiresAt && this.#expire(),
      );
  }

  #deliver(event: Event): void {
    const { machine } = this;
    if (!machine) return;
    if (!this.running) {
      if (event.kind !== "tick") this.#queue.push(event);
      return;
    }
    this.ranAt = this.clock;
    for (const effect of machine.step([...this.#queue.splice(0), event], this.ranAt)) this.#perform(effect, machine);
    if (machine.wakeAt === Number.POSITIVE_INFINITY) this.kill();
    else this.#arm(machine);
  }

  /** A timer that is already set for earlier looks again when it fires. */
  #arm(machine: Ownership): void {
    const { engine } = this.#site;
    const at = machine.wakeAt;
    if (at >= this.#tickAt) return;
    this.#tickAt = at;
    engine.after((at - this.clock) / this.#rate + engine.random.between(0.01, 0.5), () => {
      if (this.machine !== machine || this.#tickAt !== at || !this.running) return;
      this.#tickAt = Number.POSITIVE_INFINITY;
      if (this.clock >= machine.wakeAt) this.#deliver({ kind: "tick" });
      else this.#arm(machine);
    });
  }

  #perform(effect: Effect, machine: Ownership): void {
    const { engine, link, api } = this.#site;
    const answer = (event: Event): unknown => this.machine === machine && this.#deliver(event);
    switch (effect.kind) {
      case "hello":
        if (effect.hello.tenure?.cutOff) this.saidCutOffAt = engine.now;
        link.hello(this, { kind: "hello", hello: effect.hello, mac: this.mac });
        break;
      case "probe":
        link.ask(this, VIP, effect.to);
        break;
      case "ping":
        link.ask(this, effect.address, effect.to);
        break;
      case "announce":
        if (!this.hasVip) throw new Violation("only a holder announces", this.name);
        link.announce(this);
        break;
      case "fence":
        if (this.linkState !== "up")
          throw new Violation("a VIP is never the node's address", `${this.name} added it to a bare link`);
        if (!this.hasVip) this.changedAt = engine.now;
        this.hasVip = true;
        this.#expiresAt = this.clock + effect.seconds * 1000 + engine.random.between(-20, EXPIRY_SLACK_MS);
        this.#expire();
        break;
      case "withdraw":
        this.hasVip = false;
        break;
      case "check": {
        const verdict = this.illness;
        const [fastest, slowest] = CHECK_MS[verdict];
        engine.after(engine.random.between(fastest, slowest), () => answer({ kind: "checked", verdict }));
        break;
      }
      case "knock":
        engine.after(300, () => answer({ kind: "knocked", accepted: this.#site.portOpen() }));
        break;
      case "lease":
        api.request(this, effect.request, (result) => {
          const { request } = effect;
          if (request.action === "hold" && result.outcome === "ok")
            this.renewedAt = Math.max(this.renewedAt, request.sentAt);
          answer({ kind: "lease", request, result });
        });
        break;
      case "changed":
        if (engine.trace) {
          const { state, wait, holder } = machine.report();
          this.#note(
            `${effect.left ? `gave up ${JSON.stringify(effect.left)}, ` : ""}${state} ${JSON.stringify(wait ?? holder?.tenure ?? "")}`,
          );
        }
    }
  }

  #note(text: string): void {
    this.#site.engine.note(`${this.name} ${text}`);
  }
}
