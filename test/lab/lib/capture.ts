import { randomBytes } from "node:crypto";
import { type Ip, macFromBytes } from "../../../src/base/address.ts";
import type { Child } from "../../../src/demo/child.ts";
import { now } from "../../../src/demo/clock.ts";
import type { Namespace } from "../../../src/demo/namespace.ts";
import { type Frame, question, readFrame } from "./frame.ts";
import { fromWallClock } from "./wall-clock.ts";

const ANSWER_WITHIN_MS = 150;

/** Frames whose fields equal these, and that came at or after `since`. */
export type FrameFilter = Partial<Omit<Frame, "at" | "bytes">> & { readonly since?: number };

/** Reads a line of agent/frames.ts. */
function parseLine(line: string, hostSends: "in" | "out"): Frame {
  const [stamp, way, bytes = ""] = line.split(" ");
  return readFrame(fromWallClock(Number(stamp)), way === hostSends ? "sent" : "received", Buffer.from(bytes, "hex"));
}

/** The frames on one host's cable, with the kernel's time stamps. */
export class Capture {
  readonly #frames: Frame[] = [];
  readonly #agent: Child;
  #startedAt = 0;
  #stoppedAt: number | undefined;

  private constructor(agent: Child) {
    this.#agent = agent;
  }

  static async start(switchNamespace: Namespace, agent: string, port: string): Promise<Capture> {
    const capture = new Capture(switchNamespace.spawn([process.execPath, agent, port]));
    capture.#agent.stream((line) => capture.#frames.push(parseLine(line, "in")));
    capture.#startedAt = (await capture.#agent.next(/^ready$/)).at;
    return capture;
  }

  /** In the order of arrival. It grows. */
  get all(): readonly Frame[] {
    return this.#frames;
  }

  frames({ since = 0, ...fields }: FrameFilter = {}): Frame[] {
    const wanted = Object.entries(fields) as [keyof Frame, unknown][];
    return this.#frames.filter((frame) => frame.at >= since && wanted.every(([name, value]) => frame[name] === value));
  }

  /** The mean rate. */
  perSecond(filter: FrameFilter = {}): number {
    const ms = (this.#stoppedAt ?? now()) - Math.max(this.#startedAt, filter.since ?? 0);
    return this.frames(filter).length / (ms / 1000);
  }

  /** The most in any one second, which is what a switch's rate limit counts. */
  peakPerSecond(filter: FrameFilter = {}): number {
    const times = this.frames(filter).map((frame) => frame.at);
    let [first, peak] = [0, 0];
    for (const [last, at] of times.entries()) {
      while (at - (times[first] ?? at) >= 1000) first++;
      peak = Math.max(peak, last - first + 1);
    }
    return peak;
  }

  async stop(): Promise<void> {
    this.#stoppedAt ??= this.#agent.signal("SIGKILL");
    await this.#agent.ended;
  }
}

export async function whoAnswers(host: Namespace, agent: string, address: Ip): Promise<string[]> {
  // Answers go to a MAC that is not the host's, so its kernel learns nothing from them.
  const asker = macFromBytes(Buffer.concat([Buffer.of(0x06), randomBytes(5)]));
  const frame = question(asker, address).toString("hex");
  const output = await host.run([process.execPath, agent, "eth0", frame, String(ANSWER_WITHIN_MS)]);
  const frames = output.split("\n").flatMap((line) => (line === "" ? [] : [parseLine(line, "out")]));
  const answers = frames.filter(
    ({ destination, kind, sender, target }) =>
      destination === asker && (kind === "arp-reply" ? sender : kind === "advertisement" && target) === address,
  );
  return [...new Set(answers.map((answer) => answer.source))].sort();
}
