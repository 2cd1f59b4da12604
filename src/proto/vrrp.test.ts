import fc from "fast-check";
import { expect, test } from "vitest";
import { ip, ipFromBytes } from "../base/address.ts";
import { type Advert, decodeAdvert, encodeAdvert, groupMac, VRRP_GROUP, virtualMac, wirePassword } from "./vrrp.ts";

const SEEDED = { seed: 112, numRuns: 200 };
const ENDS = { source: ip("192.0.2.1"), destination: VRRP_GROUP[4] };
const ENDS6 = { source: ip("fe80::1"), destination: VRRP_GROUP[6] };
const V3: Advert = {
  version: 3,
  id: 51,
  priority: 100,
  intervalMs: 1000,
  addresses: [ip("192.0.2.100")],
  authType: 0,
  password: "",
};
const V2: Advert = { ...V3, version: 2, authType: 1, password: wirePassword(Buffer.from("secret")) };
const hex = (text: string): Buffer => Buffer.from(text.replaceAll(" ", ""), "hex");

test.each([
  [V2, "pseudo-header", "21 33 64 01 01 01 7b19 c0000264 7365637265740000"],
  [V3, "pseudo-header", "31 33 64 01 0064 0572 c0000264"],
  [V3, "plain", "31 33 64 01 0064 a802 c0000264"],
] as const)("known bytes, both ways: %j, %s", (advert, form, text) => {
  const wire = hex(text);
  expect(encodeAdvert(advert, ENDS, form)).toEqual(wire);
  expect(decodeAdvert(wire, ENDS, form)).toEqual({ ok: true, packet: { advert, isAlike: true } });
  for (let length = 0; length < wire.length; length++)
    expect(decodeAdvert(wire.subarray(0, length), ENDS, form)).toEqual({ ok: false, drop: "truncated" });
  expect(decodeAdvert(Buffer.concat([wire, Buffer.alloc(2)]), ENDS, form)).toEqual({ ok: false, drop: "bad-length" });
});

test("the other checksum is taken, and noticed", () => {
  const read = decodeAdvert(encodeAdvert(V3, ENDS, "plain"), ENDS, "pseudo-header");
  expect(read).toMatchObject({ ok: true, packet: { isAlike: false } });
});

test("any advert comes back, and no changed bit passes for it", () => {
  const byte = fc.integer({ min: 0, max: 255 });
  fc.assert(
    fc.property(
      fc.constantFrom("v2", "v3", "v6"),
      byte,
      byte,
      fc.integer({ min: 1, max: 255 }),
      fc.nat(),
      (kind, id, priority, count, bit) => {
        const ends = kind === "v6" ? ENDS6 : ENDS;
        const addresses = Array.from({ length: count % 20 }, (_, at) =>
          ipFromBytes(Buffer.alloc(kind === "v6" ? 16 : 4, at + 1)),
        );
        const advert = {
          ...(kind === "v2" ? V2 : V3),
          id,
          priority,
          addresses,
          intervalMs: count * (kind === "v2" ? 1000 : 160),
        };
        const wire = encodeAdvert(advert, ends, "pseudo-header");
        expect(decodeAdvert(wire, ends, "pseudo-header")).toEqual({ ok: true, packet: { advert, isAlike: true } });
        const at = (bit >> 3) % wire.length;
        wire.writeUInt8(wire.readUInt8(at) ^ (1 << (bit & 7)), at);
        expect(decodeAdvert(wire, ends, "pseudo-header").ok).toBe(false);
      },
    ),
    SEEDED,
  );
});

test("any bytes give a value", () => {
  fc.assert(
    fc.property(
      fc.constantFrom(0x21, 0x31),
      fc.uint8Array({ maxLength: 40 }),
      fc.constantFrom(ENDS, ENDS6),
      (first, rest, ends) => {
        expect(decodeAdvert(Buffer.of(first, ...rest), ends, "plain")).toHaveProperty("ok");
      },
    ),
    SEEDED,
  );
});

test("the MACs are the standard's", () => {
  expect([virtualMac(4, 10), virtualMac(6, 255), groupMac(VRRP_GROUP[4]), groupMac(VRRP_GROUP[6])]).toEqual([
    "00:00:5e:00:01:0a",
    "00:00:5e:00:02:ff",
    "01:00:5e:00:00:12",
    "33:33:00:00:00:12",
  ]);
});
