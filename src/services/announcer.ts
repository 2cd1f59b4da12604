import { randomInt } from "node:crypto";
import { Guard } from "../announce/guard.ts";
import { ServiceHost } from "../announce/service-host.ts";
import { ServiceWire } from "../announce/service-wire.ts";
import { familyOf, type Ip } from "../base/address.ts";
import { messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import { ipFromNumber } from "../base/range.ts";
import type { KubernetesElection, ServiceSettings, Settings } from "../config/settings.ts";
import { Runner } from "../elect/runner.ts";
import { Groups } from "../linux/groups.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { guardTable } from "../plan/services/guard.ts";
import { Speaker } from "../plan/services/speaker/speaker.ts";
import type { Effect, Event, HostFacts } from "../plan/services/speaker/types.ts";
import type { Demand, Pool, Problem, Snapshot } from "../plan/services/types.ts";
import type { Drain } from "../proto/hello.ts";
import { solicitedNode } from "../proto/ndp.ts";
import { pingFrame, probeFrame } from "../proto/neighbour.ts";
import type { Seal } from "../proto/seal.ts";
import { Journal } from "./journal.ts";
import type { StatusFacts } from "./status.ts";
import { speakerWarnings } from "./warnings.ts";

/** How many addresses are looked at to choose the link on which the members meet. */
const HINTS = 16;
/** In the words that the status has for the VIP. */
const STATES = { claiming: "claiming", probing: "claiming", blocked: "blocked", serving: "holding" } as const;

export interface AnnouncerOptions {
  readonly settings: Settings;
  readonly services: ServiceSettings;
  readonly election: KubernetesElection;
  readonly netlink: Rtnetlink;
  readonly seal: Seal | undefined;
  readonly log: Log;
  onChange(): void;
  onError(error: unknown): void;
}

export interface Briefing {
  readonly group: string;
  readonly snapshot: Snapshot;
  readonly wanted: ReadonlyMap<Ip, Demand>;
  /** kube-vip has the placer's Lease, so nothing is to be announced. */
  readonly isCeded: boolean;
  /** The addresses in the API's certificate. */
  readonly certified: ReadonlySet<Ip>;
}

/** Where an address is served, and whether it is on that link or only answered for. */
interface Serving {
  readonly link: string;
  readonly index: number;
  isBound: boolean;
}

/** Joins the speaker to this host's links. */
export class Announcer {
  readonly speaker: Speaker;
  readonly host: ServiceHost;
  readonly wire: ServiceWire;
  readonly journal: Journal;
  readonly #options: AnnouncerOptions;
  readonly #runner: Runner<Event, Effect>;
  readonly #guard: Guard;
  readonly #groups = new Groups();
  readonly #serving = new Map<Ip, Serving>();
  #group: string | undefined;
  #known: { readonly facts?: HostFacts; readonly gist?: string } = {};
  #refusal: Problem | undefined;
  #onFinished = (): void => {};

  constructor(options: AnnouncerOptions) {
    const { settings, services, election, netlink, seal, log, onError } = options;
    const { nodeName: node, vips, preference, deadAfterMs, arpProxies, allowUnnumbered, fenceSeconds } = settings;
    this.#options = options;
    this.journal = new Journal(log);
    this.#guard = new Guard(guardTable(services.lease.name), () => this.#guarded());
    this.speaker = new Speaker(
      {
        node,
        boot: randomInt(2 ** 32),
        preference,
        deadAfterMs,
        fenceSeconds: services.binds ? fenceSeconds : undefined,
        announceRate: services.announceRate,
        maxMembers: services.limits.members,
        arpProxies,
        vips,
        fixedLink: services.link !== undefined,
        strict: election.strict,
        leaseSeconds: election.leaseSeconds,
        renewDeadlineSeconds: fenceSeconds,
      },
      performance.now(),
    );
    this.host = new ServiceHost({
      netlink,
      choice: { meeting: settings.interface, fixed: services.link, vips, allowUnnumbered },
      onFacts: (facts) => this.#hostChanged(facts),
      onRemoved: (address) => this.#serving.get(address)?.isBound && this.send({ kind: "stripped", address }),
      onError,
    });
    this.wire = new ServiceWire({
      host: this.host,
      seal,
      group: () => this.#group,
      answers: (address, link) =>
        this.speaker.answersOn(address, performance.now()) === link && !this.#serving.get(address)?.isBound,
      holds: (address) => this.speaker.claims.holds.has(address),
      onEvent: (event) => this.send(event),
      onError,
    });
    this.#runner = new Runner({
      machine: this.speaker,
      perform: (effect) => this.#perform(effect),
      drain: () => {
        this.host.drain();
        this.wire.drain();
      },
      onFinished: () => this.#onFinished(),
      onError,
    });
  }

  get warnings(): Problem[] {
    const own = [this.#guard.problem, this.#refusal, this.wire.tally.keyWarning].filter((each) => each !== undefined);
    return [...own, ...speakerWarnings(this.speaker, this.host, this.#options.services.link)];
  }

  hears(node: string): boolean {
    return node === this.#options.settings.nodeName || this.speaker.context.peers.get(node)?.isAlive === true;
  }

  viewOf(address: Ip): ReturnType<NonNullable<StatusFacts["localOf"]>> {
    const { phase, link = this.host.meetingName ?? "", cause, from } = this.speaker.claims.holds.get(address) ?? {};
    const local = { node: this.#options.settings.nodeName, state: phase ? STATES[phase] : "standby", interface: link };
    return { local, isHeard: this.speaker.holderOf(address) !== undefined, cause, from };
  }

  stalledSince(at: number): boolean {
    return this.#runner.stalledSince(at);
  }

  send(event: Event): void {
    this.#runner.send(event);
  }

  start(): void {
    this.#runner.start([]);
    this.host.start(this.#hints(this.#options.services.pools));
  }

  demand({ group, snapshot, wanted, isCeded, certified }: Briefing): void {
    const { settings, services, log } = this.#options;
    const demands = isCeded ? new Map<Ip, Demand>() : wanted;
    // An address of the API's may be on this host by another program's doing, and must neither go nor have its port shut.
    const isOurs = (address: Ip): boolean => wanted.has(address) && !certified.has(address);
    if (this.#group === undefined) {
      for (const { ip, prefix } of this.host.sweep(isOurs, settings.leftoverPrefixes))
        log("info", `removed ${ip}/${prefix}, which an earlier process left on this host`);
    }
    // A CA that is rotated reaches the nodes at different times, and must not part them.
    this.#group ??= group;
    this.host.hint(this.#hints(snapshot.pools.all));
    if (services.binds || this.host.hasIpvs)
      this.#guard.want(
        [...demands.values()].filter(
          ({ address, placing }) => placing && isOurs(address) && !this.host.hasForeign(address),
        ),
      );
    this.send({ kind: "demands", group: this.#group, demands, nodes: snapshot.nodes });
  }

  /** Pools are the same for every node, whenever it started, so all choose the same link by them. */
  #hints(pools: readonly Pick<Pool, "ranges">[]): Ip[] {
    const firsts = pools
      .flatMap(({ ranges }) => ranges.slice(0, HINTS))
      .slice(0, HINTS)
      .map(({ first, family }) => ipFromNumber(first, family));
    return firsts.length > 0 ? firsts : [...this.#options.settings.vips];
  }

  learnDrains(drains: readonly Drain[]): void {
    const { records } = this.speaker.context.drains;
    this.speaker.context.drains.merge(drains);
    if (records !== this.speaker.context.drains.records) this.send({ kind: "tick" });
  }

  /** Resolves once the addresses are handed over or dropped. */
  leave(): Promise<void> {
    return new Promise((resolve) => {
      this.#onFinished = resolve;
      this.send({ kind: "stop" });
    });
  }

  async close(): Promise<void> {
    this.#runner.close();
    this.wire.close();
    this.host.close();
    this.#groups.close();
    this.journal.flush();
    // After a fault, bound addresses are left to the fence, and stay guarded.
    await this.#guard.close(this.#serving.size === 0);
  }

  #hostChanged(facts: HostFacts): void {
    this.wire.review();
    const { gist } = this.host;
    if (facts !== this.#known.facts) this.send({ kind: "host", host: facts });
    if (facts !== this.#known.facts || gist !== this.#known.gist) this.#options.onChange();
    this.#known = { facts, gist };
  }

  #perform(effect: Effect): void {
    const { wire, host } = this;
    switch (effect.kind) {
      case "frame":
        wire.toMembers(effect.frame);
        break;
      case "ping":
        wire.about(effect.address, host.facts.meeting?.name, ({ sender }) =>
          pingFrame(sender, effect.address, effect.to),
        );
        break;
      case "probe":
        this.#probe(effect);
        break;
      case "announce":
        wire.announce(effect.address, effect.link, effect.form);
        break;
      case "serve":
        this.#serve(effect.address, effect.link);
        break;
      case "withdraw":
        this.#withdraw(effect.address);
        break;
      case "changed":
        this.#options.onChange();
        break;
      default:
        this.journal.note(effect);
    }
  }

  #probe({ address, link, to }: Extract<Effect, { kind: "probe" }>): void {
    const mac = this.host.links.get(link)?.mac;
    // A host does not hear its own probes.
    if (mac && this.host.hasForeign(address)) this.send({ kind: "answer", address, mac });
    else this.wire.about(address, link, ({ sender }) => probeFrame(sender, address, to));
  }

  /** An address is bound only behind the guard, and behind one of the node's own. Otherwise buoy answers for it. */
  #serve(address: Ip, name: string): void {
    const { services, settings } = this.#options;
    const link = this.host.links.get(name);
    if (!link) return;
    if (this.#serving.get(address)?.index !== link.index) {
      this.#withdraw(address);
      this.#serving.set(address, { link: name, index: link.index, isBound: false });
      this.wire.listenFor(address, name);
      if (familyOf(address) === 6) this.#groups.join(link.index, solicitedNode(address));
    }
    const serving = this.#serving.get(address);
    if (!serving || !services.binds) return;
    try {
      const mayBind = this.#guard.covers(address) && !this.host.hasForeign(address) && this.host.isNumbered(name);
      if (mayBind) this.host.bind(address, link, settings.fenceSeconds);
      else if (serving.isBound && !this.host.hasForeign(address)) this.host.unbind(address, link.index);
      serving.isBound = mayBind;
      if (this.#refusal?.message.includes(` ${address} `)) this.#refusal = undefined;
    } catch (error) {
      serving.isBound = false;
      this.#refusal = {
        id: "bind-refused",
        message: `${messageOf(error)}, so buoy only answers for it`,
        fix: "See that the link has that address family.",
      };
    }
  }

  #withdraw(address: Ip): void {
    const serving = this.#serving.get(address);
    if (!serving) return;
    this.#serving.delete(address);
    if (serving.isBound) this.host.unbind(address, serving.index);
    if (familyOf(address) === 6) this.#groups.leave(serving.index, solicitedNode(address));
  }

  #guarded(): void {
    const now = performance.now();
    for (const [address, { link, isBound }] of [...this.#serving])
      if (isBound !== this.#guard.covers(address) && this.speaker.answersOn(address, now)) this.#serve(address, link);
    this.#options.onChange();
  }
}
