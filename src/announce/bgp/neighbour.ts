// Finds the router at the other end of an unnumbered link, and makes this node known to it.
import { setTimeout as sleep } from "node:timers/promises";
import type { Ip } from "../../base/address.ts";
import type { Link } from "../../base/network.ts";
import { openIcmpv6 } from "../../linux/datagrams.ts";
import { isLinkLocal } from "../../plan/bgp-ends.ts";
import { TROUBLE } from "../../proto/bgp/troubles.ts";
import type { Trouble } from "../../proto/bgp/types.ts";
import { DISCOVERY_TYPE, discoveryMessages, routerSign } from "../../proto/router-discovery.ts";

/** A router may put off its advertisement by half a second (RFC 4861 §6.2.6). */
const LISTEN_MS = 600;
const MOST_ROUTERS = 8;
const HEARD = [DISCOVERY_TYPE.advertisement, DISCOVERY_TYPE.echoReply];

/** `known` is the neighbour of before, which stays so as long as it answers. Rejects when `signal` fires. */
export async function findNeighbour(link: Link, known: Ip | undefined, signal: AbortSignal): Promise<Ip | Trouble> {
  const heard = { advertises: new Set<Ip>(), answers: new Set<Ip>() };
  const early = new AbortController();
  let failure: unknown;
  const socket = openIcmpv6({ device: link.name, scope: link.index }, HEARD, {
    onPacket(bytes: Buffer, from: Ip, hopLimit: number): void {
      const sign = routerSign(bytes, hopLimit);
      if (!sign || !isLinkLocal(from)) return;
      if (heard[sign].size < MOST_ROUTERS) heard[sign].add(from);
      if (from === known) early.abort();
    },
    onError(error: unknown): void {
      failure = error;
    },
  });
  const stop = (): void => early.abort();
  signal.addEventListener("abort", stop);
  try {
    for (const { to, bytes } of discoveryMessages(link.mac)) socket.send(bytes, to);
    await sleep(LISTEN_MS, undefined, { signal: early.signal }).catch(() => undefined);
    signal.throwIfAborted();
    if (known !== undefined && early.signal.aborted) return known;
    socket.drain();
  } finally {
    signal.removeEventListener("abort", stop);
    socket.close();
  }
  if (failure !== undefined) throw failure;
  const [first, ...others] = heard.advertises.size > 0 ? heard.advertises : heard.answers;
  if (first === undefined) return TROUBLE.noNeighbour(link.name);
  return others.length === 0 ? first : TROUBLE.manyNeighbours(link.name, [first, ...others].sort());
}
