import type { Ip } from "../base/address.ts";
import type { Log } from "../base/log.ts";
import { oneAtATime } from "../base/one-at-a-time.ts";
import { printable } from "../base/text.ts";
import type { Settings } from "../config/settings.ts";
import type { AddressStatus } from "../elect/status.ts";
import { requireCapabilities } from "../linux/capabilities.ts";
import type { Rtnetlink } from "../linux/rtnetlink.ts";
import { serveControl } from "./control.ts";
import { serveHttp } from "./http.ts";
import { Lookout } from "./lookout.ts";
import { type Measures, renderMetrics, series } from "./metrics.ts";
import { obey } from "./orders.ts";
import { assemble, type Parts } from "./parts.ts";
import { tuneForIdling } from "./runtime.ts";
import { inSlices } from "./slices.ts";
import { refuseTwin } from "./survey.ts";

/** How often to look at what no event announces: members that fell silent, and files. */
const HOUSEKEEPING_MS = 2000;

/** What runs the daemon again and again in one process, for a VIP that may change. */
export interface Overseer {
  readonly netlink: Rtnetlink;
  /** Stops the daemon as a signal does. */
  readonly restarting: Promise<void>;
  /** Takes the daemon's own status, and gives the one to show. */
  watch(status: () => AddressStatus[]): () => AddressStatus[];
}

function statusOf({ vip, labels }: Parts): AddressStatus[] {
  const statuses = vip?.status() ?? [];
  return labels ? statuses.map((each) => ({ ...each, warnings: [...each.warnings, ...labels.warnings] })) : statuses;
}

async function metricsOf(parts: Parts, node: string, version: string): Promise<string> {
  const { vip, router, services, kubernetes, kubeVipMetrics, balance, etcd } = parts;
  const announcer = services?.announcer;
  // A scrape must not hold up the beacons, however many Services there are.
  const status = services ? (await inSlices(services.statusInSteps())).value : parts.gateway?.services();
  const measures: Measures = {
    version,
    node,
    addresses: vip?.relayed ?? statusOf(parts),
    ...(vip?.narrator.counts ?? { acquired: 0, lost: [] }),
    tallies: [vip?.tally, announcer?.wire.tally].filter((tally) => tally !== undefined),
    requests: kubernetes?.client.stats.requests ?? {},
    peers: router?.peers,
    services: status && { status, moves: announcer?.journal.counts ?? {} },
  };
  const metallb = (status && services?.metallb?.metrics(status))?.map((each) => series(...each)) ?? [];
  const others = [kubeVipMetrics?.render(measures), ...metallb, balance?.metrics(), etcd?.metrics()];
  return renderMetrics(measures) + others.join("");
}

/** Runs until SIGTERM or SIGINT. Everything that can refuse the start comes before the first change to the host. */
export async function runDaemon(given: Settings, log: Log, version: string, overseer?: Overseer): Promise<void> {
  let fail = (_error: unknown): void => {};
  const failed = new Promise<never>((_, reject) => {
    fail = reject;
  });
  const lookout = new Lookout(log);
  const parts = await assemble(given, lookout.log, fail, overseer?.netlink, () => lookout.servicesChanged());
  const { settings, keyFile, kubernetes, vip, balance, router, services, plan } = parts;
  if (settings.dryRun) {
    process.stdout.write(`${[...plan.map(printable), "dry run: nothing was changed"].join("\n")}\n`);
    return;
  }
  if (vip || router || balance) requireCapabilities();
  await refuseTwin(settings);
  await balance?.refuseTwin();

  tuneForIdling({ hasBulkWork: services !== undefined });
  log("info", `buoy ${version} starting`);
  for (const line of plan) log("info", line);
  const own = (): AddressStatus[] => statusOf(parts);
  const status = overseer?.watch(own) ?? own;
  lookout.start(parts, status);
  const control = await serveControl((request) => obey(request, parts, { log, status, lookout }));
  const page =
    settings.web &&
    (await import("./web/web.ts")).servePage(settings.web, { node: settings.nodeName, version }, lookout);
  const metrics = oneAtATime(() => metricsOf(parts, settings.nodeName, version));
  const servers = settings.listen.map((where) => serveHttp(where, { log, status, metrics }));
  const ownAddresses = (): readonly Ip[] => vip?.own ?? services?.member?.host.own ?? [];
  let keptAt = performance.now();
  const housekeeping = setInterval(() => {
    // A replacement may have been started while we were frozen.
    if (vip?.stalledSince?.(keptAt) || services?.announcer?.stalledSince(keptAt))
      refuseTwin(settings, String(control.address())).catch(fail);
    keptAt = performance.now();
    router?.keepHouse();
    vip?.keepHouse?.();
    services?.keepHouse();
    lookout.keepHouse();
    keyFile?.reread(log);
    kubernetes?.setOwnAddresses(ownAddresses());
  }, HOUSEKEEPING_MS);
  const stopping = new Promise<void>((resolve) => {
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => resolve());
    void overseer?.restarting.then(resolve);
  });
  // Unhandled, SIGHUP would kill us without a hand-over, and SIGUSR1 would open Node's debugger.
  process.on("SIGHUP", () => (vip?.reload ? vip.reload() : keyFile?.reread(log)));
  process.on("SIGUSR1", () => log("info", "status", { status: JSON.stringify(status()) }));

  const ending = new AbortController();
  kubernetes?.setOwnAddresses(ownAddresses());
  const following = Promise.all([
    kubernetes?.follow(ending.signal),
    parts.followPeers(ending.signal),
    balance?.run(ending.signal).catch(fail),
  ]);
  try {
    router?.start();
    const running = Promise.all([
      stopping,
      vip?.run(stopping),
      services?.run(stopping),
      parts.labels?.run(stopping, { vips: status, scene: () => (services ?? parts.gateway)?.scene }),
    ]);
    await Promise.race([running, failed]);
    log("info", "stopped");
  } finally {
    clearInterval(housekeeping);
    ending.abort();
    kubernetes?.client.close();
    parts.etcd?.client.close();
    for (const server of [control, ...servers]) server.close();
    lookout.stop();
    await Promise.all([following, page?.close()]);
  }
}
