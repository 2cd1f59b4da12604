import { isDeepStrictEqual } from "node:util";
import type { Ip } from "../../base/address.ts";
import type { Log } from "../../base/log.ts";
import type { Link } from "../../base/network.ts";
import { type Range, subnet } from "../../base/range.ts";
import { listed } from "../../base/text.ts";
import { openConnections } from "../../linux/connections.ts";
import { openHostRoutes } from "../../linux/host-routes.ts";
import type { Reader } from "../../linux/poll.ts";
import { type Change, type Rtnetlink, watchNetwork } from "../../linux/rtnetlink.ts";
import { openWireGuard } from "../../linux/wireguard.ts";
import { openLedger } from "../../linux/wireguard-ledger.ts";
import { IPVS_LINK } from "../../plan/leftover.ts";
import { ownAddresses } from "../../plan/link.ts";
import { ledgerMetric } from "../../plan/mesh/choose.ts";
import type { MeshDemand, Problem, Steered } from "../../plan/mesh/demand.ts";
import type { Mark } from "../../plan/mesh/entitlement.ts";
import { type Plan, planServices, type Scene, unreachedFix } from "../../plan/mesh/services.ts";
import { Table } from "../../plan/mesh/table.ts";
import { hostEntry, type Peer } from "../../proto/wireguard.ts";
import { PulseTaker } from "./pulses.ts";
import { findAgain, LOOK_EVERY_MS, linkProblem, refusalOf } from "./tunnel.ts";

/** Nothing tells of a lost route or note either, and checking them costs a system call for each address. */
const AUDIT_EVERY_MS = 10_000;
/** The kernel's filter for sockets has jumps of limited reach. */
const RESETS_AT_ONCE = 64;

export interface MeshServicesOptions {
  readonly link: Link;
  readonly netlink: Rtnetlink;
  readonly log: Log;
  readonly deadAfterMs: number;
  /** Tells this daemon's entries from those of one for another class of Services. */
  readonly group: string;
  onChange(): void;
  onError(error: unknown): void;
}

/** What the API says beside the Services. */
export interface Surroundings {
  /** The ranges that an administrator has set aside. Outside them, only unused addresses of the subnet are taken. */
  readonly pools: readonly Range[];
  readonly vips: ReadonlySet<Ip>;
  /** A Node's own connections go through its kube-proxy, so a move must not reset them. */
  readonly isNode: boolean;
}

/** Lists each Service's address under the peer of a live node. What it made outlasts it, so a restart costs nothing. */
export class MeshServices {
  readonly #options: MeshServicesOptions;
  readonly #wireGuard = openWireGuard();
  readonly #routes = openHostRoutes();
  readonly #ledger = openLedger();
  readonly #connections = openConnections();
  readonly #pulses: PulseTaker;
  /** Of our notes. One more is that of a borrowed entry's. */
  readonly #metric: number;
  /** Addresses whose packets have been seen to enter the tunnel since the last audit. */
  readonly #routed = new Set<Ip>();
  #link: Link;
  #demands: readonly MeshDemand[] | undefined;
  #surroundings: Surroundings = { pools: [], vips: new Set(), isNode: true };
  #marks: ReadonlyMap<Ip, Mark> | undefined;
  #plan: Plan | undefined;
  #steered: ReadonlyMap<Ip, Steered> = new Map();
  #obstacle: Problem | undefined;
  /** The table that the last plan was made for, unless something else has changed since. */
  #seen: readonly Peer[] | undefined;
  #auditAt = 0;
  #sources: { readonly watch: Reader; readonly timer: NodeJS.Timeout } | undefined;
  #working: Promise<void> | undefined;
  #again = false;

  constructor(options: MeshServicesOptions) {
    const { link, group, deadAfterMs, onError } = options;
    this.#options = options;
    this.#link = link;
    this.#metric = ledgerMetric(link.name, group);
    this.#pulses = new PulseTaker({ deadAfterMs, onChange: () => this.#replan(), onError });
  }

  start(): void {
    const watch = watchNetwork({ onChange: (change) => this.#changed(change), onError: this.#options.onError });
    this.#sources = { watch, timer: setInterval(() => this.#look(), LOOK_EVERY_MS) };
    this.#look();
  }

  /** The whole set. Nothing is removed before the first call. */
  want(demands: readonly MeshDemand[], surroundings: Surroundings): void {
    if (isDeepStrictEqual(surroundings, this.#surroundings) && isSame(demands, this.#demands)) return;
    this.#demands = demands;
    this.#surroundings = surroundings;
    this.#replan();
  }

  /** Undefined until the address has been dealt with. */
  steered(address: Ip): Steered | undefined {
    return this.#obstacle ? { problem: this.#obstacle } : this.#steered.get(address);
  }

  get warnings(): Problem[] {
    const { name } = this.#link;
    if (this.#obstacle) return [this.#obstacle];
    const unreached = this.#plan?.unreached ?? [];
    const message = `no peer of ${name} leads to ${listed(unreached)}, so this node sends no Service's packets there`;
    return unreached.length > 0 ? [{ id: "no-peer", message, fix: unreachedFix(name) }] : [];
  }

  async stop(): Promise<void> {
    clearInterval(this.#sources?.timer);
    this.#sources?.watch.close();
    this.#sources = undefined;
    await this.#working;
    this.#pulses.watch(new Set());
    for (const each of [this.#wireGuard, this.#routes, this.#ledger, this.#connections]) each.close();
  }

  #changed(change: Change): void {
    const isElsewhere = "link" in change && change.link !== this.#link.index && !this.#obstacle;
    if (isElsewhere || (change.kind === "address" && change.fenced)) return;
    this.#auditAt = 0;
    this.#look();
  }

  #replan(): void {
    this.#seen = undefined;
    this.#look();
  }

  #look(): void {
    this.#again = true;
    if (this.#sources && this.#demands) this.#working ??= this.#work().catch(this.#options.onError);
  }

  async #work(): Promise<void> {
    // Lets the caller note that a run is under way, and gathers what else happens in this turn.
    await Promise.resolve();
    while (this.#again && this.#sources) {
      this.#again = false;
      const [steered, warnings] = [this.#steered, this.warnings];
      try {
        this.#obstacle = await this.#reconcile();
      } catch (error) {
        this.#obstacle = refusalOf(error, this.#link.name);
        if (!this.#obstacle) throw error;
      }
      if (this.#obstacle) this.#auditAt = 0;
      if (!isDeepStrictEqual([steered, warnings], [this.#steered, this.warnings])) this.#options.onChange();
    }
    this.#working = undefined;
  }

  async #reconcile(): Promise<Problem | undefined> {
    const link = findAgain(this.#link, this.#options.netlink);
    // What was seen through a link that is gone says nothing about the nodes.
    if (!link?.up || link.index !== this.#link.index) this.#pulses.watch(new Set());
    this.#link = link ?? this.#link;
    if (!link?.up) return linkProblem(this.#link.name, link !== undefined);
    const peers = await this.#wireGuard.peers(link);
    const isAudit = performance.now() >= this.#auditAt;
    if (!isAudit && isDeepStrictEqual(peers, this.#seen)) return undefined;
    this.#seen = peers;
    if (isAudit) {
      this.#auditAt = performance.now() + AUDIT_EVERY_MS;
      this.#routed.clear();
    }
    const scene = this.#scene(new Table(peers));
    await this.#carryOut(planServices(this.#demands ?? [], scene), scene, isAudit);
    return undefined;
  }

  #scene(table: Table): Scene {
    const { netlink } = this.#options;
    const { index, name } = this.#link;
    const addresses = netlink.addresses();
    const inTunnel = ownAddresses(addresses, []).filter(({ link }) => link === index);
    // kube-proxy in IPVS mode puts every Service's address on a link of its own.
    const wanted = new Set(this.#demands?.map(({ address }) => address));
    const holders = new Set(addresses.filter(({ ip }) => wanted.has(ip)).map(({ link }) => link));
    const ipvs = [...holders].find((link) => netlink.link(link)?.name === IPVS_LINK);
    this.#marks ??= new Map(
      this.#ledger
        .notes()
        .filter(({ metric }) => this.#isOwn(metric))
        .map(({ address, metric }) => [address, metric === this.#metric ? "made" : "borrowed"]),
    );
    return {
      link: name,
      table,
      own: new Set(addresses.filter(({ link }) => link !== ipvs).map(({ ip }) => ip)),
      subnets: inTunnel.map(({ ip, prefix }) => subnet(ip, prefix)),
      ...this.#surroundings,
      ledger: this.#marks,
      salt: inTunnel[0]?.ip ?? "",
      chosen: this.#plan?.chosen ?? new Map(),
      health: (node) => this.#pulses.health(node),
      entersTunnel: (node) => this.#routes.wayTo(node) === index,
    };
  }

  /** A note comes before what it is about and goes after it, so that a crash between them leaves nothing for good. */
  async #carryOut(plan: Plan, { ledger: before, chosen }: Scene, isAudit: boolean): Promise<void> {
    const link = this.#link;
    this.#note(new Map([...before, ...plan.ledger]), isAudit);
    for (const [peer, addresses] of plan.allow) await this.#wireGuard.allow(link, peer, addresses.map(hostEntry));
    await this.#wireGuard.forget(link, plan.forget.map(hostEntry));
    for (const address of before.keys()) {
      if (plan.ledger.has(address)) continue;
      this.#routes.remove(link.index, address);
      this.#routed.delete(address);
    }
    this.#note(plan.ledger, false);
    const steered = new Map(plan.steered);
    for (const address of plan.chosen.keys()) {
      const problem = this.#route(address);
      if (problem) steered.set(address, { problem });
    }
    this.#plan = plan;
    this.#steered = steered;
    this.#pulses.watch(plan.watched);
    this.#tell(plan, chosen);
  }

  #note(marks: ReadonlyMap<Ip, Mark>, always: boolean): void {
    const isKnown = marks.size === this.#marks?.size && [...marks].every(([ip, mark]) => this.#marks?.get(ip) === mark);
    if (isKnown && !always) return;
    const notes = Array.from(marks, ([address, mark]) => ({ address, metric: this.#metric + Number(mark !== "made") }));
    this.#ledger.keep(notes, (metric) => this.#isOwn(metric));
    this.#marks = marks;
  }

  #isOwn(metric: number): boolean {
    return metric === this.#metric || metric === this.#metric + 1;
  }

  /** Even this host's kube-proxy sees a packet only once it has a route. In IPVS mode that is a local one. */
  #route(address: Ip): Problem | undefined {
    const { index, name } = this.#link;
    const leadsIn = (): boolean => [index, "local"].includes(this.#routes.wayTo(address));
    if (!this.#routed.has(address) && !leadsIn()) {
      this.#routes.add(index, address);
      const message = `packets for ${address} do not enter ${name}: another route or rule takes them`;
      if (!leadsIn()) return { id: "no-route", message, fix: `Remove what this shows: ip route get ${address}` };
    }
    this.#routed.add(address);
    return undefined;
  }

  #tell({ chosen, allow }: Plan, before: ReadonlyMap<Ip, string>): void {
    const { log } = this.#options;
    const changed = [...allow.values()].flat().filter((address) => before.has(address));
    const moved = changed.filter((address) => before.get(address) !== chosen.get(address));
    const mended = changed.filter((address) => before.get(address) === chosen.get(address));
    if (mended.length > 0) log("info", `put ${listed(mended)} back on ${this.#link.name}`, { event: "mended" });
    // The next node knows none of these connections, and an idle client would wait on its own for minutes.
    for (let at = 0; at < moved.length && !this.#surroundings.isNode; at += RESETS_AT_ONCE)
      this.#connections.reset(moved.slice(at, at + RESETS_AT_ONCE));
  }
}

function isSame(a: readonly MeshDemand[], b: readonly MeshDemand[] | undefined): boolean {
  const isAlike = ({ address, nodes }: MeshDemand, at: number): boolean =>
    address === b?.[at]?.address && isDeepStrictEqual(nodes, b[at].nodes);
  return a.length === b?.length && a.every(isAlike);
}
