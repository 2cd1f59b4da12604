import { INSTRUCTION_BYTES } from "../proto/bpf.ts";
import { encodeUint32 } from "../proto/netlink.ts";
import { type Attempt, failure } from "./errors.ts";
import { errno, FILTER_PROGRAM_BYTES, libc } from "./libc.ts";

export const SOL_SOCKET = 1;

const SOCK_RAW = 3;
export const SOCK_NONBLOCK = 0x800;
export const SOCK_CLOEXEC = 0x80000;
const SO_RCVBUF = 8;
const SO_ATTACH_FILTER = 26;

/** Opens a raw socket that never blocks, and closes it again if `prepare` throws. */
export function openRawSocket(
  domain: number,
  protocol: number,
  attempt: Attempt,
  prepare?: (fd: number) => void,
): number {
  const fd = check(libc.socket(domain, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, protocol), attempt);
  try {
    prepare?.(fd);
    return fd;
  } catch (error) {
    libc.close(fd);
    throw error;
  }
}

/** Passes on a call's result, or throws for its errno. */
export function check(result: number, attempt: Attempt): number {
  if (result < 0) throw failure(attempt, errno());
  return result;
}

export function attachFilter(fd: number, instructions: Buffer): void {
  const program = { count: instructions.length / INSTRUCTION_BYTES, instructions };
  const result = libc.setsockoptProgram(fd, SOL_SOCKET, SO_ATTACH_FILTER, program, FILTER_PROGRAM_BYTES);
  check(result, { action: "attach a socket filter" });
}

/**
 * The most reads in one go, so that a flood cannot starve the timers. It empties a queue that `limitQueue` has sized,
 * since the kernel charges more than 512 bytes for even the smallest packet.
 */
export const MAX_READS = 1024;

/** Sets the receive queue's size, whatever the host's default has been tuned to. */
export function limitQueue(fd: number): void {
  const halved = encodeUint32((MAX_READS * 512) / 2); // the kernel doubles it
  check(libc.setsockopt(fd, SOL_SOCKET, SO_RCVBUF, halved, halved.length), { action: "size a socket's queue" });
}
