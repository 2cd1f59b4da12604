// The body of an OPEN (RFC 4271 §4.2), with the capabilities that we use (RFC 5492).
import { type Family, type Ip, ipFromBytes, ipToBytes } from "../../base/address.ts";
import { AFI, AS_TRANS, familyOfAfi, type Read, refuse, SAFI_UNICAST, uint16, uint32 } from "./wire.ts";

/** RFC 4724 §3. */
export interface Restart {
  readonly seconds: number;
  readonly isRestarting: boolean;
  /** The families whose forwarding went on. */
  readonly forwarding: readonly Family[];
}

export interface Open {
  readonly as: number;
  readonly holdSeconds: number;
  readonly routerId: Ip;
  /** Unicast only. */
  readonly families: readonly Family[];
  readonly fourByteAs: boolean;
  readonly routeRefresh: boolean;
  /** IPv4 routes may have an IPv6 next hop (RFC 8950). */
  readonly extendedNextHop: boolean;
  readonly restart: Restart | undefined;
}

const MAX_RESTART_SECONDS = 0xfff;

const VERSION = 4;
const FIXED_BYTES = 10;
const CAPABILITIES = 2;
const EXTENDED_PARAMETERS = 255;
const CAPABILITY = { families: 1, routeRefresh: 2, extendedNextHop: 5, restart: 64, fourByteAs: 65 } as const;
const RESTARTING = 0x8000;
const FORWARDING = 0x80;
const IPV4_OVER_IPV6 = Buffer.of(0, AFI[4], 0, SAFI_UNICAST, 0, AFI[6]);

const item = (type: number, value: Iterable<number>): number[] => [type, [...value].length, ...value];

export function encodeOpen(open: Open): Buffer {
  const { restart } = open;
  const capabilities = [
    ...open.families.flatMap((family) => item(CAPABILITY.families, [0, AFI[family], 0, SAFI_UNICAST])),
    ...(open.routeRefresh ? item(CAPABILITY.routeRefresh, []) : []),
    ...(open.extendedNextHop ? item(CAPABILITY.extendedNextHop, IPV4_OVER_IPV6) : []),
    ...(restart ? item(CAPABILITY.restart, encodeRestart(restart)) : []),
    ...(open.fourByteAs ? item(CAPABILITY.fourByteAs, uint32(open.as)) : []),
  ];
  const parameters = capabilities.length > 0 ? item(CAPABILITIES, capabilities) : [];
  return Buffer.from([
    VERSION,
    ...uint16(open.as > 0xffff ? AS_TRANS : open.as),
    ...uint16(open.holdSeconds),
    ...ipToBytes(open.routerId),
    parameters.length,
    ...parameters,
  ]);
}

function encodeRestart({ seconds, isRestarting, forwarding }: Restart): number[] {
  return [
    ...uint16((isRestarting ? RESTARTING : 0) | Math.min(seconds, MAX_RESTART_SECONDS)),
    ...forwarding.flatMap((family) => [0, AFI[family], SAFI_UNICAST, FORWARDING]),
  ];
}

type Item = readonly [type: number, value: Buffer];

function readItems(bytes: Buffer, lengthBytes: 1 | 2): Item[] | undefined {
  const items: Item[] = [];
  for (let at = 0; at < bytes.length; ) {
    const start = at + 1 + lengthBytes;
    if (start > bytes.length) return undefined;
    const end = start + bytes.readUIntBE(at + 1, lengthBytes);
    if (end > bytes.length) return undefined;
    items.push([bytes.readUInt8(at), bytes.subarray(start, end)]);
    at = end;
  }
  return items;
}

function readParameters(body: Buffer): Item[] | undefined {
  // RFC 9072: lengths of two bytes.
  const isExtended = body[FIXED_BYTES - 1] !== 0 && body[FIXED_BYTES] === EXTENDED_PARAMETERS;
  const start = isExtended ? FIXED_BYTES + 3 : FIXED_BYTES;
  if (body.length < start) return undefined;
  const length = isExtended ? body.readUInt16BE(FIXED_BYTES + 1) : body.readUInt8(FIXED_BYTES - 1);
  return start + length === body.length ? readItems(body.subarray(start), isExtended ? 2 : 1) : undefined;
}

function chunks(bytes: Buffer, size: number): Buffer[] {
  return Array.from({ length: Math.floor(bytes.length / size) }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
}

export function decodeOpen(body: Buffer): Read<Open> {
  const malformed = refuse(2, 0, "an OPEN whose lengths do not add up");
  if (body.length < FIXED_BYTES) return malformed;
  if (body[0] !== VERSION) return refuse(2, 1, `an OPEN of BGP version ${body[0]}`, uint16(VERSION));
  const parameters = readParameters(body);
  if (!parameters) return malformed;
  const capabilities: Item[] = [];
  for (const [type, value] of parameters) {
    if (type !== CAPABILITIES) return refuse(2, 4, `an OPEN with the unknown parameter ${type}`);
    const items = readItems(value, 1);
    if (!items) return malformed;
    capabilities.push(...items);
  }
  const all = (code: number): Buffer[] => capabilities.flatMap(([type, value]) => (type === code ? [value] : []));
  const [offered, wideAs, restart] = [all(CAPABILITY.families), all(CAPABILITY.fourByteAs), all(CAPABILITY.restart)];
  if ([...offered, ...wideAs].some(({ length }) => length !== 4)) return malformed;
  const families = new Set(offered.flatMap((value) => familyOfAfi(value.readUInt16BE(0), value[3]) ?? []));
  return {
    ok: true,
    value: {
      as: wideAs[0]?.readUInt32BE(0) ?? body.readUInt16BE(1),
      holdSeconds: body.readUInt16BE(3),
      routerId: ipFromBytes(body.subarray(5, 9)),
      // A speaker that names no family speaks the BGP of before RFC 4760.
      families: offered.length === 0 ? [4] : [...families],
      fourByteAs: wideAs.length > 0,
      routeRefresh: all(CAPABILITY.routeRefresh).length > 0,
      extendedNextHop: all(CAPABILITY.extendedNextHop).some((value) =>
        chunks(value, IPV4_OVER_IPV6.length).some((entry) => entry.equals(IPV4_OVER_IPV6)),
      ),
      restart: readRestart(restart.at(-1)),
    },
  };
}

function readRestart(value: Buffer | undefined): Restart | undefined {
  if (value === undefined || value.length < 2) return undefined;
  const word = value.readUInt16BE(0);
  return {
    seconds: word & MAX_RESTART_SECONDS,
    isRestarting: (word & RESTARTING) !== 0,
    forwarding: chunks(value.subarray(2), 4)
      .filter((entry) => entry.readUInt8(3) & FORWARDING)
      .flatMap((entry) => familyOfAfi(entry.readUInt16BE(0), entry[2]) ?? []),
  };
}
