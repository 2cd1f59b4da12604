import fc from "fast-check";
import { expect, test } from "vitest";
import { decodeFlow, forgetRequest } from "./conntrack.ts";
import { decodeAttributes } from "./netlink.ts";
import { anyBytes, damaged, hex, QUICK, unwrap } from "./wire.testing.ts";

/** As the kernel listed a translated UDP flow in zone 7. */
const LISTED = hex(`
  020000003400018014000180080001000a01000508000200c00002091c0002800500010011000000060002000fa000000600030000350000
  340002801400018008000100c000020908000200c00002461c00028005000100110000000600020000350000060003000fa0000006001200
  000700000800030000000008080008000000000008000c00f5d6bc1808000b0000000001080007000000001c1c0018800800010000000000
  08000200000000000800030000000000`);

test("a flow is read with both of its tuples", () => {
  expect(unwrap(decodeFlow(LISTED))).toEqual({
    protocol: 17,
    original: { source: "10.1.0.5", destination: "192.0.2.9", sourcePort: 4000, destinationPort: 53 },
    reply: { source: "192.0.2.9", destination: "192.0.2.70", sourcePort: 53, destinationPort: 4000 },
    isAnswered: false,
  });
});

test("a flow is forgotten by its tuple, ID and zone, and never by a request that would empty the table", () => {
  expect([...unwrap(decodeAttributes(forgetRequest(LISTED).body, 4)).keys()]).toEqual([1, 12, 18]);
  expect(() => forgetRequest(hex("02000000"))).toThrow(/must have a tuple/);
});

test("whatever reads as a flow can be forgotten, and nothing throws", () => {
  const holds = (bytes: Buffer) => !decodeFlow(bytes).ok || forgetRequest(bytes).body.length > 4;
  fc.assert(fc.property(fc.oneof(anyBytes, damaged(LISTED)), holds), QUICK);
});
