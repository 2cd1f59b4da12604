import { expect, test } from "vitest";
import { ip } from "../base/address.ts";
import { configureText, takeHandshake } from "./gateway.ts";
import { hex } from "./wire.testing.ts";

test("the time of the handshake is read from the first peer, and the message is wiped", () => {
  // WGDEVICE_A_PEERS, its item 0, and WGPEER_A_LAST_HANDSHAKE_TIME with seconds and nanoseconds.
  const body = hex("00010000  1c000880 18000080 14000600 00f1536500000000 0700000000000000");
  expect(takeHandshake(body)).toBe(1_700_000_000);
  expect(body).toEqual(Buffer.alloc(32));
});

test("a userspace WireGuard is told its keys in hex, and the peer before what is the peer's", () => {
  const key = (byte: number): string => Buffer.alloc(32, byte).toString("base64");
  const text = configureText({
    privateKey: key(1),
    listenPort: 51_821,
    peerPublicKey: key(2),
    endpoint: ip("2001:db8::1"),
    port: 51_820,
    allowed: [{ ip: ip("0.0.0.0"), prefix: 0 }],
  });
  expect(text).toBe(`set=1
private_key=${"01".repeat(32)}
listen_port=51821
public_key=${"02".repeat(32)}
endpoint=[2001:db8::1]:51820
allowed_ip=0.0.0.0/0

`);
});
