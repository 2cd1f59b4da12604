// What the kernel, wireguard-go and etcd answer.
import assert from "node:assert/strict";
import { OperatorError } from "../../../src/base/errors.ts";
import type { EtcdClient } from "../../../src/etcd/client.ts";
import { ElectionApi } from "../../../src/etcd/election.ts";
import { LineSplitter } from "../../../src/kube/lines.ts";
import * as conntrack from "../../../src/proto/conntrack.ts";
import { handshakeIn, isOwnLink, ownRule, takeHandshake } from "../../../src/proto/gateway.ts";
import * as netfilter from "../../../src/proto/netfilter.ts";
import { decodeMessages, decodeOutcome, isOutcome } from "../../../src/proto/netlink.ts";
import { decodeMessage, encodeMessage } from "../../../src/proto/protobuf.ts";
import { decodeAddress, decodeChange, decodeLink } from "../../../src/proto/rtnetlink.ts";
import { decodeNote, decodeWay } from "../../../src/proto/rtnetlink-host-route.ts";
import { readIpv4Setting } from "../../../src/proto/rtnetlink-macvlan.ts";
import { decodeDefaultRoutes, isMainDefault, isPastIpv4Defaults } from "../../../src/proto/rtnetlink-route.ts";
import { decodeTableRoute } from "../../../src/proto/rtnetlink-table.ts";
import { decodeStackedLink } from "../../../src/proto/rtnetlink-vlan.ts";
import { decodeSocket } from "../../../src/proto/sock-diag.ts";
import { decodeFamily, takePeers } from "../../../src/proto/wireguard.ts";
import { decodeReply, isWholeReply } from "../../../src/proto/wireguard-text.ts";

const BODIES: readonly ((body: Buffer) => unknown)[] = [
  ...[conntrack.decodeFlow, netfilter.decodeFlow, netfilter.decodeCounter, decodeSocket],
  ...[decodeLink, decodeAddress, decodeStackedLink, isOwnLink, ownRule],
  ...[decodeWay, decodeNote, decodeDefaultRoutes, isMainDefault, isPastIpv4Defaults],
  ...[decodeFamily, takePeers, takeHandshake, decodeReply, isWholeReply, handshakeIn],
  (body) => decodeTableRoute(body, { id: 198, protocol: 248 }),
  (body) => readIpv4Setting(body, "arp_ignore"),
];

export function kernel(input: Buffer): void {
  const messages = decodeMessages(input);
  for (const message of messages.ok ? messages.packet : [])
    (isOutcome(message) ? decodeOutcome : decodeChange)(message);
  // Some wipe the keys in what they read.
  for (const decode of BODIES) decode(Buffer.from(input));
}

export async function etcd(input: Buffer): Promise<void> {
  const [whole, cut] = [new LineSplitter(), new LineSplitter()];
  const middle = input.length >> 1;
  assert.deepEqual([...cut.push(input.subarray(0, middle)), ...cut.push(input.subarray(middle))], whole.push(input));

  const entry = encodeMessage([1, "vip/1"], [3, 5], [5, input], [6, 7]);
  const range = (body: Buffer): Buffer => encodeMessage([1, encodeMessage([2, body])]);
  const transaction = encodeMessage([1, input], [2, 1], [3, range(entry)], [3, range(input)]);
  for (const bytes of [input, transaction]) {
    const answer = decodeMessage(bytes);
    if (!answer.ok) continue;
    const client: Pick<EtcdClient, "call" | "stream"> = {
      call: async () => answer.packet,
      stream: async (_method, _request, onMessage) => onMessage(answer.packet),
    };
    const api = new ElectionApi(client as EtcdClient, "vip");
    try {
      await api.watch(() => {});
      const lease = await api.grant(5);
      api.keyFor(lease);
      await api.keepAlive(lease);
      await api.timeToLive(lease);
      const { leader, record } = await api.read();
      await api.write({ leader, recordRevision: record?.revision ?? "0", candidate: "remove", record: "" });
    } catch (error) {
      if (!(error instanceof OperatorError)) throw error;
    }
  }
}
