import { constants } from "node:os";
import { type Mac, macToBytes } from "../base/address.ts";
import { type FrameFilter, frameFilter, type Thinning } from "../proto/bpf.ts";
import { failure } from "./errors.ts";
import { type FloodPolicy, FloodWatch, SOL_PACKET } from "./flood-watch.ts";
import { errno, libc } from "./libc.ts";
import { type Reader, startReader } from "./poll.ts";
import { attachFilter, check, limitQueue, openRawSocket } from "./socket.ts";

export interface PacketSocketOptions {
  readonly link: number;
  readonly etherType: number;
  /** Whatever this says, only frames that arrive on this very link for this host get through. */
  readonly accept?: FrameFilter | undefined;
  /** A group to join for as long as the socket is open. */
  readonly multicast?: Mac | undefined;
  /** Without it, every frame is handled. */
  readonly flood?: FloodPolicy | undefined;
  /** `frame` is valid only during the call. */
  onFrame(frame: Buffer): void;
  onError(error: unknown): void;
}

/** It outlives a link flap, but not the link's removal. */
export interface PacketSocket extends Reader {
  /** Sends a whole frame of the socket's type. False if the link is down or gone, or the kernel dropped the frame. */
  send(frame: Buffer): boolean;
}

const AF_PACKET = 17;
const PACKET_ADD_MEMBERSHIP = 1;
/** Room for any MTU. Pages that no frame reaches cost nothing. */
const MAX_FRAME_BYTES = 65_536 + 14;

const { EACCES, EAGAIN, ENETDOWN, ENOBUFS, ENODEV, ENOMEM, ENXIO, EPERM } = constants.errno;
const NOT_SENT: ReadonlySet<number> = new Set([ENETDOWN, ENXIO, ENODEV, EAGAIN, ENOBUFS, ENOMEM, EPERM, EACCES]);

export function openPacketSocket(options: PacketSocketOptions): PacketSocket {
  const { link, etherType, accept = "all", multicast } = options;
  // With protocol 0 nothing arrives until bind(), by when the filter is in place.
  const fd = openRawSocket(AF_PACKET, 0, { action: "open a packet socket", needs: "NET_RAW" }, (fd) => {
    limitQueue(fd);
    attachFilter(fd, frameFilter(link, accept));
    bind(fd, link, etherType);
    if (multicast !== undefined) join(fd, link, multicast);
  });
  const buffer = Buffer.allocUnsafeSlow(MAX_FRAME_BYTES);
  let frame = buffer.subarray(0, 0);
  let open = true;

  function readOne(isFirst: boolean): boolean {
    watch?.reading(isFirst);
    const length = libc.recv(fd, buffer, buffer.length, 0);
    if (length < 0) {
      const code = errno();
      if (code === EAGAIN) return false;
      if (code === ENETDOWN) return true; // said once; the kernel resumes delivery when the link comes up
      throw failure({ action: `receive on link ${link}` }, code);
    }
    if (frame.length !== length) frame = buffer.subarray(0, length);
    if (!watch || watch.admits(frame)) options.onFrame(frame);
    return true;
  }

  const onError = (error: unknown): void => options.onError(error);
  const reader = startReader(fd, readOne, onError);
  const filterFor = (thinning?: Thinning): Buffer => frameFilter(link, accept, thinning);
  const watch = options.flood && new FloodWatch({ fd, filterFor, drain: reader.drain, onError }, options.flood);

  return {
    send(bytes: Buffer): boolean {
      if (!open) return false; // the descriptor may be another socket's by now
      if (libc.send(fd, bytes, bytes.length, 0) >= 0) return true;
      // An unread ENETDOWN from an earlier flap fails one send on a link that is up again.
      if (errno() === ENETDOWN && libc.send(fd, bytes, bytes.length, 0) >= 0) return true;
      const code = errno();
      if (NOT_SENT.has(code)) return false;
      throw failure({ action: `send ${bytes.length} bytes on link ${link}` }, code);
    },
    drain: reader.drain,
    close(): void {
      open = false;
      watch?.close();
      reader.close();
    },
  };
}

function bind(fd: number, link: number, etherType: number): void {
  const address = Buffer.alloc(20); // struct sockaddr_ll
  address.writeUInt16LE(AF_PACKET, 0);
  address.writeUInt16BE(etherType, 2);
  address.writeInt32LE(link, 4);
  check(libc.bind(fd, address, address.length), { action: `bind a packet socket to link ${link}` });
}

function join(fd: number, link: number, group: Mac): void {
  const request = Buffer.alloc(16); // struct packet_mreq, whose type 0 is PACKET_MR_MULTICAST
  request.writeInt32LE(link, 0);
  request.writeUInt16LE(6, 6);
  request.set(macToBytes(group), 8);
  const result = libc.setsockopt(fd, SOL_PACKET, PACKET_ADD_MEMBERSHIP, request, request.length);
  check(result, { action: `join ${group} on link ${link}` });
}
