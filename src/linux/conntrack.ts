import { constants } from "node:os";
import { setImmediate as yieldToLoop } from "node:timers/promises";
import { decodeFlow, type Flow, flowsRequest, forgetRequest } from "../proto/conntrack.ts";
import { decodeOutcome, encodeRequest, isOutcome } from "../proto/netlink.ts";
import { failure, tolerating } from "./errors.ts";
import { libc } from "./libc.ts";
import { createNetlinkClient } from "./netlink-client.ts";
import { createReceiver, fromKernel, NETLINK_NETFILTER, openNetlinkSocket } from "./netlink-socket.ts";
import { check } from "./socket.ts";

const LISTING = { action: "list the tracked connections", needs: "NET_ADMIN" } as const;
const FORGETTING = { action: "delete a tracked connection", needs: "NET_ADMIN" } as const;

/** Returns how many it deleted. The table can be huge, so the event loop runs between any two datagrams of it. */
export async function forgetFlows(isStale: (flow: Flow) => boolean, signal?: AbortSignal): Promise<number> {
  const [fd, receive] = [openNetlinkSocket(NETLINK_NETFILTER), createReceiver()];
  const client = createNetlinkClient(NETLINK_NETFILTER);
  let count = 0;
  try {
    const request = encodeRequest(flowsRequest(), 1);
    check(libc.send(fd, request, request.length, 0), LISTING);
    while (!signal?.aborted) {
      const messages = receive(fd);
      if (typeof messages === "string") throw failure(LISTING, constants.errno.ENOBUFS);
      for (const message of messages) {
        if (isOutcome(message)) {
          const { errno, text } = fromKernel(decodeOutcome(message));
          if (errno !== 0) throw failure(LISTING, errno, text);
          return count;
        }
        const flow = decodeFlow(message.body);
        if (!flow.ok || !isStale(flow.packet)) continue;
        tolerating(["ENOENT"], () => client.command(forgetRequest(message.body), FORGETTING));
        count++;
      }
      await yieldToLoop();
    }
    return count;
  } finally {
    libc.close(fd);
    client.close();
  }
}
