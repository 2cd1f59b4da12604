import { setTimeout as sleep } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { type Ip, isForHosts } from "../../base/address.ts";
import { messageOf, OperatorError, UsageError } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import { plural } from "../../base/text.ts";
import type { Settings } from "../../config/settings.ts";
import type { VrrpElection } from "../../config/vrrp.ts";
import { type Checker, checkerFor } from "../../elect/checks.ts";
import type { AddressStatus } from "../../elect/status.ts";
import {
  type Counts,
  type FromVrrp,
  PULSE_EVERY_MS,
  type Setup,
  type ToVrrp,
  type Verdicts,
} from "../../elect/vrrp/messages.ts";
import type { Local } from "../../elect/vrrp/status.ts";
import type { Rtnetlink } from "../../linux/rtnetlink.ts";
import { ownAddresses } from "../../plan/link.ts";
import { addressesOf, instancesOf } from "../../plan/vrrp/config.ts";
import { count, type Streak } from "../../plan/vrrp/tracking.ts";
import type { VipPart } from "../vip-part.ts";
import { Chronicle } from "./chronicle.ts";
import { type Loaded, load } from "./load.ts";
import { describeVrrp } from "./plan.ts";
import { Tracked } from "./scripts.ts";

const PROGRAM = new URL("vrrp-worker.js", import.meta.url);
/** Well above the time between two rounds of the daemon's housekeeping. */
const STALL_MS = 3000;
const CHECK = { everyMs: 500, rise: 2, fall: 3 } as const;

/** The VIPs of VRRP instances. */
export class Vrrp implements VipPart {
  readonly plan: readonly string[];
  readonly narrator: Chronicle;
  tally: Counts = { sent: { vrrp: 0, arp: 0, ndp: 0 }, drops: new Map() };
  readonly #settings: Settings;
  readonly #election: VrrpElection;
  readonly #netlink: Rtnetlink;
  readonly #log: Log;
  readonly #checker: Checker | undefined;
  /** Those that the thread has been sent, from the one that it last reported on. */
  readonly #generations = new Map<number, Loaded>();
  /** The balancer keeps the addresses of the start. */
  readonly #spread: readonly Ip[] | undefined;
  #generation = 0;
  #ownLink = 1;
  #loaded: Loaded;
  #worker: Worker | undefined;
  #tracked: readonly Tracked[] = [];
  #reloading = Promise.resolve();
  #reloadFault: string | undefined;
  #illness: string | undefined;
  #isDrained = false;
  #isEarly = true;
  #isStopping = false;

  constructor(settings: Settings, election: VrrpElection, { netlink, log }: { netlink: Rtnetlink; log: Log }) {
    this.#settings = settings;
    this.#election = election;
    this.#netlink = netlink;
    this.#log = log;
    this.#loaded = load(settings, election, netlink, []);
    for (const warning of this.#loaded.warnings) log("warn", warning);
    this.#spread = settings.balance?.ports.length ? this.vips : undefined;
    this.#checker = checkerFor(settings.check, undefined, () => this.#own());
    this.plan = describeVrrp(settings, election, this.#loaded);
    this.narrator = new Chronicle(this.#loaded, () => this.#local(), log);
  }

  /** The addresses that clients use. */
  get vips(): Ip[] {
    return instancesOf(this.#loaded.groups)
      .flatMap(addressesOf)
      .map(({ ip }) => ip)
      .filter(isForHosts);
  }

  status(): AddressStatus[] {
    return this.narrator.status();
  }

  stalledSince(at: number): boolean {
    return performance.now() - at > STALL_MS;
  }

  drain({ node, drained }: { readonly node: string; readonly drained: boolean }): void {
    if (node !== this.#settings.nodeName)
      throw new UsageError("VRRP carries no orders between members", { fix: `Run the command on ${node}.` });
    this.#isDrained = drained;
    this.#tell();
  }

  /** One at a time. Whatever goes wrong, what runs now goes on. */
  reload(): void {
    this.#reloading = this.#reloading.then(async () => {
      if (!this.#worker || this.#isStopping) return;
      try {
        const loaded = load(this.#settings, this.#election, this.#netlink, instancesOf(this.#loaded.groups));
        for (const warning of loaded.warnings) this.#log("warn", warning);
        await this.#apply(loaded, true);
        this.#reloadFault = undefined;
        this.#log("info", `reloaded: ${plural(instancesOf(loaded.groups).length, "instance")}`, { event: "reloaded" });
      } catch (error) {
        const fix =
          error instanceof OperatorError && !error.message.includes("\n")
            ? error.fix
            : "Correct it, and send SIGHUP again.";
        this.#reloadFault = messageOf(error).replaceAll(/\n\s*/g, " ");
        this.#log("error", `not reloaded, so the old settings stay in force: ${this.#reloadFault}`, {
          event: "reload-failed",
          fix,
        });
      }
      this.narrator.narrate();
    });
  }

  async run(stopping: Promise<void>): Promise<void> {
    const setup: Setup = { hasWitness: this.#election.hasWitness, arpProxies: this.#settings.arpProxies };
    const worker = new Worker(PROGRAM, { workerData: setup, resourceLimits: { maxYoungGenerationSizeMb: 2 } });
    const ended = new Promise((resolve, reject) => worker.on("exit", resolve).on("error", reject));
    const ending = new AbortController();
    this.#worker = worker.on("message", (message: FromVrrp) => this.#hear(message));
    const pulse = setInterval(() => this.#send({ kind: "pulse" }), PULSE_EVERY_MS);
    void stopping.then(() => {
      this.#send({ kind: "stop" });
      this.#isStopping = true;
    });
    try {
      await this.#apply(this.#loaded, false);
      await Promise.race([ended, this.#begin(ending.signal).then(() => ended)]);
    } finally {
      ending.abort();
      clearInterval(pulse);
      for (const each of this.#tracked) each.stop();
    }
    await this.narrator.stop();
  }

  /** Waits for the start-up delay and the first check, and then goes on checking. */
  async #begin(signal: AbortSignal): Promise<void> {
    const pause = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});
    const checker = this.#checker;
    let streak: Streak = { isPassing: undefined, against: 0 };
    await pause(this.#loaded.startupDelayMs);
    while (!signal.aborted) {
      const result = await checker?.run(signal);
      const before = streak.isPassing;
      streak = count(streak, result === undefined || result.verdict === "well", CHECK);
      if (streak.isPassing !== before) {
        this.#illness = streak.isPassing ? undefined : `${checker?.subject} fails its check: ${result?.detail}`;
        this.#isEarly = false;
        this.#tell();
      }
      if (!checker) return;
      await pause(CHECK.everyMs);
    }
  }

  /** A reload waits for the first result of each new script, so that no instance is judged without it. */
  async #apply(loaded: Loaded, isReload: boolean): Promise<void> {
    const firsts: Promise<void>[] = [];
    const tracked = loaded.scripts.flatMap((script) => {
      const program = loaded.programs.get(script.command);
      const fresh = program && new Tracked(script, program);
      const kept = this.#tracked.find(({ key }) => key === fresh?.key);
      if (kept) kept.script = script;
      else if (fresh) firsts.push(fresh.start(this.#log, () => this.#tell()));
      return kept ?? fresh ?? [];
    });
    if (isReload) await Promise.all(firsts);
    for (const each of this.#isStopping ? tracked : this.#tracked.filter((old) => !tracked.includes(old))) each.stop();
    if (this.#isStopping) return;
    for (const { link, ip, prefix } of loaded.leftovers) this.#netlink.remove(link, ip, prefix);
    [this.#loaded, this.#tracked] = [loaded, tracked];
    this.#generations.set(++this.#generation, loaded);
    this.#send({ kind: "configure", groups: loaded.groups, verdicts: this.#verdicts() });
  }

  #hear(message: FromVrrp): void {
    if (message.kind === "counts") {
      this.tally = message.counts;
      return;
    }
    for (const old of this.#generations.keys()) if (old < message.generation) this.#generations.delete(old);
    const loaded = this.#generations.get(message.generation);
    if (loaded) this.narrator.take(loaded, message.views);
  }

  #verdicts(): Verdicts {
    const results = this.#tracked.flatMap(({ script, streak: { isPassing } }) =>
      isPassing === undefined ? [] : [[script.name, isPassing] as const],
    );
    return {
      scripts: new Map(results),
      isReluctant: this.#isDrained || this.#illness !== undefined,
      isEarly: this.#isEarly,
    };
  }

  #tell(): void {
    this.#send({ kind: "verdicts", verdicts: this.#verdicts() });
    this.narrator.narrate();
  }

  #send(message: ToVrrp): void {
    this.#worker?.postMessage(message);
  }

  #local(): Local {
    const message = `the last reload failed, so older settings are in force: ${this.#reloadFault}`;
    const warnings = this.#reloadFault
      ? [{ id: "reload-failed", message, fix: "Correct the file, and send SIGHUP again." }]
      : [];
    const late = this.#spread && this.vips.find((ip) => !this.#spread?.includes(ip));
    if (late) {
      const message = `${late} came with a reload, so its connections are not spread`;
      warnings.push({ id: "not-balanced", message, fix: "Restart buoy." });
    }
    return {
      node: this.#settings.nodeName,
      isDrained: this.#isDrained,
      illness: this.#illness,
      isStopping: this.#isStopping,
      warnings,
    };
  }

  #own(): Ip[] {
    const name = instancesOf(this.#loaded.groups)[0]?.link;
    if (this.#netlink.link(this.#ownLink)?.name !== name)
      this.#ownLink = this.#netlink.links().find((link) => link.name === name)?.index ?? 1;
    return ownAddresses(this.#netlink.addresses(this.#ownLink), this.vips).map(({ ip }) => ip);
  }
}
