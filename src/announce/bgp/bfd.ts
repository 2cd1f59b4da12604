// The main thread's handle on the BFD thread, which starts when the first peer needs it.
import { Worker } from "node:worker_threads";
import { type BfdPath, type BfdReport, keyOf, PULSE_EVERY_MS, type ToBfd } from "./bfd-messages.ts";

export type BfdListener = (report: BfdReport) => void;

const PROGRAM = new URL("bfd-worker.js", import.meta.url);
const STOP_WITHIN_MS = 100;

export class Bfd {
  readonly #onError: (error: unknown) => void;
  readonly #wanted = new Map<BfdListener, BfdPath>();
  readonly #reports = new Map<string, BfdReport>();
  readonly #parked = new Map<string, number>();
  #worker: Worker | undefined;
  #pulse: NodeJS.Timeout | undefined;
  #isStopped = false;

  constructor(onError: (error: unknown) => void) {
    this.#onError = onError;
  }

  /** Returns what is known of the path already. One that nobody wants any more is ended with AdminDown. */
  want(listener: BfdListener, path: BfdPath | undefined): BfdReport | undefined {
    if (this.#isStopped) return undefined;
    if (path) this.#wanted.set(listener, path);
    else this.#wanted.delete(listener);
    const paths = new Map(Array.from(this.#wanted.values(), (each) => [keyOf(each), each]));
    for (const key of this.#reports.keys()) if (!paths.has(key)) this.#reports.delete(key);
    if (path) this.#worker ??= this.#start();
    this.#worker?.postMessage({ kind: "want", paths: [...paths.values()] } satisfies ToBfd);
    return path && this.#reports.get(keyOf(path));
  }

  /** `stop` is to leave that session up at the peer, for that long. */
  park(path: BfdPath, seconds: number): void {
    this.#parked.set(keyOf(path), seconds);
  }

  /** Resolves once every session has been parked or sent AdminDown, or soon anyway. */
  async stop(): Promise<void> {
    const worker = this.#worker;
    this.#isStopped = true;
    this.#wanted.clear();
    clearInterval(this.#pulse);
    if (!worker) return;
    worker.postMessage({ kind: "stop", parked: this.#parked } satisfies ToBfd);
    await new Promise((resolve) => {
      const timer = setTimeout(resolve, STOP_WITHIN_MS);
      worker.once("exit", () => resolve(clearTimeout(timer)));
    });
  }

  #start(): Worker {
    const pulses = new Int32Array(new SharedArrayBuffer(4));
    this.#pulse = setInterval(() => Atomics.add(pulses, 0, 1), PULSE_EVERY_MS).unref();
    const worker = new Worker(PROGRAM, { workerData: pulses, resourceLimits: { maxYoungGenerationSizeMb: 2 } });
    worker.on("error", this.#onError);
    worker.on("message", (report: BfdReport) => {
      for (const [listener, path] of this.#wanted) {
        if (keyOf(path) !== report.key) continue;
        this.#reports.set(report.key, report);
        listener(report);
      }
    });
    worker.unref();
    return worker;
  }
}
