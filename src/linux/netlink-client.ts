import { constants } from "node:os";
import { decodeOutcome, encodeRequest, isOutcome, type NetlinkRequest, NLM_F_DUMP_INTR } from "../proto/netlink.ts";
import { type Attempt, failure } from "./errors.ts";
import { libc } from "./libc.ts";
import { createReceiver, fromKernel, openNetlinkSocket } from "./netlink-socket.ts";
import { check } from "./socket.ts";

/** Requests and their answers. Nothing waits: the kernel makes each part of an answer within our own system call. */
export interface NetlinkClient {
  /**
   * Gives the bodies of the answer to `read`, each valid until the next is taken. `read` may stop early, and runs
   * again if the table changed under a dump.
   */
  query<T>(request: NetlinkRequest, attempt: Attempt, read: (bodies: Iterable<Buffer>) => T): T;
  /** For a request whose only answer is an acknowledgement. */
  command(request: NetlinkRequest, attempt: Attempt): void;
  close(): void;
}

const MAX_DUMP_TRIES = 20;

const { EBADF, EINTR, ENOBUFS, ENOMSG } = constants.errno;

/** The socket is opened by the first request. */
export function createNetlinkClient(protocol: number): NetlinkClient {
  const receive = createReceiver();
  let fd: number | undefined;
  let sequence = 0;
  let closed = false;
  let interrupted = false;

  function disconnect(): void {
    if (fd !== undefined) libc.close(fd);
    fd = undefined;
  }

  function* exchange(request: NetlinkRequest, attempt: Attempt): Generator<Buffer> {
    if (closed) throw failure(attempt, EBADF);
    fd ??= openNetlinkSocket(protocol);
    sequence = (sequence % 0xffffffff) + 1;
    const bytes = encodeRequest(request, sequence);
    check(libc.send(fd, bytes, bytes.length, 0), attempt);
    let finished = false;
    try {
      for (;;) {
        const messages = receive(fd);
        if (typeof messages === "string") throw failure(attempt, messages === "overflow" ? ENOBUFS : ENOMSG);
        for (const message of messages) {
          if (message.sequence !== sequence) continue;
          if (message.flags & NLM_F_DUMP_INTR) interrupted = true;
          if (isOutcome(message)) {
            finished = true;
            const { errno, text } = fromKernel(decodeOutcome(message));
            if (errno !== 0) throw failure(attempt, errno, text);
            return;
          }
          yield message.body;
        }
      }
    } finally {
      // A dump that is left unread makes the next one fail, and only closing the socket cancels it.
      if (!finished) disconnect();
    }
  }

  return {
    query<T>(request: NetlinkRequest, attempt: Attempt, read: (bodies: Iterable<Buffer>) => T): T {
      for (let tries = 0; tries < MAX_DUMP_TRIES; tries++) {
        interrupted = false;
        const result = read(exchange(request, attempt));
        if (!interrupted) return result;
      }
      throw failure(attempt, EINTR, "the table kept changing while it was read");
    },
    command(request: NetlinkRequest, attempt: Attempt): void {
      Array.from(exchange(request, attempt));
    },
    close(): void {
      closed = true;
      disconnect();
    },
  };
}
