import { familyOf, hostPort, type Ip } from "../../base/address.ts";
import { codeOf, messageOf, OperatorError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Connection } from "../../base/network.ts";
import { openConnections } from "../../linux/connections.ts";
import { openNetfilter } from "../../linux/netfilter.ts";
import { type Rtnetlink, watchNetwork } from "../../linux/rtnetlink.ts";
import { type Firewall, OPEN, stepFirewall } from "../../plan/balance/firewall.ts";
import type { Spread, Target } from "../../plan/balance/rules.ts";
import { type Backend, backendsOf, type Front, isSame, isTaken, leftOut, spreadOf } from "../../plan/balance/spread.ts";
import { type BalancedStatus, PROBLEMS } from "../../plan/balance/status.ts";
import type { Flow } from "../../proto/netfilter.ts";
import { Backends, type BackendsOptions } from "./backends.ts";
import { Site } from "./site.ts";
import { Table } from "./table.ts";

/** For what no event announces: a flush, a sysctl, the firewall's drops and the Nodes. */
const LOOK_EVERY_MS = 500;
/** A full reading of the addresses is costly where kube-proxy binds thousands. */
const REREAD_MS = 5000;

export interface BalancerOptions extends Pick<BackendsOptions, "everyMs" | "check" | "onError"> {
  readonly table: string;
  readonly fronts: readonly Front[];
  readonly netlink: Rtnetlink;
  readonly log: Log;
  servers(): readonly Ip[];
  onChange(): void;
}

const serverOf = (flow: Flow): Target => ({ address: flow.server, port: flow.serverPort });

/** Anything but the kernel's refusal is our bug. */
function refusalIn(error: unknown): string {
  if (!(error instanceof OperatorError) && codeOf(error) === undefined) throw error;
  return messageOf(error);
}

/** Spreads the fronts' connections over the well servers. Making it changes nothing on the host. */
export class Balancer {
  readonly counts = { writes: 0, mends: 0, resets: 0 };
  readonly site: Site;
  readonly #options: BalancerOptions;
  readonly #netfilter = openNetfilter();
  readonly #connections = openConnections();
  readonly #table: Table;
  readonly #backends: Backends;
  #firewall: Firewall = OPEN;
  #counted: ReadonlyMap<string, number> | undefined;
  #obstacles = new Map<Ip, string | undefined>();
  #stirredAt: number | undefined;
  /** Why the kernel refused to show the table, and the tracked connections. */
  readonly #refusals: { table?: string; flows?: string } = {};
  #wake = (): void => {};
  #isDue = false;

  constructor(options: BalancerOptions) {
    const { netlink, fronts, table } = options;
    this.#options = options;
    this.site = new Site(
      netlink,
      fronts.map(({ address }) => address),
    );
    this.#table = new Table(table, this.#netfilter);
    this.#backends = new Backends({
      ...options,
      onChange: () => this.#lookSoon(),
      onGone: (target) => this.#guarded(() => this.#cutOff(target)),
    });
  }

  /** Until `signal` fires. A fault of the host's is reported and retried, since it must never cost the VIP. */
  async run(signal: AbortSignal): Promise<void> {
    const { fronts, onError, onChange } = this.#options;
    const watch = watchNetwork({
      onChange: (change) => {
        const isFront = change.kind === "address" && fronts.some(({ address }) => address === change.ip);
        if (change.kind === "address" && (isFront ? this.site.has(change.ip) !== change.removed : change.fenced))
          return;
        this.#stirredAt = isFront || change.kind === "overflow" ? -REREAD_MS : (this.#stirredAt ?? performance.now());
        if (isFront) this.#lookSoon();
      },
      onError,
    });
    signal.addEventListener("abort", () => this.#lookSoon(), { once: true });
    this.#stirredAt = -REREAD_MS;
    try {
      while (!signal.aborted) {
        this.#isDue = false;
        await this.#reconcile().catch((error: unknown) => {
          this.#refusals.table = refusalIn(error);
        });
        onChange();
        if (this.#isDue) continue;
        await new Promise<void>((resolve) => {
          const timer = setTimeout(resolve, LOOK_EVERY_MS);
          this.#wake = () => resolve(clearTimeout(timer));
        });
      }
    } finally {
      watch.close();
      this.#backends.watch([]);
      await this.#table.remove();
      this.#netfilter.close();
      this.#connections.close();
    }
  }

  /** Other hosts' open connections to a VIP. They have no socket under that address, so only we can list them. */
  clients(): Connection[] {
    if (this.#table.spreads.length === 0) return [];
    const flows = this.#guarded(() => this.#flows(false)) ?? [];
    return flows.filter(({ state }) => state === "open");
  }

  status(): BalancedStatus[] {
    const all = this.#known();
    const failure = this.#table.failure ?? this.#refusals.table;
    return this.#options.fronts.flatMap((front): BalancedStatus[] => {
      const { address, isLoopback } = front;
      const backends = backendsOf(front, all);
      const hasOtherFamily = backends.length === 0 && all.some(({ port }) => port === front.back);
      if (isLoopback && (hasOtherFamily || (backends.length === 0 && familyOf(address) === 6))) return [];
      const spread = this.#table.spreads.find((each) => isSame(each, { address, port: front.front }));
      const isActive = this.#isActive(front);
      const targets = (isActive && (isLoopback ? spread?.fromHere : spread?.fromOutside)) || [];
      const isUsed = (backend: Backend): boolean => targets.some((target) => isSame(target, backend));
      const hasOthers = !isLoopback && backends.some(({ isOwn }) => !isOwn);
      const sysctl = hasOthers ? this.#obstacles.get(address) : undefined;
      const standsIn = !isLoopback || isTaken(front, all) || this.#standIn(front) !== undefined;
      const warnings = [
        failure !== undefined && PROBLEMS.noTable(failure),
        this.#refusals.flows !== undefined && PROBLEMS.noFlows(this.#refusals.flows),
        sysctl !== undefined && PROBLEMS.noForwarding(sysctl),
        isActive && hasOthers && this.#firewall.kind === "shut" && PROBLEMS.firewall(),
        isActive && backends.length === 0 && PROBLEMS.noServers(address, front.front),
        backends.length > 0 && backends.every(({ well }) => well === false) && PROBLEMS.noneWell(front.back),
        backends.length > 0 && !standsIn && PROBLEMS.noAddress(familyOf(address)),
      ].filter((warning) => warning !== false);
      const isDead = failure !== undefined || (isLoopback && !spread && warnings.length > 0);
      const spreads = backends.some((backend) => !backend.isOwn && isUsed(backend));
      return [
        {
          address,
          port: front.front,
          state: isDead ? "failed" : !isActive ? "idle" : spreads ? "spreading" : "alone",
          backends: backends.map((each) => ({
            address: each.address,
            port: each.port,
            well: each.well ?? null,
            fault: each.fault ?? null,
            used: isUsed(each),
          })),
          warnings,
        },
      ];
    });
  }

  #lookSoon(): void {
    this.#isDue = true;
    this.#wake();
  }

  #isActive({ isLoopback, address }: Front): boolean {
    return isLoopback || this.site.has(address);
  }

  #known(): Backend[] {
    const { fronts, servers } = this.#options;
    return [...new Set(fronts.map(({ back }) => back))].flatMap((port) =>
      servers().map((address) => ({
        address,
        port,
        isOwn: this.site.has(address),
        ...this.#backends.verdict({ address, port }),
      })),
    );
  }

  #standIn({ address, isLoopback }: Front): Ip | undefined {
    return isLoopback ? this.site.standIn(familyOf(address), this.#options.servers()) : undefined;
  }

  async #reconcile(): Promise<void> {
    const { fronts, servers, log } = this.#options;
    const now = performance.now();
    if (this.#stirredAt !== undefined && now - this.#stirredAt >= REREAD_MS) {
      this.site.read();
      this.#stirredAt = undefined;
    }
    // A standby checks nobody. So when it takes over, the dead holder is not among the servers that it thinks well.
    const active = fronts.filter((front) => this.#isActive(front));
    this.#backends.watch(active.flatMap((front) => backendsOf(front, this.#known())));
    const vips = new Set(fronts.flatMap(({ address, isLoopback }) => (isLoopback ? [] : address)));
    const inFamily = (vip: Ip): Ip[] => servers().filter((server) => familyOf(server) === familyOf(vip));
    this.#obstacles = new Map(Array.from(vips, (vip) => [vip, this.site.obstacle(vip, inFamily(vip))]));
    if (vips.size > 0 && this.#table.spreads.length > 0) this.#watchFirewall(now);

    const firewall = this.#firewall;
    const passes = firewall.kind === "open" ? "yes" : now >= firewall.until ? "on-trial" : "no";
    const all = this.#known();
    const spreads = fronts.flatMap((front) => {
      const forwarding = this.#obstacles.get(front.address) === undefined ? passes : "no";
      return spreadOf(front, all, { forwarding, standIn: this.#standIn(front) }) ?? [];
    });
    const before = this.#table.spreads;
    const outcome = await this.#table.keep(spreads);
    this.#refusals.table = undefined;
    if (outcome === "same") return;
    this.counts.writes++;
    if (outcome === "mended") {
      this.counts.mends++;
      log("warn", `put back the nftables table ${this.#table.name}, which something had flushed`, { event: "mended" });
    }
    if (outcome === "mended" || !this.#counted) this.#counted = this.#netfilter.counters(this.#table.name);
    this.#guarded(() => this.#redirectOpening(before, spreads));
  }

  #watchFirewall(now: number): void {
    const [before, counted] = [this.#counted, this.#netfilter.counters(this.#table.name)];
    this.#counted = counted;
    const grew = (name: string): boolean => (counted.get(name) ?? 0) > (before?.get(name) ?? Number.POSITIVE_INFINITY);
    this.#firewall = stepFirewall(this.#firewall, grew, now);
  }

  #flows(withLoopback: boolean): Flow[] {
    const fronts = this.#options.fronts.filter(({ isLoopback }) => withLoopback || !isLoopback);
    const all = [...new Set(fronts.map(({ address }) => address))].flatMap((address) => this.#netfilter.flows(address));
    this.#refusals.flows = undefined;
    return all.filter(({ local, localPort }) =>
      fronts.some(({ address, front }) => address === local && front === localPort),
    );
  }

  /** A client's repeated SYN follows its first, so one that waits for a server that is now out is set free. */
  #redirectOpening(before: readonly Spread[], now: readonly Spread[]): void {
    const out = { here: leftOut(before, now, "here"), outside: leftOut(before, now, "outside") };
    for (const flow of out.here.length + out.outside.length > 0 ? this.#flows(true) : []) {
      const targets = this.site.has(flow.remote) ? out.here : out.outside;
      if (flow.state === "opening" && targets.some((target) => isSame(target, serverOf(flow))))
        this.#netfilter.forget(flow);
    }
  }

  /** A dead host sends no reset, so its idle clients are prodded into drawing one from this host. */
  #cutOff(target: Target): void {
    const flows = this.#flows(true).filter((flow) => flow.state === "open" && isSame(serverOf(flow), target));
    if (flows.length === 0) return;
    const loopbacks = this.#options.fronts.flatMap(({ address, isLoopback }) => (isLoopback ? address : []));
    for (const flow of flows) {
      this.#netfilter.forget(flow);
      if (!loopbacks.includes(flow.local)) this.#connections.tickle(flow);
    }
    this.#connections.resetClients(flows.filter(({ local }) => loopbacks.includes(local)));
    this.counts.resets += flows.length;
    const server = hostPort(target.address, target.port);
    this.#options.log("info", `reset ${flows.length} connections to ${server}, whose host is gone`, { event: "reset" });
  }

  #guarded<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      this.#refusals.flows = refusalIn(error);
      return undefined;
    }
  }
}
