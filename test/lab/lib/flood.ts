// Floods of frames that no member sent. They stay on the lab's bridge, and end by themselves.
import { createHash, randomUUID } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { familyOf, ip, type Mac, mac } from "../../../src/base/address.ts";
import { announceFrame, answerFrame } from "../../../src/proto/neighbour.ts";
import { question } from "./frame.ts";
import type { Host } from "./host.ts";
import type { Lab } from "./lab.ts";

const VARIANTS = 256;
const LONGEST_MS = 30_000;
const HEADERS_BYTES = 14 + 8;

const noise = (seed: number, length: number): Buffer =>
  createHash("shake256", { outputLength: length }).update(`${seed}`).digest();
const stranger = (kind: number, n: number): Mac => mac(`0a:00:00:0f:0${kind}:${n.toString(16).padStart(2, "0")}`);
const variants = (make: (n: number) => Buffer): Buffer[] => Array.from({ length: VARIANTS }, (_, n) => make(n));
const nth = <T>(items: readonly T[], n: number): T => items[n % items.length] as T;

/** A copy of the frame, from another MAC. */
export function sentBy(source: string, frame: Buffer): Buffer {
  const copy = Buffer.from(frame);
  copy.write(source.replaceAll(":", ""), 6, "hex");
  return copy;
}

/**
 * ARP or NDP, by the family of `addresses`. All come from one IP address, since the kernel has one small table of
 * neighbours for all namespaces.
 */
export function neighbourFloods(addresses: readonly string[], nodes: readonly Host[]) {
  const target = (n: number) => ip(nth(addresses, n));
  const unused = (n: number) => ip(familyOf(target(0)) === 4 ? `198.18.6.${n}` : `2001:db8::6:${n}`);
  const answer = (n: number) =>
    answerFrame(question(nth(nodes, n >> 4).mac, target(n)), stranger(3, n), () => true) as Buffer;
  return {
    scan: variants((n) => question(stranger(0, n), unused(n))),
    questions: variants((n) => question(stranger(1, n), target(n))),
    announcements: variants((n) => announceFrame(stranger(2, n), target(n), n % 3 ? "request" : "reply")),
    answers: variants(answer),
    malformed: variants((n) => {
      const whole = n % 2 ? answer(n) : announceFrame(stranger(2, n), target(n), "reply");
      const end = familyOf(target(n)) === 4 ? 32 + (n % 10) : 55 + (n % 30);
      return sentBy(stranger(4, n), whole.subarray(0, end));
    }),
  };
}

/** From a member's real hello or beacon: cut short, with noise for fields, and with as many empty fields as fit. */
export function malformed(real: Buffer): Buffer[] {
  const withFields = (fields: Buffer): Buffer => {
    const frame = Buffer.concat([real.subarray(0, HEADERS_BYTES), fields]);
    frame.writeUInt16BE(frame.length - 14, HEADERS_BYTES - 2);
    return frame;
  };
  const kinds = [
    (n: number) => real.subarray(0, HEADERS_BYTES + (n % (real.readUInt16BE(HEADERS_BYTES - 2) - 8))),
    (n: number) => withFields(noise(n, 1 + 4 * n)),
    (n: number) => withFields(Buffer.concat([Buffer.of(1, 0, 5), noise(n, 5)])),
    () => withFields(Buffer.alloc(1476)),
  ];
  return variants((n) => sentBy(stranger(5, n), nth(kinds, n)(n)));
}

/** Each from a MAC of its own, which its seal does not cover. */
export function replayed(real: Buffer): Buffer[] {
  return variants((n) => sentBy(stranger(6, n), real));
}

/** One of each in turn. */
export function mixed(...floods: readonly (readonly Buffer[])[]): Buffer[] {
  return Array.from({ length: VARIANTS }, (_, n) => floods.map((frames) => nth(frames, n))).flat();
}

/** Resolves, at its end, to the rate that it reached. The frames teach the switch nothing, whatever their source. */
export async function flood(
  lab: Lab,
  host: Host,
  frames: readonly Buffer[],
  { perSecond, ms }: { readonly perSecond: number; readonly ms: number },
): Promise<number> {
  if (ms > LONGEST_MS) throw new Error(`a flood lasts at most ${LONGEST_MS} ms`);
  const file = join(lab.folder, `flood-${randomUUID()}`);
  await writeFile(file, frames.map((frame) => frame.toString("hex")).join("\n"));
  await lab.switch.ip.send(`link set ${host.port} type bridge_slave learning off`);
  try {
    const sent = await host.run([process.execPath, await lab.agent("flood"), file, `${perSecond}`, `${ms}`]);
    return Math.round(Number(sent) / (ms / 1000));
  } finally {
    await lab.switch.ip.send(`link set ${host.port} type bridge_slave learning on`);
  }
}
