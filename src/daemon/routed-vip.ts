import { Loopback } from "../announce/routes/loopback.ts";
import type { Router } from "../announce/routes/router.ts";
import { familyOf, hostPrefix, type Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import type { Settings } from "../config/settings.ts";
import { readNotes } from "../elect/annotations.ts";
import { type Checker, checkerFor } from "../elect/checks.ts";
import type { AddressStatus } from "../elect/status.ts";
import { ApiError } from "../kube/api-error.ts";
import { LeaseApi } from "../kube/lease.ts";
import { pause } from "../kube/waiting.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { DEGRADED_MS, judgeFitness, UNCHECKED } from "../plan/fitness.ts";
import { Drains } from "../plan/ownership/drains.ts";
import { lackOfSession } from "../plan/services/routed/routes.ts";
import type { Drain } from "../proto/hello.ts";
import { findDaemons } from "./control.ts";
import type { Kubernetes } from "./kubernetes.ts";
import { Narrator } from "./narrator.ts";
import type { VipPart } from "./vip-part.ts";

/** How long the routers get to act on a withdrawal, before packets that still come are refused. */
const LINGER_MS = 300;
const TEND_EVERY_MS = 500;
/** A first node must have its VIP within 2 s, whatever the API does. */
const RECALL_MS = 1000;
/** A table's route outlives a killed buoy, and without the address it would lead nowhere. */
const TABLE_FENCE_SECONDS = 120;

interface Tools {
  readonly netlink: Rtnetlink;
  readonly router: Router;
  readonly kubernetes: Kubernetes | undefined;
  readonly log: Log;
}

type Standing = Pick<AddressStatus, "reason" | "why" | "fix"> & { readonly state: string };

/** A VIP that every well node routes. */
export class RoutedVip implements VipPart {
  readonly narrator: Narrator;
  readonly loopback: Loopback;
  readonly #settings: Settings;
  readonly #tools: Tools;
  readonly #checker: Checker | undefined;
  readonly #drains = new Drains();
  #fitness = UNCHECKED;
  #detail = "";
  #hasAsked = false;
  #since: string | undefined;
  /** When the route was withdrawn, while the address is still there. */
  #withdrawnAt: number | undefined;
  #stage: "new" | "running" | "stopped" = "new";

  constructor(settings: Settings, tools: Tools) {
    const { check, vips, leftoverPrefixes, routing } = settings;
    this.#settings = settings;
    this.#tools = tools;
    this.narrator = new Narrator(tools.log);
    this.loopback = new Loopback(tools.netlink, vips, leftoverPrefixes);
    this.#checker = checkerFor(check, tools.kubernetes?.client, () => this.own, routing.pace.timeoutMs);
  }

  get own(): Ip[] {
    return this.loopback.own.map(({ ip }) => ip);
  }

  get plan(): string[] {
    const { nodeName, vips, routing } = this.#settings;
    const how = routing.way === "bgp" ? "advertises it by BGP" : `routes it in table ${routing.table.id}`;
    return [
      `node ${nodeName} holds ${vips.join(" and ")} on lo, and ${how} while it is well`,
      `no election; checks ${this.#checker?.subject ?? "nothing"}`,
      ...this.loopback.leftovers.map(
        ({ ip, prefix }) => `${ip}/${prefix} was left on this host: it is kept only if the node is well`,
      ),
    ];
  }

  drain(drain: Drain): void {
    this.#drains.order(drain);
    this.#tend();
  }

  learnDrains(drains: readonly Drain[]): void {
    const before = this.#isDrained;
    this.#drains.merge(drains);
    if (before !== this.#isDrained) this.#tend();
  }

  async run(stopping: Promise<void>): Promise<void> {
    const { router } = this.#tools;
    const ending = new AbortController();
    this.#stage = "running";
    this.loopback.adopt(this.#fenceSeconds);
    router.watch(() => this.#tell());
    const working = Promise.all([this.#check(ending.signal), this.#keepTending(ending.signal)]);
    try {
      await Promise.race([stopping, working]);
      const isAwaited = router.peers.some(({ state, gracefulRestart }) => state === "established" && gracefulRestart);
      const staysUp = isAwaited && this.#since !== undefined;
      this.#stage = "stopped";
      this.#tell();
      if (staysUp) this.loopback.hold(this.#fenceSeconds + 1);
      await router.stop();
      if (staysUp) return;
      if (this.#since !== undefined) await pause(LINGER_MS, ending.signal);
      this.loopback.release();
    } finally {
      ending.abort();
      await working.catch(() => {});
      this.loopback.close();
    }
  }

  keepHouse(): void {
    this.loopback.readOwn();
    this.#tell();
  }

  status(): AddressStatus[] {
    const { nodeName: node, vips, routing } = this.#settings;
    const [drained, well] = [this.#isDrained, this.#fitness.isFit === true];
    return vips.map((address) => {
      const { state, ...words } = this.#standing(address);
      const holds = state === "holding";
      return {
        address,
        holder: holds ? node : null,
        holders: holds ? [node] : [],
        since: holds ? (this.#since ?? null) : null,
        ...words,
        successor: null,
        confirmed: null,
        decidedBy: routing.way === "bgp" ? "bgp" : "table",
        claim: null,
        members: [{ node, mac: "", role: state, well, drained, preference: 0 }],
        drained: drained ? [node] : [],
        warnings: [...this.loopback.warnings, ...this.#tools.router.warnings],
        local: { node, state, interface: "lo" },
      };
    });
  }

  get #isDrained(): boolean {
    return this.#drains.has(this.#settings.nodeName);
  }

  /** The address must last for as long as a router may send packets to it. */
  get #fenceSeconds(): number {
    const { fenceSeconds, routing } = this.#settings;
    return Math.max(fenceSeconds, routing.way === "table" ? TABLE_FENCE_SECONDS : this.#tools.router.restartSeconds);
  }

  async #check(signal: AbortSignal): Promise<void> {
    const checker = this.#checker;
    while (!signal.aborted) {
      const beganAt = performance.now();
      const { verdict, detail } = (await checker?.run(signal)) ?? { verdict: "well", detail: "" };
      const isDecisive =
        verdict === "degraded" && performance.now() - (this.#fitness.failingSince ?? beganAt) >= DEGRADED_MS;
      const isGeneral =
        verdict === "degraded" && (!isDecisive || (await this.#tools.kubernetes?.areOthersUnwell(signal)) === true);
      if (verdict === "well") await this.#recallDrains(signal);
      const found = { verdict, beganAt, isGeneral };
      this.#fitness = judgeFitness(this.#fitness, found, this.#settings.routing.pace, performance.now());
      if (verdict !== "well") this.#detail = detail;
      this.#tend();
      await pause(this.#fitness.waitMs, signal);
    }
  }

  /** The Services bring the drains too, but later, and a route that comes and goes breaks connections on every node. */
  async #recallDrains(signal: AbortSignal): Promise<void> {
    const [{ services }, { kubernetes }] = [this.#settings, this.#tools];
    if (this.#hasAsked || !services || !kubernetes) return;
    this.#hasAsked = true;
    const { namespace = kubernetes.namespace, name } = services.lease;
    try {
      const lease = await new LeaseApi(kubernetes.client, namespace, name).read(RECALL_MS, signal);
      if (lease) this.#drains.merge(readNotes(lease).drains);
    } catch (error) {
      if (!(error instanceof ApiError) && !signal.aborted) throw error;
    }
  }

  /** A check may hang, or come seldom, and the fence cannot wait for it. */
  async #keepTending(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      this.#tend();
      await pause(TEND_EVERY_MS, signal);
    }
  }

  /** The address comes before its route, and goes after it. */
  #tend(): void {
    const { isFit } = this.#fitness;
    if (this.#stage !== "running" || isFit === undefined) return;
    const serves = isFit && !this.#isDrained && this.loopback.hold(this.#fenceSeconds);
    if (serves !== (this.#since !== undefined) || this.#withdrawnAt === undefined) {
      this.#withdrawnAt = performance.now();
      const loss = this.#since && !serves ? (this.#isDrained ? "drained" : "unwell") : undefined;
      if (loss) this.narrator.counts.lost.set(loss, (this.narrator.counts.lost.get(loss) ?? 0) + 1);
      this.#since = serves ? new Date().toISOString() : undefined;
      this.#offer(serves);
      this.#tell();
    }
    if (!serves && performance.now() - this.#withdrawnAt >= LINGER_MS) this.loopback.release();
  }

  #offer(serves: boolean): void {
    const { vips, routing, services } = this.#settings;
    const { way, communities, localPref, table } = routing;
    // Beside Services, it is they that can tell a stale route from one in use.
    const isAlone = (): boolean => table.isAllOurs && services?.scope.way !== "table" && findDaemons().length < 2;
    const routes = (way === "bgp" ? vips : []).map((ip) => ({
      ip,
      prefix: hostPrefix(ip),
      communities,
      localPref,
      peers: undefined,
    }));
    this.#tools.router.offer("vip", {
      bgp: serves ? routes : [],
      withheld: serves ? [] : routes,
      table: serves && way === "table" ? vips : [],
      isStale: (address) => way === "table" && (vips.includes(address) || isAlone()),
    });
  }

  #standing(address: Ip): Standing {
    const { nodeName, routing } = this.#settings;
    const { router } = this.#tools;
    const subject = this.#checker?.subject ?? "its check";
    const standing = (state: string, reason: string, why: string, fix?: string): Standing => ({
      state,
      reason,
      why,
      fix: fix ?? null,
    });
    if (this.#stage === "stopped") return standing("standby", "stopped", "buoy is stopping");
    if (this.#fitness.isFit === undefined) return standing("listening", "listening", `${subject} is being checked`);
    if (this.#isDrained) return standing("standby", "drained", "this node is drained", `Run: buoy undrain ${nodeName}`);
    if (!this.#fitness.isFit)
      return standing(
        "standby",
        "unwell",
        `${subject} fails its check: ${this.#detail}`,
        "Start or mend it. The route returns by itself.",
      );
    const refusal = this.loopback.problem;
    if (refusal) return standing("blocked", refusal.id, refusal.message, refusal.fix);
    const { sessions, fault } = router.reach(routing.way);
    const told = sessions.filter(({ families }) => families.includes(familyOf(address))).map(({ peer }) => peer);
    if (routing.way === "table" ? router.isInTable(address) : told.length > 0) {
      const where =
        routing.way === "table" ? `has its route in table ${routing.table.id}` : `advertises it to ${told.join(", ")}`;
      return standing("holding", "routed", `this node is well, and ${where}`);
    }
    const { peers, warnings } = router;
    if (peers.some(({ state, lastError }) => state !== "established" && !lastError))
      return standing("listening", "listening", "a BGP session is being opened");
    const { message, fix } =
      fault ?? (peers.length === 0 ? warnings[0] : undefined) ?? lackOfSession(sessions, address);
    return standing("blocked", "no-route", message, fix);
  }

  #tell(): void {
    // The one member is this node, which the lines about its state cover.
    this.narrator.tell(this.status().map((each) => ({ ...each, members: [] })));
  }
}
