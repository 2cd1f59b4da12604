import type { Socket } from "node:net";
import { libc } from "./libc.ts";
import { check, SOL_SOCKET } from "./socket.ts";

const SO_PEERCRED = 17;
const NO_UID = 0xffffffff;

/** The effective user id that the far end of a Unix socket had when it connected or listened. */
export function peerUid(socket: Socket): number {
  // Node has no public way to a socket's descriptor.
  const fd = (socket as Socket & { _handle?: { fd?: number } | null })._handle?.fd ?? -1;
  const credentials = Buffer.alloc(12); // struct ucred: pid, uid, gid
  const result = libc.getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, Uint32Array.of(credentials.length));
  check(result, { action: "identify a socket's peer" });
  const uid = credentials.readUInt32LE(4);
  if (uid === NO_UID) throw new TypeError("only a connected Unix socket has a peer to identify");
  return uid;
}
