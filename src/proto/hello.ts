// The format is specified in docs/hello.md, and every later release has to read it.
import type { Ip, Mac } from "../base/address.ts";
import type { Decoded } from "./decoded.ts";
import { FieldReader, FieldWriter, reading } from "./fields.ts";
import { encodeFrame, type Field, type Frame, FrameKind } from "./frame.ts";

/** `out` cannot take the address: its link is not ready, or it is stopping. */
const STANCES = ["out", "standby", "claiming", "holding"] as const;
export type Stance = (typeof STANCES)[number];

/** What decides between two members that both want the address. */
export interface Claim {
  readonly node: string;
  readonly number: number;
  /** Made with no third party to show that the claimant was still on the link. */
  readonly blind: boolean;
  readonly preference: number;
}

export interface Drain {
  readonly node: string;
  readonly drained: boolean;
  /** The highest stamp for a node wins. */
  readonly stamp: number;
}

export interface Tenure {
  readonly number: number;
  readonly blind: boolean;
  /** An operator chose this holder, so no preference undoes it. */
  readonly pinned: boolean;
  /** The holder has lost both its gateway and the members. */
  readonly cutOff: boolean;
  readonly confirmed: boolean;
  readonly forMs: number;
  readonly fenceSeconds: number;
  /** Why it has the address: a slug, and the node that had it before, or "". */
  readonly cause: string;
  readonly from: string;
}

export interface Hello {
  readonly node: string;
  readonly cluster: string | undefined;
  /** Random for each start of the process; `sequence` counts its hellos. */
  readonly boot: number;
  readonly sequence: number;
  readonly intervalMs: number;
  readonly preference: number;
  /** The node's own address on the link. */
  readonly address: Ip | undefined;
  /** Asks every member for a hello at once. */
  readonly rollCall: boolean;
  readonly vips: readonly Ip[];
  readonly stance: Stance;
  /** The highest claim number that the sender knows of. */
  readonly highestClaim: number;
  /** Present when well: how long ago its run of passed checks began, and how long ago the last of them began. */
  readonly well: { readonly forMs: number; readonly checkedAgoMs: number } | undefined;
  /** Present when claiming or holding. */
  readonly tenure: Tenure | undefined;
  /** The holder that the sender itself last heard. */
  readonly follows: (Claim & { readonly mac: Mac; readonly agoMs: number }) | undefined;
  /** The sender has just given the address up, to the named node or to "" for anyone. */
  readonly released: { readonly to: string; readonly cause: string } | undefined;
  /** Asks the holder of that claim to hand over, to the named node or to "" for its successor. */
  readonly move: { readonly claim: number; readonly to: string } | undefined;
  /** MACs that answer for the address beside the holder. */
  readonly bystanders: readonly Mac[];
  readonly drains: readonly Drain[];
}

const Type = {
  sender: 1,
  cluster: 2,
  address: 3,
  vips: 4,
  well: 5,
  tenure: 6,
  released: 7,
  move: 8,
  follows: 9,
  bystander: 10,
  drain: 11,
} as const;

const MAX_VIPS = 2;
export const MAX_BYSTANDERS = 8;

export function encodeHello(hello: Hello): Buffer {
  const { cluster, address, well, tenure, released, move, follows } = hello;
  const field = (): FieldWriter => new FieldWriter();
  const sender = field().uint(hello.boot, 4).uint(hello.sequence, 6).uint(hello.intervalMs, 2);
  const vips = field().uint(STANCES.indexOf(hello.stance), 1).uint(hello.highestClaim, 6).uint(hello.vips.length, 1);
  for (const vip of hello.vips) vips.ip(vip);
  const fields: (Field | undefined)[] = [
    sender.uint(hello.preference, 1).flags(hello.rollCall).text(hello.node).as(Type.sender),
    cluster === undefined ? undefined : field().text(cluster).as(Type.cluster),
    address && field().ip(address).as(Type.address),
    vips.as(Type.vips),
    well && field().uint(well.forMs, 6).uint(well.checkedAgoMs, 4).as(Type.well),
    tenure && encodeTenure(tenure),
    released && field().text(released.cause).text(released.to).as(Type.released),
    move && field().uint(move.claim, 6).text(move.to).as(Type.move),
    follows && encodeFollows(follows),
    ...hello.bystanders.map((mac) => field().mac(mac).as(Type.bystander)),
    ...hello.drains.map((drain) => writeDrain(drain).as(Type.drain)),
  ];
  return encodeFrame(
    FrameKind.hello,
    fields.filter((present) => present !== undefined),
  );
}

/** A beacon carries the same record. */
export function writeDrain({ node, drained, stamp }: Drain): FieldWriter {
  return new FieldWriter().uint(stamp, 6).flags(drained).text(node);
}

export function readDrain(f: FieldReader): Drain {
  return { stamp: f.uint(6), drained: f.flags()(0), node: f.text() };
}

function encodeTenure(tenure: Tenure): Field {
  return new FieldWriter()
    .uint(tenure.number, 6)
    .flags(tenure.blind, tenure.pinned, tenure.cutOff, tenure.confirmed)
    .uint(tenure.forMs, 6)
    .uint(tenure.fenceSeconds, 2)
    .text(tenure.cause)
    .text(tenure.from)
    .as(Type.tenure);
}

function encodeFollows(follows: NonNullable<Hello["follows"]>): Field {
  return new FieldWriter()
    .uint(follows.number, 6)
    .flags(follows.blind)
    .uint(follows.preference, 1)
    .mac(follows.mac)
    .uint(follows.agoMs, 4)
    .text(follows.node)
    .as(Type.follows);
}

export function decodeHello({ fields }: Frame): Decoded<Hello> {
  const all = <T>(type: number, read: (field: FieldReader) => T): T[] =>
    fields.filter((field) => field.type === type).map((field) => read(new FieldReader(field.value)));
  const one = <T>(type: number, read: (field: FieldReader) => T): T | undefined => {
    const field = fields.find((candidate) => candidate.type === type);
    return field && read(new FieldReader(field.value));
  };
  return reading<Hello>(() => {
    const sender = one(Type.sender, decodeSender);
    const subject = one(Type.vips, decodeVips);
    const tenure = one(Type.tenure, decodeTenure);
    if (!sender || !subject || sender.node === "" || sender.intervalMs === 0) return undefined;
    if ((subject.stance === "claiming" || subject.stance === "holding") !== (tenure !== undefined)) return undefined;
    return {
      node: sender.node,
      cluster: one(Type.cluster, (f) => f.text()),
      boot: sender.boot,
      sequence: sender.sequence,
      intervalMs: sender.intervalMs,
      preference: sender.preference,
      address: one(Type.address, (f) => f.ip()),
      rollCall: sender.rollCall,
      vips: subject.vips,
      stance: subject.stance,
      highestClaim: subject.highestClaim,
      well: one(Type.well, (f) => ({ forMs: f.uint(6), checkedAgoMs: f.uint(4) })),
      tenure,
      follows: one(Type.follows, decodeFollows),
      released: one(Type.released, (f) => ({ cause: f.text(), to: f.text() })),
      move: one(Type.move, (f) => ({ claim: f.uint(6), to: f.text() })),
      bystanders: all(Type.bystander, (f) => f.mac()).slice(0, MAX_BYSTANDERS),
      drains: all(Type.drain, readDrain),
    };
  });
}

function decodeSender(
  f: FieldReader,
): Pick<Hello, "boot" | "sequence" | "intervalMs" | "preference" | "rollCall" | "node"> {
  return {
    boot: f.uint(4),
    sequence: f.uint(6),
    intervalMs: f.uint(2),
    preference: f.uint(1),
    rollCall: f.flags()(0),
    node: f.text(),
  };
}

function decodeVips(f: FieldReader): Pick<Hello, "stance" | "highestClaim" | "vips"> | undefined {
  const stance = STANCES[f.uint(1)] ?? "out";
  const highestClaim = f.uint(6);
  const count = f.uint(1);
  if (count === 0 || count > MAX_VIPS) return undefined;
  return { stance, highestClaim, vips: Array.from({ length: count }, () => f.ip()) };
}

function decodeTenure(f: FieldReader): Tenure {
  const number = f.uint(6);
  const flag = f.flags();
  return {
    number,
    blind: flag(0),
    pinned: flag(1),
    cutOff: flag(2),
    confirmed: flag(3),
    forMs: f.uint(6),
    fenceSeconds: f.uint(2),
    cause: f.text(),
    from: f.text(),
  };
}

function decodeFollows(f: FieldReader): Hello["follows"] {
  return {
    number: f.uint(6),
    blind: f.flags()(0),
    preference: f.uint(1),
    mac: f.mac(),
    agoMs: f.uint(4),
    node: f.text(),
  };
}
