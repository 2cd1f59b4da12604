import fc from "fast-check";
import { expect, test } from "vitest";
import { encodeAttribute, encodeUint32 } from "./netlink.ts";
import { addVlanRequest, decodeStackedLink } from "./rtnetlink-vlan.ts";
import { anyBytes, damaged, hex, QUICK, unwrap } from "./wire.testing.ts";

/** The kernel's header, name, MTU, group and parent of a macvlan. */
const LISTED = hex("00000100040000000210000000000000070003006d30000008000400dc05000008001b00000000000800050003000000");

test("a link is read with its parent, unless that is in another namespace", () => {
  expect(unwrap(decodeStackedLink(LISTED))).toMatchObject({ name: "m0", parent: 3, maker: undefined });
  const abroad = Buffer.concat([LISTED, encodeAttribute(37, encodeUint32(0))]);
  expect(unwrap(decodeStackedLink(abroad)).parent).toBeUndefined();
});

test("a link that buoy makes carries its maker", () => {
  const holds = (parent: number, maker: number) => {
    const { body } = addVlanRequest("eth0.5", parent, 5, maker);
    const listed = Buffer.concat([body, encodeAttribute(4, encodeUint32(1500))]);
    expect(unwrap(decodeStackedLink(listed))).toMatchObject({ name: "eth0.5", kind: "vlan", parent, maker });
  };
  fc.assert(fc.property(fc.nat(), fc.nat(0xffff), holds), QUICK);
});

test("no bytes make it throw", () => {
  const holds = (bytes: Buffer) => {
    expect(() => decodeStackedLink(bytes)).not.toThrow();
  };
  fc.assert(fc.property(fc.oneof(anyBytes, damaged(LISTED)), holds), QUICK);
});
