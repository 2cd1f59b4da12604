import type { Ip } from "../../base/address.ts";
import { type Fields, fields } from "../../base/json.ts";
import type { Log } from "../../base/log.ts";
import { readTunnels, type Tunnel } from "../../config/kube-vip/tunnels.ts";
import type { KubernetesElection, Settings } from "../../config/settings.ts";
import { type Checker, checkerFor } from "../../elect/checks.ts";
import type { AddressStatus } from "../../elect/status.ts";
import { ApiError } from "../../kube/api-error.ts";
import { LeaseApi } from "../../kube/lease.ts";
import { pause } from "../../kube/waiting.ts";
import { GatewayLinks } from "../../linux/gateway.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { ownAddresses } from "../../plan/link.ts";
import type { Problem } from "../../plan/services/types.ts";
import type { Scene } from "../../services/extras/extras.ts";
import { digest } from "../../services/leases.ts";
import type { ServicesStatus } from "../../services/status.ts";
import { findDaemons } from "../control.ts";
import type { Kubernetes } from "../kubernetes.ts";
import type { VipPart } from "../vip-part.ts";
import { removeTunnels } from "./remnants.ts";
import { type Load, Seat, unheld } from "./seat.ts";
import type { SidelineTools } from "./sidelines.ts";
import { Tenants } from "./tenants.ts";

/** The Secret is asked for, not watched, since kube-vip's users grant only get. */
const EVERY_MS = { secret: 10_000, failedSecret: 2000, pass: 250, check: 1000 };
const SECRET_TIMEOUT_MS = 3000;
const FAILED_CHECKS = 3;

interface Tools extends Pick<SidelineTools, "labels" | "onPass"> {
  readonly netlink: Rtnetlink;
  readonly kubernetes: Kubernetes;
  readonly log: Log;
}

interface Post {
  readonly lease: string;
  readonly tunnels: readonly Tunnel[];
  readonly load: Load;
}

/** kube-vip's WireGuard mode, for the VIPs and the Services. */
export class Gateway implements VipPart {
  readonly #settings: Settings;
  readonly #election: KubernetesElection;
  readonly #tools: Tools;
  readonly #links = new GatewayLinks();
  readonly #checker: Checker | undefined;
  readonly #tenants: Tenants | undefined;
  /** By Lease. `gist` stands for the tunnels' settings. */
  readonly #seats = new Map<string, { readonly seat: Seat; readonly gist: string }>();
  #tunnels: readonly Tunnel[] | undefined;
  #secretProblem: Problem | undefined;
  #unwell: Problem | undefined;

  constructor(settings: Settings, election: KubernetesElection, tools: Tools) {
    const { client } = tools.kubernetes;
    this.#settings = settings;
    this.#election = election;
    this.#tools = tools;
    this.#checker = settings.vips.length > 0 ? checkerFor(settings.check, client, () => this.own) : undefined;
    this.#unwell = this.#checker && { id: "listening", message: `${this.#checker.subject} is being checked`, fix: "" };
    this.#tenants = settings.services && new Tenants({ ...tools, client, settings, services: settings.services });
  }

  get own(): Ip[] {
    return ownAddresses(this.#tools.netlink.addresses(), this.#settings.vips).map(({ ip }) => ip);
  }

  get plan(): string[] {
    const { nodeName, vips, services } = this.#settings;
    const served = [...vips, ...(services ? ["the Services"] : [])].join(" and ");
    return [`node ${nodeName} serves ${served} through the WireGuard tunnels of ${this.#secret}; Leases decide`];
  }

  /** Tells the commands that this daemon has Services. */
  get group(): string | undefined {
    const { services } = this.#settings;
    return services && `${this.#tools.kubernetes.namespace}/${services.lease.name}`;
  }

  get scene(): Scene | undefined {
    return this.#tenants?.sidelines.extras.scene;
  }

  get narrator(): Pick<Seat["narrator"], "counts"> {
    return this.#vipSeat?.narrator ?? { counts: { acquired: 0, lost: new Map() } };
  }

  status(): AddressStatus[] {
    const held = this.#vipSeat?.status() ?? [];
    const problem = this.#secretProblem;
    return this.#settings.vips.map((address) => {
      const status = held.find((each) => each.address === address);
      if (status) return { ...status, warnings: [...status.warnings, ...(problem ? [problem] : [])] };
      const lack = this.#tunnels
        ? { id: "no-tunnel", message: `${this.#secret} has no tunnel for ${address}`, fix: "Add one with that vip." }
        : { id: "listening", message: `${this.#secret} is being read`, fix: "" };
      return unheld(address, this.#settings.nodeName, problem ?? lack);
    });
  }

  services(): ServicesStatus | undefined {
    const tunnels = [...this.#seats.values()].flatMap(({ seat }) => (seat === this.#vipSeat ? [] : seat.status()));
    return this.#tenants?.status(tunnels, this.#secretProblem ? [this.#secretProblem] : []);
  }

  async run(stopping: Promise<void>): Promise<void> {
    const ending = new AbortController();
    const errors: unknown[] = [];
    const fail = (error: unknown): void => {
      if (!ending.signal.aborted) errors.push(error);
      ending.abort();
    };
    const every = async (work: (signal: AbortSignal) => Promise<number>): Promise<void> => {
      while (!ending.signal.aborted) await pause(await work(ending.signal), ending.signal);
    };
    // Beside another daemon, a tunnel that is there may be in use.
    if (findDaemons().length < 2) await removeTunnels(this.#links);
    void stopping.then(() => ending.abort());
    this.#tenants?.mirror.start();
    const loops = [
      every((signal) => this.#readSecret(signal)),
      every(() => this.#pass(fail)),
      this.#check(ending.signal),
    ];
    await Promise.all(loops.map((loop) => loop.catch(fail)));
    await Promise.all([this.#tenants?.stop(), ...Array.from(this.#seats.values(), ({ seat }) => seat.stop())]);
    if (errors.length > 0) throw errors[0];
  }

  get #secret(): string {
    return `the Secret ${this.#election.fallbackNamespace}/wireguard`;
  }

  get #vipSeat(): Seat | undefined {
    return this.#seats.get(this.#election.leaseName)?.seat;
  }

  /** A Secret that has gone or turned bad leaves the tunnels as they were. */
  async #readSecret(signal: AbortSignal): Promise<number> {
    const { kubernetes, log } = this.#tools;
    const path = `/api/v1/namespaces/${this.#election.fallbackNamespace}/secrets/wireguard`;
    let fault: { readonly message: string; readonly fix: string } | undefined;
    try {
      const secret = await kubernetes.client.request<Fields>({
        method: "GET",
        path,
        timeoutMs: SECRET_TIMEOUT_MS,
        signal,
      });
      const read = readTunnels(fields(secret.data));
      if (read.ok) this.#tunnels = read.value;
      else fault = read;
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      fault = error.status === 404 ? { message: "it does not exist", fix: "Create it." } : error;
    }
    const problem = fault && {
      id: "tunnel-secret",
      message: `cannot use ${this.#secret}: ${fault.message}`,
      fix: fault.fix,
    };
    if (problem && problem.message !== this.#secretProblem?.message) log("warn", problem.message, { fix: problem.fix });
    if (!problem && this.#secretProblem) log("info", `${this.#secret} has been read`);
    this.#secretProblem = problem;
    return problem ? EVERY_MS.failedSecret : EVERY_MS.secret;
  }

  async #check(signal: AbortSignal): Promise<void> {
    for (let failures = 0; this.#checker && !signal.aborted; await pause(EVERY_MS.check, signal)) {
      const { verdict, detail } = await this.#checker.run(signal);
      failures = verdict === "well" ? 0 : failures + 1;
      const message = `${this.#checker.subject} fails its check: ${detail}`;
      if (failures === 0) this.#unwell = undefined;
      else if (failures >= FAILED_CHECKS) this.#unwell = { id: "unwell", message, fix: "Start or mend it." };
    }
  }

  #posts(tunnels: readonly Tunnel[]): Post[] {
    const { vips, port = 0, nodeName } = this.#settings;
    const ofApi = tunnels.filter(({ vip }) => vips.includes(vip));
    const load = { ports: [{ protocol: "TCP", port }], isForwarded: false, unfit: this.#unwell };
    const loads = this.#tenants?.review(
      tunnels.map(({ vip }) => vip),
      vips,
      nodeName,
    );
    return [
      ...(ofApi.length > 0 ? [{ lease: this.#election.leaseName, tunnels: ofApi, load }] : []),
      ...tunnels.flatMap((tunnel) => {
        const asked = loads?.get(tunnel.vip);
        // Never the Lease that a Service names, which could be anyone's.
        return asked ? { lease: `buoy-tunnel-${digest(tunnel.vip, 12)}`, tunnels: [tunnel], load: asked } : [];
      }),
    ];
  }

  async #pass(onError: (error: unknown) => void): Promise<number> {
    if (!this.#tunnels) return EVERY_MS.pass;
    const tunnels = this.#tunnels;
    const posts = this.#posts(tunnels);
    const gistOf = (post: Post): string => digest(JSON.stringify(post.tunnels), 64);
    // The old go first, since the new may take their links' names.
    for (const [lease, { seat, gist }] of this.#seats) {
      if (posts.some((post) => post.lease === lease && gistOf(post) === gist)) continue;
      await seat.stop();
      this.#seats.delete(lease);
    }
    for (const post of posts) {
      const seat = this.#seats.get(post.lease)?.seat ?? this.#open(post, onError);
      seat.load = post.load;
      this.#seats.set(post.lease, { seat, gist: gistOf(post) });
    }
    const held = [...this.#seats.values()].flatMap(({ seat }) => (seat.holds ? seat.status() : []));
    this.#tenants?.follow(
      tunnels,
      this.#settings.vips,
      held.map(({ address }) => address),
    );
    return EVERY_MS.pass;
  }

  #open({ lease, tunnels, load }: Post, onError: (error: unknown) => void): Seat {
    const { netlink, kubernetes, log } = this.#tools;
    const { leaseName, leaseSeconds, retrySeconds, leaseAnnotations } = this.#election;
    const { nodeName: node, fenceSeconds: deadlineSeconds, services } = this.#settings;
    const isVips = lease === leaseName;
    const namespace = (isVips ? undefined : services?.lease.namespace) ?? kubernetes.namespace;
    const seat = new Seat(tunnels, load, {
      ...{ links: this.#links, netlink, lease, node, log },
      api: new LeaseApi(kubernetes.client, namespace, lease),
      annotations: isVips ? leaseAnnotations : {},
      timers: { leaseSeconds, deadlineSeconds, retrySeconds },
    });
    seat.start(onError);
    return seat;
  }
}
