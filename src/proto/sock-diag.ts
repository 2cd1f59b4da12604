// TCP sockets, in the layouts of linux/inet_diag.h.
import { type Family, familyOf, type Ip, ipFromBytes, ipToBytes } from "../base/address.ts";
import type { Connection } from "../base/network.ts";
import { type Decoded, decoded, dropped } from "./decoded.ts";
import { IPPROTO_TCP } from "./ip.ts";
import { ADDRESS_FAMILY, encodeAttribute, familyFrom, type NetlinkRequest, NLM_F_ACK, NLM_F_DUMP } from "./netlink.ts";

/** Names one socket to the kernel. `id` includes a cookie, so it cannot come to mean a later socket or a listener. */
export interface SocketId {
  /** The socket's own family: 6 for an IPv4-mapped connection. */
  readonly family: Family;
  readonly id: Buffer;
}

export interface TcpSocket extends SocketId {
  readonly connection: Connection;
  /** Only a time-wait record is left. The kernel may still call its state FIN_WAIT2. */
  readonly closed: boolean;
}

/** Matches a socket that has `address` at that end. */
export interface EndMatch {
  readonly end: "local" | "remote";
  readonly address: Ip;
}

const SOCK_DIAG_BY_FAMILY = 20;
const SOCK_DESTROY = 21;
const INET_DIAG_REQ_BYTECODE = 1;
const ID_BYTES = 48;
const MESSAGE_BYTES = 72;
const TIMER_TIME_WAIT = 3;
const OPERATION = { jump: 1, local: 7, remote: 8 } as const;
const OPERATION_BYTES = 4;
const ANY_PORT = -1;
const MAPPED_PREFIX = Buffer.from("00000000000000000000ffff", "hex");
const STATE = {
  established: 1,
  synSent: 2,
  synRecv: 3,
  finWait1: 4,
  finWait2: 5,
  closeWait: 8,
  lastAck: 9,
  closing: 11,
};
const CONNECTED_STATES = Object.values(STATE).reduce((mask, state) => mask | (1 << state), 0);

/** No socket has cookie 0, so destroying this one shows, without harm, whether the kernel can destroy any. */
export const NO_SOCKET: SocketId = { family: 4, id: Buffer.alloc(ID_BYTES) };

/** Dumps the connected sockets that fit any of `matches`. An IPv4 address also matches its mapped form. */
export function socketsRequest(family: Family, matches: readonly EndMatch[]): NetlinkRequest {
  if (matches.length === 0) throw new RangeError("an empty filter would match every socket");
  const filter = encodeAttribute(INET_DIAG_REQ_BYTECODE, anyOf(matches.map(condition)));
  const body = Buffer.concat([requestHeader({ ...NO_SOCKET, family }), filter]);
  return { type: SOCK_DIAG_BY_FAMILY, flags: NLM_F_DUMP, body };
}

export function destroyRequest(socket: SocketId): NetlinkRequest {
  return { type: SOCK_DESTROY, flags: NLM_F_ACK, body: requestHeader(socket) };
}

export function decodeSocket(body: Buffer): Decoded<TcpSocket> {
  if (body.length < MESSAGE_BYTES) return dropped("truncated");
  const family = familyFrom(body[0]);
  if (family === undefined) return dropped("unknown-family");
  const id = Buffer.from(body.subarray(4, 4 + ID_BYTES));
  const connection: Connection = {
    local: readIp(family, id.subarray(4, 20)),
    localPort: id.readUInt16BE(0),
    remote: readIp(family, id.subarray(20, 36)),
    remotePort: id.readUInt16BE(2),
  };
  return decoded({ family, id, connection, closed: body[2] === TIMER_TIME_WAIT });
}

function readIp(family: Family, field: Buffer): Ip {
  if (family === 4) return ipFromBytes(field.subarray(0, 4));
  return ipFromBytes(MAPPED_PREFIX.equals(field.subarray(0, 12)) ? field.subarray(12) : field);
}

function requestHeader({ family, id }: SocketId): Buffer {
  const header = Buffer.alloc(8 + ID_BYTES);
  header.writeUInt8(ADDRESS_FAMILY[family], 0);
  header.writeUInt8(IPPROTO_TCP, 1);
  header.writeUInt32LE(CONNECTED_STATES, 4);
  header.set(id, 8);
  return header;
}

/** A match goes on to the next operation, and a miss skips it. */
function condition({ end, address }: EndMatch): Buffer {
  const bytes = ipToBytes(address);
  const host = Buffer.alloc(8);
  host.writeUInt8(ADDRESS_FAMILY[familyOf(address)], 0);
  host.writeUInt8(8 * bytes.length, 1);
  host.writeInt32LE(ANY_PORT, 4);
  const length = OPERATION_BYTES + host.length + bytes.length;
  return Buffer.concat([operation(OPERATION[end], length, length + OPERATION_BYTES), host, bytes]);
}

/** A program accepts by landing exactly on its end, so a jump to there follows each condition but the last. */
function anyOf(conditions: readonly Buffer[]): Buffer {
  return conditions.reduceRight((rest, first) =>
    Buffer.concat([first, operation(OPERATION.jump, OPERATION_BYTES, OPERATION_BYTES + rest.length), rest]),
  );
}

function operation(code: number, ifTrue: number, ifFalse: number): Buffer {
  const bytes = Buffer.of(code, ifTrue, 0, 0);
  bytes.writeUInt16LE(ifFalse, 2);
  return bytes;
}
