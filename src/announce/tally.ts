import type { Mac } from "../base/address.ts";
import type { Decoded } from "../proto/decoded.ts";
import { isSealed, type Opened, type Seal } from "../proto/seal.ts";

const WARN_FOR_MS = 5000;
const TROUBLES = {
  unsigned: "are not signed, and are ignored",
  "bad-signature": "are signed with another key, and are ignored",
  keyless: "are signed, so it ignores this node, which has no key",
} as const;

/** Counts the frames that are sent and refused, and notices members whose keys differ from ours. */
export class Tally {
  readonly sent = { buoy: 0, arp: 0, ndp: 0 };
  readonly drops = new Map<string, number>();
  #trouble: { readonly message: string; readonly at: number } | undefined;

  get keyWarning(): { readonly id: string; readonly message: string; readonly fix: string } | undefined {
    const trouble = this.#trouble;
    if (!trouble || performance.now() - trouble.at > WARN_FOR_MS) return undefined;
    return { id: "hello-refused", message: trouble.message, fix: "Give every member the same --key-file." };
  }

  accept<T>(result: Decoded<T>): T | undefined {
    if (result.ok) return result.packet;
    this.#drop(result.drop);
    return undefined;
  }

  /** Checks the seal after `length` bytes. `isMember`: the frame is known to be meant for us. */
  open(
    seal: Seal | undefined,
    { payload, from }: { payload: Buffer; from: Mac },
    length: number,
    isMember: boolean,
  ): Opened {
    const opened = seal?.open(payload, length, from, performance.now()) ?? "ok";
    if (opened !== "ok") this.#drop(opened);
    const kind = !seal && isSealed(payload, length) ? "keyless" : opened;
    if (isMember && (kind === "keyless" || kind === "unsigned" || kind === "bad-signature"))
      this.#trouble = { message: `hellos from ${from} ${TROUBLES[kind]}`, at: performance.now() };
    return opened;
  }

  shed(frames: number): void {
    this.#drop("flood", frames);
  }

  #drop(reason: string, frames = 1): void {
    this.drops.set(reason, (this.drops.get(reason) ?? 0) + frames);
  }
}
