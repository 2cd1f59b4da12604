import fc from "fast-check";
import { expect, test } from "vitest";
import { BROADCAST_MAC, mac } from "../base/address.ts";
import { dropped } from "./decoded.ts";
import { decodeEthernet, encodeEthernet } from "./ethernet.ts";
import { anyBytes, anyMac, hex, QUICK, truncations, unwrap } from "./wire.testing.ts";

const HEADER = hex("ffffffffffff 020000000001 88b5");

test("a short frame is padded with zeros to 60 bytes", () => {
  const frame = encodeEthernet({ to: BROADCAST_MAC, from: mac("02:00:00:00:00:01"), type: 0x88b5, payload: hex("ab") });
  expect(frame).toEqual(Buffer.concat([HEADER, hex("ab"), Buffer.alloc(45)]));
});

test("less than a header is dropped", () => {
  for (const bytes of truncations(HEADER)) expect(decodeEthernet(bytes)).toEqual(dropped("truncated"));
});

test("a frame reads back, with its padding", () => {
  const frames = fc.record({ to: anyMac, from: anyMac, type: fc.nat(0xffff), payload: anyBytes });
  fc.assert(
    fc.property(frames, (frame) => {
      const payload = Buffer.concat([frame.payload], Math.max(46, frame.payload.length));
      expect(unwrap(decodeEthernet(encodeEthernet(frame)))).toEqual({ ...frame, payload });
    }),
    QUICK,
  );
});
