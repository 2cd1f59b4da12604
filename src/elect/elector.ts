import { randomInt } from "node:crypto";
import { Clients, type ClientsOptions } from "../announce/clients.ts";
import { VipLink } from "../announce/vip-link.ts";
import { Wire } from "../announce/wire.ts";
import type { Settings } from "../config/settings.ts";
import type { KubeClient } from "../kube/client.ts";
import type { LeaseApi } from "../kube/lease.ts";
import { openConnections } from "../linux/connections.ts";
import { tryPort } from "../linux/reach.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import type { Leftover } from "../plan/leftover.ts";
import type { EthernetLink } from "../plan/link.ts";
import { type Explanation, warningsOf } from "../plan/ownership/explain.ts";
import { Ownership } from "../plan/ownership/machine.ts";
import type { Effect, Event, Loss, OwnershipConfig } from "../plan/ownership/types.ts";
import { encodeHello } from "../proto/hello.ts";
import type { Seal } from "../proto/seal.ts";
import { type Checked, type Checker, checkerFor } from "./checks.ts";
import { type Authority, LeaseDriver } from "./lease-driver.ts";
import { Runner } from "./runner.ts";
import { type AddressStatus, StatusMaker } from "./status.ts";

/** Shorter than the probes of a cold start, which run meanwhile. */
const KNOCK_MS = 300;

export interface ElectorOptions {
  readonly settings: Settings;
  readonly netlink: Rtnetlink;
  readonly link: EthernetLink;
  readonly leftovers: readonly Leftover[];
  readonly client: KubeClient | undefined;
  readonly leaseApi: LeaseApi | undefined;
  /** Stands in the place of the Lease. */
  readonly etcd?: Authority;
  readonly seal: Seal | undefined;
  readonly forwarded?: ClientsOptions["forwarded"];
  /** The state or its reason has changed; `left` says why we stopped holding, if we just did. */
  onChange(left: Loss | undefined): void;
}

/** Joins the ownership state machine to the link, the health check and the Lease. */
export class Elector {
  readonly link: VipLink;
  readonly wire: Wire;
  readonly #options: ElectorOptions;
  readonly #connections = openConnections();
  readonly #clients: Clients;
  readonly #checker: Checker | undefined;
  readonly #lease: Authority | undefined;
  readonly #machine: Ownership;
  readonly #runner: Runner<Event, Effect>;
  readonly #status = new StatusMaker();
  readonly #ending = new AbortController();
  #checked: Checked | undefined;
  #cluster: string | undefined;
  #settle: { resolve(): void; reject(error: unknown): void } | undefined;

  constructor(options: ElectorOptions) {
    const { settings, netlink, link, seal, client, leaseApi } = options;
    const { vips, allowUnnumbered, election } = settings;
    const onError = (error: unknown): void => this.abort(error);
    this.#options = options;
    this.link = new VipLink({
      netlink,
      link,
      vips,
      allowUnnumbered,
      detected: settings.interface === undefined,
      onFacts: (facts, recreated) => {
        if (recreated) this.wire.open();
        this.send({ kind: "link", link: facts });
      },
      onStripped: () => this.send({ kind: "stripped" }),
      onError,
    });
    this.wire = new Wire({
      link: this.link,
      vips,
      seal,
      onEvent: (event) => this.send(event),
      onConnections: (list, from) => this.#machine.isMember(from) && this.#clients.heard(list),
      onError,
    });
    this.#clients = new Clients({
      connections: this.#connections,
      forwarded: options.forwarded,
      vips,
      toMembers: (frame) => this.wire.toMembers(frame),
    });
    this.#checker = checkerFor(settings.check, client, () => this.link.own);
    this.#lease = options.etcd;
    if (leaseApi && election.kind === "kubernetes") {
      this.#lease = new LeaseDriver({
        api: leaseApi,
        node: settings.nodeName,
        vips,
        election,
        status: () => this.status(),
      });
    }
    this.link.read();
    this.#machine = new Ownership(configFor(options, this.#checker !== undefined), this.link.facts, performance.now());
    this.#runner = new Runner({
      machine: this.#machine,
      perform: (effect) => this.#perform(effect),
      drain: () => {
        this.link.drain();
        this.wire.drain();
      },
      onFinished: () => setImmediate(() => this.#settle?.resolve()),
      onError,
    });
  }

  send(event: Event): void {
    this.#runner.send(event);
  }

  stalledSince(at: number): boolean {
    return this.#runner.stalledSince(at);
  }

  /** Ends `run` with that error, and leaves the address as it is. */
  abort(error: unknown): void {
    this.#settle?.reject(error);
  }

  setCluster(cluster: string | undefined): void {
    if (cluster !== this.#cluster) this.send({ kind: "cluster", cluster });
    this.#cluster = cluster;
  }

  /** Resolves after a `stop` event, once the address is handed over. If it rejects, the fence takes the address. */
  async run(): Promise<void> {
    const { leftovers, settings } = this.#options;
    const done = new Promise<void>((resolve, reject) => {
      this.#settle = { resolve, reject };
    });
    let watching: Promise<void> | undefined;
    try {
      this.link.start();
      this.wire.open();
      this.link.adopt(leftovers, settings.fenceSeconds);
      this.link.review();
      this.#runner.start([
        { kind: "cluster", cluster: this.#cluster },
        { kind: "link", link: this.link.facts },
      ]);
      watching = this.#lease?.watch(() => this.send({ kind: "lease-changed" }), this.#ending.signal);
      await done;
    } finally {
      this.#runner.close();
      this.#ending.abort();
      this.#clients.close();
      this.wire.close();
      this.link.close();
      this.#connections.close();
      await watching;
    }
  }

  status(): AddressStatus[] {
    const report = this.#machine.report();
    const warnings = [
      ...warningsOf(report),
      ...this.link.warnings,
      this.#lease?.problem,
      this.#clients.warning,
      this.#unwell(),
      this.wire.tally.keyWarning,
    ];
    return this.#status.make(
      this.#options.settings,
      this.link.name,
      report,
      warnings.filter((warning) => warning !== undefined),
    );
  }

  #perform(effect: Effect): void {
    const { link, wire } = this;
    switch (effect.kind) {
      case "hello":
        wire.toMembers(encodeHello(effect.hello));
        break;
      case "probe":
        wire.probe(effect.to);
        break;
      case "ping":
        wire.ping(effect.address, effect.to);
        break;
      case "announce":
        if (link.facts.state === "up") wire.announce(effect.form);
        break;
      case "fence":
        link.fence(effect.seconds);
        break;
      case "withdraw":
        if (effect.reset && link.placed) this.#clients.resetAround(() => link.withdraw());
        else link.withdraw();
        break;
      case "check":
        this.#inBackground(this.#check());
        break;
      case "knock":
        this.#inBackground(this.#knock());
        break;
      case "lease":
        this.#inBackground(
          this.#lease?.perform(effect.request).then((result) => ({ kind: "lease", request: effect.request, result })),
        );
        break;
      case "changed":
        this.#clients.holding(this.#machine.holding);
        this.#options.onChange(effect.left);
        break;
    }
  }

  #inBackground(work: Promise<Event> | undefined): void {
    work?.then((event) => this.send(event)).catch((error: unknown) => this.abort(error));
  }

  async #check(): Promise<Event> {
    const beganAt = performance.now();
    let checked = await this.#checker?.run(this.#ending.signal);
    if (checked?.verdict !== "well" && this.#runner.stalledSince(beganAt))
      checked = await this.#checker?.run(this.#ending.signal);
    this.#checked = checked;
    return { kind: "checked", verdict: checked?.verdict ?? "well" };
  }

  async #knock(): Promise<Event> {
    const { vips, port = 0 } = this.#options.settings;
    const remote = vips.filter((vip) => !this.link.isLocal(vip));
    const faults = await Promise.all(remote.map((vip) => tryPort(vip, port, KNOCK_MS)));
    return { kind: "knocked", accepted: faults.includes(undefined) };
  }

  #unwell(): Explanation | undefined {
    if (!this.#checker || !this.#checked || this.#checked.verdict === "well") return undefined;
    return {
      id: "unwell",
      message: `${this.#checker.subject} fails its check: ${this.#checked.detail}`,
      fix: "That is normal until the server has started. Meanwhile this node has the address only if no member is well.",
    };
  }
}

function configFor({ settings, leftovers }: ElectorOptions, checks: boolean): OwnershipConfig {
  const { election, vips, preference, deadAfterMs, announceEveryMs, fenceSeconds, arpProxies } = settings;
  return {
    node: settings.nodeName,
    boot: randomInt(2 ** 32),
    vips,
    preference,
    deadAfterMs,
    announceEveryMs,
    fenceSeconds,
    checks,
    knocks: settings.port !== undefined,
    arpProxies,
    lease:
      election.kind !== "kubernetes" && election.kind !== "etcd"
        ? undefined
        : { strict: election.strict, durationSeconds: election.leaseSeconds, retrySeconds: election.retrySeconds },
    inherited: leftovers.length > 0,
  };
}
