// buoy beside BIRD as a node's BGP speaker. Another BIRD is the router.
import { Lab, now, sleep, until } from "../test/lab/lib/index.ts";
import type { Router } from "../test/lab/lib/routers/index.ts";
import { ServiceLab, services } from "../test/lab/lib/services/index.ts";
import { birdSpeaker, buoySpeaker, isWatching, type Mode, routerFor, type Speaker } from "./bgp-speakers.ts";
import { ms, table } from "./report.ts";
import { median } from "./usage.ts";

type Both = Record<"buoy" | "bird", number[]>;

export interface BgpFigures {
  readonly powerLossMs: Both;
  /** Pings lost in each restart. */
  readonly restart: { readonly graceful: Both; readonly withBfd: Both; readonly plain: Both };
  readonly load: { readonly drops: Both; readonly fromSessionMs: Both; readonly fromStartMs: Both };
}

const NAMES = ["buoy", "bird"] as const;
const VIPS = { buoy: "203.0.113.1", bird: "203.0.113.2" } as const;
const PORT = 6443;
const ROUTES = 1000;
const BFD: Mode = { bfd: true, graceful: false };

const both = (): Both => ({ buoy: [], bird: [] });

interface Rack {
  readonly lab: Lab;
  readonly router: Router;
  readonly speakers: Readonly<Record<keyof Both, Speaker>>;
  /** Starts what a node runs after a boot. */
  boot(name: keyof Both): Promise<void>;
  settled(): Promise<void>;
}

/** Two nodes, each with a VIP of its own, so that no other path hides a loss. */
async function inRack(mode: Mode, measure: (rack: Rack, results: Both) => Promise<void>): Promise<Both> {
  const lab = await Lab.create({ gateway: true });
  try {
    const [a, b] = await lab.hosts("buoy", "bird");
    const router = await routerFor(lab.gateway, [a, b], mode, true);
    const speakers = {
      buoy: buoySpeaker(a, ["--vip", VIPS.buoy, "--port", `${PORT}`], mode),
      bird: await birdSpeaker(b, [VIPS.bird], mode),
    };
    const boot = async (name: keyof Both): Promise<void> => {
      await (name === "buoy" ? a.listen(PORT) : b.run(`ip address add ${VIPS.bird} dev lo`));
      await speakers[name].start();
    };
    const settled = async (): Promise<void> => {
      await until(async () => (await router.session(0)).established && (await router.session(1)).established);
      await router.learns(2);
      if (mode.bfd) await isWatching(router);
    };
    await Promise.all(NAMES.map(boot));
    const results = both();
    await measure({ lab, router, speakers, boot, settled }, results);
    return results;
  } catch (error) {
    console.error(lab.logs());
    throw error;
  } finally {
    await lab.close();
  }
}

function measurePowerLoss(trials: number): Promise<Both> {
  return inRack(BFD, async ({ lab, speakers, boot, settled }, results) => {
    const monitor = lab.gateway.spawn(["ip", "-4", "monitor", "route"]).child;
    for (let trial = 0; trial < trials; trial++) {
      await settled();
      for (const name of trial % 2 === 0 ? NAMES : NAMES.toReversed()) {
        await sleep(200 + 50 * Math.random());
        const dropped = monitor.next(new RegExp(`^Deleted ${VIPS[name]} `));
        const off = await speakers[name].host.powerOff();
        results[name].push((await dropped).at - off);
      }
      await Promise.all(NAMES.map((name) => speakers[name].host.powerOn().then(() => boot(name))));
    }
  });
}

function measureRestarts(mode: Mode, trials: number): Promise<Both> {
  return inRack(mode, async ({ lab, speakers, settled }, results) => {
    const client = await lab.host("client");
    await settled();
    for (const name of NAMES) {
      const ping = await lab.ping(client, VIPS[name]);
      await ping.answeredBy(speakers[name].host);
      for (let trial = 0; trial < trials; trial++) {
        const began = now();
        await speakers[name].stop();
        await sleep(1000);
        await speakers[name].start();
        await settled();
        // A router drops what is stale only at End-of-RIB.
        await sleep(1000);
        await ping.answeredBy(speakers[name].host);
        results[name].push(ping.lost(began));
      }
      await ping.stop();
    }
  });
}

async function hasAll(router: Router, index: number): Promise<number> {
  const isThere = async (): Promise<boolean> =>
    (await router.command(`show protocols all n${index}`)).includes(` ${ROUTES} imported`);
  await until(isThere, { what: `${ROUTES} routes from neighbour ${index}`, everyMs: 15, withinMs: 120_000 });
  return now();
}

async function measureLoad(trials: number): Promise<BgpFigures["load"]> {
  const site = await ServiceLab.create({ traffic: false });
  try {
    const args = ["--pool", "10.128.0.0/21", "--kubeconfig", await site.kubeconfig()];
    const addresses = Array.from({ length: ROUTES }, (_, n) => `10.129.${n >> 8}.${n & 255}`);
    const other = await site.lab.host("bird", { addresses: ["198.18.0.20/20"] });
    const speakers = [
      ...site.nodes.map((host) => buoySpeaker(host, args, BFD)),
      await birdSpeaker(other, addresses, BFD),
    ];
    const hosts = speakers.map(({ host }) => host);
    const router = await routerFor(site.lab.gateway, hosts, BFD, false);
    const changes = (index: number, state: string): number[] =>
      router.log().flatMap(({ at, text }) => (text.endsWith(`n${index}: State changed to ${state}`) ? at : []));
    for (const speaker of speakers) await speaker.start();
    await isWatching(router);
    await site.api.create(...services("web", ROUTES));
    for (const index of speakers.keys()) await hasAll(router, index);
    await sleep(3000);

    const nameOf = ({ host }: Speaker): keyof Both => (host === other ? "bird" : "buoy");
    const restartsOf = ({ host }: Speaker): number => Math.ceil(trials / (host === other ? 1 : site.nodes.length));
    const figures = { drops: both(), fromSessionMs: both(), fromStartMs: both() };
    for (const [index, speaker] of speakers.entries()) {
      const name = nameOf(speaker);
      for (let trial = 0; trial < restartsOf(speaker); trial++) {
        await speaker.stop();
        await until(async () => !(await router.session(index)).established);
        await sleep(1000);
        const began = now();
        await speaker.start();
        const learnt = await hasAll(router, index);
        figures.fromStartMs[name].push(learnt - began);
        figures.fromSessionMs[name].push(learnt - (changes(index, "up").find((at) => at > began) ?? Number.NaN));
        await isWatching(router);
      }
    }
    // Each time that a session came up, but for the first and those after our own restarts, it had been dropped.
    for (const [index, speaker] of speakers.entries())
      figures.drops[nameOf(speaker)].push(changes(index, "up").length - 1 - restartsOf(speaker));
    return figures;
  } catch (error) {
    console.error(site.lab.logs());
    throw error;
  } finally {
    await site.close();
  }
}

export async function measureBgp(trials: number): Promise<BgpFigures> {
  const few = Math.min(trials, 3);
  return {
    powerLossMs: await measurePowerLoss(trials),
    restart: {
      graceful: await measureRestarts({ bfd: false, graceful: true }, few),
      withBfd: await measureRestarts({ bfd: true, graceful: true }, few),
      plain: await measureRestarts({ bfd: false, graceful: false }, 1),
    },
    load: await measureLoad(Math.min(trials, 6)),
  };
}

export function bgpTable({ powerLossMs, restart, load }: BgpFigures): string {
  const spread = (values: readonly number[]): string => `${ms(median(values))} / ${ms(Math.max(...values))} ms`;
  const worst = (values: readonly number[]): string => ms(Math.max(...values));
  const isNone = ({ buoy }: Both): boolean => buoy.every((count) => count === 0);
  const isAsFast = median(powerLossMs.buoy) <= median(powerLossMs.bird);
  const isPrompt = median(load.fromSessionMs.buoy) <= 1000;
  const rows: [what: string, target: string, figures: Both, cell: typeof spread, met: boolean][] = [
    ["Power loss, until the router drops the route", "as fast as BIRD", powerLossMs, spread, isAsFast],
    ["False BFD drops of one node while 1,000 Services load", "0", load.drops, worst, isNone(load.drops)],
    ["1,000 routes learnt, from the session coming up", "1 s", load.fromSessionMs, spread, isPrompt],
    ["The same, from the start of the process", "", load.fromStartMs, spread, true],
    ["Pings lost in a graceful restart", "0", restart.graceful, worst, isNone(restart.graceful)],
    ["The same with BFD", "0", restart.withBfd, worst, isNone(restart.withBfd)],
    ["Pings lost in a restart that is not graceful", "", restart.plain, worst, true],
  ];
  return table(
    ["BGP", "Target", "buoy", "BIRD"],
    rows.map(([what, target, { buoy, bird }, cell, met]) => [
      what,
      target,
      `${cell(buoy)}${met ? "" : ": **missed**"}`,
      cell(bird),
    ]),
  );
}
