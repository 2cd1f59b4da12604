import { ipToBytes } from "../base/address.ts";
import type { Connection } from "../base/network.ts";
import { encodeIp, IPPROTO_TCP, payloadChecksum } from "./ip.ts";

const HEADER_BYTES = 20;
const ACK = 0x10;
const HOP_LIMIT = 64;
/** Any size but zero will do. This is CTDB's, by which people know a tickle in a capture. */
const WINDOW = 1234;

/**
 * A whole IP packet: a bare ACK from `local` to `remote`, with both sequence numbers zero. The peer must answer an
 * unacceptable segment with an ACK that has the true numbers (RFC 9293 §3.10.7.4), and a host that does not know the
 * connection answers that with a RST which the peer believes.
 */
export function encodeTickle({ local, localPort, remote, remotePort }: Connection): Buffer {
  const payload = Buffer.alloc(HEADER_BYTES);
  payload.writeUInt16BE(localPort, 0);
  payload.writeUInt16BE(remotePort, 2);
  payload.writeUInt8((HEADER_BYTES / 4) << 4, 12);
  payload.writeUInt8(ACK, 13);
  payload.writeUInt16BE(WINDOW, 14);
  const packet = { source: ipToBytes(local), destination: ipToBytes(remote), protocol: IPPROTO_TCP, payload };
  payload.writeUInt16BE(payloadChecksum(packet), 16);
  return encodeIp(packet, HOP_LIMIT);
}
