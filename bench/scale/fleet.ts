// Real daemons on a real API server, as a client on their link sees them.
import type { Buoy } from "../../test/lab/lib/buoy.ts";
import type { Capture } from "../../test/lab/lib/capture.ts";
import type { Frame } from "../../test/lab/lib/frame.ts";
import { type Host, now, sleep, until } from "../../test/lab/lib/index.ts";
import { endpointSlice, ServiceLab, services, WIDE_POOL4 } from "../../test/lab/lib/services/index.ts";
import { cpuPercent, median, peakMiB, residentMiB } from "../usage.ts";

const REST_MS = 15_000;
const PATIENCE = { withinMs: 400_000, everyMs: 250 };
const BEACON = { at: 19, kind: 3 };

export interface Load {
  /** From the start of the daemons until the last address is announced. */
  readonly ms: number;
  /** How long the API took to create as many Services. */
  readonly apiMs: number;
  /** Addresses that a node stopped announcing meanwhile. */
  readonly moved: number;
  /** The longest that a holder went without a frame, which it sends every 100 ms. */
  readonly silenceMs: number;
}

export interface Rest {
  readonly framesPerSecond: number;
  readonly requestsPerSecond: number;
  /** Of the median node, and of the busiest. */
  readonly cpuPercent: readonly [number, number];
  readonly residentMiB: number;
  readonly peakMiB: number;
}

export interface Loss {
  readonly ms: number;
  readonly moved: number;
  /** Addresses that the survivors stopped announcing, until the dead node was back. */
  readonly disturbed: number;
}

const isAnnouncement = ({ sender, target }: Frame): boolean => sender !== undefined && sender === target;

export class Fleet {
  readonly site: ServiceLab;
  readonly nodes: Host[];
  readonly daemons = new Map<Host, Buoy>();
  readonly #args: readonly string[];
  readonly #capture: Capture;
  /** For each address, the MAC that last announced it, and since when. */
  readonly #holders = new Map<string, { readonly mac: string; readonly since: number }>();
  #read = 0;

  private constructor(site: ServiceLab, nodes: Host[], kubeconfig: string, capture: Capture) {
    this.site = site;
    this.nodes = nodes;
    this.#args = ["run", "--pool", WIDE_POOL4, "--kubeconfig", kubeconfig];
    this.#capture = capture;
  }

  static async run<T>(count: number, use: (fleet: Fleet) => Promise<T>): Promise<T> {
    const site = await ServiceLab.create({ traffic: false, wide: true });
    try {
      const nodes = [...site.nodes];
      while (nodes.length < count) {
        const host = await site.lab.host(`n${nodes.length}`, { addresses: [`198.18.1.${nodes.length}/17`] });
        await site.api.create({
          ...site.nodeObject(host),
          status: { conditions: [{ type: "Ready", status: "True" }] },
        });
        nodes.push(host);
      }
      return await use(new Fleet(site, nodes, await site.kubeconfig(), await site.client.capture()));
    } catch (error) {
      console.error(site.lab.logs());
      throw error;
    } finally {
      await site.close();
    }
  }

  start(host: Host): void {
    this.daemons.set(host, host.buoy(this.#args));
  }

  /** Returns how long the Services took, without their endpoints. */
  async create(count: number): Promise<number> {
    const all = services("web", count);
    await this.site.api.create(...all.map((each) => endpointSlice(each, ["a", "b", "c"])));
    const began = now();
    await this.site.api.create(...all);
    return now() - began;
  }

  async load(count: number): Promise<Load> {
    const apiMs = await this.create(count);
    const began = now();
    for (const host of this.nodes) this.start(host);
    await until(() => this.#heard().size === count, { ...PATIENCE, what: `${count} addresses` });
    const ms = Math.max(began, ...Array.from(this.#holders.values(), ({ since }) => since)) - began;
    await this.#settle();
    const silenceMs = this.#longestSilence(began);
    await this.#checkAnswers();
    return { ms, apiMs, moved: this.#lost(began), silenceMs };
  }

  /** Watches are left out: their number is fixed, and the server ends them at random. */
  async rest(): Promise<Rest> {
    const pids = Array.from(this.daemons.values(), ({ pid }) => pid);
    const [since, wallSince] = [now(), Date.now()];
    const cpu = await cpuPercent(pids, REST_MS);
    const seconds = (now() - since) / 1000;
    const frames = this.#capture.frames({ since, direction: "received" }).filter(({ kind }) => kind !== "other");
    const requests = (await this.site.requests(wallSince)).filter(
      ({ verb, requestReceivedTimestamp: at }) => verb !== "watch" && Date.parse(at) < wallSince + seconds * 1000,
    );
    return {
      framesPerSecond: frames.length / seconds,
      requestsPerSecond: requests.length / seconds,
      cpuPercent: [median(cpu), Math.max(...cpu)],
      residentMiB: Math.max(...pids.map(residentMiB)),
      peakMiB: Math.max(...pids.map(peakMiB)),
    };
  }

  /** Deletes a Service, and returns the time from creating it again until its address is announced. */
  async replaceOne(): Promise<number> {
    const one = services("web", 1);
    await this.site.api.delete(...one);
    await sleep(2500);
    const since = now();
    await this.site.api.create(...one);
    const isProbe = ({ sender }: Frame): boolean => sender === "0.0.0.0";
    const announced = (): Frame | undefined => {
      const frames = this.#capture.frames({ since, direction: "received" });
      const probe = frames.find(isProbe);
      return probe && frames.find((each) => isAnnouncement(each) && each.sender === probe.target);
    };
    return (await until(announced, { ...PATIENCE, what: "the new address" })).at - since;
  }

  /** Afterwards the node is back, and has its share again if another loss is to follow. */
  async powerLoss(victim: Host, rebalances: boolean): Promise<Loss> {
    const heldBy = (): string[] => [...this.#heard()].flatMap(([each, { mac }]) => (mac === victim.mac ? each : []));
    const lost = heldBy();
    await sleep(Math.random() * 100);
    const off = await victim.powerOff();
    this.daemons.delete(victim);
    await sleep(1500);
    await until(() => heldBy().length === 0, { ...PATIENCE, what: "the addresses to move" });
    const ms = Math.max(...lost.map((address) => this.#holders.get(address)?.since ?? Number.NaN)) - off;
    await this.#checkAnswers();
    await victim.powerOn();
    this.start(victim);
    await this.#settle();
    const disturbed = this.#lost(off);
    if (rebalances) {
      await victim.cli(["rebalance"]);
      await until(() => heldBy().length > 0, { ...PATIENCE, what: "its share" });
      await this.#settle();
    }
    return { ms, moved: lost.length, disturbed };
  }

  /** Makes the daemons hear this many members in all. The others are one program that only sends beacons. */
  async addChorus(members: number): Promise<void> {
    const { lab, server } = this.site;
    const beacon = this.#capture.frames({ kind: "hello" }).findLast(({ bytes }) => bytes[BEACON.at] === BEACON.kind);
    const args = [String(members - this.nodes.length), beacon?.bytes.toString("hex") ?? ""];
    server.spawn([process.execPath, await lab.agent("chorus"), ...args]);
    await sleep(8000);
  }

  /** Until every node is heard, and no Service has been written for a while. */
  async #settle(): Promise<void> {
    const version = async (): Promise<string> => {
      const { body } = await this.site.api.request("GET", "/metrics");
      return body.match(/^apiserver_request_total\{.*resource="services".*verb="PUT".*$/gm)?.join() ?? "";
    };
    const since = now();
    const haveJoined = (): boolean => {
      const heard = new Set(this.#capture.frames({ since, kind: "hello" }).map(({ source }) => source));
      return this.nodes.every(({ mac }) => heard.has(mac));
    };
    await until(haveJoined, { ...PATIENCE, everyMs: 1000, what: "every node's beacons" });
    const isQuiet = async (): Promise<boolean> => {
      const before = await version();
      await sleep(2500);
      return before === (await version());
    };
    await until(isQuiet, { ...PATIENCE, what: "the writes to end" });
  }

  /** Asks a few hundred at a time, as a router would, since a thousand at once overflow a socket's queue. */
  async #checkAnswers(): Promise<void> {
    const all = [...this.#heard().keys()];
    for (let at = 0; at < all.length; at += 500) await this.site.visitor.holders(all.slice(at, at + 500));
  }

  #heard(): ReadonlyMap<string, { readonly mac: string }> {
    for (const frame of this.#capture.all.slice(this.#read)) {
      const { sender = "", source: mac, at } = frame;
      if (isAnnouncement(frame) && this.#holders.get(sender)?.mac !== mac)
        this.#holders.set(sender, { mac, since: at });
    }
    this.#read = this.#capture.all.length;
    return this.#holders;
  }

  #lost(since: number): number {
    return [...this.daemons.values()]
      .flatMap((daemon) => daemon.log())
      .filter(({ at, message }) => at >= since && message.startsWith("no longer announcing"))
      .reduce((sum, { addresses }) => sum + Number(addresses), 0);
  }

  #longestSilence(since: number): number {
    const lastAt = new Map<string, number>();
    let longest = 0;
    for (const frame of this.#capture.frames({ since, direction: "received" })) {
      const before = lastAt.get(frame.source);
      if (before === undefined ? !isAnnouncement(frame) : frame.kind !== "hello") continue;
      longest = Math.max(longest, frame.at - (before ?? frame.at));
      lastAt.set(frame.source, frame.at);
    }
    return longest;
  }
}
