import { messageOf } from "../base/errors.ts";
import type { Log } from "../base/log.ts";
import type { Steps } from "../base/steps.ts";
import { Sightings } from "../elect/sightings.ts";
import type { AddressStatus } from "../elect/status.ts";
import { inOrder, type Move, Timeline } from "../elect/timeline.ts";
import type { Answer } from "./control.ts";
import type { Parts } from "./parts.ts";
import { inSlices, jsonPieces, rationed } from "./slices.ts";

/** Late enough for a failover to be over first. */
const SCAN_AFTER_MS = 250;
const AGAIN_MS = 500;
/** For moves that nothing tells of, such as one between two other nodes while the API is away. */
const IDLE_LOOK_MS = 10_000;

/** Keeps the time line, and makes the whole status for those who watch. The daemon never waits for either. */
export class Lookout {
  readonly #log: Log;
  /** Apart, so that busy Services cannot crowd out the moves of a VIP. */
  readonly #vips = new Sightings(new Timeline(Date.now()));
  readonly #services = new Timeline(Date.now());
  #daemon: { readonly parts: Parts; status(): AddressStatus[] } | undefined;
  #glance: NodeJS.Timeout | undefined;
  #scan: NodeJS.Timeout | undefined;
  #isScanDue = false;
  #isScanning = false;
  #keptAt = performance.now();
  #hasComplained = false;

  constructor(log: Log) {
    this.#log = log;
  }

  /** The log for the parts. In every mode, each change of a VIP's state has a line there. */
  readonly log: Log = (level, message, fields) => {
    if (fields?.event === "state") this.#glanceIn(0);
    this.#log(level, message, fields);
  };

  /** An `Answer` with everything in it. */
  readonly json = rationed(() => this.#describe());

  get timeline(): Move[] {
    return inOrder([...this.#vips.timeline.moves, ...this.#services.moves]);
  }

  start(parts: Parts, status: () => AddressStatus[]): void {
    this.#daemon = { parts, status };
  }

  stop(): void {
    this.#daemon = undefined;
    clearTimeout(this.#glance);
    clearTimeout(this.#scan);
  }

  keepHouse(): void {
    if (performance.now() - this.#keptAt < IDLE_LOOK_MS) return;
    this.#keptAt = performance.now();
    this.#glanceIn(0);
    this.servicesChanged();
  }

  servicesChanged(): void {
    this.#isScanDue = true;
    if (this.#isScanning || !this.#daemon?.parts.services) return;
    this.#isScanning = true;
    this.#scan = setTimeout(() => void this.#scanServices(), SCAN_AFTER_MS).unref();
  }

  #glanceIn(ms: number): void {
    clearTimeout(this.#glance);
    this.#glance = setTimeout(() => {
      if (!this.#daemon) return;
      const { parts, status } = this.#daemon;
      try {
        this.#vips.see([...status(), ...(parts.gateway?.services()?.addresses ?? [])], Date.now());
        if (this.#vips.timeline.isWaiting) this.#glanceIn(AGAIN_MS);
      } catch (error) {
        this.#complain(error);
      }
    }, ms).unref();
  }

  async #scanServices(): Promise<void> {
    const services = this.#daemon?.parts.services;
    if (!services) return;
    this.#isScanDue = false;
    try {
      const { restMs } = await inSlices(services.sight(this.#services));
      this.#scan = setTimeout(() => {
        this.#isScanning = false;
        if (this.#isScanDue || this.#services.isWaiting) this.servicesChanged();
      }, 5 * restMs).unref();
    } catch (error) {
      this.#complain(error);
    }
  }

  #complain(error: unknown): void {
    if (!this.#hasComplained) this.#log("error", `cannot keep the time line, which is a bug: ${messageOf(error)}`);
    this.#hasComplained = true;
  }

  *#describe(): Steps<Buffer[]> {
    const { parts, status } = this.#daemon ?? {};
    const answer: Answer = {
      services: parts?.services ? yield* parts.services.statusInSteps() : parts?.gateway?.services(),
      addresses: status?.() ?? [],
      peers: parts?.router?.peers,
      balanced: parts?.balance?.status(),
      timeline: this.timeline,
    };
    return yield* jsonPieces(answer);
  }
}
