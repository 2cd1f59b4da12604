// The daemon's local socket. It is abstract, so each network namespace has its own and a pod needs no mount.
// An abstract socket has no file mode, so each end asks the kernel who the other is.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type Server, type Socket } from "node:net";
import * as z from "zod/mini";
import type { Ip } from "../base/address.ts";
import { OperatorError, UsageError } from "../base/errors.ts";
import { parseJson } from "../base/json.ts";
import type { AddressStatus } from "../elect/status.ts";
import type { Move } from "../elect/timeline.ts";
import { peerUid } from "../linux/peer.ts";
import type { BalancedStatus } from "../plan/balance/status.ts";
import type { PeerStatus } from "../proto/bgp/types.ts";
import type { ServicesStatus } from "../services/status.ts";

const PREFIX = "buoy/1/";
/** Node 20 pads a shorter name with zeros and later versions do not, so only a full one is the same to both. */
const NAME_BYTES = 107;
const LIMITS = { requestBytes: 4096, replyBytes: 64 << 20, connections: 32, sockets: 64, timeoutMs: 2000 };
/** The status of many Services is made between other work. */
const SERVICES_TIMEOUT_MS = 15_000;

const name = z.string().check(z.refine((text) => Buffer.byteLength(text) <= 253));
export const REQUEST = z.union([
  z.object({ command: z.literal("status") }),
  z.object({ command: z.literal("move"), to: name }),
  z.object({ command: z.literal("drain"), node: name, drained: z.boolean() }),
  z.object({ command: z.literal("services") }),
  z.object({ command: z.literal("move-service"), address: name, to: name }),
  z.object({ command: z.literal("rebalance") }),
]);
export type ControlRequest = z.infer<typeof REQUEST>;

export interface Answer {
  /** The daemon's own VIPs. */
  readonly addresses: AddressStatus[];
  /** The placer's Lease, if it announces Services. */
  readonly group?: string;
  readonly balanced?: readonly BalancedStatus[];
  readonly peers?: readonly PeerStatus[];
  /** VIPs on a mesh that it leaves to a `buoy run --servers` of this host, and takes over when that one goes. */
  readonly yields?: readonly Ip[];
  readonly services?: ServicesStatus;
  readonly timeline?: readonly Move[];
  readonly moves?: readonly { readonly address: string; readonly to: string }[];
}

/** An `Answer` that is written out already. */
export type Pieces = Promise<readonly Buffer[]>;

type Reply = Answer | { readonly error: string; readonly fix: string; readonly isUsage?: boolean };

const isTrusted = (uid: number): boolean => uid === 0 || uid === process.geteuid?.();

/** Anyone may ask for the status. Only root, and the daemon's own user, may give orders. */
export async function serveControl(handle: (request: ControlRequest) => Answer | Pieces): Promise<Server> {
  const answer = (line: string, socket: Socket): Reply | Pieces => {
    const request = REQUEST.safeParse(parseJson(line)).data;
    if (!request)
      return {
        error: "the daemon does not understand the request",
        fix: "Use the same release for the command and the daemon.",
      };
    if (request.command !== "status" && request.command !== "services" && !isTrusted(peerUid(socket))) {
      return { error: "only root may move an address or drain a node", fix: "Run the command with sudo." };
    }
    try {
      return handle(request);
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
      return { error: error.message, fix: error.fix, isUsage: error instanceof UsageError };
    }
  };
  // A client may close its end while the answer is still being made.
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    readLine(socket, LIMITS.requestBytes, LIMITS.timeoutMs)
      .then(async (line) => {
        const reply = answer(line, socket);
        const timeoutMs = reply instanceof Promise ? SERVICES_TIMEOUT_MS : LIMITS.timeoutMs;
        const timer = setTimeout(() => socket.destroy(), timeoutMs);
        socket.on("close", () => clearTimeout(timer));
        for (const piece of reply instanceof Promise ? await reply : [JSON.stringify(reply)]) socket.write(piece);
        socket.end("\n");
      })
      .catch(() => socket.destroy());
  });
  server.maxConnections = LIMITS.connections;
  // The random part keeps another user from taking the name first.
  server.listen(`\0${`${PREFIX}${randomBytes(8).toString("hex")}`.padEnd(NAME_BYTES, "_")}`);
  await once(server, "listening");
  return server;
}

/** The sockets of the daemons in this network namespace. */
export function findDaemons(): string[] {
  const names = readFileSync("/proc/self/net/unix", "utf8").matchAll(new RegExp(`@(${PREFIX}[0-9a-f]{16}_+)$`, "gm"));
  return [...new Set(Array.from(names, (match) => match[1] ?? ""))].slice(0, LIMITS.sockets);
}

/** Undefined if the socket is gone, or is another user's: anyone can listen under such a name. */
export async function askDaemon(socketName: string, request: ControlRequest): Promise<Answer | undefined> {
  const socket = connect(`\0${socketName}`);
  try {
    const timeoutMs = request.command === "services" ? SERVICES_TIMEOUT_MS : LIMITS.timeoutMs;
    const line = readLine(socket, LIMITS.replyBytes, timeoutMs);
    line.catch(() => {});
    try {
      await once(socket, "connect");
    } catch {
      return undefined;
    }
    if (!isTrusted(peerUid(socket))) return undefined;
    socket.write(`${JSON.stringify(request)}\n`);
    const reply = parseJson(await line) as Reply;
    if ("error" in reply) throw new (reply.isUsage ? UsageError : OperatorError)(reply.error, { fix: reply.fix });
    return reply;
  } finally {
    socket.destroy();
  }
}

function readLine(socket: Socket, maxBytes: number, timeoutMs: number): Promise<string> {
  return new Promise((resolve, reject) => {
    const silent = (): void =>
      reject(
        new OperatorError("the daemon on this host does not answer", {
          fix: "Check that it is not stopped or starved of CPU.",
        }),
      );
    const timer = setTimeout(() => socket.destroy(), timeoutMs);
    let text = "";
    socket.setEncoding("utf8");
    socket.on("data", (chunk: string) => {
      text += chunk;
      if (text.length > maxBytes) socket.destroy();
      else if (chunk.includes("\n")) {
        clearTimeout(timer);
        resolve(text.slice(0, text.indexOf("\n")));
      }
    });
    socket.on("end", silent);
    socket.on("error", silent).on("close", () => {
      clearTimeout(timer);
      silent();
    });
  });
}
