// The frames of the nodes that announce Services. docs/hello.md specifies them, and every later release has to read them.
import { hostPrefix, type Ip } from "../base/address.ts";
import { type Decoded, dropped } from "./decoded.ts";
import { FieldReader, FieldWriter, reading } from "./fields.ts";
import { encodeFrame, type Field, type Frame, FrameKind } from "./frame.ts";
import { type Drain, readDrain, writeDrain } from "./hello.ts";

/** `joining` is still learning who holds what; `leaving` waits for the others to take its addresses. */
export const STAGES = ["out", "joining", "ready", "leaving"] as const;
export type Stage = (typeof STAGES)[number];

export interface CardLink {
  readonly name: string;
  readonly addresses: readonly { readonly ip: Ip; readonly prefix: number }[];
}

/** What a node says of itself, on the link and on its Lease, so that others can tell what it may hold. */
export interface Card {
  readonly node: string;
  readonly stage: Stage;
  readonly preference: number;
  /** It has lost its gateway and every other member. */
  readonly cutOff: boolean;
  /** It has heard from the API lately. */
  readonly fresh: boolean;
  /** The links that can carry an address, its default one first. */
  readonly links: readonly CardLink[];
  /** A setting names the default link, so that subnets do not choose another. */
  readonly fixedLink: boolean;
  /** The API's addresses that it shares, which are no Service's to place. */
  readonly vips: readonly Ip[];
}

interface Header {
  /** Tells this cluster's frames from another's. */
  readonly group: string;
  readonly node: string;
  /** Random for each start of the process. */
  readonly boot: number;
  /** Counts the frames in which it has told of its addresses. */
  readonly version: number;
}

export interface Beacon extends Header {
  readonly kind: "beacon";
  readonly card: Card;
  readonly intervalMs: number;
  /** How long its addresses must be left alone if it falls silent while its host lives. */
  readonly graceMs: number;
  /** Its own address on the link. */
  readonly address: Ip | undefined;
  readonly rollCall: boolean;
  /** The nodes whose whole list it asks for. */
  readonly asks: readonly string[];
  readonly drains: readonly Drain[];
}

/** `retired`: let go because no Service has it any more, so nobody should take it. */
const HOLDS = ["dropped", "held", "blocked", "retired"] as const;

export interface Holding {
  readonly address: Ip;
  readonly claim: number;
  readonly state: (typeof HOLDS)[number];
  readonly pinned: boolean;
}

export interface Holdings extends Header {
  readonly kind: "holdings";
  /** The first and last frames of a whole list. With neither, and outside such a list, it tells of changes. */
  readonly opens: boolean;
  readonly closes: boolean;
  readonly entries: readonly Holding[];
}

export interface Order {
  readonly address: Ip;
  readonly claim: number;
  readonly pinned: boolean;
}

/** Asks the node `to` to take these addresses. */
export interface Orders extends Header {
  readonly kind: "orders";
  readonly to: string;
  readonly entries: readonly Order[];
}

export type ServiceFrame = Beacon | Holdings | Orders;

const MAX_CARD_LINKS = 12;
const MAX_LINK_ADDRESSES = 4;

const Type = { header: 1, card: 2, address: 3, link: 4, vip: 5, ask: 6, entries: 7, to: 8, drain: 11 } as const;
/** What is left of a frame beside the longest header and name. */
const ENTRY_BYTES = 720;

/** What is left of a beacon beside the longest header and one ask, without which a peer's list would stay unknown. */
const LINK_BYTES = 480;

const field = (): FieldWriter => new FieldWriter();

/** Cuts entries into runs that each fit a frame. `to` takes room too. */
export function inFrames<T extends { readonly address: Ip }>(entries: Iterable<T>, to = ""): T[][] {
  const frames: T[][] = [[]];
  const room = ENTRY_BYTES - Buffer.byteLength(to);
  let used = 0;
  for (const entry of entries) {
    const bytes = 1 + hostPrefix(entry.address) / 8 + 6;
    if (used + bytes > room) {
      frames.push([]);
      used = 0;
    }
    frames.at(-1)?.push(entry);
    used += bytes;
  }
  return frames;
}

function linkField({ name, addresses }: CardLink): Field {
  return addresses.reduce((writer, { ip, prefix }) => writer.ip(ip).uint(prefix, 1), field().text(name)).as(Type.link);
}

/** The first of these that every beacon has room for, so that a node's card is the same to itself and to the others. */
export function linksForCard(links: readonly CardLink[]): CardLink[] {
  let used = 0;
  return links
    .slice(0, MAX_CARD_LINKS)
    .map(({ name, addresses }) => ({ name, addresses: addresses.slice(0, MAX_LINK_ADDRESSES) }))
    .filter((link) => {
      used += 3 + linkField(link).value.length;
      return used <= LINK_BYTES;
    });
}

function beaconFields({ card, intervalMs, graceMs, rollCall, address, asks, drains }: Beacon): Field[] {
  return [
    field()
      .uint(STAGES.indexOf(card.stage), 1)
      .uint(card.preference, 1)
      .flags(rollCall, card.cutOff, card.fresh, card.fixedLink)
      .uint(intervalMs, 2)
      .uint(graceMs, 4)
      .as(Type.card),
    ...(address ? [field().ip(address).as(Type.address)] : []),
    ...card.vips.map((vip) => field().ip(vip).as(Type.vip)),
    ...card.links.map(linkField),
    ...asks.map((node) => field().text(node).as(Type.ask)),
    ...drains.map((drain) => writeDrain(drain).as(Type.drain)),
  ];
}

export function encodeServiceFrame(frame: ServiceFrame): Buffer {
  const header = field().uint(frame.boot, 4).uint(frame.version, 6).text(frame.group).text(frame.node).as(Type.header);
  if (frame.kind === "beacon") return encodeFrame(FrameKind.beacon, [header, ...beaconFields(frame)]);
  const entries = field().flags(frame.kind === "holdings" && frame.opens, frame.kind === "holdings" && frame.closes);
  for (const entry of frame.entries) {
    const state = "state" in entry ? HOLDS.indexOf(entry.state) : 0;
    entries.ip(entry.address).uint(entry.claim, 4).uint(state, 1).flags(entry.pinned);
  }
  const to = frame.kind === "orders" ? [field().text(frame.to).as(Type.to)] : [];
  return encodeFrame(FrameKind[frame.kind], [header, ...to, entries.as(Type.entries)]);
}

type Fields = <T>(type: number, read: (reader: FieldReader) => T) => T[];

function readLink(reader: FieldReader): CardLink {
  const name = reader.text();
  const addresses: CardLink["addresses"][number][] = [];
  while (reader.more) {
    const ip = reader.ip();
    addresses.push({ ip, prefix: Math.min(reader.uint(1), hostPrefix(ip)) });
  }
  return { name, addresses };
}

function readBeacon(header: Header, all: Fields): Beacon | undefined {
  return all(Type.card, (reader): Beacon => {
    const [stage = "out", preference, flag] = [STAGES[reader.uint(1)], reader.uint(1), reader.flags()];
    const [links, vips] = [all(Type.link, readLink), all(Type.vip, (each) => each.ip())];
    return {
      kind: "beacon",
      ...header,
      card: { node: header.node, stage, preference, cutOff: flag(1), fresh: flag(2), links, fixedLink: flag(3), vips },
      intervalMs: reader.uint(2),
      graceMs: reader.uint(4),
      address: all(Type.address, (each) => each.ip())[0],
      rollCall: flag(0),
      asks: all(Type.ask, (each) => each.text()),
      drains: all(Type.drain, readDrain),
    };
  })[0];
}

function readEntries(reader: FieldReader): Pick<Holdings, "opens" | "closes" | "entries"> {
  const flag = reader.flags();
  const entries: Holding[] = [];
  // A later release's state is some way of holding it.
  while (reader.more)
    entries.push({
      address: reader.ip(),
      claim: reader.uint(4),
      state: HOLDS[reader.uint(1)] ?? "held",
      pinned: reader.flags()(0),
    });
  return { opens: flag(0), closes: flag(1), entries };
}

export function decodeServiceFrame({ kind, fields }: Frame): Decoded<ServiceFrame> {
  if (kind < FrameKind.beacon || kind > FrameKind.orders) return dropped("irrelevant");
  const all: Fields = (type, read) =>
    fields.flatMap((each) => (each.type === type ? [read(new FieldReader(each.value))] : []));
  return reading((): ServiceFrame | undefined => {
    const [header] = all(Type.header, (each) => ({
      boot: each.uint(4),
      version: each.uint(6),
      group: each.text(),
      node: each.text(),
    }));
    if (!header?.node) return undefined;
    if (kind === FrameKind.beacon) return readBeacon(header, all);
    const [list] = all(Type.entries, readEntries);
    if (kind === FrameKind.holdings) return list && { kind: "holdings", ...header, ...list };
    const [to] = all(Type.to, (each) => each.text());
    const entries = list?.entries.map(({ address, claim, pinned }) => ({ address, claim, pinned }));
    return to && entries ? { kind: "orders", ...header, to, entries } : undefined;
  });
}
